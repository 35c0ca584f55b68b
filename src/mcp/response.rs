//! Reads a response body as it streams: filters its lists, masks its secrets, and notes how the call came out.

use serde::de::IgnoredAny;

use super::edits::{Edits, Findings, MAX_EDITS, ResultFilter};
use super::held::Held;
use super::json::{Json, Kind, Node};
use super::listing;
use super::masking::Masker;
use super::sse::{BOM, Event, Splitter};
use super::{RequestId, reply};

/// Room for what an event has beside its data: field names, an id and line endings.
const EVENT_FRAMING_BYTES: usize = 1 << 10;

/// How a body is cut into messages.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Framing {
    Events,
    /// One JSON text.
    Whole,
    /// A stream that may never end, though it is not labelled as events. Its first byte tells
    /// whether it has events or JSON texts.
    Unlabelled,
    /// JSON texts, one after another.
    Texts,
}

/// What a [`ResponseReader`] is to do.
pub(crate) struct Reading {
    pub(crate) framing: Framing,
    pub(crate) id: Option<RequestId>,
    pub(crate) max_bytes: usize,
    pub(crate) editing: Editing,
    /// A message that cannot be read might have had to be edited, and must become an error.
    pub(crate) fail_closed: bool,
    /// The stream may be that of the 2024 transport, which sends the client to another URL.
    pub(crate) refuse_endpoint: bool,
    /// A rule reads the call's result, so a copy of it is kept.
    pub(crate) keeps_result: bool,
}

/// What is done with a message that its filter would change.
#[derive(Clone, Copy, Eq, PartialEq)]
pub(crate) enum Editing {
    /// The policy could change no message that may come.
    Needless,
    /// What would change is recorded, and nothing is changed.
    Shadow,
    On,
}

/// How the server answered the request.
pub(crate) enum CallOutcome {
    /// With the `result` as the server sent it, if that is to be kept.
    Succeeded(Option<String>),
    /// With a task, or some other kind of result that is not the call's own yet.
    Deferred,
    /// With a JSON-RPC error or `isError`.
    Failed,
    /// With `input_required`, and this `requestState`.
    NeedsInput(Option<String>),
}

pub(crate) struct ResponseReader {
    reading: Reading,
    state: State,
    events: Splitter,
    is_first_event: bool,
    text: Held,
    outcome: Option<CallOutcome>,
    met_unreadable: bool,
    pub(crate) findings: Findings,
}

enum State {
    Reading,
    /// The body cannot be read, for this reason. The error is written when its first byte comes.
    Failing(String),
    Discarding,
    Passing,
}

impl ResponseReader {
    pub(crate) fn new(reading: Reading) -> Self {
        Self {
            reading,
            state: State::Reading,
            events: Splitter::default(),
            is_first_event: true,
            text: Held::default(),
            outcome: None,
            met_unreadable: false,
            findings: Findings::default(),
        }
    }

    /// A reader that answers with an error in place of the body.
    pub(crate) fn failing(reading: Reading, why: String) -> Self {
        Self { state: State::Failing(why), ..Self::new(reading) }
    }

    /// Takes the next chunk, and gives what the client may have now.
    pub(crate) fn feed(
        &mut self,
        chunk: &[u8],
        is_last: bool,
        filter: &dyn ResultFilter,
    ) -> Vec<u8> {
        let mut out = Vec::new();
        match &self.state {
            State::Reading => self.read(chunk, is_last, filter, &mut out),
            State::Failing(why) if !chunk.is_empty() => self.give_up(&why.clone(), &mut out),
            State::Passing => out.extend_from_slice(chunk),
            State::Failing(_) | State::Discarding => {}
        }
        out
    }

    /// Stops reading. The rest of the body is replaced by an error, or passes if it safely can.
    pub(crate) fn give_up(&mut self, why: &str, out: &mut Vec<u8>) {
        let (mut text, mut events) =
            (std::mem::take(&mut self.text), std::mem::take(&mut self.events));
        if !self.reading.fail_closed {
            self.state = State::Passing;
            return out.extend([text.take(), events.take()].into_iter().flatten());
        }
        self.state = State::Discarding;
        let error = self.error(why);
        match self.reading.framing {
            Framing::Events => Event::new(b"").write_instead(&error, out),
            _ => out.extend(error.into_bytes()),
        }
    }

    pub(crate) fn buffered(&self) -> usize {
        self.text.len() + self.events.pending()
    }

