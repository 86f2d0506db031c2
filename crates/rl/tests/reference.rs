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

fn agrees(case: &str, action_space: Space) {
    let algorithm = case.split('.').next().unwrap();
    let (fixture, mut settings) = (fixture(case), Settings::new(algorithm).unwrap());
    for (key, value) in fixture["settings"].as_object().unwrap() {
        settings.set(key, value.clone()).unwrap();
    }
    let image = fixture["data"].get("pixels").map(|_| Space::image(&[5, 6, 2]));
    let observed = Space::Tuple([Space::unbounded(3)].into_iter().chain(image).collect());
    let mut agent = Agent::new(settings, Spaces::new(observed, action_space)).unwrap();
    let mut before = agent.parameters();
    before.retain(|parameter| !parameter.is_statistic());
    before.iter_mut().for_each(|p| p.values = numbers(&fixture["before"][&p.name]));
    agent.set_parameters(&before).unwrap();

    let data = &fixture["data"];
    let rows: Vec<_> = (0..12)
        .map(|t| {
            let [obs, next_obs] = ["", "next_"].map(|prefix| {
                let [values, pixels, mask] =
                    ["obs", "pixels", "mask"].map(|key| &data[format!("{prefix}{key}")][t]);
                let mut obs = Observation::from(&numbers(values)[..]);
                obs.extend_pixels(
                    pixels.as_array().into_iter().flatten().map(|x| x.as_u64().unwrap() as u8),
                );
                obs.set_action_mask(mask.as_array().into_iter().flatten().map(|on| on == true));
                obs
            });
            let mut outcome =
                Outcome::new(data["reward"][t].as_f64().unwrap(), data["terminated"][t] == true);
            outcome.cost = data["cost"][t].as_f64();
            (
                obs,
                data.get("action").map(|actions| numbers(&actions[t])).unwrap_or_default(),
                outcome.truncated(data["truncated"][t] == true),
                next_obs,
            )
        })
        .collect();
    let transitions: Vec<_> = rows.iter().map(|r| Transition::new(&r.0, &r.1, r.2, &r.3)).collect();
    let has_replay = agent.settings().get("buffer_size").is_some();
    if has_replay {
        agent.add_transitions(&transitions).unwrap();
    }
    while agent.updates() < 3 {
        for step in transitions.iter().filter(|_| !has_replay) {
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
        assert!(is_frozen || distance(&before.values) > 2e-4, "{case} does not move {}", ours.name);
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
fn dqn_with_masks_and_normalisers() {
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
fn the_actor_critics_with_a_masked_choice() {
    for case in ["td3.gumbel", "pd-ddpg.gumbel", "sac.exact", "sac.gumbel"] {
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
