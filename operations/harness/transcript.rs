//! Reading a harness's own record of a session, as the happenings that its hooks would have reported.
//!
//! A transcript is untrusted: nothing in it is run, and no file that it names is opened.

use std::fs::File;
use std::io::{self, BufRead as _, BufReader, Read as _, Seek as _, SeekFrom};
use std::path::{Path, PathBuf};

use nests_engine::context::is_objection;
use nests_engine::task::{Cause, TaskEntry};
use nests_engine::{Time, disk};
use serde_json::Value;

use super::{Happening, copilot_transcript, json, opencode_database};

/// A longer record is skipped without being held.
pub(super) const MAX_RECORD: u64 = 16 << 20;
/// How much of a transcript's end a hook reads.
const END: u64 = 1 << 20;

/// What Nests needs to know of one harness's transcripts.
pub(crate) struct Transcripts {
    /// The files that may be sessions of the checkout with this root.
    pub find: fn(&Path) -> Vec<PathBuf>,
    /// Whether a record near the start of a file shows that the harness wrote it.
    pub recognises: fn(&Value) -> bool,
    pub reader: fn() -> Box<dyn Reader>,
}

/// Turns the records of one transcript into happenings, in bounded memory.
pub(crate) trait Reader {
    /// False for a record of a kind that it does not know.
    fn read(&mut self, record: &Value, into: &mut Heard) -> bool;

    /// The transcript ends.
    fn finish(&mut self, _into: &mut Heard) {}
}

/// What the records so far have told. The caller takes the happenings after each.
#[derive(Default)]
pub(crate) struct Heard {
    pub session: Option<String>,
    /// Where the session is now.
    pub folder: Option<PathBuf>,
    pub time: Option<Time>,
    /// The transcript is a subagent's, and no session that a user had.
    pub is_subagent: bool,
    pub happenings: Vec<Happening>,
}

impl Heard {
    pub(super) fn push(&mut self, happening: Happening) {
        self.happenings.push(happening);
    }

    pub(super) fn entry(&mut self, entry: TaskEntry) {
        self.push(Happening::Task(vec![entry]));
    }

    /// Takes an RFC 3339 time, if it is one.
    pub(super) fn set_time(&mut self, time: &Value) {
        self.time = serde_json::from_value(time.clone()).ok().or(self.time);
    }

    pub(super) fn set_folder(&mut self, folder: &Value) {
        if let Some(folder) = folder.as_str() {
            self.folder = Some(folder.into());
        }
    }
}

impl Happening {
    /// What it says of the conversation.
    pub(crate) fn into_entries(self) -> Vec<TaskEntry> {
        match self {
            // What the gate told the agent comes back as a prompt.
            Self::Prompt(text) if is_objection(&text) => Vec::new(),
            Self::Prompt(text) => vec![TaskEntry::Prompt(text)],
            Self::Task(entries) => entries,
            Self::TurnEnd(end) if !end.is_subagent => {
                let message = end.last_message.unwrap_or_default();
                vec![
                    TaskEntry::Message(message),
                    TaskEntry::Stopped(Cause::TurnEnded),
                ]
            }
            Self::Stop(Some(cause)) => vec![TaskEntry::Stopped(cause)],
            _ => Vec::new(),
        }
    }
}

/// The records of one session, wherever its harness keeps them.
pub(crate) struct Source {
    /// An item is `None` for a record that is cut, damaged or too long.
    pub records: Box<dyn Iterator<Item = io::Result<Option<Value>>>>,
    pub modified: Time,
    pub size: u64,
}

impl Source {
    pub(crate) fn open(path: &Path) -> io::Result<Self> {
        if opencode_database::names_a_session(path) {
            return opencode_database::open(path);
        }
        let lines = Records::open(path)?;
        let metadata = path.metadata()?;
        let since_1970 = metadata.modified()?.duration_since(std::time::UNIX_EPOCH);
        let milliseconds = since_1970.unwrap_or_default().as_millis();
        let steps = copilot_transcript::steps_beside(path).map(|steps| Ok(Some(steps)));
        Ok(Self {
            records: Box::new(steps.into_iter().chain(lines)),
            modified: Time(milliseconds.try_into().unwrap_or_default()),
            size: metadata.len(),
        })
    }
}

/// The records of a file of JSON lines. An item is `None` for a line that is cut, damaged or too long.
pub(crate) struct Records {
    file: BufReader<File>,
    /// The only record of a file that is one value over many lines.
    whole: Option<Value>,
}

