//! The trash, which keeps a write token from destroying history. A deleted head or pack is kept as
//! `server/trash/NEST/TIME-FOLDER-HASH`.

use nests_engine::store::{NestId, Publish};
use nests_engine::{ErrorKind, Result, Time};
use serde::Serialize;
use serde_json::json;

use super::Server;
use super::message::{Answer, Reply, Request};
use crate::protocol::TokenInfo;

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
        Some(since) => serde_json::from_value(since.into())
            .map_err(|_| ErrorKind::Invalid.error("`since` is not an RFC 3339 time"))?,
        None => Time(0),
    };
    let restored = server.restore_trash(&nest, since)?;
    Ok(Reply::json(&json!({ "restored": restored })))
}

pub(super) fn empty(server: &Server, request: &Request, admin: &TokenInfo) -> Answer {
    let nest = admin.visible_nest(request.capture("nest"))?;
    let files = file_names(server.trash(&nest)?);
    let erased = files.len();
    server.backend.delete(files)?;
    Ok(Reply::json(&json!({ "erased": erased })))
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
