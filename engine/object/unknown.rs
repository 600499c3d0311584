//! The fields that a later version added to a root or a view. This version carries them along.

use std::collections::BTreeMap;

use ciborium::Value;
use serde::Serialize;

use super::encoding::{normalised, to_cbor};

/// Fields by name, each in its deterministic form.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(transparent)]
pub(crate) struct Unknown(BTreeMap<String, Value>);

impl Unknown {
    /// Adds a field as it was read. A null one is the same as none.
    pub(crate) fn insert(&mut self, name: String, value: Value) {
        if !value.is_null() {
            self.0.insert(name, normalised(value));
        }
    }

    /// Takes the fields of a later view, in place of those with the same names.
    pub(crate) fn replace_with(&mut self, later: Self) {
        self.0.extend(later.0);
    }

    /// Joins the fields of two roots. Like the rest of that join, it is commutative, associative and idempotent.
    pub(super) fn join(&mut self, other: &Self) {
        for (name, theirs) in &other.0 {
            let both = match self.0.remove(name) {
                Some(ours) => join(ours, theirs.clone()),
                None => theirs.clone(),
            };
            self.0.insert(name.clone(), both);
        }
    }
}

/// By their bytes, since a NaN would differ from itself and so keep two stores apart for ever.
impl PartialEq for Unknown {
    fn eq(&self, other: &Self) -> bool {
        to_cbor(self) == to_cbor(other)
    }
}

/// Maps join key by key. A map outranks any other value, and of two others the greater encoding wins.
fn join(ours: Value, theirs: Value) -> Value {
    match (ours, theirs) {
        (Value::Map(ours), Value::Map(theirs)) => {
            let mut entries = BTreeMap::new();
            for (key, value) in ours.into_iter().chain(theirs) {
                let encoded = to_cbor(&key);
                let both = match entries.remove(&encoded) {
                    Some((_, earlier)) => join(earlier, value),
                    None => value,
                };
                entries.insert(encoded, (key, both));
            }
            Value::Map(entries.into_values().collect())
        }
        (map @ Value::Map(_), _) | (_, map @ Value::Map(_)) => map,
        (ours, theirs) => std::cmp::max_by_key(ours, theirs, to_cbor),
    }
}

/// Decodes a struct from its listed fields, and keeps every other in its `unknown`. An absent field
/// has its default. Serde's `flatten` cannot do this, since it has no way to buffer a CBOR tag.
macro_rules! carry_unknown {
    ($type:ident { $($field:ident),* $(,)? }) => {
        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                struct Fields;
                impl<'de> serde::de::Visitor<'de> for Fields {
                    type Value = $type;

                    fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                        f.write_str("a map")
                    }

                    fn visit_map<A: serde::de::MapAccess<'de>>(self, mut map: A) -> Result<$type, A::Error> {
                        let mut value = $type::default();
                        // The pattern makes it an error to leave a field out of the list.
                        let $type { $($field,)* unknown } = &mut value;
                        while let Some(name) = map.next_key::<String>()? {
                            match name.as_str() {
                                $(stringify!($field) => *$field = map.next_value()?,)*
                                _ => unknown.insert(name, map.next_value()?),
                            }
                        }
                        Ok(value)
                    }
                }
                from.deserialize_map(Fields)
            }
        }
    };
}
pub(super) use carry_unknown;
