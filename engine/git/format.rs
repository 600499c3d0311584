//! How a repository says that it is stored. That decides what is read in process, and what by git.

use bstr::ByteSlice as _;

use crate::object::Oid;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Format {
    pub hash: gix_hash::Kind,
    /// As opposed to a reftable.
    pub has_ref_files: bool,
    /// As opposed to a partial clone, where git fetches what is missing.
    pub has_all_objects: bool,
}

impl Format {
    pub(super) fn declared_in(config: &gix_config::File) -> Self {
        let is = |key, value: &str| {
            config
                .string(key)
                .map(|found| found.as_bytes() == value.as_bytes())
        };
        let mut remotes = config.sections_by_name("remote").into_iter().flatten();
        Self {
            hash: match is("extensions.objectFormat", "sha256") {
                Some(true) => gix_hash::Kind::Sha256,
                _ => gix_hash::Kind::Sha1,
            },
            has_ref_files: is("extensions.refStorage", "files") != Some(false),
            has_all_objects: config.string("extensions.partialClone").is_none()
                && remotes.all(|remote| !remote.contains_value_name("promisor")),
        }
    }
}

impl From<&gix_hash::oid> for Oid {
    fn from(id: &gix_hash::oid) -> Self {
        Self::from_bytes(id.as_bytes()).expect("gix knows the same two lengths of id")
    }
}

impl From<Oid> for gix_hash::ObjectId {
    fn from(oid: Oid) -> Self {
        Self::from_bytes_or_panic(oid.as_bytes())
    }
}
