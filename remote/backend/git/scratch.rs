//! An empty bare repository in a temporary folder, for git's transport to run from.

use std::path::{Path, PathBuf};
use std::process::Command;

use nests_engine::git::git_command;
use nests_engine::{AtPath as _, Result};

use crate::private::private_temp_folder;

const TRACE: &str = "packets";

pub(super) struct Scratch {
    pub folder: tempfile::TempDir,
    /// A relative URL starts at the checkout.
    cwd: PathBuf,
    /// How many settings the environment holds already.
    pub inherited: usize,
    pub settings: Vec<(String, String)>,
}

impl Scratch {
    pub(super) fn new(checkout: &Path, sha256: bool) -> Result<Self> {
        let folder = private_temp_folder("nests-git-")?;
        let format = if sha256 { "sha256" } else { "sha1" };
        let config = format!(
            "[core]\nrepositoryformatversion = 1\nbare = true\ncompression = 0\nfsync = none\nhooksPath = /dev/null\n[extensions]\nobjectformat = {format}\n[gc]\nauto = 0\n[maintenance]\nauto = false\n"
        );
        let path = folder.path();
        std::fs::create_dir(path.join("objects")).at(path)?;
        std::fs::create_dir(path.join("refs")).at(path)?;
        std::fs::write(path.join("HEAD"), "ref: refs/heads/none\n").at(path)?;
        std::fs::write(path.join("config"), config).at(path)?;

        let inherited = std::env::var("GIT_CONFIG_COUNT")
            .ok()
            .and_then(|count| count.parse::<u16>().ok())
            .unwrap_or(0)
            .into();
        Ok(Self {
            folder,
            cwd: checkout.into(),
            inherited,
            settings: Vec::new(),
        })
    }

    /// Like [`Self::git`], and git writes down what it exchanges with the host, in place of the last time.
    pub(super) fn traced_git(&self) -> Result<Command> {
        let trace = self.folder.path().join(TRACE);
        std::fs::write(&trace, "").at(&trace)?;
        let mut git = self.git();
        git.env("GIT_TRACE_PACKET", trace);
        Ok(git)
    }

    /// What `read` makes of the packets that came in.
    fn heard<T>(&self, read: impl Fn(&str) -> Option<T>) -> Vec<T> {
        let trace = std::fs::read(self.folder.path().join(TRACE)).unwrap_or_default();
        let trace = String::from_utf8_lossy(&trace);
        let packets = trace
            .lines()
            .filter_map(|line| line.split_once("packet: ")?.1.trim_start().split_once(' '));
        // A host on this machine writes to the same file.
        let incoming =
            packets.filter(|(program, _)| program.ends_with('<') && !program.ends_with("-pack<"));
        incoming.filter_map(|(_, packet)| read(packet)).collect()
    }

    pub(super) fn has_heard_host(&self) -> bool {
        !self.heard(|_| Some(())).is_empty()
    }

    /// The ids and names of the refs that the host listed.
    pub(super) fn refs_heard(&self) -> Vec<(String, String)> {
        self.heard(|packet| {
            let (id, rest) = packet.split_once(' ')?;
            let name = rest.split([' ', '\\']).next()?;
            let is_id =
                matches!(id.len(), 40 | 64) && id.bytes().all(|byte| byte.is_ascii_hexdigit());
            is_id.then(|| (id.into(), name.into()))
        })
    }

    /// Whether the host uses SHA-256, if it has said.
    pub(super) fn heard_sha256(&self) -> Option<bool> {
        self.heard(|packet| Some(packet.strip_prefix("object-format=")? == "sha256"))
            .pop()
    }

    /// Settings go in the environment, where other users cannot read the tokens among them.
    pub(super) fn git(&self) -> Command {
        let mut git = git_command(&self.cwd);
        let first = self.inherited;
        git.env("GIT_DIR", self.folder.path()).env(
            "GIT_CONFIG_COUNT",
            (first + self.settings.len()).to_string(),
        );
        for (number, (key, value)) in (first..).zip(&self.settings) {
            git.env(format!("GIT_CONFIG_KEY_{number}"), key)
                .env(format!("GIT_CONFIG_VALUE_{number}"), value);
        }
        git
    }
}
