//! The rollout family.

use kestrel_rl::{Agent, Outcome, Space, Spaces, Transition};

use crate::common::agent;
use crate::q_learning::{fill, table};
use crate::{RAW, assert_near, bandit, latest, play_bandit};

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

/// Takes in one step for each `(state, outcome, next state)`, and updates once.
fn learn_from(agent: &mut Agent, steps: impl IntoIterator<Item = (f64, Outcome, f64)>) {
    for (state, outcome, next) in steps {
        agent.observe(Transition::new(&[state].into(), &[1.0], outcome, &[next].into())).unwrap();
    }
    assert_eq!(agent.update().unwrap(), 1);
}

#[test]
fn a2c_follows_the_sign_of_the_advantage_without_the_limit_that_ppo_has() {
    for reward in [-1.0, 1.0] {
        let mut a2c = table("a2c", 1, "n_envs=1 n_steps=1 ent_coef=0 vf_coef=0 learning_rate=0.1");
        fill(&mut a2c, "critic", &[0.0]);
        learn_from(&mut a2c, [(0.0, Outcome::new(reward, true), 0.0)]);
        let seen = a2c.policy().inspect(&[[0.0].into()]).unwrap();
        assert_near(&[seen.probs[1], seen.value[0]], &[0.5 + 0.0987 * reward, 0.0], 0.01);
    }
}

#[test]
fn vpg_credits_a_late_reward_in_full_where_a2c_lets_it_fade_and_both_values_converge() {
    let chain = || {
        (0..20).map(|t| (f64::from(t), Outcome::new(f64::from(t == 19), t == 19), f64::from(t + 1)))
    };
    for (name, lambda) in [("vpg", 1.0_f64), ("a2c", 0.95)] {
        let settings =
            "n_envs=1 n_steps=20 gamma=0.9 optimizer_eps=1 learning_rate=1 max_grad_norm=none";
        let mut agent = table(name, 21, settings);
        fill(&mut agent, "critic", &[0.0; 21]);
        learn_from(&mut agent, chain());
        // Adam's first step is g / (g + 1), and g is a twentieth of the target.
        let step =
            agent.parameters().iter().find(|p| p.name == "critic.0.weight").unwrap().values[0];
        assert_near(&[20.0 * step / (1.0 - step)], &[(0.9 * lambda).powi(19)], 1e-4);
        (0..2000).for_each(|_| learn_from(&mut agent, chain()));
        assert_near(
            &agent.policy().inspect(&[[10.0].into()]).unwrap().value,
            &[0.9_f64.powi(9)],
            0.01,
        );
    }
}

#[test]
fn a_truncation_bootstraps_and_a_termination_does_not_anywhere_in_a_rollout() {
    let one = [0.0, 1.0];
    let two = [0.0, 0.0, 1.0, 1.0];
    for (name, own, stack, values) in [
        ("vpg", "", "critic", &one[..]),
        ("a2c", "", "critic", &one),
        ("ppo", "n_epochs=1", "critic", &one),
        ("impala", "", "critic", &one),
        ("option-critic", "", "q", &two),
        ("n-step-dqn", "", "q", &two),
    ] {
        for (position, terminated) in
            (0..4).flat_map(|position| [(position, false), (position, true)])
        {
            let mut agent = table(name, 2, &format!("n_envs=1 n_steps=4 {own}"));
            fill(&mut agent, stack, values);
            // Only the episode's final state is worth anything, and the next starts elsewhere.
            let ending = Outcome::new(0.0, terminated).truncated(true);
            let step =
                |t| if t == position { (0.0, ending, 1.0) } else { (0.0, Outcome::default(), 0.0) };
            learn_from(&mut agent, (0..4).map(step));
            let value = agent.policy().inspect(&[[0.0].into()]).unwrap().value[0];
            assert_eq!(value > 0.0, !terminated, "{name} at {position}");
        }
    }
}

#[test]
fn impala_values_the_learners_policy_as_far_as_rho_bar_lets_it() {
    // The actor stays uniform throughout, while the entropy bonus holds the learner near 0.9.
    let run = |own: &str| {
        let settings = "n_envs=1 n_steps=32 policy_lag=10000 net_arch=[] learning_rate=0.02 steps=64k \
                        lr_schedule=linear ent_coef=0.45 max_grad_norm=none";
        let mut impala = bandit("impala", &format!("{settings} {own}"));
        play_bandit(&mut impala, 64_000, |action| 1.0 - action);
        assert!(latest(&impala, "train/policy_lag") > 1900.0);
        let seen = impala.policy().inspect(&[[1.0].into()]).unwrap();
        (seen.value[0], seen.probs[0])
    };
    let ((clipped, p), (exact, q), (uncorrected, _)) =
        (run(""), run("rho_bar=100"), run("vtrace=false"));
    assert!((0.75..0.95).contains(&p) && (0.75..0.95).contains(&q), "{p} and {q}");
    assert_near(&[clipped, exact, uncorrected], &[0.5 / (0.5 + 1.0 - p), q, 0.5], 0.035);
}
