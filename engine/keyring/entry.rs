//! One signed change of the keyring, as `spec/keyring.md` has it.

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::object::{Id, Machine, Signature, from_cbor, to_cbor};
use crate::store::{Key, seal, unseal};

pub(super) const MAX_SIZE: usize = 1 << 20;

/// The public half of what a key signs with.
pub(super) type Signer = Id;

pub(super) fn signer_of(key: &Key) -> Signer {
    Id(key.signer().machine().0)
}

/// Someone who can open the Nest with a key of their own.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Member {
    pub name: String,
    pub public_key: String,
    pub signer: Signer,
    /// The secret behind `signer`, for `public_key`.
    pub wrapped: ByteBuf,
}

impl Member {
    pub(super) fn is_called(&self, name: &str) -> bool {
        self.name.to_lowercase() == name.trim().to_lowercase()
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Change {
    pub founding: String,
    pub parents: Vec<Id>,
    pub signer: Signer,
    pub added: Vec<Member>,
    pub removed: Vec<Signer>,
    pub check: String,
    pub holder: Signer,
    pub wrapped: Vec<ByteBuf>,
    #[serde(with = "serde_bytes")]
    pub earlier: Vec<u8>,
}

impl Change {
    pub(super) fn seal_earlier(key: &Key, earlier: &[Key]) -> Vec<u8> {
        let joined: Vec<u8> = earlier.iter().flat_map(|key| key.0).collect();
        seal(Some(key), "keys", joined.into()).into()
    }

    pub(super) fn earlier_keys(&self, key: &Key) -> Vec<Key> {
        let joined = unseal(Some(key), "keys", self.earlier.clone().into()).unwrap_or_default();
        joined.as_chunks().0.iter().copied().map(Key).collect()
    }
}

/// A change whose signature holds. Whether its signer may sign is for the graph to say.
#[derive(Clone)]
pub(super) struct Entry {
    pub id: Id,
    pub bytes: Bytes,
    pub change: Change,
}

impl Entry {
    pub(super) fn sign(change: Change, secret: &Key) -> Self {
        let body = to_cbor(&change);
        let bytes = Bytes::from([&secret.signer().sign(Id::of(&body)).bytes[..], &body].concat());
        Self {
            id: Id::of(&bytes),
            bytes,
            change,
        }
    }

    pub(super) fn read(bytes: Bytes) -> Option<Self> {
        let (signature, body) = bytes
            .split_first_chunk()
            .filter(|_| bytes.len() <= MAX_SIZE)?;
        let change: Change = from_cbor(body).ok()?;
        let signature = Signature {
            machine: Machine(change.signer.0),
            bytes: *signature,
        };
        signature.is_valid_for(Id::of(body)).then(|| Self {
            id: Id::of(&bytes),
            change,
            bytes: bytes.clone(),
        })
    }
}
