//! `recall`.

use std::process::ExitCode;

use nests_engine::Result;
use nests_engine::recall::Kind;

use crate::ui::Ui;
use crate::{here, views};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// In plain words
    #[arg(required_unless_present = "id")]
    question: Vec<String>,
    /// Only memory, handoff, message, prompt, plan or command
    #[arg(long)]
    kind: Option<Kind>,
    /// Only the best N
    #[arg(long, short = 'n', value_name = "N", default_value_t = 10)]
    limit: usize,
    /// Show one hit whole
    #[arg(long, conflicts_with_all = ["question", "kind"])]
    id: Option<String>,
}

pub(super) fn recall(ui: &Ui, args: &Args) -> Result<ExitCode> {
    let nest = here::nest(ui)?;
    if let Some(id) = &args.id {
        let hit = nest.recall().show(id)?;
        return ui.show(&hit, || views::whole_hit(&hit));
    }
    let hits = nest
        .recall()
        .ask(&args.question.join(" "), args.kind, args.limit)?;
    ui.list(
        &hits,
        "Nothing was found. Try other words for the same thing.",
        views::hit,
    )
}
