//! The products of convolutions in bf16. Patches are packed straight from the image.

use super::network::Conv;
use super::patches::Layer;
use crate::buffer::Buffer;
use crate::kernel::bf16::{Axis, Bf16, Operand, Output, Packed, Strides};
use crate::kernel::finish::Then;
use crate::kernel::matrix::{Matrix, Onto};
use crate::kernel::transpose::transpose;
use crate::precision::Precision;
use crate::workspace::Workspace;

impl Layer {
    /// The patches as they lie in the input: a row for each position, and a run for each line of the kernel.
    fn in_input(&self) -> Strides {
        let ([_, width, channels], [height, positions, _]) = (self.input, self.output);
        let (line, step, [runs, run]) = (width * channels, self.filter.stride, self.runs());
        let rows =
            Axis { runs: height, jump: step * line, run: positions, stride: step * channels };
        Strides::new(rows, Axis { runs, jump: line, run, stride: 1 })
    }

    /// The transposed weights: a row for each output channel, in the runs of a patch.
    fn in_weights(&self) -> Strides {
        Strides::in_runs(self.filter.channels, self.runs())
    }

    fn runs(&self) -> [usize; 2] {
        [self.filter.kernel, self.filter.kernel * self.input[2]]
    }

    fn units(&self, precision: Precision) -> Option<Bf16> {
        precision.units_for(self.positions(), self.patch(), self.filter.channels)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Direction {
    Forward,
    Backward,
}

/// The packed weights of those layers that are large enough to gain, for one pass.
#[derive(Clone, Copy)]
pub(super) struct Rounded<'a> {
    conv: &'a Conv,
    precision: Precision,
    direction: Direction,
    packed: &'a [f32],
}

impl<'a> Rounded<'a> {
    pub(super) fn new(
        conv: &'a Conv,
        values: &[f32],
        direction: Direction,
        Workspace { precision, scratch, .. }: &mut Workspace,
        room: &'a mut Buffer,
    ) -> Self {
        let mut start = 0;
        for (i, layer) in conv.layers.iter().enumerate() {
            let Some(units) = layer.units(*precision) else { continue };
            let [weight, _] = conv.range(i);
            let transposed = scratch.first(weight.len());
            transpose(transposed, &values[weight], layer.patch(), layer.filter.channels);
            let weight = Operand::new(transposed, layer.in_weights());
            let weight = if direction == Direction::Forward { weight.transposed() } else { weight };
            let end = start + layer.in_weights().packed_len();
            units.pack(weight, &mut room.first(end)[start..], None);
            start = end;
        }
        Self { conv, precision: *precision, direction, packed: room }
    }

    pub(super) fn layer(self, index: usize) -> Option<RoundedLayer<'a>> {
        let layer = &self.conv.layers[index];
        let units = layer.units(self.precision)?;
        let earlier =
            self.conv.layers[..index].iter().filter(|own| own.units(self.precision).is_some());
        let start: usize = earlier.map(|own| own.in_weights().packed_len()).sum();
        let is_transposed = self.direction == Direction::Forward;
        let weight = Packed::at(&self.packed[start..], layer.in_weights(), is_transposed);
        Some(RoundedLayer { layer, units, weight })
    }

    /// Transposes the gradients that [`RoundedLayer::backward`] has summed.
    pub(super) fn restore_order(self, gradient: &mut [f32], scratch: &mut [f32]) {
        for (i, layer) in self.conv.layers.iter().enumerate() {
            if layer.units(self.precision).is_some() {
                let [weight, _] = self.conv.range(i);
                let (own, scratch) = (&mut gradient[weight.clone()], &mut scratch[weight]);
                transpose(scratch, own, layer.filter.channels, layer.patch());
                own.copy_from_slice(scratch);
            }
        }
    }
}

pub(super) struct RoundedLayer<'a> {
    layer: &'a Layer,
    units: Bf16,
    weight: Packed<'a>,
}

impl RoundedLayer<'_> {
    pub(super) fn forward(self, x: &[f32], bias: &[f32], y: &mut [f32], room: &mut Buffer) {
        let Self { layer, units, weight } = self;
        let y = Output::rows(&mut y[..layer.len()], bias.len(), Onto::Row(bias), Then::Relu);
        units.product(y, Operand::new(x, layer.in_input()), weight, room);
    }

    /// Adds to the gradient of the transposed weights, and to `dx` unless it is empty.
    pub(super) fn backward(
        self,
        x: &[f32],
        dy: Matrix,
        dw: &mut [f32],
        dx: &mut [f32],
        [left, right]: [&mut Buffer; 2],
    ) {
        let Self { layer, units, weight } = self;
        let (patches, dy) = (Operand::new(x, layer.in_input()), Operand::from(dy));
        let patches = units.pack(patches, right.first(layer.in_input().packed_len()), None);
        let dw = Output::new(dw, layer.in_weights(), Onto::Output, Then::Nothing);
        units.product(dw, dy.transposed(), patches, left);
        if !dx.is_empty() {
            let dx = Output::new(dx, layer.in_input(), Onto::Output, Then::Nothing);
            units.product(dx, dy, weight, left);
        }
    }
}
