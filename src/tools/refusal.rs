//! The arguments of a refused function call: the same keys and types, with values that can do no harm.

use serde_json::{Map, Value, json};

use super::catalogue::Refusal;
use super::extract::role_of;
use super::infer;
use super::outline::{Kind, Parameter, Role, named};
use super::reading::Reading;
use super::stand_in::{Notice, Voice};
use crate::wire::{Dialect, Json};

/// What any other text becomes. It could quote the command, or be run in some way that we don't know of.
const OTHER_TEXT: &str = "refused";
const MAX_DEPTH: usize = 16;

pub fn arguments(reading: &Reading, original: Option<Json>, notice: &Notice) -> (Value, Voice) {
    let runs_commands = reading.outline.has_role(Role::is_command);
    let mut refuser = Refuser { reading, notice, runs_commands, judged: Vec::new(), voice: None };
    let parameters = &reading.outline.parameters;
    let mut refused =
        original.map(|object| refuser.object(parameters, object, 0)).unwrap_or_default();
    if refuser.voice.is_none()
        && let Some(main) =
            parameters.iter().find(|parameter| parameter.role.is_some_and(Role::is_essential))
        && let Some(role) = main.role
    {
        let is_list = main.kind == Kind::List || role == Role::Argv;
        refused.insert(main.key.clone(), refuser.essential(role, is_list, Company::Alone));
    }
    let mut refused = Value::from(refused);
    scrub(&mut refused, &refuser.judged);
    // Other shells may run it in the background, or drop what it prints.
    (refused, refuser.voice.filter(|_| reading.refusal == Refusal::Bare).unwrap_or(Voice::Silent))
}

struct Refuser<'a> {
    reading: &'a Reading,
    notice: &'a Notice,
    runs_commands: bool,
    /// The refused commands and paths that are short enough to pass for an id.
    judged: Vec<String>,
    /// Absent until something essential has been replaced.
    voice: Option<Voice>,
}

/// Whether a program has a list of arguments beside it.
#[derive(Clone, Copy, PartialEq)]
enum Company {
    Alone,
    Paired,
}

