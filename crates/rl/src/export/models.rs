//! What each model's `act` does when it does not explore.

use std::f64::consts::PI;

use kestrel_env::{DType::Float32, Member};
use kestrel_nn::Var;

use super::features::Seen;
use super::graph::{Value, concat};
use super::layers::Layers;
use super::ports::Decision;
use crate::model::{Aggregation, Architecture, EMBEDDING_SCALE, FORBIDDEN, Goals, Head, QShape};
use crate::policy::Networks;

/// Returns the model's own part of the next state too.
pub(super) fn decide<'g>(
    networks: &Networks,
    layers: &Layers<'g>,
    seen: &Seen<'g>,
) -> (Decision<'g>, Option<Value<'g>>) {
    let (model, mut state) = (Tracing { networks, layers, seen }, seen.state);
    let (features, action) = (seen.features, networks.layout.action());
    let (options, continuous) = (action.mask_size(), action.quantities());
    let choose = |scores| Decision { scores: Some(scores), continuous: None };
    let members = |shape, count| (0..count).map(move |k| model.q(&format!("members.{k}."), shape));
    let mut decision = match &networks.model.architecture() {
        Architecture::QNetwork(member) | Architecture::SoftQ { member, count: 1, .. } => {
            choose(model.q("", member))
        }
        Architecture::SoftQ { member, .. } => choose(model.q("members.0.", member)),
        Architecture::QEnsemble { member, count, aggregation } => {
            let each = members(member, *count).map(|q| match aggregation {
                Aggregation::Average => q,
                Aggregation::Vote => model.masked(q).one_hot_of_best(options),
            });
            choose(each.reduce(|a, b| a + b).expect("it has a member"))
        }
        Architecture::ActorCritic { squashes_mean, .. } => model.stochastic_actor(*squashes_mean),
        Architecture::Offline { .. } => model.stochastic_actor(true),
        Architecture::Options { count, .. } => choose(model.follow_option(*count, &mut state)),
        Architecture::SoftActorCritic { embeddings: Some(_), .. } => {
            model.actor("actor", model.state_embedding().beside(features), continuous)
        }
        Architecture::Deterministic(_)
        | Architecture::SoftActorCritic { .. }
        | Architecture::Grac { .. } => model.actor("actor", features, continuous),
        Architecture::Hierarchy { goals, .. } => {
            let goal = model.follow_goal(goals, &mut state);
            model.actor("low.actor", features.beside(goal), continuous)
        }
        Architecture::Team(_) => model.team(),
    };
    decision.scores = decision.scores.map(|scores| model.masked(scores));
    (decision, state)
}

#[derive(Clone, Copy)]
struct Tracing<'a, 'g> {
    networks: &'a Networks,
    layers: &'a Layers<'g>,
    seen: &'a Seen<'g>,
}

