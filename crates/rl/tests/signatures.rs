//! For each algorithm, behaviour that its nearest relative lacks.

mod common;

use common::agent;
use kestrel_rl::{Agent, Observation, Outcome, Parameter, Space, Spaces, Transition};

const RAW: &str = "normalize_obs=false normalize_reward=false lr_schedule=constant";

/// One state, and episodes of one step.
fn play_bandit(agent: &mut Agent, steps: usize, reward: impl Fn(f64) -> f64) {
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

#[test]
fn dqn_bootstraps_from_the_maximum_of_a_target_that_stands_still_between_copies() {
    let settings = "net_arch=[] gamma=1 learning_starts=0 train_freq=1 target_update_interval=3001";
    let spaces = Spaces::new(Space::discrete(2), Space::discrete(2));
    let mut dqn =
        agent("dqn", spaces, &format!("{RAW} {settings} learning_rate=0.02 batch_size=32"));
    // Q_target(s') = (5, 3), while Q(s') learns (1, 2).
    let weight = Parameter::new("q.0.weight", &[2, 2], vec![0.0, 0.0, 5.0, 3.0]);
    dqn.set_parameters(&[weight, Parameter::new("q.0.bias", &[2], vec![0.0; 2])]).unwrap();
    let states = [0.0, 1.0].map(|state| Observation::from([state]));
    let [s, next] = &states;
    let transitions = [
        Transition::new(s, &[0.0], Outcome::new(0.0, false), next),
        Transition::new(next, &[0.0], Outcome::new(1.0, true), next),
        Transition::new(next, &[1.0], Outcome::new(2.0, true), next),
    ];
    dqn.add_transitions(&transitions).unwrap();

    // Double DQN would give 3 at first, and no target network 2.
    for expected in [5.0, 2.0] {
        (0..3000).for_each(|_| _ = dqn.update().unwrap());
        let q = dqn.policy().inspect(&states).unwrap().q;
        for (got, want) in [(q[0], expected), (q[2], 1.0), (q[3], 2.0)] {
            assert!((got - want).abs() < 0.1, "{q:?}");
        }
    }
}

#[test]
fn ppo_starts_at_ratio_one_and_stops_at_the_clip_range() {
    let run = |settings: &str| {
        let spaces = Spaces::new(Space::unbounded(1), Space::discrete(2));
        let mut ppo = agent("ppo", spaces, &format!("{RAW} n_steps=64 net_arch=[] {settings}"));
        play_bandit(&mut ppo, 64, |action| action);
        (ppo.policy().inspect(&[[1.0].into()]).unwrap().probs[1], latest(&ppo, "train/approx_kl"))
    };
    assert!(run("n_epochs=1 learning_rate=0.1").1.abs() < 1e-7);
    let [clipped, free] = ["0.2", "100"]
        .map(|range| run(&format!("n_epochs=1000 learning_rate=0.001 clip_range={range}")).0);
    assert!((0.58..0.63).contains(&clipped) && free > 0.85, "{clipped} and {free}");
}

#[test]
fn sac_brings_its_entropy_to_the_target() {
    // Near a bound, the entropy is right only if the squashing is accounted for.
    for (target, best) in [(-1.5, 0.8), (0.2, 0.3)] {
        let spaces = Spaces::new(Space::unbounded(1), Space::boxed(&[-1.0], &[1.0]));
        let settings = "net_arch=32,32 batch_size=64 learning_starts=200 learning_rate=0.003";
        let mut sac = agent("sac", spaces, &format!("{RAW} {settings} target_entropy={target}"));
        play_bandit(&mut sac, 6000, |action| -4.0 * (action - best).powi(2));

        // The entropy of the samples themselves, from a histogram.
        let obs = vec![Observation::from([1.0]); 20_000];
        let mut shares = [0.0_f64; 101];
        for action in sac.policy().predict_batch(&obs, false).unwrap() {
            shares[((action + 1.0) * 50.0) as usize] += 1.0 / 20_000.0;
        }
        let entropy: f64 = shares.iter().filter(|&&p| p > 0.0).map(|p| -p * (p * 50.0).ln()).sum();
        assert!((entropy - target).abs() < 0.25, "{entropy} for {target}");
        assert!((latest(&sac, "train/entropy") - target).abs() < 0.15);
        assert!((sac.predict(&obs[0]).unwrap()[0] - best).abs() < 0.15);
    }
}
