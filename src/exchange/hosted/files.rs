//! A container's files, in Azure's shapes.

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use data_encoding::HEXLOWER;
use futures_util::StreamExt;
use http::{HeaderValue, Method, Request, Response, header};
use http_body::Frame;
use ring::digest::{SHA256, digest};
use serde_json::{Value, json};
use tokio::io::AsyncRead;
use tokio_util::io::ReaderStream;

use super::page::page;
use super::reply::json_response;
use crate::exchange::body::{self, ReadError};
use crate::exchange::request::Exchange;
use crate::sandbox::{Container, File, Sandbox};
use crate::upstream::{Body, BoxError};
use crate::wire::{ApiError, Code, Endpoint, Members, is_plain_id, label};

/// The most that a listing takes as text, and what each of its files takes once that is read.
const LISTING_BYTES: usize = 8 << 20;
const LISTED_FILE_BYTES: usize = 2 << 10;

pub async fn answer(
    exchange: &Exchange,
    sandbox: &Sandbox,
    container: &Container,
    request: Request<Body>,
) -> Result<Response<Body>, ApiError> {
    let files = sandbox.files(container);
    if exchange.route.endpoint == Endpoint::AddContainerFile {
        let file = upload(exchange, sandbox, container, request).await?;
        let id = exchange.uploaded.get_or_init(|| id_of(container, &file));
        return Ok(json_response(&describe(container, &file, id, true)));
    }
    // Charged beforehand, so that it also bounds the listings that one account has running.
    let mut hold = exchange.hold();
    hold.resize(LISTING_BYTES)?;
    let all = files.list().await?;
    hold.resize(all.len() * LISTED_FILE_BYTES)?;
    let mut all = all.into_iter().map(|file| (id_of(container, &file), file));
    let view =
        |id: &String, file: &File| describe(container, file, id, container.uploads.contains(id));
    let Some(wanted) = &exchange.route.container_file else {
        let entries = all.map(|(id, file)| ((file.modified, file.path.clone()), view(&id, &file)));
        return Ok(json_response(&page(exchange, entries.collect()).await?));
    };
    let (id, file) = all.find(|(id, _)| id == wanted).ok_or_else(|| missing(wanted))?;

    if request.method() == Method::DELETE {
        files.delete(&file.path).await?;
        return Ok(json_response(
            &json!({"id": id, "object": "container.file.deleted", "deleted": true}),
        ));
    } else if exchange.route.endpoint != Endpoint::Download {
        return Ok(json_response(&view(&id, &file)));
    }
    let (size, content) = files.read(&file.path).await?;
    let download = Download { chunks: ReaderStream::with_capacity(content, 64 << 10), left: size };
    let mut response = Response::new(Body::new(download));
    let headers = response.headers_mut();
    headers.insert(header::CONTENT_LENGTH, size.into());
    headers.insert(header::CONTENT_TYPE, HeaderValue::from_static("application/octet-stream"));
    Ok(response)
}

/// Knows its own end, since a server reads no further than the length and the record says if all was sent.
struct Download<R> {
    chunks: ReaderStream<R>,
    left: u64,
}

impl<R: AsyncRead + Unpin> http_body::Body for Download<R> {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context,
    ) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        let Some(chunk) = ready!(self.chunks.poll_next_unpin(cx)?) else {
            return Poll::Ready((self.left > 0).then(|| Err("the file has shrunk".into())));
        };
        self.left -= chunk.len() as u64;
        Poll::Ready(Some(Ok(Frame::data(chunk))))
    }

    fn is_end_stream(&self) -> bool {
        self.left == 0
    }
}