impl Refuser<'_> {
    fn object(
        &mut self,
        parameters: &[Parameter],
        object: Json,
        depth: usize,
    ) -> Map<String, Value> {
        let Ok(members) = object.members() else { return Map::new() };
        let members: Vec<_> = members
            .iter()
            .take(256)
            .map(|(key, value)| (named(parameters, &key), key, value))
            .collect();
        let has = |wanted: Role, test: fn(Json) -> bool| {
            members.iter().any(|(parameter, _, value)| {
                parameter.and_then(|own| own.role) == Some(wanted) && test(*value)
            })
        };
        let is_paired = has(Role::Script, |value| value.is_text())
            && has(Role::Arguments, |value| value.is_array());
        let company = if is_paired { Company::Paired } else { Company::Alone };
        let mut refused = Map::new();
        for (parameter, key, value) in members {
            let role = role_of(parameter, &key, self.runs_commands);
            let is_needed = role.is_some_and(Role::is_essential)
                || key == "session_id"
                || role == Some(Role::Shell) && self.notice.shell().is_some() && value.is_text()
                || parameter.is_some_and(|own| own.is_required);
            if self.reading.refusal == Refusal::Whole || is_needed {
                refused.insert(key.into(), self.value(parameter, role, value, company, depth));
            }
        }
        refused
    }

    fn value(
        &mut self,
        parameter: Option<&Parameter>,
        role: Option<Role>,
        value: Json,
        company: Company,
        depth: usize,
    ) -> Value {
        let inner = parameter.map_or(&[][..], |own| &own.inner);
        let holds_objects = value.is_object() || value.items().any(Json::is_object);
        let holds_roles = parameter.is_some_and(Parameter::holds_roles);
        let in_kind = |text: String| if value.is_array() { json!([text]) } else { text.into() };
        match role {
            _ if value.is_null() || depth > MAX_DEPTH => Value::Null,
            Some(Role::Environment) if value.is_object() => json!({}),
            Some(Role::Environment) if value.is_array() => json!([]),
            _ if holds_objects && (holds_roles || role.is_none()) => {
                match value.items().find(|item| item.is_object()) {
                    Some(first) => json!([self.object(inner, first, depth + 1)]),
                    None => self.object(inner, value, depth + 1).into(),
                }
            }
            Some(role) if role.is_essential() => {
                let texts =
                    value.items().chain([value]).filter_map(Json::text).filter(|text| is_id(text));
                self.judged.extend(texts.take(64).map(Into::into));
                match value.items().next().is_some_and(Json::is_array) {
                    true => json!([self.essential(Role::Argv, true, company)]),
                    false => self.essential(role, value.is_array(), company),
                }
            }
            Some(Role::Folder) => in_kind(".".into()),
            Some(Role::Stdin | Role::Filter) => in_kind(String::new()),
            Some(Role::Text) => in_kind(self.notice.to_string()),
            Some(Role::OldText) => in_kind(format!("{}.", self.notice)),
            Some(Role::Shell) if !matches!(value.raw(), "true" | "false") => {
                let is_shell = |name: &str| {
                    name.bytes().all(|byte| byte.is_ascii_alphabetic())
                        && infer::is_shell_language(name)
                };
                // The stand-in is written for one shell, so the call must name no other.
                let (own, usual) = match self.notice.shell() {
                    None | Some(Dialect::Bash) => (Dialect::Bash, "sh"),
                    Some(own) => (own, own.as_str()),
                };
                let name = value.text().map(|name| name.trim_end_matches(".exe").to_owned());
                let fits = |name: &String| {
                    is_shell(name) && Dialect::of_program(name).unwrap_or(Dialect::Bash) == own
                };
                in_kind(name.filter(fits).unwrap_or(usual.into()))
            }
            _ if value.is_array() => {
                let items = value
                    .items()
                    .take(64)
                    .map(|item| self.value(parameter, None, item, company, depth + 1));
                items.collect()
            }
            _ => match value.text() {
                Some(text)
                    if is_id(&text)
                        || parameter.is_some_and(|own| {
                            own.choices.iter().any(|choice| *choice == text)
                        }) =>
                {
                    text.into()
                }
                Some(_) => OTHER_TEXT.into(),
                None => value.raw().parse().unwrap_or_default(),
            },
        }
    }

    fn essential(&mut self, role: Role, is_list: bool, company: Company) -> Value {
        let notice = self.notice;
        let tells = matches!(role, Role::Script | Role::Scripts | Role::Argv | Role::Javascript);
        self.voice = self.voice.max(Some(if tells { Voice::Tells } else { Voice::Silent }));
        let text = match role {
            Role::Script if company == Company::Paired => notice.argv().swap_remove(0),
            Role::Arguments if company == Company::Paired && is_list => {
                return json!(notice.argv()[1..]);
            }
            // The program doesn't know the notice as a subcommand, and says so.
            Role::Arguments if self.reading.program.is_some() => notice.to_string(),
            Role::Arguments if is_list => return json!([]),
            Role::Argv if is_list => return notice.argv().into(),
            Role::Script | Role::Scripts | Role::Argv => notice.script(),
            Role::Javascript => notice.javascript(),
            Role::Arguments | Role::Input | Role::Line => String::new(),
            Role::Url => notice.url(),
            // Neither a patch nor a URL, so the tool fails.
            Role::Patch | Role::Urls => notice.to_string().replace("://", " "),
            Role::Path(verb) if !verb.creates() => notice.file_name(),
            _ => notice.impossible_file_name(),
        };
        if is_list { json!([text]) } else { text.into() }
    }
}

/// A host, a session or a mode, which the tool may need and no shell would expand.
fn is_id(text: &str) -> bool {
    text.len() <= 80
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-.@:".contains(&byte))
}

/// Takes out the ids that only repeat what was refused.
fn scrub(value: &mut Value, judged: &[String]) {
    match value {
        Value::String(text) if text.len() > 2 && judged.contains(text) => *text = OTHER_TEXT.into(),
        Value::Array(items) => items.iter_mut().for_each(|item| scrub(item, judged)),
        Value::Object(members) => members.values_mut().for_each(|member| scrub(member, judged)),
        _ => {}
    }
}
