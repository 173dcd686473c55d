//! Reads a policy and the files that it extends, and folds them into one list of rules.

use std::io;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use data_encoding::HEXLOWER;
use ring::digest::{Context, SHA256};
use serde_saphyr::Spanned;

use super::builtin::{self, BUILT_IN_NAMES};
use super::call::Place;
use super::error::{Document, Line, PolicyError};
use super::file::{ExceptionEntry, HostedAsk, Mode, OutputsSection, PolicyFile};
use super::memory_rules::MemoryRules;
use super::outputs::OutputRules;
use super::pattern::Pattern;
use super::rule::{Exception, Rule, Standing};
use super::scalars::Permission;
use super::tools::ToolRules;
use super::verdict::Verdict;
use crate::analysis::{Dialect, wildcard};
use crate::config::yaml_fault;
use crate::tools::{FunctionRules, Unknown};

const MAX_EXTENDS_DEPTH: usize = 16;

#[derive(Debug)]
pub(super) struct Loaded {
    pub settings: Settings,
    pub rules: Vec<Rule>,
    pub digest: String,
}

/// Everything in a policy but its rules.
#[derive(Debug)]
pub(super) struct Settings {
    pub shadow: bool,
    /// The ids of the locked rules that were inherited by the file which turned shadow mode on.
    pub locks_in_shadow: Vec<String>,
    pub is_learning: bool,
    pub unmatched: Verdict,
    /// `None` is `auto`.
    pub shell: Option<Dialect>,
    /// `None` until a file sets it.
    unreadable: Option<Verdict>,
    pub unknown_calls: Verdict,
    pub hosted_ask: Verdict,
    pub memory: MemoryRules,
    pub background_hosted: bool,
    pub tools: ToolRules,
    pub functions: Arc<FunctionRules>,
    pub unknown_functions: Verdict,
    pub outputs: OutputRules,
}

impl Settings {
    /// What a verdict comes to in a place. `hosted` is that for containers, if it differs.
    pub fn placed(&self, place: Place, local: Verdict, hosted: Option<Verdict>) -> Verdict {
        let in_container = hosted.unwrap_or(local);
        let hosted = if in_container == Verdict::Ask { self.hosted_ask } else { in_container };
        match place {
            Place::Local => local,
            Place::Hosted => hosted,
            Place::Sandbox => in_container,
            Place::HostedOrLocal => local.max(hosted),
        }
    }

    /// Unless a file says otherwise, an allowlist is no milder to what it can't read than to what it doesn't know.
    pub fn unreadable(&self) -> Verdict {
        self.unreadable.unwrap_or(self.unmatched.max(Verdict::Ask))
    }
}

pub(super) fn load(
    name: &str,
    read: &mut dyn FnMut(&Path) -> io::Result<String>,
) -> Result<Loaded, PolicyError> {
    let settings = Settings {
        shadow: false,
        locks_in_shadow: Vec::new(),
        is_learning: false,
        unmatched: Verdict::Allow,
        shell: None,
        unreadable: None,
        unknown_calls: Verdict::Warn,
        hosted_ask: Verdict::Warn,
        memory: MemoryRules::default(),
        background_hosted: true,
        tools: ToolRules::default(),
        functions: Arc::default(),
        unknown_functions: Verdict::Allow,
        outputs: OutputRules::default(),
    };
    let mut loader = Loader {
        read,
        settings,
        rules: Vec::new(),
        digest: Context::new(&SHA256),
        open: Vec::new(),
        done: Vec::new(),
    };
    loader.include(name, None)?;
    let is_allowlist = loader.settings.unmatched != Verdict::Allow;
    for rule in loader.rules.iter_mut().filter(|rule| !rule.is_built_in) {
        // A wider match must not put more on an allowlist.
        let admits = is_allowlist && rule.admits;
        if rule.verdict == Verdict::Deny || rule.verdict > Verdict::Allow && !admits {
            rule.triggers.run.iter_mut().for_each(Pattern::search_lists);
        }
    }
    Ok(Loaded {
        settings: loader.settings,
        rules: loader.rules,
        digest: HEXLOWER.encode(loader.digest.finish().as_ref()),
    })
}

