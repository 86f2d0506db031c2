//! Advantage learning (Bellemare et al., 2016, arXiv:1512.04860): DQN that lowers the values of the worse
//! actions. Their gap to the best grows 1 / (1 - alpha) times, so that noise changes fewer decisions.
//!
//! y = r + discount max_b Q_target(s', b) - alpha (max_b Q(s, b) - Q(s, a))
//! L = 1/2 mean (y - Q(s, a))^2

use kestrel_rl::Rng;
use kestrel_rl::config::{
    Activation, Exploration, LrSchedule, Network, Norm, Optimization, Replay, Run,
};
use kestrel_rl::extend::{
    ActionLayout, Actions, Algorithm, Clock, Data, EncoderNetwork, Interface, Model, NonFinite,
    Optimizer, QNetwork, State, Update, Visitor, masked, schemars, serde,
};

/// The settings of advantage learning.
#[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
#[serde(crate = "kestrel_rl::extend::serde")]
#[schemars(crate = "kestrel_rl::extend::schemars")]
pub struct AdvantageLearning {
    /// The share of an action's gap that its target loses. With 0 it is DQN.
    #[schemars(range(min = 0, max = 0.99))]
    pub alpha: f64,
    /// The Polyak coefficient of each target update.
    #[schemars(range(min = 1e-6, max = 1))]
    pub tau: f64,
    /// The Q-network's.
    #[serde(flatten)]
    pub network: Network,
    /// What is learned from, and when.
    #[serde(flatten)]
    pub replay: Replay,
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

impl Default for AdvantageLearning {
    fn default() -> Self {
        let (mut replay, mut optimization, mut run): (Replay, Optimization, Run) =
            Default::default();
        (replay.batch_size, replay.train_freq, replay.n_steps, run.steps) = (64, 2, 3, 50_000);
        (optimization.learning_rate, optimization.lr_schedule) = (1e-3, LrSchedule::Linear);
        let mut network = Network::new(&[64, 64], Activation::Relu);
        network.norm = Norm::Layer;
        let exploration = Exploration::default();
        Self { alpha: 0.5, tau: 0.01, network, replay, optimization, exploration, run }
    }
}

/// What it keeps between updates.
pub struct Learner {
    online: (EncoderNetwork, QNetwork),
    target: (EncoderNetwork, QNetwork),
    optimizer: Optimizer,
}

impl Learner {
    fn update_targets(&self, tau: f32) {
        self.target.0.move_toward(&self.online.0, tau);
        self.target.1.move_toward(&self.online.1, tau);
    }
}

/// The online networks are the policy's, and are saved with that.
impl State for Learner {
    fn visit(&mut self, visitor: &mut Visitor) {
        visitor.part("target_encoder", &mut self.target.0);
        visitor.part("target", &mut self.target.1);
        visitor.part("optimizer", &mut self.optimizer);
    }
}

impl Algorithm for AdvantageLearning {
    const NAME: &str = "advantage-learning";
    const ABOUT: &str = "DQN with a wider gap between the best action and the others";
    const ACTIONS: Actions = Actions::Discrete;
    type Learner = Learner;

    fn data(&self) -> Data<'_> {
        Data::Replay(&self.replay)
    }

    fn build(&self, interface: &Interface, rng: &mut Rng) -> (impl Model, Learner) {
        let (encoder, network) =
            (interface.encoder(), QNetwork::new(&self.network, interface, rng));
        let optimizer = self.optimization.optimizer(network.blocks().chain(encoder.blocks()));
        let target = (encoder.duplicate(), network.duplicate());
        (network.clone(), Learner { online: (encoder.clone(), network), target, optimizer })
    }

    fn update(&self, learner: &mut Learner, update: Update) -> Result<(), NonFinite> {
        let Update { mut experience, tape, rng, log, clock, .. } = update;
        let (batch, tape) = (experience.sample(self.replay.batch_size, rng), tape.cleared());
        let next_q = learner.target.1.q(batch.target_features(&learner.target.0, tape));
        let next_value = masked(next_q, batch.next_mask()).max_cols();
        let all = learner.online.1.q(batch.features(tape));
        let q = all.pick(batch.action(tape));
        let gap = masked(all, batch.mask()).max_cols() - q;
        let y = batch.reward(tape) + batch.discount(tape) * next_value - self.alpha as f32 * gap;

        let error = y.detach() - q;
        let loss = 0.5 * batch.weighted_mean(error.square());
        self.optimization.step(&mut learner.optimizer, loss, &clock, log)?;
        log.spread("train/gap_", gap);
        learner.update_targets(self.tau as f32);
        experience.reprioritize(error);
        Ok(())
    }

    fn epsilon(&self, clock: &Clock) -> Option<f64> {
        Some(self.exploration.epsilon(clock))
    }

    fn weights_replaced(learner: &mut Learner) {
        learner.update_targets(1.0);
    }

    fn unused(&self, _: &ActionLayout) -> Vec<(&'static str, &'static str)> {
        self.exploration.unused()
    }
}
