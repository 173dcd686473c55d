//! Finding what an event carries, and handing each thing to the part that keeps track of it.
//!
//! Items are found by their own `type`, wherever they stand, so an event that we don't know can't carry one past us.

use std::sync::{Arc, LazyLock};

use memchr::memmem::Finder;

use super::calls::{Calls, Slot};
use super::chat::{Chat, Closed};
use super::facts::{Facts, Stage};
use super::functions::Called;
use super::held::{Name, Opening, Piece, Role};
use super::outbox::{Outbox, Stop};
use super::outputs::Outputs;
use super::queue::{MAX_ITEMS, Position};
use super::rulings::{Copy, Rulings};
use super::tally::Tally;
use super::terms::{Origin, Terms};
use super::unknown::{OTHER_CALLS, Unknown};
use crate::tools::{Call, Callee, Shape, Site, Spans};
use crate::wire::{AzureError, Document, Event, Json, JsonError, Members, label};

const MAX_DEPTH: usize = 16;

/// What the request wrote comes back under these keys, and may quote anything.
const ECHOES: [&str; 6] = ["tools", "tool_choice", "metadata", "text", "prompt", "error"];

/// The events that end a response, whether or not they give its `status`.
const TERMINALS: [&str; 4] =
    ["response.completed", "response.incomplete", "response.failed", "response.cancelled"];

/// The events that spell out a call's text: their prefix, their shape, and the member with the whole text.
const SPELLINGS: [(&str, Shape, &str); 4] = [
    ("response.shell_call_command.", Shape::Shell, "command"),
    ("response.function_call_arguments.", Shape::Function, "arguments"),
    ("response.custom_tool_call_input.", Shape::Custom, "input"),
    ("response.apply_patch_call_operation_diff.", Shape::Patch, "diff"),
];

/// What is known of a reply so far.
pub struct Parts {
    calls: Calls,
    chat: Chat,
    pub rulings: Rulings,
    pub outputs: Outputs,
    pub facts: Facts,
    pub tally: Tally,
    unknown: Unknown,
    called: Called,
}

impl Parts {
    pub fn new(terms: &Arc<Terms>) -> Self {
        Self {
            calls: Calls::default(),
            chat: Chat::default(),
            rulings: Rulings::new(terms),
            outputs: Outputs::new(terms),
            facts: Facts::new(terms),
            tally: Tally::default(),
            unknown: Unknown::default(),
            called: Called::new(terms),
        }
    }

    pub fn is_in_a_call(&self) -> bool {
        self.calls.is_any_open() || self.chat.is_any_open()
    }

    /// Whether an event is held that only a later one could release.
    pub fn needs_more_input(&self) -> bool {
        self.calls.is_any_open()
            || self.chat.is_any_held()
            || self.outputs.is_any_held()
            || self.rulings.resumed.is_any_waiting()
    }

    fn check_count(&self) -> Result<(), Stop> {
        if self.calls.count().max(self.chat.count()).max(self.rulings.count()) > MAX_ITEMS {
            return Err(Stop::because(format_args!("it has more than {MAX_ITEMS} items")));
        }
        Ok(())
    }
}

/// The reading of one event, which is in the queue at `at`.
pub struct Survey<'a> {
    pub at: Position,
    pub terms: &'a Terms,
    pub parts: &'a mut Parts,
    pub out: &'a mut Outbox,
}

