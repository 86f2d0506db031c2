use kestrel_rl::{Agent, Observation, Outcome, Space, Spaces, Transition};

use crate::common::agent;
use crate::{RAW, assert_near, latest, set};

/// An agent on a line, whose networks have no hidden layer.
fn on_a_line(settings: &str) -> Agent {
    let spaces = Spaces::new(Space::unbounded(1), Space::boxed(&[-1.0], &[1.0]));
    agent("hiro", spaces, &format!("{RAW} net_arch=[] {settings}"))
}

#[test]
fn a_goal_names_one_place_until_its_period_ends() {
    let mut hiro = on_a_line("goal_period=3 goal_scale=4");
    // The goal is always +2, and the action is tanh of what is left of it, over its scale.
    set(&mut hiro, &[("high.actor.0.weight", &[0.0]), ("high.actor.0.bias", &[0.5_f64.atanh()])]);
    set(&mut hiro, &[("low.actor.0.weight", &[0.0, 1.0]), ("low.actor.0.bias", &[0.0])]);
    let mut aim = |x: f64| x + 4.0 * hiro.predict(&[x].into()).unwrap()[0].atanh();
    assert_near(&[1.0, 1.5, 4.0, 5.0, 4.0].map(&mut aim), &[3.0, 3.0, 3.0, 7.0, 7.0], 1e-3);
    assert_eq!(hiro.policy().state(1), [2.0, 7.0]);
    assert_near(&hiro.policy().inspect(&[[9.0].into()]).unwrap().goal, &[2.0], 1e-3);
}

#[test]
fn an_old_segment_is_learned_under_the_goal_that_explains_its_actions() {
    let [relabelled, plain] = ["n_candidates=2", "relabel=false"].map(|own| {
        let rates = "actor_learning_rate=0 critic_learning_rate=0.02 gamma=0 high_reward_scale=1";
        let base = "goal_period=3 goal_noise_std=0 learning_starts=0 batch_size=8";
        let mut hiro = on_a_line(&format!("{rates} {base} {own}"));
        set(
            &mut hiro,
            &[("high.actor.0.weight", &[0.0]), ("high.actor.0.bias", &[-0.5_f64.atanh()])],
        );
        set(&mut hiro, &[("low.actor.0.weight", &[0.0, 1.0]), ("low.actor.0.bias", &[0.0])]);
        for critic in ["high.critics.0.0", "high.critics.1.0"] {
            set(
                &mut hiro,
                &[(&format!("{critic}.weight"), &[0.0; 2]), (&format!("{critic}.bias"), &[0.0])],
            );
        }
        // Under the goal -0.5 it moves by (0.5, 0, 0), and earns 1.
        for t in 0..900 {
            let (step, next_obs) = ([if t % 3 == 0 { 0.5 } else { 0.0 }], Observation::from([0.5]));
            let (obs, outcome) = ([0.5 - step[0]].into(), Outcome::new(2.0 * step[0], t % 3 == 2));
            hiro.observe(Transition::new(&obs, &step, outcome, &next_obs)).unwrap();
            hiro.update().unwrap();
        }
        if own.starts_with("n_") {
            assert_eq!(latest(&hiro, "train/relabelled_fraction"), 1.0);
        }
        // The critic's weight on the goal has the sign of the goal that it was shown.
        hiro.parameters().iter().find(|p| p.name == "high.critics.0.0.weight").unwrap().values[1]
    });
    assert!(relabelled > 0.3 && plain < -0.3, "{relabelled} and {plain}");
}

#[test]
fn warm_up_goals_are_uniform_and_later_ones_are_noisy_only_in_training() {
    let goals = |settings: &str, deterministic| {
        let mut hiro = on_a_line(&format!("goal_scale=2 goal_noise_std=0.1 {settings}"));
        set(&mut hiro, &[("high.actor.0.bias", &[0.0])]);
        hiro.policy().predict_batch(&vec![[0.0].into(); 4000], deterministic).unwrap();
        let squares = hiro.policy().state(4000).chunks(2).map(|state| f64::from(state[1]).powi(2));
        (squares.sum::<f64>() / 4000.0).sqrt()
    };
    let spreads = [goals("", false), goals("learning_starts=0", false), goals("", true)];
    assert_near(&spreads, &[2.0 / 3_f64.sqrt(), 0.2, 0.0], 0.04);
}
