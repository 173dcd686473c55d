//! The gateway's end of a shell's standard output or error.

use std::fs::File;
use std::io;

use bytes::{Bytes, BytesMut};
use futures_util::{StreamExt, stream};
use tokio::io::{AsyncRead, Interest};
use tokio::net::unix::pipe::Receiver;
use tokio_util::io::StreamReader;

use crate::sandbox::command::READ_BYTES;

/// Reads a pipe until it has been without a writer, so it must have one by now.
///
/// A command can give it a new writer later. tokio would go on taking it for closed, and try to read it without a pause.
pub fn reader(pipe: File) -> io::Result<impl AsyncRead + Send + Unpin> {
    let source = (Receiver::from_file(pipe)?, BytesMut::new());
    let chunks = stream::try_unfold(source, async |(pipe, mut buffer)| {
        let chunk = next_chunk(&pipe, &mut buffer).await?;
        Ok::<_, io::Error>(chunk.map(|chunk| (chunk, (pipe, buffer))))
    });
    Ok(StreamReader::new(Box::pin(chunks.fuse())))
}

async fn next_chunk(pipe: &Receiver, buffer: &mut BytesMut) -> io::Result<Option<Bytes>> {
    loop {
        tokio::task::coop::consume_budget().await;
        let was_closed = pipe.ready(Interest::READABLE).await?.is_read_closed();
        buffer.reserve(READ_BYTES);
        match pipe.try_read_buf(buffer) {
            Ok(count) => return Ok((count > 0).then(|| buffer.split().freeze())),
            Err(error) if error.kind() != io::ErrorKind::WouldBlock => return Err(error),
            Err(_) if was_closed => return Ok(None),
            Err(_) => {}
        }
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::io::Write;
    use std::os::fd::{AsRawFd, OwnedFd};
    use std::time::Duration;

    use tokio::io::AsyncReadExt;

    use super::*;

    #[tokio::test]
    async fn a_pipe_that_gets_a_writer_again_has_ended_all_the_same() {
        let (pipe, mut writer) = io::pipe().unwrap();
        let path = format!("/proc/self/fd/{}", pipe.as_raw_fd());
        let watcher = Receiver::from_owned_fd(pipe.try_clone().unwrap().into()).unwrap();
        let mut output = reader(OwnedFd::from(pipe).into()).unwrap();
        writer.write_all(b"said").unwrap();
        drop(writer);
        while !watcher.ready(Interest::READABLE).await.unwrap().is_read_closed() {
            tokio::task::yield_now().await;
        }

        let _silent_writer = File::options().write(true).open(path).unwrap();
        let mut text = String::new();
        let read = tokio::time::timeout(Duration::from_secs(20), output.read_to_string(&mut text));
        read.await.unwrap().unwrap();
        assert_eq!(text, "said");
    }
}
