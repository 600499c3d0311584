//! Pulling from a remote, a bundle or a server's link. It never touches the user's files, and never
//! changes where a Nest that holds anything is pushed.

use std::path::Path;
use std::sync::Arc;

use super::environment::named_remote;
use nests_engine::config::Config;
use nests_engine::history::{find_snapshot, log};
use nests_engine::memory::Scope;
use nests_engine::object::Id;
use nests_engine::store::{BundleReader, Descriptor, NestId, Objects, Place, Slug, Store};
use nests_engine::sync::Transfer;
use nests_engine::text::shell_word;
use nests_engine::{AtPath as _, ErrorKind, Nest, Result, Time};
use serde::Serialize;

use super::audience::{Incoming, Reached};
use super::catalog::Found;
use super::remotes::DEFAULT_REMOTE;
use super::{Client, with_sandbox_advice};
use crate::backend::{HttpBackend, unknown};
use crate::link::{Source, split_server_link};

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
    pub selected: Option<Id>,
}

/// What to take from a source.
#[derive(Clone, Copy)]
pub(super) struct Wanted {
    /// File content too, rather than when it is needed.
    pub content: bool,
    /// The snapshot that the context is to show first.
    pub selected: Option<Id>,
}

impl Client {
    /// Pulls from `source`, which is a link, a bundle or a remote, or else from the Nest's remote or
    /// the one that discovery finds. Makes the checkout's Nest if there is none.
    ///
    /// With `all`, file content comes now rather than when it is needed.
    pub fn pull(&self, source: Option<&str>, all: bool) -> Result<(Nest, Pulled)> {
        let mut nest = self.find()?;
        if let Some(nest) = &mut nest {
            nest.read_settings()?;
            if nest.is_sandboxed() {
                let error = unknown("a pull writes to .git, which is read-only here");
                return Err(with_sandbox_advice(nest, error));
            }
            if source.is_none() {
                self.take_named_remote(nest)?;
            }
        }
        let remotes = nest.as_ref().map_or(&[][..], |nest| &nest.config().remotes);
        let own = remotes
            .iter()
            .find(|entry| source.is_none_or(|name| entry.name == name));
        let named = named_remote();
        let source = match (own, source.or(named.as_deref())) {
            (Some(entry), _) => {
                let found = self.find_in(nest.as_ref(), self.stored(&entry.location)?)?;
                return self.pull_found(nest, &found, Reached::Unasked, None, all);
            }
            (None, None) => {
                let found = self.find_anywhere(None, &[])?;
                return self.pull_found(nest, &found, Reached::Unasked, None, all);
            }
            (None, Some(text)) if !text.contains(['/', ':', '.']) => {
                Source::Remote(self.locate(text)?)
            }
            (None, Some(text)) => {
                Source::parse(text, &self.checkout.cwd, &self.checkout.remotes()?)?
            }
        };
        match source {
            Source::Bundle(path) => self.pull_bundle(nest, &path, &path.display().to_string()),
            Source::ServerLink(url) => self.pull_server_link(nest, &url),
            Source::Nest {
                name,
                snapshot,
                remote,
            } => {
                let found = self.find_named(nest.as_ref(), &name, remote)?;
                self.pull_found(nest, &found, Reached::ByLink, snapshot.as_deref(), all)
            }
            Source::Remote(location) => {
                let found = self.find_in(nest.as_ref(), location)?;
                self.pull_found(nest, &found, Reached::RemoteNamed, None, all)
            }
        }
    }

