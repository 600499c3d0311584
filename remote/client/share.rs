//! Making a pair of links to one snapshot: one for a tool, one for a person.

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::remotes::entry_named;
use bytes::Bytes;
use nests_engine::Time;
use nests_engine::history::{Details, Pin, companions};
use nests_engine::keyring::Keyring;
use nests_engine::object::{Id, Node, RepoPath, Snapshot};
use nests_engine::sync::{chunks_in, write_bundle};

use nests_engine::{ErrorKind, Nest, Result, disk};
use reqwest::Method;
use serde::Serialize;

use super::account::{Account, Subject, in_path, json};
use super::audience::only_read;
use super::{Client, with_sandbox_advice};
use crate::handout::{Handout, contents_of};
use crate::link::{nest_link, split_server_link};
use crate::protocol::{Items, LinkInfo, LinkRequest, hash_of_secret};
use crate::{Location, pages};

/// The links made here, which the server knows only by their hashes.
const MADE_HERE: &str = "links";
const LINKS_REMEMBERED: usize = 200;
const WEEK: Duration = Duration::from_secs(7 * 86_400);

/// What [`Client::share`] shares, and how.
#[derive(Default)]
pub struct ShareOptions {
    /// Its id or a prefix. By default, the one that the context shows first.
    pub snapshot: Option<String>,
    /// The name or location of one of the Nest's remotes. By default, its own.
    pub remote: Option<String>,
    /// How long a server's link lasts. By default, a week.
    pub expires: Option<Duration>,
    /// Write a bundle even though the Nest has a remote.
    pub bundle: bool,
    /// Allow a plain push to a remote that anyone can read.
    pub public: bool,
    /// Make a link or a bundle that anyone can open although the snapshot holds a secret.
    pub with_secrets: bool,
    /// Leave the project's memory out of a server's link or a bundle.
    pub without_memory: bool,
    /// What a server's link is listed as.
    pub name: Option<String>,
}

/// A pair of links to one snapshot.
#[derive(Serialize)]
pub struct Shared {
    pub(crate) snapshot: Id,
    /// What the receiver resumes from.
    pub agent_link: String,
    /// The page that shows the snapshot.
    pub human_link: String,
    /// What goes to whom.
    pub audience: String,
    pub(crate) expires: Option<Time>,
    /// Its changed files that hold a secret which was already committed.
    pub committed_secrets: Vec<RepoPath>,
}

fn file_url(path: &Path) -> String {
    url::Url::from_file_path(path).map_or_else(|()| path.display().to_string(), Into::into)
}

/// Where the bundle or the page of `snapshot` is written.
fn shared_file(nest: &Nest, snapshot: &Node<Snapshot>, ending: &str) -> Result<PathBuf> {
    let name = format!("{}-{}.{ending}", nest.config().name, snapshot.id.short());
    Ok(nest.checkout.visible_dir()?.join("shared").join(name))
}

/// Returns the link to the bundle.
fn write_bundle_of(nest: &Nest, snapshot: &Node<Snapshot>) -> Result<String> {
    let mut state = nest.state()?;
    let companions = companions(&state.objects, snapshot)?;
    let chunks = chunks_in(state.store(), snapshot.id, &companions)?;
    state.fetch(nest, chunks)?;
    let path = shared_file(nest, snapshot, "nest")?;
    let mut keyring = nest.keyring()?;
    keyring.as_mut().map(Keyring::settle).transpose()?;
    write_bundle(
        state.store(),
        snapshot,
        &companions,
        &nest.descriptor(),
        keyring.as_ref(),
        &path,
    )?;
    Ok(file_url(&path))
}

/// Returns the link to the page.
fn write_page(nest: &Nest, snapshot: &Node<Snapshot>, agent_link: &str) -> Result<String> {
    let mut state = nest.state()?;
    let chunks = pages::chunks_needed(&state.objects, snapshot, None)?;
    state.fetch(nest, chunks)?;
    let name = nest.config().name.as_str();
    let site = pages::Site::offline(&state.objects, snapshot, name, agent_link, Time::now());
    let path = shared_file(nest, snapshot, "html")?;
    disk::write(&path, site.whole_page()?.as_bytes())?;
    Ok(file_url(&path))
}

