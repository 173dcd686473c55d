//! What a command printed: finding secrets in it, and describing it for the record.

use std::ops::Range;

use data_encoding::HEXLOWER;
use ring::digest;
use serde_json::json;

use crate::policy::{Policy, SecretAction};
use crate::redact::Redactor;
use crate::wire::{ApiError, Code, Json, JsonError, label, quote};

/// One for each command of a call. More would only let an output make its record large.
const MAX_OUTCOMES: usize = 256;

/// The secrets in one output.
#[derive(Debug, Default)]
pub struct Secrets {
    pub kinds: Vec<String>,
    /// The splices that redact them.
    pub edits: Vec<(Range<usize>, String)>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Treatment {
    Relay,
    Redact,
    Refuse,
}

/// What a command printed, without the text.
#[derive(Debug)]
pub struct Printed {
    pub call_id: Option<String>,
    /// Such as `exit 0` or `timeout`.
    pub outcomes: Vec<String>,
    pub bytes: u64,
    pub sha256: String,
    pub secrets: Vec<String>,
    pub fingerprint: u64,
}

impl Treatment {
    /// What the policy asks for an output with these kinds of secret, in shadow mode too.
    pub fn asked(policy: &Policy, secrets: &[String]) -> Self {
        match policy.outputs().secrets {
            SecretAction::Redact if !secrets.is_empty() => Self::Redact,
            SecretAction::Refuse if !secrets.is_empty() => Self::Refuse,
            _ => Self::Relay,
        }
    }
}

impl Secrets {
    pub fn find(redactor: &Redactor, output: Json) -> Result<Self, JsonError> {
        let mut secrets = Self::default();
        if !redactor.may_match_json(output.raw()) {
            return Ok(secrets);
        }
        for text in texts(output)? {
            if let Some(redacted) = text.text().and_then(|text| redactor.redact(&text)) {
                secrets.edits.push((text.span(), quote(&redacted.text)));
                secrets.kinds.extend(redacted.kinds);
            }
        }
        secrets.kinds.sort();
        secrets.kinds.dedup();
        Ok(secrets)
    }

    /// What is done with the output.
    pub fn treatment(&self, policy: &Policy) -> Treatment {
        if policy.is_shadow() { Treatment::Relay } else { Treatment::asked(policy, &self.kinds) }
    }

    pub fn refusal(&self) -> ApiError {
        let kinds = self.kinds.join(", ");
        ApiError::new(Code::SecretInOutput, format!("a command's output holds a secret ({kinds})"))
    }

    /// Size and digest are those of the text as it came, before any redaction.
    pub fn describe(&self, call_id: Option<String>, output: Json) -> Result<Printed, JsonError> {
        let (mut digest, mut bytes) = (digest::Context::new(&digest::SHA256), 0);
        for text in texts(output)?.into_iter().filter_map(Json::text) {
            digest.update(text.as_bytes());
            bytes += text.len() as u64;
        }
        Ok(Printed {
            call_id,
            outcomes: outcomes(output)?,
            bytes,
            sha256: HEXLOWER.encode(digest.finish().as_ref()),
            secrets: self.kinds.clone(),
            fingerprint: fingerprint(output),
        })
    }
}

/// Tells one output from another, cheaply enough to do for a whole history on every turn.
pub fn fingerprint(output: Json) -> u64 {
    xxhash_rust::xxh3::xxh3_64(output.raw().as_bytes())
}

/// What stands in a list for the output of a contained run.
pub fn withheld() -> String {
    let stderr = "shellgate: this output is withheld, as a denied command ran.";
    json!([{"stdout": "", "stderr": stderr, "outcome": {"type": "exit", "exit_code": 126}}])
        .to_string()
}

/// The strings that hold printed text. An output is a string, one part, or a list of parts.
fn texts(output: Json) -> Result<Vec<Json>, JsonError> {
    let mut texts = Vec::new();
    for part in output.items().chain([output]) {
        let members = part.members()?;
        texts.extend(
            [Some(part), members.get("stdout")?, members.get("stderr")?, members.get("text")?]
                .into_iter()
                .flatten(),
        );
    }
    texts.retain(|text| text.is_text());
    Ok(texts)
}

fn outcomes(output: Json) -> Result<Vec<String>, JsonError> {
    let mut outcomes = Vec::new();
    for part in output.items().take(MAX_OUTCOMES) {
        let outcome = part.members()?.child("outcome")?;
        let code = outcome.get("exit_code")?.and_then(Json::number);
        outcomes.extend(outcome.text("type")?.map(|kind| match (&*kind, code) {
            ("exit", Some(code)) => format!("exit {code}"),
            _ => label(&kind).to_string(),
        }));
    }
    Ok(outcomes)
}
