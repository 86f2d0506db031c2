//! A point with inertia in a U-shaped maze, whose goal lies just behind a wall.
//!
//! ```text
//! G . .      Each cell is 1 wide. The point starts near S, and sees its position and its velocity, which
//! # # .      is up to 0.05 a step on each axis. It earns 1 and ends the episode within 0.4 of G.
//! S . .
//! ```

use super::task::{Dynamics, symmetric};
use crate::frame::{Frame, Role, Shape};
use crate::{Outcome, Rng, Space, Spaces};

const SPEED: f64 = 0.05;
const GOAL: [f64; 2] = [0.5, 2.5];

pub(super) struct PointMaze;

fn is_free([x, y]: [f64; 2]) -> bool {
    let is_inside = (0.0..=3.0).contains(&x) && (0.0..=3.0).contains(&y);
    is_inside && (x >= 2.0 || y <= 1.0 || y >= 2.0)
}

impl Dynamics for PointMaze {
    type State = [f64; 4];
    const IS_IN_GYMNASIUM: bool = false;

    fn spaces() -> Spaces {
        let observation = Space::boxed(&[0.0, 0.0, -SPEED, -SPEED], &[3.0, 3.0, SPEED, SPEED]);
        Spaces::new(observation, symmetric([1.0; 2]))
    }

    fn start(rng: &mut Rng) -> [f64; 4] {
        [rng.uniform(0.3, 0.7), rng.uniform(0.3, 0.7), 0.0, 0.0]
    }

    fn advance(state: &mut [f64; 4], action: &[f64]) -> Outcome {
        for axis in 0..2 {
            let velocity = state[2 + axis].midpoint(SPEED * action[axis]);
            let mut place = [state[0], state[1]];
            place[axis] += velocity;
            (state[axis], state[2 + axis]) =
                if is_free(place) { (place[axis], velocity) } else { (state[axis], 0.0) };
        }
        let has_arrived = (state[0] - GOAL[0]).hypot(state[1] - GOAL[1]) < 0.4;
        Outcome::new(has_arrived.into(), has_arrived)
    }

    fn draw(&[x, y, ..]: &[f64; 4]) -> Frame {
        let corners = [[-0.15; 2], [3.15; 2]];
        let shapes = [
            (Role::Wall, Shape::Block(corners)),
            (Role::Floor, Shape::Block([[0.0; 2], [3.0; 2]])),
            (Role::Wall, Shape::Block([[0.0, 1.0], [2.0, 2.0]])),
            (Role::Goal, Shape::Disc(GOAL, 0.4)),
            (Role::Agent, Shape::Disc([x, y], 0.09)),
        ];
        Frame::of(30.0, corners, shapes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn heading_straight_for_the_goal_fails_and_the_way_round_arrives() {
        let steps = |aim: fn([f64; 4]) -> [f64; 2]| {
            let mut state = [0.5, 0.5, 0.0, 0.0];
            (1..=400).find(|_| {
                let action = [0, 1].map(|i| (10.0 * (aim(state)[i] - state[i])).clamp(-1.0, 1.0));
                PointMaze::advance(&mut state, &action).terminated
            })
        };
        assert_eq!(steps(|_| GOAL), None);
        let round = steps(|state| if state[1] < 2.0 { [2.2, 2.5] } else { GOAL });
        assert!(round.is_some_and(|steps| (70..100).contains(&steps)), "{round:?}");
    }
}
