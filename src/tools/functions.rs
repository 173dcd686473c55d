//! What one request's functions do: the policy's word on them, the catalogue's, and their declarations.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;

use serde_json::Value;

use super::configured::FunctionRule;
use super::declarations::{Declaration, Declarations, Index, Provenance};
use super::outline::{FREE_TEXT, MAX_WEIGHED, Outline, Source};
use super::reading::Reading;
use super::shape::Shape;
use super::{catalogue, infer};
use crate::wire::Json;

/// Some models bundle calls into one of these, and some clients unpack it.
const WRAPPERS: [&str; 2] = ["parallel", "multi_tool_use.parallel"];
/// The most declarations of one name that are looked at.
const MAX_NAMESAKES: usize = 32;
/// Bounds what a stream of ever new names can make us remember.
const MAX_UNDECLARED: usize = 256;
/// The pairs of parameters that may be weighed for one request. Real ones take a few thousand.
const MAX_WORK: usize = 50_000;

/// What a policy says about functions.
#[derive(Debug, Clone, Default)]
pub struct FunctionRules {
    pub rules: Vec<FunctionRule>,
    pub unknown: Unknown,
}

/// What becomes of a function that there is no reading of.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Unknown {
    #[default]
    Passes,
    /// It waits for a verdict, like any other call.
    IsJudged,
}

/// A function, as a call names it.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Callee {
    pub shape: Shape,
    pub namespace: Option<String>,
    pub name: String,
}

/// Nothing is inferred until a function is called, and then only once.
#[derive(Debug)]
pub struct Functions {
    policy: Arc<FunctionRules>,
    index: Index,
    /// By position in the index.
    declared: HashMap<usize, Standing>,
    undeclared: HashMap<Callee, Standing>,
    work: usize,
}

/// What is known of a function before its arguments are.
#[derive(Debug, Clone)]
enum Standing {
    Read(Arc<Reading>),
    /// It has no schema, and a name that could be a shell's, a file tool's or a web tool's.
    Suspect(Arc<Outline>),
    Unread,
    SwitchedOff,
}

/// What one call is taken for.
#[derive(Debug, Clone)]
pub enum Purpose {
    Read(Arc<Reading>),
    /// There is no reading of it, and the policy gives it a verdict.
    Unknown,
    Unjudged,
}

impl Functions {
    pub fn new(policy: Arc<FunctionRules>) -> Self {
        let (index, declared, undeclared, work) = Default::default();
        Self { policy, index, declared, undeclared, work }
    }

    pub fn declare(&mut self, declarations: Declarations) {
        self.index.add(declarations);
    }

    /// Whether inference has had its share. What a caller sends must not make it go on; what a model calls may.
    pub fn is_spent(&self) -> bool {
        self.work > MAX_WORK
    }

    /// Whether a call has to wait until its arguments are complete.
    pub fn is_watched(&mut self, callee: &Callee) -> bool {
        match self.standing(callee) {
            _ if callee.is_wrapper() => true,
            Standing::Read(_) | Standing::Suspect(_) => true,
            Standing::Unread => self.policy.unknown == Unknown::IsJudged,
            Standing::SwitchedOff => false,
        }
    }

    /// Whether a name that is still being streamed could turn out to be a watched one.
    pub fn could_become_watched(&mut self, callee: &Callee) -> bool {
        if self.is_watched(callee) {
            return true;
        } else if !self.declarations_of(callee).is_empty() {
            return false;
        }
        let start = callee.bare_name().as_bytes();
        let goes_on = |name: &str| {
            name.len() > start.len() && name.as_bytes()[..start.len()].eq_ignore_ascii_case(start)
        };
        let declared = self.index.all.iter().map(|declaration| declaration.name.as_str());
        let configured = self.policy.rules.iter().map(|rule| rule.name.as_str());
        declared.chain(configured).any(goes_on)
            || catalogue::names().chain(WRAPPERS).chain(["functions."]).any(goes_on)
    }

