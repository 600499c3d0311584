//! The subject of a clause: "all 14 new parser tests", "clippy", "`make check`".

use super::tokens::{Cursor, Kind, Token};
use super::words::{self, number};
use super::{Names, Subject};
use crate::config::CheckKind;

/// A longer run of unknown words is a sentence of its own, not a name.
const MAX_NAME_WORDS: usize = 6;

/// A noun phrase. It may be empty, or name something that is no check.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Noun {
    /// The check that it names.
    pub check: Option<Subject>,
    pub kind: Option<CheckKind>,
    /// Its modifiers; or, if it names no check, all its words.
    pub scope: Vec<String>,
    pub count: Option<u64>,
    /// The 84 of "80/84 tests".
    pub out_of: Option<u64>,
    pub all: bool,
    pub subset: bool,
    /// It is "the project", "the code" or the like.
    pub is_product: bool,
    /// It is code that looks like a command, but of no program that Nests knows.
    pub is_unknown_command: bool,
    /// A number beside it counts files or suites, not tests.
    pub is_groups: bool,
    /// It is followed by "added" or "written".
    pub is_written: bool,
}

impl Noun {
    /// Whether it names something that is no check, such as "the audit".
    pub(super) fn is_foreign(&self) -> bool {
        self.check.is_none() && (!self.scope.is_empty() || self.is_product)
    }

    /// Whether it names a tool or a command.
    pub(super) fn is_tool(&self) -> bool {
        matches!(self.check, Some(Subject::Runner(_) | Subject::Command(_)))
    }

    /// Reads as much of a noun phrase as there is.
    pub(super) fn read(cursor: &mut Cursor, names: &Names) -> Self {
        let mut noun = Self::default();
        if cursor.take(&words::EVERYTHING) {
            noun.all = true;
            return noun;
        }
        if cursor.take(&words::PRONOUNS) {
            return noun;
        }
        let is_definite = words::DETERMINERS.has(cursor.word(0));
        let points_at_some = matches!(cursor.word(0), "my" | "these" | "those");
        while noun.read_quantity(cursor) {}
        let name = cursor.advance(name_length(*cursor));
        let name = match name {
            [tests @ .., last, verb]
                if last.word == "tests"
                    && cursor.rest.is_empty()
                    && matches!(verb.word.as_str(), "added" | "written") =>
            {
                noun.is_written = true;
                &name[..=tests.len()]
            }
            _ => name,
        };
        noun.name(name, names);
        let last = name.last().map_or("", |token| &token.word);
        noun.subset |= last == "test" && is_definite && noun.kind.is_some();
        noun.subset |= points_at_some && noun.kind == Some(CheckKind::Test);
        noun.is_groups = matches!(last, "suites" | "files");
        noun
    }

    /// Reads one of the words that come before a name.
    fn read_quantity(&mut self, cursor: &mut Cursor) -> bool {
        if cursor.take(&words::WHOLE) {
            self.all = true;
            cursor.take_phrase(&["of them", "of"]);
        } else if cursor.take_phrase(&["previously failing", "formerly failing", "the rest of"])
            || cursor.take(&words::SOME)
        {
            self.subset = true;
        } else if words::is_estimate(cursor.word(0)) {
            cursor.advance(1);
        } else if !cursor.take(&words::DETERMINERS) && !cursor.take_phrase(&["existing"]) {
            return self.count.is_none() && self.read_count(cursor);
        }
        true
    }

    /// In "12 passed" and "0 errors" the number belongs to the outcome.
    fn read_count(&mut self, cursor: &mut Cursor) -> bool {
        let mut ahead = *cursor;
        let (count, out_of) = match (ahead.take_fraction(), number(cursor.word(0))) {
            (Some((count, out_of)), _) => (count, Some(out_of)),
            (None, Some(count)) if count > 0 => {
                ahead.advance(1);
                (count, None)
            }
            _ => return false,
        };
        let is_total = ahead.word(0) == "total" && name_length(ahead) == 0;
        if is_total
            || super::outcome::is_status(ahead.word(0))
            || (out_of.is_some() && name_length(ahead) == 0)
        {
            return false;
        }
        self.count = Some(count);
        self.out_of = out_of;
        *cursor = ahead;
        true
    }

