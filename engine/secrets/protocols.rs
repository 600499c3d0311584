//! Secrets that a standard gives a form: private keys, passwords in URLs, and HTTP headers.

use bstr::ByteSlice as _;

use super::encoded::is_base64;
use super::names::Role;
use super::rules::{Spot, run_of};
use super::values::{Look, is_password, is_secret, look_of};
use super::words::is_among;
use super::{Hit, Medium};

pub(super) fn private_key(spot: &Spot) -> Option<Hit> {
    let text = spot.text;
    let keyword = &spot.keyword;
    let start = text[..keyword.start].rfind("-----BEGIN ")?;
    let dashes = text[keyword.end..]
        .iter()
        .take(12)
        .position(|byte| *byte == b'-')?;
    if keyword.start - start >= 24 {
        return None;
    }
    let body = keyword.end + dashes;
    let end_banner = text[body..].find("-----END ").map(|at| body + at);
    // Code that only names the banner has no lines of base64 after it.
    let is_key_line =
        |line: &[u8]| line.len() >= 48 || (line.len() >= 24 && line.iter().any(u8::is_ascii_digit));
    let opening = &text[body..end_banner.unwrap_or(text.len()).min(body + 256)];
    if !opening.split(|byte| !is_base64(*byte)).any(is_key_line) {
        return None;
    }
    let last_part = match end_banner {
        Some(banner) => run_of(text, banner, |byte| {
            byte.is_ascii_uppercase() || b"- ".contains(&byte)
        }),
        None => run_of(text, body, |byte| {
            is_base64(byte) || b"-:,\\ \r\n".contains(&byte)
        }),
    };
    Some(Hit::new(start..last_part.end, "private key"))
}

pub(super) fn url_password(spot: &Spot) -> Option<Hit> {
    let text = spot.text;
    let authority = run_of(text, spot.keyword.end, |byte| {
        byte.is_ascii_graphic() && !b"/\"'<>`\\".contains(&byte)
    });
    let at = authority.start + text[authority.clone()].rfind_byte(b'@')?;
    let Some(colon) = text[authority.start..at].find_byte(b':') else {
        // In other schemes a lone user is the name of an account or a container.
        let scheme = &text[..spot.keyword.start];
        let is_web = scheme.ends_with(b"https") || scheme.ends_with(b"http");
        // The user in a Sentry address is a public key.
        let is_public = text[at..authority.end].contains_str("sentry");
        let found = is_web
            && !is_public
            && is_secret(&text[authority.start..at], Role::Possible, spot.medium);
        return found.then(|| Hit::new(authority.start..at, "password"));
    };
    let range = authority.start + colon + 1..at;
    let value = &text[range.clone()];
    let is_local = text[at..].starts_with(b"@localhost") || text[at..].starts_with(b"@127.0.0.1");
    if is_local && spot.medium != Medium::Text && look_of(value) != Look::Generated {
        return None;
    }
    is_password(value, spot.medium).then(|| Hit::new(range, "password"))
}

/// Go's `user:password@tcp(host)/database`.
pub(super) fn data_source_name(spot: &Spot) -> Option<Hit> {
    let before = &spot.text[..spot.keyword.start];
    let login = before.rfind_byteset("\"'`= \n").map_or(0, |at| at + 1);
    let range = login + before[login..].find_byte(b':')? + 1..before.len();
    is_password(&spot.text[range.clone()], spot.medium).then(|| Hit::new(range, "password"))
}

/// A user and a password as two strings: `auth=("bob", "…")`, `SetBasicAuth("bob", "…")`.
pub(super) fn login_pair(spot: &Spot) -> Option<Hit> {
    let text = spot.text;
    let is_quote = |byte: &u8| b"\"'".contains(byte);
    let string_at = |at: usize| {
        let quote = *text.get(at).filter(|byte| is_quote(byte))?;
        Some(run_of(text, at + 1, |byte| byte != quote && byte != b'\n'))
    };
    let user = string_at(spot.keyword.end)?;
    let gap = run_of(text, user.end + 1, |byte| b", ".contains(&byte));
    let range = string_at(gap.end).filter(|range| text.get(range.end + 1) == Some(&b')'))?;
    is_password(&text[range.clone()], spot.medium).then(|| Hit::new(range, "password"))
}

pub(super) fn authorization(spot: &Spot) -> Option<Hit> {
    let text = spot.text;
    let gap = run_of(text, spot.keyword.end, |byte| {
        b"\"'`\\]:=, ".contains(&byte)
    });
    text[gap.clone()].find_byteset(":=,")?;
    let scheme = run_of(text, gap.end, |byte| {
        byte.is_ascii_alphabetic() || byte == b'-'
    });
    if is_among(
        &text[scheme.clone()],
        "basic bearer token digest apikey api-key key bot ssws",
    ) {
        credential(
            spot,
            run_of(text, scheme.end, |byte| byte == b' ').end,
            Role::Token,
        )
    } else {
        credential(spot, gap.end, Role::Possible)
    }
}

pub(super) fn bearer(spot: &Spot) -> Option<Hit> {
    credential(spot, spot.keyword.end, Role::Possible)
}

/// A cookie's name is the site's own, so recorded text loses the whole header.
pub(super) fn cookie(spot: &Spot) -> Option<Hit> {
    let range = run_of(spot.text, spot.keyword.end, |byte| {
        !byte.is_ascii_control() && !b"\"'\\".contains(&byte)
    });
    let holds_session = spot.text[range.clone()].split_str(";").any(|pair| {
        pair.split_once_str("=")
            .is_some_and(|(_, value)| is_secret(value, Role::Token, spot.medium))
    });
    holds_session.then(|| Hit::new(range, "cookie"))
}

fn credential(spot: &Spot, from: usize, role: Role) -> Option<Hit> {
    let range = run_of(spot.text, from, |byte| {
        is_base64(byte) || b"._-~".contains(&byte)
    });
    is_secret(&spot.text[range.clone()], role, spot.medium).then(|| Hit::new(range, "credential"))
}