/// Copies files that were uploaded to Azure's `/files`.
pub async fn copy_from_azure(
    exchange: &Exchange,
    sandbox: &Sandbox,
    container: &Container,
    file_ids: &[String],
) -> Result<Vec<File>, ApiError> {
    let mut copies: Vec<File> = Vec::new();
    for id in file_ids {
        let fetch = async |part| {
            let reply =
                exchange.ask_azure(Method::GET, &exchange.target_of("files", id, part)).await?;
            let cause =
                format!("the upstream answered {} for file '{}'", reply.status(), label(id));
            match reply.status().as_u16() {
                200 => Ok(reply.into_body()),
                404 => Err(missing(id)),
                401 => Err(ApiError::new(Code::InvalidCredential, cause)),
                400 | 403 => Err(ApiError::new(Code::InvalidBody, cause)),
                _ => Err(ApiError::new(Code::UpstreamFailed, cause)),
            }
        };
        let about = fetch("").await?;
        let name = Members::parse(&about).and_then(|about| about.string("filename")).ok().flatten();
        let mut name = base_name(name.as_deref().unwrap_or(id)).to_owned();
        if copies.iter().any(|copy| copy.path.ends_with(format!("/{name}").as_bytes())) {
            name = format!("{id}-{name}");
        }
        let file = write(sandbox, container, &name, &fetch("/content").await?).await?;
        sandbox.note_uploads(container, &[id.clone(), id_of(container, &file)]).await?;
        copies.push(file);
    }
    Ok(copies)
}

/// The body is a form with a `file` or a `file_id`, or JSON with a `file_id`.
async fn upload(
    exchange: &Exchange,
    sandbox: &Sandbox,
    container: &Container,
    request: Request<Body>,
) -> Result<File, ApiError> {
    let (head, mut body) = request.into_parts();
    let limit = exchange.config().limits.request_body;
    let mut hold = exchange.hold();
    let bytes =
        body::read(Bytes::new(), &mut body, limit.as_u64(), &mut hold).await.map_err(|error| {
            match error {
                ReadError::TooLarge => ApiError::new(
                    Code::TooLarge,
                    format!("the request body is larger than {limit}"),
                ),
                ReadError::OverBudget(error) => error,
                ReadError::Broken(error) => unreadable(error),
            }
        })?;
    let content_type = head.headers.get(header::CONTENT_TYPE).and_then(|value| value.to_str().ok());
    let mut file_id = None;
    match multer::parse_boundary(content_type.unwrap_or_default()) {
        Ok(boundary) => {
            let whole = futures_util::stream::iter([Ok::<_, std::convert::Infallible>(bytes)]);
            let mut form = multer::Multipart::new(whole, boundary);
            while let Some(field) = form.next_field().await.map_err(unreadable)? {
                match (field.name(), field.file_name().map(|name| base_name(name).to_owned())) {
                    (Some("file"), name) => {
                        let content = field.bytes().await.map_err(unreadable)?;
                        let file = write(
                            sandbox,
                            container,
                            name.as_deref().unwrap_or("upload"),
                            &content,
                        )
                        .await?;
                        sandbox.note_uploads(container, &[id_of(container, &file)]).await?;
                        return Ok(file);
                    }
                    (Some("file_id"), _) => file_id = Some(field.text().await.map_err(unreadable)?),
                    _ => {}
                }
            }
        }
        Err(_) => {
            file_id = Members::parse(&bytes)
                .and_then(|body| body.string("file_id"))
                .map_err(unreadable)?
        }
    }
    let file_ids = Vec::from_iter(file_id.filter(|id| is_plain_id(id)));
    let copy = copy_from_azure(exchange, sandbox, container, &file_ids).await?.pop();
    copy.ok_or_else(|| unreadable("it has no `file` or `file_id`"))
}

async fn write(
    sandbox: &Sandbox,
    container: &Container,
    name: &str,
    content: &[u8],
) -> Result<File, ApiError> {
    let path = sandbox.files(container).write(name, content).await?;
    Ok(File { path, bytes: content.len() as u64, modified: jiff::Timestamp::now().as_second() })
}

fn base_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}

/// The same for as long as the path is, on any replica.
fn id_of(container: &Container, file: &File) -> String {
    let digest = digest(&SHA256, &[container.id.as_bytes(), &file.path].concat());
    format!("cfile_{}", HEXLOWER.encode(&digest.as_ref()[..16]))
}

fn describe(container: &Container, file: &File, id: &str, is_upload: bool) -> Value {
    json!({
        "id": id,
        "object": "container.file",
        "container_id": container.id,
        "path": String::from_utf8_lossy(&file.path),
        "bytes": file.bytes,
        "created_at": file.modified,
        "source": if is_upload { "user" } else { "assistant" },
    })
}

fn missing(id: &str) -> ApiError {
    ApiError::new(Code::NotFound, format!("no file found with id '{}'", label(id)))
}

fn unreadable(cause: impl std::fmt::Display) -> ApiError {
    ApiError::new(Code::InvalidBody, format!("the upload can't be read: {cause}"))
}
