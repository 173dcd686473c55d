//! Every shape in which a model asks for something to be run, as one [`Call`].

use std::borrow::Cow;
use std::ops::Range;

use data_encoding::HEXLOWER;
use ring::digest;

use super::catalogue::Lifetime;
use super::catalogue::Refusal;
use super::function::Invocation;
use super::functions::{Callee, Functions, Purpose};
use super::hints::{Hints, shell_of_tool};
use super::outline::Role;
use super::reading::Basis;
use super::shape::Shape;
use super::stand_in::{Notice, StandIn, Voice};
use super::subject::{Step, Subject};
use super::{action, function};
use crate::wire::{Dialect, Edits, Json, JsonError, Members, quote};

/// One copy of a call, as it stands in a document and before anything is read from its payload.
pub struct Site<'a> {
    pub shape: Shape,
    pub tool: Option<Cow<'a, str>>,
    pub tool_span: Range<usize>,
    pub namespace: Option<Cow<'a, str>>,
    pub call_id: Option<Cow<'a, str>>,
    pub payload: Option<Json<'a>>,
}

/// Where one copy of a call has what a refusal replaces. A span is empty if the copy lacks that.
#[derive(Debug, Clone, Default)]
pub struct Spans {
    pub payload: Range<usize>,
    pub tool: Range<usize>,
}

impl<'a> Site<'a> {
    /// In a Responses item. A `local_shell_call` may have only an `id`.
    pub fn in_item(shape: Shape, item: &Members<'a>) -> Result<Self, JsonError> {
        let (name, namespace) = if shape.is_named() {
            (item.get("name")?, item.text("namespace")?)
        } else {
            (None, None)
        };
        Ok(Self {
            shape,
            tool: name.and_then(Json::text),
            tool_span: name.map_or(0..0, Json::span),
            namespace,
            call_id: item.text("call_id")?.or(item.text("id")?),
            payload: item.get(shape.payload_key())?,
        })
    }

    /// In a Chat Completions message or delta, each with its `index` if it has one.
    pub fn in_chat(message: &Members<'a>) -> Result<Vec<(Option<u64>, Self)>, JsonError> {
        let site = |shape: Shape, holder: Json<'a>, call_id| {
            let holder = holder.members()?;
            Ok::<_, JsonError>(Self { call_id, ..Self::in_item(shape, &holder)? })
        };
        let mut sites = Vec::new();
        for call in message.items("tool_calls")? {
            let call = call.members()?;
            for (key, shape) in [("function", Shape::Function), ("custom", Shape::Custom)] {
                if let Some(holder) = call.get(key)? {
                    sites.push((call.count("index")?, site(shape, holder, call.text("id")?)?));
                }
            }
        }
        if let Some(legacy) = message.get("function_call")? {
            sites.push((Some(u64::MAX), site(Shape::Function, legacy, None)?));
        }
        Ok(sites)
    }

    pub fn callee(&self) -> Callee {
        let namespace = self.namespace.as_deref().map(str::to_owned);
        Callee { namespace, ..Callee::new(self.shape, self.tool.as_deref().unwrap_or_default()) }
    }

    /// Whether it may have something to judge.
    pub fn is_watched(&self, functions: &mut Functions) -> bool {
        !self.shape.is_named() || functions.is_watched(&self.callee())
    }

    pub fn spans(&self) -> Spans {
        Spans { payload: self.payload.map_or(0..0, Json::span), tool: self.tool_span.clone() }
    }
}

/// What a call is for. The numbers are stored.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FunctionUse {
    Other = 0,
    /// It is judged, and its stand-in tells of a refusal.
    Command = 1,
    /// It is judged, and its stand-in may say nothing.
    MaybeSilent = 2,
}

impl FunctionUse {
    pub fn of(site: &Site, functions: &mut Functions) -> Self {
        if !site.shape.is_named() {
            return if site.shape == Shape::Patch { Self::MaybeSilent } else { Self::Command };
        }
        let callee = site.callee();
        match functions.purpose(&callee, || site.payload.map(Json::text_or_raw).unwrap_or_default())
        {
            _ if callee.is_wrapper() => Self::MaybeSilent,
            Purpose::Unjudged => Self::Other,
            Purpose::Read(reading)
                if reading.refusal == Refusal::Bare
                    && reading
                        .outline
                        .has_role(|role| matches!(role, Role::Script | Role::Argv)) =>
            {
                Self::Command
            }
            Purpose::Read(_) | Purpose::Unknown => Self::MaybeSilent,
        }
    }
}

