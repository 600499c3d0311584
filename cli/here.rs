//! The checkout that the command was started in, and its Nest.

use std::path::Path;
use std::sync::Arc;

use nests_engine::config::Home;
use nests_engine::git::Checkout;
use nests_engine::{Caller, ErrorKind, Nest, Result, Workspace};
use nests_remote::Client;

use crate::input::can_ask;
use crate::ui::Ui;

pub(crate) fn caller() -> Caller {
    Caller {
        program: std::env::current_exe().ok(),
        ..nests::caller_from_environment()
    }
}

impl Ui {
    /// A caller whose warnings this prints.
    pub(crate) fn caller(&self) -> Caller {
        Caller {
            warnings: self.warnings.clone(),
            ..caller()
        }
    }
}

/// For the checkout around the current folder, or with `global`, for the personal Nest.
pub(crate) fn client(ui: &Ui, global: bool) -> Result<Client> {
    let mut home = Home::find()?;
    if can_ask(ui) {
        home.ask_passphrase = Some(|path| {
            rpassword::prompt_password(format!("Passphrase for {}: ", path.display())).ok()
        });
    }
    let checkout = if global {
        home.personal_checkout()?
    } else {
        Checkout::find(Path::new("."))?
    };
    let mut client = Client::new(checkout, home, ui.caller());
    let for_progress = ui.clone();
    client.progress = Arc::new(move |bytes| for_progress.transferred(bytes));
    let for_notes = ui.clone();
    client.notify = Arc::new(move |text| for_notes.warn(text));
    Ok(client)
}

/// Like [`client`], for a command that also works outside a repository.
pub(crate) fn client_if_any(ui: &Ui, global: bool) -> Result<Option<Client>> {
    match client(ui, global) {
        Err(error) if error.kind() == ErrorKind::NotARepository => Ok(None),
        client => client.map(Some),
    }
}

pub(crate) fn nest(ui: &Ui) -> Result<Nest> {
    client(ui, false)?.open()
}

/// For a command that can do without.
pub(crate) fn nest_if_any(ui: &Ui) -> Option<Nest> {
    client(ui, false).ok()?.find().ok()?
}

/// With `global`, the personal Nest, which is made if need be.
pub(crate) fn client_and_nest(ui: &Ui, global: bool) -> Result<(Client, Nest)> {
    let client = client(ui, global)?;
    if global {
        Workspace::personal(&client.home, &client.caller)?;
    }
    let nest = client.open()?;
    Ok((client, nest))
}
