//! How a policy's file describes its encoder.

use std::ops::Range;

use kestrel_env::{Image, Layout, append};
use kestrel_nn::Filter;
use serde::{Deserialize, Serialize};

use super::{ImageShape, VectorFeatures};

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

/// How one image becomes features.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct CnnShape {
    pub(crate) image_shape: ImageShape,
    /// The height and width of the part that is looked at.
    pub(crate) crop: [usize; 2],
    /// The channels, kernel and stride of each convolution. With none, the pixels are the features.
    pub(crate) filters: Vec<[usize; 3]>,
}

impl CnnShape {
    pub(super) fn input(&self) -> [usize; 3] {
        [self.crop[0], self.crop[1], self.image_shape.planes]
    }

    pub(super) fn filters(&self) -> impl Iterator<Item = Filter> {
        self.filters.iter().map(|&[channels, kernel, stride]| Filter { channels, kernel, stride })
    }

    /// The weights and the activations of its convolutions, and their last outputs, if they fit.
    pub(crate) fn counts(&self) -> Option<[f64; 3]> {
        let size = |shape: [usize; 3]| shape.iter().map(|&side| side as f64).product::<f64>();
        let (mut shape, mut weights, mut activations) =
            (self.input(), 0.0, size(self.input()) / 4.0);
        for filter in self.filters() {
            weights += size([filter.kernel, filter.kernel, shape[2]]) * filter.channels as f64;
            shape = filter.output(shape)?;
            activations += size(shape);
        }
        Some([weights, activations, size(shape)])
    }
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
            [] => vec![[0..self.seen(layout) - self.critic_features(layout), 0..0]],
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

    /// For each agent of a team, the features of its vector, of its images and of its memory.
    pub(crate) fn of_agents(&self, layout: &Layout) -> Vec<[Range<usize>; 3]> {
        let vector = VectorFeatures::new(layout, self.float_images);
        let (mut widths, mut ends) = (self.image_widths(), [vector.width(), self.seen(layout)]);
        let each = layout.members().iter().map(|member| {
            let images = widths.by_ref().take(member.layout.images(self.float_images).count());
            let images = append(&mut ends[0], images.sum());
            [vector.of(&member.vector), images, append(&mut ends[1], self.units())]
        });
        each.collect()
    }

    pub(crate) fn has_cnn(&self) -> bool {
        self.cnn_shapes.iter().any(|cnn_shape| !cnn_shape.filters.is_empty())
    }

    pub(crate) fn image_widths(&self) -> impl Iterator<Item = usize> {
        let width = |cnn_shape: &CnnShape| match cnn_shape.filters.is_empty() {
            true => cnn_shape.input().iter().product(),
            false => self.features_dim,
        };
        self.cnn_shapes.iter().map(width)
    }

    pub(crate) fn image_features(&self) -> usize {
        self.image_widths().sum()
    }

    /// The features before memory is added to them.
    pub(crate) fn seen(&self, layout: &Layout) -> usize {
        VectorFeatures::new(layout, self.float_images).width() + self.image_features()
    }

    /// Those features in runs, each with whether only critics see it.
    pub(crate) fn runs(&self, layout: &Layout) -> Vec<(Range<usize>, bool)> {
        if self.critic_only.is_empty() {
            return vec![(0..self.seen(layout), false)];
        }
        let vector = VectorFeatures::new(layout, self.float_images);
        let (mut images, mut of_images) = (self.images(layout).peekable(), Vec::new());
        let (mut widths, mut ends, mut runs) =
            (self.image_widths(), [0, 0, vector.width()], Vec::new());
        let leaves = layout.spaces().observation.leaves("").unwrap_or_default();
        for (place, (_, leaf)) in leaves.into_iter().enumerate() {
            let (is_bytes, is_hidden) = (leaf.is_image(), self.critic_only.contains(&place));
            let range = append(&mut ends[usize::from(is_bytes)], leaf.size());
            if images.next_if(|(_, own)| (own.is_bytes, &own.range) == (is_bytes, &range)).is_some()
            {
                of_images.push((append(&mut ends[2], widths.next().unwrap_or(0)), is_hidden));
            } else if !is_bytes {
                runs.push((vector.of(&range), is_hidden));
            }
        }
        runs.extend(of_images);
        runs.retain(|(run, _)| !run.is_empty());
        runs.dedup_by(|next, run| {
            let is_same = next.1 == run.1;
            run.0.end = if is_same { next.0.end } else { run.0.end };
            is_same
        });
        runs
    }

    /// The number of features that only critics see.
    pub(crate) fn critic_features(&self, layout: &Layout) -> usize {
        self.runs(layout).into_iter().filter(|run| run.1).map(|run| run.0.len()).sum()
    }

    /// All the features.
    pub(crate) fn features(&self, layout: &Layout) -> usize {
        self.seen(layout) + self.units() * layout.agents()
    }

    pub(crate) fn without_memory(&self) -> Self {
        Self { recurrent: Recurrent::None, ..self.clone() }
    }

    /// A lower bound on its weights, and a close one, if it can be built for `layout`.
    pub(crate) fn weights(&self, layout: &Layout) -> Option<f64> {
        let widths = 1..=1 << 20;
        let is_possible = self.cnn_shapes.len() == layout.images(self.float_images).count()
            && widths.contains(&self.features_dim)
            && widths.contains(&self.memory_size);
        let mut total = is_possible.then_some(0.0)?;
        for (cnn_shape @ CnnShape { image_shape, crop, .. }, image) in self.images(layout) {
            let is_inside = (1..=image_shape.height).contains(&crop[0])
                && (1..=image_shape.width).contains(&crop[1]);
            let [weights, _, outputs] =
                cnn_shape.counts().filter(|_| is_inside && image_shape.fits(image))?;
            total += if cnn_shape.filters.is_empty() {
                0.0
            } else {
                weights + outputs * self.features_dim as f64
            };
        }
        let remembered =
            Some(self.seen(layout) - self.critic_features(layout)).filter(|&own| own > 0)?;
        Some(
            total
                + 3.0 * self.units() as f64 * (remembered + self.units() * layout.agents()) as f64,
        )
    }
}
