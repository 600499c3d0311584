//! `continue`.

use std::ffi::OsString;
use std::process::{Command, ExitCode};

use nests::continuation::Continuation;
use nests::harness::Harness;
use nests_engine::text::shell_word;
use nests_engine::{AtPath as _, Result, Time};
use serde_json::json;

use crate::here;
use crate::ui::Ui;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The harness to start
    harness: Harness,
    /// Show the command instead of running it
    #[arg(long)]
    print: bool,
    /// The harness's own arguments; the prompt is put after them
    #[arg(last = true, value_name = "ARG")]
    args: Vec<OsString>,
}

pub(super) fn carry_on(ui: &Ui, args: Args) -> Result<ExitCode> {
    let next = Continuation::prepare(&here::client(ui, false)?, args.harness, args.args)?;
    if let Some(imported) = &next.imported {
        let found = &imported.transcript;
        let age = found.modified.ago(Time::now());
        ui.note(&format!(
            "Read the {} session that was last active {age}.",
            found.harness
        ));
        if imported.created {
            ui.note("Made a local Nest for it. No file of yours has changed.");
        }
    }
    if args.print {
        let mut words = vec![next.program.to_owned()];
        words.extend(
            next.args
                .iter()
                .map(|arg| arg.to_string_lossy().into_owned()),
        );
        let quoted: Vec<_> = words.iter().map(|word| shell_word(word)).collect();
        let line = quoted.join(" ");
        let result = json!({"command": line, "argv": words, "imported": next.imported});
        return ui.show_verbatim(&result, &format!("{line}\n"));
    }
    let command = next.command()?;
    ui.print_warnings();
    hand_over_to(command).at(next.program)
}

/// The harness takes this process's place, and so gets the terminal and its signals.
#[cfg(unix)]
fn hand_over_to(mut command: Command) -> std::io::Result<ExitCode> {
    Err(std::os::unix::process::CommandExt::exec(&mut command))
}

#[cfg(not(unix))]
fn hand_over_to(mut command: Command) -> std::io::Result<ExitCode> {
    let code = command
        .status()?
        .code()
        .and_then(|code| u8::try_from(code).ok());
    Ok(code.map_or(ExitCode::FAILURE, ExitCode::from))
}
