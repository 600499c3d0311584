//! Splitting names and values into words, and telling a word from a run of random letters.

/// For each letter, those that commonly follow it: the 290 pairs that make up 98% of the pairs in
/// the identifiers and prose of web projects. Of random pairs, 43% are among them.
const FOLLOWERS: [&str; 26] = [
    "bcdfgiklmnprstuvwxy",
    "aeilorsu",
    "acehiklorstuy",
    "adeilorsu",
    "abcdefghilmnopqrstvwxy",
    "aefilortuy",
    "aeghilnorstu",
    "aeiortu",
    "abcdefgklmnoprstvxz",
    "eos",
    "eis",
    "acdefilopstuy",
    "abeimopsu",
    "acdefgiklnopstuvy",
    "abcdefgiklmnoprstuvwx",
    "adehiloprstuy",
    "u",
    "abcdefgiklmnoprstuvy",
    "acefhiklmnopstuwy",
    "acehilmoprstuwy",
    "abcdegilmnprst",
    "aeio",
    "aehinors",
    "ceipt",
    "eimnps",
    "ae",
];

/// The runs of letters, split where the case shows a new word: `myAPIKey_2` is `my`, `API`, `Key`.
pub(super) fn words(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut rest = text;
    std::iter::from_fn(move || {
        rest = &rest[rest.iter().position(u8::is_ascii_alphabetic)?..];
        let capitals = rest.iter().take_while(|b| b.is_ascii_uppercase()).count();
        let small = rest[capitals..]
            .iter()
            .take_while(|b| b.is_ascii_lowercase())
            .count();
        let length = match (capitals, small) {
            (2.., 1..) => capitals - 1,
            _ => capitals + small,
        };
        let (word, after) = rest.split_at(length);
        rest = after;
        Some(word)
    })
}

/// How many neighbouring letters of a word seldom stand together in a language.
pub(super) fn rare_pairs(word: &[u8]) -> usize {
    let is_rare = |pair: &&[u8]| {
        let followers = FOLLOWERS[usize::from(pair[0].to_ascii_lowercase() - b'a')];
        !followers.as_bytes().contains(&pair[1].to_ascii_lowercase())
    };
    word.windows(2).filter(is_rare).count()
}

/// Whether one of [`words`] reads as language.
pub(super) fn is_pronounceable(word: &[u8]) -> bool {
    word.len() >= 3 && rare_pairs(word) <= word.len() / 5
}

/// Whether `word` is in a list that spaces separate, in any letter case.
pub(super) fn is_among(word: &[u8], list: &str) -> bool {
    list.as_bytes()
        .split(|byte| *byte == b' ')
        .any(|listed| word.eq_ignore_ascii_case(listed))
}

/// Whether `word` ends in one of a list that spaces separate, as `PGPASSWORD` does in `password`.
pub(super) fn ends_among(word: &[u8], list: &str) -> bool {
    list.as_bytes().split(|byte| *byte == b' ').any(|ending| {
        word.len()
            .checked_sub(ending.len())
            .is_some_and(|at| word[at..].eq_ignore_ascii_case(ending))
    })
}
