//! A checkout's dealings with its remotes: finding a Nest, syncing it, and sharing from it.

mod account;
mod audience;
mod catalog;
mod encrypt;
mod environment;
mod find;
mod founding;
mod init;
mod members;
mod origin;
mod probe;
mod promised;
mod pull;
mod purge;
mod push;
mod remotes;
mod share;
mod status;
mod upkeep;

use std::sync::Arc;
use std::time::{Duration, Instant};

pub use account::Account;
pub use audience::Consent;
use audience::WritePermit;
pub use encrypt::Encrypted;
pub use init::InitOptions;
pub use members::Members;
use nests_engine::Caller;
use nests_engine::config::{Config, Home, RemoteEntry, Settings};
use nests_engine::git::Checkout;
use nests_engine::object::Id;
use nests_engine::store::{Backend, NestId, Place, Slug};
use nests_engine::{Error, ErrorKind, Nest, Result, Workspace};
pub use probe::Probe;
pub use pull::Pulled;
pub use push::Pushed;
pub use remotes::RemoteItem;
pub use share::{ShareOptions, Shared};
pub use status::{Status, SyncState};
pub use upkeep::{Checked, Upkeep};

use crate::Location;
use crate::backend::{
    GitBackend, GitMemory, HttpBackend, MountedDirectory, Patience, S3Backend, Watched, unknown,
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
    git_memory: Arc<GitMemory>,
}

/// A remote, ready to be asked.
#[derive(Clone)]
struct Remote {
    location: Location,
    may_write: bool,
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
            git_memory: Arc::default(),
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

    /// Creates a Nest with no remote. It asks no remote for one, and writes no file of the worktree.
    pub fn create_local(&self) -> Result<Nest> {
        self.create(Config::new(NestId::generate(), self.default_name()?))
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
        config.unconfirmed = true;
        if let Some(remote) = settings.remote {
            let location = self.named_in_settings(&remote)?.to_string();
            config
                .remotes
                .push(RemoteEntry::new(remotes::DEFAULT_REMOTE, location, false));
        }
        Ok(Some(config))
    }

    /// A location as `.nests/config.json` has it.
    fn named_in_settings(&self, text: &str) -> Result<Location> {
        Location::parse(text, &self.checkout.root, &self.checkout.remotes()?)
            .map_err(|error| error.about(".nests/config.json"))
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
        let git_remotes = self.checkout.remotes()?;
        let user_remotes = self.home.config()?.remotes;
        let is_local_name = git_remotes.iter().any(|remote| remote.name == text)
            || self.checkout.cwd.join(text).exists();
        let text = match user_remotes.get(text) {
            Some(remote) if !is_local_name => remote,
            _ => text,
        };
        let location = Location::parse(text, &self.checkout.cwd, &git_remotes)?;
        let Location::Directory(folder) = &location else {
            return Ok(location);
        };
        if !folder.exists() && !text.contains(std::path::is_separator) {
            let error = ErrorKind::NotFound
                .error(format!("there is no git remote or folder named {text:?}"));
            return Err(error.with_hint(format!(
                "See `git remote`. For a new folder, write: ./{text}"
            )));
        }
        let has = |name: &str| folder.join(name).exists();
        if has("HEAD") && has("objects") && !has("nests") {
            let error = ErrorKind::Invalid.error(format!("{location} is a git repository"));
            return Err(error.with_hint(format!("Write it as: git+{location}")));
        }
        Ok(location)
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

    /// A remote for reading. One for writing comes from the `audience` module.
    fn connect(&self, location: Location) -> Result<Remote> {
        self.connect_with(location, WritePermit::NONE)
    }

    fn connect_with(&self, location: Location, permit: WritePermit) -> Result<Remote> {
        let inner: Box<dyn Backend> = match &location {
            Location::Directory(path) => Box::new(MountedDirectory(path.clone())),
            Location::GitRemote(remote) | Location::Git(remote) if permit.is_granted() => {
                self.git_memory.forget();
                Box::new(GitBackend::new(&self.checkout.root, remote, self.patience))
            }
            Location::GitRemote(remote) | Location::Git(remote) => {
                Box::new(self.git_reader(remote))
            }
            Location::S3 { bucket, prefix } => Box::new(
                S3Backend::new(bucket, prefix, self.patience)
                    .map_err(|error| error.about(&location))?,
            ),
            Location::Server(url) => Box::new(self.server(url)?),
        };
        Ok(Remote {
            may_write: permit.is_granted(),
            backend: Arc::new(Watched {
                may_write: permit.is_granted(),
                inner,
                name: location.to_string(),
                progress: self.progress.clone(),
            }),
            location,
        })
    }

    fn git_reader(&self, remote: &str) -> GitBackend {
        GitBackend::new(&self.checkout.root, remote, self.patience).reading_with(&self.git_memory)
    }

    fn server(&self, url: &str) -> Result<HttpBackend> {
        account::server(&self.home, url, self.patience)
    }

    fn own_place(&self, nest: &Nest, remote: &Remote) -> Result<Place> {
        let place = self.place(remote, &nest.config().nest);
        let place = self.unlock(place, nest.config().key_check.as_deref(), remote.may_write)?;
        // The store with that id may turn out to be another project's.
        Ok(if nest.config().unconfirmed {
            place.without_cache()
        } else {
            place
        })
    }

    /// One Nest's store on a remote, with a local cache of its indexes.
    fn place(&self, remote: &Remote, id: &NestId) -> Place {
        let cache = self
            .checkout
            .state_dir()
            .join("cache")
            .join(Id::of(format!("{} {id}", remote.location).as_bytes()).short());
        let place = Place::new(remote.backend.clone(), id.prefix());
        if self.checkout.state_dir().exists() {
            place.with_cache(cache)
        } else {
            place
        }
    }
}

/// A sandbox looks like any other outage from inside, so the message says which it may be.
fn with_sandbox_advice(nest: &Workspace, error: Error) -> Error {
    if matches!(error.kind(), ErrorKind::Unknown | ErrorKind::ReadOnly) && nest.is_sandboxed() {
        let hint = "The sandbox is the likely cause. Use the nests MCP tools (status, pull, share), which run outside it, or run the command outside the sandbox.";
        return error.into_kind(ErrorKind::Unknown).with_hint(hint);
    }
    error
}
