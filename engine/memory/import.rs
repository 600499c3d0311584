//! Taking in memory from other tools. Importing again adds only what is new, and what does not fit a
//! budget goes to `knowledge/`.

use std::collections::{BTreeMap, HashSet};
use std::ffi::OsStr;
use std::path::Path;

use serde::Serialize;

use super::entries::label;
use super::markdown::{Block, Fields, Kind, append_block, blocks, front_block, front_matter};
use super::outline::{Heading, Outline, insert_under, opens_section};
use super::resident::{budget, is_over_budget};
use super::typed::typed;
use super::{MAX_FILE, Memory, RECENT, RULES, USER, slug};
use crate::clock::Time;
use crate::disk;
use crate::error::{AtPath as _, ErrorKind, Result};
use crate::object::RepoPath;

/// What an import did.
#[derive(Default, Serialize)]
pub struct Imported {
    /// `nestwork` or `markdown`.
    pub(crate) layout: &'static str,
    /// One for each source and the file that it went to.
    pub taken: Vec<TakenIn>,
    /// The sources that added nothing.
    pub skipped: Vec<LeftOut>,
}

/// A source that added entries.
#[derive(Serialize)]
pub struct TakenIn {
    /// From the imported folder.
    pub path: String,
    /// The memory file that they went to.
    pub into: String,
    /// How many there were.
    pub entries: usize,
}

/// A source that added nothing.
#[derive(Serialize)]
pub struct LeftOut {
    /// From the imported folder.
    pub path: String,
    /// Why not.
    pub reason: &'static str,
}

fn topic_for(path: &str) -> String {
    let stem = path
        .rsplit_once('.')
        .map_or(path, |(stem, _)| stem)
        .trim_start_matches("knowledge/");
    let name = stem
        .split('/')
        .map(slug)
        .filter(|part| !part.is_empty())
        .collect::<Vec<_>>()
        .join("-");
    format!(
        "knowledge/{}.md",
        if name.is_empty() {
            "imported"
        } else {
            &name[..name.floor_char_boundary(160)]
        }
    )
}

fn nestwork_target(path: &str, text: &str, has_agents: bool) -> Result<String, &'static str> {
    let parts: Vec<_> = path.split('/').collect();
    if parts
        .iter()
        .any(|part| ["outbox", "inbox", "comms", "local", "archive"].contains(part))
    {
        return Err("mail or generated, not memory");
    }
    let is_template = parts.len() == 1
        || ["scripts", "docs", "tests", "schemas"].contains(&parts[0])
        || parts.iter().any(|part| part.starts_with('_'));
    match path {
        _ if is_template || ["projects/nestwork.md", "queen/limits.md"].contains(&path) => {
            Err("part of nestwork's own template")
        }
        "shared/memory.md" if has_agents && text.contains("> Last compiled:") => {
            Err("compiled from the agents' files, which are taken instead")
        }
        "queen/agent-rules.md" => Ok(RULES.into()),
        "shared/resident.md" => Ok(RECENT.into()),
        _ => Ok(topic_for(path)),
    }
}

/// The text without what its tool generated.
fn without_generated(text: &str) -> String {
    let begin = "<!-- nestwork:topic-index:begin -->";
    let end = "<!-- nestwork:topic-index:end -->";
    let text = text
        .split_once(begin)
        .and_then(|(before, rest)| Some([before, rest.split_once(end)?.1].concat()))
        .unwrap_or(text.into());
    text.replace("\r\n", "\n")
}

/// The source's front matter, with a description if it has none.
fn described(source: &str, text: &str) -> String {
    let front = front_block(text)
        .split_once('\n')
        .map_or("---", |(_, rest)| rest.trim_end());
    match front_matter(text, "description") {
        Some(_) => format!("---\n{front}\n"),
        None => format!(
            "---\ndescription: Imported from {}\n{front}\n",
            crate::text::one_line(source, 200)
        ),
    }
}

/// What a file's front matter says of its entries. The day of the import would make old notes look new.
fn provenance(text: &str) -> Fields {
    let mut fields = Fields::default();
    fields.set(
        "type",
        front_matter(text, "type").and_then(|kind| label(&kind).ok()),
    );
    fields.set("by", ["import"]);
    fields.set(
        "date",
        front_matter(text, "updated")
            .and_then(|date| Time::from_date(&date))
            .map(|time| time.date()),
    );
    fields
}

