//! How much of the repository a run checked.

use std::collections::{BTreeSet, HashSet};

use serde::{Deserialize, Serialize};

use crate::evidence::project::{Language, is_within};

/// Past this many places left out, a run only counts as partial.
const MAX_LEFT_OUT: usize = 100;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Scope {
    /// `None` for a task that may run anything.
    pub language: Option<Language>,
    /// The folder that it checked.
    pub folder: String,
    /// It was limited in a way that `left_out` does not show.
    pub narrowed: bool,
    /// The tests or packages that it did not reach, as `LANGUAGE/PATH` of files and whole folders.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub left_out: Vec<String>,
    /// Flags that check more or differently.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub modes: Vec<String>,
    /// Its variables and unknown flags, which may have turned on more tests.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub switches: Vec<String>,
    /// The tasks, packages and paths that it was asked to check.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub names: Vec<String>,
    /// The narrowest thing that was asked for, if that is less than those: a filter, or a file.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub focus: Vec<String>,
    /// It chose tests by their names.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_filtered: bool,
    /// What it was told to leave out.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub exclusions: Vec<String>,
    /// The words in the paths of the test files, or packages, that it reached.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub topics: BTreeSet<String>,
    /// It reached test files that differ from the last commit, and if narrowed, all of them.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub has_changed_tests: bool,
}

impl Scope {
    /// Whether it leaves out nothing in its own language.
    pub(crate) fn is_whole(&self) -> bool {
        !self.narrowed && !self.left_out.iter().any(|place| self.is_own(place))
    }

    pub(crate) fn is_own(&self, place: &str) -> bool {
        self.language
            .is_none_or(|language| place.starts_with(language.name()))
    }

    /// Whether it holds all of another run of the same runner.
    pub(super) fn covers(&self, other: &Self) -> bool {
        let lacks_too = |place: &String| other.left_out.iter().any(|it| is_within(place, it));
        let reaches = self.is_whole() || (!other.narrowed && self.left_out.iter().all(lacks_too));
        !self.narrowed && reaches && other.modes.iter().all(|mode| self.modes.contains(mode))
    }

    /// Notes the units that it did not reach, each with the largest folder that it did not enter.
    pub(super) fn leave_out(&mut self, units: &[(String, bool)]) {
        let reached = units.iter().filter(|(_, is_reached)| *is_reached);
        let entered: HashSet<&str> = reached.flat_map(|(path, _)| prefixes(path)).collect();
        let mut places = BTreeSet::new();
        for (path, _) in units.iter().filter(|(_, is_reached)| !is_reached) {
            places.extend(prefixes(path).find(|prefix| !entered.contains(prefix)));
        }
        self.narrowed |= places.len() > MAX_LEFT_OUT;
        let kept = places.into_iter().take(MAX_LEFT_OUT);
        self.left_out = kept.map(Into::into).collect();
    }
}

/// From the shortest to the whole path.
fn prefixes(path: &str) -> impl Iterator<Item = &str> {
    let ends = path.match_indices('/').map(|(at, _)| at);
    ends.chain([path.len()]).map(|end| &path[..end])
}

/// What all of the runs left out. `None` if each was narrowed, so that it cannot be told.
pub(crate) fn left_out_by_all<'a>(scopes: impl Iterator<Item = &'a Scope>) -> Option<Vec<String>> {
    let lists = scopes.filter(|scope| !scope.narrowed);
    lists.map(|scope| scope.left_out.clone()).reduce(|a, b| {
        let mut both = BTreeSet::new();
        for (these, those) in [(&a, &b), (&b, &a)] {
            let is_shared = |place: &&String| those.iter().any(|other| is_within(place, other));
            both.extend(these.iter().filter(is_shared).cloned());
        }
        both.into_iter().collect()
    })
}

/// The words of a name, path or phrase, in a form in which `DocContract` equals "doc contracts".
pub(crate) fn topics(text: &str) -> Vec<String> {
    words_in(text)
        .iter()
        .filter_map(|word| topic(word))
        .collect()
}

/// Its topics, and each few neighbours as one word, since a claim's `ImageCache` may be `image_cache.py`.
pub(crate) fn topics_and_compounds(name: &str) -> Vec<String> {
    const MAX_JOINED: usize = 5;
    let words = words_in(name);
    let joined = (1..=MAX_JOINED).flat_map(|length| words.windows(length));
    joined.filter_map(|words| topic(&words.concat())).collect()
}

fn words_in(text: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut after_lowercase = false;
    for character in text.chars() {
        if character.is_uppercase() && after_lowercase {
            spaced.push(' ');
        }
        after_lowercase = character.is_lowercase();
        spaced.extend(character.to_lowercase());
    }
    let spaced = spaced.replace("end-to-end", "e2e");
    let words = spaced.split(|c: char| !c.is_alphanumeric());
    words
        .filter(|word| !word.is_empty())
        .map(Into::into)
        .collect()
}

fn topic(word: &str) -> Option<String> {
    const GENERIC: &str = "test spec suite case file the src py rs ts tsx js jsx cmd pkg";
    let word = match word {
        "int" | "integ" => "integration",
        "doctest" | "doctests" => "doc",
        _ if word.len() > 3 => word.strip_suffix('s').unwrap_or(word),
        _ => word,
    };
    (word.len() > 1 && !crate::evidence::runners::has(GENERIC, word)).then(|| word.into())
}
