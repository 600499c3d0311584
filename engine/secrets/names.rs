//! What the name of a setting, variable or option says about its value.

use super::words::{ends_among, is_among, words};

/// From the name that says least to the one that says most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Role {
    /// Often something else: `STRIPE_KEY`, `TOKEN_FOR_CI`.
    Possible,
    /// Issued by a program, though parsers and pagination have tokens too.
    Token,
    /// A key or a secret, which is usually generated.
    Key,
    /// Often chosen by a person.
    Password,
}

const PASSWORDS: &str = "password passwd passphrase requirepass storepass keypass sshpass dbpass";
const KEYS: &str = "secret apikey accesskey secretkey privatekey authkey appkey masterkey";
/// Before `key`, these make it a secret.
const SECRET_KEYS: &str = "api secret private access signing sign encryption encrypt master app \
    auth account license service jwt hmac shared subscription admin role deploy crypto aes cipher";
/// Before `key` or `token`, these make it public or an identifier.
const NOT_SECRET: &str = "public pub publishable site anon cache storage primary foreign sort \
    partition row object idempotency page next continuation sync csrf xsrf cancel search host gpg \
    unique";
/// After the secret word, these change nothing.
const QUALIFIERS: &str = "value base data string str hex raw plain text b v prod production \
    staging stage dev live old new confirm confirmation";
/// After the secret word, these show that the value is about a secret and is not one.
const ABOUT: &str = "id ids name file path dir url uri endpoint type hash digest label arn ref \
    length size prefix header field store sha fingerprint address error message hint sock";

/// `None` if the name does not suggest a secret.
pub(super) fn role_of(name: &[u8]) -> Option<Role> {
    let words: Vec<_> = words(name).collect();
    let (at, role) = (0..words.len())
        .rev()
        .find_map(|at| Some((at, role_of_last(&words[..=at])?)))?;
    let after = &words[at + 1..];
    let is_public = words[..at].iter().any(|word| is_among(word, "public"));
    let is_about = after.iter().any(|word| is_among(word, ABOUT))
        || (role == Role::Possible && !after.is_empty());
    if is_about || (is_public && role < Role::Password) {
        None
    } else if after.iter().all(|word| is_among(word, QUALIFIERS)) {
        Some(role)
    } else if role == Role::Password && !name.iter().any(u8::is_ascii_lowercase) {
        // Variables may name their service last: `DB_PASSWORD_REPLICA`.
        Some(Role::Key)
    } else {
        Some(Role::Possible)
    }
}

fn role_of_last(words: &[&[u8]]) -> Option<Role> {
    let (last, earlier) = words.split_last()?;
    let follows = |list| earlier.last().is_some_and(|word| is_among(word, list));
    if ends_among(last, PASSWORDS) || is_among(last, "pass pwd pw") {
        Some(Role::Password)
    } else if ends_among(last, KEYS) || (is_among(last, "key") && follows(SECRET_KEYS)) {
        Some(Role::Key)
    } else if follows(NOT_SECRET) || is_among(last, "csrftoken csrfmiddlewaretoken") {
        None
    } else if ends_among(last, "token") || is_among(last, "auth credential credentials") {
        Some(Role::Token)
    } else if is_among(last, "key salt sig pat") {
        Some(Role::Possible)
    } else {
        None
    }
}