#[derive(Debug, Clone)]
pub struct Call {
    pub shape: Shape,
    pub tool: Option<String>,
    pub call_id: Option<String>,
    pub item_id: Option<String>,
    /// Present when Azure runs the call.
    pub container: Option<String>,
    /// The JSON that says what to run.
    pub payload: String,
    /// The function that it calls, or each of those inside the `parallel` wrapper.
    pub invocations: Vec<Invocation>,
    /// One for each setting of folder, variables and shell that it has.
    pub subjects: Vec<Subject>,
}

impl Call {
    pub fn read(site: &Site, functions: &mut Functions) -> Result<Self, JsonError> {
        let (invocations, subjects) = match (site.payload, site.shape) {
            (payload, Shape::Function | Shape::Custom) => function::read(
                functions,
                &site.callee(),
                &payload.map(Json::text_or_raw).unwrap_or_default(),
            ),
            (None, _) => Default::default(),
            (Some(payload), Shape::Shell) => (Vec::new(), vec![action::shell(payload)?]),
            (Some(payload), Shape::LocalShell) => (Vec::new(), vec![action::local_shell(payload)?]),
            (Some(payload), Shape::Patch) => (Vec::new(), vec![action::patch(payload)?]),
        };
        Ok(Self {
            shape: site.shape,
            tool: site.tool.as_deref().map(str::to_owned),
            call_id: site.call_id.as_deref().map(str::to_owned),
            item_id: None,
            container: None,
            payload: site.payload.map_or("null", Json::raw).to_owned(),
            invocations,
            subjects,
        })
    }

    pub fn read_item(
        site: &Site,
        item: &Members,
        functions: &mut Functions,
    ) -> Result<Self, JsonError> {
        let container = match site.shape {
            Shape::Shell => item.child("environment")?.string("container_id")?,
            _ => None,
        };
        let container = container.filter(|id| !id.is_empty());
        Ok(Self { item_id: item.string("id")?, container, ..Self::read(site, functions)? })
    }

    /// `Fresh` if everything that it invokes is known to start a new shell.
    pub fn lifetime(&self) -> Lifetime {
        let is_fresh = |one: &Invocation| matches!(&one.purpose, Purpose::Read(reading) if reading.lifetime == Lifetime::Fresh);
        match !self.invocations.is_empty() && self.invocations.iter().all(is_fresh) {
            true => Lifetime::Fresh,
            false => Lifetime::Unknown,
        }
    }

    /// The process that it types into, if it does just that.
    pub fn process(&self) -> Option<String> {
        let ([invocation], [subject]) = (&self.invocations[..], &self.subjects[..]) else {
            return None;
        };
        matches!(subject.steps[..], [Step::Input(_)]).then(|| invocation.process())
    }

    /// This shell call with other commands.
    pub fn with_commands(&self, commands: Vec<String>) -> Self {
        let payload = serde_json::json!({"commands": commands}).to_string();
        let steps = commands.into_iter().map(Step::Script).collect();
        Self { payload, subjects: vec![Subject { steps, ..Subject::default() }], ..self.clone() }
    }

    /// It asks for nothing yet, like a call that has only just been announced.
    pub fn is_blank(&self) -> bool {
        self.subjects.iter().all(|subject| *subject == Subject::default())
    }

    /// Whether it asks for nothing that `whole` doesn't: it is the same, or has only some of its setting.
    pub fn is_within(&self, whole: &Self) -> bool {
        let ([own], [whole]) = (&self.subjects[..], &whole.subjects[..]) else {
            return self.subjects == whole.subjects;
        };
        // A patch names its file before its text is streamed.
        let is_outline = |(own, whole): (&Step, &Step)| match (own, whole) {
            (Step::Write(named), Step::Create { path, .. } | Step::Diff { path, .. }) => {
                named == path
            }
            (Step::Diff { path: named, diff }, Step::Diff { path, .. }) if diff.is_empty() => {
                named == path
            }
            _ => own == whole,
        };
        let outlines = own.steps.len() == whole.steps.len()
            && own.steps.iter().zip(&whole.steps).all(is_outline);
        own == whole
            || self.shape == Shape::Patch && outlines
            || (own.steps.iter().all(|step| step.text().is_empty())
                && (own.env.is_empty() || own.env == whole.env)
                && (own.workdir.is_none() || own.workdir == whole.workdir)
                && (own.shell.is_none() || own.shell == whole.shell))
    }

