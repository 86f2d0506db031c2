//! Options: a few policies, a value for each, and each one's chance of ending.

use kestrel_env::Rng;
use kestrel_nn::{Block, Init, Stack, Var};

use crate::model::{
    Acting, Architecture, Inspection, Interface, Model, Network, choose_each, chosen, masked,
    widened,
};
use crate::state::{State, Visitor};

/// Three linear heads on one trunk.
#[derive(Clone)]
pub(crate) struct OptionNetwork {
    network: Network,
    options: usize,
    trunk: Option<Stack>,
    /// Those of [`Heads`], in its order.
    heads: [Stack; 3],
}

#[derive(Clone, Copy)]
pub(crate) struct Heads<'t> {
    /// Q(s, .), as `[B, O]`.
    pub(crate) q: Var<'t>,
    /// beta(s, .), as `[B, O]`.
    pub(crate) termination: Var<'t>,
    logits: Var<'t>,
}

impl<'t> Heads<'t> {
    /// The logits of pi(. | s, option).
    pub(crate) fn policy(self, option: Var<'t>, mask: &[bool]) -> Var<'t> {
        masked(self.logits.pick_group(option, self.logits.shape()[1] / self.q.shape()[1]), mask)
    }
}

impl OptionNetwork {
    pub(crate) fn new(
        network: &Network,
        options: usize,
        interface: &Interface,
        rng: &mut Rng,
    ) -> Self {
        let (inputs, actions) = (interface.features(), interface.action().mask_size());
        let (depth, orthogonal) =
            (network.net_arch.len(), |head_gain| Init::Orthogonal { head_gain });
        let trunk =
            network.trunk(depth, inputs).map(|own| own.build(orthogonal(2_f32.sqrt()), rng));
        let heads =
            [(options, 1.0), (options, 0.01), (options * actions, 0.01)].map(|(outputs, gain)| {
                network.head(depth, inputs, outputs).build(orthogonal(gain), rng)
            });
        Self { network: network.clone(), options, trunk, heads }
    }

    pub(crate) fn heads<'t>(&self, features: Var<'t>) -> Heads<'t> {
        let shared = self.trunk.as_ref().map_or(features, |trunk| trunk.forward(features));
        let [q, termination, logits] = Stack::forward_each(&self.heads, shared);
        Heads { q, termination: termination.sigmoid(), logits }
    }

    pub(crate) fn blocks(&self) -> impl Iterator<Item = &Block> {
        self.trunk.iter().chain(&self.heads).map(Stack::block)
    }

    pub(crate) fn duplicate(&self) -> Self {
        let (trunk, heads) = (
            self.trunk.as_ref().map(Stack::duplicate),
            self.heads.each_ref().map(Stack::duplicate),
        );
        Self { trunk, heads, ..self.clone() }
    }
}

impl Model for OptionNetwork {
    fn architecture(&self) -> Architecture {
        Architecture::Options { network: self.network.clone(), count: self.options }
    }

    /// The option that is followed.
    fn state_size(&self) -> usize {
        1
    }

    fn remembers(&self) -> bool {
        true
    }

    fn takes_epsilon(&self) -> bool {
        true
    }

    fn act(
        &self,
        Acting { features, mask, mut rng, state, epsilon, .. }: Acting,
        actions: &mut [f32],
    ) {
        let (heads, count) = (self.heads(features), self.options);
        let inputs = [heads.q.argmax(), heads.termination];
        let option =
            features.tape().constant_from(inputs, [state.len(), 1], |[best, beta], options| {
                for (row, (option, state)) in options.iter_mut().zip(state).enumerate() {
                    let mut chance = || rng.as_mut().map_or(0.5, |rng| rng.uniform(0.0, 1.0));
                    let kept = chosen(*state, count)
                        .filter(|o| f64::from(beta[row * count + o]) <= chance());
                    let mut random = || {
                        let rng = rng.as_mut()?;
                        (rng.uniform(0.0, 1.0) < epsilon).then(|| rng.below(count))
                    };
                    *option = kept.or_else(&mut random).map_or(best[row], |o| o as f32);
                    *state = *option + 1.0;
                }
            });
        choose_each(heads.policy(option, mask), rng, actions);
    }

    fn inspect(&self, features: Var, mask: &[bool]) -> Inspection {
        let heads = self.heads(features);
        Inspection {
            q: widened(heads.q),
            value: widened(heads.q.max_cols()),
            probs: widened(heads.policy(heads.q.argmax(), mask).log_softmax().exp()),
            termination: widened(heads.termination),
            ..Inspection::default()
        }
    }
}

impl State for OptionNetwork {
    fn visit(&mut self, visitor: &mut Visitor) {
        self.trunk.iter_mut().for_each(|trunk| visitor.part("trunk", trunk));
        for (name, head) in ["q", "termination", "policy"].into_iter().zip(&mut self.heads) {
            visitor.part(name, head);
        }
    }
}
