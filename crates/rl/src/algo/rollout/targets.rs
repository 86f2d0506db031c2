//! What is computed once for a rollout.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::algo::{Log, Unused, Update, unused_if};
use crate::data::{Batch, Experience};
use crate::maths::returns::{Link, VTrace, gae, moments, standardize};
use crate::model::ActorCritic;
use crate::state::{State, Visitor};

/// Rows of one forward pass: few enough that the activations stay in the cache.
const CHUNK: usize = 128;

/// What a state's value is moved towards.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum ValueTarget {
    /// The value plus the advantage.
    Gae,
    /// The discounted return, bootstrapped only where it is cut short.
    Return,
}

/// The settings of generalized advantage estimation (Schulman et al., 2016).
#[derive(Clone, Copy)]
pub(super) struct Gae {
    pub(super) lambda: f64,
    pub(super) value_target: ValueTarget,
    pub(super) normalize_advantage: bool,
}

impl Gae {
    pub(super) fn unused(self) -> Unused {
        unused_if(self.lambda == 1.0, &["value_target"], "gae_lambda is 1")
    }
}

/// An entry for each transition, under the weights that collected it.
#[derive(Default)]
pub(super) struct Targets {
    pub(super) log_prob: Vec<f32>,
    pub(super) advantage: Vec<f32>,
    pub(super) value_target: Vec<f32>,
    pub(super) value: Vec<f32>,
    /// V(s'), of the transitions that no other continues.
    end_value: Vec<f32>,
    /// Those transitions.
    ends: Vec<u32>,
}

fn chunks(count: usize) -> impl Iterator<Item = std::ops::Range<u32>> {
    (0..count).step_by(CHUNK).map(move |start| start as u32..count.min(start + CHUNK) as u32)
}

fn link(experience: &Experience, value: &[f32], end_value: &[f32], t: usize) -> Link {
    let successor = experience.successor(t);
    let next_value = successor.map_or(end_value[t], |next| value[next]);
    let (reward, discount) = (experience.reward(t), experience.discount(t));
    Link { reward, discount, value: value[t], next_value, successor }
}

/// Turns what values fall short by into their targets, and logs how much of those they explain.
fn add_values(shortfalls: &mut [f32], value: &[f32], log: &mut Log) {
    let (_, unexplained) = moments(shortfalls.iter().copied());
    shortfalls.iter_mut().zip(value).for_each(|(target, value)| *target += value);
    let (_, total) = moments(shortfalls.iter().copied());
    log.add("train/explained_variance", 1.0 - unexplained / total);
}

impl Targets {
    /// Generalized advantages, and value targets.
    /// If it `freezes` the policy, it keeps ln pi of every action too, for the minibatches to come.
    pub(super) fn compute(
        &mut self,
        model: &ActorCritic,
        settings: Gae,
        freezes: bool,
        update: &mut Update,
    ) {
        self.evaluate_ends(model, update);
        let Update { experience, tape, log, .. } = update;
        let Self { log_prob, advantage, value_target, value, end_value, .. } = self;
        value.clear();
        log_prob.clear();
        for chunk in chunks(experience.count()) {
            let (batch, tape) = (experience.listed(chunk), tape.cleared());
            let features = batch.features(tape);
            value.extend_from_slice(&model.value(features).values());
            if freezes {
                let pi = model.policy(features, batch.mask());
                log_prob.extend_from_slice(&pi.log_prob(batch.action(tape)).values());
            }
        }
        let lambda = settings.lambda as f32;
        let lambdas =
            [lambda, if settings.value_target == ValueTarget::Gae { lambda } else { 1.0 }];
        for (column, lambda) in [&mut *advantage, &mut *value_target].into_iter().zip(lambdas) {
            column.resize(value.len(), 0.0);
            gae(column, lambda, |t| link(experience, value, end_value, t));
        }
        add_values(value_target, value, log);
        if settings.normalize_advantage {
            standardize(advantage);
        }
    }

    /// V-trace's advantages and value targets for a whole rollout, whose ends have been evaluated.
    pub(super) fn trace(
        &mut self,
        vtrace: VTrace,
        value: &[f32],
        ratio: &[f32],
        weight: impl Fn(f32) -> f32,
        batch: Batch,
        log: &mut Log,
    ) {
        let Self { advantage, value_target, end_value, .. } = self;
        advantage.resize(value.len(), 0.0);
        value_target.resize(value.len(), 0.0);
        vtrace.apply(value_target, advantage, |t| {
            (link(batch.experience(), value, end_value, t), weight(ratio[t]))
        });
        add_values(value_target, value, log);
    }

    pub(super) fn evaluate_ends(
        &mut self,
        model: &ActorCritic,
        Update { experience, tape, .. }: &mut Update,
    ) {
        let count = experience.count();
        self.end_value.resize(count, 0.0);
        self.ends.clear();
        self.ends.reserve(count);
        self.ends.extend((0..count as u32).filter(|&t| experience.successor(t as usize).is_none()));
        for ends in self.ends.chunks(CHUNK) {
            let batch = experience.listed(ends.iter().copied());
            let values = model.value(batch.next_features(tape.cleared())).values();
            batch.indices().zip(&*values).for_each(|(t, &value)| self.end_value[t] = value);
        }
    }

    /// Whether minibatches can be cut from it for a rollout of `count` steps.
    pub(super) fn cover(&self, count: usize) -> bool {
        [&self.log_prob, &self.advantage, &self.value_target, &self.value].map(Vec::len)
            == [count; 4]
    }
}

impl State for Targets {
    fn visit(&mut self, visitor: &mut Visitor) {
        visitor.numbers("log_prob", &mut self.log_prob);
        visitor.numbers("advantage", &mut self.advantage);
        visitor.numbers("value_target", &mut self.value_target);
        visitor.numbers("value", &mut self.value);
    }
}
