//! Who is calling, and what they should hear of beside a result.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::work::OwnConfig;

/// Who is calling. Clones share their [`Warnings`].
#[derive(Clone, Debug, Default)]
pub struct Caller {
    /// A name chosen by the user. Otherwise it is the harness and a suffix for the machine.
    pub actor: Option<String>,
    /// What others see this machine called. By default, its host name.
    pub machine: Option<String>,
    /// The harness that the agent runs in, such as `claude`.
    pub harness: Option<String>,
    /// The harness's id for the conversation.
    pub session: Option<String>,
    /// The `nests` program that does what must outlive this process. By default, the one on the PATH.
    pub program: Option<PathBuf>,
    /// Tells the files that `init` wrote for a harness from the user's work.
    pub own_config: Option<OwnConfig>,
    /// Collects the warnings of every Nest that this caller opens.
    pub warnings: Warnings,
}

/// Trouble that did not stop an operation, each mentioned once.
#[derive(Clone, Debug, Default)]
pub struct Warnings(Arc<Mutex<Vec<String>>>);

impl Warnings {
    /// Adds a warning, unless it is already waiting.
    pub fn add(&self, warning: impl ToString) {
        let warning = warning.to_string();
        let mut waiting = self.lock();
        if !waiting.contains(&warning) {
            waiting.push(warning);
        }
    }

    /// The warnings since the last call, oldest first.
    pub fn take(&self) -> Vec<String> {
        std::mem::take(&mut self.lock())
    }

    fn lock(&self) -> MutexGuard<'_, Vec<String>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
