//! The three variants of GRAC.

use kestrel_rl::{Agent, Observation, Outcome, Transition};

use crate::{add_episode, assert_near, latest, lever, play_bandit, set, update};

/// Linear networks that stand still. The actor's mean is 0, and its deviation softplus(`spread`).
/// Each critic is `height` + `slope` a in the next state.
fn still(settings: &str, spread: f64, critics: &[[f64; 2]], rewards: &[f64]) -> Agent {
    let base = "net_arch=[] learning_starts=0 learning_rate=0 batch_size=500 steps=1e9";
    let mut grac = lever("grac", &format!("{base} {settings}"));
    set(&mut grac, &[("actor.0.weight", &[0.0; 2]), ("actor.0.bias", &[0.0, spread])]);
    for (j, height_and_slope) in critics.iter().enumerate() {
        let [weight, bias] = ["weight", "bias"].map(|part| format!("critics.{j}.0.{part}"));
        set(&mut grac, &[(&weight, height_and_slope), (&bias, &[0.0])]);
    }
    add_episode(&mut grac, rewards);
    update(&mut grac, 1);
    grac
}

fn target_range(grac: &Agent) -> [f64; 2] {
    ["min", "max"].map(|end| latest(grac, &format!("train/target_{end}")))
}

#[test]
fn the_target_takes_the_searched_action_only_where_the_lower_critic_agrees() {
    // The search climbs the second critic, and never further than 1.
    let [min, max] = target_range(&still("gamma=1", -30.0, &[[1.0, 2.0], [4.0, 1.0]], &[0.0]));
    assert!(min > 1.2 && max <= 3.0, "{min} to {max}");
    let disputed = still("gamma=1", -30.0, &[[1.0, 2.0], [4.0, -2.0]], &[0.0]);
    assert_near(&target_range(&disputed), &[1.0; 2], 0.01);
}

#[test]
fn the_critics_take_three_steps_at_least_and_stop_by_their_rule_or_their_limit() {
    for (settings, steps, converged) in [
        ("learning_rate=0", 6.0, 0.0),
        ("learning_rate=0 extra_critic_steps=9", 11.0, 0.0),
        ("learning_rate=0 variant=bounded", 53.0, 0.0),
        ("learning_rate=0.01 stop_ratio=1 steps=1e9", 3.0, 1.0),
    ] {
        let mut grac = lever("grac", &format!("net_arch=8 learning_starts=0 {settings}"));
        add_episode(&mut grac, &[5.0]);
        update(&mut grac, 1);
        let logged =
            ["steps", "converged"].map(|name| latest(&grac, &format!("train/critic_{name}")));
        assert_eq!(logged, [steps, converged], "{settings}");
    }
}

#[test]
fn the_next_value_stays_at_its_anchor_while_this_one_is_fitted() {
    // The two states share the bias, so fitting one drags the other along, as DDPG's critic shows.
    let own = "extra_critic_steps=998 stop_ratio=0 stop_ratio_final=0";
    let [held, dragged] = [("grac", own, 1), ("ddpg", "", 1000)].map(|(name, own, updates)| {
        let base = "net_arch=[] learning_starts=0 batch_size=1 gamma=0 actor_learning_rate=0";
        let mut agent = lever(name, &format!("{base} critic_learning_rate=0.02 {own}"));
        let actions: Vec<_> = (-100..=100).map(|i| f64::from(i) / 100.0).collect();
        let values = |agent: &mut Agent| {
            agent.policy().inspect_actions(&[[1.0].into()], &actions).unwrap().q
        };
        let before = values(&mut agent);
        add_episode(&mut agent, &[3.0]);
        update(&mut agent, updates);
        let fitted = agent.policy().inspect_actions(&[[0.0].into()], &[0.0]).unwrap().q[0];
        assert_near(&[fitted], &[3.0], 0.05);
        // Wherever the anchor is, it has moved no less than this.
        values(&mut agent).iter().zip(before).map(|(a, b)| (a - b).abs()).fold(9.0, f64::min)
    });
    assert!(dragged > 1.9 && held < 0.05, "{held} and {dragged}");
}

