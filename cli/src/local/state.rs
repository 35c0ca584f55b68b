//! The folder in which Toolweir keeps what must outlast a process.

use std::path::PathBuf;

use anyhow::{Context, Result};
use etcetera::base_strategy::{BaseStrategy, choose_native_strategy};

/// `TOOLWEIR_STATE`, or else a folder among the user's data on this machine.
pub(crate) fn default_dir() -> Result<PathBuf> {
    if let Some(chosen) = std::env::var_os("TOOLWEIR_STATE").filter(|it| !it.is_empty()) {
        return Ok(chosen.into());
    }
    let folders =
        choose_native_strategy().context("there is no home folder; set TOOLWEIR_STATE")?;
    // On Windows the data folder roams between machines, and this one is AppData\Local.
    let local = if cfg!(windows) { folders.cache_dir() } else { folders.data_dir() };
    Ok(local.join("toolweir"))
}
