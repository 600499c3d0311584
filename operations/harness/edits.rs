//! Adding Nests to a user's file and taking it out again, keeping all else as they wrote it.

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstNode, CstObject, CstRootNode};

use super::Harness;
use super::adapter::Hook;

const BEGIN: &str = "<!-- nests:begin -->";
const END: &str = "<!-- nests:end -->";
const GUIDANCE: &str = include_str!("guidance.md");
const TOML_TABLE: &str =
    "[mcp_servers.nests]\ncommand = \"nests\"\nargs = [\"mcp\", \"--for\", \"codex\"]\n";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Edit {
    /// Claude Code reads AGENTS.md only while there is no CLAUDE.md, so a new one may import it.
    Guidance {
        imports_agents: bool,
    },
    Hooks(Harness),
    /// The hooks that only the gate needs.
    GateHooks(Harness),
    McpJson(Harness),
    McpToml,
}

/// It does nothing, quietly, for a teammate without Nests, and no exit code can block the agent.
pub(super) fn hook_command(harness: Harness) -> String {
    format!(
        "command -v nests >/dev/null 2>&1 && nests hook {} || true",
        harness.name()
    )
}

impl Edit {
    fn hooks(self) -> &'static [Hook] {
        match self {
            Self::Hooks(harness) => harness.adapter().map_or(&[], |adapter| adapter.hooks),
            Self::GateHooks(harness) => harness.adapter().map_or(&[], |adapter| adapter.gate_hooks),
            _ => &[],
        }
    }

    /// The error says why the file cannot be edited.
    pub(super) fn add(self, file: &str) -> Result<String, String> {
        in_its_style(file, |text| match self {
            Self::Guidance { imports_agents } => {
                let imports = imports_agents
                    || block(text)?.is_some_and(|old| text[old].contains("@AGENTS.md"));
                let new = format!(
                    "{BEGIN}\n{}{GUIDANCE}{END}",
                    if imports { "@AGENTS.md\n\n" } else { "" }
                );
                Ok(block(text)?.map_or_else(
                    || appended(text, &format!("{new}\n")),
                    |old| [&text[..old.start], &new, &text[old.end..]].concat(),
                ))
            }
            Self::McpToml
                if toml(text)?
                    .get("mcp_servers")
                    .is_some_and(|servers| servers.get("nests").is_some()) =>
            {
                Ok(text.into())
            }
            Self::McpToml => Some(appended(text, TOML_TABLE))
                .filter(|new| toml(new).is_ok())
                .ok_or("mcp_servers is an inline table".into()),
            Self::Hooks(harness) | Self::GateHooks(harness) => {
                json(text, |root| add_hooks(root, harness, self.hooks()))
            }
            Self::McpJson(harness) => json(text, |root| {
                let servers = root
                    .object_value_or_create("mcpServers")
                    .ok_or("mcpServers is not an object")?;
                if servers.get("nests").is_none() {
                    let args = CstInputValue::Array(
                        ["mcp", "--for", harness.name()].map(Into::into).into(),
                    );
                    servers.append(
                        "nests",
                        CstInputValue::Object(vec![
                            ("command".into(), "nests".into()),
                            ("args".into(), args),
                        ]),
                    );
                }
                Ok(())
            }),
        })
    }

    pub(super) fn remove(self, file: &str) -> Result<String, String> {
        let without = |text: &str, part: std::ops::Range<usize>| {
            let before = &text[..part.start];
            let after = &text[part.end..];
            [
                before
                    .strip_suffix('\n')
                    .filter(|rest| rest.ends_with('\n'))
                    .unwrap_or(before),
                after.strip_prefix('\n').unwrap_or(after),
            ]
            .concat()
        };
        in_its_style(file, |text| match self {
            Self::Guidance { .. } => Ok(block(text)?.map_or(text.into(), |old| without(text, old))),
            Self::McpToml => Ok(text.find(TOML_TABLE).map_or(text.into(), |at| {
                without(text, at..at + TOML_TABLE.len() - 1)
            })),
            Self::Hooks(harness) | Self::GateHooks(harness) => json(text, |root| {
                remove_hooks(root, harness, self.hooks());
                Ok(())
            }),
            Self::McpJson(_) => json(text, |root| {
                if let Some(own) = root
                    .object_value("mcpServers")
                    .and_then(|servers| servers.get("nests"))
                {
                    own.remove();
                    remove_if_empty(root, "mcpServers");
                }
                Ok(())
            }),
        })
    }
}

