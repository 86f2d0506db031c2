//! Whole updates against the same updates in PyTorch and rlax, which the scripts in `fixtures`
//! compute.

use kestrel_rl::{Agent, Observation, Outcome, Settings, Space, Spaces, Transition};
use serde_json::Value;

fn fixture(case: &str) -> Value {
    let path = format!("{}/tests/fixtures/{case}.json", env!("CARGO_MANIFEST_DIR"));
    serde_json::from_str(&std::fs::read_to_string(path).unwrap()).unwrap()
}

fn numbers(value: &Value) -> Vec<f64> {
    serde_json::from_value(value.clone()).unwrap()
}

/// One agent's observations, action and outcome, from the `entry` of each column.
fn row<'a>(entry: impl Fn(&str) -> &'a Value) -> ([Observation; 2], Vec<f64>, Outcome) {
    let seen = ["", "next_"].map(|prefix| {
        let [values, pixels, mask, absent] =
            ["obs", "pixels", "mask", "absent"].map(|key| entry(&format!("{prefix}{key}")));
        let mut obs = Observation::from(&numbers(values)[..]);
        obs.extend_pixels(
            pixels.as_array().into_iter().flatten().map(|x| x.as_u64().unwrap() as u8),
        );
        obs.set_action_mask(mask.as_array().into_iter().flatten().map(|on| on == true));
        if absent == true { Observation::default() } else { obs }
    });
    let mut outcome = Outcome::new(entry("reward").as_f64().unwrap(), entry("terminated") == true);
    outcome.cost = entry("cost").as_f64();
    let action = Some(entry("action")).filter(|action| !action.is_null());
    (seen, action.map(numbers).unwrap_or_default(), outcome.truncated(entry("truncated") == true))
}

/// The norm takes such a bias off again with the batch's mean, so its gradient is 0.
fn is_bias_before_batch_norm(algorithm: &str, name: &str, fixture: &Value) -> bool {
    let Some((stack, i)) = name.strip_suffix(".bias").and_then(|own| own.rsplit_once('.')) else {
        return false;
    };
    let has_norm =
        |i: usize| fixture["before"].get(format!("{stack}.norm.{i}.running_mean")).is_some();
    match (algorithm, i.parse().unwrap_or(usize::MAX - 1)) {
        ("crossq", _) => false,
        ("xqc", _) if fixture["settings"]["norm"] == "layer" => false,
        ("xqc", i) => has_norm(i + 1) || name.ends_with("norm.0.bias"),
        (_, i) => has_norm(i),
    }
}

fn agrees(case: &str, action_space: Space) {
    let algorithm = case.split('.').next().unwrap();
    let (fixture, mut settings) = (fixture(case), Settings::new(algorithm).unwrap());
    for (key, value) in fixture["settings"].as_object().unwrap() {
        settings.set(key, value.clone()).unwrap();
    }
    let image = fixture["data"].get("pixels").map(|_| Space::image(&[5, 6, 2]));
    let observed = Space::Tuple([Space::unbounded(3)].into_iter().chain(image).collect());
    let mut spaces = Spaces::new(observed.clone(), action_space);
    if algorithm == "maddpg" {
        spaces = Spaces::team([("0", spaces), ("1", Spaces::new(observed, Space::discrete(3)))]);
    }
    let mut agent = Agent::new(settings, spaces.clone()).unwrap();
    let mut before = agent.parameters();
    before.retain(|parameter| !parameter.is_statistic());
    before.iter_mut().for_each(|p| p.values = numbers(&fixture["before"][&p.name]));
    agent.set_parameters(&before).unwrap();

    let data = &fixture["data"];
    let prefixes = if spaces.is_team() { &["0.", "1."][..] } else { &[""] };
    let rows: Vec<_> = (0..12)
        .map(|t| {
            let each =
                || prefixes.iter().map(|prefix| row(|key| &data[format!("{prefix}{key}")][t]));
            let [obs, next_obs] = [0, 1].map(|side| match each().map(|row| row.0[side].clone()) {
                all if spaces.is_team() => Observation::team(all),
                mut one => one.next().unwrap(),
            });
            (
                obs,
                each().flat_map(|row| row.1).collect::<Vec<_>>(),
                each().map(|row| row.2).collect::<Vec<_>>(),
                next_obs,
            )
        })
        .collect();
    let transitions: Vec<_> = rows
        .iter()
        .map(|(obs, action, outcomes, next_obs)| match outcomes[..] {
            [outcome] => Transition::new(obs, action, outcome, next_obs),
            _ => Transition::of_team(obs, action, outcomes, next_obs),
        })
        .collect();
    let takes_logs = agent.settings().is_offline()
        || (agent.settings().get("buffer_size").is_some() && algorithm != "hiro");
    if takes_logs {
        agent.add_transitions(&transitions).unwrap();
    }
    while agent.updates() < 3 {
        for step in transitions.iter().filter(|_| !takes_logs) {
            // Where the fixture has no actions, its script has made the agent's own draws.
            let own = step.action.is_empty().then(|| agent.act(step.obs).unwrap().to_vec());
            let action = own.as_deref().unwrap_or(step.action);
            agent.observe(Transition::new(step.obs, action, step.outcome, step.next_obs)).unwrap();
        }
        assert!(agent.update().unwrap() > 0);
    }
    assert_eq!(agent.updates(), 3);

    let after = agent.parameters().into_iter().filter(|parameter| !parameter.is_statistic());
    for (ours, before) in after.zip(before) {
        let theirs = numbers(&fixture["after"][&ours.name]);
        let distance =
            |from: &[f64]| from.iter().zip(&theirs).map(|(a, b)| (a - b).abs()).fold(0.0, f64::max);
        let is_frozen =
            ours.name.contains("prior") || (algorithm, &*ours.name) == ("soft-q", "log_ent_coef");
        let moved = distance(&before.values);
        if is_bias_before_batch_norm(algorithm, &ours.name, &fixture) {
            assert!(moved < 1e-9, "{case} moves {}", ours.name);
        } else {
            assert!(is_frozen || moved > 2e-4, "{case} does not move {}", ours.name);
        }
        assert!(
            distance(&ours.values) < 1e-5,
            "{case}: {} is {} off",
            ours.name,
            distance(&ours.values)
        );
    }
}

