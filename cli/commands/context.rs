//! `context`.

use std::process::ExitCode;

use nests::context::ContextOptions;
use nests::harness::Harness;
use nests_engine::Result;

use crate::here;
use crate::ui::Ui;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Stay within that harness's limit
    #[arg(long = "for", value_name = "HARNESS")]
    reader: Option<Harness>,
    /// At most this many characters [default: 9000]
    #[arg(long, value_name = "N")]
    max_chars: Option<usize>,
    /// The context of this snapshot alone
    #[arg(long, value_name = "SNAPSHOT")]
    at: Option<String>,
}

pub(super) fn context(ui: &Ui, args: &Args) -> Result<ExitCode> {
    let options = ContextOptions {
        reader: args.reader,
        max_chars: args.max_chars,
        at: args.at.clone(),
    };
    let rendered = nests::context::render(&mut here::nest(ui)?, &options)?;
    ui.show_verbatim(&rendered, &rendered.markdown)
}
