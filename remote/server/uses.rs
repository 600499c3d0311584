//! When each token and link was last used. It is a file apart, since rewriting a record could bring
//! back one that another replica has just revoked.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};

use nests_engine::{Result, Time};
use serde::{Deserialize, Serialize};

use super::Server;

const FOLDER: &str = "server/used/";
const MINUTE: i64 = 60_000;

#[derive(Serialize, Deserialize)]
struct Use {
    id: String,
    time: Time,
}

/// When this replica last wrote each, so that a push of many files writes one.
#[derive(Default)]
pub(super) struct Written(Mutex<HashMap<String, Time>>);

impl Server {
    /// A request does not fail for this.
    pub(super) fn note_use(&self, id: &str) {
        let time = Time::now();
        let mut written = self.uses.0.lock().unwrap_or_else(PoisonError::into_inner);
        written.retain(|_, last| time.0 - last.0 < MINUTE);
        if !written.contains_key(id) && self.require_store().is_ok() {
            written.insert(id.into(), time);
            drop(written);
            let _ = self.write_record(
                FOLDER,
                id,
                &Use {
                    id: id.into(),
                    time,
                },
            );
        }
    }

    /// By their ids.
    pub(super) fn last_uses(&self) -> Result<HashMap<String, Time>> {
        let uses = self.read_records::<Use>(FOLDER)?;
        Ok(uses
            .into_iter()
            .map(|stored| (stored.record.id, stored.record.time))
            .collect())
    }

    /// The files of those whose id is not among `live`.
    pub(super) fn spent_uses(&self, live: &[String]) -> Result<Vec<String>> {
        let uses = self.read_records::<Use>(FOLDER)?.into_iter();
        Ok(uses
            .filter(|stored| !live.contains(&stored.record.id))
            .map(|stored| stored.file)
            .collect())
    }
}