    /// The server's answer to the request, if it has come since this was last called.
    pub(crate) fn take_outcome(&mut self) -> Option<CallOutcome> {
        self.outcome.take()
    }

    /// Whether a message was replaced by an error.
    pub(crate) fn met_unreadable(&self) -> bool {
        self.met_unreadable
    }

    fn read(
        &mut self,
        mut chunk: &[u8],
        is_last: bool,
        filter: &dyn ResultFilter,
        out: &mut Vec<u8>,
    ) {
        if self.reading.framing == Framing::Unlabelled {
            self.reading.framing = match chunk.trim_ascii_start().first() {
                None => return out.extend_from_slice(chunk),
                Some(b'{' | b'[') => Framing::Texts,
                Some(_) => Framing::Events,
            };
        }
        if self.reading.framing == Framing::Events {
            while let Some(event) = self.events.next(&mut chunk) {
                self.event(&event, filter, out);
                if !matches!(self.state, State::Reading) {
                    return;
                }
            }
        } else {
            self.text.push(chunk);
        }
        if self.reading.framing == Framing::Texts && chunk.trim_ascii_end().ends_with(b"}") {
            self.complete_texts(filter, out);
        }
        // The limit is on an event's data, which is measured once the event is whole.
        let framing = if self.reading.framing == Framing::Events { EVENT_FRAMING_BYTES } else { 0 };
        if self.buffered() > self.reading.max_bytes + framing {
            self.give_up(&self.too_large(), out);
        } else if is_last {
            // A client should drop an event that the stream's end cut short, but not all do.
            let (event, text) = (self.events.take(), self.text.take());
            self.event(&event, filter, out);
            self.text(&text, filter, out);
        }
    }

    fn complete_texts(&mut self, filter: &dyn ResultFilter, out: &mut Vec<u8>) {
        let held = self.text.take();
        let mut texts = serde_json::Deserializer::from_slice(&held).into_iter::<IgnoredAny>();
        let mut done = 0;
        while let Some(Ok(_)) = texts.next() {
            self.text(held.get(done..texts.byte_offset()).unwrap_or_default(), filter, out);
            done = texts.byte_offset();
        }
        let rest = held.get(done..).unwrap_or_default();
        if rest.trim_ascii().is_empty() {
            out.extend_from_slice(rest)
        } else {
            self.text.push(rest)
        }
    }

    fn text(&mut self, text: &[u8], filter: &dyn ResultFilter, out: &mut Vec<u8>) {
        match self.edit(text, filter) {
            Ok(Some(edited)) => out.extend(edited.into_bytes()),
            Err(why) if self.reading.fail_closed => out.extend(self.error(&why).into_bytes()),
            Ok(None) | Err(_) => out.extend_from_slice(text),
        }
    }

    fn event(&mut self, mut bytes: &[u8], filter: &dyn ResultFilter, out: &mut Vec<u8>) {
        // A byte order mark counts only at the start of a stream. Later, a client takes it for part of a field's name.
        if std::mem::take(&mut self.is_first_event)
            && let Some(rest) = bytes.strip_prefix(BOM)
        {
            out.extend_from_slice(BOM);
            bytes = rest;
        }
        let event = Event::new(bytes);
        if self.reading.refuse_endpoint && event.is_named(b"endpoint") {
            self.reading.fail_closed = true;
            return self.give_up("the server speaks the 2024 HTTP+SSE transport", out);
        }
        if self.reading.fail_closed && event.has_stray_json() {
            return self.give_up("it is labelled as an event stream, but is not one", out);
        }
        let data = event.data();
        // Data with no `{`, such as "ping", can hold no list or result, and so passes unread.
        let edited = if data.contains(&b'{') { self.edit(&data, filter) } else { Ok(None) };
        match edited {
            Ok(Some(edited)) => event.write_with(&edited, out),
            Err(why) if self.reading.fail_closed => event.write_instead(&self.error(&why), out),
            Ok(None) | Err(_) => out.extend_from_slice(bytes),
        }
    }

