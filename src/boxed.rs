//! Boxing a large future without copying it.

use std::pin::Pin;

/// `Box::pin` would build all of the future on the stack first, though little of it has been set yet.
#[inline(always)]
pub fn boxed<F: Future>(make: impl FnOnce() -> F) -> Pin<Box<F>> {
    Box::into_pin(Box::write(Box::new_uninit(), make()))
}
