//! How hooks find a `nests` that is not on the harness's PATH, such as one in a virtual environment
//! or in `node_modules`: by a link at a fixed place, to the native program.

use std::path::{Path, PathBuf};

/// In the home folder, whatever `NESTS_HOME` says, since hooks files are shared between people.
pub(super) const LINK: &str = ".config/nests/bin/nests";

fn link() -> Option<PathBuf> {
    Some(std::env::home_dir()?.join(LINK))
}

pub(crate) fn is_linked() -> bool {
    link().is_some_and(|link| link.is_file())
}

fn is_packaged(program: &Path) -> bool {
    let environment = program.ancestors().nth(2);
    program
        .ancestors()
        .any(|folder| folder.ends_with("node_modules"))
        || environment.is_some_and(|folder| folder.join("pyvenv.cfg").exists())
}

/// Points the link at this program, if npm or pip installed it. A failure only leaves hooks to the PATH.
pub fn note_program() {
    if let Some((program, link)) = std::env::current_exe().ok().zip(link())
        && is_packaged(&program)
        && !link.read_link().is_ok_and(|target| target == program)
    {
        let _ = point(&link, &program);
    }
}

#[cfg(unix)]
fn point(link: &Path, program: &Path) -> std::io::Result<()> {
    let folder = link.parent().unwrap_or(link);
    let mut private = std::fs::DirBuilder::new();
    std::os::unix::fs::DirBuilderExt::mode(&mut private, 0o700)
        .recursive(true)
        .create(folder)?;
    let new =
        tempfile::Builder::new().make_in(folder, |new| std::os::unix::fs::symlink(program, new))?;
    Ok(new.persist(link)?)
}

#[cfg(not(unix))]
fn point(_link: &Path, _program: &Path) -> std::io::Result<()> {
    Err(std::io::ErrorKind::Unsupported.into())
}