    /// The filtered text, `None` if it needs no change, or why it cannot be read.
    fn edit(&mut self, bytes: &[u8], filter: &dyn ResultFilter) -> Result<Option<String>, String> {
        if bytes.len() > self.reading.max_bytes {
            return Err(self.too_large());
        } else if bytes.trim_ascii().is_empty() {
            return Ok(None);
        }
        let text = simdutf8::basic::from_utf8(bytes).map_err(|_| "it is not valid UTF-8")?;
        let json = Json::lenient(text).map_err(|error| error.to_string())?;
        let mut edits = Edits::default();
        let single = Some(json.root()).filter(|root| root.kind() != Kind::List);
        for message in single.into_iter().chain(json.root().items()) {
            self.message(message, filter, &mut edits)?;
        }
        match self.reading.editing {
            Editing::On if edits.are_too_many() => Err(format!("it needs over {MAX_EDITS} edits")),
            Editing::On => Ok(edits.apply(text)),
            Editing::Needless | Editing::Shadow => Ok(None),
        }
    }

    fn message(
        &mut self,
        message: Node<'_>,
        filter: &dyn ResultFilter,
        edits: &mut Edits,
    ) -> Result<(), String> {
        if message.kind() != Kind::Object {
            return Err("it is not a JSON-RPC message".into());
        }
        let [id, result, error] =
            message.get_each(["id", "result", "error"]).map_err(listing::ambiguous)?;
        if self.reading.id.as_ref().zip(id).is_some_and(|(ours, theirs)| ours.is(theirs)) {
            self.outcome = self
                .outcome
                .take()
                .or_else(|| CallOutcome::of(result, error, self.reading.keeps_result));
        }
        if self.reading.editing == Editing::Needless {
            return Ok(());
        }
        if let Some(result) = result {
            listing::filter(result, filter, edits, &mut self.findings)?;
        }
        if filter.redacts() {
            let mut masker = Masker { filter, edits, masked: &mut self.findings.redacted };
            result.into_iter().chain(error).for_each(|answer| masker.answer(answer));
        }
        Ok(())
    }

    fn too_large(&self) -> String {
        format!("it is larger than max_response_bytes ({})", self.reading.max_bytes)
    }

    fn error(&mut self, why: &str) -> String {
        self.met_unreadable = true;
        let text = format!("Toolweir withheld the server's response, because {why}.");
        reply::error(self.reading.id.as_ref(), reply::INTERNAL_ERROR, &text, None)
    }
}

