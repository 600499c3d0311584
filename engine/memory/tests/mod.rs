//! Memory in a real checkout. Every call opens it afresh, as a command does.

mod editable;
mod entries;
mod growth;
mod headings;
mod import;
mod machines;
mod tool;

use super::{Edit, Entry, Filter, Memory, NewEntry, Scope, Scopes, Which};
use crate::error::Result;
use crate::testing::Machine;

const RECENT: &str = ".nests/memory/MEMORY.md";

fn fact(text: &str) -> NewEntry {
    NewEntry {
        text: text.into(),
        kind: "fact".into(),
        ..NewEntry::default()
    }
}

fn texts(entries: &[Entry]) -> Vec<&str> {
    entries.iter().map(|entry| entry.text.as_str()).collect()
}

fn new_text(text: &str) -> Edit {
    Edit {
        text: Some(text.into()),
        ..Edit::default()
    }
}

fn to_topic(topic: &str) -> Edit {
    Edit {
        topic: Some(topic.into()),
        ..Edit::default()
    }
}

impl Machine {
    fn scopes(&self, which: Which) -> Scopes {
        Scopes::open(which, &self.home, &self.caller, || {
            self.open().map(Into::into)
        })
        .unwrap()
    }

    fn try_memory<T>(&self, operation: impl FnOnce(&mut Memory) -> Result<T>) -> Result<T> {
        operation(&mut self.nest().memory(Scope::Project)?)
    }

    #[track_caller]
    fn memory<T>(&self, operation: impl FnOnce(&mut Memory) -> Result<T>) -> T {
        self.try_memory(operation).unwrap()
    }

    /// Returns the entry's id.
    #[track_caller]
    fn save(&self, text: &str) -> String {
        self.memory(|memory| memory.save(&fact(text))).entry.id
    }

    /// Returns the entry's id.
    #[track_caller]
    fn remember(&self, text: &str) -> String {
        self.memory(|memory| memory.remember(&fact(text))).entry.id
    }

    fn show(&self, id: &str) -> Entry {
        self.scopes(Which::Any)
            .with_entry(id, |_, entry| Ok(entry))
            .unwrap()
    }

    #[track_caller]
    fn update(&self, id: &str, edit: &Edit) -> Entry {
        self.memory(|memory| memory.update(&memory.find(id)?.unwrap(), edit))
    }

    #[track_caller]
    fn forget(&self, id: &str) {
        self.memory(|memory| memory.forget(&memory.find(id)?.unwrap()));
    }

    /// Takes back the newest change, or with `entry`, the newest change to that.
    fn revert_newest(&self, entry: Option<&str>) {
        let scopes = self.scopes(Which::Any);
        let newest = scopes.history(entry, 1).unwrap().remove(0);
        scopes.revert(&newest.id.to_string()).unwrap();
    }

    fn search(&self, words: &str) -> Vec<Entry> {
        self.scopes(Which::Any)
            .search(words, &Filter::default(), 500)
            .unwrap()
    }

    fn found(&self, words: &str) -> Vec<String> {
        self.search(words)
            .into_iter()
            .map(|entry| entry.text)
            .collect()
    }

    /// Newest first.
    fn entries(&self) -> Vec<Entry> {
        self.scopes(Which::Any)
            .newest(Vec::new(), usize::MAX, usize::MAX)
            .unwrap()
    }

    fn changes(&self) -> usize {
        self.scopes(Which::Any)
            .history(None, usize::MAX)
            .unwrap()
            .len()
    }

    /// The kinds of the review's remarks, in order of the alphabet.
    fn remarks(&self) -> Vec<&'static str> {
        let remarks = self.memory(|memory| memory.review());
        let mut kinds: Vec<_> = remarks.iter().map(|remark| remark.kind).collect();
        kinds.sort_unstable();
        kinds
    }

    fn context_text(&self) -> String {
        self.nest()
            .context(None)
            .unwrap()
            .render(Default::default(), None)
    }
}

#[track_caller]
fn assert_holds(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}
