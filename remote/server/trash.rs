//! The trash, which keeps a write token from destroying history. A deleted head or pack is kept as
//! `server/trash/NEST/TIME-FOLDER-HASH`.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::http::StatusCode;
use bytes::Bytes;
use nests_engine::store::{Backend, Descriptor, Heads, NestId, Place, Publish, Store};
use nests_engine::sync::{Relation, compare};
use nests_engine::{ErrorKind, Result, Time};
use serde::Serialize;
use serde_json::json;

use super::Server;
use super::message::{Answer, Refusal, Reply, Request};
use crate::protocol::{Role, TokenInfo};

const FOLDER: &str = "server/trash/";
const KEPT_MS: i64 = 30 * 86_400_000;

#[derive(Serialize)]
pub(super) struct Trashed {
    /// Its name in the trash.
    #[serde(skip)]
    file: String,
    /// Its name before it was deleted.
    name: String,
    deleted: Time,
}

impl Trashed {
    fn parse(file: String) -> Option<Self> {
        let (nest, rest) = file.strip_prefix(FOLDER)?.split_once('/')?;
        let (time, rest) = rest.split_once('-')?;
        Some(Self {
            name: format!("nests/{nest}/{}", rest.replacen('-', "/", 1)),
            deleted: Time(time.parse().ok()?),
            file,
        })
    }
}

pub(super) fn list(server: &Server, request: &Request, admin: &TokenInfo) -> Answer {
    let nest = admin.visible_nest(request.capture("nest"))?;
    Ok(Reply::listing(server.trash(&nest)?))
}

pub(super) fn restore(server: &Server, request: &Request, admin: &TokenInfo) -> Answer {
    let nest = admin.visible_nest(request.capture("nest"))?;
    let since = match request.query("since") {
        Some(since) => serde_json::from_value(since.into()).map_err(|cause| {
            ErrorKind::Invalid
                .error("`since` is not an RFC 3339 time")
                .caused_by(cause)
        })?,
        None => Time(0),
    };
    let restored = server.restore_trash(&nest, since)?;
    Ok(Reply::json(&json!({ "restored": restored })))
}

pub(super) fn empty(server: &Server, request: &Request, admin: &TokenInfo) -> Answer {
    let nest = admin.visible_nest(request.capture("nest"))?;
    erase(server, server.trash(&nest)?)
}

/// Empties the trash after a purge, since any replaced file may hold what was purged.
///
/// A writer may do so only while the Nest needs nothing from the trash. Otherwise deleting a Nest
/// and then calling this would destroy it.
pub(super) fn purge(server: &Server, request: &Request, token: &TokenInfo) -> Answer {
    let nest = token.visible_nest(request.capture("nest"))?;
    // Listed before the Nest is checked, so that what is deleted meanwhile stays in the trash.
    let mut trash = server.trash(&nest)?;
    if token.role < Role::Admin && !trash.is_empty() {
        server.require_dispensable(&nest, &trash)?;
    }
    for merged in server.merged_into(&nest)? {
        trash.extend(server.trash(&merged)?);
    }
    erase(server, trash)
}

fn erase(server: &Server, trash: Vec<Trashed>) -> Answer {
    let erased = trash.len();
    server.backend.delete(file_names(trash))?;
    Ok(Reply::json(&json!({ "erased": erased })))
}

/// The heads in a trash, under the names that they had. It can only be read.
struct DeletedHeads {
    backend: Arc<dyn Backend>,
    files_by_name: BTreeMap<String, String>,
}

impl Backend for DeletedHeads {
    fn list(&self, _: &str) -> Result<Vec<String>> {
        Ok(self.files_by_name.keys().cloned().collect())
    }

    fn fetch(&self, names: &[String]) -> Result<Vec<Option<Bytes>>> {
        let files = names.iter().filter_map(|name| self.files_by_name.get(name));
        self.backend.fetch(&files.cloned().collect::<Vec<_>>())
    }

    fn publish(&self, _: &Publish) -> Result<()> {
        Err(ErrorKind::ReadOnly.error("the trash is not written through its heads"))
    }
}

fn needs_admin(why: &str) -> Refusal {
    let message = format!("only an admin can empty this Nest's trash, since {why}");
    Refusal::new(StatusCode::FORBIDDEN, &message, "Ask the server's admin.")
}

