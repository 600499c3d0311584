//! What `| tail`, `| grep` and the like may have hidden from a runner's output.

use regex::RegexBuilder;

/// What could be seen of a step's output.
#[derive(Clone, Debug, Default)]
pub(super) struct Sight {
    /// Lines may be missing from the front.
    pub lost_start: bool,
    /// Lines may be missing from the end, or changed.
    pub lost_end: bool,
    /// Each pattern that lines had to match, or with `true`, had not to.
    greps: Vec<(regex::Regex, bool)>,
}

impl Sight {
    /// `lines` is how many came out.
    pub(super) fn through(filters: &[Vec<String>], lines: usize) -> Self {
        let mut sight = Self::default();
        for (at, filter) in filters.iter().enumerate() {
            let (program, args) = filter
                .split_first()
                .map_or(("", &[][..]), |(program, args)| (program.as_str(), args));
            let is_last = filters[at + 1..].iter().all(|later| {
                later
                    .first()
                    .is_some_and(|program| program == "tee" || program == "cat")
            });
            let cuts = || !is_last || line_limit(args).is_none_or(|limit| lines >= limit);
            match program {
                "tee" => {}
                "cat" if args.is_empty() => {}
                "tail" if line_limit(args).is_some() => sight.lost_start |= cuts(),
                "head" => sight.lost_end |= cuts(),
                "grep" | "egrep" | "rg" => match grep(args, program != "grep") {
                    Some(grep) => sight.greps.push(grep),
                    None => sight.lost_end = true,
                },
                _ => sight.lost_end = true,
            }
        }
        sight
    }

    pub(super) fn is_whole(&self) -> bool {
        !self.lost_start && !self.lost_end && self.greps.is_empty()
    }

    pub(super) fn is_grepped(&self) -> bool {
        !self.greps.is_empty()
    }

    pub(super) fn would_show(&self, line: &str) -> bool {
        self.greps
            .iter()
            .all(|(regex, inverted)| regex.is_match(line) != *inverted)
    }
}

fn line_limit(args: &[String]) -> Option<usize> {
    let number = match args {
        [] => "10",
        [flag, number] if flag == "-n" => number,
        [flag] => ["--lines=", "-n", "-"]
            .iter()
            .find_map(|prefix| flag.strip_prefix(prefix))?,
        _ => return None,
    };
    number.parse().ok().filter(|_| !number.starts_with('+'))
}

/// `None` for a grep that does more than choose whole lines.
fn grep(args: &[String], mut extended: bool) -> Option<(regex::Regex, bool)> {
    let mut patterns = Vec::new();
    let mut ignore_case = false;
    let mut inverted = false;
    let mut fixed = false;
    let mut args = args.iter();
    while let Some(arg) = args.next() {
        match arg.as_str() {
            "-e" => patterns.push(args.next()?),
            "-A" | "-B" | "-C" => drop(args.next()),
            "--line-buffered" | "--color=never" | "--" => {}
            flags if flags.starts_with('-') => {
                for flag in flags.chars().skip(1) {
                    match flag {
                        'E' | 'P' => extended = true,
                        'F' => fixed = true,
                        'i' => ignore_case = true,
                        'v' => inverted = true,
                        'a' | 'A' | 'B' | 'C' | '0'..='9' => {}
                        _ => return None,
                    }
                }
            }
            _ if patterns.is_empty() => patterns.push(arg),
            _ => return None,
        }
    }
    let mut sources = Vec::new();
    for pattern in patterns {
        sources.push(match (fixed, extended) {
            (true, _) => regex::escape(pattern),
            (_, true) => pattern.clone(),
            _ => from_basic(pattern),
        });
    }
    let regex = RegexBuilder::new(&sources.join("|"))
        .case_insensitive(ignore_case)
        .size_limit(1 << 20)
        .build();
    Some((regex.ok()?, inverted))
}

/// In a basic regular expression, these characters are special only after a backslash.
fn from_basic(pattern: &str) -> String {
    const SPECIAL: &str = "|(){}+?";
    let mut source = String::new();
    let mut characters = pattern.chars();
    while let Some(character) = characters.next() {
        if character == '\\' {
            let next = characters.next().unwrap_or('\\');
            if !SPECIAL.contains(next) {
                source.push('\\');
            }
            source.push(next);
        } else {
            if SPECIAL.contains(character) {
                source.push('\\');
            }
            source.push(character);
        }
    }
    source
}
