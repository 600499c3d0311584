//! An SQLite full-text index of items. Each comes from a source that has a version, so only what has
//! changed is indexed again. It is a cache: where its file cannot be used, it is built in memory.

use std::collections::HashMap;
use std::path::Path;
use std::time::Duration;

use rusqlite::{Connection, OptionalExtension as _, TransactionBehavior, params};

use super::{Kind, terms};
use crate::clock::Time;
use crate::disk;
use crate::error::{Error, ErrorKind, Result};

/// Its name changes with the schema and with the rules for terms.
const FILE: &str = "recall-1.sqlite";
const SCHEMA: &str = "
    CREATE TABLE IF NOT EXISTS sources (name TEXT PRIMARY KEY, version TEXT NOT NULL) WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS items (row INTEGER PRIMARY KEY, source TEXT, id TEXT, text TEXT, actor TEXT, time INTEGER);
    CREATE INDEX IF NOT EXISTS items_by_source ON items (source);
    CREATE VIRTUAL TABLE IF NOT EXISTS terms USING fts5 (body, context, content='', contentless_delete=1, tokenize='ascii');";
/// Rows this far apart are no neighbours.
const GAP: i64 = 3;
/// Each kind has a range of rows, so that a row's number tells its kind.
const KIND_SHIFT: u32 = 48;

/// Something that can be found.
pub(super) struct Item {
    pub kind: Kind,
    pub id: String,
    pub text: String,
    /// Words around it, which count for less.
    pub context: String,
    pub actor: String,
    pub time: Option<Time>,
    /// It stands right after the item before it, under the same heading.
    pub follows: bool,
}

/// An item as it was indexed. Memory's text is not kept here.
pub(super) struct Row {
    pub kind: Kind,
    pub source: String,
    pub id: String,
    pub text: String,
    pub actor: String,
    pub time: Option<Time>,
}

pub(super) struct Index(Connection);

fn failed(cause: rusqlite::Error) -> Error {
    ErrorKind::Io
        .error(format!("the index for recall: {cause}"))
        .caused_by(cause)
}

pub(super) fn kind_of(row: i64) -> Option<Kind> {
    Kind::ALL
        .get(usize::try_from(row >> KIND_SHIFT).ok()?)
        .copied()
}

impl Index {
    /// The index in the folder `cache` after `update`, or if that fails, a new one in memory.
    pub(super) fn open(cache: &Path, mut update: impl FnMut(&Self) -> Result<()>) -> Result<Self> {
        let file = cache.join(FILE);
        let mut run = |connection: rusqlite::Result<Connection>| {
            let connection = connection.map_err(failed)?;
            connection
                .busy_timeout(Duration::from_secs(20))
                .map_err(failed)?;
            connection
                .execute_batch("PRAGMA synchronous = OFF; PRAGMA temp_store = MEMORY")
                .map_err(failed)?;
            connection.execute_batch(SCHEMA).map_err(failed)?;
            let index = Self(connection);
            update(&index)?;
            Ok(index)
        };
        disk::create_folder(cache)
            .and_then(|()| run(Connection::open(&file)))
            .or_else(|_| {
                // It may be damaged. In a sandbox it stays as it is.
                let _ = disk::remove(&file);
                run(Connection::open_in_memory())
            })
    }

    /// The versions of the sources whose names begin with `prefix`.
    pub(super) fn versions(&self, prefix: &str) -> Result<HashMap<String, String>> {
        let mut query = self
            .0
            .prepare_cached(
                "SELECT name, version FROM sources WHERE name >= ?1 AND name < ?1 || char(1114111)",
            )
            .map_err(failed)?;
        let rows = query.query_map([prefix], |row| Ok((row.get(0)?, row.get(1)?)));
        rows.and_then(Iterator::collect).map_err(failed)
    }

    pub(super) fn version(&self, source: &str) -> Result<Option<String>> {
        let mut query = self
            .0
            .prepare_cached("SELECT version FROM sources WHERE name = ?")
            .map_err(failed)?;
        query
            .query_row([source], |row| row.get(0))
            .optional()
            .map_err(failed)
    }

    /// Makes the sources under `prefix` just `wanted`. `items` is asked for those whose version differs.
    pub(super) fn keep(
        &self,
        prefix: &str,
        wanted: Vec<(String, String)>,
        mut items: impl FnMut(&str) -> Result<Vec<Item>>,
    ) -> Result<()> {
        let mut surplus = self.versions(prefix)?;
        let mut changed = wanted;
        changed.retain(|(name, version)| {
            surplus.remove(&format!("{prefix}{name}")).as_ref() != Some(version)
        });
        if changed.is_empty() && surplus.is_empty() {
            return Ok(());
        }
        self.at_once(|| {
            for name in surplus.keys() {
                self.remove(name).map_err(failed)?;
            }
            changed.iter().try_for_each(|(name, version)| {
                self.put(&format!("{prefix}{name}"), version, &items(name)?)
            })
        })
    }

