//! One environment, in its own units.

use serde::{Deserialize, Serialize};

use crate::frame::Frame;
use crate::{Rng, Spaces};

/// What an [`Env`] returns. Its error stops the run and reaches the caller as it is.
pub type EnvResult<T> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// One observation. Writing to it reuses its memory.
///
/// Values come leaf after leaf of the space, with a discrete value as its own number. Images are left out
/// of the values, and come as pixels in the same order. A team's is [one for each agent](Self::team).
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Observation {
    values: Vec<f64>,
    pixels: Vec<u8>,
    mask: Vec<bool>,
    agents: Vec<Observation>,
}

impl Observation {
    /// Replaces the whole observation with `values`.
    #[inline]
    pub fn set(&mut self, values: impl IntoIterator<Item = f64>) {
        self.clear();
        self.extend(values);
    }

    /// Removes values, pixels and mask.
    #[inline]
    pub fn clear(&mut self) {
        self.values.clear();
        self.pixels.clear();
        self.mask.clear();
        self.agents.iter_mut().for_each(Self::clear);
    }

    /// A team's, from that of each agent in turn. One that is not in the episode has an empty one.
    pub fn team(agents: impl IntoIterator<Item = Self>) -> Self {
        Self { agents: agents.into_iter().collect(), ..Self::default() }
    }

    /// Those of a team's agents.
    pub fn agents(&self) -> &[Self] {
        &self.agents
    }

    /// The same for writing, in a team of `count`.
    pub fn agents_mut(&mut self, count: usize) -> &mut [Self] {
        self.agents.resize_with(count, Self::default);
        &mut self.agents
    }

    /// Whether it holds no values and no pixels.
    pub fn is_empty(&self) -> bool {
        !self.has_own_values() && self.agents.iter().all(Self::is_empty)
    }

    /// Whether it holds any apart from its agents'. In a team, those are the environment's state.
    pub(crate) fn has_own_values(&self) -> bool {
        !self.values.is_empty() || !self.pixels.is_empty()
    }

    /// Appends values.
    #[inline]
    pub fn extend(&mut self, values: impl IntoIterator<Item = f64>) {
        self.values.extend(values);
    }

    /// Appends the bytes of an image.
    pub fn extend_pixels(&mut self, pixels: impl IntoIterator<Item = u8>) {
        self.pixels.extend(pixels);
    }

    /// Says which actions are allowed: an entry for each value of each discrete action, then two
    /// (off, on) for each binary action. Without a mask, all are.
    pub fn set_action_mask(&mut self, allowed: impl IntoIterator<Item = bool>) {
        self.mask.clear();
        self.mask.extend(allowed);
    }

    /// The values.
    #[inline]
    pub fn values(&self) -> &[f64] {
        &self.values
    }

    /// The bytes of all images.
    #[inline]
    pub fn pixels(&self) -> &[u8] {
        &self.pixels
    }

    /// The mask, if one was set.
    #[inline]
    pub fn action_mask(&self) -> Option<&[bool]> {
        (!self.mask.is_empty()).then_some(&self.mask)
    }
}

impl From<&[f64]> for Observation {
    fn from(values: &[f64]) -> Self {
        Self { values: values.to_vec(), ..Self::default() }
    }
}

impl<const N: usize> From<[f64; N]> for Observation {
    fn from(values: [f64; N]) -> Self {
        Self::from(&values[..])
    }
}

/// What a step brought, apart from the next observation.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Outcome {
    /// The reward.
    pub reward: f64,
    /// The episode is over, and nothing more can be earned.
    pub terminated: bool,
    /// The episode is cut short, as by a time limit. The value of its last state still counts.
    pub truncated: bool,
    /// A cost that is kept apart from the reward, if the task has one.
    pub cost: Option<f64>,
    /// Whether the task is achieved, if the environment says. That of an episode's last step counts.
    pub success: Option<bool>,
}

impl Outcome {
    /// A step that pays `reward`, and ends the episode if `terminated`.
    pub fn new(reward: f64, terminated: bool) -> Self {
        Self { reward, terminated, ..Self::default() }
    }

    /// The same, cut short if `truncated`.
    pub fn truncated(self, truncated: bool) -> Self {
        Self { truncated, ..self }
    }

    /// The same, with a cost.
    pub fn with_cost(self, cost: f64) -> Self {
        Self { cost: Some(cost), ..self }
    }

    /// The same, with whether the task is achieved.
    pub fn with_success(self, success: bool) -> Self {
        Self { success: Some(success), ..self }
    }

    /// The mean reward and the summed cost of some `agents`, and a success if all that say so have one.
    /// It ends unless one of them `goes_on`.
    pub(crate) fn of_team(agents: impl ExactSizeIterator<Item = Self>, goes_on: bool) -> Self {
        let (count, mut all) = (agents.len() as f64, Self::default());
        for own in agents {
            all.reward += own.reward / count;
            all.cost = own.cost.map(|cost| cost + all.cost.unwrap_or(0.0)).or(all.cost);
            all.success = own.success.map(|own| own && all.success != Some(false)).or(all.success);
            all.truncated |= own.truncated && !own.terminated && !goes_on;
        }
        Self { terminated: !goes_on && !all.truncated, ..all }
    }

