//! The files of the Nests: which names exist, and what may be written under each.

use axum::http::StatusCode;
use nests_engine::object::Id;
use nests_engine::store::{Descriptor, MAX_FILE, NestId, Slug};
use serde_json::json;

use super::Server;
use super::message::{Answer, Refusal, Reply, Request};
use crate::protocol::{Role, TokenInfo};

const FOLDERS: [&str; 3] = ["fingerprints/", "nests/", "slugs/"];

/// The only names that the API serves. Nothing else in the store can be reached through it.
enum File {
    Descriptor,
    /// A head or a pack.
    Hashed(Id),
    KeyringEntry(Id),
    /// With the name that it claims, if any.
    Marker(Option<Slug>),
}

/// Only in its one spelling, so that no file has two names.
fn exact_hash(text: &str) -> Option<Id> {
    Id::parse(text).filter(|id| id.to_string() == text)
}

/// Only in its one spelling, so that no name has two owners.
fn exact_slug(text: &str) -> Option<Slug> {
    let slug = Slug::try_from(text.to_owned()).ok()?;
    (slug.as_str() == text).then_some(slug)
}

/// The id of the Nest that `name` belongs to, and what it is.
fn classify(name: &str) -> Option<(&str, File)> {
    match name.split('/').collect::<Vec<_>>()[..] {
        ["nests", nest, "descriptor"] => Some((nest, File::Descriptor)),
        ["nests", nest, "keyring", hash] => Some((nest, File::KeyringEntry(exact_hash(hash)?))),
        ["nests", nest, "heads" | "packs", hash] => Some((nest, File::Hashed(exact_hash(hash)?))),
        ["slugs", slug, nest] => Some((nest, File::Marker(Some(exact_slug(slug)?)))),
        ["fingerprints", fingerprint, marker] => {
            exact_hash(fingerprint)?;
            match marker.split_once('-') {
                Some((nest, slug)) => Some((nest, File::Marker(Some(exact_slug(slug)?)))),
                None => Some((marker, File::Marker(None))),
            }
        }
        _ => None,
    }
}

fn visible(token: &TokenInfo, name: &str) -> Result<(NestId, File), Refusal> {
    let (nest, file) = classify(name).ok_or_else(Refusal::not_found)?;
    Ok((token.visible_nest(nest)?, file))
}

/// Whether `prefix` is one of [`FOLDERS`] or a folder below one, and cannot lead out of it.
fn is_listable(prefix: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"/-_.".contains(&byte);
    FOLDERS.iter().any(|folder| prefix.starts_with(folder))
        && prefix.ends_with('/')
        && prefix.bytes().all(is_allowed)
        && !["..", "//", "/."].iter().any(|odd| prefix.contains(odd))
}

pub(super) fn list(server: &Server, request: &Request, token: &TokenInfo) -> Answer {
    let prefix = request.query("prefix").unwrap_or_default();
    let mut names = Vec::new();
    if prefix.is_empty() {
        for folder in FOLDERS {
            names.extend(server.backend.list(folder)?);
        }
    } else if is_listable(&prefix) {
        names = server.backend.list(&prefix)?;
    }
    names.retain(|name| visible(token, name).is_ok());
    Ok(Reply::listing(names))
}

pub(super) fn get(server: &Server, request: &Request, token: &TokenInfo) -> Answer {
    let name = request.capture("name");
    visible(token, name)?;
    let bytes = server.backend.fetch_one(name)?;
    let bytes = bytes.ok_or_else(Refusal::not_found)?;
    Ok(Reply::bytes("application/octet-stream", bytes))
}

/// Checks the token before the body is read, so that a stranger cannot fill the disk.
pub(super) fn admit_upload(server: &Server, request: &Request) -> Result<u64, Refusal> {
    let token = server.bearer(request, Role::Write)?;
    visible(&token, request.capture("name"))?;
    Ok(MAX_FILE)
}

fn bad_upload(why: &str) -> Refusal {
    Refusal::bad_request(why, "Send it again.")
}

pub(super) fn put(server: &Server, request: &Request, token: &TokenInfo) -> Answer {
    let name = request.capture("name");
    let (nest, file) = visible(token, name)?;
    let claimed = match file {
        File::Hashed(id) | File::KeyringEntry(id) if Id::of(&request.body) == id => None,
        File::Hashed(_) | File::KeyringEntry(_) => {
            return Err(bad_upload("the upload does not match its name"));
        }
        File::Marker(slug) if request.body.is_empty() => slug,
        File::Marker(_) => return Err(bad_upload("a marker is empty")),
        File::Descriptor => Some(check_descriptor(server, &nest, &request.body)?.name),
    };
    if let Some(slug) = claimed {
        server.claim_name(&slug, &nest)?;
    }
    server.backend.put(name, request.body.clone())?;
    Ok(Reply::json(&json!({})))
}

fn check_descriptor(server: &Server, nest: &NestId, bytes: &[u8]) -> Result<Descriptor, Refusal> {
    let new = match Descriptor::parse(bytes) {
        Ok(new) if new.id == *nest => new,
        _ => return Err(bad_upload("that is not this Nest's descriptor")),
    };
    if Descriptor::read(&server.place(nest))?.is_some_and(|old| old != new) {
        return Err(Refusal::new(
            StatusCode::CONFLICT,
            "a Nest's descriptor cannot be changed",
            "Run: nests pull",
        ));
    }
    Ok(new)
}

pub(super) fn delete(server: &Server, request: &Request, token: &TokenInfo) -> Answer {
    let name = request.capture("name");
    match visible(token, name)? {
        (nest, File::Hashed(_)) => server.move_to_trash(&nest, name)?,
        // The trash does not keep these, so a write token could hide a Nest for good.
        (_, File::Descriptor | File::KeyringEntry(_) | File::Marker(_)) => {
            token.require(Role::Admin)?;
            server.backend.delete(vec![name.into()])?;
        }
    }
    Ok(Reply::json(&json!({})))
}
