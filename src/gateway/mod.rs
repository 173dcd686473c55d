//! The settings in force, and admission: who is calling, what for, and whether that is theirs, allowed and in quota.
//!
//! Every front calls [`Gateway::admit`], and gets an exchange or a refusal.
//!
//! It can miss what never crosses the gateway: a script already on the agent's disk, and any route that
//! `routes.allow` opens.

mod admission;
mod budget;
mod checks;
mod entry;
mod form;
mod history;
mod models;
mod named;
mod outputs;
mod owners;
mod sandboxed;
mod series;
mod session;
mod settings;
mod shell;
mod survey;
mod upload;
mod visit;

pub use admission::Admitted;
pub use entry::Gateway;
pub use settings::Settings;
pub use visit::Transport;
