//! Looking into a policy, in the environment's units.

use std::ops::Range;

use kestrel_env::{Observation, Observations};
use kestrel_nn::Tape;

use super::{About, Networks, Policy};
use crate::model::Inspection;
use crate::{Result, error::invalid};

impl Policy {
    /// What the networks make of each observation. With a memory, that follows on from the
    /// [`Policy::state`], which stays as it is.
    pub fn inspect(&mut self, obs: &[Observation]) -> Result<Inspection> {
        self.inspect_whole(obs, None)
    }

    /// What the critics make of continuous `actions`, which come one after another: one for each
    /// observation, or any number for a single one.
    pub fn inspect_actions(&mut self, obs: &[Observation], actions: &[f64]) -> Result<Inspection> {
        self.inspect_whole(obs, Some(actions))
    }

    /// Either of those for each agent of a team that shares weights, with the whole team's `actions`.
    /// It is empty for any other policy.
    pub fn inspect_agents(
        &mut self,
        obs: &[Observation],
        actions: Option<&[f64]>,
    ) -> Result<Vec<Inspection>> {
        let Some(sharing) = self.sharing.as_ref().map(|sharing| sharing.groups.clone()) else {
            return Ok(Vec::new());
        };
        let (state, actions) = self.prepare_inspection(obs, actions)?;
        let Self { about, layout, networks, tape, observations, agent_states, .. } = self;
        let (mut all, mut parts) =
            (vec![Inspection::default(); layout.agents()], agent_states.iter());
        for (group, networks) in sharing.iter().zip(networks) {
            let mut own = Observations::new(group.layout.shape(), obs.len());
            for (place, (&agent, part)) in group.agents.iter().zip(&mut parts).enumerate() {
                (0..obs.len()).for_each(|row| {
                    group.write(layout, place, observations.row(row), &mut own, row)
                });
                let state = columns(&state, state.len() / obs.len(), &part.range);
                let (width, range) = (layout.action().size(), &layout.members()[agent].action);
                let actions = actions.as_ref().map(|all| columns(all, width, range));
                all[agent] = networks.inspect(tape, about, &own, &state, actions.as_deref())?;
            }
        }
        self.check_weights().map(|()| all)
    }

    fn inspect_whole(
        &mut self,
        obs: &[Observation],
        actions: Option<&[f64]>,
    ) -> Result<Inspection> {
        if !self.groups().is_empty() {
            return Err(invalid!(
                "the agents of this team have values of their own; use inspect_agents"
            ));
        }
        let (state, actions) = self.prepare_inspection(obs, actions)?;
        let Self { about, networks, tape, observations, .. } = self;
        let seen = networks[0].inspect(tape, about, observations, &state, actions.as_deref());
        self.check_weights().and(seen)
    }

    /// Takes `obs`, and returns their state and the scaled `actions`. A batch of another size starts afresh, and
    /// leaves the episodes under way alone.
    fn prepare_inspection(
        &mut self,
        obs: &[Observation],
        actions: Option<&[f64]>,
    ) -> Result<(Vec<f32>, Option<Vec<f32>>)> {
        self.take(obs)?;
        let len = obs.len() * self.state_size();
        let state = if self.state.len() == len { self.state.clone() } else { vec![0.0; len] };
        let Some(actions) = actions else { return Ok((state, None)) };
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
        Ok((state, Some(scaled)))
    }
}

/// Some columns of rows of this `width`.
fn columns(rows: &[f32], width: usize, range: &Range<usize>) -> Vec<f32> {
    rows.chunks(width.max(1)).flat_map(|row| &row[range.clone()]).copied().collect()
}

impl Networks {
    fn inspect(
        &mut self,
        tape: &mut Tape,
        about: &About,
        obs: &Observations,
        state: &[f32],
        actions: Option<&[f32]>,
    ) -> Result<Inspection> {
        let (tape, size) = (tape.cleared(), self.layout.action().size());
        let rows = actions.map_or(obs.rows(), |actions| actions.len() / size);
        let (features, _) =
            self.encoder.step(tape, obs, (0..rows).map(|row| row % obs.rows()), state, false);
        let seen = match actions {
            None => Some(self.model.inspect(features, &obs.mask)),
            Some(actions) => self.model.inspect_action(features, tape.constant(actions, size)),
        };
        let network = &self.encoder.network;
        let shown =
            if network.shape.parts.is_empty() { 0 } else { network.width() - network.lacking()[0] };
        let all = features.values();
        let features =
            all.chunks(network.width()).flat_map(|row| &row[..shown]).map(|&x| x.into()).collect();
        seen.map(|seen| self.unscaled(Inspection { features, ..seen }, about.reward_scale))
            .ok_or_else(|| {
                invalid!(
                    "this {} has no critic of continuous actions; leave the action out",
                    about.algo
                )
            })
    }

    fn unscaled(&self, mut seen: Inspection, reward_scale: f64) -> Inspection {
        let (mut rewards, costs) = (self.reward_scaling(), self.cost_scaling());
        if let Some(goals) = self.model.goals() {
            rewards = rewards.discounted_every(goals.period);
            let own = self.encoder.normalizer.as_ref();
            let scale = |dim| f64::from(goals.scale(dim, own)) * goals.unit(dim, own);
            seen.goal.iter_mut().enumerate().for_each(|(i, goal)| *goal *= scale(i % goals.size()));
        }
        seen.returns_mut().for_each(|value| *value = rewards.restore(*value) / reward_scale);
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
