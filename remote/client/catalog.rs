//! The markers that say which Nests a remote holds, and discovery by them. It never downloads a pack.

use std::collections::BTreeSet;
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant};

use super::environment::named_remote;
use bytes::Bytes;
use nests_engine::config::Config;
use nests_engine::git::GitRemote;
use nests_engine::store::{Descriptor, NestId, Publish, Slug};
use nests_engine::{Error, ErrorKind, Result};

use super::{Client, Remote};
use crate::Location;
use crate::backend::unknown;
use crate::link::{as_id, nest_link};

/// Leaves time to answer within five seconds.
pub(super) const DEADLINE: Duration = Duration::from_millis(3800);
/// For a request that met the deadline to end its process and say why.
const TO_CLEAN_UP: Duration = Duration::from_millis(200);

#[derive(Clone)]
pub(super) struct Found {
    pub remote: Remote,
    pub id: NestId,
    pub name: Slug,
}

impl Found {
    /// A link that no namesake can answer to.
    pub(super) fn link(&self) -> String {
        nest_link(&self.id.to_string(), None, &self.remote.location)
    }

    /// What messages call it.
    pub(super) fn description(&self) -> String {
        format!("nests://{} on {}", self.name, self.remote.location)
    }

    /// Makes it the first place to ask for promised content.
    pub(super) fn add_as_source(&self, config: &mut Config) {
        if !config.sources.contains(&self.link()) {
            config.sources.insert(0, self.link());
        }
    }
}

pub(super) struct Discovery {
    /// Each Nest once, where it was found first.
    pub found: Vec<Found>,
    /// Why some place could not be asked.
    pub failure: Option<Error>,
}

impl Remote {
    fn found(&self, id: &str, name: &str) -> Option<Found> {
        Some(Found {
            remote: self.clone(),
            id: id.to_owned().try_into().ok()?,
            name: name.to_owned().try_into().ok()?,
        })
    }

    /// Where the Nest that `config` describes is, or would be, on this remote.
    pub(super) fn own(&self, config: &Config) -> Found {
        Found {
            remote: self.clone(),
            id: config.nest.clone(),
            name: config.name.clone(),
        }
    }

    /// The first of `git_remotes` whose fingerprint the Nest `id` was pushed under.
    pub(super) fn filed_under<'a>(
        &self,
        id: &NestId,
        git_remotes: &'a [GitRemote],
    ) -> Result<Option<&'a GitRemote>> {
        for git_remote in git_remotes {
            let folder = format!("fingerprints/{}/", git_remote.fingerprint);
            let marker = format!("{folder}{id}");
            if self
                .backend
                .list(&folder)?
                .iter()
                .any(|name| name.starts_with(&marker))
            {
                return Ok(Some(git_remote));
            }
        }
        Ok(None)
    }

    pub(super) fn listed_under(&self, prefix: &str) -> Result<Vec<Found>> {
        let read = |marker: &String| {
            marker
                .strip_prefix("slugs/")?
                .split_once('/')
                .and_then(|(name, id)| self.found(id, name))
        };
        Ok(self.backend.list(prefix)?.iter().filter_map(read).collect())
    }

    pub(super) fn named(&self, name: &Slug) -> Result<Vec<Found>> {
        match as_id(name) {
            Some(id) => Ok(self
                .listed_under("slugs/")?
                .into_iter()
                .filter(|found| found.id == id)
                .take(1)
                .collect()),
            None => self.listed_under(&format!("slugs/{name}/")),
        }
    }

    pub(super) fn all(&self) -> Result<Vec<Found>> {
        self.listed_under("slugs/")
    }

    /// The Nests of the first git remote that has any here.
    pub(super) fn of_repository(&self, git_remotes: &[GitRemote]) -> Result<Vec<Found>> {
        for git_remote in git_remotes {
            let prefix = format!("fingerprints/{}/", git_remote.fingerprint);
            let read = |marker: &String| {
                marker
                    .strip_prefix(&prefix)?
                    .split_once('-')
                    .and_then(|(id, name)| self.found(id, name))
            };
            let found: Vec<_> = self
                .backend
                .list(&prefix)?
                .iter()
                .filter_map(read)
                .collect();
            if !found.is_empty() {
                return Ok(found);
            }
        }
        match self.location {
            // A Nest inside the repository itself is its own, whatever it has been renamed to.
            Location::GitRemote(_) => self.all(),
            // "None" needs an answer, so the remote is asked even with nothing to look for.
            _ if git_remotes.is_empty() => {
                self.backend.list("fingerprints/none/").map(|_| Vec::new())
            }
            _ => Ok(Vec::new()),
        }
    }

    /// The Nest that another clone of this repository made, not knowing of ours.
    pub(super) fn twin_of(
        &self,
        config: &Config,
        git_remotes: &[GitRemote],
    ) -> Result<Option<Found>> {
        if config.standalone || config.replaces.is_some() {
            return Ok(None);
        }
        // Only the first git remote: the Nest of what this was forked from is no twin.
        let found = self.of_repository(&git_remotes[..git_remotes.len().min(1)])?;
        let found = distinct(found.into_iter().filter(|found| found.id != config.nest));
        let namesake = found
            .iter()
            .filter(|found| found.name == config.name)
            .min_by_key(|found| &found.id);
        Ok(namesake
            .or(found.first().filter(|_| found.len() == 1))
            .cloned())
    }

    /// Makes a Nest findable. It comes after the first head, so a Nest that is found is never empty.
    /// It `founds` the repository's Nest if it would have joined one, had there been any. Returns
    /// whether anything was written.
    pub(super) fn announce(
        &self,
        descriptor: &Descriptor,
        has_descriptor: bool,
        founds: bool,
        git_remotes: &[GitRemote],
    ) -> Result<bool> {
        let Descriptor { id, name, .. } = descriptor;
        let mut stages = Vec::new();
        let mut markers = vec![(format!("slugs/{name}/"), id.to_string())];
        // Only the first: a fork's Nest must not answer for the project that it was forked from.
        if let Some(own) = git_remotes.first() {
            let folder = format!("fingerprints/{}/", own.fingerprint);
            if founds {
                stages.push(vec![(format!("{folder}{id}"), Bytes::new())]);
            }
            markers.push((folder, format!("{id}-{name}")));
        }
        if !has_descriptor {
            stages.push(vec![(
                format!("{}descriptor", id.prefix()),
                descriptor.to_bytes(),
            )]);
        }
        for (folder, marker) in markers {
            if !self
                .backend
                .list(&folder)?
                .contains(&format!("{folder}{marker}"))
            {
                stages.push(vec![(folder + &marker, Bytes::new())]);
            }
        }
        if stages.is_empty() {
            return Ok(false);
        }
        self.backend
            .publish(&Publish::new(stages, Vec::new()))
            .map(|()| true)
    }
}

