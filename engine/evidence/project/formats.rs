//! Every format of configuration, parsed into one kind of value.

use serde_json::Value;

use super::literals;

/// Parses a file as its name says. A script gives the object literals that it holds.
pub(super) fn parse(path: &str, text: &str) -> Option<Value> {
    match path.rsplit('.').next()? {
        // The last is what remains of `.cargo/config`.
        "toml" | "cargo/config" => toml::from_str(text).ok(),
        "yaml" | "yml" => yaml(text),
        "ini" | "cfg" | "npmrc" => ini(text),
        "js" | "cjs" | "mjs" | "ts" | "cts" | "mts" => Some(literals::objects_in(text)),
        _ => jsonc_parser::parse_to_serde_value(text, &Default::default()).ok(),
    }
}

fn yaml(text: &str) -> Option<Value> {
    let options = serde_saphyr::options! { strict_booleans: true };
    serde_saphyr::from_str_with_options(text, options).ok()
}

/// As Python reads it: an indented line continues a value. Keys before any section are in `default`.
fn ini(text: &str) -> Option<Value> {
    let mut parser = configparser::ini::Ini::new_cs();
    parser.set_multiline(true);
    parser.set_inline_comment_symbols(Some(&[]));
    serde_json::to_value(parser.read(text.replace('\r', "\n")).ok()?).ok()
}

/// A string, number or boolean as text.
pub(super) fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}

/// The items of a list, where one item may stand for a list of itself.
pub(super) fn items(value: &Value) -> &[Value] {
    match value {
        Value::Null => &[],
        Value::Array(items) => items,
        item => std::slice::from_ref(item),
    }
}

/// The strings among [`items`].
pub(super) fn strings(value: &Value) -> Vec<&str> {
    items(value).iter().filter_map(Value::as_str).collect()
}

/// A list of words, or a string that a shell would split into them.
pub(super) fn words(value: &Value) -> Vec<String> {
    match value {
        Value::String(line) => shlex::split(line).unwrap_or_else(|| vec![line.clone()]),
        list => items(list).iter().filter_map(scalar).collect(),
    }
}

/// The entries of a table; none if the value is something else.
pub(super) fn entries(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

/// Whether a setting is on, in any format's spelling.
pub(super) fn is_on(value: &Value) -> bool {
    scalar(value).is_some_and(|text| matches!(&*text.to_lowercase(), "true" | "1" | "yes" | "on"))
}
