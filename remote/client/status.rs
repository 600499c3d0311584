//! How this checkout stands to its remote. It reads heads and markers, and writes nothing.

use std::panic::resume_unwind;

use super::audience::only_read;
use nests_engine::config::{Config, Settings};
use nests_engine::git::Fingerprint;
use nests_engine::store::{Heads, NestId, Place, Slug, Store};
use nests_engine::sync::{Relation, compare};
use nests_engine::{Error, ErrorKind, Nest, Result};
use serde::Serialize;

use super::catalog::{DEADLINE, Discovery, choices};
use super::init::UNTRUSTED_SETTINGS;
use super::{Client, Remote, with_sandbox_advice};
use crate::Location;
use crate::backend::unknown;

const UNSAVED: &str =
    "This checkout has work that no snapshot holds yet. Run: nests snapshot -m MESSAGE";

/// How a checkout stands to its remote.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum SyncState {
    /// The remote has something that is not here.
    Differs,
    /// There is no Nest here, and a remote has one for this repository.
    Discovered,
    /// There is no Nest here or on any remote.
    None,
    /// Both sides hold the same.
    Current,
    /// Only this side has something new.
    Ahead,
    /// The Nest has no remote.
    Local,
    /// A remote could not be asked.
    Unknown,
}

/// What [`Client::status`] found.
#[derive(Serialize)]
pub struct Status {
    /// How the checkout stands to its remote.
    pub state: SyncState,
    pub(crate) fingerprint: Option<Fingerprint>,
    /// The checkout's Nest, or the one that was discovered.
    pub nest: Option<NestId>,
    pub(crate) name: Option<Slug>,
    pub(crate) remote: Option<String>,
    /// Why the state is unknown.
    pub(crate) cause: Option<String>,
    /// The same as an error, whose next step the front end words.
    #[serde(skip)]
    pub failure: Option<Error>,
    /// The checkout has work that no snapshot holds yet.
    pub(crate) unsaved: bool,
    /// What else the user should know, a sentence each.
    pub notes: Vec<String>,
}

impl Status {
    /// Its first lines are fixed: scripts and agents match on them.
    pub fn text(&self) -> String {
        let name = self.name.as_ref().map(Slug::as_str).unwrap_or_default();
        let mut lines = vec![match self.state {
            SyncState::Differs => "Remote differs. Run: nests pull".into(),
            SyncState::Discovered => {
                format!("Discovered remote: nests://{name}\nRun: nests pull nests://{name}")
            }
            SyncState::None => "No accessible Nest found for this repo.\nRun: nests init".into(),
            SyncState::Current => "Up to date. Run: nests context".into(),
            SyncState::Ahead => "Local is ahead. Run: nests push".into(),
            SyncState::Local => "Local Nest, no remote. Run: nests context".into(),
            SyncState::Unknown => {
                format!(
                    "Nest status unknown: {}",
                    self.cause.as_deref().unwrap_or_default()
                )
            }
        }];
        if self.unsaved {
            lines.push(UNSAVED.into());
        }
        lines.extend(self.notes.iter().cloned());
        lines.join("\n")
    }

    fn unknown(&mut self, error: &Error) {
        self.state = SyncState::Unknown;
        self.cause = Some(error.to_string());
        self.failure = Some(error.clone());
    }

    fn discovered(&mut self, discovery: Discovery) {
        let Some(first) = discovery.found.first() else {
            match discovery.failure {
                Some(error) => self.unknown(&error),
                None => self.state = SyncState::None,
            }
            return;
        };
        self.state = SyncState::Discovered;
        self.nest = Some(first.id.clone());
        self.name = Some(first.name.clone());
        self.remote = Some(first.remote.location.to_string());
        if discovery.found.len() > 1 {
            let several = choices(&discovery.found);
            self.notes.push(format!("Several Nests match: {several}"));
        }
    }
}

fn not_asked() -> Error {
    unknown("--offline, so no remote was asked").with_hint("To ask, run: nests status")
}

/// `remote` is `None` if it holds a twin in place of this Nest, and `local` if nothing was pulled.
fn relation(local: Option<&Store>, remote: Option<Heads>) -> SyncState {
    match (local, remote) {
        (Some(store), Some(heads)) => match compare(store, &heads) {
            // Without a descriptor, a first push was cut before others could find the Nest.
            Relation::Equal if heads.has_descriptor() => SyncState::Current,
            Relation::Equal | Relation::Ahead => SyncState::Ahead,
            _ => SyncState::Differs,
        },
        (None, Some(heads)) if heads.is_empty() => SyncState::Ahead,
        _ => SyncState::Differs,
    }
}

