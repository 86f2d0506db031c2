//! Critics with target copies, and their step towards a target, which trains the encoder too.

use kestrel_nn::{NonFinite, Optimizer, Var};

use super::settings::Rates;
use crate::algo::{Log, Optimization};
use crate::data::Batch;
use crate::model::{Critics, EncoderNetwork, Values};
use crate::state::{State, Visitor};

pub(super) struct CriticLearner {
    pub(super) online: Critics,
    pub(super) target: Critics,
    encoder: EncoderNetwork,
    pub(super) target_encoder: EncoderNetwork,
    optimizer: Optimizer,
}

/// What a critic's step needs beside its values and their target.
pub(super) struct Fitting<'t, 'a> {
    pub(super) batch: Batch<'a>,
    pub(super) rates: Rates,
    /// What each row counts for, unless they all count alike.
    pub(super) weight: Option<Var<'t>>,
}

impl CriticLearner {
    pub(super) fn new(
        online: &Critics,
        encoder: &EncoderNetwork,
        optimization: &Optimization,
    ) -> Self {
        Self {
            optimizer: optimization.optimizer(online.blocks().chain(encoder.blocks())),
            online: online.clone(),
            target: online.duplicate(),
            encoder: encoder.clone(),
            target_encoder: encoder.duplicate(),
        }
    }

    /// One step on sum_j mean w (y - Q_j)^2 / 2. Returns each transition's mean absolute error.
    pub(super) fn fit<'t>(
        &mut self,
        q: Values<'t>,
        y: Var<'t>,
        how: &Fitting<'t, '_>,
        log: &mut Log,
    ) -> Result<Var<'t>, NonFinite> {
        let error = self.fit_as("train/critic_", q, y, how, log)?;
        if log.is_detailed() {
            log.add("train/critic_learning_rate", how.rates.critic);
            describe(q, error, log);
        }
        Ok(error)
    }

    /// The same, with no log but the step's own under `prefix`.
    pub(super) fn fit_as<'t>(
        &mut self,
        prefix: &str,
        q: Values<'t>,
        y: Var<'t>,
        Fitting { batch, rates, weight }: &Fitting<'t, '_>,
        log: &mut Log,
    ) -> Result<Var<'t>, NonFinite> {
        let errors = q.map(|q| y - q);
        let weighted = |each: Var<'t>| weight.map_or(each, |weight| each * weight);
        let loss = 0.5 * batch.weighted_mean(weighted(errors.map(Var::square).sum()));
        rates.update_critics(prefix, &mut self.optimizer, loss, log)?;
        Ok(weighted(errors.map(Var::abs).mean()))
    }

    /// One step on any `loss`, which has a row for each transition.
    pub(super) fn minimize(
        &mut self,
        loss: Var,
        batch: Batch,
        rates: Rates,
        log: &mut Log,
    ) -> Result<(), NonFinite> {
        if log.is_detailed() {
            log.add("train/critic_learning_rate", rates.critic);
        }
        rates.update_critics("train/critic_", &mut self.optimizer, batch.weighted_mean(loss), log)
    }

    pub(super) fn update_targets(&self, tau: f32) {
        self.target.move_toward(&self.online, tau);
        self.target_encoder.move_toward(&self.encoder, tau);
    }
}

/// Logs Q(s, a), its absolute error, and how far the first two critics are apart.
pub(super) fn describe(q: Values, error: Var, log: &mut Log) {
    log.add("train/td_error", error.mean().item());
    describe_values(q, log);
}

/// The same, without an error.
pub(super) fn describe_values(q: Values, log: &mut Log) {
    log.spread("train/q_", q.min());
    q.second.inspect(|&second| log.add("train/twin_gap", (q.first - second).abs().mean().item()));
}

impl State for CriticLearner {
    fn visit(&mut self, visitor: &mut Visitor) {
        visitor.part("targets", &mut self.target);
        visitor.part("target_encoder", &mut self.target_encoder);
        visitor.part("optimizer", &mut self.optimizer);
    }
}
