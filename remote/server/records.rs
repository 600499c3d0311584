//! How tokens and links are stored: each is a JSON file named by the hash of its secret, so the
//! store holds nothing that would let its reader in.

use nests_engine::Result;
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
        let file = format!("{folder}{}", hash_of_secret(secret));
        let bytes = self.backend.fetch_one(&file)?;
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

    /// Deletes the one among `candidates` whose hash begins with `id`.
    pub(super) fn delete_record<T>(
        &self,
        mut candidates: Vec<Stored<T>>,
        id: &str,
    ) -> Result<T, Refusal> {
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
        let Stored { file, record } = candidates.pop().ok_or_else(Refusal::not_found)?;
        self.backend.delete(vec![file])?;
        Ok(record)
    }
}
