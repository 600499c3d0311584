//! Encryption of a remote copy: XChaCha20-Poly1305 over each frame, index and head.

use std::sync::Arc;

use bytes::Bytes;
use chacha20poly1305::aead::{Aead as _, Payload};
use chacha20poly1305::{KeyInit as _, XChaCha20Poly1305};

use crate::error::{ErrorKind, Remedy, Result, damaged};
use crate::object::{MachineKey, random};

const KEY_PREFIX: &str = "nests-key-1-";

/// The secret key of an encrypted Nest.
#[derive(Clone)]
pub struct Key(pub(crate) [u8; 32]);

/// All the keys of a Nest. The first is in force, and the last founded it.
#[derive(Clone)]
pub struct Keys(pub(crate) Arc<[Key]>);

impl From<Key> for Keys {
    fn from(only: Key) -> Self {
        Self([only].into())
    }
}

impl Keys {
    /// The key that seals what is written.
    pub fn current(&self) -> &Key {
        &self.0[0]
    }

    pub(super) fn founding(&self) -> &Key {
        &self.0[self.0.len() - 1]
    }
}

impl Key {
    /// A new random key.
    pub fn generate() -> Self {
        Self(random())
    }

    /// Reads what [`Self::export`] wrote.
    pub fn parse(text: &str) -> Result<Self> {
        let mut key = [0; 32];
        let text = text.trim().to_ascii_lowercase();
        match text
            .strip_prefix(KEY_PREFIX)
            .map(|digits| hex::decode_to_slice(digits, &mut key))
        {
            Some(Ok(())) => Ok(Self(key)),
            _ => Err(ErrorKind::Key
                .error(format!(
                    "that is not a key: expected {KEY_PREFIX} and 64 hex digits"
                ))
                .with_remedy(Remedy::ImportKey)),
        }
    }

    /// The key as one line of text. Whoever has it can read the Nest.
    pub fn export(&self) -> String {
        format!("{KEY_PREFIX}{}", hex::encode(self.0))
    }

    /// Public. It tells a wrong key from a damaged store.
    pub fn check(&self) -> String {
        hex::encode(&blake3::derive_key("nests v1 key check", &self.0)[..16])
    }

    /// Signs for whoever holds this key.
    pub(crate) fn signer(&self) -> MachineKey {
        MachineKey::from_seed(&blake3::derive_key("nests v2 signer", &self.0))
    }

    fn cipher(&self) -> XChaCha20Poly1305 {
        XChaCha20Poly1305::new(&blake3::derive_key("nests v1 encryption", &self.0).into())
    }
}

/// `purpose` is authenticated, so a frame cannot be passed off as a head.
pub(crate) fn seal(key: Option<&Key>, purpose: &str, plain: Bytes) -> Bytes {
    let Some(key) = key else { return plain };
    let nonce = random::<24>();
    let sealed = key.cipher().encrypt(
        &nonce.into(),
        Payload {
            msg: &plain,
            aad: purpose.as_bytes(),
        },
    );
    [
        nonce.as_slice(),
        &sealed.expect("a pack is far below the cipher's length limit"),
    ]
    .concat()
    .into()
}

pub(crate) fn unseal(key: Option<&Key>, purpose: &str, stored: Bytes) -> Result<Bytes> {
    let Some(key) = key else { return Ok(stored) };
    let open = |(nonce, msg): (&[u8; 24], _)| {
        key.cipher()
            .decrypt(
                &(*nonce).into(),
                Payload {
                    msg,
                    aad: purpose.as_bytes(),
                },
            )
            .ok()
    };
    let plain = stored.split_first_chunk().and_then(open);
    plain
        .map(Bytes::from)
        .ok_or_else(|| damaged(format!("its {purpose} is not sealed with this Nest's key")))
}
