//! Finding the rules' keywords, in any letter case.
//!
//! Every byte of every file passes through here. An automaton must finish one byte before it can look
//! up the next; a table of each keyword's first three letters has no such wait, and nothing to build.

use std::ops::Range;

pub(super) struct Keywords {
    /// The slot, the number and the text of each, sorted.
    words: Vec<(u16, usize, &'static [u8])>,
    /// For each slot, one more than the place of its first word; or zero.
    table: Box<[u8; 1 << 16]>,
}

fn slot(&[a, b, c]: &[u8; 3]) -> u16 {
    let folded = u32::from_le_bytes([a, b, c, 0]) | 0x20_2020;
    (folded.wrapping_mul(0x9e37_79b1) >> 16) as u16
}

impl Keywords {
    pub(super) fn new(words: impl Iterator<Item = &'static str>) -> Self {
        let slot_of = |word: &[u8]| slot(word.first_chunk().expect("a keyword has at least three bytes"));
        let mut words: Vec<_> = words
            .map(str::as_bytes)
            .enumerate()
            .map(|(number, word)| (slot_of(word), number, word))
            .collect();
        words.sort_unstable();
        let mut table = Box::new([0; 1 << 16]);
        for (place, (slot, ..)) in words.iter().enumerate().rev() {
            table[usize::from(*slot)] = u8::try_from(place + 1).expect("the keywords are few");
        }
        Self { words, table }
    }

    /// Calls `found` with the number and the place of each keyword, from left to right.
    pub(super) fn search(&self, text: &[u8], mut found: impl FnMut(usize, Range<usize>)) {
        for (at, start) in text.array_windows().enumerate() {
            let slot = slot(start);
            let Some(first) = self.table[usize::from(slot)].checked_sub(1) else { continue };
            for (_, number, word) in self.words[first.into()..].iter().take_while(|word| word.0 == slot) {
                let place = at..at + word.len();
                if text.get(place.clone()).is_some_and(|here| here.eq_ignore_ascii_case(word)) {
                    found(*number, place);
                }
            }
        }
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
            let text: Vec<u8> = (0..rng.usize(..200)).map(|_| b"abAB_-\x7f\r"[rng.usize(..8)]).collect();
            let mut found = Vec::new();
            keywords.search(&text, |number, place| found.push((place.start, number)));
            let lower = text.to_ascii_lowercase();
            let everywhere = (0..text.len()).flat_map(|at| (0..WORDS.len()).map(move |number| (at, number)));
            let expected: Vec<_> = everywhere
                .filter(|(at, number)| lower[*at..].starts_with(WORDS[*number].as_bytes()))
                .collect();
            assert_eq!(found, expected, "seed {seed}");
            total += found.len();
        }
        assert!(total > 100);
    }
}
