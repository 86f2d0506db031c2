//! A corridor whose first step shows which way to turn at its last.
//!
//! The observation is the cue, which is -1 or 1 at first and 0 afterwards, and whether the turn has
//! come. Only that action counts: it pays 1 if it is 1 after the cue 1, or 0 after the cue -1.

use super::task::{Parameter, Task, restore_numbers, snapshot_numbers};
use crate::frame::{Frame, Role};
use crate::{Env, EnvResult, Observation, Outcome, Rng, Space, Spaces, TimeLimit};

pub(super) const TASK: Task = Task {
    name: "CueCorridor-v0",
    about: "Recall at a corridor's end the cue that its start showed",
    max_episode_steps: 1001,
    parameters: &[Parameter { name: "length", default: 3, range: 1..=1000 }],
    is_in_gymnasium: false,
    has_cost: false,
    build: |limit, values| {
        Box::new(TimeLimit::new(CueCorridor { length: values[0] as f64, state: [0.0; 2] }, limit))
    },
};

struct CueCorridor {
    /// The steps from the cue to the turn.
    length: f64,
    /// The action that pays, and the steps so far.
    state: [f64; 2],
}

impl Env for CueCorridor {
    fn spaces(&self) -> Spaces {
        Spaces::new(Space::boxed(&[-1.0, 0.0], &[1.0]), Space::discrete(2))
    }

    fn reset(&mut self, rng: &mut Rng, obs: &mut Observation) -> EnvResult<()> {
        self.state = [rng.below(2) as f64, 0.0];
        obs.set([2.0 * self.state[0] - 1.0, 0.0]);
        Ok(())
    }

    fn step(&mut self, action: &[f64], _: &mut Rng, obs: &mut Observation) -> EnvResult<Outcome> {
        let [paying, steps] = &mut self.state;
        *steps += 1.0;
        obs.set([0.0, f64::from(*steps == self.length)]);
        let is_over = *steps > self.length;
        Ok(Outcome::new(f64::from(is_over && action[0] == *paying), is_over))
    }

    /// The corridor, with the cue at its start and the arm that pays. A turn ends the episode before
    /// the walker is in either.
    fn draw(&self) -> Option<Frame> {
        let ([paying, steps], end) = (self.state.map(|x| x as usize), self.length as usize);
        let floor = (0..=end).map(|col| [1, col]).chain([[0, end], [2, end]]);
        let things = [(Role::Goal, [2 * paying, end]), (Role::Agent, [1, steps.min(end)])];
        let cue = (steps == 0).then_some((Role::Object, [2 * paying, 0]));
        let cells = floor.map(|at| (Role::Floor, at)).chain(things).chain(cue);
        Some(Frame::of_cells(3.0, [3, end + 1], cells))
    }

    fn snapshot(&self) -> Option<Vec<u8>> {
        snapshot_numbers(&self.state)
    }

    fn restore(&mut self, snapshot: &[u8]) -> EnvResult<()> {
        restore_numbers(&mut self.state, snapshot)
    }
}