    /// A name is read from its end, where English puts the thing named.
    pub(super) fn name(&mut self, tokens: &[Token], names: &Names) {
        let mut modifiers = tokens;
        if let Some((check, length)) = tool_ending(tokens, names) {
            self.is_unknown_command =
                matches!(&check, Subject::Command(line) if !is_known_command(line, names));
            self.check = Some(check);
            modifiers = &tokens[..tokens.len() - length];
        } else if let [rest @ .., last] = tokens {
            if let Some(kind) = kind_ending(tokens) {
                self.set_kind(kind);
                modifiers = rest;
            } else if is_test_name(last) {
                self.check = Some(Subject::Test(last.text.trim_end_matches("()").to_owned()));
                self.kind = Some(CheckKind::Test);
                modifiers = rest;
            } else if is_test_group(last) {
                self.set_kind(CheckKind::Test);
            } else if words::OCCASIONS.has(&last.word) {
                return self.name_before_occasion(rest, last, names);
            }
        }
        for token in modifiers {
            self.modify(token, names);
        }
    }

    /// "The lint step" is lint. "The quality checks" are all checks, and "the API key check" is none.
    fn name_before_occasion(&mut self, rest: &[Token], last: &Token, names: &Names) {
        let is_check = matches!(last.word.as_str(), "check" | "checks" | "gate" | "gates");
        let is_general = |token: &Token| {
            [&words::CHECK_QUALITIES, &words::PLAIN, &words::ELSEWHERE]
                .iter()
                .any(|list| list.has(&token.word))
        };
        if is_check && rest.iter().all(is_general) {
            let is_plural = last.word.ends_with('s');
            self.check = Some(if is_plural {
                Subject::AllChecks
            } else {
                Subject::TheCheck
            });
            let places = rest
                .iter()
                .filter(|token| words::ELSEWHERE.has(&token.word));
            self.scope.extend(places.map(|token| token.word.clone()));
            return;
        }
        self.name(rest, names);
        if self.check.is_none() {
            self.scope.push(last.word.clone());
        }
    }

    fn set_kind(&mut self, kind: CheckKind) {
        self.check = Some(Subject::Kind(kind));
        self.kind = Some(kind);
    }

    fn modify(&mut self, token: &Token, names: &Names) {
        let word = token.text.to_lowercase();
        let is_kind = matches!(self.check, Some(Subject::Kind(_)));
        if words::SOME.has(&word) && (self.check.is_some() || !word.ends_with("ed")) {
            self.subset = true;
        } else if words::WHOLE.has(&word) && self.check.is_some() {
            self.all = true;
        } else if word == "changes" {
            self.is_product = self.check.is_none();
            self.subset = true;
        } else if words::PRODUCT.has(&word)
            && (self.check.is_none() || !matches!(&word[..], "app" | "binary"))
        {
            self.is_product = self.check.is_none();
        } else if let Some((tool, _)) =
            tool_ending(std::slice::from_ref(token), names).filter(|_| is_kind)
        {
            self.check = Some(tool);
        } else if self.check.is_some() && self.kind.is_none() && kind_named(&word).is_some() {
            self.kind = kind_named(&word);
        } else {
            let repeats_kind =
                self.kind.is_some() && (kind_named(&word) == self.kind || word == "type");
            let is_plain = words::PLAIN.has(&word) || words::PLACES.has(&word) || repeats_kind;
            if !is_plain || self.check.is_none() {
                self.scope.push(word);
            }
        }
    }
}

/// How many of the next tokens can be part of a name.
pub(super) fn name_length(cursor: Cursor) -> usize {
    let mut length = 0;
    while let Some(token) = cursor.rest.get(length).filter(|_| length < MAX_NAME_WORDS) {
        let word = token.word.as_str();
        let next = cursor.word(length + 1);
        let is_name = match token.kind {
            Kind::Code => true,
            Kind::Word => match word {
                // "Both builds pass", but "it builds".
                "builds" => {
                    words::PASSES.has(next) && next != "successfully" && next != "ok"
                        || next == "are"
                }
                // "npm run lint" and "the test run", but "the tests run clean".
                "run" => length > 0 && cursor.word(length - 1) != "tests",
                "make" | "just" => {
                    length == 0
                        && token.text == word
                        && !words::is_reserved(next)
                        && next != "tests"
                }
                "verify" => length == 1,
                "total" => kind_named(next).is_some(),
                _ => {
                    let is_number = number(word).is_some()
                        || cursor_at(cursor, length).take_fraction().is_some();
                    !words::is_reserved(word)
                        && !is_number
                        && !words::is_duration(word)
                        && word != "100%"
                }
            },
            _ => false,
        };
        if !is_name {
            break;
        }
        length += 1;
    }
    length
}

fn cursor_at(mut cursor: Cursor, ahead: usize) -> Cursor {
    cursor.advance(ahead);
    cursor
}

/// The kind of check that a noun names.
pub(super) fn kind_named(word: &str) -> Option<CheckKind> {
    Some(match word {
        "test" | "tests" | "suite" | "suites" | "testsuite" | "specs" => CheckKind::Test,
        "build" | "builds" => CheckKind::Build,
        "compile" | "compilation" | "compiler" => CheckKind::Compile,
        "lint" | "lints" | "linter" | "linters" | "linting" => CheckKind::Lint,
        "format" | "formatting" | "formatter" | "fmt" => CheckKind::Format,
        "types" | "typecheck" | "type-check" | "typechecking" | "type-checking" | "typechecker"
        | "typescript" => CheckKind::Types,
        _ => return None,
    })
}

