//! The one pass that finds every secret that has a recognisable shape or place.

use std::ops::Range;
use std::sync::LazyLock;

use super::keywords::Keywords;
use super::tokens::{FORMATS, Format};
use super::{Hit, Medium, REACH, commands, encoded, input, protocols, settings, tokens};

/// A keyword, with the text around it.
pub(super) struct Spot<'a> {
    pub text: &'a [u8],
    pub keyword: Range<usize>,
    pub medium: Medium,
}

type Reader = fn(&Spot) -> Option<Hit>;

/// Enough of a value to judge it by. Reading more at every keyword would make one long line slow.
const GLANCE: usize = 320;
/// How much text before a keyword a reader sees.
const LEAD: usize = 64;

/// The keywords, what reads the text around them, and how far that must see to tell.
static READERS: [(&[&str], Reader, usize); 11] = [
    (&["private key"], protocols::private_key, REACH),
    (&["://"], protocols::url_password, REACH),
    (&["@tcp(", "@unix("], protocols::data_source_name, GLANCE),
    (
        &[
            "auth=(",
            "auth = (",
            "basicauth(",
            "basic_auth(",
            "digestauth(",
        ],
        protocols::login_pair,
        GLANCE,
    ),
    (&["authorization"], protocols::authorization, GLANCE),
    (&["bearer "], protocols::bearer, GLANCE),
    (&["cookie: "], protocols::cookie, GLANCE),
    (
        &["identified by ", "_password by ", " pass:"],
        commands::next_word,
        GLANCE,
    ),
    (
        &[
            "htpasswd ",
            "add_user ",
            "change_password ",
            "vault login ",
            "mc alias set ",
        ],
        commands::last_operand,
        GLANCE,
    ),
    (
        &["sqlplus ", "expdp ", "impdp "],
        commands::oracle_login,
        GLANCE,
    ),
    (
        &[
            "pass",
            "pwd",
            "_pw",
            "secret",
            "token",
            "key",
            "auth",
            "credential",
            "_salt",
            "_pat=",
            "&sig=",
        ],
        settings::read,
        GLANCE,
    ),
];

enum Rule {
    Token(&'static Format),
    Reader(Reader, usize),
}

struct Rules {
    keywords: Keywords,
    /// In the order of the keywords' numbers.
    rules: Vec<(&'static str, Rule)>,
}

static RULES: LazyLock<Rules> = LazyLock::new(|| {
    let mut rules = Vec::new();
    for format in FORMATS {
        rules.extend(
            format
                .1
                .split(' ')
                .map(|prefix| (prefix, Rule::Token(format))),
        );
    }
    for (keywords, reader, glance) in READERS {
        rules.extend(
            keywords
                .iter()
                .map(|word| (*word, Rule::Reader(reader, glance))),
        );
    }
    Rules {
        keywords: Keywords::new(rules.iter().map(|(keyword, _)| *keyword)),
        rules,
    }
});

/// In no order, and perhaps overlapping.
pub(super) fn search(text: &[u8], medium: Medium) -> Vec<Hit> {
    let mut hits = search_plain(text, medium);
    if medium == Medium::Text {
        hits.extend(input::search(text));
    }
    encoded::search(text, |range, content| {
        if let Some(inner) = search_plain(content, medium).first() {
            hits.push(Hit::new(range, inner.name));
        }
    });
    hits
}

fn search_plain(text: &[u8], medium: Medium) -> Vec<Hit> {
    let mut hits = Vec::new();
    let mut covered = 0;
    RULES.keywords.search(text, |number, keyword| {
        if keyword.start >= covered
            && let Some(hit) = read_around(text, number, keyword, medium)
        {
            covered = hit.range.end;
            hits.push(hit);
        }
    });
    commands::search(text, medium, |hit| hits.push(hit));
    hits
}

fn read_around(text: &[u8], number: usize, keyword: Range<usize>, medium: Medium) -> Option<Hit> {
    let start = keyword.start.saturating_sub(LEAD);
    let spot = |reach: usize| Spot {
        text: &text[start..text.len().min(keyword.start + reach)],
        keyword: keyword.start - start..keyword.end - start,
        medium,
    };
    let hit = match &RULES.rules[number] {
        (prefix, Rule::Token(format)) => tokens::read(format, prefix, &spot(REACH))?,
        (_, Rule::Reader(read, glance)) => {
            read(&spot(*glance))?;
            read(&spot(REACH))?
        }
    };
    Some(hit.moved_by(start))
}

/// The longest stretch from `from` whose bytes all fit.
pub(super) fn run_of(text: &[u8], from: usize, fits: impl Fn(u8) -> bool) -> Range<usize> {
    let from = from.min(text.len());
    from..from + text[from..].iter().take_while(|byte| fits(**byte)).count()
}
