//! Admission for a caller whose hosted shells run in the gateway's sandbox.
//!
//! A request that could start a shell in Azure's container is either rewritten here, or refused.

use std::sync::OnceLock;
use std::time::Duration;

use http::Method;

use super::survey::Survey;
use super::visit::{Transport, Visit};
use crate::exchange::{Hold, Job, Memo, RunJob, Target, Transcript};
use crate::filter::{Past, Plan};
use crate::joined::rewrite::{self, Replayed};
use crate::sandbox::{Container, Order, Sandbox, SandboxError, Status};
use crate::tools::{Network, ToolKind};
use crate::wire::{
    ApiError, Code, Collection, Endpoint, Json, JsonError, Members, label, plain_id, values_in,
};

/// A run keeps the request's tools as a tree, several times over.
const ECHOED_VALUE_BYTES: usize = 1 << 10;
/// Azure's own limit.
const MOST_FILE_IDS: usize = 50;

/// Adds the edits that `body` needs to the survey. Gives what the sandbox is to do, if anything.
pub async fn admit(
    visit: &Visit<'_>,
    method: &Method,
    survey: &mut Survey,
    plan: &mut Plan,
    body: &[u8],
    hold: &mut Hold,
) -> Result<Option<Job>, ApiError> {
    let sandbox = visit.trail.services.sandbox()?;
    let admission = Admission { visit, sandbox };
    if let Some(id) = visit.route.id_in(Collection::Containers) {
        return admission.about_container(id).await;
    }
    match visit.route.endpoint {
        Endpoint::Create(Collection::Containers) => {
            refuse_extras(survey)?;
            let body = Members::parse(body).map_err(invalid)?;
            let (order, file_ids) = (admission.order(&body)?, file_ids(&body)?);
            Ok(Some(Job::CreateContainer { order, file_ids }))
        }
        Endpoint::List(Collection::Containers) => Ok(Some(Job::ListContainers)),
        Endpoint::GetResponse | Endpoint::CancelResponse => admission.about_response(hold).await,
        Endpoint::GetItems if method == Method::DELETE => admission.about_response(hold).await,
        Endpoint::CreateResponse
        | Endpoint::ResponseSocket
        | Endpoint::Compact
        | Endpoint::CountTokens
            if !body.is_empty() =>
        {
            admission.create(survey, plan, &Members::parse(body).map_err(invalid)?, hold).await
        }
        _ if survey.tools.has_hosted_shell => {
            Err(unsupported("a hosted shell in a conversation's items"))
        }
        _ => Ok(None),
    }
}

struct Admission<'a> {
    visit: &'a Visit<'a>,
    sandbox: &'a Sandbox,
}

