//! A policy's file, which is complete in itself.

use std::path::Path;

use kestrel_env::{Layout, Rng};

use super::{About, Policy};
use crate::model::{EncoderNetwork, Interface};
use crate::state::{State, Visitor};
use crate::tensor_file::{self, Format, TensorFile};
use crate::{Result, error::invalid, migration};

/// The policy that a run directory stands for.
pub(crate) const LATEST: &str = "policy.safetensors";

/// The whole state of its training.
pub const CHECKPOINT: &str = "checkpoint.safetensors";

impl Policy {
    /// Reads a policy file, a checkpoint, or the latest policy of a run directory.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Self::read(&migration::open(path.as_ref(), LATEST)?)
    }

    /// Writes a policy file.
    pub fn save(&mut self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        if path.ends_with(CHECKPOINT) && path.exists() {
            return Err(invalid!("{} holds a checkpoint; save to another file", path.display()));
        }
        self.fetch()?;
        tensor_file::write(path, Format::Policy, &mut Stored(self))
    }

    /// The name of the algorithm that trained it.
    pub fn algorithm(&self) -> &str {
        &self.about.algo
    }

    /// The name of the environment that it was trained on, if that had one.
    pub fn env_name(&self) -> Option<&str> {
        self.about.env.as_deref()
    }

    /// The environment steps that it was trained for.
    pub fn steps(&self) -> u64 {
        self.about.steps
    }

    pub(crate) fn read(file: &TensorFile) -> Result<Self> {
        let about: About = file.value("policy")?;
        let layout = Layout::new(about.spaces.clone()).map_err(|error| file.error(error))?;
        let policy = Self::blank(about, layout, file.data_len() as u64 / 4);
        let mut policy =
            policy.ok_or_else(|| file.error("its networks do not fit its description"))?;
        file.restore(&mut Stored(&mut policy))?;
        Ok(policy)
    }

    /// One whose weights are yet to be set, unless it cannot act in `layout`, or has more weights than
    /// the `available` ones.
    pub(crate) fn blank(about: About, layout: Layout, available: u64) -> Option<Self> {
        about.encoder.weights(&layout).filter(|&weights| weights <= available as f64)?;
        let encoder = EncoderNetwork::new(&about.encoder, &layout, false, &mut Rng::new(0));
        let model = about.architecture.build(&Interface::new(&encoder, &layout), available)?;
        Some(Self::new(about, layout, encoder, model))
    }

    /// How each image is read, such as `, sees 84x84 with 4 channels first`. Empty if there is none.
    #[doc(hidden)]
    pub fn describe_images(&self) -> String {
        self.about
            .encoder
            .cnn_shapes
            .iter()
            .map(|cnn_shape| format!(", sees {}", cnn_shape.image_shape))
            .collect()
    }

    pub(crate) fn visit(&mut self, visitor: &mut Visitor) {
        visitor.value("policy", &mut self.about);
        // The wider numbers come first, which keeps every tensor aligned.
        self.encoder.visit_statistics(visitor);
        self.rewards.iter_mut().for_each(|own| visitor.part("reward_normalizer", own));
        self.costs.iter_mut().for_each(|own| visitor.part("cost_normalizer", own));
        visitor.part("encoder", &mut self.encoder.network);
        self.model.visit(visitor);
    }
}

/// Keeps the visitor out of [`Policy`]'s public face.
pub(super) struct Stored<'a>(pub(super) &'a mut Policy);

impl State for Stored<'_> {
    fn visit(&mut self, visitor: &mut Visitor) {
        self.0.visit(visitor);
    }
}
