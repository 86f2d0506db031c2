//! Looking into a policy, in the environment's units.

use kestrel_env::Observation;

use super::Policy;
use crate::model::Inspection;
use crate::{Result, error::invalid};

impl Policy {
    /// What the networks make of each observation. With a memory, that follows on from the
    /// [`Policy::state`], which stays as it is.
    pub fn inspect(&mut self, obs: &[Observation]) -> Result<Inspection> {
        self.take(obs)?;
        let state = self.state_to_inspect(obs.len());
        let (features, _) =
            self.encoder.step(self.tape.cleared(), &self.observations, 0..obs.len(), &state);
        let seen = self.model.inspect(features, &self.observations.mask);
        self.check_weights().map(|()| self.unscaled(seen))
    }

    /// What the critics make of continuous `actions`, which come one after another: one for each
    /// observation, or any number for a single one.
    pub fn inspect_actions(&mut self, obs: &[Observation], actions: &[f64]) -> Result<Inspection> {
        self.take(obs)?;
        let state = self.state_to_inspect(obs.len());
        let size = self.layout.action().size();
        let rows = actions.len().div_ceil(size);
        if rows == 0 || (obs.len() > 1 && rows != obs.len()) {
            return Err(invalid!(
                "there are {rows} actions for {} observations; give one for each, or a single observation",
                obs.len()
            ));
        }
        let mut scaled = vec![0.0; rows * size];
        for (action, out) in actions.chunks(size).zip(scaled.chunks_mut(size)) {
            self.layout.action().encode(action, out)?;
        }
        let (tape, seen) = (self.tape.cleared(), (0..rows).map(|row| row % obs.len()));
        let (features, _) = self.encoder.step(tape, &self.observations, seen, &state);
        let seen = self.model.inspect_action(features, tape.constant(&scaled, size));
        self.check_weights()?;
        seen.map(|seen| self.unscaled(seen)).ok_or_else(|| {
            invalid!(
                "this {} has no critic of continuous actions; leave the action out",
                self.about.algo
            )
        })
    }

    /// A batch of another size starts afresh, and leaves the episodes under way alone.
    fn state_to_inspect(&self, rows: usize) -> Vec<f32> {
        let len = rows * self.state_size();
        if self.state.len() == len { self.state.clone() } else { vec![0.0; len] }
    }

    fn unscaled(&self, mut seen: Inspection) -> Inspection {
        let (mut rewards, costs) = (self.reward_scaling(), self.cost_scaling());
        if let Some(goals) = self.model.goals() {
            rewards = rewards.discounted_every(goals.period);
            let own = self.encoder.normalizer.as_ref();
            let scale = |dim| f64::from(goals.scale(dim, own)) * goals.unit(dim, own);
            seen.goal.iter_mut().enumerate().for_each(|(i, goal)| *goal *= scale(i % goals.size()));
        }
        seen.returns_mut()
            .for_each(|value| *value = rewards.restore(*value) / self.about.reward_scale);
        seen.cost.iter_mut().for_each(|cost| *cost = costs.restore(*cost));
        let scales: Vec<_> = self.layout.action().scales().collect();
        for (mean, (centre, radius)) in seen.mean.iter_mut().zip(scales.iter().cycle()) {
            *mean = centre + radius * *mean;
        }
        seen.std
            .iter_mut()
            .zip(scales.iter().cycle())
            .for_each(|(std, (_, radius))| *std *= radius);
        seen
    }
}
