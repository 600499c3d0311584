//! One checkout with a home of its own. Each call opens the Nest anew, as a command would.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use nests_engine::config::{Config, Home};
use nests_engine::git::Checkout;
use nests_engine::history::SnapshotOptions;
use nests_engine::object::Id;
use nests_engine::store::NestId;
use nests_engine::upkeep::Purge;
use nests_engine::work::RestoreOptions;
use nests_engine::{Caller, ErrorKind, Nest, Result};

use crate::client::{
    Checked, InitOptions, Pulled, Pushed, RemoteItem, ShareOptions, Shared, SyncState,
};
use crate::{Client, Location};

pub(crate) struct Machine {
    pub root: PathBuf,
    pub home: Home,
    notices: Arc<Mutex<String>>,
}

impl Machine {
    pub(super) fn new(root: PathBuf, home: PathBuf) -> Self {
        Self {
            root,
            home: Home::at(home),
            notices: Arc::default(),
        }
    }

    pub(crate) fn client(&self) -> Client {
        let checkout = Checkout::find(&self.root).unwrap();
        let mut client = Client::new(checkout, self.home.clone(), Caller::default());
        let notices = self.notices.clone();
        client.notify = Arc::new(move |notice| *notices.lock().unwrap() += notice);
        client
    }

    /// The same machine, in its personal Nest.
    pub(crate) fn personal(&self) -> Self {
        nests_engine::Workspace::personal(&self.home, &Caller::default()).unwrap();
        Self::new(self.home.path("personal"), self.home.path(""))
    }

    /// What the user was told since this was last asked.
    pub(crate) fn notices(&self) -> String {
        std::mem::take(&mut self.notices.lock().unwrap())
    }

    #[track_caller]
    pub(crate) fn nest(&self) -> Nest {
        self.client().open().unwrap()
    }

    pub(crate) fn has_nest(&self) -> bool {
        self.root.join(".git/nests").exists()
    }

    pub(crate) fn config(&self) -> Config {
        self.nest().config().clone()
    }

    pub(crate) fn id(&self) -> NestId {
        self.config().nest
    }

    #[track_caller]
    pub(crate) fn sh(&self, script: &str) -> String {
        super::sh(&self.root, script)
    }

    pub(crate) fn write(&self, path: &str, bytes: impl AsRef<[u8]>) {
        let path = self.root.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }

    #[track_caller]
    pub(crate) fn read(&self, path: &str) -> String {
        fs::read_to_string(self.root.join(path)).unwrap()
    }

    /// With the options that `set` leaves.
    pub(crate) fn init(&self, set: impl FnOnce(&mut InitOptions)) -> Result<()> {
        let mut options = InitOptions::default();
        set(&mut options);
        self.client().init(&options).map(drop)
    }

    #[track_caller]
    pub(crate) fn init_at(&self, remote: &str) {
        self.init(|options| options.remote = Some(remote.into()))
            .unwrap();
    }

    /// A Nest apart from any other.
    #[track_caller]
    pub(crate) fn init_new(&self, name: &str, remote: &str, encrypt: bool) {
        let set = |options: &mut InitOptions| {
            options.name = Some(name.into());
            options.remote = Some(remote.into());
            options.encrypt = encrypt;
            options.new = true;
        };
        self.init(set).unwrap();
    }

    pub(crate) fn add_user_remote(&self, folder: &str) {
        RemoteItem::add_for_user(&self.home, "team", &Location::Directory(folder.into())).unwrap();
    }

    pub(crate) fn take_key_of(&self, other: &Self) {
        self.home
            .add_key(&other.nest().key().unwrap().unwrap())
            .unwrap();
    }

    #[track_caller]
    pub(crate) fn snapshot(&self, message: &str) -> Id {
        let nest = self.nest();
        nest.snapshots()
            .hand_off(message, &SnapshotOptions::default())
            .unwrap();
        nest.history().find(None).unwrap().id
    }

    /// Writes `NAME.txt` and takes a snapshot whose message is `name`.
    #[track_caller]
    pub(crate) fn record(&self, name: &str) -> Id {
        self.write(&format!("{name}.txt"), format!("the work of {name}\n"));
        self.snapshot(name)
    }

    #[track_caller]
    pub(crate) fn publish(&self, name: &str) {
        self.record(name);
        self.push().unwrap();
    }

    /// Edits the memory's file, and takes that in.
    pub(crate) fn remember(&self, text: &str) {
        let earlier =
            fs::read_to_string(self.root.join(".nests/memory/MEMORY.md")).unwrap_or_default();
        self.write(".nests/memory/MEMORY.md", format!("{earlier}- {text}\n"));
        self.nest()
            .memory(nests_engine::memory::Scope::Project)
            .unwrap();
    }

    pub(crate) fn push(&self) -> Result<Pushed> {
        let client = self.client();
        client.push(&mut client.open()?, None, false)
    }

    /// An empty `source` is none.
    pub(crate) fn pull(&self, source: &str) -> Result<Pulled> {
        let source = Some(source).filter(|source| !source.is_empty());
        Ok(self.client().pull(source, false)?.1)
    }

    pub(crate) fn pull_all(&self) -> Result<Pulled> {
        Ok(self.client().pull(None, true)?.1)
    }

    pub(crate) fn restore(&self) -> Result<()> {
        let nest = self.nest();
        let snapshot = nest.history().find(None)?;
        nest.restorer()
            .restore(&snapshot, &RestoreOptions::default())
            .map(drop)
    }

    pub(crate) fn resume(&self, source: &str) -> Result<()> {
        self.pull(source)?;
        self.restore()
    }

    pub(crate) fn share_with(&self, set: impl FnOnce(&mut ShareOptions)) -> Result<Shared> {
        let mut options = ShareOptions::default();
        set(&mut options);
        let client = self.client();
        client.share(&mut client.open()?, &options)
    }

    pub(crate) fn share(&self) -> Result<Shared> {
        self.share_with(|_| {})
    }

    /// The agent link of the current snapshot.
    #[track_caller]
    pub(crate) fn link(&self) -> String {
        self.share().unwrap().agent_link
    }

    #[track_caller]
    pub(crate) fn bundle(&self) -> String {
        self.share_with(|options| options.bundle = true)
            .unwrap()
            .agent_link
    }

    /// Returns the places that it could not reach.
    pub(crate) fn purge(&self, text: &str) -> Result<Vec<String>> {
        Ok(self
            .client()
            .purge(self.nest(), &Purge::Text(text.as_bytes()))?
            .1)
    }

    /// Of the local store and the remote's.
    pub(crate) fn fsck(&self, repair: bool) -> Checked {
        self.client().fsck(&mut self.nest(), repair, true).unwrap()
    }

    /// The messages of all snapshots, sorted.
    pub(crate) fn messages(&self) -> Vec<String> {
        let log = self.nest().history().log(5000).unwrap();
        Vec::from_iter(
            log.into_iter()
                .map(|item| item.message)
                .collect::<BTreeSet<_>>(),
        )
    }

    /// `status` has a fixed deadline, which a busy test machine can miss.
    pub(crate) fn state(&self) -> SyncState {
        for _ in 0..5 {
            let status = self.client().status(false).unwrap();
            let is_late = |error: &nests_engine::Error| {
                error.kind() == ErrorKind::Unknown && error.to_string().contains("in time")
            };
            if !status.failure.as_ref().is_some_and(is_late) {
                return status.state;
            }
        }
        panic!("the remote does not answer");
    }
}
