//! The replay or rollout buffer, and a step's way into it: reward transform, normalisers, store.

use kestrel_env::{ObsNormalizer, Observations, Origin, Step};

use crate::Policy;
use crate::algo::Run;
use crate::data::{Extras, Store};
use crate::model::narrow;

pub(super) struct Buffer {
    pub(super) store: Store,
    /// What is stored beside the step that is on its way in.
    pub(super) extras: Extras,
    /// The vectors of that step's `obs` and `next_obs`, as the store takes them.
    vectors: [Vec<f32>; 2],
    /// The offsets and units of the vectors in replay.
    pub(super) origin: Origin,
}

impl Buffer {
    pub(super) fn new(store: Store) -> Self {
        let (extras, vectors, origin) = Default::default();
        Self { store, extras, vectors, origin }
    }

    /// Adds a step to the policy's normalisers, and gets it ready for [`Buffer::push`]. An actor that has
    /// a normaliser of its own saw it through one like `actors`.
    pub(super) fn prepare(
        &mut self,
        step: &Step,
        first_env: usize,
        policy: &mut Policy,
        run: &Run,
        mut actors: Option<&mut ObsNormalizer>,
    ) {
        self.transform_rewards(step, run);
        if self.store.is_replay() {
            self.update_normalizers(step, first_env, policy, run);
            return self.keep_raw(step, policy);
        }
        // The policy saw `obs` before the step was counted, and sees `next_obs` afterwards.
        let normalizer = actors.as_deref().or(policy.encoder.normalizer.as_ref());
        normalize(&step.obs, normalizer, &mut self.vectors[0]);
        self.update_normalizers(step, first_env, policy, run);
        actors.iter_mut().for_each(|normalizer| normalizer.update(step));
        let normalizer = actors.as_deref().or(policy.encoder.normalizer.as_ref());
        normalize(&step.next_obs, normalizer, &mut self.vectors[1]);
    }

    /// Adds a logged transition to the normalisers. Logs are a stream of their own, after the environments.
    pub(super) fn fit_logged(&mut self, step: &Step, policy: &mut Policy, run: &Run) {
        self.transform_rewards(step, run);
        self.update_normalizers(step, run.n_envs, policy, run);
    }

    /// Gets one that the normalisers have seen ready for [`Buffer::push`].
    pub(super) fn prepare_logged(&mut self, step: &Step, policy: &Policy, run: &Run) {
        self.extras.memories.clear();
        self.transform_rewards(step, run);
        self.keep_raw(step, policy);
    }

    /// Stores the step that has been prepared.
    #[inline]
    pub(super) fn push(&mut self, step: &Step, first_env: usize) {
        self.store.push(step, [&self.vectors[0], &self.vectors[1]], &self.extras, first_env);
    }

    /// Moves replay's vectors to the normaliser's origin, if that has changed.
    pub(super) fn rebase(&mut self, policy: &Policy) {
        let normalizer = policy.encoder.normalizer.as_ref();
        let Some(normalizer) = normalizer.filter(|own| own.origin != self.origin) else { return };
        if self.store.is_replay() {
            normalizer.rebase(&self.origin, self.store.vectors_mut());
        }
        self.origin.clone_from(&normalizer.origin);
    }

    #[inline]
    fn transform_rewards(&mut self, step: &Step, run: &Run) {
        self.extras.rewards.clear();
        self.extras.rewards.extend(step.agent_rewards().map(|reward| run.transformed(reward)));
    }

    #[inline]
    fn update_normalizers(
        &mut self,
        step: &Step,
        first_env: usize,
        policy: &mut Policy,
        run: &Run,
    ) {
        let Policy { encoder, rewards, costs, .. } = policy;
        if let Some(rewards) = rewards {
            rewards.update(step, |place| self.extras.rewards[place], first_env, run.gamma);
        }
        if let Some(costs) = costs {
            costs.update(step, |row| step.cost[row].unwrap_or(0.0), first_env, run.gamma);
        }
        encoder.count_images(step);
        if let Some(normalizer) = &mut encoder.normalizer {
            normalizer.update(step);
            if normalizer.has_origin() {
                self.rebase(policy);
            }
        }
    }

    /// Replay normalises observations when they are sampled, so they are only narrowed to 32 bits.
    #[inline]
    fn keep_raw(&mut self, step: &Step, policy: &Policy) {
        for (obs, vector) in [&step.obs, &step.next_obs].into_iter().zip(&mut self.vectors) {
            narrow(policy.encoder.normalizer.as_ref(), &obs.vector, vector);
        }
    }
}

#[inline]
fn normalize(obs: &Observations, normalizer: Option<&ObsNormalizer>, out: &mut Vec<f32>) {
    narrow(normalizer, &obs.vector, out);
    normalizer.inspect(|normalizer| normalizer.apply(out));
}
