//! Reading a hook's JSON. JavaScript may cut a string inside an emoji, which leaves an escape that
//! `serde_json` takes only as bytes, so every string is read that way.

use std::collections::BTreeMap;

use serde::Deserializer as _;
use serde_json::value::RawValue;
use serde_json::{Result, Value};

/// No adapter looks deeper, and each level reads its text again.
const DEPTH: usize = 4;
/// Nor does one read a list of more bytes than this, which would take many times its size in memory.
const MAX_LIST: usize = 64 << 10;

pub(super) fn parse(json: &str) -> Result<Value> {
    value(serde_json::from_str(json)?, DEPTH)
}

/// A record of a transcript, which is read to any depth.
pub(super) fn parse_record(json: &str) -> Result<Value> {
    serde_json::from_str(json).or_else(|_| value(serde_json::from_str(json)?, 3 * DEPTH))
}

fn value(raw: &RawValue, depth: usize) -> Result<Value> {
    let json = raw.get();
    match json.as_bytes().first() {
        Some(b'"') => raw.deserialize_bytes(LossyString),
        Some(b'{' | b'[') if depth == 0 => Ok(Value::Null),
        Some(b'[') if json.len() > MAX_LIST => Ok(Value::Null),
        Some(b'{') => serde_json::from_str::<BTreeMap<String, &RawValue>>(json)?
            .into_iter()
            .map(|(name, field)| Ok((name, value(field, depth - 1)?)))
            .collect(),
        Some(b'[') => serde_json::from_str::<Vec<&RawValue>>(json)?
            .into_iter()
            .map(|item| value(item, depth - 1))
            .collect(),
        _ => serde_json::from_str(json),
    }
}

struct LossyString;

impl serde::de::Visitor<'_> for LossyString {
    type Value = Value;

    fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("a string")
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> std::result::Result<Value, E> {
        Ok(String::from_utf8_lossy(bytes).into())
    }
}
