//! A value, or a distribution of returns, for each action: the network of the Q-learning family.

use kestrel_env::Rng;
use kestrel_nn::{Block, Init, Mode, Stack, Var};

use crate::model::{
    Acting, Architecture, Head, Inspection, Interface, Model, Network, Norm, Outputs, QShape,
    StackShape, cosines, fractions, masked, polyak_update,
};
use crate::state::{State, Visitor};

/// Q(s, .) for one discrete action. It acts greedily.
#[derive(Clone)]
pub struct QNetwork {
    pub(super) shape: QShape,
    /// Every hidden layer but the last, where something stands between them and it.
    trunk: Option<Stack>,
    /// From the cosines of a fraction to a factor for each output of the trunk.
    embedding: Option<Stack>,
    /// The other layers. In a dueling network they give the advantages.
    last: Stack,
    /// A dueling network's second stream.
    value: Option<Stack>,
    prior: Option<Stack>,
    /// Whether it is a target, and so takes the features of the encoder's target.
    pub(crate) is_target: bool,
}

impl QNetwork {
    /// These layers with uniform weights, and one value for each action.
    pub fn new(network: &Network, interface: &Interface, rng: &mut Rng) -> Self {
        Self::shaped(&QShape::plain(network), interface, rng)
    }

    /// The same, with layer norm between each hidden layer and its activation.
    pub fn with_layer_norm(network: &Network, interface: &Interface, rng: &mut Rng) -> Self {
        Self::new(&Network { norm: Norm::Layer, ..network.clone() }, interface, rng)
    }

    pub(crate) fn shaped(shape: &QShape, interface: &Interface, rng: &mut Rng) -> Self {
        let stacks = shape.stacks(interface.features(), interface.action().mask_size());
        let init = if shape.noisy { Init::Noisy } else { Init::Uniform };
        let mut build = |stack: StackShape, init| stack.build(init, rng);
        Self {
            trunk: stacks.trunk.map(|own| build(own, init)),
            embedding: stacks.embedding.map(|own| build(own, Init::Uniform)),
            last: build(stacks.last, init),
            value: stacks.value.map(|own| build(own, init)),
            prior: stacks.prior.map(|own| build(own, Init::Uniform)),
            shape: shape.clone(),
            is_target: false,
        }
    }

    /// Q(s, .), as `[B, A]`.
    pub fn q<'t>(&self, features: Var<'t>) -> Var<'t> {
        self.outputs(features, None).q()
    }

    /// With an `rng`, noisy layers draw their noise, and an implicit head its fractions.
    pub(crate) fn outputs<'t>(&self, features: Var<'t>, rng: Option<&mut Rng>) -> Outputs<'t, '_> {
        self.outputs_in(Mode::Inference, features, self.acting_fractions(), rng)
    }

    /// The fractions for each row, if the head is implicit.
    pub(crate) fn acting_fractions(&self) -> usize {
        if let Head::Implicit { fractions, .. } = self.shape.head { fractions } else { 0 }
    }

    pub(crate) fn has_batch_norm(&self) -> bool {
        self.stacks().any(Stack::has_batch_norm)
    }

    /// [`Self::outputs`] in any `mode`, with `count` fractions for each row if the head is implicit.
    pub(crate) fn outputs_in<'t>(
        &self,
        mode: Mode,
        features: Var<'t>,
        count: usize,
        mut rng: Option<&mut Rng>,
    ) -> Outputs<'t, '_> {
        let (mut hidden, mut drawn) = (features, None);
        if let Some(trunk) = &self.trunk {
            hidden = trunk.forward_in(mode, hidden, rng.as_deref_mut());
        }
        if let (Some(embedding), &Head::Implicit { cosines: n, .. }) =
            (&self.embedding, &self.shape.head)
        {
            let tau = fractions(features.tape(), [features.shape()[0], count], rng.as_deref_mut());
            hidden = hidden.repeat_each(count) * embedding.forward(cosines(tau, n)).relu();
            drawn = Some(tau);
        }
        let (mut raw, mut streams) = (self.last.forward_in(mode, hidden, rng.as_deref_mut()), None);
        if let Some(value) = &self.value {
            let (value, actions) =
                (value.forward_in(mode, hidden, rng), raw.shape()[1] / self.shape.head.width());
            streams = Some([value, raw]);
            raw = raw + (value - raw.mean_of_groups(actions)).tile(actions);
        }
        if let Some(prior) = &self.prior {
            raw = raw + self.shape.prior_scale as f32 * prior.forward(features);
        }
        Outputs { raw, head: &self.shape.head, fractions: drawn, streams }
    }

    fn stacks(&self) -> impl Iterator<Item = &Stack> {
        self.trunk.iter().chain(&self.embedding).chain([&self.last]).chain(&self.value)
    }

    /// The parameters that learn, for an optimizer.
    pub fn blocks(&self) -> impl Iterator<Item = &Block> {
        self.stacks().map(Stack::block)
    }

    /// An independent copy, as for a target network.
    pub fn duplicate(&self) -> Self {
        let copy = |stack: &Option<Stack>| stack.as_ref().map(Stack::duplicate);
        Self {
            trunk: copy(&self.trunk),
            embedding: copy(&self.embedding),
            last: self.last.duplicate(),
            value: copy(&self.value),
            is_target: true,
            ..self.clone()
        }
    }

    /// `self = (1 - tau) self + tau online`
    pub fn move_toward(&self, online: &Self, tau: f32) {
        polyak_update(self.blocks(), online.blocks(), tau);
    }

    /// The mean size of the noise on a weight, which is NaN without noisy layers.
    pub(crate) fn mean_sigma(&self) -> f32 {
        let (mut sum, mut count) = (0.0, 0);
        for stack in self.stacks() {
            stack.visit_sigmas(|sigmas| {
                sum += sigmas.iter().map(|sigma| sigma.abs()).sum::<f32>();
                count += sigmas.len();
            });
        }
        sum / count as f32
    }
}

impl Model for QNetwork {
    fn architecture(&self) -> Architecture {
        Architecture::QNetwork(self.shape.clone())
    }

    fn act(&self, Acting { features, mask, rng, .. }: Acting, actions: &mut [f32]) {
        actions.copy_from_slice(&masked(self.outputs(features, rng).q(), mask).argmax().values());
    }

    fn inspect(&self, features: Var, mask: &[bool]) -> Inspection {
        let outputs = self.outputs(features, None);
        outputs.describe(Inspection::of_q(outputs.q(), mask))
    }
}

impl State for QNetwork {
    fn visit(&mut self, visitor: &mut Visitor) {
        let last = if self.shape.dueling { "advantage" } else { "q" };
        let parts = [
            ("trunk", self.trunk.as_mut()),
            ("embedding", self.embedding.as_mut()),
            (last, Some(&mut self.last)),
            ("value", self.value.as_mut()),
            ("prior", self.prior.as_mut()),
        ];
        for (name, stack) in parts {
            stack.into_iter().for_each(|stack| visitor.part(name, stack));
        }
    }
}
