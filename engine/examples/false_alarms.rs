//! Measures how often the secret rules would leave out a file of ordinary source code.
//!
//! `cargo run -p nests-engine --example false_alarms -- FOLDER...` names each file below the
//! folders that the rules stop, then gives the totals.

use std::io::Write as _;

use nests_engine::secrets::Secrets;

fn main() -> std::io::Result<()> {
    let (secrets, mut out) = (Secrets::default(), std::io::stdout().lock());
    let (mut files, mut stopped) = (0, 0);
    for entry in std::env::args_os().skip(1).flat_map(walkdir::WalkDir::new) {
        let entry = entry?;
        if entry.file_type().is_file() {
            files += 1;
            if let Some(kind) = secrets.first_in(&std::fs::read(entry.path())?) {
                stopped += 1;
                writeln!(out, "{kind}\t{}", entry.path().display())?;
            }
        }
    }
    writeln!(out, "{stopped} of {files} files")
}