    fn pull_found(
        &self,
        nest: Option<Nest>,
        found: &Found,
        reached: Reached,
        snapshot: Option<&str>,
        content: bool,
    ) -> Result<(Nest, Pulled)> {
        let (descriptor, store) =
            self.open_found(nest.as_ref().map(|nest| nest.config()), found)?;
        let source = Objects::from(store);
        let mut selected = None;
        if let Some(prefix) = snapshot {
            selected = Some(find_snapshot(&source, prefix)?.id);
        }
        let name = found.description();
        let is_there = !source.store().heads().is_empty();
        if is_there {
            let incoming = Incoming {
                name: &name,
                objects: &source,
                found: Some(found),
                reached,
            };
            self.require_same_project(nest.as_ref(), &incoming)?;
        }
        let mut nest = match nest {
            Some(nest) => nest,
            None => self.create_as(&descriptor)?,
        };
        if is_unused(&nest)? {
            let entry = self.entry_for_joined(DEFAULT_REMOTE, &found.remote.location, reached)?;
            // Together, so that a crash cannot leave a remote with the wrong Nest or without its key.
            nest.update_config(|config| {
                if config.remotes.is_empty() {
                    config.remotes.push(entry);
                    take_identity(config, &descriptor);
                }
            })?;
            nest.write_settings()?;
        }
        if is_there {
            if self.is_own_copy(&nest, found, reached)? {
                self.go_on_as(&mut nest, found, &descriptor)?;
            } else {
                self.keep_encrypted(&mut nest, &descriptor, &name)?;
                self.add_source(&mut nest, found)?;
            }
        }
        let location = found.remote.location.to_string();
        let pulled = self.take_in(
            &nest,
            source.store(),
            &location,
            Wanted { content, selected },
        )?;
        Ok((nest, pulled))
    }

    /// Whether `found` is where this Nest's next push would go anyway.
    fn is_own_copy(&self, nest: &Nest, found: &Found, reached: Reached) -> Result<bool> {
        let config = nest.config();
        let location = found.remote.location.to_string();
        if config
            .remotes
            .first()
            .is_none_or(|own| own.location != location)
        {
            return Ok(false);
        }
        if found.id == config.nest || reached != Reached::ByLink {
            return Ok(true);
        }
        Ok(self.find_in(Some(nest), found.remote.location.clone())?.id == found.id)
    }

    /// Makes this Nest a replica of `found`, which is on its remote.
    pub(super) fn go_on_as(
        &self,
        nest: &mut Nest,
        found: &Found,
        descriptor: &Descriptor,
    ) -> Result<()> {
        let before = nest.descriptor();
        let location = found.remote.location.to_string();
        nest.update_config(|config| {
            take_identity(config, descriptor);
            // Before the objects, so that a crash cannot leave promises with nobody to keep them.
            found.add_as_source(config);
            for entry in &mut config.remotes {
                entry.synced |= entry.location == location;
            }
        })?;
        if before.id != descriptor.id || before.key_check != descriptor.key_check {
            nest.write_settings()?;
        }
        Ok(())
    }

    fn add_source(&self, nest: &mut Nest, found: &Found) -> Result<()> {
        if nest.config().remotes.is_empty() && !nest.config().sources.contains(&found.link()) {
            let scope = if nest.is_personal() { " --global" } else { "" };
            (self.notify)(&format!(
                "this Nest still has no remote. To sync with the one that was read, run: nests init{scope} --remote {}",
                shell_word(&found.link())
            ));
        }
        nest.update_config(|config| found.add_as_source(config))
    }

    fn create_as(&self, descriptor: &Descriptor) -> Result<Nest> {
        let mut config = Config::new(descriptor.id.clone(), descriptor.name.clone());
        config.key_check.clone_from(&descriptor.key_check);
        let mut nest = self.create(config)?;
        nest.write_settings()?;
        Ok(nest)
    }

    /// Copies `source`, which has been admitted, into the local store.
    pub(super) fn take_in(
        &self,
        nest: &Nest,
        source: &Store,
        name: &str,
        wanted: Wanted,
    ) -> Result<Pulled> {
        let state = nest.state()?;
        let mut plan = Transfer::plan(
            source,
            state.store(),
            wanted.content,
            wanted.selected.as_slice(),
        );
        let snapshots = plan.snapshots();
        let mut shortfall = plan.shortfall();
        let mut elsewhere = Vec::new();
        if wanted.content {
            shortfall = shortfall.or(source.damage().cloned());
            elsewhere = plan.chunks();
            elsewhere.retain(|chunk| !source.contains(chunk.id()));
        }
        plan.keep_chunks(|chunk| wanted.content && source.contains(chunk));
        let changed =
            !source.heads().is_empty() && plan.apply(source, state.store(), Time::now())?;
        drop(state);
        if let Some(error) = shortfall {
            return Err(error.about(name).with_hint(
                "All else was pulled. Try again; if it stays so, run `nests fsck --repair` where the Nest is whole.",
            ));
        }
        nest.state()?.fetch(nest, elsewhere)?;
        if let Some(snapshot) = wanted.selected {
            nest.history().select(snapshot)?;
        }
        if changed {
            // Opening the memory brings its editable files up to date.
            nest.memory(Scope::Project)?;
        }
        Ok(Pulled {
            nest: nest.config().nest.clone(),
            name: nest.config().name.clone(),
            source: name.into(),
            snapshots,
            changed,
            selected: wanted.selected,
        })
    }