    /// Whether the episode is over, either way.
    #[inline]
    pub fn ended(&self) -> bool {
        self.terminated || self.truncated
    }
}

/// A simulator. Take all randomness from the `rng` given, and runs repeat under a seed.
pub trait Env: Send {
    /// What it shows and what it takes.
    fn spaces(&self) -> Spaces;

    /// Starts an episode, and writes its first observation to the empty `obs`.
    fn reset(&mut self, rng: &mut Rng, obs: &mut Observation) -> EnvResult<()>;

    /// Applies `action`, which lies in the action space, and writes what follows to the empty `obs`.
    fn step(&mut self, action: &[f64], rng: &mut Rng, obs: &mut Observation) -> EnvResult<Outcome>;

    /// What the last step brought to each agent of a [`crate::Team`]. A wrapper passes it on, and
    /// changes rewards and terminations here: of a team's own [`Outcome`], only `truncated` counts.
    fn agent_outcomes(&self) -> &[Outcome] {
        &[]
    }

    /// A number about the last step, for the setting `log_info`.
    fn info(&self, _key: &str) -> Option<f64> {
        None
    }

    /// For the setting `her`: the reward and the termination of a step that ends at the `achieved` goal, if the
    /// `desired` one were the task. They are the parts `achieved_goal` and `desired_goal` of an observation.
    fn compute_outcome(&self, _achieved: &[f64], _desired: &[f64]) -> Option<Outcome> {
        None
    }

    /// What it looks like now.
    #[doc(hidden)]
    fn draw(&self) -> Option<Frame> {
        None
    }

    /// The whole state, if it can be saved. Without one, a loaded agent starts new episodes.
    fn snapshot(&self) -> Option<Vec<u8>> {
        None
    }

    /// Returns to a [`Env::snapshot`].
    fn restore(&mut self, _snapshot: &[u8]) -> EnvResult<()> {
        Err("this environment cannot restore a snapshot".into())
    }
}

impl<E: Env + ?Sized> Env for Box<E> {
    fn spaces(&self) -> Spaces {
        E::spaces(self)
    }

    fn reset(&mut self, rng: &mut Rng, obs: &mut Observation) -> EnvResult<()> {
        E::reset(self, rng, obs)
    }

    fn step(&mut self, action: &[f64], rng: &mut Rng, obs: &mut Observation) -> EnvResult<Outcome> {
        E::step(self, action, rng, obs)
    }

    fn agent_outcomes(&self) -> &[Outcome] {
        E::agent_outcomes(self)
    }

    fn info(&self, key: &str) -> Option<f64> {
        E::info(self, key)
    }

    fn compute_outcome(&self, achieved: &[f64], desired: &[f64]) -> Option<Outcome> {
        E::compute_outcome(self, achieved, desired)
    }

    fn draw(&self) -> Option<Frame> {
        E::draw(self)
    }

    fn snapshot(&self) -> Option<Vec<u8>> {
        E::snapshot(self)
    }

    fn restore(&mut self, snapshot: &[u8]) -> EnvResult<()> {
        E::restore(self, snapshot)
    }
}

/// Truncates the episodes of an environment after a number of steps.
pub struct TimeLimit<E> {
    env: E,
    limit: u64,
    elapsed: u64,
}

impl<E: Env> TimeLimit<E> {
    /// `env`, with episodes of at most `limit` steps.
    pub fn new(env: E, limit: u64) -> Self {
        Self { env, limit, elapsed: 0 }
    }
}

impl<E: Env> Env for TimeLimit<E> {
    fn spaces(&self) -> Spaces {
        self.env.spaces()
    }

    fn reset(&mut self, rng: &mut Rng, obs: &mut Observation) -> EnvResult<()> {
        self.elapsed = 0;
        self.env.reset(rng, obs)
    }

    fn step(&mut self, action: &[f64], rng: &mut Rng, obs: &mut Observation) -> EnvResult<Outcome> {
        let outcome = self.env.step(action, rng, obs)?;
        self.elapsed += 1;
        Ok(outcome.truncated(outcome.truncated || self.elapsed >= self.limit))
    }

    fn agent_outcomes(&self) -> &[Outcome] {
        self.env.agent_outcomes()
    }

    fn info(&self, key: &str) -> Option<f64> {
        self.env.info(key)
    }

    fn compute_outcome(&self, achieved: &[f64], desired: &[f64]) -> Option<Outcome> {
        self.env.compute_outcome(achieved, desired)
    }

    fn draw(&self) -> Option<Frame> {
        self.env.draw()
    }

    fn snapshot(&self) -> Option<Vec<u8>> {
        Some([&self.env.snapshot()?[..], &self.elapsed.to_le_bytes()].concat())
    }

    fn restore(&mut self, snapshot: &[u8]) -> EnvResult<()> {
        let (inner, elapsed) = snapshot.split_last_chunk().ok_or("the snapshot is too short")?;
        self.elapsed = u64::from_le_bytes(*elapsed);
        self.env.restore(inner)
    }
}