impl Records {
    pub(crate) fn open(path: &Path) -> io::Result<Self> {
        // Opening a pipe would wait for a writer.
        if !path.metadata()?.is_file() {
            return Err(io::Error::other("it is not a file"));
        }
        let mut file = BufReader::with_capacity(64 << 10, File::open(path)?);
        let start = file.fill_buf()?;
        let first_line = start
            .split(|byte| *byte == b'\n')
            .next()
            .unwrap_or_default();
        let mut whole = None;
        if disk::decode(first_line).trim() == "{" {
            let mut bytes = Vec::new();
            file.by_ref().take(MAX_RECORD).read_to_end(&mut bytes)?;
            whole = json::parse_record(&disk::decode(&bytes)).ok();
        }
        Ok(Self { file, whole })
    }

    /// Goes to the first whole line within `bytes` of the end.
    fn near_end(mut self, bytes: u64) -> io::Result<Self> {
        let size = self.file.get_ref().metadata()?.len();
        if size > bytes && self.whole.is_none() {
            self.file.seek(SeekFrom::Start(size - bytes))?;
            self.file.skip_until(b'\n')?;
        }
        Ok(self)
    }

    fn next_record(&mut self) -> io::Result<Option<Option<Value>>> {
        loop {
            let mut line = Vec::new();
            let read = self
                .file
                .by_ref()
                .take(MAX_RECORD)
                .read_until(b'\n', &mut line)?;
            if read == 0 {
                return Ok(None);
            }
            if read as u64 == MAX_RECORD && !line.ends_with(b"\n") {
                self.file.skip_until(b'\n')?;
                return Ok(Some(None));
            }
            if !line.trim_ascii().is_empty() {
                let text = disk::decode(&line);
                drop(line);
                return Ok(Some(json::parse_record(&text).ok()));
            }
        }
    }
}

impl Iterator for Records {
    type Item = io::Result<Option<Value>>;

    fn next(&mut self) -> Option<Self::Item> {
        match self.whole.take() {
            Some(whole) => Some(Ok(Some(whole))),
            None => self.next_record().transpose(),
        }
    }
}

impl Transcripts {
    /// What the end of a transcript holds since its last prompt. Nothing if it cannot be read.
    pub(crate) fn last_entries(&self, path: &Path) -> Vec<TaskEntry> {
        let Ok(records) = Records::open(path).and_then(|records| records.near_end(END)) else {
            return Vec::new();
        };
        let mut reader = (self.reader)();
        let mut heard = Heard::default();
        for record in records.map_while(Result::ok).flatten() {
            reader.read(&record, &mut heard);
        }
        reader.finish(&mut heard);
        let mut entries = Vec::new();
        for entry in heard
            .happenings
            .into_iter()
            .flat_map(Happening::into_entries)
        {
            match entry {
                TaskEntry::Prompt(_) => entries.clear(),
                entry => entries.push(entry),
            }
        }
        entries
    }
}

/// The folder that `variable` names, or else `name` in the user's home.
pub(super) fn own_folder(variable: &str, name: &str) -> Option<PathBuf> {
    match std::env::var_os(variable).filter(|folder| !folder.is_empty()) {
        Some(folder) => Some(folder.into()),
        None => Some(std::env::home_dir()?.join(name)),
    }
}

/// What lies at most `depth` levels below `folder`.
pub(super) fn paths_below(folder: &Path, depth: usize) -> impl Iterator<Item = PathBuf> + use<> {
    let walk = walkdir::WalkDir::new(folder).min_depth(1).max_depth(depth);
    walk.into_iter().flatten().map(walkdir::DirEntry::into_path)
}

pub(super) fn is_json_lines(path: &Path) -> bool {
    path.extension()
        .is_some_and(|extension| extension == "jsonl")
}

/// The calls that wait for their results, each under its id. The oldest makes way when there are many.
#[derive(Default)]
pub(super) struct Calls(Vec<(String, Value)>);

impl Calls {
    const MAX: usize = 64;
    const MAX_BYTES: usize = 256 << 10;

    pub(super) fn add(&mut self, id: &str, call: Value) {
        if self.0.len() == Self::MAX {
            self.0.remove(0);
        }
        if call.to_string().len() <= Self::MAX_BYTES {
            self.0.push((id.into(), call));
        }
    }

    pub(super) fn take(&mut self, id: &str) -> Option<Value> {
        let at = self.0.iter().position(|(known, _)| known == id)?;
        Some(self.0.remove(at).1)
    }
}
