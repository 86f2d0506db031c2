//! What SAC's descendants for continuous actions share: the actor's step, and the temperature's.
//!
//! L_pi = mean (alpha ln pi(a | s) - Q(s, a)), over a ~ pi(. | s)
//! L_alpha = alpha (mean -ln pi(a | s) - target entropy)

use kestrel_env::{ActionLayout, Rng};
use kestrel_nn::{Mode, NonFinite, Optimizer, Var};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{OffPolicy, SampleNoise};
use crate::algo::{Clock, Log, Temperature, Unused};
use crate::data::Batch;
use crate::model::{Architecture, DiscreteForm, Interface, SoftActorCritic, SoftShape, Values};
use crate::state::{State, Visitor};

/// The settings of a stochastic actor that is rewarded for its entropy.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct SoftActor {
    /// How entropy is weighed against reward.
    #[serde(flatten)]
    pub temperature: Temperature,
    /// The target entropy of a learned entropy coefficient, where the actions' bounds are -1 and 1.
    /// Auto is minus the number of actions, or in XQC half of that.
    #[schemars(extend("null" = "auto"))]
    pub target_entropy: Option<f64>,
    /// The number of critic updates per actor update.
    #[schemars(range(min = 1))]
    pub policy_delay: u64,
    /// The noise in its sampled actions: independent Gaussian, or temporally correlated pink noise.
    #[schemars(extend("fixed" = true))]
    pub action_noise: SampleNoise,
}

impl Default for SoftActor {
    fn default() -> Self {
        let (temperature, action_noise) = (Temperature::default(), SampleNoise::Gaussian);
        Self { temperature, target_entropy: None, policy_delay: 1, action_noise }
    }
}

impl SoftActor {
    pub(super) fn is_due(&self, clock: &Clock) -> bool {
        (clock.updates + 1).is_multiple_of(self.policy_delay)
    }

    /// With `steps_more`, something beside the actor, the critics and the temperature takes `learning_rate`.
    pub(super) fn unused(&self, off_policy: &OffPolicy, steps_more: bool) -> Unused {
        let of_temperature = self.temperature.unused(&["target_entropy"]);
        [of_temperature, off_policy.unused(steps_more || self.temperature.is_learned())].concat()
    }
}

/// Refuses a target that no policy of these actions can have.
pub(super) fn check_target_entropy(
    target: Option<f64>,
    action: &ActionLayout,
) -> Result<(), String> {
    let (min, max) = match action.quantities() {
        0 => (0.0, (action.mask_size() as f64).ln()),
        count => (f64::NEG_INFINITY, count as f64 * std::f64::consts::LN_2),
    };
    match target.filter(|target| !(min..max).contains(target)) {
        Some(target) => Err(format!(
            "target_entropy is {target}, but the entropy of these actions lies from {min} to \
             below {max:.3}; choose one in between, or auto"
        )),
        None => Ok(()),
    }
}

/// The description of such an actor and its critics.
pub(super) fn architecture((networks, head, embeddings): SoftShape) -> Architecture {
    Architecture::SoftActorCritic {
        networks: networks.clone(),
        form: DiscreteForm::Exact,
        head: head.clone(),
        embeddings: embeddings.cloned(),
    }
}

pub(super) struct ActorLearner {
    pub(super) model: SoftActorCritic,
    optimizer: Optimizer,
    ent_coef_optimizer: Optimizer,
    /// The entropy for each action that is aimed for, unless one is set.
    auto_entropy: f64,
}

/// What the actor's step works with.
pub(super) struct ActorUpdate<'t, 'a> {
    pub(super) soft: &'a SoftActor,
    pub(super) off_policy: &'a OffPolicy,
    pub(super) mode: Mode,
    pub(super) batch: Batch<'a>,
    /// As the actor takes them.
    pub(super) features: Var<'t>,
    pub(super) clock: &'a Clock,
}

impl ActorLearner {
    pub(super) fn new(
        shape: SoftShape,
        (soft, off_policy): (&SoftActor, &OffPolicy),
        auto_entropy: f64,
        interface: &Interface,
        rng: &mut Rng,
    ) -> Self {
        let (form, alpha) = (DiscreteForm::Exact, soft.temperature.start());
        let model = SoftActorCritic::shaped(shape, form, interface, alpha, rng);
        Self {
            optimizer: off_policy.optimization.optimizer(
                [model.actor.block()].into_iter().chain(interface.encoder().actor_blocks()),
            ),
            ent_coef_optimizer: off_policy.optimization.optimizer([&model.log_ent_coef]),
            model,
            auto_entropy,
        }
    }

    /// a' ~ pi(. | s'), and its bonus -alpha ln pi(a' | s').
    pub(super) fn next_action<'t>(
        &self,
        soft: &SoftActor,
        next_features: Var<'t>,
        clock: &Clock,
        rng: &mut Rng,
    ) -> [Var<'t>; 2] {
        let alpha = soft.temperature.current(&self.model.log_ent_coef, next_features.tape(), clock);
        let (action, log_prob) = self.model.sample(next_features, &[], rng);
        [action, -alpha * log_prob]
    }

    /// Steps the actor and the temperature. `combine` makes one Q of the critics' expected values.
    pub(super) fn update<'t>(
        &mut self,
        ActorUpdate { soft, off_policy, mode, batch, features, clock }: ActorUpdate<'t, '_>,
        combine: fn(Values<'t>) -> Var<'t>,
        rng: &mut Rng,
        log: &mut Log,
    ) -> Result<(), NonFinite> {
        let (model, tape) = (&self.model, features.tape());
        let alpha = soft.temperature.current(&model.log_ent_coef, tape, clock);
        let (action, log_prob) = model.sample_in(mode, features, &[], rng);
        // Critics take the end of their inputs, and so not a z_s that the features start with.
        let outputs = model.critics.q(features, model.critic_action(features, action));
        let q = combine(outputs.map(|own| model.head.mean(own)));
        let loss = batch.with_imitation((alpha * log_prob - q).mean(), action, q);
        off_policy.rates(clock).update_actor(&mut self.optimizer, loss, log)?;

        let entropy = -log_prob.mean().item();
        let target = soft.target_entropy.unwrap_or(self.auto_entropy * action.shape()[1] as f64);
        let (learned, excess) =
            ((&model.log_ent_coef, &mut self.ent_coef_optimizer), entropy - target as f32);
        soft.temperature.learn(learned, excess, &off_policy.optimization, tape, clock, log)?;
        log.add("train/ent_coef", alpha);
        log.add("train/entropy", entropy);
        Ok(())
    }
}

impl State for ActorLearner {
    fn visit(&mut self, visitor: &mut Visitor) {
        visitor.part("actor_optimizer", &mut self.optimizer);
        visitor.part("ent_coef_optimizer", &mut self.ent_coef_optimizer);
    }
}
