//! Passwords among a command's arguments. Commands turn up in output, prose and scripts, in parts
//! and inside quotes, so they are read around a landmark and never parsed whole.

use std::ops::Range;

use bstr::ByteSlice as _;

use super::names::Role;
use super::rules::{Spot, run_of};
use super::values::{Look, is_password, is_secret, look_of};
use super::words::is_among;
use super::{Hit, Medium};

/// How far before an option its program is looked for, and how long an argument may be.
const NEAR: usize = 512;

/// Where an option has its password.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Form {
    /// `-pSECRET`. The next word is something else.
    Attached,
    /// `-p SECRET` or `-pSECRET`.
    Either,
    /// `-u user:SECRET`, with this separator.
    AfterUser(u8),
}

/// Options whose names do not say that they take a password, and the words that must come earlier
/// in the command. An option that says so, such as `--password`, is read as a setting.
#[rustfmt::skip]
const OPTIONS: [(&str, Form, &str); 22] = [
    ("-p", Form::Attached, "mysql mysqldump mysqladmin mysqlimport mysqlcheck mysqlshow \
        mysqlsh mysqlpump mysqlbinlog mariadb mariadb-dump mariadb-admin \
        mycli 7z 7za 7zz rar unrar"),
    ("-p", Form::Either, "sshpass mongo mongosh mongodump mongorestore mongoexport \
        mongoimport mongostat cqlsh cypher-shell rabbitmqadmin useradd \
        usermod xfreerdp rdesktop unlock-keychain create-keychain"),
    ("-P", Form::Either, "sqlcmd bcp isql osql tsql zip unzip mosquitto_pub mosquitto_sub \
        ipmitool ssh-keygen security"),
    ("-a", Form::Either, "redis-cli valkey-cli keydb-cli redis-benchmark"),
    ("-w", Form::Either, "ldapsearch ldapadd ldapmodify ldapdelete ldappasswd ldapwhoami \
        add-generic-password add-internet-password"),
    ("-N", Form::Either, "ssh-keygen"),
    ("-k", Form::Either, "enc nuget"),
    ("-b", Form::Either, "secret"),
    ("--body", Form::Either, "secret"),
    ("--value", Form::Either, "secret secrets put-parameter"),
    ("-a", Form::AfterUser(b':'), "http https xh xhs"),
    ("-A", Form::AfterUser(b':'), "ab"),
    ("-u", Form::AfterUser(b':'), "curl curlie etcdctl"),
    ("-U", Form::AfterUser(b':'), "curl"),
    ("--user", Form::AfterUser(b':'), "curl curlie etcdctl"),
    ("--proxy-user", Form::AfterUser(b':'), "curl"),
    ("--creds", Form::AfterUser(b':'), "podman skopeo buildah"),
    ("--src-creds", Form::AfterUser(b':'), "skopeo"),
    ("--dest-creds", Form::AfterUser(b':'), "skopeo"),
    ("-u", Form::AfterUser(b','), "lftp"),
    ("-U", Form::AfterUser(b'%'), "smbclient rpcclient net"),
    ("--from-literal", Form::AfterUser(b'='), "secret"),
];

/// Beside `login`, these show that it is a subcommand, whose `-p` is a password.
const CLIENTS: &str = "-u --username --user docker podman buildah skopeo nerdctl helm az oc cf";

/// Calls `found` with each password that an option is given.
pub(super) fn search(text: &[u8], medium: Medium, mut found: impl FnMut(Hit)) {
    for at in memchr::memchr_iter(b'-', text) {
        let begins_word = at > 0 && b" \t\"'".contains(&text[at - 1]);
        if begins_word
            && matches!(text[at + 1..], [b'a'..=b'z' | b'A'..=b'Z', ..] | [b'-', b'a'..=b'z', ..])
            && let Some(range) = password_of_option(&text[..text.len().min(at + NEAR)], at, medium)
        {
            found(Hit::new(range, "password"));
        }
    }
}

