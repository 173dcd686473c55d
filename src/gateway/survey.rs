//! Reading a request body, once, into everything that admission decides on.

use std::mem::take;
use std::sync::Arc;

use bytes::Bytes;
use http::HeaderMap;

use super::budget::Outlook;
use super::form;
use super::history::History;
use super::models::{Models, runs_a_model};
use super::named::Named;
use super::visit::{Transport, Visit};
use crate::exchange::{Hold, Profile};
use crate::filter::{Delivery, Plan};
use crate::heavy;
use crate::quota::Account;
use crate::tools::{Declarations, Declared, Provenance, Site, shell_in_context, type_of};
use crate::wire::{
    ApiError, Code, Collection, Dialect, Document, Edits, Endpoint, Json, JsonError, Kind, Members,
    Object, Route, label, plain_id, values_in,
};

/// Each is looked up in the store.
const MOST_IDS: usize = 100_000;
/// Each is held against the policy, and may name a container.
const MOST_SHELLS: usize = 1000;
/// The most that reading a request keeps of one value, besides its text.
const VALUE_BYTES: usize = 64;
/// About what an id takes while it is looked up.
const ID_BYTES: usize = 256;
const SOCKET_MESSAGES: [&str; 4] =
    ["response.create", "response.inject", "response.steer", "response.cancel"];

/// What a request body should hold.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Format {
    /// `input`, or a conversation's `items`, and what goes with them.
    Responses,
    /// The same, with a `type`, on a WebSocket.
    SocketMessage,
    Chat,
    Container,
    Batch,
    /// Only the ids in it matter.
    Ids,
    /// A form with this boundary, in which only the model matters.
    Form(String),
}

#[derive(Default)]
pub struct Survey {
    pub model: Option<Arc<str>>,
    /// Read only for a tenant with `models`.
    pub models: Models,
    /// Read only under `quota.tokens`.
    pub outlook: Outlook,
    /// The `type` of a WebSocket's message.
    pub message_type: Option<String>,
    pub is_stream: bool,
    pub is_background: bool,
    pub is_unstored: bool,
    pub previous_response: Option<String>,
    pub conversation: Option<String>,
    /// It names a stored prompt or agent, whose tools we can't see.
    pub has_unseen_tools: bool,
    pub tools: Declared,
    pub declarations: Declarations,
    /// Some of them are in items, which stay in force in later turns.
    pub declares_in_items: bool,
    pub named: Named,
    /// The shell in the latest environment context.
    pub shell: Option<Dialect>,
    pub batch_endpoint: Option<String>,
    pub history: History,
    pub edits: Edits,
    /// The edit that asks for a stream.
    streaming: Edits,
}

impl Format {
    /// `None` for a body that streams through unread.
    pub fn of(
        route: &Route,
        headers: &HeaderMap,
        account: &Account,
        transport: Transport,
    ) -> Option<Self> {
        use Endpoint::*;
        let may_name_files = || account.is_tenant && form::boundary(headers).is_none();
        match route.endpoint {
            _ if transport == Transport::SocketMessage => Some(Self::SocketMessage),
            CreateResponse
            | Compact
            | CountTokens
            | AddItems
            | Create(Collection::Conversations) => Some(Self::Responses),
            Chat => Some(Self::Chat),
            Create(Collection::Containers) => Some(Self::Container),
            Create(Collection::Batches) => Some(Self::Batch),
            Create(Collection::VectorStores | Collection::FileBatches)
            | FillStore
            | CompleteUpload
                if account.is_tenant =>
            {
                Some(Self::Ids)
            }
            AddContainerFile if may_name_files() => Some(Self::Ids),
            Plain if route.name == "images" && may_name_files() => Some(Self::Ids),
            _ => None,
        }
    }

    /// For a body that would stream through unread, were it not for the tenant's `models`.
    pub fn naming_a_model(route: &Route, headers: &HeaderMap) -> Option<Self> {
        (runs_a_model(route) || route.name == "allowed")
            .then(|| form::boundary(headers).map_or(Self::Ids, Self::Form))
    }
}

