//! `doctor`.

use std::process::ExitCode;

use nests_engine::Result;

use crate::here;
use crate::ui::Ui;

pub(super) fn doctor(ui: &Ui) -> Result<ExitCode> {
    let diagnosis = nests::doctor::doctor(&here::client(ui, false)?);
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
