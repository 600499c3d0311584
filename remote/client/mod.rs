//! A checkout's dealings with its remotes: finding a Nest, syncing it, and sharing from it.

mod account;
mod catalog;
mod founding;
mod init;
mod pull;
mod push;
mod share;
mod status;
mod upkeep;

use std::sync::Arc;
use std::time::{Duration, Instant};

pub use account::Account;
pub use init::{InitOptions, RemoteItem};
use nests_engine::Caller;
use nests_engine::config::{Config, Home, RemoteEntry, Settings};
use nests_engine::git::Checkout;
use nests_engine::object::Id;
use nests_engine::store::{Backend, Key, NestId, Place, Slug};
use nests_engine::{Error, ErrorKind, Nest, Result, Workspace};
pub use pull::Pulled;
pub use push::Pushed;
pub use share::{ShareOptions, Shared};
pub use status::{Status, SyncState};
pub use upkeep::{Checked, Upkeep};

use crate::Location;
use crate::backend::{
    GitBackend, HttpBackend, MountedDirectory, Patience, S3Backend, Watched, unknown,
};

/// One checkout's way to its Nest and to that Nest's remotes.
#[derive(Clone)]
pub struct Client {
    /// The checkout that it acts for.
    pub checkout: Checkout,
    /// The user's remotes, tokens and keys.
    pub home: Home,
    /// Whom what it records is credited to.
    pub caller: Caller,
    /// Told of the bytes that travel.
    pub progress: Arc<dyn Fn(u64) + Send + Sync>,
    /// Told at once of what the user should know.
    pub notify: Arc<dyn Fn(&str) + Send + Sync>,
    patience: Patience,
}

/// A remote, ready to be asked.
#[derive(Clone)]
struct Remote {
    location: Location,
    backend: Arc<dyn Backend>,
}

impl Client {
    /// A client that reports no progress and drops its notices.
    pub fn new(checkout: Checkout, home: Home, caller: Caller) -> Self {
        Self {
            checkout,
            home,
            caller,
            progress: Arc::new(drop),
            notify: Arc::new(|_| {}),
            patience: Patience::default(),
        }
    }

    /// The checkout's Nest. A committed `.nests/config.json` that names one is as good as `init`.
    /// The settings in that file are not read yet; see [`Nest::read_settings`].
    pub fn find(&self) -> Result<Option<Nest>> {
        let found = match Nest::find(
            self.checkout.clone(),
            self.home.clone(),
            self.caller.clone(),
        )? {
            None => self
                .config_from_settings()?
                .map(|config| self.create(config))
                .transpose()?,
            found => found,
        };
        Ok(found.map(|nest| self.with_fetcher(nest)))
    }

    /// The checkout's Nest with its settings read, or an error if there is none.
    pub fn open(&self) -> Result<Nest> {
        let mut nest = self
            .find()?
            .ok_or_else(|| ErrorKind::NoNest.error("this repository has no Nest yet"))?;
        nest.read_settings()?;
        Ok(nest)
    }

    fn create(&self, config: Config) -> Result<Nest> {
        Nest::create(
            self.checkout.clone(),
            self.home.clone(),
            self.caller.clone(),
            config,
        )
        .map(|nest| self.with_fetcher(nest))
    }

    fn with_fetcher(&self, mut nest: Nest) -> Nest {
        let client = self.clone();
        nest.fetcher = Some(Arc::new(move |workspace, chunks| {
            client.fetch_promised(workspace, chunks)
        }));
        nest
    }

    fn config_from_settings(&self) -> Result<Option<Config>> {
        let Some((id, settings)) = Settings::read(&self.checkout)?
            .and_then(|settings| Some((settings.nest.clone()?, settings)))
        else {
            return Ok(None);
        };
        let mut config = Config::new(id, settings.name.unwrap_or_else(|| Slug::suggest("nest")));
        config.key_check = settings.key_check;
        if let Some(remote) = settings.remote {
            let location = Location::parse(&remote, &self.checkout.root, &self.checkout.remotes()?)
                .map_err(|error| error.about(".nests/config.json"))?;
            config.remotes.push(RemoteEntry::new(
                init::DEFAULT_REMOTE,
                location.to_string(),
                false,
            ));
        }
        Ok(Some(config))
    }

