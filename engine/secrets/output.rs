//! Keeping the head and tail of a command's output in constant memory.

use super::{REACH, Secrets};
use crate::text::plain;

/// How much of a command's output is recorded.
const LIMIT: usize = 64 << 10;
/// How much of longer output is, beside the mark of the cut.
const KEPT: usize = LIMIT - 128;
/// Each end is held with room to spare, so that a secret across the cut is seen whole.
const HELD: usize = KEPT / 2 + 2 * REACH;

/// A command's output as it arrives. Only its two ends are held.
#[derive(Default)]
pub struct OutputBuffer {
    head: Vec<u8>,
    tail: Vec<u8>,
    total: u64,
    /// Someone else had already cut a part out.
    pub has_gap: bool,
}

/// Output with escapes and secrets taken out.
pub(crate) struct Recorded {
    pub text: String,
    pub cut: bool,
}

impl OutputBuffer {
    /// Adds the next bytes.
    pub fn push(&mut self, bytes: &[u8]) {
        self.total += bytes.len() as u64;
        let (front, rest) = bytes.split_at(bytes.len().min(HELD - self.head.len()));
        self.head.extend_from_slice(front);
        if rest.len() >= HELD {
            self.tail.clear();
        } else if self.tail.len() >= 4 * HELD {
            self.tail.drain(..self.tail.len() - HELD);
        }
        self.tail
            .extend_from_slice(&rest[rest.len().saturating_sub(HELD)..]);
    }

    /// Holds output that is already complete.
    pub fn of(text: &str) -> Self {
        let mut buffer = Self::default();
        buffer.push(text.as_bytes());
        buffer
    }

    /// All that is held, with nothing taken out yet.
    pub(super) fn held(&self) -> String {
        String::from_utf8_lossy(&[self.head.as_slice(), &self.tail].concat()).into_owned()
    }

    pub(crate) fn record(&self, secrets: &Secrets) -> Recorded {
        let readable = |bytes: &[u8]| plain(&String::from_utf8_lossy(bytes));
        let (head, tail) = if self.total == (self.head.len() + self.tail.len()) as u64 {
            let whole = secrets.redact(&plain(&self.held()));
            if whole.len() <= LIMIT {
                return Recorded {
                    text: whole,
                    cut: self.has_gap,
                };
            }
            (whole.clone(), whole)
        } else {
            let head = readable(&self.head);
            let tail = readable(&self.tail);
            // The margins are measured before escapes are taken out, which may leave very little.
            let head_end = head.floor_char_boundary(readable(&self.head[..HELD - REACH]).len());
            let tail_start =
                tail.ceil_char_boundary(readable(&self.tail[..REACH]).len().min(tail.len()));
            (
                secrets.redact_part(&head, 0..head_end),
                secrets.redact_part(&tail, tail_start..tail.len()),
            )
        };
        let head = &head[..head.floor_char_boundary(KEPT / 2)];
        let tail = &tail[tail.ceil_char_boundary(tail.len().saturating_sub(KEPT / 2))..];
        Recorded {
            text: format!(
                "{head}\n[… cut: the output was {} bytes …]\n{tail}",
                self.total
            ),
            cut: true,
        }
    }
}
