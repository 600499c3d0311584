//! Nests' entries in a harness's hooks file.

use jsonc_parser::cst::{CstInputValue, CstObject};

use super::edit::Edited;
use super::json;
use super::program::LINK;
use crate::harness::adapter::{Adapter, Hook, HooksForm};

/// The shell line of a hook. It is silent for a teammate without Nests, and always exits 0, since
/// another status can block the agent.
///
/// On Windows the same file is run by PowerShell, so the line has a half for each. PowerShell reads
/// the first half as a quoted string, and a POSIX shell reads the second as a comment.
pub(super) fn line(adapter: &Adapter) -> String {
    let name = adapter.name;
    let hook = format!("nests hook {name}");
    match adapter.hooks_form {
        HooksForm::Flat {
            through_shell: false,
        } => hook,
        _ => format!(
            r"set sh \'; if command -v nests >/dev/null 2>&1; then {hook}; elif test -x ~/{LINK}; then ~/{LINK} hook {name}; fi; exit 0 #'; try {{ {hook} }} catch {{}}; exit 0"
        ),
    }
}

/// A line that the user has changed is theirs.
fn is_ours(handler: &CstObject, adapter: &Adapter) -> bool {
    let of_first_release = format!(
        "command -v nests >/dev/null 2>&1 && nests hook {} || true",
        adapter.name
    );
    json::string_at(handler, "command")
        .is_some_and(|command| command == line(adapter) || command == of_first_release)
}

/// One of our handlers, and the entry of the event's list that holds it and its matcher.
struct Installed {
    entry: CstObject,
    handler: CstObject,
    /// The entry holds a handler of the user's too.
    is_shared: bool,
}

fn installed(root: &CstObject, event: &str, adapter: &Adapter) -> Vec<Installed> {
    let objects_in = |parent: &CstObject, name: &str| -> Vec<CstObject> {
        let elements = parent.array_value(name).map(|list| list.elements());
        let elements = elements.unwrap_or_default();
        elements
            .iter()
            .filter_map(|node| node.as_object())
            .collect()
    };
    let Some(events) = root.object_value("hooks") else {
        return Vec::new();
    };
    let mut found = Vec::new();
    for entry in objects_in(&events, event) {
        let handlers = match adapter.hooks_form {
            HooksForm::Grouped => objects_in(&entry, "hooks"),
            _ => vec![entry.clone()],
        };
        let is_shared = handlers.len() > 1;
        for handler in handlers {
            if is_ours(&handler, adapter) {
                found.push(Installed {
                    entry: entry.clone(),
                    handler,
                    is_shared,
                });
            }
        }
    }
    found
}

pub(super) fn add(text: &str, adapter: &Adapter) -> Edited {
    if let HooksForm::Plugin(source) = adapter.hooks_form {
        if text.trim().is_empty() || is_plugin(text, source) {
            return Ok(source.into());
        }
        return Err("it is not the plugin that Nests writes".into());
    }
    json::edit(text, |root| {
        if matches!(adapter.hooks_form, HooksForm::Flat { .. }) && root.get("version").is_none() {
            root.insert(0, "version", CstInputValue::Number("1".into()));
        }
        for hook in adapter.hooks {
            let (event, matcher, _) = *hook;
            match installed(root, event, adapter).first() {
                Some(old) => update(old, adapter, matcher),
                None => {
                    let list = json::object_to_fill(root, "hooks")?
                        .array_value_or_create(event)
                        .ok_or_else(|| format!("the hooks of {event} are not a list"))?;
                    list.append(entry(adapter, hook));
                }
            }
        }
        Ok(())
    })
}

fn entry(adapter: &Adapter, (_, matcher, timeout): &Hook) -> CstInputValue {
    let handler = vec![
        ("type", "command".into()),
        ("command", line(adapter).into()),
        ("timeout", CstInputValue::Number(timeout.to_string())),
    ];
    let mut fields = Vec::new();
    if !matcher.is_empty() {
        fields.push(("matcher", (*matcher).into()));
    }
    match adapter.hooks_form {
        HooksForm::Grouped => {
            fields.push(("hooks", CstInputValue::Array(vec![json::object(handler)])));
        }
        _ => fields.extend(handler),
    }
    json::object(fields)
}

fn update(old: &Installed, adapter: &Adapter, matcher: &str) {
    set(&old.handler, "command", &line(adapter));
    if !old.is_shared {
        set(&old.entry, "matcher", matcher);
    }
}

fn set(object: &CstObject, name: &str, value: &str) {
    if json::string_at(object, name).unwrap_or_default() == value {
        return;
    }
    match object.get(name) {
        Some(field) => field.set_value(value.into()),
        None => drop(object.insert(0, name, value.into())),
    }
}

pub(super) fn remove(text: &str, adapter: &Adapter) -> Edited {
    if let HooksForm::Plugin(source) = adapter.hooks_form {
        return Ok(if is_plugin(text, source) { "" } else { text }.into());
    }
    json::edit(text, |root| {
        let Some(events) = root.object_value("hooks") else {
            return Ok(());
        };
        let fields = events.properties();
        for event in fields.iter().filter_map(|field| field.decoded_name()) {
            while let Some(ours) = installed(root, &event, adapter).pop() {
                if ours.is_shared {
                    ours.handler.remove();
                } else {
                    ours.entry.remove();
                }
                json::remove_if_empty(&events, &event);
                json::remove_if_empty(root, "hooks");
            }
        }
        if root.properties().len() == 1
            && let Some(version) = root.get("version")
        {
            version.remove();
        }
        Ok(())
    })
}

/// Every version of the plugin begins with the same line.
fn is_plugin(text: &str, source: &str) -> bool {
    text.lines().next() == source.lines().next()
}

/// Whether the file holds any of our hooks. One that cannot be parsed is judged by its text.
pub(super) fn are_in(text: &str, adapter: &Adapter) -> bool {
    match adapter.hooks_form {
        HooksForm::Plugin(source) => is_plugin(text, source),
        _ => text.contains(&format!("nests hook {}", adapter.name)),
    }
}
