//! A stochastic policy, critics and a temperature.

use std::f32::consts::LN_2;

use kestrel_env::Rng;
use kestrel_nn::{Block, Init, Mode, Stack, Var};

use crate::model::{
    Acting, ActorCriticShape, Architecture, Critics, DiscreteForm, EmbeddingShape, Embeddings,
    Head, Inspection, Interface, LN_SQRT_TAU, Model, Network, Widths, choose_each, exploring_noise,
    for_actor, log_ent_coef, masked, normal_like, straight_through, widened,
};
use crate::state::{State, Visitor};

/// The networks of SAC.
#[derive(Clone)]
#[non_exhaustive]
pub struct SoftActorCritic {
    shape: ActorCriticShape,
    /// What each critic gives.
    pub(crate) head: Head,
    /// There is none if the actions are continuous.
    pub form: Option<DiscreteForm>,
    /// From features to logits, or to the mean and then the ln std of each action before squashing.
    pub actor: Stack,
    /// Twins, or as many as `n_critics`.
    pub critics: Critics,
    /// ln alpha, as `[1, 1]`.
    pub log_ent_coef: Block,
    pub(crate) embeddings: Option<Embeddings>,
}

/// The hidden layers, what each critic gives, and any embeddings.
pub(crate) type SoftShape<'a> = (&'a ActorCriticShape, &'a Head, Option<&'a EmbeddingShape>);

impl SoftActorCritic {
    /// Uniform weights, and a temperature of `ent_coef`. Only a discrete action takes the `form`.
    pub fn new(
        network: &Network,
        form: DiscreteForm,
        interface: &Interface,
        ent_coef: f32,
        rng: &mut Rng,
    ) -> Self {
        Self::shaped(
            (&ActorCriticShape::new(network, [None; 2], 2), &Head::Values, None),
            form,
            interface,
            ent_coef,
            rng,
        )
    }

    pub(crate) fn shaped(
        (shape, head, embeddings): SoftShape,
        form: DiscreteForm,
        interface: &Interface,
        ent_coef: f32,
        rng: &mut Rng,
    ) -> Self {
        let widths = Widths::soft(interface.features(), interface.action(), form, head)
            .lacking(interface.lacking());
        let embedded = [widths.actor_inputs, interface.action().size()];
        let widths = widths.embedded(embeddings);
        Self {
            shape: shape.clone(),
            head: head.clone(),
            form: (interface.action().quantities() == 0).then_some(form),
            actor: shape.actor.stack(widths.actor_inputs, widths.actor_outputs, Init::Uniform, rng),
            critics: Critics::new(&shape.critic, shape.n_critics, widths, rng),
            log_ent_coef: log_ent_coef(ent_coef),
            embeddings: embeddings.map(|own| Embeddings::new(own, embedded, rng)),
        }
    }

    /// The actor, and each critic.
    pub(crate) fn stacks(&self) -> impl Iterator<Item = &Stack> {
        [&self.actor].into_iter().chain(&self.critics.0)
    }

    /// The features as the actor takes them: after z_s, if there are embeddings.
    pub(crate) fn actor_inputs<'t>(&self, features: Var<'t>) -> Var<'t> {
        self.embeddings.as_ref().map_or(features, |own| own.of_state(features).concat(features))
    }

    /// An action as critics take it: before z_s and z_sa, if there are embeddings.
    pub(crate) fn critic_action<'t>(&self, actor_inputs: Var<'t>, action: Var<'t>) -> Var<'t> {
        self.embeddings.as_ref().map_or(action, |own| {
            let state = own.state_in(actor_inputs);
            action.concat(state.concat(own.of_state_action(state, action)))
        })
    }

    /// The Gaussian before squashing, as its mean and its ln std.
    fn gaussian<'t>(&self, actor_inputs: Var<'t>) -> (Var<'t>, Var<'t>) {
        Self::mean_and_log_std(self.actor.forward(for_actor(&self.actor, actor_inputs)))
    }

    fn inspect_critics(&self, features: Var, actor_inputs: Var, action: Var) -> Inspection {
        self.critics.inspect_as(&self.head, features, self.critic_action(actor_inputs, action))
    }

    fn mean_and_log_std(outputs: Var<'_>) -> (Var<'_>, Var<'_>) {
        let actions = outputs.shape()[1] / 2;
        (outputs.cols(0..actions), outputs.cols(actions..2 * actions).clamp(-20.0, 2.0))
    }

    /// ln pi of each discrete action.
    pub fn log_probs<'t>(&self, features: Var<'t>, mask: &[bool]) -> Var<'t> {
        self.log_probs_in(Mode::Inference, features, mask)
    }

    pub(crate) fn log_probs_in<'t>(&self, mode: Mode, features: Var<'t>, mask: &[bool]) -> Var<'t> {
        masked(
            self.actor.forward_in(mode, for_actor(&self.actor, features), None::<&mut Rng>),
            mask,
        )
        .log_softmax()
    }

    /// A draw that a gradient passes through, and its ln pi as `[B, 1]`. It is tanh of a Gaussian,
    /// or one-hot.
    pub fn sample<'t>(
        &self,
        features: Var<'t>,
        mask: &[bool],
        rng: &mut Rng,
    ) -> (Var<'t>, Var<'t>) {
        self.sample_in(Mode::Inference, features, mask, rng)
    }

    pub(crate) fn sample_in<'t>(
        &self,
        mode: Mode,
        features: Var<'t>,
        mask: &[bool],
        rng: &mut Rng,
    ) -> (Var<'t>, Var<'t>) {
        if self.form.is_some() {
            let log_pi = self.log_probs_in(mode, features, mask);
            let action = straight_through(log_pi, rng);
            return (action, (action * log_pi).sum_cols());
        }
        let (mean, log_std) = Self::mean_and_log_std(self.actor.forward_in(
            mode,
            for_actor(&self.actor, features),
            Some(rng),
        ));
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
            networks: self.shape.clone(),
            form: self.form.unwrap_or(DiscreteForm::Exact),
            head: self.head.clone(),
            embeddings: self.embeddings.as_ref().map(|own| own.shape.clone()),
        }
    }

    fn act(&self, Acting { features, mask, rng, pink, .. }: Acting, actions: &mut [f32]) {
        if self.form.is_some() {
            return choose_each(
                masked(self.actor.forward(for_actor(&self.actor, features)), mask),
                rng,
                actions,
            );
        }
        let (mean, log_std) = self.gaussian(self.actor_inputs(features));
        let u = rng.map_or(mean, |rng| mean + log_std.exp() * exploring_noise(mean, pink, rng));
        actions.copy_from_slice(&u.tanh().values());
    }

    fn inspect(&self, features: Var, mask: &[bool]) -> Inspection {
        let Some(form) = self.form else {
            let inputs = self.actor_inputs(features);
            let (mean, log_std) = self.gaussian(inputs);
            let seen = self.inspect_critics(features, inputs, mean.tanh());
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
        (self.form.is_none())
            .then(|| self.inspect_critics(features, self.actor_inputs(features), action))
    }
}

impl State for SoftActorCritic {
    fn visit(&mut self, visitor: &mut Visitor) {
        visitor.part("actor", &mut self.actor);
        visitor.part("critics", &mut self.critics);
        self.log_ent_coef.visit(visitor);
        self.embeddings.iter_mut().for_each(|own| visitor.part("embeddings", own));
    }
}
