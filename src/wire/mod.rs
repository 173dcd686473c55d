//! Routes, SSE frames, JSON that can be edited in place, and error bodies. No I/O.

mod dialect;
mod edits;
mod error;
mod fault;
pub mod headers;
mod index;
mod json;
mod object;
mod route;
mod scan;
mod sse;
mod text_delta;
mod usage;

pub use dialect::Dialect;
pub use edits::{Edits, quote};
pub use error::{ApiError, Code, Failed, frozen, uninspectable};
pub use fault::{AzureError, retry_after, status_of_error};
pub use json::{BOM, Document, Json, JsonError, Members};
pub use object::{Kind, Object, is_plain_id, label, plain_id};
pub use route::{Collection, Endpoint, Route};
pub use scan::{needs_no_escapes, values_in};
pub use sse::{Event, Framer, KEEP_ALIVE};
pub use text_delta::TextDelta;
pub use usage::{Tokens, Usage};
