//! How a step reaches the store, whoever has taken it, and the updates that it makes due.

use kestrel_env::{ObsNormalizer, Observations, Step};

use super::actors::Acted;
use super::carried::Noting;
use super::core::Core;
use super::memory;
use crate::algo::Data;
use crate::model::narrow;
use crate::{Error, Policy, Result};

impl Core {
    /// Writes an exploring action for each row.
    #[inline]
    pub(super) fn act(&mut self, obs: &Observations, actions: &mut [f32]) {
        let state = self.books.carried.propose(obs.rows(), self.policy.state_size());
        let rng = Some(&mut self.books.acting);
        let Some(lagging) = &mut self.lagging else {
            self.policy.place(Some(super::placement::ROWS_TO_ACT));
            self.policy.act(obs, rng, state, actions, &mut []);
            return self.policy.place(None);
        };
        self.extras.notes.resize(obs.rows(), 0.0);
        lagging.policy.act(obs, rng, state, actions, &mut self.extras.notes);
        self.books.log_probs.clear();
        self.books.log_probs.extend(self.extras.notes.iter().copied().map(Some));
    }

    /// Says what is wrong with a step that has no cost, if the algorithm needs one.
    #[inline]
    pub(super) fn check_cost(&self, step: &Step) -> std::result::Result<(), String> {
        if self.settings.needs_cost() && step.transitions().any(|row| step.cost[row].is_none()) {
            let name = self.settings.algorithm();
            return Err(format!(
                "{name} needs a cost for every step: one finite number, and 0.0 where there is none"
            ));
        }
        Ok(())
    }

    /// The same, for a step that an environment has given.
    #[inline]
    pub(super) fn check_given_cost(&self, step: &Step) -> Result<()> {
        self.check_cost(step).map_err(|need| {
            let remedy = "give it as info[\"cost\"], or in Rust by Outcome::with_cost";
            Error::Contract(format!("at step {}: {need}; {remedy}", self.steps()))
        })
    }

    #[inline]
    pub(super) fn noting(&self) -> Noting {
        match self.store.note_size {
            0 => Noting::Nothing,
            _ if self.trainer.actors().is_some() => Noting::LogProb,
            _ => Noting::State { with_before: !self.store.is_replay() },
        }
    }

    /// Takes in the step that followed [`Core::act`].
    #[inline]
    pub(super) fn record(&mut self, step: &Step) {
        let (size, memory) = (self.policy.state_size(), self.policy.memory_size());
        self.extras.memories.clear();
        self.books.carried.note_memories(size, memory, &mut self.extras.memories);
        let (noting, notes) = (self.noting(), &mut self.extras.notes);
        notes.clear();
        match noting {
            Noting::Nothing => {}
            Noting::LogProb => {
                notes.extend(self.books.log_probs.drain(..).map(|x| x.unwrap_or(f32::NAN)))
            }
            Noting::State { with_before } => {
                self.books.carried.note_rest(size, memory, with_before, notes)
            }
        }
        notes.resize(step.rows() * self.store.note_size, f32::NAN);
        if let Some(lagging) = &self.lagging {
            self.log.add("train/policy_lag", lagging.age() as f64);
        }
        self.books.carried.commit(step, size);
        self.keep(step, 0, None);
        let transitions = step.transitions().count() as u64;
        self.count(transitions, u64::from(transitions > 0), true);
    }

    /// Takes in an actor's step, which it saw through a normaliser like `theirs` if that is not the
    /// learner's own. Unless it `may_update`, a rollout that is full goes on growing.
    pub(super) fn record_acted(
        &mut self,
        acted: &Acted,
        theirs: Option<&mut ObsNormalizer>,
        may_update: bool,
    ) {
        self.extras.notes.clone_from(&acted.notes);
        self.extras.memories.clone_from(&acted.memories);
        self.log.add("train/policy_lag", (self.books.clock.updates - acted.version) as f64);
        self.keep(&acted.step, acted.first_env, theirs);
        // It has only some of the environments, so `n_envs` transitions count as a vector step.
        let (transitions, n_envs) =
            (acted.step.transitions().count() as u64, self.run.n_envs as u64);
        self.count(transitions, (self.steps() % n_envs + transitions) / n_envs, may_update);
    }

