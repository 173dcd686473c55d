//! The tools that a request declares, wherever it declares them.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::time::Duration;

use crate::wire::{Json, JsonError, Members, plain_id};

#[derive(Debug, Default)]
pub struct Declared {
    /// Those that the policy has a say in.
    pub uses: Vec<ToolUse>,
    /// Existing containers.
    pub references: BTreeSet<String>,
    /// New containers, each with its `expires_after`.
    pub creates: Vec<Option<Duration>>,
    pub has_local_shell: bool,
    pub has_hosted_shell: bool,
}

/// A tool that a request declares, or a container that it creates.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ToolUse {
    pub kind: ToolKind,
    pub memory_limit: Option<String>,
    pub network: Option<Network>,
    pub skills: Vec<Skill>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ToolKind {
    LocalShell,
    ContainerAuto,
    ContainerReference,
    OtherEnvironment(String),
    CodeInterpreter,
    /// `POST /containers`.
    NewContainer,
}

/// A container's `network_policy`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Network {
    Disabled,
    Allowlist(Vec<String>),
    Other,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Skill {
    /// By id.
    Reference(String),
    /// By name.
    Inline(String),
    /// By name.
    Local(String),
}

impl Declared {
    /// Adds a list of tools.
    pub fn read(&mut self, list: Json) -> Result<(), JsonError> {
        self.read_nested(list, false)
    }

    /// Adds the tools of an input item: a list, or the changes of a `configuration_update`.
    pub fn read_in_item(&mut self, tools: Json) -> Result<(), JsonError> {
        definitions(tools)?.into_iter().try_for_each(|tool| self.read_tool(tool, false))
    }

    /// Adds the body of `POST /containers`.
    pub fn read_new_container(&mut self, body: &Members) -> Result<(), JsonError> {
        let minutes = body.child("expires_after")?.get("minutes")?.and_then(Json::number);
        self.creates
            .push(minutes.and_then(|minutes| Duration::try_from_secs_f64(minutes * 60.0).ok()));
        self.add(ToolKind::NewContainer, body)
    }

    pub fn is_hosted_alone(&self) -> bool {
        self.has_hosted_shell && !self.has_local_shell
    }

    pub fn uses_containers(&self) -> bool {
        !self.references.is_empty() || !self.creates.is_empty()
    }

    fn read_nested(&mut self, list: Json, is_nested: bool) -> Result<(), JsonError> {
        if !list.is_array() {
            return Err(JsonError::Type { key: "tools", expected: "a list" });
        }
        list.items().try_for_each(|tool| self.read_tool(tool, is_nested))
    }

    fn read_tool(&mut self, tool: Json, is_nested: bool) -> Result<(), JsonError> {
        let tool = tool.members()?;
        match type_of(&tool)?.as_str() {
            "shell" | "local_shell" => self.shell(&tool),
            "code_interpreter" => self.code_interpreter(&tool),
            _ => match tool.get("tools")? {
                Some(_) if is_nested => {
                    Err(JsonError::Type { key: "tools", expected: "nested only once" })
                }
                Some(inner) => self.read_nested(inner, true),
                None => Ok(()),
            },
        }
    }

    fn shell(&mut self, tool: &Members) -> Result<(), JsonError> {
        if tool.get("environment")?.is_some_and(|environment| !environment.is_object()) {
            return Err(JsonError::Type { key: "environment", expected: "an object" });
        }
        let environment = tool.child("environment")?;
        let is_reference = self.reference(environment.get("container_id")?)?;
        let kind = match (type_of(&environment)?.as_str(), is_reference) {
            ("local" | "", false) => ToolKind::LocalShell,
            ("container_reference" | "", true) => ToolKind::ContainerReference,
            ("container_auto", false) => ToolKind::ContainerAuto,
            ("container_reference", false) => {
                return Err(JsonError::Type { key: "container_id", expected: "given" });
            }
            ("local" | "container_auto", true) => {
                return Err(JsonError::Type {
                    key: "container_id",
                    expected: "in a `container_reference`",
                });
            }
            (other, _) => ToolKind::OtherEnvironment(other.to_owned()),
        };
        let is_local = matches!(kind, ToolKind::LocalShell);
        self.has_local_shell |= is_local;
        self.has_hosted_shell |= !is_local;
        if !is_local && !is_reference {
            self.creates.push(None);
        }
        self.add(kind, &environment)
    }

