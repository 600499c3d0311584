//! Secrets known by what stands before them: a key's name, a URL's user, a header, a PEM banner.

use std::ops::Range;

use bstr::ByteSlice as _;

use super::{Caution, Hit, REACH};

type Reader = fn(&[u8], Range<usize>, Caution) -> Option<Hit>;

/// Enough of a value to judge it by. Reading more at every keyword would make one long line slow.
const GLANCE: usize = 256;

/// Each keyword, what reads the text around it, and how far that must see to tell.
pub(super) static RULES: [(&str, Reader, usize); 19] = [
    ("private key", private_key, REACH),
    ("://", url_password, REACH),
    ("authorization", authorization, GLANCE),
    ("bearer ", bearer, GLANCE),
    ("password", assignment, GLANCE),
    ("passwd", assignment, GLANCE),
    ("passphrase", assignment, GLANCE),
    ("_pass", assignment, GLANCE),
    ("_pwd", assignment, GLANCE),
    ("secret", assignment, GLANCE),
    ("token", assignment, GLANCE),
    ("apikey", assignment, GLANCE),
    ("api_key", assignment, GLANCE),
    ("api-key", assignment, GLANCE),
    ("accountkey", assignment, GLANCE),
    ("access_key", assignment, GLANCE),
    ("accesskey", assignment, GLANCE),
    ("private_key", assignment, GLANCE),
    ("encryption_key", assignment, GLANCE),
];

fn run_of(text: &[u8], from: usize, fits: impl Fn(u8) -> bool) -> Range<usize> {
    let from = from.min(text.len());
    from..from + text[from..].iter().take_while(|byte| fits(**byte)).count()
}

fn is_base64(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"+/=".contains(&byte)
}

fn private_key(text: &[u8], keyword: Range<usize>, _: Caution) -> Option<Hit> {
    let start = text[..keyword.start]
        .rfind("-----BEGIN ")
        .filter(|start| keyword.start - start < 24)?;
    let body = keyword.end
        + text[keyword.end..]
            .iter()
            .take(12)
            .position(|byte| *byte == b'-')?;
    let rest = &text[body..];
    // Code that only names the banner has no lines of base64 after it.
    let is_key_line =
        |line: &&[u8]| line.len() >= 24 && line.iter().any(u8::is_ascii_digit) || line.len() >= 48;
    let end_banner = rest.find("-----END ");
    rest[..end_banner.unwrap_or(rest.len()).min(256)]
        .split(|byte| !is_base64(*byte))
        .find(is_key_line)?;
    let end = match end_banner {
        Some(banner) => {
            run_of(text, body + banner, |byte| {
                byte.is_ascii_uppercase() || b"- ".contains(&byte)
            })
            .end
        }
        None => {
            run_of(text, body, |byte| {
                is_base64(byte) || b"-:,\\ \r\n".contains(&byte)
            })
            .end
        }
    };
    Some(Hit {
        range: start..end,
        name: "private key",
    })
}

fn url_password(text: &[u8], keyword: Range<usize>, caution: Caution) -> Option<Hit> {
    let authority = run_of(text, keyword.end, |byte| {
        byte.is_ascii_graphic() && !b"/\"'<>`\\".contains(&byte)
    });
    let at = authority.start + text[authority.clone()].rfind_byte(b'@')?;
    let host = text[at..authority.end].to_ascii_lowercase();
    let (range, is_password) = match text[authority.start..at].find_byte(b':') {
        Some(colon) => (authority.start + colon + 1..at, true),
        None => (authority.start..at, false),
    };
    let value = &text[range.clone()];
    // In other schemes a lone user is the name of an account or a container.
    let is_web =
        text[..keyword.start].ends_with(b"https") || text[..keyword.start].ends_with(b"http");
    let secret = match caution {
        _ if !is_password => is_web && value.len() >= 20 && looks_random(value),
        Caution::Text => !value.is_empty() && !is_reference(value),
        Caution::File => {
            looks_random(value)
                || (value.len() >= 6
                    && has_mixed_classes(value)
                    && !is_placeholder(value)
                    && !names_itself(value)
                    && !host.starts_with(b"@localhost"))
        }
    };
    secret.then_some(Hit {
        range,
        name: "password",
    })
}

fn authorization(text: &[u8], keyword: Range<usize>, caution: Caution) -> Option<Hit> {
    let gap = run_of(text, keyword.end, |byte| b"\"'\\:=, ".contains(&byte));
    text[gap.clone()].find_byteset(":=,")?;
    let scheme = run_of(text, gap.end, |byte| byte.is_ascii_alphabetic());
    let known = ["basic", "bearer", "token", "digest", "apikey", "bot"]
        .iter()
        .any(|name| text[scheme.clone()].eq_ignore_ascii_case(name.as_bytes()));
    let from = if known {
        run_of(text, scheme.end, |byte| byte == b' ').end
    } else {
        gap.end
    };
    let hit = credential(text, from)?;
    let value = &text[hit.range.clone()];
    let plausible = looks_random(value)
        || (known && value.len() >= 16 && text[scheme].eq_ignore_ascii_case(b"basic"));
    (plausible
        || (known && caution == Caution::Text && value.len() >= 6 && has_mixed_classes(value)))
    .then_some(hit)
}

