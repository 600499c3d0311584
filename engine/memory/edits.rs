//! Saving, correcting and forgetting entries.

use std::collections::BTreeSet;

use serde::Serialize;

use super::entries::{label, state_of};
use super::markdown::{Block, Fields, Kind, append, blocks, item, line_end};
use super::outline::{Outline, insert_under};
use super::search::Likeness;
use super::{Entry, JOURNAL, Memory, RECENT, slug};
use crate::clock::Time;
use crate::error::{AtPath as _, ErrorKind, Remedy, Result};
use crate::object::{Id, RepoPath, random_hex};
use crate::text::{MAX_TEXT, plain};

/// A topic named after a type goes on in a new file at this many lines.
pub(super) const TOPIC_LINES: usize = 200;
/// How many near-duplicates a save points out.
const SIMILAR: usize = 3;
const MAX_LABELS: usize = 8 << 10;

/// An entry to save.
#[derive(Default)]
pub struct NewEntry {
    /// Markdown, of at most 64 KiB.
    pub text: String,
    /// Its type, such as `fact` or `decision`.
    pub kind: String,
    /// Letters, digits and dashes, like the type.
    pub tags: Vec<String>,
    /// The file in `knowledge/`; by default the one named after the type.
    pub topic: Option<String>,
    /// Files and folders whose change makes it stale.
    pub about: Vec<RepoPath>,
}

/// A correction of an entry. What is not set stays as it is.
#[derive(Default)]
pub struct Edit {
    /// Its new text.
    pub text: Option<String>,
    /// Its new type.
    pub kind: Option<String>,
    /// Tags to add.
    pub add_tags: Vec<String>,
    /// Tags to remove.
    pub remove_tags: Vec<String>,
    /// It was checked and is still true, so it is no longer stale.
    pub verified: bool,
    /// Moves it to this topic in `knowledge/`.
    pub topic: Option<String>,
}

/// What a save did.
#[derive(Serialize)]
pub struct Saved {
    /// The new entry, or the one that already said the same.
    #[serde(flatten)]
    pub entry: Entry,
    /// False if an entry already said the same.
    pub created: bool,
    /// Entries that say nearly the same.
    pub similar: Vec<Entry>,
}

fn check_labels(fields: &Fields) -> Result<()> {
    if fields.comment().len() <= MAX_LABELS {
        return Ok(());
    }
    Err(ErrorKind::TooLarge
        .error("the entry's tags and paths are over the limit of 8 KiB")
        .with_hint("Give fewer. A folder stands for all its files."))
}

fn timestamp(time: Time) -> String {
    jiff::Timestamp::from_millisecond(time.0)
        .unwrap_or_default()
        .to_string()
}

