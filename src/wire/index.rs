//! Checks a JSON document in one pass, and notes where its values lie on the way.
//!
//! The check gives `None` for what is invalid and also for what is merely unusual, so it can only accept: serde_json
//! has the last word on the rest.

use std::ops::Range;

use super::scan::{checked_scalar, checked_string, past_space, unescaped};

/// Deeper values are left to serde_json, which needs no stack for them.
const MAX_DEPTH: usize = 40;
/// Enough for a response, without growing.
const USUAL_VALUES: usize = 128;

/// One value. In an index, the values inside it follow it.
#[derive(Debug, Clone)]
pub struct Node {
    pub key: Key,
    pub value: Range<usize>,
    /// How many values it holds, at any depth.
    pub inside: usize,
}

/// The default is that of an array's item, which has none.
#[derive(Debug, Clone, Default)]
pub struct Key {
    /// With its quotes.
    pub span: Range<usize>,
    pub sign: u64,
    pub has_escapes: bool,
}

impl Key {
    #[inline(always)]
    pub fn new(quoted: &[u8], start: usize, has_escapes: bool) -> Self {
        let sign = match quoted {
            [_, text @ .., _] if !has_escapes => sign(text),
            _ => sign_of_escaped(quoted),
        };
        Self { span: start..start + quoted.len(), sign, has_escapes }
    }
}

/// One bit, which is the same for a key in any letter case.
#[inline(always)]
pub fn sign(key: &[u8]) -> u64 {
    let lower = |byte: Option<&u8>| byte.map_or(0, |byte| usize::from(byte | 0x20));
    1 << ((key.len() * 5 + lower(key.first()) * 3 + lower(key.last())) % 64)
}

#[cold]
fn sign_of_escaped(quoted: &[u8]) -> u64 {
    sign(unescaped(quoted).unwrap_or_default().as_bytes())
}

/// The nodes that lie inside none of the others, each with its position.
#[inline]
pub fn siblings(nodes: &[Node]) -> impl Iterator<Item = (usize, &Node)> {
    let mut next = 0;
    std::iter::from_fn(move || {
        let (at, node) = (next, nodes.get(next)?);
        next += 1 + node.inside;
        Some((at, node))
    })
}

/// The index of the value from `start` to the end of `text`, if that is certainly valid. It is empty if it would have
/// `room` nodes or more.
pub fn checked(text: &[u8], start: usize, room: usize) -> Option<Vec<Node>> {
    let nodes = Vec::with_capacity(room.min(USUAL_VALUES).min(text.len() / 8));
    let mut check = Check { nodes, room };
    let end = check.value(text, Key::default(), start, 0)?;
    (end == text.len()).then(|| if check.nodes.len() < room { check.nodes } else { Vec::new() })
}

/// Each method takes the place where a value begins, and gives its end.
struct Check {
    nodes: Vec<Node>,
    room: usize,
}

impl Check {
    #[inline(always)]
    fn value(&mut self, text: &[u8], key: Key, start: usize, depth: usize) -> Option<usize> {
        let end = match text.get(start)? {
            b'"' => checked_string(text, start)?.0,
            b'{' | b'[' => {
                let position = self.nodes.len();
                self.note(key, start..start);
                return self.nest(text, position, start, depth);
            }
            _ => checked_scalar(text, start)?,
        };
        self.note(key, start..end);
        Some(end)
    }

    #[inline(always)]
    fn note(&mut self, key: Key, value: Range<usize>) {
        if self.nodes.len() < self.room {
            self.nodes.push(Node { key, value, inside: 0 });
        }
    }

    /// An array or an object, whose node is at `position`.
    fn nest(&mut self, text: &[u8], position: usize, start: usize, depth: usize) -> Option<usize> {
        let end = match text[start] {
            _ if depth > MAX_DEPTH => None,
            b'{' => self.object(text, start, depth + 1),
            _ => self.array(text, start, depth + 1),
        }?;
        if let Some([node, inside @ ..]) = self.nodes.get_mut(position..) {
            (node.value.end, node.inside) = (end, inside.len());
        }
        Some(end)
    }

    #[inline(always)]
    fn object(&mut self, text: &[u8], start: usize, depth: usize) -> Option<usize> {
        let mut at = start + 1;
        if let Some(end) = expect(text, at, b'}') {
            return Some(end);
        }
        loop {
            let key_start = expect(text, at, b'"')? - 1;
            let (key_end, has_escapes) = checked_string(text, key_start)?;
            let key = Key::new(&text[key_start..key_end], key_start, has_escapes);
            at = self.value(text, key, past_space(text, expect(text, key_end, b':')?), depth)?;
            match expect(text, at, b',') {
                Some(next) => at = next,
                None => return expect(text, at, b'}'),
            }
        }
    }

    #[inline(always)]
    fn array(&mut self, text: &[u8], start: usize, depth: usize) -> Option<usize> {
        let mut at = start + 1;
        if let Some(end) = expect(text, at, b']') {
            return Some(end);
        }
        loop {
            at = self.value(text, Key::default(), past_space(text, at), depth)?;
            match expect(text, at, b',') {
                Some(next) => at = next,
                None => return expect(text, at, b']'),
            }
        }
    }
}

/// The place after `wanted`, if that is what comes next.
#[inline(always)]
fn expect(text: &[u8], at: usize, wanted: u8) -> Option<usize> {
    let at = if text.get(at) == Some(&wanted) { at } else { past_space(text, at) };
    (text.get(at) == Some(&wanted)).then_some(at + 1)
}

#[cfg(test)]
mod tests {
    use serde::de::IgnoredAny;

    use super::*;

    const SAMPLES: [&str; 4] = [
        r#"{"a":[1,-0,0.5,-12.25e+3,1E9,true,false,null,[],{}],"\u0061\n":{"b":"é\"\\\/\ud83d"}}"#,
        "{ \"key\" :\t[ 10 ,\r\n\"text that is longer than one block of the scan, !#[]\\t and then some\" ] }",
        r#"[[{"type":"shell_call","action":{"commands":["ls -la"],"timeout_ms":null}}],"",0e0]"#,
        r#""0123456789012345678901\u00e9 0123456789012345678901234567890123456789""#,
    ];

    fn is_accepted(text: &str, room: usize) -> bool {
        let text = text.trim_matches([' ', '\n', '\r', '\t']);
        checked(text.as_bytes(), 0, room).is_some()
    }

    #[test]
    fn the_check_agrees_with_serde_on_documents_with_a_few_bytes_changed() {
        const BYTES: &[u8] = b"\"\\,:{}[]019.eE+-utfnl/ \n\t\x0c\x00\x1f!#\x7f";
        let (mut random, mut valid) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..40_000 {
            let mut text = SAMPLES[random.usize(..SAMPLES.len())].to_owned();
            for _ in 0..random.usize(..4) {
                let start = text.floor_char_boundary(random.usize(..=text.len()));
                let end = text.ceil_char_boundary(start + random.usize(..3));
                let new = char::from(BYTES[random.usize(..BYTES.len())]).to_string();
                text.replace_range(start..end, &new.repeat(random.usize(..2)));
            }
            let is_valid = serde_json::from_str::<IgnoredAny>(&text).is_ok();
            assert_eq!(is_accepted(&text, random.usize(..30)), is_valid, "{text:?}");
            valid += usize::from(is_valid);
        }
        assert!((10_000..30_000).contains(&valid), "{valid}");
    }
}
