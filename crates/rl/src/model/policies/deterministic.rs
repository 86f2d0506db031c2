//! The networks of DDPG and its descendants: an actor that names one action, and its critics.

use kestrel_env::Rng;
use kestrel_nn::{Block, Init, Var};

use crate::model::{
    Acting, Actor, Architecture, Critics, DeterministicShape, Inspection, Interface, Model, Widths,
    for_actor, masked, widened,
};
use crate::state::{State, Visitor};

/// The critic of cost, and the Lagrange multiplier lambda, at which the actor trades reward for it.
#[derive(Clone)]
pub(crate) struct Constraint {
    pub(crate) critic: Critics,
    multiplier: Block,
}

impl Constraint {
    pub(crate) fn multiplier(&self) -> f32 {
        self.update_multiplier(0.0)
    }

    /// Adds to lambda, which stays at 0 or above, and returns it.
    pub(crate) fn update_multiplier(&self, by: f32) -> f32 {
        let mut raised = 0.0;
        self.multiplier.update(|_, _, value| {
            raised = (value[0] + by).max(0.0);
            value[0] = raised;
        });
        raised
    }
}

#[derive(Clone)]
pub(crate) struct Deterministic {
    pub(super) shape: DeterministicShape,
    /// The outputs of its actor.
    width: usize,
    pub(crate) actor: Actor,
    pub(crate) critics: Critics,
    pub(crate) constraint: Option<Constraint>,
}

impl Deterministic {
    pub(crate) fn new(shape: &DeterministicShape, interface: &Interface, rng: &mut Rng) -> Self {
        let action = interface.action();
        let widths =
            Widths::deterministic(interface.features(), action).lacking(interface.lacking());
        Self::with_widths(shape, widths, (action.quantities() == 0).then_some(0), rng)
    }

    /// A discrete action has a `mask_start`, which is where its entries of a mask begin.
    pub(super) fn with_widths(
        shape: &DeterministicShape,
        widths: Widths,
        mask_start: Option<usize>,
        rng: &mut Rng,
    ) -> Self {
        let (networks, width) = (&shape.networks, widths.actor_outputs);
        let stack = networks.actor.stack(widths.actor_inputs, width, Init::Uniform, rng);
        let (is_discrete, mask_start) = (mask_start.is_some(), mask_start.unwrap_or(0));
        Self {
            actor: Actor { stack, is_discrete, mask_start },
            critics: Critics::new(&networks.critic, networks.n_critics, widths, rng),
            constraint: shape.has_cost.then(|| Constraint {
                critic: Critics::new(&networks.critic, 1, widths, rng),
                multiplier: Block::filled("multiplier", 1, 1, 0.0),
            }),
            shape: shape.clone(),
            width,
        }
    }

    fn with_cost(&self, seen: Inspection, cost: impl Fn(&Critics) -> Vec<f64>) -> Inspection {
        Inspection {
            cost: self
                .constraint
                .as_ref()
                .map(|constraint| cost(&constraint.critic))
                .unwrap_or_default(),
            ..seen
        }
    }
}

impl Model for Deterministic {
    fn architecture(&self) -> Architecture {
        Architecture::Deterministic(self.shape.clone())
    }

    /// The noise so far.
    fn state_size(&self) -> usize {
        if self.shape.has_ou_noise && !self.actor.is_discrete { self.width } else { 0 }
    }

    fn act(&self, acting: Acting, actions: &mut [f32]) {
        let Acting { features, mask, mut rng, state, pink, exploration_mode, .. } = acting;
        self.actor.decide(features, mask, rng.as_deref_mut(), actions);
        if let Some(rng) = rng.filter(|_| !self.actor.is_discrete) {
            exploration_mode.add_noise(actions, state, pink, rng);
        }
    }

    fn inspect(&self, features: Var, mask: &[bool]) -> Inspection {
        let outputs = self.actor.stack.forward(for_actor(&self.actor.stack, features));
        if self.actor.is_discrete {
            let log_pi = masked(outputs, mask).log_softmax();
            let seen = Inspection::of_policy(
                self.critics.q_of_each(features, self.width),
                log_pi,
                0.0,
                mask,
            );
            let mut seen =
                self.with_cost(seen, |critic| widened(critic.q_of_each(features, self.width)));
            let forbidden = seen.cost.iter_mut().zip(mask).filter(|(_, allowed)| !**allowed);
            forbidden.for_each(|(cost, _)| *cost = f64::INFINITY);
            return seen;
        }
        let seen = self.inspect_action(features, outputs.tanh()).unwrap_or_default();
        Inspection { mean: widened(outputs.tanh()), ..seen }
    }

    fn inspect_action(&self, features: Var, action: Var) -> Option<Inspection> {
        (!self.actor.is_discrete).then(|| {
            let seen = self.critics.inspect(features, action);
            self.with_cost(seen, |critic| widened(critic.first_q(features, action)))
        })
    }

    fn multiplier(&self) -> Option<f32> {
        self.constraint.as_ref().map(Constraint::multiplier)
    }
}

impl State for Deterministic {
    fn visit(&mut self, visitor: &mut Visitor) {
        visitor.part("actor", &mut self.actor.stack);
        visitor.part("critics", &mut self.critics);
        if let Some(Constraint { critic, multiplier }) = &mut self.constraint {
            visitor.part("cost_critics", critic);
            multiplier.visit(visitor);
        }
    }
}
