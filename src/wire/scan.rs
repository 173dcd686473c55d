//! Finding where JSON values end, either checking them on the way or trusting that they were checked.
//!
//! Most functions take the text and the place where the value begins.

use std::ops::Range;

use serde::Deserializer;

const ONES: u64 = u64::MAX / 0xff;

/// The end of the number, `true`, `false` or `null` at `at`.
#[inline]
pub fn checked_scalar(text: &[u8], at: usize) -> Option<usize> {
    match text.get(at..)? {
        [b'n', b'u', b'l', b'l', ..] | [b't', b'r', b'u', b'e', ..] => Some(at + 4),
        [b'f', b'a', b'l', b's', b'e', ..] => Some(at + 5),
        [b'-', ..] => checked_number(text, at + 1),
        _ => checked_number(text, at),
    }
}

fn checked_number(text: &[u8], start: usize) -> Option<usize> {
    let digits = |start: usize| {
        let count = text.get(start..)?.iter().take_while(|byte| byte.is_ascii_digit()).count();
        (count > 0).then_some(start + count)
    };
    let mut at = if text.get(start) == Some(&b'0') { start + 1 } else { digits(start)? };
    if text.get(at) == Some(&b'.') {
        at = digits(at + 1)?;
    }
    match text.get(at..)? {
        [b'e' | b'E', b'+' | b'-', ..] => digits(at + 2),
        [b'e' | b'E', ..] => digits(at + 1),
        _ => Some(at),
    }
}

/// Also says whether the string has escapes.
#[inline(always)]
pub fn checked_string(text: &[u8], start: usize) -> Option<(usize, bool)> {
    match short_string(text, start) {
        Some(end) => Some((end, false)),
        None => checked_long_string(text, start),
    }
}

