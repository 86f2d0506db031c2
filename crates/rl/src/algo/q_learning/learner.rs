//! What the family shares: sampling, the optimiser's step, target copies and logs.

use kestrel_env::{Layout, Rng};
use kestrel_nn::{NonFinite, Optimizer, Var};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::algo::{Optimization, Replay, Update};
use crate::data::Batch;
use crate::maths::losses::td_loss;
use crate::model::{Activation, Network, QNetwork};
use crate::state::{State, Visitor};

/// The settings of every Q-learner.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct QSettings {
    /// The environment steps between moves of the target network.
    #[schemars(range(min = 1))]
    pub target_update_interval: u64,
    /// How far each move takes the target network. 1 is a copy.
    #[schemars(range(max = 1), extend("exclusiveMinimum" = 0))]
    pub tau: f64,
    /// The TD error beyond which the loss is linear. With none it is half the square throughout.
    #[schemars(extend("exclusiveMinimum" = 0))]
    pub huber_delta: Option<f64>,
    /// What is learned from, and when.
    #[serde(flatten)]
    pub replay: Replay,
    /// The Q-network's.
    #[serde(flatten)]
    pub network: Network,
    /// How it is stepped.
    #[serde(flatten)]
    pub optimization: Optimization,
}

impl Default for QSettings {
    fn default() -> Self {
        Self {
            target_update_interval: 250,
            tau: 1.0,
            huber_delta: None,
            replay: Replay { batch_size: 128, train_freq: 2, ..Replay::default() },
            network: Network::new(&[64, 64], Activation::Relu),
            optimization: Optimization {
                learning_rate: 5e-4,
                max_grad_norm: Some(10.0),
                ..Optimization::default()
            },
        }
    }
}

pub struct QLearner {
    pub(super) online: QNetwork,
    pub(super) target: QNetwork,
    optimizer: Optimizer,
    /// The step up to which the target network has had its moves.
    moved_at: u64,
}

impl QLearner {
    pub(super) fn new(settings: &QSettings, layout: &Layout, rng: &mut Rng) -> Self {
        let online = QNetwork::new(&settings.network, layout, rng);
        let optimizer = settings.optimization.optimizer([online.block()]);
        Self { target: online.duplicate(), online, optimizer, moved_at: 0 }
    }

    /// One step of Q(s, a) towards a paper's `target`, which is given the features of s'.
    pub(super) fn update(
        &mut self,
        settings: &QSettings,
        Update { mut experience, tape, rng, log, clock, .. }: Update,
        target: impl for<'t> FnOnce(&Self, Batch, Var<'t>) -> Var<'t>,
    ) -> Result<(), NonFinite> {
        self.move_target(settings, clock.time());

        let tape = tape.cleared();
        let batch = experience.sample(settings.replay.batch_size, rng);
        let y = target(self, batch, batch.next_features(tape));
        let q = self.online.q(batch.features(tape)).pick(batch.action(tape));
        let error = y - q;
        let loss = td_loss(error, settings.huber_delta).mean();

        let rate = settings.optimization.rate(None, &clock);
        log.stepped("train/", self.optimizer.minimize(loss, rate, settings.optimization.clip())?);
        if log.is_detailed() {
            log.add("train/learning_rate", rate);
            log.add("train/td_error", error.abs().mean().item());
            log.spread("train/q_", q);
        }
        Ok(())
    }

    /// Makes every move that has come due by `now`. The online network has stood still since the
    /// last update, so they amount to one.
    fn move_target(&mut self, settings: &QSettings, now: u64) {
        let interval = settings.target_update_interval;
        let moves = now / interval - std::mem::replace(&mut self.moved_at, now) / interval;
        if moves > 0 {
            let tau = 1.0 - (1.0 - settings.tau).powf(moves as f64);
            self.target.block().move_toward(self.online.block(), tau as f32);
        }
    }

    pub(super) fn copy_target(&mut self) {
        self.target.block().move_toward(self.online.block(), 1.0);
    }
}

impl State for QLearner {
    fn visit(&mut self, visitor: &mut Visitor) {
        visitor.part("target", &mut self.target);
        visitor.part("optimizer", &mut self.optimizer);
        visitor.value("moved_at", &mut self.moved_at);
    }
}