fn password_of_option(text: &[u8], at: usize, medium: Medium) -> Option<Range<usize>> {
    // Short options may be bundled, as in `curl -sSu user:password`.
    let bundle = run_of(text, at + 1, |byte| byte.is_ascii_alphabetic());
    for (option, form, programs) in OPTIONS {
        let end = match (option.as_bytes(), form) {
            (option, _) if text[at..].starts_with(option) => at + option.len(),
            ([_, letter], Form::AfterUser(_))
                if bundle.len() <= 6 && text[bundle.end - 1] == *letter =>
            {
                bundle.end
            }
            _ => continue,
        };
        let gap = match text[end..] {
            [b'=', ..] => end..end + 1,
            // The next item of a list of arguments.
            [b'"' | b'\'', b',', ..] => end..run_of(text, end + 2, |byte| byte == b' ').end,
            _ => run_of(text, end, |byte| b" \t".contains(&byte)),
        };
        let mut range = word_at(text, gap.end);
        match form {
            _ if gap.is_empty() && option.len() > 2 => continue,
            Form::Attached if !gap.is_empty() => continue,
            Form::Attached | Form::Either => {}
            Form::AfterUser(separator) => match text[range.clone()].find_byte(separator) {
                Some(user) => range.start += user + 1,
                None => continue,
            },
        }
        let value = &text[range.clone()];
        if value.starts_with(b"-") || !is_password(value, medium) {
            continue;
        }
        // Any program may take a password so, but only one that looks it can be told from a port.
        let is_evident = || {
            let is_usual =
                matches!(option, "-p" | "-P") && !gap.is_empty() || form == Form::AfterUser(b':');
            let is_id = value.iter().all(u8::is_ascii_hexdigit) || value.contains(&b'/');
            medium == Medium::Text && is_usual && !is_id && look_of(value) == Look::Generated
        };
        let is_login = || {
            option == "-p"
                && follows(text, at, option, "login")
                && follows(text, at, option, CLIENTS)
        };
        if follows(text, at, option, programs) || is_login() || is_evident() {
            return Some(range);
        }
    }
    None
}

/// Whether one of `programs` is among the words of the command that goes on at `at`.
fn follows(text: &[u8], at: usize, option: &str, programs: &str) -> bool {
    let mut start = at;
    while start > at.saturating_sub(NEAR) {
        match text[..start] {
            [.., b'\\', b'\n'] | [.., b'\\', b'\r', b'\n'] => {}
            [.., b'\n'] | [.., b';' | b'|', b' '] | [.., b'&', b'&'] => break,
            _ => {}
        }
        start -= 1;
    }
    for word in text[start..at].rsplit(|byte| b" \t\n\"'`([,".contains(byte)) {
        let program = word.rsplit_str("/").next().unwrap_or(word);
        if is_among(program.strip_suffix(b".exe").unwrap_or(program), programs) {
            return true;
        }
        // In `sshpass -p … ssh -p 22`, the second belongs to another program.
        if word == option.as_bytes() && option.len() == 2 {
            break;
        }
    }
    false
}

/// The argument that begins at `from`, without the quotes around it.
fn word_at(text: &[u8], from: usize) -> Range<usize> {
    let opening = run_of(text, from, |byte| byte == b'\\').end;
    match text.get(opening) {
        Some(quote @ (b'"' | b'\'')) => {
            let is_nested = opening > from;
            run_of(text, opening + 1, |byte| {
                byte != *quote && byte != b'\n' && !(is_nested && byte == b'\\')
            })
        }
        _ => {
            let bare = run_of(text, from, |byte| {
                byte > b' ' && !b"\"'`;|)".contains(&byte)
            });
            // As in `user:'pass word'`.
            if text[bare.clone()].ends_with(b":")
                && matches!(text.get(bare.end), Some(b'"' | b'\''))
            {
                return from..word_at(text, bare.end).end;
            }
            bare
        }
    }
}

/// The arguments from `from` to the end of the command, without its options.
fn operands(text: &[u8], mut from: usize) -> Vec<Range<usize>> {
    let mut operands = Vec::new();
    loop {
        let start = run_of(text, from, |byte| b" \t".contains(&byte)).end;
        let word = word_at(text, start);
        if word.is_empty() || b"&><#".contains(&text[start]) {
            return operands;
        }
        from = word.end + usize::from(word.start > start);
        if text[start] != b'-' {
            operands.push(word);
        }
    }
}

/// The word after the keyword: `IDENTIFIED BY '…'`, `-passin pass:…`.
pub(super) fn next_word(spot: &Spot) -> Option<Hit> {
    let range = word_at(spot.text, spot.keyword.end);
    let is_marked = range.start > spot.keyword.end || spot.text[spot.keyword.clone()] == *b" pass:";
    (is_marked && is_password(&spot.text[range.clone()], spot.medium))
        .then(|| Hit::new(range, "password"))
}

/// The last operand of a command such as `htpasswd -b FILE USER …`, if it looks like a password.
pub(super) fn last_operand(spot: &Spot) -> Option<Hit> {
    let range = operands(spot.text, spot.keyword.end).pop()?;
    is_secret(&spot.text[range.clone()], Role::Password, spot.medium)
        .then(|| Hit::new(range, "password"))
}

/// Oracle's `user/password@database`.
pub(super) fn oracle_login(spot: &Spot) -> Option<Hit> {
    let login = operands(spot.text, spot.keyword.end).into_iter().next()?;
    let word = &spot.text[login.clone()];
    let range = login.start + word.find_byte(b'/')? + 1
        ..login.start + word.rfind_byte(b'@').unwrap_or(word.len());
    is_password(spot.text.get(range.clone())?, spot.medium).then(|| Hit::new(range, "password"))
}
