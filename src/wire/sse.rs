//! Server-sent events: cutting a byte stream into frames, and reading a frame the way every client would.

use std::borrow::Cow;
use std::ops::Range;

use bytes::Bytes;

use super::json::{BOM, Json};

/// A comment, which clients ignore.
pub const KEEP_ALIVE: Bytes = Bytes::from_static(b": keep-alive\n\n");

/// A frame whose meaning depends on the client that parses it.
#[derive(Debug, thiserror::Error)]
#[error("{0}, which clients read in different ways")]
pub struct Ambiguous(&'static str);

/// One SSE frame, WebSocket message or JSON reply.
#[derive(Debug, Clone)]
pub struct Event {
    /// The SSE frame that it came in, if any.
    frame: Bytes,
    name: Range<usize>,
    data: Bytes,
    edited: bool,
}

impl Event {
    /// An event that came without SSE framing.
    pub fn bare(data: Bytes) -> Self {
        Self { frame: Bytes::new(), name: 0..0, data, edited: true }
    }

    /// An event of our own.
    pub fn named(name: &str, data: &serde_json::Value) -> Self {
        let frame = Bytes::from(format!("event: {name}\n"));
        Self { frame, name: 7..7 + name.len(), data: data.to_string().into(), edited: true }
    }

    /// Reads one frame from a [`Framer`].
    pub fn parse(frame: Bytes) -> Result<Self, Ambiguous> {
        let (mut name, mut first, mut more) = (0..0, None, Vec::new());
        for line in lines(&frame) {
            let text = &frame[line.clone()];
            match field(text) {
                (b"data", value) if first.is_none() => {
                    first = Some(line.end - value.len()..line.end)
                }
                (b"data", value) => more.push(value),
                _ if could_be_data(text) => {
                    return Err(Ambiguous("JSON stands outside a data field"));
                }
                (b"event", value) => name = line.end - value.len()..line.end,
                _ => {}
            }
        }
        let mut data = first.map(|span| frame.slice(span)).unwrap_or_default();
        if !more.is_empty() {
            // Some clients parse each line alone, and some skip a line that starts with a byte-order mark.
            let rest = more.join(&b'\n');
            if more.iter().chain([&&data[..], &&rest[..]]).any(|line| is_event_by_itself(line)) {
                return Err(Ambiguous("part of an event's data is an event by itself"));
            }
            data = [&data[..], &rest].join(&b'\n').into();
        }
        Ok(Self { frame, name, data, edited: false })
    }

    /// The `event:` field, or nothing.
    pub fn name(&self) -> &[u8] {
        &self.frame[self.name.clone()]
    }

    pub fn data(&self) -> &Bytes {
        &self.data
    }

    /// The memory that holding it takes.
    pub fn size(&self) -> usize {
        self.frame.len().max(self.data.len())
    }

    pub fn with_data(self, data: Bytes) -> Self {
        Self { data, edited: true, ..self }
    }

    /// The frame to send: the very bytes that came, unless the data was changed.
    pub fn into_frame(self) -> Bytes {
        if !self.edited {
            return self.frame;
        }
        let mut frame = Vec::with_capacity(self.data.len() + 64);
        for line in lines(&self.frame).map(|line| &self.frame[line]) {
            // A byte-order mark hides a line from clients only until that line comes first.
            if field(line).0 != b"data" && !line.starts_with(BOM) {
                frame.extend_from_slice(line);
                frame.push(b'\n');
            }
        }
        frame.extend_from_slice(b"data: ");
        // In JSON a line break can only be white space.
        frame.extend(self.data.iter().map(|&byte| if is_break(byte) { b' ' } else { byte }));
        frame.extend_from_slice(b"\n\n");
        frame.into()
    }

    /// The frame to send once a stream has begun, when some clients would skip one with a byte-order mark.
    pub fn into_later_frame(self) -> Bytes {
        let frame = self.into_frame();
        if frame.starts_with(BOM) { frame.slice(BOM.len()..) } else { frame }
    }
}

/// Cuts a byte stream at its blank lines. The frames, put together, are the stream.
#[derive(Debug, Default)]
pub struct Framer {
    chunk: Bytes,
    partial: Vec<u8>,
    inside_line: bool,
    after_cr: bool,
}

impl Framer {
    /// Takes the next chunk, once [`next_frame`](Self::next_frame) has used up the one before.
    pub fn push(&mut self, chunk: Bytes) {
        debug_assert!(self.chunk.is_empty());
        self.chunk = chunk;
    }

    pub fn next_frame(&mut self) -> Option<Bytes> {
        let mut at = 0;
        if !self.chunk.is_empty() && std::mem::take(&mut self.after_cr) && self.chunk[0] == b'\n' {
            // A frame that ends in CR goes out at once. This is the rest of its CRLF.
            if self.partial.is_empty() {
                return Some(self.chunk.split_to(1));
            }
            at = 1;
        }
        while let Some(length) = memchr::memchr2(b'\n', b'\r', &self.chunk[at..]) {
            let blank = !std::mem::take(&mut self.inside_line) && length == 0;
            at += length + 1;
            if self.chunk[at - 1] == b'\r' {
                self.after_cr = at == self.chunk.len();
                at += usize::from(self.chunk.get(at) == Some(&b'\n'));
            }
            if blank {
                let end = self.chunk.split_to(at);
                if self.partial.is_empty() {
                    return Some(end);
                }
                self.partial.extend_from_slice(&end);
                return self.take_tail();
            }
        }
        self.inside_line |= at < self.chunk.len();
        self.partial.extend_from_slice(&std::mem::take(&mut self.chunk));
        None
    }

    /// The bytes of a frame that hasn't ended yet.
    pub fn pending(&self) -> usize {
        self.partial.len()
    }

    /// What follows the last blank line.
    pub fn take_tail(&mut self) -> Option<Bytes> {
        (!self.partial.is_empty()).then(|| std::mem::take(&mut self.partial).into())
    }
}

fn is_break(byte: u8) -> bool {
    matches!(byte, b'\n' | b'\r')
}

/// The lines that aren't empty, without a leading byte-order mark.
fn lines(frame: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let mut next = if frame.starts_with(BOM) { BOM.len() } else { 0 };
    memchr::memchr2_iter(b'\n', b'\r', frame)
        .chain([frame.len()])
        .map(move |end| std::mem::replace(&mut next, end + 1)..end)
        .filter(|line| !line.is_empty())
}

fn field(line: &[u8]) -> (&[u8], &[u8]) {
    match line.iter().position(|byte| *byte == b':') {
        Some(colon) => {
            let value = &line[colon + 1..];
            (&line[..colon], value.strip_prefix(b" ").unwrap_or(value))
        }
        None => (line, b""),
    }
}

/// Lenient clients trim lines, take bare JSON, or break lines at Unicode separators.
fn could_be_data(line: &[u8]) -> bool {
    let is_plain_field = || {
        matches!(field(line).0, b"" | b"event" | b"id" | b"retry")
            && line.iter().all(|byte| (b' '..=b'~').contains(byte))
            && memchr::memmem::find(line, b"call").is_none()
    };
    line.contains(&b'{') && !is_plain_field()
}

fn is_event_by_itself(text: &[u8]) -> bool {
    let is_carrier = |(key, value): (Cow<str>, Json)| match key.to_ascii_lowercase().as_str() {
        "item" | "response" | "choices" => true,
        "type" => value.text().is_some_and(|kind| kind.starts_with("response.")),
        _ => false,
    };
    text.trim_ascii_start().starts_with(b"{")
        && Json::parse(text)
            .is_ok_and(|json| json.members().map_or(true, |all| all.iter().any(is_carrier)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn events(chunks: &[&[u8]]) -> Vec<Event> {
        let mut framer = Framer::default();
        let mut frames = Vec::new();
        for chunk in chunks {
            framer.push(Bytes::copy_from_slice(chunk));
            frames.extend(std::iter::from_fn(|| framer.next_frame()));
        }
        frames.extend(framer.take_tail());
        frames.into_iter().map(|frame| Event::parse(frame).unwrap()).collect()
    }

    #[test]
    fn any_two_cuts_give_the_same_events_and_bytes() {
        for end in ["\n", "\r\n", "\r"] {
            let stream = "\u{feff}data:1\n\n: hi\n\nevent: e\ndata: [2,\ndata: 3]\n\n\ndata: 4";
            let stream = stream.replace('\n', end).into_bytes();
            for (a, b) in (0..stream.len()).flat_map(|b| (0..=b).map(move |a| (a, b))) {
                let events = events(&[&stream[..a], &stream[a..b], &stream[b..]]);
                let data: Vec<_> =
                    events.iter().map(Event::data).filter(|d| !d.is_empty()).collect();
                assert_eq!(data, ["1", "[2,\n3]", "4"], "{end:?} cut at {a} and {b}");
                assert_eq!(
                    events.into_iter().flat_map(Event::into_frame).collect::<Vec<_>>(),
                    stream
                );
            }
        }
    }

    #[test]
    fn a_frame_that_ends_in_cr_does_not_wait_for_more() {
        let mut framer = Framer::default();
        framer.push("data: 1\r\r".into());
        assert_eq!(framer.next_frame().unwrap(), "data: 1\r\r");
    }

    #[test]
    fn an_edited_frame_keeps_its_other_fields() {
        let event = Event::parse("id: 7\r\nevent:e\r\ndata: 1\r\n\r\n".into()).unwrap();
        assert_eq!(event.name(), b"e");
        assert_eq!(event.with_data("[\n2]".into()).into_frame(), "id: 7\nevent:e\ndata: [ 2]\n\n");
    }

    #[test]
    fn what_only_some_clients_would_see_is_refused() {
        for frame in [
            " data: {\"item\":1}\n\n",
            "DATA: {\"item\":1}\n\n",
            "{\"item\":1}\n\n",
            "event: e\n\u{feff}data: {\"item\":1}\n\n",
            ": x\u{2028}data: {\"item\":1}\n\n",
            "data: {\"pad\":\ndata: {\"item\":1}\ndata: }\n\n",
            "\u{feff}data: x\ndata: {\"item\":\ndata: 1}\n\n",
        ] {
            assert!(Event::parse(frame.into()).is_err(), "{frame:?}");
        }
        assert!(Event::parse(": {\"ping\":1}\nfoo: bar\n\n".into()).is_ok());
    }
}
