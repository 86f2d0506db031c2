//! What the built-in tasks are made of: their description, and dynamics over a few numbers.

use std::ops::RangeInclusive;

use crate::frame::Frame;
use crate::{Env, EnvResult, Observation, Outcome, Rng, Space, Spaces, TimeLimit};

/// A built-in task.
#[non_exhaustive]
pub struct Task {
    /// Its id.
    pub name: &'static str,
    /// What is to be done, in a line.
    pub about: &'static str,
    /// The length at which its episodes are truncated.
    pub max_episode_steps: u64,
    /// What else can be chosen about it.
    pub parameters: &'static [Parameter],
    /// Whether Gymnasium has a task of this name, whose dynamics these are.
    pub is_in_gymnasium: bool,
    /// Whether each step has a cost beside its reward.
    pub has_cost: bool,
    pub(super) build: fn(u64, &[u64]) -> Box<dyn Env>,
}

/// A whole number that shapes a task.
pub struct Parameter {
    /// Its keyword.
    pub name: &'static str,
    /// Its value unless another is given.
    pub default: u64,
    /// The values that it takes.
    pub range: RangeInclusive<u64>,
}

impl Task {
    /// A new instance, with episodes of at most `max_episode_steps`.
    pub fn make(&self, max_episode_steps: u64) -> Box<dyn Env> {
        let defaults: Vec<_> = self.parameters.iter().map(|parameter| parameter.default).collect();
        self.make_with(max_episode_steps, &defaults)
    }

    /// The same, with a value in range for each of its parameters.
    pub fn make_with(&self, max_episode_steps: u64, values: &[u64]) -> Box<dyn Env> {
        (self.build)(max_episode_steps, values)
    }

    pub(super) const fn of<D: Dynamics>(
        name: &'static str,
        max_episode_steps: u64,
        about: &'static str,
    ) -> Self {
        let build = |limit, _: &[u64]| {
            Box::new(TimeLimit::new(Simulated::<D>(D::State::default()), limit)) as _
        };
        let (is_in_gymnasium, has_cost) = (D::IS_IN_GYMNASIUM, D::HAS_COST);
        Self { name, about, max_episode_steps, parameters: &[], is_in_gymnasium, has_cost, build }
    }
}

/// A task whose whole state is a few numbers.
pub(super) trait Dynamics: 'static {
    type State: Default + Send + AsRef<[f64]> + AsMut<[f64]>;
    const IS_IN_GYMNASIUM: bool = true;
    const HAS_COST: bool = false;

    fn spaces() -> Spaces;
    fn start(rng: &mut Rng) -> Self::State;
    fn advance(state: &mut Self::State, action: &[f64]) -> Outcome;
    fn draw(state: &Self::State) -> Frame;

    fn observe(state: &Self::State, obs: &mut Observation) {
        obs.set(state.as_ref().iter().copied());
    }
}

struct Simulated<D: Dynamics>(D::State);

impl<D: Dynamics> Env for Simulated<D> {
    fn spaces(&self) -> Spaces {
        D::spaces()
    }

    fn reset(&mut self, rng: &mut Rng, obs: &mut Observation) -> EnvResult<()> {
        self.0 = D::start(rng);
        D::observe(&self.0, obs);
        Ok(())
    }

    fn step(&mut self, action: &[f64], _: &mut Rng, obs: &mut Observation) -> EnvResult<Outcome> {
        let outcome = D::advance(&mut self.0, action);
        D::observe(&self.0, obs);
        Ok(outcome)
    }

    fn draw(&self) -> Option<Frame> {
        Some(D::draw(&self.0))
    }

    fn snapshot(&self) -> Option<Vec<u8>> {
        snapshot_numbers(self.0.as_ref())
    }

    fn restore(&mut self, snapshot: &[u8]) -> EnvResult<()> {
        restore_numbers(self.0.as_mut(), snapshot)
    }
}

pub(super) fn snapshot_numbers(state: &[f64]) -> Option<Vec<u8>> {
    Some(state.iter().flat_map(|x| x.to_le_bytes()).collect())
}

pub(super) fn restore_numbers(state: &mut [f64], snapshot: &[u8]) -> EnvResult<()> {
    if snapshot.len() != size_of_val(state) {
        return Err("the snapshot is of another task".into());
    }
    for (x, bytes) in state.iter_mut().zip(snapshot.as_chunks().0) {
        *x = f64::from_le_bytes(*bytes);
    }
    Ok(())
}

/// A Box from `-high` to `high`.
pub(super) fn symmetric<const N: usize>(high: [f64; N]) -> Space {
    Space::boxed(&high.map(|bound| -bound), &high)
}

/// The same direction, as an angle from -pi up to pi.
pub(super) fn wrap_angle(angle: f64) -> f64 {
    use std::f64::consts::{PI, TAU};
    if angle.abs() < PI { angle } else { (angle + PI).rem_euclid(TAU) - PI }
}

pub(super) fn round_to_f32(x: f64) -> f64 {
    f64::from(x as f32)
}