impl Client {
    /// Compares the checkout with its remote or, if it has no Nest, looks for one. With `offline`,
    /// no remote is asked.
    pub fn status(&self, offline: bool) -> Result<Status> {
        let git_remotes = self.checkout.remotes()?;
        Settings::read(&self.checkout)?;
        let nest = Nest::find(
            self.checkout.clone(),
            self.home.clone(),
            self.caller.clone(),
        )?;
        let config = nest.as_ref().map_or_else(
            || self.config_from_settings(),
            |nest| Ok(Some(nest.config().clone())),
        )?;
        let mut status = Status {
            state: SyncState::Local,
            fingerprint: git_remotes.first().map(|remote| remote.fingerprint.clone()),
            nest: config.as_ref().map(|config| config.nest.clone()),
            name: config.as_ref().map(|config| config.name.clone()),
            remote: config
                .as_ref()
                .and_then(|config| Some(config.remotes.first()?.location.clone())),
            cause: None,
            failure: None,
            unsaved: false,
            notes: Vec::new(),
        };
        let Some(config) = config else {
            if offline {
                status.unknown(&not_asked());
            } else {
                status.discovered(self.discover(None, &[])?);
            }
            return Ok(status);
        };

        // The remote is asked while the checkout is scanned.
        let mut asking = None;
        if status.remote.is_some() {
            let client = self.clone();
            asking = Some(std::thread::spawn(move || {
                if offline {
                    return Err(not_asked());
                }
                client.within(DEADLINE, move |client| client.ask_remote(&config))
            }));
        }
        let mut state = None;
        if let Some(nest) = &nest {
            status.unsaved = nest
                .history()
                .has_unsaved_work(state.insert(nest.state()?))?;
        }
        if let Some(asking) = asking {
            match asking.join().unwrap_or_else(|panic| resume_unwind(panic)) {
                Ok((heads, notes)) => {
                    status.state = relation(state.as_ref().map(|state| state.store()), heads);
                    status.notes.extend(notes);
                }
                Err(error) if error.kind() == ErrorKind::Unsupported => return Err(error),
                Err(error) => match &nest {
                    Some(nest) => status.unknown(&with_sandbox_advice(nest, error)),
                    None => status.unknown(&error),
                },
            }
        }
        if nest
            .as_ref()
            .is_some_and(|nest| nest.config().has_untrusted_settings())
        {
            status.notes.push(UNTRUSTED_SETTINGS.into());
        }
        if let Some(nest) = nest.as_ref().filter(|_| status.state == SyncState::Ahead)
            && let Some(entry) = nest.config().remotes.first()
            && self.is_named(nest, entry).is_ok_and(|is_named| !is_named)
        {
            let why = only_read(nest, entry);
            status
                .notes
                .push(format!("But {why}. {}", why.hint().unwrap_or_default()));
        }
        if let Some(cause) = nest.and_then(|nest| nest.note("push-failure")) {
            status
                .notes
                .push(format!("The last automatic push failed: {cause}"));
        }
        Ok(status)
    }

    /// The heads, and what else the user should know of the remote.
    fn ask_remote(&self, config: &Config) -> Result<(Option<Heads>, Vec<String>)> {
        let entry = &config.remotes[0];
        let remote = self.connect(self.stored(&entry.location)?)?;
        let git_remotes = self.checkout.remotes()?;
        let may_be_exposed = config.key_check.is_none() && entry.synced && !entry.public;
        let (heads, is_exposed) = std::thread::scope(|scope| {
            let is_exposed =
                scope.spawn(|| may_be_exposed && self.is_public_repository(&remote.location));
            (
                self.remote_heads(config, &remote),
                is_exposed
                    .join()
                    .unwrap_or_else(|panic| resume_unwind(panic)),
            )
        });
        let heads = heads?;
        let mut notes = Vec::new();
        if is_exposed {
            notes.push(format!(
                "{} is public now, so anyone can read this Nest there. Nothing more \
                 is sent until you run: nests encrypt",
                entry.location
            ));
        }
        if let Some(origin) = git_remotes
            .first()
            .filter(|_| heads.is_some() && !config.standalone)
        {
            let mut others = remote.of_repository(std::slice::from_ref(origin))?;
            others.retain(|other| other.id != config.nest);
            if !others.is_empty() {
                notes.push(format!(
                    "This repository has another Nest there, so some work may not reach \
                     this one: {}",
                    choices(&others)
                ));
            }
        }
        Ok((heads, notes))
    }

    /// `None` if the remote holds a twin in place of this Nest.
    fn remote_heads(&self, config: &Config, remote: &Remote) -> Result<Option<Heads>> {
        let place = Place::new(remote.backend.clone(), config.nest.prefix());
        let heads = Heads::read(&self.unlock(place, config.key_check.as_deref(), false)?)?;
        if heads.is_empty() {
            remote.check_mounted(config.remotes[0].synced)?;
            if remote.twin_of(config, &self.checkout.remotes()?)?.is_some() {
                return Ok(None);
            }
        }
        Ok(Some(heads))
    }
}

impl Remote {
    /// An empty mount point must not be taken for an empty remote.
    pub(super) fn check_mounted(&self, has_held_the_nest: bool) -> Result<()> {
        match &self.location {
            Location::Directory(folder) if has_held_the_nest && !folder.join("nests").exists() => {
                let error = unknown(format!(
                    "{}: the folder held this Nest and is now empty; it may not be mounted",
                    self.location
                ));
                Err(error.with_hint(format!(
                    "Mount it, or to fill it afresh, run: nests init --remote {}",
                    self.location
                )))
            }
            _ => Ok(()),
        }
    }
}
