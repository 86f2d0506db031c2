//! A squashed Gaussian policy, twin critics and a temperature.

use std::f32::consts::LN_2;

use kestrel_env::{ActionLayout, Layout, Rng};
use kestrel_nn::{Block, Init, Stack, Var};

use super::distribution::LN_SQRT_TAU;
use super::{Acting, Architecture, Encoder, Inspection, Model, Network, log_ent_coef, widened};
use crate::state::{State, Visitor};

/// The networks of SAC, for bounded continuous actions.
#[derive(Clone)]
#[non_exhaustive]
pub struct SoftActorCritic {
    network: Network,
    /// From features to the mean and then the ln std of each action, before squashing.
    pub actor: Stack,
    /// Each from the features and then the action to Q(s, a).
    pub critics: [Stack; 2],
    /// ln alpha, as `[1, 1]`.
    pub log_ent_coef: Block,
}

impl SoftActorCritic {
    /// Uniform weights, and a temperature of `ent_coef`.
    pub fn new(network: &Network, layout: &Layout, ent_coef: f32, rng: &mut Rng) -> Self {
        let (inputs, actions) = (Encoder::width(layout), layout.action().size());
        Self {
            network: network.clone(),
            actor: network.stack(inputs, 2 * actions, Init::Uniform, rng),
            critics: [(); 2].map(|()| network.stack(inputs + actions, 1, Init::Uniform, rng)),
            log_ent_coef: log_ent_coef(ent_coef),
        }
    }

    pub(crate) fn fits(action: &ActionLayout) -> bool {
        action.quantities() == action.size() && action.is_bounded()
    }

    fn mean_and_log_std<'t>(&self, features: Var<'t>) -> (Var<'t>, Var<'t>) {
        let outputs = self.actor.forward(features);
        let actions = outputs.shape()[1] / 2;
        (outputs.cols(0..actions), outputs.cols(actions..2 * actions).clamp(-20.0, 2.0))
    }

    /// The action tanh(mean + std noise), and its ln pi as `[B, 1]`. `noise` is standard normal.
    pub fn sample<'t>(&self, features: Var<'t>, noise: Var<'t>) -> (Var<'t>, Var<'t>) {
        let (mean, log_std) = self.mean_and_log_std(features);
        let u = mean + log_std.exp() * noise;
        let gaussian = noise.square() * -0.5 - log_std;
        // ln(1 - tanh^2 u) = 2 (ln 2 - u - softplus(-2u)), which stays finite as tanh saturates.
        let squashing = (u + (u * -2.0).softplus()) * 2.0;
        (u.tanh(), (gaussian + squashing - (LN_SQRT_TAU + 2.0 * LN_2)).sum_cols())
    }
}

impl Model for SoftActorCritic {
    fn architecture(&self) -> Architecture {
        Architecture::SoftActorCritic(self.network.clone())
    }

    fn act(&self, Acting { features, rng, .. }: Acting, actions: &mut [f32]) {
        let (mean, log_std) = self.mean_and_log_std(features);
        let [rows, cols] = mean.shape();
        let u = rng.map_or(mean, |rng| {
            let normal = |noise: &mut [f32]| noise.fill_with(|| rng.normal() as f32);
            mean + log_std.exp() * mean.tape().constant_with(rows, cols, normal)
        });
        actions.copy_from_slice(&u.tanh().values());
    }

    fn inspect(&self, features: Var, _: &[bool]) -> Inspection {
        let (mean, log_std) = self.mean_and_log_std(features);
        let action = mean.tanh();
        let [q1, q2] = self.critics.each_ref().map(|q| q.forward(features.concat(action)));
        Inspection {
            q: widened(q1.concat(q2)),
            value: widened(q1.min(q2)),
            mean: widened(action),
            std: widened(log_std.exp()),
            ..Inspection::default()
        }
    }
}

impl State for SoftActorCritic {
    fn visit(&mut self, visitor: &mut Visitor) {
        visitor.part("actor", &mut self.actor);
        visitor.part("critics", &mut self.critics);
        self.log_ent_coef.visit(visitor);
    }
}
