//! Which machine wrote an object. A signature stands beside the id, not inside it.

use ed25519_dalek::{Signer as _, SigningKey, VerifyingKey};

use super::Id;

/// A machine's public key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Machine(pub [u8; 32]);

impl Machine {
    /// Four characters to tell machines apart by, as in `claude-a7k2`.
    pub(crate) fn suffix(&self) -> String {
        let alphabet = b"0123456789abcdefghjkmnpqrstvwxyz";
        self.0[..4]
            .iter()
            .map(|byte| char::from(alphabet[usize::from(byte % 32)]))
            .collect()
    }
}

#[derive(Clone)]
pub(crate) struct MachineKey(SigningKey);

impl MachineKey {
    pub(crate) fn from_seed(seed: &[u8; 32]) -> Self {
        Self(SigningKey::from_bytes(seed))
    }

    pub(crate) fn machine(&self) -> Machine {
        Machine(self.0.verifying_key().to_bytes())
    }

    pub(crate) fn sign(&self, id: Id) -> Signature {
        Signature {
            machine: self.machine(),
            bytes: self.0.sign(&message(id)).to_bytes(),
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Signature {
    pub machine: Machine,
    pub bytes: [u8; 64],
}

impl Signature {
    pub(crate) fn is_valid_for(&self, id: Id) -> bool {
        let signature = ed25519_dalek::Signature::from_bytes(&self.bytes);
        VerifyingKey::from_bytes(&self.machine.0)
            .is_ok_and(|key| key.verify_strict(&message(id), &signature).is_ok())
    }
}

fn message(id: Id) -> Vec<u8> {
    [b"nests object v1\0".as_slice(), &id.0].concat()
}
