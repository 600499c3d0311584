//! A git remote as a backend: each file is a ref under `refs/nests/` to a parentless commit, and a
//! publish is one atomic push. Transport runs from a scratch repository that is given the checkout's
//! transport settings, so the user's own repository gains nothing and its hooks do not run.

mod process;
mod readers;
mod scratch;

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::{Mutex, MutexGuard};

use bytes::Bytes;
use nests_engine::git::git_command;
use nests_engine::object::Oid;
use nests_engine::store::{Backend, MAX_FILE, Publish};
use nests_engine::text::one_line;
use nests_engine::{Error, ErrorKind, Result};

use self::process::run;
use self::scratch::Scratch;
use super::{Patience, pause_after_race, unknown};
use crate::location::without_credentials;

const NAMESPACE: &str = "refs/nests/";
const TRANSPORT_SETTINGS: &str = r"^(url\.|http\.|credential\.|ssh\.|protocol\.|core\.(sshcommand|gitproxy|askpass)$|remote\..*\.(url|pushurl|uploadpack|receivepack|proxy)$)";
const ATTEMPTS: u64 = 8;
/// What hosts say when another push, or their own gc, changed a ref under this one.
const SIGNS_OF_A_RACE: [&str; 8] = [
    "cannot lock ref",
    "failed to update ref",
    "incorrect old value",
    "failed to lock",
    "reference already exists",
    "atomic transaction failed",
    "missing necessary objects",
    "bad object",
];

pub(crate) struct GitBackend {
    checkout: PathBuf,
    /// A remote's name, or a URL.
    remote: String,
    patience: Patience,
    known: Mutex<Known>,
}

#[derive(Default)]
struct Known {
    names: Option<BTreeSet<String>>,
    sha256: Option<bool>,
    settings: Option<Vec<(String, String)>>,
    /// Heads that were fetched or sent. A name never changes its content.
    heads: HashMap<String, Bytes>,
}

/// What git said, without any credential that a URL in it holds.
fn complaint(output: &Output) -> String {
    const NOISE: [&str; 6] = [
        "%",
        "objects:",
        "Total ",
        "Delta compression",
        "Please make sure",
        "and the repository exists",
    ];
    let text = String::from_utf8_lossy(&output.stderr);
    let is_news = |line: &&str| !NOISE.iter().any(|noise| line.contains(noise));
    let words = text
        .split(['\n', '\r'])
        .filter(is_news)
        .flat_map(str::split_whitespace);
    let clean = |word: &str| {
        if word.contains("://") {
            without_credentials(word.trim_matches(['\'', ':']))
        } else {
            word.into()
        }
    };
    one_line(&words.map(clean).collect::<Vec<_>>().join(" "), 400)
}

fn unreachable(output: &Output) -> Error {
    unknown(complaint(output)).with_hint("Check that `git ls-remote` reaches it without a prompt: load the SSH key into an agent, or set a credential helper.")
}

fn rejected(output: &Output) -> Error {
    let error = ErrorKind::Refused.error(format!(
        "the host rejected the push to {NAMESPACE}, so nothing was synced: {}",
        complaint(output)
    ));
    error.with_hint("Allow that ref namespace on the host, or keep the Nest elsewhere: nests init --remote git+URL")
}

/// The input that has `git cat-file` read the files `names`.
fn blob_names<'a>(names: impl Iterator<Item = &'a String>) -> Vec<u8> {
    names
        .flat_map(|name| format!("{NAMESPACE}{name}:data\n").into_bytes())
        .collect()
}

impl GitBackend {
    pub(crate) fn new(checkout: &Path, remote: &str, patience: Patience) -> Self {
        Self {
            checkout: checkout.into(),
            remote: remote.into(),
            patience,
            known: Mutex::default(),
        }
    }

