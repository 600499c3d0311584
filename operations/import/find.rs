//! Telling whose transcript a file is, and finding those of a checkout.

use std::path::{Path, PathBuf};

use nests_engine::git::Checkout;
use nests_engine::secrets::Secrets;
use nests_engine::task::TaskEntry;
use nests_engine::text::one_line;
use nests_engine::{AtPath as _, ErrorKind, Result, Time};
use serde::Serialize;

use crate::harness::Harness;
use crate::harness::transcript::{Heard, Source, Transcripts};

/// How many records at the start of a file may come before one that shows what it is.
const MAX_OPENING: usize = 400;

/// A transcript of a session in this checkout.
#[derive(Clone, Serialize)]
pub struct Found {
    /// The harness that wrote it.
    pub harness: &'static str,
    /// Its id for the session.
    pub session: String,
    /// The file.
    pub path: PathBuf,
    /// When that was last written.
    pub modified: Time,
    /// In bytes.
    pub size: u64,
    /// The start of the first prompt, redacted.
    pub prompt: Option<String>,
}

/// What the start of a transcript tells.
pub(super) struct Opening {
    pub found: Found,
    pub transcripts: &'static Transcripts,
    /// Where the session began.
    pub folder: Option<PathBuf>,
    is_subagent: bool,
}

fn formats() -> impl Iterator<Item = (&'static str, &'static Transcripts)> {
    let adapters = Harness::ALL.into_iter().filter_map(Harness::adapter);
    adapters.filter_map(|adapter| Some((adapter.name, adapter.transcripts.as_ref()?)))
}

/// The transcripts of the sessions that a user had in this checkout, newest first.
pub fn list(checkout: &Checkout) -> Result<Vec<Found>> {
    let mut all = Vec::new();
    for (harness, transcripts) in formats() {
        for path in (transcripts.find)(&checkout.root) {
            let is_here = |folder: &Path| is_in(checkout, folder);
            // What cannot be read is not known to be a transcript.
            if let Ok(opening) = Opening::read_as(&path, harness, transcripts, is_here)
                && opening.folder.as_deref().is_none_or(is_here)
                && opening.found.prompt.is_some()
                && !opening.is_subagent
            {
                all.push(opening.found);
            }
        }
    }
    all.sort_by(|a, b| (b.modified, &b.path).cmp(&(a.modified, &a.path)));
    Ok(all)
}

/// A worktree or a repository below the checkout has sessions of its own.
pub(super) fn is_in(checkout: &Checkout, folder: &Path) -> bool {
    folder.is_absolute() && Checkout::find(folder).is_ok_and(|own| own.root == checkout.root)
}

impl Opening {
    pub(super) fn read(path: &Path) -> Result<Self> {
        for record in Source::open(path).at(path)?.records.take(MAX_OPENING) {
            let Some(record) = record.at(path)? else {
                continue;
            };
            if let Some((harness, transcripts)) = formats().find(|(_, it)| (it.recognises)(&record))
            {
                return Self::read_as(path, harness, transcripts, |_| true);
            }
        }
        let names: Vec<_> = formats().map(|(harness, _)| harness).collect();
        let message = format!(
            "{} is not a transcript of a harness that Nests reads ({})",
            path.display(),
            names.join(", ")
        );
        Err(ErrorKind::Invalid
            .error(message)
            .with_hint("Run: nests import --list"))
    }

    /// Reads up to the first prompt, or to a folder that is not wanted.
    fn read_as(
        path: &Path,
        harness: &'static str,
        transcripts: &'static Transcripts,
        is_wanted: impl Fn(&Path) -> bool,
    ) -> Result<Self> {
        let mut reader = (transcripts.reader)();
        let mut heard = Heard::default();
        let mut folder = None;
        let mut prompt = None;
        let source = Source::open(path).at(path)?;
        for record in source.records.take(MAX_OPENING) {
            if let Some(record) = record.at(path)? {
                reader.read(&record, &mut heard);
            }
            if folder.is_none() {
                folder.clone_from(&heard.folder);
            }
            prompt = first_prompt(&mut heard);
            if prompt.is_some() || folder.as_deref().is_some_and(|folder| !is_wanted(folder)) {
                break;
            }
        }
        let name = path.file_stem().unwrap_or_default().to_string_lossy();
        let found = Found {
            harness,
            session: one_line(heard.session.as_deref().unwrap_or(&name), 64),
            path: std::path::absolute(path).at(path)?,
            modified: source.modified,
            size: source.size,
            prompt,
        };
        Ok(Self {
            found,
            transcripts,
            folder,
            is_subagent: heard.is_subagent,
        })
    }
}

fn first_prompt(heard: &mut Heard) -> Option<String> {
    for happening in heard.happenings.drain(..) {
        for entry in happening.into_entries() {
            if let TaskEntry::Prompt(text) = entry {
                let start = &text[..text.floor_char_boundary(16 << 10)];
                return Some(one_line(&Secrets::from_environment().redact(start), 100));
            }
        }
    }
    None
}
