//! A pass that has run on a [`Device`], as the tape keeps it, and its backward pass.

use crate::block::{Block, Gradients};
use crate::conv::Conv;
use crate::device::{Array, Backend, Device, Pass, Slopes};

/// A pass through a stack, whose input came from the tape or from a convolution.
pub(super) struct Placed {
    pub(super) device: Device,
    pub(super) input: Option<usize>,
    pub(super) conv: Option<(Conv, Pass)>,
    pub(super) stack: Block,
    pub(super) pass: Pass,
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
                    add(
                        backend,
                        conv.block(),
                        backend.convolve_backward(conv.for_device(), seen, &dy),
                    );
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