    /// Makes all of `change` or none of it.
    pub(super) fn at_once(&self, change: impl FnOnce() -> Result<()>) -> Result<()> {
        let transaction =
            rusqlite::Transaction::new_unchecked(&self.0, TransactionBehavior::Immediate)
                .map_err(failed)?;
        change()?;
        transaction.commit().map_err(failed)
    }

    fn remove(&self, source: &str) -> rusqlite::Result<()> {
        for statement in [
            "DELETE FROM terms WHERE rowid IN (SELECT row FROM items WHERE source = ?)",
            "DELETE FROM items WHERE source = ?",
            "DELETE FROM sources WHERE name = ?",
        ] {
            self.0.prepare_cached(statement)?.execute([source])?;
        }
        Ok(())
    }

    /// Replaces what one source gives.
    pub(super) fn put(&self, source: &str, version: &str, items: &[Item]) -> Result<()> {
        let put = || {
            if self
                .0
                .prepare_cached("SELECT 1 FROM sources WHERE name = ?")?
                .exists([source])?
            {
                self.remove(source)?;
            }
            self.0
                .prepare_cached("INSERT INTO sources VALUES (?, ?)")?
                .execute([source, version])?;
            for item in items {
                let first = (item.kind as i64) << KIND_SHIFT;
                let last: i64 = self
                    .0
                    .prepare_cached(
                        "SELECT coalesce(max(row), ?1) FROM items WHERE row BETWEEN ?1 AND ?2",
                    )?
                    .query_row([first, first + (1 << KIND_SHIFT) - 1], |row| row.get(0))?;
                let row = last + if item.follows { 1 } else { GAP };
                let text = if item.kind == Kind::Memory {
                    ""
                } else {
                    &item.text
                };
                self.0
                    .prepare_cached("INSERT INTO items VALUES (?, ?, ?, ?, ?, ?)")?
                    .execute(params![
                        row,
                        source,
                        item.id,
                        text,
                        item.actor,
                        item.time.map(|time| time.0)
                    ])?;
                self.0
                    .prepare_cached("INSERT INTO terms (rowid, body, context) VALUES (?, ?, ?)")?
                    .execute(params![
                        row,
                        terms::of_text(&item.text),
                        terms::of_text(&item.context)
                    ])?;
            }
            Ok(())
        };
        put().map_err(failed)
    }

    /// Forgets everything, and leaves no trace of it in the file.
    pub(super) fn clear(&self) -> Result<()> {
        self.0
            .execute_batch(&format!(
                "BEGIN IMMEDIATE; DROP TABLE terms; DROP TABLE items; \
                 DROP TABLE sources; {SCHEMA} COMMIT; VACUUM"
            ))
            .map_err(failed)
    }

    pub(super) fn len(&self) -> Result<f64> {
        self.0
            .query_row("SELECT count(*) FROM terms_docsize", [], |row| row.get(0))
            .map_err(failed)
    }

    /// The rows that hold `term`, in order, each with SQLite's BM25 for it.
    pub(super) fn holding(&self, term: &str, context_weight: f64) -> Result<Vec<(i64, f64)>> {
        let mut query = self
            .0
            .prepare_cached("SELECT rowid, -bm25(terms, 1.0, ?) FROM terms WHERE terms MATCH ?")
            .map_err(failed)?;
        // A term has no quotes, so it cannot be read as an operator.
        let rows = query.query_map(params![context_weight, format!("\"{term}\"")], |row| {
            Ok((row.get(0)?, row.get(1)?))
        });
        rows.and_then(Iterator::collect).map_err(failed)
    }

    pub(super) fn row(&self, number: i64) -> Result<Option<Row>> {
        Ok(self.rows("row = ?", &number)?.pop())
    }

    /// Those whose id begins with `prefix`.
    pub(super) fn with_id(&self, prefix: &str) -> Result<Vec<Row>> {
        self.rows("substr(id, 1, length(?1)) = ?1 LIMIT 20", &prefix)
    }

    fn rows(&self, condition: &str, value: &dyn rusqlite::ToSql) -> Result<Vec<Row>> {
        let mut query = self
            .0
            .prepare_cached(&format!("SELECT * FROM items WHERE {condition}"))
            .map_err(failed)?;
        let rows = query.query_map([value], |row| {
            Ok(Row {
                kind: kind_of(row.get(0)?).unwrap_or(Kind::Message),
                source: row.get(1)?,
                id: row.get(2)?,
                text: row.get(3)?,
                actor: row.get(4)?,
                time: row.get::<_, Option<i64>>(5)?.map(Time),
            })
        });
        rows.and_then(Iterator::collect).map_err(failed)
    }
}