    fn pull_bundle(&self, nest: Option<Nest>, path: &Path, name: &str) -> Result<(Nest, Pulled)> {
        let place = Place::new(Arc::new(BundleReader::open(path)?), "");
        let (descriptor, store) = self
            .open_bundle(place)
            .map_err(|error| match error.kind() {
                // A file cannot be out of reach, so what is unknown of a store is damage in a bundle.
                ErrorKind::Damaged | ErrorKind::Unknown => error
                    .into_kind(ErrorKind::Damaged)
                    .about(name)
                    .with_hint("Copy the .nest file again, or have its sender run: nests share"),
                _ => error,
            })?;
        let source = Objects::from(store);
        let selected = log(&source).next().transpose()?.map(|snapshot| snapshot.id);
        let described = format!("nests://{} from {name}", descriptor.name);
        let incoming = Incoming {
            name: &described,
            objects: &source,
            found: None,
            reached: Reached::ByLink,
        };
        self.require_same_project(nest.as_ref(), &incoming)?;
        let mut nest = match nest {
            Some(nest) => nest,
            None => self.create_as(&descriptor)?,
        };
        self.keep_encrypted(&mut nest, &descriptor, &described)?;
        let pulled = self.take_in(
            &nest,
            source.store(),
            name,
            Wanted {
                content: true,
                selected,
            },
        )?;
        Ok((nest, pulled))
    }

    /// It is checked whole first, so that a bad one changes nothing.
    fn open_bundle(&self, place: Place) -> Result<(Descriptor, Store)> {
        let descriptor = Descriptor::read(&place)?
            .ok_or_else(|| ErrorKind::Damaged.error("the bundle has no descriptor"))?;
        let store = Store::open(self.unlock(place, descriptor.key_check.as_deref(), false)?)?;
        match store.check(false)?.problems.into_iter().next() {
            Some(problem) => Err(ErrorKind::Damaged.error(problem)),
            None => Ok((descriptor, store)),
        }
    }

    fn pull_server_link(&self, nest: Option<Nest>, url: &str) -> Result<(Nest, Pulled)> {
        const MAX_BUNDLE: u64 = 64 << 30;
        let (server, secret) = split_server_link(url).unwrap_or((url, ""));
        let mut file = tempfile::NamedTempFile::new().at(std::env::temp_dir())?;
        let is_there = HttpBackend::new(server, None, self.patience)?
            .download(
                &format!("/a/{secret}/bundle"),
                file.as_file_mut(),
                MAX_BUNDLE,
            )
            .map_err(|error| error.about(server))?;
        if !is_there {
            return Err(ErrorKind::NotFound
                .error("that link has expired, was revoked, or never existed")
                .with_hint("Ask its sender to run: nests share"));
        }
        self.pull_bundle(nest, file.path(), server)
    }
}

/// Whether the checkout is as good as one with no Nest: nothing is stored, and nothing was decided.
fn is_unused(nest: &Nest) -> Result<bool> {
    let config = nest.config();
    Ok(config.remotes.is_empty() && !config.standalone && nest.state()?.store().is_blank())
}

fn take_identity(config: &mut Config, descriptor: &Descriptor) {
    config.nest = descriptor.id.clone();
    config.name = descriptor.name.clone();
    config.key_check.clone_from(&descriptor.key_check);
    config.unconfirmed = false;
}
