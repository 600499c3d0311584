//! The whole core on values: a repository in memory, commands with their output, and claims.

mod properties;
mod scenarios;

use std::collections::BTreeMap;
use std::rc::Rc;

use super::*;
use crate::clock::Time;
use crate::config::CustomCheck;
use crate::object::{Author, ClaimSource, Id, Oid, RepoPath, TreeState};

/// Paths with their new text, or `None` to delete them.
type Edits = Vec<(String, Option<String>)>;

/// One machine's checkout, and the commands that it has seen.
#[derive(Clone, Default)]
struct Scene {
    machine: &'static str,
    committed: BTreeMap<String, String>,
    files: BTreeMap<String, String>,
    custom: Vec<CustomCheck>,
    events: Vec<Observed>,
    clock: i64,
}

impl Scene {
    fn new(files: BTreeMap<String, String>) -> Self {
        Self {
            machine: "here",
            committed: files.clone(),
            files,
            ..Self::default()
        }
    }

    fn edit(&mut self, edits: &Edits) {
        for (path, text) in edits {
            match text {
                Some(text) => self.files.insert(path.clone(), text.clone()),
                None => self.files.remove(path),
            };
        }
    }

    fn tree(&self) -> Rc<TreeState> {
        let paths = self.files.keys().chain(self.committed.keys());
        let changed = paths.filter(|path| self.files.get(*path) != self.committed.get(*path));
        let change = |path: &String| {
            (
                RepoPath::new(path.as_str()),
                format!("{:?}", self.files.get(path)),
            )
        };
        let digest = Id::of(format!("{:?}", self.files).as_bytes());
        Rc::new(TreeState {
            head: None,
            digest: Oid::from_bytes(&digest.0).unwrap(),
            changes: changed.map(change).collect(),
            hidden: BTreeMap::new(),
            inputs: BTreeMap::new(),
        })
    }

    fn ledger(&self) -> Ledger {
        Ledger::new(self.events.clone())
    }

    /// Observes a command, during which `edits` are made.
    fn run(&mut self, line: &str, output: &str, exit_code: Option<i32>, edits: &Edits) {
        let before = self.tree();
        self.edit(edits);
        let after = self.tree();
        let files: Vec<_> = self
            .files
            .iter()
            .map(|(path, text)| (&path[..], &text[..]))
            .collect();
        let project = Project::in_memory(&files);
        let observation = Observation {
            line,
            folder: "",
            exit_code,
            interrupted: false,
            output,
            has_gap: false,
            lost_end: false,
            changed: Ok(differences(&before, &after)
                .iter()
                .map(RepoPath::to_string)
                .collect()),
            uncommitted: after.changes.keys().map(RepoPath::to_string).collect(),
        };
        let plan = Plan::new(line, "", Some(&project), &self.custom);
        let examined = examine(plan, &observation, &project);
        self.clock += 1;
        let time = Time(self.clock);
        let reading = self.ledger().admit(examined, Some(&after), &project, time);
        self.events.push(Observed {
            folder: String::new(),
            event: Id::of(format!("{} {}", self.machine, self.clock).as_bytes()),
            time,
            line: line.into(),
            machine: self.machine.into(),
            trees: Some([before, after]),
            // As after a restart, only what is stored is left.
            reading: serde_json::from_str(&serde_json::to_string(&reading).unwrap()).unwrap(),
            is_purged_failure: false,
        });
    }

    fn report(&self, text: &str, check: Option<&str>) -> Judged {
        let said = Said {
            id: Id::of(text.as_bytes()),
            author: Author {
                machine: None,
                actor: "agent".into(),
                session: None,
                time: Time(self.clock),
            },
            source: ClaimSource::Report,
            text: text.into(),
            check: check.map(Into::into),
            folder: String::new(),
        };
        let ledger = self.ledger();
        let tree = || Some(self.tree());
        let judge = Judge::new(
            &ledger,
            &tree,
            Box::new(differences),
            "/repo".as_ref(),
            &self.custom,
        );
        judge.judge(&said).remove(0)
    }
}

fn differences(a: &TreeState, b: &TreeState) -> Vec<RepoPath> {
    let mut paths: Vec<_> = a.changes.keys().chain(b.changes.keys()).cloned().collect();
    paths.retain(|path| a.changes.get(path) != b.changes.get(path));
    paths.sort();
    paths.dedup();
    paths
}
