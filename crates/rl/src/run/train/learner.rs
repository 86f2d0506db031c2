//! What trains one set of networks: those of the only agent, or of a group that shares them.

use kestrel_env::{Group, Layout, Step, append};

use super::agent_steps::{AgentSteps, Place};
use super::buffer::Buffer;
use super::policy_state::Noted;
use super::updater::Updater;
use crate::Policy;
use crate::algo::Data;
use crate::policy::Networks;
use crate::state::{State, Visitor};

pub(super) struct Learner {
    pub(super) updater: Updater,
    pub(super) buffer: Buffer,
    /// There for a group.
    pub(super) agent_steps: Option<AgentSteps>,
}

/// A step, as one learner takes it.
pub(super) struct Rows<'a> {
    pub(super) step: &'a Step,
    /// The place of its first row among all that the learner has.
    pub(super) first: usize,
    pub(super) networks: &'a mut Networks,
    pub(super) updater: &'a mut Updater,
    /// Its extras hold what was noted of the rows.
    pub(super) buffer: &'a mut Buffer,
}

impl Rows<'_> {
    /// Stores them, once the buffer has prepared them.
    #[inline]
    pub(super) fn push(&mut self) {
        self.updater.trainer.observe(self.step, &self.buffer.extras.rewards, self.first);
        self.buffer.push(self.step, self.first);
    }
}

impl Learner {
    /// Tells each of the `learners` where its part is of all that is noted of a team.
    pub(super) fn lay_out_notes(learners: &mut [Self], policy: &Policy) {
        let mut ends = [0; 2];
        for ((learner, networks), group) in
            learners.iter_mut().zip(&policy.networks).zip(policy.groups())
        {
            let sizes = [learner.buffer.store.note_size, networks.memory_size()];
            let places = learner.agent_steps.iter_mut().flat_map(|own| &mut own.places);
            for ((place, size), end) in places.zip(sizes).zip(&mut ends) {
                *place =
                    Place { start: append(end, size * group.agents.len()).start, size, total: 0 };
            }
        }
        for own in learners.iter_mut().filter_map(|learner| learner.agent_steps.as_mut()) {
            own.places.iter_mut().zip(ends).for_each(|(place, total)| place.total = total);
        }
    }

    /// Its own rows of a `step` of the environments from `first_env` on.
    #[inline]
    pub(super) fn rows<'a>(
        &'a mut self,
        (layout, group, networks): (&Layout, Option<&Group>, &'a mut Networks),
        (step, first_env): (&'a Step, usize),
        noted: &Noted,
    ) -> Rows<'a> {
        let Self { updater, buffer, agent_steps } = self;
        let Some((own, group)) = agent_steps.as_mut().zip(group) else {
            buffer.extras.notes.clone_from(&noted.notes);
            buffer.extras.notes.resize(step.rows() * buffer.store.note_size, f32::NAN);
            buffer.extras.memories.clone_from(&noted.memories);
            return Rows { step, first: first_env, networks, updater, buffer };
        };
        own.split((layout, group), (step, first_env), noted, &mut buffer.extras);
        Rows { step: &own.step, first: first_env * group.agents.len(), networks, updater, buffer }
    }

    /// The updates that its rollout takes, if it has one.
    #[inline]
    pub(super) fn rollout_updates(&self) -> Option<usize> {
        let Data::Rollout { batch_size, n_epochs, .. } = self.updater.trainer.data() else {
            return None;
        };
        Some(n_epochs * self.buffer.store.len().div_ceil(batch_size))
    }

    pub(super) fn clear_rollout(&mut self) {
        self.buffer.store.clear();
        self.updater.scratch.order.clear();
    }

    /// Whether what was read from a file can be learned from, after so many `updates` of any rollout.
    pub(super) fn is_valid(&self, networks: &Networks, updates: usize) -> bool {
        let (store, stored) = (&self.buffer.store, self.buffer.store.len());
        store.is_valid()
            && store.has_actions_of(networks.layout.action())
            && self.updater.scratch.order.fits(stored)
            && (updates == 0 || stored == 0 || self.updater.trainer.has_begun(stored))
    }

    /// Shows its state, and what its `networks` keep only for training.
    pub(super) fn visit(&mut self, networks: &mut Networks, visitor: &mut Visitor) {
        let (Self { updater, buffer, agent_steps }, Networks { encoder, rewards, costs, .. }) =
            (self, networks);
        encoder.normalizer.iter().for_each(|own| buffer.origin.clone_from(&own.origin));
        rewards.iter_mut().for_each(|own| visitor.value("running_rewards", &mut own.running));
        costs.iter_mut().for_each(|own| visitor.value("running_costs", &mut own.running));
        visitor.part("learner", &mut *updater.trainer);
        updater.curiosity.iter_mut().for_each(|icm| visitor.part("curiosity", icm));
        visitor.part("store", &mut buffer.store);
        if !buffer.store.is_replay() {
            visitor.part("minibatches", &mut updater.scratch.order);
        }
        if let Some(own) = agent_steps {
            visitor.value("update_rng", &mut updater.rng);
            own.visit(visitor);
        }
    }
}
