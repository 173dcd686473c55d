//! The arguments of a call that no rule looks at, such as `user`. A person who decides on it needs them too.

use std::borrow::Cow;
use std::collections::HashMap;

use super::action::words_in;
use super::subject::{Step, Subject};
use crate::wire::Json;

/// Past these, a value is given whole, as JSON.
const MAX_DEPTH: usize = 4;
const MAX_WIDTH: usize = 32;
const MAX_KEY_BYTES: usize = 64;

/// Each value in `payload` that `shown` doesn't have, with the keys that lead to it.
pub fn leftovers(payload: &str, shown: &Subject) -> Vec<(String, String)> {
    let Ok(payload) = Json::parse(payload.as_bytes()) else { return Vec::new() };
    // A function's arguments are JSON in a string.
    let text = payload.text_or_raw();
    let Some(object) = Json::parse(text.as_bytes()).ok().filter(|it| it.is_object()) else {
        return Vec::new();
    };
    if matches!(shown.steps[..], [Step::Function { .. }]) {
        return Vec::new();
    }
    let mut values = Vec::new();
    flatten(String::new(), object, 0, &mut values);
    values.retain(|(path, value)| !is_shown_setting(path, value, shown));

    // A text that stands in more arguments than steps is kept, or a command could hide the user of its name.
    let mut surplus: HashMap<Cow<str>, isize> = HashMap::new();
    values.iter().for_each(|(_, value)| *surplus.entry(value.clone().into()).or_default() += 1);
    for mut step in shown.steps.iter().cloned() {
        let parts = match &step {
            Step::Argv(_) => vec![step.text().into_owned()],
            _ => step.parts_mut().into_iter().map(std::mem::take).collect(),
        };
        parts.into_iter().for_each(|part| *surplus.entry(part.into()).or_default() -= 1);
    }
    values.retain(|(_, value)| surplus[value.as_str()] > 0);
    values
}

fn flatten(path: String, value: Json, depth: usize, values: &mut Vec<(String, String)>) {
    if !path.ends_with("commands")
        && let Some(words) = words_in(value)
    {
        return values.extend((!words.is_empty()).then(|| (path, Step::Argv(words).text().into())));
    }
    let members = value.members();
    let named = members.iter().flat_map(|it| it.iter()).map(|(key, it)| (key.into_owned(), it));
    let numbered = value.items().enumerate().map(|(index, item)| (index.to_string(), item));
    let children: Vec<_> = named.chain(numbered).collect();
    let is_small = depth < MAX_DEPTH
        && (children.len() <= MAX_WIDTH || depth <= 1)
        && children.iter().all(|(key, _)| key.len() <= MAX_KEY_BYTES);
    if (value.is_object() || value.is_array()) && members.is_ok() && is_small {
        for (key, child) in children {
            let path = if depth == 0 { key } else { format!("{path}.{key}") };
            flatten(path, child, depth + 1, values);
        }
    } else if !value.is_null() && value.raw() != r#""""# {
        values.push((path, value.text_or_raw().into_owned()));
    }
}

fn is_shown_setting(path: &str, value: &str, shown: &Subject) -> bool {
    match path {
        "type" => value == "exec",
        "workdir" | "working_directory" | "cwd" => shown.workdir.as_deref() == Some(value),
        "shell" => shown.shell.as_deref() == Some(value),
        _ => path.starts_with("env.") && !shown.env.is_empty(),
    }
}
