//! Upkeep: what has grown too large, too old or double, and uniting the agents' notes.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use serde::Serialize;

use super::edits::TOPIC_LINES;
use super::markdown::{Block, Fields, Kind, blocks, front_matter, item, line_end};
use super::outline::{Heading, Outline, insert_under, opens_section};
use super::resident::{budget, is_over_budget, usage};
use super::search::{are_near, word_set};
use super::{Entry, Memory, RECENT};
use crate::clock::{DAY, Time};
use crate::error::Result;
use crate::text::one_line;

/// Something in memory that needs attention.
#[derive(Serialize)]
pub struct Remark {
    /// `over_budget`, `old`, `unreviewed`, `long`, `stale`, `conflict` or `duplicate`.
    pub(crate) kind: &'static str,
    pub(crate) file: String,
    pub(crate) id: Option<String>,
    /// What is wrong.
    pub message: String,
    /// The command that mends it.
    pub command: String,
}

/// What uniting the agents' notes adds.
#[derive(Serialize)]
pub struct Distilled {
    pub(crate) applied: bool,
    /// How many notes are new.
    pub entries: usize,
    /// The change to `knowledge/distilled.md`, as a patch.
    pub diff: String,
}

impl Memory<'_> {
    /// What is over budget, old, stale or doubled, each with the command that mends it.
    pub fn review(&self) -> Result<Vec<Remark>> {
        let now = self.owner.author.time;
        let entries = self.entries()?;
        let mut by_file = HashMap::<&String, Vec<&Entry>>::new();
        for entry in &entries {
            by_file.entry(&entry.file).or_default().push(entry);
        }
        let mut remarks = Vec::new();
        for path in self
            .files
            .keys()
            .filter(|path| !path.starts_with(super::JOURNAL))
        {
            let own = by_file.remove(path).unwrap_or_default();
            remarks.extend(remarks_on_file(path, &self.read(path)?, &own, now));
        }
        let doubles = near_duplicates(&entries);
        for (index, entry) in entries.iter().enumerate() {
            let double = doubles.get(&index).map(|other| &entries[*other]);
            remarks.extend(remarks_on_entry(entry, double, now));
        }
        if self.owner.scope == "global" {
            for remark in &mut remarks {
                remark.command += " --global";
            }
        }
        Ok(remarks)
    }

    /// Proposes one copy of each of the agents' notes for `knowledge/`. Their own files stay as they are.
    pub fn distill(&mut self, apply: bool) -> Result<Distilled> {
        let path = String::from("knowledge/distilled.md");
        let old = self.read("knowledge/distilled.md")?;
        let words = |text: &str| {
            text.split_whitespace()
                .map(word_set)
                .filter(|word| !word.is_empty())
                .collect::<Vec<_>>()
        };
        let id_of =
            |text: &str| crate::object::Id::of(format!("distilled {text}").as_bytes()).short();
        let earlier = self.ever_added_by("distill")?;
        let mut known = HashSet::new();
        for path in self
            .files
            .keys()
            .filter(|path| path.starts_with("knowledge/"))
        {
            let file = self.read(path)?;
            let outline = Outline::of(&file);
            known.extend(
                blocks(&file)
                    .iter()
                    .filter(|block| block.is_entry())
                    .map(|block| (below_title(&outline, block), words(&block.text()))),
            );
        }
        let mut notes = Vec::<(String, Vec<Heading>, BTreeSet<&str>)>::new();
        let mut places = HashMap::new();
        for source in self.files.keys().filter(|path| path.starts_with("agents/")) {
            let agent = source.trim_start_matches("agents/").trim_end_matches(".md");
            let file = self.read(source)?;
            let outline = Outline::of(&file);
            for block in blocks(&file)
                .into_iter()
                .filter(|block| block.is_entry() && !opens_section(block))
            {
                // Only the same words in the same order are the same note: a near match may differ in just what matters.
                let said = (below_title(&outline, &block), words(&block.text()));
                if !known.contains(&said) {
                    let place = *places.entry(said).or_insert_with_key(|(headings, _)| {
                        notes.push((block.text().into_owned(), headings.clone(), BTreeSet::new()));
                        notes.len() - 1
                    });
                    notes[place].2.insert(agent);
                }
            }
        }
        notes.retain(|(text, ..)| !earlier.contains(&id_of(text)));
        let mut new = if old.is_empty() && !notes.is_empty() {
            "---\ndescription: What the agents noted, united\n---\n\n".into()
        } else {
            old.clone()
        };
        let count = notes.len();
        let end = line_end(&new);
        let mut sections: Vec<(Vec<Heading>, String)> = Vec::new();
        for (text, headings, agents) in notes {
            let mut fields = Fields::default();
            fields.set("id", [id_of(&text)]);
            fields.set("by", [Vec::from_iter(agents).join("+")]);
            fields.set("date", [self.owner.author.time.date()]);
            let line = item("- ", &text, &fields, end);
            match sections.last_mut().filter(|(last, _)| *last == headings) {
                Some((_, lines)) => *lines += &line,
                None => sections.push((headings, line)),
            }
        }
        for (headings, lines) in sections {
            insert_under(&mut new, &headings, Kind::Item, &lines);
        }
        let mut diff = Vec::new();
        if count > 0 {
            diff.extend(format!("--- a/{path}\n+++ b/{path}\n").bytes());
            crate::work::write_hunks(&mut diff, old.as_bytes(), new.as_bytes());
            if apply {
                self.write("distill", vec![(path, Some(new))])?;
            }
        }
        Ok(Distilled {
            applied: apply,
            entries: count,
            diff: String::from_utf8_lossy(&diff).into_owned(),
        })
    }
}

