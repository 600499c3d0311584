//! Cutting a line into sentences and clauses, and finding the clauses that assert nothing.

use super::clause::Reading;
use super::frame::{Frame, MAX_TITLE_WORDS};
use super::tokens::{Joint, Kind, Token};
use super::{Names, words};

pub(super) struct Clause<'a> {
    pub tokens: &'a [Token<'a>],
    /// What joins it to the clause before. The first has `Break`.
    pub joint: Joint,
    /// It is in brackets.
    pub is_aside: bool,
    pub reading: Option<Reading>,
    /// It is a hope, plan, condition or question, or governed by one.
    pub is_hedged: bool,
}

impl Clause<'_> {
    fn first_word(&self) -> &str {
        let mut said = self.tokens.iter().map(|token| token.word.as_str());
        said.find(|word| !matches!(*word, "" | "only" | "then" | "so" | "just"))
            .unwrap_or_default()
    }

    /// Whether it continues the statement before it.
    pub(super) fn continues(&self) -> bool {
        matches!(self.joint, Joint::Comma | Joint::And | Joint::Close)
    }

    /// Whether it gives a result. A hedge cannot hide in such a clause, since each of its words has a place.
    pub(super) fn has_result(&self) -> bool {
        self.reading
            .as_ref()
            .is_some_and(|reading| reading.outcome.passes.is_some())
    }

    /// Whether what follows it is not asserted either: "make sure that…", "I haven't checked that…".
    fn hedges_what_follows(&self) -> bool {
        let first = self.first_word();
        let doubts = |pair: &[Token]| {
            words::is_negation(&pair[0].word)
                && ["check", "verif", "confirm", "know", "run", "test", "yet"]
                    .iter()
                    .any(|stem| pair[1].word.starts_with(stem))
        };
        let names_check = self
            .reading
            .as_ref()
            .is_some_and(|reading| reading.noun.check.is_some());
        !self.has_result()
            && (self.tokens.iter().any(|token| words::is_hedge(&token.word)) && !names_check
                || self.tokens.windows(2).any(doubts)
                || words::OTHER_TIMES.has(first)
                || (words::ORDERS.has(first)
                    && self.tokens.len() > 1
                    && self.joint != Joint::And
                    && !is_recipe(self))
                || matches!(first, "next" | "to"))
    }

    /// Whether it takes back what came before it: "…, if the server is up", "… (probably)".
    fn hedges_what_precedes(&self) -> bool {
        let first = self.first_word();
        let is_doubt = |token: &Token| {
            matches!(
                token.word.as_str(),
                "think"
                    | "hope"
                    | "hopefully"
                    | "believe"
                    | "guess"
                    | "probably"
                    | "presumably"
                    | "supposedly"
                    | "reportedly"
                    | "apparently"
                    | "sometimes"
                    | "mostly"
            )
        };
        let is_condition = matches!(
            first,
            "if" | "once"
                | "when"
                | "whenever"
                | "unless"
                | "until"
                | "assuming"
                | "provided"
                | "according"
        );
        (is_condition && (self.continues() || self.is_aside))
            || (self.tokens.len() <= 3 && self.tokens.iter().any(is_doubt))
    }
}

/// "make lint" is a command, and "make it pass" an instruction.
fn is_recipe(clause: &Clause) -> bool {
    clause.tokens[0].text == "make"
        && clause
            .reading
            .as_ref()
            .is_some_and(|reading| reading.noun.is_tool())
}

/// "Ran the unit tests. All pass." is one statement, so its first full stop counts as a comma.
pub(super) fn join_bare_results(tokens: &mut [Token], names: &Names) {
    for at in 0..tokens.len() {
        if let [stop, all, verb, ..] = &tokens[at..]
            && stop.kind == Kind::Stop
            && all.word == "all"
            && verb.word.starts_with("pass")
            && super::gist::ends_on_tests(&tokens[..at], names)
        {
            tokens[at].kind = Kind::Joint(Joint::Comma);
        }
    }
}

/// The sentences of a line, each with the token that ends it.
pub(super) fn split<'a>(tokens: &'a [Token<'a>]) -> impl Iterator<Item = &'a [Token<'a>]> {
    tokens.split_inclusive(|token| matches!(token.kind, Kind::Stop | Kind::Question))
}

/// The clauses of a sentence.
pub(super) fn clauses<'a>(
    sentence: &'a [Token<'a>],
    frame: &Frame,
    names: &Names,
) -> Vec<Clause<'a>> {
    let mut clauses = cut(sentence, names);
    let has = |kind: Kind| sentence.iter().any(|token| token.kind == kind);
    // A ticked item of a list of goals says that the goal is met.
    if has(Kind::Unticked) || (frame.is_hedged && !has(Kind::Mark(true))) {
        clauses
            .iter_mut()
            .for_each(|clause| clause.is_hedged = true);
    }
    hedge_forwards(&mut clauses);
    hedge_backwards(&mut clauses, has(Kind::Question));
    clauses
}

