//! Parallelised Q-network (Gallici et al., 2024, arXiv:2407.04811): Q(lambda) on short rollouts of
//! many environments. Layer norm keeps it stable without replay or a target network.
//!
//! V'_t = max_b Q(s'_t, b)
//! R_t = r_t + discount_t ((1 - lambda) V'_t + lambda R_{t+1})
//! L = 1/2 mean (R - Q(s, a))^2

use kestrel_env::{ActionLayout, Layout, Rng};
use kestrel_nn::{Mode, NonFinite, Optimizer};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Exploration;
use crate::algo::{
    Actions, Algorithm, Clock, Data, LrSchedule, Needs, Optimization, Run, Unused, Update, presets,
};
use crate::model::{
    Activation, Architecture, Interface, Model, Network, Norm, QNetwork, QShape, masked,
};
use crate::state::{State, Visitor};

/// The settings of PQN.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(title = "PQN")]
#[non_exhaustive]
pub struct Pqn {
    /// The rollout length: the number of steps of each environment per round of updates.
    #[schemars(range(min = 1))]
    pub n_steps: usize,
    /// The largest number of transitions in a minibatch.
    #[schemars(range(min = 1))]
    pub batch_size: usize,
    /// The number of epochs over each rollout.
    #[schemars(range(min = 1, max = 1000))]
    pub n_epochs: usize,
    /// The lambda of Q(lambda) returns. With 0 it is one-step Q-learning.
    #[schemars(range(min = 0, max = 1))]
    pub q_lambda: f64,
    /// The Q-network's.
    #[serde(flatten)]
    pub network: Network,
    /// How it is stepped.
    #[serde(flatten)]
    pub optimization: Optimization,
    /// How it explores.
    #[serde(flatten)]
    pub exploration: Exploration,
    /// What every algorithm has.
    #[serde(flatten)]
    pub run: Run,
}

impl Default for Pqn {
    fn default() -> Self {
        let (mut optimization, mut exploration, mut run): (Optimization, Exploration, Run) =
            Default::default();
        (optimization.learning_rate, optimization.lr_schedule) = (1e-3, LrSchedule::Linear);
        (optimization.max_grad_norm, exploration.exploration_final_eps) = (Some(10.0), 0.2);
        (run.steps, run.n_envs) = (500_000, 32);
        let mut network = Network::new(&[64, 64], Activation::Relu);
        network.norm = Norm::Layer;
        let (n_steps, batch_size, n_epochs, q_lambda) = (64, 128, 4, 0.95);
        Self { n_steps, batch_size, n_epochs, q_lambda, network, optimization, exploration, run }
    }
}

pub struct Learner {
    network: QNetwork,
    optimizer: Optimizer,
    /// R for each step of the rollout, under the weights that collected it.
    returns: Vec<f32>,
}

impl State for Learner {
    fn visit(&mut self, visitor: &mut Visitor) {
        visitor.part("optimizer", &mut self.optimizer);
        visitor.numbers("returns", &mut self.returns);
    }
}

impl Algorithm for Pqn {
    const NAME: &str = "pqn";
    const ABOUT: &str = "Q(lambda) with layer norm, without replay or a target network";
    const ACTIONS: Actions = Actions::Discrete;
    const PRESETS: &[&str] = presets!("pqn");
    type Learner = Learner;

    fn data(&self) -> Data<'_> {
        Data::minibatches(self.n_steps, self.batch_size, self.n_epochs)
    }

    fn needs(&self) -> Needs {
        Needs { takes_dropout: true, ..Needs::default() }
    }

    fn architecture(&self, _: &Layout) -> Result<Option<Architecture>, String> {
        Ok(Some(Architecture::QNetwork(QShape::plain(&self.network))))
    }

    fn build(&self, interface: &Interface, rng: &mut Rng) -> (impl Model, Learner) {
        let network = QNetwork::new(&self.network, interface, rng);
        let blocks = network.blocks().chain(interface.encoder().blocks());
        let optimizer = self.optimization.optimizer(blocks);
        (network.clone(), Learner { network, optimizer, returns: Vec::new() })
    }

    fn update(&self, learner: &mut Learner, update: Update) -> Result<(), NonFinite> {
        let Update { mut experience, tape, rng, log, clock, index, .. } = update;
        let (Learner { network, optimizer, returns }, tape) = (learner, tape.cleared());
        if index == 0 {
            let rollout = experience.all();
            let next_q = masked(network.q(rollout.next_features(tape)), rollout.next_mask());
            *returns = rollout.returns(next_q.max_cols(), self.q_lambda as f32).values().to_vec();
        }

        let batch = experience.minibatch(rng);
        let outputs = network.outputs_in(Mode::Training, batch.features(tape), 0, Some(rng));
        let q = outputs.of(batch.action(tape));
        let error = batch.column(tape, |t| returns[t]) - q;
        if log.is_detailed() {
            log.spread("train/q_", q);
            log.add("train/td_error", error.abs().mean().item());
        }
        self.optimization.step(optimizer, 0.5 * error.square().mean(), &clock, log)
    }

    fn epsilon(&self, clock: &Clock) -> Option<f64> {
        Some(self.exploration.epsilon(clock))
    }

    fn has_begun(learner: &Learner, count: usize) -> bool {
        learner.returns.len() == count
    }

    fn unused(&self, _: &ActionLayout) -> Unused {
        self.exploration.unused()
    }
}
