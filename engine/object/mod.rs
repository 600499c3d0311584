//! What is stored: ids, the encoding, and every kind of object. `spec/storage.md` is the definition.

mod encoding;
mod git;
mod id;
mod kinds;
mod memory;
mod root;
mod session;
mod signature;
mod unknown;

pub(crate) use encoding::{Envelope, Link, decode, encode_node, from_cbor, pairs, to_cbor};
pub use encoding::{Kind, Node};
pub use git::{Mode, Oid, RepoPath};
pub(crate) use id::TextId;
pub use id::{ChunkId, Id, Ref, random, random_hex};
pub use kinds::{Artifact, ArtifactFile, Author, Content, FileChange, Skipped, Snapshot, Work};
pub(crate) use kinds::{
    Batch, Claim, ClaimSource, Command, Comment, Comments, Commits, Committed, CommittedFile,
    Event, GitKind, GitObject, RunOnTrees, Runs, TreeState, Version, View, checkpoint_slot,
    line_of_slot, status_of,
};
pub(crate) use memory::{MemoryChange, Pieces};
pub(crate) use root::Slot;
pub(crate) use root::{Lineage, Root, Tip};
pub use session::{Answer, Cause, StepStatus, SubagentResult};
pub(crate) use session::{ListedStep, Prompt, Session};
pub(crate) use signature::{Machine, MachineKey, Signature};
