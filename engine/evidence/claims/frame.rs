//! What a heading, or a line that leads into a list, does to the lines under it.

use super::markdown::{Line, Role};
use super::subject::kind_named;
use super::tokens::{Joint, Kind, Token};
use super::words::{self, Words};
use crate::config::CheckKind;

/// Up to this many words are a title, in which every word counts. More are a sentence.
pub(super) const MAX_TITLE_WORDS: usize = 5;

#[derive(Clone, Debug, Default)]
pub(super) struct Frame {
    /// What stands under it is wanted, planned or past.
    pub is_hedged: bool,
    /// A bare command under it is one that passed.
    pub is_proof: bool,
    /// A bare "7/7" under it counts tests.
    pub is_about_tests: bool,
    /// Where the claims under it hold, such as "On Windows".
    pub condition: Option<String>,
    /// The package or folder that the claims under it are about.
    pub part: Option<String>,
}

impl Frame {
    /// The frame that these words set, within another.
    pub(super) fn of(tokens: &[Token], outer: &Self) -> Self {
        let said: Vec<_> = tokens
            .iter()
            .filter(|token| token.kind == Kind::Word)
            .collect();
        let has = |list: &Words| said.iter().any(|token| list.has(&token.word));
        let first = said.first().map_or("", |token| &token.word);
        let is_title = said.len() <= MAX_TITLE_WORDS;
        let is_negated = said.iter().any(|token| words::is_negation(&token.word));
        let is_aim = (has(&words::AIMS) || has(&words::OTHER_TIMES)) && !has(&words::DONE);
        let is_hedged = said.iter().any(|token| words::is_hedge(&token.word))
            || matches!(first, "to" | "how")
            || words::OTHER_TIMES.has(first)
            || (words::ORDERS.has(first) && said.len() > 2)
            || (is_title && (is_aim || is_negated));
        let is_place = matches!(first, "on" | "in" | "under" | "without")
            && !has(&words::ANNOUNCEMENTS)
            && !has(&words::DETERMINERS);
        let is_elsewhere = is_title && (is_place || first == "without" || has(&words::ELSEWHERE));
        let place = || {
            said.iter()
                .map(|token| token.text)
                .collect::<Vec<_>>()
                .join(" ")
        };
        Self {
            is_hedged: outer.is_hedged || is_hedged,
            is_proof: has(&words::PROOF) && !has(&words::FAILS) && !is_negated,
            is_about_tests: outer.is_about_tests
                || said
                    .iter()
                    .any(|token| kind_named(&token.word) == Some(CheckKind::Test)),
            part: part_named(tokens).or(outer.part.clone()),
            condition: is_elsewhere.then(place).or(outer.condition.clone()),
        }
    }
}

/// The part of a project that a title names: "packages/api", "`web`", "Backend", "cli crate".
fn part_named(title: &[Token]) -> Option<String> {
    let name = match title {
        [rest @ .., last] if last.kind == Kind::Joint(Joint::Colon) => rest,
        _ => title,
    };
    let (name, is_said_to_be_one) = match name {
        [name] => (name, false),
        [name, place] if words::PLACES.has(&place.word) && !place.word.starts_with("file") => {
            (name, true)
        }
        _ => return None,
    };
    let lower = name.text.to_lowercase();
    let is_name = |c: char| c.is_ascii_alphanumeric() || "/-_@".contains(c);
    let has_other_role = words::is_reserved(&lower)
        || words::ANNOUNCEMENTS.has(&lower)
        || words::DONE.has(&lower)
        || words::SOME.has(&lower)
        || kind_named(&lower).is_some();
    // An ordinary title, such as "Details", begins with a capital.
    let looks_like_one = lower == name.text || words::TIERS.has(&lower) || is_said_to_be_one;
    let is_word = matches!(name.kind, Kind::Word | Kind::Code) && lower.chars().all(is_name);
    (is_word && looks_like_one && !has_other_role).then_some(lower)
}

/// The headings and lead-ins that are open at some line of a message.
#[derive(Default)]
pub(super) struct Outline {
    /// With their levels, outermost first.
    headings: Vec<(usize, Frame)>,
    /// With their depths, outermost first.
    leads: Vec<(usize, Frame)>,
    /// The last line ended in a colon, so it governs the next even at its own depth.
    is_after_colon: bool,
    is_after_heading: bool,
}

impl Outline {
    /// Closes what does not reach this line, and gives the frame that it is in.
    pub(super) fn frame_of(&mut self, line: &Line) -> Frame {
        if let Role::Heading(level) = line.role {
            self.leads.clear();
            self.headings.retain(|(outer, _)| *outer < level);
        }
        let reach = line.depth + usize::from(self.is_after_colon && line.depth == 0);
        while self.leads.last().is_some_and(|(depth, _)| *depth >= reach) {
            self.leads.pop();
        }
        let open = self.leads.last().or(self.headings.last());
        let mut frame = open.map(|(_, frame)| frame.clone()).unwrap_or_default();
        // A paragraph after the last section is often about the whole message.
        if line.depth == 0 && !self.is_after_colon && !self.is_after_heading {
            frame.part = None;
        }
        frame
    }

    /// Notes that a quotation or a block of code has answered the last colon.
    pub(super) fn pass_quotation(&mut self) {
        self.is_after_colon = false;
    }

    /// Opens the frame that a line sets with its last sentence, if it sets one.
    pub(super) fn enter(&mut self, line: &Line, sentence: &[Token], outer: Frame) {
        let end = sentence.last().map(|token| token.kind);
        let is_title = sentence.len() <= MAX_TITLE_WORDS && end != Some(Kind::Stop);
        self.is_after_colon = end == Some(Kind::Joint(Joint::Colon));
        self.is_after_heading = matches!(line.role, Role::Heading(_));
        if let Role::Heading(level) = line.role {
            // The title of the whole message, such as "Plan: faster scans", often heads a report on it.
            let is_read = level > 1 && sentence.len() <= 2 * MAX_TITLE_WORDS;
            let frame = if is_read || is_title {
                Frame::of(sentence, &outer)
            } else {
                outer
            };
            self.headings.push((level, frame));
        } else if self.is_after_colon || is_title {
            // A lead-in at the margin starts afresh, also right after another.
            let outer = match line.depth {
                0 => self
                    .headings
                    .last()
                    .map(|(_, frame)| frame.clone())
                    .unwrap_or_default(),
                _ => outer,
            };
            self.leads.push((line.depth, Frame::of(sentence, &outer)));
        }
    }
}