#[derive(Default)]
struct Run {
    headings: Vec<Heading>,
    /// Of its first block.
    kind: Option<Kind>,
    text: String,
}

impl Run {
    fn place_in(&mut self, file: &mut String) {
        if let Some(kind) = self.kind.take() {
            insert_under(file, &self.headings, kind, &std::mem::take(&mut self.text));
        }
    }
}

impl Imported {
    fn skip(&mut self, path: String, reason: &'static str) {
        self.skipped.push(LeftOut { path, reason });
    }
}

fn is_nestwork(source: &Path) -> Result<bool> {
    let marker = disk::read(&source.join("AGENTS.md"))?.unwrap_or_default();
    Ok(disk::decode(&marker).contains("<!-- protocol-version:"))
}

/// The path and text of each Markdown file that `source` stands for. A MEMORY.md brings the
/// `knowledge/` beside it.
fn read_sources(source: &Path, report: &mut Imported) -> Result<Vec<(String, String)>> {
    let folder = if source.is_file() {
        disk::parent(source)
    } else {
        source
    };
    let is_index = source.is_file()
        && source
            .file_name()
            .is_some_and(|name| name.eq_ignore_ascii_case(RECENT));
    let is_chosen = |path: &Path| {
        source.is_dir()
            || path == source
            || (is_index && path.starts_with(folder.join("knowledge")))
    };
    let is_hidden =
        |name: &OsStr| name == "node_modules" || name.as_encoded_bytes().starts_with(b".");
    let walk = walkdir::WalkDir::new(folder)
        .max_depth(8)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(|entry| {
            entry.depth() == 0 || (is_chosen(entry.path()) && !is_hidden(entry.file_name()))
        });
    let mut sources = Vec::new();
    for entry in walk {
        let entry = entry.map_err(std::io::Error::from).at(folder)?;
        let file = entry.path();
        let path = RepoPath::from_relative(file.strip_prefix(folder).unwrap_or(file)).to_string();
        if entry.file_type().is_dir() || !(path.to_lowercase().ends_with(".md") || file == source) {
            continue;
        }
        let is_small = entry
            .metadata()
            .is_ok_and(|meta| meta.len() <= MAX_FILE as u64);
        if !entry.file_type().is_file() || !is_small {
            report.skip(path, "a link, or over 8 MiB");
            continue;
        }
        let bytes = std::fs::read(file).at(file)?;
        if bytes.starts_with(b"\0GITCRYPT") {
            report.skip(path, "locked by git-crypt; unlock it and import again");
        } else if let Some(text) = typed(&bytes) {
            sources.push((path, without_generated(&text)));
        } else {
            report.skip(path, "not UTF-8 text; save it as UTF-8 and import again");
        }
    }
    if sources.is_empty() {
        let first = report.skipped.first();
        let why = first
            .map(|file| format!(" ({}: {})", file.path, file.reason))
            .unwrap_or_default();
        let error = ErrorKind::NotFound.error(format!(
            "{} holds no Markdown to import{why}",
            source.display()
        ));
        return Err(error.with_hint(
            "Name a nestwork repository, a Claude Code memory folder, or a MEMORY.md.",
        ));
    }
    Ok(sources)
}

fn markdown_target(path: &str) -> String {
    let resident = [RECENT, RULES, USER]
        .into_iter()
        .find(|name| path.eq_ignore_ascii_case(name));
    resident.map_or_else(|| topic_for(path), Into::into)
}

/// False for a file of only headings and placeholders.
fn says_something(text: &str, is_nestwork: bool) -> bool {
    blocks(text).iter().any(|block| {
        let is_placeholder =
            block.raw.starts_with("_No ") || (is_nestwork && block.raw.starts_with('>'));
        block.is_entry() && !is_placeholder
    })
}

