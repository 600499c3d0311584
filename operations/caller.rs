//! Who is calling, and what they may name.

use nests_engine::git::Checkout;
use nests_engine::object::RepoPath;
use nests_engine::{Caller, ErrorKind, Result};

use crate::harness::{Harness, install};

/// The caller that `NESTS_ACTOR` names, in the harness whose variables are set.
pub fn caller_from_environment() -> Caller {
    let variable = |name: &str| std::env::var(name).ok().filter(|value| !value.is_empty());
    let mut caller = Caller {
        actor: variable("NESTS_ACTOR"),
        machine: variable("NESTS_MACHINE"),
        own_config: Some(install::is_own),
        ..Caller::default()
    };
    // In this order, since the others are often started from within Claude Code, and it from Cursor.
    for harness in [
        Harness::Codex,
        Harness::Gemini,
        Harness::Copilot,
        Harness::OpenCode,
        Harness::Claude,
        Harness::Cursor,
    ] {
        let Some(adapter) = harness.adapter() else {
            continue;
        };
        let session = adapter.session_variable.and_then(variable);
        if session.is_some() || variable(adapter.sign_variable).is_some() {
            caller.harness = Some(harness.name().into());
            caller.session = session;
            break;
        }
    }
    caller
}

/// A path from the root of the checkout. A model may name only what its sandbox would let it read.
pub fn path_named_by_model(checkout: &Checkout, path: &str) -> Result<RepoPath> {
    let is_forbidden = |part: &str| part == ".." || part.eq_ignore_ascii_case(".git");
    match checkout.relative(&checkout.root.join(path)) {
        Some(inside) if !inside.to_string().split('/').any(is_forbidden) => Ok(inside),
        _ => Err(ErrorKind::Refused
            .error(format!("{path} is outside the repository"))
            .with_hint("Copy it into the repository, or use the command line.")),
    }
}
