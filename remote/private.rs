//! Folders that the machine's other accounts cannot enter, whatever the umask.

use std::fs;
#[cfg(unix)]
use std::os::unix::fs::{DirBuilderExt as _, PermissionsExt as _};
use std::path::Path;

use nests_engine::{AtPath as _, Result};

/// For packs and bundles on their way, since the system's temporary folder is open to all.
pub(crate) fn private_temp_folder(prefix: &str) -> Result<tempfile::TempDir> {
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(fs::Permissions::from_mode(0o700));
    builder.prefix(prefix).tempdir().at(std::env::temp_dir())
}

/// Creates `folder` and its parents for their owner alone, or closes it if it exists.
pub(crate) fn keep_for_owner(folder: &Path) -> Result<()> {
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    builder.mode(0o700);
    builder.recursive(true).create(folder).at(folder)?;
    #[cfg(unix)]
    if fs::metadata(folder).at(folder)?.permissions().mode() & 0o077 != 0 {
        fs::set_permissions(folder, fs::Permissions::from_mode(0o700)).at(folder)?;
    }
    Ok(())
}

/// Creates `folder` for its owner and, as far as the umask allows, its group.
pub(crate) fn create_for_group(folder: &Path) -> Result<()> {
    let builder = &mut fs::DirBuilder::new();
    #[cfg(unix)]
    builder.mode(0o770);
    builder.create(folder).at(folder)
}
