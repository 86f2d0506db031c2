//! A maze that pays nothing but 1 at its far end, which a random walk all but never reaches in time.
//!
//! The walker starts in one of the first three cells, and moves up, down, left or right.

use std::sync::LazyLock;

use super::grid;
use super::task::Dynamics;
use crate::frame::Frame;
use crate::{Outcome, Rng, Space, Spaces};

const PLAN: [&[u8; 13]; 11] = [
    b"#############",
    b"#       #   #",
    b"# ##### # # #",
    b"#   #   # # #",
    b"##### ### # #",
    b"#     #   # #",
    b"# ##### ### #",
    b"#       #   #",
    b"### ##### ###",
    b"#     #    G#",
    b"#############",
];

static LEADS_TO: LazyLock<Vec<[usize; 4]>> = LazyLock::new(|| grid::links(&PLAN));

pub(super) struct SparseMaze;

impl Dynamics for SparseMaze {
    /// The cell.
    type State = [f64; 1];
    const IS_IN_GYMNASIUM: bool = false;

    fn spaces() -> Spaces {
        Spaces::new(Space::discrete(LEADS_TO.len()), Space::discrete(4))
    }

    fn start(rng: &mut Rng) -> [f64; 1] {
        [rng.below(3) as f64]
    }

    fn advance([cell]: &mut [f64; 1], action: &[f64]) -> Outcome {
        let next = LEADS_TO[*cell as usize % LEADS_TO.len()][action[0] as usize];
        let is_goal = next + 1 == LEADS_TO.len();
        *cell = next as f64;
        Outcome::new(f64::from(is_goal), is_goal)
    }

    fn draw(&[cell]: &[f64; 1]) -> Frame {
        grid::draw(&PLAN, LEADS_TO.len() - 1, cell as usize)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_goal_is_in_reach_but_not_of_a_random_walk() {
        // The chance of each cell, for a walker that stays once it is at the goal.
        let (goal, mut chances, mut first) = (LEADS_TO.len() - 1, vec![0.0; LEADS_TO.len()], None);
        chances[2] = 1.0;
        for step in 1..=100 {
            let mut next = vec![0.0; chances.len()];
            for (cell, links) in LEADS_TO.iter().enumerate() {
                links.iter().for_each(|&to| {
                    next[if cell == goal { goal } else { to }] += chances[cell] / 4.0
                });
            }
            (first, chances) = (first.or((next[goal] > 0.0).then_some(step)), next);
        }
        assert!(first == Some(44) && chances[goal] < 1e-9, "{first:?} {}", chances[goal]);
    }
}