/// How a snapshot gets to its receiver.
enum Route {
    /// The server at this URL opens it to whoever has the link.
    ServerLink(String),
    /// The receiver needs their own access to this remote.
    Remote(Location),
    Bundle,
}

impl Client {
    /// Pushes, and makes the links to a snapshot. With no remote to push to, it writes a bundle.
    pub fn share(&self, nest: &mut Nest, options: &ShareOptions) -> Result<Shared> {
        let route = self.route(nest, options)?;
        let mut snapshot = nest.history().find(options.snapshot.as_deref())?;
        let handout = match route {
            Route::ServerLink(_) => Some(Handout::Link),
            Route::Bundle if nest.config().key_check.is_none() => Some(Handout::Bundle),
            Route::Bundle | Route::Remote(_) => None,
        };
        if let Some(handout) = handout
            && !options.with_secrets
        {
            self.clear_handout(nest, &snapshot, handout)?;
        }

        if options.without_memory || !matches!(route, Route::Bundle) {
            // A day more than the link, since the server's clock decides when that ends.
            let span = options.expires.unwrap_or(WEEK).saturating_add(WEEK / 7);
            let until = Time(
                Time::now()
                    .0
                    .saturating_add(span.as_millis().try_into().unwrap_or(i64::MAX)),
            );
            let pin = Pin {
                snapshot: &snapshot,
                with_memory: !options.without_memory,
                until,
            };
            if !nest.is_sandboxed() || options.without_memory {
                let id = pin.write(&nest.state()?.objects, Some(nest))?;
                snapshot = nest.history().find(Some(&id.to_string()))?;
            }
        }
        if matches!(route, Route::Bundle) {
            if nest.config().key_check.is_some() {
                // Someone may have been removed since the last pull.
                self.members(nest)?;
            }
            nest.snapshots().publish_runs()?;
        } else {
            let name = entry_named(nest, options.remote.as_deref())?.name.clone();
            self.push(nest, Some(&name), options.public)?;
        }

        let details = Details::of(&nest.state()?.objects, &snapshot)?;
        let contents = contents_of(&nest.state()?.objects, &snapshot)?;
        let key = if nest.config().key_check.is_some() {
            " and the key"
        } else {
            ""
        };
        let mut shared = Shared {
            snapshot: snapshot.id,
            agent_link: String::new(),
            human_link: String::new(),
            audience: String::new(),
            expires: None,
            committed_secrets: details.work.committed_secrets,
        };
        match route {
            Route::ServerLink(url) => {
                let link = self.create_link(nest, &url, snapshot.id, options)?;
                shared.agent_link = link.agent_link.unwrap_or_default();
                shared.human_link = link.human_link.unwrap_or_default();
                shared.audience = format!(
                    "Anyone with a link can read {contents}, until {}.",
                    link.expires
                );
                shared.expires = Some(link.expires);
                return Ok(shared);
            }
            Route::Remote(location) => {
                let portable = location.portable(&self.checkout.root, &self.checkout.remotes()?);
                shared.agent_link =
                    nest_link(nest.config().name.as_str(), Some(snapshot.id), &portable);
                shared.audience = format!(
                    "Whoever has access to {portable}{key} can read the whole Nest, with {contents}. The link grants nothing by itself."
                );
                if matches!(location, Location::Server(_)) {
                    shared.audience += " The Nest is encrypted, so the server has no views of it; the human link is a local page.";
                }
            }
            Route::Bundle => {
                shared.agent_link = write_bundle_of(nest, &snapshot)?;
                shared.audience = format!(
                    "Whoever gets the bundle{key}, or the page, can read {contents}. Nothing was sent."
                );
            }
        }
        shared.human_link = write_page(nest, &snapshot, &shared.agent_link)?;
        Ok(shared)
    }

