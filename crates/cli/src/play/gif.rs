//! Images as a GIF, in which each frame holds only the rectangle that has changed.

use gif::{DisposalMethod, Encoder, Frame, Repeat};
use kestrel_rl::{Error, Result};

use super::paint::Image;
use super::video::Video;

/// Viewers show a frame of fewer hundredths of a second for ten.
const SHORTEST: u64 = 2;
/// How coarsely the pixels are sampled for a palette, from 1 to 30.
const QUANTIZING_SPEED: i32 = 20;

#[derive(Default)]
pub(super) struct Gif {
    encoder: Option<Encoder<Vec<u8>>>,
    /// The latest image, and the frame that shows it, whose length is not yet known.
    latest: Option<(Image, Frame<'static>)>,
    seconds: f64,
    /// The hundredths of a second that the written frames last.
    written: u64,
}

fn failed(error: impl std::fmt::Display) -> Error {
    Error::Contract(format!("the frames make no GIF: {error}"))
}

impl Video for Gif {
    /// One that follows the last too soon is left out.
    fn add(&mut self, image: Image, _: f64, seconds: f64) -> Result<()> {
        let [Ok(width), Ok(height)] = image.size.map(u16::try_from) else {
            return Err(failed("one has more than 65,535 pixels a side"));
        };
        let changed = match &self.latest {
            None => {
                let mut encoder = Encoder::new(Vec::new(), width, height, &[]).map_err(failed)?;
                encoder.set_repeat(Repeat::Infinite).map_err(failed)?;
                self.encoder = Some(encoder);
                Some([[0, 0], image.size])
            }
            Some((before, _)) if before.size != image.size => {
                return Err(failed(format_args!(
                    "one is {:?} and the next {:?}",
                    before.size, image.size
                )));
            }
            Some(_) if self.owed() < SHORTEST && seconds < 0.1 => None,
            Some((before, _)) => changed(before, &image),
        };
        if let Some([[left, top], [right, bottom]]) = changed {
            self.write_latest()?;
            let lines = image.pixels.chunks(image.size[0]).take(bottom).skip(top);
            let rgb: Vec<_> =
                lines.flat_map(|line| line[left..right].as_flattened()).copied().collect();
            let [width, height] = [right - left, bottom - top].map(|side| side as u16);
            let mut frame = Frame::from_rgb_speed(width, height, &rgb, QUANTIZING_SPEED);
            (frame.left, frame.top, frame.dispose) =
                (left as u16, top as u16, DisposalMethod::Keep);
            self.latest = Some((image, frame));
        }
        self.seconds += seconds;
        Ok(())
    }

    fn finish(mut self: Box<Self>) -> Result<Vec<u8>> {
        self.write_latest()?;
        self.encoder.ok_or_else(|| failed("there are none"))?.into_inner().map_err(failed)
    }
}

impl Gif {
    fn owed(&self) -> u64 {
        ((100.0 * self.seconds).round() as u64).saturating_sub(self.written)
    }

    fn write_latest(&mut self) -> Result<()> {
        let delay = self.owed().max(SHORTEST);
        let Some((encoder, (_, frame))) = self.encoder.as_mut().zip(self.latest.as_mut()) else {
            return Ok(());
        };
        (frame.delay, self.written) = (delay.try_into().unwrap_or(u16::MAX), self.written + delay);
        encoder.write_frame(frame).map_err(failed)
    }
}

/// The upper left of the pixels that differ, and the place after their lower right.
fn changed(before: &Image, after: &Image) -> Option<[[usize; 2]; 2]> {
    let differing = (0..after.pixels.len()).filter(|&i| before.pixels[i] != after.pixels[i]);
    let places = differing.map(|i| [i % after.size[0], i / after.size[0]]);
    places.map(|[x, y]| [[x, y], [x + 1, y + 1]]).reduce(|[from, to], [at, past]| {
        [[0, 1].map(|axis| from[axis].min(at[axis])), [0, 1].map(|axis| to[axis].max(past[axis]))]
    })
}
