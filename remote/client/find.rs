//! From what the user gave, or from nothing, to one Nest on one remote.

use nests_engine::config::Config;
use nests_engine::store::{Descriptor, Place, Slug, Store};
use nests_engine::{ErrorKind, Nest, Result};

use super::audience::is_admitted;
use super::catalog::{Found, choices, choose};
use super::{Client, Remote};
use crate::Location;
use crate::link::{Source, as_id};

impl Client {
    /// By discovery: the Nest called `name`, or else this repository's.
    pub(super) fn find_anywhere(&self, name: Option<&Slug>, first: &[Location]) -> Result<Found> {
        let discovery = self.discover(name, first)?;
        let mut found = discovery.found;
        if name.is_some() && found.len() > 1 {
            // Among namesakes, the one that discovery ties to this repository is meant.
            let ours = self.discover(None, first)?.found;
            let is_ours = |found: &Found| ours.iter().any(|own| own.id == found.id);
            if found.iter().any(is_ours) {
                found.retain(is_ours);
            }
        }
        if let Some(found) = choose(found)? {
            return Ok(found);
        }
        if let Some(failure) = discovery.failure {
            return Err(failure);
        }
        let what = match name {
            Some(name) => format!("named {name}"),
            None => "for this repository".into(),
        };
        Err(ErrorKind::NotFound.error(format!("no remote has a Nest {what}")).with_hint(
            "Say where to look with: nests remote add --user NAME REMOTE, or start one with: nests init",
        ))
    }

    /// The Nest that a `nests://` link names.
    pub(super) fn find_named(
        &self,
        nest: Option<&Nest>,
        name: &Slug,
        remote: Option<Location>,
    ) -> Result<Found> {
        let Some(location) = remote else {
            let mut own = Vec::new();
            for entry in nest.iter().flat_map(|nest| &nest.config().remotes) {
                own.push(self.stored(&entry.location)?);
            }
            return self.find_anywhere(Some(name), &own);
        };
        let missing = ErrorKind::NotFound
            .error(format!("{location} has no Nest named {name}"))
            .with_hint("Ask the sender to run: nests push");
        choose(self.connect(location)?.named(name)?)?.ok_or(missing)
    }

    /// The store at a link that [`Found::link`] wrote. Its remote is not asked.
    pub(super) fn at_link(&self, link: &str) -> Result<Found> {
        let source = Source::parse(link, &self.checkout.root, &self.checkout.remotes()?)?;
        if let Source::Nest {
            name,
            remote: Some(location),
            ..
        } = source
            && let Some(id) = as_id(&name)
        {
            return Ok(Found {
                remote: self.connect(location)?,
                id,
                name,
            });
        }
        Err(ErrorKind::Invalid.error(format!(
            "{link}, in this clone's config, is not the link of a store"
        )))
    }

    /// Our own Nest if the remote has it or is meant to, or else this repository's.
    pub(super) fn find_in(&self, nest: Option<&Nest>, location: Location) -> Result<Found> {
        let remote = self.connect(location)?;
        if let Some(nest) = nest {
            let config = nest.config();
            let location = remote.location.to_string();
            let entry = config
                .remotes
                .iter()
                .find(|entry| entry.location == location);
            if !remote.backend.list(&config.nest.prefix())?.is_empty() {
                return Ok(remote.own(config));
            }
            remote.check_mounted(entry.is_some_and(|entry| entry.synced))?;
            if let Some(twin) = remote.twin_of(config, &self.checkout.remotes()?)? {
                return Ok(twin);
            }
            if entry.is_some() {
                if nest.is_personal()
                    && let Some(namesake) = choose(remote.named(&config.name)?)?
                {
                    return Ok(namesake);
                }
                return Ok(remote.own(config));
            }
        }
        self.find_of_repository(&remote)
    }

    fn find_of_repository(&self, remote: &Remote) -> Result<Found> {
        let git_remotes = self.checkout.remotes()?;
        if let Some(found) = choose(remote.of_repository(&git_remotes)?)? {
            return Ok(found);
        }
        let all = remote.all()?;
        // With no git remote there is no fingerprint, and the folder's name is all there is to go by.
        if git_remotes.is_empty() {
            let folder = self.default_name()?;
            let mut fitting = all.clone();
            fitting.retain(|found| all.len() == 1 || found.name == folder);
            if let Some(found) = choose(fitting)? {
                return Ok(found);
            }
        }
        let hint = if all.is_empty() {
            "Push to it first, or start a Nest with: nests init".into()
        } else {
            format!("Pull one by its link: {}", choices(&all))
        };
        let error = ErrorKind::NotFound.error(format!(
            "{} has no Nest for this repository",
            remote.location
        ));
        Err(error.with_hint(hint))
    }

    /// The descriptor of a Nest, and its store.
    pub(super) fn open_found(
        &self,
        config: Option<&Config>,
        found: &Found,
    ) -> Result<(Descriptor, Store)> {
        let mut place = self.place(&found.remote, &found.id);
        // It may yet be refused, and then no copy of it must stay here.
        if !config.is_some_and(|config| is_admitted(config, found)) {
            place = place.without_cache();
        }
        self.open_at(place, config, found)
    }

    /// A store that `config` pins as encrypted is opened with that key, whatever its descriptor says.
    pub(super) fn open_at(
        &self,
        place: Place,
        config: Option<&Config>,
        found: &Found,
    ) -> Result<(Descriptor, Store)> {
        let location = &found.remote.location;
        let encrypted = config.filter(|config| config.key_check.is_some());
        let descriptor = match encrypted {
            Some(config) if config.nest == found.id => Descriptor::new(
                found.id.clone(),
                config.name.clone(),
                config.key_check.clone(),
            ),
            _ => Descriptor::read(&place)?
                .unwrap_or_else(|| Descriptor::new(found.id.clone(), found.name.clone(), None)),
        };
        if descriptor.id != found.id {
            return Err(ErrorKind::Damaged.error(format!(
                "{location}: the Nest's descriptor is another Nest's"
            )));
        }
        if encrypted.is_some() && descriptor.key_check.is_none() {
            let error = ErrorKind::Key.error(format!(
                "this Nest is encrypted, but the one on {location} is plain"
            ));
            return Err(error.with_hint(
                "Nothing was read or sent. To keep this one apart, run: nests init --new",
            ));
        }
        let place = self.unlock(
            place,
            descriptor.key_check.as_deref(),
            found.remote.may_write,
        )?;
        Ok((descriptor, Store::open(place)?))
    }
}
