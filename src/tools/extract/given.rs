//! The values of one call's arguments, sorted by their roles.

use crate::tools::outline::{Parameter, Role, named};
use crate::tools::subject::Step;
use crate::wire::{Json, JsonError};

/// The values in one object and in the objects inside it.
#[derive(Clone, Default)]
pub struct Given<'a> {
    values: Vec<(Role, Json<'a>)>,
}

/// Each object of a list is read by itself, with the values around the list.
pub struct Gathering<'a> {
    pub scopes: Vec<Given<'a>>,
    /// Whether there is text under a key that the schema doesn't have.
    pub has_strays: bool,
    runs_commands: bool,
    /// Work and text still allowed. Values that a long list repeats would make both grow faster than the input.
    budget: usize,
}

impl<'a> Gathering<'a> {
    pub fn new(
        parameters: &[Parameter],
        arguments: Json<'a>,
        runs_commands: bool,
    ) -> Result<Self, JsonError> {
        let budget = 16 * arguments.raw().len() + (1 << 18);
        let mut gathering = Self { scopes: Vec::new(), has_strays: false, runs_commands, budget };
        gathering.scope(parameters, arguments, Given::default())?;
        Ok(gathering)
    }

    fn scope(
        &mut self,
        parameters: &[Parameter],
        object: Json<'a>,
        around: Given<'a>,
    ) -> Result<(), JsonError> {
        let (mut given, mut lists) = (Given::default(), Vec::new());
        self.gather(parameters, object, &mut given, &mut lists)?;
        let has_own = given.has(Role::is_essential);
        let inherited = around
            .values
            .iter()
            .filter(|(role, _)| !(given.has(|own| own == *role) || has_own && role.is_command()));
        given.values.extend(inherited.copied().collect::<Vec<_>>());
        self.spend(given.values.iter().map(|(_, value)| value.raw().len()).sum())?;
        let before = self.scopes.len();
        for (parameter, list) in lists {
            for item in list.items() {
                if !item.is_object() {
                    return Err(JsonError::Type { key: "a list", expected: "one of objects" });
                }
                self.scope(&parameter.inner, item, given.clone())?;
            }
        }
        if self.scopes.len() == before
            || has_own && given.has(|role| role.is_command() || role == Role::Text)
        {
            self.scopes.insert(before, given);
        }
        Ok(())
    }

    fn gather<'p>(
        &mut self,
        parameters: &'p [Parameter],
        object: Json<'a>,
        given: &mut Given<'a>,
        lists: &mut Vec<(&'p Parameter, Json<'a>)>,
    ) -> Result<(), JsonError> {
        let members = object.members()?;
        let width = members.iter().count();
        for (key, value) in members.iter().filter(|(_, value)| !value.is_null()) {
            self.spend(parameters.len() + width)?;
            let parameter = named(parameters, &key);
            let holder = parameter.filter(|parameter| parameter.holds_roles());
            let role = role_of(parameter, &key, self.runs_commands);
            if role.is_some() || holder.is_some() {
                members.get(&key)?;
            }
            match (holder, role) {
                (Some(holder), _) if value.is_object() => {
                    self.gather(&holder.inner, value, given, lists)?
                }
                (Some(holder), _) if value.items().any(Json::is_object) => {
                    lists.push((holder, value))
                }
                (_, Some(role)) => given.values.push((role, value)),
                (Some(_), None) if value.raw().contains('"') => {
                    return Err(JsonError::Type {
                        key: "an argument",
                        expected: "the object that its schema says",
                    });
                }
                _ => self.has_strays |= parameter.is_none() && value.raw().contains('"'),
            }
        }
        Ok(())
    }

    pub fn spend(&mut self, amount: usize) -> Result<(), JsonError> {
        let too_much = JsonError::Type { key: "arguments", expected: "less repetitive" };
        self.budget = self.budget.checked_sub(amount).ok_or(too_much)?;
        Ok(())
    }
}

/// A shell's client may well heed these keys, whether or not its schema has them.
pub fn role_of(parameter: Option<&Parameter>, key: &str, runs_commands: bool) -> Option<Role> {
    if parameter.is_some() || !runs_commands {
        return parameter?.role;
    }
    match key.to_ascii_lowercase().as_str() {
        "command" | "cmd" => Some(Role::Script),
        "env" => Some(Role::Environment),
        "workdir" | "working_directory" | "cwd" => Some(Role::Folder),
        "shell" => Some(Role::Shell),
        _ => None,
    }
}

impl<'a> Given<'a> {
    pub fn iter(&self) -> impl Iterator<Item = (Role, Json<'a>)> {
        self.values.iter().copied()
    }

    pub fn has(&self, test: impl Fn(Role) -> bool) -> bool {
        self.iter().any(|(role, _)| test(role))
    }

    pub fn all(&self, role: Role) -> impl Iterator<Item = Json<'a>> {
        self.iter().filter(move |(own, _)| *own == role).map(|(_, value)| value)
    }

    /// The strings of a role, from lists too. An empty one says nothing.
    pub fn texts(&self, role: Role) -> Result<Vec<String>, Step> {
        let mut texts = Vec::new();
        for value in self.all(role) {
            texts.extend(strings(value)?.into_iter().filter(|text| !text.is_empty()));
        }
        Ok(texts)
    }

    /// Data, which a list gives line by line.
    pub fn data(&self, role: Role) -> Option<String> {
        let value = self.all(role).next()?;
        Some(strings(value).map_or_else(|_| value.raw().to_owned(), |lines| lines.join("\n")))
    }
}

/// A string, or a list of them.
pub fn strings(value: Json) -> Result<Vec<String>, Step> {
    let items = value.items().chain((!value.is_array()).then_some(value));
    let text = |item: Json| {
        item.text()
            .map(Into::into)
            .or(item.number().filter(|_| value.is_array()).map(|_| item.raw().to_owned()))
    };
    items.map(text).collect::<Option<_>>().ok_or_else(|| {
        Step::malformed("an argument is not a string or a list of them", value.raw())
    })
}
