//! What each format of video does.

use kestrel_rl::Result;

use super::paint::Image;

/// Images in one format.
pub(super) trait Video {
    /// Shows an `image` of a video with this `rate` for some `seconds`.
    fn add(&mut self, image: Image, rate: f64, seconds: f64) -> Result<()>;

    /// The file's bytes.
    fn finish(self: Box<Self>) -> Result<Vec<u8>>;
}