    fn known(&self) -> MutexGuard<'_, Known> {
        self.known
            .lock()
            .unwrap_or_else(|poisoned| poisoned.into_inner())
    }

    fn run(&self, mut command: Command, args: &[&str], input: Vec<u8>) -> Result<Output> {
        command.args(args);
        run(command, input, self.patience)
    }

    fn ask(&self, command: Command, args: &[&str]) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.run(command, args, Vec::new())?.stdout).into_owned())
    }

    /// One round trip. It writes nothing, so it can run in the checkout.
    fn list_remote(&self) -> Result<BTreeSet<String>> {
        let output = self.run(
            git_command(&self.checkout),
            &["ls-remote", "--", &self.remote, "HEAD", "refs/nests/*"],
            Vec::new(),
        )?;
        if !output.status.success() {
            return Err(unreachable(&output));
        }
        let listing = String::from_utf8_lossy(&output.stdout);
        let refs = listing.lines().filter_map(|line| line.split_once('\t'));
        let names: BTreeSet<String> = refs
            .clone()
            .filter_map(|(_, name)| name.strip_prefix(NAMESPACE))
            .map(Into::into)
            .collect();
        let mut known = self.known();
        known.sha256 = refs.map(|(id, _)| id.len() == 64).next().or(known.sha256);
        known.names = Some(names.clone());
        Ok(names)
    }

    fn names(&self) -> Result<BTreeSet<String>> {
        let known = self.known().names.clone();
        known.map_or_else(|| self.list_remote(), Ok)
    }

    fn scratch(&self) -> Result<Scratch> {
        let sha256 = self.known().sha256;
        let sha256 = match sha256 {
            Some(known) => known,
            None => {
                self.ask(
                    git_command(&self.checkout),
                    &["rev-parse", "--show-object-format"],
                )?
                .trim()
                    == "sha256"
            }
        };
        let mut scratch = Scratch::new(&self.checkout, sha256)?;
        let known = self.known().settings.clone();
        scratch.settings = match known {
            Some(settings) => settings,
            None => {
                // Those that the scratch repository sees by itself must not apply twice.
                let everywhere = self.settings(scratch.git())?;
                self.settings(git_command(&self.checkout))?
                    .into_iter()
                    .filter(|setting| !everywhere.contains(setting))
                    .collect()
            }
        };
        self.known().settings = Some(scratch.settings.clone());
        Ok(scratch)
    }

    fn settings(&self, git: Command) -> Result<Vec<(String, String)>> {
        let listing = self.ask(git, &["config", "-z", "--get-regexp", TRANSPORT_SETTINGS])?;
        let setting = |entry: &str| {
            entry
                .split_once('\n')
                .map_or((entry.into(), "true".into()), |(key, value)| {
                    (key.into(), value.into())
                })
        };
        Ok(listing.split_terminator('\0').map(setting).collect())
    }

    /// Whether the repository has any of `commits`. Nothing is fetched into the checkout.
    pub(crate) fn has_any_of(&self, commits: &[Oid]) -> Result<bool> {
        /// Each costs a round trip, and the newest are the ones that a checkout may lack.
        const ASKED_FOR: usize = 3;
        let list = ["ls-remote", "--heads", "--tags", "--", &self.remote];
        let output = self.run(git_command(&self.checkout), &list, Vec::new())?;
        if !output.status.success() {
            return Err(unreachable(&output));
        }
        let listing = String::from_utf8_lossy(&output.stdout);
        if commits
            .iter()
            .any(|commit| listing.contains(&format!("{commit}\t")))
        {
            return Ok(true);
        }
        let scratch = self.scratch()?;
        for commit in commits.iter().take(ASKED_FOR) {
            let id = commit.to_string();
            let fetch = [
                "fetch",
                "--progress",
                "--depth=1",
                "--filter=tree:0",
                "--no-tags",
                "--no-recurse-submodules",
                "--",
                &self.remote,
                &id,
            ];
            if self
                .run(scratch.git(), &fetch, Vec::new())?
                .status
                .success()
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Brings the checkout's tracking branches up to date. A name that the remote lacks is no error.
    pub(crate) fn fetch_branches(&self, names: &[&str]) -> Result<()> {
        let remote = &self.remote;
        // Unlike a name, a pattern may match nothing.
        let refspecs: String = names
            .iter()
            .map(|name| format!("+refs/heads/{name}*:refs/remotes/{remote}/{name}*\n"))
            .collect();
        let fetch = [
            "fetch",
            "--progress",
            "--no-tags",
            "--no-prune",
            "--no-recurse-submodules",
            "--no-write-fetch-head",
            "--no-auto-maintenance",
            "--stdin",
            "--",
            remote,
        ];
        let output = self.run(git_command(&self.checkout), &fetch, refspecs.into())?;
        if output.status.success() {
            Ok(())
        } else {
            Err(unreachable(&output))
        }
    }

    fn download(&self, names: &[&String]) -> Result<Result<HashMap<String, Bytes>, Output>> {
        let scratch = self.scratch()?;
        let refspecs: String = names
            .iter()
            .map(|name| format!("+{NAMESPACE}{name}:{NAMESPACE}{name}\n"))
            .collect();
        let fetch = [
            "fetch",
            "--progress",
            "--keep",
            "--no-tags",
            "--no-recurse-submodules",
            "--no-write-fetch-head",
            "--stdin",
            "--",
            &self.remote,
        ];
        let output = self.run(scratch.git(), &fetch, refspecs.into())?;
        if !output.status.success() {
            return Ok(Err(output));
        }
        self.read_files(&scratch, names).map(Ok)
    }

    /// A ref that holds no file of ours comes back empty, and fails the check against its name.
    fn read_files(&self, scratch: &Scratch, names: &[&String]) -> Result<HashMap<String, Bytes>> {
        let check = ["cat-file", "--batch-check=%(objectsize)"];
        let sizes = self
            .run(scratch.git(), &check, blob_names(names.iter().copied()))?
            .stdout;
        let mut readable = Vec::new();
        for (name, size) in names.iter().zip(String::from_utf8_lossy(&sizes).lines()) {
            if let Ok(size) = size.parse::<usize>()
                && size as u64 <= MAX_FILE
            {
                readable.push((*name, size));
            }
        }
        let wanted = blob_names(readable.iter().map(|(name, _)| *name));
        let contents = Bytes::from(
            self.run(scratch.git(), &["cat-file", "--batch="], wanted)?
                .stdout,
        );

        let mut files = HashMap::new();
        for name in names {
            files.insert((*name).clone(), Bytes::new());
        }
        // Each content stands between an empty header line and a line end.
        let mut start = 1;
        for (name, size) in readable {
            if let Some(bytes) = contents.get(start..start + size) {
                files.insert(name.clone(), contents.slice_ref(bytes));
            }
            start += size + 2;
        }
        Ok(files)
    }

    /// One atomic push, repeated if it loses a race with another.
    fn push(&self, scratch: &Scratch, refspecs: &[String]) -> Result<()> {
        let mut push = vec![
            "-c",
            "pack.window=0",
            "push",
            "--atomic",
            "--progress",
            "--no-verify",
            "--no-signed",
            "--no-follow-tags",
            "--recurse-submodules=no",
            "--",
            &self.remote,
        ];
        push.extend(refspecs.iter().map(String::as_str));
        let mut attempt = 1;
        loop {
            let output = self.run(scratch.git(), &push, Vec::new())?;
            if output.status.success() {
                return Ok(());
            }
            let said = String::from_utf8_lossy(&output.stderr);
            let says_any = |signs: &[&str]| signs.iter().any(|sign| said.contains(sign));
            let lost_a_race = says_any(&SIGNS_OF_A_RACE);
            if !lost_a_race && says_any(&["[remote rejected]", "does not support --atomic"]) {
                return Err(rejected(&output));
            }
            if !lost_a_race || attempt == ATTEMPTS {
                return Err(unreachable(&output));
            }
            pause_after_race(attempt);
            attempt += 1;
        }
    }

    fn remember_heads<'a>(&self, files: impl Iterator<Item = (&'a String, &'a Bytes)>) {
        self.known().heads.extend(
            files
                .filter(|(name, _)| name.contains("/heads/"))
                .map(|(name, bytes)| (name.clone(), bytes.clone())),
        );
    }
}

