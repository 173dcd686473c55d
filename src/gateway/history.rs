//! Calls and outputs that a client sends back.
//!
//! A stand-in is turned back into what the model asked for, so that the model sees its own words and Azure sees no
//! item altered under its id. Outputs lose their secrets, and go on record once.

use std::borrow::Cow;
use std::collections::HashMap;
use std::mem::take;
use std::ops::Range;

use super::outputs::{Output, Unrecorded};
use super::session::Replayed;
use super::visit::Visit;
use crate::exchange::notes::{Mark, PATIENCE, key};
use crate::exchange::{Hold, Original, Profile};
use crate::filter::{Secrets, Treatment};
use crate::heavy;
use crate::tools::{Declarations, FunctionUse, Functions, NO_FUNCTION, Notice, Shape, Site, Spans};
use crate::wire::{ApiError, Code, Edits, Endpoint, Json, JsonError, Members, quote};

/// About what is kept in memory of a call or an output, until its request has been sent.
const ITEM_BYTES: usize = 512;
/// That includes the copies of an id of the usual length.
const ID_COPIES: usize = 4;
const USUAL_ID_BYTES: usize = 64;
/// A stand-in with a longer id isn't looked up, since the store would get that as a key.
const LONGEST_ID: usize = 64 << 10;
/// An original may be as large as a command, and is only charged for once it has been read.
const ORIGINALS_PER_READ: usize = 8;

#[derive(Default)]
pub struct History {
    pub replayed: Replayed,
    /// Absent until a tool is declared or a function is called.
    functions: Option<Functions>,
    /// By call id: whether a function's call is one that is judged.
    judged: HashMap<String, bool>,
    stand_ins: Vec<StandIn>,
    outputs: Vec<Output>,
    /// Outputs before this index were followed by a turn of the model, so they have been sent before.
    first_new: usize,
    items: usize,
    /// The ids and redacted outputs that are kept beside the body.
    copied_bytes: usize,
    pub most_items: usize,
}

struct StandIn {
    call_id: String,
    decision: String,
    /// Absent if the call isn't in the request, because Azure has it.
    spans: Option<Spans>,
}

impl History {
    /// Fails if not all of it was read, or if there is no memory for it.
    pub fn charge(&self, hold: &mut Hold) -> Result<(), ApiError> {
        if self.items > self.most_items {
            let (items, most) = (self.items, self.most_items);
            let message = format!(
                "the request has {items} tool calls and outputs, and limits.history_items is {most}"
            );
            return Err(ApiError::new(Code::TooLarge, message));
        }
        hold.grow(self.items * ITEM_BYTES + self.copied_bytes)
    }

    /// False past the limit.
    fn count_item(&mut self, call_id: &str) -> bool {
        self.items += 1;
        self.copied_bytes += ID_COPIES * call_id.len().saturating_sub(USUAL_ID_BYTES);
        self.items <= self.most_items
    }

    fn functions(&mut self, profile: &Profile) -> &mut Functions {
        self.functions.get_or_insert_with(|| Functions::new(profile.policy.functions().clone()))
    }

    pub fn declare(&mut self, declarations: Declarations, profile: &Profile) {
        self.functions(profile).declare(declarations);
    }

    pub fn read_item(
        &mut self,
        kind: &str,
        item: &Members,
        profile: &Profile,
    ) -> Result<(), JsonError> {
        if let Some(shape) = Shape::of(kind) {
            self.read_call(&Site::in_item(shape, item)?, profile);
        } else if let Some(shape) = kind.strip_suffix("_output").and_then(Shape::of) {
            let call_id = item.text("call_id")?.or(item.text("id")?);
            if item
                .all("status")
                .any(|status| matches!(status.raw(), "\"failed\"" | "\"incomplete\""))
            {
                self.replayed.add_failure(call_id.as_deref().unwrap_or_default());
            }
            self.read_output(call_id, item.get("output")?, !shape.is_named(), profile)?;
        } else if kind == "reasoning" || item.text("role")?.is_some_and(|role| role == "assistant")
        {
            self.saw_model_turn();
        }
        Ok(())
    }

    pub fn saw_model_turn(&mut self) {
        self.first_new = self.outputs.len();
    }

