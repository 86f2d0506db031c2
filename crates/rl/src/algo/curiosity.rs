//! The intrinsic curiosity module (Pathak et al., 2017, arXiv:1705.05363), which any algorithm can have.
//!
//! phi(s) learns to tell which action led from s to s', so it keeps only what actions bear on.
//! L_I = -ln I(a | phi(s), phi(s')), and L_F = |F(phi(s), a) - phi(s')|^2 / 2
//! L = (1 - beta) L_I + beta L_F, and each reward gets the bonus eta L_F.

use kestrel_env::{ActionLayout, Layout, Member, Rng};
use kestrel_nn::{Init, NonFinite, Optimizer, Rule, Stack, Tape, Var};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Log, Unused, unused_if};
use crate::data::{Batch, Experience, IntrinsicReward, Scratch};
use crate::model::{Activation, Distribution, EncoderNetwork, Network, one_hot};
use crate::state::{State, Visitor};

/// The hidden layer of each of its networks.
const HIDDEN: usize = 64;

/// A bonus for steps whose outcome the agent cannot yet foresee.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Curiosity {
    /// Add an intrinsic reward for each step whose outcome a learned model fails to predict (ICM).
    #[schemars(extend("fixed" = true))]
    pub curiosity: bool,
    /// The scale of the intrinsic reward: it is this times the forward model's error, in the units
    /// of the rewards that are learned from (normalized by default).
    #[schemars(range(min = 0, max = 1e12))]
    pub curiosity_coef: f64,
    /// The weight of the forward model in the curiosity loss. The inverse model has the rest.
    #[schemars(range(min = 0, max = 1))]
    pub curiosity_beta: f64,
    /// The learning rate of the curiosity module.
    #[schemars(range(min = 0, max = 1))]
    pub curiosity_learning_rate: f64,
    /// The number of features that the curiosity module predicts.
    #[schemars(range(min = 1, max = 4096), extend("fixed" = true))]
    pub curiosity_dim: usize,
}

impl Default for Curiosity {
    fn default() -> Self {
        Self {
            curiosity: false,
            curiosity_coef: 0.01,
            curiosity_beta: 0.2,
            curiosity_learning_rate: 1e-3,
            curiosity_dim: 32,
        }
    }
}

impl Curiosity {
    pub(crate) fn unused(&self) -> Unused {
        let keys = ["curiosity_coef", "curiosity_beta", "curiosity_learning_rate", "curiosity_dim"];
        unused_if(!self.curiosity, &keys, "curiosity is false")
    }
}

pub(crate) struct Icm {
    pub(crate) settings: Curiosity,
    action: ActionLayout,
    /// Those of a team that is one row.
    agents: Vec<Member>,
    /// Of its own, and without memory.
    encoder: EncoderNetwork,
    phi: Stack,
    inverse: Stack,
    forward: Stack,
    optimizer: Optimizer,
    tape: Tape,
    scratch: Scratch,
    /// The latest means of the bonus, L_I and L_F, until they are logged.
    seen: [Option<f32>; 3],
    failure: Option<NonFinite>,
}

impl Icm {
    pub(crate) fn new(
        settings: &Curiosity,
        agents: &EncoderNetwork,
        layout: &Layout,
        tape: Tape,
        rng: &mut Rng,
    ) -> Self {
        let mut encoder = EncoderNetwork::new(&agents.shape.for_one_step(), layout, false, rng);
        encoder.share_frozen(agents);
        let (action, width) = (layout.action().clone(), settings.curiosity_dim);
        let actions = action.mask_size() + action.quantities();
        let sizes = [(encoder.width(), width), (2 * width, actions), (width + actions, width)];
        let layers = Network::new(&[HIDDEN], Activation::Relu);
        let [phi, inverse, forward] =
            sizes.map(|(inputs, outputs)| layers.stack(inputs, outputs, Init::Uniform, rng));
        let blocks = encoder.blocks().chain([&phi, &inverse, &forward].map(Stack::block));
        Self {
            optimizer: Optimizer::new(Rule::adam(1e-8), blocks),
            settings: settings.clone(),
            tape,
            scratch: Scratch::default(),
            seen: [None; 3],
            failure: None,
            agents: layout.members().to_vec(),
            action,
            encoder,
            phi,
            inverse,
            forward,
        }
    }

