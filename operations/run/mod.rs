//! Running a command and recording it as evidence.

mod relay;

use std::ffi::{OsStr, OsString};
use std::io;
use std::path::Path;
use std::process::{Command, ExitStatus};

use nests_engine::Nest;
use nests_engine::object::Id;
use nests_engine::observe::CommandSeen;
use nests_engine::text::shell_word;
use serde::Serialize;

use self::relay::{Ran, relay};

/// A command to run, with the shell line that it is recorded as.
pub struct Invocation {
    command: Command,
    line: String,
}

impl Invocation {
    /// A line for bash, or where there is none, for sh.
    pub fn shell(line: &str) -> Self {
        let shell = if which::which("bash").is_ok() {
            "bash"
        } else {
            "sh"
        };
        let mut command = Command::new(shell);
        command.args(["-c", line]);
        Self {
            command,
            line: line.into(),
        }
    }

    /// A program with its arguments, which no shell sees.
    pub fn program(program: &OsStr, args: &[OsString]) -> Self {
        let mut command = Command::new(program);
        command.args(args);
        let words = [program].into_iter().chain(command.get_args());
        let words: Vec<_> = words
            .map(|word| shell_word(&word.to_string_lossy()))
            .collect();
        Self {
            command,
            line: words.join(" "),
        }
    }
}

/// Where a command's stdout goes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Output {
    /// To this process's stdout.
    AsItIs,
    /// To stderr, so that stdout stays free for a result.
    AllToStderr,
}

/// A command that was run.
#[derive(Serialize)]
pub struct Observed {
    /// `None` if it could not be recorded.
    #[serde(rename = "id")]
    pub event: Option<Id>,
    /// As a shell reports it.
    pub exit_code: i32,
    /// A signal stopped it.
    pub interrupted: bool,
    /// Why it did not start, if it did not.
    #[serde(skip)]
    pub failure: Option<String>,
    #[serde(skip)]
    status: Option<ExitStatus>,
}

impl Observed {
    /// Ends this process by the signal that stopped the command, if one did, so that a calling shell
    /// stops its loop.
    pub fn pass_on_signal(&self) {
        if let Some(status) = self.status {
            Ran::pass_on_signal(status);
        }
    }
}

/// Runs a command in the Nest's current folder, with this process's stdin, terminal and signals.
/// Trouble with recording is only a warning: the command runs, and its status stands, either way.
pub fn observe(nest: &Nest, invocation: Invocation, output: Output) -> Observed {
    let Invocation { mut command, line } = invocation;
    let folder = &nest.checkout.cwd;
    // Left alone where it is right, since a shell then keeps the name that the user knows it by.
    if !Path::new(".")
        .canonicalize()
        .is_ok_and(|current| current == *folder)
    {
        command.current_dir(folder);
    }
    let program = command.get_program().to_string_lossy().into_owned();
    let mut seen = CommandSeen {
        line,
        ..CommandSeen::default()
    };
    match nest.observer().before_command(&seen.line) {
        Ok(before) => seen.before = Some(before),
        Err(error) => nest.warn(format!("this run cannot be evidence: {error}")),
    }
    let mut observed = Observed {
        event: None,
        exit_code: 0,
        interrupted: false,
        failure: None,
        status: None,
    };
    match relay(command, output == Output::AllToStderr) {
        Ok(ran) => {
            observed.exit_code = ran.exit_code();
            observed.interrupted = ran.interrupted;
            observed.status = Some(ran.status);
            seen.output = ran.output;
        }
        Err(cause) => {
            observed.exit_code = if cause.kind() == io::ErrorKind::NotFound {
                127
            } else {
                126
            };
            observed.failure = Some(format!("cannot run {program}: {cause}"));
        }
    }
    seen.exit_code = Some(observed.exit_code);
    seen.interrupted = observed.interrupted;
    match nest.observer().record_command("run", seen) {
        Ok(event) => observed.event = event,
        Err(error) => nest.warn(format!("this run was not recorded: {error}")),
    }
    observed
}
