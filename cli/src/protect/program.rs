//! The path at which a client will find this program, today and after a cache is cleared.

use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result};

use crate::files::{unicode, write_durably};

pub(super) struct Installed {
    pub(super) path: String,
    /// The running program, if `path` must first be made a copy of it.
    pub(super) copy_of: Option<PathBuf>,
}

impl Installed {
    /// The running program itself, or a copy in our own folder if it runs from a cache.
    pub(super) fn locate() -> Result<Self> {
        let running = env::current_exe().context("cannot tell where this program is")?;
        if !is_in_cache(&running) {
            return Ok(Self { path: unicode(&running)?, copy_of: None });
        }
        let name = format!("toolweir{}", env::consts::EXE_SUFFIX);
        let copy = super::own_folder()?.join("bin").join(name);
        let is_current = fs::read(&copy).is_ok_and(|it| fs::read(&running).ok() == Some(it));
        Ok(Self { path: unicode(&copy)?, copy_of: (!is_current).then_some(running) })
    }

    pub(super) fn install(&self) -> Result<()> {
        let Some(running) = &self.copy_of else { return Ok(()) };
        let permissions = fs::metadata(running)?.permissions();
        write_durably(Path::new(&self.path), &fs::read(running)?, Some(permissions), || Ok(()))
    }
}

/// Whether npx, `pnpm dlx`, `yarn dlx` or bunx unpacked it, and so may delete it at any time.
fn is_in_cache(program: &Path) -> bool {
    let folders = || program.iter().filter_map(|folder| folder.to_str());
    folders().any(|folder| folder == "node_modules" || folder == "unplugged")
        && folders().any(|folder| {
            matches!(folder, "_npx" | "dlx")
                || folder.starts_with("dlx-")
                || folder.starts_with("bunx-")
        })
}
