//! Seeded fuzzing of the parsers. `tests/verdicts` has the table of right answers.

use fastrand::Rng;

use super::prose::sentences;
use super::statements::{Meaning, clauses};
use super::summaries::SUMMARIES;
use super::*;
use crate::fuzz_rounds;

fn jumble(rng: &mut Rng, pieces: &str, most: usize) -> String {
    let pieces: Vec<_> = pieces.split('¦').collect();
    (0..rng.usize(..most))
        .map(|_| pieces[rng.usize(..pieces.len())])
        .collect()
}

#[test]
fn a_hedged_sentence_never_asserts_anything() {
    for seed in 0..fuzz_rounds(1500) {
        let text = jumble(
            &mut Rng::with_seed(seed),
            "all ¦tests ¦pass¦ and ¦, ¦ (¦)¦`¦cargo test¦ ¦42 ¦no ¦é¦. ¦\n¦- ¦type ¦fails¦:¦\"¦3/3 ¦test_a ",
            12,
        );
        for sentence in sentences(&text) {
            clauses(&sentence);
            assert!(
                clauses(&format!("Hopefully {sentence}"))
                    .iter()
                    .all(|clause| clause.meaning == Meaning::Nothing),
                "{text:?}"
            );
        }
    }
}

#[test]
fn no_line_that_ends_in_or_true_can_prove_a_claim() {
    let pieces = "cargo test¦pytest¦ ¦ && ¦ | ¦; ¦(¦)¦{ ¦ }¦'¦\"¦$(¦bash -c ¦env ¦timeout ¦-n¦cd ¦é¦ 2>&1¦>¦ &¦\n¦tail¦if ¦!¦=¦`¦$((¦${";
    for seed in 0..fuzz_rounds(1500) {
        let mut rng = Rng::with_seed(seed);
        shape_of(&jumble(&mut rng, pieces, 14), &[]);
        let line = format!(
            "( {} ) || true",
            jumble(
                &mut rng,
                "pytest ¦./check ¦&& make ¦| tail ¦; ls x ¦|| false ",
                5
            )
        );
        assert!(
            examine::required_by(&line, "/repo".as_ref(), "", &[]).is_err(),
            "{line}"
        );
    }
    for hostile in [
        "(".repeat(5000),
        "$(".repeat(5000),
        "if ".repeat(5000),
        "a | ".repeat(3000),
        "<<".repeat(50),
    ] {
        assert!(!shape_of(&hostile, &[]).has_check);
    }
}

#[test]
fn summaries_read_any_output_within_their_bounds() {
    let pieces = "test result: ok. ¦99999999999999999999 ¦4294967295 ¦passed¦ failed¦; ¦, ¦ in 0.1s¦\n¦Tests: ¦# pass ¦Ran ¦OK¦ (¦)¦=¦é¦FAIL\t¦--- FAIL: x¦\r";
    let output: String = (0..fuzz_rounds(3000))
        .map(|seed| jumble(&mut Rng::with_seed(seed), pieces, 9) + "\n")
        .collect();
    for summary in SUMMARIES {
        let reading = summary.read(&output);
        assert!(
            reading.failing.len() <= 400 && reading.failure_lines.len() <= 3,
            "{}",
            summary.name
        );
        assert_eq!(summary.read("").passes, 0, "{}", summary.name);
    }
}
