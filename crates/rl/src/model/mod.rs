//! Networks, and how their outputs become actions. Nothing here learns.
//!
//! Observations pass through the `encoder`, and one of the `policies` makes actions of its features, out of
//! `heads` and `distributions`. An `architecture` describes a policy as data.

mod acting;
mod architecture;
mod distributions;
mod encoder;
mod heads;
mod inspection;
mod interface;
mod policies;
mod shared;

pub use acting::{Acting, Model};
pub use architecture::*;
pub use distributions::*;
pub use encoder::*;
pub use heads::*;
pub use inspection::Inspection;
use inspection::widened;
pub use interface::Interface;
pub use policies::*;
use shared::{chosen, for_actor};
pub(crate) use shared::{for_critic, mean_of, polyak_update};
