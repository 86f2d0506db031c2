//! Things that recur: every so many steps, or a few times a second.

use std::time::Duration;

use crate::Result;

/// How often long work returns to its caller, to show progress and notice an interrupt.
pub(crate) const TICK: Duration = Duration::from_millis(50);

/// Called now and then during an evaluation, which its error ends.
pub type Poll<'a> = &'a mut dyn FnMut() -> Result<()>;

/// Whether a multiple of `interval`, which is 0 for never, lies after `last` and up to `now`.
#[inline]
pub(crate) fn has_passed(interval: u64, last: u64, now: u64) -> bool {
    interval > 0 && now / interval > last / interval
}
