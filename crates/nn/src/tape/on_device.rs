//! Passes that run on a [`Device`]. Only their inputs and outputs, and the gradients of those, cross.

use super::placed::Placed;
use super::{Op, Tape, Var};
use crate::conv::Conv;
use crate::device::Device;
use crate::layer::Layer;
use crate::stack::Stack;
use crate::stack::plan::Context;

/// The parameters from which a dense stack is worth the trip.
const WIDE: usize = 1 << 17;

impl Tape {
    /// Runs convolutions and wide stacks on `device`, for passes of at least `min_rows`.
    ///
    /// The shapes alone decide where a pass runs, so looking at the weights changes no result.
    #[doc(hidden)]
    #[inline]
    pub fn place_on(&mut self, device: Option<&Device>, min_rows: usize) {
        self.device = device.map(|device| (device.clone(), min_rows));
    }

    #[inline]
    pub(crate) fn device(&self) -> Option<&Device> {
        self.device.as_ref().map(|(device, _)| device)
    }

    #[inline]
    fn device_for(&self, rows: usize) -> Option<&Device> {
        self.device.as_ref().filter(|(_, min_rows)| rows >= *min_rows).map(|(device, _)| device)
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
        let plan = self.plan();
        tape.device_for(rows).filter(|_| {
            let is_large =
                self.block().len() >= WIDE || plan.has(|layer| matches!(layer, Layer::Conv(..)));
            // To look a row up costs less than to send it.
            is_large
                && !plan.is_noisy()
                && !plan.has(|layer| matches!(layer, Layer::Embedding { .. }))
        })
    }

    /// Each of `stacks` on one `input`, with one trip to the device for them all.
    #[cold]
    pub(super) fn forward_on<'t>(
        device: &Device,
        stacks: &[Self],
        contexts: &[Context],
        input: Var<'t>,
    ) -> Option<Vec<Var<'t>>> {
        stacks.iter().for_each(|stack| input.expect_shape([input.rows, stack.plan().inputs()]));
        let (passes, outputs) = device.attempt(|backend| {
            let x = backend.upload(&input.values());
            let pass = |(stack, &context): (&Self, _)| {
                backend.forward(stack.plan(), &stack.block().on(device, backend), &x, context)
            };
            let passes: Vec<_> = stacks.iter().zip(contexts).map(pass).collect();
            let outputs: Vec<_> = passes.iter().map(|pass| &pass.output).collect();
            backend.download(&outputs).map(|outputs| (passes, outputs))
        })?;
        let each = stacks.iter().zip(passes).zip(outputs).map(|((stack, mut pass), values)| {
            if let Some(tracked) = pass.tracked.take() {
                stack.block().write_statistics().numbers.replace(device, tracked);
            }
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
        assert!(dense.plan().inputs() == self.outputs() && !dense.plan().is_noisy(), "they differ");
        let mut images = vec![0; rows * self.bytes()];
        fill(&mut images);
        let passed = device.attempt(|backend| {
            let seen =
                backend.convolve(self.for_device(), &self.block().on(device, backend), &images);
            let pass = backend.forward(
                dense.plan(),
                &dense.block().on(device, backend),
                &seen.output,
                Context::INFERENCE,
            );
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