    fn code_interpreter(&mut self, tool: &Members) -> Result<(), JsonError> {
        let container = tool.child("container")?;
        let bare_id = tool.get("container")?.filter(|container| !container.is_object());
        let mut is_reference = false;
        for id in [bare_id, container.get("container_id")?, container.get("id")?] {
            is_reference |= self.reference(id)?;
        }
        if !is_reference || type_of(&container)? == "auto" {
            self.creates.push(None);
        }
        self.add(ToolKind::CodeInterpreter, &container)
    }

    fn reference(&mut self, id: Option<Json>) -> Result<bool, JsonError> {
        let Some(id) = id else { return Ok(false) };
        self.references.insert(plain_id(id, "container_id")?);
        Ok(true)
    }

    fn add(&mut self, kind: ToolKind, setting: &Members) -> Result<(), JsonError> {
        let memory_limit =
            setting.get("memory_limit")?.map(|limit| limit.text_or_raw().into_owned());
        let network = setting.get("network_policy")?.map(network).transpose()?;
        if setting.get("skills")?.is_some_and(|skills| !skills.is_array()) {
            return Err(JsonError::Type { key: "skills", expected: "a list" });
        }
        let is_local = matches!(kind, ToolKind::LocalShell);
        let skills =
            setting.items("skills")?.map(|one| skill(one, is_local)).collect::<Result<_, _>>()?;
        self.uses.push(ToolUse { kind, memory_limit, network, skills });
        Ok(())
    }
}

/// The tools in a list, or those that a `configuration_update` brings in.
pub(super) fn definitions(tools: Json<'_>) -> Result<Vec<Json<'_>>, JsonError> {
    if tools.is_array() {
        return Ok(tools.items().collect());
    }
    let expected = "a list, or an object with the lists `add`, `remove` or `replace`";
    let changes = tools.members()?;
    let is_change = |(key, list): (Cow<str>, Json)| {
        let is_known = ["add", "remove", "replace"].iter().any(|it| it.eq_ignore_ascii_case(&key));
        list.is_null() || (is_known && list.is_array())
    };
    if !tools.is_object() || !changes.iter().all(is_change) {
        return Err(JsonError::Type { key: "tools", expected });
    }
    let mut found = Vec::new();
    for entry in changes.items("add")?.chain(changes.items("replace")?) {
        // A `reference` brings back a tool that was checked when it was defined.
        let members = entry.members()?;
        found.extend(members.get("definition")?);
        // Azure might take a bare tool for its definition.
        found.extend(members.get("type")?.map(|_| entry));
    }
    Ok(found)
}

fn network(policy: Json) -> Result<Network, JsonError> {
    let policy = policy.members()?;
    Ok(match (type_of(&policy)?.as_str(), policy.get("allowed_domains")?) {
        ("disabled", _) => Network::Disabled,
        ("allowlist", domains) if domains.is_none_or(Json::is_array) => {
            let mut domains: Vec<_> = domains.into_iter().flat_map(Json::items).collect();
            for secret in policy.items("domain_secrets")? {
                domains.extend(secret.members()?.get("domain")?);
            }
            Network::Allowlist(
                domains.into_iter().map(|domain| domain.text_or_raw().into_owned()).collect(),
            )
        }
        _ => Network::Other,
    })
}

fn skill(skill: Json, is_local: bool) -> Result<Skill, JsonError> {
    let skill = skill.members()?;
    let name = skill.string("name")?.unwrap_or_default();
    Ok(match skill.string("skill_id")? {
        Some(id) if skill.get("source")?.is_none() => Skill::Reference(id),
        _ if is_local => Skill::Local(name),
        _ => Skill::Inline(name),
    })
}

/// Azure may read a type in any letter case.
pub fn type_of(object: &Members) -> Result<String, JsonError> {
    Ok(object.text("type")?.unwrap_or_default().trim().to_ascii_lowercase())
}
