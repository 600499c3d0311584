//! The files of the Nests: who may see and write which, and the trash that keeps a write token from
//! destroying history.

use axum::http::StatusCode;
use nests_engine::object::Id;
use nests_engine::store::{Descriptor, NestId, Publish, Slug};
use nests_engine::{Result, Time};

use super::Server;
use super::message::{Refusal, Reply, Request};
use crate::protocol::{Items, Role, TokenInfo};

/// A deleted file is kept as `server/trash/NEST/TIME-FOLDER-HASH`.
const TRASH: &str = "server/trash/";
const KEPT_MS: i64 = 30 * 86_400_000;

/// The only names that the API serves. Nothing else in the store can be reached through it.
pub(super) enum File {
    Descriptor,
    /// A head or a pack.
    Hashed(Id),
    /// With the name that it claims, if any.
    Marker(Option<Slug>),
}

fn classify(name: &[&str]) -> Option<(NestId, File)> {
    let hash = |text: &str| Id::parse(text).filter(|id| id.to_string() == text);
    let slug = |text: &str| {
        Slug::try_from(text.to_owned())
            .ok()
            .filter(|slug| slug.as_str() == text)
            .map(Some)
            .map(File::Marker)
    };
    let (nest, file) = match *name {
        ["nests", nest, "descriptor"] => (nest, File::Descriptor),
        ["nests", nest, "heads" | "packs", name] => (nest, File::Hashed(hash(name)?)),
        ["slugs", name, nest] => (nest, slug(name)?),
        ["fingerprints", fingerprint, marker] => {
            match hash(fingerprint).map(|_| marker.split_once('-'))? {
                Some((nest, name)) => (nest, slug(name)?),
                None => (marker, File::Marker(None)),
            }
        }
        _ => return None,
    };
    Some((nest.to_owned().try_into().ok()?, file))
}

fn visible(token: &TokenInfo, name: &[&str]) -> Result<(NestId, File), Refusal> {
    classify(name)
        .filter(|(nest, _)| token.sees(nest))
        .ok_or_else(Refusal::not_found)
}

fn bad_upload(why: &str) -> Refusal {
    Refusal::new(StatusCode::BAD_REQUEST, why, "Send it again.")
}

