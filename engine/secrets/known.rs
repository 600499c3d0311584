//! Values that are known to be secret from where they were seen, whatever they look like.

use bstr::ByteSlice as _;

use super::names::{Role, role_of};
use super::values::{Look, look_of};
use super::words::words;
use super::{Hit, Medium};

/// Where a value is taken for the secret.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Reach {
    /// It is a word or two, which prose may well use: only as a line, or as the value on one.
    Alone,
    /// In recorded text.
    Text,
    /// In files too, since nothing else could look like it.
    Everywhere,
}

#[derive(Clone)]
pub(super) struct Known {
    value: String,
    reach: Reach,
}

impl Known {
    /// The value of a variable, if its name marks it as a secret.
    pub(super) fn of_variable(name: &str, value: &str) -> Option<Self> {
        let value = value.trim();
        // `PWD` and `OLDPWD` are folders.
        if value.len() < 6 || name == "PWD" {
            return None;
        }
        let role = role_of(name.as_bytes())?;
        let is_words = value.len() < 16 && words(value.as_bytes()).count() <= 2;
        let reach = match look_of(value.as_bytes()) {
            Look::Generated => Reach::Everywhere,
            Look::StandIn => return None,
            Look::Ordinary if role == Role::Possible || is_words => Reach::Alone,
            _ => Reach::Text,
        };
        Some(Self {
            value: value.to_owned(),
            reach,
        })
    }

    /// A value that must not be recorded.
    pub(super) fn in_text(value: &str) -> Self {
        Self {
            value: value.to_owned(),
            reach: Reach::Text,
        }
    }

    pub(super) fn value(&self) -> &str {
        &self.value
    }

    pub(super) fn counts_in_files(&self) -> bool {
        self.reach == Reach::Everywhere
    }

    pub(super) fn search(&self, text: &[u8], medium: Medium, hits: &mut Vec<Hit>) {
        if medium != Medium::Text && !self.counts_in_files() {
            return;
        }
        for start in text.find_iter(&self.value) {
            let end = start + self.value.len();
            let is_alone = matches!(text[..start], [] | [.., b'\n' | b'='])
                && matches!(text[end..], [] | [b'\r' | b'\n', ..]);
            if is_alone || self.reach != Reach::Alone {
                hits.push(Hit::new(start..end, "secret value"));
            }
        }
    }
}
