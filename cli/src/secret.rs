//! Tokens, and the secret with which a gateway that has grants signs session ids.

use std::fs::{self, OpenOptions};
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, anyhow};
use toolweir::gateway::SECRET_VARIABLE;

use crate::files::shown;

/// A random token. Its prefix lets a secret scanner, or a person, recognise it.
pub(crate) fn new_token() -> Result<String> {
    Ok(format!("twr_{}", random()?))
}

/// Adds the secret to the `.env` in a folder, unless it is there or in the environment.
pub(crate) fn ensure_in_env_file(folder: &Path) -> Result<()> {
    let path = folder.join(".env");
    let known = fs::read(&path).unwrap_or_default();
    let is_set =
        |line: &str| line.trim_start_matches("export ").starts_with(&format!("{SECRET_VARIABLE}="));
    if std::env::var_os(SECRET_VARIABLE).is_some()
        || String::from_utf8_lossy(&known).lines().any(is_set)
    {
        return Ok(());
    }
    let gap = if known.last().is_some_and(|last| *last != b'\n') { "\n" } else { "" };
    let line = format!("{gap}{SECRET_VARIABLE}={}\n", random()?);
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    let written = options
        .create(true)
        .append(true)
        .open(&path)
        .and_then(|mut it| it.write_all(line.as_bytes()));
    written.with_context(|| format!("cannot write {}", shown(&path)))?;
    anstream::eprintln!(
        "Wrote {SECRET_VARIABLE} to {}. Give it to the gateway, and keep that file out of version control.",
        shown(&path)
    );
    Ok(())
}

/// 256 random bits, in hex.
pub(crate) fn random() -> Result<String> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes).map_err(|error| anyhow!("cannot make a secret: {error}"))?;
    Ok(hex::encode(bytes))
}
