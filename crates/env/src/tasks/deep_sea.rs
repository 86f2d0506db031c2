//! Deep Sea (Osband et al., 2018, arXiv:1806.03335), which random exploration takes 2^size
//! episodes to solve.
//!
//! The diver starts at the top left of a square grid, and sinks one row a step while it moves left
//! or right. Moving right costs 0.01 / size, and doing so at every step pays 1. Which action means
//! right differs from cell to cell.

use super::task::{Parameter, Task, restore_numbers, snapshot_numbers};
use crate::frame::{Frame, Role};
use crate::{Env, EnvResult, Observation, Outcome, Rng, Space, Spaces, TimeLimit};

pub(super) const TASK: Task = Task {
    name: "DeepSea-v0",
    about: "Find the one rewarded path among 2^size, each step of which costs a little",
    max_episode_steps: 100,
    parameters: &[
        Parameter { name: "size", default: 10, range: 2..=100 },
        Parameter { name: "mapping_seed", default: 0, range: 0..=u32::MAX as u64 },
    ],
    is_in_gymnasium: false,
    has_cost: false,
    build: |limit, values| {
        Box::new(TimeLimit::new(DeepSea::new(values[0] as usize, values[1]), limit))
    },
};

struct DeepSea {
    size: usize,
    /// The action that moves right, in each cell.
    right: Vec<f64>,
    /// The row and the column.
    place: [f64; 2],
}

impl DeepSea {
    fn new(size: usize, mapping_seed: u64) -> Self {
        let mut rng = Rng::stream(mapping_seed, "deep sea");
        Self {
            size,
            right: (0..size * size).map(|_| rng.below(2) as f64).collect(),
            place: [0.0; 2],
        }
    }

    /// The sea floor, where episodes end, is shown as the last row.
    fn cell(&self) -> usize {
        let [row, col] = self.place.map(|x| (x as usize).min(self.size - 1));
        row * self.size + col
    }
}

impl Env for DeepSea {
    fn spaces(&self) -> Spaces {
        Spaces::new(Space::discrete(self.size * self.size), Space::discrete(2))
    }

    fn reset(&mut self, _: &mut Rng, obs: &mut Observation) -> EnvResult<()> {
        self.place = [0.0; 2];
        obs.set([0.0]);
        Ok(())
    }

    fn step(&mut self, action: &[f64], _: &mut Rng, obs: &mut Observation) -> EnvResult<Outcome> {
        let (size, [row, col]) = (self.size as f64, self.place);
        let goes_right = action[0] == self.right[self.cell()];
        self.place = [row + 1.0, if goes_right { col + 1.0 } else { (col - 1.0).max(0.0) }];
        obs.set([self.cell() as f64]);
        let reward = f64::from(self.place[1] == size) - f64::from(goes_right) * 0.01 / size;
        Ok(Outcome::new(reward, self.place[0] == size))
    }

    fn draw(&self) -> Option<Frame> {
        let size = self.size;
        let water = (0..size).flat_map(|row| (0..=row).map(move |col| (Role::Floor, [row, col])));
        let diver = [self.cell() / size, self.cell() % size];
        let things = [(Role::Goal, [size - 1; 2]), (Role::Agent, diver)];
        Some(Frame::of_cells(6.0, [size; 2], water.chain(things)))
    }

    fn snapshot(&self) -> Option<Vec<u8>> {
        snapshot_numbers(&self.place)
    }

    fn restore(&mut self, snapshot: &[u8]) -> EnvResult<()> {
        restore_numbers(&mut self.place, snapshot)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_sequence_of_actions_in_all_pays_and_it_is_not_constant() {
        let (mut sea, mut obs, rng) =
            (DeepSea::new(8, 0), Observation::default(), &mut Rng::new(0));
        let mut play = |bits: u32| {
            sea.reset(rng, &mut obs).unwrap();
            let outcomes =
                (0..8).map(|t| sea.step(&[(bits >> t & 1).into()], rng, &mut obs).unwrap());
            let outcomes: Vec<_> = outcomes.collect();
            assert_eq!(outcomes.iter().position(|outcome| outcome.terminated), Some(7));
            outcomes.iter().map(|outcome| outcome.reward).sum::<f64>()
        };
        let paying: Vec<_> =
            (0..256).map(|bits| (bits, play(bits))).filter(|x| x.1 > 0.0).collect();
        assert!(matches!(paying[..], [(1..255, sum)] if (sum - 0.99).abs() < 1e-9), "{paying:?}");
    }
}
