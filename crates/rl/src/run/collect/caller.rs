//! The loop that the caller owns: actions go out, and transitions come back, in the environment's units.

use kestrel_env::{Layout, Observation, Observations, Step};

use super::state::{CollectorState, SteppedBy};
use super::transition::Transition;
use crate::run::train::Training;
use crate::state::{State, Visitor};
use crate::{Result, error::invalid};

/// What the caller has been given, and has given, since the last update.
pub(super) struct CallerLoop {
    /// What it has asked for actions on.
    obs: Observations,
    /// Those before clipping and rounding, whose probability a policy gradient needs.
    samples: Vec<f32>,
    /// The same, in the environment's units.
    actions: Vec<f64>,
    pub(super) has_observed: bool,
    /// Where transitions are checked before they count.
    draft: Option<Step>,
}

impl CallerLoop {
    pub(super) fn new(layout: &Layout) -> Self {
        Self {
            obs: Observations::new(layout.shape(), 0),
            samples: Vec::new(),
            actions: Vec::new(),
            has_observed: false,
            draft: None,
        }
    }

    pub(super) fn act(
        &mut self,
        obs: &[Observation],
        state: &CollectorState,
        Training { policy, behavior, .. }: &mut Training,
    ) -> Result<&[f64]> {
        if state.stepped_by != SteppedBy::Caller {
            behavior.reset();
        }
        self.samples.clear();
        self.obs.resize(obs.len());
        for (row, obs) in obs.iter().enumerate() {
            policy.layout.encode(obs, false, &mut self.obs, row)?;
        }
        self.samples.resize(obs.len() * policy.layout.action().size(), 0.0);
        behavior.act(policy, &self.obs, &mut self.samples);
        self.decode(&policy.layout);
        Ok(&self.actions)
    }

    /// Adds `transitions` to `training` as the step that follows the `latest`, and replaces that.
    pub(super) fn observe(
        &mut self,
        transitions: &[Transition],
        latest: &mut Step,
        state: &mut CollectorState,
        training: &mut Training,
    ) -> Result<()> {
        self.decode(&training.policy.layout);
        let Self { obs, samples, actions, draft, has_observed } = self;
        let (layout, is_started) = (&training.policy.layout, state.stepped_by == SteppedBy::Caller);
        let step = draft.get_or_insert_with(|| latest.clone());
        step.upcoming_first.copy_from_slice(&latest.upcoming_first);
        if !is_started {
            step.upcoming_first.fill(true);
        }
        step.begin();
        step.info.fill(None);
        let (size, mut is_out_of_turn) = (layout.action().size(), false);
        for (row, transition) in transitions.iter().enumerate() {
            if let Err(error) = transition.write(layout, step, row) {
                training.may_be_corrupt |= !transition.is_finite();
                return Err(invalid!("at step {}: {error}", training.steps()));
            }
            let range = row * size..(row + 1) * size;
            let (agents, mut is_as_chosen) = (training.policy.agent_states.len(), false);
            if let Some(ours) = actions.get(range.clone()) {
                let ((vector, pixels, mask), given) = (obs.row(row), step.obs.row_mut(row));
                if (vector, pixels) == (given.0, given.1) {
                    let own = std::iter::once(transition.obs).chain(transition.obs.agents());
                    if own.into_iter().all(|obs| obs.action_mask().is_none()) {
                        given.2.copy_from_slice(mask);
                        transition.check_mask(layout, step, row)?;
                    }
                    is_as_chosen = transition.has_action(layout, ours);
                } else {
                    is_out_of_turn |=
                        training.policy.has_memory() || training.trainer().needs().sets_goals;
                }
            }
            match is_as_chosen {
                true => step.action[range.clone()].copy_from_slice(&samples[range]),
                false => training.behavior.forget_log_probs(row, agents),
            }
        }
        training.check_cost(step).map_err(|need| invalid!("{need}; give the cost too"))?;
        // The policy's state moves on with every step, also one that it was not asked about.
        let was_asked = samples.len() >= transitions.len() * size && !is_out_of_turn;
        if !was_asked && training.policy.state_size() > 0 {
            if !is_started {
                training.behavior.reset();
            }
            samples.resize(step.action.len(), 0.0);
            training.behavior.advance_state(&mut training.policy, &step.obs, samples);
        }
        samples.clear();
        std::mem::swap(step, latest);
        (state.stepped_by, *has_observed) = (SteppedBy::Caller, true);
        training.may_be_corrupt &= training.has_updates_due();
        training.add_step(latest);
        state.episodes.count(latest, 0, training.policy.layout.members(), false, &mut training.log);
        if is_out_of_turn {
            training.warnings.add(
                "a policy with memory or goals acted on another observation than this step's; \
                 observe each step before you act on the next",
            );
        }
        Ok(())
    }

    fn decode(&mut self, layout: &Layout) {
        self.actions.resize(self.samples.len(), 0.0);
        layout.action().decode(&self.samples, &mut self.actions);
    }

    /// Whether every sample is whole, and has its observation.
    pub(super) fn is_valid(&self, layout: &Layout) -> bool {
        self.samples.is_empty() || self.samples.len() == self.obs.rows() * layout.action().size()
    }
}

impl State for CallerLoop {
    fn visit(&mut self, visitor: &mut Visitor) {
        visitor.part("obs", &mut self.obs);
        visitor.column("samples", &mut self.samples);
        visitor.value("has_observed", &mut self.has_observed);
    }
}
