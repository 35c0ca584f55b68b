//! The native host: [`run`] guards one server over stdio, and [`serve`] several over HTTP.
//!
//! It holds no rule. It starts processes and carries bytes between them, the network, the core and
//! a ledger in the same process. Logs go to `tracing`.
//!
//! This crate exists for Toolweir's own command line. Its API may change in any release.

pub mod child;
mod envelope;
mod host;
pub mod http;
mod link;
mod otlp;
pub mod run;
pub mod serve;

use std::time::SystemTime;

use toolweir::Timestamp;

pub use host::NativeHost;
pub use link::{LedgerLink, own_token};

/// How much is read from a pipe at a time.
const READ_BYTES: usize = 64 << 10;

fn now() -> Timestamp {
    Timestamp::default().after(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default())
}

/// Never resolves for `None`.
async fn sleep_until(deadline: Option<Timestamp>) {
    match deadline {
        Some(deadline) => tokio::time::sleep(deadline.since(now())).await,
        None => std::future::pending().await,
    }
}

fn random<const N: usize>() -> anyhow::Result<[u8; N]> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).map_err(|error| anyhow::anyhow!("no random bytes: {error}"))?;
    Ok(bytes)
}

fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
