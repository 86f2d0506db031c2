//! Two levels: one that now and then sets a goal, and one that acts to reach it.
//!
//! A goal is a displacement of some observed coordinates x. It is kept as the place x(s) + g that it
//! names, so the goal transition g' = x(s) + g - x(s') needs no step of its own.

use kestrel_env::{ObsNormalizer, Rng};
use kestrel_nn::Var;
use serde::{Deserialize, Serialize};

use super::{
    Acting, Architecture, Deterministic, DeterministicShape, Inspection, Interface, Manner, Model,
    Sizes, widened,
};
use crate::state::{State, Visitor};

/// The running deviations of a coordinate that a goal spans, unless it has a scale.
const DEVIATIONS: f32 = 3.0;

/// What goals are about, and how long they last.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Goals {
    pub(crate) period: usize,
    /// The coordinates, as columns of an observation's vector.
    pub(crate) features: Vec<usize>,
    /// How far a goal reaches: one for all coordinates, one each, or none to follow the normaliser.
    pub(crate) scale: Vec<f32>,
    /// What the high level's rewards are multiplied by.
    pub(crate) reward_scale: f32,
}

impl Goals {
    /// The most scales that an offset counts for, as a normalised observation is clipped too.
    pub(crate) const CLIP: f32 = 10.0;

    pub(crate) fn size(&self) -> usize {
        self.features.len()
    }

    pub(super) fn fit(&self, interface: &Interface) -> bool {
        let vector = interface.layout().shape().vector;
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

#[derive(Clone)]
pub(crate) struct Hierarchy {
    shape: DeterministicShape,
    pub(crate) goals: Goals,
    /// From features to a goal.
    pub(crate) high: Deterministic,
    /// From features and a goal to an action.
    pub(crate) low: Deterministic,
}

impl Hierarchy {
    pub(crate) fn new(
        shape: &DeterministicShape,
        goals: &Goals,
        interface: &Interface,
        rng: &mut Rng,
    ) -> Self {
        let (features, steady) =
            (interface.features(), DeterministicShape { drifts: false, ..shape.clone() });
        Self {
            high: Deterministic::new(&steady, Sizes::continuous(features, goals.size()), rng),
            low: Deterministic::new(
                shape,
                Sizes::of(features + goals.size(), interface.action()),
                rng,
            ),
            shape: shape.clone(),
            goals: goals.clone(),
        }
    }

    /// Counts the step, and sets a new goal in each row that has none or has had its own long enough.
    fn renew_goals(&self, acting: &mut Acting) {
        let Acting { features, raw, normalizer, rng, state, epsilon, manner, .. } = acting;
        let (goals, mut proposed) = (&self.goals, None);
        let states = state.chunks_exact_mut(self.state_size());
        for (row, (state, raw)) in
            states.zip(raw.chunks(raw.len() / features.shape()[0])).enumerate()
        {
            let (age, place) = state[..=goals.size()].split_first_mut().expect("it has an age");
            if (1.0..goals.period as f32).contains(age) {
                *age += 1.0;
                continue;
            }
            *age = 1.0;
            let all = proposed.get_or_insert_with(|| self.high.actor.scores(*features, &[]));
            place.copy_from_slice(&all.values()[row * goals.size()..][..goals.size()]);
            match (rng.as_deref_mut(), *manner) {
                (Some(rng), _) if *epsilon >= 1.0 => {
                    place.fill_with(|| rng.uniform(-1.0, 1.0) as f32)
                }
                (Some(rng), Manner::Goals { goal, .. }) => goal.disturb(place, &mut [], rng),
                _ => {}
            }
            for (dim, (goal, x)) in place.iter_mut().zip(goals.place(raw)).enumerate() {
                *goal = x + *goal * goals.scale(dim, *normalizer);
            }
        }
    }
}

impl Model for Hierarchy {
    fn architecture(&self) -> Architecture {
        Architecture::Hierarchy { level: self.shape.clone(), goals: self.goals.clone() }
    }

    /// The steps that the goal has been followed for, the place that it names, and the noise so far.
    fn state_size(&self) -> usize {
        1 + self.goals.size() + self.low.state_size()
    }

    fn remembers(&self) -> bool {
        true
    }

    fn act(&self, mut acting: Acting, actions: &mut [f32]) {
        self.renew_goals(&mut acting);
        let Acting { features, raw, normalizer, mask, mut rng, state, manner, .. } = acting;
        let (rows, size, state_size) = (features.shape()[0], self.goals.size(), self.state_size());
        let goal = features.tape().constant_with(rows, size, |out| {
            let each = state.chunks(state_size).zip(raw.chunks(raw.len() / rows));
            let goals = each.flat_map(|(state, raw)| {
                self.goals.between(raw, state[1..].iter().copied(), normalizer)
            });
            out.iter_mut().zip(goals).for_each(|(out, goal)| *out = goal);
        });
        self.low.actor.decide(features.concat(goal), mask, rng.as_deref_mut(), actions);
        let Some(rng) = rng.filter(|_| !self.low.actor.is_discrete) else { return };
        for (action, state) in
            actions.chunks_mut(actions.len() / rows).zip(state.chunks_mut(state_size))
        {
            manner.disturb(action, &mut state[1 + size..], rng);
        }
    }

    /// The goal that would be set here, its value, and what the low level would do about it.
    fn inspect(&self, features: Var, mask: &[bool]) -> Inspection {
        let goal = self.high.actor.scores(features, &[]);
        let mut seen = self.high.critics.inspect(features, goal);
        seen.returns_mut().for_each(|value| *value /= f64::from(self.goals.reward_scale));
        let Inspection { mean, probs, .. } = self.low.inspect(features.concat(goal), mask);
        Inspection { goal: widened(goal), mean, probs, ..seen }
    }

    fn goals(&self) -> Option<&Goals> {
        Some(&self.goals)
    }
}

impl State for Hierarchy {
    fn visit(&mut self, visitor: &mut Visitor) {
        visitor.part("high", &mut self.high);
        visitor.part("low", &mut self.low);
    }
}
