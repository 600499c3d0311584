//! The rule for what is handed to someone who is not among a Nest's readers: it holds no secret.
//!
//! It is part of the client's decision about the audience, and stands apart from it because the
//! server applies it too, whoever asks for the link.

use nests_engine::history::{Details, carried_secrets, memory_in};
use nests_engine::object::{Node, Snapshot};
use nests_engine::secrets::Secrets;
use nests_engine::store::Objects;
use nests_engine::text::{count, some_of};
use nests_engine::{ErrorKind, Result};

/// A copy of one snapshot that takes neither a token nor a key to open.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Handout {
    /// A server's link.
    Link,
    /// A plain bundle. For a Nest with no remote it is the only way out, so a file that the user
    /// allowed by name was allowed for this.
    Bundle,
}

/// Fails, with the kind `Secret`, if `snapshot` holds a secret that `handout` must not.
pub(crate) fn refuse_secrets(
    objects: &Objects,
    snapshot: &Snapshot,
    secrets: &Secrets,
    handout: Handout,
) -> Result<()> {
    let mut committed = Vec::new();
    let mut allowed = Vec::new();
    for secret in carried_secrets(objects, snapshot, secrets)? {
        if secret.committed {
            committed.push(secret.path);
        } else if handout == Handout::Link {
            allowed.push(secret.path);
        }
    }
    let mut found = Vec::new();
    if !committed.is_empty() {
        found.push(format!(
            "that was already committed: {}",
            some_of(&committed, 10)
        ));
    }
    if !allowed.is_empty() {
        found.push(format!(
            "that was allowed for the Nest's own readers: {}",
            some_of(&allowed, 10)
        ));
    }
    if found.is_empty() {
        return Ok(());
    }
    let (what, safe_way) = match handout {
        Handout::Link => (
            "link",
            "Run `nests push`, and let a reader with a token run `nests resume`.",
        ),
        Handout::Bundle => (
            "bundle",
            "Hand it over through a remote, or encrypted: nests init --encrypt.",
        ),
    };
    let error = ErrorKind::Secret.error(format!(
        "whoever gets the {what} could read a secret {}",
        found.join("; and one ")
    ));
    Err(error.with_hint(format!(
        "{safe_way} If it is no real secret, run: nests share --with-secrets"
    )))
}

/// What whoever gets `snapshot` by itself can read.
pub(crate) fn contents_of(objects: &Objects, snapshot: &Node<Snapshot>) -> Result<String> {
    let details = Details::of(objects, snapshot)?;
    let memory = match memory_in(objects, snapshot)?.join(" and ") {
        files if files.is_empty() => files,
        files => format!(", the project's memory in {files}"),
    };
    Ok(format!(
        "the handoff and its task, {}, {}, {}{memory} and the recorded commands",
        count(details.work.files.len(), "changed file"),
        count(details.work.commits, "unpushed commit"),
        count(details.artifacts.len(), "artifact")
    ))
}
