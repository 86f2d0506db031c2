//! How the pixels of an image become a network's inputs.

use crate::kernel::vectorized_rows;

/// Each pixel becomes `clip((x - shift) * scale)`, with a shift and a scale for each plane.
#[derive(Clone, Debug, PartialEq)]
pub struct Pixels {
    /// Whether a pixel is the four bytes of an `f32`, and not one byte.
    pub is_float: bool,
    /// The shift and the scale of each plane.
    pub planes: Vec<[f32; 2]>,
    /// The largest size of an input.
    pub clip: f32,
}

impl Pixels {
    /// For some `planes` in which `low` stands for 0 and `high` for 1.
    pub fn between([low, high]: [f32; 2], planes: usize, is_float: bool) -> Self {
        Self { is_float, planes: vec![[low, (high - low).recip()]; planes], clip: f32::MAX }
    }

    /// The bytes of a pixel.
    pub fn size(&self) -> usize {
        if self.is_float { size_of::<f32>() } else { 1 }
    }

    /// The input for a pixel of a plane.
    #[inline(always)]
    pub fn input(&self, plane: usize, x: f32) -> f32 {
        scaled(x, self.planes[plane], self.clip)
    }

    /// From an image's planes to inputs that lie pixel by pixel.
    pub fn interleave(&self, image: &[u8], out: &mut [f32]) {
        let (channels, clip) = (self.planes.len(), self.clip);
        let area = out.len() / channels;
        macro_rules! from {
            ($pixels:expr, $value:expr) => {
                vectorized_rows!(channels, {
                    let (image, planes) = (&$pixels[..channels * area], &self.planes[..channels]);
                    for (at, pixel) in (0..area).zip(out.chunks_exact_mut(channels)) {
                        for (channel, x) in pixel.iter_mut().enumerate() {
                            *x = scaled($value(image[channel * area + at]), planes[channel], clip);
                        }
                    }
                })
            };
        }
        match self.is_float {
            true => from!(image.as_chunks().0, f32::from_ne_bytes),
            false => from!(image, f32::from),
        }
    }
}

#[inline(always)]
fn scaled(x: f32, [shift, scale]: [f32; 2], clip: f32) -> f32 {
    let x = (x - shift) * scale;
    let x = if x < clip { x } else { clip };
    if x > -clip { x } else { -clip }
}
