//! A car in a valley, too weak to drive straight up its side (Moore, 1990).

use super::task::{Dynamics, round_to_f32, symmetric};
use crate::frame::{Frame, Role, Shape};
use crate::{Outcome, Rng, Space, Spaces};

const LEFT_WALL: f64 = -1.2;
const RIGHT_END: f64 = 0.6;
const MAX_SPEED: f64 = 0.07;
const DISCRETE_GOAL: f64 = 0.5;
const CONTINUOUS_GOAL: f64 = 0.45;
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

fn draw(position: f64, goal: f64) -> Frame {
    let above = |x: f64, height: f64| [x, 0.45 * (3.0 * x).sin() + height];
    let road =
        (0..=60).map(|i| above(LEFT_WALL + (RIGHT_END - LEFT_WALL) * f64::from(i) / 60.0, 0.0));
    let slope = (1.35 * (3.0 * position).cos()).atan();
    let [x, y] = above(position, 0.0);
    let shapes = [
        (Role::Goal, Shape::Line(vec![above(goal, 0.0), above(goal, 0.15)], 0.02)),
        (Role::Wall, Shape::Line(road.collect(), 0.015)),
        (Role::Agent, Shape::Disc([x - 0.055 * slope.sin(), y + 0.055 * slope.cos()], 0.05)),
    ];
    Frame::of(30.0, [[LEFT_WALL - 0.1, -0.55], [RIGHT_END + 0.1, 0.7]], shapes)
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
        Outcome::new(-1.0, drive(state, 0.001 * (action[0] - 1.0), DISCRETE_GOAL))
    }

    fn draw(state: &State) -> Frame {
        draw(state[0], DISCRETE_GOAL)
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
        let arrived = drive(state, 0.0015 * action[0].clamp(-1.0, 1.0), CONTINUOUS_GOAL);
        *state = state.map(round_to_f32);
        Outcome::new(if arrived { 100.0 } else { 0.0 } - 0.1 * action[0] * action[0], arrived)
    }

    fn draw(state: &State) -> Frame {
        draw(state[0], CONTINUOUS_GOAL)
    }
}
