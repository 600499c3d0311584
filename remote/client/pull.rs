//! Pulling from a remote, a bundle or a server's link. It never touches the user's files.

use std::path::Path;
use std::sync::Arc;

use nests_engine::Time;
use nests_engine::config::{Config, RemoteEntry};
use nests_engine::history::{find_snapshot, log};
use nests_engine::memory::Scope;
use nests_engine::object::{ChunkId, Id};
use nests_engine::store::{BundleReader, Descriptor, Heads, NestId, Objects, Place, Slug, Store};
use nests_engine::sync::{Transfer, fetch_chunks};
use nests_engine::{AtPath as _, ErrorKind, Nest, Result, State, Workspace};
use serde::Serialize;

use super::catalog::{Found, choices, choose};
use super::init::DEFAULT_REMOTE;
use super::{Client, Remote, with_sandbox_advice};
use crate::backend::{HttpBackend, unknown};
use crate::link::{Source, as_id};

/// What a pull did.
#[derive(Serialize)]
pub struct Pulled {
    pub(crate) nest: NestId,
    /// The name of the checkout's Nest.
    pub name: Slug,
    /// What was read.
    pub source: String,
    /// How many snapshots were new here.
    pub snapshots: usize,
    /// Whether anything was new here.
    pub changed: bool,
    /// The snapshot that a link named.
    pub(crate) selected: Option<Id>,
}

impl Client {
    /// Pulls from `source`, which is a link, a bundle or a remote, or else from the Nest's remote or
    /// the one that discovery finds. Makes the checkout's Nest if there is none.
    ///
    /// With `all`, file content comes now rather than when it is needed.
    pub fn pull(&self, source: Option<&str>, all: bool) -> Result<(Nest, Pulled)> {
        let mut nest = self.find()?;
        nest.as_mut().map(|nest| nest.read_settings()).transpose()?;
        let advise = |error| {
            nest.iter()
                .fold(error, |error, nest| with_sandbox_advice(nest, error))
        };
        if nest.as_ref().is_some_and(|nest| nest.is_sandboxed()) {
            return Err(advise(unknown(
                "a pull writes to .git, which is read-only here",
            )));
        }
        let git_remotes = self.checkout.remotes()?;
        let named = source.and_then(|name| {
            nest.as_ref()?
                .config()
                .remotes
                .iter()
                .find(|entry| entry.name == name)
        });
        let source = match (named, source) {
            (Some(entry), _) => Some(Source::Remote(self.stored(&entry.location)?)),
            (None, Some(text)) if !text.contains(['/', ':', '.']) => {
                Some(Source::Remote(self.locate(text)?))
            }
            (None, text) => text
                .map(|text| Source::parse(text, &self.checkout.cwd, &git_remotes))
                .transpose()?,
        };
        let (found, snapshot) = match source {
            Some(Source::Bundle(path)) => {
                return self.pull_bundle(nest, &path, &path.display().to_string());
            }
            Some(Source::ServerLink(url)) => return self.pull_server_link(nest, &url),
            Some(Source::Nest {
                name,
                snapshot,
                remote,
            }) => (self.find_named(nest.as_ref(), &name, remote)?, snapshot),
            Some(Source::Remote(location)) => {
                (self.find_in(nest.as_ref(), self.connect(location)?)?, None)
            }
            None => match nest.as_ref().and_then(|nest| nest.config().remotes.first()) {
                Some(entry) => (
                    self.find_in(nest.as_ref(), self.connect(self.stored(&entry.location)?)?)?,
                    None,
                ),
                None => (self.find_anywhere(None, &[])?, None),
            },
        };
        self.pull_found(nest, &found, snapshot.as_deref(), all)
    }

