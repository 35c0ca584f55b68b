//! Cuts a stream of server-sent events into whole events, wherever its chunks are split.

use std::borrow::Cow;

use super::held::Held;

pub(crate) const BOM: &[u8] = b"\xef\xbb\xbf";

/// Holds back only the event that is still arriving.
#[derive(Default)]
pub(crate) struct Splitter {
    pending: Held,
    /// Where the line that is still arriving starts in `pending`.
    line_start: usize,
    /// The last line ended in CR, so an LF that comes next is part of that ending.
    after_cr: bool,
}

/// The bytes of one event, or of a comment or blank line between events.
pub(crate) struct Event<'a>(&'a [u8]);

/// The data of each event of a whole stream, whose last event need not be ended.
#[cfg(feature = "authoring")]
pub(crate) fn data_of_events(mut stream: &[u8]) -> Vec<Vec<u8>> {
    let mut splitter = Splitter::default();
    let mut events = Vec::from_iter(std::iter::from_fn(|| splitter.next(&mut stream)));
    events.push(splitter.take());
    events.iter().map(|event| Event::new(event).data().into_owned()).collect()
}

impl Splitter {
    /// Takes bytes from the front of `chunk` until something is complete, and gives that.
    pub(crate) fn next(&mut self, chunk: &mut &[u8]) -> Option<Vec<u8>> {
        if !chunk.is_empty() && std::mem::take(&mut self.after_cr) && chunk.starts_with(b"\n") {
            *chunk = chunk.get(1..)?;
            if self.pending.len() == 0 {
                return Some(b"\n".into());
            }
            self.pending.push(b"\n");
            self.line_start += 1;
        }
        while !chunk.is_empty() {
            let (content, ending) = first_line(chunk);
            self.pending.push(chunk.split_off(..content.len() + ending.len())?);
            if ending.is_empty() {
                break;
            }
            self.after_cr = chunk.is_empty() && ending == b"\r";
            let is_blank = self.pending.len() == self.line_start + ending.len();
            // A keep-alive need not be followed by a blank line, and must not wait for one.
            let is_lone_comment = self.line_start == 0 && self.pending.first() == Some(b':');
            if is_blank || is_lone_comment {
                return Some(self.take());
            }
            self.line_start = self.pending.len();
        }
        None
    }

    pub(crate) fn pending(&self) -> usize {
        self.pending.len()
    }

    /// Gives up whatever has arrived of the next event.
    pub(super) fn take(&mut self) -> Vec<u8> {
        self.line_start = 0;
        self.pending.take()
    }
}

impl<'a> Event<'a> {
    pub(crate) fn new(bytes: &'a [u8]) -> Self {
        Self(bytes)
    }

    pub(crate) fn data(&self) -> Cow<'a, [u8]> {
        let mut values = self.values(b"data");
        let first = Cow::from(values.next().unwrap_or_default());
        values.fold(first, |mut data, value| {
            data.to_mut().push(b'\n');
            data.to_mut().extend_from_slice(value);
            data
        })
    }

    pub(crate) fn id(&self) -> Option<&'a [u8]> {
        self.values(b"id").last()
    }

    pub(super) fn is_named(&self, name: &[u8]) -> bool {
        self.values(b"event").last() == Some(name)
    }

    /// Whether there is JSON outside the fields of an event, where it would pass unread.
    pub(super) fn has_stray_json(&self) -> bool {
        self.lines().any(|line| {
            !matches!(field(line).0, b"" | b"data" | b"event" | b"id" | b"retry")
                && line.iter().any(|byte| matches!(byte, b'{' | b'[' | b'"'))
        })
    }

    /// Writes this event with other data, in place of its first `data` line.
    pub(super) fn write_with(&self, data: &str, out: &mut Vec<u8>) {
        let replaced: usize = self.values(b"data").map(<[u8]>::len).sum();
        out.reserve(self.0.len() - replaced + data.len());
        let mut data = Some(data);
        for line in self.lines() {
            if field(line).0 != b"data" {
                out.extend_from_slice(line);
            } else if let Some(data) = data.take() {
                let ending = Some(first_line(line).1).filter(|ending| !ending.is_empty());
                for part in data.split('\n') {
                    out.extend_from_slice(b"data: ");
                    out.extend_from_slice(part.as_bytes());
                    out.extend_from_slice(ending.unwrap_or(b"\n"));
                }
            }
        }
    }

    /// Writes a message in place of this event. The id is kept, so that a client resumes past it.
    pub(super) fn write_instead(&self, message: &str, out: &mut Vec<u8>) {
        if let Some(id) = self.id() {
            out.extend([b"id: ", id, b"\n"].concat());
        }
        out.extend([b"event: message\ndata: ", message.as_bytes(), b"\n\n"].concat());
    }

    fn values(&self, name: &'static [u8]) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        self.lines().map(field).filter(move |field| field.0 == name).map(|field| field.1)
    }

    /// The lines, with their endings.
    fn lines(&self) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        let mut rest = self.0;
        std::iter::from_fn(move || {
            let (content, ending) = first_line(rest);
            rest.split_off(..content.len() + ending.len()).filter(|line| !line.is_empty())
        })
    }
}

/// The content and the ending of the first line. The ending is empty if it has not arrived.
fn first_line(bytes: &[u8]) -> (&[u8], &[u8]) {
    let end = memchr::memchr2(b'\n', b'\r', bytes).unwrap_or(bytes.len());
    let (content, rest) = bytes.split_at(end);
    let length = if rest.starts_with(b"\r\n") { 2 } else { rest.len().min(1) };
    (content, rest.split_at(length).0)
}

fn field(line: &[u8]) -> (&[u8], &[u8]) {
    let content = first_line(line).0;
    let mut parts = content.splitn(2, |&byte| byte == b':');
    let (name, value) = (parts.next().unwrap_or_default(), parts.next().unwrap_or_default());
    (name, value.strip_prefix(b" ").unwrap_or(value))
}
