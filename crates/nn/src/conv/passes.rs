//! The forward and backward passes of convolutions on the CPU.

use std::ops::Range;

use super::in_bf16::{Direction, Rounded};
use super::network::Conv;
use super::patches::Layer;
use crate::buffer::LINE;
use crate::kernel::add;
use crate::kernel::finish::{Then, finish};
use crate::kernel::matrix::{Matrix, Onto};
use crate::kernel::product::product;
use crate::kernel::transpose::transpose;
use crate::stack::plan::WORTH_A_THREAD;
use crate::workspace::Workspace;

/// The gradient is summed in up to this many shares of a batch, however many threads there are.
const SHARES: usize = 16;

/// A batch's images, and what the layers make of each.
#[derive(Clone, Copy)]
pub(crate) struct Passed<'a> {
    pub(crate) images: &'a [u8],
    pub(crate) hidden: &'a [f32],
    pub(crate) outputs: &'a [f32],
}

impl Conv {
    fn threads(&self, rows: usize, workspace: &Workspace) -> usize {
        let work: usize = self.layers.iter().map(|layer| layer.len() * layer.patch()).sum();
        workspace.pool.share(rows * work, WORTH_A_THREAD)
    }

    pub(super) fn range(&self, layer: usize) -> [Range<usize>; 2] {
        [0, 1].map(|i| self.block().tensors()[2 * layer + i].range.clone())
    }

    /// The room for the widest band of patches, and for its last line to run over.
    fn band_len(&self) -> usize {
        let len = |layer: &Layer| {
            layer.bands().next().map_or(0, |band| band.len()) * layer.patch_stride()
        };
        self.layers.iter().map(len).max().unwrap_or(0) + 2 * LINE
    }

    /// Fills `hidden` and `outputs`, with these values of the parameters.
    pub(crate) fn run(
        &self,
        values: &[f32],
        images: &[u8],
        hidden: &mut [f32],
        outputs: &mut [f32],
        workspace: &mut Workspace,
    ) {
        let rows = outputs.len() / self.outputs();
        let threads = self.threads(rows, workspace);
        let share = rows.div_ceil(if threads == 1 { 1 } else { 4 * threads });
        let mut room = std::mem::take(&mut workspace.packed);
        let rounded = Rounded::new(self, values, Direction::Forward, workspace, &mut room);
        let (pool, apart) = workspace.apart(rows.div_ceil(share));
        let results = hidden
            .chunks_mut(share * self.hidden())
            .zip(outputs.chunks_mut(share * self.outputs()));
        let shares = images.chunks(share * self.bytes()).zip(results).zip(apart);
        pool.for_each(shares, |((images, (hidden, outputs)), workspace)| {
            let results = hidden.chunks_mut(self.hidden()).zip(outputs.chunks_mut(self.outputs()));
            for (image, (hidden, output)) in images.chunks(self.bytes()).zip(results) {
                self.run_one((values, rounded), image, hidden, output, workspace);
            }
        });
        workspace.packed = room;
    }

    fn run_one(
        &self,
        (values, rounded): (&[f32], Rounded),
        image: &[u8],
        hidden: &mut [f32],
        output: &mut [f32],
        workspace: &mut Workspace,
    ) {
        let (patches, first) =
            workspace.scratch.first(self.band_len() + self.inputs()).split_at_mut(self.band_len());
        self.pixels.interleave(image, first);
        for (i, layer) in self.layers.iter().enumerate() {
            let (earlier, later) = hidden.split_at_mut(layer.start);
            let x = if i == 0 { &*first } else { &earlier[self.layers[i - 1].start..] };
            let y = if i + 1 < self.layers.len() { later } else { &mut *output };
            let [weight, bias] = self.range(i).map(|range| &values[range]);
            if let Some(layer) = rounded.layer(i) {
                layer.forward(x, bias, y, &mut workspace.packed);
                continue;
            }
            let weight = Matrix::new(weight, layer.patch(), bias.len());
            for band in layer.bands() {
                let y = &mut y[layer.channels_of(&band)];
                product(y, Onto::Row(bias), layer.patches(x, &band, patches), weight, Then::Relu);
            }
        }
    }

