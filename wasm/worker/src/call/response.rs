//! The head of the server's response: whether it passes as it is, is edited, or is replaced.

use wasm_bindgen::JsCast;
use worker::Result;
use worker::web_sys::{Headers, Response};

use super::stream::Pump;
use super::{Call, Stop};
use crate::http::{self, HeaderLines};

/// The content codings that the runtime removes from a body that is read, in its exact spelling.
const DECODED: [&str; 2] = ["gzip", "br"];

/// On Cloudflare, a fetch from a server that is down does not fail: it gives one of Cloudflare's
/// own error pages, with a status that HTTP does not define.
pub(super) fn is_cloudflare_error(response: &Response) -> bool {
    matches!(response.status(), 520..=527 | 530)
}

impl Call {
    pub(super) fn respond(mut self, upstream: Response) -> Result<Response> {
        match self.plan_response(upstream) {
            Ok((response, Some(pump))) => {
                self.waiter.invocation().clone().spawn(self.relay(pump));
                Ok(response)
            }
            Ok((response, None)) => self.finish_with(Ok(response)),
            Err(stop) => self.finish_with(Err(stop)),
        }
    }

    /// The response for the client, and a pump if its body has to pass through the Worker.
    fn plan_response(&mut self, upstream: Response) -> Result<(Response, Option<Pump>), Stop> {
        let status = upstream.status();
        let reads_headers = self.exchange.reads_response_headers() || (300..400).contains(&status);
        let headers = if reads_headers {
            HeaderLines::of(&upstream.headers())
        } else {
            HeaderLines::default()
        };
        let is_decoded = headers.get("content-encoding").is_some_and(|it| DECODED.contains(&it));
        let as_read =
            headers.iter().filter(|(name, _)| !is_decoded || *name != b"content-encoding");
        let plan = self.exchange.respond(status, as_read);
        if let Some(reply) = plan.reply {
            http::discard(&upstream);
            return Err(Stop::Reply(reply));
        }

        // The Worker stays with a long-lived stream, to end it for the core or for a client that left.
        let is_long_lived = self.method == "GET" || self.exchange.poll_timeout().is_some();
        if !plan.reads_body && !is_long_lived && http::is_empty(&plan.edits) {
            return Ok((upstream, None));
        }
        let mut body = upstream.body();
        let mut pump = None;
        if let Some(source) = body.take_if(|_| plan.reads_body || is_long_lived) {
            let (started, output) = Pump::new(&source, plan.reads_body)?;
            pump = Some(started);
            body = Some(output);
        }
        let response = Response::new_with_opt_readable_stream_and_init(
            body.as_ref(),
            upstream.unchecked_ref(),
        )
        .map_err(worker::Error::from)?;
        let headers = response.headers();
        http::edit(&headers, &plan.edits)?;
        if let Some(pump) = &mut pump {
            drop_decoded_coding(&headers)?;
            pump.sends_comments = is_long_lived && is_plain_event_stream(&headers)?;
        }
        Ok((response, pump))
    }
}

/// The runtime would encode a pumped body again if its header stayed, and hold events back to do so.
fn drop_decoded_coding(headers: &Headers) -> Result<()> {
    if headers.get("content-encoding")?.is_some_and(|coding| DECODED.contains(&&*coding)) {
        headers.delete("content-encoding")?;
    }
    Ok(())
}

fn is_plain_event_stream(headers: &Headers) -> Result<bool> {
    let content_type = headers.get("content-type")?.unwrap_or_default().to_ascii_lowercase();
    Ok(content_type.starts_with("text/event-stream") && !headers.has("content-encoding")?)
}
