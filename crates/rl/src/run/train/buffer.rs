//! The replay or rollout buffer, and a step's way into it: reward transform, normalizers, store.

use kestrel_env::{ObsNormalizer, Observations, Origin, Step};

use crate::algo::Run;
use crate::data::{Extras, Store};
use crate::model::narrow;
use crate::policy::Networks;

pub(super) struct Buffer {
    pub(super) store: Store,
    /// What is stored beside the step that is on its way in.
    pub(super) extras: Extras,
    /// The vectors of that step's `obs` and `next_obs`, as the store takes them.
    vectors: [Vec<f32>; 2],
    /// The offsets and units of the vectors in replay.
    pub(super) origin: Origin,
    /// Whether other steps come between the observation of a row and its transition, as in a game.
    is_delayed: bool,
}

impl Buffer {
    pub(super) fn new(store: Store, is_delayed: bool) -> Self {
        let (extras, vectors, origin) = Default::default();
        Self { store, extras, vectors, origin, is_delayed }
    }

    /// Adds a step to the normalizers, and gets it ready for [`Buffer::push`]. An actor that has
    /// a normalizer of its own saw it through one like `actors`.
    pub(super) fn prepare(
        &mut self,
        step: &Step,
        first_env: usize,
        networks: &mut Networks,
        run: &Run,
        mut actors: Option<&mut ObsNormalizer>,
    ) {
        self.transform_rewards(step, run);
        if self.store.is_replay() {
            self.update_normalizers(step, first_env, networks, run);
            return self.keep_raw(step, networks);
        }
        // The policy saw `obs` before the step was counted, and sees `next_obs` afterwards.
        let normalizer = actors.as_deref().or(networks.encoder.normalizer.as_ref());
        normalize(&step.obs, normalizer, &mut self.vectors[0]);
        if self.is_delayed {
            // The normalizer has moved since, and the store would take another vector for another episode.
            let seen = self.vectors[0].chunks_mut(step.obs.shape().vector.max(1)).enumerate();
            for (row, vector) in seen.filter(|&(row, _)| step.alive[row] && !step.first[row]) {
                self.store
                    .newest_vector(first_env + row)
                    .inspect(|own| vector.copy_from_slice(own));
            }
        }
        self.update_normalizers(step, first_env, networks, run);
        actors.iter_mut().for_each(|normalizer| normalizer.update(step));
        let normalizer = actors.as_deref().or(networks.encoder.normalizer.as_ref());
        normalize(&step.next_obs, normalizer, &mut self.vectors[1]);
    }

    /// Adds a logged transition to the normalizers.
    pub(super) fn fit_logged(
        &mut self,
        step: &Step,
        first_env: usize,
        networks: &mut Networks,
        run: &Run,
    ) {
        self.transform_rewards(step, run);
        self.update_normalizers(step, first_env, networks, run);
    }

    /// Gets one that the normalizers have seen ready for [`Buffer::push`].
    pub(super) fn prepare_logged(&mut self, step: &Step, networks: &Networks, run: &Run) {
        self.transform_rewards(step, run);
        self.keep_raw(step, networks);
    }

    /// Stores the step that has been prepared.
    #[inline]
    pub(super) fn push(&mut self, step: &Step, first_env: usize) {
        self.store.push(step, [&self.vectors[0], &self.vectors[1]], &self.extras, first_env);
    }

    /// Moves replay's vectors to the normalizer's origin, if that has changed.
    pub(super) fn rebase(&mut self, networks: &Networks) {
        let normalizer = networks.encoder.normalizer.as_ref();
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
        networks: &mut Networks,
        run: &Run,
    ) {
        let Networks { encoder, rewards, costs, .. } = networks;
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
                self.rebase(networks);
            }
        }
    }

    /// Replay normalizes observations when they are sampled, so they are only narrowed to 32 bits.
    #[inline]
    fn keep_raw(&mut self, step: &Step, networks: &Networks) {
        for (obs, vector) in [&step.obs, &step.next_obs].into_iter().zip(&mut self.vectors) {
            narrow(networks.encoder.normalizer.as_ref(), &obs.vector, vector);
        }
    }
}

#[inline]
fn normalize(obs: &Observations, normalizer: Option<&ObsNormalizer>, out: &mut Vec<f32>) {
    narrow(normalizer, &obs.vector, out);
    normalizer.inspect(|normalizer| normalizer.apply(out));
}
