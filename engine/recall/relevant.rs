//! The few entries of memory that the context lists unasked.

use std::collections::BTreeSet;

use super::rank::{Ranked, rank};
use super::sources::path_term;
use super::{Kind, MAX_TERMS, terms, with_shelves};
use crate::error::Result;
use crate::memory::{Entry, Memory};
use crate::object::RepoPath;
use crate::workspace::Workspace;

const MAX_ENTRIES: usize = 6;
const MAX_PATHS: usize = 200;
/// Of the task, the start says what it is about.
const MAX_TASK: usize = 600;
/// An entry must score this share of the best one.
const NEAR_BEST: f64 = 0.4;

/// Those that are about a changed file, and then those that share words with `task` or with the files' names.
pub(crate) fn relevant_memory(
    workspace: &Workspace,
    task: &[&str],
    changed: &[&RepoPath],
) -> Result<Vec<Entry>> {
    let changed = &changed[..changed.len().min(MAX_PATHS)];
    let places: BTreeSet<String> = changed
        .iter()
        .flat_map(|path| path.folders().chain([(*path).clone()]))
        .map(|path| path_term(&path.to_string()))
        .collect();
    let starts = task
        .iter()
        .map(|text| text[..text.floor_char_boundary(MAX_TASK)].to_owned());
    let names = changed.iter().map(|path| {
        String::from_utf8_lossy(path.file_name())
            .split('.')
            .next()
            .unwrap_or_default()
            .to_owned()
    });
    let mut words = terms::of_question(&starts.chain(names).collect::<Vec<_>>().join(" "));
    words.truncate(MAX_TERMS);
    if words.is_empty() && places.is_empty() {
        return Ok(Vec::new());
    }
    with_shelves(workspace, None, |shelves| {
        let indexes: Vec<_> = shelves.iter().map(|shelf| &shelf.index).collect();
        let is_topic = |found: &Ranked| {
            found
                .row
                .source
                .split_once('/')
                .is_some_and(|(_, path)| Memory::is_topic(path))
        };
        let mut about = rank(
            &indexes,
            &Vec::from_iter(places),
            Some(Kind::Memory),
            MAX_ENTRIES,
        )?;
        about.retain(is_topic);
        let mut alike = rank(&indexes, &words, Some(Kind::Memory), MAX_ENTRIES)?;
        // One shared word is chance, unless the task has hardly any others.
        alike.retain(|found| is_topic(found) && found.terms >= words.len().div_ceil(4).min(2));
        let best = alike.first().map_or(0.0, |found| found.score);
        alike.retain(|found| found.score >= NEAR_BEST * best);
        let mut entries: Vec<Entry> = Vec::new();
        for found in about.iter().chain(&alike) {
            if entries.len() < MAX_ENTRIES && entries.iter().all(|known| known.id != found.row.id) {
                entries.extend(shelves[found.index].entry(&found.row)?);
            }
        }
        Ok(entries)
    })
}
