//! For each algorithm, behaviour that its nearest relative lacks.

mod actor_critic;
#[path = "../common/mod.rs"]
mod common;
mod distributional;
mod options;
mod q_learning;
mod rollout;

use common::agent;
use kestrel_rl::{Agent, Observation, Outcome, Space, Spaces, Transition};

const RAW: &str = "normalize_obs=false normalize_reward=false lr_schedule=constant";

/// One state, and episodes of one step.
fn play_bandit(agent: &mut Agent, steps: usize, mut reward: impl FnMut(f64) -> f64) {
    let obs = Observation::from([1.0]);
    for _ in 0..steps {
        let action = agent.act(&obs).unwrap().to_vec();
        let outcome = Outcome::new(reward(action[0]), true);
        agent.observe(Transition::new(&obs, &action, outcome, &obs)).unwrap();
        agent.update().unwrap();
    }
}

fn latest(agent: &Agent, name: &str) -> f64 {
    let metrics = agent.history().into_iter().flat_map(|row| row.metrics);
    metrics.rev().find(|(ours, _)| ours == name).unwrap().1
}

/// An agent for a bandit with two arms.
fn bandit(algorithm: &str, settings: &str) -> Agent {
    let spaces = Spaces::new(Space::unbounded(1), Space::discrete(2));
    agent(algorithm, spaces, &format!("{RAW} {settings}"))
}

/// Updates on what is stored.
fn update(agent: &mut Agent, times: usize) {
    (0..times).for_each(|_| _ = agent.update().unwrap());
}

#[track_caller]
fn assert_near(got: &[f64], want: &[f64], within: f64) {
    let is_near =
        got.len() == want.len() && got.iter().zip(want).all(|(a, b)| (a - b).abs() < within);
    assert!(is_near, "{got:?} is not within {within} of {want:?}");
}
