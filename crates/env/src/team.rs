//! Several agents in one simulator.

use crate::frame::Frame;
use crate::{Env, EnvResult, Observation, Outcome, Rng, Spaces};

/// A simulator in which several agents act at once. [`Team`] makes an [`Env`] of it.
///
/// Every slice has a place for each agent. One is in the episode from its first observation until
/// its outcome ends, and the episode is over when none is left.
pub trait TeamEnv: Send {
    /// The name and the spaces of every agent that can appear.
    fn agents(&self) -> Vec<(String, Spaces)>;

    /// Starts an episode, and writes the observations of the agents that are there from the start.
    fn reset(&mut self, rng: &mut Rng, obs: &mut [Observation]) -> EnvResult<()>;

    /// Applies the `actions`, which are empty for agents that are not in the episode. Writes an
    /// observation and an outcome for each of the others, and an observation for any that joins.
    fn step(
        &mut self,
        actions: &[Vec<f64>],
        rng: &mut Rng,
        obs: &mut [Observation],
        outcomes: &mut [Outcome],
    ) -> EnvResult<()>;

    /// As [`Env::info`].
    fn info(&self, _key: &str) -> Option<f64> {
        None
    }

    /// What it looks like now.
    #[doc(hidden)]
    fn draw(&self) -> Option<Frame> {
        None
    }

    /// As [`Env::snapshot`].
    fn snapshot(&self) -> Option<Vec<u8>> {
        None
    }

    /// As [`Env::restore`].
    fn restore(&mut self, _snapshot: &[u8]) -> EnvResult<()> {
        Err("this environment cannot restore a snapshot".into())
    }
}

/// A [`TeamEnv`] as one environment, whose action is those of all its agents one after another.
pub struct Team<E> {
    env: E,
    spaces: Spaces,
    action_sizes: Vec<usize>,
    present: Vec<bool>,
    actions: Vec<Vec<f64>>,
    outcomes: Vec<Outcome>,
}

impl<E: TeamEnv> Team<E> {
    /// All the agents of `env` together.
    pub fn new(env: E) -> Self {
        let spaces = Spaces::team(env.agents());
        let action_sizes: Vec<_> = spaces.agents().map(|(_, _, action)| action.size()).collect();
        let count = action_sizes.len();
        let (actions, outcomes) = (vec![Vec::new(); count], vec![Outcome::default(); count]);
        Self { env, spaces, action_sizes, present: vec![false; count], actions, outcomes }
    }

    fn note_who_goes_on(&mut self, obs: &[Observation]) {
        for ((present, obs), outcome) in self.present.iter_mut().zip(obs).zip(&self.outcomes) {
            *present = !obs.is_empty() && !outcome.ended();
        }
    }
}

impl<E: TeamEnv> Env for Team<E> {
    fn spaces(&self) -> Spaces {
        self.spaces.clone()
    }

    fn reset(&mut self, rng: &mut Rng, obs: &mut Observation) -> EnvResult<()> {
        obs.clear();
        let obs = obs.agents_mut(self.present.len());
        self.outcomes.fill(Outcome::default());
        self.env.reset(rng, obs).map(|()| self.note_who_goes_on(obs))
    }

    /// The outcome has the agents' mean reward, and ends when the last of them does.
    fn step(&mut self, action: &[f64], rng: &mut Rng, obs: &mut Observation) -> EnvResult<Outcome> {
        let mut rest = action;
        for (agent, own) in self.actions.iter_mut().enumerate() {
            let given = rest.split_off(..self.action_sizes[agent]).ok_or("the action is short")?;
            own.clear();
            own.extend(given.iter().filter(|_| self.present[agent]));
        }
        obs.clear();
        let obs = obs.agents_mut(self.present.len());
        self.outcomes.fill(Outcome::default());
        self.env.step(&self.actions, rng, obs, &mut self.outcomes)?;
        self.note_who_goes_on(obs);
        Ok(Outcome::of_team(self.outcomes.iter().copied(), self.present.contains(&true)))
    }

    fn agent_outcomes(&self) -> &[Outcome] {
        &self.outcomes
    }

    fn info(&self, key: &str) -> Option<f64> {
        self.env.info(key)
    }

    fn draw(&self) -> Option<Frame> {
        self.env.draw()
    }

    fn snapshot(&self) -> Option<Vec<u8>> {
        Some(self.present.iter().map(|&on| on.into()).chain(self.env.snapshot()?).collect())
    }

    fn restore(&mut self, snapshot: &[u8]) -> EnvResult<()> {
        let (present, own) =
            snapshot.split_at_checked(self.present.len()).ok_or("the snapshot is too short")?;
        self.present.iter_mut().zip(present).for_each(|(ours, &theirs)| *ours = theirs != 0);
        self.env.restore(own)
    }
}
