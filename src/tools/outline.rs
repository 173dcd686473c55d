//! A function's name, description and parameters, and the part that each parameter plays.

use serde::Deserialize;
use serde_json::Value;

use crate::wire::Json;

/// Deeper than real schemas go. It ends a `$ref` that leads back to itself.
const MAX_DEPTH: usize = 12;
/// Bounds the work on a schema whose `$ref`s multiply.
const MAX_SCHEMAS: usize = 512;
/// Inference compares parameters with each other, so it looks at this many, outermost first.
pub const MAX_WEIGHED: usize = 96;
const MAX_DESCRIPTION: usize = 2048;
const MAX_CHOICES: usize = 64;
/// The key under which a custom tool's free text is read.
pub const FREE_TEXT: &str = "input";

#[derive(Debug, Clone, Default)]
pub struct Outline {
    pub name: String,
    pub description: String,
    pub parameters: Vec<Parameter>,
    pub source: Source,
}

/// Where an outline's parameters come from.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Source {
    Schema,
    /// One call's arguments, for want of a schema.
    #[default]
    Arguments,
    /// It is a custom tool, whose one parameter is [`FREE_TEXT`].
    FreeText,
}

#[derive(Debug, Clone, Default)]
pub struct Parameter {
    pub key: String,
    pub description: String,
    pub kind: Kind,
    pub is_required: bool,
    /// The only values that it may have.
    pub choices: Vec<String>,
    pub default: Option<String>,
    /// The members of an object, or of each object in a list.
    pub inner: Vec<Parameter>,
    pub role: Option<Role>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Kind {
    #[default]
    Unknown,
    Text,
    /// A list of strings.
    List,
    TextOrList,
    /// A number, a boolean or an object.
    Other,
}

/// What a parameter holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    /// A shell script. A list here could be scripts or words.
    Script,
    /// A list of shell scripts.
    Scripts,
    /// A program and its arguments.
    Argv,
    /// The arguments of the program that another parameter, or the tool itself, names.
    Arguments,
    /// Characters typed into a live process.
    Input,
    /// The same, with Enter pressed after them.
    Line,
    Patch,
    /// Source for Codex's `exec` tool.
    Javascript,
    Url,
    /// Prose, whose URLs are fetched.
    Urls,
    /// Where a move, a copy or a download ends up.
    Destination,
    Stdin,
    Folder,
    Environment,
    Shell,
    /// The script's language, which may not be a shell's.
    Language,
    /// What is put into a file.
    Text,
    /// What that replaces.
    OldText,
    /// The names of the files that a search reads.
    Filter,
    /// The verb for the paths, as in an editor's `command`.
    Selector,
    /// Whether a write appends.
    Appending,
    #[serde(untagged)]
    Path(Verb),
}

/// What is done with a path.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verb {
    Read,
    /// Reads every file below it.
    Search,
    /// Looks at names and sizes only.
    List,
    Write,
    Append,
    Edit,
    Delete,
    DeleteTree,
    Move,
    Copy,
    Upload,
    Download,
}

impl Verb {
    /// Whether it can succeed on a path that doesn't exist.
    pub fn creates(self) -> bool {
        matches!(self, Self::Write | Self::Append | Self::Edit | Self::Download)
    }
}

impl Role {
    pub fn is_command(self) -> bool {
        matches!(
            self,
            Self::Script | Self::Scripts | Self::Argv | Self::Arguments | Self::Input | Self::Line
        )
    }

    /// Whether a call that leaves it out means the working folder.
    pub fn has_default(self) -> bool {
        matches!(self, Self::Path(Verb::Search | Verb::List))
    }

    /// Whether it is something to judge, and not just a circumstance.
    pub fn is_essential(self) -> bool {
        self.is_command()
            || matches!(
                self,
                Self::Patch
                    | Self::Javascript
                    | Self::Url
                    | Self::Urls
                    | Self::Destination
                    | Self::Path(_)
            )
    }
}

