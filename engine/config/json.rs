//! Reading and writing a config file, with errors that say what is wrong in it.

use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::error::Category;

use crate::disk;
use crate::error::{ErrorKind, Result};
use crate::store::{FORMAT, from_the_future};

pub(super) fn read_json<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    const MAX_BYTES: u64 = 1 << 20;
    #[derive(Deserialize)]
    struct Versioned {
        format: u32,
    }
    let invalid = |problem: &str| {
        ErrorKind::Invalid
            .error(format!("{}: {problem}", path.display()))
            .with_hint("Correct that file, then try again.")
    };
    if path
        .metadata()
        .is_ok_and(|meta| !meta.is_file() || meta.len() > MAX_BYTES)
    {
        return Err(invalid("not a file of at most 1 MiB"));
    }
    let Some(text) = disk::read(path)?.map(|bytes| disk::decode(&bytes)) else {
        return Ok(None);
    };
    if let Ok(Versioned { format }) = serde_json::from_str(&text)
        && format > FORMAT
    {
        return Err(from_the_future(&path.display().to_string(), format));
    }
    serde_json::from_str(&text).map(Some).map_err(|cause| {
        let problem = match cause.classify() {
            Category::Syntax => {
                format!("not plain JSON, which has no comments or trailing commas: {cause}")
            }
            Category::Eof => format!("empty or cut short: {cause}"),
            _ => cause.to_string(),
        };
        invalid(&problem).caused_by(cause)
    })
}

pub(super) fn pretty(value: &impl Serialize) -> Vec<u8> {
    (serde_json::to_string_pretty(value).expect("config is plain JSON") + "\n").into_bytes()
}

pub(super) fn write_json(path: &Path, value: &impl Serialize) -> Result<()> {
    disk::write(path, &pretty(value))
}
