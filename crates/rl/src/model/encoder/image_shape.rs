//! How an image's axes are read.

use std::ops::Range;

use kestrel_env::Image;
use serde::{Deserialize, Serialize};

/// Where the channels are among an image's last three axes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "train", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum ChannelOrder {
    /// The shorter of the first and the last, or the first if they are equal.
    Auto,
    /// Channels, height, width.
    First,
    /// Height, width, channels.
    Last,
}

/// An image as some planes of one size. Any axes before the last three add more of them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct ImageShape {
    pub(crate) planes: usize,
    pub(crate) height: usize,
    pub(crate) width: usize,
    /// How many planes at a time lie pixel by pixel beside each other.
    pub(crate) interleaved: usize,
}

/// A rectangle of an image.
#[derive(Clone)]
pub(crate) struct Crop {
    pub(crate) rows: Range<usize>,
    pub(crate) cols: Range<usize>,
}

impl ImageShape {
    pub(crate) fn new(image: &Image, order: ChannelOrder) -> Self {
        Self::of(&image.shape, order)
    }

    /// That of an array with these axes.
    pub(super) fn of(shape: &[usize], order: ChannelOrder) -> Self {
        let (height, width, interleaved) = match *shape {
            [.., a, b, c]
                if order == ChannelOrder::Last || (order == ChannelOrder::Auto && c < a) =>
            {
                (a, b, c)
            }
            [.., height, width] => (height, width, 1),
            _ => unreachable!("an image has two axes at least"),
        };
        Self {
            planes: shape.iter().product::<usize>() / (height * width).max(1),
            height,
            width,
            interleaved,
        }
    }

    /// Whether it is a way to read `image`.
    pub(super) fn fits(&self, image: &Image) -> bool {
        [ChannelOrder::First, ChannelOrder::Last]
            .iter()
            .any(|&order| *self == Self::new(image, order))
    }

    pub(crate) fn area(&self) -> usize {
        self.height * self.width
    }

    pub(crate) fn whole(&self) -> Crop {
        Crop { rows: 0..self.height, cols: 0..self.width }
    }

    /// An `image` from the first pixel of a plane on.
    fn onwards<'a, T>(&self, image: &'a [T], plane: usize) -> &'a [T] {
        &image
            [plane / self.interleaved * self.interleaved * self.area() + plane % self.interleaved..]
    }

    /// The lowest and the highest pixel of one plane of an `image`.
    pub(super) fn extremes<T: Copy + PartialOrd>(&self, image: &[T], plane: usize) -> [T; 2] {
        let pixels = self.onwards(image, plane);
        let widen = |[low, high]: [T; 2], &x: &T| {
            [if x < low { x } else { low }, if x > high { x } else { high }]
        };
        match self.interleaved {
            1 => pixels[..self.area()].iter().fold([pixels[0]; 2], widen),
            step => pixels.iter().step_by(step).take(self.area()).fold([pixels[0]; 2], widen),
        }
    }

    /// Copies a rectangle of each plane of an `image`.
    pub(super) fn copy<T: Copy>(&self, image: &[T], crop: &Crop, out: &mut [T]) {
        for (plane, out) in out.chunks_exact_mut(out.len() / self.planes).enumerate() {
            self.copy_plane(image, plane, crop, out);
        }
    }

    /// The same for one plane.
    pub(crate) fn copy_plane<T: Copy>(
        &self,
        image: &[T],
        plane: usize,
        crop: &Crop,
        out: &mut [T],
    ) {
        let (step, pixels) = (self.interleaved, self.onwards(image, plane));
        if step == 1 {
            return self.copy_crop(pixels, crop, out);
        }
        for (out, row) in out.chunks_exact_mut(crop.cols.len()).zip(crop.rows.clone()) {
            let line = pixels[(row * self.width + crop.cols.start) * step..].iter().step_by(step);
            out.iter_mut().zip(line).for_each(|(out, &pixel)| *out = pixel);
        }
    }

    /// Copies a rectangle of a `plane` that lies by itself.
    pub(crate) fn copy_crop<T: Copy>(
        &self,
        plane: &[T],
        Crop { rows, cols }: &Crop,
        out: &mut [T],
    ) {
        if cols.len() == self.width {
            return out.copy_from_slice(&plane[rows.start * self.width..rows.end * self.width]);
        }
        for (out, row) in out.chunks_exact_mut(cols.len()).zip(rows.clone()) {
            out.copy_from_slice(&plane[row * self.width..][cols.clone()]);
        }
    }
}

/// Such as `84x84 with 3 channels last`.
impl std::fmt::Display for ImageShape {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{}x{}", self.height, self.width)?;
        match (self.planes, self.interleaved) {
            (1, _) => Ok(()),
            (planes, 1) => write!(f, " with {planes} channels first"),
            (planes, _) => write!(f, " with {planes} channels last"),
        }
    }
}

#[cfg(test)]
mod tests {
    use kestrel_env::{Layout, Space, Spaces};

    use super::*;

    fn read(shape: &[usize], order: ChannelOrder) -> ImageShape {
        let layout = Layout::new(Spaces::new(Space::image(shape), Space::discrete(2))).unwrap();
        ImageShape::new(layout.images(false).next().unwrap(), order)
    }

    #[test]
    fn channels_are_the_shorter_end_unless_they_are_named() {
        for (shape, order, expected) in [
            (&[8, 9][..], ChannelOrder::Last, "8x9"),
            (&[3, 8, 9], ChannelOrder::Auto, "8x9 with 3 channels first"),
            (&[8, 9, 3], ChannelOrder::Auto, "8x9 with 3 channels last"),
            (&[4, 8, 9, 3], ChannelOrder::Auto, "8x9 with 12 channels last"),
            (&[8, 8, 12], ChannelOrder::Last, "8x8 with 12 channels last"),
        ] {
            assert_eq!(read(shape, order).to_string(), expected);
        }
    }

    #[test]
    fn a_crop_of_a_plane_is_found_in_either_order() {
        let (bytes, crop): (Vec<u8>, _) = ((0..48).collect(), Crop { rows: 1..3, cols: 2..4 });
        let mut out = [0; 4];
        read(&[2, 2, 3, 4], ChannelOrder::First).copy_plane(&bytes, 3, &crop, &mut out);
        assert_eq!(out, [42, 43, 46, 47]);
        read(&[2, 3, 4, 2], ChannelOrder::Last).copy_plane(&bytes, 3, &crop, &mut out);
        assert_eq!(out, [37, 39, 45, 47]);
    }
}
