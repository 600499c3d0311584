//! The vocabulary, in lower case.

use std::collections::HashSet;
use std::sync::OnceLock;

/// A set of words, written with spaces between them.
pub(super) struct Words {
    list: &'static str,
    set: OnceLock<HashSet<&'static str>>,
}

impl Words {
    const fn new(list: &'static str) -> Self {
        Self {
            list,
            set: OnceLock::new(),
        }
    }

    pub(super) fn has(&self, word: &str) -> bool {
        self.set
            .get_or_init(|| self.list.split_ascii_whitespace().collect())
            .contains(word)
    }
}

pub(super) static PASSES: Words = Words::new(
    "pass passes passed passing green succeed succeeds succeeded succeeding successful success successfully ok okay happy",
);
pub(super) static FAILS: Words = Words::new("fail fails failed failing broken red");
pub(super) static SKIPS: Words = Words::new("skip skips skipped ignored deselected xfailed");
pub(super) static PROBLEMS: Words = Words::new(
    "error errors failure failures warning warnings issue issues problem problems violations offenses diagnostics \
     findings complaints",
);
/// Ways to go wrong that say nothing exact of a check.
pub(super) static TROUBLE: Words = Words::new(
    "failure failures breaks broke crash crashes crashed crashing hang hangs hanging panics panicked segfaults flaky \
     flakes errored regressed",
);
pub(super) static NONE: Words = Words::new("no zero 0 without");
pub(super) static NEGATIONS: Words = Words::new("not never cannot nor neither none unable");

/// Words between a subject and its result that add nothing.
pub(super) static LINKS: Words = Words::new(
    "is are has have do does been remain remains remaining stay stays continue continues run runs ran report reports \
     reported finds found shows showed returns returned gives produces came comes back completed completes finished \
     finishes there there's now still again also too both all currently already fully completely just locally here \
     consistently reliably overall finally",
);
/// Words before a subject that add nothing.
pub(super) static OPENERS: Words = Words::new(
    "also now then finally plus and but so i we i've we've have just there is are there's overall locally with",
);
/// Verbs that say that their object was run.
pub(super) static RAN: Words = Words::new("ran reran re-ran executed");
/// Verbs that say that their object was run, and passed.
pub(super) static VERIFIED: Words = Words::new("verified confirmed validated");
pub(super) static WROTE: Words = Words::new("added wrote created");

pub(super) static DETERMINERS: Words = Words::new("the our my your its this these those");
pub(super) static PRONOUNS: Words = Words::new("it it's they they're them which");
pub(super) static EVERYTHING: Words = Words::new("everything everything's");
pub(super) static WHOLE: Words = Words::new("all every each full whole entire complete");
/// Modifiers that leave a subject as wide as it was.
pub(super) static PLAIN: Words = Words::new(
    "existing current automated local final total project project's test overall background comprehensive",
);
/// Modifiers that pick some tests without naming them.
pub(super) static SOME: Words = Words::new(
    "new newly added remaining other affected related relevant targeted focused touched changed modified updated \
     impacted original pre-existing preexisting previously-failing formerly-failing additional more both selected \
     specific corresponding associated regression",
);
/// Names for the whole of what is checked.
pub(super) static PRODUCT: Words = Words::new(
    "code codebase project app application workspace repo repository monorepo board suite binary",
);
/// Names for a part of it, which say nothing of which part.
pub(super) static PLACES: Words =
    Words::new("file files module modules package packages crate crates folder directory class");
/// What a runner of many tasks counts.
pub(super) static UNITS: Words =
    Words::new("tasks packages crates workspaces projects targets modules");
/// Common names of a project's parts.
pub(super) static TIERS: Words =
    Words::new("api web backend frontend server client cli core sdk desktop mobile");
pub(super) static TEST_LEVELS: Words =
    Words::new("unit integration e2e end-to-end smoke doc acceptance ui");
/// Nouns that may follow the name of a check, as in "the lint step".
pub(super) static OCCASIONS: Words = Words::new(
    "check checks checking step run result results status output gate gates target command script",
);
pub(super) static CHECK_QUALITIES: Words =
    Words::new("quality verification validation static required pre-commit");

pub(super) static PREPOSITIONS: Words = Words::new(
    "in on at for from under with without across against via using by after during within inside of to into over per \
     through as covering including incl",
);
pub(super) static EXCEPTIONS: Words =
    Words::new("except excluding besides apart aside barring ignoring modulo minus");
