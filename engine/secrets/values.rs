//! What a value looks like, and whether that makes it a secret under a given name.

use bstr::ByteSlice as _;

use super::Medium;
use super::encoded::decoded_text;
use super::names::Role;
use super::tokens::is_harmless_jwt;
use super::words::{is_among, is_pronounceable, rare_pairs, words};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Look {
    /// A variable, a template, a path, or a value that says it is made up.
    StandIn,
    /// A word, an identifier or a sentence.
    Ordinary,
    /// Words with a number or a symbol, as people pick passwords.
    Chosen,
    /// Several words that have nothing to do with each other.
    Passphrase,
    /// Random characters.
    Generated,
}

/// A word that begins with one of these marks a value as made up.
const MADE_UP: &str = "example xxx your change dummy fake mock sample placeholder redacted \
    replace insert todo test invalid wrong foobar";
/// Values that stand for nothing, and the defaults of development set-ups, which everyone knows.
const WELL_KNOWN: &str = "none null nil true false undefined password pass secret token string \
    postgres postgresql mysql mariadb mongo mongodb redis rabbitmq guest root admin user \
    minioadmin localhost development default required optional";
/// A value of only these and digits is what examples use, such as `MySecretPass123`.
const FILLER: &str = "password passwd pass pwd secret key admin user root my new old super very \
    strong secure valid some other another the a abc foo bar baz qwerty hello world dev local \
    demo p ssw rd w ss word hunter";
/// A value with one of these names a thing in a program, or is a sentence.
const VOCABULARY: &str = "argon bcrypt scrypt pbkdf sha md utf base hash hashed px field input \
    icon label lock login form button btn step auth oauth tls cert config settings name type error \
    reset forgot confirm enter show hide required current account email value text string http \
    api client server access token credentials the and for with not must should this that are";
/// How hashes, encrypted values, keys that are meant for browsers and the key of Azure's storage
/// emulator begin.
const PUBLIC_STARTS: &str = "$2a$ $2b$ $2y$ $argon2 $6$ pbkdf2 md5$ sha256: sha512- ENC[ \
    encrypted: pk_live_ pk_test_ pk. phc_ sb_publishable_ Eby8vdM02xNO";
const PASSWORD_WORDS: &str = "password passwd passphrase secret key";
const SYMBOLS: &[u8] = b"!@#$%^&*";

/// Whether `value` is a secret where a name of this role stands before it.
pub(super) fn is_secret(value: &[u8], role: Role, medium: Medium) -> bool {
    if medium != Medium::Text && is_harmless_jwt(value) {
        return false;
    }
    // Settings such as Kubernetes secrets hold their values in base64.
    let decoded = decoded_text(value);
    let (value, role) = match &decoded {
        Some(text) => match text.split_once_str(":") {
            Some((user, password)) if user.iter().all(is_in_user_name) => {
                (password, Role::Password)
            }
            _ => (text.as_slice(), role),
        },
        None => (value, role),
    };
    let shortest = match (role, medium) {
        (Role::Possible, _) | (_, Medium::Sample) => 20,
        (Role::Token, Medium::Code | Medium::Settings) => 16,
        _ => 0,
    };
    match look_of(value) {
        Look::StandIn | Look::Ordinary => false,
        // A weak name over a UUID is far more often an identifier.
        Look::Generated if is_uuid(value) && medium != Medium::Text => {
            role == Role::Key && medium != Medium::Sample
        }
        // Letters of one case, in a test, are someone's hand on the keyboard.
        Look::Generated if medium == Medium::Sample && value.iter().all(u8::is_ascii_lowercase) => {
            false
        }
        Look::Generated => value.len() >= shortest,
        Look::Chosen | Look::Passphrase => match medium {
            Medium::Text => role >= Role::Token,
            Medium::Code | Medium::Settings => role >= Role::Key,
            Medium::Sample => false,
        },
    }
}

/// The same, where the syntax leaves no doubt that the value is a password. Recorded text then
/// loses even a plain word.
pub(super) fn is_password(value: &[u8], medium: Medium) -> bool {
    match medium {
        Medium::Text => value.len() >= 3 && look_of(value) != Look::StandIn,
        _ => is_secret(value, Role::Password, medium),
    }
}

fn is_in_user_name(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || b"_-.@".contains(byte)
}

pub(super) fn look_of(value: &[u8]) -> Look {
    if value.is_empty() || is_reference(value) || is_made_up(value) || is_among(value, WELL_KNOWN) {
        Look::StandIn
    } else if words(value).all(|word| is_among(word, FILLER) || is_among(word, WELL_KNOWN)) {
        Look::Ordinary
    } else if is_generated(value) {
        Look::Generated
    } else if words(value).any(|word| is_among(word, VOCABULARY)) {
        Look::Ordinary
    } else if is_chosen(value) {
        Look::Chosen
    } else if is_passphrase(value) {
        Look::Passphrase
    } else {
        Look::Ordinary
    }
}

