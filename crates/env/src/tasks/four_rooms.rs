//! The four rooms of Sutton, Precup and Singh (1999), in which options were first shown.
//!
//! The walker starts anywhere, and earns 1 on reaching the goal. It moves up, down, left or right
//! as told two times in three, and otherwise in one of the other directions.

use super::grid;
use super::task::{Parameter, Task, restore_numbers, snapshot_numbers};
use crate::frame::Frame;
use crate::{Env, EnvResult, Observation, Outcome, Rng, Space, Spaces, TimeLimit};

const PLAN: [&[u8; 13]; 13] = [
    b"#############",
    b"#     #     #",
    b"#     #     #",
    b"#           #",
    b"#     #     #",
    b"#     #     #",
    b"## ####     #",
    b"#     ### ###",
    b"#     #     #",
    b"#     #     #",
    b"#           #",
    b"#     #     #",
    b"#############",
];
const CELLS: usize = 104;

pub(super) const TASK: Task = Task {
    name: "FourRooms-v0",
    about: "Walk through slippery rooms to the eastern doorway",
    max_episode_steps: 200,
    parameters: &[Parameter { name: "goal", default: 62, range: 0..=CELLS as u64 - 1 }],
    is_in_gymnasium: false,
    has_cost: false,
    build: |limit, values| Box::new(TimeLimit::new(FourRooms::new(values[0] as usize), limit)),
};

struct FourRooms {
    /// Where each move leads from each cell.
    leads_to: Vec<[usize; 4]>,
    goal: usize,
    cell: [f64; 1],
}

impl FourRooms {
    fn new(goal: usize) -> Self {
        Self { leads_to: grid::links(&PLAN), goal, cell: [0.0] }
    }
}

impl Env for FourRooms {
    fn spaces(&self) -> Spaces {
        Spaces::new(Space::discrete(CELLS), Space::discrete(4))
    }

    fn reset(&mut self, rng: &mut Rng, obs: &mut Observation) -> EnvResult<()> {
        self.cell = [((self.goal + 1 + rng.below(CELLS - 1)) % CELLS) as f64];
        obs.set(self.cell);
        Ok(())
    }

    fn step(&mut self, action: &[f64], rng: &mut Rng, obs: &mut Observation) -> EnvResult<Outcome> {
        let slip = rng.below(9).saturating_sub(5);
        let cell = self.leads_to[self.cell[0] as usize % CELLS][(action[0] as usize + slip) % 4];
        self.cell = [cell as f64];
        obs.set(self.cell);
        Ok(Outcome::new(f64::from(cell == self.goal), cell == self.goal))
    }

    fn draw(&self) -> Option<Frame> {
        Some(grid::draw(&PLAN, self.goal, self.cell[0] as usize))
    }

    fn snapshot(&self) -> Option<Vec<u8>> {
        snapshot_numbers(&self.cell)
    }

    fn restore(&mut self, snapshot: &[u8]) -> EnvResult<()> {
        restore_numbers(&mut self.cell, snapshot)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_goal_is_a_doorway_and_a_third_of_the_moves_slip() {
        let (mut rooms, mut obs, rng) =
            (FourRooms::new(62), Observation::default(), &mut Rng::new(0));
        assert_eq!((rooms.leads_to.len(), rooms.leads_to[62]), (CELLS, [54, 70, 62, 62]));
        let mut reached = [0; CELLS];
        for _ in 0..9000 {
            rooms.cell = [11.0];
            rooms.step(&[3.0], rng, &mut obs).unwrap();
            reached[obs.values()[0] as usize] += 1;
        }
        let shares = rooms.leads_to[11].map(|cell| (reached[cell] + 250) / 500);
        assert_eq!(shares, [2, 2, 2, 12]);
    }
}
