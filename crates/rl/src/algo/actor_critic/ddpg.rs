//! Deep deterministic policy gradient (Lillicrap et al., 2016, arXiv:1509.02971).
//!
//! y = r + discount Q_target(s', mu_target(s'))
//! L_Q = mean (y - Q(s, a))^2 / 2, and then L_mu = -mean Q(s, mu(s))
//!
//! With several critics, y takes their minimum, and L_mu the first.

use kestrel_env::{ActionLayout, Layout, Rng};
use kestrel_nn::{Mode, NonFinite};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::deterministic::{Learner, Sample};
use super::{ActionNoise, OffPolicy};
use crate::algo::{Actions, Algorithm, Clock, Data, Needs, Run, Unused, Update, presets};
use crate::maths::losses::{td_target, with_saturation};
use crate::model::{
    Architecture, Deterministic, DeterministicShape, ExplorationMode, Interface, Model,
};

/// The settings of DDPG.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(title = "DDPG")]
#[non_exhaustive]
pub struct Ddpg {
    /// The Polyak coefficient of each target update.
    #[schemars(range(max = 1), extend("exclusiveMinimum" = 0))]
    pub tau: f64,
    /// The weight of a penalty on the squares of the actor's outputs before tanh or softmax. It
    /// keeps them from saturating.
    #[schemars(range(min = 0))]
    pub saturation_penalty: f64,
    /// How it explores.
    #[serde(flatten)]
    pub noise: ActionNoise,
    /// Its replay, networks and optimizers.
    #[serde(flatten)]
    pub off_policy: OffPolicy,
    /// What every algorithm has.
    #[serde(flatten)]
    pub run: Run,
}

impl Default for Ddpg {
    fn default() -> Self {
        let (noise, off_policy, run) = Default::default();
        Self { tau: 0.005, saturation_penalty: 1e-3, noise, off_policy, run }
    }
}

impl Ddpg {
    fn shape(&self) -> DeterministicShape {
        self.noise.shape(self.off_policy.shape(1))
    }
}

impl Algorithm for Ddpg {
    const NAME: &str = "ddpg";
    const ABOUT: &str =
        "Deep deterministic policy gradient: an actor that follows its critic's gradient";
    const ACTIONS: Actions = Actions::DiscreteOrContinuous;
    const PRESETS: &[&str] = presets!("off-policy", "deterministic", "ddpg");
    type Learner = Learner;

    fn data(&self) -> Data<'_> {
        Data::Replay(&self.off_policy.replay)
    }

    fn needs(&self) -> Needs {
        self.noise.needs()
    }

    fn architecture(&self, _: &Layout) -> Result<Option<Architecture>, String> {
        Ok(Some(Architecture::Deterministic(self.shape())))
    }

    fn build(&self, interface: &Interface, rng: &mut Rng) -> (impl Model, Learner) {
        let model = Deterministic::new(&self.shape(), interface, rng);
        (model.clone(), Learner::new(&model, interface.encoder(), &self.off_policy.optimization))
    }

    fn update(&self, learner: &mut Learner, update: Update) -> Result<(), NonFinite> {
        let Update { mut experience, tape, rng, log, clock, .. } = update;
        let (batch, rates) = (
            experience.sample(self.off_policy.replay.batch_size, rng),
            self.off_policy.rates(&clock),
        );
        let sample @ Sample { features, next_features, .. } =
            Sample::of(batch, learner, tape.cleared());

        let [next_action, _] =
            learner.target_actor.action(Mode::Inference, next_features, batch.next_mask(), rng);
        let inputs = sample.inputs(next_action);
        let next_q = learner.critic.target.next_outputs(inputs, rng).min();
        let y = td_target(sample.reward, sample.discount, next_q);
        let error = learner.update_critics(sample, inputs, y, rates, rng, log)?;

        let [action, outputs] = learner.actor.action(Mode::Training, features, batch.mask(), rng);
        let q = learner.critic.online.first_q(features, action);
        let loss = batch.with_imitation(-q.mean(), action, q);
        let loss = with_saturation(loss, outputs, self.saturation_penalty);
        rates.update_actor(&mut learner.actor_optimizer, loss, log)?;

        learner.update_targets(self.tau);
        experience.reprioritize(error);
        Ok(())
    }

    fn exploration_mode(&self, _: &Clock) -> ExplorationMode {
        ExplorationMode::Noise(self.noise.noise())
    }

    fn weights_replaced(learner: &mut Learner) {
        learner.update_targets(1.0);
    }

    fn unused(&self, action: &ActionLayout) -> Unused {
        [self.noise.unused(action), self.off_policy.unused(false)].concat()
    }
}