    /// Gives up on `work` after `limit`, whatever the network or a dead mount does.
    pub fn within<T: Send + 'static>(
        &self,
        limit: Duration,
        work: impl FnOnce(Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        const TO_CLEAN_UP: Duration = Duration::from_millis(300);
        let client = self.until(Instant::now() + limit);
        let (sender, result) = std::sync::mpsc::channel();
        std::thread::spawn(move || sender.send(work(client)));
        result
            .recv_timeout(limit + TO_CLEAN_UP)
            .unwrap_or_else(|_| Err(unknown("the remote did not answer in time")))
    }

    fn until(&self, deadline: Instant) -> Self {
        let until = Some(
            self.patience
                .until
                .map_or(deadline, |earlier| earlier.min(deadline)),
        );
        Self {
            patience: Patience {
                until,
                ..self.patience
            },
            ..self.clone()
        }
    }

    /// A location as the user typed it.
    pub(crate) fn locate(&self, text: &str) -> Result<Location> {
        let named = self
            .home
            .config()?
            .remotes
            .remove(text)
            .filter(|_| !self.checkout.cwd.join(text).exists());
        let git_remotes = self.checkout.remotes()?;
        let is_git_remote = git_remotes.iter().any(|remote| remote.name == text);
        Location::parse(
            named.as_deref().filter(|_| !is_git_remote).unwrap_or(text),
            &self.checkout.cwd,
            &git_remotes,
        )
    }

    /// A location as Nests stored it: a bare name can only be a git remote's.
    fn stored(&self, text: &str) -> Result<Location> {
        if text.contains(':')
            || text.starts_with("git+")
            || std::path::Path::new(text).is_absolute()
        {
            return Location::parse(text, &self.checkout.root, &[]);
        }
        Ok(Location::GitRemote(text.into()))
    }

    fn connect(&self, location: Location) -> Result<Remote> {
        let inner: Box<dyn Backend> = match &location {
            Location::Directory(path) => Box::new(MountedDirectory(path.clone())),
            Location::GitRemote(remote) | Location::Git(remote) => {
                Box::new(GitBackend::new(&self.checkout.root, remote, self.patience))
            }
            Location::S3 { bucket, prefix } => Box::new(
                S3Backend::new(bucket, prefix, self.patience)
                    .map_err(|error| error.about(&location))?,
            ),
            Location::Server(url) => Box::new(self.server(url)?),
        };
        Ok(Remote {
            backend: Arc::new(Watched {
                inner,
                name: location.to_string(),
                progress: self.progress.clone(),
            }),
            location,
        })
    }

    fn server(&self, url: &str) -> Result<HttpBackend> {
        account::server(&self.home, url, self.patience)
    }

    /// One Nest's store on a remote, with a local cache of its indexes.
    fn place(&self, remote: &Remote, id: &NestId, key: Option<Key>) -> Place {
        let cache = self
            .checkout
            .state_dir()
            .join("cache")
            .join(Id::of(format!("{} {id}", remote.location).as_bytes()).short());
        let place = Place::new(remote.backend.clone(), id.prefix()).with_key(key);
        if self.checkout.state_dir().exists() {
            place.with_cache(cache)
        } else {
            place
        }
    }
}

fn no_remote() -> Error {
    ErrorKind::Refused
        .error("this Nest has no remote")
        .with_hint(
            "Add one with: nests init --remote REMOTE, or hand over a bundle with: nests share",
        )
}

/// A sandbox looks like any other outage from inside, so the message says which it may be.
fn with_sandbox_advice(nest: &Workspace, error: Error) -> Error {
    if matches!(error.kind(), ErrorKind::Unknown | ErrorKind::ReadOnly) && nest.is_sandboxed() {
        let hint = "The sandbox is the likely cause. Use the nests MCP tools (status, pull, share), which run outside it, or run the command outside the sandbox.";
        return error.into_kind(ErrorKind::Unknown).with_hint(hint);
    }
    error
}