    /// All subjects as one, for people to read. Step numbers run on from one to the next.
    pub fn summary(&self) -> Subject {
        let mut summary = Subject::default();
        for subject in self.subjects.iter().cloned() {
            summary.steps.extend(subject.steps);
            summary.env.extend(subject.env);
            summary.workdir = summary.workdir.or(subject.workdir);
            summary.shell = summary.shell.or(subject.shell);
        }
        summary
    }

    /// The same for every copy of this call and text that `caller` gets, on any replica.
    pub fn decision(&self, caller: &str) -> String {
        let texts = if self.shape == Shape::Shell {
            Vec::new()
        } else {
            self.shape.streamed_texts(&self.payload)
        };
        let identity = (caller, &self.call_id, &self.tool, &self.container, &self.subjects, texts);
        let digest =
            digest::digest(&digest::SHA256, &serde_json::to_vec(&identity).unwrap_or_default());
        format!("dec_{}", HEXLOWER.encode(&digest.as_ref()[..12]))
    }

    /// The least sure of the readings that it was judged by.
    pub fn basis(&self) -> Option<Basis> {
        let basis = |invocation: &Invocation| match &invocation.purpose {
            Purpose::Read(reading) => Some(reading.basis),
            Purpose::Unknown | Purpose::Unjudged => None,
        };
        self.invocations.iter().filter_map(basis).max()
    }

    /// The shell that one of its subjects seems to be for. A container's is bash, whatever the client has.
    pub fn shell_of(&self, subject: &Subject, hints: Hints) -> Option<Dialect> {
        let named = || subject.shell.as_deref().and_then(Dialect::of_program);
        let of_tool = || match &self.invocations[..] {
            [Invocation { purpose: Purpose::Read(reading), .. }] => shell_of_tool(&reading.outline),
            _ => None,
        };
        hints
            .header
            .or_else(named)
            .or_else(of_tool)
            .or(hints.context)
            .filter(|_| self.container.is_none())
    }

    pub fn stand_in(&self, notice: &Notice) -> StandIn {
        let (payload, voice) = match self.shape {
            Shape::Shell => (
                action::refused_shell(Json::parse(self.payload.as_bytes()).ok(), notice),
                Voice::Tells,
            ),
            Shape::LocalShell => (action::refused_local_shell(notice), Voice::Tells),
            Shape::Patch => (action::refused_patch(notice), Voice::Silent),
            Shape::Function | Shape::Custom => {
                let callee = Callee::new(self.shape, self.tool.as_deref().unwrap_or_default());
                return function::refused(&callee, &self.invocations, notice);
            }
        };
        StandIn { payload, tool: None, voice }
    }

    /// The payload with `timeout_ms` lowered to `cap`, unless it is low enough.
    pub fn with_timeout_capped(&self, cap: u64) -> Option<String> {
        let is_function = match self.shape {
            Shape::Shell | Shape::LocalShell => false,
            Shape::Function => true,
            Shape::Patch | Shape::Custom => return None,
        };
        let text = Json::parse(self.payload.as_bytes()).ok()?.text_or_raw();
        let members =
            Json::parse(text.as_bytes()).ok().filter(|json| json.is_object())?.members().ok()?;
        let is_low =
            |timeout: Json| timeout.number().is_some_and(|ms| ms > 0.0 && ms <= cap as f64);
        let mut edits = Edits::default();
        for timeout in members.all("timeout_ms").filter(|timeout| !is_low(*timeout)) {
            edits.replace(timeout.span(), cap.to_string());
        }
        // A function may have no such argument.
        if !is_function && members.all("timeout_ms").next().is_none() {
            edits.set(&members, "timeout_ms", &cap.to_string());
        }
        let capped = (!edits.is_empty()).then(|| edits.apply_to_text(&text))?;
        Some(if is_function { quote(&capped) } else { capped })
    }
}
