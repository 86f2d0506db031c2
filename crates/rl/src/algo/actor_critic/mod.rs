//! Off-policy actor-critics.

mod sac;

pub use sac::Sac;