impl Outline {
    /// From a function's declaration, in the form of Responses or of Chat Completions.
    pub fn declared(name: &str, declaration: &Value) -> Self {
        let description = declaration["description"].as_str().unwrap_or_default();
        let description =
            description[..description.floor_char_boundary(MAX_DESCRIPTION)].to_owned();
        let root = &declaration["parameters"];
        let mut whole = Parameter::default();
        Schemas { root, left: MAX_SCHEMAS }.describe(&mut whole, root, 0);
        let source = if whole.inner.is_empty() { Source::Arguments } else { Source::Schema };
        Self { name: name.to_owned(), description, parameters: whole.inner, source }
    }

    /// This function, with the parameters that one call of it shows. `None` if they are too many to weigh.
    pub fn with_arguments(&self, arguments: Json) -> Option<Self> {
        let mut whole = Parameter::default();
        whole.learn(arguments, 0, &mut { MAX_WEIGHED })?;
        Some(Self { parameters: whole.inner, ..self.clone() })
    }

    /// This function, with nothing but one string.
    pub fn with_text(&self, key: &str, source: Source) -> Self {
        let only = Parameter { key: key.into(), kind: Kind::Text, ..Parameter::default() };
        Self { parameters: vec![only], source, ..self.clone() }
    }

    /// Every parameter, each after all those beside the one that holds it.
    pub fn all(&self) -> Vec<&Parameter> {
        fn walk<'a>(parameters: &'a [Parameter], all: &mut Vec<&'a Parameter>) {
            all.extend(parameters);
            parameters.iter().for_each(|parameter| walk(&parameter.inner, all));
        }
        let mut all = Vec::new();
        walk(&self.parameters, &mut all);
        all
    }

    /// Visits the parameters in the order of [`Self::all`].
    pub fn each_mut(&mut self, visit: &mut impl FnMut(&mut Parameter)) {
        fn walk(parameters: &mut [Parameter], visit: &mut impl FnMut(&mut Parameter)) {
            parameters.iter_mut().for_each(&mut *visit);
            parameters.iter_mut().for_each(|parameter| walk(&mut parameter.inner, visit));
        }
        walk(&mut self.parameters, visit);
    }

    pub fn has_role(&self, test: impl Fn(Role) -> bool) -> bool {
        self.all().iter().any(|parameter| parameter.role.is_some_and(&test))
    }

    /// The parameter that a path of keys leads to.
    pub fn find<'a>(&self, path: impl IntoIterator<Item = &'a str>) -> Option<&Parameter> {
        let mut found: Option<&Parameter> = None;
        for key in path {
            found = Some(named(found.map_or(&self.parameters, |outer| &outer.inner), key)?);
        }
        found
    }

    /// Gives a parameter its role, and adds the parameter if it is missing.
    pub fn assign<'a>(&mut self, path: impl IntoIterator<Item = &'a str>, role: Option<Role>) {
        let mut keys = path.into_iter();
        let Some(first) = keys.next() else { return };
        let outermost = entry(&mut self.parameters, first);
        keys.fold(outermost, |outer, key| entry(&mut outer.inner, key)).role = role;
    }
}

/// Some clients ignore the letter case of a key.
pub fn named<'a>(parameters: &'a [Parameter], key: &str) -> Option<&'a Parameter> {
    let exact = parameters.iter().find(|parameter| parameter.key == key);
    exact.or_else(|| parameters.iter().find(|parameter| parameter.key.eq_ignore_ascii_case(key)))
}

fn entry<'a>(parameters: &'a mut Vec<Parameter>, key: &str) -> &'a mut Parameter {
    let known = parameters.iter().position(|parameter| parameter.key.eq_ignore_ascii_case(key));
    let at = known.unwrap_or_else(|| {
        parameters.push(Parameter { key: key.to_owned(), ..Parameter::default() });
        parameters.len() - 1
    });
    &mut parameters[at]
}

impl Parameter {
    /// Whether a model can put text of its own choosing here.
    pub fn is_open_text(&self) -> bool {
        self.kind != Kind::Other && self.choices.is_empty()
    }

