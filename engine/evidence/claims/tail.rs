//! The phrases that qualify a claim: "in 3s", "in `tests/api`", "on Windows", "except the flaky one".

use super::subject::Noun;
use super::tokens::{Cursor, Kind, Token};
use super::words;
use super::{Names, Subject};

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Tail {
    pub scope: Vec<String>,
    pub conditions: Vec<String>,
    /// The command of "with `cargo test`".
    pub tool: Option<Subject>,
    pub all: bool,
    pub subset: bool,
    pub has_exception: bool,
    /// It says "with 2 warnings".
    pub allows_warnings: bool,
}

impl Tail {
    /// Reads one phrase, if one comes next.
    pub(super) fn read(&mut self, cursor: &mut Cursor, names: &Names) -> bool {
        let start = *cursor;
        if cursor.take(&words::EXCEPTIONS) || cursor.take_phrase(&["other than"]) {
            self.has_exception = true;
            cursor.advance(cursor.rest.len());
            return true;
        }
        if words::is_duration(cursor.word(0)) {
            cursor.advance(1);
            return true;
        }
        if cursor.take_phrase(&[
            "as expected",
            "as before",
            "on rerun",
            "on re-run",
            "on retry",
            "end to end",
            "end-to-end",
        ]) {
            return true;
        }
        if take_no_change(cursor) {
            return true;
        }
        let preposition = cursor.word(0);
        if preposition == "to" || !cursor.take(&words::PREPOSITIONS) {
            return false;
        }
        let ends = |token: &Token| {
            let is_verb = super::outcome::is_status(&token.word)
                || matches!(
                    token.word.as_str(),
                    "is" | "are" | "now" | "still" | "clean" | "cleanly"
                );
            let is_next_phrase = matches!(token.word.as_str(), "in" | "on" | "with" | "for")
                || words::EXCEPTIONS.has(&token.word);
            is_verb || is_next_phrase || matches!(token.kind, Kind::Mark(_))
        };
        let is_remark = matches!(preposition, "including" | "incl");
        let length = cursor
            .rest
            .iter()
            .position(|token| ends(token) && !is_remark)
            .unwrap_or(cursor.rest.len());
        let object = cursor.advance(length);
        let is_hedged =
            |token: &Token| words::is_hedge(&token.word) || words::OTHER_TIMES.has(&token.word);
        if object.is_empty() || (!is_remark && object.iter().any(is_hedged)) {
            *cursor = start;
            return false;
        }
        // "Including e2e" adds a suite that the run of the rest may not have had.
        let adds_suite = object
            .iter()
            .any(|token| words::TEST_LEVELS.has(&token.word));
        let is_condition = if is_remark {
            adds_suite
        } else {
            !self.place(preposition, object, names)
        };
        if is_condition {
            let phrase: Vec<_> = start.rest[..=length]
                .iter()
                .map(|token| token.text)
                .collect();
            self.conditions.push(phrase.join(" "));
        }
        true
    }

    /// Takes in a phrase that is no condition, and says whether it is one of those.
    fn place(&mut self, preposition: &str, object: &[Token], names: &Names) -> bool {
        let has = |list: &words::Words| object.iter().any(|token| list.has(&token.word));
        let last = object.last().map_or("", |token| &token.word);
        if has(&words::ELSEWHERE) {
            return false;
        }
        if words::is_duration(last) || words::is_time_unit(last) || preposition == "covering" {
            return true;
        }
        if preposition == "with" && matches!(last, "warning" | "warnings") {
            self.allows_warnings = true;
            return true;
        }
        let mut cursor = Cursor { rest: object };
        cursor.take_phrase(&["running"]);
        let noun = Noun::read(&mut cursor, names);
        let is_read = cursor.rest.is_empty();
        if is_read && noun.is_tool() && !noun.is_unknown_command && noun.scope.is_empty() {
            self.tool = noun.check;
            return true;
        }
        if matches!(preposition, "after" | "with") {
            // The work that the message is about is the tree that it is judged on.
            let is_undone = object.iter().any(|token| is_undoing(&token.word));
            let is_the_work = matches!(
                last,
                "fix" | "fixes" | "change" | "changes" | "edit" | "edits" | "applied"
            );
            return !is_undone && (preposition == "after" || is_the_work);
        }
        if !is_read
            || !matches!(
                preposition,
                "in" | "for" | "from" | "across" | "on" | "under" | "of" | "within"
            )
        {
            return false;
        }
        let named: Vec<_> = noun
            .scope
            .iter()
            .filter(|word| !words::PLACES.has(word))
            .cloned()
            .collect();
        let is_whole = noun.is_product || noun.check.is_some() || has(&words::PLACES);
        let is_here = matches!(last, "branch" | "tree" | "machine" | "laptop")
            && matches!(object[0].word.as_str(), "this" | "my");
        if is_here || (named.is_empty() && is_whole) {
            self.all |= noun.all && !noun.subset;
            self.subset |= noun.subset;
            return true;
        }
        let is_path = object.iter().any(|token| {
            token.kind == Kind::Code || token.text.contains('/') || has_extension(token.text)
        });
        let is_branch = named
            .iter()
            .any(|word| matches!(word.as_str(), "main" | "master" | "branch"));
        if !is_branch && (is_path || is_whole || matches!(preposition, "for" | "of" | "across")) {
            self.scope.extend(named);
            self.subset |= noun.subset;
            return true;
        }
        false
    }

    /// Adds what another clause says of the same claim.
    pub(super) fn absorb(&mut self, other: &Self) {
        self.scope.extend_from_slice(&other.scope);
        self.conditions.extend_from_slice(&other.conditions);
        self.tool = self.tool.take().or(other.tool.clone());
        self.all |= other.all;
        self.subset |= other.subset;
        self.has_exception |= other.has_exception;
        self.allows_warnings |= other.allows_warnings;
    }
}

/// "With no new warnings", "without changes": remarks that leave a claim as it is.
fn take_no_change(cursor: &mut Cursor) -> bool {
    let mut ahead = *cursor;
    let is_denial = ahead.take(&words::NONE);
    let is_remark = ahead.take_phrase(&["regressions", "changes", "modification", "modifications"])
        || (ahead.take_phrase(&["new"]) && ahead.take(&words::PROBLEMS));
    if is_denial && is_remark {
        *cursor = ahead;
        return true;
    }
    cursor.take_phrase(&["unchanged", "unmodified"])
}

fn is_undoing(word: &str) -> bool {
    ["revert", "stash", "undo", "disabl", "skipp", "without"]
        .iter()
        .any(|stem| word.starts_with(stem))
}

fn has_extension(text: &str) -> bool {
    text.rsplit_once('.')
        .is_some_and(|(_, extension)| extension.starts_with(char::is_alphabetic))
}
