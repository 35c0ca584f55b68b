//! Toolweir as a Cloudflare Worker. It carries bytes between the runtime and the core, and holds
//! no rule of its own.
//!
//! Two habits run through this crate:
//!
//! - It awaits only promises that are sure to settle, because a Rust future that waits for ever
//!   stays in wasm's memory. Any other promise is raced against a [`timer::Timer`].
//! - It uses the runtime's own `Request` and `Response`, and not the `worker` crate's wrappers.
//!   Those parse each URL, which adds Unicode tables to the bundle, and read an unknown method as GET.

mod admin;
mod background;
mod body;
mod call;
mod http;
mod isolate;
mod js;
mod jwt;
mod objects;
mod promise;
mod restart;
mod timer;
mod web;

use isolate::Isolate;
pub use isolate::load_config;
pub use objects::{Account, AuditLog};
pub use restart::restart_if_interrupted;
use worker::web_sys::{Request, Response};
use worker::{Context, Env, Result, event};

#[event(fetch)]
async fn fetch(request: Request, env: Env, context: Context) -> Result<Response> {
    let isolate = match Isolate::get(&env) {
        Ok(isolate) => isolate,
        Err(error) => {
            log_error("every request is denied until this is mended", error);
            return http::plain_text(503, "Toolweir has no valid configuration: see its log.\n");
        }
    };
    let url = request.url();
    let target = http::request_target(&url);
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    if toolweir::admin::serves(path) {
        // Boxed, so that every call does not allocate room for the admin API's state.
        Box::pin(admin::serve(isolate, &request, path, query, context)).await
    } else if toolweir::admin::is_sign_in_page(path) {
        Box::pin(admin::sign_in_page(isolate, &request, path, query)).await
    } else {
        call::serve(isolate, request, target, context).await
    }
}

fn log_error(what: &str, cause: impl std::fmt::Display) {
    worker::console_error!("toolweir: {what}: {cause}");
}