struct Loader<'a> {
    read: &'a mut dyn FnMut(&Path) -> io::Result<String>,
    settings: Settings,
    rules: Vec<Rule>,
    digest: Context,
    /// The chain of files that led here.
    open: Vec<String>,
    done: Vec<String>,
}

impl Loader<'_> {
    fn include(&mut self, name: &str, from: Option<&Line>) -> Result<(), PolicyError> {
        let fail = |cause: String| match from {
            Some(line) => line.find(name).error(cause),
            None => PolicyError::in_file(name, cause),
        };
        let document = Arc::new(self.fetch(name, from.map(|line| &*line.document)).map_err(fail)?);
        if self.open.contains(&document.name) || self.open.len() > MAX_EXTENDS_DEPTH {
            return Err(fail(format!(
                "`extends` goes in a circle: {} > {}",
                self.open.join(" > "),
                document.name
            )));
        }
        if self.done.contains(&document.name) {
            return Ok(());
        }
        let mut file = parse(&document)?;
        self.open.push(document.name.clone());
        if let Some(extends) = file.extends.take() {
            let line = Line::of(&document, extends.referenced);
            extends.value.0.iter().try_for_each(|parent| self.include(parent, Some(&line)))?;
        }
        self.done.extend(self.open.pop());
        self.digest.update(&(document.text.len() as u64).to_be_bytes());
        self.digest.update(document.text.as_bytes());
        self.apply_rules(&mut file, &document)?;
        let before = (self.settings.unreadable(), self.settings.hosted_ask);
        self.apply_settings(file, &document)?;
        self.keep_locks(before, &document)
    }

    fn fetch(&mut self, name: &str, from: Option<&Document>) -> Result<Document, String> {
        // Built-in files name each other by path, so that they still do when written out.
        let built_in = match from {
            Some(from) if from.built_in => {
                let path =
                    Path::new(from.name.trim_start_matches("built-in ")).with_file_name(name);
                without_dots(&path).with_extension("").to_str().and_then(builtin::find)
            }
            _ => builtin::find(name),
        };
        if let Some((path, text)) = built_in {
            return Ok(Document {
                name: format!("built-in {path}"),
                text: text.to_owned(),
                built_in: true,
            });
        }
        let folder = from.and_then(|from| Path::new(&from.name).parent()).unwrap_or(Path::new(""));
        let path = without_dots(&folder.join(name));
        let text = (self.read)(&path).map_err(|error| {
            let hint = match error.kind() {
                io::ErrorKind::NotFound => {
                    format!(". The built-in policies are {}", BUILT_IN_NAMES.join(", "))
                }
                io::ErrorKind::InvalidData => ". Save it as UTF-8".to_owned(),
                _ => String::new(),
            };
            format!("can't read the policy file {}: {error}{hint}", path.display())
        })?;
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        Ok(Document { name: path.display().to_string(), text, built_in: false })
    }

    fn apply_rules(
        &mut self,
        file: &mut PolicyFile,
        document: &Arc<Document>,
    ) -> Result<(), PolicyError> {
        if let Some(disable) = file.disable.take() {
            for id in &disable.value.0 {
                let line = Line::of(document, disable.referenced).find(id);
                for rule in self.select(id, &line)? {
                    refuse_if_locked(rule, &line, "disabled")?;
                    rule.standing = Standing::Disabled;
                }
            }
        }
        for (id, verdict) in file.overrides.take().unwrap_or_default() {
            let line = Line::of(document, verdict.referenced);
            for rule in self.select(&id, &line)? {
                if verdict.value < rule.verdict.max(rule.hosted.unwrap_or_default()) {
                    refuse_if_locked(rule, &line, "given a milder verdict")?;
                }
                (rule.verdict, rule.hosted) = (verdict.value, None);
            }
        }
        for entry in file.rules.take().unwrap_or_default() {
            let line = Line::of(document, entry.referenced);
            if let Some(first) = self
                .rules
                .iter()
                .find(|rule| rule.id == entry.value.id && rule.standing != Standing::Disabled)
            {
                let (id, Line { document, number }) = (&first.id, &first.line);
                let cause =
                    format!("the rule {id} is already defined at {}:{number}", document.name);
                return Err(line.error(format!(
                    "{cause}. Use `override` to change it, or `disable` to replace it"
                )));
            }
            if entry.value.locked && self.settings.shadow && file.mode.is_none() {
                return Err(line.error(format!("the rule {} is locked, but a file that is read before this one turns on shadow mode", entry.value.id)));
            }
            self.rules.push(Rule::new(entry.value, line)?);
        }
        for entry in file.amend.take().unwrap_or_default() {
            let line = Line::of(document, entry.referenced);
            for rule in self.select(&entry.value.rule, &line)? {
                refuse_if_locked(rule, &line, "amended")?;
                rule.amend(&entry.value, &line)?;
            }
        }
        file.exceptions
            .take()
            .unwrap_or_default()
            .iter()
            .try_for_each(|entry| self.add_exception(entry, document))
    }

    fn add_exception(
        &mut self,
        entry: &Spanned<ExceptionEntry>,
        document: &Arc<Document>,
    ) -> Result<(), PolicyError> {
        let line = Line::of(document, entry.referenced);
        for rule in self.select(&entry.value.rule, &line)? {
            refuse_if_locked(rule, &line, "given an exception")?;
            rule.exceptions.push(Exception::new(&entry.value, &line)?);
        }
        Ok(())
    }

    fn apply_settings(
        &mut self,
        file: PolicyFile,
        document: &Arc<Document>,
    ) -> Result<(), PolicyError> {
        if let Some(mode) = file.mode {
            let shadow = mode.value == Mode::Shadow;
            if shadow && !self.settings.shadow {
                let inherited = |rule: &&Rule| !Arc::ptr_eq(&rule.line.document, document);
                let locked = self
                    .rules
                    .iter()
                    .filter(|rule| rule.locked && rule.standing == Standing::Enforced)
                    .filter(inherited);
                self.settings.locks_in_shadow = locked.map(|rule| rule.id.clone()).collect();
            }
            self.settings.shadow = shadow;
        }
        if let Some(shell) = file.shell {
            // Read as another shell's, a command could pass any rule.
            if shell.value.dialect().is_some() && shell.value.dialect() != self.settings.shell {
                let line = Line::of(document, shell.referenced);
                self.rules.iter().try_for_each(|rule| {
                    refuse_if_locked(rule, &line, "evaded by naming a shell")
                })?;
            }
            self.settings.shell = shell.value.dialect();
        }
        if let Some(memory) = &file.memory {
            if memory.enabled == Some(false) && !self.settings.memory.is_off {
                let line = Line { document: document.clone(), number: 1 }.find("memory:");
                self.rules.iter().try_for_each(|rule| {
                    refuse_if_locked(rule, &line, "evaded by switching memory off")
                })?;
            }
            self.settings.memory.apply(memory);
        }
        // An inherited warning about `sudo` must not put `sudo` on an allowlist.
        for rule in self.rules.iter_mut().filter(|_| file.unmatched.is_some()) {
            rule.admits =
                rule.verdict == Verdict::Allow || Arc::ptr_eq(&rule.line.document, document);
        }
        let settings = &mut self.settings;
        settings.unmatched = file.unmatched.unwrap_or(settings.unmatched);
        settings.unreadable = file.unreadable.or(settings.unreadable);
        settings.unknown_calls = file.unknown_calls.unwrap_or(settings.unknown_calls);
        if let Some(hosted) = file.hosted {
            settings.hosted_ask = match hosted.ask {
                Some(HostedAsk::Allow) => Verdict::Allow,
                Some(HostedAsk::Warn) => Verdict::Warn,
                Some(HostedAsk::Deny) => Verdict::Deny,
                None => settings.hosted_ask,
            };
            settings.background_hosted = hosted
                .background
                .map_or(settings.background_hosted, |background| background == Permission::Allow);
        }
        settings.tools.merge(file.tools.unwrap_or_default());
        settings.unknown_functions = file.unknown_functions.unwrap_or(settings.unknown_functions);
        let functions = Arc::make_mut(&mut settings.functions);
        functions.rules.extend(file.functions.unwrap_or_default());
        functions.unknown = if settings.unknown_functions == Verdict::Allow {
            Unknown::Passes
        } else {
            Unknown::IsJudged
        };
        file.outputs
            .map_or(Ok(()), |outputs| apply_outputs(&mut settings.outputs, outputs, document))
    }

    /// Refuses settings that would open a way round an inherited locked rule.
    fn keep_locks(
        &self,
        (unreadable, hosted_ask): (Verdict, Verdict),
        document: &Arc<Document>,
    ) -> Result<(), PolicyError> {
        let top = Line { document: document.clone(), number: 1 };
        for rule in self.rules.iter().filter(|rule| rule.locked) {
            if self.settings.unreadable() < unreadable.min(Verdict::Ask) {
                refuse_if_locked(
                    rule,
                    &top.find("unreadable:"),
                    "evaded by letting unreadable commands pass",
                )?;
            }
            if self.settings.hosted_ask < hosted_ask
                && rule.hosted.unwrap_or(rule.verdict) == Verdict::Ask
            {
                refuse_if_locked(rule, &top.find("hosted:"), "made milder for hosted calls")?;
            }
        }
        Ok(())
    }

    /// The rules whose id matches. None at all is a mistake, since a misspelt id would silently do nothing.
    fn select(&mut self, id: &str, line: &Line) -> Result<Vec<&mut Rule>, PolicyError> {
        if !self.rules.iter().any(|rule| wildcard(id, &rule.id)) {
            let nearest =
                self.rules.iter().map(|rule| (strsim::levenshtein(id, &rule.id), &rule.id)).min();
            return Err(line.error(match nearest {
                Some((distance, nearest)) if distance <= 5 => {
                    format!("there is no rule {id}. Did you mean {nearest}?")
                }
                _ => format!("there is no rule {id} in the policies that this one extends"),
            }));
        }
        Ok(self.rules.iter_mut().filter(|rule| wildcard(id, &rule.id)).collect())
    }
}

