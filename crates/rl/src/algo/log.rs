//! Metrics as they come in, averaged until somebody takes them.

use kestrel_nn::{Stepped, Var};
use serde::{Deserialize, Serialize};

use crate::maths::returns::moments;

#[derive(Serialize, Deserialize)]
struct Metric {
    name: String,
    sum: f64,
    count: u64,
    latest: f64,
}

/// Named numbers. Each row of a run's metrics holds their means since the row before.
#[derive(Default, Serialize, Deserialize)]
pub struct Log {
    metrics: Vec<Metric>,
    /// Names come round in the same order, so the search starts after the last one found.
    #[serde(skip)]
    next: usize,
    #[serde(skip)]
    pub(crate) detailed: bool,
    /// What is appended to every name for now, such as `/agent_0`.
    #[serde(skip)]
    scope: String,
    /// Advice for the user that has yet to be passed on.
    #[serde(skip)]
    pub(crate) warnings: Vec<String>,
}

impl Log {
    /// Adds a value. One that is not finite is left out.
    #[inline]
    pub fn add(&mut self, name: &str, value: impl Into<f64>) {
        self.add_joined(name, "", value.into());
    }

    /// Adds an optimizer's step, as `{prefix}loss` and `{prefix}grad_norm`.
    pub fn stepped(&mut self, prefix: &str, stepped: Stepped) {
        self.add_joined(prefix, "loss", stepped.loss.into());
        self.add_joined(prefix, "grad_norm", stepped.grad_norm.into());
    }

    /// Adds `{prefix}mean`, `{prefix}std`, `{prefix}min` and `{prefix}max` of some values.
    pub fn spread(&mut self, prefix: &str, values: Var) {
        let values = values.values();
        let (mean, variance) = moments(values.iter().copied());
        let extreme =
            |pick: fn(f32, f32) -> f32| values.iter().copied().fold(values[0], pick).into();
        self.add_joined(prefix, "mean", mean);
        self.add_joined(prefix, "std", variance.sqrt());
        self.add_joined(prefix, "min", extreme(f32::min));
        self.add_joined(prefix, "max", extreme(f32::max));
    }

    /// Whether this update is one of the few that log diagnostics which take time to compute.
    pub fn is_detailed(&self) -> bool {
        self.detailed
    }

    /// Lets `work` add values under names that end with `/{scope}`.
    pub(crate) fn within<T>(&mut self, scope: &str, work: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.scope.len();
        self.scope.extend(["/", scope]);
        let result = work(self);
        self.scope.truncate(outer);
        result
    }

    pub(crate) fn add_joined(&mut self, prefix: &str, suffix: &str, value: f64) {
        if !value.is_finite() {
            return;
        }
        let len = self.metrics.len();
        let is_it = |&i: &usize| {
            let name = &self.metrics[i].name;
            name.len() == prefix.len() + suffix.len() + self.scope.len()
                && name.strip_prefix(prefix).and_then(|rest| rest.strip_prefix(suffix))
                    == Some(&self.scope)
        };
        let index = (self.next..len).chain(0..self.next).find(is_it).unwrap_or(len);
        if index == len {
            let name = [prefix, suffix, &self.scope].concat();
            self.metrics.push(Metric { name, sum: 0.0, count: 0, latest: value });
        }
        let metric = &mut self.metrics[index];
        metric.sum = (metric.sum + value).clamp(f64::MIN, f64::MAX);
        (metric.count, metric.latest) = (metric.count + 1, value);
        self.next = index + 1;
    }

    /// Every name so far. A name keeps its place.
    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        self.metrics.iter().map(|metric| metric.name.as_str())
    }

    pub(crate) fn name(&self, place: u32) -> Option<&str> {
        self.metrics.get(place as usize).map(|metric| metric.name.as_str())
    }

    /// The means that have not been taken yet.
    pub(crate) fn pending(&self) -> Vec<(String, f64)> {
        let pending = self.metrics.iter().filter(|metric| metric.count > 0);
        pending.map(|metric| (metric.name.clone(), metric.sum / metric.count as f64)).collect()
    }

    /// The last value of each name that starts with `prefix`.
    pub(crate) fn latest(&self, prefix: &str) -> Vec<(String, f64)> {
        let chosen = self.metrics.iter().filter(|metric| metric.name.starts_with(prefix));
        chosen.map(|metric| (metric.name.clone(), metric.latest)).collect()
    }

    /// The place and mean of each name that has had values since the last call.
    pub(crate) fn take(&mut self) -> impl Iterator<Item = (u32, f64)> {
        (0..).zip(&mut self.metrics).filter(|(_, metric)| metric.count > 0).map(
            |(index, metric)| {
                (index, std::mem::take(&mut metric.sum) / std::mem::take(&mut metric.count) as f64)
            },
        )
    }
}
