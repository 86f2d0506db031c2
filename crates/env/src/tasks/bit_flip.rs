//! Bit flipping (Andrychowicz et al., 2017, arXiv:1707.01495), whose goal random play all but never reaches.
//!
//! Each action flips one bit. A step pays -1 unless it makes all bits those of the goal, which ends the episode.
//! An episode has at most as many steps as there are bits.

use super::task::{Parameter, Task, restore_numbers, snapshot_numbers};
use crate::frame::{Frame, Role};
use crate::{Env, EnvResult, Observation, Outcome, Rng, Space, Spaces, TimeLimit};

pub(super) const TASK: Task = Task {
    name: "BitFlip-v0",
    about: "Make n_bits bits equal to a goal, with no reward for coming close",
    max_episode_steps: 64,
    parameters: &[Parameter { name: "n_bits", default: 20, range: 2..=64 }],
    is_in_gymnasium: false,
    has_cost: false,
    build: |limit, values| {
        Box::new(TimeLimit::new(BitFlip(vec![0.0; 2 * values[0] as usize]), limit.min(values[0])))
    },
};

/// The bits, and then the goal's.
struct BitFlip(Vec<f64>);

impl BitFlip {
    fn count(&self) -> usize {
        self.0.len() / 2
    }

    fn outcome(&self) -> Outcome {
        let (bits, goal) = self.0.split_at(self.count());
        outcome(bits, goal)
    }
}

fn outcome(bits: &[f64], goal: &[f64]) -> Outcome {
    let is_reached = bits == goal;
    Outcome::new(f64::from(is_reached) - 1.0, is_reached).with_success(is_reached)
}

impl Env for BitFlip {
    fn spaces(&self) -> Spaces {
        let parts = ["achieved_goal", "desired_goal"];
        let observation = Space::dict(parts.map(|key| (key, Space::multi_binary(self.count()))));
        Spaces::new(observation, Space::discrete(self.count()))
    }

    fn reset(&mut self, rng: &mut Rng, obs: &mut Observation) -> EnvResult<()> {
        self.0.fill(0.0);
        while self.outcome().terminated {
            self.0.fill_with(|| rng.below(2) as f64);
        }
        obs.set(self.0.iter().copied());
        Ok(())
    }

    fn step(&mut self, action: &[f64], _: &mut Rng, obs: &mut Observation) -> EnvResult<Outcome> {
        let bit = &mut self.0[action[0] as usize];
        *bit = 1.0 - *bit;
        obs.set(self.0.iter().copied());
        Ok(self.outcome())
    }

    fn compute_outcome(&self, achieved: &[f64], desired: &[f64]) -> Option<Outcome> {
        Some(outcome(achieved, desired))
    }

    fn draw(&self) -> Option<Frame> {
        let count = self.count();
        let cell = |(i, &bit): (usize, &f64)| {
            let on = if i < count { Role::Agent } else { Role::Goal };
            (if bit == 1.0 { on } else { Role::Floor }, [i / count, i % count])
        };
        Some(Frame::of_cells(4.0, [2, count], self.0.iter().enumerate().map(cell)))
    }

    fn snapshot(&self) -> Option<Vec<u8>> {
        snapshot_numbers(&self.0)
    }

    fn restore(&mut self, snapshot: &[u8]) -> EnvResult<()> {
        restore_numbers(&mut self.0, snapshot)
    }
}
