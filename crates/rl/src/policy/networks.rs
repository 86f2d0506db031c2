//! The networks and normalizers of one agent, or of a group that shares them.

use kestrel_env::{Layout, Observations, ReturnBound, RewardNormalizer, RewardScaling, Rng};
use kestrel_nn::Tape;

use super::about::About;
use crate::model::{Acting, Encoder, EncoderNetwork, Model, pink};
use crate::state::{State, Visitor};

pub(crate) struct Networks {
    /// That of the rows which they take.
    pub(crate) layout: Layout,
    pub(crate) encoder: Encoder,
    pub(crate) rewards: Option<RewardNormalizer>,
    pub(crate) costs: Option<RewardNormalizer>,
    pub(crate) model: Box<dyn Model>,
    has_pink_noise: bool,
    /// The model's part of some states, apart from the memory before it in each, and the pink noise after it.
    own_state: Vec<f32>,
    /// That noise's latest values.
    pink: Vec<f32>,
}

/// What acting writes for each row.
pub(crate) struct Choices<'a> {
    /// It is moved on.
    pub(crate) state: &'a mut [f32],
    pub(crate) actions: &'a mut [f32],
    /// Empty, or ln pi of each agent's action.
    pub(crate) log_probs: &'a mut [f32],
}

impl Networks {
    pub(crate) fn new(
        about: &About,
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
        Self {
            encoder,
            rewards: about.normalize_reward.then_some(rewards),
            costs: about.normalize_cost.then(RewardNormalizer::default),
            has_pink_noise: about.has_pink_noise && layout.action().quantities() > 0,
            own_state: Vec::new(),
            pink: Vec::new(),
            layout,
            model,
        }
    }

    /// Whether the state matters to the best action too, and not only to exploring.
    #[inline]
    pub(crate) fn remembers(&self) -> bool {
        self.memory_size() > 0 || self.model.remembers()
    }

    /// The numbers at the start of each state that are the encoder's memory.
    #[inline]
    pub(crate) fn memory_size(&self) -> usize {
        self.encoder.network.state_size()
    }

    /// After the memory come the model's numbers, and then those of pink noise.
    #[inline]
    pub(crate) fn state_size(&self) -> usize {
        let pink =
            if self.has_pink_noise { pink::PARTS * self.layout.action().quantities() } else { 0 };
        self.memory_size() + self.model.state_size() + pink
    }

    /// What the normalizer makes of rewards.
    #[inline]
    pub(crate) fn reward_scaling(&self) -> RewardScaling {
        self.rewards.as_ref().map_or(RewardScaling::NONE, RewardNormalizer::scaling)
    }

    /// The same for costs.
    #[inline]
    pub(crate) fn cost_scaling(&self) -> RewardScaling {
        self.costs.as_ref().map_or(RewardScaling::NONE, RewardNormalizer::scaling_by_peak)
    }

    /// Shows the normalizers, whose numbers are all 64 bits wide.
    pub(super) fn visit_statistics(&mut self, visitor: &mut Visitor) {
        self.encoder.visit_statistics(visitor);
        self.rewards.iter_mut().for_each(|own| visitor.part("reward_normalizer", own));
        self.costs.iter_mut().for_each(|own| visitor.part("cost_normalizer", own));
    }

    /// Chooses for each raw observation. With an `rng` it explores: it samples, and each row is uniformly
    /// random with probability epsilon.
    #[inline]
    pub(super) fn act(
        &mut self,
        tape: &mut Tape,
        about: &About,
        obs: &Observations,
        mut rng: Option<&mut Rng>,
        Choices { state, actions, log_probs }: Choices,
    ) {
        let epsilon = if rng.is_some() { about.epsilon } else { 0.0 };
        let (size, memory) = (self.state_size().max(1), self.memory_size());
        let own = memory..memory + self.model.state_size();
        self.pink.clear();
        if let Some(rng) = rng.as_deref_mut().filter(|_| self.has_pink_noise) {
            for state in state.chunks_exact_mut(size) {
                self.pink.extend(pink::step(&mut state[own.end..], rng));
            }
        }
        if epsilon < 1.0 || self.remembers() {
            let (features, after) =
                self.encoder.step(tape.cleared(), obs, 0..obs.rows(), state, true);
            self.own_state.clear();
            state.chunks_exact(size).for_each(|state| self.own_state.extend(&state[own.clone()]));
            let (mask, rng, exploration_mode) =
                (&obs.mask[..], rng.as_deref_mut(), about.exploration_mode);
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

/// The weights.
impl State for Networks {
    fn visit(&mut self, visitor: &mut Visitor) {
        visitor.part("encoder", &mut self.encoder.network);
        self.model.visit(visitor);
    }
}
