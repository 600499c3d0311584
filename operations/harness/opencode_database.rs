//! OpenCode keeps all sessions in one database. Nests names one as if it were a file in that, such as
//! `opencode.db/ses_123`, and reads it in the form that OpenCode exports, a message at a time.

use std::io;
use std::path::{Path, PathBuf};

use nests_engine::Time;
use rusqlite::Connection;
use serde_json::{Value, json};

use super::adapter::folder_in;
use super::transcript::{MAX_RECORD, Source};
use super::{database, json};

/// The tables of sessions and of messages, and the order of the messages.
struct Schema {
    sessions: &'static str,
    messages: &'static str,
    order: &'static str,
    has_parts: bool,
}

/// Version 2 first, since it takes over the sessions of version 1.
const SCHEMAS: [&Schema; 2] = [
    &Schema {
        sessions: "session_v2",
        messages: "session_message",
        order: "seq",
        has_parts: false,
    },
    &Schema {
        sessions: "session",
        messages: "message",
        order: "time_created, id",
        has_parts: true,
    },
];

pub(super) fn find(root: &Path) -> Vec<PathBuf> {
    let usual = || Some(std::env::home_dir()?.join(".local/share"));
    let Some(data) = folder_in("XDG_DATA_HOME").or_else(usual) else {
        return Vec::new();
    };
    let path = data.join("opencode/opencode.db");
    let Ok(database) = database::open(&path) else {
        return Vec::new();
    };
    let mut found = Vec::new();
    for schema in SCHEMAS {
        // Each version lacks the other's tables.
        for (id, folder) in sessions(&database, schema).unwrap_or_default() {
            let is_here = Path::new(&folder)
                .canonicalize()
                .is_ok_and(|it| it.starts_with(root));
            if is_here {
                found.push(path.join(id));
            }
        }
    }
    found.sort();
    found.dedup();
    found
}

fn sessions(database: &Connection, schema: &Schema) -> rusqlite::Result<Vec<(String, String)>> {
    let sql = format!(
        "SELECT id, directory FROM {} WHERE parent_id IS NULL",
        schema.sessions
    );
    let mut query = database.prepare(&sql)?;
    query
        .query_map([], |row| Ok((row.get(0)?, row.get(1)?)))?
        .collect()
}

/// Whether `path` lies in a file.
pub(super) fn names_a_session(path: &Path) -> bool {
    path.parent().is_some_and(Path::is_file)
}

pub(super) fn open(path: &Path) -> io::Result<Source> {
    let database = database::open(path.parent().unwrap_or(path)).map_err(io::Error::other)?;
    let id = path.file_name().unwrap_or_default().to_string_lossy();
    let found = SCHEMAS
        .into_iter()
        .find_map(|schema| Some((schema, header(&database, schema, &id).ok()?)));
    let Some((schema, header)) = found else {
        return Err(io::Error::other(
            "it is no session in a database of OpenCode",
        ));
    };
    let rows = rows(&database, schema, &id).map_err(io::Error::other)?;
    let modified = rows.iter().map(|row| row.time).max().unwrap_or_default();
    let size = rows.iter().map(|row| row.size).sum();
    let messages = rows.into_iter().map(move |row| {
        if row.size > MAX_RECORD {
            return Ok(None);
        }
        message(&database, schema, &row.id).map_err(io::Error::other)
    });
    Ok(Source {
        records: Box::new(std::iter::once(Ok(Some(header))).chain(messages)),
        modified: Time(modified),
        size,
    })
}

fn header(database: &Connection, schema: &Schema, id: &str) -> rusqlite::Result<Value> {
    let sql = format!(
        "SELECT directory, parent_id FROM {} WHERE id = ?1",
        schema.sessions
    );
    database.query_row(&sql, [id], |row| {
        let folder: String = row.get(0)?;
        let parent: Option<String> = row.get(1)?;
        Ok(json!({"info": {"id": id, "directory": folder, "parentID": parent}, "messages": []}))
    })
}

/// A message, without its content.
struct Row {
    id: String,
    time: i64,
    size: u64,
}

fn rows(database: &Connection, schema: &Schema, session: &str) -> rusqlite::Result<Vec<Row>> {
    let Schema {
        messages, order, ..
    } = schema;
    let mut size = "octet_length(data)".to_owned();
    if schema.has_parts {
        size += " + (SELECT coalesce(sum(octet_length(part.data)), 0) FROM part WHERE message_id = message.id)";
    }
    let sql = format!(
        "SELECT id, time_updated, {size} FROM {messages} WHERE session_id = ?1 ORDER BY {order}"
    );
    let mut query = database.prepare(&sql)?;
    let rows = query.query_map([session], |row| {
        Ok(Row {
            id: row.get(0)?,
            time: row.get(1)?,
            size: row.get::<_, i64>(2)?.unsigned_abs(),
        })
    });
    rows?.collect()
}

/// `None` if it is damaged.
fn message(database: &Connection, schema: &Schema, id: &str) -> rusqlite::Result<Option<Value>> {
    let object = |data: String| json::parse_record(&data).ok().filter(Value::is_object);
    if !schema.has_parts {
        let sql = "SELECT type, data FROM session_message WHERE id = ?1";
        let (kind, data): (String, String) =
            database.query_row(sql, [id], |row| Ok((row.get(0)?, row.get(1)?)))?;
        let mut message = object(data);
        if let Some(message) = &mut message {
            message["type"] = kind.into();
        }
        return Ok(message);
    }
    let info = database.query_row("SELECT data FROM message WHERE id = ?1", [id], |row| {
        row.get(0)
    })?;
    let mut query = database.prepare("SELECT data FROM part WHERE message_id = ?1 ORDER BY id")?;
    let mut parts = Vec::new();
    for data in query.query_map([id], |row| row.get(0))? {
        parts.extend(object(data?));
    }
    Ok(object(info).map(|info| json!({"info": info, "parts": parts})))
}
