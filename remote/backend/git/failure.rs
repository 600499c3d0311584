//! What a git host's refusal means, and what to do about it.

use std::process::Output;

use nests_engine::text::one_line;
use nests_engine::{Error, ErrorKind};

use super::NAMESPACE;
use crate::backend::unknown;
use crate::location::without_credentials;

/// What hosts say when another push, or their own gc, changed a ref under this one.
const SIGNS_OF_A_RACE: [&str; 8] = [
    "cannot lock ref",
    "failed to update ref",
    "incorrect old value",
    "failed to lock",
    "reference already exists",
    "atomic transaction failed",
    "missing necessary objects",
    "bad object",
];
const SIGNS_OF_SIZE: [&str; 6] = [
    "error: 413",
    "http 413",
    "exceeds maximum allowed size",
    "too large",
    "size limit",
    "exceeds the limit",
];
const SIGNS_OF_NO_RIGHT: [&str; 7] = [
    "error: 403",
    "http 403",
    "permission to ",
    "permission denied for writing",
    "not authorized to write",
    "not allowed to push",
    "read only",
];

fn says_any(output: &Output, signs: &[&str]) -> bool {
    let said = String::from_utf8_lossy(&output.stderr).to_lowercase();
    signs.iter().any(|sign| said.contains(sign))
}

/// What git said, without any credential that a URL in it holds.
pub(super) fn complaint(output: &Output) -> String {
    const NOISE: [&str; 6] = [
        "%",
        "objects:",
        "Total ",
        "Delta compression",
        "Please make sure",
        "and the repository exists",
    ];
    let text = String::from_utf8_lossy(&output.stderr);
    let is_news = |line: &&str| !NOISE.iter().any(|noise| line.contains(noise));
    // A ref's name is long, and says nothing that the reason beside it does not.
    let is_said = |word: &&str| !word.starts_with(NAMESPACE) && *word != "->";
    let words = text
        .split(['\n', '\r'])
        .filter(is_news)
        .flat_map(str::split_whitespace);
    let clean = |word: &str| {
        if word.contains("://") {
            without_credentials(word.trim_matches(['\'', ':']))
        } else {
            word.into()
        }
    };
    one_line(
        &words
            .filter(is_said)
            .map(clean)
            .collect::<Vec<_>>()
            .join(" "),
        400,
    )
}

pub(super) fn unreachable(output: &Output) -> Error {
    if says_any(output, &SIGNS_OF_NO_RIGHT) {
        let error = unknown(format!(
            "the host does not let this account do that: {}",
            complaint(output)
        ));
        return error.with_hint("A push takes the right to write, also in a token's scopes. Get that, or keep the Nest elsewhere: nests init --remote git+URL");
    }
    unknown(complaint(output)).with_hint(
        "Check that `git ls-remote` reaches it without a prompt: load the SSH \
         key into an agent, or set a credential helper.",
    )
}

pub(super) fn lost_a_race(output: &Output) -> bool {
    says_any(output, &SIGNS_OF_A_RACE)
}

/// Whether the host answered, and might take the same refs one by one.
pub(super) fn may_take_less(output: &Output) -> bool {
    says_any(output, &["[remote rejected]", "does not support --atomic"])
        || says_any(output, &SIGNS_OF_SIZE)
}

pub(super) fn push_failure(output: &Output) -> Error {
    let said = complaint(output);
    if says_any(output, &SIGNS_OF_SIZE) {
        let error = ErrorKind::Refused.error(format!(
            "the push is too large for the host, or for a proxy before it: {said}"
        ));
        return error.with_hint("Have its limit raised to 32 MiB (client_max_body_size in nginx), or reach it over SSH.");
    }
    if lost_a_race(output)
        || says_any(output, &SIGNS_OF_NO_RIGHT)
        || !says_any(output, &["[remote rejected]"])
    {
        return unreachable(output);
    }
    let error =
        ErrorKind::Refused.error(format!("the host rejected the push to {NAMESPACE}: {said}"));
    error.with_hint("Allow creating and deleting refs there, or keep the Nest elsewhere: nests init --remote git+URL")
}
