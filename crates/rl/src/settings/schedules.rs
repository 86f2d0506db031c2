//! The setting `schedules`: values of other settings along a run.

use std::sync::LazyLock;

use serde::Deserialize;
use serde_json::Value;

use super::{Setting, Settings, ValueKind};
use crate::algo::{Run, Unused};
use crate::{Result, error::invalid};

/// Shares of `schedule_steps`, which never fall, each with a value.
fn points(key: &str, given: &Value) -> Result<Vec<[f64; 2]>> {
    let is_sound = |points: &Vec<[f64; 2]>| {
        !points.is_empty()
            && points.is_sorted_by(|a, b| a[0] <= b[0])
            && points.iter().all(|[share, _]| (0.0..=1.0).contains(share))
    };
    Vec::deserialize(given).ok().filter(is_sound).ok_or_else(|| {
        let given = given.to_string();
        invalid!(
            "the schedule of {key} is {given:.200}; give points [share, value] whose shares of the run rise from 0 to 1, \
             such as [[0, 0.001], [1, 0.0001]]"
        )
    })
}

/// Of two points at one share, the later holds from there on.
fn value_at(points: &[[f64; 2]], share: f64) -> f64 {
    match points.split_at(points.partition_point(|point| point[0] <= share)) {
        ([.., [from, a]], [[to, b], ..]) => {
            (a + (b - a) * (share - from) / (to - from)).clamp(a.min(*b), a.max(*b))
        }
        ([.., [_, value]], []) | ([], [[_, value], ..]) => *value,
        ([], []) => unreachable!("a schedule has a point"),
    }
}

impl Setting {
    /// Whether `schedules` may name it.
    pub fn takes_schedule(&self) -> bool {
        static OF_RUN: LazyLock<Vec<String>> = LazyLock::new(Run::keys);
        self.kind == ValueKind::Number && self.is_live() && !OF_RUN.contains(&self.name)
    }

    /// A schedule may reach a bound that the setting itself must stay above, as a clip range that falls to 0 does.
    fn off_bound(&self, value: f64) -> f64 {
        if self.above == Some(value) { value + 1e-8 } else { value }
    }
}

impl Settings {
    pub(super) fn check_schedules(&self, run: &Run, unused: &Unused) -> Result<()> {
        for (key, given) in &run.schedules {
            let setting = self.setting(key)?;
            let name = setting.name.as_str();
            if !setting.takes_schedule() {
                return Err(invalid!(
                    "{name} takes no schedule; those are for the algorithm's own numbers, such as learning_rate. \
                     Change others with set, in a callback"
                ));
            } else if let Some((_, why)) = unused.iter().find(|(own, _)| *own == name) {
                return Err(invalid!(
                    "a schedule of {name} would have no effect, because {why}; leave it out"
                ));
            }
            self.refuse_unused(name, "it has a schedule, which schedules={} would remove")?;
            if name == "learning_rate"
                && self.get("lr_schedule").is_some_and(|own| own != "constant")
            {
                self.refuse_unused("lr_schedule", "learning_rate has a schedule")?;
            }
            for [_, value] in points(name, given)? {
                setting
                    .coerce(&setting.off_bound(value).into())
                    .map_err(|error| invalid!("in its schedule, {error}"))?;
            }
        }
        Ok(())
    }

    /// The same, with the values that the schedules of `run` have at this `share` of `schedule_steps`.
    pub(crate) fn as_scheduled(&self, run: &Run, share: f64) -> Result<Self> {
        let mut settings = self.clone();
        for (key, given) in &run.schedules {
            let setting @ Setting { name, .. } = self.setting(key)?;
            settings.resolve(name, setting.off_bound(value_at(&points(name, given)?, share)));
            if name == "learning_rate" && self.get("lr_schedule").is_some() {
                settings.resolve("lr_schedule", "constant");
            }
        }
        Ok(settings)
    }
}

#[cfg(test)]
mod tests {
    use super::value_at;

    #[test]
    fn a_schedule_is_level_outside_its_points_and_may_jump() {
        let points = [[0.25, 4.0], [0.5, 2.0], [0.5, 8.0], [0.75, 0.0]];
        let values = [0.0, 0.375, 0.5, 0.625, 0.75, 3.0].map(|share| value_at(&points, share));
        assert_eq!(values, [4.0, 3.0, 8.0, 4.0, 0.0, 0.0]);
    }
}
