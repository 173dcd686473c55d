//! JSON read in place, so that every value knows where it lies in its document.
//!
//! A document is checked once. After that, values are found in its index, or without one by skipping over text that is
//! known to be valid. Either costs far less than parsing each level again.

use std::borrow::Cow;
use std::ops::Range;

use serde::de::IgnoredAny;

use super::index::{self, Key, Node, sign};
use super::scan;

pub const BOM: &[u8] = b"\xef\xbb\xbf";

/// More members than any object of the API has. It bounds the memory that reading one takes.
const MAX_MEMBERS: usize = 65_536;
/// The most values in an index, which then takes about a megabyte.
const MAX_INDEXED: usize = 16_384;
const _: () = assert!(MAX_INDEXED <= MAX_MEMBERS, "nothing counts an indexed object's members");
/// For one byte of text, as in `\u0061`.
const LONGEST_ESCAPE: usize = 6;

#[derive(Debug, thiserror::Error)]
pub enum JsonError {
    #[error("it is not UTF-8: {0}")]
    Encoding(#[from] std::str::Utf8Error),
    #[error("it is not valid JSON: {0}")]
    Syntax(#[from] serde_json::Error),
    #[error("the key `{0}` occurs twice in one object")]
    Duplicate(String),
    #[error("an object has more than {MAX_MEMBERS} members")]
    TooWide,
    #[error("`{key}` must be {expected}")]
    Type { key: &'static str, expected: &'static str },
}

/// A valid document, with an index that saves reading any part of it twice.
pub struct Document<'a> {
    root: Json<'a>,
    /// Empty if the document is too large or too unusual for one.
    index: Vec<Node>,
}

impl<'a> Document<'a> {
    pub fn parse(document: &'a [u8]) -> Result<Self, JsonError> {
        Self::with_index_of(MAX_INDEXED, document)
    }

    fn with_index_of(most_values: usize, document: &'a [u8]) -> Result<Self, JsonError> {
        let text = simdutf8::basic::from_utf8(document).or_else(|_| str::from_utf8(document))?;
        let start =
            scan::past_space(document, if document.starts_with(BOM) { BOM.len() } else { 0 });
        let raw = text[start..].trim_end_matches([' ', '\n', '\r', '\t']);
        let index = match index::checked(&document[..start + raw.len()], start, most_values) {
            Some(index) => index,
            None => serde_json::from_str(text.strip_prefix('\u{feff}').unwrap_or(text))
                .map(|IgnoredAny| Vec::new())?,
        };
        Ok(Self { root: Json { raw, start, inside: &[] }, index })
    }

    pub fn root(&self) -> Json<'_> {
        Json { inside: self.index.get(1..).unwrap_or_default(), ..self.root }
    }
}

/// One value in a valid document.
#[derive(Debug, Clone, Copy)]
pub struct Json<'a> {
    raw: &'a str,
    start: usize,
    /// Its part of the document's index, if there is one.
    inside: &'a [Node],
}

impl<'a> Json<'a> {
    /// The value of a whole document, without an index.
    pub fn parse(document: &'a [u8]) -> Result<Self, JsonError> {
        Ok(Document::with_index_of(0, document)?.root)
    }

    /// The value at `span` of the document, which lies inside this one.
    #[inline]
    fn part(self, span: Range<usize>, inside: &'a [Node]) -> Self {
        let raw = &self.raw[span.start - self.start..span.end - self.start];
        Self { raw, start: span.start, inside }
    }

    /// The first key or value that begins at or after this place in the document, unless its array or object ends first.
    fn next_child(self, at: usize) -> Option<Self> {
        let found = scan::next_child(self.raw.as_bytes(), at - self.start)?;
        Some(self.part(self.start + found.start..self.start + found.end, &[]))
    }

    #[inline]
    fn opens_with(self, byte: u8) -> bool {
        self.raw.as_bytes().first() == Some(&byte)
    }