    fn route(&self, nest: &Nest, options: &ShareOptions) -> Result<Route> {
        let mut route = Route::Bundle;
        if !options.bundle && (options.remote.is_some() || !nest.config().remotes.is_empty()) {
            let entry = entry_named(nest, options.remote.as_deref())?;
            if self.is_named(nest, entry)? {
                route = match self.stored(&entry.location)? {
                    Location::Server(url) if nest.config().key_check.is_none() => {
                        Route::ServerLink(url)
                    }
                    location => Route::Remote(location),
                };
            } else {
                let why = only_read(nest, entry);
                (self.notify)(&format!("{why}. {}", why.hint().unwrap_or_default()));
            }
        }
        if options.expires.is_some() && !matches!(route, Route::ServerLink(_)) {
            let error = ErrorKind::Refused.error(
                "only a server's links can expire, and only for a Nest that is not encrypted",
            );
            return Err(error.with_hint("Leave out --expires."));
        }
        if options.without_memory && matches!(route, Route::Remote(_)) {
            let error = ErrorKind::Refused
                .error("whoever can read the remote can read the whole Nest, memory included");
            return Err(error.with_hint("To hand over one snapshot without memory, add: --bundle"));
        }
        Ok(route)
    }

    fn create_link(
        &self,
        nest: &Nest,
        server: &str,
        snapshot: Id,
        options: &ShareOptions,
    ) -> Result<LinkInfo> {
        let request = LinkRequest {
            nest: nest.config().nest.clone(),
            snapshot,
            expires_in_seconds: options.expires.map(|span| span.as_secs()),
            with_secrets: options.with_secrets,
            name: options.name.clone(),
            without_memory: false,
        };
        let link: LinkInfo = self
            .account(server)?
            .call(
                Method::POST,
                "/v1/links",
                json(&request),
                Subject::Pushed("snapshot"),
            )
            .map_err(|error| with_sandbox_advice(nest, error))?;
        let mut made = format!(
            "{} {}\n",
            link.id,
            link.agent_link.as_deref().unwrap_or_default()
        );
        for earlier in nest
            .note(MADE_HERE)
            .unwrap_or_default()
            .lines()
            .take(LINKS_REMEMBERED)
        {
            made += &format!("{earlier}\n");
        }
        nest.set_note(MADE_HERE, Some(&made))?;
        Ok(link)
    }

    /// This Nest's links on its server, with their URLs if they were made here.
    pub fn links(&self, nest: &Nest) -> Result<Vec<LinkInfo>> {
        let path = format!("/v1/links?nest={}", nest.config().nest);
        let mut links = Account::find(&self.home, Some(nest))?
            .call::<Items<LinkInfo>>(Method::GET, &path, Bytes::new(), Subject::Route)?
            .items;
        let made = nest.note(MADE_HERE).unwrap_or_default();
        for link in &mut links {
            let url = made
                .lines()
                .find_map(|line| split_server_link(line.strip_prefix(&link.id)?.trim()));
            link.agent_link = url.map(|(server, secret)| format!("{server}/a/{secret}"));
            link.human_link = url.map(|(server, secret)| format!("{server}/h/{secret}"));
        }
        Ok(links)
    }

    /// `link` is either URL of a pair, or its id.
    pub fn revoke_link(&self, nest: Option<&Nest>, link: &str) -> Result<LinkInfo> {
        let parts = split_server_link(link.trim());
        let id = parts.map_or_else(|| in_path(link), |(_, secret)| hash_of_secret(secret));
        // A link's public address may not be the one that the user signed in to.
        let named = parts.and_then(|(url, _)| Account::at(&self.home, url).ok());
        let account = named.map_or_else(|| Account::find(&self.home, nest), Ok)?;
        account.call(
            Method::DELETE,
            &format!("/v1/links/{id}"),
            Bytes::new(),
            Subject::Link,
        )
    }
}
