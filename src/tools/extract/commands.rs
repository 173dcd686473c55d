//! The commands among a call's arguments, and their variables and shell.

use super::given::{Given, strings};
use crate::tools::outline::Role;
use crate::tools::reading::Reading;
use crate::tools::subject::{Step, quote_word};
use crate::wire::Json;

pub fn steps(reading: &Reading, given: &Given) -> Result<Vec<Step>, Step> {
    let mut steps = Vec::new();
    for (role, value) in given.iter() {
        match role {
            Role::Script | Role::Scripts | Role::Argv => commands(role, value, &mut steps)?,
            Role::Input => steps.extend(strings(value)?.into_iter().map(Step::Input)),
            Role::Line => {
                let entered = |line: String| {
                    if line.is_empty() || line.ends_with('\n') { line } else { line + "\n" }
                };
                steps.extend(strings(value)?.into_iter().map(entered).map(Step::Input));
            }
            Role::Javascript => steps.extend(strings(value)?.into_iter().map(Step::JavaScript)),
            _ => {}
        }
    }
    if let Some(arguments) = Arguments::read(given)? {
        match (steps.pop(), &reading.program) {
            (Some(last), _) => steps.push(arguments.after(last)),
            (None, Some(program)) if !arguments.starts_with(program) => {
                steps.push(arguments.after(Step::Script(program.clone())))
            }
            (None, _) => steps.push(arguments.after(Step::Argv(Vec::new()))),
        }
    }
    let Some(input) = given.data(Role::Stdin).filter(|input| !input.is_empty()) else {
        return Ok(steps);
    };
    let fed = |step| match step {
        Step::Script(_) | Step::Argv(_) => {
            Step::Fed { script: step.text().into_owned(), input: input.clone() }
        }
        other => other,
    };
    Ok(steps.into_iter().map(fed).collect())
}

/// A model doesn't always keep to a schema, so each form that a client might accept is read.
fn commands(role: Role, value: Json, steps: &mut Vec<Step>) -> Result<(), Step> {
    if let Some(text) = value.text() {
        // Some tools decode a list that comes as a string.
        match serde_json::from_str::<Vec<String>>(&text).ok().filter(|_| text.starts_with('[')) {
            Some(items) => list(role, items, steps),
            None => steps.push(Step::Script(text.to_string())),
        }
        // Others hand it to a shell, which would expand what it quotes.
        if text.starts_with('[')
            && text.contains(['$', '`'])
            && steps.last() != Some(&Step::Script(text.to_string()))
        {
            steps.push(Step::Script(text.into_owned()));
        }
    } else if value.items().next().is_some_and(Json::is_array) {
        for words in value.items() {
            steps.push(Step::Argv(strings(words)?));
        }
    } else {
        list(role, strings(value)?, steps);
    }
    Ok(())
}

fn list(role: Role, items: Vec<String>, steps: &mut Vec<Step>) {
    let Some(first) = items.first() else { return };
    let starts_with_program = !first.trim().contains(char::is_whitespace);
    let (as_scripts, as_words) = match role {
        Role::Argv => (!starts_with_program, true),
        Role::Scripts => (
            true,
            starts_with_program && items.get(1).is_some_and(|second| second.starts_with('-')),
        ),
        _ => (true, starts_with_program && items.len() > 1),
    };
    if as_scripts {
        steps.extend(items.iter().cloned().map(Step::Script));
    }
    if as_words {
        steps.push(Step::Argv(items));
    }
}

/// The arguments that come apart from their program.
enum Arguments {
    Words(Vec<String>),
    /// A shell splits and expands them.
    Text(String),
}

impl Arguments {
    fn read(given: &Given) -> Result<Option<Self>, Step> {
        // A subcommand comes as a string, and goes before a list of flags.
        let mut values: Vec<_> = given.all(Role::Arguments).collect();
        values.sort_by_key(|value| value.is_array() || value.raw().starts_with("\"-"));
        let is_joined = given.all(Role::Shell).any(|shell| shell.raw() == "true");
        let (mut words, mut pieces) = (Vec::new(), Vec::new());
        for value in &values {
            for word in
                strings(*value)?.into_iter().filter(|word| value.is_array() || !word.is_empty())
            {
                pieces.push(if value.is_array() && !is_joined {
                    quote_word(&word).into_owned()
                } else {
                    word.clone()
                });
                words.push(word);
            }
        }
        Ok(match values.iter().all(|value| value.is_array()) && !is_joined {
            _ if words.is_empty() => None,
            true => Some(Self::Words(words)),
            false => Some(Self::Text(pieces.join(" "))),
        })
    }

    fn starts_with(&self, program: &str) -> bool {
        match self {
            Self::Words(words) => words.first().is_some_and(|first| first == program),
            Self::Text(text) => text.split_whitespace().next() == Some(program),
        }
    }

    fn after(self, start: Step) -> Step {
        match (start, self) {
            (Step::Argv(start), Self::Words(words)) => Step::Argv([start, words].concat()),
            (Step::Script(program), Self::Words(words)) if quote_word(&program) == program => {
                Step::Argv([vec![program], words].concat())
            }
            (start, arguments) => {
                let (start, arguments) = (
                    start.text(),
                    match arguments {
                        Self::Words(words) => Step::Argv(words).text().into_owned(),
                        Self::Text(text) => text,
                    },
                );
                Step::Script(match start.trim_end() {
                    "" => arguments,
                    script if script.contains(['\n', '#']) => {
                        format!("set -- {arguments}\n{script}")
                    }
                    line => format!("{line} {arguments}"),
                })
            }
        }
    }
}

/// From an object, or a list of `NAME=VALUE` or of `{name, value}`.
pub fn variables(given: &Given) -> Result<Vec<(String, String)>, Step> {
    let mut variables = Vec::new();
    for value in given.all(Role::Environment) {
        let fault = || Step::malformed("the variables can't be read in one way", value.raw());
        let members = value.members().map_err(|_| fault())?;
        variables.extend(
            members
                .iter()
                .map(|(name, value)| (name.into_owned(), value.text_or_raw().into_owned())),
        );
        for item in value.items().chain(value.is_text().then_some(value)) {
            let variable = match item.text() {
                // Such as `staging`.
                Some(text) if !text.contains(['=', '{']) => continue,
                Some(text) => text
                    .split_once('=')
                    .filter(|_| value.is_array() || !text.contains([' ', '\n', '{']))
                    .map(|(name, value)| (name.into(), value.into())),
                None => item.members().ok().and_then(|pair| {
                    let name = pair.string("name").ok()?.or(pair.string("key").ok()?)?;
                    Some((name, pair.get("value").ok()??.text_or_raw().into_owned()))
                }),
            };
            variables.push(variable.ok_or_else(fault)?);
        }
    }
    Ok(variables)
}

/// The shell that the call names, if it names one in particular.
pub fn shell(given: &Given) -> Result<Option<String>, Step> {
    let mut names: Vec<String> = Vec::new();
    // Some tools have a boolean of this name.
    for value in given
        .all(Role::Shell)
        .chain(given.all(Role::Language))
        .filter(|value| !matches!(value.raw(), "true" | "false"))
    {
        names.extend(strings(value)?);
    }
    let is_vague = |name: &str| {
        ["", "default", "auto", "shell", "shellscript", "console", "terminal", "posix"]
            .contains(&name.to_ascii_lowercase().as_str())
    };
    names.retain(|name| !is_vague(name));
    names.dedup();
    if names.len() > 1 {
        return Err(Step::malformed("the shell can't be read in one way", &names.join(", ")));
    }
    Ok(names.pop())
}
