//! The part of memory that every context loads, and the budgets that keep it small.

use serde::Serialize;

use super::markdown::{Block, Kind, blocks, front_matter, marker};
use super::outline::{Outline, opens_section};
use super::{Entry, JOURNAL, MAX_FILE, Memory, RECENT, RULES, USER, slug};
use crate::clock::Time;
use crate::error::{ErrorKind, Remedy, Result};
use crate::object::View;
use crate::store::Objects;
use crate::text::{count, one_line};

const TOPICS: usize = 12;

#[derive(Default, Serialize)]
pub(crate) struct Resident {
    pub(crate) rules: Vec<ResidentFile>,
    pub(crate) files: Vec<ResidentFile>,
    /// Entries of those that bear on the task or on the changed files.
    pub(crate) relevant: Vec<Entry>,
    /// A bounded index of the files that are not loaded.
    pub(crate) topics: Vec<Topic>,
}

#[derive(Serialize)]
pub(crate) struct ResidentFile {
    pub(crate) title: String,
    /// Whole blocks, each entry with who said it and when.
    pub(crate) lines: Vec<String>,
}

#[derive(Serialize)]
pub(crate) struct Topic {
    pub(crate) path: String,
    pub(crate) summary: String,
}

/// The most bytes and lines of text, without the comments, that a file may hold.
pub(super) fn budget(path: &str) -> Option<(usize, usize)> {
    match path {
        RULES => Some((4096, usize::MAX)),
        RECENT => Some((4096, 80)),
        _ if path == USER || path.starts_with("agents/") => Some((2048, usize::MAX)),
        _ => None,
    }
}

pub(super) fn usage(file: &str) -> (usize, usize) {
    let text: String = blocks(file)
        .iter()
        .filter(|block| block.kind != Kind::FrontMatter)
        .map(Block::without_comment)
        .collect();
    (text.replace('\r', "").len(), text.lines().count())
}

pub(super) fn is_over_budget(path: &str, file: &str) -> bool {
    budget(path).is_some_and(|(bytes, lines)| usage(file).0 > bytes || usage(file).1 > lines)
}

pub(super) fn check_budget(path: &str, old: &str, new: &str) -> Result<()> {
    if new.len() > MAX_FILE {
        return Err(ErrorKind::TooLarge
            .error(format!("{path} would be over 8 MiB"))
            .with_hint("Split it into topics."));
    }
    let Some((bytes, lines)) =
        budget(path).filter(|_| is_over_budget(path, new) && usage(new).0 > usage(old).0)
    else {
        return Ok(());
    };
    let entries = blocks(old).into_iter().filter(Block::is_entry).take(3);
    let oldest: Vec<_> = entries
        .map(|block| format!("{} ({:?})", block.id(), one_line(&block.text(), 40)))
        .collect();
    let limit = if lines == usize::MAX {
        format!("{bytes} bytes")
    } else {
        format!("{lines} lines and {bytes} bytes")
    };
    let error = ErrorKind::TooLarge.error(format!("{path} would be over its budget of {limit}"));
    Err(error.with_remedy(Remedy::MakeRoom(oldest)))
}

impl Entry {
    /// "claude-a7k2, 3 days ago, stale: src/db.rs changed".
    pub fn provenance(&self, now: Time) -> String {
        let mut notes = vec![self.actor.clone()];
        notes.extend(self.time.map(|time| time.ago(now)));
        notes.extend(
            self.verified
                .map(|time| format!("verified {}", time.ago(now))),
        );
        if self.stale {
            notes.push(format!("stale: {} changed", self.about.join(", ")));
        }
        notes.extend(
            self.conflict
                .as_ref()
                .map(|other| format!("conflict with {other}")),
        );
        notes.join(", ")
    }
}

/// A hand edit past the budget is kept, but no more than the budget is loaded.
fn load(
    path: &str,
    title: String,
    file: &str,
    annotate: &dyn Fn(&Outline, &Block) -> Option<String>,
) -> Option<ResidentFile> {
    let (mut room, most_lines) = budget(path).unwrap_or_default();
    let mut lines = Vec::new();
    let all = blocks(file);
    let outline = Outline::of(file);
    let mut shown = all.iter().filter(|block| {
        let is_heading = block.kind == Kind::Other && opens_section(block);
        let is_unseen = block.kind == Kind::FrontMatter
            || block.raw.trim().is_empty()
            || block.raw.starts_with("<!--");
        !is_heading && !is_unseen
    });
    while let Some(block) = shown.next() {
        let text = block.without_comment().trim_end().replace('\r', "");
        let Some(left) = room
            .checked_sub(text.len())
            .filter(|_| lines.len() < most_lines)
        else {
            lines.push(format!(
                "({} over the budget: nests memory review)",
                count(1 + shown.count(), "item")
            ));
            break;
        };
        room = left;
        // With each entry, since the context may have room for some of them only.
        let text = match outline.heading(block) {
            Some(heading) => {
                let (marker, rest) = text.split_at(marker(&text).unwrap_or(0));
                format!("{marker}[{heading}] {rest}")
            }
            None => text,
        };
        lines.push(
            annotate(&outline, block)
                .filter(|_| block.has_comment())
                .map_or(text.clone(), |note| format!("{text} ({note})")),
        );
    }
    (!lines.is_empty()).then_some(ResidentFile { title, lines })
}