/// Edits text with plain line ends, and gives the file back its own and its byte order mark.
fn in_its_style(
    file: &str,
    edit: impl FnOnce(&str) -> Result<String, String>,
) -> Result<String, String> {
    let text = file.trim_start_matches('\u{feff}');
    let all_crlf =
        text.contains("\r\n") && text.matches('\n').count() == text.matches("\r\n").count();
    let new = if all_crlf {
        edit(&text.replace("\r\n", "\n"))?.replace('\n', "\r\n")
    } else {
        edit(text)?
    };
    Ok([&file[..file.len() - text.len()], &new].concat())
}

fn appended(text: &str, part: &str) -> String {
    let gap = if text.is_empty() {
        ""
    } else if text.ends_with('\n') {
        "\n"
    } else {
        "\n\n"
    };
    [text, gap, part].concat()
}

fn block(text: &str) -> Result<Option<std::ops::Range<usize>>, String> {
    let ends = |start: usize| {
        text[start..]
            .find(END)
            .map(|end| start..start + end + END.len())
            .ok_or(format!("{BEGIN} has no {END}"))
    };
    text.find(BEGIN).map(ends).transpose()
}

fn toml(text: &str) -> Result<toml_edit::DocumentMut, String> {
    text.parse()
        .map_err(|cause: toml_edit::TomlError| cause.message().into())
}

fn json(
    text: &str,
    edit: impl FnOnce(&CstObject) -> Result<(), &'static str>,
) -> Result<String, String> {
    // Comments are kept. Anything looser is more likely a mistake, which the harness would choke on.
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

fn handlers(group: &CstNode) -> Vec<CstNode> {
    group
        .as_object()
        .and_then(|group| group.array_value("hooks"))
        .map(|handlers| handlers.elements())
        .unwrap_or_default()
}

fn is_ours(handler: &CstNode, harness: Harness) -> bool {
    handler
        .to_serde_value()
        .is_some_and(|handler| handler["command"] == hook_command(harness))
}

fn add_hooks(root: &CstObject, harness: Harness, hooks: &[Hook]) -> Result<(), &'static str> {
    let events = root
        .object_value_or_create("hooks")
        .ok_or("hooks is not an object")?;
    for (event, matcher, timeout) in hooks {
        let groups = events
            .array_value_or_create(event)
            .ok_or("an event's hooks are not a list")?;
        if !groups
            .elements()
            .iter()
            .flat_map(handlers)
            .any(|handler| is_ours(&handler, harness))
        {
            let handler = [
                ("type", "command".into()),
                ("command", hook_command(harness).into()),
                ("timeout", CstInputValue::Number(timeout.to_string())),
            ];
            let handlers = CstInputValue::Array(vec![CstInputValue::Object(
                handler.map(|(name, value)| (name.into(), value)).into(),
            )]);
            let matcher = (!matcher.is_empty()).then(|| ("matcher".into(), (*matcher).into()));
            groups.append(CstInputValue::Object(
                matcher
                    .into_iter()
                    .chain([("hooks".into(), handlers)])
                    .collect(),
            ));
        }
    }
    Ok(())
}

fn remove_hooks(root: &CstObject, harness: Harness, hooks: &[Hook]) {
    let Some(events) = root.object_value("hooks") else {
        return;
    };
    for (event, ..) in hooks {
        for group in events
            .array_value(event)
            .map(|groups| groups.elements())
            .unwrap_or_default()
        {
            let (ours, theirs): (Vec<_>, Vec<_>) = handlers(&group)
                .into_iter()
                .partition(|handler| is_ours(handler, harness));
            if !ours.is_empty() {
                if theirs.is_empty() {
                    group.remove()
                } else {
                    ours.into_iter().for_each(CstNode::remove)
                }
                remove_if_empty(&events, event);
                remove_if_empty(root, "hooks");
            }
        }
    }
}

fn remove_if_empty(object: &CstObject, name: &str) {
    let is_empty = object
        .array_value(name)
        .is_some_and(|list| list.elements().is_empty())
        || object
            .object_value(name)
            .is_some_and(|inner| inner.properties().is_empty());
    if let Some(property) = object.get(name).filter(|_| is_empty) {
        property.remove();
    }
}
