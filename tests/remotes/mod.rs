//! Remotes: one suite for every kind, then what is particular to each.

mod conformance;
mod directory;
mod encryption;
mod git;
mod gitea;
mod hosts;
mod identity;
mod s3;
mod s3_settings;
mod transfers;
#[path = "../../remote/tests/support/wire.rs"]
mod wire;

use std::collections::BTreeSet;
use std::io::BufReader;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use serde_json::Value;

use crate::support::s3::S3;
use crate::support::{Background, Machine, NESTS, World, files_in, holders_of, noise};

#[derive(Clone, Copy)]
pub(crate) enum Kind {
    Directory,
    Git,
    /// A git host with this limit, which is a script that runs in its repository.
    LimitedGit(&'static str),
    Server,
    S3,
}

/// A world with one remote.
pub(crate) struct Site {
    _server: Option<Background>,
    s3: Option<S3>,
    pub world: World,
    pub remote: String,
    kind: Kind,
    token: String,
}

impl Site {
    pub(crate) fn new(kind: Kind) -> Self {
        let world = World::new();
        let token = noise(1, 40);
        let mut server = None;
        let mut s3 = None;
        let remote = match kind {
            Kind::Directory => world.folder("remote"),
            Kind::Git => "origin".into(),
            Kind::LimitedGit(limit) => {
                world.machine("host").sh(&format!(
                    "cd ../origin.git; mkdir -p hooks\n{limit}\nchmod -R +x hooks"
                ));
                "origin".into()
            }
            Kind::S3 => {
                s3 = Some(S3::start(&world));
                "s3://nests/team".into()
            }
            Kind::Server => {
                let mut serve = world
                    .machine("server")
                    .with("NESTS_ADMIN_TOKEN", &token)
                    .command(NESTS);
                serve.args([
                    "--json",
                    "serve",
                    "--listen",
                    "127.0.0.1:0",
                    "--store",
                    &world.folder("remote"),
                ]);
                let serve = server.insert(Background(
                    serve
                        .stdout(Stdio::piped())
                        .stderr(Stdio::null())
                        .spawn()
                        .unwrap(),
                ));
                let stdout = BufReader::new(serve.0.stdout.as_mut().unwrap());
                let started = serde_json::Deserializer::from_reader(stdout)
                    .into_iter::<Value>()
                    .next();
                started.unwrap().unwrap()["url"].as_str().unwrap().into()
            }
        };
        Self {
            _server: server,
            s3,
            world,
            remote,
            kind,
            token,
        }
    }

    /// A fresh clone that may use the remote, and has no Nest yet.
    pub(crate) fn clone(&self, name: &str) -> Machine {
        // A busy test machine must not look like a remote that hangs.
        let machine = self.world.clone(name).with("NESTS_TIMEOUT", "120");
        match (self.kind, &self.s3) {
            (Kind::Server, _) => machine
                .with("NESTS_SERVER", &self.remote)
                .with("NESTS_TOKEN", &self.token),
            (_, Some(s3)) => s3.admit(&machine),
            _ => machine,
        }
    }

    /// A clone that has created the Nest and pushed one snapshot, `first`.
    pub(crate) fn founder(&self, name: &str) -> Machine {
        let machine = self.clone(name);
        machine.ok(&["init", "--remote", &self.remote]);
        publish(&machine, "first");
        machine
    }

    /// A clone that has pulled the Nest.
    pub(crate) fn member(&self, name: &str) -> Machine {
        let machine = self.clone(name);
        machine.ok(&["pull", &self.remote]);
        machine
    }

    /// The remote's files that hold `text`.
    fn holders_of(&self, text: &str) -> Vec<PathBuf> {
        let copy = tempfile::tempdir().unwrap();
        match (self.kind, &self.s3) {
            (Kind::Git | Kind::LimitedGit(_), _) => {
                self.world.machine("host").with("COPY", copy.path()).sh(
                    r#"cd ../origin.git; git for-each-ref --format='%(objectname)' refs/nests |
                       while read id; do git cat-file blob $id:data > "$COPY/$id"; done"#,
                );
            }
            (_, Some(s3)) => s3.download("team", copy.path()),
            _ => return holders_of(text, &self.world.path("remote")),
        }
        holders_of(text, copy.path())
    }
}

/// Writes `NAME.txt` and takes a snapshot whose message is `name`.
#[track_caller]
pub(crate) fn record(machine: &Machine, name: &str) {
    machine.write(format!("{name}.txt"), format!("the work of {name}\n"));
    machine.ok(&["snapshot", "-m", name]);
}

#[track_caller]
pub(crate) fn publish(machine: &Machine, name: &str) {
    record(machine, name);
    machine.ok(&["push"]);
}

#[track_caller]
pub(crate) fn messages(machine: &Machine) -> BTreeSet<String> {
    let log = machine.items(&["log", "--limit", "5000"]);
    log.iter()
        .map(|item| item["message"].as_str().unwrap().into())
        .collect()
}

/// The state that `status` gives. It has a fixed deadline, which a busy test machine can miss.
#[track_caller]
fn state(machine: &Machine) -> String {
    let ask =
        || serde_json::from_str::<Value>(&machine.nests(&["--json", "status"]).stdout).unwrap();
    let is_late = |status: &Value| {
        status["cause"]
            .as_str()
            .is_some_and(|cause| cause.contains("in time"))
    };
    let status = std::iter::repeat_with(ask)
        .take(5)
        .find(|status| !is_late(status));
    status.expect("the remote answers")["state"]
        .as_str()
        .unwrap()
        .into()
}

/// The files of a store below `folder` that are `packs` or `heads`, largest first.
pub(crate) fn stored(folder: &Path, sort: &str) -> Vec<PathBuf> {
    let mut files: Vec<_> = files_in(folder)
        .into_iter()
        .filter(|(path, _)| path.parent().unwrap().ends_with(sort))
        .collect();
    files.sort_by_key(|(_, bytes)| std::cmp::Reverse(bytes.len()));
    files.into_iter().map(|(path, _)| path).collect()
}

/// Flips one bit in the middle of a file, and returns the file's name.
pub(crate) fn damage(file: &Path) -> String {
    let mut bytes = std::fs::read(file).unwrap();
    let middle = bytes.len() / 2;
    bytes[middle] ^= 1;
    std::fs::remove_file(file).unwrap();
    std::fs::write(file, bytes).unwrap();
    file.file_name().unwrap().to_str().unwrap().into()
}

/// Bytes that do not compress.
pub(crate) fn random_bytes(seed: u64, length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    fastrand::Rng::with_seed(seed).fill(&mut bytes);
    bytes
}
