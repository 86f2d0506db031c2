//! For each algorithm, behavior that its nearest relative lacks.

mod actor_critic;
#[path = "../common/mod.rs"]
mod common;
mod distributional;
mod features;
mod grac;
mod hiro;
mod maddpg;
mod options;
mod q_learning;
mod rollout;
mod soft_critics;

use common::agent;
use kestrel_rl::{Agent, Observation, Outcome, Space, Spaces, Transition};

const RAW: &str = "normalize_obs=false normalize_reward=false lr_schedule=constant";

/// One state, and episodes of one step.
fn play_bandit(agent: &mut Agent, steps: usize, mut reward: impl FnMut(f64) -> f64) {
    play(agent, steps, |action| Outcome::new(reward(action), true));
}

fn play(agent: &mut Agent, steps: usize, mut outcome: impl FnMut(f64) -> Outcome) {
    let obs = Observation::from([1.0]);
    for _ in 0..steps {
        let action = agent.act(&obs).unwrap().to_vec();
        agent.observe(Transition::new(&obs, &action, outcome(action[0]), &obs)).unwrap();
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

/// An agent for a bandit with a lever from -1 to 1.
fn lever(algorithm: &str, settings: &str) -> Agent {
    let spaces = Spaces::new(Space::unbounded(1), Space::boxed(&[-1.0], &[1.0]));
    agent(algorithm, spaces, &format!("{RAW} {settings}"))
}

/// Sets some parameters, by name.
fn set(agent: &mut Agent, values: &[(&str, &[f64])]) {
    let mut parameters = agent.parameters();
    for (name, values) in values {
        parameters.iter_mut().find(|parameter| parameter.name == *name).unwrap().values =
            values.to_vec();
    }
    agent.set_parameters(&parameters).unwrap();
}

/// Logs steps from the observation 0 to 1, with the action 0. The last is truncated.
fn add_episode(agent: &mut Agent, rewards: &[f64]) {
    let [obs, next_obs] = &[0.0, 1.0].map(|x| Observation::from([x]));
    let step = |(t, &reward): (usize, &f64)| {
        let outcome = Outcome::new(reward, false).truncated(t + 1 == rewards.len());
        Transition::new(if t == 0 { obs } else { next_obs }, &[0.0], outcome, next_obs)
    };
    agent.add_transitions(&rewards.iter().enumerate().map(step).collect::<Vec<_>>()).unwrap();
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
