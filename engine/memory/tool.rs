//! Anthropic's `memory_20250818` tool. It works on the tree in the store, not on the disk, so no path
//! can lead out of it and every call is a change with a history.

use serde::Deserialize;

use super::markdown::line_end;
use super::{JOURNAL, Memory, is_valid_path};
use crate::error::{Error, ErrorKind, Result};
use crate::text::size;

const ROOT: &str = "/memories";

#[derive(Deserialize)]
#[serde(tag = "command", rename_all = "snake_case")]
enum Call {
    View {
        path: String,
        view_range: Option<[i64; 2]>,
    },
    Create {
        path: String,
        file_text: String,
    },
    StrReplace {
        path: String,
        old_str: String,
        #[serde(default)]
        new_str: String,
    },
    Insert {
        path: String,
        insert_line: i64,
        insert_text: String,
    },
    Delete {
        path: String,
    },
    Rename {
        old_path: String,
        new_path: String,
    },
}

fn failure(message: String) -> Error {
    ErrorKind::Invalid
        .error(message)
        .with_hint("Return this message to the model as the tool's result.")
}

fn missing(path: &str) -> Error {
    failure(format!(
        "The path {path} does not exist. Please provide a valid path."
    ))
}

/// The path within memory; empty for its root.
fn inner(path: &str) -> Result<&str> {
    let is_encoded = ["%2e", "%2f", "%5c"]
        .iter()
        .any(|code| path.to_lowercase().contains(code));
    match path.trim_end_matches('/').strip_prefix(ROOT) {
        Some("") => Ok(""),
        Some(rest) if rest.starts_with('/') && is_valid_path(&rest[1..]) && !is_encoded => {
            Ok(&rest[1..])
        }
        _ if path
            .to_lowercase()
            .starts_with(&format!("{ROOT}/{JOURNAL}")) =>
        {
            Err(failure(format!(
                "The path {path} is not allowed. The folder {ROOT}/{JOURNAL} is reserved; use another."
            )))
        }
        _ => Err(failure(format!(
            "The path {path} is not allowed. Use a plain path inside {ROOT}: a short one, with no colon, and no name that starts with a dot or ends with ~."
        ))),
    }
}

fn numbered(text: &str, first: usize, last: usize) -> String {
    let lines = text
        .lines()
        .zip(1..)
        .filter(|(_, number)| (first..=last).contains(number));
    lines
        .map(|(line, number)| format!("{number:>6}\t{line}"))
        .collect::<Vec<_>>()
        .join("\n")
}

