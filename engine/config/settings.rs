//! `.nests/config.json`, which people edit and may commit.

use crate::object::{Id, RepoPath, to_cbor};
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use super::json::{read_json, write_json};
use crate::error::Result;
use crate::git::Checkout;
use crate::store::{FORMAT, NestId, Slug};

/// A repository's settings. They may come from a clone, so they approve nothing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    format: Option<u32>,
    /// The Nest that a clone joins.
    pub nest: Option<NestId>,
    /// That Nest's name.
    pub name: Option<Slug>,
    /// Where a clone looks for it.
    pub remote: Option<String>,
    /// Says that the Nest is encrypted, and with which key, without giving the key away.
    pub key_check: Option<String>,
    pub(crate) limits: Limits,
    pub(crate) checks: Vec<CustomCheck>,
    /// Files and folders that are carried even if they look like they hold a secret.
    pub(crate) allow_secrets: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Limits {
    #[serde(deserialize_with = "whole")]
    pub file_bytes: u64,
    #[serde(deserialize_with = "whole")]
    pub work_bytes: u64,
    #[serde(deserialize_with = "whole")]
    pub work_files: usize,
    #[serde(deserialize_with = "whole")]
    pub artifact_bytes: u64,
    #[serde(deserialize_with = "whole")]
    pub checkpoint_bytes: u64,
}

/// A whole number however it is spelled: `1000`, `1000.0`, `1e3` or `"1000"`.
fn whole<'de, D: Deserializer<'de>, T: TryFrom<u64>>(from: D) -> Result<T, D::Error> {
    let value = Value::deserialize(from)?;
    let number = value
        .as_f64()
        .or_else(|| value.as_str()?.trim().parse().ok());
    number
        .filter(|number| *number >= 0.0 && number.fract() == 0.0)
        .and_then(|number| T::try_from(number as u64).ok())
        .ok_or_else(|| {
            D::Error::custom(format!("expected a whole number with no unit, not {value}"))
        })
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            file_bytes: 100 << 20,
            work_bytes: 1 << 30,
            work_files: 50_000,
            artifact_bytes: 10 << 30,
            checkpoint_bytes: 2 << 30,
        }
    }
}

/// What the repository says of one of its checks.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct CustomCheck {
    pub command: String,
    /// With a kind, the command is a check of the whole repository.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kind: Option<CheckKind>,
    /// Where the command has to run for `inputs` to apply. By default, at the root.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub folder: String,
    /// All the files and folders that it reads, from the root.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub inputs: Vec<String>,
}

/// Without `.`, spaces and surplus slashes, and up to the first part that is a pattern.
fn plain_path(path: &str) -> String {
    let parts = path
        .trim()
        .split(['/', '\\'])
        .filter(|part| !matches!(*part, "" | "."));
    parts
        .take_while(|part| !part.contains(['*', '?', '[', '{']))
        .collect::<Vec<_>>()
        .join("/")
}

impl CustomCheck {
    /// Its kind, if it is declared for the whole repository.
    pub(crate) fn whole_kind(&self) -> Option<CheckKind> {
        self.kind.filter(|_| plain_path(&self.folder).is_empty())
    }

    /// A key that changes with the declaration, and the paths. A pattern stands for the folder that it
    /// begins in. `None` if it may read anything.
    pub(crate) fn declared_inputs(&self) -> Option<(String, Vec<RepoPath>)> {
        let paths: Vec<_> = self
            .inputs
            .iter()
            .map(|path| RepoPath::new(plain_path(path)))
            .collect();
        let key = Id::of(&to_cbor(&(&self.command, plain_path(&self.folder), &paths))).short();
        (!paths.is_empty() && paths.iter().all(RepoPath::is_safe)).then_some((key, paths))
    }

    /// Whether `command`, typed in `folder`, is this check, perhaps with more options.
    pub(crate) fn is_run_by(&self, command: &str, folder: &str) -> bool {
        let mut typed = command.split_whitespace();
        let mut own = self.command.split_whitespace().peekable();
        plain_path(&self.folder) == folder
            && own.peek().is_some()
            && own.all(|word| typed.next() == Some(word))
            && typed.all(|word| word.starts_with('-'))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", rename_all = "snake_case")]
pub(crate) enum CheckKind {
    Test,
    Build,
    /// Less than a build: the code is accepted, and nothing is linked.
    Compile,
    Lint,
    Format,
    Types,
}

impl CheckKind {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Test => "test",
            Self::Build => "build",
            Self::Compile => "compile",
            Self::Lint => "lint",
            Self::Format => "format",
            Self::Types => "types",
        }
    }
}

impl TryFrom<String> for CheckKind {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        match name.trim().to_lowercase().as_str() {
            "test" => Ok(Self::Test),
            "build" => Ok(Self::Build),
            "compile" => Ok(Self::Compile),
            "lint" => Ok(Self::Lint),
            "format" => Ok(Self::Format),
            "types" => Ok(Self::Types),
            _ => Err(format!(
                "unknown kind of check {name:?}, expected test, build, lint, format or types"
            )),
        }
    }
}

impl Settings {
    /// `None` if the checkout has no such file.
    pub fn read(checkout: &Checkout) -> Result<Option<Self>> {
        read_json(&checkout.root.join(".nests/config.json"))
    }

    pub(crate) fn write(&self, checkout: &Checkout) -> Result<()> {
        let settings = Self {
            format: Some(FORMAT),
            ..self.clone()
        };
        write_json(&checkout.visible_dir()?.join("config.json"), &settings)
    }
}
