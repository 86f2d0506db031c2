//! Cooperative navigation (Lowe et al., 2017): agents cover as many landmarks, and avoid each other.
//!
//! Agents and landmarks start anywhere within 1 of the origin on both axes. An agent accelerates in any
//! direction, and sees its velocity, its position, and the offsets of the landmarks and of the others.
//! Each step costs every agent half the summed distance from each landmark to its nearest agent, and
//! 0.5 for each other agent within 0.3 of it.

use super::task::{Parameter, Task, restore_numbers, snapshot_numbers, symmetric};
use crate::frame::{Frame, Point, Role, Shape};
use crate::{EnvResult, Observation, Outcome, Rng, Space, Spaces, Team, TeamEnv, TimeLimit};

const TIME_STEP: f64 = 0.1;
const ACCELERATION: f64 = 5.0;
const DAMPING: f64 = 0.25;
const TOUCHING: f64 = 0.3;

pub(super) const TASK: Task = Task {
    name: "Navigation-v0",
    about: "As a team, cover every landmark without bumping into each other",
    max_episode_steps: 25,
    parameters: &[Parameter { name: "agents", default: 3, range: 1..=32 }],
    is_in_gymnasium: false,
    has_cost: false,
    build: |limit, values| {
        let navigation = Navigation(vec![Default::default(); values[0] as usize]);
        Box::new(TimeLimit::new(Team::new(navigation), limit))
    },
};

/// Each agent's velocity and position, and a landmark.
struct Navigation(Vec<[Point; 3]>);

fn distance(a: Point, b: Point) -> f64 {
    ((a[0] - b[0]).powi(2) + (a[1] - b[1]).powi(2)).sqrt()
}

impl Navigation {
    fn others(&self, agent: usize) -> impl Iterator<Item = Point> {
        self.0.iter().enumerate().filter(move |&(i, _)| i != agent).map(|(_, other)| other[1])
    }

    fn observe(&self, obs: &mut [Observation]) {
        for (agent, (obs, &[velocity, place, _])) in obs.iter_mut().zip(&self.0).enumerate() {
            let seen = self.0.iter().map(|[.., landmark]| *landmark).chain(self.others(agent));
            obs.set([velocity, place].into_iter().flatten());
            obs.extend(seen.flat_map(|point| [point[0] - place[0], point[1] - place[1]]));
        }
    }
}

impl TeamEnv for Navigation {
    fn agents(&self) -> Vec<(String, Spaces)> {
        let spaces = Spaces::new(Space::unbounded(2 + 4 * self.0.len()), symmetric([1.0; 2]));
        (0..self.0.len()).map(|i| (format!("agent_{i}"), spaces.clone())).collect()
    }

    fn reset(&mut self, rng: &mut Rng, obs: &mut [Observation]) -> EnvResult<()> {
        let mut point = || [(); 2].map(|()| rng.uniform(-1.0, 1.0));
        self.0.fill_with(|| [[0.0; 2], point(), point()]);
        self.observe(obs);
        Ok(())
    }

    fn step(
        &mut self,
        actions: &[Vec<f64>],
        _: &mut Rng,
        obs: &mut [Observation],
        outcomes: &mut [Outcome],
    ) -> EnvResult<()> {
        for ([velocity, place, _], action) in self.0.iter_mut().zip(actions) {
            for (axis, push) in action.iter().enumerate() {
                velocity[axis] += TIME_STEP * ACCELERATION * push - DAMPING * velocity[axis];
                place[axis] += TIME_STEP * velocity[axis];
            }
        }
        let nearest = |&[.., landmark]: &[Point; 3]| {
            self.0.iter().map(|agent| distance(agent[1], landmark)).fold(f64::INFINITY, f64::min)
        };
        let uncovered: f64 = self.0.iter().map(nearest).sum();
        for (agent, outcome) in outcomes.iter_mut().enumerate() {
            let bumps = self.others(agent).filter(|&at| distance(at, self.0[agent][1]) < TOUCHING);
            outcome.reward = -0.5 * (uncovered + bumps.count() as f64);
        }
        self.observe(obs);
        Ok(())
    }

    fn draw(&self) -> Option<Frame> {
        let agents = self.0.iter().map(|own| (Role::Agent, Shape::Disc(own[1], TOUCHING / 2.0)));
        let landmarks = self.0.iter().map(|own| (Role::Goal, Shape::Disc(own[2], 0.06)));
        Some(Frame::of(1.0 / TIME_STEP, [[-1.5; 2], [1.5; 2]], agents.chain(landmarks)))
    }

    fn snapshot(&self) -> Option<Vec<u8>> {
        snapshot_numbers(self.0.as_flattened().as_flattened())
    }

    fn restore(&mut self, snapshot: &[u8]) -> EnvResult<()> {
        restore_numbers(self.0.as_flattened_mut().as_flattened_mut(), snapshot)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn all_pay_for_the_landmarks_and_only_those_who_touch_pay_for_that() {
        let at = |place, landmark| [[0.0; 2], place, landmark];
        let mut task = Navigation(vec![
            at([0.0, 0.0], [0.0, 1.0]),
            at([0.2, 0.0], [0.2, 0.0]),
            at([1.95, 0.0], [2.0, -0.5]),
        ]);
        let (mut obs, mut outcomes) = (vec![Observation::default(); 3], [Outcome::default(); 3]);
        let actions = [vec![0.0, 0.0], vec![0.0, 0.0], vec![1.0, 0.0]];
        task.step(&actions, &mut Rng::new(0), &mut obs, &mut outcomes).unwrap();
        assert_eq!(outcomes.map(|outcome| outcome.reward), [-1.25, -1.25, -0.75]);
        let seen = [0.5, 0., 2., 0., -2., 1., -1.8, 0., 0., -0.5, -2., 0., -1.8, 0.];
        assert_eq!(obs[2].values(), seen);
    }
}