    /// `arguments` gives their text, and is only called for a function without a schema.
    pub fn purpose<'a>(
        &mut self,
        callee: &Callee,
        arguments: impl FnOnce() -> Cow<'a, str>,
    ) -> Purpose {
        match self.standing(callee) {
            Standing::Read(reading) => Purpose::Read(reading),
            Standing::Suspect(outline) => {
                let (rules, text) = (self.policy.of(callee), arguments());
                let mut read = |outline| {
                    self.work += cost(&outline);
                    Reading::of(outline, &rules).map(Arc::new)
                };
                let text = if text.trim().is_empty() { "{}" } else { &text };
                let object = Json::parse(text.as_bytes()).ok().filter(|json| json.is_object());
                let reading = match object.and_then(|object| outline.with_arguments(object)) {
                    Some(outline) => read(outline),
                    // Arguments that we can't read may still mean something to a lenient client.
                    None => read(Outline::clone(&outline)).or_else(|| {
                        ["command", "path", "url"]
                            .into_iter()
                            .find_map(|key| read(outline.with_text(key, Source::Arguments)))
                    }),
                };
                reading.map_or(self.fallback(), Purpose::Read)
            }
            Standing::Unread => self.fallback(),
            Standing::SwitchedOff => Purpose::Unjudged,
        }
    }

    /// The purpose of a call that no reading covers.
    pub fn fallback(&self) -> Purpose {
        match self.policy.unknown {
            Unknown::Passes => Purpose::Unjudged,
            Unknown::IsJudged => Purpose::Unknown,
        }
    }

    /// The declaration that a function's reading comes from.
    pub fn declaration(&mut self, callee: &Callee) -> Option<Declaration> {
        let found = self.declarations_of(callee);
        found.into_iter().find_map(|at| self.if_read(at))
    }

    /// Those of the request's declarations that give a reading, as items for a list of tools.
    pub fn read_declarations(&mut self) -> Vec<String> {
        self.index.read(Provenance::Request);
        (0..self.index.all.len())
            .filter_map(|at| (!self.is_spent()).then(|| self.if_read(at))??.to_tool())
            .collect()
    }

    fn if_read(&mut self, at: usize) -> Option<Declaration> {
        let is_read =
            matches!(self.declared_standing(at), Standing::Read(_) | Standing::Suspect(_));
        is_read.then(|| self.index.all[at].clone())
    }

    fn declarations_of(&mut self, callee: &Callee) -> Vec<usize> {
        self.index.find(
            callee.shape,
            callee.namespace.as_deref(),
            callee.bare_name(),
            MAX_NAMESAKES,
        )
    }

    fn standing(&mut self, callee: &Callee) -> Standing {
        let declared = self.declarations_of(callee);
        if !declared.is_empty() {
            let mut standings = declared.into_iter().map(|at| self.declared_standing(at));
            return standings
                .find(|standing| !matches!(standing, Standing::Unread))
                .unwrap_or(Standing::Unread);
        }
        if let Some(known) = self.undeclared.get(callee) {
            return known.clone();
        }
        let standing =
            work_out(&self.policy, callee, Outline::declared(&callee.full_name(), &Value::Null));
        if self.undeclared.len() < MAX_UNDECLARED {
            self.undeclared.insert(callee.clone(), standing.clone());
        }
        standing
    }

    fn declared_standing(&mut self, at: usize) -> Standing {
        let (policy, declaration) = (&self.policy, &self.index.all[at]);
        let known = self.declared.entry(at).or_insert_with(|| {
            let callee = Callee {
                namespace: declaration.namespace.clone(),
                ..Callee::new(declaration.shape, &declaration.name)
            };
            let outline = Outline::declared(
                &callee.full_name(),
                &declaration.json().parse().unwrap_or_default(),
            );
            self.work += cost(&outline);
            work_out(policy, &callee, outline)
        });
        known.clone()
    }
}

fn cost(outline: &Outline) -> usize {
    (outline.all().len().min(MAX_WEIGHED) + 4).pow(2)
}

fn work_out(policy: &FunctionRules, callee: &Callee, outline: Outline) -> Standing {
    let rules = policy.of(callee);
    let read = |outline| {
        Reading::of(outline, &rules)
            .map_or(Standing::Unread, |reading| Standing::Read(reading.into()))
    };
    let is_known = || catalogue::entries_called(&outline.name).next().is_some();
    match (callee.shape, outline.source) {
        _ if policy.switches_off(callee) => Standing::SwitchedOff,
        (Shape::Custom, _) => read(outline.with_text(FREE_TEXT, Source::FreeText)),
        (_, Source::Schema) => read(outline),
        _ if !rules.is_empty() || is_known() || infer::is_suspect(&outline) => {
            Standing::Suspect(outline.into())
        }
        _ => Standing::Unread,
    }
}

impl FunctionRules {
    /// Whether the last word on a function is to let it pass.
    pub fn switches_off(&self, callee: &Callee) -> bool {
        self.of(callee).last().is_some_and(|rule| rule.switches_off())
    }

    /// The rules for a function. One that switches it off ends those before it.
    fn of(&self, callee: &Callee) -> Vec<&FunctionRule> {
        let is_own = |rule: &&FunctionRule| {
            rule.is_for(callee.bare_name()) || rule.is_for(&callee.full_name())
        };
        let mut rules: Vec<_> = self.rules.iter().filter(is_own).collect();
        if let Some(off) = rules.iter().rposition(|rule| rule.switches_off()) {
            rules.drain(..(off + 1).min(rules.len() - 1));
        }
        rules
    }
}

impl Callee {
    pub fn new(shape: Shape, name: &str) -> Self {
        Self { shape, namespace: None, name: name.to_owned() }
    }

    pub fn is_wrapper(&self) -> bool {
        self.shape == Shape::Function && WRAPPERS.contains(&self.bare_name())
    }

    /// With its namespace, if it has one of its own.
    pub fn full_name(&self) -> String {
        match self.namespace.as_deref().filter(|namespace| *namespace != "functions") {
            Some(namespace) => format!("{namespace}.{}", self.bare_name()),
            None => self.bare_name().to_owned(),
        }
    }

    fn bare_name(&self) -> &str {
        self.name.strip_prefix("functions.").unwrap_or(&self.name)
    }
}
