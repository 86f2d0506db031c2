//! The Q-learners that have a distribution of returns for each action.

use kestrel_rl::{Agent, Inspection, Observation, Rng};

use crate::common::agent;
use crate::q_learning::{SLOW_TARGET, add_two_steps, bootstrapped, fill, table};
use crate::{assert_near, bandit, play_bandit};

const NO_EPSILON: &str = "exploration_initial_eps=0 exploration_final_eps=0";

/// What is learned of a bandit whose `reward` is a function of a uniform draw.
fn learned(algorithm: &str, settings: &str, reward: fn(f64) -> f64) -> Inspection {
    let common = "exploration_final_eps=1 train_freq=1 lr_schedule=linear steps=8000";
    let (mut agent, mut rng) = (bandit(algorithm, &format!("{common} {settings}")), Rng::new(0));
    play_bandit(&mut agent, 8000, |_| reward(rng.uniform(0.0, 1.0)));
    agent.policy().inspect(&[[1.0].into()]).unwrap()
}

#[test]
fn c51_and_rainbow_learn_both_outcomes_where_dqn_has_only_their_mean() {
    let coin = |u: f64| if u < 0.5 { -2.0 } else { 2.0 };
    for name in ["c51", "rainbow"] {
        let seen = learned(name, "net_arch=16 n_atoms=5 v_min=-4 v_max=4 learning_rate=0.01", coin);
        assert_eq!(seen.atoms, [-4.0, -2.0, 0.0, 2.0, 4.0]);
        assert_near(&seen.atom_probs, &[0.0, 0.5, 0.0, 0.5, 0.0].repeat(2), 0.07);
    }
    assert!(learned("dqn", "net_arch=[]", coin).atom_probs.is_empty());
}

#[test]
fn qr_dqn_learns_the_quantiles_unless_kappa_is_wide() {
    let run = |kappa| {
        let settings = format!("net_arch=[] n_quantiles=10 learning_rate=0.02 kappa={kappa}");
        learned("qr-dqn", &settings, |u| 10.0 * u)
    };
    let seen = run(0.05);
    assert_near(&seen.fractions[..2], &[0.05, 0.15], 1e-9);
    let exact: Vec<_> = seen.fractions.iter().map(|tau| 10.0 * tau).collect();
    assert_near(&seen.quantiles, &exact.repeat(2), 0.4);
    assert_near(&seen.q, &[5.0; 2], 0.3);
    assert!(run(10.0).quantiles[0] > 1.5, "that is an expectile");
}

#[test]
fn iqn_learns_quantiles_at_more_fractions_than_it_trains_on_at_once() {
    let settings = "net_arch=32,32 n_cosines=16 n_acting_quantiles=23 kappa=0.05 batch_size=32 \
                    learning_rate=0.003 double=false";
    let seen = learned("iqn", settings, |u| 10.0 * u);
    let exact: Vec<_> = seen.fractions.iter().map(|tau| 10.0 * tau).collect();
    seen.quantiles.chunks(23).for_each(|z| assert_near(&z[1..22], &exact[1..22], 0.7));
}

#[test]
fn rainbow_has_the_double_target_that_c51_lacks() {
    let atoms = "n_atoms=2 v_min=0 v_max=8 dueling=false noisy=false n_steps=1";
    for (name, expected) in [("c51", 5.0), ("rainbow", 3.0)] {
        let mut agent = table(name, 2, &format!("{SLOW_TARGET} {atoms}"));
        fill(&mut agent, "q", &[1.0, 1.0, 1.0, 1.0, 3.0, 5.0, 5.0, 3.0].map(f64::ln));
        add_two_steps(&mut agent);
        assert_near(&[bootstrapped(&mut agent)], &[expected], 0.15);
    }
}

#[test]
fn rainbow_explores_by_noise_and_is_c51_with_its_parts_off() {
    let variety = |name, deterministic| {
        let agents =
            (0..8).map(|seed| bandit(name, &format!("{NO_EPSILON} learning_starts=0 seed={seed}")));
        let varies = |mut agent: Agent| {
            let obs = [Observation::from([1.0])];
            let mut act = || agent.policy().predict_batch(&obs, deterministic).unwrap()[0];
            let first = act();
            (0..200).any(|_| act() != first)
        };
        agents.map(varies).filter(|&varies| varies).count()
    };
    assert!(variety("rainbow", false) >= 6);
    assert_eq!([variety("rainbow", true), variety("c51", false)], [0, 0]);

    let off = "double=false dueling=false noisy=false n_steps=1 prioritized=false \
               exploration_initial_eps=1 exploration_final_eps=0.1";
    let [rainbow, c51] = ["rainbow", "c51"].map(|name| {
        let mut agent = agent(name, "CartPole-v1", off);
        agent.learn(1500).unwrap();
        agent.parameters()
    });
    assert!(rainbow == c51);
}

#[test]
fn atoms_that_are_too_narrow_are_warned_of_once() {
    for name in ["c51", "rainbow"] {
        for (bounds, warnings) in [("v_min=-1 v_max=3", 1), ("v_min=0 v_max=110", 0), ("", 0)] {
            let mut agent =
                agent(name, "CartPole-v1", &format!("net_arch=32 batch_size=32 {bounds}"));
            agent.learn(6000).unwrap();
            let said = agent.take_warnings();
            assert_eq!(said.len(), warnings, "{name} with {bounds}");
            assert!(said.iter().all(|text| text.contains("v_min and v_max")));
            agent.learn(500).unwrap();
            assert!(agent.take_warnings().is_empty());
        }
    }
}
