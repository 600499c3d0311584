//! The backends that cross a network, and what every remote backend shares.

mod git;
mod http;
mod process;
mod s3;
mod scratch;

use std::num::NonZeroU16;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
pub(crate) use git::GitBackend;
pub(crate) use http::HttpBackend;
use nests_engine::store::{Backend, Directory, Publish};
use nests_engine::{Error, ErrorKind, Result};
pub(crate) use s3::S3Backend;

/// How many requests are under way at once.
const PARALLEL: usize = 8;

/// How long to wait for a remote.
#[derive(Clone, Copy)]
pub(crate) struct Patience {
    /// For any sign of life.
    pub silence: Duration,
    pub until: Option<Instant>,
}

impl Default for Patience {
    fn default() -> Self {
        let seconds = std::env::var("NESTS_TIMEOUT")
            .ok()
            .and_then(|seconds| seconds.parse().ok());
        Self {
            silence: Duration::from_secs(seconds.map_or(15, NonZeroU16::get).into()),
            until: None,
        }
    }
}

impl Patience {
    /// The time allowed for moving `bytes` over a slow line.
    fn allowance(self, bytes: u64) -> Duration {
        let usual = self.silence + Duration::from_secs(bytes / (64 << 10));
        self.until.map_or(usual, |until| {
            usual.min(until.saturating_duration_since(Instant::now()))
        })
    }
}

pub(crate) fn unknown(message: impl Into<String>) -> Error {
    ErrorKind::Unknown.error(message)
}

/// For a random time, so that two losers do not meet again.
pub(crate) fn pause_after_race(attempt: u64) {
    std::thread::sleep(Duration::from_millis(
        attempt * u64::from(nests_engine::object::random::<1>()[0]) / 4,
    ));
}

/// The innermost cause, which is the one that says "connection refused".
fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    let cause = std::iter::successors(Some(error), |error| error.source())
        .last()
        .unwrap_or(error);
    nests_engine::text::one_line(&cause.to_string(), 300)
}

/// Ring builds with a C compiler alone. It is deprecated only for lacking post-quantum key exchange.
#[allow(deprecated)]
fn install_tls() {
    // It fails only if a provider is installed already.
    let _ = rustls::crypto::ring::default_provider().install_default();
}

/// A folder that is not there may be a drive that is not mounted, so it is unknown, not empty.
pub(crate) struct MountedDirectory(pub PathBuf);

impl MountedDirectory {
    fn with<T>(&self, operation: impl FnOnce(Directory) -> Result<T>) -> Result<T> {
        if !self.0.is_dir() {
            return Err(unknown("the folder does not exist")
                .with_hint("Mount or create it, then try again. Local work is safe."));
        }
        operation(Directory::new(&self.0)).map_err(|error| {
            let hint = format!("Local work is safe. {}", error.hint().unwrap_or_default());
            error.into_kind(ErrorKind::Unknown).with_hint(hint)
        })
    }
}

impl Backend for MountedDirectory {
    fn list(&self, prefix: &str) -> Result<Vec<String>> {
        self.with(|folder| folder.list(prefix))
    }

    fn fetch(&self, names: &[String]) -> Result<Vec<Option<Bytes>>> {
        self.with(|folder| folder.fetch(names))
    }

    fn publish(&self, batch: &Publish) -> Result<()> {
        self.with(|folder| folder.publish(batch))
    }
}

/// Names the remote in errors, and reports the bytes that travel.
pub(crate) struct Watched {
    pub inner: Box<dyn Backend>,
    pub name: String,
    pub progress: Arc<dyn Fn(u64) + Send + Sync>,
}

impl Backend for Watched {
    fn list(&self, prefix: &str) -> Result<Vec<String>> {
        self.inner
            .list(prefix)
            .map_err(|error| error.about(&self.name))
    }

    fn fetch(&self, names: &[String]) -> Result<Vec<Option<Bytes>>> {
        let files = if names.is_empty() {
            Vec::new()
        } else {
            self.inner
                .fetch(names)
                .map_err(|error| error.about(&self.name))?
        };
        (self.progress)(files.iter().flatten().map(|bytes| bytes.len() as u64).sum());
        Ok(files)
    }

    fn publish(&self, batch: &Publish) -> Result<()> {
        self.inner
            .publish(batch)
            .map_err(|error| error.about(&self.name))?;
        (self.progress)(
            batch
                .stages
                .iter()
                .flatten()
                .map(|(_, bytes)| bytes.len() as u64)
                .sum(),
        );
        Ok(())
    }
}
