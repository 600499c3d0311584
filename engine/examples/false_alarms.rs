//! Measures how often the secret rules would leave out a file of ordinary source code.
//!
//! `cargo run -p nests-engine --example false_alarms -- PROJECT...` names each file of the
//! projects that the rules stop for its content, then gives the totals.

use std::io::Write as _;

use nests_engine::object::RepoPath;
use nests_engine::secrets::Secrets;

fn main() -> std::io::Result<()> {
    let secrets = Secrets::default();
    let mut out = std::io::stdout().lock();
    let mut files = 0;
    let mut stopped = 0;
    for project in std::env::args_os().skip(1) {
        let entries = walkdir::WalkDir::new(&project).into_iter();
        for entry in entries.filter_entry(|entry| entry.file_name() != ".git") {
            let entry = entry?;
            if !entry.file_type().is_file() {
                continue;
            }
            files += 1;
            let within = entry.path().strip_prefix(&project).unwrap_or(entry.path());
            let path = RepoPath::new(within.as_os_str().as_encoded_bytes());
            if let Some(kind) = secrets.first_in(&path, &std::fs::read(entry.path())?) {
                stopped += 1;
                writeln!(out, "{kind}\t{}", entry.path().display())?;
            }
        }
    }
    writeln!(out, "{stopped} of {files} files")
}
