//! SSE framing, against a client that follows the HTML standard. The input is a stream.
#![no_main]

use toolweir_fuzz::host::{EVENTS, chunk_size, is_withholding, relay};
use toolweir_fuzz::listing::{GUARD, filtered, is_as_filtered, leaks};
use toolweir_fuzz::tree::Tree;

#[derive(Debug, Default, PartialEq)]
struct Event {
    name: Option<Vec<u8>>,
    id: Option<Vec<u8>>,
    data: Vec<u8>,
}

libfuzzer_sys::fuzz_target!(|stream: &[u8]| {
    let through = |size| relay(GUARD.forwarded("GET", b""), EVENTS, stream, size);
    let (whole, cut) = (through(usize::MAX), through(chunk_size(stream)));
    let (sent, got) = (events(stream), events(&whole.bytes));
    assert_eq!(got, events(&cut.bytes), "where the chunks end changes the events");

    for event in &got {
        assert!(!Tree::parse(&event.data).is_some_and(|it| leaks(&it)), "a hidden entry is listed");
    }
    if !whole.is_withheld {
        assert_eq!(got.len(), sent.len(), "events are lost or made up");
        sent.iter().zip(&got).for_each(|(sent, got)| check(sent, got));
    } else {
        let mut messages = got.iter().filter_map(|event| Tree::parse(&event.data));
        assert!(messages.any(|it| is_withholding(&it)), "the client is not told what is missing");
    }
});

fn check(sent: &Event, got: &Event) {
    assert_eq!((&sent.name, &sent.id), (&got.name, &got.id));
    if sent.data.contains(&b'{') {
        let expected = filtered(&sent.data).expect("a message that cannot be read is passed");
        assert!(is_as_filtered(&Tree::parse(&got.data).unwrap(), &expected));
    } else {
        assert_eq!(sent.data, got.data);
    }
}

/// The events that have data. One that the stream's end cuts short counts, as some clients use it.
fn events(stream: &[u8]) -> Vec<Event> {
    let mut rest = stream.strip_prefix("\u{feff}".as_bytes()).unwrap_or(stream);
    let (mut events, mut event) = (Vec::new(), Event::default());
    loop {
        let is_over = rest.is_empty();
        let (line, after) = rest.split_at(position(rest, b"\r\n"));
        rest = after.strip_prefix(b"\r\n").or(after.get(1..)).unwrap_or_default();

        let (field, value) = line.split_at(position(line, b":"));
        let value = value.strip_prefix(b": ").or(value.get(1..)).unwrap_or_default();
        match field {
            b"data" => event.data.extend([value, b"\n"].concat()),
            b"event" => event.name = Some(value.into()),
            b"id" => event.id = Some(value.into()),
            _ if line.is_empty() => {
                let mut complete = std::mem::take(&mut event);
                events.extend(complete.data.pop().map(|_| complete));
            }
            _ => {}
        }
        if is_over {
            return events;
        }
    }
}

/// Where the first of these bytes is, or the end.
fn position(bytes: &[u8], wanted: &[u8]) -> usize {
    bytes.iter().position(|byte| wanted.contains(byte)).unwrap_or(bytes.len())
}
