//! Who is calling, from where, and the Nest that this gives.

use std::ops::{Deref, DerefMut};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Arc;

use nests_engine::nest::Caller;
use nests_engine::repo::{Checkout, Home};
use nests_engine::{Nest, Result};
use nests_remote::Client;

use crate::ui::Ui;

/// The harness is known by the variables that it sets for its commands.
pub(crate) fn caller() -> Caller {
    let variable = |name: &str| std::env::var(name).ok().filter(|value| !value.is_empty());
    let signs = [
        ("codex", "CODEX_THREAD_ID", "CODEX_SESSION_ID"),
        ("gemini", "GEMINI_CLI", "GEMINI_SESSION_ID"),
        ("claude", "CLAUDECODE", "CLAUDE_CODE_SESSION_ID"),
    ];
    let harness = signs
        .into_iter()
        .find(|(_, sign, session)| variable(sign).or(variable(session)).is_some());
    let mut caller = Caller::default();
    caller.actor = variable("NESTS_ACTOR");
    caller.harness = harness.map(|(name, ..)| name.into());
    caller.session = harness.and_then(|(.., session)| variable(session));
    caller
}

/// For the checkout around the current folder, or with `global`, for the personal Nest.
pub(crate) fn client(ui: &Ui, global: bool) -> Result<Client> {
    let home = Home::find()?;
    let checkout = if global {
        Nest::personal_checkout(&home)?
    } else {
        Checkout::find(Path::new("."))?
    };
    let mut client = Client::new(checkout, home, caller());
    let (bar, notes) = (ui.clone(), ui.clone());
    client.progress = Arc::new(move |bytes| bar.transferred(bytes));
    client.notify = Arc::new(move |text| notes.warn(text));
    Ok(client)
}

/// An open Nest, whose warnings are printed when the command is over.
pub(crate) struct Session<'a> {
    pub client: Client,
    pub nest: Nest,
    ui: &'a Ui,
}

impl<'a> Session<'a> {
    pub(crate) fn open(ui: &'a Ui) -> Result<Self> {
        Self::open_scope(ui, false)
    }

    pub(crate) fn open_scope(ui: &'a Ui, global: bool) -> Result<Self> {
        let client = client(ui, global)?;
        if global {
            Nest::personal(&client.home, &client.caller, true)?;
        }
        Ok(Self {
            nest: client.open()?,
            client,
            ui,
        })
    }

    pub(crate) fn with(ui: &'a Ui, client: Client, nest: Nest) -> Self {
        Self { client, nest, ui }
    }
}

impl Deref for Session<'_> {
    type Target = Nest;

    fn deref(&self) -> &Nest {
        &self.nest
    }
}

impl DerefMut for Session<'_> {
    fn deref_mut(&mut self) -> &mut Nest {
        &mut self.nest
    }
}

impl Drop for Session<'_> {
    fn drop(&mut self) {
        self.nest
            .take_warnings()
            .iter()
            .for_each(|warning| self.ui.warn(warning));
    }
}

/// Starts a push that outlives this process, if the user turned that on. It notes its own failure.
pub(crate) fn push_if_automatic(nest: &Nest) {
    if !nest.config().auto_push || nest.config().remotes.is_empty() || nest.is_sandboxed() {
        return;
    }
    let started = std::env::current_exe().and_then(|program| {
        let mut push = Command::new(program);
        push.args(["push", "--automatic"])
            .current_dir(&nest.checkout.root)
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut push, 0);
        push.spawn()
    });
    match started {
        // A long-lived caller must not collect finished children.
        Ok(mut child) => drop(std::thread::spawn(move || child.wait())),
        Err(cause) => drop(nest.set_note("push-failure", Some(&cause.to_string()))),
    }
}