fn distinct(found: impl IntoIterator<Item = Found>) -> Vec<Found> {
    let mut seen = BTreeSet::new();
    found
        .into_iter()
        .filter(|found| seen.insert(found.id.clone()))
        .collect()
}

/// The only one, or an error that lists the choices.
pub(super) fn choose(found: Vec<Found>) -> Result<Option<Found>> {
    let mut found = distinct(found);
    if found.len() > 1 {
        return Err(ErrorKind::Ambiguous
            .error(format!("several Nests match: {}", choices(&found)))
            .with_hint("Pull one by its link. Pulling another after it joins their histories."));
    }
    Ok(found.pop())
}

pub(super) fn choices(found: &[Found]) -> String {
    let choice = |found: &Found| format!("{} ({})", found.name, found.link());
    found
        .iter()
        .take(10)
        .map(choice)
        .collect::<Vec<_>>()
        .join(", ")
}

impl Client {
    /// The user's own remotes. Credentials and data may go to these without further approval.
    pub(super) fn user_remotes(&self) -> Result<Vec<Location>> {
        let from_environment = std::env::var("NESTS_SERVER")
            .ok()
            .filter(|url| !url.is_empty());
        from_environment
            .into_iter()
            .chain(self.home.config()?.remotes.into_values())
            .map(|text| self.stored(&text))
            .chain(named_remote().map(|text| self.locate(&text)))
            .collect()
    }

    /// Asks `first`, the user's remotes and the git remotes, side by side and under one deadline.
    /// With `name`, for that Nest; otherwise for this repository's.
    pub(super) fn discover(&self, name: Option<&Slug>, first: &[Location]) -> Result<Discovery> {
        let git_remotes = self.checkout.remotes()?;
        let mut places: Vec<Location> = Vec::new();
        let own = git_remotes
            .iter()
            .map(|remote| Location::GitRemote(remote.name.clone()));
        for place in first.iter().cloned().chain(self.user_remotes()?).chain(own) {
            if !places.contains(&place) {
                places.push(place);
            }
        }
        let hurried = self.until(Instant::now() + DEADLINE);
        let given_up = hurried.patience.until.unwrap_or_else(Instant::now) + TO_CLEAN_UP;
        let mut answers = Vec::new();
        for place in places {
            let answer = hurried.ask_in_background(&place, name, &git_remotes);
            answers.push((place, answer));
        }
        let mut found = Vec::new();
        let mut failure = None;
        for (place, answer) in answers {
            match answer.recv_timeout(given_up.saturating_duration_since(Instant::now())) {
                Ok(Ok(more)) => found.extend(more),
                Ok(Err(error)) => failure = failure.or(Some(error)),
                Err(_) => {
                    let late = unknown(format!("{place}: it did not answer in time"));
                    failure = failure.or(Some(late));
                }
            }
        }
        let mut found = distinct(found);
        for nest in &mut found {
            // What follows discovery is not bound by its deadline.
            nest.remote = self.connect(nest.remote.location.clone())?;
        }
        Ok(Discovery { found, failure })
    }

    /// On a thread that is never joined, since a dead mount can block it for good.
    fn ask_in_background(
        &self,
        place: &Location,
        name: Option<&Slug>,
        git_remotes: &[GitRemote],
    ) -> Receiver<Result<Vec<Found>>> {
        let client = self.clone();
        let place = place.clone();
        let name = name.cloned();
        let git_remotes = git_remotes.to_vec();
        let (sender, answer) = channel();
        std::thread::spawn(move || {
            sender.send(client.connect(place).and_then(|remote| match &name {
                Some(name) => remote.named(name),
                None => remote.of_repository(&git_remotes),
            }))
        });
        answer
    }
}
