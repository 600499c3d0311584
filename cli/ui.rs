//! Printing: results to stdout, all else to stderr.

use std::io::{self, IsTerminal as _, Write as _};
use std::process::ExitCode;
use std::sync::{Arc, OnceLock};

use indicatif::{ProgressBar, ProgressStyle};
use nests::advice;
use nests_engine::text::plain;
use nests_engine::{AtPath as _, Error, ErrorKind, Result, Warnings};
use serde::Serialize;
use serde_json::json;

#[derive(Clone)]
pub(crate) struct Ui {
    pub json: bool,
    /// Printed when the command is over.
    pub warnings: Warnings,
    bar: Arc<OnceLock<ProgressBar>>,
}

/// Colours the verdict that begins a line. The stream drops the colour unless it is a terminal.
fn coloured(line: &str) -> String {
    let colours = [
        ("supported", 32),
        ("contradicted", 31),
        ("stale", 33),
        ("unverified", 2),
        ("error", 31),
        ("warning", 33),
    ];
    let paint = |(word, colour): (&str, u8)| {
        Some(format!(
            "\x1b[1;{colour}m{word}\x1b[0m:{}\n",
            line.strip_prefix(word)?.strip_prefix(':')?
        ))
    };
    colours
        .into_iter()
        .find_map(paint)
        .unwrap_or_else(|| format!("{line}\n"))
}

impl Ui {
    pub(crate) fn new(json: bool) -> Self {
        Self {
            json,
            warnings: Warnings::default(),
            bar: Arc::default(),
        }
    }

    /// Bytes as they are. A closed pipe is not an error.
    pub(crate) fn raw(&self, bytes: &[u8]) -> Result<ExitCode> {
        self.write(io::stdout().lock(), bytes)
    }

    fn write(&self, mut stream: impl io::Write, bytes: &[u8]) -> Result<ExitCode> {
        self.bar.get().inspect(|bar| bar.finish_and_clear());
        match stream.write_all(bytes).and_then(|()| stream.flush()) {
            Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => Err(cause).at("stdout"),
            _ => Ok(ExitCode::SUCCESS),
        }
    }

    /// The text may hold what others wrote, so terminal escapes are taken out of it.
    pub(crate) fn show(
        &self,
        value: &impl Serialize,
        text: impl FnOnce() -> String,
    ) -> Result<ExitCode> {
        if self.json {
            return self.raw(
                (serde_json::to_string_pretty(value)
                    .map_err(io::Error::from)
                    .at("stdout")?
                    + "\n")
                    .as_bytes(),
            );
        }
        self.write(
            anstream::stdout().lock(),
            plain(&text())
                .lines()
                .map(coloured)
                .collect::<String>()
                .as_bytes(),
        )
    }

    /// Like [`Self::show`], for text that is already safe and must arrive byte for byte.
    pub(crate) fn show_verbatim(&self, value: &impl Serialize, text: &str) -> Result<ExitCode> {
        if self.json {
            self.show(value, String::new)
        } else {
            self.raw(text.as_bytes())
        }
    }

    pub(crate) fn list<T: Serialize>(
        &self,
        items: &[T],
        none: &str,
        line: impl Fn(&T) -> String,
    ) -> Result<ExitCode> {
        if items.is_empty() && !self.json {
            self.note(none);
        }
        self.show(&json!({ "items": items }), || {
            items.iter().map(line).collect::<Vec<_>>().join("\n")
        })
    }

    pub(crate) fn note(&self, text: &str) {
        let print = || {
            drop(
                anstream::stderr().write_all(
                    plain(text)
                        .lines()
                        .map(coloured)
                        .collect::<String>()
                        .as_bytes(),
                ),
            )
        };
        self.bar.get().map_or_else(print, |bar| bar.suspend(print));
    }

    pub(crate) fn warn(&self, text: &str) {
        self.note(&format!("warning: {text}"));
    }

    pub(crate) fn print_warnings(&self) {
        for warning in self.warnings.take() {
            self.warn(&warning);
        }
    }

    pub(crate) fn transferred(&self, bytes: u64) {
        if io::stderr().is_terminal() {
            let style = || {
                ProgressStyle::with_template("{spinner} {bytes} transferred, {bytes_per_sec}")
                    .unwrap_or(ProgressStyle::default_spinner())
            };
            let bar = self
                .bar
                .get_or_init(|| ProgressBar::no_length().with_style(style()));
            bar.enable_steady_tick(std::time::Duration::from_millis(120));
            bar.inc(bytes);
        }
    }

    pub(crate) fn fail(&self, error: &Error) -> ExitCode {
        self.bar.get().inspect(|bar| bar.finish_and_clear());
        if self.json {
            let error = json!({
                "code": error.kind().code(),
                "message": error.to_string(),
                "hint": advice(error),
            });
            let _ = self.show(&json!({ "error": error }), String::new);
        } else {
            self.note(&format!("error: {error}\nhint: {}", advice(error)));
        }
        ExitCode::from(match error.kind() {
            ErrorKind::Usage => 2,
            ErrorKind::Unknown => 3,
            _ => 1,
        })
    }
}
