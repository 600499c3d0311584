//! The seam between a store and wherever its files are kept.

use bytes::Bytes;

use crate::error::Result;

/// No file of a store is larger.
pub const MAX_FILE: u64 = 32 << 20;

/// Files to write and then files to delete, in an order that a crash cannot make harmful.
#[derive(Clone, Debug, Default)]
pub struct Publish {
    /// Each stage is durable before the next begins. The files of one stage may go in parallel.
    pub stages: Vec<Vec<(String, Bytes)>>,
    /// Removed last. A file that is already gone is no error.
    pub deletes: Vec<String>,
}

impl Publish {
    /// From its two parts.
    pub fn new(stages: Vec<Vec<(String, Bytes)>>, deletes: Vec<String>) -> Self {
        Self { stages, deletes }
    }
}

/// Holds named files. A name never changes its content, so no lock or compare-and-swap is needed.
///
/// A place that cannot be asked is an error of kind `Unknown`, never an empty answer.
pub trait Backend: Send + Sync {
    /// The full names of all files below the folder `prefix`, which is empty or ends in `/`.
    fn list(&self, prefix: &str) -> Result<Vec<String>>;

    /// The files in the order asked for, with `None` for each that does not exist.
    fn fetch(&self, names: &[String]) -> Result<Vec<Option<Bytes>>>;

    /// Writes and deletes in the batch's order.
    fn publish(&self, batch: &Publish) -> Result<()>;

    /// `None` if it does not exist.
    fn fetch_one(&self, name: &str) -> Result<Option<Bytes>> {
        Ok(self.fetch(&[name.into()])?.pop().flatten())
    }

    /// Writes one file.
    fn put(&self, name: &str, bytes: Bytes) -> Result<()> {
        self.publish(&Publish::new(vec![vec![(name.into(), bytes)]], Vec::new()))
    }

    /// Deletes files, without asking the backend if there are none.
    fn delete(&self, names: Vec<String>) -> Result<()> {
        if names.is_empty() {
            Ok(())
        } else {
            self.publish(&Publish::new(Vec::new(), names))
        }
    }
}
