//! Reading bodies within limits of size, memory and time.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use async_compression::tokio::bufread::{GzipDecoder, ZlibDecoder, ZstdDecoder};
use async_compression::zstd::DParameter;
use bytes::Bytes;
use futures_util::TryStreamExt;
use http::response::Parts;
use http::{HeaderMap, Response, StatusCode, header};
use http_body::{Frame, SizeHint};
use http_body_util::{BodyExt, StreamBody};
use tokio::io::AsyncRead;
use tokio::time::{Instant, Sleep};
use tokio_util::io::{ReaderStream, StreamReader};

use super::budget::Hold;
use crate::heavy::{self, Line};
use crate::upstream::{Body, BoxError, full};
use crate::wire::{ApiError, headers};

/// 8 MiB, the most that HTTP's zstd coding may use. The decoder allocates what a frame asks for.
const ZSTD_WINDOW_LOG: u32 = 23;

#[derive(Debug, thiserror::Error)]
#[error("its content-encoding `{0}` isn't gzip, deflate or zstd")]
pub struct UnknownEncoding(String);

#[derive(Debug, thiserror::Error)]
#[error("nothing came for {}", humantime::format_duration(*.0))]
pub struct TimedOut(pub Duration);

pub enum ReadError {
    TooLarge,
    OverBudget(ApiError),
    Broken(BoxError),
}

/// A body, owned or borrowed.
pub trait Source: http_body::Body<Data = Bytes, Error = BoxError> + Unpin + Send {}

impl<B: http_body::Body<Data = Bytes, Error = BoxError> + Unpin + Send> Source for B {}

fn codings(headers: &HeaderMap) -> impl Iterator<Item = &str> {
    headers::tokens(headers, header::CONTENT_ENCODING)
        .filter(|coding| !coding.eq_ignore_ascii_case("identity"))
}

pub fn is_encoded(headers: &HeaderMap) -> bool {
    codings(headers).next().is_some()
}

/// Undoes the body's content encoding, if it has one.
pub fn decode(headers: &mut HeaderMap, body: &mut Body) -> Result<(), UnknownEncoding> {
    if is_encoded(headers) {
        *body = Body::new(decoded(headers, std::mem::take(body))?);
    }
    Ok(())
}

/// What an encoded body stands for. The headers are made to say so.
pub fn decoded<'a, B: Source + 'a>(
    headers: &mut HeaderMap,
    body: B,
) -> Result<impl Source + use<'a, B>, UnknownEncoding> {
    let coding = codings(headers).collect::<Vec<_>>().join(", ").to_lowercase();
    let encoded = StreamReader::new(body.into_data_stream().map_err(io::Error::other));
    let decoded: Pin<Box<dyn AsyncRead + Send + 'a>> = match coding.as_str() {
        "gzip" | "x-gzip" => {
            let mut decoder = GzipDecoder::new(encoded);
            decoder.multiple_members(true);
            Box::pin(decoder)
        }
        "deflate" => Box::pin(ZlibDecoder::new(encoded)),
        "zstd" => {
            let window = DParameter::window_log_max(ZSTD_WINDOW_LOG);
            let mut decoder = ZstdDecoder::with_params(encoded, &[window]);
            decoder.multiple_members(true);
            Box::pin(decoder)
        }
        other => return Err(UnknownEncoding(other.chars().take(40).collect())),
    };
    let frames = ReaderStream::new(decoded).map_ok(Frame::data).map_err(BoxError::from);
    headers.remove(header::CONTENT_ENCODING);
    headers.remove(header::CONTENT_LENGTH);
    Ok(StreamBody::new(frames))
}

/// Has all but the start of a body decoded in the account's turns, since a small one can stand for a great deal.
pub fn in_turns<B: Source>(mut decoded: B, account: &str) -> impl Source + use<'_, B> {
    let (mut line, mut length) = (Line::default(), 0);
    let pieces = futures_util::stream::poll_fn(move |cx| {
        let piece = match length <= heavy::QUICK_BYTES {
            true => poll_chunk(&mut decoded, cx),
            false => ready!(line.poll_turn(cx, account)).run(|| poll_piece(&mut decoded, cx)),
        };
        piece.map_ok(|piece| {
            length += piece.len();
            Frame::data(piece)
        })
    });
    StreamBody::new(pieces)
}

/// Joins the chunks that are ready, up to what one turn is for.
fn poll_piece(body: &mut impl Source, cx: &mut Context) -> Poll<Option<Result<Bytes, BoxError>>> {
    let mut piece = Vec::new();
    while piece.len() < 4 * heavy::QUICK_BYTES {
        match poll_chunk(body, cx) {
            Poll::Ready(Some(Ok(chunk))) => piece.extend_from_slice(&chunk),
            Poll::Ready(None) | Poll::Pending if !piece.is_empty() => break,
            other => return other,
        }
    }
    Poll::Ready(Some(Ok(piece.into())))
}

/// The next piece of a body, past any trailers.
pub fn poll_chunk(
    body: &mut impl Source,
    cx: &mut Context,
) -> Poll<Option<Result<Bytes, BoxError>>> {
    loop {
        match ready!(Pin::new(&mut *body).poll_frame(cx)?).map(Frame::into_data) {
            Some(Ok(chunk)) => return Poll::Ready(Some(Ok(chunk))),
            Some(Err(_trailers)) => {}
            None => return Poll::Ready(None),
        }
    }
}

pub async fn chunk(body: &mut impl Source) -> Result<Option<Bytes>, BoxError> {
    std::future::poll_fn(|cx| poll_chunk(body, cx)).await.transpose()
}

