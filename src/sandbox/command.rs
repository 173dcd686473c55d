//! One command in a container, from its start until it has ended or is known to be killed.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future;
use memchr::memmem;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};
use tokio::time::{sleep, timeout};
use tokio_util::task::TaskTracker;

use super::engine::{Engine, EngineError, Shell};
use super::script::Script;
use crate::identity::random_hex;

/// How long each way of killing a command gets before a harsher one is tried.
const GRACE: Duration = Duration::from_secs(10);
/// The exit code that a shell reports for SIGKILL.
const KILLED: u8 = 137;
pub(super) const READ_BYTES: usize = 64 << 10;
/// After output that is dropped, so that a flood waits for the gateway and doesn't take a core of it.
const FLOOD_PAUSE: Duration = Duration::from_millis(1);

#[derive(Debug, Clone)]
pub struct Command {
    pub text: String,
    pub timeout: Duration,
    /// Bytes that are passed on from each output. The rest is dropped.
    pub output: usize,
    pub processes: u32,
    /// Bytes for each process.
    pub memory: u64,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Progress {
    Stdout(Vec<u8>),
    Stderr(Vec<u8>),
    /// The last message.
    Ended(Result<Ending, EngineError>),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    Exit(u8),
    Timeout,
}

impl Command {
    /// Dropping the receiver kills the command. Its time runs whether or not anyone reads.
    pub fn start(
        self,
        engine: Arc<dyn Engine>,
        instance: String,
        tasks: &TaskTracker,
    ) -> UnboundedReceiver<Progress> {
        let (progress, receiver) = mpsc::unbounded_channel();
        tasks.spawn(async move {
            let ending = self.run(&*engine, &instance, &progress).await;
            let _ = progress.send(Progress::Ended(ending));
        });
        receiver
    }

