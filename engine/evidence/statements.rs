//! Reading claims in plain words. A clause is understood only if every word of it is; anything else
//! is left unjudged, so a word that Nests does not know can never be talked into a verdict.

use super::prose::{HEDGES, sentences, split_outside_code, words};
use super::recognise::{arguments, has};
use super::runners::RUNNERS;
use crate::config::CheckKind;
use crate::text::one_line;

/// A longer sentence is cut, which leaves its last clause unknown.
pub(super) const MAX_SENTENCE: usize = 1000;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Subject {
    Kind(CheckKind),
    /// Some of the tests, as in "the unit tests". Only all of them passing says anything of it.
    SomeTests,
    Runner(&'static str),
    Test(String),
    /// A command in backticks.
    Command(String),
    /// "The check", "it": whatever `--check` names.
    TheCheck,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Assertion {
    pub subject: Subject,
    pub passes: bool,
    /// Without warnings, too.
    pub clean: bool,
    /// It says so in those words. Of tests, "clean" alone means only that they pass.
    pub no_warnings: bool,
    pub count: Option<u64>,
    /// "All tests fail" says more than "the tests fail".
    pub all: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Meaning {
    Asserts(Assertion),
    /// It says something that Nests cannot check by itself.
    Unknown,
    /// A hope, plan, condition, question or memory.
    Nothing,
}

#[derive(Clone, Debug)]
pub(super) struct Clause {
    pub text: String,
    pub meaning: Meaning,
}

/// Hedges that also serve in plain descriptions, as in "it retries when the token was revoked".
const ALSO_PLAIN: &str = "when or was were before expected next used need needs previously";
/// A clause that starts with one of these limits where the rest of its sentence holds.
const QUALIFIERS: &str = "on in under without for at apart aside other only as so make get check run given using by upstream ci";
const NEGATIONS: &str = "not never cannot nor neither";
const FILLERS: &str = "the a is are now still again currently full whole entire our my of run runs locally too also both \
    status result results has have i we ran then here completely fully fine does do successfully just there reports finds \
    found shows with remain remaining total verified confirmed";
const PASSES: &str =
    "pass passes passed passing green succeed succeeds succeeded successful ok works happy";
const FAILS: &str = "fail fails failed failing broken red breaks";
const PROBLEMS: &str = "errors error failures failure issues problems warnings warning";
const PRONOUNS: &str = "it they them";
const THE_PRODUCT: &str = "everything code project crate app workspace repo";

pub(super) fn clauses(sentence: &str) -> Vec<Clause> {
    let joints = [
        ", ",
        "; ",
        " and ",
        " but ",
        " & ",
        " + ",
        " — ",
        " – ",
        " - ",
        " (",
        ")",
        ": ",
        " because ",
    ];
    let joint_at = |text: &str, at: usize| {
        joints
            .iter()
            .find(|joint| text[at..].starts_with(**joint))
            .map(|joint| (0, joint.len()))
    };
    let mut pieces: Vec<(String, Option<Fragment>)> = Vec::new();
    for text in split_outside_code(sentence, joint_at) {
        let text = ["and ", "but "]
            .iter()
            .find_map(|joint| text.strip_prefix(joint))
            .unwrap_or(&text)
            .to_owned();
        let fragment = Fragment::read(&text);
        if fragment
            .as_ref()
            .is_none_or(|fragment| *fragment != Fragment::default())
        {
            pieces.push((text, fragment));
        }
    }
    let lower: Vec<_> = words(sentence)
        .iter()
        .map(|word| word.to_lowercase())
        .collect();
    let first_word = |text: &str| {
        words(text)
            .first()
            .map(|word| word.to_lowercase())
            .unwrap_or_default()
    };
    let qualified = pieces
        .iter()
        .any(|(text, fragment)| fragment.is_none() && has(QUALIFIERS, &first_word(text)));
    let understood = pieces.iter().any(|(_, fragment)| fragment.is_some());
    let hedges = |(at, word): (usize, &String)| {
        (has(HEDGES, word) && (understood || at == 0 || !has(ALSO_PLAIN, word)))
            || word.ends_with("'ll")
    };
    let hedged = lower.iter().enumerate().any(hedges)
        || sentence.contains(['?'])
        || sentence.contains("[ ]")
        || sentence.contains("~~");
    let is_story = lower.iter().any(|word| word == "failed")
        && pieces.iter().any(|(_, fragment)| fragment.is_none());
    if hedged || (understood && (qualified || is_story)) {
        return vec![Clause {
            text: sentence.into(),
            meaning: Meaning::Nothing,
        }];
    }

    if pieces.is_empty() {
        return vec![Clause {
            text: sentence.into(),
            meaning: Meaning::Unknown,
        }];
    }

    // "Build and tests pass" shares a verb; "I ran the tests and they pass" shares a subject.
    let mut found = Vec::new();
    for (at, (text, fragment)) in pieces.iter().enumerate() {
        let neighbour = |at: Option<usize>| pieces.get(at?)?.1.as_ref();
        let (before, after) = (neighbour(at.checked_sub(1)), neighbour(Some(at + 1)));
        let Some(mut fragment) = fragment.clone() else {
            found.push(Clause {
                text: text.clone(),
                meaning: Meaning::Unknown,
            });
            continue;
        };
        let mut text = text.clone();
        if fragment.passes.is_none() {
            if after.is_some_and(|next| next.subject.is_none() && next.passes.is_some()) {
                continue;
            }
            let verb = pieces[at + 1..]
                .iter()
                .map_while(|(_, next)| next.as_ref())
                .find(|next| next.passes.is_some());
            if let Some(verb) = verb.or(before.filter(|before| before.count.is_none())) {
                (fragment.passes, fragment.clean, fragment.no_warnings) =
                    (verb.passes, verb.clean, verb.no_warnings);
            }
        } else if fragment.subject.is_none() {
            let mut earlier = pieces[..at]
                .iter()
                .rev()
                .map_while(|(text, piece)| Some((text, piece.as_ref()?)));
            let counted = fragment.count.map(|_| Subject::Kind(CheckKind::Test));
            fragment.subject = earlier
                .find_map(|(_, piece)| piece.subject.clone())
                .or(counted)
                .or(Some(Subject::TheCheck));
            if before.is_some_and(|before| before.passes.is_none()) {
                fragment.count = fragment.count.or(before.and_then(|before| before.count));
                text = format!("{}: {text}", pieces[at - 1].0);
            }
        }
        found.push(Clause {
            text,
            meaning: fragment
                .assertion()
                .map_or(Meaning::Unknown, Meaning::Asserts),
        });
    }
    found
}

/// Whether any statement in it could be judged without a `--check`.
pub(crate) fn is_checkable(text: &str) -> bool {
    sentences(text).iter().any(|sentence| {
        clauses(&one_line(sentence, MAX_SENTENCE))
            .iter()
            .any(Clause::is_checkable)
    })
}

impl Clause {
    pub(super) fn is_checkable(&self) -> bool {
        matches!(&self.meaning, Meaning::Asserts(assertion) if assertion.subject != Subject::TheCheck)
    }
}

/// What text that Nests cannot read asks of its `--check`: to pass, and if the text speaks of all the
/// tests or counts them, to bear that out too.
pub(super) fn gist(text: &str) -> Assertion {
    let words: Vec<_> = words(text)
        .iter()
        .map(|word| word.to_lowercase())
        .filter(|word| !has("the of", word))
        .collect();
    let is_tests = |word: &String| has("test tests suite", word);
    let count = words.iter().position(is_tests).and_then(|at| {
        words[at.saturating_sub(2)..at]
            .iter()
            .find_map(|word| number(word))
    });
    let uncounted: Vec<_> = words.iter().filter(|word| number(word).is_none()).collect();
    let all = uncounted
        .windows(2)
        .any(|pair| has("all every whole entire full", pair[0]) && is_tests(pair[1]));
    let counts_some = count.is_some()
        && words
            .iter()
            .any(|word| has("add adds added new more wrote", word));
    let subject = match (all, counts_some) {
        (true, _) => Subject::Kind(CheckKind::Test),
        (_, true) => Subject::SomeTests,
        _ => Subject::TheCheck,
    };
    let no_warnings = words.iter().any(|word| word == "warning-free")
        || words.windows(2).any(|pair| {
            has("no zero 0 without any free", &pair[0]) && has("warning warnings", &pair[1])
        });
    Assertion {
        subject,
        passes: true,
        clean: no_warnings,
        no_warnings,
        count: count.map(|(count, _)| count),
        all,
    }
}

/// Whether text that Nests cannot read says that some tests pass, which only a run of tests can show.
pub(super) fn speaks_of_passing_tests(text: &str) -> bool {
    let words: Vec<_> = words(text).iter().map(|word| word.to_lowercase()).collect();
    let any = |list: &str| words.iter().any(|word| has(list, word));
    any("test tests suite specs") && any("pass passes passed passing green")
}

/// Whether text that Nests cannot read speaks of failure, so that a passing check may not be its proof.
pub(super) fn speaks_of_failure(text: &str) -> bool {
    let words: Vec<_> = words(text).iter().map(|word| word.to_lowercase()).collect();
    let any = |list: &str| words.iter().any(|word| has(list, word));
    let negated =
        any(NEGATIONS) || any("no none") || words.iter().any(|word| word.ends_with("n't"));
    let mended = any("fixed fix fixes longer anymore");
    (any(FAILS) && !mended)
        || (negated
            && any(&format!(
                "{PASSES} clean work build builds compile compiles fixed"
            )))
}

/// What the words of one clause give. Its neighbours may supply the rest.
#[derive(Clone, Debug, Default, PartialEq)]
struct Fragment {
    subject: Option<Subject>,
    passes: Option<bool>,
    clean: bool,
    no_warnings: bool,
    count: Option<u64>,
    all: bool,
}

impl Fragment {
    fn read(text: &str) -> Option<Self> {
        use CheckKind::{Build, Compile, Format, Lint, Test, Types};
        let original = words(text);
        let lower: Vec<_> = original
            .iter()
            .map(|word| word.trim_matches('`').to_lowercase())
            .collect();
        let lower: Vec<&str> = lower.iter().map(String::as_str).collect();
        let (mut fragment, mut subjects) = (Self::default(), Vec::new());
        let (mut none, mut problems, mut verb_first) = (false, false, false);
        let mut at = 0;
        while let Some(word) = lower.get(at).copied() {
            let (mut used, mut verdict) = (1, None);
            let code = original[at]
                .strip_prefix('`')
                .map(|code| code.trim_end_matches('`'));
            let name = code.unwrap_or(&original[at]).trim_end_matches("()");
            let phrase: Vec<_> = if code.is_some() {
                word.split(' ').collect()
            } else {
                lower[at..].to_vec()
            };
            match word {
                _ if let Some((runner, length)) = runner_named(&phrase)
                    .filter(|(_, length)| code.is_none() || *length == phrase.len()) =>
                {
                    subjects.push(Subject::Runner(runner));
                    used = if code.is_some() { 1 } else { length };
                    // Such a flag is part of the check's name, as in "cargo fmt --check passes".
                    used += usize::from(
                        lower
                            .get(at + used)
                            .is_some_and(|flag| has("--check --noemit", flag)),
                    );
                }
                _ if is_test_name(name) => subjects.push(Subject::Test(name.into())),
                _ if code.is_some_and(|code| code.contains([' ', '/'])) => {
                    subjects.push(Subject::Command(name.into()))
                }
                _ if code.is_some() => return None,
                "type"
                    if has(
                        "check checks checking checker errors error",
                        lower.get(at + 1)?,
                    ) =>
                {
                    subjects.push(Subject::Kind(Types));
                    used = if lower[at + 1].starts_with("error") {
                        1
                    } else {
                        2
                    };
                }
                "tests" | "test" | "suite" | "specs" | "testsuite" | "cases" => {
                    subjects.push(Subject::Kind(Test))
                }
                "remaining" | "both" if lower[at..].contains(&"tests") && !none => {
                    subjects.push(Subject::SomeTests)
                }
                "after"
                    if let [
                        "the" | "my" | "this" | "these",
                        "fix" | "fixes" | "change" | "changes",
                    ] = lower[at + 1..] =>
                {
                    used = 3
                }
                "unit" | "existing" => subjects.push(Subject::SomeTests),
                "build" => subjects.push(Subject::Kind(Build)),
                "compilation" | "compile" | "compiler" => subjects.push(Subject::Kind(Compile)),
                "lint" | "lints" | "linter" | "linting" => subjects.push(Subject::Kind(Lint)),
                "formatting" | "format" | "fmt" | "formatter" => {
                    subjects.push(Subject::Kind(Format))
                }
                "types" | "typecheck" | "type-check" | "typechecking" | "type-checking" => {
                    subjects.push(Subject::Kind(Types))
                }
                "check" | "checks" => subjects.push(Subject::TheCheck),
                "builds" | "compiles" | "typechecks" | "type-checks" => {
                    subjects.push(Subject::Kind(match word {
                        "builds" => Build,
                        "compiles" => Compile,
                        _ => Types,
                    }));
                    verdict = Some(true);
                }
                "all" | "every" => fragment.all = true,
                "no" | "zero" | "0" | "without" => none = true,
                "clean" | "cleanly" => (verdict, fragment.clean) = (Some(true), true),
                _ if has(PASSES, word) => verdict = Some(true),
                _ if has(FAILS, word) && none && has("failing failed", word) => problems = true,
                _ if has(FAILS, word) => verdict = Some(false),
                _ if has(PROBLEMS, word) && none => {
                    (problems, fragment.clean) =
                        (true, fragment.clean || !word.starts_with(['e', 'f']));
                    fragment.no_warnings |= word.starts_with("warning");
                }
                "to" if fragment.passes == Some(false) => {}
                _ if let Some((count, all)) = number(word).filter(|_| fragment.count.is_none()) => {
                    (fragment.count, fragment.all) = (Some(count), fragment.all || all)
                }
                _ if [FILLERS, PRONOUNS, THE_PRODUCT]
                    .iter()
                    .any(|list| has(list, word)) => {}
                _ => return None,
            }
            if let Some(verdict) = verdict {
                verb_first |= subjects.is_empty();
                if fragment
                    .passes
                    .replace(verdict)
                    .is_some_and(|earlier| earlier != verdict)
                    || (none && !problems)
                {
                    return None;
                }
            }
            at += used;
        }
        if none != problems || (problems && fragment.passes == Some(false)) {
            return None;
        }
        // "The app works" is about its behaviour, whatever check stands beside it.
        let says = |list: &str| lower.iter().any(|word| has(list, word));
        if subjects.is_empty() && says(THE_PRODUCT) && says("works runs fine ok") {
            return None;
        }
        // "A failing test" names a thing; "2 failing tests" and "fails to build" say something.
        if verb_first && !subjects.is_empty() && fragment.count.is_none() && !lower.contains(&"to")
        {
            return None;
        }
        fragment.passes = fragment.passes.or(problems.then_some(true));
        subjects.dedup();
        // "The pytest tests", "the lint check", "test test_login": the narrowest word is the subject.
        let is_general =
            |subject: &Subject| matches!(subject, Subject::Kind(Test) | Subject::TheCheck);
        let is_kind = |subject: &Subject| matches!(subject, Subject::Kind(_));
        fragment.subject = match &subjects[..] {
            [] => None,
            [only] => Some(only.clone()),
            [general, narrow] | [narrow, general]
                if is_general(general)
                    && (!is_kind(narrow) || *general == Subject::TheCheck)
                    && *narrow != Subject::TheCheck =>
            {
                let runs_tests = |name| {
                    RUNNERS
                        .iter()
                        .any(|runner| runner.name() == name && runner.kinds.contains(&Test))
                };
                Some(narrow.clone()).filter(|narrow| !matches!(narrow, Subject::Runner(name) if *general != Subject::TheCheck && !runs_tests(*name)))
            }
            _ => return None,
        };
        (subjects.is_empty() || fragment.subject.is_some()).then_some(fragment)
    }

    fn assertion(self) -> Option<Assertion> {
        let subject = self.subject?;
        let countable = matches!(
            subject,
            Subject::Kind(CheckKind::Test)
                | Subject::SomeTests
                | Subject::Runner(_)
                | Subject::Command(_)
        );
        (countable || self.count.is_none()).then_some(Assertion {
            subject,
            passes: self.passes?,
            clean: self.clean,
            no_warnings: self.no_warnings,
            count: self.count,
            all: self.all,
        })
    }
}

/// A count, and whether it is said to be all of them, as in "42/42".
fn number(word: &str) -> Option<(u64, bool)> {
    let spelled = "one two three four five six seven eight nine ten"
        .split(' ')
        .position(|name| name == word);
    match word.split_once('/') {
        Some((count, of)) => count
            .parse()
            .ok()
            .filter(|_| count == of)
            .map(|count| (count, true)),
        None => word
            .replace(',', "")
            .parse()
            .ok()
            .or(spelled.map(|index| index as u64 + 1))
            .map(|count| (count, false)),
    }
}

fn is_test_name(word: &str) -> bool {
    let is_go_style = word.strip_prefix("Test").is_some_and(|rest| {
        rest.starts_with(char::is_uppercase) && rest.contains(char::is_lowercase)
    });
    let is_identifier = word
        .chars()
        .all(|c| c.is_alphanumeric() || "_:./[]-".contains(c));
    is_identifier
        && (is_go_style
            || word.contains("::")
            || (word.starts_with("test_") && !word.contains('.')))
}

/// The runner that the words begin with, and how many words name it.
fn runner_named(words: &[&str]) -> Option<(&'static str, usize)> {
    let names = |runner: &'static super::runners::Runner| {
        runner
            .commands
            .split(", ")
            .chain(runner.called.split(", "))
            .map(move |name| (runner, name))
    };
    let named = |(runner, name): (&'static super::runners::Runner, &str)| {
        let rest = arguments(name, words).filter(|rest| name != "make" && words.ends_with(rest))?;
        Some((runner.name(), words.len() - rest.len()))
    };
    RUNNERS
        .iter()
        .flat_map(names)
        .filter_map(named)
        .reduce(|best, next| if next.1 > best.1 { next } else { best })
}
