//! How this checkout stands to its remote. It reads heads and markers, and writes nothing.

use nests_engine::repo::{Config, Fingerprint, Settings};
use nests_engine::store::{Heads, Key, NestId, Place, Slug};
use nests_engine::sync::{Relation, compare};
use nests_engine::{Error, ErrorKind, Nest, Result};
use serde::Serialize;

use super::catalog::{DEADLINE, choices};
use super::{Client, Remote, with_sandbox_advice};
use crate::Location;
use crate::backend::unknown;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum SyncState {
    Differs,
    Discovered,
    None,
    Current,
    Ahead,
    Local,
    Unknown,
}

#[derive(Serialize)]
#[non_exhaustive]
pub struct Status {
    pub state: SyncState,
    pub(crate) fingerprint: Option<Fingerprint>,
    pub nest: Option<NestId>,
    pub(crate) name: Option<Slug>,
    pub(crate) remote: Option<String>,
    /// Why the state is unknown.
    pub(crate) cause: Option<String>,
    /// The checkout has work that no snapshot holds yet.
    pub(crate) unsaved: bool,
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
        lines.extend(self.unsaved.then(|| {
            "This checkout has work that no snapshot holds yet. Run: nests snapshot -m MESSAGE"
                .into()
        }));
        lines.extend(self.notes.iter().cloned());
        lines.join("\n")
    }

    fn unknown(&mut self, error: &Error) {
        (self.state, self.cause) = (SyncState::Unknown, Some(error.to_string()));
        self.notes.push(error.hint().into());
    }
}

impl Client {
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
            unsaved: false,
            notes: Vec::new(),
        };
        let offline_error =
            || unknown("--offline, so no remote was asked").with_hint("To ask, run: nests status");
        let Some(config) = config else {
            let discovery = if offline {
                Err(offline_error())
            } else {
                Ok(self.discover(None, &[])?)
            };
            match discovery.map(|discovery| (discovery.found, discovery.failure)) {
                Ok((found, _)) if !found.is_empty() => {
                    (status.state, status.nest, status.name) = (
                        SyncState::Discovered,
                        Some(found[0].id.clone()),
                        Some(found[0].name.clone()),
                    );
                    status.remote = Some(found[0].remote.location.to_string());
                    status.notes.extend(
                        (found.len() > 1)
                            .then(|| format!("Several Nests match: {}", choices(&found))),
                    );
                }
                Ok((_, None)) => status.state = SyncState::None,
                Ok((_, Some(error))) | Err(error) => status.unknown(&error),
            }
            return Ok(status);
        };

        // The remote is asked while the checkout is scanned.
        let (remote, local) = std::thread::scope(|scope| {
            let ask = || {
                if offline {
                    Err(offline_error())
                } else {
                    self.within(DEADLINE, move |client| client.remote_heads(&config))
                }
            };
            let remote = status.remote.as_ref().map(|_| scope.spawn(ask));
            let local = nest.as_ref().map(|nest| {
                nest.state()
                    .and_then(|state| Ok((nest.has_unsaved_work(&state)?, state)))
            });
            (
                remote.map(|thread| {
                    thread
                        .join()
                        .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
                }),
                local.transpose(),
            )
        });
        let local = local?;
        status.unsaved = local.as_ref().is_some_and(|(unsaved, _)| *unsaved);
        match (remote, &local) {
            (None, _) => {}
            (Some(Err(error)), _) if matches!(error.kind(), ErrorKind::Unsupported) => {
                return Err(error);
            }
            (Some(Err(error)), _) => status.unknown(
                &nest
                    .iter()
                    .fold(error, |error, nest| with_sandbox_advice(nest, error)),
            ),
            (Some(Ok(Some(heads))), Some((_, state))) => {
                status.state = match compare(state.store(), &heads) {
                    // Without a descriptor, a first push was cut before others could find the Nest.
                    Relation::Equal if heads.has_descriptor() => SyncState::Current,
                    Relation::Equal | Relation::Ahead => SyncState::Ahead,
                    _ => SyncState::Differs,
                }
            }
            (Some(Ok(heads)), _) => {
                status.state = if heads.is_some_and(|heads| heads.is_empty()) {
                    SyncState::Ahead
                } else {
                    SyncState::Differs
                }
            }
        }
        status.notes.extend(
            nest.and_then(|nest| nest.note("push-failure"))
                .map(|cause| format!("The last automatic push failed: {cause}")),
        );
        Ok(status)
    }

    /// `None` if the remote holds a twin in place of this Nest.
    fn remote_heads(&self, config: &Config) -> Result<Option<Heads>> {
        let remote = self.connect(self.stored(&config.remotes[0].location)?)?;
        let key: Option<Key> = config
            .key_check
            .as_deref()
            .map(|check| self.home.key(check))
            .transpose()?;
        let heads =
            Heads::read(&Place::new(remote.backend.clone(), config.nest.prefix()).with_key(key))?;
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