impl Survey<'_> {
    pub fn read(mut self, event: &Event) -> Result<(), Stop> {
        let data = event.data();
        // Comments, `[DONE]` and pings: without a brace there is no item, and no delta either.
        if !data.contains(&b'{') {
            return if data.starts_with(b"[DONE]") { self.close_chat(None) } else { Ok(()) };
        }
        match Document::parse(data)?.root() {
            root if root.is_object() => self.event(event.name(), &root.members()?)?,
            root => self.walk(root, 0)?,
        }
        let Parts { rulings, outputs, facts, .. } = self.parts;
        facts.store(self.at, self.out);
        outputs.look_up_withheld(self.at, self.out);
        if facts.stage() == Stage::Finished {
            rulings.stop_awaiting_calls(self.at, facts, self.out);
        }
        self.parts.check_count()
    }

    fn event(&mut self, name: &[u8], event: &Members) -> Result<(), Stop> {
        self.out.queue.number(self.at, event.count("sequence_number")?);
        let (own_type, name) = (event.text("type")?, str::from_utf8(name).unwrap_or_default());
        // Most clients go by `type`, and some by the frame's name.
        let kind = own_type.as_deref().unwrap_or(name);
        if kind != name && is_about_calls(name) {
            let name = label(name);
            return Err(Stop::because(format_args!("an event named `{name}` has another `type`")));
        }
        let slot = event.count("output_index")?;
        self.notice_output(slot, kind, event)?;
        let is_terminal = TERMINALS.contains(&kind);
        let mut announced = None;
        match kind {
            "response.output_item.added" => {
                announced = self.announce(slot, &event.child("item")?)?
            }
            "response.output_item.done" => self.complete(slot, &event.child("item")?)?,
            _ if is_terminal || kind == "error" => {
                self.conclude(&event.child("response")?, kind == "response.completed")?;
                if !is_terminal {
                    self.parts.tally.close();
                }
            }
            "response.shell_call_output_content.delta" => {
                self.notice_unannounced_output();
                self.parts.outputs.delta(self.at, event, self.out)?;
            }
            "response.shell_call_output_content.done" => {
                self.notice_unannounced_output();
                self.parts.outputs.done(self.at, event, self.out)?;
            }
            _ => self.spelling(self.parts.calls.slot_of(slot, event)?, kind, event)?,
        }
        if kind == "error" {
            self.parts.facts.read_error(&AzureError::of_event(event));
        }
        if own_type.is_none() {
            self.parts.facts.read_document(event, self.out)?;
            self.parts.tally.read(self.at, event, self.terms, self.out);
            self.parts.called.read_echo(event);
        }
        self.walk_object(event, own_type.as_deref(), announced, 0)?;
        if is_terminal {
            self.parts.facts.finish();
        }
        Ok(())
    }

    fn notice_output(&mut self, slot: Slot, kind: &str, event: &Members) -> Result<(), JsonError> {
        let mut call_id = None;
        if kind.starts_with("response.output_item.") {
            let item = event.child("item")?;
            if item.text("type")?.is_none_or(|kind| kind != "shell_call_output") {
                return Ok(());
            }
            self.parts.outputs.has_announced |= kind.ends_with(".added");
            call_id = item.string("call_id")?;
        } else if !kind.starts_with("response.shell_call_output_content.") {
            return Ok(());
        }
        if self.terms.origin == Origin::Stored && self.terms.policy.may_stop_calls() {
            self.parts.rulings.resumed.await_call(self.at, slot, call_id, self.out);
        }
        Ok(())
    }

    fn notice_unannounced_output(&mut self) {
        if !self.parts.outputs.has_announced {
            self.parts.rulings.saw_unnamed_output(self.at, &self.parts.facts, self.out);
        }
    }

    /// Gives the place of the item if it is a call, which is then held and not yet judged.
    fn announce(&mut self, slot: Slot, item: &Members) -> Result<Option<usize>, Stop> {
        let Some(site) = site_in(item)? else { return Ok(None) };
        let Parts { calls, rulings, facts, called: Called { functions, .. }, .. } = self.parts;
        let is_nameless = site.tool.as_deref().is_none_or(str::is_empty);
        if !site.is_watched(functions) && !is_nameless {
            calls.free.insert(slot, label(site.tool.as_deref().unwrap_or_default()).to_string());
            return Ok(None);
        }
        facts.read_item(item)?;
        let call = Call::read_item(&site, item, functions)?;
        let opening = Opening { event: self.at, spans: site.spans(), call };
        rulings.probe(calls.open(slot, opening, &mut self.out.queue), facts, self.out);
        Ok(Some(item.whole().span().start))
    }

    fn spelling(&mut self, slot: Slot, kind: &str, event: &Members) -> Result<(), Stop> {
        let Parts { calls, rulings, facts, called, .. } = self.parts;
        let family = SPELLINGS
            .iter()
            .find_map(|(prefix, shape, whole)| Some((kind.strip_prefix(prefix)?, *shape, *whole)));
        let (role, value) = match family {
            Some(("added", _, whole)) => (Role::Start, event.get(whole)?),
            Some(("delta", ..)) => (Role::Delta, event.get("delta")?),
            Some(("done", _, whole)) => (Role::Whole, event.get(whole)?),
            Some(_) => (Role::Unknown, None),
            None if slot.is_some() && calls.is_open(slot) => (Role::Unknown, None),
            None => return Ok(()),
        };
        // A function's last event names it again.
        let name = event.get("name")?;
        if let (Some((_, shape, _)), Some(name)) = (family, name.and_then(Json::text))
            && calls.free.get(&slot).is_some_and(|first| *first != name)
            && called.functions.is_watched(&Callee::new(shape, &name))
        {
            calls.free.remove(&slot);
        }
        let piece = Piece {
            event: self.at,
            role: if value.is_some() { role } else { Role::Unknown },
            shape: family.map(|(_, shape, _)| shape),
            lane: event.count("command_index")?.unwrap_or(0),
            spans: Spans {
                payload: value.map_or(0..0, Json::span),
                tool: name.map_or(0..0, Json::span),
            },
            name: Name::Whole,
            text: value.map(Json::text_or_raw).unwrap_or_default().into_owned(),
        };
        rulings.probe(calls.add_piece(slot, piece, &mut self.out.queue), facts, self.out);
        Ok(())
    }

    fn complete(&mut self, slot: Slot, item: &Members) -> Result<(), Stop> {
        // Some clients keep the first name, and run the text as that function's.
        if let Some(first) = self.parts.calls.tool_at(slot)
            && item.text("name")?.is_none_or(|last| last != first)
        {
            return Err(Stop::because("a tool call changes its name or kind"));
        }
        let functions = &mut self.parts.called.functions;
        let site = site_in(item)?.filter(|site| site.is_watched(functions));
        let call = site.map(|site| Call::read_item(&site, item, functions)).transpose()?;
        if let Some((call, held)) = self.parts.calls.close(slot, call, &mut self.out.queue) {
            self.submit(call, Copy::Streamed(held));
        }
        self.parts.outputs.flush(slot, item, self.out)
    }

    /// At a response's end, a call or output that is still open is complete if the response holds it.
    /// Unless the response `is_whole`, an output may have been cut inside a secret.
    fn conclude(&mut self, response: &Members, is_whole: bool) -> Result<(), Stop> {
        for (index, item) in (0..).zip(response.items("output")?) {
            if self.parts.calls.is_open(Some(index)) {
                self.complete(Some(index), &item.members()?)?;
            } else if is_whole && self.parts.outputs.is_open(index) {
                self.parts.outputs.flush(Some(index), &item.members()?, self.out)?;
            }
        }
        self.parts.calls.abandon(&mut self.out.queue);
        self.parts.chat.abandon(&mut self.out.queue);
        self.parts.outputs.abandon(&mut self.out.queue);
        Ok(())
    }

    fn walk(&mut self, value: Json, depth: usize) -> Result<(), Stop> {
        if depth > MAX_DEPTH {
            return Err(Stop::because(format_args!("items nest more than {MAX_DEPTH} deep")));
        }
        if value.is_object() {
            let members = value.members()?;
            return self.walk_object(&members, members.text("type")?.as_deref(), None, depth);
        }
        value.items().try_for_each(|item| self.walk(item, depth + 1))?;
        self.parts.check_count()
    }

    fn walk_object(
        &mut self,
        object: &Members,
        kind: Option<&str>,
        skipped: Option<usize>,
        depth: usize,
    ) -> Result<(), Stop> {
        if let Some(kind) = kind.filter(|kind| !kind.starts_with("response."))
            && self.item(kind, object)?
        {
            return Ok(());
        }
        for (key, value) in object.nests() {
            let is = |names: &[&str]| names.iter().any(|name| name.eq_ignore_ascii_case(&key));
            if is(&["item", "output", "response", "data", "items", "choices"]) {
                object.get(&key)?;
            } else if is(&ECHOES)
                || !(may_hold_a_call(value) || self.parts.facts.may_name_the_container(value))
            {
                continue;
            }
            if skipped == Some(value.span().start) {
                continue;
            } else if is(&["choices"]) {
                self.choices(value)?;
            } else if is(&["response"]) && depth == 0 && value.is_object() {
                let response = value.members()?;
                self.parts.facts.read_response(&response, self.out)?;
                self.parts.tally.read(self.at, &response, self.terms, self.out);
                self.parts.called.read_echo(&response);
                self.walk_object(&response, None, None, depth + 1)?;
            } else {
                self.walk(value, depth + 1)?;
            }
        }
        Ok(())
    }

    /// True if the object is a call or an output, whose insides are the model's or the command's own text.
    fn item(&mut self, kind: &str, item: &Members) -> Result<bool, Stop> {
        self.parts.facts.read_item(item)?;
        if matches!(kind, "shell_call_output" | "code_interpreter_call") {
            self.parts.facts.saw_a_run();
        }
        if let Some(shape) = Shape::of(kind) {
            self.whole_call(&Site::in_item(shape, item)?, item)?;
        } else if kind == "shell_call_output" {
            self.whole_output(item)?;
        } else if !kind.ends_with("_call") {
            self.parts.called.read_item(kind, item);
            return Ok(false);
        } else if !OTHER_CALLS.contains(&kind) {
            self.parts.unknown.read(self.at, kind, item, self.terms, self.out)?;
            return Ok(false);
        }
        Ok(true)
    }

    fn whole_call(&mut self, site: &Site, item: &Members) -> Result<(), JsonError> {
        let called = &mut self.parts.called;
        called.note_use(site, self.out);
        if !site.is_watched(&mut called.functions) {
            called.pass(&site.callee().full_name(), site.call_id.as_deref(), self.out);
            return Ok(());
        }
        let call = Call::read_item(site, item, &mut called.functions)?;
        self.submit(call, Copy::Whole(self.at, site.spans()));
        Ok(())
    }

    fn whole_output(&mut self, item: &Members) -> Result<(), Stop> {
        let (call_id, output) = (item.string("call_id")?, item.get("output")?);
        if self.terms.origin != Origin::History {
            self.parts.rulings.saw_output(self.at, call_id.clone(), &self.parts.facts, self.out);
        }
        let output = output.filter(|output| !output.is_array() || output.items().next().is_some());
        output.map_or(Ok(()), |output| self.parts.outputs.whole(self.at, call_id, output, self.out))
    }

    fn choices(&mut self, choices: Json) -> Result<(), Stop> {
        for (position, choice) in (0..).zip(choices.items()) {
            let choice = choice.members()?;
            let index = choice.count("index")?.unwrap_or(position);
            for (_, site) in Site::in_chat(&choice.child("message")?)? {
                let called = &mut self.parts.called;
                if site.is_watched(&mut called.functions) {
                    let call = Call::read(&site, &mut called.functions)?;
                    self.submit(call, Copy::Whole(self.at, site.spans()));
                } else {
                    called.pass(&site.callee().full_name(), site.call_id.as_deref(), self.out);
                }
            }
            let (delta, functions) = (choice.child("delta")?, &mut self.parts.called.functions);
            self.parts.chat.add_delta(self.at, index, &delta, functions, &mut self.out.queue)?;
            if choice.text("finish_reason")?.is_some_and(|reason| !reason.is_empty()) {
                self.close_chat(Some(index))?;
            }
        }
        Ok(())
    }

    fn close_chat(&mut self, choice: Option<u64>) -> Result<(), Stop> {
        let functions = &mut self.parts.called.functions;
        for closed in self.parts.chat.close(choice, functions, &mut self.out.queue)? {
            match closed {
                Closed::Held(call, held) => self.submit(*call, Copy::Streamed(held)),
                Closed::Passed(tool, call_id) => {
                    self.parts.called.pass(&tool, call_id.as_deref(), self.out)
                }
            }
        }
        Ok(())
    }

    fn submit(&mut self, call: Call, copy: Copy) {
        self.parts.called.pass_unjudged_in(&call, self.out);
        self.parts.rulings.submit(Arc::new(call), copy, &self.parts.facts, self.out);
    }
}

fn site_in<'a>(item: &Members<'a>) -> Result<Option<Site<'a>>, JsonError> {
    let shape = item.text("type")?.as_deref().and_then(Shape::of);
    shape.map(|shape| Site::in_item(shape, item)).transpose()
}

fn is_about_calls(name: &str) -> bool {
    name.starts_with("response.")
        && (name.contains("_call") || name.starts_with("response.output_item."))
}

/// A call's type ends in `_call`, unless escapes hide that.
fn may_hold_a_call(value: Json) -> bool {
    static SIGNS: LazyLock<[Finder; 2]> = LazyLock::new(|| ["_call", "\\u00"].map(Finder::new));
    let raw = value.raw().as_bytes();
    raw.len() > 16 && SIGNS.iter().any(|sign| sign.find(raw).is_some())
}
