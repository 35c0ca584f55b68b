//! The Worker's own requests to the web: the token broker's, and those to an OTLP collector.

use std::time::Duration;

use toolweir::admin::{MAX_WEB_BYTES, WEB_TIMEOUT, WebRequest, WebResponse};
use toolweir::gateway::{Export, Flush};
use wasm_bindgen::JsCast;
use worker::web_sys::{AbortSignal, RequestInit, Response};
use worker::{Delay, Result};

use crate::body::{BodyReader, read_up_to};
use crate::timer::{now, within};
use crate::{http, js};

/// The options of a request that is given up after `limit`.
pub(crate) fn request(
    method: &str,
    headers: &[(&str, impl AsRef<str>)],
    body: &str,
    limit: Duration,
) -> Result<RequestInit> {
    let init = http::request_init(&method.into());
    init.set_headers(&http::headers(headers)?.into());
    init.set_signal(Some(&AbortSignal::timeout_with_f64(limit.as_millis() as f64)));
    if !body.is_empty() {
        init.set_body(&body.into());
    }
    Ok(init)
}

/// A response's whole body, unless that is over `most` bytes or comes too late.
pub(crate) async fn whole_body(
    response: &Response,
    most: usize,
    limit: Duration,
) -> Result<Vec<u8>> {
    let body = response.body().map(|stream| BodyReader::of(&stream)).transpose()?;
    Ok(read_up_to(body, most, limit)
        .await?
        .filter(|it| it.len() <= most)
        .ok_or("too large, or too late")?)
}

/// A deployed Worker reaches no private address, so `must_be_public` needs no check here.
pub(crate) async fn fetch(wanted: &WebRequest) -> Result<WebResponse> {
    let init = request(wanted.method, &wanted.headers, &wanted.body, WEB_TIMEOUT)?;
    let response: Response =
        within(WEB_TIMEOUT, &js::fetch(&wanted.url, &init)?).await?.unchecked_into();
    Ok(WebResponse {
        status: response.status(),
        challenge: response.headers().get("www-authenticate")?,
        body: whole_body(&response, MAX_WEB_BYTES, WEB_TIMEOUT).await?,
    })
}

pub(crate) async fn export(flush: Flush) {
    Delay::from(flush.after).await;
    for export in flush.take(now()) {
        if let Some(line) = export.finish(post(&export).await.ok(), now()) {
            worker::console_error!("toolweir: {line}");
        }
    }
}

async fn post(export: &Export) -> Result<u16> {
    let init = request("POST", &export.headers(), &export.body, Export::TIMEOUT)?;
    let response: Response =
        within(Export::TIMEOUT, &js::fetch(&export.url(), &init)?).await?.unchecked_into();
    http::discard(&response);
    Ok(response.status())
}
