//! Which trace a request belongs to, by W3C Trace Context.

use crate::mcp::Message;
use crate::text::{clip, hex, sha256};

const MAX_VERSION_CHARS: usize = 32;

pub(crate) struct TraceContext {
    pub(crate) trace_id: String,
    pub(super) span_id: String,
    /// `None` for a request that came with no trace, whose span starts one.
    pub(super) parent_id: Option<String>,
    pub(super) is_sampled: bool,
    pub(super) protocol_version: Option<String>,
}

impl TraceContext {
    /// The ids are a hash of the request's own, so that they are as random as a sampler expects.
    pub(crate) fn new(
        request_id: &str,
        traceparent: Option<&[u8]>,
        version: Option<&[u8]>,
    ) -> Self {
        let hash = sha256(request_id.as_bytes());
        let (trace, rest) = hash.split_at(16);
        let mut context = Self {
            trace_id: hex(trace),
            span_id: hex(rest.split_at(8).0),
            parent_id: None,
            is_sampled: true,
            protocol_version: None,
        };
        let [traceparent, version] = [traceparent, version].map(|it| str::from_utf8(it?).ok());
        context.take(traceparent, version);
        context
    }

    /// What a message says comes before what its headers said.
    pub(crate) fn read(&mut self, message: &Message<'_>) {
        let text = |key| message.meta(key)?.as_str();
        let version = text("io.modelcontextprotocol/protocolVersion");
        self.take(text("traceparent").as_deref(), version.as_deref());
    }

    fn take(&mut self, traceparent: Option<&str>, version: Option<&str>) {
        if let Some((trace_id, parent_id, is_sampled)) = traceparent.and_then(parse) {
            (self.trace_id, self.parent_id) = (trace_id.into(), Some(parent_id.into()));
            self.is_sampled = is_sampled;
        }
        if let Some(version) = version {
            self.protocol_version = Some(clip(version, MAX_VERSION_CHARS).into());
        }
    }
}

/// The trace, the parent and whether it is sampled. A later version may have more fields.
fn parse(traceparent: &str) -> Option<(&str, &str, bool)> {
    let mut fields = traceparent.trim().split('-');
    let mut field = |length: usize| {
        let is_hex = |it: &str| it.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
        fields.next().filter(|it| it.len() == length && is_hex(it))
    };
    let (version, trace, parent, flags) = (field(2)?, field(32)?, field(16)?, field(2)?);
    let is_set = |id: &str| id.bytes().any(|byte| byte != b'0');
    let is_whole = version != "ff" && (version != "00" || fields.next().is_none());
    let is_sampled = u8::from_str_radix(flags, 16).ok()? & 1 == 1;
    (is_whole && is_set(trace) && is_set(parent)).then_some((trace, parent, is_sampled))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_well_formed_traceparent_is_a_parent() {
        let (trace, parent) = ("ab".repeat(16), "cd".repeat(8));
        let read = |text: String| parse(&text).map(|(.., is_sampled)| is_sampled);
        assert_eq!(read(format!("00-{trace}-{parent}-03")), Some(true));
        assert_eq!(read(format!("01-{trace}-{parent}-00-more")), Some(false));
        for text in [
            format!("00-{trace}-{parent}-01-more"),
            format!("ff-{trace}-{parent}-01"),
            format!("00-{}-{parent}-01", "0".repeat(32)),
            format!("00-{}-{parent}-01", trace.to_uppercase()),
            format!("00-{trace}-\"{}-01", "c".repeat(15)),
        ] {
            assert_eq!(read(text), None);
        }
    }
}
