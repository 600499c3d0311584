//! `hook`. It prints nothing but the harness's protocol, and always exits 0.

use std::io::Write as _;
use std::path::Path;
use std::process::ExitCode;

use nests_engine::config::Home;

use crate::here;

pub(crate) fn hook(harness: &str) -> ExitCode {
    std::panic::set_hook(Box::new(|_| {}));
    if let Ok(home) = Home::find()
        && let Some(answer) = nests::hook::handle(
            harness,
            std::io::stdin(),
            Path::new("."),
            &home,
            here::caller(),
        )
    {
        // A harness that has closed the pipe no longer wants it.
        let _ = writeln!(std::io::stdout(), "{answer}");
    }
    ExitCode::SUCCESS
}
