//! Batches of environments that step together and reset themselves.

use serde::{Deserialize, Serialize};

use crate::frame::Frame;
use crate::{Env, Error, Layout, Observation, Result, Rng, Step, invalid};

/// A batch of environments with the same spaces.
pub trait VecEnv: Send {
    /// The layout of those spaces.
    fn layout(&self) -> &Layout;

    /// The number of environments.
    fn count(&self) -> usize;

    /// Starts a new episode in each environment, from that environment's seed.
    fn reset(&mut self, seeds: &[u64], step: &mut Step) -> Result<()>;

    /// Applies a row of `actions`, in its own units, to each environment. One whose episode ends
    /// starts another, in this step or in place of the next.
    fn step(&mut self, actions: &[f64], step: &mut Step) -> Result<()>;

    /// Starts the episode that the last step left unstarted because `step.restarts` was off, in a batch
    /// of one. The environment's random stream continues.
    fn restart(&mut self, _step: &mut Step) -> Result<()> {
        Err(invalid!("these environments restart only within a step"))
    }

    /// What the first environment looks like now.
    fn draw(&mut self) -> Result<Frame>;

    /// The state of every environment, if it can be saved.
    fn snapshot(&self) -> Option<Vec<Snapshot>> {
        None
    }

    /// Returns to a [`VecEnv::snapshot`].
    fn restore(&mut self, _snapshot: &[Snapshot]) -> Result<()> {
        Err(invalid!("these environments cannot restore a snapshot"))
    }
}

/// The state of one environment of a batch.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Snapshot {
    rng: Rng,
    state: Vec<u8>,
}

/// Environments written in Rust, stepped one after another on the calling thread.
pub struct SerialEnvs {
    envs: Vec<(Box<dyn Env>, Rng)>,
    layout: Layout,
    obs: Observation,
}

impl SerialEnvs {
    /// A batch of `envs`, which must not be empty.
    pub fn new(envs: impl IntoIterator<Item = Box<dyn Env>>) -> Result<Self> {
        let envs: Vec<_> = envs.into_iter().map(|env| (env, Rng::new(0))).collect();
        let spaces = envs.first().ok_or_else(|| invalid!("there are no environments"))?.0.spaces();
        if let Some(other) = envs.iter().position(|(env, _)| env.spaces() != spaces) {
            return Err(invalid!("environments 0 and {other} have different spaces"));
        }
        Ok(Self { envs, layout: Layout::new(spaces)?, obs: Observation::default() })
    }

    fn start(&mut self, row: usize, step: &mut Step) -> Result<()> {
        let (env, rng) = &mut self.envs[row];
        self.obs.clear();
        env.reset(rng, &mut self.obs).map_err(Error::Failed)?;
        step.start(&self.layout, row, &self.obs)
    }
}

impl VecEnv for SerialEnvs {
    fn layout(&self) -> &Layout {
        &self.layout
    }

    fn count(&self) -> usize {
        self.envs.len()
    }

    fn reset(&mut self, seeds: &[u64], step: &mut Step) -> Result<()> {
        seeds.iter().enumerate().try_for_each(|(row, &seed)| {
            self.envs[row].1 = Rng::new(seed);
            self.start(row, step)
        })
    }

    fn step(&mut self, actions: &[f64], step: &mut Step) -> Result<()> {
        for (row, action) in actions.chunks_exact(self.layout.action().size()).enumerate() {
            let (env, rng) = &mut self.envs[row];
            self.obs.clear();
            let outcome = env.step(action, rng, &mut self.obs).map_err(Error::Failed)?;
            match self.layout.members() {
                [] => step.finish(&self.layout, row, &self.obs, outcome)?,
                _ if outcome.terminated
                    && self
                        .obs
                        .agents()
                        .iter()
                        .zip(env.agent_outcomes())
                        .any(|(obs, own)| !obs.is_empty() && !own.ended()) =>
                {
                    return Err(invalid!(
                        "a team is terminated while an agent continues; end each of its agent_outcomes"
                    ));
                }
                _ => step.finish_team(
                    &self.layout,
                    row,
                    &self.obs,
                    env.agent_outcomes(),
                    outcome.truncated,
                )?,
            }
            let (keys, values) = step.info_mut(row);
            values.iter_mut().zip(keys).for_each(|(value, key)| *value = env.info(key));
            if step.ended(row) && step.restarts {
                self.start(row, step)?;
            }
        }
        Ok(())
    }

    fn draw(&mut self) -> Result<Frame> {
        self.envs[0].0.draw().ok_or_else(|| invalid!("the environment cannot be rendered"))
    }

    fn snapshot(&self) -> Option<Vec<Snapshot>> {
        let of = |(env, rng): &(Box<dyn Env>, Rng)| {
            Some(Snapshot { rng: rng.clone(), state: env.snapshot()? })
        };
        self.envs.iter().map(of).collect()
    }

    fn restore(&mut self, snapshot: &[Snapshot]) -> Result<()> {
        if snapshot.len() != self.envs.len() {
            return Err(invalid!("the snapshot is of {} environments", snapshot.len()));
        }
        self.envs.iter_mut().zip(snapshot).try_for_each(|((env, rng), saved)| {
            *rng = saved.rng.clone();
            env.restore(&saved.state).map_err(Error::Failed)
        })
    }
}