fn checked_long_string(text: &[u8], start: usize) -> Option<(usize, bool)> {
    let (mut at, mut has_escapes) = (start + 1, false);
    loop {
        at += plain_length(text.get(at..)?);
        at += match text.get(at..)? {
            [b'"', ..] => return Some((at + 1, has_escapes)),
            [b'\\', b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => 2,
            [b'\\', b'u', rest @ ..] if rest.get(..4)?.iter().all(u8::is_ascii_hexdigit) => 6,
            _ => return None,
        };
        has_escapes = true;
    }
}

/// The end of a string of up to 23 bytes without escapes, which most are.
#[inline(always)]
fn short_string(text: &[u8], start: usize) -> Option<usize> {
    let window: &[u8; 24] = text.get(start + 1..)?.first_chunk()?;
    for (index, word) in window.as_chunks().0.iter().enumerate() {
        if let Some(at) = first_special(word) {
            return (word[at] == b'"').then_some(start + index * 8 + at + 2);
        }
    }
    None
}

/// Whether JSON has `text` between quotes as it is.
pub fn needs_no_escapes(text: &str) -> bool {
    plain_length(text.as_bytes()) == text.len()
}

/// How many bytes stand before the first quote, backslash or control character.
#[inline]
fn plain_length(text: &[u8]) -> usize {
    let is_special = |byte: &u8| (byte ^ 2 <= b' ') | (*byte == b'\\');
    // Without an early exit, a block is tested with vector instructions.
    let is_plain = |block: &[u8; 32]| !block.iter().fold(false, |any, byte| any | is_special(byte));
    let mut rest = text;
    while let Some((_, after)) = rest.split_first_chunk().filter(|(block, _)| is_plain(block)) {
        rest = after;
    }
    while let Some((word, after)) = rest.split_first_chunk() {
        if let Some(at) = first_special(word) {
            return text.len() - rest.len() + at;
        }
        rest = after;
    }
    text.len() - rest.len() + rest.iter().take_while(|byte| !is_special(byte)).count()
}

/// Tests eight bytes at once. Flipping one bit puts the quote right above the control characters.
#[inline(always)]
fn first_special(word: &[u8; 8]) -> Option<usize> {
    let word = u64::from_le_bytes(*word);
    let low = (word ^ (ONES * 2)).wrapping_sub(ONES * u64::from(b'!'));
    let backslash = (word ^ (ONES * u64::from(b'\\'))).wrapping_sub(ONES);
    let marks = (low | backslash) & !word & (ONES * 0x80);
    (marks != 0).then(|| marks.trailing_zeros() as usize / 8)
}

#[inline(always)]
pub fn past_space(text: &[u8], mut at: usize) -> usize {
    while let Some(b' ' | b'\n' | b'\r' | b'\t') = text.get(at) {
        at += 1;
    }
    at
}

/// The next key or value from `at` on, in valid text. `None` at the end of its array or object.
#[inline]
pub fn next_child(text: &[u8], mut at: usize) -> Option<Range<usize>> {
    let is_gap = |byte: &u8| matches!(byte, b',' | b':' | ..=b' ');
    while is_gap(text.get(at)?) {
        at += 1;
    }
    let end = match text[at] {
        b']' | b'}' => return None,
        b'"' => end_of_string(text, at)?,
        b'[' | b'{' => end_of_nest(text, at)?,
        _ => at + text[at..].iter().position(|byte| is_gap(byte) || matches!(byte, b']' | b'}'))?,
    };
    Some(at..end)
}

#[inline(always)]
fn end_of_string(text: &[u8], start: usize) -> Option<usize> {
    short_string(text, start).or_else(|| end_of_long_string(text, start))
}

fn end_of_long_string(text: &[u8], start: usize) -> Option<usize> {
    let mut at = start + 1;
    loop {
        at += find_quote(&text[at..])?;
        let backslashes = text[..at].iter().rev().take_while(|byte| **byte == b'\\').count();
        at += 1;
        if backslashes % 2 == 0 {
            return Some(at);
        }
    }
}

/// A quote is often within 16 bytes, which are compared at once before a search is set up.
#[inline]
pub fn find_quote(text: &[u8]) -> Option<usize> {
    const ONES: u128 = u128::MAX / 0xff;
    let Some(start) = text.first_chunk() else { return text.iter().position(|it| *it == b'"') };
    let zeroed = u128::from_le_bytes(*start) ^ (ONES * u128::from(b'"'));
    match zeroed.wrapping_sub(ONES) & !zeroed & (ONES * 0x80) {
        0 => memchr::memchr(b'"', text),
        marks => Some(marks.trailing_zeros() as usize / 8),
    }
}

fn end_of_nest(text: &[u8], start: usize) -> Option<usize> {
    let (mut at, mut depth) = (start, 0_usize);
    loop {
        match text.get(at)? {
            b'"' => at = end_of_string(text, at)? - 1,
            b'[' | b'{' => depth += 1,
            b']' | b'}' if depth == 1 => return Some(at + 1),
            b']' | b'}' => depth -= 1,
            _ => {}
        }
        at += 1;
    }
}

/// No fewer than the values inside a document. It needn't be valid.
pub fn values_in(text: &[u8]) -> usize {
    let (mut at, mut values) = (0, 0);
    while let Some(byte) = text.get(at) {
        values += usize::from(matches!(byte, b',' | b'[' | b'{'));
        at = if *byte == b'"' { end_of_string(text, at).unwrap_or(text.len()) } else { at + 1 };
    }
    values
}

/// The text of a valid string. Half a surrogate pair reads as U+FFFD.
pub fn unescaped(quoted: &[u8]) -> Option<String> {
    serde_json::Deserializer::from_slice(quoted).deserialize_bytes(Lossy).ok()
}

struct Lossy;

impl serde::de::Visitor<'_> for Lossy {
    type Value = String;

    fn expecting(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("a string")
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<String, E> {
        Ok(String::from_utf8_lossy(bytes).into_owned())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_counted_and_what_texts_hold_is_not() {
        assert_eq!(values_in(br#"{"a":[1,2,{"b":3}]}"#), 5);
        assert_eq!(values_in(br#"["a,[{\",", "\\", 1]"#), 3);
        assert_eq!(values_in(br#"["cut, \"#), 1);
    }

    #[test]
    fn every_byte_is_classed_alike_at_every_place_in_a_string() {
        for (byte, place) in (0..=255).flat_map(|byte| (0..75).map(move |place| (byte, place))) {
            let mut text = [b'a'; 75];
            text[place] = byte;
            let is_special = matches!(byte, b'"' | b'\\' | ..b' ');
            assert_eq!(plain_length(&text), if is_special { place } else { 75 }, "{byte}");
        }
    }
}
