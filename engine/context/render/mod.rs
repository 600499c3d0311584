//! The context as Markdown, within a budget.
//!
//! The opening lines stand alone. Below them the checks, the task, the handoff, the verdicts and memory
//! each have a share of the budget, and pass on what they do not use. What others wrote is only ever
//! shown quoted.

mod checks;
mod opening;
mod quote;
mod section;
mod sections;
mod summary;
mod task;

use std::collections::BTreeSet;

pub use self::checks::{is_objection, objection};
use self::section::{Section, share_out};
use super::model::Context;

use crate::text::CONTEXT_CLOSE as CLOSE;

const DEFAULT_BUDGET: usize = 9000;

/// Who reads the context, which sets how long it may be.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Reader {
    /// Any agent, with no limit of its own.
    #[default]
    Agent,
    /// Claude Code.
    Claude,
    /// Codex.
    Codex,
    /// Gemini CLI.
    Gemini,
}

impl Reader {
    /// What the harness takes from a hook without cutting it.
    fn limit(self) -> usize {
        match self {
            Self::Claude | Self::Codex => 9900,
            Self::Agent | Self::Gemini => usize::MAX,
        }
    }

    /// Codex counts bytes, and Claude Code counts as JavaScript does.
    fn cost(self, line: &str) -> usize {
        1 + if self == Self::Codex {
            line.len()
        } else {
            line.encode_utf16().count()
        }
    }
}

impl Context {
    /// At most `max_chars` characters, and within what `reader` takes from a hook.
    pub fn render(&self, reader: Reader, max_chars: Option<usize>) -> String {
        let budget = max_chars.unwrap_or(DEFAULT_BUDGET).min(reader.limit());
        let (mut lines, rest_of_handoff) = self.opening();
        let mut sections = self.sections(rest_of_handoff);
        sections.retain(|section| !section.items.is_empty());
        let fixed = cost_with_close(&lines, reader) + reader.cost(&lack_of_room(&sections));
        let Some(room) = budget.checked_sub(fixed) else {
            return cut_to_fit(lines, budget, reader);
        };
        share_out(&mut sections, room, reader);

        let (shown, unshown): (Vec<_>, Vec<_>) =
            sections.into_iter().partition(|section| section.shown > 0);
        for section in shown {
            lines.extend(section.lines());
        }
        if !unshown.is_empty() {
            lines.push(lack_of_room(&unshown));
        }
        format!("{}\n{CLOSE}\n", lines.join("\n"))
    }
}

fn cost_with_close(lines: &[String], reader: Reader) -> usize {
    lines.iter().map(|line| reader.cost(line)).sum::<usize>() + reader.cost(CLOSE)
}

fn lack_of_room(sections: &[Section]) -> String {
    let commands: BTreeSet<_> = sections
        .iter()
        .map(|section| format!("`{}`", section.more))
        .collect();
    format!(
        "\nLeft out for lack of room; see: {}",
        Vec::from_iter(commands).join(", ")
    )
}

/// As many of the opening lines as fit.
fn cut_to_fit(mut lines: Vec<String>, budget: usize, reader: Reader) -> String {
    let cut = "(Cut to fit. See: `nests context`)";
    while cost_with_close(&lines, reader) + reader.cost(cut) > budget && lines.pop().is_some() {}
    if lines.is_empty() {
        return cut.chars().take(budget).collect();
    }
    format!("{}\n{cut}\n{CLOSE}\n", lines.join("\n"))
}
