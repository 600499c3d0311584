//! Typed reading and drafting of objects.

use std::collections::HashMap;

use bytes::Bytes;

use super::Store;
use crate::error::{ErrorKind, Result, damaged};
use crate::object::{
    Author, ChunkId, Content, Id, Kind, Machine, Node, Ref, TextId, decode, encode_node, random,
};
use crate::text::one_line;
use crate::workspace::MAX_MACHINE_NAME;

const SALT: usize = 16;

/// Objects that are not in a store yet.
#[derive(Clone, Default)]
pub(crate) struct Draft(pub HashMap<Id, Bytes>);

impl Draft {
    pub(crate) fn get(&self, id: Id) -> Option<&Bytes> {
        self.0.get(&id)
    }

    pub(crate) fn insert(&mut self, bytes: Bytes) -> Id {
        let id = Id::of(&bytes);
        self.0.insert(id, bytes);
        id
    }

    pub(crate) fn node<T: Kind>(&mut self, parents: &[Id], body: &T) -> Ref<T> {
        Ref::new(self.insert(encode_node(parents, body).into()))
    }

    /// The salt leaves nothing to guess from once the text is purged.
    pub(crate) fn text(&mut self, text: &str) -> TextId {
        TextId(self.insert([&random::<SALT>(), text.as_bytes()].concat().into()))
    }

    /// A text of the draft's own.
    pub(crate) fn read_text(&self, TextId(id): TextId) -> Option<String> {
        self.get(id).map(|bytes| without_salt(bytes))
    }

    pub(crate) fn lazy_text(&mut self, text: &str) -> ChunkId {
        ChunkId(self.text(text).0)
    }
}

fn without_salt(leaf: &[u8]) -> String {
    String::from_utf8_lossy(leaf.get(SALT..).unwrap_or_default()).into_owned()
}

/// A store, and the objects on their way into it.
pub struct Objects {
    pub(crate) store: Store,
    pub(crate) draft: Draft,
    /// The private store, while a kept checkpoint is read. No writer looks here.
    pub(crate) private: Option<Store>,
}

impl From<Store> for Objects {
    fn from(store: Store) -> Self {
        Self {
            store,
            draft: Draft::default(),
            private: None,
        }
    }
}

impl Objects {
    /// Stands in for text that was purged.
    pub(crate) const PURGED: &'static str = "[purged]";

    /// The store alone.
    pub fn store(&self) -> &Store {
        &self.store
    }

    pub(crate) fn has(&self, id: Id) -> bool {
        self.draft.get(id).is_some() || self.store_for(id).contains(id)
    }

    fn store_for(&self, id: Id) -> &Store {
        match &self.private {
            Some(private) if private.contains(id) || private.is_purged(id) => private,
            _ => &self.store,
        }
    }

    pub(crate) fn bytes(&self, id: Id) -> Result<Bytes> {
        self.draft
            .get(id)
            .cloned()
            .map_or_else(|| Ok(self.store_for(id).require(id)?.bytes), Ok)
    }

    /// Reads an object that has to be there.
    pub fn get<T: Kind>(&self, reference: Ref<T>) -> Result<Node<T>> {
        decode(reference.id(), &self.bytes(reference.id())?)
    }

    /// For an object that was only mentioned, and so may be absent.
    pub(crate) fn find<T: Kind>(&self, id: Id) -> Result<Option<Node<T>>> {
        self.has(id).then(|| self.get(Ref::new(id))).transpose()
    }

    /// `None` if it was purged.
    pub(crate) fn unpurged_text(&self, TextId(id): TextId) -> Result<Option<String>> {
        if self.store_for(id).is_purged(id) {
            return Ok(None);
        }
        Ok(Some(without_salt(&self.bytes(id)?)))
    }

    pub(crate) fn text(&self, id: TextId) -> Result<String> {
        Ok(self
            .unpurged_text(id)?
            .unwrap_or_else(|| Self::PURGED.into()))
    }

    /// `None` while only a remote has it.
    pub(crate) fn lazy_text(&self, id: ChunkId) -> Result<Option<String>> {
        (!self.is_promised(id))
            .then(|| self.text(TextId(id.0)))
            .transpose()
    }

    pub(crate) fn is_promised(&self, ChunkId(id): ChunkId) -> bool {
        !self.has(id) && !self.store_for(id).is_purged(id)
    }

    /// Whether all of `content` can be read without a remote.
    pub fn is_at_hand(&self, content: &Content) -> bool {
        !self.is_purged(content) && !content.chunks.iter().any(|chunk| self.is_promised(*chunk))
    }

    /// Whether any part of `content` was purged.
    pub fn is_purged(&self, content: &Content) -> bool {
        content
            .chunks
            .iter()
            .any(|chunk| self.store_for(chunk.0).is_purged(chunk.0))
    }

    /// Hands over a file's bytes piece by piece, never more than its stated size.
    pub fn stream(
        &self,
        content: &Content,
        mut take: impl FnMut(Bytes) -> Result<()>,
    ) -> Result<()> {
        if self.is_purged(content) {
            return Err(ErrorKind::NotFound
                .error("its content was purged")
                .with_hint("Purged content cannot be brought back."));
        }
        let wrong_size = || damaged("a file's chunks do not add up to its size");
        let mut left = content.size;
        for chunk in &content.chunks {
            let bytes = self.bytes(chunk.0)?;
            left = left
                .checked_sub(bytes.len() as u64)
                .ok_or_else(wrong_size)?;
            take(bytes)?;
        }
        if left == 0 { Ok(()) } else { Err(wrong_size()) }
    }

    /// A whole file in memory. Refuses one over 1 GiB, whose size only its sender vouches for.
    pub fn content(&self, content: &Content) -> Result<Vec<u8>> {
        if content.size > 1 << 30 {
            return Err(ErrorKind::TooLarge.error("a file over 1 GiB cannot be held in memory"));
        }
        let mut whole = Vec::new();
        self.stream(content, |bytes| {
            whole.extend_from_slice(&bytes);
            Ok(())
        })?;
        Ok(whole)
    }

    /// Where an object was written: "here", "on laptop (a7k2)", or "on laptop (unsigned)" by its
    /// own word. Signatures are verified on the way into a store, and by fsck.
    pub(crate) fn whereabouts(
        &self,
        id: Id,
        author: &Author,
        here: Option<Machine>,
    ) -> Result<String> {
        if !self.store.contains(id) {
            return Ok("here".into());
        }
        Ok(
            match (self.store.require(id)?.frame.signature(), &author.machine) {
                (Some(signature), _) if Some(signature.machine) == here => "here".into(),
                (Some(signature), Some(name)) => format!(
                    "on {} ({})",
                    one_line(name, MAX_MACHINE_NAME),
                    signature.machine.suffix()
                ),
                (Some(signature), None) => format!("on {}", signature.machine.suffix()),
                (None, Some(name)) => format!("on {} (unsigned)", one_line(name, MAX_MACHINE_NAME)),
                (None, None) => "on an unknown machine".into(),
            },
        )
    }
}
