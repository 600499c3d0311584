//! Tokens that their issuers give a recognisable prefix, alphabet and length.

use std::ops::RangeInclusive;

use bstr::ByteSlice as _;

use super::encoded::decoded;
use super::rules::{Spot, run_of};
use super::values::is_made_up;
use super::words::{is_pronounceable, words};
use super::{Hit, Medium, REACH};
use crate::clock::Time;

/// The name, the prefixes, what the rest may hold besides letters and digits, and its length.
pub(super) type Format = (
    &'static str,
    &'static str,
    &'static str,
    RangeInclusive<usize>,
);

#[rustfmt::skip]
pub(super) static FORMATS: &[Format] = &[
    ("AWS access key", "AKIA ASIA", "", 16..=16),
    ("Bedrock key", "ABSK", "+/=", 100..=400),
    ("Bedrock key", "bedrock-api-key-", "+/=", 100..=REACH),
    ("GitHub token", "ghp_ gho_ ghu_ ghr_", "", 30..=255),
    ("GitHub token", "ghs_", "_-.", 30..=REACH),
    ("GitHub token", "github_pat_", "_", 40..=255),
    ("GitLab token", "glpat- gldt- glrt- glrtr- glptt- glcbt- glft- glimt- glagent- gloas- glsoat- glffct- glwt- GR1348941", "_-.", 20..=400),
    ("Anthropic key", "sk-ant-", "_-", 24..=400),
    ("OpenAI key", "sk-proj- sk-svcacct- sk-admin-", "_-", 24..=400),
    ("OpenRouter key", "sk-or-v1-", "", 32..=128),
    ("OpenAI key", "sk-", "", 32..=128),
    ("Google API key", "AIza", "_-", 35..=35),
    ("Google API key", "AQ.", "_-", 40..=255),
    ("Google OAuth secret", "GOCSPX-", "_-", 24..=64),
    ("Google OAuth token", "ya29.", "_-.", 30..=2048),
    ("Google OAuth token", "1//0", "_-", 40..=512),
    ("Slack token", "xoxb- xoxp- xoxa- xoxr- xoxs- xoxc- xoxe- xapp- xwfp-", "-", 20..=400),
    ("Slack webhook", "hooks.slack.com/services/ hooks.slack.com/triggers/ hooks.slack.com/workflows/", "/", 36..=160),
    ("Discord webhook", "discord.com/api/webhooks/", "/_-", 70..=160),
    ("Stripe key", "sk_live_ sk_test_ rk_live_ rk_test_ sk_org_", "", 16..=255),
    ("Stripe webhook secret", "whsec_", "+/", 24..=255),
    ("npm token", "npm_", "", 36..=64),
    ("PyPI token", "pypi-Ag", "_-", 30..=2048),
    ("RubyGems key", "rubygems_", "", 48..=48),
    ("Hugging Face token", "hf_", "", 30..=64),
    ("SendGrid key", "SG.", "_-.", 66..=66),
    ("DigitalOcean token", "dop_v1_ doo_v1_ dor_v1_", "", 64..=64),
    ("Docker token", "dckr_pat_ dckr_oat_", "_-", 24..=64),
    ("Groq key", "gsk_", "", 48..=64),
    ("xAI key", "xai-", "", 64..=128),
    ("Perplexity key", "pplx-", "", 48..=64),
    ("Replicate token", "r8_", "", 37..=40),
    ("NVIDIA key", "nvapi-", "_-", 60..=80),
    ("Pinecone key", "pcsk_", "_", 60..=80),
    ("LangSmith key", "lsv2_pt_ lsv2_sk_", "_", 40..=64),
    ("Shopify token", "shpat_ shpca_ shppa_ shpss_", "", 32..=32),
    ("Supabase key", "sb_secret_ sbp_", "_-", 31..=64),
    ("Vercel token", "vcp_ vck_ vca_ vcr_ vci_", "_-", 50..=80),
    ("Heroku key", "HRKU-", "_-", 36..=80),
    ("Fly.io token", "fm2_", "+/=_-", 100..=REACH),
    ("PlanetScale token", "pscale_tkn_ pscale_pw_ pscale_oauth_", "_-.", 32..=64),
    ("Databricks token", "dapi", "", 32..=32),
    ("Doppler token", "dp.pt. dp.st. dp.sa.", "_-.", 40..=100),
    ("Grafana token", "glsa_ glc_", "_+/=", 40..=400),
    ("Sentry token", "sntrys_ sntryu_", "_+/=", 60..=400),
    ("Linear key", "lin_api_", "", 40..=40),
    ("Notion token", "ntn_", "", 40..=60),
    ("Figma token", "figd_", "_-", 38..=60),
    ("Postman key", "PMAK-", "-", 59..=59),
    ("Atlassian token", "ATATT3", "_-=", 100..=400),
    ("Tailscale key", "tskey-", "-", 30..=128),
    ("Pulumi token", "pul-", "", 40..=40),
    ("1Password token", "ops_eyJ", "+/=_-", 200..=REACH),
    ("Vault token", "hvs. hvb.", "_-", 24..=400),
    ("age key", "AGE-SECRET-KEY-1", "", 58..=58),
    ("Nests key", "nests-key-1-", "", 64..=64),
    ("Nests token", "nests_", "", 64..=64),
    ("JWT", "eyJ", "_-.", 30..=REACH),
];

