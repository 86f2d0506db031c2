//! Actors in other processes, on other machines.
//!
//! A host carries the bytes. What they say, and who is asked for what and when, is decided here.

mod coordinator;
mod messages;
mod worker;

pub(super) use coordinator::Coordinator;
pub use worker::Worker;
