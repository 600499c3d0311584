//! A git remote as a backend: each file is a ref under `refs/nests/` to a parentless commit. Transport
//! runs from a scratch repository that is given the checkout's transport settings, so the user's own
//! repository gains nothing and its hooks do not run.

mod branches;
mod failure;
mod push;
mod read;
mod readers;
mod scratch;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use bytes::Bytes;
use nests_engine::Result;
use nests_engine::git::{git_command, run_transport};
use nests_engine::store::{Backend, Publish};

use self::scratch::Scratch;
use super::Patience;

const NAMESPACE: &str = "refs/nests/";
const TRANSPORT_SETTINGS: &str = r"^(url\.|http\.|credential\.|ssh\.|protocol\.|core\.(sshcommand|gitproxy|askpass)$|remote\..*\.(url|pushurl|uploadpack|receivepack|proxy)$)";
/// How long a listing serves those who only read.
const FRESH_FOR: Duration = Duration::from_secs(10);
const MAX_REMEMBERED: usize = 16 << 20;

pub(crate) struct GitBackend {
    checkout: PathBuf,
    /// A remote's name, or a URL.
    remote: String,
    patience: Patience,
    known: Arc<Mutex<Known>>,
    /// It may answer from a listing that it has.
    only_reads: bool,
}

/// What one command has learned of each git remote, so that it does not connect to ask again.
#[derive(Default)]
pub(crate) struct GitMemory(Mutex<HashMap<String, Arc<Mutex<Known>>>>);

#[derive(Default)]
struct Known {
    listing: Option<(Instant, BTreeSet<String>)>,
    sha256: Option<bool>,
    settings: Option<Vec<(String, String)>>,
    /// Some that were fetched or sent. A name never changes its content.
    files: HashMap<String, Bytes>,
    /// Branches whose tips the next connection asks for, too.
    watched: Vec<String>,
    /// Those tips, by the branches' names.
    tips: Option<BTreeMap<String, String>>,
    /// The host has refused a push of several refs at once.
    takes_one_ref: bool,
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl GitMemory {
    /// For before a write, which makes listings old.
    pub(crate) fn forget(&self) {
        locked(&self.0).clear();
    }
}

impl GitBackend {
    pub(crate) fn new(checkout: &Path, remote: &str, patience: Patience) -> Self {
        Self {
            checkout: checkout.into(),
            remote: remote.into(),
            patience,
            known: Arc::default(),
            only_reads: false,
        }
    }

    /// Shares what it learns with the other readers of `memory`.
    pub(crate) fn reading_with(self, memory: &GitMemory) -> Self {
        let key = format!("{} {}", self.checkout.display(), self.remote);
        let known = locked(&memory.0).entry(key).or_default().clone();
        Self {
            known,
            only_reads: true,
            ..self
        }
    }

    fn known(&self) -> MutexGuard<'_, Known> {
        locked(&self.known)
    }

    fn run(&self, mut command: Command, args: &[&str], input: Vec<u8>) -> Result<Output> {
        command.args(args);
        run_transport(command, input, |silence| self.patience.is_over(silence))
    }

    fn ask(&self, command: Command, args: &[&str]) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.run(command, args, Vec::new())?.stdout).into_owned())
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
                let mut settings = self.settings(git_command(&self.checkout))?;
                for seen in self.settings(scratch.git())? {
                    // Once each: a repeat, such as an empty helper that resets the list, is the checkout's own.
                    if let Some(at) = settings.iter().position(|setting| *setting == seen) {
                        settings.remove(at);
                    }
                }
                settings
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

    /// A reader keeps packs too, since a store that may yet be refused has no cache on disk.
    fn remember<'a>(&self, files: impl Iterator<Item = (&'a String, &'a Bytes)>) {
        let kept = &mut self.known().files;
        let mut size: usize = kept.values().map(Bytes::len).sum();
        for (name, bytes) in files {
            if is_small(name) || (self.only_reads && size + bytes.len() <= MAX_REMEMBERED) {
                size += bytes.len();
                kept.insert(name.clone(), bytes.clone());
            }
        }
    }
}

fn is_small(name: &str) -> bool {
    name.contains("/heads/") || name.contains("/keyring/") || name.ends_with("/descriptor")
}

impl Backend for GitBackend {
    fn list(&self, prefix: &str) -> Result<Vec<String>> {
        let known = self.known().listing.clone();
        // Markers are only ever added, so one listing serves all of discovery.
        let serves = |(time, _): &(Instant, _)| {
            !prefix.starts_with("nests/") || (self.only_reads && time.elapsed() < FRESH_FOR)
        };
        let names = match known.filter(serves) {
            Some((_, names)) => names,
            None => self.list_remote(prefix)?,
        };
        Ok(names
            .into_iter()
            .filter(|name| name.starts_with(prefix))
            .collect())
    }

    fn fetch(&self, names: &[String]) -> Result<Vec<Option<Bytes>>> {
        self.fetch_files(names)
    }

    fn publish(&self, batch: &Publish) -> Result<()> {
        // The listing says which hash the host uses.
        self.list("")?;
        let pushed = self.push_batch(batch);
        self.known().listing = None;
        pushed?;
        self.remember(
            batch
                .stages
                .iter()
                .flatten()
                .map(|(name, bytes)| (name, bytes)),
        );
        Ok(())
    }
}