/// Reads the token whose prefix was found, in some letter case, at `spot`.
pub(super) fn read(format: &Format, prefix: &str, spot: &Spot) -> Option<Hit> {
    let (name, _, punctuation, length) = format;
    let text = spot.text;
    let start = spot.keyword.start;
    if text[spot.keyword.clone()] != *prefix.as_bytes() || is_part_of_word(prefix, spot) {
        return None;
    }
    // A little past the longest, for the dots that may end a sentence.
    let within = &text[..text.len().min(spot.keyword.end + length.end() + 16)];
    let run = run_of(within, spot.keyword.end, |byte| {
        byte.is_ascii_alphanumeric() || punctuation.as_bytes().contains(&byte)
    });
    let body = text[run].trim_end_with(|c| c == '.');
    if !length.contains(&body.len()) {
        return None;
    }
    let range = start..spot.keyword.end + body.len();
    let has_shape = match prefix {
        "AKIA" | "ASIA" => !body.iter().any(u8::is_ascii_lowercase),
        "eyJ" => body.split_str(".").filter(|part| part.len() >= 8).count() >= 3,
        _ => punctuation.is_empty() || !is_identifier(body),
    };
    let is_harmless =
        || is_made_up(body) || is_identifier(body) || is_harmless_jwt(&text[range.clone()]);
    let found = has_shape && (spot.medium == Medium::Text || !is_harmless());
    found.then(|| Hit::new(range, name))
}

/// Inside a longer word, such as base64 data, a short prefix turns up by chance.
fn is_part_of_word(prefix: &str, spot: &Spot) -> bool {
    let before = &spot.text[..spot.keyword.start];
    let follows_escape = matches!(before, [.., b'\\', _] | [.., b'%', _, _]);
    let is_distinct = prefix.len() >= 4 && prefix.ends_with(['_', '-']);
    let joins = match before {
        [.., b'+' | b'/'] => is_in_base64(before) && !is_distinct,
        _ => before.last().is_some_and(u8::is_ascii_alphanumeric),
    };
    joins && !follows_escape && !(is_distinct && spot.medium == Medium::Text)
}

fn is_in_base64(before: &[u8]) -> bool {
    let is_digit = |byte: &u8| byte.is_ascii_alphanumeric() || b"+/".contains(byte);
    before
        .last_chunk::<40>()
        .is_some_and(|last| last.iter().all(is_digit))
}

/// Whether it is nearly all words, as in `ghs_installation_token_for_the_app`.
fn is_identifier(body: &[u8]) -> bool {
    let in_words: usize = words(body)
        .filter(|word| is_pronounceable(word))
        .map(<[u8]>::len)
        .sum();
    in_words * 4
        >= body
            .iter()
            .filter(|byte| byte.is_ascii_alphanumeric())
            .count()
            * 3
}

/// Whether it is a JWT that opens nothing: expired, public by design, or a manual's example.
pub(super) fn is_harmless_jwt(token: &[u8]) -> bool {
    let payload = token
        .strip_prefix(b"eyJ")
        .and_then(|rest| rest.split_str(".").nth(1));
    let Some(Ok(claims)) = payload
        .and_then(decoded)
        .map(|json| serde_json::from_slice::<serde_json::Value>(&json))
    else {
        return false;
    };
    let has_expired = claims["exp"]
        .as_f64()
        .is_some_and(|seconds| seconds * 1000.0 < Time::now().0 as f64);
    has_expired
        || claims["role"] == "anon"
        || claims["iss"] == "supabase-demo"
        || claims["sub"] == "1234567890"
}
