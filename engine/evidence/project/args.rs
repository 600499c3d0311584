//! A program's arguments, split into options and operands.

/// Whether `word` is among the space-separated words of `list`.
pub(super) fn listed(list: &str, word: &str) -> bool {
    list.split_ascii_whitespace().any(|item| item == word)
}

/// Every list of option names here is separated by spaces.
#[derive(Default)]
pub(super) struct Args<'a> {
    options: Vec<(String, Option<&'a str>)>,
    pub operands: Vec<&'a str>,
    /// The words that were not read.
    pub rest: &'a [String],
}

impl<'a> Args<'a> {
    /// Reads all words up to `--`. The options in `valued` take a value.
    pub(super) fn all(words: &'a [String], valued: &str) -> Self {
        let mut args = Self::leading(words, valued);
        while let Some((word, rest)) = args.rest.split_first() {
            args.rest = rest;
            if word == "--" {
                break;
            }
            args.operands.push(word);
            args.read_options(valued);
        }
        args
    }

    /// Reads the options up to the first operand or `--`, which stays in `rest`.
    pub(super) fn leading(words: &'a [String], valued: &str) -> Self {
        let mut args = Self {
            rest: words,
            ..Self::default()
        };
        args.read_options(valued);
        args
    }

    /// Takes the next word of `rest`.
    pub(super) fn take(&mut self) -> Option<&'a str> {
        let (word, rest) = self.rest.split_first()?;
        self.rest = rest;
        Some(word)
    }

    /// Takes the next word if it is one of these, and reads the options that follow it.
    pub(super) fn subcommand(&mut self, names: &str, valued: &str) -> bool {
        let found = self.rest.first().is_some_and(|word| listed(names, word));
        if found {
            self.take();
            self.read_options(valued);
        }
        found
    }

    pub(super) fn read_options(&mut self, valued: &str) {
        while let Some((word, rest)) = self.rest.split_first() {
            if !word.starts_with('-') || word == "-" || word == "--" {
                return;
            }
            self.rest = rest;
            if !word.starts_with("--") {
                self.read_letters(&word[1..], valued);
            } else if let Some((name, value)) = word.split_once('=') {
                self.options.push((name.into(), Some(value)));
            } else if listed(valued, word) {
                let value = self.take();
                self.options.push((word.clone(), value));
            } else {
                self.options.push((word.clone(), None));
            }
        }
    }

    /// Reads a run of short options, of which the last may have a value: `-kj4`.
    fn read_letters(&mut self, letters: &'a str, valued: &str) {
        for (at, letter) in letters.char_indices() {
            let name = format!("-{letter}");
            if listed(valued, &name) {
                let value = match &letters[at + letter.len_utf8()..] {
                    "" => self.take(),
                    attached => Some(attached.trim_start_matches('=')),
                };
                self.options.push((name, value));
                return;
            }
            if !letter.is_ascii_digit() {
                self.options.push((name, None));
            }
        }
    }

    /// Whether one of the options is given, and not as `--option=false`.
    pub(super) fn has(&self, names: &str) -> bool {
        let mut options = self.options.iter();
        options.any(|(name, value)| listed(names, name) && *value != Some("false"))
    }

    pub(super) fn values(&self, names: &str) -> Vec<&'a str> {
        let options = self.options.iter().filter(|(name, _)| listed(names, name));
        options.filter_map(|(_, value)| *value).collect()
    }

    /// The last value given.
    pub(super) fn value(&self, names: &str) -> Option<&'a str> {
        self.values(names).pop()
    }

    /// The first option that none of the lists holds.
    pub(super) fn other_than(&self, lists: &[&str]) -> Option<&str> {
        let mut names = self.options.iter().map(|(name, _)| name.as_str());
        names.find(|name| !lists.iter().any(|list| listed(list, name)))
    }
}
