//! Changes to JSON, made as splices so that every other byte stays as it was.

use std::ops::Range;

use super::json::Members;

/// Splices to make in one document.
#[derive(Debug, Default)]
pub struct Edits(Vec<(Range<usize>, String)>);

impl Edits {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Puts `json` in the place of a value.
    pub fn replace(&mut self, span: Range<usize>, json: String) {
        self.0.push((span, json));
    }

    pub fn extend(&mut self, more: Edits) {
        self.0.extend(more.0);
    }

    /// Gives an object's member a value, adding the member if need be.
    pub fn set(&mut self, object: &Members, key: &str, json: &str) {
        match object.all(key).next() {
            Some(value) => self.replace(value.span(), json.to_owned()),
            None => {
                let comma = if object.iter().next().is_none() { "" } else { "," };
                let end = object.whole().span().end - 1;
                self.replace(end..end, format!("{comma}{}:{json}", quote(key)));
            }
        }
    }

    /// The edited document. An edit that lies inside another is lost with the text that it would have changed.
    pub fn apply(mut self, document: &[u8]) -> Vec<u8> {
        self.0.sort_by_key(|(span, _)| (span.start, std::cmp::Reverse(span.end)));
        let mut edited = Vec::with_capacity(document.len() + 256);
        let mut copied = 0;
        for (span, json) in self.0 {
            if let Some(kept) = document.get(copied..span.start) {
                edited.extend_from_slice(kept);
                edited.extend_from_slice(json.as_bytes());
                copied = span.end;
            }
        }
        edited.extend_from_slice(document.get(copied..).unwrap_or_default());
        edited
    }

    /// Like [`apply`](Self::apply), for a document that is already text.
    pub fn apply_to_text(self, document: &str) -> String {
        String::from_utf8_lossy(&self.apply(document.as_bytes())).into_owned()
    }
}

/// `text` as a JSON string.
pub fn quote(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn edits_leave_other_bytes_alone() {
        let text = r#"{ "a" : [1, 2.50] , "b":"\u00e9" }"#;
        let object = Members::parse(text.as_bytes()).unwrap();
        let mut edits = Edits::default();
        edits.set(&object, "c", "true");
        edits.replace(object.items("a").unwrap().next().unwrap().span(), "9".into());
        edits.set(&object, "a", "[]");
        assert_eq!(edits.apply_to_text(text), r#"{ "a" : [] , "b":"\u00e9" ,"c":true}"#);
    }
}