fn bearer(text: &[u8], keyword: Range<usize>, _: Caution) -> Option<Hit> {
    credential(text, keyword.end)
        .filter(|hit| hit.range.len() >= 20 && looks_random(&text[hit.range.clone()]))
}

fn credential(text: &[u8], from: usize) -> Option<Hit> {
    let range = run_of(text, from, |byte| {
        is_base64(byte) || b"._-~".contains(&byte)
    });
    (!range.is_empty()).then_some(Hit {
        range,
        name: "credential",
    })
}

fn assignment(text: &[u8], keyword: Range<usize>, caution: Caution) -> Option<Hit> {
    let in_name = |byte: u8| byte.is_ascii_alphanumeric() || b"_-".contains(&byte);
    let ending = run_of(text, keyword.end, in_name);
    let suffix: Vec<u8> = text[ending.clone()]
        .iter()
        .take(16)
        .filter(|b| !b"_-".contains(b))
        .map(u8::to_ascii_lowercase)
        .collect();
    if !matches!(
        suffix.as_slice(),
        b"" | b"key" | b"keybase" | b"value" | b"accesskey"
    ) {
        return None;
    }
    let name = &text[keyword.start
        - text[..keyword.start]
            .iter()
            .rev()
            .take_while(|byte| in_name(**byte))
            .count()..ending.end];
    let spaces = |from| run_of(text, from, |byte| b" \t".contains(&byte)).end;
    let after_name = spaces(run_of(text, ending.end, |byte| b"\"'\\]".contains(&byte)).end);
    let typed = [": str ", ": &str ", ": string ", ": String "]
        .iter()
        .find(|kind| text[after_name..].starts_with(kind.as_bytes()));
    let operator = run_of(
        text,
        after_name + typed.map_or(0, |kind| kind.len()),
        |byte| b":=>".contains(&byte),
    );
    let is_flag = name.starts_with(b"--") && operator.is_empty() && after_name > ending.end;
    if !is_flag && !matches!(&text[operator.clone()], b"=" | b":" | b":=" | b"=>") {
        return None;
    }
    let opening = run_of(text, spaces(operator.end), |byte| b"\"'\\".contains(&byte));
    let quoted = !opening.is_empty();
    let range = run_of(text, opening.end, |byte| {
        match text[opening.clone()].last() {
            Some(quote) => byte != *quote && byte != b'\\' && !byte.is_ascii_control(),
            None => byte.is_ascii_graphic() && !b"\"'`\\&;,".contains(&byte),
        }
    });
    let value = &text[range.clone()];
    let tight =
        operator.start == ending.end && opening.start == operator.end && text[operator] == *b"=";
    let is_field_type =
        text.get(range.end) == Some(&b',') && value.iter().all(u8::is_ascii_alphabetic);
    let is_code = !quoted
        && (value.find_byteset("([<{").is_some()
            || value.contains_str("::")
            || is_dotted_name(value)
            || (!tight && (is_constant(value) || is_field_type)));
    let is_token = text[keyword.clone()].eq_ignore_ascii_case(b"token");
    let is_password = [&b"pass"[..], b"pwd"].iter().any(|word| {
        text[keyword.clone()]
            .to_ascii_lowercase()
            .contains_str(word)
    });
    let secret = match caution {
        _ if is_code || is_reference(value) => false,
        Caution::Text if tight || quoted => {
            value.len() >= if is_token { 8 } else { 4 }
                && !is_placeholder(value)
                && (tight || !is_token || has_mixed_classes(value))
        }
        Caution::Text => {
            value.len() >= 6
                && value.iter().any(u8::is_ascii_digit)
                && has_mixed_classes(value)
                && !is_placeholder(value)
        }
        Caution::File if looks_random(value) => !(is_token && (value.len() < 16 || is_uuid(value))),
        Caution::File => {
            // Without quotes, only a setting's shape tells a password from a variable or a type.
            let ends_line = matches!(text.get(range.end), None | Some(b'\n' | b'\r'));
            let is_variable = tight && !name.iter().any(u8::is_ascii_lowercase);
            let is_identifier = value.first().is_some_and(u8::is_ascii_uppercase)
                && value.iter().all(u8::is_ascii_alphanumeric)
                || value.contains(&b'_');
            is_password
                && looks_chosen(value)
                && (quoted || is_variable || (ends_line && !is_identifier))
        }
    };
    secret.then_some(Hit {
        range,
        name: "secret",
    })
}

fn is_dotted_name(value: &[u8]) -> bool {
    let is_name = |part: &[u8]| {
        part.len() < 32
            && part
                .iter()
                .all(|byte| byte.is_ascii_alphanumeric() || b"_?)".contains(byte))
    };
    value.contains(&b'.') && value.split(|byte| *byte == b'.').all(is_name)
}