    /// The value as it was written.
    pub fn raw(self) -> &'a str {
        self.raw
    }

    /// Where the value lies in its document.
    pub fn span(self) -> Range<usize> {
        self.start..self.start + self.raw.len()
    }

    #[inline]
    pub fn is_null(self) -> bool {
        self.opens_with(b'n')
    }

    #[inline]
    pub fn is_text(self) -> bool {
        self.opens_with(b'"')
    }

    #[inline]
    pub fn is_array(self) -> bool {
        self.opens_with(b'[')
    }

    #[inline]
    pub fn is_object(self) -> bool {
        self.opens_with(b'{')
    }

    pub fn number(self) -> Option<f64> {
        self.raw.parse().ok()
    }

    /// A string's text. Half a surrogate pair, which cut-off output often ends in, reads as U+FFFD.
    pub fn text(self) -> Option<Cow<'a, str>> {
        let inner = self.raw.strip_prefix('"')?.strip_suffix('"')?;
        if scan::needs_no_escapes(inner) {
            return Some(inner.into());
        }
        scan::unescaped(self.raw.as_bytes()).map(Cow::Owned)
    }

    /// A string's text, or any other value as it was written.
    pub fn text_or_raw(self) -> Cow<'a, str> {
        self.text().unwrap_or(self.raw.into())
    }

    /// An array's items. Anything else has none.
    pub fn items(self) -> impl Iterator<Item = Json<'a>> {
        let (mut unread, mut at) = (self.inside, self.start + 1);
        std::iter::from_fn(move || {
            if !self.is_array() {
                None
            } else if self.inside.is_empty() {
                self.next_child(at).inspect(|item| at = item.span().end)
            } else {
                let node = unread.split_off_first()?;
                Some(self.part(node.value.clone(), unread.split_off(..node.inside)?))
            }
        })
    }

    /// The values at any depth whose keys `pick` takes. It makes one pass, however deep they lie.
    pub fn descendants<T>(
        self,
        pick: impl Fn(&str) -> Option<T>,
    ) -> impl Iterator<Item = (T, Json<'a>)> {
        let mut at = self.start;
        std::iter::from_fn(move || {
            loop {
                let quote = scan::find_quote(&self.raw.as_bytes()[at - self.start..])?;
                let text = self.next_child(at + quote)?;
                at = text.span().end;
                if self.raw[at - self.start..].trim_ascii_start().starts_with(':')
                    && let Some(picked) = pick(&text.text()?)
                {
                    let value = self.next_child(at)?;
                    at = value.span().end;
                    return Some((picked, value));
                }
            }
        })
    }

    /// An object's members. Anything else has none.
    pub fn members(self) -> Result<Members<'a>, JsonError> {
        let nodes = match self.inside {
            _ if !self.is_object() => Cow::Borrowed(&[][..]),
            [] => Cow::Owned(self.unindexed_members()?),
            inside => Cow::Borrowed(inside),
        };
        let (mut signs, mut shared_signs) = (0, 0);
        for (_, node) in index::siblings(&nodes) {
            shared_signs |= signs & node.key.sign;
            signs |= node.key.sign;
        }
        Ok(Members { whole: self, nodes, signs, shared_signs })
    }

    fn unindexed_members(self) -> Result<Vec<Node>, JsonError> {
        let (mut nodes, mut at) = (Vec::new(), self.start + 1);
        while let Some(key) = self.next_child(at)
            && let Some(value) = self.next_child(key.span().end)
        {
            if nodes.len() == MAX_MEMBERS {
                return Err(JsonError::TooWide);
            }
            let key = Key::new(key.raw.as_bytes(), key.start, key.raw.contains('\\'));
            nodes.push(Node { key, value: value.span(), inside: 0 });
            at = value.span().end;
        }
        Ok(nodes)
    }
}

/// An object's members, in order.
///
/// Some parsers take the first of two equal keys, some the last, and some ignore letter case. So keys match in any
/// case here, and asking for one that occurs twice is an error.
#[derive(Debug)]
pub struct Members<'a> {
    whole: Json<'a>,
    nodes: Cow<'a, [Node]>,
    /// The [`sign`] of every key. Most keys that are asked for are absent, and this shows it without a search.
    signs: u64,
    /// Those of more than one key. Only for these does a search go on, to see whether the key occurs twice.
    shared_signs: u64,
}

impl<'a> Members<'a> {
    /// The members of a whole document, without an index.
    pub fn parse(document: &'a [u8]) -> Result<Self, JsonError> {
        Json::parse(document)?.members()
    }

    pub fn iter(&self) -> impl Iterator<Item = (Cow<'a, str>, Json<'a>)> {
        index::siblings(&self.nodes).map(|(at, node)| (self.key(node), self.value(at, node)))
    }

    /// Those members that are arrays or objects.
    pub fn nests(&self) -> impl Iterator<Item = (Cow<'a, str>, Json<'a>)> {
        let Json { raw, start, .. } = self.whole;
        index::siblings(&self.nodes)
            .filter(move |(_, node)| {
                matches!(raw.as_bytes()[node.value.start - start], b'[' | b'{')
            })
            .map(|(at, node)| (self.key(node), self.value(at, node)))
    }

