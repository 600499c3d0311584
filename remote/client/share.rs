//! Making a pair of links to one snapshot: one for a tool, one for a person.

use std::path::Path;
use std::time::Duration;

use bytes::Bytes;
use nests_engine::Time;
use nests_engine::history::Details;
use nests_engine::object::{Id, RepoPath};
use nests_engine::sync::{chunks_in, write_bundle};
use nests_engine::text::count;
use nests_engine::{ErrorKind, Nest, Result, disk};
use reqwest::Method;
use serde::Serialize;

use super::account::{Account, in_path, json};
use super::{Client, with_sandbox_advice};
use crate::link::{nest_link, split_server_link};
use crate::protocol::{Items, LinkInfo, LinkRequest, hash_of_secret};
use crate::{Location, pages};

/// The links made here, which the server knows only by their hashes.
const MADE_HERE: &str = "links";

/// What [`Client::share`] shares, and how.
#[derive(Default)]
pub struct ShareOptions {
    /// Its id or a prefix. By default, the one that the context shows first.
    pub snapshot: Option<String>,
    /// How long a server's link lasts. By default, a week.
    pub expires: Option<Duration>,
    /// Write a bundle even though the Nest has a remote.
    pub bundle: bool,
    /// Allow a plain push to a repository that anyone can read.
    pub public: bool,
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
    pub(crate) expires: Option<nests_engine::Time>,
    /// Files in its unpushed commits that look like they hold a secret.
    pub committed_secrets: Vec<RepoPath>,
}

fn file_url(path: &Path) -> String {
    url::Url::from_file_path(path).map_or_else(|()| path.display().to_string(), Into::into)
}

impl Client {
    /// Pushes, and makes the links to a snapshot. With no remote, it writes a bundle instead.
    pub fn share(&self, nest: &mut Nest, options: &ShareOptions) -> Result<Shared> {
        let entry = nest.config().remotes.first().filter(|_| !options.bundle);
        let location = entry
            .map(|entry| self.stored(&entry.location))
            .transpose()?;
        let encrypted = nest.config().key_check.is_some();
        let server = location.as_ref().and_then(|location| {
            if let Location::Server(url) = location {
                Some(url).filter(|_| !encrypted)
            } else {
                None
            }
        });
        if options.expires.is_some() && server.is_none() {
            let error = ErrorKind::Refused.error(
                "only a server's links can expire, and only for a Nest that is not encrypted",
            );
            return Err(error.with_hint("Leave out --expires."));
        }
        let snapshot = nest
            .history()
            .find_in(&nest.state()?, options.snapshot.as_deref())?;
        if location.is_some() {
            self.push(nest, None, options.public)?;
        }
        let mut state = nest.state()?;
        let details = Details::of(&state.objects, &snapshot)?;
        let work = &details.work;
        let contents = format!(
            "the handoff, {}, {}, {} and the recorded commands",
            count(work.files.len(), "changed file"),
            count(work.commits, "unpushed commit"),
            count(details.artifacts.len(), "artifact")
        );
        let mut shared = Shared {
            snapshot: snapshot.id,
            agent_link: String::new(),
            human_link: String::new(),
            audience: String::new(),
            expires: None,
            committed_secrets: work.committed_secrets.clone(),
        };
        if let Some(url) = server {
            let request = LinkRequest {
                nest: nest.config().nest.clone(),
                snapshot: snapshot.id,
                expires_in_seconds: options.expires.map(|span| span.as_secs()),
            };
            let link: LinkInfo = self
                .account(url)?
                .call(Method::POST, "/v1/links", json(&request), "snapshot")
                .map_err(|error| with_sandbox_advice(nest, error))?;
            shared.agent_link = link.agent_link.unwrap_or_default();
            shared.human_link = link.human_link.unwrap_or_default();
            shared.audience = format!(
                "Anyone with a link can read {contents}, until {}.",
                link.expires
            );
            shared.expires = Some(link.expires);
            let made = nest.note(MADE_HERE).unwrap_or_default();
            let kept: String = made
                .lines()
                .take(200)
                .map(|line| format!("{line}\n"))
                .collect();
            nest.set_note(
                MADE_HERE,
                Some(&format!("{} {}\n{kept}", link.id, shared.agent_link)),
            )?;
            return Ok(shared);
        }

        let file =
            |ending: &str| {
                Ok::<_, nests_engine::Error>(self.checkout.visible_dir()?.join("shared").join(
                    format!("{}-{}.{ending}", nest.config().name, snapshot.id.short()),
                ))
            };
        let key = if encrypted { " and the key" } else { "" };
        match &location {
            Some(location) => {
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
            None => {
                let chunks = chunks_in(state.store(), snapshot.id)?;
                state.fetch(&nest, chunks)?;
                write_bundle(
                    state.store(),
                    &snapshot,
                    &nest.descriptor(),
                    nest.key()?,
                    &file("nest")?,
                )?;
                shared.agent_link = file_url(&file("nest")?);
                shared.audience = format!(
                    "Whoever gets the bundle{key}, or the page, can read {contents}. Nothing was sent."
                );
            }
        }
        let chunks = pages::chunks_needed(&state.objects, &snapshot)?;
        state.fetch(&nest, chunks)?;
        let page = pages::Site::offline(
            &state.objects,
            &snapshot,
            nest.config().name.as_str(),
            &shared.agent_link,
            Time::now(),
        );
        disk::write(&file("html")?, page.whole_page()?.as_bytes())?;
        shared.human_link = file_url(&file("html")?);
        Ok(shared)
    }

    /// This Nest's links on its server, with their URLs if they were made here.
    pub fn links(&self, nest: &Nest) -> Result<Vec<LinkInfo>> {
        let path = format!("/v1/links?nest={}", nest.config().nest);
        let mut links = Account::find(&self.home, Some(nest))?
            .call::<Items<LinkInfo>>(Method::GET, &path, Bytes::new(), "route")?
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
            "link",
        )
    }
}
