//! A rod of unit mass and length, with a motor too weak to lift it in one swing.

use std::f64::consts::PI;

use super::{Dynamics, symmetric, wrap_angle};
use crate::{Observation, Outcome, Rng, Spaces};

const GRAVITY: f64 = 10.0;
const DT: f64 = 0.05;
const MAX_SPIN: f64 = 8.0;
const MAX_TORQUE: f64 = 2.0;

pub(super) struct Pendulum;

impl Dynamics for Pendulum {
    /// The angle from upright, and the spin.
    type State = [f64; 2];

    fn spaces() -> Spaces {
        Spaces::new(symmetric([1.0, 1.0, MAX_SPIN]), symmetric([MAX_TORQUE]))
    }

    fn start(rng: &mut Rng) -> [f64; 2] {
        [rng.uniform(-PI, PI), rng.uniform(-1.0, 1.0)]
    }

    fn advance(state: &mut [f64; 2], action: &[f64]) -> Outcome {
        let [angle, spin] = *state;
        let torque = action[0].clamp(-MAX_TORQUE, MAX_TORQUE);
        let cost = wrap_angle(angle).powi(2) + 0.1 * spin * spin + 0.001 * torque * torque;
        let spin =
            (spin + DT * (1.5 * GRAVITY * angle.sin() + 3.0 * torque)).clamp(-MAX_SPIN, MAX_SPIN);
        *state = [angle + DT * spin, spin];
        Outcome::new(-cost, false)
    }

    fn observe(&[angle, spin]: &[f64; 2], obs: &mut Observation) {
        let (sin, cos) = angle.sin_cos();
        obs.set([cos, sin, spin]);
    }
}
