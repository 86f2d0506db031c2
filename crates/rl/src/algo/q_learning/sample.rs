//! A batch as a paper's loss sees it, with the steps that several of those losses take.

use kestrel_env::Rng;
use kestrel_nn::{Mode, Tape, Var};

use crate::algo::{Clock, Log};
use crate::data::Batch;
use crate::maths::losses::{td_loss, td_target};
use crate::model::{EncoderNetwork, End, Inputs, Outputs, QNetwork, masked, mean_of};

pub struct Sample<'t, 'a> {
    pub(super) batch: Batch<'a>,
    pub(super) tape: &'t Tape,
    pub(super) features: Var<'t>,
    pub(super) action: Var<'t>,
    pub(super) reward: Var<'t>,
    pub(super) discount: Var<'t>,
    target_encoder: &'a EncoderNetwork,
    /// s' as the encoder and as its target see it, once that has been asked for.
    next_features: [Option<Var<'t>>; 2],
    pub(super) rng: &'a mut Rng,
    pub(super) log: &'a mut Log,
    pub(super) clock: Clock,
}

/// For each transition, its loss and the error that its priority follows.
#[derive(Clone, Copy)]
pub struct Loss<'t> {
    pub(super) loss: Var<'t>,
    pub(super) priority: Var<'t>,
}

impl<'t> Loss<'t> {
    /// The mean over several networks.
    pub(super) fn mean(each: impl IntoIterator<Item = Self, IntoIter: ExactSizeIterator>) -> Self {
        let each = each.into_iter();
        let count = each.len() as f32;
        let sum =
            each.reduce(|a, b| Self { loss: a.loss + b.loss, priority: a.priority + b.priority });
        let Self { loss, priority } = sum.expect("there is a network");
        Self { loss: loss / count, priority: priority / count }
    }
}

impl<'t, 'a> Sample<'t, 'a> {
    pub(super) fn new(
        batch: Batch<'a>,
        target_encoder: &'a EncoderNetwork,
        tape: &'t Tape,
        rng: &'a mut Rng,
        log: &'a mut Log,
        clock: Clock,
    ) -> Self {
        let (features, next_features) = (batch.features(tape), [None; 2]);
        let (action, reward, discount) =
            (batch.action(tape), batch.reward(tape), batch.discount(tape));
        Self {
            batch,
            tape,
            features,
            action,
            reward,
            discount,
            target_encoder,
            next_features,
            rng,
            log,
            clock,
        }
    }

    /// A network's outputs at s, in training mode.
    pub(super) fn now<'n>(&mut self, network: &'n QNetwork) -> Outputs<'t, 'n> {
        self.outputs(network, End::Now, network.acting_fractions())
    }

    /// A network's outputs at s', for a target.
    pub(super) fn next<'n>(&mut self, network: &'n QNetwork) -> Outputs<'t, 'n> {
        self.outputs(network, End::Next, network.acting_fractions())
    }

    /// Either of those, with so many `fractions` for each row if the head is implicit.
    pub(super) fn outputs<'n>(
        &mut self,
        network: &'n QNetwork,
        end: End,
        fractions: usize,
    ) -> Outputs<'t, 'n> {
        let (mode, features) = match end {
            End::Now => (Mode::Training, self.features),
            End::Next => (Mode::Target, self.next_features(network)),
        };
        let outputs = if network.has_batch_norm() {
            let inputs = Inputs { now: self.features, next: self.next_features(network) };
            let joint = network.outputs_in(mode, inputs.joint(end), fractions, Some(self.rng));
            joint.map(|all| inputs.part(end, all))
        } else {
            network.outputs_in(mode, features, fractions, Some(self.rng))
        };
        if mode == Mode::Training {
            self.describe(outputs);
        }
        outputs
    }

    /// s', as `network` takes it.
    fn next_features(&mut self, network: &QNetwork) -> Var<'t> {
        let is_target = network.is_target && !self.target_encoder.is_empty();
        *self.next_features[usize::from(is_target)].get_or_insert_with(|| match is_target {
            true => self.batch.target_features(self.target_encoder, self.tape),
            false => self.batch.next_features(self.tape),
        })
    }

    /// The best action that s' allows.
    pub(super) fn greedy(&self, next_q: Var<'t>) -> Var<'t> {
        masked(next_q, self.batch.next_mask()).argmax()
    }

    /// y = r + discount * next_value, for each column of `next_value`.
    pub(super) fn target(&self, next_value: Var<'t>) -> Var<'t> {
        let cols = next_value.shape()[1];
        td_target(self.reward.tile(cols), self.discount.tile(cols), next_value)
    }

    /// The loss of Q(s, a) against `y`.
    pub(super) fn regress(
        &mut self,
        outputs: Outputs<'t, '_>,
        y: Var<'t>,
        huber_delta: Option<f64>,
    ) -> Loss<'t> {
        let error = y - outputs.of(self.action);
        let priority = error.abs();
        if self.log.is_detailed() {
            self.log.add("train/td_error", priority.mean().item());
        }
        Loss { loss: td_loss(error, huber_delta), priority }
    }

    /// Logs Q(s, a), and a dueling network's streams.
    fn describe(&mut self, outputs: Outputs<'t, '_>) {
        if self.log.is_detailed() {
            self.log.spread("train/q_", outputs.q().pick(self.action));
            if let Some([value, advantage]) = outputs.streams {
                self.log.add("train/value_stream", value.mean().item());
                self.log.spread("train/advantage_", advantage);
            }
        }
    }

    /// Logs the standard deviation of Q(s, a) across some networks.
    pub(super) fn log_disagreement(&mut self, name: &str, networks: &[QNetwork]) {
        if self.log.is_detailed() {
            let q = |network: &QNetwork| network.q(self.features).pick(self.action);
            let mean = mean_of(networks.iter().map(q));
            let variance = mean_of(networks.iter().map(|network| (q(network) - mean).square()));
            self.log.add(name, variance.mean().item().sqrt());
        }
    }
}
