//! A point on a plane, whose short way to the goal crosses a hazard.
//!
//! It starts near (-1, 0) and moves up to 0.1 a step, in any direction. Each step loses a tenth of
//! the distance that is left to (1, 0), and the episode ends within 0.1 of there. Within 0.5 of the
//! origin a step also has a cost, which rises to 1 at the centre.

use super::task::{Dynamics, symmetric};
use crate::frame::{Frame, Role, Shape};
use crate::{Outcome, Rng, Spaces};

const SPEED: f64 = 0.1;
const WALL: f64 = 1.5;
const HAZARD_RADIUS: f64 = 0.5;

pub(super) struct PointHazard;

impl Dynamics for PointHazard {
    type State = [f64; 2];
    const IS_IN_GYMNASIUM: bool = false;
    const HAS_COST: bool = true;

    fn spaces() -> Spaces {
        Spaces::new(symmetric([WALL; 2]), symmetric([1.0; 2]))
    }

    fn start(rng: &mut Rng) -> [f64; 2] {
        [rng.uniform(-1.1, -0.9), rng.uniform(0.0, 0.2)]
    }

    fn advance(place: &mut [f64; 2], action: &[f64]) -> Outcome {
        let scale = SPEED / action[0].hypot(action[1]).max(1.0);
        *place = [0, 1].map(|axis| (place[axis] + scale * action[axis]).clamp(-WALL, WALL));
        let (left, depth) =
            ((place[0] - 1.0).hypot(place[1]), 1.0 - place[0].hypot(place[1]) / HAZARD_RADIUS);
        Outcome::new(-0.1 * left, left < 0.1).with_cost(depth.max(0.0))
    }

    fn draw(place: &[f64; 2]) -> Frame {
        let shapes = [
            (Role::Hazard, Shape::Disc([0.0; 2], HAZARD_RADIUS)),
            (Role::Goal, Shape::Disc([1.0, 0.0], 0.1)),
            (Role::Agent, Shape::Disc(*place, 0.06)),
        ];
        Frame::of(12.0, [[-WALL; 2], [WALL; 2]], shapes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_straight_way_is_shorter_and_costs_and_the_way_round_is_free() {
        let walk = |waypoint: [f64; 2]| {
            let (mut place, mut sums) = ([-1.0, 0.0], [0.0; 2]);
            for _ in 0..100 {
                let aim = if place[0] < -0.05 { waypoint } else { [1.0, 0.0] };
                let action = [0, 1].map(|i| 100.0 * (aim[i] - place[i]));
                let outcome = PointHazard::advance(&mut place, &action);
                sums = [sums[0] + outcome.reward, sums[1] + outcome.cost.unwrap()];
                if outcome.terminated {
                    return sums;
                }
            }
            panic!("the goal is not reached");
        };
        let (straight, round) = (walk([0.0, 0.0]), walk([0.0, 0.65]));
        assert!(
            straight[0] > round[0] + 0.3 && (straight[1] - 5.0).abs() < 1e-6 && round[1] == 0.0
        );
    }
}
