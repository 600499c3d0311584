//! `run`.

use std::ffi::OsString;
use std::process::ExitCode;

use nests::run::{Invocation, Output, observe};
use nests_engine::Result;

use crate::here;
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

pub(super) fn output(ui: &Ui) -> Output {
    if ui.json {
        Output::AllToStderr
    } else {
        Output::AsItIs
    }
}

pub(super) fn run(ui: &Ui, args: Args) -> Result<ExitCode> {
    let invocation = match args.command.split_first() {
        Some((program, rest)) => Invocation::program(program, rest),
        None => Invocation::shell(&args.shell.unwrap_or_default()),
    };
    let observed = observe(&here::nest(ui)?, invocation, output(ui));
    if let Some(failure) = &observed.failure {
        ui.note(&format!("error: {failure}"));
        ui.note("hint: For a line with pipes or &&, use: nests run --shell 'LINE'");
    }
    // Now, since a signal that is passed on ends this process.
    ui.print_warnings();
    ui.show(&observed, String::new)?;
    observed.pass_on_signal();
    Ok(ExitCode::from(observed.exit_code as u8))
}
