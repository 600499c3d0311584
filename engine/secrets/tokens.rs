//! Tokens that their providers give a recognisable prefix, alphabet and length.

use std::ops::RangeInclusive;

use super::{Caution, Hit, REACH};

pub(super) struct Token {
    pub prefix: &'static str,
    name: &'static str,
    /// What the rest may hold besides letters and digits.
    punctuation: &'static str,
    length: RangeInclusive<usize>,
}

const fn token(
    name: &'static str,
    prefix: &'static str,
    punctuation: &'static str,
    length: RangeInclusive<usize>,
) -> Token {
    Token {
        prefix,
        name,
        punctuation,
        length,
    }
}

pub(super) static TOKENS: [Token; 46] = [
    token("AWS access key", "AKIA", "", 16..=16),
    token("AWS access key", "ASIA", "", 16..=16),
    token("GitHub token", "ghp_", "", 30..=255),
    token("GitHub token", "gho_", "", 30..=255),
    token("GitHub token", "ghu_", "", 30..=255),
    token("GitHub token", "ghs_", "", 30..=255),
    token("GitHub token", "ghr_", "", 30..=255),
    token("GitHub token", "github_pat_", "_", 40..=255),
    token("GitLab token", "glpat-", "_-.", 20..=400),
    token("GitLab token", "gldt-", "_-", 20..=400),
    token("GitLab token", "glrt-", "_-.", 20..=400),
    token("GitLab token", "glptt-", "_-", 20..=400),
    token("Anthropic key", "sk-ant-", "_-", 24..=400),
    token("OpenAI key", "sk-proj-", "_-", 24..=400),
    token("OpenAI key", "sk-svcacct-", "_-", 24..=400),
    token("OpenAI key", "sk-admin-", "_-", 24..=400),
    token("OpenRouter key", "sk-or-v1-", "", 32..=128),
    token("OpenAI key", "sk-", "", 32..=128),
    token("Google API key", "AIza", "_-", 35..=35),
    token("Google OAuth secret", "GOCSPX-", "_-", 24..=64),
    token("Google OAuth token", "ya29.", "_-.", 30..=2048),
    token("Slack token", "xoxb-", "-", 20..=255),
    token("Slack token", "xoxp-", "-", 20..=255),
    token("Slack token", "xoxa-", "-", 20..=255),
    token("Slack token", "xoxe-", "-", 20..=400),
    token("Slack token", "xapp-", "-", 20..=255),
    token("Slack webhook", "hooks.slack.com/services/", "/", 36..=128),
    token("Stripe key", "sk_live_", "", 16..=255),
    token("Stripe key", "sk_test_", "", 16..=255),
    token("Stripe key", "rk_live_", "", 16..=255),
    token("Stripe webhook secret", "whsec_", "+/", 24..=255),
    token("npm token", "npm_", "", 36..=64),
    token("PyPI token", "pypi-AgE", "_-", 30..=2048),
    token("Hugging Face token", "hf_", "", 30..=64),
    token("SendGrid key", "SG.", "_-.", 66..=66),
    token("DigitalOcean token", "dop_v1_", "", 64..=64),
    token("Docker token", "dckr_pat_", "_-", 24..=64),
    token("Groq key", "gsk_", "", 48..=64),
    token("xAI key", "xai-", "", 64..=128),
    token("Shopify token", "shpat_", "", 32..=32),
    token("Vault token", "hvs.", "_-", 24..=400),
    token("RubyGems key", "rubygems_", "", 48..=48),
    token("age key", "AGE-SECRET-KEY-1", "", 58..=58),
    token("Nests key", "nests-key-1-", "", 64..=64),
    token("Nests token", "nests_", "", 64..=64),
    token("JWT", "eyJ", "_-.", 30..=REACH),
];

impl Token {
    pub(super) fn read(&self, text: &[u8], at: usize, caution: Caution) -> Option<Hit> {
        let rest = text[at..].strip_prefix(self.prefix.as_bytes())?;
        // Inside a longer word, such as base64 data, a short prefix turns up by chance.
        let follows_escape = matches!(text[..at], [.., b'\\', _] | [.., b'%', _, _]);
        let inside_word =
            text[..at].last().is_some_and(u8::is_ascii_alphanumeric) && !follows_escape;
        if inside_word
            && !(self.prefix.len() >= 4
                && self.prefix.ends_with(['_', '-'])
                && caution == Caution::Text)
        {
            return None;
        }
        // A JWT may be long, so its header is looked at before all of it is read.
        if self.prefix == "eyJ" && !matches!(memchr::memchr(b'.', rest), Some(8..)) {
            return None;
        }
        let fits =
            |byte: &&u8| byte.is_ascii_alphanumeric() || self.punctuation.as_bytes().contains(byte);
        // A little past the longest, for the dots that may end a sentence.
        let mut body = &rest[..rest
            .iter()
            .take(self.length.end() + 16)
            .take_while(fits)
            .count()];
        while let Some(shorter) = body.strip_suffix(b".") {
            body = shorter;
        }
        let shaped = match self.prefix {
            "AKIA" | "ASIA" => !body.iter().any(u8::is_ascii_lowercase),
            "eyJ" => {
                body.split(|byte| *byte == b'.')
                    .filter(|part| part.len() >= 8)
                    .count()
                    >= 3
            }
            _ => {
                body.iter()
                    .any(|byte| byte.is_ascii_digit() || byte.is_ascii_uppercase())
                    || self.punctuation.is_empty()
            }
        };
        let real = caution == Caution::Text || !is_placeholder(body);
        (self.length.contains(&body.len()) && shaped && real).then(|| Hit {
            range: at..at + self.prefix.len() + body.len(),
            name: self.name,
        })
    }
}

fn is_placeholder(body: &[u8]) -> bool {
    let body = String::from_utf8_lossy(body).to_lowercase();
    [
        "example",
        "xxxxxxxx",
        "0000000000000000",
        "your-",
        "your_",
        "placeholder",
        "redacted",
    ]
    .iter()
    .any(|mark| body.contains(mark))
}
