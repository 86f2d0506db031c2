//! The darkest and the brightest that each plane of an image has been seen to hold.

use kestrel_env::ObsNormalizer;
use kestrel_nn::Pixels;

use super::ImageShape;
use crate::state::{State, Visitor};

/// A range widens once more frames than this, and than a 200th of all, have gone beyond it. So an odd frame
/// does not spoil it.
const FEW: f64 = 8.0;

/// Each statistic has two entries for each plane: for minus its lowest pixel, and for its highest.
pub(crate) struct PixelRange {
    frames: f64,
    extreme: Vec<f64>,
    /// How many frames have gone beyond that since it was set, and how far the nearest of them.
    beyond: Vec<f64>,
    candidate: Vec<f64>,
}

impl PixelRange {
    pub(super) fn new(planes: usize) -> Self {
        let [extreme, beyond, candidate] = [(); 3].map(|()| vec![0.0; 2 * planes]);
        Self { frames: 0.0, extreme, beyond, candidate }
    }

    pub(super) fn add<T: Copy + PartialOrd + Into<f64>>(
        &mut self,
        image_shape: &ImageShape,
        image: &[T],
    ) {
        self.frames += 1.0;
        for plane in 0..image_shape.planes {
            let [low, high] = image_shape.extremes(image, plane).map(Into::into);
            for (i, x) in (2 * plane..).zip([-low, high]) {
                let (extreme, beyond) = (&mut self.extreme[i], &mut self.beyond[i]);
                if self.frames == 1.0 || (self.frames <= FEW && x < *extreme) {
                    *extreme = x;
                } else if x > *extreme {
                    let candidate = &mut self.candidate[i];
                    *candidate = if *beyond > 0.0 { candidate.min(x) } else { x };
                    *beyond += 1.0;
                    if *beyond > FEW + self.frames / 200.0 {
                        (*extreme, *beyond) = (*candidate, 0.0);
                    }
                }
            }
        }
    }

    /// The shift and the scale that take a plane's range to that from 0 to 1. One that has never varied
    /// becomes 0.
    fn plane(&self, plane: usize) -> [f32; 2] {
        let [low, high] = [2 * plane, 2 * plane + 1];
        let mut range = [-self.extreme[low], self.extreme[high]];
        if range[0] >= range[1] {
            // Most frames are of one shade, so whatever else has been seen has to do.
            let seen =
                |i: usize| if self.beyond[i] > 0.0 { self.candidate[i] } else { self.extreme[i] };
            range = [range[1].min(-seen(low)), range[0].max(seen(high))];
        }
        let [low, high] = range.map(|x| x as f32);
        [low, if high > low { (high - low).recip().min(f32::MAX) } else { 0.0 }]
    }

    /// Whether `pixels` are read by this range. Before the first frame, any way will do.
    pub(super) fn is_in(&self, pixels: &Pixels) -> bool {
        let is_same = |(plane, own): (usize, &[f32; 2])| self.plane(plane) == *own;
        self.frames == 0.0
            || (pixels.clip == ObsNormalizer::CLIP && pixels.planes.iter().enumerate().all(is_same))
    }

    pub(super) fn write_to(&self, pixels: &mut Pixels) {
        pixels.clip = ObsNormalizer::CLIP;
        pixels.planes.iter_mut().enumerate().for_each(|(plane, own)| *own = self.plane(plane));
    }
}

impl State for PixelRange {
    fn visit(&mut self, visitor: &mut Visitor) {
        visitor.statistic("count", std::slice::from_mut(&mut self.frames));
        visitor.statistic("extreme", &mut self.extreme);
        visitor.statistic("beyond", &mut self.beyond);
        visitor.statistic("candidate", &mut self.candidate);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The shift and scale of two interleaved planes, after 500 frames of two pixels.
    fn after(frame: impl Fn(usize) -> [u8; 4]) -> [[f32; 2]; 2] {
        let image_shape = ImageShape { planes: 2, height: 1, width: 2, interleaved: 2 };
        let mut range = PixelRange::new(2);
        (0..500).for_each(|t| range.add(&image_shape, &frame(t)));
        [0, 1].map(|plane| range.plane(plane))
    }

    #[test]
    fn each_plane_has_its_own_range_whatever_an_odd_frame_holds() {
        for odd in [0, 3, 300] {
            let frame =
                |t| if t == odd { [255, 0, 255, 0] } else { [1, 200, 2 + t as u8 % 4, 202] };
            assert_eq!(after(frame), [[1.0, 0.25], [200.0, 0.5]]);
        }
    }

    #[test]
    fn a_plane_that_is_seldom_lit_is_seen_and_one_that_never_varies_is_not() {
        assert_eq!(after(|t| [0, 7, 4 * u8::from(t == 400), 7]), [[0.0, 0.25], [7.0, 0.0]]);
        let [shades, _] = after(|t| [10 + t as u8 % 3; 4]);
        assert_eq!(shades, [10.0, 0.5]);
    }
}
