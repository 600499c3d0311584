//! The backends that cross a network, and what every remote backend shares.

mod git;
mod http;
mod s3;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
pub(crate) use git::{GitBackend, GitMemory};
pub(crate) use http::HttpBackend;
use nests_engine::store::{Backend, Directory, Publish};
use nests_engine::{Error, ErrorKind, Result};
pub(crate) use s3::S3Backend;
use url::{Host, Url};

/// How many requests are under way at once.
const PARALLEL: usize = 8;

/// Who can read a remote, from the fewest to the most.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Readers {
    /// Only those whom its owner lets in.
    Restricted,
    /// It could not be established, for this reason.
    Unknown(String),
    Anyone,
}

impl Readers {
    /// Of a remote at `url` that demands credentials. Without TLS, the network between reads along.
    pub(crate) fn behind_credentials_at(url: &str) -> Self {
        match Url::parse(url) {
            Ok(url) if url.scheme() == "https" || is_on_this_machine(&url) => Self::Restricted,
            _ => Self::Unknown("it is reached without TLS".into()),
        }
    }
}

/// How long to wait for a remote.
#[derive(Clone, Copy)]
pub(crate) struct Patience {
    /// For any sign of life.
    pub silence: Duration,
    pub until: Option<Instant>,
}

impl Default for Patience {
    fn default() -> Self {
        Self {
            silence: nests_engine::git::longest_silence(),
            until: None,
        }
    }
}

impl Patience {
    fn is_over(self, silence: Duration) -> bool {
        silence >= self.silence || self.is_past_deadline()
    }

    fn is_past_deadline(self) -> bool {
        self.until.is_some_and(|until| Instant::now() >= until)
    }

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

/// An error that names the innermost cause, which is the one that says "connection refused".
fn failed(error: impl std::error::Error + Send + Sync + 'static) -> Error {
    let mut innermost: &dyn std::error::Error = &error;
    while let Some(source) = innermost.source() {
        innermost = source;
    }
    unknown(nests_engine::text::one_line(&innermost.to_string(), 300)).caused_by(error)
}

fn is_on_this_machine(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

/// Whether requests to `url` must pass no proxy, which would see their credentials.
///
/// The HTTP client reads `no_proxy` too, but its `*` does not match a host that is an address.
fn bypasses_proxy(url: &str) -> bool {
    let lists = ["NO_PROXY", "no_proxy"].map(|name| std::env::var(name).unwrap_or_default());
    let mut hosts = lists.iter().flat_map(|list| list.split(','));
    hosts.any(|host| host.trim() == "*")
        || Url::parse(url).is_ok_and(|url| is_on_this_machine(&url))
}

/// A client for requests to `url` alone.
pub(crate) fn http_client(url: &str, patience: Patience) -> Result<reqwest::blocking::Client> {
    install_tls();
    // A redirect could carry a token to another server.
    let mut builder = reqwest::blocking::Client::builder()
        .redirect(reqwest::redirect::Policy::none())
        .timeout(patience.silence);
    if url.starts_with("http://") {
        // Loading the system's certificates is the slowest part of starting.
        builder = builder.tls_certs_only([]);
    }
    if bypasses_proxy(url) {
        builder = builder.no_proxy();
    }
    builder.build().map_err(failed)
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
        operation(Directory::shared(&self.0)).map_err(|error| {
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

/// Names the remote in errors, reports the bytes that travel, and writes only if it was cleared to.
pub(crate) struct Watched {
    pub may_write: bool,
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
        if !self.may_write {
            return Err(
                ErrorKind::Refused.error(format!("{} was opened only for reading", self.name))
            );
        }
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
