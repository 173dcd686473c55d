//! The body of a server's reply.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::Bytes;
use http_body::{Body, Frame, SizeHint};

use super::http1::Connection;
use super::pool::Pool;

/// Dropping it before its end closes the HTTP/1.1 connection, or resets the h2 stream.
pub struct Incoming {
    body: hyper::body::Incoming,
    /// The HTTP/1.1 connection, until all of the body has been read from it.
    source: Option<(Box<Connection>, Arc<Pool>)>,
}

impl Incoming {
    pub(super) fn new(
        body: hyper::body::Incoming,
        source: Option<(Box<Connection>, Arc<Pool>)>,
    ) -> Self {
        let mut incoming = Self { body, source };
        incoming.give_back_if_idle();
        incoming
    }

    fn give_back_if_idle(&mut self) {
        if let Some((connection, pool)) = self.source.take_if(|(it, _)| it.is_idle()) {
            pool.give_back(connection);
        }
    }
}

impl Body for Incoming {
    type Data = Bytes;
    type Error = hyper::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context,
    ) -> Poll<Option<hyper::Result<Frame<Bytes>>>> {
        let Self { body, source } = &mut *self;
        let Some((connection, _)) = source else { return Pin::new(body).poll_frame(cx) };
        let frame = connection.poll_for(cx, |cx| Pin::new(body).poll_frame(cx));
        if frame.is_ready() {
            self.give_back_if_idle();
        }
        frame
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

/// A reader may stop at the last event, when only the body's end is left on the connection.
impl Drop for Incoming {
    fn drop(&mut self) {
        if let Some((connection, _)) = &mut self.source {
            connection.drive();
            self.give_back_if_idle();
        }
    }
}

impl std::fmt::Debug for Incoming {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.body.fmt(f)
    }
}
