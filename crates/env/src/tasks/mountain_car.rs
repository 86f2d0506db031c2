//! A car in a valley, too weak to drive straight up its side (Moore, 1990).

use super::{Dynamics, round_to_f32, symmetric};
use crate::{Outcome, Rng, Space, Spaces};

const LEFT_WALL: f64 = -1.2;
const RIGHT_END: f64 = 0.6;
const MAX_SPEED: f64 = 0.07;
const GRAVITY: f64 = 0.0025;

/// The position and the speed.
type State = [f64; 2];

fn spaces(action: Space) -> Spaces {
    Spaces::new(Space::boxed(&[LEFT_WALL, -MAX_SPEED], &[RIGHT_END, MAX_SPEED]), action)
}

fn start(rng: &mut Rng) -> State {
    [rng.uniform(-0.6, -0.4), 0.0]
}

/// Moves the car, and says whether it has arrived at `goal`.
fn drive(state: &mut State, thrust: f64, goal: f64) -> bool {
    let speed = (state[1] + thrust - GRAVITY * (3.0 * state[0]).cos()).clamp(-MAX_SPEED, MAX_SPEED);
    let position = (state[0] + speed).clamp(LEFT_WALL, RIGHT_END);
    *state = [position, if position == LEFT_WALL { speed.max(0.0) } else { speed }];
    position >= goal && speed >= 0.0
}

pub(super) struct Discrete;

impl Dynamics for Discrete {
    type State = State;

    fn spaces() -> Spaces {
        spaces(Space::discrete(3))
    }

    fn start(rng: &mut Rng) -> State {
        start(rng)
    }

    fn advance(state: &mut State, action: &[f64]) -> Outcome {
        Outcome::new(-1.0, drive(state, 0.001 * (action[0] - 1.0), 0.5))
    }
}

pub(super) struct Continuous;

impl Dynamics for Continuous {
    type State = State;

    fn spaces() -> Spaces {
        spaces(symmetric([1.0]))
    }

    fn start(rng: &mut Rng) -> State {
        start(rng)
    }

    fn advance(state: &mut State, action: &[f64]) -> Outcome {
        let arrived = drive(state, 0.0015 * action[0].clamp(-1.0, 1.0), 0.45);
        *state = state.map(round_to_f32);
        Outcome::new(if arrived { 100.0 } else { 0.0 } - 0.1 * action[0] * action[0], arrived)
    }
}
