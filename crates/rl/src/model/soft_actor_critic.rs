//! A stochastic policy, twin critics and a temperature.

use std::f32::consts::LN_2;

use kestrel_env::Rng;
use kestrel_nn::{Block, Init, Stack, Var};
use serde::{Deserialize, Serialize};

use super::distribution::{LN_SQRT_TAU, choose_each, normal_like};
use super::gumbel::straight_through;
use super::{
    Acting, Architecture, Critics, Inspection, Interface, Model, Network, log_ent_coef, masked,
    widened,
};
use crate::state::{State, Visitor};

/// How critics take a discrete action.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "train", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum DiscreteForm {
    /// They give a value for each, so that expectations are sums (Christodoulou, 2019).
    Exact,
    /// As a one-hot input, which is drawn so that a gradient passes through.
    Gumbel,
}

/// The networks of SAC.
#[derive(Clone)]
#[non_exhaustive]
pub struct SoftActorCritic {
    network: Network,
    /// There is none if the actions are continuous.
    pub form: Option<DiscreteForm>,
    /// From features to logits, or to the mean and then the ln std of each action before squashing.
    pub actor: Stack,
    /// Twins.
    pub critics: Critics,
    /// ln alpha, as `[1, 1]`.
    pub log_ent_coef: Block,
}

impl SoftActorCritic {
    /// Uniform weights, and a temperature of `ent_coef`. Only a discrete action takes the `form`.
    pub fn new(
        network: &Network,
        form: DiscreteForm,
        interface: &Interface,
        ent_coef: f32,
        rng: &mut Rng,
    ) -> Self {
        let (inputs, action) = (interface.features(), interface.action());
        let form = (action.quantities() == 0).then_some(form);
        let (outputs, taken, valued) = match form {
            None => (2 * action.size(), action.size(), 1),
            Some(DiscreteForm::Gumbel) => (action.mask_size(), action.mask_size(), 1),
            Some(DiscreteForm::Exact) => (action.mask_size(), 0, action.mask_size()),
        };
        Self {
            network: network.clone(),
            form,
            actor: network.stack(inputs, outputs, Init::Uniform, rng),
            critics: Critics::new(network, true, inputs + taken, valued, rng),
            log_ent_coef: log_ent_coef(ent_coef),
        }
    }

    fn mean_and_log_std<'t>(&self, features: Var<'t>) -> (Var<'t>, Var<'t>) {
        let outputs = self.actor.forward(features);
        let actions = outputs.shape()[1] / 2;
        (outputs.cols(0..actions), outputs.cols(actions..2 * actions).clamp(-20.0, 2.0))
    }

    /// ln pi of each discrete action.
    pub fn log_probs<'t>(&self, features: Var<'t>, mask: &[bool]) -> Var<'t> {
        masked(self.actor.forward(features), mask).log_softmax()
    }

    /// A draw that a gradient passes through, and its ln pi as `[B, 1]`. It is tanh of a Gaussian,
    /// or one-hot.
    pub fn sample<'t>(
        &self,
        features: Var<'t>,
        mask: &[bool],
        rng: &mut Rng,
    ) -> (Var<'t>, Var<'t>) {
        if self.form.is_some() {
            let log_pi = self.log_probs(features, mask);
            let action = straight_through(log_pi, rng);
            return (action, (action * log_pi).sum_cols());
        }
        let (mean, log_std) = self.mean_and_log_std(features);
        let noise = normal_like(mean, rng);
        let u = mean + log_std.exp() * noise;
        let gaussian = noise.square() * -0.5 - log_std;
        // ln(1 - tanh^2 u) = 2 (ln 2 - u - softplus(-2u)), which stays finite as tanh saturates.
        let squashing = (u + (u * -2.0).softplus()) * 2.0;
        (u.tanh(), (gaussian + squashing - (LN_SQRT_TAU + 2.0 * LN_2)).sum_cols())
    }
}

impl Model for SoftActorCritic {
    fn architecture(&self) -> Architecture {
        Architecture::SoftActorCritic {
            network: self.network.clone(),
            form: self.form.unwrap_or(DiscreteForm::Exact),
        }
    }

    fn act(&self, Acting { features, mask, rng, .. }: Acting, actions: &mut [f32]) {
        if self.form.is_some() {
            return choose_each(masked(self.actor.forward(features), mask), rng, actions);
        }
        let (mean, log_std) = self.mean_and_log_std(features);
        let u = rng.map_or(mean, |rng| mean + log_std.exp() * normal_like(mean, rng));
        actions.copy_from_slice(&u.tanh().values());
    }

    fn inspect(&self, features: Var, mask: &[bool]) -> Inspection {
        let Some(form) = self.form else {
            let (mean, log_std) = self.mean_and_log_std(features);
            let seen = self.critics.inspect(features, mean.tanh());
            return Inspection { mean: widened(mean.tanh()), std: widened(log_std.exp()), ..seen };
        };
        let log_pi = self.log_probs(features, mask);
        let q = match form {
            DiscreteForm::Exact => self.critics.outputs(features).min(),
            DiscreteForm::Gumbel => self.critics.q_of_each(features, log_pi.shape()[1]),
        };
        Inspection::of_policy(
            q,
            log_pi,
            features.tape().parameter(&self.log_ent_coef).exp().item(),
            mask,
        )
    }

    fn inspect_action(&self, features: Var, action: Var) -> Option<Inspection> {
        self.form.is_none().then(|| self.critics.inspect(features, action))
    }
}

impl State for SoftActorCritic {
    fn visit(&mut self, visitor: &mut Visitor) {
        visitor.part("actor", &mut self.actor);
        visitor.part("critics", &mut self.critics);
        self.log_ent_coef.visit(visitor);
    }
}