/// Words that have no place in the name of a check, beyond those of the other lists.
static GRAMMAR: Words = Words::new(
    "a an that what who why how where while because since although though than or only some most many few several any \
     be being was were had did can get gets got getting make makes made making keep keeps kept let lets see add adds \
     fix fixes fixed fixing remove removes removed write writes done you he she clean cleanly compiles compiled \
     compiling built typechecks type-checks formatted works exit exits exited causes caused",
);

/// Words with which a clause, and those that it leads into, assert nothing.
pub(super) static HEDGES: Words = Words::new(
    "should would could will shall might may must hope hopefully hoping expect expects expecting if once until unless \
     whether todo tbd fixme want wants need needs ensure ensures ensuring verify confirm sure probably likely maybe perhaps \
     think believe assume assuming guess seems seem appears appear supposedly apparently presumably said says claimed \
     claims reportedly according let's try trying please otherwise suppose imagine e.g require requires",
);
/// Words that do the same at the start of a clause, or in a label. Elsewhere they serve plain descriptions.
pub(super) static OTHER_TIMES: Words = Words::new(
    "when whenever before previously earlier initially originally yesterday sometimes intermittently occasionally \
     usually mostly almost provided",
);
/// Verbs that begin an instruction.
pub(super) static ORDERS: Words = Words::new("run rerun re-run make get keep wait merge check");
/// Words of a heading or label over what is wanted, or what once was.
pub(super) static AIMS: Words = Words::new(
    "next remaining left steps goal goals aim acceptance criteria definition objective requirements plan planned wanted \
     tried untested unverified unconfirmed pending baseline expected example examples problem symptom symptoms cause \
     reproduce repro to-do checklist",
);
pub(super) static DONE: Words =
    Words::new("done complete completed finished implemented met fixed resolved written");
/// Labels that only announce a result.
pub(super) static ANNOUNCEMENTS: Words = Words::new(
    "status result results summary outcome note notes state verification validation testing checks quality gates after \
     now update evidence total totals overall final current all everything good great perfect excellent yes fix changes \
     coverage news",
);
/// Headings under which a bare command is one that passed.
pub(super) static PROOF: Words =
    Words::new("verified verification validated validation tested passed passing pass green");
/// Places other than this checkout.
pub(super) static ELSEWHERE: Words =
    Words::new("ci upstream github gitlab jenkins circleci buildkite windows linux macos staging");

/// Whether a word has a role of its own, and so cannot be part of a name.
pub(super) fn is_reserved(word: &str) -> bool {
    let lists = [
        &PASSES,
        &FAILS,
        &SKIPS,
        &NONE,
        &NEGATIONS,
        &LINKS,
        &OPENERS,
        &RAN,
        &VERIFIED,
        &DETERMINERS,
        &PRONOUNS,
        &EVERYTHING,
        &PREPOSITIONS,
        &EXCEPTIONS,
        &GRAMMAR,
        &HEDGES,
        &OTHER_TIMES,
    ];
    lists.iter().any(|list| list.has(word)) || is_negation(word) || is_hedge(word)
}

pub(super) fn is_negation(word: &str) -> bool {
    NEGATIONS.has(word) || word.ends_with("n't")
}

pub(super) fn is_hedge(word: &str) -> bool {
    HEDGES.has(word) || word.ends_with("'ll") || word.ends_with("'d")
}

/// A whole number, in digits or as a word.
pub(super) fn number(word: &str) -> Option<u64> {
    const SPELLED: [&str; 13] = [
        "zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten",
        "eleven", "twelve",
    ];
    if word.starts_with(|c: char| c.is_ascii_digit()) {
        return word.replace(',', "").parse().ok();
    }
    SPELLED
        .iter()
        .position(|name| *name == word)
        .map(|index| index as u64)
}

/// Whether it is a number that is not meant exactly: "~40", "394+".
pub(super) fn is_estimate(word: &str) -> bool {
    word.strip_prefix(['~', '+'])
        .or(word.strip_suffix('+'))
        .and_then(number)
        .is_some()
}

/// Whether it is a length of time, such as "3.2s" or "1m30s".
pub(super) fn is_duration(word: &str) -> bool {
    let word = word.trim_start_matches(['~', '<']);
    let is_numeral = |c: char| c.is_ascii_digit() || c == '.';
    word.starts_with(|c: char| c.is_ascii_digit())
        && !word.ends_with(is_numeral)
        && word
            .split(is_numeral)
            .all(|unit| unit.is_empty() || is_time_unit(unit))
}

pub(super) fn is_time_unit(word: &str) -> bool {
    matches!(
        word,
        "ms" | "s"
            | "sec"
            | "secs"
            | "second"
            | "seconds"
            | "m"
            | "min"
            | "mins"
            | "minute"
            | "minutes"
    )
}