impl Memory<'_> {
    /// Runs one call, given as JSON, and returns the tool's result.
    pub fn tool(&mut self, call: &str) -> Result<String> {
        // The model is shown only the message, and has none of the commands that a hint names.
        self.run_call(call).map_err(|error| match error.kind() {
            ErrorKind::TooLarge => failure(format!(
                "{error}. Shorten it, or move entries to {ROOT}/knowledge/."
            ))
            .into_kind(ErrorKind::TooLarge),
            _ => error,
        })
    }

    fn run_call(&mut self, call: &str) -> Result<String> {
        match serde_json::from_str(call).map_err(|cause| {
            failure(format!("That is not a memory tool call: {cause}")).caused_by(cause)
        })? {
            Call::View { path, view_range } => self.view(&path, view_range),
            Call::Create { path, file_text } => {
                self.require_free(&path, format!("File {path} already exists"))?;
                self.write("tool", vec![(inner(&path)?.into(), Some(file_text))])?;
                Ok(format!("File created successfully at: {path}"))
            }
            Call::StrReplace {
                path,
                old_str,
                new_str,
            } => self.str_replace(&path, &old_str, &new_str),
            Call::Insert {
                path,
                insert_line,
                insert_text,
            } => {
                let file = self.file(&path)?;
                let lines: Vec<_> = file.split_inclusive('\n').collect();
                let out_of_range = || {
                    failure(format!(
                        "Invalid `insert_line` parameter: {insert_line}. It should be within the range of lines of the file: [0, {}]",
                        lines.len()
                    ))
                };
                let (before, after) = usize::try_from(insert_line)
                    .ok()
                    .and_then(|at| lines.split_at_checked(at))
                    .ok_or_else(out_of_range)?;
                let mut text = before.concat();
                super::markdown::append(
                    &mut text,
                    &[
                        insert_text.strip_suffix('\n').unwrap_or(&insert_text),
                        line_end(&file),
                        &after.concat(),
                    ]
                    .concat(),
                );
                self.write("tool", vec![(inner(&path)?.into(), Some(text))])?;
                Ok(format!("The file {path} has been edited."))
            }
            Call::Delete { path } => {
                self.write(
                    "tool",
                    self.existing(&path)?
                        .into_iter()
                        .map(|file| (file, None))
                        .collect(),
                )?;
                Ok(format!("Successfully deleted {path}"))
            }
            Call::Rename { old_path, new_path } => {
                let files = self.existing(&old_path)?;
                let from = inner(&old_path)?;
                let to = inner(&new_path)?;
                self.require_free(
                    &new_path,
                    format!("The destination {new_path} already exists"),
                )?;
                let fits = |file: &String| is_valid_path(&format!("{to}{}", &file[from.len()..]));
                if to.starts_with(&format!("{from}/")) || !files.iter().all(fits) {
                    return Err(failure(format!("{old_path} cannot be moved to {new_path}")));
                }
                let mut writes = Vec::new();
                for file in files {
                    writes.extend([
                        (
                            format!("{to}{}", &file[from.len()..]),
                            Some(self.read(&file)?),
                        ),
                        (file, None),
                    ]);
                }
                self.write("tool", writes)?;
                Ok(format!("Successfully renamed {old_path} to {new_path}"))
            }
        }
    }

    fn below(&self, inner: &str) -> Vec<String> {
        let is_below = |file: &&String| {
            inner.is_empty()
                || file
                    .strip_prefix(inner)
                    .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
        };
        self.files
            .keys()
            .filter(|file| is_valid_path(file))
            .filter(is_below)
            .cloned()
            .collect()
    }

    fn existing(&self, path: &str) -> Result<Vec<String>> {
        match inner(path)? {
            "" => Err(failure(format!(
                "The {ROOT} directory itself cannot be deleted or renamed."
            ))),
            inner => Some(self.below(inner))
                .filter(|files| !files.is_empty())
                .ok_or_else(|| missing(path)),
        }
    }

    fn require_free(&self, path: &str, problem: String) -> Result<()> {
        let inner = inner(path)?;
        let under_a_file = inner
            .match_indices('/')
            .any(|(at, _)| self.files.contains_key(&inner[..at]));
        let is_blocked = |unreadable: &String| {
            inner
                .strip_prefix(unreadable.as_str())
                .is_some_and(|rest| rest.starts_with('/'))
        };
        if under_a_file || self.checked_out.unreadable.iter().any(is_blocked) {
            Err(failure(format!(
                "The path {path} is below something that is not a directory."
            )))
        } else if inner.is_empty() || !self.below(inner).is_empty() {
            Err(failure(problem))
        } else {
            Ok(())
        }
    }

    fn file(&self, path: &str) -> Result<String> {
        let inner = inner(path)?;
        if self.files.contains_key(inner) {
            self.read(inner)
        } else {
            Err(missing(path))
        }
    }

    fn view(&self, path: &str, range: Option<[i64; 2]>) -> Result<String> {
        let inner = inner(path)?;
        if self.files.contains_key(inner) {
            let [first, last] = range.unwrap_or([1, -1]).map(usize::try_from);
            let first = first.unwrap_or(1);
            let last = last.unwrap_or(usize::MAX);
            return Ok(format!(
                "Here's the content of {path} with line numbers:\n{}",
                numbered(&self.read(inner)?, first, last)
            ));
        }
        let files = self.below(inner);
        let folder = path.trim_end_matches('/');
        if files.is_empty() && !inner.is_empty() {
            return Err(missing(path));
        }
        let mut sizes = std::collections::BTreeMap::from([(folder.to_owned(), 0)]);
        for file in files {
            let (parts, bytes): (Vec<_>, _) = (
                file[inner.len()..]
                    .trim_start_matches('/')
                    .split('/')
                    .collect(),
                self.read(&file)?.len() as u64,
            );
            for depth in 0..=parts.len().min(2) {
                let end = if depth == 0 || depth == parts.len() {
                    ""
                } else {
                    "/"
                };
                *sizes
                    .entry([&[folder], &parts[..depth]].concat().join("/") + end)
                    .or_default() += bytes;
            }
        }
        let listing: Vec<_> = sizes
            .iter()
            .map(|(path, bytes)| {
                format!(
                    "{}\t{path}",
                    size(*bytes).replace(' ', "").replace("iB", "")
                )
            })
            .collect();
        Ok(format!(
            "Here're the files and directories up to 2 levels deep in {path}, excluding hidden items and node_modules:\n{}",
            listing.join("\n")
        ))
    }

    fn str_replace(&mut self, path: &str, old: &str, new: &str) -> Result<String> {
        let file = self.file(path)?;
        let in_file_style = |text: &str| text.replace("\r\n", "\n").replace('\n', line_end(&file));
        let old_text = in_file_style(old);
        let new = in_file_style(new);
        let places = file
            .match_indices(&old_text)
            .filter(|_| !old.is_empty())
            .take(100);
        let lines: Vec<_> = places
            .map(|(at, _)| 1 + file[..at].matches('\n').count())
            .collect();
        let [line] = lines[..] else {
            return Err(failure(
                match lines
                    .iter()
                    .map(usize::to_string)
                    .collect::<Vec<_>>()
                    .join(", ")
                {
                    none if none.is_empty() => format!(
                        "No replacement was performed, old_str `{old}` did not appear verbatim in {path}."
                    ),
                    lines => format!(
                        "No replacement was performed. Multiple occurrences of old_str `{old}` in lines: {lines}. Please ensure it is unique"
                    ),
                },
            ));
        };
        self.write(
            "tool",
            vec![(inner(path)?.into(), Some(file.replacen(&old_text, &new, 1)))],
        )?;
        Ok(format!(
            "The memory file has been edited. Here is the snippet showing the change (with line numbers):\n{}",
            numbered(
                &self.file(path)?,
                line.saturating_sub(2),
                line + new.lines().count().max(1) + 1
            )
        ))
    }
}
