//! Parsing shell text at a cost that follows its length, and expanding its words.

use std::collections::BTreeMap;

use brush_parser::ast::CompoundList;
use brush_parser::word::{Parameter, ParameterExpr, WordPiece, WordPieceWithSource};
use brush_parser::{ParserOptions, Token};

use crate::evidence::runners::has;

const MAX_TEXT: usize = 64 << 10;
/// The parser backtracks, so its time doubles with each level.
const MAX_NESTING: usize = 5;
/// For what the parser recurses on without a bound of its own.
const MAX_RECURSION: usize = 200;
const MAX_VARIABLES: usize = 64;
/// A longer word or value is left as it was written.
const MAX_WORD: usize = 1024;

/// Stands for the absolute path of the repository's root.
pub(in crate::evidence) const ROOT: &str = "/<root>";

/// `None` if the text is not bash, or too involved to follow.
pub(super) fn parse(text: &str) -> Option<CompoundList> {
    let substitutions = ["$(", "${", "$["].map(|start| text.matches(start).count());
    if text.len() > MAX_TEXT || substitutions.iter().sum::<usize>() > MAX_RECURSION {
        return None;
    }
    let options = ParserOptions::default();
    let tokens = brush_parser::uncached_tokenize_str(text, &options.tokenizer_options()).ok()?;
    if !is_shallow(&tokens) || tokens.windows(2).any(is_huge_stream) {
        return None;
    }
    let program = brush_parser::parse_tokens(&tokens, &options).ok()?;
    let lists = program.complete_commands.into_iter();
    Some(CompoundList(lists.flat_map(|list| list.0).collect()))
}

/// The parser panics on a number that it cannot hold, as in `99999999999>log`.
fn is_huge_stream(pair: &[Token]) -> bool {
    has_huge_number(pair[0].to_str())
        && pair[0].to_str().bytes().all(|byte| byte.is_ascii_digit())
        && pair[1].to_str().starts_with(['<', '>'])
}

fn has_huge_number(word: &str) -> bool {
    let mut numbers = word.split(|c: char| !c.is_ascii_digit());
    numbers.any(|digits| digits.len() > 9)
}

fn is_shallow(tokens: &[Token]) -> bool {
    let mut blocks = 0usize;
    let mut brackets = 0usize;
    let mut recursion = 0;
    let mut in_test = false;
    let mut starts_command = true;
    for token in tokens {
        match token {
            Token::Operator(text, _) if text == "(" => brackets += 1,
            Token::Operator(text, _) if text == ")" => brackets = brackets.saturating_sub(1),
            Token::Operator(..) => recursion += usize::from(in_test),
            Token::Word(text, _) => match text.as_str() {
                "{" | "if" | "case" | "for" | "while" | "until" | "coproc" => blocks += 1,
                "}" | "fi" | "esac" | "done" if starts_command => blocks = blocks.saturating_sub(1),
                "!" => recursion += 1,
                "[[" => in_test = true,
                "]]" => in_test = false,
                _ => {}
            },
        }
        if blocks + brackets > MAX_NESTING || recursion > MAX_RECURSION {
            return false;
        }
        starts_command =
            matches!(token, Token::Operator(..)) || has("} fi esac done", token.to_str());
    }
    true
}

/// What `$NAME`, `$1` and `$0` stand for, as far as the text shows.
#[derive(Clone, Default)]
pub(super) struct Variables {
    values: BTreeMap<String, String>,
    pub arguments: Vec<String>,
    /// The folder of the script that is running, from the root.
    pub script_folder: Option<String>,
}

impl Variables {
    pub(super) fn get(&self, name: &str) -> Option<&String> {
        self.values.get(name)
    }

    pub(super) fn set(&mut self, name: &str, value: &str) {
        if self.values.len() < MAX_VARIABLES || self.values.contains_key(name) {
            self.values.insert(name.into(), value.into());
        }
    }

    /// Forgets each value that a branch, which may or may not have run, has changed.
    pub(super) fn keep_agreeing(&mut self, branch: &Self) {
        for (name, value) in &branch.values {
            if self.values.get(name) != Some(value) {
                self.set(name, &format!("${name}"));
            }
        }
    }

    /// The words that `raw` becomes. What cannot be known keeps its `$`.
    pub(super) fn words(&self, raw: &str) -> Vec<String> {
        if has(r#""$@" $@ "${@}" ${@} $*"#, raw) {
            return self.arguments.clone();
        }
        let word = self.word(raw);
        if raw.starts_with('$') && !word.contains('$') && !raw.contains(['"', '\'']) {
            return word.split_whitespace().map(Into::into).collect();
        }
        vec![word]
    }

    pub(super) fn word(&self, raw: &str) -> String {
        if !raw.contains(['$', '\\', '"', '\'']) {
            return raw.into();
        }
        let is_simple = raw.len() <= MAX_WORD && raw.matches(['$', '`']).count() <= 4;
        let is_nested = raw.contains('$') && raw.matches(['(', '{', '[']).count() > MAX_NESTING;
        let may_overflow = raw.contains(['$', '~']) && has_huge_number(raw);
        if !is_simple || is_nested || may_overflow || raw.contains("<<") {
            return raw.into();
        }
        match brush_parser::word::parse(raw, &ParserOptions::default()) {
            Ok(pieces) => Some(self.join(raw, &pieces)).filter(|word| word.len() <= MAX_WORD),
            Err(_) => None,
        }
        .unwrap_or_else(|| raw.into())
    }

    fn join(&self, raw: &str, pieces: &[WordPieceWithSource]) -> String {
        let mut word = String::new();
        for piece in pieces {
            let known = match &piece.piece {
                WordPiece::Text(text) | WordPiece::SingleQuotedText(text) => Some(text.clone()),
                WordPiece::EscapeSequence(text) => text.get(1..).map(Into::into),
                WordPiece::DoubleQuotedSequence(inner) => Some(self.join(raw, inner)),
                WordPiece::ParameterExpansion(expression) => self.parameter(expression),
                WordPiece::CommandSubstitution(command) => self.folder_printed_by(command),
                _ => None,
            };
            let written = raw.get(piece.start_index..piece.end_index);
            word.push_str(known.as_deref().or(written).unwrap_or("$"));
        }
        word
    }

    fn parameter(&self, expression: &ParameterExpr) -> Option<String> {
        let value = |parameter: &Parameter| match parameter {
            Parameter::Named(name) => self.values.get(name).cloned(),
            Parameter::Positional(n) => self.arguments.get(n.checked_sub(1)? as usize).cloned(),
            _ => None,
        };
        match expression {
            ParameterExpr::Parameter { parameter, .. } => value(parameter),
            ParameterExpr::UseDefaultValues {
                parameter,
                default_value,
                ..
            } => {
                value(parameter).or_else(|| Some(self.word(default_value.as_deref().unwrap_or(""))))
            }
            _ => None,
        }
    }

    /// The usual ways in which a script finds its own folder, or the root.
    fn folder_printed_by(&self, command: &str) -> Option<String> {
        let command = command.trim();
        if command == "git rev-parse --show-toplevel" {
            return Some(ROOT.into());
        }
        if let Some(path) = command.strip_prefix("dirname ") {
            let is_script = path.contains("$0") || path.contains("BASH_SOURCE");
            let folder = self.script_folder.as_ref().filter(|_| is_script)?;
            return Some(format!("{ROOT}/{folder}"));
        }
        let (place, _) = command.strip_prefix("cd ")?.split_once(" && pwd")?;
        Some(self.word(place.trim_start_matches("-- "))).filter(|place| place.starts_with(ROOT))
    }
}