impl Memory<'_> {
    fn checked_text(&self, text: &str) -> Result<String> {
        if text.len() > MAX_TEXT {
            return Err(ErrorKind::TooLarge
                .error("the entry is over the limit of 64 KiB")
                .with_remedy(Remedy::AttachRest));
        }
        let text = plain(text)
            .trim()
            .lines()
            .map(str::trim_end)
            .collect::<Vec<_>>()
            .join("\n");
        if text.is_empty() {
            return Err(ErrorKind::Invalid
                .error("the entry is empty")
                .with_hint("Give some text."));
        }
        let clean = self.owner.secrets.redact(&text);
        if clean != text {
            self.owner
                .warnings
                .add("a secret in the entry was redacted");
        }
        Ok(clean)
    }

    fn new_fields(&self, new: &NewEntry) -> Result<Fields> {
        let mut fields = Fields::default();
        fields.set("id", [random_hex::<6>()]);
        fields.set("type", [label(&new.kind)?]);
        fields.set(
            "tags",
            new.tags
                .iter()
                .map(|tag| label(tag))
                .collect::<Result<BTreeSet<_>>>()?,
        );
        fields.set("by", [&self.owner.author.actor]);
        fields.set("date", [timestamp(self.owner.author.time)]);
        for path in &new.about {
            if !path.is_safe() {
                return Err(ErrorKind::Invalid
                    .error("an entry cannot be about the whole repository or its git directory")
                    .with_hint("Name the files or folders that it depends on."));
            }
            path.under(&self.owner.root)
                .symlink_metadata()
                .at(path.to_string())
                .map_err(|error| error.into_kind(ErrorKind::NotFound))?;
        }
        fields.set(
            "about",
            new.about
                .iter()
                .map(|path| format!("{path}@{}", state_of(&self.owner.root, path))),
        );
        Ok(fields)
    }

    /// The file in `knowledge/` for a topic, and what it holds so far.
    fn topic_file(&self, topic: Option<&str>, kind: &str) -> Result<(String, String)> {
        let name = topic.map_or_else(
            || kind.to_owned(),
            |topic| slug(topic.trim_end_matches(".md")),
        );
        if name.is_empty() {
            return Err(ErrorKind::Invalid
                .error("the topic has no letters")
                .with_remedy(Remedy::NameTopic));
        }
        let numbered = |n: usize| {
            if n == 1 {
                format!("knowledge/{name}.md")
            } else {
                format!("knowledge/{name}-{n}.md")
            }
        };
        let mut last = if topic.is_some() {
            1
        } else {
            (2..)
                .take_while(|n| self.files.contains_key(&numbered(*n)))
                .last()
                .unwrap_or(1)
        };
        let mut file = self.read(&numbered(last))?;
        if topic.is_none() && file.lines().count() >= TOPIC_LINES {
            last += 1;
            file = String::new();
        }
        if file.is_empty() {
            let about = if topic.is_some() {
                format!("Notes on {}", name.replace('-', " "))
            } else {
                format!("Entries of type {name}")
            };
            file = format!("---\ndescription: {about}\n---\n\n");
        }
        Ok((numbered(last), file))
    }

    fn add(
        &mut self,
        action: &str,
        (path, mut file): (String, String),
        text: &str,
        fields: &Fields,
    ) -> Result<Entry> {
        let line = item("- ", text, fields, line_end(&file));
        check_labels(fields)?;
        match path.starts_with(JOURNAL) {
            true => append(&mut file, &line),
            false => insert_under(&mut file, &[], Kind::Item, &line),
        }
        let entry = self.written(&path, &file, &line);
        self.write(action, vec![(path, Some(file))])?;
        Ok(entry)
    }

    /// The entry `line`, which has just been put in `file`.
    fn written(&self, path: &str, file: &str, line: &str) -> Entry {
        let line = line.trim_start();
        let raw = file
            .rfind(line)
            .map_or(line, |at| &file[at..at + line.len()]);
        self.entry(
            path,
            &Outline::of(file),
            &Block {
                kind: Kind::Item,
                raw,
            },
        )
    }

    fn add_unless_known(
        &mut self,
        action: &str,
        target: (String, String),
        new: &NewEntry,
    ) -> Result<Saved> {
        let text = self.checked_text(&new.text)?;
        let fields = self.new_fields(new)?;
        let mut likeness = Likeness::of(&text);
        let mut near = 0;
        let is_same = |other: &str| {
            other
                .split_ascii_whitespace()
                .eq(text.split_ascii_whitespace())
        };
        let is_similar = |block: &Block| {
            let other = block.text();
            let is_near = near < SIMILAR && likeness.is_near(&other);
            near += usize::from(is_near);
            is_near || is_same(&other)
        };
        let mut similar = self.select(|path| !path.starts_with(JOURNAL), is_similar)?;
        if let Some(at) = similar.iter().position(|entry| {
            is_same(&entry.text)
                && entry
                    .heading
                    .as_ref()
                    .is_none_or(|heading| !heading.contains(" > ") && entry.file == target.0)
        }) {
            return Ok(Saved {
                entry: similar.swap_remove(at),
                created: false,
                similar: Vec::new(),
            });
        }
        Ok(Saved {
            entry: self.add(action, target, &text, &fields)?,
            created: true,
            similar,
        })
    }

    /// Adds to `MEMORY.md`, which every context loads.
    pub fn remember(&mut self, new: &NewEntry) -> Result<Saved> {
        self.add_unless_known("remember", (RECENT.into(), self.read(RECENT)?), new)
    }

    /// Adds to `knowledge/`, which is searched on demand.
    pub fn save(&mut self, new: &NewEntry) -> Result<Saved> {
        self.add_unless_known(
            "save",
            self.topic_file(new.topic.as_deref(), &label(&new.kind)?)?,
            new,
        )
    }

    /// Adds a note to today's journal file. A note cannot be changed.
    pub fn log(&mut self, text: &str) -> Result<Entry> {
        let fields = self.new_fields(&NewEntry {
            kind: "note".into(),
            ..NewEntry::default()
        })?;
        let path = format!("{JOURNAL}{}.md", self.owner.author.time.date());
        self.add(
            "log",
            (path.clone(), self.read(&path)?),
            &self.checked_text(text)?,
            &fields,
        )
    }

    /// Copies a note into an entry. `new` gives all but the text.
    pub fn promote(&mut self, note: &Entry, new: &NewEntry) -> Result<Entry> {
        if !note.file.starts_with(JOURNAL) {
            return Err(ErrorKind::Invalid
                .error(format!("{} is already an entry", note.id))
                .with_remedy(Remedy::ListNotes));
        }
        let mut fields = self.new_fields(new)?;
        if let Some(earlier) = self
            .select(
                |_| true,
                |block| {
                    block.raw.contains(&note.id) && block.fields().get("from") == Some(&note.id)
                },
            )?
            .pop()
        {
            return Ok(earlier);
        }
        // Two machines that promote one note make one entry.
        fields.set("id", [Id::of(note.id.as_bytes()).short()]);
        fields.set("from", [&note.id]);
        self.add(
            "promote",
            self.topic_file(new.topic.as_deref(), &label(&new.kind)?)?,
            &note.text,
            &fields,
        )
    }

    /// The entry's file with its block replaced, and its twin in a conflict no longer flagged.
    fn replace(&self, entry: &Entry, mut new: impl FnMut(&Block) -> String) -> Result<String> {
        if entry.file.starts_with(JOURNAL) {
            return Err(ErrorKind::Refused
                .error("a journal note cannot be changed")
                .with_remedy(Remedy::PromoteNote(entry.id.clone())));
        }
        let rewrite = |block: &Block| match block.is_entry().then(|| (block.id(), block.fields())) {
            Some((id, _)) if id == entry.id => new(block),
            Some((_, mut fields)) if fields.get("conflict") == Some(&entry.id) => {
                fields.set("conflict", None::<String>);
                block.rewritten(&block.text(), &fields)
            }
            _ => block.raw.into(),
        };
        Ok(blocks(&self.read(&entry.file)?)
            .iter()
            .map(rewrite)
            .collect())
    }

    /// Corrects an entry, which keeps its id.
    pub fn update(&mut self, entry: &Entry, edit: &Edit) -> Result<Entry> {
        let text = edit
            .text
            .as_deref()
            .map_or_else(|| Ok(entry.text.clone()), |text| self.checked_text(text))?;
        let kind = edit
            .kind
            .as_deref()
            .map_or_else(|| Ok(entry.kind.clone()), label)?;
        let labels = |tags: &[String]| {
            tags.iter()
                .map(|tag| label(tag))
                .collect::<Result<BTreeSet<_>>>()
        };
        let added = labels(&edit.add_tags)?;
        let removed = labels(&edit.remove_tags)?;
        let tags: BTreeSet<_> = entry
            .tags
            .iter()
            .chain(&added)
            .filter(|tag| !removed.contains(*tag))
            .collect();
        let mut updated = String::new();
        let file = self.replace(entry, |block| {
            let mut fields = block.fields();
            fields.set("id", [&entry.id]);
            fields.set("type", [&kind]);
            fields.set("tags", tags.iter().copied());
            fields.set("conflict", None::<String>);
            if text != entry.text {
                fields.set("by", [&self.owner.author.actor]);
            }
            if edit.verified || text != entry.text {
                fields.set("verified", [timestamp(self.owner.author.time)]);
                fields.set(
                    "about",
                    entry.about.iter().map(|path| {
                        format!(
                            "{path}@{}",
                            state_of(&self.owner.root, &RepoPath::new(path.as_str()))
                        )
                    }),
                );
            }
            // An item that was typed twice has one id, and becomes one.
            let is_repeat = !updated.is_empty();
            updated = block.rewritten(&text, &fields);
            if is_repeat || edit.topic.is_some() {
                String::new()
            } else {
                updated.clone()
            }
        })?;
        let line = updated;
        check_labels(
            &Block {
                kind: Kind::Item,
                raw: &line,
            }
            .fields(),
        )?;
        let mut writes = vec![(entry.file.clone(), Some(file.clone()))];
        if edit.topic.is_some() {
            let (path, target) = self.topic_file(edit.topic.as_deref(), &kind)?;
            let mut target = if path == entry.file { file } else { target };
            let source = self.read(&entry.file)?;
            let outline = Outline::of(&source);
            let old = blocks(&source)
                .into_iter()
                .find(|block| block.is_entry() && block.id() == entry.id);
            insert_under(
                &mut target,
                old.map_or(&[], |old| outline.over(&old)),
                Kind::Item,
                line.trim_start(),
            );
            writes.push((path, Some(target)));
        }
        let (path, file) = &writes[writes.len() - 1];
        let updated = self.written(path, file.as_deref().unwrap_or_default(), &line);
        self.write("update", writes)?;
        Ok(updated)
    }

    /// Removes an entry. It stays in the history.
    pub fn forget(&mut self, entry: &Entry) -> Result<()> {
        let file = self.replace(entry, |_| String::new())?;
        self.write("forget", vec![(entry.file.clone(), Some(file))])
    }
}
