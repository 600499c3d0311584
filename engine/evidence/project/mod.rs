//! What the repository itself defines: what each task runs, which packages and tests exist, and
//! which of them a runner reaches.
//!
//! This is the only part of evidence that reads the disk. Nothing is read until it is asked for,
//! and nothing is run. Paths lead from the repository's root, with `/`, and the root is `""`.

mod args;
mod formats;
mod literals;
mod packages;
mod paths;
mod reach;
mod source;
mod tasks;
#[cfg(test)]
mod tests;
mod workspaces;

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::path::Path;
use std::rc::Rc;

use serde_json::Value;

pub(crate) use packages::{Language, Package, TestFile};
pub(crate) use paths::{glob, is_within, join};
pub(crate) use reach::{Discovery, Reach};
use source::Source;
#[cfg(test)]
use tasks::UNKNOWN;
pub(crate) use tasks::{Body, Expansion, Step};

use crate::git::Checkout;

/// A simple command, as the shell would start it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Call<'a> {
    /// The program and its arguments, unquoted.
    pub words: &'a [String],
    pub folder: &'a str,
    /// The variables that the command line sets. A later one wins.
    pub env: &'a [(String, String)],
}

impl<'a> Call<'a> {
    fn program(&self) -> &'a str {
        self.words.first().map_or("", |word| paths::name_of(word))
    }

    fn args(&self) -> &'a [String] {
        self.words.get(1..).unwrap_or_default()
    }

    fn variable(&self, name: &str) -> Option<&'a str> {
        let found = self.env.iter().rfind(|(key, _)| key == name);
        found.map(|(_, value)| value.as_str())
    }
}

/// A repository's definitions. Make one for each command line: it keeps what it has read, and
/// has one budget for all its expansions.
pub(crate) struct Project {
    source: Box<dyn Source>,
    texts: RefCell<HashMap<String, Option<Rc<str>>>>,
    documents: RefCell<HashMap<String, Rc<Value>>>,
    files: OnceCell<Vec<String>>,
    packages: OnceCell<Vec<Package>>,
    tests: OnceCell<Vec<TestFile>>,
    budget: tasks::Budget,
}

impl Project {
    /// The project in a checkout, as its files are now.
    pub(crate) fn on_disk(checkout: &Checkout) -> Self {
        Self::new(Box::new(source::Disk(checkout.clone())))
    }

    /// A project of these paths and texts, whose root is `/repo`.
    #[cfg(test)]
    pub(crate) fn in_memory(files: &[(&str, &str)]) -> Self {
        Self::new(Box::new(source::Memory::new(files)))
    }

    fn new(source: Box<dyn Source>) -> Self {
        Self {
            source,
            texts: RefCell::default(),
            documents: RefCell::default(),
            files: OnceCell::new(),
            packages: OnceCell::new(),
            tests: OnceCell::new(),
            budget: tasks::Budget::default(),
        }
    }

    /// The path that `word` names from `folder`. `None` if it lies outside the checkout or
    /// depends on the shell's state.
    pub(crate) fn resolve(&self, folder: &str, word: &str) -> Option<String> {
        if word.contains(['$', '`']) || word.starts_with('~') {
            return None;
        }
        if word.starts_with('/') {
            return join("", &self.source.relative(Path::new(word))?);
        }
        join(folder, word)
    }

    /// The absolute form of a path, which [`Self::resolve`] turns back.
    pub(crate) fn absolute(&self, path: &str) -> String {
        let absolute = format!("{}/{path}", self.source.root().display());
        absolute.trim_end_matches('/').to_owned()
    }

    /// Whether a file is there, ignored or not.
    pub(crate) fn is_file(&self, path: &str) -> bool {
        self.source.is_file(path)
    }

    /// Whether a folder is there, ignored or not.
    pub(crate) fn is_folder(&self, path: &str) -> bool {
        self.source.is_folder(path)
    }

    /// The sorted paths that git tracks or would track. One that was deleted may be among them.
    pub(crate) fn files(&self) -> &[String] {
        self.files.get_or_init(|| self.source.files())
    }

    /// The paths of [`Self::files`] below a folder.
    fn files_in(&self, folder: &str) -> &[String] {
        let files = self.files();
        if folder.is_empty() {
            return files;
        }
        let prefix = format!("{folder}/");
        let start = files.partition_point(|path| *path < prefix);
        let count = files[start..].partition_point(|path| path.starts_with(&prefix));
        &files[start..start + count]
    }

    /// A file's text, with `\n` for line ends. `None` if it is missing or too large.
    pub(crate) fn read(&self, path: &str) -> Option<Rc<str>> {
        if let Some(text) = self.texts.borrow().get(path) {
            return text.clone();
        }
        let bytes = self.source.read(path);
        let text = bytes.map(|bytes| Rc::from(crate::disk::decode(&bytes).replace("\r\n", "\n")));
        self.texts.borrow_mut().insert(path.into(), text.clone());
        text
    }

    /// A file parsed as its name says. Null if it is missing or malformed.
    fn document(&self, path: &str) -> Rc<Value> {
        if let Some(document) = self.documents.borrow().get(path) {
            return document.clone();
        }
        let parsed = self.read(path).and_then(|text| formats::parse(path, &text));
        let document = Rc::new(parsed.unwrap_or_default());
        self.documents
            .borrow_mut()
            .insert(path.into(), document.clone());
        document
    }

    fn is_malformed(&self, path: &str) -> bool {
        self.document(path).is_null() && self.is_file(path)
    }

    fn document_in(&self, folder: &str, name: &str) -> Rc<Value> {
        self.document(&paths::child(folder, name))
    }

    /// The first of the files that `folder` holds.
    fn first_in(&self, folder: &str, names: &[&str]) -> Option<String> {
        let mut paths = names.iter().map(|name| paths::child(folder, name));
        paths.find(|path| self.is_file(path))
    }

    /// The first of the files in the nearest folder, from `folder` upwards, that holds one.
    fn nearest(&self, folder: &str, names: &[&str]) -> Option<String> {
        paths::ancestors(folder).find_map(|folder| self.first_in(folder, names))
    }
}