    fn find_anywhere(&self, name: Option<&Slug>, first: &[crate::Location]) -> Result<Found> {
        let discovery = self.discover(name, first)?;
        let what = name.map_or("for this repository".into(), |name| format!("named {name}"));
        let none = || {
            ErrorKind::NotFound.error(format!("no remote has a Nest {what}")).with_hint(
                "Say where to look with: nests remote add --user NAME REMOTE, or start one with: nests init",
            )
        };
        let mut found = discovery.found;
        if name.is_some() && found.len() > 1 {
            // Among namesakes, the one that discovery ties to this repository is meant.
            let ours = self.discover(None, first)?.found;
            if found
                .iter()
                .any(|found| ours.iter().any(|own| own.id == found.id))
            {
                found.retain(|found| ours.iter().any(|own| own.id == found.id));
            }
        }
        choose(found)?.ok_or_else(|| discovery.failure.unwrap_or_else(none))
    }

    fn find_named(
        &self,
        nest: Option<&Nest>,
        name: &Slug,
        remote: Option<crate::Location>,
    ) -> Result<Found> {
        let Some(location) = remote else {
            let own = nest
                .iter()
                .flat_map(|nest| &nest.config().remotes)
                .map(|entry| self.stored(&entry.location));
            return self.find_anywhere(Some(name), &own.collect::<Result<Vec<_>>>()?);
        };
        let missing = ErrorKind::NotFound
            .error(format!("{location} has no Nest named {name}"))
            .with_hint("Ask the sender to run: nests push");
        choose(self.connect(location)?.named(name)?)?.ok_or(missing)
    }

    /// Our own Nest if the remote has it, or else this repository's.
    fn find_in(&self, nest: Option<&Nest>, remote: Remote) -> Result<Found> {
        let git_remotes = self.checkout.remotes()?;
        if let Some(config) = nest.map(|nest| nest.config()) {
            let entry = config
                .remotes
                .iter()
                .find(|entry| entry.location == remote.location.to_string());
            let own = Found {
                remote: remote.clone(),
                id: config.nest.clone(),
                name: config.name.clone(),
            };
            if !remote.backend.list(&config.nest.prefix())?.is_empty() {
                return Ok(own);
            }
            remote.check_mounted(entry.is_some_and(|entry| entry.synced))?;
            match remote.twin_of(config, &git_remotes)? {
                Some(twin) => return Ok(twin),
                None if entry.is_some() && !git_remotes.is_empty() => return Ok(own),
                None if entry.is_some() => {
                    return Ok(choose(remote.named(&config.name)?)?
                        .filter(|_| nest.is_some_and(|nest| nest.is_personal()))
                        .unwrap_or(own));
                }
                None => {}
            }
        }
        if let Some(found) = choose(remote.of_repository(&git_remotes)?)? {
            return Ok(found);
        }
        // With no git remote there is no fingerprint, and the folder's name is all there is to go by.
        let (all, folder) = (remote.all()?, self.default_name()?);
        let fits =
            |found: &&Found| git_remotes.is_empty() && (all.len() == 1 || found.name == folder);
        choose(all.iter().filter(fits).cloned().collect())?.ok_or_else(|| {
            let hint = if all.is_empty() {
                "Push to it first, or start a Nest with: nests init".into()
            } else {
                format!("Pull one by its link: {}", choices(&all))
            };
            ErrorKind::NotFound
                .error(format!(
                    "{} has no Nest for this repository",
                    remote.location
                ))
                .with_hint(hint)
        })
    }

    /// The descriptor of a Nest, and its store. A store that this checkout pinned as encrypted is
    /// opened with that key, whatever the descriptor says.
    pub(super) fn open_found(
        &self,
        config: Option<&Config>,
        found: &Found,
    ) -> Result<(Descriptor, Store)> {
        let plain = self.place(&found.remote, &found.id, None);
        let descriptor =
            match config.filter(|config| config.nest == found.id && config.key_check.is_some()) {
                Some(config) => Descriptor::new(
                    found.id.clone(),
                    config.name.clone(),
                    config.key_check.clone(),
                ),
                None => Descriptor::read(&plain)?
                    .unwrap_or_else(|| Descriptor::new(found.id.clone(), found.name.clone(), None)),
            };
        if descriptor.id != found.id {
            return Err(ErrorKind::Damaged.error(format!(
                "{}: the Nest's descriptor is another Nest's",
                found.remote.location
            )));
        }
        if config.is_some_and(|config| config.key_check.is_some()) && descriptor.key_check.is_none()
        {
            let error = ErrorKind::Key.error(format!(
                "this Nest is encrypted, but the one on {} is plain",
                found.remote.location
            ));
            return Err(error.with_hint(
                "Nothing was read or sent. To keep this one apart, run: nests init --new",
            ));
        }
        let key = descriptor
            .key_check
            .as_deref()
            .map(|check| self.home.key(check))
            .transpose()?;
        Ok((descriptor, Store::open(plain.with_key(key))?))
    }

