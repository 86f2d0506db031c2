//! An update's view of the store, one transition at a time. `sampler.rs` makes batches of it.

use kestrel_env::ObsNormalizer;

use super::hindsight::Hindsight;
use super::options::SampleOptions;
use super::scratch::Scratch;
use super::store::Store;
use crate::model::{Encoder, EncoderNetwork};

/// What adds to each step's reward, and learns from the steps as it goes.
pub(crate) trait IntrinsicReward {
    /// Writes that of each of `transitions` to its place among `rewards`, and then `learns` from them.
    fn compute(
        &mut self,
        experience: &mut Experience,
        transitions: &[u32],
        rewards: Option<&mut [f32]>,
        learns: bool,
    );
}

/// The transitions that an update can learn from: the replay buffer, or the latest rollout.
pub struct Experience<'a> {
    pub(crate) store: &'a mut Store,
    pub(crate) encoder: &'a Encoder,
    pub(crate) network: &'a EncoderNetwork,
    pub(crate) intrinsic_reward: Option<&'a mut (dyn IntrinsicReward + 'static)>,
    pub(crate) hindsight: Option<&'a mut Hindsight>,
    pub(crate) scratch: &'a mut Scratch,
    pub(crate) options: SampleOptions,
}

impl Experience<'_> {
    /// The number of transitions, which is never 0 in an update.
    pub fn count(&self) -> usize {
        self.store.len()
    }

    #[inline]
    pub(super) fn is_recurrent(&self) -> bool {
        self.network.state_size() > 0
    }

    /// The same transitions, each by itself, as another encoder sees them.
    pub(crate) fn single_steps<'b>(
        &'b mut self,
        network: &'b EncoderNetwork,
        scratch: &'b mut Scratch,
    ) -> Experience<'b> {
        let options = SampleOptions { horizon: 1, ..self.options };
        Experience {
            store: self.store,
            encoder: self.encoder,
            network,
            intrinsic_reward: None,
            hindsight: None,
            scratch,
            options,
        }
    }

    /// The transitions that a row stands for, from its `first` on.
    pub(super) fn window(&self, first: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(first), |&t| self.store.exact_successor(t))
            .take(self.options.horizon)
    }

    /// The transition that continues this one's episode, if it is stored.
    #[inline]
    pub fn successor(&self, transition: usize) -> Option<usize> {
        self.store.successor(transition)
    }

    /// The one step's reward to learn from, with curiosity's intrinsic reward.
    #[inline]
    pub fn reward(&self, transition: usize) -> f32 {
        self.of_agent(transition, 0)[0]
    }

    /// gamma, or 0 on termination. A truncation keeps it.
    #[inline]
    pub fn discount(&self, transition: usize) -> f32 {
        self.of_agent(transition, 0)[1]
    }

    /// The reward and the discount of one agent. A team shares its intrinsic reward.
    #[inline]
    pub(super) fn of_agent(&self, transition: usize, agent: usize) -> [f32; 2] {
        let place = transition * self.store.agents + agent;
        let terminated = self.store.terminated[place];
        let discount = if terminated { 0.0 } else { self.options.gamma };
        let reward = self.options.rewards.apply(self.store.reward[place], terminated);
        let intrinsic = self.scratch.intrinsic_rewards.get(transition);
        [intrinsic.map_or(reward, |intrinsic| reward + intrinsic), discount]
    }

    /// Ends a rollout's updates. The present one, which must take no step, does not count.
    pub(crate) fn stop_early(&mut self) {
        self.scratch.stops_early = true;
    }

    /// What the algorithm noted of it.
    #[inline]
    pub(crate) fn notes(&self, transition: usize) -> &[f32] {
        &self.store.notes[transition * self.store.note_size..][..self.store.note_size]
    }

    /// The vector part of s, which in replay has yet to meet the normalizer.
    #[inline]
    pub(crate) fn vector(&self, transition: usize) -> &[f32] {
        self.store.pool.plain.row(self.store.obs[transition] as usize).0
    }

    /// The same of s'.
    #[inline]
    pub(crate) fn next_vector(&self, transition: usize) -> &[f32] {
        self.store.pool.plain.row(self.store.next_obs[transition] as usize).0
    }

    pub(crate) fn normalizer(&self) -> Option<&ObsNormalizer> {
        self.encoder.normalizer.as_ref()
    }
}