    /// a, with zeros for agents that are absent, whose actions have no effect.
    fn taken<'t>(&self, batch: Batch, tape: &'t Tape) -> Var<'t> {
        let action = batch.action(tape);
        if self.agents.is_empty() {
            return action;
        }
        tape.constant_from([action], action.shape(), |[action], out| {
            out.copy_from_slice(action);
            for (t, row) in batch.indices().zip(out.chunks_exact_mut(self.action.size())) {
                let absent =
                    self.agents.iter().filter(|own| !own.is_in(batch.experience().vector(t)));
                absent.for_each(|own| row[own.action.clone()].fill(0.0));
            }
        })
    }

    /// L_I and L_F of each transition.
    fn losses<'t>(&self, batch: Batch, tape: &'t Tape) -> [Var<'t>; 2] {
        let [now, next] =
            [batch.features(tape), batch.next_features(tape)].map(|x| self.phi.forward(x));
        let (action, size, continuous) =
            (self.taken(batch, tape), self.action.size(), self.action.quantities());

        // With a deviation of 1, a Gaussian's -ln p is half the squared error and a constant.
        let log_std =
            (continuous > 0).then(|| tape.constant_with(1, continuous, |out| out.fill(0.0)));
        let guess =
            Distribution::new(&self.action, self.inverse.forward(now.concat(next)), log_std, &[]);

        let one_hots = self
            .action
            .mask_groups()
            .enumerate()
            .map(|(i, group)| one_hot(action.cols(i..i + 1), group.len()));
        let amounts = (continuous > 0).then(|| action.cols(size - continuous..size));
        let predicted = self.forward.forward(one_hots.chain(amounts).fold(now, Var::concat));
        [-guess.log_prob(action), 0.5 * (predicted - next.detach()).square().sum_cols()]
    }

    /// Logs what it has seen since the last call, and reports a step that failed.
    pub(crate) fn report(&mut self, log: &mut Log) -> Result<(), NonFinite> {
        for (name, value) in ["bonus", "inverse_loss", "forward_loss"].iter().zip(&mut self.seen) {
            value.take().inspect(|&value| log.add_joined("train/curiosity_", name, value.into()));
        }
        self.failure.take().map_or(Ok(()), Err)
    }
}

impl IntrinsicReward for Icm {
    fn compute(
        &mut self,
        experience: &mut Experience,
        transitions: &[u32],
        bonuses: Option<&mut [f32]>,
        learns: bool,
    ) {
        let mut scratch = std::mem::take(&mut self.scratch);
        let mut pairs = experience.single_steps(&self.encoder, &mut scratch);
        self.tape.cleared();
        let [inverse, forward] = self.losses(pairs.listed(transitions.iter().copied()), &self.tape);
        let (eta, beta) =
            (self.settings.curiosity_coef as f32, self.settings.curiosity_beta as f32);
        if let Some(bonuses) = bonuses {
            self.seen[0] = Some(eta * forward.mean().item());
            transitions
                .iter()
                .zip(&*forward.values())
                .for_each(|(&t, error)| bonuses[t as usize] = eta * error);
        }
        if learns {
            let (inverse, forward, rate) =
                (inverse.mean(), forward.mean(), self.settings.curiosity_learning_rate as f32);
            (self.seen[1], self.seen[2]) = (Some(inverse.item()), Some(forward.item()));
            self.failure = self
                .optimizer
                .minimize((1.0 - beta) * inverse + beta * forward, rate, None)
                .map_err(NonFinite::of("curiosity "))
                .err();
        }
        self.scratch = scratch;
    }
}

impl State for Icm {
    fn visit(&mut self, visitor: &mut Visitor) {
        visitor.part("encoder", &mut self.encoder);
        visitor.part("phi", &mut self.phi);
        visitor.part("inverse", &mut self.inverse);
        visitor.part("forward", &mut self.forward);
        visitor.part("optimizer", &mut self.optimizer);
    }
}