fn kind_ending(tokens: &[Token]) -> Option<CheckKind> {
    let (last, rest) = tokens.split_last()?;
    match (
        rest.last().map_or("", |token| &token.word),
        last.word.as_str(),
    ) {
        ("type", "check" | "checks" | "checking" | "checker") => Some(CheckKind::Types),
        ("typescript" | "ts", "compile" | "compilation" | "compiler") => Some(CheckKind::Types),
        ("test", "case" | "cases" | "file" | "files") => Some(CheckKind::Test),
        _ => kind_named(&last.text.to_lowercase()),
    }
}

/// The tool or command with which these tokens end, and how many of them name it.
fn tool_ending(tokens: &[Token], names: &Names) -> Option<(Subject, usize)> {
    let last = tokens.last()?;
    if last.kind == Kind::Code {
        let typed: Vec<_> = last.text.split_whitespace().collect();
        let is_program = |word: &str| {
            word.chars()
                .all(|c| c.is_ascii_alphanumeric() || "_-./=".contains(c))
        };
        let is_line = typed.len() > 1 && is_program(typed[0]) && !last.text.contains(" = ");
        let tool = runner_called(&typed, names).or_else(|| {
            (is_line || is_known_command(last.text, names))
                .then(|| Subject::Command(last.text.to_owned()))
        });
        return tool
            .filter(|_| typed.len() > 1 || kind_named(last.text).is_none())
            .map(|tool| (tool, 1));
    }
    let typed: Vec<_> = tokens.iter().map(|token| token.text).collect();
    if tokens.iter().any(|token| token.kind == Kind::Code) || last.word == "tests" {
        return None;
    }
    if typed.len() > 1 || kind_named(&last.word).is_none() {
        if let Some(runner) = runner_called(&typed, names) {
            return Some((runner, typed.len()));
        }
        let line = typed.join(" ");
        if is_known_command(&line, names)
            && (typed.len() > 1 || line.contains(['/', ':']))
            && !words::OCCASIONS.has(&last.word)
            || (typed.len() == 2 && last.word == "check" && is_known_command(&line, names))
        {
            return Some((Subject::Command(line), typed.len()));
        }
    }
    let shortest = if kind_named(&last.word).is_some() {
        2
    } else {
        1
    };
    (shortest..typed.len().min(3)).rev().find_map(|length| {
        Some((
            runner_called(&typed[typed.len() - length..], names)?,
            length,
        ))
    })
}

/// Such flags are part of a check's name, as in "cargo fmt --check".
fn runner_called(typed: &[&str], names: &Names) -> Option<Subject> {
    let name = typed.join(" ").to_lowercase();
    let name = name
        .trim_end_matches(" --check")
        .trim_end_matches(" --noemit");
    (names.runner)(name).map(Subject::Runner)
}

fn is_known_command(line: &str, names: &Names) -> bool {
    let typed: Vec<_> = line.split_whitespace().collect();
    let is_script = typed
        .first()
        .is_some_and(|program| program.starts_with("./") || program.ends_with(".sh"));
    is_script || (!typed.is_empty() && (names.is_command)(&typed))
}

fn is_test_name(token: &Token) -> bool {
    let name = token.text.trim_end_matches("()");
    let is_camel_case = ["Test", "test"]
        .iter()
        .filter_map(|prefix| name.strip_prefix(prefix))
        .any(|rest| {
            rest.starts_with(char::is_uppercase)
                && rest.contains(char::is_lowercase)
                && !rest.contains('.')
        });
    name.chars()
        .all(|c| c.is_alphanumeric() || "_:./[]-".contains(c))
        && (is_camel_case
            || name.contains("::")
            || (name.starts_with("test_") && !name.contains('.')))
}

/// Whether it names several tests: a file or a class of them, or a level such as "e2e".
fn is_test_group(token: &Token) -> bool {
    let text = token.text;
    let is_class = ["Tests", "Test", "Spec"]
        .iter()
        .any(|suffix| text.len() > suffix.len() && text.ends_with(suffix));
    let is_path = text.contains(['.', '/'])
        && text
            .split(['.', '/', '_'])
            .any(|piece| matches!(piece, "test" | "tests" | "spec"));
    let is_level = matches!(
        token.word.as_str(),
        "unit" | "integration" | "e2e" | "doctests" | "doc-tests"
    );
    !text.contains(' ') && (is_class || is_path || is_level)
}
