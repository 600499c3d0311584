//! One snapshot over HTTP: its pages and downloads. A human link, the admin pages and the local
//! viewer all serve these, and differ only in how they find the snapshot.

use axum::routing::get;
use nests_engine::history::{Agent, artifact_in};
use nests_engine::object::{Node, Snapshot};
use nests_engine::store::{Descriptor, Objects};
use nests_engine::work::diff_of;
use nests_engine::{AtPath as _, Time};
use serde_json::json;

use super::Server;
use super::endpoint::{Endpoint, Routes};
use super::message::{Answer, Refusal, Reply, Request};
use crate::pages::{Position, Site, Tab};
use crate::protocol::LinkInfo;

/// A larger file is left out of a patch, which holds both of its sides in memory.
const LARGEST_IN_PATCH: u64 = 100 << 20;

/// What of a snapshot a route serves.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Part {
    Page(Tab),
    Patch,
    Artifact,
}

pub(super) fn snapshot_routes<S: Send + Sync + 'static>(
    endpoint: impl Fn(Part) -> Endpoint<S>,
) -> Routes<S> {
    Routes::new()
        .route("/", get(endpoint(Part::Page(Tab::Handoff))))
        .route("/timeline", get(endpoint(Part::Page(Tab::Timeline))))
        .route("/diff", get(endpoint(Part::Page(Tab::Diff))))
        .route("/artifacts", get(endpoint(Part::Page(Tab::Artifacts))))
        .route("/agents", get(endpoint(Part::Page(Tab::Agents))))
        .route("/patch", get(endpoint(Part::Patch)))
        .route("/artifact/{artifact}", get(endpoint(Part::Artifact)))
}

/// A snapshot, with what its pages need to know of where they are served.
pub(super) struct ServedSnapshot {
    pub objects: Objects,
    pub snapshot: Node<Snapshot>,
    pub nest_name: String,
    /// The path of its first page.
    pub base: String,
    /// The command that carries on from it.
    pub resume: String,
    /// The path that other snapshots' pages lie under. Without it, only this one is shown.
    pub history: Option<String>,
    pub agents: Vec<Agent>,
    pub note: Option<String>,
}

impl ServedSnapshot {
    pub(super) fn reply(self, request: &Request, part: Part) -> Answer {
        let tab = match part {
            Part::Page(Tab::Agents) if self.history.is_none() => return Err(Refusal::not_found()),
            Part::Page(tab) => tab,
            Part::Patch => return patch(self.objects, &self.snapshot),
            Part::Artifact => return artifact(request, self.objects, &self.snapshot),
        };
        let site = Site {
            objects: &self.objects,
            snapshot: &self.snapshot,
            name: &self.nest_name,
            base: Some(self.base),
            resume: self.resume,
            history: self.history,
            agents: self.agents,
            note: self.note,
            now: Time::now(),
        };
        Ok(Reply::html(site.page(tab, &position(request))?))
    }
}

pub(super) fn position(request: &Request) -> Position {
    let page = request.query("page").and_then(|page| page.parse().ok());
    Position {
        page: page.unwrap_or(1).clamp(1, 1 << 20),
        file: request.query("file"),
    }
}

pub(super) fn patch(objects: Objects, snapshot: &Snapshot) -> Answer {
    let work = objects.get(snapshot.work)?.body;
    Ok(Reply::download("changes.patch", move |out| {
        for file in diff_of(&objects, &work, LARGEST_IN_PATCH) {
            let file = file?;
            if file.is_available() {
                out.write_all(&file.patch()?).at("the connection")?;
            }
        }
        Ok(())
    }))
}

/// An artifact, one file of it, or the listing of one that is a folder.
pub(super) fn artifact(request: &Request, objects: Objects, snapshot: &Snapshot) -> Answer {
    let name = request.capture("artifact");
    let artifact = artifact_in(&objects, snapshot, name)?.ok_or_else(Refusal::not_found)?;
    let path = request.query("file").unwrap_or_default();
    if artifact.folder && path.is_empty() {
        let files = artifact.files.iter();
        let items = files.map(|file| json!({"path": file.path, "size": file.content.size}));
        return Ok(Reply::listing(items.collect()));
    }
    let file = artifact
        .files
        .into_iter()
        .find(|file| file.path.to_string() == path && !objects.is_purged(&file.content))
        .ok_or_else(Refusal::not_found)?;
    let saved_as = if path.is_empty() { name } else { &path };
    Ok(Reply::download(saved_as, move |out| {
        objects.stream(&file.content, |bytes| {
            out.write_all(&bytes).at("the connection")
        })
    }))
}

/// What a link opens.
pub(super) struct LinkedSnapshot {
    pub link: LinkInfo,
    pub descriptor: Descriptor,
    pub objects: Objects,
    pub snapshot: Node<Snapshot>,
}

impl LinkedSnapshot {
    /// What the human link shows.
    pub(super) fn page(self, server: &Server, request: &Request, part: Part) -> Answer {
        let secret = request.capture("secret");
        let served = ServedSnapshot {
            objects: self.objects,
            snapshot: self.snapshot,
            nest_name: self.descriptor.name.to_string(),
            base: format!("{}/h/{secret}", server.base_path()),
            resume: format!("nests resume {}/a/{secret}", server.base_url(request)?),
            history: None,
            agents: Vec::new(),
            note: None,
        };
        served.reply(request, part)
    }
}