impl Resident {
    pub(crate) fn of_view(objects: &Objects, view: &View) -> Result<Self> {
        let file = |path: &str, title: &str| {
            let text = view
                .memory
                .get(path)
                .map(|text| objects.unpurged_text(*text))
                .transpose()?
                .flatten()
                .unwrap_or_default();
            Ok::<_, crate::Error>(
                load(path, title.into(), &text, &|_, block| {
                    block.fields().get("by").map(Into::into)
                })
                .into_iter()
                .collect(),
            )
        };
        Ok(Self {
            rules: file(RULES, "Rules, as written in the project's memory")?,
            files: file(RECENT, "What was noted in the project's memory")?,
            topics: Vec::new(),
            relevant: Vec::new(),
        })
    }

    pub(crate) fn extend(&mut self, other: Self) {
        self.rules.extend(other.rules);
        self.files.extend(other.files);
        self.topics.extend(other.topics);
    }
}

impl Memory<'_> {
    pub(crate) fn has_history(&self) -> bool {
        !self.objects.store.root().memory.is_empty()
    }

    pub(crate) fn resident(&self) -> Result<Resident> {
        let scope = self.owner.scope;
        let now = self.owner.author.time;
        // `memory.md` will do, but gives way to the file that commands write, and is then a topic.
        let named = |wanted: &str| {
            self.files
                .keys()
                .filter(|path| path.eq_ignore_ascii_case(wanted))
                .max_by_key(|path| *path == wanted)
        };
        let file = |path: &str, title: &str| {
            let text = named(path)
                .map(|path| self.read(path))
                .transpose()?
                .unwrap_or_default();
            let title = format!("{title} ({scope} memory, {path})");
            Ok::<_, crate::Error>(load(path, title, &text, &|outline, block| {
                Some(self.entry(path, outline, block).provenance(now))
            }))
        };
        let own = format!("agents/{}.md", slug(&self.owner.author.actor));
        let files = [
            file(USER, "What was noted of the user")?,
            file(RECENT, "What was noted")?,
            file(&own, "Your own notes")?,
        ];
        let loaded = [RULES, USER, RECENT].map(named);
        let is_loaded = |path: &String| {
            loaded.contains(&Some(path)) || path.starts_with("agents/") || path.starts_with(JOURNAL)
        };

        // `fact-2.md` continues `fact.md`, so they are one topic, described by the last.
        let mut topics = std::collections::BTreeMap::<&str, Vec<(usize, &String)>>::new();
        for path in self.files.keys().filter(|path| !is_loaded(path)) {
            let stem = path.trim_end_matches(".md");
            let numbered = stem
                .rsplit_once('-')
                .and_then(|(name, n)| Some((name, n.parse().ok()?)));
            let (name, number) = numbered
                .filter(|(name, _)| self.files.contains_key(&format!("{name}.md")))
                .unwrap_or((stem, 1));
            topics.entry(name).or_default().push((number, path));
        }
        let mut index = Vec::new();
        for (_, path) in topics
            .values()
            .take(TOPICS)
            .filter_map(|parts| parts.iter().max())
        {
            index.push(Topic {
                path: if scope == "project" {
                    (*path).clone()
                } else {
                    format!("{scope}: {path}")
                },
                summary: self.summary(path)?,
            });
        }
        if topics.len() > TOPICS {
            let rest: Vec<_> = topics
                .keys()
                .skip(TOPICS)
                .map(|name| name.trim_start_matches("knowledge/"))
                .collect();
            index.push(Topic {
                path: "more".into(),
                summary: crate::text::some_of(&rest, 12),
            });
        }
        Ok(Resident {
            rules: file(RULES, "Rules, as written")?.into_iter().collect(),
            files: files.into_iter().flatten().collect(),
            topics: index,
            relevant: Vec::new(),
        })
    }

    /// A topic's description, what in it is stale, and its newest entry.
    fn summary(&self, path: &str) -> Result<String> {
        const END: usize = 8 << 10;
        let file = self.read(path)?;
        let first_line = || {
            file.lines()
                .map(|line| line.trim_start_matches(['\u{feff}', '#', ' ']))
                .find(|line| !line.trim().is_empty() && !line.contains("<!--"))
                .map(Into::into)
        };
        let mut summary = one_line(
            &front_matter(&file, "description")
                .or_else(first_line)
                .unwrap_or_default(),
            120,
        );
        let outline = Outline::of(&file);
        let about_files = if file.contains(" about=") {
            blocks(&file)
        } else {
            Vec::new()
        };
        let stale = about_files
            .iter()
            .filter(|block| block.raw.contains(" about="))
            .rev()
            .take(50)
            .filter(|block| self.entry(path, &outline, block).stale)
            .count();
        if stale > 0 {
            summary += &format!(" ({stale} stale)");
        }
        let end = &file[file.ceil_char_boundary(file.len().saturating_sub(END))..];
        let last = blocks(end)
            .into_iter()
            .rfind(|block| block.kind == Kind::Item);
        let said = |block: Block| {
            let entry = self.entry(path, &outline, &block);
            format!(
                "; last: {} ({})",
                one_line(
                    &entry.headed_text(),
                    90 + entry.heading.as_ref().map_or(0, String::len)
                ),
                one_line(&entry.provenance(self.owner.author.time), 100)
            )
        };
        Ok(summary + &last.map(said).unwrap_or_default())
    }
}