    pub fn read_call(&mut self, site: &Site, profile: &Profile) {
        let call_id = site.call_id.as_deref().unwrap_or_default();
        if !self.count_item(call_id) {
            return;
        }
        self.saw_model_turn();
        self.replayed.add_call(call_id);
        // Taking a call for a judged one can only cost its output some secrets.
        let functions = self.functions(profile);
        let usage = match functions.is_spent() && site.shape.is_named() {
            true => FunctionUse::MaybeSilent,
            false => FunctionUse::of(site, functions),
        };
        let is_judged = usage != FunctionUse::Other || site.tool.as_deref() == Some(NO_FUNCTION);
        if site.shape.is_named() {
            self.judged.insert(call_id.to_owned(), is_judged);
        }
        let Some(payload) = site.payload.filter(|_| is_judged) else { return };
        let sends_nothing = || {
            usage == FunctionUse::MaybeSilent
                && (payload.raw() == "\"\"" || payload.raw().contains(r#"\"\""#))
        };
        if let Some(decision) =
            Notice::decision_in(payload.raw()).or_else(|| sends_nothing().then_some(""))
        {
            self.stand_ins.push(StandIn {
                call_id: call_id.to_owned(),
                decision: decision.to_owned(),
                spans: Some(site.spans()),
            });
        }
    }

    pub fn read_output(
        &mut self,
        call_id: Option<Cow<str>>,
        output: Option<Json>,
        is_built_in: bool,
        profile: &Profile,
    ) -> Result<(), JsonError> {
        let call_id = call_id.unwrap_or_default();
        if !self.count_item(&call_id) {
            return Ok(());
        }
        self.replayed.add_output(&call_id, output.map_or(0..0, Json::span));
        let is_of_command =
            if is_built_in { Some(true) } else { self.judged.get(&*call_id).copied() };
        if let Some(output) = output.filter(|_| is_of_command != Some(false)) {
            let secrets = Secrets::find(&profile.redactor, output)?;
            self.copied_bytes += secrets.edits.iter().map(|(_, text)| text.len()).sum::<usize>();
            self.outputs.push(Output {
                call_id: call_id.into_owned(),
                span: output.span(),
                is_of_command,
                secrets,
                is_new: false,
            });
        }
        Ok(())
    }
}

/// Adds the edits that the history needs to `body_edits`.
pub async fn review(
    visit: &Visit<'_>,
    history: &mut History,
    body: &[u8],
    body_edits: &mut Edits,
    hold: &mut Hold,
) -> Result<Unrecorded, ApiError> {
    let (mut stand_ins, mut outputs) = (take(&mut history.stand_ins), take(&mut history.outputs));
    if stand_ins.is_empty() && outputs.is_empty() {
        return Ok(Unrecorded::default());
    }
    outputs.iter_mut().skip(history.first_new).for_each(|output| output.is_new = true);
    stand_ins.extend(keep_commands_outputs(visit, &mut outputs).await);
    stand_ins.retain(|stand_in| stand_in.call_id.len() <= LONGEST_ID);
    let notices = restore(visit, stand_ins, body_edits, hold).await?;
    let unrecorded = Unrecorded::among(visit, &outputs, body).await;
    let unrecorded = unrecorded.map_err(|error| {
        let is_ambiguous = matches!(error, JsonError::Duplicate(_));
        let code = if is_ambiguous { Code::AmbiguousBody } else { Code::InvalidBody };
        ApiError::new(code, format!("an output can't be inspected: {error}"))
    })?;
    for output in outputs {
        let mut edits = match output.secrets.treatment(&visit.trail.profile.policy) {
            Treatment::Refuse => {
                Box::pin(unrecorded.record_refused(visit)).await?;
                return Err(output.secrets.refusal());
            }
            Treatment::Redact => output.secrets.edits,
            Treatment::Relay => Vec::new(),
        };
        if let Some(notice) = notices.get(&output.call_id) {
            tell(
                notice,
                visit.route.endpoint,
                &body[output.span.clone()],
                output.span.start,
                &mut edits,
            );
        }
        edits.into_iter().for_each(|(span, text)| body_edits.replace(span, text));
    }
    Ok(unrecorded)
}

/// Puts a refusal's notice in front of an output that starts at `start`, unless the tool has printed it.
fn tell(
    notice: &str,
    endpoint: Endpoint,
    output: &[u8],
    start: usize,
    edits: &mut Vec<(Range<usize>, String)>,
) {
    let quoted = quote(notice);
    let notice = &quoted[1..quoted.len() - 1];
    if memchr::memmem::find(output, notice.as_bytes()).is_some() {
        return;
    }
    let inside = start + 1..start + 1;
    match (output, edits.first_mut()) {
        ([b'"', ..], Some((_, redacted))) => redacted.insert_str(1, &format!("{notice}\\n")),
        ([b'"', ..], None) => edits.push((inside, format!("{notice}\\n"))),
        ([b'[', parts @ ..], _) => {
            let kind = if endpoint == Endpoint::Chat { "text" } else { "input_text" };
            let comma = if parts.trim_ascii() == b"]" { "" } else { "," };
            edits.push((inside, format!(r#"{{"type":"{kind}","text":{quoted}}}{comma}"#)));
        }
        _ => {}
    }
}

/// Gives, by call id, the refusals that only the call's output can now tell the model of.
async fn restore(
    visit: &Visit<'_>,
    stand_ins: Vec<StandIn>,
    body_edits: &mut Edits,
    hold: &mut Hold,
) -> Result<HashMap<String, String>, ApiError> {
    let (store, mut notices) = (&visit.trail.services.notes.store, HashMap::new());
    let (limit, mut restored) = (visit.trail.config.limits.request_body, 0);
    for stand_ins in stand_ins.chunks(ORIGINALS_PER_READ) {
        let key = |one: &StandIn| key::original(&visit.caller.id, &one.call_id, &one.decision);
        let keys: Vec<_> = stand_ins.iter().map(key).collect();
        let Ok(Ok(found)) = tokio::time::timeout(PATIENCE * 3, store.get(&keys)).await else {
            break;
        };
        for (stand_in, stored) in
            stand_ins.iter().zip(found).filter_map(|(one, stored)| Some((one, stored?)))
        {
            restored += stored.len() as u64;
            if restored > limit.as_u64() {
                let message = format!(
                    "with its refused calls put back, the request is larger than {limit} (limits.request_body)"
                );
                return Err(ApiError::new(Code::TooLarge, message));
            }
            // Once as an edit, and once in the edited body.
            hold.grow(2 * stored.len())?;
            let parse = || serde_json::from_str::<Original>(&stored);
            let original = heavy::work(&visit.account.name, stored.len(), parse).await;
            let Ok(original) = original else { continue };
            if let Some(spans) = &stand_in.spans {
                body_edits.replace(spans.payload.clone(), original.payload);
                if let Some(tool) = original.tool.filter(|_| !spans.tool.is_empty()) {
                    body_edits.replace(spans.tool.clone(), quote(&tool));
                }
            }
            notices.extend(original.notice.map(|notice| (stand_in.call_id.clone(), notice)));
        }
    }
    Ok(notices)
}

/// An output of a function that we know nothing of is taken for a command's if it holds a secret.
///
/// Gives the calls that aren't in the request, and may have been refused without a word.
async fn keep_commands_outputs(visit: &Visit<'_>, outputs: &mut Vec<Output>) -> Vec<StandIn> {
    let mut silent = Vec::new();
    let orphans: Vec<_> =
        outputs.iter_mut().filter(|output| output.is_of_command.is_none()).collect();
    let marks: Vec<_> =
        orphans.iter().map(|output| Mark::function(&visit.account.name, &output.call_id)).collect();
    for (output, mark) in orphans.into_iter().zip(visit.trail.services.notes.marked(&marks).await) {
        let runs_commands = mark.map(|usage| usage != FunctionUse::Other as u64);
        output.is_of_command = runs_commands.or(Some(!output.secrets.kinds.is_empty()));
        if mark == Some(FunctionUse::MaybeSilent as u64) {
            let call_id = output.call_id.clone();
            silent.push(StandIn { call_id, decision: String::new(), spans: None });
        }
    }
    outputs.retain(|output| output.is_of_command == Some(true));
    silent
}
