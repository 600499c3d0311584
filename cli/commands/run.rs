//! `run`.

use std::ffi::OsString;
use std::io::ErrorKind::NotFound;
use std::process::{Command, ExitCode, ExitStatus};

use nests_engine::nest::CommandSeen;
use nests_engine::object::Id;
use nests_engine::text::shell_word;
use nests_engine::{Nest, Result};
use serde_json::json;

use crate::relay::{Ran, relay};
use crate::session::Session;
use crate::ui::Ui;

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
pub(crate) struct Args {
    /// A line for bash to run
    #[arg(long, value_name = "LINE", allow_hyphen_values = true)]
    shell: Option<String>,
    /// The command and its arguments, after --
    #[arg(trailing_var_arg = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

pub(super) fn shell(line: &str) -> Command {
    let has_bash = std::env::var_os("PATH").is_some_and(|path| {
        std::env::split_paths(&path).any(|folder| folder.join("bash").is_file())
    });
    let mut command = Command::new(if has_bash { "bash" } else { "sh" });
    command.args(["-c", line]);
    command
}

pub(super) struct Observed {
    event: Option<Id>,
    exit_code: i32,
    pub interrupted: bool,
    status: Option<ExitStatus>,
}

/// Trouble with recording is only a warning: the command runs, and its status stands, either way.
pub(super) fn observe(ui: &Ui, nest: &Nest, command: Command, line: String) -> Observed {
    let program = command.get_program().to_string_lossy().into_owned();
    let mut seen = CommandSeen::default();
    seen.before = nest
        .before_command()
        .map_err(|error| nest.warn(format!("this run cannot be evidence: {error}")))
        .ok();
    let (exit_code, status) = match relay(command, ui.json) {
        Ok(ran) => {
            let result = (ran.exit_code(), Some(ran.status));
            (seen.output, seen.interrupted) = (ran.output, ran.interrupted);
            result
        }
        Err(cause) => {
            ui.note(&format!("error: cannot run {program}: {cause}\nhint: For a line with pipes or &&, use: nests run --shell 'LINE'"));
            (if cause.kind() == NotFound { 127 } else { 126 }, None)
        }
    };
    let interrupted = seen.interrupted;
    (seen.line, seen.exit_code) = (line, Some(exit_code));
    let event = nest
        .record_command("run", seen)
        .map_err(|error| nest.warn(format!("this run was not recorded: {error}")))
        .ok()
        .flatten();
    Observed {
        event,
        exit_code,
        interrupted,
        status,
    }
}

pub(super) fn run(ui: &Ui, args: Args) -> Result<ExitCode> {
    let nest = Session::open(ui)?;
    let (command, line) = match (args.shell, args.command.split_first()) {
        (None, Some((program, rest))) => {
            let mut command = Command::new(program);
            command.args(rest);
            (
                command,
                args.command
                    .iter()
                    .map(|word| shell_word(&word.to_string_lossy()))
                    .collect::<Vec<_>>()
                    .join(" "),
            )
        }
        (line, _) => (
            shell(line.as_deref().unwrap_or_default()),
            line.unwrap_or_default(),
        ),
    };
    let Observed {
        event,
        exit_code,
        interrupted,
        status,
    } = observe(ui, &nest, command, line);
    drop(nest);
    ui.show(
        &json!({"id": event, "exit_code": exit_code, "interrupted": interrupted}),
        String::new,
    )?;
    status.into_iter().for_each(Ran::pass_on_signal);
    Ok(ExitCode::from(exit_code as u8))
}