fn is_constant(value: &[u8]) -> bool {
    value.contains(&b'_')
        && value
            .iter()
            .all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit() || *byte == b'_')
}

/// As in "password123", which examples and tests are full of.
fn names_itself(value: &[u8]) -> bool {
    let value = value.to_ascii_lowercase();
    ["pass", "secret", "pwd"]
        .iter()
        .any(|word| value.contains_str(word))
}

/// Whether a person could have picked it as a password: words and a number.
fn looks_chosen(value: &[u8]) -> bool {
    value.len() >= 8
        && value.iter().all(u8::is_ascii_graphic)
        && value.iter().any(u8::is_ascii_digit)
        && value.iter().any(u8::is_ascii_alphabetic)
        && !is_placeholder(value)
        && !names_itself(value)
}

fn is_uuid(value: &[u8]) -> bool {
    value
        .split(|byte| *byte == b'-')
        .map(<[u8]>::len)
        .eq([8, 4, 4, 4, 12])
}

/// A variable, template, path or URL that stands where a secret would.
fn is_reference(value: &[u8]) -> bool {
    matches!(
        value,
        [b'$' | b'%' | b'{' | b'<' | b'[' | b'*' | b'~', ..] | [b'.', b'/' | b'.', ..]
    ) || ["${", "{{", "://"]
        .iter()
        .any(|mark| value.contains_str(mark))
        || (value.starts_with(b"/") && (value.len() < 32 || value.contains(&b'.')))
}

fn is_placeholder(value: &[u8]) -> bool {
    const MARKS: [&str; 17] = [
        "example",
        "xxxx",
        "your",
        "changeme",
        "change_me",
        "change-me",
        "dummy",
        "fake",
        "sample",
        "placeholder",
        "redacted",
        "replace",
        "insert",
        "todo",
        "...",
        "****",
        "test",
    ];
    const WORDS: [&str; 8] = [
        "none",
        "null",
        "true",
        "false",
        "password",
        "pass",
        "secret",
        "undefined",
    ];
    let value = value.to_ascii_lowercase();
    is_reference(&value)
        || MARKS.iter().any(|mark| value.contains_str(mark))
        || WORDS.iter().any(|word| value == word.as_bytes())
}

fn has_mixed_classes(value: &[u8]) -> bool {
    let inner_capital = value.iter().skip(1).any(u8::is_ascii_uppercase)
        && value.iter().any(u8::is_ascii_lowercase);
    value.iter().any(u8::is_ascii_alphabetic)
        && (value.iter().any(u8::is_ascii_digit) || inner_capital)
}

/// Whether it looks generated or chosen as a password, rather than like a word or an identifier.
pub(super) fn looks_random(value: &[u8]) -> bool {
    let class = |byte: &u8| (byte.is_ascii_digit(), byte.is_ascii_uppercase());
    let changes = |differs: &dyn Fn(&u8, &u8) -> bool| {
        value
            .windows(2)
            .filter(|pair| differs(&pair[0], &pair[1]))
            .count()
    };
    let distinct = || {
        value
            .iter()
            .collect::<std::collections::BTreeSet<_>>()
            .len()
    };
    // Identifiers have a number or two at most, and long runs of one case.
    let scattered_digits = || changes(&|a, b| a.is_ascii_digit() != b.is_ascii_digit()) >= 3;
    let scattered_case =
        || value.len() >= 16 && changes(&|a, b| class(a) != class(b)) * 5 >= value.len() * 2;
    let composed =
        || value.iter().any(u8::is_ascii_digit) && value.find_byteset("!@#$^&*").is_some();
    value.len() >= 10
        && value.iter().all(u8::is_ascii_graphic)
        && has_mixed_classes(value)
        && (scattered_digits() || scattered_case() || composed())
        && distinct() >= 7
        && !is_placeholder(value)
}

pub(super) fn is_secret_variable(name: &str, value: &str) -> bool {
    const WORDS: [&str; 8] = [
        "TOKEN",
        "SECRET",
        "PASSWORD",
        "PASSWD",
        "PASSPHRASE",
        "APIKEY",
        "CREDENTIAL",
        "CREDENTIALS",
    ];
    const LAST_WORDS: [&str; 5] = ["KEY", "PASS", "PWD", "PAT", "AUTH"];
    const NOT_LAST: [&str; 8] = ["FILE", "PATH", "DIR", "URL", "NAME", "ID", "STORE", "TYPE"];
    let name = name.to_ascii_uppercase();
    let words: Vec<_> = name.split('_').collect();
    let last = words.last().copied().unwrap_or_default();
    let named = words
        .iter()
        .any(|word| WORDS.iter().any(|secret| word.ends_with(secret)))
        || (words.len() > 1 && LAST_WORDS.contains(&last));
    let value = value.trim();
    named
        && !NOT_LAST.contains(&last)
        && value.len() >= 6
        && !(value.starts_with('/') && std::path::Path::new(value).exists())
        && (value.len() >= 8 || has_mixed_classes(value.as_bytes()))
}
