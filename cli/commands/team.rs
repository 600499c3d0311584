//! `agents` and `summary`.

use std::process::ExitCode;

use nests_engine::Result;
use serde_json::json;

use crate::ui::Ui;
use crate::{here, views};

pub(super) fn agents(ui: &Ui) -> Result<ExitCode> {
    let agents = here::nest(ui)?.history().agents()?;
    ui.list(
        &agents,
        "No work is open. For other machines, run: nests pull",
        views::agent,
    )
}

#[derive(clap::Args)]
pub(crate) struct SummaryArgs {
    /// [default: the one that the context shows first]
    snapshot: Option<String>,
    /// Exit 1 if a claim is contradicted or a check fails on that tree
    #[arg(long)]
    strict: bool,
}

pub(super) fn summary(ui: &Ui, args: &SummaryArgs) -> Result<ExitCode> {
    let context = here::nest(ui)?.context_for_others(args.snapshot.as_deref())?;
    let markdown = context.summary();
    let value = json!({"markdown": markdown, "ok": context.holds(), "checks": context.checks, "claims": context.claims});
    ui.show_verbatim(&value, &markdown)?;
    Ok(ExitCode::from(u8::from(args.strict && !context.holds())))
}
