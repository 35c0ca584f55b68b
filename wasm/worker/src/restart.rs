//! Replaces a wasm instance that was stopped in the middle of its work.
//!
//! A panic, or the runtime ending a request for its CPU time, abandons Rust's frames without
//! unwinding them. A lock or the task queue may then stay taken, and fail every later request.

use std::cell::OnceCell;
use std::hint::black_box;

use wasm_bindgen::prelude::*;

thread_local! {
    static STACK_TOP: OnceCell<usize> = const { OnceCell::new() };
}

/// Gives whether the next call into wasm will start a new instance, which needs its config again.
/// It must be called from outside wasm: abandoned frames show in where the stack then starts.
#[wasm_bindgen(js_name = restartIfInterrupted)]
pub fn restart_if_interrupted() -> bool {
    let local = 0_u8;
    let top = std::ptr::from_ref(black_box(&local)).addr();
    let is_interrupted = STACK_TOP.with(|first| *first.get_or_init(|| top) != top);
    if is_interrupted {
        crate::log_error("the Worker restarts", "a request was stopped by a limit or a panic");
        wasm_bindgen::handler::schedule_reinit();
    }
    is_interrupted
}
