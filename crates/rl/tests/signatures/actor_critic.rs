//! The off-policy actor-critics.

use kestrel_rl::{Agent, Observation, Outcome};

use crate::{add_episode, assert_near, bandit, latest, lever, play, play_bandit, set, update};

const QUICK: &str = "net_arch=32,32 batch_size=64 learning_starts=200 learning_rate=0.003";
/// Linear networks that stand still, so that each update's log shows its target.
const STILL: &str =
    "net_arch=[] learning_starts=0 learning_rate=0 gamma=1 batch_size=1 log_every=1";

fn best_action(agent: &mut Agent) -> f64 {
    agent.predict(&[1.0].into()).unwrap()[0]
}

#[test]
fn ddpg_climbs_to_the_peak_of_its_critic() {
    for peak in [0.5, -0.3] {
        let mut ddpg = lever(
            "ddpg",
            &format!("{QUICK} activation=tanh noise_std=0.4 lr_schedule=linear steps=4000"),
        );
        play_bandit(&mut ddpg, 4000, |action| -(action - peak).powi(2));
        assert_near(&[best_action(&mut ddpg)], &[peak], 0.05);
        let q = ddpg.policy().inspect_actions(&[[1.0].into()], &[peak, peak - 0.5]).unwrap().q;
        assert_near(&q, &[0.0, -0.25], 0.02);
    }
}

/// Each update's target, where Q(s', a') = `heights[j]` + `slope` a' and Q(s, a) = 0.
fn targets(algorithm: &str, heights: &[f64], slope: f64) -> Vec<f64> {
    let mut agent = lever(algorithm, STILL);
    set(&mut agent, &[("actor.0.weight", &[0.0]), ("actor.0.bias", &[0.0])]);
    for (j, &height) in heights.iter().enumerate() {
        let [weight, bias] = ["weight", "bias"].map(|part| format!("critics.{j}.0.{part}"));
        set(&mut agent, &[(&weight, &[height, slope]), (&bias, &[0.0])]);
    }
    add_episode(&mut agent, &[0.0]);
    let target = |_| {
        update(&mut agent, 1);
        (2.0 * latest(&agent, "train/critic_loss") / heights.len() as f64).sqrt()
    };
    (0..400).map(target).collect()
}

#[test]
fn td3_takes_the_lower_critic_at_a_smoothed_action() {
    assert_near(&targets("td3", &[5.0, 3.0], 0.0), &[3.0; 400], 1e-5);
    assert_near(&targets("td3", &[3.0, 5.0], 0.0), &[3.0; 400], 1e-5);
    assert_near(&targets("ddpg", &[5.0], 1.0), &[5.0; 400], 1e-5);
    let smoothed = targets("td3", &[5.0, 3.0], 1.0);
    assert_near(&smoothed, &[3.0; 400], 0.5001);
    let variance = smoothed.iter().map(|y| (y - 3.0).powi(2)).sum::<f64>() / 400.0;
    assert_near(&[variance.sqrt()], &[0.2], 0.03);
}

#[test]
fn td3_moves_its_actor_in_every_second_update() {
    for (algorithm, expected) in [("td3", 5), ("ddpg", 10)] {
        let mut agent = lever(algorithm, "net_arch=[] learning_starts=0");
        add_episode(&mut agent, &[1.0]);
        let mut moves = |_: &u8| {
            let before = best_action(&mut agent);
            update(&mut agent, 1);
            best_action(&mut agent) != before
        };
        assert_eq!((0..10).filter(&mut moves).count(), expected);
    }
}

#[test]
fn discrete_sac_keeps_to_the_softmax_of_its_values_where_td3_takes_one_action() {
    let share = |algorithm, own: &str| {
        let mut agent = bandit(algorithm, &format!("{QUICK} {own}"));
        play_bandit(&mut agent, 3000, |action| 1.0 - action);
        let obs = vec![Observation::from([1.0]); 10_000];
        agent.policy().predict_batch(&obs, false).unwrap().iter().sum::<f64>() / 1e4
    };
    assert_near(&[share("sac", "ent_coef=1")], &[0.269], 0.02);
    // The straight-through gradient is biased, and sees the critics between the two actions.
    assert_near(&[share("sac", "ent_coef=1 discrete_form=gumbel")], &[0.269], 0.12);
    assert!(share("td3", "") < 0.05);
}

#[test]
fn discrete_sac_brings_its_entropy_to_a_share_of_the_most() {
    for (form, ratio) in [("exact", 0.3), ("exact", 0.8), ("gumbel", 0.6)] {
        let own = format!("discrete_form={form} target_entropy_ratio={ratio}");
        let mut sac = bandit("sac", &format!("{QUICK} {own}"));
        play_bandit(&mut sac, 6000, |action| action);
        assert_near(&[latest(&sac, "train/entropy")], &[ratio * 2_f64.ln()], 0.05);
    }
}

#[test]
fn an_annealed_temperature_falls_in_a_line_and_then_stays() {
    let mut sac = lever("sac", &format!("{STILL} ent_coef=0.2 ent_coef_final=0.01 steps=100"));
    let seen = [50, 50, 50].map(|steps| {
        play_bandit(&mut sac, steps, |action| action);
        latest(&sac, "train/ent_coef")
    });
    assert_near(&seen, &[0.105, 0.01, 0.01], 1e-6);
}

#[test]
fn pd_ddpg_gives_up_reward_until_its_cost_is_at_the_limit() {
    let played = |algorithm, own: &str| {
        let settings = format!("{QUICK} noise_std=0.3 lr_schedule=linear steps=12k {own}");
        let mut agent = lever(algorithm, &settings);
        play(&mut agent, 12_000, |a| Outcome::new(-(a - 0.8).powi(2), true).with_cost(a + 1.0));
        agent
    };
    let mut bound = played("pd-ddpg", "cost_limit=1.2 multiplier_learning_rate=5e-3");
    let cost = bound.policy().inspect(&[[1.0].into()]).unwrap().cost[0];
    assert_near(&[best_action(&mut bound), cost], &[0.2, 1.2], 0.08);
    assert_near(&[latest(&bound, "train/multiplier")], &[1.2], 0.25);
    assert!(latest(&bound, "episode/cost") < 1.3);

    let mut free = played("pd-ddpg", "cost_limit=10");
    assert_eq!(latest(&free, "train/multiplier"), 0.0);
    let actions = [&mut free, &mut played("ddpg", "")].map(best_action);
    assert_near(&actions, &[0.8; 2], 0.08);
}

#[test]
fn sac_brings_its_entropy_to_the_target() {
    // Near a bound, the entropy is right only if the squashing is accounted for.
    for (target, best) in [(-1.5, 0.8), (0.2, 0.3)] {
        let mut sac = lever("sac", &format!("{QUICK} target_entropy={target}"));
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