#[test]
fn a_bounded_target_never_passes_the_best_return_there_has_been_room_for() {
    let [bounded, paper] = ["bounded", "paper"]
        .map(|variant| still(&format!("variant={variant}"), 0.0, &[[1e6, 0.0]; 2], &[1.0; 100]));
    assert_near(&target_range(&bounded), &[63.397; 2], 1e-3);
    assert_eq!(latest(&bounded, "train/boxed_fraction"), 1.0);
    assert_near(&target_range(&paper), &[990_001.0; 2], 1.0);
}

#[test]
fn a_given_range_of_rewards_sets_the_bounds_unless_a_reward_has_passed_it() {
    // A hundred steps of the same reward are worth 63.397 times that.
    for (range, expected) in [
        ("", [0.5, 1.0]),
        ("reward_min=-2 reward_max=10", [-2.0, 10.0]),
        ("reward_max=0.75", [0.5, 0.75]),
        ("reward_min=0.6 reward_max=0.6", [0.5, 0.6]),
        ("reward_max=0.1", [0.5, 0.5]),
        ("reward_min=-2 reward_max=10 reward_scale=4", [-8.0, 40.0]),
    ] {
        let grac = still(&format!("variant=bounded {range}"), 0.0, &[[1e6, 0.0]; 2], &[0.5; 100]);
        let bounds = ["low", "high"].map(|end| latest(&grac, &format!("train/q_bound_{end}")));
        assert_near(&bounds, &expected.map(|reward| 63.397 * reward), 0.02);
    }
}

#[test]
fn the_bounds_allow_for_episodes_that_have_not_been_seen_whole() {
    let [here, there] = &[0.0, 1.0].map(|x| Observation::from([x]));
    let mut grac = still("variant=bounded log_every=1", 0.0, &[[1e6, 0.0]; 2], &[1.0]);
    grac.add_transitions(&[Transition::new(here, &[0.0], Outcome::new(1.0, false), there); 2])
        .unwrap();
    update(&mut grac, 13);
    assert_near(&[latest(&grac, "train/q_bound_high")], &[100.0], 1e-3);

    let mut tuned = lever("grac", "variant=bounded net_arch=[] learning_starts=0");
    set(&mut tuned, &[("critics.0.0.bias", &[500.0]), ("critics.1.0.bias", &[500.0])]);
    tuned.observe(Transition::new(here, &[0.0], Outcome::new(1.0, false), there)).unwrap();
    update(&mut tuned, 1);
    assert!(target_range(&tuned)[0] > 490.0);
}

#[test]
fn a_single_critic_takes_the_worse_of_two_actions_within_a_margin() {
    // The bound is 100. Nearly every sample is -1 or 1, where Q is 50 -+ slope.
    for (slope, range) in [(40.0, [45.0, 50.0]), (2.0, [48.0, 50.0])] {
        let settings = "variant=single-critic gamma=1";
        let mut grac = still(settings, 1e4, &[[50.0, slope]], &[0.0; 100]);
        assert_near(&target_range(&grac), &range, 1e-3);
        assert!(grac.parameters().iter().all(|p| !p.name.starts_with("critics.1")));
    }
}

#[test]
fn the_actors_rate_falls_as_the_critics_loss_rises() {
    let critics = [[0.0; 2]; 2];
    let own = "critic_learning_rate=0 actor_learning_rate=0.38 learning_rate=5e-4";
    let grac = still(own, 0.0, &critics, &[3.0]);
    assert_near(&[latest(&grac, "train/actor_learning_rate")], &[0.02], 1e-6);
}

#[test]
fn every_variant_finds_the_best_action() {
    for variant in ["paper", "bounded", "single-critic"] {
        let settings = "net_arch=32,32 batch_size=32 learning_starts=200 learning_rate=0.003";
        let own = format!("variant={variant} steps=1500 lr_schedule=linear extra_critic_steps=4");
        let mut grac = lever("grac", &format!("{settings} {own}"));
        play_bandit(&mut grac, 1500, |action| 1.0 - (action - 0.5).powi(2));
        assert_near(grac.predict(&[1.0].into()).unwrap(), &[0.5], 0.15);
    }
}