fn cut<'a>(sentence: &'a [Token<'a>], names: &Names) -> Vec<Clause<'a>> {
    let mut clauses = Vec::new();
    let mut start = 0;
    let mut joint = Joint::Break;
    let mut brackets = 0_usize;
    for at in 0..=sentence.len() {
        let (next, skipped) = match sentence.get(at).map(|token| token.kind) {
            Some(Kind::Joint(next)) => (next, 1),
            Some(Kind::Stop | Kind::Question) | None => (Joint::Break, 1),
            _ if starts_clause(&sentence[at..], &sentence[start..at]) => (Joint::Comma, 0),
            _ => continue,
        };
        let tokens = sentence.get(start..at).unwrap_or_default();
        if !tokens.is_empty() {
            let reading = Reading::of(tokens, names);
            clauses.push(Clause {
                tokens,
                joint,
                is_aside: brackets > 0,
                reading,
                is_hedged: false,
            });
        }
        // Of ", and" and "), " the second says more; after a colon or a semicolon, the first.
        if !tokens.is_empty() || matches!(joint, Joint::Comma | Joint::Close) || next == Joint::Open
        {
            joint = next;
        }
        match next {
            Joint::Open => brackets += 1,
            Joint::Close => brackets = brackets.saturating_sub(1),
            _ => {}
        }
        start = at + skipped;
    }
    clauses
}

/// Whether a clause starts here without punctuation: "done with all tests passing", "lint ✓ tests ✓".
fn starts_clause(rest: &[Token], before: &[Token]) -> bool {
    if before.is_empty() {
        return false;
    }
    let word = |ahead: usize| rest.get(ahead).map_or("", |token| token.word.as_str());
    let is_with_result = word(0) == "with"
        && (word(1) == "all" || words::number(word(1)).is_some_and(|count| count > 0))
        && (2..8).any(|ahead| {
            matches!(
                word(ahead),
                "passing" | "green" | "skipped" | "failing" | "failures"
            )
        });
    let is_next_item = matches!(before, [_, .., last] if matches!(last.kind, Kind::Mark(_)))
        && rest
            .iter()
            .take(3)
            .any(|token| matches!(token.kind, Kind::Mark(_)))
        && super::subject::kind_named(word(0)).is_some();
    is_with_result || is_next_item || (word(0) == "so" && word(1) != "far")
}

/// A hedge reaches to the end of its statement, and through a colon. One in brackets stays there.
fn hedge_forwards(clauses: &mut [Clause]) {
    let mut is_hedged = false;
    let mut is_aside_hedged = false;
    for at in 0..clauses.len() {
        let is_label = clauses
            .get(at + 1)
            .is_some_and(|next| matches!(next.joint, Joint::Colon | Joint::Dash));
        let clause = &mut clauses[at];
        let is_title = is_label && clause.tokens.len() <= MAX_TITLE_WORDS && !clause.has_result();
        let names_check = clause
            .reading
            .as_ref()
            .is_some_and(|reading| reading.noun.check.is_some());
        let hedges = clause.hedges_what_follows()
            || (is_title && !names_check && Frame::of(clause.tokens, &Frame::default()).is_hedged);
        if clause.is_aside {
            is_aside_hedged = hedges || (is_aside_hedged && clause.joint != Joint::Open);
        } else {
            is_aside_hedged = false;
            is_hedged = hedges || (is_hedged && clause.joint != Joint::Break);
        }
        clause.is_hedged |= is_hedged || is_aside_hedged;
        // A long explanation before a dash or a cell's border does not govern the result after it.
        if is_label && !clause.is_aside && clause.tokens.len() > 2 * MAX_TITLE_WORDS {
            is_hedged = false;
        }
    }
}

/// A condition or a question mark reaches back to the start of its statement.
fn hedge_backwards(clauses: &mut [Clause], is_question: bool) {
    let mut is_hedged = is_question;
    for clause in clauses.iter_mut().rev() {
        let takes_back = clause.hedges_what_precedes();
        let holds_condition = !clause.is_aside
            && clause.joint == Joint::And
            && clause
                .tokens
                .iter()
                .any(|token| words::PASSES.has(&token.word) || words::FAILS.has(&token.word))
            && clause
                .tokens
                .iter()
                .any(|token| matches!(token.word.as_str(), "if" | "once" | "when" | "unless"));
        clause.is_hedged |= is_hedged || takes_back;
        is_hedged = takes_back
            || ((is_hedged || holds_condition) && (clause.continues() || clause.is_aside));
    }
}
