//! Cuts byte streams into messages, and holds no more of one than a limit.

use crate::mcp::sse::{BOM, Event, Splitter};

/// How much of a message's top level is kept. A longer id is not worth answering.
const MAX_OUTLINE_BYTES: usize = 1 << 10;

/// Cuts a stream into lines.
#[derive(Default)]
pub struct Lines {
    pending: Vec<u8>,
    /// Takes the place of `pending` once the line is over the limit.
    outline: Option<Outline>,
}

/// One line, without its ending.
pub enum Line {
    /// It is within the limit.
    Whole(Vec<u8>),
    /// It is over the limit. This is its [`outline`].
    TooLong(String),
}

impl Lines {
    /// Takes bytes from the front of `chunk` until a line is complete, and gives that.
    pub fn next(&mut self, chunk: &mut &[u8], limit: usize) -> Option<Line> {
        let end = memchr::memchr(b'\n', chunk);
        let part = chunk.split_off(..end.unwrap_or(chunk.len()))?;
        // One byte more, for the CR of a CRLF.
        if self.outline.is_none() && self.pending.len() + part.len() > limit + 1 {
            self.outline.insert(Outline::default()).feed(&std::mem::take(&mut self.pending));
        }
        match &mut self.outline {
            Some(outline) => outline.feed(part),
            None => self.pending.extend_from_slice(part),
        }
        chunk.split_off_first()?;
        if let Some(outline) = self.outline.take() {
            return Some(Line::TooLong(outline.into_text()));
        }
        let mut line = std::mem::take(&mut self.pending);
        line.pop_if(|last| *last == b'\r');
        Some(if line.len() > limit { Line::TooLong(outline(&line)) } else { Line::Whole(line) })
    }
}

/// A JSON object with every object and list in it emptied, such as `{"result":{},"id":7}`. It tells
/// whose a message is, though the message itself cannot be read.
pub fn outline(json: &[u8]) -> String {
    let mut outline = Outline::default();
    outline.feed(json);
    outline.into_text()
}

#[derive(Default)]
struct Outline {
    kept: Vec<u8>,
    depth: usize,
    is_in_string: bool,
    is_escaped: bool,
}

impl Outline {
    fn feed(&mut self, bytes: &[u8]) {
        for &byte in bytes {
            let outer_depth = self.depth;
            match byte {
                _ if std::mem::take(&mut self.is_escaped) => {}
                b'\\' if self.is_in_string => self.is_escaped = true,
                b'"' => self.is_in_string = !self.is_in_string,
                _ if self.is_in_string => {}
                b'{' | b'[' => self.depth += 1,
                b'}' | b']' => self.depth = self.depth.saturating_sub(1),
                b' ' | b'\t' | b'\r' => continue,
                _ => {}
            }
            if outer_depth.min(self.depth) <= 1 && self.kept.len() < MAX_OUTLINE_BYTES {
                self.kept.push(byte);
            }
        }
    }

    fn into_text(self) -> String {
        String::from_utf8_lossy(&self.kept).into()
    }
}

/// Cuts a stream of server-sent events into their data.
#[derive(Default)]
pub struct Events {
    splitter: Splitter,
    has_started: bool,
    /// The id to resume the stream from.
    pub last_id: Option<Vec<u8>>,
}

impl Events {
    /// Takes bytes from the front of `chunk` until an event is complete, and gives its data.
    pub fn next(&mut self, chunk: &mut &[u8]) -> Option<Vec<u8>> {
        let bytes = self.splitter.next(chunk)?;
        let is_first = !std::mem::replace(&mut self.has_started, true);
        let event = Event::new(bytes.strip_prefix(BOM).filter(|_| is_first).unwrap_or(&bytes));
        self.last_id = event.id().map(Vec::from).or(self.last_id.take());
        Some(event.data().into())
    }

    /// How many bytes of the next event it holds.
    pub fn pending(&self) -> usize {
        self.splitter.pending()
    }
}

/// Writes a JSON text as one line. JSON has line breaks only as white space, and some readers end a
/// line at a lone CR.
pub fn push_line(out: &mut Vec<u8>, json: &[u8]) {
    let start = out.len();
    out.extend_from_slice(json);
    for at in memchr::memchr2_iter(b'\n', b'\r', json) {
        out.get_mut(start + at).into_iter().for_each(|byte| *byte = b' ');
    }
    out.push(b'\n');
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::{Value, json};

    use super::*;
    use crate::testing::{any_json, seeded};

    fn lines(stream: &[u8], chunk_size: usize, limit: usize) -> Vec<Result<String, String>> {
        let (mut splitter, mut found) = (Lines::default(), Vec::new());
        for mut chunk in stream.chunks(chunk_size) {
            while let Some(line) = splitter.next(&mut chunk, limit) {
                found.push(match line {
                    Line::Whole(line) => Ok(String::from_utf8(line).unwrap()),
                    Line::TooLong(outline) => Err(outline),
                });
            }
            assert!(splitter.pending.len() <= limit + 1);
        }
        found
    }

    #[test]
    fn the_limit_is_on_a_line_without_its_ending() {
        for size in 1..8 {
            let expected = [Ok("123".into()), Err("1234".into()), Ok(String::new())];
            assert_eq!(lines(b"123\r\n1234\n\nunended", size, 3), expected);
        }
    }

    proptest! {
        #![proptest_config(seeded(200))]

        #[test]
        fn a_line_over_the_limit_still_tells_its_id(value in any_json(), size in 1..40_usize) {
            let stream = format!("{{\"result\": {}, \"id\": \"a}}\\\"\"}}\n", json!({ "id": value }));
            let [Err(outline)] = &*lines(stream.as_bytes(), size, 10) else { panic!() };
            let expected = json!({ "result": {}, "id": "a}\"" });
            prop_assert_eq!(serde_json::from_str::<Value>(outline).unwrap(), expected);
        }
    }
}
