//! Advantage actor-critic (Mnih et al., 2016, arXiv:1602.01783), with synchronous environments.
//!
//! L = -mean ln pi(a | s) A - c_H mean H + c_V mean (R - V(s))^2, in one step for each rollout

use kestrel_env::{ActionLayout, Layout, Rng};
use kestrel_nn::NonFinite;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::learner::{Learner, PolicyGradient, Terms};
use super::targets::{Gae, ValueTarget};
use crate::algo::{Actions, Algorithm, Data, Needs, Run, Unused, Update, presets};
use crate::model::{Architecture, Interface, Model};

/// The settings of A2C.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(title = "A2C")]
#[non_exhaustive]
pub struct A2c {
    /// The rollout length: the number of steps of each environment per round of updates.
    #[schemars(range(min = 1))]
    pub n_steps: usize,
    /// The lambda of generalized advantage estimation (GAE): 0 uses one step, and 1 the whole
    /// episode.
    #[schemars(range(min = 0, max = 1))]
    pub gae_lambda: f64,
    /// Normalize each rollout's advantages to mean 0 and standard deviation 1.
    pub normalize_advantage: bool,
    /// The value function's target: the GAE return (value plus advantage), or the plain discounted
    /// return.
    pub value_target: ValueTarget,
    /// Its networks and its loss.
    #[serde(flatten)]
    pub gradient: PolicyGradient,
    /// What every algorithm has.
    #[serde(flatten)]
    pub run: Run,
}

impl Default for A2c {
    fn default() -> Self {
        Self {
            n_steps: 16,
            gae_lambda: 0.95,
            normalize_advantage: false,
            value_target: ValueTarget::Gae,
            gradient: PolicyGradient::for_one_step(),
            run: Run { steps: 500_000, n_envs: 8, ..Run::default() },
        }
    }
}

impl A2c {
    fn gae(&self) -> Gae {
        let Self { gae_lambda: lambda, value_target, normalize_advantage, .. } = *self;
        Gae { lambda, value_target, normalize_advantage }
    }
}

impl Algorithm for A2c {
    const NAME: &str = "a2c";
    const ABOUT: &str = "Advantage actor-critic: one policy gradient step for each short rollout";
    const ACTIONS: Actions = Actions::Any;
    const PRESETS: &[&str] = presets!("a2c");
    type Learner = Learner;

    fn data(&self) -> Data<'_> {
        Data::whole_rollout(self.n_steps)
    }

    fn needs(&self) -> Needs {
        PolicyGradient::needs()
    }

    fn architecture(&self, _: &Layout) -> Result<Option<Architecture>, String> {
        Ok(Some(self.gradient.architecture()))
    }

    fn build(&self, interface: &Interface, rng: &mut Rng) -> (impl Model, Learner) {
        self.gradient.build(interface, rng)
    }

    fn update(&self, learner: &mut Learner, mut update: Update) -> Result<(), NonFinite> {
        learner.targets.compute(&learner.model, self.gae(), false, &mut update);
        let Update { mut experience, tape, rng, log, clock, .. } = update;
        let (Learner { model, targets, .. }, tape) = (&*learner, tape.cleared());
        let batch = experience.all();
        let features = batch.features(tape);

        let pi = model.policy(features, batch.mask());
        let advantage = tape.constant(&targets.advantage, 1);
        let policy_loss = -(pi.log_prob(batch.action(tape)) * advantage).mean();
        let (value, value_target) =
            (model.training_value(features, rng), tape.constant(&targets.value_target, 1));
        let loss = self.gradient.loss(Terms { policy_loss, pi, value, value_target }, log);
        self.gradient.step(learner, loss, &clock, log)
    }

    fn unused(&self, action: &ActionLayout) -> Unused {
        [self.gradient.unused(action), self.gae().unused()].concat()
    }
}
