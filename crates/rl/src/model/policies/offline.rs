//! A stochastic policy that learns from a log, alone or beside V(s) and Q(s, a).

use kestrel_env::{ActionLayout, Rng};
use kestrel_nn::{Block, Init, Stack, Var};

use crate::model::{
    Acting, ActorCriticShape, Architecture, Critics, Distribution, Inspection, Interface, Model,
    Widths, for_actor, for_critic, one_hot, widened,
};
use crate::state::{State, Visitor};

/// The range of ln std. The likelihood of a rule without noise would grow without end.
const LOG_STD: [f32; 2] = [-4.0, 1.0];

/// The mean of a continuous action is tanh of the actor's output, as in the off-policy actor-critics.
#[derive(Clone)]
pub(crate) struct OfflineActor {
    shape: ActorCriticShape,
    action: ActionLayout,
    actor: Stack,
    /// The same in every state. Only continuous actions have it.
    log_std: Option<Block>,
    /// V and Q, unless its shape has no critics.
    pub(crate) values: Option<(Stack, Critics)>,
}

impl OfflineActor {
    pub(crate) fn new(shape: &ActorCriticShape, interface: &Interface, rng: &mut Rng) -> Self {
        let (inputs, action) = (interface.features(), interface.action().clone());
        let widths = Widths::deterministic(inputs, &action).lacking(interface.lacking());
        let continuous = action.quantities();
        Self {
            actor: shape.actor.stack(widths.actor_inputs, widths.actor_outputs, Init::Uniform, rng),
            log_std: (continuous > 0).then(|| Block::filled("log_std", 1, continuous, -1.0)),
            values: (shape.n_critics > 0).then(|| {
                let value =
                    shape.critic.stack(inputs - interface.lacking()[1], 1, Init::Uniform, rng);
                (value, Critics::new(&shape.critic, shape.n_critics, widths, rng))
            }),
            shape: shape.clone(),
            action,
        }
    }

    /// pi(. | s) for each row.
    pub(crate) fn policy<'t>(&self, features: Var<'t>, mask: &[bool]) -> Distribution<'t, '_> {
        let (tape, [low, high]) = (features.tape(), LOG_STD);
        let log_std = self.log_std.as_ref().map(|block| tape.parameter(block).clamp(low, high));
        Distribution::new(
            &self.action,
            self.actor.forward(for_actor(&self.actor, features)),
            log_std,
            mask,
        )
        .squashed()
    }

    /// An `action` as the critics take it: each discrete and binary part is one-hot.
    pub(crate) fn critic_action<'t>(&self, action: Var<'t>) -> Var<'t> {
        let (size, continuous) = (self.action.size(), self.action.quantities());
        let groups = self.action.mask_groups().enumerate();
        let discrete = groups.map(|(i, group)| one_hot(action.cols(i..i + 1), group.len()));
        let continuous = (continuous > 0).then(|| action.cols(size - continuous..size));
        discrete.chain(continuous).reduce(Var::concat).expect("an action space is never empty")
    }

    pub(crate) fn action(&self) -> &ActionLayout {
        &self.action
    }

    /// Every parameter, for an optimizer.
    pub(crate) fn blocks(&self) -> impl Iterator<Item = &Block> {
        let values =
            self.values.iter().flat_map(|(v, q)| [v.block()].into_iter().chain(q.blocks()));
        [self.actor.block()].into_iter().chain(&self.log_std).chain(values)
    }
}

impl Model for OfflineActor {
    fn architecture(&self) -> Architecture {
        Architecture::Offline { networks: self.shape.clone() }
    }

    fn act(&self, Acting { features, mask, rng, .. }: Acting, actions: &mut [f32]) {
        self.policy(features, mask).draw(rng, actions);
    }

    fn inspect(&self, features: Var, mask: &[bool]) -> Inspection {
        let value = self
            .values
            .as_ref()
            .map(|(value, _)| widened(value.forward(for_critic(value, features))));
        Inspection::of_actions(self.policy(features, mask), value.unwrap_or_default())
    }

    fn inspect_action(&self, features: Var, action: Var) -> Option<Inspection> {
        let (_, critics) = self.values.as_ref().filter(|_| self.action.is_continuous())?;
        Some(critics.inspect(features, action))
    }
}

impl State for OfflineActor {
    fn visit(&mut self, visitor: &mut Visitor) {
        visitor.part("actor", &mut self.actor);
        self.log_std.iter_mut().for_each(|log_std| visitor.part("actor", log_std));
        if let Some((value, critics)) = &mut self.values {
            visitor.part("value", value);
            visitor.part("critics", critics);
        }
    }
}
