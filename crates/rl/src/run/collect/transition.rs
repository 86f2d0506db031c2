//! A step that comes from outside, and its checks.

use kestrel_env::{Layout, Observation, Outcome, Step};

use crate::{Result, error::invalid};

/// One step that somebody else took.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Transition<'a> {
    /// What was seen.
    pub obs: &'a Observation,
    /// What was done.
    pub action: &'a [f64],
    /// The reward, and whether the episode ended.
    pub outcome: Outcome,
    /// What was seen next: at an episode's end its final observation, not the one after a reset.
    pub next_obs: &'a Observation,
    /// For a team, each agent's outcome. Then `outcome` says only whether all of them are truncated.
    pub agent_outcomes: &'a [Outcome],
}

impl<'a> Transition<'a> {
    /// From `obs` by `action` to `next_obs`.
    pub fn new(
        obs: &'a Observation,
        action: &'a [f64],
        outcome: Outcome,
        next_obs: &'a Observation,
    ) -> Self {
        Self { obs, action, outcome, next_obs, agent_outcomes: &[] }
    }

    /// The same for a team, with an outcome for each agent. `action` has a place for absent ones too.
    pub fn of_team(
        obs: &'a Observation,
        action: &'a [f64],
        agent_outcomes: &'a [Outcome],
        next_obs: &'a Observation,
    ) -> Self {
        Self { agent_outcomes, ..Self::new(obs, action, Outcome::default(), next_obs) }
    }

    /// Checks it, and writes it to a row of a step that has begun.
    pub(super) fn write(&self, layout: &Layout, step: &mut Step, row: usize) -> Result<()> {
        if layout.spaces().is_game() {
            return Err(invalid!("a game takes no steps from outside; let learn play it"));
        }
        let size = layout.action().size();
        let action = &mut step.action[row * size..][..size];
        layout.encode(self.obs, false, &mut step.obs, row)?;
        layout.action().encode(self.action, action)?;
        self.check_mask(layout, step, row)?;
        Ok(match (layout.members(), self.agent_outcomes) {
            ([], []) => step.finish(layout, row, self.next_obs, self.outcome),
            (_, each) => step.finish_team(layout, row, self.next_obs, each, self.outcome.truncated),
        }?)
    }

    /// Whether its action is this one but for rounding, apart from the agents that are not there.
    pub(super) fn has_action(&self, layout: &Layout, action: &[f64]) -> bool {
        let agents = layout.members().iter().zip(self.obs.agents());
        let is_absent =
            agents.flat_map(|(member, obs)| member.action.clone().map(|_| obs.is_empty()));
        let mut each =
            action.iter().zip(self.action).zip(is_absent.chain(std::iter::repeat(false)));
        each.all(|((a, b), is_absent)| is_absent || (a - b).abs() <= 1e-6 * a.abs())
    }

    pub(super) fn is_finite(&self) -> bool {
        let seen =
            [self.obs, self.next_obs].into_iter().flat_map(|obs| obs.agents().iter().chain([obs]));
        let rewards =
            self.agent_outcomes.iter().chain([&self.outcome]).map(|outcome| &outcome.reward);
        seen.flat_map(Observation::values).chain(rewards).all(|&x| (x as f32).is_finite())
    }

    pub(super) fn check_mask(&self, layout: &Layout, step: &Step, row: usize) -> Result<()> {
        match layout.action().allows(step.obs.row(row).2, step.action_of(row)) {
            true => Ok(()),
            false => Err(invalid!("the action {:?} is one that its mask forbids", self.action)),
        }
    }
}