    /// Whether something inside it has a role.
    pub fn holds_roles(&self) -> bool {
        self.inner.iter().any(|inner| inner.role.is_some() || inner.holds_roles())
    }

    fn allow(&mut self, kind: Kind) {
        self.kind = match (self.kind, kind) {
            (Kind::Unknown | Kind::Other, _) => kind,
            (known, Kind::Other) => known,
            (known, _) if known == kind => known,
            _ => Kind::TextOrList,
        };
    }

    fn learn(&mut self, value: Json, depth: usize, left: &mut usize) -> Option<()> {
        if value.is_text() {
            self.allow(Kind::Text);
        } else if value.is_array() && !value.items().any(Json::is_object) {
            self.allow(Kind::List);
        } else if depth < MAX_DEPTH && !value.is_null() {
            self.allow(Kind::Other);
            value
                .items()
                .filter(|item| item.is_object())
                .try_for_each(|item| self.learn(item, depth + 1, left))?;
            for (key, member) in value.members().ok()?.iter() {
                *left = left.checked_sub(usize::from(named(&self.inner, &key).is_none()))?;
                entry(&mut self.inner, &key).learn(member, depth + 1, left)?;
            }
        }
        Some(())
    }
}

/// Reads JSON Schema as far as a parameter's outline needs.
struct Schemas<'a> {
    root: &'a Value,
    left: usize,
}

impl Schemas<'_> {
    fn describe(&mut self, parameter: &mut Parameter, schema: &Value, depth: usize) {
        if depth > MAX_DEPTH || self.left == 0 {
            return;
        }
        self.left -= 1;
        if let Some(text) =
            schema["description"].as_str().filter(|_| parameter.description.is_empty())
        {
            parameter.description = text[..text.floor_char_boundary(600)].to_owned();
        }
        let choices = list(&schema["enum"])
            .iter()
            .take(MAX_CHOICES)
            .chain([&schema["const"]])
            .filter_map(Value::as_str);
        parameter
            .choices
            .extend(choices.take(MAX_CHOICES.saturating_sub(parameter.choices.len())).map(short));
        parameter.default = parameter.default.take().or(schema["default"].as_str().map(short));
        for name in
            list(&schema["type"]).iter().take(8).chain([&schema["type"]]).filter_map(Value::as_str)
        {
            match name.to_ascii_lowercase().as_str() {
                "string" => parameter.allow(Kind::Text),
                "array" => self.describe_items(parameter, &schema["items"], depth),
                "null" => {}
                _ => parameter.allow(Kind::Other),
            }
        }
        // Plain members first, so that a large object can't use up what is left before they are read.
        let mut members: Vec<_> =
            schema["properties"].as_object().into_iter().flatten().take(self.left).collect();
        members.sort_by_key(|(_, member)| member["type"] != "string");
        for (key, member) in members {
            parameter.allow(Kind::Other);
            let inner = entry(&mut parameter.inner, key);
            inner.is_required |=
                list(&schema["required"]).iter().take(MAX_SCHEMAS).any(|name| name == key);
            self.describe(inner, member, depth + 1);
        }
        let target = schema["$ref"]
            .as_str()
            .and_then(|pointer| self.root.pointer(pointer.strip_prefix('#')?));
        let variants = ["anyOf", "oneOf", "allOf"].into_iter().flat_map(|key| list(&schema[key]));
        for variant in target.into_iter().chain(variants).take(self.left) {
            self.describe(parameter, variant, depth + 1);
        }
    }

    fn describe_items(&mut self, parameter: &mut Parameter, items: &Value, depth: usize) {
        let mut item = Parameter::default();
        self.describe(&mut item, items, depth + 1);
        parameter.allow(if item.kind == Kind::Other { Kind::Other } else { Kind::List });
        parameter.choices.append(&mut item.choices);
        parameter.inner.append(&mut item.inner);
        if parameter.description.is_empty() {
            parameter.description = item.description;
        }
    }
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn short(text: &str) -> String {
    text[..text.floor_char_boundary(100)].to_owned()
}
