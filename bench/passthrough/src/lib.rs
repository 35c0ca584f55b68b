//! The least that a proxy on the `worker` crate can do: send a request on, unread, and log a line.

use worker::{Context, Env, Fetch, Request, RequestInit, Response, Result, console_log, event};

#[event(fetch)]
async fn fetch(request: Request, env: Env, _: Context) -> Result<Response> {
    let mut init = RequestInit::new();
    init.with_method(request.method())
        .with_headers(request.headers().clone())
        .with_body(request.inner().body().map(Into::into));
    let url = env.var("UPSTREAM")?.to_string();
    let response = Fetch::Request(Request::new_with_init(&url, &init)?).send().await?;
    console_log!("{}", response.status_code());
    Ok(response)
}
