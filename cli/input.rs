//! Reading text, durations and paths from arguments.

use std::io::{IsTerminal as _, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;

use nests_engine::git::Checkout;
use nests_engine::object::RepoPath;
use nests_engine::text::{MAX_TEXT, decode, size};
use nests_engine::{AtPath as _, ErrorKind, Remedy, Result, disk};

use crate::ui::Ui;

/// Reads a file, or stdin for `-`, and refuses one of more than `limit` bytes without reading on.
pub(crate) fn read_bytes(path: &Path, limit: usize) -> Result<Vec<u8>> {
    let missing = || {
        ErrorKind::NotFound
            .error(format!("{} does not exist", path.display()))
            .with_hint("Name a file, or - for stdin.")
    };
    let source: Box<dyn Read> = if path == "-" {
        Box::new(std::io::stdin())
    } else {
        Box::new(
            disk::optional(std::fs::File::open(path))
                .at(path)?
                .ok_or_else(missing)?,
        )
    };
    let mut bytes = Vec::new();
    source
        .take(limit as u64 + 1)
        .read_to_end(&mut bytes)
        .at(path)?;
    if bytes.len() > limit {
        let error = ErrorKind::TooLarge.error(format!(
            "the input is over the limit of {}",
            size(limit as u64)
        ));
        return Err(error.with_remedy(Remedy::AttachRest));
    }
    Ok(bytes)
}

pub(crate) fn read_text(path: &Path) -> Result<String> {
    // A byte order mark does not count towards the limit.
    decode(&read_bytes(path, MAX_TEXT + 4)?).ok_or_else(|| {
        ErrorKind::Invalid
            .error("the input is not UTF-8 text")
            .with_hint("Save it as UTF-8, then try again.")
    })
}

/// A token or a key. They come only from stdin, so that no process list or shell history shows them.
pub(crate) fn read_secret(ui: &Ui, what: &str) -> Result<String> {
    if std::io::stdin().is_terminal() {
        ui.note(&format!("Paste the {what}, then press Enter and Ctrl-D."));
    }
    read_text(Path::new("-"))
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
pub(crate) struct Text {
    /// The text
    #[arg(id = "words", value_name = "TEXT", allow_hyphen_values = true)]
    text: Option<String>,
    /// Read the text from PATH, or from stdin for -
    #[arg(long, value_name = "PATH")]
    file: Option<PathBuf>,
}

impl Text {
    /// Text to record. It may begin with a dash, but a mistyped flag must not be recorded as text.
    pub(crate) fn read(self) -> Result<String> {
        let is_flag = |text: &&String| {
            *text == "-"
                || text.strip_prefix("--").is_some_and(|name| {
                    name.starts_with(char::is_alphabetic) && !name.contains(char::is_whitespace)
                })
        };
        match self
            .text
            .as_ref()
            .filter(is_flag)
            .filter(|_| !std::env::args_os().any(|arg| arg == "--"))
        {
            Some(flag) => Err(ErrorKind::Usage
                .error(format!("unexpected argument '{flag}' found"))
                .with_hint("If that is the text, put -- before it. To read stdin, use: --file -")),
            None => self.read_any(),
        }
    }

    pub(crate) fn read_any(self) -> Result<String> {
        text_or_file(self.text, self.file).map(Option::unwrap_or_default)
    }
}

pub(crate) fn text_or_file(text: Option<String>, file: Option<PathBuf>) -> Result<Option<String>> {
    file.map_or(Ok(text), |file| read_text(&file).map(Some))
}

pub(crate) fn duration(text: &str) -> Result<Duration, &'static str> {
    let units = [
        ("s", 1),
        ("m", 60),
        ("h", 3600),
        ("d", 86_400),
        ("w", 604_800),
    ];
    let seconds = |(unit, seconds): (&str, u64)| {
        Some(
            u64::from(
                text.trim()
                    .to_lowercase()
                    .strip_suffix(unit)?
                    .parse::<u32>()
                    .ok()?,
            ) * seconds,
        )
    };
    units
        .into_iter()
        .find_map(seconds)
        .map(Duration::from_secs)
        .ok_or("expected a number and one of s, m, h, d or w, as in 7d")
}

/// Paths as the user typed them, from the root of the checkout. One outside it goes by its name.
pub(crate) fn repo_paths(checkout: &Checkout, paths: &[PathBuf]) -> Vec<RepoPath> {
    let by_name =
        |path: &PathBuf| RepoPath::new(path.file_name().unwrap_or_default().as_encoded_bytes());
    paths
        .iter()
        .map(|path| checkout.relative(path).unwrap_or_else(|| by_name(path)))
        .collect()
}

/// Whether a person is there to answer a question.
pub(crate) fn can_ask(ui: &Ui) -> bool {
    !ui.json && std::io::stdin().is_terminal() && std::io::stderr().is_terminal()
}

/// Asks for yes or no. Enter alone means `default`, and the end of the input means no.
pub(crate) fn ask(ui: &Ui, question: &str, default: bool) -> Result<bool> {
    let choices = if default { "[Y/n]" } else { "[y/N]" };
    ui.note(&format!("{question} {choices}"));
    let mut answer = String::new();
    if std::io::stdin().read_line(&mut answer).at("stdin")? == 0 {
        return Ok(false);
    }
    Ok(match answer.trim().to_lowercase().as_str() {
        "" => default,
        answer => answer == "y" || answer == "yes",
    })
}
