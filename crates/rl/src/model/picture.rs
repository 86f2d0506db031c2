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
pub(crate) struct Picture {
    pub(crate) planes: usize,
    pub(crate) height: usize,
    pub(crate) width: usize,
    /// How many planes at a time lie pixel by pixel beside each other.
    pub(crate) interleaved: usize,
}

/// A rectangle of a picture.
#[derive(Clone)]
pub(crate) struct Crop {
    pub(crate) rows: Range<usize>,
    pub(crate) cols: Range<usize>,
}

impl Picture {
    pub(crate) fn new(image: &Image, order: ChannelOrder) -> Self {
        let (height, width, interleaved) = match image.shape[..] {
            [.., a, b, c]
                if order == ChannelOrder::Last || (order == ChannelOrder::Auto && c < a) =>
            {
                (a, b, c)
            }
            [.., height, width] => (height, width, 1),
            _ => unreachable!("an image has two axes at least"),
        };
        Self { planes: image.range.len() / (height * width).max(1), height, width, interleaved }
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

    /// Copies a rectangle of one plane of an image's `bytes`.
    pub(crate) fn copy_plane(&self, bytes: &[u8], plane: usize, crop: &Crop, out: &mut [u8]) {
        let step = self.interleaved;
        let bytes = &bytes[plane / step * step * self.area() + plane % step..];
        if step == 1 {
            return self.copy_crop(bytes, crop, out);
        }
        for (out, row) in out.chunks_exact_mut(crop.cols.len()).zip(crop.rows.clone()) {
            let line = bytes[(row * self.width + crop.cols.start) * step..].iter().step_by(step);
            out.iter_mut().zip(line).for_each(|(out, &byte)| *out = byte);
        }
    }

    /// Copies a rectangle of a `plane` that lies by itself.
    pub(crate) fn copy_crop(&self, plane: &[u8], Crop { rows, cols }: &Crop, out: &mut [u8]) {
        if cols.len() == self.width {
            return out.copy_from_slice(&plane[rows.start * self.width..rows.end * self.width]);
        }
        for (out, row) in out.chunks_exact_mut(cols.len()).zip(rows.clone()) {
            out.copy_from_slice(&plane[row * self.width..][cols.clone()]);
        }
    }
}

/// Such as `84x84 with 3 channels last`.
impl std::fmt::Display for Picture {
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

    fn read(shape: &[usize], order: ChannelOrder) -> Picture {
        let layout = Layout::new(Spaces::new(Space::image(shape), Space::discrete(2))).unwrap();
        Picture::new(&layout.images()[0], order)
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
