//! Implicit Q-learning (Kostrikov et al., 2022, arXiv:2110.06169), which values only actions that are in the log.
//!
//! u = min_j Q_target_j(s, a) - V(s)
//! L_V = mean |expectile - [u < 0]| u^2
//! L_Q = sum_j mean (r + discount V(s') - Q_j(s, a))^2
//! L_pi = -mean min(exp(beta u), max_weight) ln pi(a | s)
//!
//! The three take one step together, where the paper steps V first. By default u is divided by its root mean square
//! over the batch in L_pi, so that one beta suits rewards in any units.

use kestrel_env::{Layout, Rng};
use kestrel_nn::{NonFinite, Optimizer, Stack, Var};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::bc::describe_imitation;
use crate::algo::{Actions, Algorithm, Data, Offline, Run, Update, presets};
use crate::data::Batch;
use crate::maths::losses::td_target;
use crate::model::{
    ActorCriticShape, Architecture, Critics, Interface, Model, OfflineActor, for_critic,
};
use crate::state::{State, Visitor};

/// The settings of IQL.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(title = "IQL")]
#[non_exhaustive]
pub struct Iql {
    /// The expectile of the logged actions' Q-values that a state's value learns: 0.5 for their
    /// mean, and towards 1 for the best.
    #[schemars(range(min = 0.5, max = 0.999))]
    pub expectile: f64,
    /// How strongly the policy prefers logged actions with a high advantage. 0 is behavior cloning.
    #[schemars(range(min = 0, max = 1e6))]
    pub beta: f64,
    /// The clip on the advantage weights in the policy's loss.
    #[schemars(range(min = 1, max = 1e6))]
    pub max_weight: f64,
    /// Divide each batch's advantages by their root mean square.
    pub normalize_advantage: bool,
    /// The Polyak coefficient of each target update.
    #[schemars(range(max = 1), extend("exclusiveMinimum" = 0))]
    pub tau: f64,
    /// Its batches, networks and optimizer.
    #[serde(flatten)]
    pub offline: Offline,
    /// What every algorithm has.
    #[serde(flatten)]
    pub run: Run,
}

impl Default for Iql {
    fn default() -> Self {
        Self {
            expectile: 0.7,
            beta: 2.0,
            max_weight: 100.0,
            normalize_advantage: true,
            tau: 0.02,
            offline: Offline::default(),
            run: Offline::run(50_000),
        }
    }
}

pub struct Learner {
    model: OfflineActor,
    value: Stack,
    critics: Critics,
    targets: Critics,
    optimizer: Optimizer,
}

impl Iql {
    fn shape(&self) -> ActorCriticShape {
        ActorCriticShape::new(&self.offline.network, [None; 2], 2)
    }

    /// What each step counts for in L_pi.
    fn weights<'t>(&self, u: Var<'t>) -> Var<'t> {
        let size = if self.normalize_advantage { u.square().mean().item().sqrt() } else { 1.0 };
        let scaled = u.detach() * (self.beta as f32 / size.max(1e-20));
        scaled.clamp(-80.0, self.max_weight.ln() as f32).exp()
    }
}

impl Learner {
    /// L_Q
    fn critic_loss<'t>(&self, batch: Batch, features: Var<'t>) -> Var<'t> {
        let tape = features.tape();
        let next_value = self.value.forward(for_critic(&self.value, batch.next_features(tape)));
        let y = td_target(batch.reward(tape), batch.discount(tape), next_value);
        let q = self.critics.q(features, self.model.critic_action(batch.action(tape)));
        q.map(|q| (y - q).square()).sum().mean()
    }
}

impl Algorithm for Iql {
    const NAME: &str = "iql";
    const ABOUT: &str =
        "Implicit Q-learning: a better policy than the logged one, from its log alone";
    const ACTIONS: Actions = Actions::Any;
    const PRESETS: &[&str] = presets!("offline", "iql");
    type Learner = Learner;

    fn data(&self) -> Data<'_> {
        Data::Offline(&self.offline)
    }

    fn architecture(&self, _: &Layout) -> Result<Option<Architecture>, String> {
        Ok(Some(Architecture::Offline { networks: self.shape() }))
    }

    fn build(&self, interface: &Interface, rng: &mut Rng) -> (impl Model, Learner) {
        let model = OfflineActor::new(&self.shape(), interface, rng);
        let (value, critics) = model.values.clone().expect("asked for");
        let blocks = model.blocks().chain(interface.encoder().all_blocks());
        let (optimizer, targets) =
            (self.offline.optimization.optimizer(blocks), critics.duplicate());
        (model.clone(), Learner { model, value, critics, targets, optimizer })
    }

    fn update(&self, learner: &mut Learner, update: Update) -> Result<(), NonFinite> {
        let Update { mut experience, tape, rng, log, clock, .. } = update;
        let (batch, tape) = (experience.sample(self.offline.batch_size, rng), tape.cleared());
        let (features, action) = (batch.features(tape), batch.action(tape));
        let Learner { model, value, targets, .. } = &*learner;

        let q = targets.q(features, model.critic_action(action)).min().detach();
        let (u, expectile) =
            (q - value.forward(for_critic(value, features)), self.expectile as f32);
        let sides = expectile * u.relu().square() + (1.0 - expectile) * (-u).relu().square();
        let (value_loss, critic_loss) = (sides.mean(), learner.critic_loss(batch, features));
        let weights = self.weights(u);
        let actor_loss = -(weights * model.policy(features, batch.mask()).log_prob(action)).mean();
        if log.is_detailed() {
            log.add("train/value_loss", value_loss.item());
            log.add("train/critic_loss", critic_loss.item());
            log.add("train/actor_loss", actor_loss.item());
            log.spread("train/q_", q);
            log.spread("train/weight_", weights);
        }
        let loss = value_loss + critic_loss + actor_loss;
        self.offline.optimization.step(&mut learner.optimizer, loss, &clock, log)?;
        learner.targets.move_toward(&learner.critics, self.tau as f32);

        if let Some(batch) = experience.held_out(self.offline.batch_size, clock.updates) {
            let features = batch.features(tape);
            describe_imitation(&learner.model, batch, features, log);
            log.add("holdout/critic_loss", learner.critic_loss(batch, features).item());
        }
        Ok(())
    }

    fn weights_replaced(learner: &mut Learner) {
        learner.targets.move_toward(&learner.critics, 1.0);
    }
}

impl State for Learner {
    fn visit(&mut self, visitor: &mut Visitor) {
        visitor.part("targets", &mut self.targets);
        visitor.part("optimizer", &mut self.optimizer);
    }
}