impl Admission<'_> {
    async fn about_container(&self, id: &str) -> Result<Option<Job>, ApiError> {
        match self.sandbox.find(self.visit.account, id).await {
            Err(SandboxError::Unknown(_)) if self.recall(Memo::AtAzure, id).await?.is_some() => {
                Ok(None)
            }
            found => Ok(Some(Job::AboutContainer(Box::new(found?)))),
        }
    }

    async fn about_response(&self, hold: &mut Hold) -> Result<Option<Job>, ApiError> {
        let transcript = self.transcript(self.visit.route.id_in(Collection::Responses)).await?;
        let job = transcript.map(|transcript| Job::AboutResponse(Box::new(transcript)));
        hold.grow(job.as_ref().map_or(0, Job::footprint))?;
        Ok(job)
    }

    async fn create(
        &self,
        survey: &mut Survey,
        plan: &mut Plan,
        body: &Members<'_>,
        hold: &mut Hold,
    ) -> Result<Option<Job>, ApiError> {
        if survey.has_unseen_tools {
            return Err(unsupported("a stored prompt or agent, which could bring a hosted shell"));
        }
        let latest_container = self.rewrite_history(survey, plan, body, hold).await?;
        if !survey.tools.has_hosted_shell {
            for id in &plan.references {
                if self.sandbox.find(self.visit.account, id).await.is_ok() {
                    return Err(unsupported("the code interpreter in one of its containers"));
                }
            }
            return Ok(None);
        }

        let environments = rewrite::hosted_shells(body, &mut survey.edits).map_err(invalid)?;
        let ([environment], [tool]) = (&environments[..], &survey.tools.uses[..]) else {
            return Err(unsupported(
                "a hosted shell outside `tools`, or beside another shell or the code interpreter",
            ));
        };
        refuse_extras(survey)?;
        if self.visit.transport != Transport::Http {
            return Err(unsupported("a hosted shell on a WebSocket"));
        } else if self.visit.route.endpoint != Endpoint::CreateResponse {
            return Ok(None);
        } else if survey.is_background {
            return Err(unsupported("a hosted shell in a background response"));
        }

        let target = match (&tool.kind, plan.references.first()) {
            (ToolKind::ContainerReference, Some(id)) => Target::Existing(self.usable(id).await?),
            (ToolKind::ContainerAuto, _) => self.automatic(environment, latest_container).await?,
            _ => return Err(unsupported("that type of environment")),
        };
        if let Target::Existing(container) = &target {
            survey.tools.creates.clear();
            plan.references = vec![container.id.clone()];
        }
        let tools = body.all("tools").chain(body.all("tool_choice"));
        let echoed_bytes =
            tools.map(|it| values_in(it.raw().as_bytes()) * ECHOED_VALUE_BYTES).sum();
        hold.grow(echoed_bytes)?;
        Ok(Some(Job::Run(Box::new(RunJob {
            target,
            file_ids: file_ids(environment)?,
            echoed: rewrite::echoed(body).map_err(invalid)?,
            echoed_bytes,
            is_stream: survey.is_stream,
            is_stored: !survey.is_unstored,
            container_id: OnceLock::new(),
            response_id: OnceLock::new(),
        }))))
    }

    /// Turns what earlier runs showed the client into what Azure knows. Gives the container that they last used.
    async fn rewrite_history(
        &self,
        survey: &mut Survey,
        plan: &Plan,
        body: &Members<'_>,
        hold: &mut Hold,
    ) -> Result<Option<String>, ApiError> {
        let replayed = Replayed::read(body, &mut survey.edits).map_err(invalid)?;
        for (span, id) in &replayed.references {
            let missing =
                || ApiError::new(Code::NotFound, format!("no item found with id '{}'", label(id)));
            let item = self.recall(Memo::Output, id).await?.filter(|item| !item.is_empty());
            let item = item.ok_or_else(missing)?;
            // Once as an edit, and once in the edited body.
            hold.grow(2 * item.len())?;
            survey.edits.replace(span.clone(), item);
        }
        let earlier =
            match (&plan.past, self.transcript(survey.previous_response.as_deref()).await?) {
                (_, Some(previous)) if previous.is_running() => {
                    return Err(ApiError::new(
                        Code::InvalidBody,
                        "the previous response is still running",
                    ));
                }
                (_, Some(previous)) => {
                    if let Some(last) = previous.turns.last() {
                        replayed
                            .continue_from(body, last, &previous.unsent, &mut survey.edits)
                            .map_err(invalid)?;
                    }
                    Some(previous.container_id)
                }
                (Past::Conversation(id), None) => self.recall(Memo::Container, id).await?,
                _ => match replayed.references.last() {
                    Some((_, id)) => self.recall(Memo::Container, id).await?,
                    None => None,
                },
            };
        Ok(replayed.container_id.or(earlier))
    }

    /// The model expects its files where it left them, so an automatic container is taken up again if it can be.
    async fn automatic(
        &self,
        environment: &Members<'_>,
        latest: Option<String>,
    ) -> Result<Target, ApiError> {
        let order = self.order(environment)?;
        let earlier = match latest {
            Some(id) => self.usable(&id).await.ok(),
            None => None,
        };
        let fits =
            |container: &Container| order.memory.is_none_or(|memory| memory == container.memory);
        Ok(match earlier.filter(fits) {
            Some(container) => Target::Existing(container),
            None => Target::New(order),
        })
    }

    async fn usable(&self, id: &str) -> Result<Container, SandboxError> {
        let container = self.sandbox.find(self.visit.account, id).await?;
        self.sandbox.check_usable(&container).map(|()| container)
    }

    fn order(&self, setting: &Members) -> Result<Order, ApiError> {
        let refuse = |cause: &str| Err(ApiError::new(Code::InvalidBody, cause));
        let memory =
            match setting.get("memory_limit").map_err(invalid)?.map(Json::text_or_raw).as_deref() {
                None => None,
                Some("1g") => Some(1 << 30),
                Some("4g") => Some(4 << 30),
                Some("16g") => Some(16 << 30),
                Some("64g") => Some(64 << 30),
                Some(_) => return refuse("`memory_limit` must be 1g, 4g, 16g or 64g"),
            };
        let most = self.sandbox.config.max_memory;
        if memory > Some(most.as_u64()) {
            return Err(unsupported(&format!("a `memory_limit` above {most}, its `max_memory`")));
        }
        let expiry = setting.child("expires_after").and_then(|expiry| expiry.get("minutes"));
        let idle = match expiry.map_err(invalid)?.map(|minutes| minutes.number().unwrap_or(0.0)) {
            Some(minutes) if minutes <= 0.0 => {
                return refuse("`expires_after.minutes` must be above 0");
            }
            minutes => minutes.map(|minutes| Duration::from_secs_f64(minutes.min(1e6) * 60.0)),
        };
        let name = setting.text("name").map_err(invalid)?.map(|name| label(&name).to_string());
        Ok(Order { name, memory, idle })
    }

    async fn transcript(&self, id: Option<&str>) -> Result<Option<Transcript>, ApiError> {
        let Some(id) = id else { return Ok(None) };
        let account = self.visit.account;
        let mut found =
            Transcript::find(&self.visit.trail.services.notes, &account.name, id).await?;
        // A run keeps its container alive, so one that has outlived it was cut off by a crash.
        if let Some(transcript) = found.as_mut().filter(|transcript| transcript.is_running()) {
            match self.sandbox.find(account, &transcript.container_id).await {
                Ok(container) if self.sandbox.status(&container) == Status::Running => {}
                Ok(_) | Err(SandboxError::Unknown(_)) => transcript.mark_lost(),
                Err(error) => return Err(error.into()),
            }
        }
        Ok(found)
    }

    async fn recall(&self, memo: Memo, id: &str) -> Result<Option<String>, ApiError> {
        Ok(memo.read(&self.visit.trail.services.notes, &self.visit.account.name, id).await?)
    }
}

