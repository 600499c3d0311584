//! One object as a pack holds it: a flag, perhaps a signature, and a zstd frame.

use std::cell::RefCell;

use bytes::Bytes;
use zstd::bulk::{Compressor, Decompressor};

use crate::error::{ErrorKind, Result, damaged};
use crate::object::{Id, Machine, Signature};

const MAX_OBJECT: usize = 64 << 20;
/// Leaves room in a pack for the index.
const MAX_FRAME: usize = 15 << 20;
const LEVEL: i32 = 3;

thread_local! {
    // Setting up a context costs more than a small object does.
    static COMPRESSOR: RefCell<Compressor<'static>> = RefCell::default();
    static DECOMPRESSOR: RefCell<Decompressor<'static>> = RefCell::default();
}

#[derive(Clone)]
pub(crate) struct Frame(pub(super) Bytes);

impl Frame {
    pub(crate) fn new(object: &[u8], signature: Option<Signature>) -> Result<Self> {
        let compressed = COMPRESSOR
            .with_borrow_mut(|zstd| {
                zstd.set_compression_level(LEVEL)
                    .and_then(|()| zstd.compress(object))
            })
            .map_err(|cause| {
                ErrorKind::Io
                    .error(format!("cannot compress: {cause}"))
                    .caused_by(cause)
            })?;
        if object.len() > MAX_OBJECT || compressed.len() > MAX_FRAME {
            let error = ErrorKind::TooLarge.error("the list of files is too large for one object");
            return Err(error.with_hint("Ignore or archive the largest folders, then try again."));
        }
        let parts: &[&[u8]] = match &signature {
            Some(signature) => &[&[1], &signature.machine.0, &signature.bytes, &compressed],
            None => &[&[0], &compressed],
        };
        Ok(Self(parts.concat().into()))
    }

    fn split(&self) -> Option<(Option<Signature>, &[u8])> {
        match self.0.split_first()? {
            (0, compressed) => Some((None, compressed)),
            (1, rest) => {
                let (machine, rest) = rest.split_first_chunk()?;
                let (bytes, compressed) = rest.split_first_chunk()?;
                Some((
                    Some(Signature {
                        machine: Machine(*machine),
                        bytes: *bytes,
                    }),
                    compressed,
                ))
            }
            _ => None,
        }
    }

    pub(crate) fn signature(&self) -> Option<Signature> {
        self.split()?.0
    }

    /// The object's bytes, if they are the ones that `id` names.
    pub(crate) fn open(&self, id: Id) -> Result<Bytes> {
        let decompress = || {
            let (_, compressed) = self.split()?;
            let size = zstd::zstd_safe::get_frame_content_size(compressed).ok()??;
            let size = usize::try_from(size)
                .ok()
                .filter(|size| *size <= MAX_OBJECT)?;
            DECOMPRESSOR
                .with_borrow_mut(|zstd| zstd.decompress(compressed, size))
                .ok()
        };
        let object = decompress().filter(|object| Id::of(object) == id);
        object
            .map(Bytes::from)
            .ok_or_else(|| damaged(format!("object {} does not match its id", id.short())))
    }

    pub(crate) fn check_signature(&self, id: Id) -> Result<()> {
        match self.signature() {
            Some(signature) if !signature.is_valid_for(id) => Err(damaged(format!(
                "object {} has a bad signature",
                id.short()
            ))),
            _ => Ok(()),
        }
    }
}
