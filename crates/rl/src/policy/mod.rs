//! A policy: all that is needed to act, and nothing that learns.

mod about;
mod file;
pub(crate) mod gpu;
mod inspect;
mod parameters;

pub(crate) use about::About;
pub use file::CHECKPOINT;
pub(crate) use file::LATEST;
use kestrel_env::{
    Layout, Observation, Observations, ReturnBound, RewardNormalizer, RewardScaling, Rng, Spaces,
};
use kestrel_nn::Tape;
pub use parameters::Parameter;

use crate::model::{Acting, Encoder, EncoderNetwork, Model, pink};
use crate::{Result, error::invalid};

/// A trained agent's networks, spaces and normalisers. It takes observations and gives actions in
/// the environment's own units, and [`Policy::predict`] allocates nothing.
///
/// Some policies carry a state through an episode, such as a memory, an option or a goal. Call
/// [`Policy::reset`] when one begins.
pub struct Policy {
    pub(crate) about: About,
    pub(crate) layout: Layout,
    pub(crate) encoder: Encoder,
    pub(crate) rewards: Option<RewardNormalizer>,
    pub(crate) costs: Option<RewardNormalizer>,
    model: Box<dyn Model>,
    /// Training uses it too.
    pub(crate) tape: Tape,
    /// Where it is being trained, if not on the CPU alone.
    pub(crate) gpu: Option<kestrel_nn::Device>,
    /// That of its passes in training. All others are in f32.
    #[cfg(feature = "train")]
    pub(crate) precision: kestrel_nn::Precision,
    /// For the caller's samples alone, so that they leave training as it would have been.
    pub(crate) rng: Rng,
    observations: Observations,
    /// A row for each of the caller's latest observations.
    state: Vec<f32>,
    /// The model's part of some states, apart from the memory before it in each, and the pink noise after it.
    own_state: Vec<f32>,
    /// That noise's latest values.
    pink: Vec<f32>,
    actions: Vec<f32>,
    decoded: Vec<f64>,
}

impl Policy {
    pub(crate) fn new(
        about: About,
        layout: Layout,
        encoder: EncoderNetwork,
        model: Box<dyn Model>,
    ) -> Self {
        let mut rewards = RewardNormalizer::default();
        rewards.bound = about.return_bound.map(ReturnBound::new);
        rewards.hindsight_peak = about.has_hindsight.then_some(0.0);
        let mut encoder = Encoder::new(&layout, about.normalize_obs, encoder);
        let goals = layout.goals().filter(|_| about.has_hindsight);
        encoder.normalizer.iter_mut().for_each(|own| own.hindsight.clone_from(&goals));
        let mut policy = Self {
            encoder,
            rewards: about.normalize_reward.then_some(rewards),
            costs: about.normalize_cost.then(RewardNormalizer::default),
            tape: Tape::default(),
            gpu: None,
            #[cfg(feature = "train")]
            precision: kestrel_nn::Precision::F32,
            rng: Rng::stream(0, "predict"),
            observations: Observations::new(layout.shape(), 1),
            state: Vec::new(),
            own_state: Vec::new(),
            pink: Vec::new(),
            actions: Vec::new(),
            decoded: Vec::new(),
            about,
            layout,
            model,
        };
        // The longest paths, which are the masked ones, grow every buffer to its size.
        policy.observations.mask.iter_mut().take(1).for_each(|allowed| *allowed = false);
        let epsilon = std::mem::take(&mut policy.about.epsilon);
        policy.decide(false);
        policy.decide(true);
        policy.reset();
        policy.about.epsilon = epsilon;
        policy
    }

    /// The spaces that it was trained for.
    pub fn spaces(&self) -> &Spaces {
        self.layout.spaces()
    }

    /// The best action for `obs`.
    pub fn predict(&mut self, obs: &Observation) -> Result<&[f64]> {
        self.predict_batch(std::slice::from_ref(obs), true)
    }

    /// An action for each observation, one after another. Unless `deterministic`, they are drawn
    /// as in training.
    pub fn predict_batch(&mut self, obs: &[Observation], deterministic: bool) -> Result<&[f64]> {
        self.take(obs)?;
        self.decide(deterministic);
        self.check_weights()?;
        Ok(&self.decoded)
    }

    /// Forgets the episodes under way, so that the next observations open new ones.
    pub fn reset(&mut self) {
        self.state.fill(0.0);
    }

    /// What it carries from one step to the next for a batch of `rows`: an equal share of numbers
    /// for each, which are zeros at an episode's start. A batch of another size starts afresh.
    pub fn state(&mut self, rows: usize) -> &mut [f32] {
        if self.state.len() != rows * self.state_size() {
            self.state.clear();
            self.state.resize(rows * self.state_size(), 0.0);
        }
        &mut self.state
    }

    /// Whether the state has a bearing on such actions.
    #[doc(hidden)]
    pub fn needs_state(&self, deterministic: bool) -> bool {
        self.state_size() > 0 && (self.remembers() || !deterministic)
    }

    /// Whether its state matters to the best action too, and not only to exploring.
    #[inline]
    fn remembers(&self) -> bool {
        self.memory_size() > 0 || self.model.remembers()
    }

    /// The numbers at the start of each state that are the encoder's memory.
    #[inline]
    pub(crate) fn memory_size(&self) -> usize {
        self.encoder.network.state_size()
    }

    #[inline]
    pub(crate) fn state_size(&self) -> usize {
        self.memory_size() + self.model.state_size() + self.pink_size()
    }

    /// The numbers at its end that are the state of pink noise.
    #[inline]
    fn pink_size(&self) -> usize {
        if self.about.has_pink_noise { pink::PARTS * self.layout.action().quantities() } else { 0 }
    }

