//! The local Nest in the server's pages.

use std::net::TcpListener;
use std::sync::Arc;

use nests_engine::history::log;
use nests_engine::object::{Id, random_hex};
use nests_engine::sync::chunks_in;
use nests_engine::work::chunks_for_diff;
use nests_engine::{ErrorKind, Result};

use super::endpoint::{Endpoint, Routes};
use super::message::{Answer, Refusal, Request};
use super::transport::{serve, told_to_stop};
use super::views::{Part, ServedSnapshot, position, snapshot_routes};
use crate::Client;
use crate::pages::{Tab, chunks_needed};
use crate::protocol::hash_of_secret;

const LATEST: &str = "latest";

/// Serves a checkout's Nest to a browser, under a path that other users cannot guess.
pub struct LocalViewer {
    client: Client,
    secret: String,
}

impl LocalViewer {
    /// A viewer of the Nest of `client`'s checkout, with a new secret path.
    pub fn new(client: Client) -> Self {
        Self {
            client,
            secret: random_hex::<16>(),
        }
    }

    /// The path of the first page of `snapshot`. With none, of whichever the context shows first at each visit.
    pub fn path_of(&self, snapshot: Option<Id>) -> String {
        format!(
            "/{}/{}",
            self.secret,
            snapshot.map_or(LATEST.into(), |id| id.short())
        )
    }

    /// Serves until the process is interrupted or terminated.
    pub fn run(self, listener: TcpListener) -> Result<()> {
        let endpoint =
            |part| Endpoint::new(move |viewer: &Self, request| viewer.reply(request, part));
        let routes = Routes::new().nest("/{secret}/{snapshot}", snapshot_routes(endpoint));
        serve(listener, routes, Arc::new(self), |_| {}, told_to_stop())
    }

    fn reply(&self, request: &Request, part: Part) -> Answer {
        // By their hashes, so that the time taken says nothing of how much was right.
        if hash_of_secret(request.capture("secret")) != hash_of_secret(&self.secret) {
            return Err(Refusal::not_found());
        }
        let nest = self.client.open()?;
        let mut agents = Vec::new();
        if part == Part::Page(Tab::Agents) {
            agents = nest.history().agents()?;
        }
        let mut state = nest.state()?;
        let name = Some(request.capture("snapshot")).filter(|name| *name != LATEST);
        let snapshot = match nest.history().find_in(&state, name) {
            // The work may be merged by now, or be on another branch.
            Err(error) if error.kind() == ErrorKind::NotFound && name.is_none() => {
                log(&state.objects).next().unwrap_or(Err(error))?
            }
            found => found?,
        };
        let mut note = None;
        match part {
            Part::Artifact => state.fetch(&nest, chunks_in(state.store(), snapshot.id, &[])?)?,
            Part::Patch => state.fetch(
                &nest,
                chunks_for_diff(&state.objects.get(snapshot.work)?.body),
            )?,
            Part::Page(tab) => {
                let chunks =
                    chunks_needed(&state.objects, &snapshot, Some((tab, &position(request))))?;
                if let Err(error) = state.fetch(&nest, chunks) {
                    note = Some(format!(
                        "This shows what is on this machine. The rest could not be fetched: {error}"
                    ));
                }
            }
        }
        let served = ServedSnapshot {
            nest_name: nest.config().name.to_string(),
            base: self.path_of(name.map(|_| snapshot.id)),
            agents,
            note,
            resume: format!("nests restore {}", snapshot.id.short()),
            history: Some(format!("/{}", self.secret)),
            objects: state.objects,
            snapshot,
        };
        served.reply(request, part)
    }
}
