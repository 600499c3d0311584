//! The two config files of a checkout.
//!
//! [`Settings`] is `.nests/config.json`. People edit it and may commit it, so it holds no secret and
//! no approval. [`Config`] is in the git directory, and only Nests writes it.

use std::path::Path;

use serde::de::{DeserializeOwned, Error as _};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;
use serde_json::error::Category;

use super::Checkout;
use crate::disk;
use crate::error::{ErrorKind, Result};
use crate::object::random_hex;
use crate::store::{FORMAT, NestId, Slug, from_the_future};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Settings {
    format: Option<u32>,
    pub nest: Option<NestId>,
    pub name: Option<Slug>,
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
        }
    }
}

/// A command of the repository's own that checks all of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct CustomCheck {
    pub command: String,
    pub kind: CheckKind,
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

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RemoteEntry {
    pub name: String,
    pub location: String,
    /// The user named it. A remote that only a cloned file names is sent nothing.
    #[serde(default)]
    pub approved: bool,
    /// Plain pushes are allowed although anyone can read it.
    #[serde(default)]
    pub public: bool,
    /// It has held this Nest, so if it looks empty, something is wrong.
    #[serde(default)]
    pub synced: bool,
}

impl RemoteEntry {
    pub fn new(name: &str, location: String, approved: bool) -> Self {
        Self {
            name: name.into(),
            location,
            approved,
            public: false,
            synced: false,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Config {
    format: u32,
    pub nest: NestId,
    pub name: Slug,
    /// Pins encryption, so that no remote can turn it off.
    pub key_check: Option<String>,
    /// The first is the Nest's remote.
    pub remotes: Vec<RemoteEntry>,
    /// Links to the stores that promised content, in the order to ask them.
    pub sources: Vec<String>,
    /// Made with `--new`: it does not join another Nest of the same repository.
    pub standalone: bool,
    pub auto_push: bool,
    pub share_prompts: bool,
    /// Known only to this clone. It names the spool, so that a repository cannot plant one.
    pub(crate) salt: String,
    /// The settings last seen, for worktrees that have no `.nests/config.json`.
    pub(crate) settings: Settings,
}

impl Config {
    pub fn new(nest: NestId, name: Slug) -> Self {
        Self {
            format: FORMAT,
            nest,
            name,
            key_check: None,
            remotes: Vec::new(),
            sources: Vec::new(),
            standalone: false,
            auto_push: false,
            share_prompts: false,
            salt: random_hex::<8>(),
            settings: Settings::default(),
        }
    }

    pub(crate) fn read(state_dir: &Path) -> Result<Option<Self>> {
        read_json(&state_dir.join("config.json"))
    }

    pub(crate) fn write(&self, state_dir: &Path) -> Result<()> {
        write_json(&state_dir.join("config.json"), self)
    }
}

pub(super) fn read_json<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    const MAX_BYTES: u64 = 1 << 20;
    #[derive(Deserialize)]
    struct Versioned {
        format: u32,
    }
    let invalid = |cause: &dyn std::fmt::Display| {
        ErrorKind::Invalid
            .error(format!("{}: {cause}", path.display()))
            .with_hint("Correct that file, then try again.")
    };
    if path
        .metadata()
        .is_ok_and(|meta| !meta.is_file() || meta.len() > MAX_BYTES)
    {
        return Err(invalid(&"not a file of at most 1 MiB"));
    }
    let Some(text) = disk::read(path)?.map(|bytes| disk::decode(&bytes)) else {
        return Ok(None);
    };
    match serde_json::from_str(&text) {
        Ok(Versioned { format }) if format > FORMAT => {
            Err(from_the_future(&path.display().to_string(), format))
        }
        _ => serde_json::from_str(&text)
            .map(Some)
            .map_err(|cause| match cause.classify() {
                Category::Syntax => invalid(&format!(
                    "not plain JSON, which has no comments or trailing commas: {cause}"
                )),
                Category::Eof => invalid(&format!("empty or cut short: {cause}")),
                _ => invalid(&cause),
            }),
    }
}

pub(super) fn pretty(value: &impl Serialize) -> Vec<u8> {
    (serde_json::to_string_pretty(value).expect("config is plain JSON") + "\n").into_bytes()
}

fn write_json(path: &Path, value: &impl Serialize) -> Result<()> {
    disk::write(path, &pretty(value))
}
