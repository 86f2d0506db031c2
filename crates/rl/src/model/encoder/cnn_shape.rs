//! How a policy's file describes the CNN of an image.

use kestrel_nn::Filter;
use serde::{Deserialize, Serialize};

use super::ImageShape;

/// How one image becomes features.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct CnnShape {
    pub(crate) image_shape: ImageShape,
    /// The height and width of the part that is looked at.
    pub(crate) crop: [usize; 2],
    /// The channels, kernel and stride of each convolution. With none, the pixels are the features, unless
    /// the image is a part with layers of its own.
    pub(crate) filters: Vec<[usize; 3]>,
}

impl CnnShape {
    pub(crate) fn input(&self) -> [usize; 3] {
        [self.crop[0], self.crop[1], self.image_shape.planes]
    }

    pub(crate) fn filters(&self) -> impl Iterator<Item = Filter> {
        self.filters.iter().map(|&[channels, kernel, stride]| Filter { channels, kernel, stride })
    }

    /// The weights and the activations of its convolutions, and their last outputs, if they fit.
    pub(crate) fn counts(&self) -> Option<[f64; 3]> {
        let size = |shape: [usize; 3]| shape.iter().map(|&side| side as f64).product::<f64>();
        let (mut shape, mut weights, mut activations) =
            (self.input(), 0.0, size(self.input()) / 4.0);
        for filter in self.filters() {
            weights += size([filter.kernel, filter.kernel, shape[2]]) * filter.channels as f64;
            shape = filter.output(shape)?;
            activations += size(shape);
        }
        Some([weights, activations, size(shape)])
    }
}
