//! The networks of DDPG and its descendants: an actor that names one action, and its critics.

use kestrel_env::{ActionLayout, Rng};
use kestrel_nn::{Block, Init, Stack, Var};
use serde::{Deserialize, Serialize};

use super::distribution::{choose_each, masked_from};
use super::gumbel::straight_through;
use super::{Acting, Architecture, Critics, Inspection, Model, Network, masked, widened};
use crate::state::{State, Visitor};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DeterministicShape {
    pub(crate) network: Network,
    pub(crate) twins: bool,
    pub(crate) has_cost: bool,
    /// Whether its noise carries over from step to step.
    pub(crate) drifts: bool,
}

/// What an actor and its critics take and give.
#[derive(Clone, Copy)]
pub(crate) struct Sizes {
    pub(super) inputs: usize,
    /// The actions, or a discrete one's options.
    pub(super) width: usize,
    pub(super) is_discrete: bool,
    /// Where those options start in a row of the mask.
    pub(super) first_option: usize,
    pub(super) critic_inputs: usize,
}

impl Sizes {
    pub(crate) fn of(inputs: usize, action: &ActionLayout) -> Self {
        let width = action.mask_size().max(action.size());
        Self { is_discrete: action.quantities() == 0, ..Self::continuous(inputs, width) }
    }

    pub(super) fn continuous(inputs: usize, width: usize) -> Self {
        Self { inputs, width, is_discrete: false, first_option: 0, critic_inputs: inputs + width }
    }
}

/// For continuous actions tanh of its outputs, and for a discrete one their softmax.
#[derive(Clone)]
pub(crate) struct Actor {
    pub(crate) stack: Stack,
    pub(crate) is_discrete: bool,
    first_option: usize,
}

impl Actor {
    /// An independent copy, as for a target network.
    pub(crate) fn duplicate(&self) -> Self {
        Self { stack: self.stack.duplicate(), ..*self }
    }

    /// Its `logits` under a mask, each row of which serves `times` of theirs.
    pub(crate) fn allowed<'t>(&self, logits: Var<'t>, mask: &[bool], times: usize) -> Var<'t> {
        masked_from(logits, mask, self.first_option, times)
    }

    /// Its continuous action, or the logits of those that are allowed.
    pub(super) fn scores<'t>(&self, features: Var<'t>, mask: &[bool]) -> Var<'t> {
        let outputs = self.stack.forward(features);
        if self.is_discrete { self.allowed(outputs, mask, 1) } else { outputs.tanh() }
    }

    /// Writes its actions, without noise. With an `rng`, a discrete one is drawn.
    pub(super) fn decide(
        &self,
        features: Var,
        mask: &[bool],
        rng: Option<&mut Rng>,
        actions: &mut [f32],
    ) {
        match self.scores(features, mask) {
            logits if self.is_discrete => choose_each(logits, rng, actions),
            action => actions.copy_from_slice(&action.values()),
        }
    }

    /// The action as a critic takes it, and the outputs that it comes from. A discrete one is drawn.
    pub(crate) fn action<'t>(
        &self,
        features: Var<'t>,
        mask: &[bool],
        rng: &mut Rng,
    ) -> [Var<'t>; 2] {
        let outputs = self.stack.forward(features);
        match self.is_discrete {
            true => [straight_through(self.allowed(outputs, mask, 1).log_softmax(), rng), outputs],
            false => [outputs.tanh(), outputs],
        }
    }
}

/// The critic of cost, and the price lambda at which the actor trades reward for it.
#[derive(Clone)]
pub(crate) struct Constraint {
    pub(crate) critic: Critics,
    multiplier: Block,
}

impl Constraint {
    pub(crate) fn multiplier(&self) -> f32 {
        self.raise(0.0)
    }

    /// Adds to lambda, which stays at 0 or above, and returns it.
    pub(crate) fn raise(&self, by: f32) -> f32 {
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
    shape: DeterministicShape,
    /// The actions, or a discrete one's options.
    width: usize,
    pub(crate) actor: Actor,
    pub(crate) critics: Critics,
    pub(crate) constraint: Option<Constraint>,
}

impl Deterministic {
    pub(crate) fn new(shape: &DeterministicShape, sizes: Sizes, rng: &mut Rng) -> Self {
        let (Sizes { inputs, width, is_discrete, first_option, critic_inputs }, network) =
            (sizes, &shape.network);
        let stack = network.stack(inputs, width, Init::Uniform, rng);
        Self {
            actor: Actor { stack, is_discrete, first_option },
            critics: Critics::new(network, shape.twins, critic_inputs, 1, rng),
            constraint: shape.has_cost.then(|| Constraint {
                critic: Critics::new(network, false, critic_inputs, 1, rng),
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
        if self.shape.drifts && !self.actor.is_discrete { self.width } else { 0 }
    }

    fn act(&self, acting: Acting, actions: &mut [f32]) {
        let Acting { features, mask, mut rng, state, manner, .. } = acting;
        self.actor.decide(features, mask, rng.as_deref_mut(), actions);
        if let Some(rng) = rng.filter(|_| !self.actor.is_discrete) {
            manner.disturb(actions, state, rng);
        }
    }

    fn inspect(&self, features: Var, mask: &[bool]) -> Inspection {
        let outputs = self.actor.stack.forward(features);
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
