//! shellgate is a streaming gateway for Azure OpenAI that inspects shell tool calls in flight.
//!
//! The product is the `shellgate` command. The library's only stable item is [`run`].

// The layers. A module imports only from those listed after it, and no files import each other in a
// circle. A test reads the order from here, so blank lines keep rustfmt from sorting it.
mod cli;

mod demo;

mod admin;
mod extproc;
mod proxy;

mod listen;

mod gateway;

mod exchange;

mod sandbox;
mod session;

mod approval;
mod audit;
mod identity;
mod objects;
mod quota;

mod upstream;

mod store;

mod boxed;
mod heavy;

// Nothing below this line does I/O, reads a clock or knows tokio. The last two may read files.
mod filter;
mod joined;

mod policy;
mod redact;

mod analysis;

mod tools;

mod wire;

mod config;
mod telemetry;

pub use cli::run;

/// The modules, opened to this repository's tests, benchmarks and fuzz targets. Not a stable interface.
#[cfg(feature = "internals")]
#[doc(hidden)]
pub mod internals {
    macro_rules! open {
        ($($name:ident)*) => {$(
            pub mod $name {
                pub use crate::$name::*;
            }
        )*};
    }
    open!(analysis approval audit config demo filter gateway identity listen objects policy quota redact sandbox session store tools upstream wire);
}