impl Memory<'_> {
    /// Takes in a nestwork repository, a folder of Markdown files or one file, as one change.
    pub fn import(&mut self, source: &Path) -> Result<Imported> {
        let source = source
            .canonicalize()
            .at(source)
            .map_err(|error| error.into_kind(ErrorKind::NotFound))?;
        let is_nestwork = is_nestwork(&source)?;
        let mut report = Imported {
            layout: if is_nestwork { "nestwork" } else { "markdown" },
            ..Imported::default()
        };
        let sources = read_sources(&source, &mut report)?;
        let has_agents = sources
            .iter()
            .any(|(path, text)| path.starts_with("agents/") && !text.contains("_No memory yet._"));
        let earlier = self.ever_added_by("import")?;
        let mut files = BTreeMap::new();
        for (path, text) in sources {
            let target = if is_nestwork {
                nestwork_target(&path, &text, has_agents)
            } else {
                Ok(markdown_target(&path))
            };
            let target = match target {
                Ok(target) if says_something(&text, is_nestwork) => target,
                unwanted => {
                    report.skip(path, unwanted.err().unwrap_or("empty"));
                    continue;
                }
            };
            let text = self.redacted(&path, &text);
            let taken = self.take(&mut files, &earlier, &path, &target, &text)?;
            if taken.is_empty() {
                report.skip(path.clone(), "already imported");
            }
            for (into, entries) in taken {
                report.taken.push(TakenIn {
                    path: path.clone(),
                    into,
                    entries,
                });
            }
        }
        let writes = files.into_iter().map(|(path, text)| (path, Some(text)));
        self.write("import", writes.collect())?;
        Ok(report)
    }

    /// Appends the blocks that are new. Returns how many entries went to each file.
    fn take(
        &self,
        files: &mut BTreeMap<String, String>,
        earlier: &HashSet<String>,
        source: &str,
        target: &str,
        text: &str,
    ) -> Result<BTreeMap<String, usize>> {
        let overflow = format!(
            "knowledge/imported-{}.md",
            slug(target.trim_end_matches(".md"))
        );
        let current = |path: &str| {
            files
                .get(path)
                .map_or_else(|| self.read(path), |text| Ok(text.clone()))
        };
        let mut places = [
            (target.to_owned(), current(target)?),
            (overflow.clone(), current(&overflow)?),
        ];
        let same = |block: &Block| block.without_comment().trim().replace('\r', "");
        let known: HashSet<String> = places
            .iter()
            .flat_map(|(_, file)| blocks(file).iter().map(same).collect::<Vec<_>>())
            .collect();
        let is_first_time = places.iter().all(|(_, file)| file.is_empty());
        let is_new = |block: &Block| match block.kind {
            Kind::FrontMatter => false,
            _ if block.is_entry() && earlier.contains(&block.id()) => false,
            _ => is_first_time || !(known.contains(&same(block)) || block.raw.trim().is_empty()),
        };
        let new: Vec<_> = blocks(text).into_iter().filter(is_new).collect();
        let mut taken = BTreeMap::new();
        let mut place = 0;
        let fields = provenance(text);
        if is_first_time && !new.iter().any(Block::is_entry) {
            return Ok(taken);
        }
        let outline = Outline::of(text);
        // Blocks that go under the same headings are placed at once.
        let mut run = Run::default();
        for block in new {
            let mut raw = block.raw.trim_end_matches('\n').to_owned();
            if block.is_entry() && !block.has_comment() {
                let mut fields = fields.clone();
                fields.set("id", [block.id()]);
                raw = format!("{} {}", raw.trim_end(), fields.comment());
            }
            raw.push('\n');
            if place == 0
                && budget(target).is_some()
                && is_over_budget(target, &format!("{}{}\n{raw}", places[0].1, run.text))
            {
                run.place_in(&mut places[0].1);
                place = 1;
            }
            let (path, file) = &mut places[place];
            if file.is_empty() && path.starts_with("knowledge/") {
                *file = described(source, text);
            }
            if is_first_time && place == 0 {
                append_block(file, block.kind, &raw);
            } else if block.is_entry() || !(opens_section(&block) || raw.trim().is_empty()) {
                if run.headings != outline.over(&block) {
                    run.place_in(file);
                    run.headings = outline.over(&block).to_vec();
                }
                run.kind.get_or_insert(block.kind);
                append_block(&mut run.text, block.kind, &raw);
            }
            *taken.entry(path.clone()).or_default() += usize::from(block.is_entry());
        }
        run.place_in(&mut places[place].1);
        files.extend(
            places
                .into_iter()
                .filter(|(path, _)| taken.contains_key(path)),
        );
        Ok(taken)
    }
}
