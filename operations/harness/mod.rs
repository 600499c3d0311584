//! The harnesses. Each has an adapter, which says what to install and turns the harness's payloads
//! into happenings; [`hook`](crate::hook) does the rest for all of them.

mod adapter;
mod claude;
mod claude_transcript;
mod codex;
mod codex_transcript;
mod copilot;
mod copilot_transcript;
mod cursor;
mod database;
mod gemini;
mod gemini_transcript;
pub(crate) mod install;
mod json;
mod opencode;
mod opencode_database;
mod opencode_transcript;
mod payload;
#[cfg(test)]
mod tests;
pub(crate) mod transcript;
#[cfg(test)]
mod transcript_tests;

pub use self::install::program::note_program;
use nests_engine::context::Reader;

use self::adapter::Adapter;
pub(crate) use self::adapter::{Happening, Launch, Reply, TurnEnd};
pub(crate) use self::payload::Payload;

/// A program that runs a coding agent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Harness {
    /// Claude Code
    Claude,
    /// Codex
    Codex,
    /// Gemini CLI
    Gemini,
    /// Copilot CLI
    Copilot,
    /// OpenCode
    #[value(name = "opencode")]
    OpenCode,
    /// Cursor
    Cursor,
    /// Any other agent
    Agent,
}

impl Harness {
    /// Those that Nests has hooks for.
    pub const HOOKED: [Self; 6] = [
        Self::Claude,
        Self::Codex,
        Self::Gemini,
        Self::Copilot,
        Self::OpenCode,
        Self::Cursor,
    ];
    pub(crate) const ALL: [Self; 7] = [
        Self::Claude,
        Self::Codex,
        Self::Gemini,
        Self::Copilot,
        Self::OpenCode,
        Self::Cursor,
        Self::Agent,
    ];

    pub(crate) fn adapter(self) -> Option<&'static Adapter> {
        match self {
            Self::Claude => Some(&claude::ADAPTER),
            Self::Codex => Some(&codex::ADAPTER),
            Self::Gemini => Some(&gemini::ADAPTER),
            Self::Copilot => Some(&copilot::ADAPTER),
            Self::OpenCode => Some(&opencode::ADAPTER),
            Self::Cursor => Some(&cursor::ADAPTER),
            Self::Agent => None,
        }
    }

    /// The harness with this name, in any letter case.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL
            .into_iter()
            .find(|harness| harness.name().eq_ignore_ascii_case(name))
    }

    /// As commands and actors' names spell it.
    pub fn name(self) -> &'static str {
        self.adapter().map_or("agent", |adapter| adapter.name)
    }

    /// Says how much of a context it takes.
    pub fn reader(self) -> Reader {
        self.adapter()
            .map_or(Reader::Agent, |adapter| adapter.reader)
    }
}
