//! How tokens and links are stored: each is a JSON file named by the hash of its secret, so the
//! store holds nothing that would let its reader in.

use nests_engine::Result;
use nests_engine::text::one_line;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Server;
use super::message::Refusal;
use crate::protocol::hash_of_secret;

const ID_LENGTH: usize = 12;

/// The id of the record that `secret` opens.
pub(super) fn id_of(secret: &str) -> String {
    hash_of_secret(secret)[..ID_LENGTH].into()
}

pub(super) struct Stored<T> {
    pub file: String,
    pub record: T,
}

pub(super) fn without_files<T>(stored: Vec<Stored<T>>) -> Vec<T> {
    stored.into_iter().map(|stored| stored.record).collect()
}

impl Server {
    /// A record that cannot be parsed grants nothing, so it reads as absent.
    pub(super) fn read_record<T: DeserializeOwned>(
        &self,
        folder: &str,
        secret: &str,
    ) -> Result<Option<T>> {
        self.read_record_by_hash(folder, &hash_of_secret(secret))
    }

    pub(super) fn read_record_by_hash<T: DeserializeOwned>(
        &self,
        folder: &str,
        hash: &str,
    ) -> Result<Option<T>> {
        let bytes = self.backend.fetch_one(&format!("{folder}{hash}"))?;
        if bytes.is_none() {
            self.require_store()?;
        }
        Ok(bytes.and_then(|bytes| serde_json::from_slice(&bytes).ok()))
    }

    pub(super) fn write_record(
        &self,
        folder: &str,
        secret: &str,
        record: &impl Serialize,
    ) -> Result<()> {
        let file = format!("{folder}{}", hash_of_secret(secret));
        let bytes = serde_json::to_vec(record).unwrap_or_default();
        self.backend.put(&file, bytes.into())
    }

    pub(super) fn read_records<T: DeserializeOwned>(&self, folder: &str) -> Result<Vec<Stored<T>>> {
        let files = self.backend.list(folder)?;
        let contents = self.backend.fetch(&files)?;
        let mut stored = Vec::new();
        for (file, bytes) in files.into_iter().zip(contents) {
            if let Some(bytes) = bytes
                && let Ok(record) = serde_json::from_slice(&bytes)
            {
                stored.push(Stored { file, record });
            }
        }
        Ok(stored)
    }

    pub(super) fn delete_record<T>(&self, stored: Stored<T>) -> Result<T, Refusal> {
        self.backend.delete(vec![stored.file])?;
        Ok(stored.record)
    }
}

/// The one among `candidates` whose hash begins with `id`.
pub(super) fn with_id<T>(mut candidates: Vec<Stored<T>>, id: &str) -> Result<Stored<T>, Refusal> {
    candidates.retain(|stored| {
        let hash = stored.file.rsplit('/').next().unwrap_or_default();
        !id.is_empty() && hash.starts_with(id)
    });
    if candidates.len() > 1 {
        return Err(Refusal::bad_request(
            "several begin with that id",
            "Give more of it.",
        ));
    }
    candidates.pop().ok_or_else(Refusal::not_found)
}

/// A name as it is kept.
pub(super) fn tidy_name(name: Option<&str>) -> Option<String> {
    Some(one_line(name?, 64)).filter(|name| !name.is_empty())
}
