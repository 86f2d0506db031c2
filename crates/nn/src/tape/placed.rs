//! Passes that run on a [`Device`]. Only their inputs and outputs, and the gradients of those, cross.

use super::{Op, Tape, Var};
use crate::block::{Block, Gradients};
use crate::conv::Conv;
use crate::device::{Array, Backend, Device, Pass, Slopes};
use crate::stack::Stack;

/// The parameters from which a dense stack is worth the trip.
const WIDE: usize = 1 << 17;

/// A pass through a stack, whose input came from the tape or from a convolution.
pub(super) struct Placed {
    device: Device,
    pub(super) input: Option<usize>,
    conv: Option<(Conv, Pass)>,
    stack: Block,
    pass: Pass,
}

impl Tape {
    /// Runs convolutions and wide stacks on `device`, for passes of at least `least_rows`.
    ///
    /// The shapes alone decide where a pass runs, so looking at the weights changes no result.
    #[doc(hidden)]
    #[inline]
    pub fn place_on(&mut self, device: Option<&Device>, least_rows: usize) {
        self.device = device.map(|device| (device.clone(), least_rows));
    }

    #[inline]
    pub(crate) fn device(&self) -> Option<&Device> {
        self.device.as_ref().map(|(device, _)| device)
    }

    #[inline]
    fn device_for(&self, rows: usize) -> Option<&Device> {
        self.device.as_ref().filter(|(_, least)| rows >= *least).map(|(device, _)| device)
    }

    fn record_placed(&self, rows: usize, values: &[f32], placed: Placed) -> Var<'_> {
        let op = Op::Placed(Box::new(placed));
        self.record(rows, values.len() / rows, op, |_, out| out.copy_from_slice(values))
    }
}

impl Stack {
    /// Where a pass of so many rows runs, unless that is the CPU.
    #[inline]
    pub(super) fn device<'t>(&self, tape: &'t Tape, rows: usize) -> Option<&'t Device> {
        tape.device_for(rows).filter(|_| self.block().len() >= WIDE && self.noise_len().is_none())
    }

    /// Each of `stacks` on one `input`, with one trip to the device for them all.
    #[cold]
    pub(super) fn forward_on<'t>(
        device: &Device,
        stacks: &[Self],
        input: Var<'t>,
    ) -> Option<Vec<Var<'t>>> {
        stacks.iter().for_each(|stack| input.expect_shape([input.rows, stack.shape(0).0]));
        let (passes, outputs) = device.attempt(|backend| {
            let x = backend.upload(&input.values());
            let pass =
                |stack: &Self| backend.forward(stack, &stack.block().on(device, backend), &x);
            let passes: Vec<_> = stacks.iter().map(pass).collect();
            let outputs: Vec<_> = passes.iter().map(|pass| &pass.output).collect();
            backend.download(&outputs).map(|outputs| (passes, outputs))
        })?;
        let each = stacks.iter().zip(passes).zip(outputs).map(|((stack, pass), values)| {
            let (device, stack) = (device.clone(), stack.block().clone());
            let placed = Placed { device, input: Some(input.node), conv: None, stack, pass };
            input.tape.record_placed(input.rows, &values, placed)
        });
        Some(each.collect())
    }
}

impl Conv {
    /// `dense.forward(self.forward(..))`. On a device, nothing between the two comes back.
    #[track_caller]
    pub fn forward_through<'t>(
        &self,
        dense: &Stack,
        tape: &'t Tape,
        rows: usize,
        fill: impl FnOnce(&mut [u8]),
    ) -> Var<'t> {
        let Some(device) = tape.device_for(rows) else {
            return dense.forward(self.forward(tape, rows, fill));
        };
        assert!(dense.shape(0).0 == self.outputs() && dense.noise_len().is_none(), "they differ");
        let mut images = vec![0; rows * self.bytes()];
        fill(&mut images);
        let passed = device.attempt(|backend| {
            let seen = backend.convolve(self, &self.block().on(device, backend), &images);
            let pass = backend.forward(dense, &dense.block().on(device, backend), &seen.output);
            Ok((backend.download(&[&pass.output])?, seen, pass))
        });
        let Some((outputs, seen, pass)) = passed else {
            return dense.forward(self.forward(tape, rows, |out| out.copy_from_slice(&images)));
        };
        let (conv, stack) = (Some((self.clone(), seen)), dense.block().clone());
        let placed = Placed { device: device.clone(), input: None, conv, stack, pass };
        tape.record_placed(rows, &outputs[0], placed)
    }
}

impl Placed {
    pub(super) fn has_any(&self, wanted: &mut Gradients) -> bool {
        let conv = self.conv.as_ref().map(|(conv, _)| conv.block());
        conv.into_iter().chain([&self.stack]).any(|block| wanted.of(block).is_some())
    }

    /// Adds to the gradients that are `wanted`, which stay on the device, and to that of the input.
    pub(super) fn backward(&self, dy: &[f32], dx: Option<&mut [f32]>, wanted: &mut Gradients) {
        let conv = self.conv.as_ref().filter(|(conv, _)| wanted.of(conv.block()).is_some());
        let parameters = wanted.of(&self.stack).is_some();
        let mut add = |backend: &dyn Backend, block: &Block, gradient: Array| {
            wanted.add_placed(block, (&self.device, backend), gradient);
        };
        self.device.attempt(|backend| {
            let asked = Slopes { input: dx.is_some() || conv.is_some(), parameters };
            let Slopes { input, parameters } =
                backend.backward(&self.pass, &backend.upload(dy), asked);
            parameters.into_iter().for_each(|gradient| add(backend, &self.stack, gradient));
            match (input, conv, dx) {
                (Some(dy), Some((conv, seen)), _) => {
                    add(backend, conv.block(), backend.convolve_backward(conv, seen, &dy));
                }
                (Some(own), None, Some(dx)) => {
                    dx.iter_mut()
                        .zip(&backend.download(&[&own])?[0])
                        .for_each(|(dx, own)| *dx += own);
                }
                _ => {}
            }
            Ok(())
        });
    }
}
