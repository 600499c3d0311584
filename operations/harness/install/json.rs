//! Editing a user's JSON through its syntax tree, which keeps their comments and order.

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstObject, CstRootNode};

use super::edit::Edited;

pub(super) fn edit(text: &str, edit: impl FnOnce(&CstObject) -> Result<(), String>) -> Edited {
    // Anything looser than comments is more likely a mistake, which the harness would choke on.
    let strict = ParseOptions {
        allow_trailing_commas: false,
        allow_missing_commas: false,
        allow_loose_object_property_names: false,
        allow_single_quoted_strings: false,
        ..ParseOptions::default()
    };
    let root = CstRootNode::parse(if text.trim().is_empty() { "{}\n" } else { text }, &strict)
        .map_err(|cause| cause.to_string())?;
    edit(&root.object_value().ok_or("it is not a JSON object")?)?;
    Ok(root.to_string())
}

/// The object `name` of `parent`, which is about to grow past one line. Formatters then want the
/// braces of both on lines of their own.
pub(super) fn object_to_fill(parent: &CstObject, name: &str) -> Result<CstObject, String> {
    parent.ensure_multiline();
    let object = parent
        .object_value_or_create(name)
        .ok_or_else(|| format!("{name} is not an object"))?;
    if !object.properties().is_empty() {
        object.ensure_multiline();
    }
    Ok(object)
}

pub(super) fn object(fields: Vec<(&str, CstInputValue)>) -> CstInputValue {
    let named = fields.into_iter().map(|(name, value)| (name.into(), value));
    CstInputValue::Object(named.collect())
}

pub(super) fn strings(items: &[&str]) -> CstInputValue {
    CstInputValue::Array(items.iter().map(|item| (*item).into()).collect())
}

pub(super) fn string_at(object: &CstObject, name: &str) -> Option<String> {
    let literal = object.get(name)?.value()?.as_string_lit()?;
    literal.decoded_value().ok()
}

pub(super) fn remove_if_empty(object: &CstObject, name: &str) {
    let is_empty = object
        .array_value(name)
        .is_some_and(|list| list.elements().is_empty())
        || object
            .object_value(name)
            .is_some_and(|inner| inner.properties().is_empty());
    if is_empty && let Some(property) = object.get(name) {
        property.remove();
    }
}
