//! Convolutions together with their parameters.

use std::sync::Arc;

use rand::Rng;

use super::patches::{Filter, Layer};
use crate::block::Block;
use crate::buffer::LINE;
use crate::device::Convolutions;
use crate::init::{self, Init};
use crate::pixels::Pixels;

/// Convolutions, each followed by ReLU.
///
/// Layer `i` has the tensors `i.weight`, of shape `[kernel, kernel, inputs, outputs]`, and `i.bias`.
/// `clone` shares the parameters, and [`Conv::duplicate`] copies them.
#[derive(Clone)]
pub struct Conv {
    block: Block,
    pub(super) layers: Arc<[Layer]>,
    pub(super) pixels: Arc<Pixels>,
}

impl Conv {
    /// For images of this height, width and number of channels, whose bytes are read as they are.
    pub fn new(image: [usize; 3], filters: &[Filter], init: Init, rng: &mut impl Rng) -> Self {
        assert!(!filters.is_empty(), "there is no layer");
        let (mut input, mut start) = (image, 0);
        let place = |&filter: &Filter| {
            let output = filter.output(input).expect("a kernel is larger than its input");
            let layer = Layer { filter, input, output, start };
            (input, start) = (output, start + layer.len().next_multiple_of(LINE));
            layer
        };
        let layers: Arc<[_]> = filters.iter().map(place).collect();
        let block = Block::zeros(
            layers
                .iter()
                .enumerate()
                .flat_map(|(i, layer)| {
                    let Filter { channels, kernel, .. } = layer.filter;
                    let weight = vec![kernel, kernel, layer.input[2], channels];
                    [(format!("{i}.weight"), weight), (format!("{i}.bias"), vec![channels])]
                })
                .collect(),
        );
        let mut fan_in = 0;
        block.update(|_, shape, values| match (shape, init) {
            (&[_, _, _, outputs], Init::Orthogonal { .. }) => {
                init::orthogonal(values, outputs, 2_f32.sqrt(), rng);
            }
            (_, Init::Orthogonal { .. }) => {}
            _ => {
                fan_in =
                    if let [_, _, _, outputs] = shape { values.len() / outputs } else { fan_in };
                init::uniform(values, fan_in, rng);
            }
        });
        Self { block, layers, pixels: Arc::new(Pixels::between([0.0, 1.0], image[2], false)) }
    }

    /// The same layers and parameters, for images that are read as `pixels`.
    pub fn reading(&self, pixels: &Arc<Pixels>) -> Self {
        assert_eq!(
            pixels.planes.len(),
            self.layers[0].input[2],
            "there is a plane for each channel"
        );
        Self { block: self.block.clone(), layers: self.layers.clone(), pixels: pixels.clone() }
    }

    /// The parameters.
    pub fn block(&self) -> &Block {
        &self.block
    }

    /// An independent copy, as for a target network.
    pub fn duplicate(&self) -> Self {
        Self { block: self.block.duplicate(), ..self.clone() }
    }

    /// The number of outputs for an image.
    pub fn outputs(&self) -> usize {
        self.layers[self.layers.len() - 1].len()
    }

    pub(crate) fn for_device(&self) -> Convolutions<'_> {
        Convolutions { layers: &self.layers, pixels: &self.pixels, tensors: self.block.tensors() }
    }

    pub(crate) fn inputs(&self) -> usize {
        self.layers[0].input.iter().product()
    }

    /// The bytes of an image.
    pub(crate) fn bytes(&self) -> usize {
        self.inputs() * self.pixels.size()
    }

    /// The room for an image's activations before the last.
    pub(crate) fn hidden(&self) -> usize {
        self.layers[self.layers.len() - 1].start.max(LINE)
    }
}