    fn key(&self, Node { key, .. }: &Node) -> Cow<'a, str> {
        match key.has_escapes {
            true => self.whole.part(key.span.clone(), &[]).text().unwrap_or_default(),
            false => self.whole.part(key.span.start + 1..key.span.end - 1, &[]).raw.into(),
        }
    }

    #[inline]
    fn value(&self, at: usize, node: &Node) -> Json<'a> {
        let inside = self.whole.inside.get(at + 1..at + 1 + node.inside);
        self.whole.part(node.value.clone(), inside.unwrap_or_default())
    }

    /// Keys are nearly always written as they are asked for, which is the quickest to compare.
    #[inline(never)]
    fn has_key(&self, node: &Node, key: &str) -> bool {
        let (span, Json { raw, start, .. }) = (&node.key.span, self.whole);
        let written = &raw.as_bytes()[span.start + 1 - start..span.end - 1 - start];
        match node.key.has_escapes {
            true if written.len() > LONGEST_ESCAPE * key.len() => false,
            true => self.key(node).eq_ignore_ascii_case(key),
            false => written == key.as_bytes() || written.eq_ignore_ascii_case(key.as_bytes()),
        }
    }

    /// The first value for `key` from the node at `from` on. That is moved past it.
    #[inline(always)]
    fn next_for(&self, key: &str, sign: u64, from: &mut usize) -> Option<Json<'a>> {
        loop {
            let (at, node) = (*from, self.nodes.get(*from)?);
            *from += 1 + node.inside;
            if node.key.sign == sign && self.has_key(node, key) {
                return Some(self.value(at, node));
            }
        }
    }

    /// Every value that some parser might take for `key`.
    #[inline]
    pub fn all(&self, key: &str) -> impl Iterator<Item = Json<'a>> {
        let sign = sign(key.as_bytes());
        let mut from = if self.signs & sign == 0 { self.nodes.len() } else { 0 };
        std::iter::from_fn(move || self.next_for(key, sign, &mut from))
    }

    /// The value of `key`, unless it is absent or null.
    #[inline]
    pub fn get(&self, key: &str) -> Result<Option<Json<'a>>, JsonError> {
        let sign = sign(key.as_bytes());
        if self.signs & sign == 0 { Ok(None) } else { self.only(key, sign) }
    }

    #[inline(never)]
    fn only(&self, key: &str, sign: u64) -> Result<Option<Json<'a>>, JsonError> {
        let mut from = 0;
        let first = self.next_for(key, sign, &mut from);
        if self.shared_signs & sign != 0 && self.next_for(key, sign, &mut from).is_some() {
            return Err(JsonError::Duplicate(key.to_owned()));
        }
        Ok(first.filter(|value| !value.is_null()))
    }

    #[inline]
    pub fn text(&self, key: &str) -> Result<Option<Cow<'a, str>>, JsonError> {
        Ok(self.get(key)?.and_then(Json::text))
    }

    pub fn string(&self, key: &str) -> Result<Option<String>, JsonError> {
        Ok(self.text(key)?.map(Cow::into_owned))
    }

    pub fn count(&self, key: &str) -> Result<Option<u64>, JsonError> {
        Ok(self.get(key)?.and_then(|value| value.raw.parse().ok()))
    }

    /// A boolean. Azure might read `"true"` or `1` as one, so other values are errors.
    pub fn flag(&self, key: &'static str) -> Result<Option<bool>, JsonError> {
        let wrong = |_| JsonError::Type { key, expected: "true or false" };
        self.get(key)?.map(|value| value.raw.parse().map_err(wrong)).transpose()
    }

    /// The members of the object at `key`; none if there is no object.
    pub fn child(&self, key: &str) -> Result<Members<'a>, JsonError> {
        self.get(key)?.unwrap_or(Json { raw: "null", start: 0, inside: &[] }).members()
    }

    /// The items of the array at `key`; none if there is no array.
    pub fn items(&self, key: &str) -> Result<impl Iterator<Item = Json<'a>> + use<'a>, JsonError> {
        Ok(self.get(key)?.into_iter().flat_map(Json::items))
    }

    /// The object itself.
    pub fn whole(&self) -> Json<'a> {
        self.whole
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};
    use serde_json::Value;

    use super::*;

    fn members(text: &str) -> Members<'_> {
        Json::parse(text.as_bytes()).unwrap().members().unwrap()
    }

    fn rebuild(json: Json, document: &str) -> Value {
        assert_eq!(&document[json.span()], json.raw());
        if json.is_object() {
            let members = json.members().unwrap();
            let nests = members.iter().filter(|(_, it)| it.is_object() || it.is_array());
            assert!(members.nests().map(|(_, it)| it.span()).eq(nests.map(|(_, it)| it.span())));
            for (key, value) in members.iter() {
                assert!(members.all(&key.to_ascii_uppercase()).any(|it| it.span() == value.span()));
                let found = members.get(&key).unwrap().map(Json::span);
                assert_eq!(found, (!value.is_null()).then(|| value.span()));
            }
            members.iter().map(|(key, value)| (key, rebuild(value, document))).collect()
        } else if json.is_array() {
            json.items().map(|item| rebuild(item, document)).collect()
        } else {
            json.text().map_or_else(|| json.raw().parse().unwrap(), Value::from)
        }
    }

    fn any_value() -> impl Strategy<Value = Value> {
        let text = r#"[a!\x23\\"\[\]{},: \né😀]{0,24}"#;
        let leaf = prop_oneof![
            Just(Value::Null),
            any::<bool>().prop_map(Value::from),
            any::<i32>().prop_map(Value::from),
            text.prop_map(Value::from),
        ];
        leaf.prop_recursive(4, 40, 5, move |inner| {
            prop_oneof![
                prop::collection::vec(inner.clone(), 0..5).prop_map(Value::from),
                prop::collection::vec((text, inner), 0..5).prop_map(Value::from_iter),
            ]
        })
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]
        #[test]
        fn the_index_and_skipping_both_agree_with_a_full_parse(value in any_value(), room in 0..30_usize) {
            for text in [value.to_string(), format!("\u{feff}\r\n{value:#} ")] {
                for room in [0, room, MAX_INDEXED] {
                    let document = Document::with_index_of(room, text.as_bytes()).unwrap();
                    prop_assert!(room < MAX_INDEXED || !document.index.is_empty());
                    prop_assert_eq!(&rebuild(document.root(), &text), &value);
                }
            }
        }
    }

    #[test]
    fn a_key_that_parsers_could_disagree_on_is_an_error() {
        for text in [r#"{"a":1,"a":2}"#, r#"{"a":1,"\u0061":2}"#, r#"{"a":null,"A":2}"#] {
            let document = Document::parse(text.as_bytes()).unwrap();
            for members in [members(text), document.root().members().unwrap()] {
                assert!(matches!(members.get("a"), Err(JsonError::Duplicate(_))), "{text}");
            }
        }
        assert_eq!(members(r#"{"a":1,"b":1,"b":2}"#).count("a").unwrap(), Some(1));
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]
        #[test]
        fn signs_hide_no_key_and_no_repeat_of_one(
            keys in prop::collection::vec(r"(a|A|b|\\u0061){0,3}", 0..8),
            wanted in "[ab]{0,3}",
        ) {
            let pairs: Vec<_> = keys.iter().map(|key| format!(r#""{key}":[0]"#)).collect();
            let text = format!("{{{}}}", pairs.join(","));
            let is_wanted = |key: &&String| key.replace(r"\u0061", "a").eq_ignore_ascii_case(&wanted);
            let count = keys.iter().filter(is_wanted).count();
            let document = Document::parse(text.as_bytes()).unwrap();
            for members in [members(&text), document.root().members().unwrap()] {
                prop_assert_eq!(members.all(&wanted).count(), count);
                let found = members.get(&wanted).ok().map(|found| found.is_some());
                prop_assert_eq!(found, (count < 2).then_some(count == 1));
            }
        }
    }

    #[test]
    fn nothing_but_space_may_follow_the_value() {
        for text in ["", " ", "{}{}", "{} x", "{}\u{c}", "\u{c}{}", r#"{"a":01}"#, r#"{"a":1,}"#] {
            assert!(Json::parse(text.as_bytes()).is_err(), "{text:?}");
            assert!(Document::parse(text.as_bytes()).is_err(), "{text:?}");
        }
    }

    #[test]
    fn half_a_surrogate_pair_is_still_text() {
        let text = members(r#"{"a":"cut \ud83d"}"#).string("a").unwrap().unwrap();
        assert!(text.starts_with("cut \u{fffd}"), "{text}");
    }

    #[test]
    fn deep_nesting_needs_no_stack() {
        let text = format!(r#"{{"a":{}{},"b":1}}"#, "[".repeat(200_000), "]".repeat(200_000));
        assert_eq!(members(&text).count("b").unwrap(), Some(1));
    }
}