    /// Restarts the random stream of [`Policy::predict_batch`].
    pub fn seed(&mut self, seed: u64) {
        self.rng = Rng::stream(seed, "predict");
    }

    /// Whether training met action masks that were no part of the observation.
    #[doc(hidden)]
    pub fn expects_masks(&self) -> bool {
        self.about.masked && !self.layout.holds_mask()
    }

    /// The Lagrange multiplier, if it keeps a cost within a limit.
    pub(crate) fn multiplier(&self) -> Option<f64> {
        self.model.multiplier().map(f64::from)
    }

    /// What the normaliser makes of rewards.
    #[inline]
    pub(crate) fn reward_scaling(&self) -> RewardScaling {
        self.rewards.as_ref().map_or(RewardScaling::NONE, RewardNormalizer::scaling)
    }

    /// The same for costs.
    #[inline]
    pub(crate) fn cost_scaling(&self) -> RewardScaling {
        self.costs.as_ref().map_or(RewardScaling::NONE, RewardNormalizer::scaling_by_peak)
    }

    fn take(&mut self, obs: &[Observation]) -> Result<()> {
        if obs.is_empty() {
            return Err(invalid!("the batch of observations is empty"));
        }
        self.observations.resize(obs.len());
        for (row, obs) in obs.iter().enumerate() {
            self.layout.encode(obs, false, &mut self.observations, row)?;
        }
        Ok(())
    }

    fn decide(&mut self, deterministic: bool) {
        self.state(self.observations.rows());
        let observations = std::mem::take(&mut self.observations);
        let mut state = std::mem::take(&mut self.state);
        let (mut actions, mut rng) = (std::mem::take(&mut self.actions), self.rng.clone());
        actions.resize(observations.rows() * self.layout.action().size(), 0.0);
        self.act(
            &observations,
            (!deterministic).then_some(&mut rng),
            &mut state,
            &mut actions,
            &mut [],
        );
        self.decoded.resize(actions.len(), 0.0);
        self.layout.action().decode(&actions, &mut self.decoded);
        (self.observations, self.state, self.actions, self.rng) =
            (observations, state, actions, rng);
    }

    /// Writes the agent's action for each raw observation, and moves its `state` on. With an `rng`
    /// it explores: it samples, and each row is uniformly random with probability epsilon.
    /// `log_probs` is empty, or gets ln pi of each action.
    #[inline]
    pub(crate) fn act(
        &mut self,
        obs: &Observations,
        mut rng: Option<&mut Rng>,
        state: &mut [f32],
        actions: &mut [f32],
        log_probs: &mut [f32],
    ) {
        let epsilon = if rng.is_some() { self.about.epsilon } else { 0.0 };
        let (size, memory) = (self.state_size().max(1), self.memory_size());
        let own = memory..memory + self.model.state_size();
        self.pink.clear();
        if let Some(rng) = rng.as_deref_mut().filter(|_| self.about.has_pink_noise) {
            for state in state.chunks_exact_mut(size) {
                self.pink.extend(pink::step(&mut state[own.end..], rng));
            }
        }
        if epsilon < 1.0 || self.remembers() {
            let (features, after) =
                self.encoder.step(self.tape.cleared(), obs, 0..obs.rows(), state);
            self.own_state.clear();
            state.chunks_exact(size).for_each(|state| self.own_state.extend(&state[own.clone()]));
            let (mask, rng, exploration_mode) =
                (&obs.mask[..], rng.as_deref_mut(), self.about.exploration_mode);
            let acting = Acting {
                features,
                raw: &self.encoder.narrowed,
                normalizer: self.encoder.normalizer.as_ref(),
                mask,
                rng,
                state: &mut self.own_state,
                pink: &self.pink,
                epsilon,
                exploration_mode,
                log_probs,
            };
            self.model.act(acting, actions);
            for (row, state) in state.chunks_exact_mut(size).enumerate() {
                let (remembered, own) = state[..own.end].split_at_mut(memory);
                after.inspect(|after| {
                    remembered.copy_from_slice(&after.values()[row * memory..][..memory])
                });
                own.copy_from_slice(&self.own_state[row * own.len()..][..own.len()]);
            }
        }
        if let Some(rng) = rng.filter(|_| epsilon > 0.0 && !self.model.takes_epsilon()) {
            let layout = self.layout.action();
            for (row, action) in actions.chunks_exact_mut(layout.size()).enumerate() {
                if rng.uniform(0.0, 1.0) < epsilon {
                    layout.sample(obs.row(row).2, rng, action);
                    let noise = pink::row(&self.pink, row, layout.quantities());
                    let continuous = &mut action[layout.size() - layout.quantities()..];
                    continuous.iter_mut().zip(noise).for_each(|(a, &x)| *a = pink::uniform(x));
                }
            }
        }
    }
}

#[cfg(feature = "train")]
impl Policy {
    /// Gives its passes the run's precision, and sends the large ones of at least `min_rows` to its GPU.
    #[inline]
    pub(crate) fn begin_training_passes(&mut self, min_rows: usize) {
        self.tape.set_precision(self.precision);
        if let Some(gpu) = &self.gpu {
            self.tape.place_on(Some(gpu), min_rows);
        }
    }

    /// Brings them back to f32 on the CPU, where a deployed policy runs.
    #[inline]
    pub(crate) fn end_training_passes(&mut self) {
        self.tape.set_precision(kestrel_nn::Precision::F32);
        if self.gpu.is_some() {
            self.tape.place_on(None, 0);
        }
    }
}
