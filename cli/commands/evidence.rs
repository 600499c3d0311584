//! `report`, `claims` and `verify`.

use std::io::IsTerminal as _;
use std::process::ExitCode;

use nests_engine::evidence::{Judged, Verdict};
use nests_engine::{AtPath as _, ErrorKind, Result};

use super::run::{observe, shell};
use crate::input::Text;
use crate::session::Session;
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
    let judged = Session::open(ui)?.report(&args.claim.read()?, args.check.as_deref())?;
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
        &Session::open(ui)?.claims(args.at.as_deref())?,
        "No claim is open.",
        views::claim,
    )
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

fn chosen(all: Vec<Judged>, prefixes: &[String]) -> Result<Vec<Judged>> {
    for prefix in prefixes {
        let (kind, problem) = match all
            .iter()
            .filter(|claim| claim.id.starts_with(prefix))
            .count()
        {
            1 => continue,
            0 => (ErrorKind::NotFound, "no claim"),
            _ => (ErrorKind::Ambiguous, "more than one claim"),
        };
        return Err(kind
            .error(format!("{problem} has an id that begins with {prefix:?}"))
            .with_hint("Run: nests claims"));
    }
    Ok(all
        .into_iter()
        .filter(|claim| {
            prefixes.is_empty() || prefixes.iter().any(|prefix| claim.id.starts_with(prefix))
        })
        .collect())
}

fn confirm(ui: &Ui) -> Result<()> {
    let mut answer = String::new();
    if std::io::stdin().is_terminal() && std::io::stderr().is_terminal() {
        ui.note("Run them here? [y/N]");
        std::io::stdin().read_line(&mut answer).at("stdin")?;
    }
    if ["y", "yes"].contains(&answer.trim().to_lowercase().as_str()) {
        return Ok(());
    }
    Err(ErrorKind::Refused
        .error("the checks were not run")
        .with_hint("Someone else may have written them. Read them, then run: nests verify --yes"))
}

pub(super) fn verify(ui: &Ui, args: &VerifyArgs) -> Result<ExitCode> {
    let mut nest = Session::open(ui)?;
    let mut checks: Vec<String> = Vec::new();
    for check in chosen(nest.claims(None)?, &args.claims)?
        .into_iter()
        .flat_map(|claim| claim.checks)
    {
        // What runs is exactly what is shown.
        let check = nests_engine::text::plain(&check);
        checks.extend((!checks.contains(&check)).then_some(check));
    }
    if checks.is_empty() {
        ui.note("No claim names a check that could be run.");
    } else {
        ui.note(&checks.iter().fold(
            "These checks stand behind the claims:".into(),
            |text: String, check| format!("{text}\n{}", views::quoted(check)),
        ));
        if !args.yes {
            confirm(ui)?;
        }
    }
    nest.checkout.cwd = nest.checkout.root.clone();
    for check in checks {
        let mut command = shell(&check);
        command.current_dir(&nest.checkout.root);
        if observe(ui, &nest, command, check).interrupted {
            return Err(ErrorKind::Refused
                .error("interrupted")
                .with_hint("Run it again to finish."));
        }
    }
    let claims = chosen(nest.claims(None)?, &args.claims)?;
    ui.list(&claims, "No claim is open.", views::claim)?;
    Ok(ExitCode::from(u8::from(
        claims
            .iter()
            .any(|claim| claim.verdict == Verdict::Contradicted),
    )))
}
