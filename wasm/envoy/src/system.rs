//! The clock, the log, the environment and random bits. In wasm, `std` has none of them.
#![allow(unsafe_code, reason = "the SDK does not wrap the WASI calls that Envoy provides")]

use std::time::UNIX_EPOCH;

use proxy_wasm::hostcalls;
use proxy_wasm::types::LogLevel;
use toolweir::Timestamp;

#[link(wasm_import_module = "wasi_snapshot_preview1")]
unsafe extern "C" {
    fn environ_sizes_get(count: *mut usize, bytes: *mut usize) -> u32;
    fn environ_get(pointers: *mut *mut u8, bytes: *mut u8) -> u32;
    fn random_get(bytes: *mut u8, length: usize) -> u32;
}

pub(crate) fn now() -> Timestamp {
    let since_epoch =
        hostcalls::get_current_time().ok().and_then(|now| now.duration_since(UNIX_EPOCH).ok());
    Timestamp::default().after(since_epoch.unwrap_or_default())
}

pub(crate) fn log(level: LogLevel, message: &str) {
    let _ = hostcalls::log(level, message);
}

/// One of the variables that `vm_config.environment_variables` passes in.
pub(crate) fn environment(name: &str) -> Option<String> {
    let (mut count, mut length) = (0, 0);
    // SAFETY: the host writes one integer through each pointer.
    if unsafe { environ_sizes_get(&raw mut count, &raw mut length) } != 0 {
        return None;
    }
    let (mut pointers, mut bytes) = (vec![std::ptr::null_mut(); count], vec![0; length]);
    // SAFETY: both buffers have the sizes that the host has just asked for.
    if unsafe { environ_get(pointers.as_mut_ptr(), bytes.as_mut_ptr()) } != 0 {
        return None;
    }
    let mut variables = bytes.split(|&byte| byte == 0);
    let value = variables
        .find_map(|variable| variable.strip_prefix(name.as_bytes())?.strip_prefix(b"="))?;
    Some(String::from_utf8_lossy(value).into())
}

pub(crate) fn random() -> u64 {
    let mut bytes = [0; 8];
    // SAFETY: the host writes no more than the length that it is given.
    unsafe { random_get(bytes.as_mut_ptr(), bytes.len()) };
    u64::from_le_bytes(bytes)
}