fn refuse_extras(survey: &Survey) -> Result<(), ApiError> {
    let tools = &survey.tools.uses;
    if tools.iter().any(|tool| !tool.skills.is_empty()) {
        Err(unsupported("skills"))
    } else if tools.iter().any(|tool| !matches!(tool.network, None | Some(Network::Disabled))) {
        Err(unsupported("a `network_policy` other than `disabled`"))
    } else {
        Ok(())
    }
}

fn file_ids(setting: &Members) -> Result<Vec<String>, ApiError> {
    let ids = setting.items("file_ids").map_err(invalid)?.map(|id| plain_id(id, "file_ids"));
    let ids: Vec<_> = ids.collect::<Result<_, _>>().map_err(invalid)?;
    if ids.len() > MOST_FILE_IDS {
        return Err(ApiError::new(
            Code::InvalidBody,
            format!("`file_ids` has more than {MOST_FILE_IDS} ids"),
        ));
    }
    Ok(ids)
}

fn unsupported(what: &str) -> ApiError {
    let message =
        format!("hosted shells run in the gateway's sandbox, which doesn't support {what}");
    ApiError::new(Code::UnsupportedInSandbox, message)
}

fn invalid(error: JsonError) -> ApiError {
    ApiError::new(Code::InvalidBody, format!("the request body can't be inspected: {error}"))
}
