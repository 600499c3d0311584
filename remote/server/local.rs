//! The local Nest in the server's pages.

use std::net::TcpListener;
use std::sync::Arc;

use nests_engine::Result;
use nests_engine::history::find_snapshot;
use nests_engine::object::{Node, Snapshot, random_hex};
use nests_engine::sync::chunks_in;

use super::endpoint::{Endpoint, Routes};
use super::message::{Answer, Refusal, Request};
use super::transport::{serve, told_to_stop};
use super::views::{Part, ServedSnapshot, snapshot_routes};
use crate::Client;
use crate::pages::chunks_needed;
use crate::protocol::hash_of_secret;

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

    /// The path of the first page of `snapshot`.
    pub fn path_of(&self, snapshot: &Node<Snapshot>) -> String {
        format!("/{}/{}", self.secret, snapshot.id.short())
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
        let mut state = nest.state()?;
        let snapshot = find_snapshot(&state.objects, request.capture("snapshot"))?;
        let chunks = match part {
            Part::Artifact => chunks_in(state.store(), snapshot.id, &[])?,
            Part::Page(_) | Part::Patch => chunks_needed(&state.objects, &snapshot)?,
        };
        state.fetch(&nest, chunks)?;
        let served = ServedSnapshot {
            nest_name: nest.config().name.to_string(),
            base: self.path_of(&snapshot),
            resume: format!("nests restore {}", snapshot.id.short()),
            history: Some(format!("/{}", self.secret)),
            objects: state.objects,
            snapshot,
        };
        served.reply(request, part)
    }
}
