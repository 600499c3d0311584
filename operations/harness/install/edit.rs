//! Adding Nests to a user's file and taking it out again, keeping all else as they wrote it.

use super::{guidance, hooks, server};
use crate::harness::adapter::Adapter;

/// Text in and text out. The error says why the file cannot be edited.
pub(super) type Edited = Result<String, String>;

#[derive(Clone)]
pub(super) enum Edit {
    /// `lead` is a line that keeps in force the rules which a new file would hide.
    Guidance {
        lead: Option<String>,
    },
    Hooks(&'static Adapter),
    Server(&'static Adapter),
}

impl Edit {
    /// Adds what is missing, and brings up to date what an earlier release wrote.
    pub(super) fn add(&self, file: &str) -> Edited {
        in_its_style(file, |text| match self {
            Self::Guidance { lead } => guidance::add(text, lead.as_deref()),
            Self::Hooks(adapter) => hooks::add(text, adapter),
            Self::Server(adapter) => server::add(text, adapter),
        })
    }

    pub(super) fn remove(&self, file: &str) -> Edited {
        if !file.contains("nests") {
            return Ok(file.into());
        }
        in_its_style(file, |text| match self {
            Self::Guidance { .. } => guidance::remove(text),
            Self::Hooks(adapter) => hooks::remove(text, adapter),
            Self::Server(adapter) => server::remove(text, adapter),
        })
    }
}

/// Edits text with plain line ends, and gives the file back its own and its byte order mark.
fn in_its_style(file: &str, edit: impl FnOnce(&str) -> Edited) -> Edited {
    let text = file.trim_start_matches('\u{feff}');
    let all_crlf =
        text.contains("\r\n") && text.matches('\n').count() == text.matches("\r\n").count();
    let new = if all_crlf {
        edit(&text.replace("\r\n", "\n"))?.replace('\n', "\r\n")
    } else {
        edit(text)?
    };
    Ok([&file[..file.len() - text.len()], &new].concat())
}

/// `part` after `text`, with a blank line between them.
pub(super) fn appended(text: &str, part: &str) -> String {
    let gap = if text.is_empty() {
        ""
    } else if text.ends_with('\n') {
        "\n"
    } else {
        "\n\n"
    };
    [text, gap, part].concat()
}
