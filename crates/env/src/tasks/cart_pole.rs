//! The cart and pole of Barto, Sutton and Anderson (1983), without friction.

use super::task::{Dynamics, symmetric};
use crate::frame::{Frame, Role, Shape};
use crate::{Observation, Outcome, Rng, Space, Spaces};

const GRAVITY: f64 = 9.8;
const POLE_MASS: f64 = 0.1;
const TOTAL_MASS: f64 = 1.1;
const HALF_POLE: f64 = 0.5;
const FORCE: f64 = 10.0;
const DT: f64 = 0.02;
const MAX_X: f64 = 2.4;
const MAX_ANGLE: f64 = 12_f64.to_radians();

pub(super) struct CartPole;

impl Dynamics for CartPole {
    /// The cart's position and speed, and the pole's angle and angular velocity.
    type State = [f64; 4];

    fn spaces() -> Spaces {
        let high = [2.0 * MAX_X, f64::INFINITY, 2.0 * MAX_ANGLE, f64::INFINITY];
        Spaces::new(symmetric(high), Space::discrete(2))
    }

    fn start(rng: &mut Rng) -> [f64; 4] {
        std::array::from_fn(|_| rng.uniform(-0.05, 0.05))
    }

    fn advance(state: &mut [f64; 4], action: &[f64]) -> Outcome {
        let [x, speed, angle, spin] = *state;
        let force = if action[0] == 1.0 { FORCE } else { -FORCE };
        let (sin, cos) = angle.sin_cos();
        let push = (force + POLE_MASS * HALF_POLE * spin * spin * sin) / TOTAL_MASS;
        let inertia = HALF_POLE * (4.0 / 3.0 - POLE_MASS * cos * cos / TOTAL_MASS);
        let spin_rate = (GRAVITY * sin - cos * push) / inertia;
        let speed_rate = push - POLE_MASS * HALF_POLE * spin_rate * cos / TOTAL_MASS;
        // Explicit Euler: positions move by the old velocities.
        *state =
            [x + DT * speed, speed + DT * speed_rate, angle + DT * spin, spin + DT * spin_rate];
        Outcome::new(1.0, state[0].abs() > MAX_X || state[2].abs() > MAX_ANGLE)
    }

    fn draw(&[x, _, angle, _]: &[f64; 4]) -> Frame {
        let tip = [x + 2.0 * HALF_POLE * angle.sin(), 2.0 * HALF_POLE * angle.cos()];
        let shapes = [
            (Role::Wall, Shape::Line(vec![[-MAX_X, -0.12], [MAX_X, -0.12]], 0.03)),
            (Role::Agent, Shape::Block([[x - 0.25, -0.24], [x + 0.25, 0.03]])),
            (Role::Object, Shape::Line(vec![[x, 0.0], tip], 0.08)),
        ];
        Frame::of(DT.recip(), [[-2.7, -0.6], [2.7, 1.4]], shapes)
    }
}

/// The same, where only the position and the angle are seen.
pub(super) struct WithoutVelocities;

impl Dynamics for WithoutVelocities {
    type State = [f64; 4];
    const IS_IN_GYMNASIUM: bool = false;

    fn spaces() -> Spaces {
        Spaces::new(symmetric([2.0 * MAX_X, 2.0 * MAX_ANGLE]), Space::discrete(2))
    }

    fn start(rng: &mut Rng) -> [f64; 4] {
        CartPole::start(rng)
    }

    fn advance(state: &mut [f64; 4], action: &[f64]) -> Outcome {
        CartPole::advance(state, action)
    }

    fn observe(&[x, _, angle, _]: &[f64; 4], obs: &mut Observation) {
        obs.set([x, angle]);
    }

    fn draw(state: &[f64; 4]) -> Frame {
        CartPole::draw(state)
    }
}
