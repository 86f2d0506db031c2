//! Truncated quantile critics (Kuznetsov et al., 2020, arXiv:2005.04269).
//!
//! Each of N critics gives M quantiles of the return. The target critics' at (s', a') are pooled, the top d N
//! are dropped, and each of the rest becomes y = r + discount (z - alpha ln pi(a' | s')).
//! L_Q is the quantile Huber loss of every quantile against every y, and the actor maximizes the mean of all.

use kestrel_env::{ActionLayout, Layout, Rng};
use kestrel_nn::{Mode, NonFinite, Var};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::critic::{CriticLearner, describe};
use super::soft::{ActorLearner, ActorUpdate, architecture, check_target_entropy};
use super::{OffPolicy, SoftActor};
use crate::algo::{Actions, Algorithm, Data, Needs, Run, Unused, Update, presets};
use crate::maths::losses::td_target;
use crate::model::{Architecture, Head, Inputs, Interface, Model, Outputs, Values};
use crate::state::{State, Visitor};

/// The settings of TQC.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(title = "TQC")]
#[non_exhaustive]
pub struct Tqc {
    /// The number of quantiles that each critic outputs.
    #[schemars(range(min = 1, max = 4096), extend("fixed" = "by the weights"))]
    pub n_quantiles: usize,
    /// The number of highest quantiles that a target drops, per critic. More reduce overestimation.
    pub top_quantiles_to_drop_per_net: usize,
    /// The Polyak coefficient of each target update.
    #[schemars(range(max = 1), extend("exclusiveMinimum" = 0))]
    pub tau: f64,
    /// Its actor.
    #[serde(flatten)]
    pub soft: SoftActor,
    /// Its replay, networks and optimizers.
    #[serde(flatten)]
    pub off_policy: OffPolicy,
    /// What every algorithm has.
    #[serde(flatten)]
    pub run: Run,
}

impl Default for Tqc {
    fn default() -> Self {
        let (soft, off_policy, run) = Default::default();
        Self {
            n_quantiles: 25,
            top_quantiles_to_drop_per_net: 2,
            tau: 0.005,
            soft,
            off_policy,
            run,
        }
    }
}

impl Tqc {
    fn head(&self) -> Head {
        Head::Quantiles { count: self.n_quantiles }
    }

    /// Each row of `pooled` quantiles without its highest, in any order.
    fn truncated<'t>(&self, pooled: Var<'t>) -> Var<'t> {
        let [rows, all] = pooled.shape();
        let kept = all - all / self.n_quantiles * self.top_quantiles_to_drop_per_net;
        let parted = pooled.tape().constant_from([pooled], [rows, all], |[pooled], out| {
            out.copy_from_slice(pooled);
            for row in out.chunks_exact_mut(all) {
                row.select_nth_unstable_by(kept - 1, f32::total_cmp);
            }
        });
        parted.cols(0..kept)
    }
}

pub struct Learner {
    actor: ActorLearner,
    critic: CriticLearner,
}

impl Algorithm for Tqc {
    const NAME: &str = "tqc";
    const ABOUT: &str =
        "Truncated quantile critics: SAC whose targets drop the highest quantiles of the return";
    const ACTIONS: Actions = Actions::Continuous;
    const PRESETS: &[&str] = presets!("tqc");
    type Learner = Learner;

    fn data(&self) -> Data<'_> {
        Data::Replay(&self.off_policy.replay)
    }

    fn needs(&self) -> Needs {
        self.soft.action_noise.needs()
    }

    fn architecture(&self, _: &Layout) -> Result<Option<Architecture>, String> {
        Ok(Some(architecture((&self.off_policy.shape(2), &self.head(), None))))
    }

    fn build(&self, interface: &Interface, rng: &mut Rng) -> (impl Model, Learner) {
        let (networks, settings) =
            ((&self.off_policy.shape(2), &self.head(), None), (&self.soft, &self.off_policy));
        let actor = ActorLearner::new(networks, settings, -1.0, interface, rng);
        let critic = CriticLearner::new(
            &actor.model.critics,
            interface.encoder(),
            &self.off_policy.optimization,
        );
        (actor.model.clone(), Learner { actor, critic })
    }

    fn update(&self, learner: &mut Learner, update: Update) -> Result<(), NonFinite> {
        let Update { mut experience, tape, rng, log, ref clock, .. } = update;
        let (Learner { actor, critic }, Self { soft, off_policy, .. }) = (learner, self);
        let (batch, tape) = (experience.sample(off_policy.replay.batch_size, rng), tape.cleared());
        let (features, head) = (batch.features(tape), self.head());
        let [next_features, next_target_features] =
            batch.both_next_features(&critic.target_encoder, tape);

        let [next_action, bonus] = actor.next_action(soft, next_features, clock, rng);
        let inputs =
            Inputs::of([features, batch.action(tape)], [next_target_features, next_action]);
        let next = self.truncated(critic.target.next_outputs(inputs, rng).concat());
        let [reward, discount, bonus] =
            [batch.reward(tape), batch.discount(tape), bonus].map(|own| own.tile(next.shape()[1]));
        let y = td_target(reward, discount, next + bonus);

        let quantiles = critic.online.training_outputs(inputs, rng);
        let fractions = Outputs::of_head(quantiles.first, &head).fractions();
        let loss =
            quantiles.map(|z| z.quantile_huber(fractions, y, 1.0)).mean() / self.n_quantiles as f32;
        critic.minimize(loss, batch, off_policy.rates(clock), log)?;
        critic.update_targets(self.tau as f32);
        let (q, y) = (quantiles.map(|z| head.mean(z)), y.sum_cols() / y.shape()[1] as f32);
        let error = q.map(|q| (y - q).abs()).mean();
        if log.is_detailed() {
            describe(q, error, log);
        }

        if soft.is_due(clock) {
            let step =
                ActorUpdate { soft, off_policy, mode: Mode::Training, batch, features, clock };
            actor.update(step, Values::mean, rng, log)?;
        }
        experience.reprioritize(error);
        Ok(())
    }

    fn weights_replaced(learner: &mut Learner) {
        learner.critic.update_targets(1.0);
    }

    fn check(&self, action: &ActionLayout) -> Result<(), String> {
        let Self { n_quantiles, top_quantiles_to_drop_per_net: dropped, .. } = *self;
        if dropped >= n_quantiles {
            return Err(format!(
                "top_quantiles_to_drop_per_net is {dropped}, which leaves none of n_quantiles ({n_quantiles}); lower it"
            ));
        }
        check_target_entropy(self.soft.target_entropy, action)
    }

    fn unused(&self, _: &ActionLayout) -> Unused {
        self.soft.unused(&self.off_policy, false)
    }
}

impl State for Learner {
    fn visit(&mut self, visitor: &mut Visitor) {
        visitor.part("critic", &mut self.critic);
        self.actor.visit(visitor);
    }
}