impl Server {
    pub(super) fn list_files(&self, token: &TokenInfo, prefix: &str) -> Result<Reply, Refusal> {
        let is_plain = prefix
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"/-_.".contains(&byte))
            && !prefix.contains("..")
            && !prefix.contains("//")
            && !prefix.contains("/.");
        let folders = ["fingerprints/", "nests/", "slugs/"]
            .into_iter()
            .filter(|folder| {
                is_plain
                    && (prefix.is_empty() || (prefix.starts_with(folder) && prefix.ends_with('/')))
            });
        let mut items = Vec::new();
        for folder in folders {
            items.extend(
                self.backend
                    .list(if prefix.is_empty() { folder } else { prefix })?,
            );
        }
        items.retain(|name| visible(token, &name.split('/').collect::<Vec<_>>()).is_ok());
        Ok(Reply::json(&Items { items }))
    }

    pub(super) fn get_file(&self, token: &TokenInfo, name: &[&str]) -> Result<Reply, Refusal> {
        visible(token, name)?;
        Ok(Reply::bytes(
            "application/octet-stream",
            self.backend
                .fetch_one(&name.join("/"))?
                .ok_or_else(Refusal::not_found)?,
        ))
    }

    pub(super) fn authorise_write(
        &self,
        request: &Request,
        name: &[&str],
    ) -> Result<(TokenInfo, NestId, File), Refusal> {
        let token = self.bearer(request)?;
        token.require(Role::Write)?;
        visible(&token, name).map(|(nest, file)| (token, nest, file))
    }

    pub(super) fn put_file(&self, request: &Request, name: &[&str]) -> Result<Reply, Refusal> {
        let ((_, nest, file), path) = (self.authorise_write(request, name)?, name.join("/"));
        let slug = match file {
            File::Hashed(id) if Id::of(&request.body) == id => None,
            File::Hashed(_) => return Err(bad_upload("the upload does not match its name")),
            File::Marker(slug) if request.body.is_empty() => slug,
            File::Marker(_) => return Err(bad_upload("a marker is empty")),
            File::Descriptor => {
                let new = Descriptor::parse(&request.body)
                    .ok()
                    .filter(|new| new.id == nest)
                    .ok_or_else(|| bad_upload("that is not this Nest's descriptor"))?;
                if Descriptor::read(&self.place(&nest))?.is_some_and(|old| old != new) {
                    return Err(Refusal::new(
                        StatusCode::CONFLICT,
                        "a Nest's descriptor cannot be changed",
                        "Run: nests pull",
                    ));
                }
                Some(new.name)
            }
        };
        let _alone = slug.is_some().then(|| self.claiming.lock());
        if let Some(slug) = slug {
            self.claim(&slug, &nest)?;
        }
        self.backend.put(&path, request.body.clone())?;
        Ok(Reply::json(&serde_json::json!({})))
    }

    /// Replicas share no lock, so a claim is written, and withdrawn if another turns up beside it.
    fn claim(&self, slug: &Slug, nest: &NestId) -> Result<(), Refusal> {
        let (folder, own) = (format!("slugs/{slug}/"), format!("slugs/{slug}/{nest}"));
        let mut claims = self.backend.list(&folder)?;
        if claims.is_empty() {
            self.backend.put(&own, bytes::Bytes::new())?;
            claims = self.backend.list(&folder)?;
            if claims.len() > 1 {
                self.backend.delete(vec![own.clone()])?;
                claims.clear();
            }
        }
        if claims.contains(&own) {
            return Ok(());
        }
        Err(Refusal::new(
            StatusCode::CONFLICT,
            &format!("the name {slug} is taken on this server"),
            "Choose another with: nests init --name NAME",
        ))
    }

    pub(super) fn delete_file(&self, request: &Request, name: &[&str]) -> Result<Reply, Refusal> {
        let ((token, nest, file), path) = (self.authorise_write(request, name)?, name.join("/"));
        let mut kept = Vec::new();
        match file {
            File::Hashed(id) => kept.extend(self.backend.fetch_one(&path)?.map(|bytes| {
                (
                    format!("{TRASH}{nest}/{}-{}-{id}", Time::now().0, name[2]),
                    bytes,
                )
            })),
            _ => token.require(Role::Admin)?,
        }
        self.backend
            .publish(&Publish::new(vec![kept], vec![path]))?;
        Ok(Reply::json(&serde_json::json!({})))
    }

    /// Each file in a Nest's trash: its name there, when it was deleted, and its name before.
    pub(super) fn trash(
        &self,
        admin: &TokenInfo,
        nest: &NestId,
    ) -> Result<Vec<(String, Time, String)>, Refusal> {
        admin.require(Role::Admin)?;
        let folder = format!(
            "{TRASH}{}/",
            Some(nest)
                .filter(|nest| admin.sees(nest))
                .ok_or_else(Refusal::not_found)?
        );
        let read = |name: String| {
            let (time, rest) = name.strip_prefix(&folder)?.split_once('-')?;
            let (time, before) = (
                Time(time.parse().ok()?),
                format!("{}{}", nest.prefix(), rest.replacen('-', "/", 1)),
            );
            Some((name, time, before))
        };
        Ok(self
            .backend
            .list(&folder)?
            .into_iter()
            .filter_map(read)
            .collect())
    }

    /// Brings back what was deleted since `since`. Readers join the old heads with any new ones.
    pub(super) fn restore_trash(
        &self,
        admin: &TokenInfo,
        nest: &NestId,
        since: Time,
    ) -> Result<usize, Refusal> {
        let mut files = self.trash(admin, nest)?;
        files.retain(|(_, time, _)| *time >= since);
        files.sort_by_key(|(.., before)| before.contains("/heads/"));
        for (name, _, before) in &files {
            let back = self
                .backend
                .fetch_one(name)?
                .map(|bytes| (before.clone(), bytes));
            self.backend.publish(&Publish::new(
                vec![back.into_iter().collect()],
                vec![name.clone()],
            ))?;
        }
        Ok(files.len())
    }

    pub(super) fn empty_trash(&self, admin: &TokenInfo, nest: &NestId) -> Result<usize, Refusal> {
        let names: Vec<_> = self
            .trash(admin, nest)?
            .into_iter()
            .map(|(name, ..)| name)
            .collect();
        Ok(self.backend.delete(names.clone()).map(|()| names.len())?)
    }

    pub(super) fn expired_trash(&self) -> Result<Vec<String>> {
        let deleted = |name: &str| {
            name.rsplit('/')
                .next()?
                .split('-')
                .next()?
                .parse::<i64>()
                .ok()
        };
        Ok(self
            .backend
            .list(TRASH)?
            .into_iter()
            .filter(|name| deleted(name).is_some_and(|time| time < Time::now().0 - KEPT_MS))
            .collect())
    }
}
