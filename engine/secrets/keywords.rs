//! Finding the rules' keywords, in any letter case.
//!
//! Every byte of every file passes through here. An automaton must finish one byte before it can look
//! up the next; a table of each keyword's first three letters has no such wait, and nothing to build.

use std::ops::Range;

/// Few enough for the table to stay in the fastest cache.
const BITS: u32 = 14;

pub(super) struct Keywords {
    /// The slot, the number and the text of each, sorted.
    words: Vec<(usize, usize, &'static [u8])>,
    /// For each slot, one more than the place of its first word; or zero.
    table: Box<[u8; 1 << BITS]>,
}

/// Of the lowest three bytes, in any letter case. The factor ends in a zero byte, which drops the fourth.
#[inline]
fn slot(bytes: u32) -> usize {
    ((bytes | 0x20_2020).wrapping_mul(0x3779_b100) >> (32 - BITS)) as usize
}

fn slot_of(text: &[u8]) -> usize {
    slot(
        text.iter()
            .take(3)
            .rev()
            .fold(0, |bytes, byte| bytes << 8 | u32::from(*byte)),
    )
}

impl Keywords {
    /// Each word has at least three bytes.
    pub(super) fn new(words: impl Iterator<Item = &'static str>) -> Self {
        let mut words: Vec<_> = words
            .map(str::as_bytes)
            .enumerate()
            .map(|(number, word)| (slot_of(word), number, word))
            .collect();
        words.sort_unstable();
        let mut table = Box::new([0; 1 << BITS]);
        for (place, (slot, ..)) in words.iter().enumerate().rev() {
            table[*slot] = u8::try_from(place + 1).expect("the keywords are few");
        }
        Self { words, table }
    }

    /// Calls `found` with the number and the place of each keyword, from left to right.
    pub(super) fn search(&self, text: &[u8], mut found: impl FnMut(usize, Range<usize>)) {
        let mut at = 0;
        while at < text.len() {
            at += self.skip(&text[at..]);
            let slot = slot_of(&text[at..]);
            let first = usize::from(self.table[slot])
                .checked_sub(1)
                .unwrap_or(self.words.len());
            for (_, number, word) in self.words[first..].iter().take_while(|word| word.0 == slot) {
                let place = at..at + word.len();
                if text
                    .get(place.clone())
                    .is_some_and(|here| here.eq_ignore_ascii_case(word))
                {
                    found(*number, place);
                }
            }
            at += 1;
        }
    }

    /// How many bytes begin no keyword. It passes over four at a time, from one load and with one branch.
    fn skip(&self, text: &[u8]) -> usize {
        let mut rest = text;
        while let Some(eight) = rest.first_chunk() {
            let bytes = u64::from_le_bytes(*eight);
            let [a, b, c, d] =
                [0, 8, 16, 24].map(|shift| self.table[slot((bytes >> shift) as u32)]);
            if a | b | c | d != 0 {
                return text.len() - rest.len()
                    + u32::from_le_bytes([a, b, c, d]).trailing_zeros() as usize / 8;
            }
            rest = &rest[4..];
        }
        text.len() - rest.len()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_finds_what_a_plain_search_finds() {
        const WORDS: [&str; 5] = ["ab_", "ab_ba", "_ab", "bbb", "a-ab"];
        let keywords = Keywords::new(WORDS.into_iter());
        let mut total = 0;
        for seed in 0..crate::fuzz_rounds(200) {
            let mut rng = fastrand::Rng::with_seed(seed);
            // 0x7f and 0x0d differ from `_` and `-` only in the bit that letter case does.
            let text: Vec<u8> = (0..rng.usize(..200))
                .map(|_| b"abAB_-\x7f\r"[rng.usize(..8)])
                .collect();
            let mut found = Vec::new();
            keywords.search(&text, |number, place| found.push((place.start, number)));
            let lower = text.to_ascii_lowercase();
            let everywhere =
                (0..text.len()).flat_map(|at| (0..WORDS.len()).map(move |number| (at, number)));
            let expected: Vec<_> = everywhere
                .filter(|(at, number)| lower[*at..].starts_with(WORDS[*number].as_bytes()))
                .collect();
            assert_eq!(found, expected, "seed {seed}");
            total += found.len();
        }
        assert!(total > 100);
    }
}
