//! What is computed once for a rollout, and the order in which its minibatches come.

use kestrel_env::Rng;
use kestrel_nn::Var;

use crate::algo::Update;
use crate::maths::returns::{Link, gae, moments};
use crate::model::ActorCritic;
use crate::state::{State, Visitor};

/// Rows of one forward pass: few enough that the activations stay in the cache.
const CHUNK: usize = 128;

/// An entry for each transition, under the weights that collected it.
#[derive(Default)]
pub(super) struct Targets {
    pub(super) log_prob: Vec<f32>,
    pub(super) advantage: Vec<f32>,
    pub(super) value_target: Vec<f32>,
    value: Vec<f32>,
    next_value: Vec<f32>,
    order: Vec<u32>,
}

impl Targets {
    /// The advantages use the first of `lambdas`, and the value targets the second.
    pub(super) fn compute(&mut self, model: &ActorCritic, lambdas: [f32; 2], update: &mut Update) {
        self.evaluate(model, update);
        let Self { advantage, value_target, value, next_value, .. } = self;
        let experience = &update.experience;
        let link = |t: usize| {
            let successor = experience.successor(t);
            let next_value = successor.map_or(next_value[t], |next| value[next]);
            let (reward, discount) = (experience.reward(t), experience.discount(t));
            Link { reward, discount, value: value[t], next_value, successor }
        };
        for (column, lambda) in [&mut *advantage, &mut *value_target].into_iter().zip(lambdas) {
            column.resize(value.len(), 0.0);
            gae(column, lambda, link);
        }
        let (_, unexplained) = moments(value_target.iter().copied());
        value_target.iter_mut().zip(&*value).for_each(|(target, value)| *target += value);
        let (_, total) = moments(value_target.iter().copied());
        update.log.add("train/explained_variance", 1.0 - unexplained / total);
    }

    /// ln pi and V of every transition, and V(s') of those that no other continues.
    fn evaluate(&mut self, model: &ActorCritic, Update { experience, tape, .. }: &mut Update) {
        let count = experience.count();
        let extend = |column: &mut Vec<f32>, part: Var| column.extend_from_slice(&part.values());
        self.log_prob.clear();
        self.value.clear();
        for start in (0..count).step_by(CHUNK) {
            let tape = tape.cleared();
            let batch = experience.batch(start as u32..count.min(start + CHUNK) as u32);
            let features = batch.features(tape);
            let pi = model.policy(features, batch.mask());
            extend(&mut self.log_prob, pi.log_prob(batch.action(tape)));
            extend(&mut self.value, model.value(features));
        }

        self.next_value.resize(count, 0.0);
        self.order.clear();
        self.order.reserve(count);
        self.order
            .extend((0..count as u32).filter(|&t| experience.successor(t as usize).is_none()));
        for ends in self.order.chunks(CHUNK) {
            let batch = experience.batch(ends.iter().copied());
            let values = model.value(batch.next_features(tape.cleared())).values();
            batch.indices().zip(&*values).for_each(|(t, &value)| self.next_value[t] = value);
        }
        self.order.clear();
        self.order.extend(0..count as u32);
    }

    /// The transitions of the rollout's `index`th update. Each epoch is shuffled anew, and cut
    /// into equal minibatches of at most `batch_size`.
    pub(super) fn minibatch(&mut self, index: usize, batch_size: usize, rng: &mut Rng) -> &[u32] {
        let count = self.order.len();
        let minibatches = count.div_ceil(batch_size);
        let index = index % minibatches;
        if index == 0 {
            (1..count).for_each(|i| self.order.swap(i, rng.below(i + 1)));
        }
        &self.order[index * count / minibatches..(index + 1) * count / minibatches]
    }
}

impl State for Targets {
    fn visit(&mut self, visitor: &mut Visitor) {
        visitor.column("log_prob", &mut self.log_prob);
        visitor.column("advantage", &mut self.advantage);
        visitor.column("value_target", &mut self.value_target);
        visitor.column("order", &mut self.order);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_epoch_visits_every_transition_once_in_a_new_order() {
        let mut targets = Targets { order: (0..50).collect(), ..Targets::default() };
        let mut rng = Rng::new(0);
        let [mut first, mut second] = [0..4, 4..8].map(|epoch| {
            epoch.flat_map(|i| targets.minibatch(i, 16, &mut rng).to_vec()).collect::<Vec<_>>()
        });
        assert_ne!(first, second);
        first.sort_unstable();
        second.sort_unstable();
        assert_eq!([first, second], [0, 1].map(|_| (0..50).collect::<Vec<_>>()));
    }
}
