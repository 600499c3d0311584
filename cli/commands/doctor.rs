//! `doctor`.

use std::process::ExitCode;

use nests_engine::Result;

use crate::here;
use crate::ui::Ui;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Also write, read and delete a file on the remote
    #[arg(long)]
    remote: bool,
}

pub(super) fn doctor(ui: &Ui, args: &Args) -> Result<ExitCode> {
    let diagnosis = nests::doctor::doctor(&here::client(ui, false)?, args.remote);
    ui.show(&diagnosis, || {
        let mut text = String::new();
        for item in &diagnosis.items {
            text += &format!("{}: {}: {}\n", item.status, item.name, item.detail);
            if let Some(fix) = &item.fix {
                text += &format!("  {fix}\n");
            }
        }
        text
    })?;
    Ok(ExitCode::from(u8::from(!diagnosis.ok)))
}