impl Survey {
    /// What it keeps of the body is added to `hold`.
    pub fn take_in(
        &mut self,
        format: Format,
        body: &Bytes,
        visit: &Visit<'_>,
        hold: &mut Hold,
    ) -> Result<(), ApiError> {
        let profile = &visit.trail.profile;
        self.history.most_items = visit.trail.config.limits.history_items;
        if let Format::Form(boundary) = &format {
            self.models = Models::in_form(boundary, body.clone()).map_err(form::unreadable)?;
            return Ok(());
        }
        if body.len() > heavy::QUICK_BYTES {
            hold.grow(values_in(body) * VALUE_BYTES)?;
        }
        self.read(format, body, profile, visit.account.is_tenant).map_err(|error| {
            let code = if matches!(error, JsonError::Duplicate(_)) {
                Code::AmbiguousBody
            } else {
                Code::InvalidBody
            };
            ApiError::new(code, format!("the request body can't be inspected: {error}"))
        })?;
        self.history.charge(hold)?;
        let ids = self.named.objects.len() + self.named.mentions.len();
        let counts = [(ids, MOST_IDS, "ids"), (self.tools.uses.len(), MOST_SHELLS, "shell tools")];
        if let Some((count, most, what)) = counts.into_iter().find(|(count, most, _)| count > most)
        {
            let message = format!("the request has {count} {what}, and the limit is {most}");
            return Err(ApiError::new(Code::TooLarge, message));
        }
        hold.grow(ids * ID_BYTES + self.declarations.footprint())
    }

    /// The body to forward: the very bytes that came, unless something had to change.
    pub fn edited(&mut self, body: Bytes, plan: &Plan) -> Bytes {
        if plan.delivery == Delivery::ForcedStream {
            self.edits.extend(take(&mut self.streaming));
        }
        if self.edits.is_empty() { body } else { take(&mut self.edits).apply(&body).into() }
    }

    fn read(
        &mut self,
        format: Format,
        body: &[u8],
        profile: &Profile,
        is_tenant: bool,
    ) -> Result<(), JsonError> {
        let document = Document::parse(body)?;
        let body = document.root().members()?;
        if !body.whole().is_object() {
            return Err(JsonError::Type { key: "body", expected: "a JSON object" });
        }
        self.model = body.text("model")?.as_deref().map(label);
        if profile.models.is_some() {
            self.models = Models::in_json(&body)?;
        }
        if profile.quota.tokens.is_some() {
            self.outlook = Outlook::read(&body, format == Format::Chat)?;
        }
        match format {
            Format::Responses => self.read_responses(&body, profile, is_tenant)?,
            Format::SocketMessage => {
                self.message_type = Some(socket_message_type(&body)?);
                self.read_responses(&body, profile, is_tenant)?;
                if let Some(id) = body.get("response_id")?.filter(|_| is_tenant) {
                    self.named
                        .objects
                        .insert(Object { kind: Kind::Response, id: plain_id(id, "response_id")? });
                }
            }
            Format::Chat => self.read_chat(&body, profile)?,
            Format::Container => self.tools.read_new_container(&body)?,
            Format::Batch => {
                self.batch_endpoint = Some(body.string("endpoint")?.unwrap_or_default())
            }
            Format::Ids | Format::Form(_) => {}
        }
        if is_tenant {
            self.named.collect(body.whole())?;
            let references = self.tools.references.iter().map(|id| (Kind::Container, id));
            let previous = self.previous_response.iter().map(|id| (Kind::Response, id));
            let conversation = self.conversation.iter().map(|id| (Kind::Conversation, id));
            let named = references.chain(previous).chain(conversation);
            self.named.objects.extend(named.map(|(kind, id)| Object { kind, id: id.clone() }));
        }
        Ok(())
    }

    fn read_responses(
        &mut self,
        body: &Members,
        profile: &Profile,
        is_tenant: bool,
    ) -> Result<(), JsonError> {
        self.is_stream = body.flag("stream")? == Some(true);
        self.is_background = body.flag("background")? == Some(true);
        self.is_unstored = body.flag("store")? == Some(false);
        let id = |key| {
            body.get(key)?.filter(|id| id.raw() != "\"\"").map(|id| plain_id(id, key)).transpose()
        };
        self.previous_response = id("previous_response_id")?;
        self.conversation = match body.child("conversation")?.get("id")? {
            Some(inner) => Some(plain_id(inner, "conversation")?),
            None => id("conversation")?,
        };
        for key in ["prompt", "agent_reference", "agent"] {
            self.has_unseen_tools |= body.get(key)?.is_some();
        }
        if let Some(tools) = body.get("tools")? {
            self.tools.read(tools)?;
            self.declare(tools, profile);
        }
        for list in [body.get("input")?, body.get("items")?].into_iter().flatten() {
            for item in list.items().chain(list.is_object().then_some(list)) {
                self.read_item(&item.members()?, profile, is_tenant)?;
            }
        }
        if self.tools.has_hosted_shell && !self.is_stream {
            self.streaming.set(body, "stream", "true");
        }
        Ok(())
    }

