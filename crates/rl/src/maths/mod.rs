//! Equations that several papers share, as pure functions.

pub(crate) mod games;
pub(crate) mod losses;
pub(crate) mod projection;
pub(crate) mod returns;

/// From `start` to `end` as `time` goes from 0 to `length`, and constant afterwards.
pub(crate) fn linear(start: f64, end: f64, time: f64, length: f64) -> f64 {
    if time >= length { end } else { start + (end - start) * time / length }
}