impl<'g> Tracing<'_, 'g> {
    fn number(self, x: f64) -> Value<'g> {
        self.layers.graph.number(x)
    }

    fn masked(self, scores: Value<'g>) -> Value<'g> {
        self.seen.mask.map_or(scores, |mask| mask.select(scores, self.number(FORBIDDEN.into())))
    }

    /// Logits, or tanh of the first outputs. Any after those are for exploring.
    fn actor(self, name: &str, x: Value<'g>, size: usize) -> Decision<'g> {
        let outputs = self.layers.stack(name, x);
        Decision {
            scores: (size == 0).then_some(outputs),
            continuous: (size > 0).then(|| outputs.cols(0..size).tanh()),
        }
    }

    fn state_embedding(self) -> Value<'g> {
        let x = self.layers.stack("embeddings.state", self.seen.features);
        let size = x.max(self.number(0.0) - x).mean(1).max(self.number(Var::LEAST_L1_NORM.into()));
        x / size * self.number(EMBEDDING_SCALE.into())
    }

    /// The logits, and then the means.
    fn stochastic_actor(self, squashes_mean: bool) -> Decision<'g> {
        let (outputs, action) =
            (self.layers.stack("actor", self.seen.features), self.networks.layout.action());
        let (options, continuous) = (action.mask_size(), action.quantities());
        let mean = (continuous > 0).then(|| outputs.cols(options..options + continuous));
        Decision {
            scores: (options > 0).then(|| outputs.cols(0..options)),
            continuous: mean.map(|mean| if squashes_mean { mean.tanh() } else { mean }),
        }
    }

    fn q(self, prefix: &str, shape: &QShape) -> Value<'g> {
        let (graph, features) = (self.layers.graph, self.seen.features);
        let actions = self.networks.layout.action().mask_size();
        // An implicit head has a row for each fraction.
        let axis = if matches!(shape.head, Head::Implicit { .. }) { 2 } else { 1 };
        let stack = |name: &str, x| self.layers.stack_along(axis, &format!("{prefix}{name}"), x);
        let mut hidden = self.layers.trunk(&format!("{prefix}trunk"), features);
        let (mut draws, width) = (1, shape.head.width());
        if let Head::Implicit { cosines, fractions, .. } = shape.head {
            let cosine = |i: usize| {
                let tau = ((i / cosines) as f32 + 0.5) / fractions as f32;
                (PI * (i % cosines) as f64 * f64::from(tau)).cos()
            };
            let all = graph.constant(
                Float32,
                &[fractions, cosines],
                (0..fractions * cosines).map(cosine),
            );
            let name = format!("{prefix}embedding");
            let units = self.layers.outputs(&name);
            hidden = hidden.reshape(&[1, units]) * self.layers.stack(&name, all).relu();
            draws = fractions;
        }
        let each = [draws, actions, width];
        let mut raw = stack(if shape.dueling { "advantage" } else { "q" }, hidden).reshape(&each);
        if shape.dueling {
            raw = raw + (stack("value", hidden).reshape(&[draws, 1, width]) - raw.mean(2));
        }
        if shape.prior_scale > 0.0 {
            raw = raw + stack("prior", features).reshape(&each) * self.number(shape.prior_scale);
        }
        let q = match shape.head {
            Head::Values => raw,
            Head::Atoms { .. } => {
                raw.softmax().matmul(graph.constant(Float32, &[width, 1], shape.head.atoms()))
            }
            Head::Quantiles { .. } => raw.mean(3),
            Head::Implicit { .. } => raw.mean(1),
        };
        q.reshape(&[actions])
    }

    /// The logits of the option that continues, unless it is likelier to end, or else of the best.
    fn follow_option(self, count: usize, state: &mut Option<Value<'g>>) -> Value<'g> {
        let (graph, actions) = (self.layers.graph, self.networks.layout.action().mask_size());
        let shared = self.layers.trunk("trunk", self.seen.features);
        let head = |name| self.layers.stack(name, shared);
        let numbers =
            |shape: &[usize]| graph.constant(Float32, shape, (1..=count).map(|o| o as f64));

        let followed = state.expect("it remembers").equals(numbers(&[count])).float();
        let ends = self.number(0.5).is_below(head("termination").sigmoid());
        let kept = ends.select(self.number(0.0), followed);
        let best = head("q").one_hot_of_best(count);
        let option = self.number(0.0).is_below(kept.mean(1)).select(kept, best);
        *state = Some(option.matmul(numbers(&[count, 1])));
        let logits = head("policy").reshape(&[count, actions]);
        option.reshape(&[1, count]).matmul(logits).reshape(&[actions])
    }

    /// The way to the place that the goal names, which is set anew when it has lasted its period.
    fn follow_goal(self, goals: &Goals, state: &mut Option<Value<'g>>) -> Value<'g> {
        let (before, size, one) = (state.expect("it remembers"), goals.size(), self.number(1.0));
        let normalizer = self.networks.encoder.normalizer.as_ref();
        let scales = || (0..size).map(|dim| goals.scale(dim, normalizer));
        let scale = self.layers.graph.row(Float32, scales().map(f64::from));
        // There is no way to go in a coordinate that has never varied.
        let divisors = scales().map(|scale| if scale > 0.0 { scale } else { f32::MAX }.into());
        let here =
            self.seen.raw.expect("goals are about it").gather(goals.features.iter().copied());
        let proposed = self.layers.stack("high.actor", self.seen.features).tanh();

        let age = before.cols(0..1);
        let age = age.is_below(self.number(goals.period as f64)).select(age, self.number(0.0));
        let place = age.is_below(one).select(here + proposed * scale, before.cols(1..1 + size));
        let own = self.networks.state_size() - self.networks.memory_size();
        let noise = (own > 1 + size).then(|| before.cols(1 + size..own));
        *state = concat([age + one, place].into_iter().chain(noise));
        ((place - here) / self.layers.graph.row(Float32, divisors)).within(Goals::CLIP)
    }

    fn team(self) -> Decision<'g> {
        let (layout, features) = (&self.networks.layout, self.seen.features);
        let of_agents = self.networks.encoder.network.shape.of_agents(layout);
        let decide = |(index, Member { layout, .. }): (usize, &Member)| {
            let parts = of_agents[index].iter().filter(|part| !part.is_empty()).cloned();
            let own = concat(parts.map(|part| features.cols(part))).expect("it sees something");
            self.actor(&format!("agents.{index}.actor"), own, layout.action().quantities())
        };
        Decision::joined(layout.members().iter().enumerate().map(decide).collect())
    }
}