/// A variable, template, path, URL or hash that stands where a secret would.
fn is_reference(value: &[u8]) -> bool {
    let is_name = |name: &[u8]| !is_generated(name) && name.iter().all(is_in_user_name);
    let by_start = match value {
        [b'$', b'(' | b'{', ..] | [b'%', b'(', ..] | [b'.' | b'~', b'/' | b'.', ..] => true,
        [b'$', name @ ..] | [b'%', name @ .., b'%'] if is_name(name) => true,
        [b'{', .., b'}'] | [b'<', .., b'>'] | [b'[', .., b']'] => true,
        [b'{' | b'<' | b'[' | b'%' | b'*', rest @ ..] => !is_generated(rest),
        [b'/', ..] => value.contains(&b'.') || !is_generated(value),
        _ => false,
    };
    let is_public = PUBLIC_STARTS
        .split(' ')
        .any(|start| value.starts_with_str(start));
    by_start
        || is_public
        || ["${", "{{", "#{", "://"]
            .iter()
            .any(|mark| value.contains_str(mark))
}

/// Whether the value says of itself that it is no real one, in words or by counting up.
pub(super) fn is_made_up(value: &[u8]) -> bool {
    let begins_with_mark = |word: &[u8]| {
        MADE_UP.split(' ').any(|mark| {
            word.get(..mark.len())
                .is_some_and(|start| start.eq_ignore_ascii_case(mark.as_bytes()))
        })
    };
    let counts_up = |run: &[u8]| {
        run.windows(2)
            .all(|pair| pair[0].wrapping_add(1) == pair[1])
    };
    // A long random value spells a short mark by chance.
    let is_marked =
        words(value).any(|word| word.len() * 16 >= value.len() && begins_with_mark(word));
    is_marked
        || value.windows(7).any(counts_up)
        || [
            "EXAMPLE", "example", "...", "****", "xxxxxx", "XXXXXX", "00000000",
        ]
        .iter()
        .any(|mark| value.contains_str(mark))
}

fn is_generated(value: &[u8]) -> bool {
    if value.len() < 10 || !value.iter().all(u8::is_ascii_graphic) {
        return false;
    }
    let mut seen = [false; 128];
    for byte in value {
        seen[usize::from(*byte)] = true;
    }
    if seen.iter().filter(|seen| **seen).count() < 7 {
        return false;
    }
    let letters = value.iter().filter(|b| b.is_ascii_alphabetic()).count();
    let digits = value.iter().filter(|b| b.is_ascii_digit()).count();
    let is_hex = value.len() >= 16 && value.iter().all(u8::is_ascii_hexdigit);
    if (is_hex && letters > 0 && digits > 0) || is_uuid(value) {
        return true;
    }
    let longest_part = value
        .split(|byte| b"-_./:,".contains(byte))
        .map(<[u8]>::len)
        .max();
    let in_words: usize = words(value)
        .filter(|word| is_pronounceable(word))
        .map(<[u8]>::len)
        .sum();
    let outside_words = letters + digits - in_words;
    let is_varied = match words(value).count() {
        0 => false,
        // One run of letters may be a word of another language.
        1 | 2 => letters >= 14 && words(value).map(rare_pairs).sum::<usize>() * 3 >= letters,
        _ => digits > 0 || value.len() >= 16,
    };
    is_varied && longest_part >= Some(8) && (outside_words >= 24 || outside_words > in_words)
}

fn is_chosen(value: &[u8]) -> bool {
    let is_fit =
        |byte: &u8| is_in_user_name(byte) || SYMBOLS.contains(byte) || b"+?".contains(byte);
    let has_digit = value.iter().any(u8::is_ascii_digit);
    // Selectors, handles and addresses have their symbol first, or a domain last.
    let is_address = matches!(value, [b'#' | b'.' | b'@' | b'^', ..]) || is_dotted_name(value);
    value.len() >= 8
        && value.iter().all(is_fit)
        && (has_digit || value.find_byteset(SYMBOLS).is_some())
        && !is_address
        && !is_constant(value)
}

fn is_passphrase(value: &[u8]) -> bool {
    let is_fit = |byte: &u8| byte.is_ascii_alphabetic() || b"-_. ".contains(byte);
    let count = words(value).count();
    let enough = match value.find_byteset(". _") {
        // A sentence begins with a capital.
        Some(_) => count >= 4 && !value.iter().any(u8::is_ascii_uppercase),
        None => count >= 3 || (count == 1 && value.len() >= 22),
    };
    enough
        && value.len() >= 14
        && value.iter().all(is_fit)
        && words(value).all(|word| word.len() >= 3 && !is_among(word, PASSWORD_WORDS))
}

/// As `self.config.password` is.
pub(super) fn is_dotted_name(value: &[u8]) -> bool {
    let is_name = |part: &[u8]| {
        part.len() < 32 && !part.first().is_some_and(u8::is_ascii_digit) && !is_generated(part)
    };
    value.contains(&b'.')
        && value.last().is_some_and(|last| *last != b'.')
        && value.split(|byte| *byte == b'.').all(is_name)
}

/// As `DB_PASSWORD_2` is.
pub(super) fn is_constant(value: &[u8]) -> bool {
    value.contains(&b'_')
        && value
            .iter()
            .all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit() || *byte == b'_')
}

fn is_uuid(value: &[u8]) -> bool {
    value
        .split(|byte| *byte == b'-')
        .map(<[u8]>::len)
        .eq([8, 4, 4, 4, 12])
}