    fn pull_found(
        &self,
        nest: Option<Nest>,
        found: &Found,
        snapshot: Option<&str>,
        all: bool,
    ) -> Result<(Nest, Pulled)> {
        let (descriptor, store) =
            self.open_found(nest.as_ref().map(|nest| nest.config()), found)?;
        let source = Objects::from(store);
        let selected = snapshot
            .map(|prefix| find_snapshot(&source, prefix))
            .transpose()?
            .map(|snapshot| snapshot.id);
        let mut nest = nest.map_or_else(|| self.create_as(&descriptor), Ok)?;
        let location = found.remote.location.to_string();
        let is_there = !source.store().heads().is_empty();
        let before = nest.config().clone();
        nest.update_config(|config| {
            if config.remotes.is_empty() {
                config
                    .remotes
                    .push(RemoteEntry::new(DEFAULT_REMOTE, location.clone(), true));
            }
            if config.remotes[0].location == location && is_there {
                config.nest = descriptor.id.clone();
                config.name = descriptor.name.clone();
                config.key_check = descriptor.key_check.clone();
                config.remotes[0].synced = true;
            }
            // Before the objects, so that a crash cannot leave promises with nobody to keep them.
            if is_there {
                found.add_as_source(config);
            }
        })?;
        if (
            &before.nest,
            before.remotes.first().map(|entry| &entry.location),
        ) != (
            &nest.config().nest,
            nest.config().remotes.first().map(|entry| &entry.location),
        ) {
            nest.write_settings()?;
        }
        let pulled = self.take_in(&nest, source.store(), &location, all, selected)?;
        Ok((nest, pulled))
    }

    fn create_as(&self, descriptor: &Descriptor) -> Result<Nest> {
        let mut config = Config::new(descriptor.id.clone(), descriptor.name.clone());
        config.key_check.clone_from(&descriptor.key_check);
        let mut nest = self.create(config)?;
        nest.write_settings()?;
        Ok(nest)
    }

    pub(super) fn take_in(
        &self,
        nest: &Nest,
        source: &Store,
        name: &str,
        all: bool,
        selected: Option<Id>,
    ) -> Result<Pulled> {
        let state = nest.state()?;
        let mut plan = Transfer::plan(source, state.store(), all, selected.as_slice());
        let snapshots = plan.snapshots();
        let shortfall = plan
            .shortfall()
            .or_else(|| source.damage().cloned().filter(|_| all));
        let elsewhere: Vec<ChunkId> = plan
            .chunks()
            .into_iter()
            .filter(|chunk| all && !source.contains(chunk.id()))
            .collect();
        plan.keep_chunks(|chunk| all && source.contains(chunk));
        let changed =
            !source.heads().is_empty() && plan.apply(source, state.store(), Time::now())?;
        drop(state);
        if let Some(error) = shortfall {
            return Err(error.about(name).with_hint("All else was pulled. Try again; if it stays so, run `nests fsck --repair` where the Nest is whole."));
        }
        nest.state()?.fetch(nest, elsewhere)?;
        selected
            .map(|snapshot| nest.history().select(snapshot))
            .transpose()?;
        if changed {
            nest.memory(Scope::Project)?;
        }
        let Config {
            nest: id,
            name: slug,
            ..
        } = nest.config().clone();
        Ok(Pulled {
            nest: id,
            name: slug,
            source: name.into(),
            snapshots,
            changed,
            selected,
        })
    }

