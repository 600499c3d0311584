//! `report`, `claims`, `checks` and `verify`.

use std::process::ExitCode;

use nests::verify::Verification;
use nests_engine::evidence::Verdict;
use nests_engine::{ErrorKind, Result};

use crate::here;
use crate::input::{self, Text};
use crate::ui::Ui;
use crate::views;

#[derive(clap::Args)]
pub(crate) struct ReportArgs {
    #[command(flatten)]
    claim: Text,
    /// The command that proves it
    #[arg(long, value_name = "LINE", allow_hyphen_values = true)]
    check: Option<String>,
}

pub(super) fn report(ui: &Ui, args: ReportArgs) -> Result<ExitCode> {
    let judged = here::nest(ui)?
        .reports()
        .add(&args.claim.read()?, args.check.as_deref())?;
    ui.show(&judged, || views::claim(&judged))
}

#[derive(clap::Args)]
pub(crate) struct ClaimsArgs {
    /// That snapshot's claims, against its tree
    #[arg(long, value_name = "SNAPSHOT")]
    at: Option<String>,
}

pub(super) fn claims(ui: &Ui, args: &ClaimsArgs) -> Result<ExitCode> {
    ui.list(
        &here::nest(ui)?.reports().claims(args.at.as_deref())?,
        "No claim is open.",
        views::claim,
    )
}

#[derive(clap::Args)]
pub(crate) struct ChecksArgs {
    /// On that snapshot's tree
    #[arg(long, value_name = "SNAPSHOT")]
    at: Option<String>,
}

pub(super) fn checks(ui: &Ui, args: &ChecksArgs) -> Result<ExitCode> {
    let board = here::nest(ui)?.reports().checks(args.at.as_deref())?;
    ui.list(&board, "No check was observed.", views::check)
}

#[derive(clap::Args)]
pub(crate) struct VerifyArgs {
    /// Ids from `nests claims` [default: all]
    #[arg(value_name = "CLAIM")]
    claims: Vec<String>,
    /// Run the checks without asking
    #[arg(long)]
    yes: bool,
}

fn confirm(ui: &Ui) -> Result<()> {
    if input::can_ask(ui) && input::ask(ui, "Run them here?", false)? {
        return Ok(());
    }
    Err(ErrorKind::Refused
        .error("the checks were not run")
        .with_hint("Someone else may have written them. Read them, then run: nests verify --yes"))
}

pub(super) fn verify(ui: &Ui, args: &VerifyArgs) -> Result<ExitCode> {
    let nest = here::nest(ui)?;
    let verification = Verification::plan(&nest, &args.claims)?;
    if verification.checks().is_empty() {
        ui.note("No claim names a check that could be run.");
    } else {
        ui.note("These checks stand behind the claims:");
        for check in verification.checks() {
            ui.note(&views::quoted(check));
        }
        if !args.yes {
            confirm(ui)?;
        }
    }
    let claims = verification.run(nest, super::run::output(ui))?;
    ui.list(&claims, "No claim is open.", views::claim)?;
    Ok(ExitCode::from(u8::from(
        claims
            .iter()
            .any(|claim| claim.verdict == Verdict::Contradicted),
    )))
}
