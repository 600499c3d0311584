//! What can be told of a clause that the grammar does not read.

use super::subject::{Noun, kind_named, name_length};
use super::tokens::{Cursor, Token};
use super::words::{self, Words};
use super::{Claim, Meaning, Names, Subject};
use crate::config::CheckKind;

/// Whether the words say that something fails now.
pub(super) fn speaks_of_failure(tokens: &[Token]) -> bool {
    let mut is_denied = false;
    let mut is_negated = false;
    for token in tokens {
        let word = token.word.as_str();
        let is_success = words::PASSES.has(word)
            || matches!(
                word,
                "clean"
                    | "work"
                    | "works"
                    | "build"
                    | "builds"
                    | "compile"
                    | "compiles"
                    | "fixed"
                    | "run"
            );
        if is_negated && is_success {
            return true;
        }
        if !is_denied
            && (words::FAILS.has(word)
                || words::TROUBLE.has(word)
                || token.kind == super::tokens::Kind::Mark(false))
        {
            return !tokens.iter().any(|token| {
                matches!(
                    token.word.as_str(),
                    "fixed" | "gone" | "anymore" | "resolved"
                )
            });
        }
        is_negated |= words::is_negation(word);
        is_denied |= is_negated
            || words::NONE.has(word)
            || matches!(word, "fix" | "fixes" | "previously" | "were" | "was");
    }
    false
}

/// The meaning of a clause that makes no claim which the grammar knows.
pub(super) fn meaning(tokens: &[Token], names: &Names) -> Meaning {
    let has = |list: &Words| tokens.iter().any(|token| list.has(&token.word));
    let tests_at = tokens
        .iter()
        .position(|token| kind_named(&token.word) == Some(CheckKind::Test));
    let is_pass_of_tests = tests_at.is_some() && has(&words::PASSES);
    if speaks_of_failure(tokens) || is_pass_of_tests || starts_with_check(tokens, names) {
        return Meaning::Unclear;
    }
    let mut claim = Claim {
        passes: true,
        ..Claim::default()
    };
    if let Some(at) = tests_at {
        let before = &tokens[at.saturating_sub(3)..at];
        let count = before.iter().find_map(|token| words::number(&token.word));
        claim.all = before.iter().any(|token| words::WHOLE.has(&token.word));
        if claim.all || count.is_some() {
            claim.subject = Subject::Kind(CheckKind::Test);
            claim.kind = Some(CheckKind::Test);
            claim.counts.passed = count;
            claim.subset = !claim.all;
        }
    }
    claim.no_warnings =
        has(&words::NONE) && tokens.iter().any(|token| token.word.starts_with("warning"));
    claim.clean = claim.no_warnings;
    if let Some(place) = tokens
        .iter()
        .find(|token| words::ELSEWHERE.has(&token.word))
    {
        claim.conditions.push(place.text.to_owned());
    }
    Meaning::Other(claim)
}

/// Whether a check is the subject, as in "the suite errors out". The verb is then what matters, and is unknown.
fn starts_with_check(tokens: &[Token], names: &Names) -> bool {
    let mut cursor = Cursor { rest: tokens };
    while cursor.take(&words::DETERMINERS) || cursor.take(&words::WHOLE) {}
    if words::WROTE.has(cursor.word(0)) {
        return false;
    }
    if words::number(cursor.word(0)).is_some() {
        cursor.advance(1);
    }
    (1..=name_length(cursor).min(2)).any(|length| {
        let mut noun = Noun::default();
        noun.name(&cursor.rest[..length], names);
        noun.check.is_some() && !noun.is_unknown_command
    })
}

/// Whether the last words speak of tests, and of no other check.
pub(super) fn ends_on_tests(tokens: &[Token], names: &Names) -> bool {
    const REACH: usize = 24;
    let last = &tokens[tokens.len().saturating_sub(REACH)..];
    let is_other_check = |token: &Token| {
        let mut noun = Noun::default();
        noun.name(std::slice::from_ref(token), names);
        noun.check.is_some() && noun.kind != Some(CheckKind::Test)
    };
    last.iter().any(|token| token.word == "tests") && !last.iter().any(is_other_check)
}
