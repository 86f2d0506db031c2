//! How a policy's file describes its encoder.

use std::ops::Range;

use kestrel_env::{Image, Layout, append};
use kestrel_nn::Size;
use serde::{Deserialize, Serialize};

use super::part::{Part, PartShape, Placed};
use super::{CnnShape, VectorFeatures};

/// The kind of memory that a policy has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "train", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Recurrent {
    /// It acts on the latest observation alone.
    None,
    /// A gated recurrent unit (Cho et al., 2014).
    Gru,
    /// A long short-term memory (Hochreiter and Schmidhuber, 1997).
    Lstm,
}

/// All that decides an encoder's layers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct EncoderShape {
    /// One for each image.
    pub(crate) cnn_shapes: Vec<CnnShape>,
    /// Whether images of other numbers than bytes are among them.
    #[serde(default)]
    pub(crate) float_images: bool,
    /// Whether they are scaled by what they have held, and not by their bounds.
    #[serde(default)]
    pub(crate) scales_images: bool,
    /// The width of the dense layer after each one's convolutions.
    pub(crate) features_dim: usize,
    /// Whether layer norm follows that layer, in place of ReLU.
    pub(crate) layer_norm: bool,
    pub(crate) recurrent: Recurrent,
    pub(crate) memory_size: usize,
    /// The leaves of the observation, by their places, that only critics see. Their features come last.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) critic_only: Vec<usize>,
    /// The parts with layers of their own.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) parts: Vec<PartShape>,
    /// Whether critics have layers apart from the actor's. The features are then the actor's, and all of theirs.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_unshared: bool,
}

/// An image or a part, by its place among those.
#[derive(Clone, Copy)]
pub(crate) enum Origin {
    Image(usize),
    Part(usize),
}

/// What gives some of the features that follow the vector's.
pub(crate) struct BranchShape {
    pub(crate) origin: Origin,
    pub(crate) leaf: usize,
    pub(crate) width: usize,
    /// Whether only critics see it.
    pub(crate) is_critic_only: bool,
}

impl EncoderShape {
    pub(crate) fn units(&self) -> usize {
        if self.recurrent == Recurrent::None { 0 } else { self.memory_size }
    }

    /// The numbers that each agent's memory carries from step to step.
    pub(crate) fn state_size(&self) -> usize {
        self.units() * if self.recurrent == Recurrent::Lstm { 2 } else { 1 }
    }

    /// What the parameters of one of `count` memories are named after.
    pub(crate) fn memory_name(index: usize, count: usize) -> String {
        if count == 1 { "memory".into() } else { format!("memory.{index}") }
    }

    /// The features that each agent's memory reads, once those for critics are at the end.
    pub(crate) fn remembered(&self, layout: &Layout) -> Vec<[Range<usize>; 2]> {
        match layout.members() {
            [] => vec![[0..self.seen(layout) - self.lacking(layout)[0], 0..0]],
            _ => self
                .of_agents(layout)
                .into_iter()
                .map(|[vector, images, _]| [vector, images])
                .collect(),
        }
    }

