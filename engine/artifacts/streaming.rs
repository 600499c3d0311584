//! Storing a file of any size in one pass and in constant memory. One thread reads, cuts, sums and
//! searches a block while another compresses and writes the block before.

use std::fs::File;
use std::io::Read as _;
use std::path::Path;
use std::sync::mpsc::sync_channel;

use rayon::prelude::*;
use sha2::{Digest as _, Sha256};

use crate::error::{AtPath as _, Error, ErrorKind, Remedy, Result};
use crate::object::{Content, RepoPath};
use crate::secrets::{REACH, Secrets};
use crate::store::{Writer, chunks_of};

const BLOCK: usize = 4 << 20;
/// What one thread searches at a time.
const WINDOW: usize = 1 << 20;

/// Bytes that were searched for secrets, and where each of their chunks begins and ends.
struct Block {
    bytes: Vec<u8>,
    cuts: Vec<usize>,
}

pub(super) fn refuse_secret(path: &Path, what: &str) -> Error {
    let error = ErrorKind::Secret.error(format!("{} holds a secret ({what})", path.display()));
    error.with_remedy(Remedy::AllowSecret)
}

/// Returns the file's content and its SHA-256.
pub(super) fn store_file(
    writer: &mut Writer,
    path: &Path,
    size: u64,
    secrets: Option<&Secrets>,
) -> Result<(Content, String)> {
    let mut content = Content::default();
    let mut store = |Block { bytes, cuts }| {
        let chunks: Vec<_> = cuts
            .array_windows()
            .map(|[start, end]| &bytes[*start..*end])
            .collect();
        content.size += chunks.iter().map(|chunk| chunk.len() as u64).sum::<u64>();
        content.chunks.extend(
            writer
                .add_chunks(&chunks)
                .map_err(|error| error.about(path.display()))?,
        );
        Ok(())
    };
    let sha256 = if size <= BLOCK as u64 {
        read_blocks(path, size, secrets, store)?
    } else {
        std::thread::scope(|scope| {
            let (sender, blocks) = sync_channel(1);
            let send = move |block| {
                sender
                    .send(block)
                    .map_err(|_| ErrorKind::Io.error("storing stopped"))
            };
            let reader = scope.spawn(move || read_blocks(path, size, secrets, send));
            blocks.into_iter().try_for_each(&mut store)?;
            crate::joined(reader)
        })?
    };
    Ok((content, sha256))
}

fn read_blocks(
    path: &Path,
    size: u64,
    secrets: Option<&Secrets>,
    mut take: impl FnMut(Block) -> Result<()>,
) -> Result<String> {
    let mut file = File::open(path).at(path)?.take(size);
    let name = RepoPath::new(path.file_name().unwrap_or_default().as_encoded_bytes());
    let mut sha256 = Sha256::new();
    // A block begins with the end of the last one: bytes that were handed over and are kept for a secret
    // that straddles the cut, then bytes that were not.
    let mut carried = Vec::new();
    let mut handed_over = 0;
    loop {
        let fresh = carried.len();
        let mut bytes = carried;
        bytes.reserve_exact(file.limit().min(BLOCK as u64) as usize);
        let at_end = file
            .by_ref()
            .take(BLOCK as u64)
            .read_to_end(&mut bytes)
            .at(path)?
            < BLOCK;
        let search = |secrets: &Secrets| {
            let starts = (fresh..bytes.len()).into_par_iter().step_by(WINDOW);
            starts.find_map_any(|start| {
                secrets.first_in(
                    &name,
                    &bytes[start.saturating_sub(REACH)..bytes.len().min(start + WINDOW)],
                )
            })
        };
        let (mut chunks, ((), secret)) = rayon::join(
            || chunks_of(&bytes[handed_over..]),
            || {
                rayon::join(
                    || sha256.update(&bytes[fresh..]),
                    || secrets.and_then(search),
                )
            },
        );
        if let Some(secret) = secret {
            return Err(refuse_secret(path, secret));
        }
        // The last chunk ends where the block does, not where the content says.
        chunks.truncate(chunks.len() - usize::from(!at_end));
        let mut cuts = vec![handed_over];
        let mut end = handed_over;
        for chunk in chunks {
            end += chunk.len();
            cuts.push(end);
        }
        handed_over = end.min(REACH);
        carried = bytes[end - handed_over..].to_vec();
        take(Block { bytes, cuts })?;
        if at_end {
            return Ok(hex::encode(sha256.finalize()));
        }
    }
}