/// One spelling for a file that is reached by two ways, so that it is read once.
fn without_dots(path: &Path) -> PathBuf {
    path.components().fold(PathBuf::new(), |mut all, part| {
        match part {
            Component::CurDir => {}
            Component::ParentDir if all.file_name().is_some() => _ = all.pop(),
            _ => all.push(part),
        }
        all
    })
}

fn parse(document: &Arc<Document>) -> Result<PolicyFile, PolicyError> {
    let first_line = Line { document: document.clone(), number: 1 };
    let file: Option<PolicyFile> = serde_saphyr::from_str(&document.text).map_err(|error| {
        let line =
            error.location().map_or(first_line.clone(), |location| Line::of(document, location));
        line.error(yaml_fault(&error, &document.text))
    })?;
    // A file that is being rewritten is empty for a moment, and must not load as a policy that allows everything.
    let file = file.ok_or_else(|| {
        first_line.error("the policy is empty. To allow everything, write `rules: []`")
    })?;
    match &file.version {
        Some(version) if version.value != 1 => Err(Line::of(document, version.referenced)
            .error("this release of shellgate reads only version 1")),
        _ => Ok(file),
    }
}

fn apply_outputs(
    rules: &mut OutputRules,
    section: OutputsSection,
    file: &Arc<Document>,
) -> Result<(), PolicyError> {
    rules.secrets = section.secrets.unwrap_or(rules.secrets);
    for Spanned { value: pattern, referenced, .. } in section.patterns.unwrap_or_default() {
        let line = Line::of(file, referenced);
        super::rule::check_id(&pattern.id).map_err(|cause| line.error(cause))?;
        let regex = regex::Regex::new(&pattern.regex)
            .map_err(|error| line.find("regex").error(error.to_string()))?;
        if regex.is_match("") {
            return Err(line
                .find("regex")
                .error("this pattern matches empty text, so all output would be a secret"));
        }
        rules.patterns.push((pattern.id, pattern.regex));
    }
    Ok(())
}

fn refuse_if_locked(rule: &Rule, line: &Line, what: &str) -> Result<(), PolicyError> {
    let owner = &rule.line.document;
    if rule.locked && !Arc::ptr_eq(owner, &line.document) {
        return Err(line.error(format!(
            "the rule {} is locked by {}, and can't be {what}",
            rule.id, owner.name
        )));
    }
    Ok(())
}