    /// Each CNN's shape, with its image.
    pub(crate) fn images<'a>(
        &'a self,
        layout: &'a Layout,
    ) -> impl Iterator<Item = (&'a CnnShape, &'a Image)> {
        self.cnn_shapes.iter().zip(layout.images(self.float_images))
    }

    /// For each agent of a team, the features of its vector, of its branches and of its memory.
    pub(crate) fn of_agents(&self, layout: &Layout) -> Vec<[Range<usize>; 3]> {
        let (vector, mut branches) =
            (self.vector(layout), self.branches(layout).into_iter().peekable());
        let (mut leaves, mut ends) = (0, [vector.width(), self.seen(layout)]);
        let each = layout.members().iter().map(|member| {
            leaves += member.layout.spaces().observation.leaves("").map_or(0, |own| own.len());
            let own = std::iter::from_fn(|| branches.next_if(|own| own.leaf < leaves));
            let own = append(&mut ends[0], own.map(|own| own.width).sum());
            [vector.of(&member.vector), own, append(&mut ends[1], self.units())]
        });
        each.collect()
    }

    pub(crate) fn has_cnn(&self) -> bool {
        self.cnn_shapes.iter().any(|cnn_shape| !cnn_shape.filters.is_empty())
    }

    /// Whether any layer lies between an observation and its features, apart from a memory.
    pub(crate) fn has_layers(&self) -> bool {
        self.has_cnn() || !self.parts.is_empty()
    }

    /// Its parts, or the place of one that does not fit the `layout`, and why.
    pub(crate) fn lowered(&self, layout: &Layout) -> Result<Vec<Part>, (usize, String)> {
        let placed =
            if self.parts.is_empty() { Vec::new() } else { Placed::all(layout, self.float_images) };
        let lower = |(index, own)| {
            Part::new(own, layout, &placed, &self.cnn_shapes).map_err(|cause| (index, cause))
        };
        self.parts.iter().enumerate().map(lower).collect()
    }

    /// The part that a leaf belongs to.
    pub(crate) fn part_of(&self, leaf: usize) -> Option<usize> {
        self.parts.iter().position(|part| part.leaves.contains(&leaf))
    }

    /// What is made of the columns that no branch takes.
    pub(crate) fn vector(&self, layout: &Layout) -> VectorFeatures {
        let all = VectorFeatures::new(layout, self.float_images);
        if self.parts.is_empty() {
            return all;
        }
        let is_taken = |leaf| {
            self.part_of(leaf).is_some() || self.parts.iter().any(|part| part.mask == Some(leaf))
        };
        let placed = Placed::all(layout, self.float_images).into_iter().enumerate();
        let taken = placed.filter(|(leaf, own)| !own.leaf.is_image() && is_taken(*leaf));
        taken.fold(all, |rest, (_, own)| rest.without(&own.range))
    }

    /// Those features in runs, each with whether only critics see it.
    pub(crate) fn vector_runs(&self, layout: &Layout) -> Vec<(Range<usize>, bool)> {
        let vector = self.vector(layout);
        let mut runs = vec![(0..vector.width(), false)];
        if !self.critic_only.is_empty() {
            let placed = Placed::all(layout, self.float_images).into_iter().enumerate();
            let numbers = placed.filter(|(_, own)| !own.leaf.is_image());
            runs = numbers
                .map(|(leaf, own)| (vector.of(&own.range), self.critic_only.contains(&leaf)))
                .collect();
        }
        runs.retain(|(run, _)| !run.is_empty());
        runs.dedup_by(|next, run| {
            let is_same = next.1 == run.1;
            run.0.end = if is_same { next.0.end } else { run.0.end };
            is_same
        });
        runs
    }

    /// In the order of the observation's leaves.
    pub(crate) fn branches(&self, layout: &Layout) -> Vec<BranchShape> {
        if self.cnn_shapes.is_empty() && self.parts.is_empty() {
            return Vec::new();
        }
        let branch = |(leaf, own): (usize, Placed)| {
            let (origin, width) = match self.part_of(leaf) {
                Some(index) => Some(&self.parts[index])
                    .filter(|own| own.leaves.start == leaf)
                    .map(|own| (Origin::Part(index), own.width))?,
                None => {
                    let shape = self.cnn_shapes.get(own.image?)?;
                    let width = if shape.filters.is_empty() {
                        shape.input().iter().product()
                    } else {
                        self.features_dim
                    };
                    (Origin::Image(own.image?), width)
                }
            };
            Some(BranchShape {
                origin,
                leaf,
                width,
                is_critic_only: self.critic_only.contains(&leaf),
            })
        };
        Placed::all(layout, self.float_images).into_iter().enumerate().filter_map(branch).collect()
    }

    /// Where features go that only critics see, or that the actor does too: 0 is its side, and 1 theirs.
    pub(super) fn sides(&self, is_critic_only: bool) -> Range<usize> {
        usize::from(is_critic_only)..1 + usize::from(is_critic_only || self.is_unshared)
    }

    /// The features on each side.
    fn side_widths(&self, layout: &Layout) -> [usize; 2] {
        let runs = self
            .vector_runs(layout)
            .into_iter()
            .map(|(run, is_critic_only)| (run.len(), is_critic_only));
        let mut widths = [0; 2];
        for (width, is_critic_only) in
            runs.chain(self.branches(layout).iter().map(|own| (own.width, own.is_critic_only)))
        {
            self.sides(is_critic_only).for_each(|side| widths[side] += width);
        }
        widths
    }

    /// The features before memory is added to them.
    pub(crate) fn seen(&self, layout: &Layout) -> usize {
        self.side_widths(layout).iter().sum()
    }

    /// The features at the end that the actor lacks, and those at the start that critics lack.
    pub(crate) fn lacking(&self, layout: &Layout) -> [usize; 2] {
        let [actor, critics] = self.side_widths(layout);
        [critics, if self.is_unshared { actor } else { 0 }]
    }

    /// All the features.
    pub(crate) fn features(&self, layout: &Layout) -> usize {
        self.seen(layout) + self.units() * layout.agents()
    }

    /// The same for one network, and without a memory.
    pub(crate) fn for_one_step(&self) -> Self {
        Self { recurrent: Recurrent::None, is_unshared: false, ..self.clone() }
    }

    /// A lower bound on its size, and a close one, if it can be built for `layout`.
    pub(crate) fn size(&self, layout: &Layout) -> Option<Size> {
        let widths = 1..=1 << 20;
        let is_possible = self.cnn_shapes.len() == layout.images(self.float_images).count()
            && widths.contains(&self.features_dim)
            && widths.contains(&self.memory_size);
        let mut of_images = is_possible.then(Vec::new)?;
        for (cnn_shape @ CnnShape { image_shape, crop, .. }, image) in self.images(layout) {
            let is_inside = (1..=image_shape.height).contains(&crop[0])
                && (1..=image_shape.width).contains(&crop[1]);
            let [weights, activations, outputs] =
                cnn_shape.counts().filter(|_| is_inside && image_shape.fits(image))?;
            let dense =
                if cnn_shape.filters.is_empty() { 0.0 } else { outputs * self.features_dim as f64 };
            of_images.push(Size { weights: weights + dense, activations });
        }
        let (parts, mut total) = (self.lowered(layout).ok()?, Size::default());
        let is_whole = |(index, (part, shape)): (usize, (&Part, &PartShape))| {
            let hidden = |leaf| self.critic_only.contains(&leaf);
            part.width == shape.width
                && shape.leaves.clone().all(|leaf| self.part_of(leaf) == Some(index))
                && shape.mask.is_none_or(|leaf| !hidden(leaf) || hidden(shape.leaves.start))
        };
        (parts.iter().zip(&self.parts).enumerate().all(is_whole)
            && !(self.is_unshared && self.units() > 0))
            .then_some(())?;
        for BranchShape { origin, is_critic_only, .. } in self.branches(layout) {
            let own = match origin {
                Origin::Image(image) => of_images[image],
                Origin::Part(index) => parts[index].size(),
            };
            total = total + own.times(self.sides(is_critic_only).len());
        }
        let remembered = Some(self.side_widths(layout)[0]).filter(|&own| own > 0)?;
        total.weights +=
            3.0 * self.units() as f64 * (remembered + self.units() * layout.agents()) as f64;
        Some(total)
    }
}
