//! The goals of a hierarchy: displacements of some observed coordinates.

use kestrel_env::{Layout, ObsNormalizer};
use serde::{Deserialize, Serialize};

/// The running deviations of a coordinate that a goal spans, unless it has a scale.
const DEVIATIONS: f32 = 3.0;

/// What goals are about, and how long they last.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Goals {
    pub(crate) period: usize,
    /// The coordinates, as columns of an observation's vector.
    pub(crate) features: Vec<usize>,
    /// How far a goal reaches: one for all coordinates, one each, or none to follow the normalizer.
    pub(crate) scale: Vec<f32>,
    /// What the high level's rewards are multiplied by.
    pub(crate) reward_scale: f32,
}

impl Goals {
    /// The most scales that an offset counts for, as a normalized observation is clipped too.
    pub(crate) const CLIP: f32 = 10.0;

    pub(crate) fn size(&self) -> usize {
        self.features.len()
    }

    pub(super) fn fit(&self, layout: &Layout) -> bool {
        let vector = layout.shape().vector;
        self.size() > 0
            && self.features.iter().all(|&feature| feature < vector)
            && [0, 1, self.size()].contains(&self.scale.len())
            && self.scale.iter().chain([&self.reward_scale]).all(|scale| *scale > 0.0)
    }

    /// The displacement that a goal of 1 stands for in a narrowed coordinate. 0 if that has never varied.
    #[inline]
    pub(crate) fn scale(&self, dim: usize, normalizer: Option<&ObsNormalizer>) -> f32 {
        match (self.scale.get(dim).or(self.scale.first()), self.statistics(dim, normalizer)) {
            (Some(&given), _) => (f64::from(given) / self.unit(dim, normalizer)) as f32,
            (None, Some((normalizer, place))) => match normalizer.shift_and_scale()[1][place] {
                0.0 => 0.0,
                scale => DEVIATIONS * scale.recip(),
            },
            (None, None) => 1.0,
        }
    }

    /// What 1 in a narrowed coordinate is in the observation's units.
    #[inline]
    pub(crate) fn unit(&self, dim: usize, normalizer: Option<&ObsNormalizer>) -> f64 {
        self.statistics(dim, normalizer).map_or(1.0, |(own, place)| own.origin.unit[place])
    }

    #[inline]
    fn statistics<'a>(
        &self,
        dim: usize,
        normalizer: Option<&'a ObsNormalizer>,
    ) -> Option<(&'a ObsNormalizer, usize)> {
        normalizer.zip(normalizer?.place(self.features[dim]))
    }

    /// x(s), from its raw `vector`.
    #[inline]
    pub(crate) fn place(&self, vector: &[f32]) -> impl Iterator<Item = f32> {
        self.features.iter().map(|&feature| vector[feature])
    }

    /// The goal that leads `from` a raw vector `to` a place, in units of the scale.
    #[inline]
    pub(crate) fn between(
        &self,
        from: &[f32],
        to: impl IntoIterator<Item = f32>,
        normalizer: Option<&ObsNormalizer>,
    ) -> impl Iterator<Item = f32> {
        let offsets = self.place(from).zip(to).map(|(from, to)| to - from).enumerate();
        offsets.map(move |(dim, offset)| {
            let scale = self.scale(dim, normalizer);
            if scale > 0.0 { (offset / scale).clamp(-Self::CLIP, Self::CLIP) } else { 0.0 }
        })
    }
}