#[test]
fn ppo_with_every_kind_of_action() {
    let parts =
        [Space::multi_discrete(&[2, 3]), Space::multi_binary(2), Space::boxed(&[-1.0; 2], &[1.0])];
    agrees("ppo", Space::Tuple(parts.into()));
}

#[test]
fn dqn_with_masks_and_normalizers() {
    agrees("dqn", Space::discrete(3));
}

#[test]
fn the_actor_critics_with_lopsided_bounds() {
    for case in
        ["ddpg", "td3", "pd-ddpg", "sac", "grac.paper", "grac.bounded", "grac.single-critic"]
    {
        agrees(case, Space::boxed(&[0.0, -5.0], &[1.0, 20.0]));
    }
}

#[test]
fn the_actor_critics_with_a_masked_discrete_action() {
    for case in ["td3.gumbel", "pd-ddpg.gumbel", "sac.exact", "sac.least", "sac.gumbel"] {
        agrees(case, Space::discrete(3));
    }
}

#[test]
fn the_q_learners_with_rlax() {
    let dqns = ["double", "dueling", "prioritized", "n-step", "averaged", "bootstrapped", "qr"];
    let others = ["c51", "rainbow", "iqn", "soft-q", "maxsqn"].map(String::from);
    for name in dqns.map(|kind| format!("{kind}-dqn")).iter().chain(&others) {
        agrees(name, Space::discrete(3));
    }
}

#[test]
fn the_rollout_family_with_rlax() {
    for name in ["vpg", "a2c", "impala", "option-critic"] {
        agrees(name, Space::discrete(3));
    }
}

#[test]
fn through_a_memory_and_through_crops_of_an_image() {
    agrees("dqn.recurrent", Space::discrete(3));
    agrees("curl", Space::boxed(&[0.0, -5.0], &[1.0, 20.0]));
}

#[test]
fn two_levels_and_a_team_whose_agents_come_and_go() {
    agrees("hiro", Space::boxed(&[0.0, -5.0], &[1.0, 20.0]));
    agrees("hiro.progress", Space::boxed(&[0.0, -5.0], &[1.0, 20.0]));
    agrees("hiro.gumbel", Space::discrete(3));
    agrees("maddpg", Space::boxed(&[0.0, -5.0], &[1.0, 20.0]));
}

#[test]
fn three_critics_with_batch_norm_under_adamw_on_a_cosine() {
    agrees("td3.batch-norm", Space::boxed(&[0.0, -5.0], &[1.0, 20.0]));
}

#[test]
fn three_critics_with_layer_norm_and_a_residual_block() {
    agrees("sac.residual", Space::boxed(&[0.0, -5.0], &[1.0, 20.0]));
}

#[test]
fn double_dueling_dqn_with_batch_norm() {
    agrees("dqn.batch-norm", Space::discrete(3));
}

#[test]
fn a_cost_critic_with_its_own_rate() {
    agrees("pd-ddpg.rates", Space::boxed(&[0.0, -5.0], &[1.0, 20.0]));
}

#[test]
fn a_high_level_with_its_own_layers_and_rates() {
    agrees("hiro.rates", Space::boxed(&[0.0, -5.0], &[1.0, 20.0]));
}

#[test]
fn xqc_tqc_and_crossq() {
    for case in ["xqc", "xqc.sale", "tqc", "crossq"] {
        agrees(case, Space::boxed(&[0.0, -5.0], &[1.0, 20.0]));
    }
}

#[test]
fn pqn_over_episodes_that_end_in_each_way() {
    agrees("pqn", Space::discrete(3));
}

#[test]
fn the_offline_algorithms() {
    for case in ["bc", "iql.paper", "iql"] {
        let parts =
            [Space::discrete(3), Space::multi_binary(1), Space::boxed(&[0.0, -5.0], &[1.0, 20.0])];
        agrees(case, Space::Tuple(parts.into()));
    }
    agrees("td3-bc", Space::boxed(&[0.0, -5.0], &[1.0, 20.0]));
}
