//! Reading a hook's JSON. JavaScript may cut a string inside an emoji, which leaves an escape that
//! `serde_json` takes only as bytes, so every string is read that way.

use serde::Deserializer as _;
use serde::de::{IgnoredAny, MapAccess, SeqAccess};
use serde_json::value::RawValue;
use serde_json::{Result, Value};

/// No adapter looks deeper, and each level reads its text again.
const DEPTH: usize = 4;
/// A value takes many times its text in memory. A list or object that would pass this count is data
/// that no adapter reads, and becomes null.
const MAX_VALUES: usize = 20_000;

pub(super) fn parse(json: &str) -> Result<Value> {
    value(serde_json::from_str(json)?, DEPTH, &mut { MAX_VALUES })
}

/// A record of a transcript, which is read to any depth.
pub(super) fn parse_record(json: &str) -> Result<Value> {
    serde_json::from_str(json)
        .or_else(|_| value(serde_json::from_str(json)?, 3 * DEPTH, &mut { MAX_VALUES }))
}

fn value(raw: &RawValue, depth: usize, room: &mut usize) -> Result<Value> {
    let json = raw.get();
    match json.as_bytes().first() {
        Some(b'"') => raw.deserialize_bytes(LossyString),
        Some(b'{' | b'[') if depth == 0 => Ok(Value::Null),
        Some(b'{' | b'[') => {
            let Some(members) = raw.deserialize_any(Members { most: *room })? else {
                return Ok(Value::Null);
            };
            *room -= members.len();
            // Shortest first, so that a mass of data takes no room from the fields beside it.
            let mut order: Vec<_> = (0..members.len()).collect();
            order.sort_by_key(|at| members[*at].1.get().len());
            let mut values = vec![Value::Null; members.len()];
            for at in order {
                values[at] = value(members[at].1, depth - 1, room)?;
            }
            Ok(match json.starts_with('{') {
                true => members
                    .into_iter()
                    .map(|(name, _)| name)
                    .zip(values)
                    .collect(),
                false => values.into(),
            })
        }
        _ => serde_json::from_str(json),
    }
}

/// Those of an object, or without names those of a list. `None` if there are too many.
struct Members {
    most: usize,
}

impl<'de> serde::de::Visitor<'de> for Members {
    type Value = Option<Vec<(String, &'de RawValue)>>;

    fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("an object or a list")
    }

    fn visit_map<A: MapAccess<'de>>(
        self,
        mut map: A,
    ) -> std::result::Result<Self::Value, A::Error> {
        let members = std::iter::from_fn(|| map.next_entry().transpose());
        let members = members
            .take(self.most + 1)
            .collect::<std::result::Result<Vec<_>, _>>()?;
        if members.len() <= self.most {
            return Ok(Some(members));
        }
        IgnoredAny.visit_map(map).map(|_| None)
    }

    fn visit_seq<A: SeqAccess<'de>>(
        self,
        mut list: A,
    ) -> std::result::Result<Self::Value, A::Error> {
        let mut members = Vec::new();
        while let Some(item) = list.next_element()? {
            if members.len() == self.most {
                return IgnoredAny.visit_seq(list).map(|_| None);
            }
            members.push((String::new(), item));
        }
        Ok(Some(members))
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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_mass_of_data_of_any_shape_is_dropped_and_the_fields_beside_it_are_read() {
        let wide = |count, value: Value| -> Value {
            (0..count)
                .map(|n| (format!("key {n}"), value.clone()))
                .collect()
        };
        let long = json!(vec![1; MAX_VALUES]);
        for data in [
            wide(MAX_VALUES, json!(1)),
            wide(200, wide(200, json!(1))),
            long,
        ] {
            let payload = json!({"a": {"data": data, "stdout": "ok"}, "tool_input": {"command": "ls", "args": [1, "b"]}});
            let read = parse(&payload.to_string()).unwrap();
            assert_eq!(read["tool_input"], payload["tool_input"]);
            assert_eq!(read["a"]["stdout"], "ok");
            assert!(read["a"]["data"] != payload["a"]["data"]);
        }
    }
}
