//! The built-in tools: `shell_call`, `local_shell_call` and `apply_patch_call`.

use std::borrow::Cow;
use std::cell::LazyCell;

use aho_corasick::AhoCorasick;
use serde_json::{Value, json};

use super::stand_in::Notice;
use super::subject::{Step, Subject};
use crate::wire::{Json, JsonError, Members, quote};

/// The members that [`in_setting`] reads.
const SETTINGS: [&str; 5] = ["env", "workdir", "working_directory", "cwd", "shell"];

pub fn shell(action: Json) -> Result<Subject, JsonError> {
    let members = action.members()?;
    let script = |command: Json| match command.text() {
        Some(text) => Step::Script(text.into_owned()),
        None => Step::malformed("a command is not a string", command.raw()),
    };
    let steps = match members.get("commands")? {
        Some(commands) if commands.is_array() => commands.items().map(script).collect(),
        Some(other) => {
            vec![script(other), Step::malformed("`commands` is not a list", other.raw())]
        }
        None if action.is_object() && has_no_text(&members) => Vec::new(),
        None => vec![Step::malformed("the action has no `commands`", action.raw())],
    };
    Ok(in_setting(steps, &members))
}

pub fn local_shell(action: Json) -> Result<Subject, JsonError> {
    let members = action.members()?;
    let steps = match members.get("command")? {
        Some(command) => argv(command).into_iter().collect(),
        None if action.is_object() && has_no_text(&members) => Vec::new(),
        None => vec![Step::malformed("the action has no `command`", action.raw())],
    };
    Ok(in_setting(steps, &members))
}

pub fn patch(operation: Json) -> Result<Subject, JsonError> {
    let members = operation.members()?;
    let diff = members.get("diff")?.and_then(Json::text).unwrap_or_default().into_owned();
    let path = members.string("path")?;
    let steps = match (members.text("type")?.as_deref(), path, members.string("move_to")?) {
        (Some("create_file" | "update_file"), Some(path), None) if diff.is_empty() => {
            vec![Step::Write(path)]
        }
        (Some("create_file"), Some(path), None) => {
            let lines =
                diff.split_inclusive('\n').map(|line| line.strip_prefix('+').unwrap_or(line));
            vec![Step::Create { path, text: lines.collect() }]
        }
        (Some("update_file"), Some(path), None) => vec![Step::Diff { path, diff }],
        (Some("update_file"), Some(from), Some(to)) => {
            vec![
                Step::Copy { from: from.clone(), to: to.clone() },
                Step::Delete(from),
                Step::Diff { path: to, diff },
            ]
        }
        (Some("delete_file"), Some(path), _) => vec![Step::Delete(path)],
        _ => vec![Step::malformed("the operation is not a known one", operation.raw())],
    };
    Ok(Subject { steps, ..Subject::default() })
}

/// A list of words, or a script if the model sent a string after all. An empty list runs nothing.
fn argv(command: Json) -> Option<Step> {
    if let Some(script) = command.text() {
        return Some(Step::Script(script.into_owned()));
    }
    match words_in(command) {
        Some(words) => (!words.is_empty()).then_some(Step::Argv(words)),
        None => Some(Step::malformed("the command is not a list of strings", command.raw())),
    }
}

/// The strings of a list that holds nothing else.
pub fn words_in(list: Json) -> Option<Vec<String>> {
    list.is_array().then(|| list.items().map(|word| Some(word.text()?.into_owned())).collect())?
}

/// `steps`, with the variables, folder and shell that the members beside them ask for.
fn in_setting(steps: Vec<Step>, members: &Members) -> Subject {
    let mut subject = Subject { steps, ..Subject::default() };
    for (key, value) in members.iter().filter(|(_, value)| !value.is_null()) {
        let is_understood = match key.to_ascii_lowercase().as_str() {
            "env" => value.members().is_ok_and(|variables| {
                let pair = |(name, value): (Cow<str>, Json)| {
                    (name.into_owned(), value.text_or_raw().into_owned())
                };
                subject.env.extend(variables.iter().map(pair));
                value.is_object() || value.raw() == "[]"
            }),
            "workdir" | "working_directory" | "cwd" => set_once(&mut subject.workdir, value),
            // Some tools have a boolean of this name.
            "shell" => {
                matches!(value.raw(), "true" | "false") || set_once(&mut subject.shell, value)
            }
            _ => true,
        };
        if !is_understood {
            subject
                .steps
                .push(Step::malformed(&format!("`{key}` can't be read in one way"), value.raw()));
        }
    }
    subject
}

/// Whether nothing here could be a command under another name.
pub fn has_no_text(members: &Members) -> bool {
    members.iter().all(|(key, value)| key == "type" || !value.raw().contains('"'))
}

/// Keeps the action's other members, such as its limits, unless they could run code or quote a command.
pub fn refused_shell(action: Option<Json>, notice: &Notice) -> String {
    let members = action.and_then(|action| action.members().ok());
    let members = || members.iter().flat_map(Members::iter);
    let is_commands = |key: &str| key.eq_ignore_ascii_case("commands");
    let lists = members().filter(|(key, _)| is_commands(key));
    let commands: Vec<_> = lists.flat_map(|(_, list)| list.items()).collect();
    let finder = LazyCell::new(|| {
        let texts = commands.iter().map(|command| command.raw().trim_matches('"'));
        AhoCorasick::new(texts).ok().filter(|_| !commands.is_empty())
    });
    let is_harmless = |key: &str, value: Json| {
        let is_setting = SETTINGS.iter().any(|name| name.eq_ignore_ascii_case(key));
        let quotes_nothing = || finder.as_ref().is_some_and(|finder| !finder.is_match(value.raw()));
        !is_commands(key) && (!value.raw().contains('"') || (!is_setting && quotes_nothing()))
    };
    let scripts = Value::from(vec![notice.script(); commands.len().max(1)]);
    let mut refused = format!("{{\"commands\":{scripts}");
    for (key, value) in members().filter(|(key, value)| is_harmless(key, *value)) {
        refused.extend([",", &quote(&key), ":", value.raw()]);
    }
    refused + "}"
}

pub fn refused_local_shell(notice: &Notice) -> String {
    json!({"type": "exec", "command": notice.argv(), "env": {}}).to_string()
}

/// Updating a file that doesn't exist fails, and the error names the file.
pub fn refused_patch(notice: &Notice) -> String {
    json!({"type": "update_file", "path": notice.file_name(), "diff": ""}).to_string()
}

fn set_once(slot: &mut Option<String>, value: Json) -> bool {
    match value.text() {
        Some(text) if text.is_empty() => true,
        Some(text) => *slot.get_or_insert_with(|| text.to_string()) == text,
        None => false,
    }
}
