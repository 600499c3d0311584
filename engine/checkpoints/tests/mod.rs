//! Keeping checkpoints and rewinding, with git and the disk as the judges.

mod keeping;
mod pages;
mod random;
mod rewinding;
mod thinning;

use std::path::PathBuf;

use super::{Cause, RewindOptions, Rewound};
use crate::error::Result;
use crate::object::Id;
use crate::testing::Machine;
use crate::work::Paths;

impl Machine {
    #[track_caller]
    fn keep(&self) -> Option<Id> {
        self.nest()
            .checkpoints()
            .keep(Cause::Prompt, "Go on")
            .unwrap()
    }

    /// Runs a script as an agent does, after its before-hook.
    #[track_caller]
    fn agent_runs(&self, script: &str) {
        self.nest().observer().park_before("call", script).unwrap();
        self.sh(script);
    }

    fn paths(&self, paths: &[&str]) -> Paths {
        let typed: Vec<_> = paths.iter().map(PathBuf::from).collect();
        Paths::typed(&self.nest().checkout, &typed).unwrap()
    }

    fn try_rewind(&self, to: Option<Id>, paths: &[&str]) -> Result<Rewound> {
        let nest = self.nest();
        let source = to.map(|id| nest.history().source_to_rewind_to(&id.short()));
        let options = RewindOptions {
            paths: self.paths(paths),
            dry_run: false,
        };
        nest.checkpoints().rewind(source.transpose()?, &options)
    }

    #[track_caller]
    fn rewind(&self, to: Option<Id>) -> Rewound {
        self.try_rewind(to, &[]).unwrap()
    }

    fn labels(&self, paths: &[&str]) -> Vec<String> {
        let items = self
            .nest()
            .checkpoints()
            .list(usize::MAX, &self.paths(paths));
        items.unwrap().into_iter().map(|item| item.label).collect()
    }

    fn has(&self, path: &str) -> bool {
        self.root.join(path).symlink_metadata().is_ok()
    }
}
