//! Recognises the event that most of a stream consists of, for less than parsing it costs.

const TYPE: &str = "response.output_text.delta";

/// Each member's opening. The first must be there.
const MEMBERS: [(&[u8], Rest); 8] = [
    (br#""type":"response.output_text.delta""#, Rest::Nothing),
    (br#""content_index":"#, Rest::Count),
    (br#""delta":""#, Rest::Text),
    (br#""item_id":""#, Rest::Text),
    (br#""logprobs":[]"#, Rest::Nothing),
    (br#""obfuscation":""#, Rest::Text),
    (br#""output_index":"#, Rest::Count),
    (br#""sequence_number":"#, Rest::SequenceNumber),
];

/// What follows a member's opening.
#[derive(Clone, Copy)]
enum Rest {
    Nothing,
    Text,
    Count,
    SequenceNumber,
}

/// A piece of a message's text: valid JSON with only known members, each once, and nothing nested.
#[derive(Debug, PartialEq)]
pub struct TextDelta {
    pub sequence_number: Option<u64>,
}

impl TextDelta {
    /// `None` says nothing about the event, which then needs the full parse.
    pub fn recognise(name: &[u8], data: &[u8]) -> Option<Self> {
        let is_named_so = name.is_empty() || name == TYPE.as_bytes();
        let mut rest = data.strip_prefix(b"{").filter(|_| is_named_so)?;
        let (mut seen, mut sequence_number) = ([false; MEMBERS.len()], None);
        loop {
            let initial = rest.get(1)?;
            let index = (0..MEMBERS.len()).find(|&it| {
                MEMBERS[it].0[1] == *initial && !seen[it] && rest.starts_with(MEMBERS[it].0)
            })?;
            let (opening, value) = MEMBERS[index];
            (seen[index], rest) = (true, &rest[opening.len()..]);
            match value {
                Rest::Nothing => {}
                Rest::Text => rest = past_text(rest)?,
                Rest::Count => rest = count(rest)?.1,
                Rest::SequenceNumber => {
                    let (number, after) = count(rest)?;
                    (sequence_number, rest) = (Some(number), after);
                }
            }
            match rest {
                [b',', more @ ..] => rest = more,
                b"}" if seen[0] && (data.is_ascii() || str::from_utf8(data).is_ok()) => {
                    return Some(Self { sequence_number });
                }
                _ => return None,
            }
        }
    }
}

fn past_text(mut rest: &[u8]) -> Option<&[u8]> {
    loop {
        rest = match rest {
            [b'"', after @ ..] => return Some(after),
            [b'\\', b'"' | b'\\' | b'n' | b't', after @ ..] => after,
            [] | [b'\\' | ..b' ', ..] => return None,
            [_, after @ ..] => after,
        };
    }
}

fn count(text: &[u8]) -> Option<(u64, &[u8])> {
    let (digits, after) = text.split_at(text.iter().position(|byte| !byte.is_ascii_digit())?);
    let is_plain = matches!(digits, b"0" | [b'1'..=b'9', ..]) && digits.len() < 19;
    let add = |number: u64, digit: &u8| number * 10 + u64::from(digit - b'0');
    is_plain.then(|| (digits.iter().fold(0, add), after))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::{Index, select, subsequence};
    use proptest::test_runner::{Config, RngSeed};
    use serde_json::Value;

    use super::*;
    use crate::wire::Json;

    const USUAL: [&str; 8] = [
        r#""type":"response.output_text.delta""#,
        r#""content_index":0"#,
        r#""delta":"é\n\"a\\""#,
        r#""item_id":"msg_1""#,
        r#""logprobs":[]"#,
        r#""obfuscation":"x""#,
        r#""output_index":10"#,
        r#""sequence_number":94"#,
    ];
    const ODD: [&str; 7] = [
        r#""type":"shell_call""#,
        r#""Type":"shell_call""#,
        r#""item":{"type":"shell_call"}"#,
        r#""logprobs":[{"type":"shell_call"}]"#,
        r#""delta":{"type":"shell_call"}"#,
        r#""sequence_number":99999999999999999999"#,
        r#""output_index":1"#,
    ];

    /// Usual members in any order, at times with an odd one, and with a few bytes changed.
    fn near_miss() -> impl Strategy<Value = Vec<u8>> {
        let members = (subsequence(&USUAL, 6..=8), subsequence(&ODD, 0..=1))
            .prop_map(|(usual, odd)| [usual, odd].concat())
            .prop_shuffle();
        let change = (any::<Index>(), 0..2_usize, select(&b"\"\\,:{}[]0.eu \n\x00\xc3\xff"[..]));
        (members, proptest::collection::vec(change, 0..3)).prop_map(|(members, changes)| {
            let mut data = format!("{{{}}}", members.join(",")).into_bytes();
            for (at, replaced, byte) in changes {
                let at = at.index(data.len());
                data.splice(at..at + replaced, [byte]);
            }
            data
        })
    }

    proptest! {
        #![proptest_config(Config { cases: 10_000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]
        #[test]
        fn what_is_recognised_agrees_with_a_full_parse(data in near_miss()) {
            if let Some(delta) = TextDelta::recognise(b"", &data) {
                let value: Value = serde_json::from_slice(&data).unwrap();
                prop_assert_eq!(&value["type"], TYPE);
                prop_assert_eq!(value["sequence_number"].as_u64(), delta.sequence_number);
                let members = Json::parse(&data).unwrap().members().unwrap();
                for (key, member) in members.iter() {
                    prop_assert_eq!(members.all(&key).count(), 1);
                    prop_assert!(!member.is_object() && member.items().next().is_none());
                }
            }
        }
    }

    #[test]
    fn the_usual_delta_is_recognised_under_its_own_name_or_none() {
        let data = format!("{{{}}}", USUAL.join(","));
        let recognise = |name: &str| TextDelta::recognise(name.as_bytes(), data.as_bytes());
        for name in ["", TYPE] {
            assert_eq!(recognise(name), Some(TextDelta { sequence_number: Some(94) }));
        }
        assert_eq!(recognise("response.output_item.done"), None);
    }
}
