//! The MCP server's entry in a harness's settings.

use jsonc_parser::cst::{CstInputValue, CstObject};
use toml_edit::{Array, DocumentMut, Item};

use super::edit::{Edited, appended};
use super::json;
use crate::harness::adapter::{Adapter, ServerForm};

/// What a push or a pull may sign in with. Gemini CLI withholds these from a server, unless its
/// entry names them. It passes one that is not set as empty.
const CREDENTIALS: [&str; 11] = [
    "SSH_AUTH_SOCK",
    "GH_TOKEN",
    "GITHUB_TOKEN",
    "NESTS_KEY",
    "NESTS_TOKEN",
    "AWS_ACCESS_KEY_ID",
    "AWS_SECRET_ACCESS_KEY",
    "AWS_SESSION_TOKEN",
    "AWS_WEB_IDENTITY_TOKEN_FILE",
    "AWS_CONTAINER_CREDENTIALS_FULL_URI",
    "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
];

/// The other variables that Nests or git reads. Codex withholds these too.
const SETTINGS: &str = "NESTS_HOME NESTS_ACTOR NESTS_SERVER NESTS_TIMEOUT XDG_CONFIG_HOME \
    XDG_RUNTIME_DIR DBUS_SESSION_BUS_ADDRESS GIT_CONFIG_GLOBAL GIT_SSH GIT_SSH_COMMAND GIT_ASKPASS \
    GIT_SSL_CAINFO SSL_CERT_FILE SSL_CERT_DIR HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY http_proxy \
    https_proxy all_proxy no_proxy AWS_REGION AWS_DEFAULT_REGION AWS_ENDPOINT AWS_ENDPOINT_URL \
    AWS_ENDPOINT_URL_S3 AWS_EC2_METADATA_DISABLED \
    AWS_CA_BUNDLE AWS_ROLE_ARN AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE";

const NAME: &str = "nests";
const TOML_SERVERS: &str = "mcp_servers";

pub(super) fn add(text: &str, adapter: &Adapter) -> Edited {
    let args = ["mcp", "--for", adapter.name];
    let fields = match adapter.server_form {
        ServerForm::Toml => return add_to_toml(text, adapter),
        ServerForm::Json | ServerForm::JsonWithCredentials => {
            vec![("command", NAME.into()), ("args", json::strings(&args))]
        }
        ServerForm::CommandList => vec![
            ("type", "local".into()),
            ("command", json::strings(&[&[NAME], &args[..]].concat())),
        ],
    };
    json::edit(text, |root| {
        let key = servers_key(adapter);
        let servers = root.object_value(key);
        if servers.is_none_or(|servers| servers.get(NAME).is_none()) {
            json::object_to_fill(root, key)?.append(NAME, json::object(fields));
        }
        if adapter.server_form == ServerForm::JsonWithCredentials
            && let Some(server) = ours_in_json(root, adapter)
            && server.get("env").is_none()
        {
            let passed = CREDENTIALS.map(|name| (name.to_owned(), format!("${name}").into()));
            server.append("env", CstInputValue::Object(passed.into()));
        }
        Ok(())
    })
}

pub(super) fn remove(text: &str, adapter: &Adapter) -> Edited {
    if adapter.server_form == ServerForm::Toml {
        return remove_from_toml(text);
    }
    json::edit(text, |root| {
        let key = servers_key(adapter);
        if ours_in_json(root, adapter).is_some()
            && let Some(entry) = root.object_value(key).and_then(|servers| servers.get(NAME))
        {
            entry.remove();
            json::remove_if_empty(root, key);
        }
        Ok(())
    })
}

fn servers_key(adapter: &Adapter) -> &'static str {
    match adapter.server_form {
        ServerForm::CommandList => "mcp",
        _ => "mcpServers",
    }
}

/// A server of that name which starts another program is the user's.
fn ours_in_json(root: &CstObject, adapter: &Adapter) -> Option<CstObject> {
    let server = root
        .object_value(servers_key(adapter))?
        .object_value(NAME)?;
    let command = server.get("command")?.to_serde_value()?;
    (command == NAME || command[0] == NAME).then_some(server)
}

fn parse_toml(text: &str) -> Result<DocumentMut, String> {
    text.parse()
        .map_err(|cause: toml_edit::TomlError| cause.message().into())
}

fn in_toml(document: &DocumentMut) -> Option<&Item> {
    document.get(TOML_SERVERS)?.get(NAME)
}

fn ours_in_toml(document: &DocumentMut) -> Option<&Item> {
    in_toml(document).filter(|server| server.get("command").and_then(Item::as_str) == Some(NAME))
}

fn add_to_toml(text: &str, adapter: &Adapter) -> Edited {
    let mut document = parse_toml(text)?;
    if in_toml(&document).is_none() {
        let table = format!(
            "[{TOML_SERVERS}.{NAME}]\ncommand = \"{NAME}\"\nargs = [\"mcp\", \"--for\", \"{}\"]\n",
            adapter.name
        );
        document = parse_toml(&appended(text, &table))
            .map_err(|_| format!("{TOML_SERVERS} is an inline table"))?;
    }
    if ours_in_toml(&document).is_none_or(|server| server.get("env_vars").is_some()) {
        return Ok(text.into());
    }
    let mut names: Array = CREDENTIALS.into_iter().chain(SETTINGS.split(' ')).collect();
    for name in names.iter_mut() {
        name.decor_mut().set_prefix("\n  ");
    }
    names.set_trailing_comma(true);
    names.set_trailing("\n");
    document[TOML_SERVERS][NAME]["env_vars"] = toml_edit::value(names);
    Ok(document.to_string())
}

fn remove_from_toml(text: &str) -> Edited {
    let mut document = parse_toml(text)?;
    let Some(server) = ours_in_toml(&document) else {
        return Ok(text.into());
    };
    // The parser takes the user's comments above our table for a part of it.
    let above = server.as_table().and_then(|table| table.decor().prefix());
    let above = above.and_then(|above| above.as_str()).unwrap_or_default();
    let comments = above.trim_end().to_owned();
    if let Some(servers) = document[TOML_SERVERS].as_table_like_mut() {
        servers.remove(NAME);
    }
    let mut rest = document.to_string();
    if !comments.is_empty() {
        rest += &comments;
        rest.push('\n');
    }
    Ok(rest)
}
