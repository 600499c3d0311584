//! `context`.

use std::process::ExitCode;

use nests_engine::Result;
use nests_engine::context::Context;
use serde::Serialize;

use crate::harness::Harness;
use crate::session::Session;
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

#[derive(Serialize)]
pub(super) struct Rendered {
    pub markdown: String,
    #[serde(flatten)]
    context: Context,
}

pub(super) fn rendered(
    nest: &mut Session,
    reader: Option<Harness>,
    max_chars: Option<usize>,
    at: Option<&str>,
) -> Result<Rendered> {
    if let Some(harness) = reader.filter(|harness| *harness != Harness::Agent) {
        nest.caller.harness = Some(harness.name().into());
    }
    let context = nest.context(at)?;
    let reader = nest
        .caller
        .harness
        .as_deref()
        .and_then(Harness::named)
        .unwrap_or(Harness::Agent)
        .reader();
    Ok(Rendered {
        markdown: context.render(reader, max_chars),
        context,
    })
}

pub(super) fn context(ui: &Ui, args: &Args) -> Result<ExitCode> {
    let rendered = rendered(
        &mut Session::open(ui)?,
        args.reader,
        args.max_chars,
        args.at.as_deref(),
    )?;
    if ui.json {
        ui.show(&rendered, String::new)
    } else {
        ui.raw(rendered.markdown.as_bytes())
    }
}