impl Backend for GitBackend {
    fn list(&self, prefix: &str) -> Result<Vec<String>> {
        // Markers are only ever added, so one listing serves all of discovery.
        let names = if prefix.starts_with("nests/") {
            self.list_remote()?
        } else {
            self.names()?
        };
        Ok(names
            .into_iter()
            .filter(|name| name.starts_with(prefix))
            .collect())
    }

    fn fetch(&self, names: &[String]) -> Result<Vec<Option<Bytes>>> {
        let mut listed = self.names()?;
        loop {
            let held = self.known().heads.clone();
            let wanted: Vec<_> = names
                .iter()
                .filter(|name| listed.contains(*name) && !held.contains_key(*name))
                .collect();
            let mut files = HashMap::new();
            if !wanted.is_empty() {
                match self.download(&wanted)? {
                    Ok(downloaded) => files = downloaded,
                    // One ref that has vanished fails the whole fetch.
                    Err(output) => {
                        listed = self.list_remote()?;
                        if wanted.iter().all(|name| listed.contains(*name)) {
                            return Err(unreachable(&output));
                        }
                        continue;
                    }
                }
            }
            self.remember_heads(files.iter());
            files.extend(held);
            files.retain(|name, _| listed.contains(name));
            return Ok(names.iter().map(|name| files.get(name).cloned()).collect());
        }
    }

    fn publish(&self, batch: &Publish) -> Result<()> {
        self.names()?;
        let scratch = self.scratch()?;
        let mut commits = Vec::new();
        let mut refspecs = Vec::new();
        for (name, bytes) in batch.stages.iter().flatten() {
            // With no author or date of its own, one file is one commit on every machine.
            let header = format!(
                "commit {NAMESPACE}{name}\ncommitter Nests <> 0 +0000\ndata 0\nM 644 inline data\ndata {}\n",
                bytes.len()
            );
            commits.extend([header.as_bytes(), bytes, b"\n"].concat());
            refspecs.push(format!("+{NAMESPACE}{name}:{NAMESPACE}{name}"));
        }
        refspecs.extend(
            batch
                .deletes
                .iter()
                .map(|name| format!(":{NAMESPACE}{name}"))
                .collect::<BTreeSet<_>>(),
        );
        let imported = self.run(scratch.git(), &["fast-import", "--quiet"], commits)?;
        if !imported.status.success() {
            return Err(ErrorKind::Git.error(complaint(&imported)));
        }
        if !refspecs.is_empty() {
            self.push(&scratch, &refspecs)?;
        }
        self.known().names = None;
        self.remember_heads(
            batch
                .stages
                .iter()
                .flatten()
                .map(|(name, bytes)| (name, bytes)),
        );
        Ok(())
    }
}
