//! Opening a harness's SQLite database, which it may be writing to.

use std::path::Path;
use std::time::Duration;

use rusqlite::{Connection, OpenFlags};

const WAIT_FOR_WRITER: Duration = Duration::from_secs(1);

/// Read-only. Its views could run queries of their own, so they are turned off.
pub(super) fn open(path: &Path) -> rusqlite::Result<Connection> {
    // Opening a pipe would wait for a writer.
    if !path.is_file() {
        return Err(rusqlite::Error::InvalidPath(path.into()));
    }
    let database = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
    database.busy_timeout(WAIT_FOR_WRITER)?;
    database.set_db_config(
        rusqlite::config::DbConfig::SQLITE_DBCONFIG_ENABLE_VIEW,
        false,
    )?;
    Ok(database)
}
