//! What a model is built between.

use std::cell::Cell;

use kestrel_env::{ActionLayout, Layout};

use super::{EncoderNetwork, EncoderShape};

/// The encoder whose features a model takes, and the actions that it gives.
pub struct Interface {
    encoder: EncoderNetwork,
    layout: Layout,
    is_encoder_taken: Cell<bool>,
}

impl Interface {
    pub(crate) fn new(encoder: &EncoderNetwork, layout: &Layout) -> Self {
        Self {
            encoder: encoder.clone(),
            layout: layout.clone(),
            is_encoder_taken: Cell::new(false),
        }
    }

    /// The number of features.
    pub fn features(&self) -> usize {
        self.encoder.width()
    }

    /// How many of them the actor lacks, at the end, and how many critics do, at the start.
    pub(crate) fn lacking(&self) -> [usize; 2] {
        self.encoder.lacking()
    }

    /// How actions are laid out.
    pub fn action(&self) -> &ActionLayout {
        self.layout.action()
    }

    pub(crate) fn layout(&self) -> &Layout {
        &self.layout
    }

    pub(crate) fn shape(&self) -> &EncoderShape {
        &self.encoder.shape
    }

    /// The layers that images, named parts and memory pass through. Add their blocks to the optimizer of the loss
    /// that is to train them. An algorithm that never asks for them is refused if there are any.
    pub fn encoder(&self) -> &EncoderNetwork {
        self.is_encoder_taken.set(true);
        &self.encoder
    }

    pub(crate) fn is_encoder_trained(&self) -> bool {
        self.is_encoder_taken.get() || self.encoder.is_empty()
    }
}
