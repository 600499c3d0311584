//! Going on with the work in another harness, whether or not Nests saw the session before.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;

use nests_engine::git::Checkout;
use nests_engine::object::Id;
use nests_engine::{ErrorKind, Result, Time, disk};
use nests_remote::Client;

use crate::context::{ContextOptions, render};
use crate::harness::{Harness, Launch};
use crate::import::{Imported, import};

const REQUEST: &str = "Carry on with the task above, from where it stopped.";
/// Tells the start hook of that one session that the context came with the prompt.
const TICKET_VARIABLE: &str = "NESTS_CONTINUATION";

/// A harness, ready to start with the context.
pub struct Continuation {
    /// The session that was read from its transcript first, if there is one.
    pub imported: Option<Imported>,
    /// As it is named on the PATH.
    pub program: &'static str,
    /// The last is the prompt, which holds the context.
    pub args: Vec<OsString>,
    harness: Harness,
    checkout: Checkout,
}

impl Continuation {
    /// Imports the newest session of this checkout, and makes a local Nest for it if there is none.
    /// `args` are the user's own for the harness.
    pub fn prepare(client: &Client, harness: Harness, mut args: Vec<OsString>) -> Result<Self> {
        let Some(adapter) = harness.adapter() else {
            let error = ErrorKind::Usage.error("Nests cannot start an agent that it does not know");
            return Err(error.with_hint("Give that agent the output of: nests context"));
        };
        let imported = match import(client, None) {
            Ok(imported) => Some(imported),
            Err(error) if client.find()?.is_none() => return Err(error),
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            Err(error) => {
                let warning = format!("the newest transcript was not imported: {error}");
                client.caller.warnings.add(warning);
                None
            }
        };
        let mut nest = client.open()?;
        nest.caller.session = None;
        // The last session may have been killed, and have left no transcript.
        nest.snapshots().rescue()?;
        let options = ContextOptions {
            reader: Some(harness),
            ..ContextOptions::default()
        };
        let context = render(&mut nest, &options)?.markdown;
        push_prompt(&mut args, &adapter.launch, &context);
        Ok(Self {
            imported,
            program: adapter.launch.program,
            args,
            harness,
            checkout: client.checkout.clone(),
        })
    }

    /// The process to start. No shell is involved.
    pub fn command(&self) -> Result<Command> {
        let program = which::which(self.program).map_err(|cause| {
            ErrorKind::NotFound
                .error(format!("{} is not on the PATH", self.program))
                .with_hint("Install it, or add --print to see the command.")
                .caused_by(cause)
        })?;
        let mut command = Command::new(program);
        command.args(&self.args);
        // If an agent runs this, the new one must not pass for it.
        for adapter in Harness::HOOKED.into_iter().filter_map(Harness::adapter) {
            command.env_remove(adapter.sign_variable);
            if let Some(variable) = adapter.session_variable {
                command.env_remove(variable);
            }
        }
        let ticket = format!("{} {}", std::process::id(), Time::now().0);
        disk::write(
            &ticket_file(&self.checkout, self.harness),
            ticket.as_bytes(),
        )?;
        command.env(TICKET_VARIABLE, ticket);
        Ok(command)
    }
}

fn push_prompt(args: &mut Vec<OsString>, launch: &Launch, context: &str) {
    let expects_it = |arg: &OsString| launch.takes_prompt.iter().any(|word| arg == word);
    if !args.iter().any(expects_it) && args.last().is_none_or(|last| last != launch.before_prompt) {
        args.push(launch.before_prompt.into());
    }
    let mut prompt = format!("{}\n\n{REQUEST}", context.trim_end());
    // Others wrote the context, and must not make the harness attach a file.
    if launch.attaches_mentions {
        prompt = prompt.replace('@', r"\@");
    }
    args.push(prompt.into());
}

fn ticket_file(checkout: &Checkout, harness: Harness) -> PathBuf {
    let worktree = Id::of(checkout.root.as_os_str().as_encoded_bytes()).short();
    let name = format!("cache/continued-{}-{worktree}", harness.name());
    checkout.state_dir().join(name)
}

/// Whether the session that is starting has the context in its prompt. It is true only once, so the
/// context comes again after a compaction.
pub(crate) fn has_given_context(checkout: &Checkout, harness: Harness) -> bool {
    let Ok(ticket) = std::env::var(TICKET_VARIABLE) else {
        return false;
    };
    let file = ticket_file(checkout, harness);
    std::fs::read_to_string(&file).is_ok_and(|kept| kept == ticket) && disk::remove(&file).is_ok()
}
