//! What is stored: ids, the encoding, and every kind of object. `spec/storage.md` is the definition.

mod encoding;
mod git;
mod id;
mod kinds;
mod root;
mod signature;

pub(crate) use encoding::{Envelope, Link, decode, encode_node, from_cbor, pairs, to_cbor};
pub use encoding::{Kind, Node};
pub use git::{Mode, Oid, RepoPath};
pub use id::{ChunkId, Id, Ref, TextId, random, random_hex};
pub use kinds::*;
pub(crate) use root::{Lineage, Root, Tip};
pub(crate) use signature::{Machine, MachineKey, Signature};
