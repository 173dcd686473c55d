//! Keeps heavy work off the threads that serve streams, and makes the account that causes it wait for it.
//!
//! Each function takes the bytes that its work is linear in, and costs one comparison while they are few.

use std::hash::{BuildHasher, RandomState};
use std::num::NonZeroUsize;
use std::sync::{Arc, LazyLock};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use tokio::runtime::{Handle, RuntimeFlavor};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};

/// One pass over this much text takes about a millisecond.
pub const QUICK_BYTES: usize = 256 << 10;
/// Stands for the bytes of work that is heavy whatever its size.
pub const ALWAYS: usize = usize::MAX;
/// Accounts are told apart by a hash, so that there is nothing to forget of them.
const SHARES: usize = 1024;
/// A turn that isn't taken up in this time goes to the next in line.
const OFFER: Duration = Duration::from_millis(50);

/// For computing. One account gets half, so another's work needn't queue behind its own.
static THREADS: LazyLock<Turns> = LazyLock::new(|| {
    let threads = cores().div_ceil(2).max(2);
    Turns::new(threads, threads / 2)
});
/// For work that also waits, as for the store.
static TASKS: LazyLock<Turns> = LazyLock::new(|| {
    let share = (cores() / 2).clamp(4, 16);
    Turns::new(8 * share, share)
});

fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, NonZeroUsize::get)
}

/// Runs `work`, and if it is heavy, in the account's turn.
pub async fn work<T>(account: &str, bytes: usize, work: impl FnOnce() -> T) -> T {
    if bytes <= QUICK_BYTES { work() } else { THREADS.wait(account).await.run(work) }
}

/// Runs a future that does heavy work between its waits. An account has only a few at once, so one mustn't wait for
/// another, or for a person.
pub async fn task<F: Future + Unpin>(account: &str, bytes: usize, future: F) -> F::Output {
    let _turn = if bytes <= QUICK_BYTES { None } else { Some(TASKS.wait(account).await) };
    aside(bytes, future).await
}

/// Like [`task`] but without a turn, for a future whose heaviest steps take their own.
pub fn aside<F: Future + Unpin>(bytes: usize, mut future: F) -> impl Future<Output = F::Output> {
    std::future::poll_fn(move |cx| in_place(bytes, || future.poll_unpin(cx)))
}

/// Like [`work`] but without a turn, for a pass that is about as quick as a copy.
pub fn in_place<T>(bytes: usize, work: impl FnOnce() -> T) -> T {
    let can_hand_over = |runtime: Handle| runtime.runtime_flavor() == RuntimeFlavor::MultiThread;
    match bytes > QUICK_BYTES && Handle::try_current().is_ok_and(can_hand_over) {
        true => tokio::task::block_in_place(|| {
            // The thread that takes over may be waiting for this very core.
            std::thread::yield_now();
            work()
        }),
        false => work(),
    }
}

/// Gets turns at computing for code that polls.
#[derive(Default)]
pub struct Line(Option<BoxFuture<'static, Turn>>);

impl Line {
    pub fn poll_turn(&mut self, cx: &mut Context, account: &str) -> Poll<Turn> {
        let turn = ready!(self.0.get_or_insert_with(|| THREADS.wait(account)).poll_unpin(cx));
        self.0 = None;
        Poll::Ready(turn)
    }
}

pub struct Turn {
    _own: OwnedSemaphorePermit,
    _among_all: OwnedSemaphorePermit,
}

impl Turn {
    /// Another thread serves the streams meanwhile.
    pub fn run<T>(self, work: impl FnOnce() -> T) -> T {
        in_place(ALWAYS, work)
    }
}

struct Turns {
    all: Arc<Semaphore>,
    shares: Vec<Arc<Semaphore>>,
    hasher: RandomState,
}

impl Turns {
    fn new(all: usize, share: usize) -> Self {
        Self {
            all: Arc::new(Semaphore::new(all)),
            shares: (0..SHARES).map(|_| Arc::new(Semaphore::new(share))).collect(),
            hasher: RandomState::new(),
        }
    }

    fn of(&self, account: &str) -> Share {
        let own = self.shares[self.hasher.hash_one(account) as usize % SHARES].clone();
        Share { own, all: self.all.clone() }
    }

    /// A task stands in line for the future. Whether that is polled can depend on a client, which could otherwise
    /// keep a turn from everyone by not reading.
    fn wait(&self, account: &str) -> BoxFuture<'static, Turn> {
        let share = self.of(account);
        Box::pin(async move {
            loop {
                if let Some(turn) = share.try_take() {
                    return turn;
                }
                let (offer, offered) = oneshot::channel();
                tokio::spawn(share.clone().offer(offer));
                if let Some(turn) = offered.await.ok().and_then(|turn| turn.lock().take()) {
                    return turn;
                }
            }
        })
    }
}

#[derive(Clone)]
struct Share {
    own: Arc<Semaphore>,
    all: Arc<Semaphore>,
}

impl Share {
    fn try_take(&self) -> Option<Turn> {
        Some(Turn {
            _own: self.own.clone().try_acquire_owned().ok()?,
            _among_all: self.all.clone().try_acquire_owned().ok()?,
        })
    }

    async fn offer(self, to: oneshot::Sender<Arc<Mutex<Option<Turn>>>>) -> Option<()> {
        let turn = Turn {
            _own: self.own.acquire_owned().await.ok()?,
            _among_all: self.all.acquire_owned().await.ok()?,
        };
        let turn = Arc::new(Mutex::new(Some(turn)));
        let lapsing = Arc::downgrade(&turn);
        to.send(turn).ok()?;
        tokio::time::sleep(OFFER).await;
        lapsing.upgrade()?.lock().take().map(drop)
    }
}

#[cfg(test)]
mod tests {
    use futures_util::poll;

    use super::*;

    #[tokio::test(flavor = "multi_thread", worker_threads = 1)]
    async fn other_tasks_run_during_long_work_in_place() {
        let (send, receive) = std::sync::mpsc::channel();
        let long = tokio::spawn(async move {
            tokio::spawn(async move { send.send(7) });
            in_place(QUICK_BYTES + 1, || receive.recv_timeout(Duration::from_secs(10)))
        });
        assert_eq!(long.await.unwrap(), Ok(7));
    }

    #[tokio::test]
    async fn an_account_waits_behind_itself_and_another_does_not() {
        let turns = Turns::new(2, 1);
        let mut names = (0..).map(|number: u32| number.to_string());
        let other = names.find(|it| !Arc::ptr_eq(&turns.of(it).own, &turns.of("greedy").own));
        let first = turns.wait("greedy").await;
        let mut second = turns.wait("greedy");
        assert!(poll!(&mut second).is_pending());
        assert!(poll!(turns.wait(&other.unwrap())).is_ready());
        drop(first);
        second.await;
    }

    #[tokio::test]
    async fn a_waiter_that_is_not_polled_loses_its_turn_and_gets_a_later_one() {
        let turns = Turns::new(1, 1);
        let (first, mut stalled) = (turns.wait("a").await, turns.wait("a"));
        assert!(poll!(&mut stalled).is_pending());
        tokio::task::yield_now().await;
        drop(first);
        // The task that stands in line takes the turn, and offers it.
        tokio::task::yield_now().await;
        assert!(turns.of("b").try_take().is_none());
        let next = tokio::time::timeout(Duration::from_secs(10), turns.wait("b")).await.unwrap();
        assert!(poll!(&mut stalled).is_pending());
        drop(next);
        stalled.await;
    }
}