/// Reads the rest of a body that began with `start`.
pub async fn read(
    mut start: Bytes,
    body: &mut impl Source,
    limit: u64,
    hold: &mut Hold,
) -> Result<Bytes, ReadError> {
    let mut whole = Vec::new();
    loop {
        let length = start.len() + whole.len();
        if body.size_hint().lower().saturating_add(length as u64) > limit {
            return Err(ReadError::TooLarge);
        }
        hold.resize(length).map_err(ReadError::OverBudget)?;
        match chunk(body).await.map_err(ReadError::Broken)? {
            // A body that comes in one piece isn't copied.
            Some(chunk) if length == 0 => start = chunk,
            Some(chunk) => {
                if whole.is_empty() {
                    let expected = body.size_hint().lower().min(1 << 20) as usize;
                    whole.reserve(length + chunk.len() + expected);
                    whole.extend_from_slice(&std::mem::take(&mut start));
                }
                if whole.capacity() - whole.len() < chunk.len() {
                    heavy::work(hold.account(), whole.len(), || whole.reserve(chunk.len())).await;
                }
                whole.extend_from_slice(&chunk);
            }
            None if whole.is_empty() => return Ok(start),
            None => return Ok(whole.into()),
        }
        // A decoder or a fast sender needn't wait for anything, and new memory is slow to write to.
        if whole.len() / heavy::QUICK_BYTES > length / heavy::QUICK_BYTES {
            tokio::task::yield_now().await;
        }
        tokio::task::coop::consume_budget().await;
    }
}

/// A reply whose body is all in memory.
pub fn with_body(mut head: Parts, bytes: Bytes) -> Response<Body> {
    if head.status != StatusCode::NO_CONTENT {
        head.headers.insert(header::CONTENT_LENGTH, bytes.len().into());
    }
    Response::from_parts(head, full(bytes))
}

/// Tells when nothing has happened for a while. Its timer is only moved when it fires, not on every event.
pub struct Silence {
    limit: Duration,
    since: Option<Instant>,
    timer: Option<Pin<Box<Sleep>>>,
}

impl Silence {
    pub fn new(limit: Duration) -> Self {
        Self { limit, since: None, timer: None }
    }

    pub fn interrupt(&mut self) {
        self.since = None;
    }

    pub fn poll_elapsed(&mut self, cx: &mut Context) -> Poll<()> {
        let Some(deadline) = self.since.get_or_insert_with(Instant::now).checked_add(self.limit)
        else {
            return Poll::Pending;
        };
        let timer = self.timer.get_or_insert_with(|| Box::pin(tokio::time::sleep_until(deadline)));
        loop {
            ready!(timer.as_mut().poll(cx));
            if timer.deadline() >= deadline {
                self.since = None;
                return Poll::Ready(());
            }
            timer.as_mut().reset(deadline);
        }
    }
}

/// Called with the bytes that passed, and whether they were all.
pub type OnEnd = Box<dyn FnOnce(u64, bool) + Send>;

/// A body that fails after a silence, and reports how it ended.
pub struct Watched<B: http_body::Body> {
    body: B,
    silence: Silence,
    bytes: u64,
    ended: bool,
    on_end: Option<OnEnd>,
}

impl<B> Watched<B>
where
    B: http_body::Body<Data = Bytes, Error: Into<BoxError>> + Unpin + Send + 'static,
{
    pub fn boxed(body: B, patience: Duration, on_end: Option<OnEnd>) -> Body {
        Body::new(Self { body, silence: Silence::new(patience), bytes: 0, ended: false, on_end })
    }
}

impl<B: http_body::Body<Data = Bytes, Error: Into<BoxError>> + Unpin> http_body::Body
    for Watched<B>
{
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context,
    ) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        let Poll::Ready(frame) = Pin::new(&mut self.body).poll_frame(cx) else {
            ready!(self.silence.poll_elapsed(cx));
            return Poll::Ready(Some(Err(TimedOut(self.silence.limit).into())));
        };
        self.silence.interrupt();
        match &frame {
            Some(Ok(frame)) => self.bytes += frame.data_ref().map_or(0, Bytes::len) as u64,
            Some(Err(_)) => {}
            None => self.ended = true,
        }
        Poll::Ready(frame.map(|frame| frame.map_err(Into::into)))
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

impl<B: http_body::Body> Drop for Watched<B> {
    fn drop(&mut self) {
        if let Some(on_end) = self.on_end.take() {
            on_end(self.bytes, self.ended || self.body.is_end_stream());
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;
    use std::sync::atomic::{AtomicUsize, Ordering};

    use super::*;
    use crate::config::Limits;

    #[tokio::test]
    async fn a_body_that_is_always_ready_is_read_in_short_turns() {
        const CHUNK: usize = 16 << 10;
        let taken = AtomicUsize::new(0);
        let frame = |_| {
            taken.fetch_add(CHUNK, Ordering::Relaxed);
            Ok(Frame::data(Bytes::from_static(&[7; CHUNK])))
        };
        let mut body = StreamBody::new(futures_util::stream::iter((0..200).map(frame)));
        let mut hold = Hold::new(&Arc::default(), &"a".into(), &Limits::default());
        let mut reading = std::pin::pin!(read(Bytes::new(), &mut body, u64::MAX, &mut hold));
        let whole = std::future::poll_fn(|cx| {
            let polled = reading.as_mut().poll(cx);
            assert!(taken.swap(0, Ordering::Relaxed) <= heavy::QUICK_BYTES);
            polled
        });
        assert_eq!(whole.await.ok().unwrap().len(), 200 * CHUNK);
    }
}
