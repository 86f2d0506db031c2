//! Two links of unit mass, length and inertia, with a motor at the elbow (Sutton and Barto, 1998).

use std::f64::consts::PI;

use super::task::{Dynamics, round_to_f32, symmetric, wrap_angle};
use crate::frame::{Frame, Role, Shape};
use crate::{Observation, Outcome, Rng, Space, Spaces};

const GRAVITY: f64 = 9.8;
const DT: f64 = 0.2;
const MAX_ANGULAR_VELOCITIES: [f64; 2] = [4.0 * PI, 9.0 * PI];

pub(super) struct Acrobot;

impl Dynamics for Acrobot {
    /// The angles of the shoulder and the elbow, then their angular velocities.
    type State = [f64; 4];

    fn spaces() -> Spaces {
        Spaces::new(
            symmetric([1.0, 1.0, 1.0, 1.0, MAX_ANGULAR_VELOCITIES[0], MAX_ANGULAR_VELOCITIES[1]]),
            Space::discrete(3),
        )
    }

    fn start(rng: &mut Rng) -> [f64; 4] {
        std::array::from_fn(|_| round_to_f32(rng.uniform(-0.1, 0.1)))
    }

    fn advance(state: &mut [f64; 4], action: &[f64]) -> Outcome {
        // One step of fourth-order Runge-Kutta.
        let torque = action[0] - 1.0;
        let moved = |by: [f64; 4], dt: f64| std::array::from_fn(|i| state[i] + dt * by[i]);
        let k1 = rates(*state, torque);
        let k2 = rates(moved(k1, DT / 2.0), torque);
        let k3 = rates(moved(k2, DT / 2.0), torque);
        let k4 = rates(moved(k3, DT), torque);
        let next = moved(std::array::from_fn(|i| k1[i] + 2.0 * (k2[i] + k3[i]) + k4[i]), DT / 6.0);

        let spin =
            |i: usize| next[2 + i].clamp(-MAX_ANGULAR_VELOCITIES[i], MAX_ANGULAR_VELOCITIES[i]);
        *state = [wrap_angle(next[0]), wrap_angle(next[1]), spin(0), spin(1)];
        let is_up = -state[0].cos() - (state[0] + state[1]).cos() > 1.0;
        Outcome::new(if is_up { 0.0 } else { -1.0 }, is_up)
    }

    fn observe(&[shoulder, elbow, shoulder_spin, elbow_spin]: &[f64; 4], obs: &mut Observation) {
        obs.set([
            shoulder.cos(),
            shoulder.sin(),
            elbow.cos(),
            elbow.sin(),
            shoulder_spin,
            elbow_spin,
        ]);
    }

    fn draw(&[shoulder, elbow, ..]: &[f64; 4]) -> Frame {
        let joint = [shoulder.sin(), -shoulder.cos()];
        let hand = [joint[0] + (shoulder + elbow).sin(), joint[1] - (shoulder + elbow).cos()];
        let shapes = [
            (Role::Goal, Shape::Line(vec![[-2.2, 1.0], [2.2, 1.0]], 0.03)),
            (Role::Object, Shape::Line(vec![[0.0; 2], joint, hand], 0.16)),
            (Role::Wall, Shape::Disc([0.0; 2], 0.1)),
            (Role::Agent, Shape::Disc(joint, 0.13)),
        ];
        Frame::of(15.0, [[-2.2; 2], [2.2; 2]], shapes)
    }
}

/// The state's derivative, with each link's centre of mass at its middle.
fn rates([shoulder, elbow, shoulder_spin, elbow_spin]: [f64; 4], torque: f64) -> [f64; 4] {
    let (sin, cos) = elbow.sin_cos();
    // The mass matrix is [[whole, coupling], [coupling, forearm]].
    let (whole, coupling, forearm) = (3.5 + cos, 1.25 + 0.5 * cos, 1.25);
    let forearm_weight = 0.5 * GRAVITY * (shoulder + elbow).sin();
    let shoulder_load = 1.5 * GRAVITY * shoulder.sin() + forearm_weight
        - sin * elbow_spin * (0.5 * elbow_spin + shoulder_spin);
    let elbow_load = 0.5 * shoulder_spin * shoulder_spin * sin + forearm_weight;
    let elbow_rate = (torque + coupling / whole * shoulder_load - elbow_load)
        / (forearm - coupling * coupling / whole);
    [shoulder_spin, elbow_spin, -(coupling * elbow_rate + shoulder_load) / whole, elbow_rate]
}