/// The title of an agent's file names the agent.
fn below_title(outline: &Outline, block: &Block) -> Vec<Heading> {
    outline
        .over(block)
        .iter()
        .skip(outline.title().len())
        .cloned()
        .collect()
}

fn last_seen(entry: &Entry) -> Option<Time> {
    entry.verified.max(entry.time)
}

/// `entries` are the file's, newest first.
fn remarks_on_file(path: &str, file: &str, entries: &[&Entry], now: Time) -> Vec<Remark> {
    let oldest = entries.last().map_or("ID", |entry| &entry.id);
    let remark = |kind, message, flags: &str| Remark {
        kind,
        file: path.into(),
        id: None,
        message,
        command: format!("nests memory update {oldest} {flags}"),
    };
    let mut remarks = Vec::new();
    let (bytes, lines) = usage(file);
    let is_topic = budget(path).is_none();
    if is_over_budget(path, file) {
        let message = format!("{path} is over its budget, with {lines} lines and {bytes} bytes");
        remarks.push(remark("over_budget", message, "--topic NAME"));
    } else if is_topic && lines > TOPIC_LINES {
        let message = format!("{path} has {lines} lines, over {TOPIC_LINES}");
        remarks.push(remark("long", message, "--topic NAME"));
    }
    let dated = ["reviewed", "updated"]
        .iter()
        .filter_map(|name| Time::from_date(&front_matter(file, name)?));
    let reviewed = entries
        .iter()
        .filter_map(|entry| last_seen(entry))
        .chain(dated)
        .max();
    if let Some(time) = reviewed.filter(|time| is_topic && now.since(*time) > 91 * DAY) {
        let message = format!("{path} was last reviewed {}", time.ago(now));
        remarks.push(remark("unreviewed", message, "--verified"));
    }
    remarks
}

/// `double` is an older entry that says nearly the same.
fn remarks_on_entry(entry: &Entry, double: Option<&Entry>, now: Time) -> Vec<Remark> {
    let id = &entry.id;
    let remark = |kind, message: String, command: &str| Remark {
        kind,
        file: entry.file.clone(),
        id: Some(id.clone()),
        message: format!("{:?} {message}", one_line(&entry.headed_text(), 80)),
        command: command.into(),
    };
    let verify = format!("nests memory update {id} --verified");
    let forget = format!("nests memory forget {id} --force");
    let mut remarks = Vec::new();
    if entry.stale {
        let message = format!("is stale: {} changed", entry.about.join(", "));
        remarks.push(remark("stale", message, &verify));
    }
    if let Some(time) =
        last_seen(entry).filter(|time| entry.file == RECENT && now.since(*time) > 14 * DAY)
    {
        let command = format!("nests memory update {id} --topic {}", entry.kind);
        remarks.push(remark(
            "old",
            format!("is from {}", time.ago(now)),
            &command,
        ));
    }
    if let Some(other) = &entry.conflict {
        remarks.push(remark(
            "conflict",
            format!("is in conflict with {other}"),
            &forget,
        ));
    } else if let Some(other) = double {
        // Forgetting an item that was typed twice would remove both.
        let is_typed_twice = other.id == *id && other.file == entry.file;
        let command = if is_typed_twice { &verify } else { &forget };
        remarks.push(remark(
            "duplicate",
            format!("nearly duplicates {}", other.id),
            command,
        ));
    }
    remarks
}

/// For each entry that nearly repeats an older one, that one. Only entries that share one of their
/// rarest words are compared, so the work stays near linear.
fn near_duplicates(entries: &[Entry]) -> BTreeMap<usize, usize> {
    let all: Vec<_> = entries.iter().map(|entry| word_set(&entry.text)).collect();
    let mut holders = HashMap::<&str, Vec<usize>>::new();
    for (index, words) in all.iter().enumerate() {
        words
            .iter()
            .for_each(|word| holders.entry(word).or_default().push(index));
    }
    let twin = |(index, words): (usize, &BTreeSet<String>)| {
        let mut lists: Vec<_> = words.iter().map(|word| &holders[word.as_str()]).collect();
        lists.sort_by_key(|list| list.len());
        let older = lists
            .iter()
            .take(lists.len() * 3 / 10 + 1)
            .flat_map(|list| {
                list[list.partition_point(|other| *other <= index)..]
                    .iter()
                    .take(20)
            });
        older
            .copied()
            .find(|other| are_near(words, &all[*other]))
            .map(|other| (index, other))
    };
    all.iter().enumerate().filter_map(twin).collect()
}
