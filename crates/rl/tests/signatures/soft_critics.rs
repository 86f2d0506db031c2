//! SAC's descendants, and the noise that they explore with.

use kestrel_rl::{Agent, Observation, Outcome, Transition};

use crate::common::agent;
use crate::{add_episode, assert_near, latest, lever, play_bandit, set, update};

const QUICK: &str = "net_arch=32,32 batch_size=64 learning_starts=200 learning_rate=0.003";

#[test]
fn xqc_learns_both_outcomes_of_a_gamble_and_keeps_each_units_weights_at_length_1() {
    let lengths = |agent: &mut Agent| -> Vec<f64> {
        let mut weights = agent.parameters();
        weights.retain(|own| own.name.ends_with("weight"));
        let of_units = weights.iter().flat_map(|own| {
            let units = own.shape[1];
            (0..units).map(move |j| own.values[j..].iter().step_by(units).map(|w| w * w).sum())
        });
        of_units.collect()
    };
    let [mut xqc, mut sac] =
        [("xqc", "n_atoms=5 v_min=-2 v_max=2"), ("sac", "norm=batch")].map(|(name, own)| {
            let (mut agent, mut turn) = (lever(name, &format!("{QUICK} {own}")), 0);
            play_bandit(&mut agent, 2500, |_| {
                turn += 1;
                if turn % 4 == 0 { 2.0 } else { -1.0 }
            });
            agent
        });
    assert!(lengths(&mut xqc).iter().all(|square| (square - 1.0).abs() < 1e-5));
    assert!(lengths(&mut sac).iter().any(|square| (square - 1.0).abs() > 0.1));
    assert_near(
        &[latest(&xqc, "train/edge_mass"), latest(&xqc, "train/q_mean")],
        &[0.25, -0.25],
        0.08,
    );
}

#[test]
fn tqc_drops_the_highest_of_all_its_critics_quantiles() {
    for (dropped, expected) in [(0, 25.0), (1, 5.0), (2, 2.5)] {
        let own = format!("n_quantiles=3 top_quantiles_to_drop_per_net={dropped} ent_coef=0");
        let still = "net_arch=[] learning_starts=0 learning_rate=0 gamma=1 log_every=1";
        let mut tqc = lever("tqc", &format!("{still} {own}"));
        // Every quantile is 0 at s, so the TD error is the mean of the target.
        for (j, at_next) in [[2.0, 3.0, 10.0], [70.0, 5.0, 60.0]].iter().enumerate() {
            let [weight, bias] = ["weight", "bias"].map(|part| format!("critics.{j}.0.{part}"));
            set(&mut tqc, &[(&weight, &[*at_next, [0.0; 3]].concat()), (&bias, &[0.0; 3])]);
        }
        add_episode(&mut tqc, &[0.0]);
        update(&mut tqc, 1);
        assert_near(&[latest(&tqc, "train/td_error")], &[expected], 1e-4);
    }
}

#[test]
fn crossq_bootstraps_from_the_critics_that_it_fits_where_sac_waits_for_its_targets() {
    let value = |name, own: &str| {
        let mut agent = lever(name, &format!("{QUICK} gamma=0.9 ent_coef=0 {own}"));
        let obs = Observation::from([1.0]);
        for _ in 0..1200 {
            let action = agent.act(&obs).unwrap().to_vec();
            agent.observe(Transition::new(&obs, &action, Outcome::new(0.2, false), &obs)).unwrap();
            agent.update().unwrap();
        }
        latest(&agent, "train/q_mean")
    };
    assert_near(&[value("crossq", "log_every=100")], &[2.0], 0.4);
    assert!(value("sac", "log_every=100 norm=batch") < 1.2);
}

#[test]
fn pink_noise_keeps_to_one_side_in_the_warm_up_and_after_it() {
    let correlation = |name, own: &str| {
        let mut agent = agent(name, "MountainCarContinuous-v0", &format!("net_arch=4 {own}"));
        let obs = Observation::from([-0.5, 0.0]);
        let mut actions: Vec<f64> = (0..3000)
            .map(|_| {
                let action = agent.act(&obs).unwrap().to_vec();
                let step = Transition::new(&obs, &action, Outcome::new(0.0, false), &obs);
                agent.observe(step).map(|()| action[0]).unwrap()
            })
            .collect();
        let mean = actions.iter().sum::<f64>() / 3000.0;
        actions.iter_mut().for_each(|action| *action -= mean);
        let product = |lag| actions.iter().zip(&actions[lag..]).map(|(a, b)| a * b).sum::<f64>();
        product(4) / product(0)
    };
    for name in ["xqc", "tqc", "crossq", "sac", "td3", "ddpg", "grac"] {
        for warm_up in [0, 5000] {
            let [white, pink] = ["gaussian", "pink"].map(|kind| {
                correlation(name, &format!("action_noise={kind} learning_starts={warm_up}"))
            });
            assert!(white.abs() < 0.1 && pink > 0.3, "{name} {warm_up}: {white}, {pink}");
        }
    }
}