    fn read_item(
        &mut self,
        item: &Members,
        profile: &Profile,
        is_tenant: bool,
    ) -> Result<(), JsonError> {
        let kind = type_of(item)?;
        // `additional_tools`, `configuration_update` and `tool_search_output` today. An MCP server's list only describes its own.
        if let Some(tools) = item.get("tools")?.filter(|_| kind != "mcp_list_tools") {
            self.tools.read_in_item(tools)?;
            self.declare(tools, profile);
            self.declares_in_items = true;
        }
        if let Some(id) = item.get("id")?.filter(|_| is_tenant) {
            let is_reference =
                kind == "item_reference" || (kind.is_empty() && item.get("role")?.is_none());
            let object = || plain_id(id, "id").map(|id| Object { kind: Kind::Item, id });
            if is_reference {
                self.named.objects.insert(object()?);
            } else if !self.is_unstored || !is_whole(item) {
                self.named.mentions.extend(object());
            }
        }
        self.read_context(item);
        self.history.read_item(&kind, item, profile)
    }

    /// What a tool or the model has said doesn't count.
    fn read_context(&mut self, message: &Members) {
        if message
            .all("role")
            .any(|role| matches!(role.raw(), "\"user\"" | "\"developer\"" | "\"system\""))
        {
            self.shell = message.all("content").find_map(shell_in_context).or(self.shell);
        }
    }

    fn declare(&mut self, tools: Json, profile: &Profile) {
        let mut new = Declarations::default();
        new.add(Provenance::Request, tools);
        self.history.declare(new.clone(), profile);
        self.declarations.extend(new);
    }

    fn read_chat(&mut self, body: &Members, profile: &Profile) -> Result<(), JsonError> {
        self.is_unstored = true;
        for list in [body.get("tools")?, body.get("functions")?].into_iter().flatten() {
            self.declare(list, profile);
        }
        for message in body.items("messages")? {
            let message = message.members()?;
            self.read_context(&message);
            for (_, site) in Site::in_chat(&message)? {
                self.history.read_call(&site, profile);
            }
            match message.text("role")?.as_deref() {
                Some("tool") => self.history.read_output(
                    message.text("tool_call_id")?,
                    message.get("content")?,
                    false,
                    profile,
                )?,
                Some("function") => {
                    self.history.read_output(None, message.get("content")?, false, profile)?
                }
                Some("assistant") => self.history.saw_model_turn(),
                _ => {}
            }
        }
        Ok(())
    }
}

/// Azure's sockets have neither the lanes nor the audio buffers of OpenAI's.
fn socket_message_type(message: &Members) -> Result<String, JsonError> {
    let kind = message.text("type")?.unwrap_or_default();
    let (key, expected) = if kind.starts_with("content_part_buffer.") {
        (
            "type",
            "another than `content_part_buffer.*`, which is not supported: put the audio in `response.create`",
        )
    } else if !SOCKET_MESSAGES.contains(&&*kind) || message.get("response")?.is_some() {
        ("type", "response.create, .inject, .steer or .cancel, with the body's fields beside it")
    } else if message.get("stream_id")?.is_some() {
        ("stream_id", "left out, as multiplexing is not supported: open a socket for each lane")
    } else {
        return Ok(kind.into_owned());
    };
    Err(JsonError::Type { key, expected })
}

/// Whether an item brings its content along. Azure looks up any other by its id.
fn is_whole(item: &Members) -> bool {
    let signs = ["role", "call_id", "encrypted_content", "action", "result", "code", "tools"];
    signs.into_iter().any(|key| item.all(key).any(|value| !value.is_null()))
}
