//! Pushing in the background, for users who turned that on.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use nests_engine::disk::Lock;
use nests_engine::{Nest, Result, Workspace};
use nests_remote::Client;
use nests_remote::client::Pushed;

use crate::advice;

/// The note that `status` and the context show until a push succeeds.
const FAILURE: &str = "push-failure";

/// Within the time that harnesses give the hook at the end of a session.
const LAST_PUSH: Duration = Duration::from_secs(20);

fn is_on(workspace: &Workspace) -> bool {
    let config = workspace.config();
    config.auto_push && !config.remotes.is_empty() && !workspace.is_sandboxed()
}

/// Starts a process that calls [`push`] and outlives this one. It does nothing unless the user asked.
pub fn start(workspace: &Workspace) {
    if !is_on(workspace) {
        return;
    }
    let program = workspace.caller.program.as_deref();
    let mut push = Command::new(program.unwrap_or(Path::new("nests")));
    push.args(["push", "--automatic"])
        .current_dir(&workspace.checkout.root)
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(&mut push, 0);
    match push.spawn() {
        // Waited for, so that a long-lived caller is not left with zombies.
        Ok(mut child) => drop(std::thread::spawn(move || child.wait())),
        Err(cause) => drop(workspace.set_note(FAILURE, Some(&cause.to_string()))),
    }
}

/// Pushes now, for a caller whose machine may be gone once it returns. What is not done in time goes on
/// in the background.
pub(crate) fn finish(workspace: &Workspace) {
    if !is_on(workspace) {
        return;
    }
    let client = Client::new(
        workspace.checkout.clone(),
        workspace.home().clone(),
        workspace.caller.clone(),
    );
    if client
        .within(LAST_PUSH, |client| push(&client, &mut client.open()?))
        .is_err()
    {
        start(workspace);
    }
}

/// A push that nobody watches: one at a time, and its failure is noted.
pub fn push(client: &Client, nest: &mut Nest) -> Result<Pushed> {
    let _one_at_a_time = Lock::exclusive(&nest.checkout.state_dir().join("push.lock"))?;
    let pushed = client.push(nest, None, false);
    if let Err(error) = &pushed {
        nest.set_note(FAILURE, Some(&format!("{error}. {}", advice(error))))?;
    }
    pushed
}