impl CallOutcome {
    /// `None` for a request of the server's that happens to have the same id.
    fn of(result: Option<Node<'_>>, error: Option<Node<'_>>, keeps_result: bool) -> Option<Self> {
        let Some(result) = result else {
            return error.filter(|error| error.kind() == Kind::Object).map(|_| Self::Failed);
        };
        let [is_error, kind, state, task] =
            result.get_each(["isError", "resultType", "requestState", "task"]).ok()?;
        let is_error = is_error.filter(|it| it.kind() != Kind::Null).map(Node::as_bool);
        let has_task = task.is_some_and(|task| task.kind() == Kind::Object);
        Some(match (kind.and_then(Node::as_str).as_deref(), is_error) {
            (Some("input_required"), _) => {
                Self::NeedsInput(state.and_then(Node::as_str).map(String::from))
            }
            (_, Some(Some(true))) => Self::Failed,
            (None | Some("complete"), None | Some(Some(false))) if !has_task => {
                Self::Succeeded(keeps_result.then(|| result.raw().into()))
            }
            _ => Self::Deferred,
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::{Value, json};

    use super::*;
    use crate::mcp::ListKind;
    use crate::testing::{any_json, seeded};

    const SECRET: &str = "k\n😀\"y";

    struct HideSecrets;

    impl ResultFilter for HideSecrets {
        fn filters(&self, kind: ListKind) -> bool {
            kind == ListKind::Tools
        }

        fn shows(&self, _: ListKind, name: &str) -> bool {
            name != "secret"
        }

        fn is_as_pinned(&self, _: &str, _: &str) -> bool {
            true
        }

        fn redacts(&self) -> bool {
            true
        }

        fn secrets(&self, text: &str) -> Vec<std::ops::Range<usize>> {
            text.match_indices(SECRET).map(|(at, _)| at..at + SECRET.len()).collect()
        }
    }

    fn read(framing: Framing, body: &str, chunk_size: usize) -> String {
        let reading = Reading {
            framing,
            id: None,
            max_bytes: 1 << 20,
            editing: Editing::On,
            fail_closed: true,
            refuse_endpoint: false,
            keeps_result: false,
        };
        let mut reader = ResponseReader::new(reading);
        let chunks = body.as_bytes().chunks(chunk_size);
        let mut out: Vec<u8> = chunks.flat_map(|c| reader.feed(c, false, &HideSecrets)).collect();
        out.extend(reader.feed(b"", true, &HideSecrets));
        String::from_utf8(out).unwrap()
    }

    fn list(hidden: &[bool], schema: &Value) -> Value {
        let tool = |&hidden| json!({"name": if hidden { "secret" } else { "open" }, "x": schema});
        json!({"id": 1, "result": {"tools": hidden.iter().map(tool).collect::<Value>()}})
    }

    proptest! {
        #![proptest_config(seeded(200))]

        #[test]
        fn exactly_the_hidden_entries_go_however_the_stream_is_cut(
            hidden in prop::collection::vec(any::<bool>(), 0..5),
            schema in any_json(),
            ending in prop::sample::select(vec!["\n", "\r", "\r\n"]),
            chunk_size in 1..40_usize,
        ) {
            let shown: Vec<_> = hidden.iter().copied().filter(|hidden| !hidden).collect();
            let (sent, expected) = (list(&hidden, &schema), list(&shown, &schema));
            prop_assert_eq!(read(Framing::Whole, &sent.to_string(), chunk_size), expected.to_string());
            prop_assert_eq!(
                read(Framing::Unlabelled, &format!("{sent}\n{sent}\n"), chunk_size),
                format!("{expected}\n{expected}\n")
            );

            let stream = |data: &Value| {
                format!(": hi\nid: 0\ndata:\n\nid: 1\ndata: {data}\n\n: bye\n").replace('\n', ending)
            };
            prop_assert_eq!(read(Framing::Events, &stream(&sent), chunk_size), stream(&expected));

            let multiline = format!("data: {}\n\n", format!("{sent:#}").replace('\n', "\ndata: "));
            let filtered = read(Framing::Events, &multiline.replace('\n', ending), chunk_size);
            let data = Event::new(filtered.as_bytes()).data();
            prop_assert_eq!(
                serde_json::from_slice::<Value>(&data).unwrap(),
                serde_json::from_str::<Value>(&expected.to_string()).unwrap()
            );
        }
    }

    proptest! {
        #![proptest_config(seeded(200))]

        #[test]
        fn a_secret_is_masked_however_it_is_escaped_and_nothing_else_changes(
            around in any_json(),
            escaped in prop::collection::vec(any::<bool>(), 5),
            chunk_size in 1..40_usize,
        ) {
            let spell = |(c, is_escaped): (char, bool)| match is_escaped {
                true => c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04X}")).collect(),
                false => json!(c).to_string().replacen('"', "", 1).strip_suffix('"').unwrap().to_owned(),
            };
            let written: String = SECRET.chars().zip(escaped).map(spell).collect();
            let body = |it: &str| format!(
                r#"{{"id":1,"result":{{"structuredContent":[{around},[[[[{{"{it}":"\u00e9\\{it}{it}\ud83d"}}]]]],{around}]}}}}"#
            );
            prop_assert_eq!(read(Framing::Whole, &body(&written), chunk_size), body("[redacted]"));
        }
    }

    #[test]
    fn results_that_only_a_strict_reader_would_refuse_pass_unchanged() {
        let body = r#"{"id":1,"result":{"content":[{"text":"cut \ud83d"}],"x":{"a":1,"a":2}}}"#;
        assert_eq!(read(Framing::Whole, body, 7), body);
    }

    #[test]
    fn a_byte_order_mark_counts_only_at_the_start_of_a_stream() {
        let event = |tools| format!("\u{feff}data: {{\"result\":{{\"tools\":[{tools}]}}}}\n\n");
        assert_eq!(read(Framing::Events, &event(r#"{"name":"secret"}"#), 1), event(""));

        // A client ignores the lines that would put the entry inside another.
        let nested = "\n\u{feff}data: {\"name\":\"open\",\"x\":[\n\
                      data: {\"name\":\"secret\"}\n\u{feff}data: ]}\ndata: ";
        let out = read(Framing::Events, &event(nested), 1);
        assert!(out.contains("-32603") && !out.contains("secret"), "{out}");
    }

    #[test]
    fn a_second_list_under_the_same_key_is_not_passed() {
        let body = r#"{"id":1,"result":{"tools":[],"tools":[{"name":"secret"}]}}"#;
        let out = read(Framing::Whole, body, 1000);
        assert!(out.contains("-32603") && !out.contains("secret"), "{out}");
    }
}
