//! The SSH and age keys that people have.

use std::cell::{OnceCell, RefCell};
use std::io::{Read as _, Write as _};
use std::path::{Path, PathBuf};
use std::str::FromStr;

use age::ssh;
use serde_bytes::ByteBuf;

use crate::config::Home;
use crate::disk;
use crate::error::{ErrorKind, Remedy, Result};
use crate::store::Key;

const KINDS: &str =
    "Give an ssh-ed25519 or ssh-rsa public key, such as ~/.ssh/id_ed25519.pub, or an age1… one.";

/// Someone's public key.
pub struct PublicKey {
    /// Without its comment.
    pub(super) text: String,
    /// What followed an SSH key, which is often its owner's address.
    pub comment: String,
}

impl PublicKey {
    /// Those in a file of them, one to a line.
    pub fn all_in(text: &str) -> Result<Vec<Self>> {
        let invalid = |why: &str| ErrorKind::Invalid.error(why).with_hint(KINDS);
        if text.contains("PRIVATE KEY") || text.contains("AGE-SECRET-KEY") {
            return Err(invalid(
                "that is a private key, which should stay with its owner",
            ));
        }
        let mut keys = Vec::new();
        for line in text
            .lines()
            .map(str::trim)
            .filter(|line| !line.is_empty() && !line.starts_with('#'))
        {
            let mut words: Vec<_> = line.split_whitespace().collect();
            let is_age = words[0].to_lowercase().starts_with("age1");
            let comment = words
                .split_off(words.len().min(if is_age { 1 } else { 2 }))
                .join(" ");
            let text = if is_age {
                words[0].to_lowercase()
            } else {
                words.join(" ")
            };
            // A host's list of someone's keys may have kinds that cannot decrypt, as those in hardware.
            if recipient(&text).is_some() {
                keys.push(Self { text, comment });
            }
        }
        if keys.is_empty() {
            return Err(invalid("that is no public key that can be encrypted to"));
        }
        Ok(keys)
    }
}

#[expect(deprecated, reason = "these are the keys that people have")]
fn recipient(text: &str) -> Option<Box<dyn age::Recipient>> {
    fn parse<R: age::Recipient + FromStr + 'static>(text: &str) -> Option<Box<dyn age::Recipient>> {
        Some(Box::new(text.parse::<R>().ok()?))
    }
    parse::<age::pq::Recipient>(text)
        .or_else(|| parse::<age::x25519::Recipient>(text))
        .or_else(|| parse::<ssh::Recipient>(text))
}

fn age_identity(line: &str) -> Option<Box<dyn age::Identity>> {
    match line.parse::<age::pq::Identity>() {
        Ok(key) => Some(Box::new(key)),
        Err(_) => Some(Box::new(line.parse::<age::x25519::Identity>().ok()?)),
    }
}

/// `key` as an age file for one person. age would not mix post-quantum keys with others in one.
pub(super) fn wrap(key: &Key, public_key: &str) -> Result<ByteBuf> {
    let write = || {
        let recipient = recipient(public_key).ok_or(std::io::ErrorKind::Unsupported)?;
        let encryptor = age::Encryptor::with_recipients([&*recipient].into_iter())
            .map_err(std::io::Error::other)?;
        let mut writer = encryptor.wrap_output(Vec::new())?;
        writer.write_all(&key.0)?;
        writer.finish().map(ByteBuf::from)
    };
    write().map_err(|cause| {
        ErrorKind::Key
            .error(format!("cannot encrypt to a member's key: {cause}"))
            .with_remedy(Remedy::ListMembers)
    })
}

/// The private keys on this machine. They are read when first needed.
pub(super) struct Identities {
    home: Home,
    open: OnceCell<Vec<Box<dyn age::Identity>>>,
    /// Those with a passphrase, and each once it was asked for.
    locked: RefCell<Vec<Locked>>,
}

struct Locked {
    path: PathBuf,
    key: ssh::Identity,
    was_asked: bool,
}

impl Identities {
    pub(super) fn new(home: &Home) -> Self {
        Self {
            home: home.clone(),
            open: OnceCell::new(),
            locked: RefCell::default(),
        }
    }

    fn load(&self) -> Result<&[Box<dyn age::Identity>]> {
        if let Some(open) = self.open.get() {
            return Ok(open);
        }
        let mut open: Vec<Box<dyn age::Identity>> = Vec::new();
        let (paths, is_named) = self.home.identity_files();
        for path in paths {
            let text = disk::read(&path)?
                .map(|bytes| disk::decode(&bytes))
                .unwrap_or_default();
            let lines: Vec<_> = text
                .lines()
                .map(str::trim)
                .filter(|line| !line.is_empty())
                .collect();
            let native: Vec<_> = lines.iter().filter_map(|line| age_identity(line)).collect();
            match ssh::Identity::from_buffer((lines.join("\n") + "\n").as_bytes(), None) {
                Ok(key @ ssh::Identity::Unencrypted(_)) => open.push(Box::new(key)),
                Ok(key @ ssh::Identity::Encrypted(_)) => self.locked.borrow_mut().push(Locked {
                    path,
                    key,
                    was_asked: false,
                }),
                _ if native.is_empty() && is_named => return Err(no_identity(&path)),
                _ => open.extend(native),
            }
        }
        Ok(self.open.get_or_init(|| open))
    }

    /// What [`wrap`] hid, if a key without a passphrase opens it.
    pub(super) fn unwrap(&self, wrapped: &[u8]) -> Result<Option<Key>> {
        let open = self.load()?;
        let locked = self.locked.borrow();
        let all = open.iter().map(|key| &**key).chain(
            locked
                .iter()
                .filter(|one| matches!(one.key, ssh::Identity::Unencrypted(_)))
                .map(|one| &one.key as _),
        );
        let read = || {
            let mut key = Key([0; 32]);
            // A passphrase's stanza could ask for any amount of work.
            let decryptor = age::Decryptor::new(wrapped)
                .ok()
                .filter(|file| !file.is_scrypt())?;
            decryptor.decrypt(all).ok()?.read_exact(&mut key.0).ok()?;
            Some(key)
        };
        Ok(read())
    }

    /// Asks for the passphrase of one more key. Returns whether there was one to ask for.
    pub(super) fn unlock_another(&self) -> bool {
        let mut locked = self.locked.borrow_mut();
        let Some((ask, next)) = self
            .home
            .ask_passphrase
            .zip(locked.iter_mut().find(|one| !one.was_asked))
        else {
            return false;
        };
        next.was_asked = true;
        if let (ssh::Identity::Encrypted(key), Some(passphrase)) = (&next.key, ask(&next.path))
            && let Ok(key) = key.decrypt(passphrase.into())
        {
            next.key = key.into();
        }
        true
    }

    /// A key that might have helped, had its passphrase been given.
    pub(super) fn still_locked(&self) -> Option<PathBuf> {
        let locked = self.locked.borrow();
        Some(
            locked
                .iter()
                .find(|one| matches!(one.key, ssh::Identity::Encrypted(_)))?
                .path
                .clone(),
        )
    }
}

fn no_identity(path: &Path) -> crate::Error {
    ErrorKind::Key
        .error(format!(
            "NESTS_IDENTITY: {} is no private key that Nests can read",
            path.display()
        ))
        .with_hint(
            "Name an Ed25519 or RSA key of OpenSSH, without its .pub, or a file from age-keygen.",
        )
}
