//! The networks of GRAC: a Gaussian actor whose samples a search over the critics improves.

use kestrel_env::Rng;
use kestrel_nn::{Init, Mode, Stack, Var};

use super::search::search;
use crate::model::{
    Acting, ActorCriticShape, Architecture, Critics, ExplorationMode, Inspection, Interface,
    LN_SQRT_TAU, Model, Widths, exploring_noise, normal_like, widened,
};
use crate::state::{State, Visitor};

#[derive(Clone)]
pub(crate) struct GracNetworks {
    shape: ActorCriticShape,
    pub(crate) actor: Stack,
    pub(crate) critics: Critics,
}

#[derive(Clone, Copy)]
pub(crate) struct Gaussian<'t> {
    pub(crate) mean: Var<'t>,
    std: Var<'t>,
    /// The mean before tanh.
    pub(crate) unsquashed: Var<'t>,
}

impl<'t> Gaussian<'t> {
    /// A draw within the bounds, which a gradient passes through.
    pub(crate) fn sample(self, rng: &mut Rng) -> Var<'t> {
        self.at(normal_like(self.mean, rng))
    }

    fn at(self, noise: Var<'t>) -> Var<'t> {
        (self.mean + self.std * noise).clamp(-1.0, 1.0)
    }

    /// The logarithm of the plain density, as `[B, 1]`.
    pub(crate) fn log_prob(self, action: Var<'t>) -> Var<'t> {
        (((action - self.mean) / self.std).square() * -0.5 - self.std.ln() - LN_SQRT_TAU).sum_cols()
    }
}

impl GracNetworks {
    pub(crate) fn new(shape: &ActorCriticShape, interface: &Interface, rng: &mut Rng) -> Self {
        let widths = Widths::gaussian(interface.features(), interface.action());
        Self {
            actor: shape.actor.stack(widths.actor_inputs, widths.actor_outputs, Init::Uniform, rng),
            critics: Critics::new(&shape.critic, shape.n_critics, widths, rng),
            shape: shape.clone(),
        }
    }

    pub(crate) fn policy<'t>(&self, mode: Mode, features: Var<'t>) -> Gaussian<'t> {
        let outputs = self.actor.forward_in(mode, features, None::<&mut Rng>);
        let size = outputs.shape()[1] / 2;
        let (unsquashed, std) =
            (outputs.cols(0..size), outputs.cols(size..2 * size).softplus() + 0.001);
        Gaussian { mean: unsquashed.tanh(), std, unsquashed }
    }

    /// What a search from `start` finds under the first critic.
    pub(crate) fn improve<'t>(
        &self,
        features: Var<'t>,
        start: Var<'t>,
        radius: f32,
        rng: &mut Rng,
    ) -> Var<'t> {
        search(&self.critics.0[0], features, start.detach(), radius, rng)
    }

    /// The actor's sample, or what a search from it finds under the last critic, whichever has the
    /// higher minimum over the critics.
    pub(crate) fn pick<'t>(&self, features: Var<'t>, radius: f32, rng: &mut Rng) -> Var<'t> {
        self.pick_with(&[], features, radius, rng)
    }

    /// The same, where the sample has any `pink` noise.
    fn pick_with<'t>(
        &self,
        pink: &[f32],
        features: Var<'t>,
        radius: f32,
        rng: &mut Rng,
    ) -> Var<'t> {
        let pi = self.policy(Mode::Inference, features);
        let sample = pi.at(exploring_noise(pi.mean, pink, rng)).detach();
        let found =
            search(&self.critics.0[self.critics.0.len() - 1], features, sample, radius, rng);
        let [of_found, of_sample] =
            [found, sample].map(|action| self.critics.q(features, action).min());
        found.concat(sample).pick_group(of_found.concat(of_sample).argmax(), sample.shape()[1])
    }
}

impl Model for GracNetworks {
    fn architecture(&self) -> Architecture {
        Architecture::Grac { networks: self.shape.clone() }
    }

    fn act(
        &self,
        Acting { features, rng, pink, exploration_mode, .. }: Acting,
        actions: &mut [f32],
    ) {
        let pi = self.policy(Mode::Inference, features);
        let Some(rng) = rng else { return actions.copy_from_slice(&pi.mean.values()) };
        actions.copy_from_slice(&pi.at(exploring_noise(pi.mean, pink, rng)).values());
        let (ExplorationMode::Search { share, radius }, mut picked) = (exploration_mode, None)
        else {
            return;
        };
        let size = pi.mean.shape()[1];
        for (row, action) in actions.chunks_exact_mut(size).enumerate() {
            if rng.uniform(0.0, 1.0) < share {
                let picked =
                    picked.get_or_insert_with(|| self.pick_with(pink, features, radius, rng));
                action.copy_from_slice(&picked.values()[row * size..][..size]);
            }
        }
    }

    fn inspect(&self, features: Var, _: &[bool]) -> Inspection {
        let Gaussian { mean, std, .. } = self.policy(Mode::Inference, features);
        Inspection {
            mean: widened(mean),
            std: widened(std),
            ..self.critics.inspect(features, mean)
        }
    }

    fn inspect_action(&self, features: Var, action: Var) -> Option<Inspection> {
        Some(self.critics.inspect(features, action))
    }
}

impl State for GracNetworks {
    fn visit(&mut self, visitor: &mut Visitor) {
        visitor.part("actor", &mut self.actor);
        visitor.part("critics", &mut self.critics);
    }
}