    /// Adds the parameters' gradient, given that of the outputs.
    pub(crate) fn run_backward(
        &self,
        version: u64,
        passed: Passed,
        dy: &[f32],
        gradient: &mut [f32],
        workspace: &mut Workspace,
    ) {
        let values = self.block().read();
        assert_eq!(values.version, version, "the weights changed after the forward pass");
        let mut room = std::mem::take(&mut workspace.packed);
        let rounded = Rounded::new(self, values.data(), Direction::Backward, workspace, &mut room);
        let mut buffer = std::mem::take(&mut workspace.scratch);
        let transposed = buffer.first(gradient.len());
        let later = self.layers.iter().enumerate().skip(1);
        for (i, layer) in later.filter(|&(i, _)| rounded.layer(i).is_none()) {
            let [weight, _] = self.range(i);
            transpose(
                &mut transposed[weight.clone()],
                &values.data()[weight],
                layer.patch(),
                layer.filter.channels,
            );
        }

        let rows = dy.len() / self.outputs();
        let (shares, threads) = ((rows / 4).clamp(1, SHARES), self.threads(rows, workspace));
        // Shares shrink, so that no thread waits long for another's last one.
        let start = |index: usize| rows - rows * (shares - index).pow(2) / shares.pow(2);
        let (pool, apart) = workspace.apart(shares);
        let work = |(index, workspace): (usize, &mut Workspace)| {
            workspace.partial.first(transposed.len()).fill(0.0);
            for row in start(index)..start(index + 1) {
                let passed = Passed {
                    images: &passed.images[row * self.bytes()..],
                    hidden: &passed.hidden[row * self.hidden()..],
                    outputs: &passed.outputs[row * self.outputs()..][..self.outputs()],
                };
                self.propagate_one(
                    (transposed, rounded),
                    passed,
                    &dy[row * self.outputs()..],
                    workspace,
                );
            }
        };
        match threads {
            1 => apart.iter_mut().enumerate().for_each(work),
            _ => pool.for_each(apart.iter_mut().enumerate(), work),
        }
        let (Workspace { partial: sum, .. }, others) =
            apart.split_first_mut().expect("there is a share");
        others.iter().for_each(|other| add(&mut sum[..gradient.len()], &other.partial));
        rounded.restore_order(sum, transposed);
        add(gradient, sum);
        (workspace.scratch, workspace.packed) = (buffer, room);
    }

    fn propagate_one(
        &self,
        (transposed, rounded): (&[f32], Rounded),
        passed: Passed,
        dy: &[f32],
        workspace: &mut Workspace,
    ) {
        let Workspace {
            scratch,
            partial,
            deltas: [delta, earlier_delta],
            packed,
            transposed: left,
            ..
        } = workspace;
        let (patches, first) =
            scratch.first(self.band_len() + self.inputs()).split_at_mut(self.band_len());
        self.pixels.interleave(passed.images, first);
        delta.first(self.outputs()).copy_from_slice(&dy[..self.outputs()]);
        let mut y = passed.outputs;
        for (i, layer) in self.layers.iter().enumerate().rev() {
            let (channels, [weight, bias]) = (layer.filter.channels, self.range(i));
            let x = match i.checked_sub(1).map(|before| self.layers[before]) {
                Some(before) => &passed.hidden[before.start..][..before.len()],
                None => &*first,
            };
            finish(&mut delta[..y.len()], Then::ReluSlope(y));
            let dy = Matrix::new(&delta[..y.len()], layer.positions(), channels);
            product(
                &mut partial[bias],
                Onto::Output,
                Matrix::ones(layer.positions()),
                dy,
                Then::Nothing,
            );
            let dx = earlier_delta.first(if i > 0 { x.len() } else { 0 });
            dx.fill(0.0);
            if let Some(layer) = rounded.layer(i) {
                layer.backward(x, dy, &mut partial[weight], dx, [left, packed]);
            } else {
                for band in layer.bands() {
                    let (seen, dy) =
                        (layer.patches(x, &band, patches).transposed(), dy.rows(band.clone()));
                    product(&mut partial[weight.clone()], Onto::Output, seen, dy, Then::Nothing);
                    if i > 0 {
                        let weight =
                            Matrix::new(&transposed[weight.clone()], channels, layer.patch());
                        let of_patches = &mut patches[..band.len() * layer.patch()];
                        product(of_patches, Onto::Zero, dy, weight, Then::Nothing);
                        layer.add_patches(of_patches, &band, dx);
                    }
                }
            }
            std::mem::swap(delta, earlier_delta);
            y = x;
        }
    }
}
