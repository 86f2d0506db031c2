//! A rod of unit mass and length, with a motor too weak to lift it in one swing.

use std::f64::consts::PI;

use super::task::{Dynamics, symmetric, wrap_angle};
use crate::frame::{Frame, Role, Shape};
use crate::{Observation, Outcome, Rng, Space, Spaces};

const GRAVITY: f64 = 10.0;
const DT: f64 = 0.05;
const MAX_ANGULAR_VELOCITY: f64 = 8.0;
const MAX_TORQUE: f64 = 2.0;

pub(super) struct Pendulum;

impl Dynamics for Pendulum {
    /// The angle from upright, and the angular velocity.
    type State = [f64; 2];

    fn spaces() -> Spaces {
        Spaces::new(symmetric([1.0, 1.0, MAX_ANGULAR_VELOCITY]), symmetric([MAX_TORQUE]))
    }

    fn start(rng: &mut Rng) -> [f64; 2] {
        [rng.uniform(-PI, PI), rng.uniform(-1.0, 1.0)]
    }

    fn advance(state: &mut [f64; 2], action: &[f64]) -> Outcome {
        let [angle, spin] = *state;
        let torque = action[0].clamp(-MAX_TORQUE, MAX_TORQUE);
        let cost = wrap_angle(angle).powi(2) + 0.1 * spin * spin + 0.001 * torque * torque;
        let spin = (spin + DT * (1.5 * GRAVITY * angle.sin() + 3.0 * torque))
            .clamp(-MAX_ANGULAR_VELOCITY, MAX_ANGULAR_VELOCITY);
        *state = [angle + DT * spin, spin];
        Outcome::new(-cost, false)
    }

    fn observe(&[angle, spin]: &[f64; 2], obs: &mut Observation) {
        let (sin, cos) = angle.sin_cos();
        obs.set([cos, sin, spin]);
    }

    fn draw(&[angle, _]: &[f64; 2]) -> Frame {
        let shapes = [
            (Role::Object, Shape::Line(vec![[0.0; 2], [-angle.sin(), angle.cos()]], 0.16)),
            (Role::Agent, Shape::Disc([0.0; 2], 0.11)),
        ];
        Frame::of(DT.recip(), [[-1.25; 2], [1.25; 2]], shapes)
    }
}

/// The same, seen as its last three frames: a light rod with smooth edges, about the image's centre.
pub(super) struct FromPixels;

const SIDE: usize = 28;
const ROD_PIXELS: f64 = 9.0;
const HALF_WIDTH: f64 = 1.5;

impl Dynamics for FromPixels {
    /// The angles of the frames, from the oldest on, and the angular velocity.
    type State = [f64; 4];
    const IS_IN_GYMNASIUM: bool = false;

    fn spaces() -> Spaces {
        Spaces::new(Space::image(&[3, SIDE, SIDE]), Pendulum::spaces().action)
    }

    fn start(rng: &mut Rng) -> [f64; 4] {
        let [angle, spin] = Pendulum::start(rng);
        [angle, angle, angle, spin]
    }

    fn advance(state: &mut [f64; 4], action: &[f64]) -> Outcome {
        let mut now = [state[2], state[3]];
        let outcome = Pendulum::advance(&mut now, action);
        *state = [state[1], state[2], now[0], now[1]];
        outcome
    }

    fn observe(state: &[f64; 4], obs: &mut Observation) {
        obs.clear();
        for (sin, cos) in state[..3].iter().map(|angle| angle.sin_cos()) {
            obs.extend_pixels((0..SIDE * SIDE).map(|i| {
                let [up, left] = [i / SIDE, i % SIDE].map(|x| (SIDE - 1) as f64 / 2.0 - x as f64);
                let along = (up * cos + left * sin).clamp(0.0, ROD_PIXELS);
                let distance = ((up - along * cos).powi(2) + (left - along * sin).powi(2)).sqrt();
                (255.0 * (HALF_WIDTH + 0.5 - distance).clamp(0.0, 1.0)) as u8
            }));
        }
    }

    fn draw(&[.., angle, spin]: &[f64; 4]) -> Frame {
        Pendulum::draw(&[angle, spin])
    }
}
