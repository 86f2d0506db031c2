//! Logged steps from files and arrays, and the recording of new ones.
//!
//! A file's columns are chosen by name (`columns`) and read into a `Table`. `episodes` finds the transitions among
//! its rows, and `parts` the columns behind each part of a space. A team's log has some for each of its `agents`.

mod agents;
mod cells;
mod clock;
mod columns;
mod csv;
mod data;
mod episodes;
mod inferred;
mod npz;
mod parts;
mod recording;
mod role;
mod steps;
mod table;
mod team_steps;
mod values;

pub use columns::Columns;
pub use data::Dataset;
pub use recording::Recording;
pub(crate) use steps::DatasetSteps;
pub use table::{Field, Table};