fn file_names(trash: Vec<Trashed>) -> Vec<String> {
    trash.into_iter().map(|trashed| trashed.file).collect()
}

impl Server {
    /// `name` is that of a head or a pack of `nest`.
    pub(super) fn move_to_trash(&self, nest: &NestId, name: &str) -> Result<()> {
        let Some(bytes) = self.backend.fetch_one(name)? else {
            return Ok(());
        };
        let within_nest = name.trim_start_matches(&nest.prefix()).replace('/', "-");
        let file = format!("{FOLDER}{nest}/{}-{within_nest}", Time::now().0);
        let batch = Publish::new(vec![vec![(file, bytes)]], vec![name.into()]);
        self.backend.publish(&batch)
    }

    /// Refuses unless `nest` is whole and has all that the heads in `trash` had.
    fn require_dispensable(&self, nest: &NestId, trash: &[Trashed]) -> Result<(), Refusal> {
        let place = self.place(nest);
        if Descriptor::read(&place)?.is_some_and(|descriptor| descriptor.key_check.is_some()) {
            return Err(needs_admin(
                "the server cannot see whether an encrypted Nest needs it",
            ));
        }
        let mut heads = DeletedHeads {
            backend: self.backend.clone(),
            files_by_name: BTreeMap::new(),
        };
        for trashed in trash
            .iter()
            .filter(|trashed| trashed.name.contains("/heads/"))
        {
            heads
                .files_by_name
                .insert(trashed.name.clone(), trashed.file.clone());
        }
        let deleted = Heads::read(&Place::new(Arc::new(heads), nest.prefix()))?;
        let store = Store::salvage(place)?;
        if compare(&store, &deleted) == Relation::Differs
            || !store.check(false)?.problems.is_empty()
        {
            return Err(needs_admin("it holds files that the Nest has lost"));
        }
        Ok(())
    }

    /// The Nests that were founded at the same moment as `nest`, and were deleted once it had taken
    /// them in. Their trash holds a copy of its first snapshots.
    fn merged_into(&self, nest: &NestId) -> Result<Vec<NestId>> {
        let markers = self.backend.list("fingerprints/")?;
        let own = nest.to_string();
        let folders: Vec<_> = markers
            .iter()
            .filter_map(|marker| marker.strip_suffix(&own))
            .collect();
        let mut merged = Vec::new();
        for marker in &markers {
            if let Some(id) = folders
                .iter()
                .find_map(|folder| marker.strip_prefix(folder))
                && let Ok(other) = NestId::try_from(id.to_owned())
                && other != *nest
                && self.backend.list(&other.prefix())?.is_empty()
            {
                merged.push(other);
            }
        }
        Ok(merged)
    }

    fn trash_under(&self, prefix: &str) -> Result<Vec<Trashed>> {
        let files = self.backend.list(prefix)?;
        Ok(files.into_iter().filter_map(Trashed::parse).collect())
    }

    pub(super) fn trash(&self, nest: &NestId) -> Result<Vec<Trashed>> {
        self.trash_under(&format!("{FOLDER}{nest}/"))
    }

    /// Brings back what was deleted since `since`, and returns how many files that was. Readers
    /// join the old heads with any new ones.
    pub(super) fn restore_trash(&self, nest: &NestId, since: Time) -> Result<usize> {
        let mut trash = self.trash(nest)?;
        trash.retain(|trashed| trashed.deleted >= since);
        // Packs go first, so that no reader meets a head whose packs are missing.
        trash.sort_by_key(|trashed| trashed.name.contains("/heads/"));
        for Trashed { file, name, .. } in &trash {
            if let Some(bytes) = self.backend.fetch_one(file)? {
                let batch = Publish::new(vec![vec![(name.clone(), bytes)]], vec![file.clone()]);
                self.backend.publish(&batch)?;
            }
        }
        Ok(trash.len())
    }

    /// The names of the files, of all Nests, that have been kept for long enough.
    pub(super) fn expired_trash(&self) -> Result<Vec<String>> {
        let mut trash = self.trash_under(FOLDER)?;
        trash.retain(|trashed| trashed.deleted.0 < Time::now().0 - KEPT_MS);
        Ok(file_names(trash))
    }
}
