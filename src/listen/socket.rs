//! A client's connection, as hyper sees it. After an upgrade it still holds its slot and its write timeout.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, ReadBuf};
use tokio::time::{Sleep, timeout};

use super::activity::Activity;
use super::admission::Slot;
use super::refusal;
use crate::upstream::write_piece;

/// hyper doubles its read buffer whenever a read fills it, and an open stream keeps that buffer.
/// Reads just short of its first size keep it at that, while a long head can still grow it.
const MAX_READ: usize = 8 * 1024 - 1;
const CLOSING_SILENCE: Duration = Duration::from_secs(2);
const H2_PREFACE_START: &[u8; 4] = b"PRI ";

pub trait Io: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Io for T {}

pub struct Socket {
    io: Box<dyn Io>,
    pub is_h2: bool,
    /// Read to tell the protocol, and not yet passed on.
    first_bytes: Bytes,
    activity: Arc<Activity>,
    write_timeout: Duration,
    /// Exists only while a write is blocked.
    stall: Option<Pin<Box<Sleep>>>,
    /// What to say before closing, in place of what hyper wrote.
    farewell: Option<String>,
    _slot: Slot,
}

impl Socket {
    /// Waits for the first bytes, which tell h2 from HTTP/1.1.
    pub async fn new(
        mut io: Box<dyn Io>,
        activity: Arc<Activity>,
        write_timeout: Duration,
        _slot: Slot,
    ) -> io::Result<Self> {
        let mut first = [0; H2_PREFACE_START.len()];
        io.read_exact(&mut first).await?;
        let (is_h2, first_bytes) = (&first == H2_PREFACE_START, Bytes::copy_from_slice(&first));
        Ok(Self {
            io,
            is_h2,
            first_bytes,
            activity,
            write_timeout,
            stall: None,
            farewell: None,
            _slot,
        })
    }

    /// Discards what the client is still sending, for up to `limit`. After an early 401 or 413 the request's body is
    /// unread, and closing then would reset the connection before the client has read why.
    pub async fn close_gently(mut self, limit: Duration) {
        let discard = async {
            let _ = self.io.write_all(self.farewell.unwrap_or_default().as_bytes()).await;
            let _ = self.io.shutdown().await;
            let mut unread = Vec::with_capacity(MAX_READ);
            while let Ok(Ok(1..)) = timeout(CLOSING_SILENCE, self.io.read_buf(&mut unread)).await {
                unread.clear();
            }
        };
        let _ = timeout(limit, discard).await;
    }

    fn in_time<T>(
        &mut self,
        cx: &mut Context<'_>,
        write: impl FnOnce(Pin<&mut dyn Io>, &mut Context<'_>) -> Poll<io::Result<T>>,
    ) -> Poll<io::Result<T>> {
        let written = write(Pin::new(&mut *self.io), cx);
        if written.is_ready() {
            if self.stall.take().is_some() {
                self.activity.set_write_blocked(false);
            }
            return written;
        }
        let stall = self.stall.get_or_insert_with(|| {
            self.activity.set_write_blocked(true);
            Box::pin(tokio::time::sleep(self.write_timeout))
        });
        ready!(stall.as_mut().poll(cx));
        Poll::Ready(Err(io::Error::new(io::ErrorKind::TimedOut, "the client stopped reading")))
    }
}

impl AsyncRead for Socket {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let before = buffer.filled().len();
        let replayed = self.first_bytes.len().min(buffer.remaining());
        buffer.put_slice(&self.first_bytes[..replayed]);
        if replayed > 0 {
            self.first_bytes = Bytes::copy_from_slice(&self.first_bytes[replayed..]);
        }
        // The rest comes in the same read: hyper would grow its buffer for a second one.
        let limit = if self.is_h2 { u64::MAX } else { (MAX_READ - replayed) as u64 };
        let read = Pin::new(&mut (&mut self.io).take(limit)).poll_read(cx, buffer);
        if buffer.filled().len() == before {
            if read.is_ready() && buffer.remaining() > 0 {
                self.activity.reached_end_of_input();
            }
            return read;
        }
        if !self.is_h2 {
            self.activity.received();
        }
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Socket {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        if refusal::is_bare_head_too_large(bytes)
            && self.activity.quiet().is_some_and(|it| it.head_since.is_some())
        {
            self.farewell = Some(refusal::head_too_large());
            return Poll::Ready(Ok(bytes.len()));
        }
        self.in_time(cx, |io, cx| io.poll_write(cx, bytes))
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[io::IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        write_piece(cx, slices, |cx, piece| match piece {
            Some(bytes) => self.poll_write(cx, bytes),
            None => self.in_time(cx, |io, cx| io.poll_write_vectored(cx, slices)),
        })
    }

    fn is_write_vectored(&self) -> bool {
        self.io.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.in_time(cx, |io, cx| io.poll_flush(cx))
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        if self.farewell.is_some() {
            return Poll::Ready(Ok(()));
        }
        self.in_time(cx, |io, cx| io.poll_shutdown(cx))
    }
}
