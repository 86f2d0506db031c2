//! A policy's file, which is complete in itself.

use std::path::Path;

use kestrel_env::{Layout, Rng};

use super::{About, Networks, Policy};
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
        let groups =
            about.team.as_ref().map_or(Some(Vec::new()), |team| team.groups_of(&layout))?;
        let (mut networks, mut left) = (Vec::new(), available as f64);
        for (index, (shape, architecture)) in about.shapes().enumerate() {
            let own = groups.get(index).map_or(&layout, |group| &group.layout);
            let of_encoder =
                shape.size(own).map(|size| size.weights).filter(|&weights| weights <= left)?;
            let encoder = EncoderNetwork::new(shape, own, false, &mut Rng::new(0));
            let model = architecture.build(&Interface::new(&encoder, own), left as u64)?;
            left -= of_encoder + architecture.size(own, shape)?.weights;
            networks.push(Networks::new(&about, own.clone(), encoder, model));
        }
        Some(Self::new(about, layout, groups, networks))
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
        self.visit_networks(visitor, |_, own, visitor| own.visit_statistics(visitor));
        self.visit_networks(visitor, |_, own, visitor| own.visit(visitor));
    }

    /// What the names of the parameters of its networks at this `index` start with.
    pub(crate) fn name_of_networks(&self, index: usize) -> String {
        if self.groups().is_empty() { String::new() } else { format!("groups.{index}.") }
    }

    /// Lets `visit` show what belongs to each of its networks. In a team, that is under `groups` and their place.
    pub(crate) fn visit_networks(
        &mut self,
        visitor: &mut Visitor,
        mut visit: impl FnMut(usize, &mut Networks, &mut Visitor),
    ) {
        if self.groups().is_empty() {
            return visit(0, &mut self.networks[0], visitor);
        }
        for (index, own) in self.networks.iter_mut().enumerate() {
            visitor.under(&format!("groups.{index}"), |visitor| visit(index, own, visitor));
        }
    }
}

/// Keeps the visitor out of [`Policy`]'s public face.
pub(super) struct Stored<'a>(pub(super) &'a mut Policy);

impl State for Stored<'_> {
    fn visit(&mut self, visitor: &mut Visitor) {
        self.0.visit(visitor);
    }
}