    /// Notes the updates that are due after some transitions, which complete one vector step or none.
    fn count(&mut self, transitions: u64, vector_steps: u64, may_update: bool) {
        self.books.clock.steps += transitions;
        self.books.vector_steps += vector_steps;
        match self.trainer.data() {
            Data::Replay(replay) => {
                let is_round = self.books.vector_steps.is_multiple_of(replay.train_freq);
                if is_round && vector_steps > 0 && self.is_warm() {
                    self.books.due += replay.gradient_steps;
                }
            }
            Data::Rollout { n_steps, batch_size, n_epochs, .. } => {
                if may_update && self.store.len() >= n_steps * self.run.n_envs {
                    self.books.due = (n_epochs * self.store.len().div_ceil(batch_size)) as u64;
                }
            }
        }
        self.follow_clock();
    }

    /// Adds one logged transition to the normalisers. Logs are a stream of their own, after the environments.
    pub(super) fn count_logged(&mut self, step: &Step) {
        self.transform_rewards(step);
        self.update_normalizers(step, self.run.n_envs);
    }

    /// Stores one that has been counted.
    pub(super) fn store_logged(&mut self, step: &Step) {
        self.extras.memories.clear();
        self.transform_rewards(step);
        self.narrow(step);
        self.push(step, self.run.n_envs);
        self.books.logged += 1;
        self.follow_clock();
    }

    /// Whether replay holds enough to learn from.
    pub(super) fn is_warm(&self) -> bool {
        let gathered = self.steps() + self.books.logged;
        matches!(self.trainer.data(), Data::Replay(replay) if gathered > replay.learning_starts)
    }

    fn keep(&mut self, step: &Step, first_env: usize, mut theirs: Option<&mut ObsNormalizer>) {
        self.transform_rewards(step);
        if self.store.is_replay() {
            self.update_normalizers(step, first_env);
            self.narrow(step);
            return self.push(step, first_env);
        }
        // The policy saw `obs` before the step was counted, and sees `next_obs` afterwards.
        self.normalize(0, &step.obs, theirs.as_deref());
        self.update_normalizers(step, first_env);
        theirs.iter_mut().for_each(|theirs| theirs.update(step));
        self.normalize(1, &step.next_obs, theirs.as_deref());
        self.push(step, first_env);
    }

    #[inline]
    fn transform_rewards(&mut self, step: &Step) {
        self.extras.rewards.clear();
        self.extras.rewards.extend(step.agent_rewards().map(|reward| self.run.transformed(reward)));
    }

    #[inline]
    fn update_normalizers(&mut self, step: &Step, first_env: usize) {
        let (Policy { encoder, rewards, costs, .. }, gamma) = (&mut self.policy, self.run.gamma);
        if let Some(rewards) = rewards {
            rewards.update(step, |place| self.extras.rewards[place], first_env, gamma);
        }
        if let Some(costs) = costs {
            costs.update(step, |row| step.cost[row].unwrap_or(0.0), first_env, gamma);
        }
        encoder.count_images(step);
        if let Some(normalizer) = &mut encoder.normalizer {
            normalizer.update(step);
            if normalizer.has_origin() {
                self.follow_origin();
            }
        }
    }

    /// Counts replay's vectors from the normaliser's origin, if that has moved.
    pub(super) fn follow_origin(&mut self) {
        let normalizer = self.policy.encoder.normalizer.as_ref();
        let Some(normalizer) = normalizer.filter(|own| own.origin != self.origin) else { return };
        if self.store.is_replay() {
            normalizer.rebase(&self.origin, self.store.vectors_mut());
        }
        self.origin.clone_from(&normalizer.origin);
    }

    #[inline]
    fn narrow(&mut self, step: &Step) {
        for (obs, seen) in [&step.obs, &step.next_obs].into_iter().zip(&mut self.seen) {
            narrow(self.policy.encoder.normalizer.as_ref(), &obs.vector, seen);
        }
    }

    #[inline]
    fn normalize(&mut self, side: usize, obs: &Observations, theirs: Option<&ObsNormalizer>) {
        let normalizer = theirs.or(self.policy.encoder.normalizer.as_ref());
        narrow(normalizer, &obs.vector, &mut self.seen[side]);
        normalizer.inspect(|normalizer| normalizer.apply(&mut self.seen[side]));
    }

    #[inline]
    fn push(&mut self, step: &Step, first_env: usize) {
        self.trainer.observe(step, &self.extras.rewards, first_env);
        let before = self.store.len();
        self.store.push(step, [&self.seen[0], &self.seen[1]], &self.extras, first_env);
        if self.store.is_replay() && (before..self.store.len()).contains(&memory::SAMPLE) {
            self.log.warnings.extend(memory::outgrown(&self.store));
        }
        self.policy.about.masked |= self.store.is_masked();
    }
}
