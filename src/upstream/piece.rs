//! How much goes into one write to a socket.

use std::cell::RefCell;
use std::io::IoSlice;
use std::task::{Context, Poll, ready};

use tokio::task::coop;

use crate::heavy::QUICK_BYTES;

/// Up to here, `send` costs the kernel less than `writev` does, by more than the copy.
const SMALL: usize = 8 * 1024;
/// What a large write takes of the 128 steps that tokio gives a task in one turn.
const LARGE_STEPS: usize = 32;

/// Gives `write` the bytes to write, or `None` for the slices as they are.
///
/// Small ones are joined. Of large ones only the start is written, or a fast reader would keep the thread to itself.
pub fn write_piece<T>(
    cx: &mut Context,
    slices: &[IoSlice],
    write: impl FnOnce(&mut Context, Option<&[u8]>) -> Poll<T>,
) -> Poll<T> {
    thread_local!(static SPARE: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) });
    match slices.iter().map(|slice| slice.len()).sum() {
        ..=SMALL => {
            // Taken and not borrowed, since a write through a proxy's tunnel comes here again.
            let mut joined = SPARE.take();
            joined.clear();
            slices.iter().for_each(|slice| joined.extend_from_slice(slice));
            let written = write(cx, Some(&joined));
            SPARE.set(joined);
            written
        }
        length if length <= QUICK_BYTES => write(cx, None),
        _ => {
            let start = slices.iter().find_map(|slice| slice.chunks(QUICK_BYTES).next());
            let written = ready!(write(cx, start));
            for _ in 0..LARGE_STEPS {
                let Poll::Ready(step) = coop::poll_proceed(cx) else { break };
                step.made_progress();
            }
            Poll::Ready(written)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_task_that_can_always_write_uses_up_its_turn_within_a_megabyte() {
        let body = vec![7; 50 << 20];
        let (slices, mut written) = ([IoSlice::new(&[]), IoSlice::new(&body)], 0);
        while coop::has_budget_remaining() {
            let length = |_: &mut Context, piece: Option<&[u8]>| Poll::Ready(piece.unwrap().len());
            written += std::future::poll_fn(|cx| write_piece(cx, &slices, length)).await;
            assert!((1..=1 << 20).contains(&written), "{written}");
        }
        assert!(written > 0);
    }
}
