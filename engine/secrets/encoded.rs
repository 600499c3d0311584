//! Text in base64: finding it, and reading it.

use std::ops::Range;

use base64::Engine as _;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};

use super::rules::run_of;

/// Every run of twice this length covers one whole block, so only blocks need testing.
const BLOCK: usize = 16;

const LENIENT: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new()
        .with_decode_allow_trailing_bits(true)
        .with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

pub(super) fn is_base64(byte: u8) -> bool {
    is_digit(byte) || byte == b'='
}

fn is_digit(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'+' || byte == b'/'
}

/// Whether all its bytes are ASCII from `+` up, so no spaces, quotes or line breaks. This rules out
/// nearly every block of a file with one addition.
fn is_dense(block: [u8; BLOCK]) -> bool {
    const TOPS: u128 = u128::from_ne_bytes([0x80; BLOCK]);
    const LIFT: u128 = u128::from_ne_bytes([0x80 - b'+'; BLOCK]);
    let bytes = u128::from_ne_bytes(block);
    bytes.wrapping_add(LIFT) & !bytes & TOPS == TOPS
}

/// The bytes that either alphabet of base64 spells, whatever line breaks and padding are among it.
pub(super) fn decoded(text: &[u8]) -> Option<Vec<u8>> {
    let mut digits = Vec::with_capacity(text.len());
    for byte in text {
        match byte {
            b'\r' | b'\n' | b'=' => {}
            b'-' => digits.push(b'+'),
            b'_' => digits.push(b'/'),
            _ => digits.push(*byte),
        }
    }
    // Text that was cut may end in a digit that spells no byte.
    if digits.len() % 4 == 1 {
        digits.pop();
    }
    LENIENT.decode(digits).ok()
}

/// What `value` spells, if it is the base64 of readable text.
pub(super) fn decoded_text(value: &[u8]) -> Option<Vec<u8>> {
    if value.len() < 12 || !value.len().is_multiple_of(4) {
        return None;
    }
    let mut text = decoded(value).filter(|bytes| is_readable(bytes))?;
    text.truncate(text.trim_ascii_end().len());
    Some(text)
}

fn is_readable(bytes: &[u8]) -> bool {
    bytes
        .iter()
        .all(|byte| byte.is_ascii_graphic() || byte.is_ascii_whitespace())
}

/// Calls `found` with the place and the content of each long stretch of base64 that begins as text.
pub(super) fn search(text: &[u8], mut found: impl FnMut(Range<usize>, &[u8])) {
    let mut covered = 0;
    for (number, block) in text.as_chunks::<BLOCK>().0.iter().enumerate() {
        let at = number * BLOCK;
        if !is_dense(*block) || at < covered || !block.iter().all(|byte| is_digit(*byte)) {
            continue;
        }
        let before = text[covered..at].iter().rev();
        let start = at - before.take_while(|byte| is_digit(**byte)).count();
        let first_line = start..run_of(text, at, is_digit).end;
        covered = first_line.end;
        if first_line.len() < 2 * BLOCK
            || !decoded(&text[start..start + 24]).is_some_and(|bytes| is_readable(&bytes))
        {
            continue;
        }
        covered = end_of_lines(text, first_line);
        if let Some(content) = decoded(&text[start..covered]) {
            found(start..covered, &content);
        }
    }
}

/// Encoders wrap their output, so a full line goes on in the next.
fn end_of_lines(text: &[u8], mut line: Range<usize>) -> usize {
    while matches!(line.len(), 60 | 64 | 76) {
        let line_break = run_of(text, line.end, |byte| b"\r\n".contains(&byte));
        let next = run_of(text, line_break.end, is_digit);
        if line_break.is_empty() || next.is_empty() {
            break;
        }
        line = next;
    }
    run_of(text, line.end, |byte| byte == b'=').end
}
