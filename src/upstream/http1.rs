//! An HTTP/1.1 connection that is driven by whoever waits for its reply.
//!
//! A task of its own would cost two switches between tasks for every piece of a reply. Without one, dropping the
//! connection also closes it at once, even while a write is blocked.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, Wake, Waker};

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use futures_util::task::AtomicWaker;
use hyper::client::conn::http1::{Builder, SendRequest};

use super::Body;
use super::stream::Stream;

/// Bounds what an open stream keeps of its read buffer, and with it a reply's head.
const READ_BUFFER: usize = 16 * 1024;

pub struct Connection {
    pub sender: SendRequest<Body>,
    /// Does the reading and writing. Absent once the connection has ended.
    driver: Option<BoxFuture<'static, hyper::Result<()>>>,
    alarm: Arc<Alarm>,
    waker: Waker,
}

/// What the driver wakes. Its user is woken in turn only while it waits, and not for what it has caused itself.
struct Alarm {
    has_rung: AtomicBool,
    user: AtomicWaker,
}

impl Wake for Alarm {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        self.has_rung.store(true, Ordering::Release);
        self.user.wake();
    }
}

impl Connection {
    pub async fn open(stream: Stream) -> hyper::Result<Self> {
        let (sender, driver) = Builder::new().max_buf_size(READ_BUFFER).handshake(stream).await?;
        let alarm = Arc::new(Alarm { has_rung: true.into(), user: AtomicWaker::new() });
        let (driver, waker) = (Some(driver.with_upgrades().boxed()), alarm.clone().into());
        Ok(Self { sender, driver, alarm, waker })
    }

    /// Whether the last reply has been read to its end, and the server has said nothing since.
    pub fn is_idle(&self) -> bool {
        self.driver.is_some() && self.sender.is_ready()
    }

    /// Does what the socket is ready for. hyper gives any error to the request or the body that it concerns.
    pub fn drive(&mut self) {
        if self.alarm.has_rung.swap(false, Ordering::Acquire) {
            let mut cx = Context::from_waker(&self.waker);
            self.driver.take_if(|driver| driver.poll_unpin(&mut cx).is_ready());
        }
    }

    /// Polls for a reply, or a piece of one, that comes on this connection.
    pub fn poll_for<T>(
        &mut self,
        cx: &mut Context,
        poll: impl FnOnce(&mut Context) -> Poll<T>,
    ) -> Poll<T> {
        self.alarm.user.take();
        self.drive();
        let polled = poll(&mut Context::from_waker(&self.waker));
        if polled.is_pending() {
            self.alarm.user.register(cx.waker());
            if self.alarm.has_rung.load(Ordering::Acquire) {
                cx.waker().wake_by_ref();
            }
        }
        polled
    }
}
