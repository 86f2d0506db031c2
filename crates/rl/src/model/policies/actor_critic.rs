//! A stochastic policy beside a state-value network, for the rollout family.

use kestrel_env::{ActionLayout, Rng};
use kestrel_nn::{Block, Init, Mode, Stack, Var};

use crate::model::{
    Acting, ActorCriticShape, Architecture, Distribution, Inspection, Interface, Model, Network,
    Widths, for_actor, for_critic, widened,
};
use crate::state::{State, Visitor};

/// pi(a | s) over any action space, and V(s), in separate networks.
#[derive(Clone)]
pub struct ActorCritic {
    shape: ActorCriticShape,
    action: ActionLayout,
    actor: Stack,
    critic: Stack,
    /// The same in every state. Only continuous actions have it.
    log_std: Option<Block>,
    /// Whether their mean is tanh of the actor's outputs.
    squashes_mean: bool,
}

impl ActorCritic {
    /// Orthogonal weights, with a policy that starts close to uniform or to the bounds' centre.
    pub fn new(network: &Network, interface: &Interface, log_std: f32, rng: &mut Rng) -> Self {
        Self::shaped(&ActorCriticShape::new(network, [None; 2], 1), interface, log_std, rng)
    }

    pub(crate) fn shaped(
        shape: &ActorCriticShape,
        interface: &Interface,
        log_std: f32,
        rng: &mut Rng,
    ) -> Self {
        let (inputs, action) = (interface.features(), interface.action().clone());
        let Widths { actor_inputs, actor_outputs, critic_inputs, .. } =
            Widths::state_value(inputs, &action).lacking(interface.lacking());
        let continuous = action.quantities();
        Self {
            actor: shape.actor.stack(
                actor_inputs,
                actor_outputs,
                Init::Orthogonal { head_gain: 0.01 },
                rng,
            ),
            critic: shape.critic.stack(critic_inputs, 1, Init::Orthogonal { head_gain: 1.0 }, rng),
            log_std: (continuous > 0).then(|| Block::filled("log_std", 1, continuous, log_std)),
            shape: shape.clone(),
            squashes_mean: false,
            action,
        }
    }

    pub(crate) fn squashing_mean(self, squashes_mean: bool) -> Self {
        Self { squashes_mean, ..self }
    }

    /// pi(. | s) for each row.
    pub fn policy<'t>(&self, features: Var<'t>, mask: &[bool]) -> Distribution<'t, '_> {
        let log_std = self.log_std.as_ref().map(|block| features.tape().parameter(block));
        let pi = Distribution::new(
            &self.action,
            self.actor.forward(for_actor(&self.actor, features)),
            log_std,
            mask,
        );
        if self.squashes_mean { pi.squashed() } else { pi }
    }

    /// V(s), as `[B, 1]`.
    pub fn value<'t>(&self, features: Var<'t>) -> Var<'t> {
        self.critic.forward(for_critic(&self.critic, features))
    }

    /// The same in training mode, for the pass that a loss fits.
    pub(crate) fn training_value<'t>(&self, features: Var<'t>, rng: &mut Rng) -> Var<'t> {
        self.critic.forward_in(Mode::Training, for_critic(&self.critic, features), Some(rng))
    }

    /// Every parameter, for an optimizer.
    pub fn blocks(&self) -> impl Iterator<Item = &Block> {
        [self.actor.block(), self.critic.block()].into_iter().chain(&self.log_std)
    }
}

impl Model for ActorCritic {
    fn architecture(&self) -> Architecture {
        Architecture::ActorCritic {
            networks: self.shape.clone(),
            squashes_mean: self.squashes_mean,
        }
    }

    fn act(&self, Acting { features, mask, rng, log_probs, .. }: Acting, actions: &mut [f32]) {
        let pi = self.policy(features, mask);
        pi.draw(rng, actions);
        if !log_probs.is_empty() {
            let drawn = features.tape().constant(actions, self.action.size());
            log_probs.copy_from_slice(&pi.log_prob(drawn).values());
        }
    }

    fn inspect(&self, features: Var, mask: &[bool]) -> Inspection {
        Inspection::of_actions(self.policy(features, mask), widened(self.value(features)))
    }
}

impl State for ActorCritic {
    fn visit(&mut self, visitor: &mut Visitor) {
        visitor.part("actor", &mut self.actor);
        if let Some(log_std) = &mut self.log_std {
            visitor.part("actor", log_std);
        }
        visitor.part("critic", &mut self.critic);
    }
}