    fn pull_bundle(&self, nest: Option<Nest>, path: &Path, name: &str) -> Result<(Nest, Pulled)> {
        let damaged = |why: String| {
            ErrorKind::Damaged
                .error(format!("{name}: {why}"))
                .with_hint("Copy the .nest file again, or have its sender run: nests share")
        };
        let place = Place::new(Arc::new(BundleReader::open(path)?), "");
        let open = || {
            let descriptor = Descriptor::read(&place)?
                .ok_or_else(|| ErrorKind::Damaged.error("the bundle has no descriptor"))?;
            let place = place.clone().with_key(
                descriptor
                    .key_check
                    .as_deref()
                    .map(|check| self.home.key(check))
                    .transpose()?,
            );
            Heads::read(&place).map_err(|error| {
                if error.kind() == ErrorKind::Unknown {
                    error.into_kind(ErrorKind::Damaged)
                } else {
                    error
                }
            })?;
            let store = Store::open(place)?;
            // It is checked whole first, so that a bad one changes nothing.
            store
                .check(false)?
                .problems
                .into_iter()
                .next()
                .map_or(Ok((descriptor, store)), |problem| {
                    Err(ErrorKind::Damaged.error(problem))
                })
        };
        let (descriptor, store) = open().map_err(|error| {
            if error.kind() == ErrorKind::Damaged {
                damaged(error.to_string())
            } else {
                error
            }
        })?;
        let source = Objects::from(store);
        let selected = log(&source).next().transpose()?.map(|snapshot| snapshot.id);
        let nest = nest.map_or_else(|| self.create_as(&descriptor), Ok)?;
        let pulled = self.take_in(&nest, source.store(), name, true, selected)?;
        Ok((nest, pulled))
    }

    fn pull_server_link(&self, nest: Option<Nest>, url: &str) -> Result<(Nest, Pulled)> {
        const MAX_BUNDLE: u64 = 64 << 30;
        let (server, secret) = crate::link::split_server_link(url).unwrap_or((url, ""));
        let mut file = tempfile::NamedTempFile::new().at(std::env::temp_dir())?;
        let download = HttpBackend::new(server, None, self.patience)?.download(
            &format!("/a/{secret}/bundle"),
            file.as_file_mut(),
            MAX_BUNDLE,
        );
        if !download.map_err(|error| error.about(server))? {
            return Err(ErrorKind::NotFound
                .error("that link has expired, was revoked, or never existed")
                .with_hint("Ask its sender to run: nests share"));
        }
        self.pull_bundle(nest, file.path(), server)
    }

    /// Asks each store that this Nest was pulled from, until all of `chunks` are here.
    pub(super) fn fetch_promised(&self, workspace: &Workspace, chunks: &[ChunkId]) -> Result<()> {
        let mut wanted = chunks.to_vec();
        let mut failure = None;
        for link in &workspace.config().sources {
            let Source::Nest {
                name,
                remote: Some(location),
                ..
            } = Source::parse(link, &self.checkout.root, &self.checkout.remotes()?)?
            else {
                continue;
            };
            let Some(id) = as_id(&name).filter(|_| !wanted.is_empty()) else {
                continue;
            };
            let fetched = self.connect(location).and_then(|remote| {
                let config = Some(workspace.config()).filter(|config| config.nest == id);
                let (_, source) = self.open_found(config, &Found { remote, id, name })?;
                let absent = fetch_chunks(
                    &source,
                    State::load(workspace)?.store(),
                    &wanted,
                    Time::now(),
                )?;
                source
                    .damage()
                    .filter(|_| !absent.is_empty())
                    .cloned()
                    .map_or(Ok(absent), Err)
            });
            match fetched {
                Ok(absent) => wanted = absent,
                Err(error) => failure = failure.or(Some(error)),
            }
        }
        if State::load(workspace)?.promised(wanted).is_empty() {
            return Ok(());
        }
        let gone = || {
            ErrorKind::NotFound
                .error("some content is on no remote any more")
                .with_hint("Run `nests push` on a machine that has it, then: nests pull --all")
        };
        Err(with_sandbox_advice(workspace, failure.unwrap_or_else(gone)))
    }
}
