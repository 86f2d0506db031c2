//! TD3+BC (Fujimoto and Gu, 2021, arXiv:2106.06860): TD3 whose actor stays close to the logged actions.
//!
//! y = r + discount min_j Q_target_j(s', a'), where a' is mu_target(s') with clipped noise
//! L_Q = sum_j mean (y - Q_j(s, a))^2 / 2
//! L_mu = -lambda mean Q_1(s, mu(s)) + mean (mu(s) - a)^2, with the constant lambda = alpha / mean |Q_1(s, mu(s))|
//!
//! The actor and the targets are updated only in every `policy_delay`th update.

use kestrel_env::{ActionLayout, Layout, Rng};
use kestrel_nn::{Mode, NonFinite, Var};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::deterministic::{Learner, Sample, smoothed};
use super::settings::Rates;
use crate::algo::offline_settings::describe_held_out;
use crate::algo::{
    Actions, Algorithm, Clock, Data, Needs, Offline, Run, Unused, Update, presets, unused_if,
};
use crate::maths::losses::td_target;
use crate::model::{
    ActorCriticShape, Architecture, Deterministic, DeterministicShape, ExplorationMode, Inputs,
    Interface, Model, Noise,
};
use crate::state::{State, Visitor};

/// The settings of TD3+BC.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(title = "TD3BC")]
#[non_exhaustive]
pub struct Td3Bc {
    /// The weight of the critic's value against staying close to the logged actions. 0 is behavior
    /// cloning.
    #[schemars(range(min = 0, max = 1e6))]
    pub alpha: f64,
    /// The number of critic updates per actor update.
    #[schemars(range(min = 1))]
    pub policy_delay: u64,
    /// Target policy smoothing: the standard deviation of the noise on a target's action, where the
    /// bounds are -1 and 1.
    #[schemars(range(min = 0, max = 1000))]
    pub target_policy_noise: f64,
    /// The clip on the target policy smoothing noise.
    #[schemars(range(min = 0))]
    pub target_noise_clip: f64,
    /// The Polyak coefficient of each target update.
    #[schemars(range(max = 1), extend("exclusiveMinimum" = 0))]
    pub tau: f64,
    /// Its batches, networks and optimizers.
    #[serde(flatten)]
    pub offline: Offline,
    /// What every algorithm has.
    #[serde(flatten)]
    pub run: Run,
}

impl Default for Td3Bc {
    fn default() -> Self {
        Self {
            alpha: 2.5,
            policy_delay: 2,
            target_policy_noise: 0.2,
            target_noise_clip: 0.5,
            tau: 0.02,
            offline: Offline::default(),
            run: Offline::run(50_000),
        }
    }
}

pub struct Td3BcLearner {
    td3: Learner,
    action: ActionLayout,
}

impl Td3Bc {
    fn shape(&self) -> DeterministicShape {
        let networks = ActorCriticShape::new(&self.offline.network, [None; 2], 2);
        DeterministicShape { networks, has_cost: false, has_ou_noise: false }
    }

    /// The critics' inputs, and y.
    fn target<'t>(
        &self,
        td3: &Learner,
        sample: Sample<'t, '_>,
        rng: &mut Rng,
    ) -> (Inputs<'t>, Var<'t>) {
        let [next_action, _] =
            td3.target_actor.action(Mode::Inference, sample.next_features, &[], rng);
        let noise = [self.target_policy_noise, self.target_noise_clip];
        let inputs = sample.inputs(smoothed(next_action, noise, rng));
        let next_q = td3.critic.target.next_outputs(inputs, rng).min();
        (inputs, td_target(sample.reward, sample.discount, next_q))
    }
}

impl Algorithm for Td3Bc {
    const NAME: &str = "td3-bc";
    const ABOUT: &str = "TD3+BC: TD3 on a log alone, whose actor stays close to the logged actions";
    const ACTIONS: Actions = Actions::Continuous;
    const PRESETS: &[&str] = presets!("offline", "td3-bc");
    type Learner = Td3BcLearner;

    fn data(&self) -> Data<'_> {
        Data::Offline(&self.offline)
    }

    fn needs(&self) -> Needs {
        Needs::with_training_mode()
    }

    fn architecture(&self, _: &Layout) -> Result<Option<Architecture>, String> {
        Ok(Some(Architecture::Deterministic(self.shape())))
    }

    fn build(&self, interface: &Interface, rng: &mut Rng) -> (impl Model, Td3BcLearner) {
        let model = Deterministic::new(&self.shape(), interface, rng);
        let td3 = Learner::new(&model, interface.encoder(), &self.offline.optimization);
        (model, Td3BcLearner { td3, action: interface.action().clone() })
    }

    fn update(&self, learner: &mut Td3BcLearner, update: Update) -> Result<(), NonFinite> {
        let Update { mut experience, tape, rng, log, clock, .. } = update;
        let (Td3BcLearner { td3, action: layout }, tape) = (learner, tape.cleared());
        let optimization = &self.offline.optimization;
        let rate = optimization.rate(None, &clock);
        let rates = Rates { actor: rate, critic: rate, max_grad_norm: optimization.clip() };
        let sample = Sample::of(experience.sample(self.offline.batch_size, rng), td3, tape);
        let (inputs, y) = self.target(td3, sample, rng);
        td3.update_critics(sample, inputs, y, rates, rng, log)?;

        if (clock.updates + 1).is_multiple_of(self.policy_delay) {
            let [action, _] = td3.actor.action(Mode::Training, sample.features, &[], rng);
            let q = td3.critic.online.first_q(sample.features, action);
            let lambda = self.alpha as f32 / sample.batch.mean_size(q).max(1e-20);
            let loss = -lambda * q.mean() + (action - sample.action).square().mean();
            rates.update_actor(&mut td3.actor_optimizer, loss, log)?;
            td3.update_targets(self.tau);
        }

        if let Some(batch) = experience.held_out(self.offline.batch_size, clock.updates) {
            let (sample, rng) = (Sample::of(batch, td3, tape), &mut rng.clone());
            let [action, _] = td3.actor.action(Mode::Inference, sample.features, &[], rng);
            let loss = (action - sample.action).square().mean();
            describe_held_out(loss, [&action.values(), &sample.action.values()], layout, log);
            let (_, y) = self.target(td3, sample, rng);
            let errors = td3.critic.online.q(sample.features, sample.action).map(|q| y - q);
            log.add("holdout/critic_loss", 0.5 * errors.map(Var::square).sum().mean().item());
        }
        Ok(())
    }

    fn exploration_mode(&self, _: &Clock) -> ExplorationMode {
        ExplorationMode::Noise(Noise::Gaussian { std: 0.1, clip: None })
    }

    fn weights_replaced(learner: &mut Td3BcLearner) {
        learner.td3.update_targets(1.0);
    }

    fn unused(&self, _: &ActionLayout) -> Unused {
        let is_plain = self.target_policy_noise == 0.0;
        unused_if(is_plain, &["target_noise_clip"], "target_policy_noise is 0")
    }
}

impl State for Td3BcLearner {
    fn visit(&mut self, visitor: &mut Visitor) {
        self.td3.visit(visitor);
    }
}