    async fn run(
        &self,
        engine: &dyn Engine,
        instance: &str,
        progress: &UnboundedSender<Progress>,
    ) -> Result<Ending, EngineError> {
        if self.text.contains('\0') {
            // Without it, the command would be another than the one that was judged.
            let _ = progress.send(Progress::Stderr(b"bash: a command can't hold a NUL\n".into()));
            return Ok(Ending::Exit(126));
        }
        let mut shell = engine.shell(instance).await?;
        let mark = format!("\u{1e}{}", random_hex::<16>());
        let script = Script::new()
            .with("command", &self.text)
            .with("mark", &mark)
            .with("processes", self.processes.to_string())
            .with("kilobytes", (self.memory / 1024).to_string());
        tokio::select! {
            biased;
            () = progress.closed() => return Ok(Ending::Exit(KILLED)),
            sent = timeout(GRACE, script.run(include_str!("command.sh"), &mut shell)) => {
                sent.map_err(|_| EngineError::Failed("the shell took no command".into()))??;
            }
        }

        let Shell { mut stdin, stdout, stderr } = shell;
        let mut exit_code =
            pin!(relay_both(stdout, stderr, mark.as_bytes(), self.output, progress));
        let (ending, is_over) = tokio::select! {
            code = &mut exit_code => (Ending::Exit(code.unwrap_or(KILLED)), code.is_some()),
            _ = timeout(self.timeout, progress.closed()) => {
                let killed = timeout(GRACE, async {
                    let _ = stdin.write_all(b"\n").await;
                    let _ = stdin.flush().await;
                    exit_code.await
                });
                (Ending::Timeout, matches!(killed.await, Ok(Some(_))))
            }
        };
        if !is_over && !matches!(timeout(GRACE, kill_all(engine, instance)).await, Ok(Ok(()))) {
            engine.remove(instance).await?;
            return Err(EngineError::Gone);
        }
        Ok(ending)
    }
}

/// For a command that got rid of the script that watched it. The container keeps its files.
async fn kill_all(engine: &dyn Engine, instance: &str) -> Result<(), EngineError> {
    let mut shell = engine.shell(instance).await?;
    Script::new().run("kill -KILL -1; echo", &mut shell).await?;
    shell.stdout.read_u8().await?;
    Ok(())
}

/// Gives the exit code once both outputs have ended.
async fn relay_both<R: AsyncRead + Unpin>(
    stdout: R,
    stderr: R,
    mark: &[u8],
    room: usize,
    progress: &UnboundedSender<Progress>,
) -> Option<u8> {
    let relay =
        async |mut from: R, label| (relay(&mut from, mark, room, label, progress).await, from);
    let (stdout, stderr) =
        (pin!(relay(stdout, Progress::Stdout)), pin!(relay(stderr, Progress::Stderr)));
    let ((code, ended), other) = future::select(stdout, stderr).await.factor_first();
    // A service may write on. A pod's outputs share a connection, so one that nobody reads would stall the other.
    tokio::select! {
        (other_code, _) = other => code.or(other_code),
        never = discard(ended) => match never {},
    }
}

async fn discard(mut from: impl AsyncRead + Unpin) -> std::convert::Infallible {
    let mut unwanted = Vec::with_capacity(READ_BYTES);
    while from.read_buf(&mut unwanted).await.is_ok_and(|count| count > 0) {
        unwanted.clear();
        sleep(FLOOD_PAUSE).await;
    }
    future::pending().await
}

/// Passes on up to `room` bytes of what comes before `mark`, and gives the exit code that follows it.
async fn relay(
    mut from: impl AsyncRead + Unpin,
    mark: &[u8],
    mut room: usize,
    label: fn(Vec<u8>) -> Progress,
    progress: &UnboundedSender<Progress>,
) -> Option<u8> {
    let mut unread = Vec::new();
    loop {
        unread.reserve(READ_BYTES);
        let is_open = from.read_buf(&mut unread).await.is_ok_and(|count| count > 0);
        let end = if is_open { before_mark(&unread, mark) } else { unread.len() };
        let kept = end.min(room);
        room -= kept;
        if kept > 0 {
            let _ = progress.send(label(unread[..kept].to_vec()));
        }
        unread.drain(..end);
        if let Some(code) = unread.get(mark.len()..mark.len() + 3) {
            return str::from_utf8(code).ok()?.parse().ok();
        }
        if !is_open {
            return None;
        }
        if kept < end {
            sleep(FLOOD_PAUSE).await;
        }
    }
}

/// How many of these bytes can't be part of the mark.
fn before_mark(bytes: &[u8], mark: &[u8]) -> usize {
    memmem::find(bytes, mark).unwrap_or_else(|| {
        let tail = bytes.len().saturating_sub(mark.len())..bytes.len();
        tail.into_iter().find(|at| mark.starts_with(&bytes[*at..])).unwrap_or(bytes.len())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn an_output_that_goes_on_after_its_mark_does_not_stall_the_other() {
        // As in the cluster's client, one task fills both pipes, and a pipe stays open after its reader has left.
        let ((mut stdout, mut out), (mut stderr, mut err)) =
            (tokio::io::duplex(64), tokio::io::duplex(64));
        tokio::spawn(async move {
            out.write_all(&[&b"mark007"[..], &[b'y'; 1000]].concat()).await.unwrap();
            err.write_all(b"mark007").await.unwrap();
        });
        let (progress, _seen) = mpsc::unbounded_channel();
        assert_eq!(
            timeout(GRACE, relay_both(&mut stdout, &mut stderr, b"mark", 99, &progress)).await,
            Ok(Some(7))
        );
    }

    #[tokio::test]
    async fn the_mark_is_found_wherever_reads_split_it() {
        let bytes = b"out \x1em put\x1emark042later";
        for split in 1..bytes.len() {
            let (progress, mut seen) = mpsc::unbounded_channel();
            let from = bytes[..split].chain(&bytes[split..]);
            assert_eq!(relay(from, b"\x1emark", 99, Progress::Stdout, &progress).await, Some(42));
            let mut output = Vec::new();
            while let Ok(Progress::Stdout(piece)) = seen.try_recv() {
                output.extend(piece);
            }
            assert_eq!(output, b"out \x1em put");
        }
    }
}
