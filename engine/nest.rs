//! The way in: a Nest in a checkout, which hands out one type for each subject.

use std::ops::{Deref, DerefMut};

use crate::artifacts::Artifacts;
use crate::checkpoints::Checkpoints;
use crate::config::{Config, Home};
use crate::context::Context;
use crate::error::Result;
use crate::git::Checkout;
use crate::history::{History, Reports, Snapshots};
use crate::journal::State;
use crate::memory::{Memory, Scope};
use crate::observe::Observer;
use crate::recall::Recall;
use crate::task::Conversation;
use crate::upkeep::Upkeep;
use crate::work::Restorer;
use crate::workspace::{Caller, Workspace};

/// A Nest, opened in one checkout. It dereferences to the [`Workspace`] that its subjects share.
pub struct Nest(Workspace);

impl Nest {
    /// `None` if the repository has no Nest. It reads one small file and opens no store.
    pub fn find(checkout: Checkout, home: Home, caller: Caller) -> Result<Option<Self>> {
        Ok(Workspace::find(checkout, home, caller)?.map(Self))
    }

    /// Creates the Nest, or returns the one that another process has just created.
    pub fn create(checkout: Checkout, home: Home, caller: Caller, config: Config) -> Result<Self> {
        Workspace::create(checkout, home, caller, config).map(Self)
    }

    /// Records commands and edits.
    pub fn observer(&self) -> Observer<'_> {
        Observer::new(self)
    }

    /// Records prompts, plans, steps and stops.
    pub fn conversation(&self) -> Conversation<'_> {
        Conversation::new(self)
    }

    /// Records claims, and judges them.
    pub fn reports(&self) -> Reports<'_> {
        Reports::new(self)
    }

    /// Stores files beside the handoff, and writes them out again.
    pub fn artifacts(&self) -> Artifacts<'_> {
        Artifacts::new(self)
    }

    /// Takes snapshots and checkpoints, and closes lines.
    pub fn snapshots(&self) -> Snapshots<'_> {
        Snapshots::new(self)
    }

    /// Keeps this worktree's checkpoints, and rewinds to one.
    pub fn checkpoints(&self) -> Checkpoints<'_> {
        Checkpoints::new(self)
    }

    /// Looks back at snapshots, events and differences.
    pub fn history(&self) -> History<'_> {
        History::new(self)
    }

    /// Puts a snapshot's work in place, and takes that back.
    pub fn restorer(&self) -> Restorer<'_> {
        Restorer::new(self)
    }

    /// Asks memory and history a question.
    pub fn recall(&self) -> Recall<'_> {
        Recall::new(self)
    }

    /// Collects, checks and purges the local stores.
    pub fn upkeep(&self) -> Upkeep<'_> {
        Upkeep::new(self)
    }

    /// One scope's memory, locked for as long as it lives.
    pub fn memory(&self, scope: Scope) -> Result<Memory<'_>> {
        Memory::open(self, scope)
    }

    /// What the next agent should know here, or of the snapshot `at` alone. Uses no network.
    pub fn context(&self, at: Option<&str>) -> Result<Context> {
        Context::of_checkout(self, at, "here")
    }

    /// The same, for readers who are not on this machine.
    pub fn context_for_others(&self, at: Option<&str>) -> Result<Context> {
        Context::of_checkout(self, at, &format!("on {}", self.machine_name()))
    }

    /// The shared store and the journal, as they are now.
    pub fn state(&self) -> Result<State> {
        State::load(self)
    }
}

impl Deref for Nest {
    type Target = Workspace;

    fn deref(&self) -> &Workspace {
        &self.0
    }
}

impl DerefMut for Nest {
    fn deref_mut(&mut self) -> &mut Workspace {
        &mut self.0
    }
}

impl From<Nest> for Workspace {
    fn from(nest: Nest) -> Self {
        nest.0
    }
}
