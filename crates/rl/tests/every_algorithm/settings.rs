//! No setting is accepted and ignored.

use std::collections::HashMap;

use kestrel_rl::host::{REGISTRY, Setting, ValueKind, builtin};
use kestrel_rl::{Agent, Preset, Settings};

use crate::common::agent;
use crate::small;

/// The settings without which `key` is refused.
fn context(algorithm: &str, key: &str) -> &'static str {
    match key {
        "exploration_mid_steps" => "exploration_mid_eps=0.5 exploration_mid_steps=180",
        "exploration_fraction" => "exploration_initial_eps=1",
        "tau" if algorithm == "n-step-dqn" => "target_update_interval=100",
        "buffer_size" if algorithm == "hiro" => "goal_period=2",
        "value_target" => "gae_lambda=0.9",
        "rho_bar" | "rho_pg" | "c_bar" | "vtrace" | "max_lag_kl" | "rollback_margin"
        | "target_kl" => "learning_rate=0.01",
        "ent_coef_final" => "ent_coef=0.1",
        "memory_size" | "sequence_length" | "burn_in" | "stored_memory" => {
            "recurrent=gru memory_size=4"
        }
        "curiosity" => "",
        _ if key.starts_with("curiosity_") => "curiosity=true curiosity_dim=4 curiosity_coef=1",
        "sale_arch" | "sale_learning_rate" => "sale_dim=4",
        "average_critics" => "discrete_form=exact",
        "ou_theta" | "ou_dt" => "action_noise=ou",
        "cost_limit" | "multiplier_learning_rate" | "multiplier_damping" => "cost_limit=-1",
        "stop_ratio" | "stop_ratio_final" => "learning_rate=0.01 extra_critic_steps=20 steps=400",
        "v_min" | "v_max" | "reward_scale" => "normalize_reward=false",
        "reward_transform" => "reward_scale=3 normalize_reward=false",
        // The networks must have time to disagree.
        "double" => "learning_rate=0.01 target_update_interval=300",
        _ if key.starts_with("priority_") && algorithm != "rainbow" => "prioritized=true",
        _ => "",
    }
}

/// Any value but the one that it has.
fn other_value(setting: &Setting, now: &serde_json::Value) -> String {
    match (setting.name.as_str(), &setting.kind) {
        ("clip_range" | "max_lag_kl" | "target_kl", _) => "1e-5".into(),
        ("max_weight", _) => "1.5".into(),
        ("expectile", _) => "0.9".into(),
        ("adam_beta2", _) => "0.95".into(),
        ("reward_transform", _) => "tanh".into(),
        ("channel_order", _) => "last".into(),
        ("goal_dims", _) => "1".into(),
        ("cnn", _) => "none".into(),
        ("env_kwargs", _) => "{max_episode_steps=9}".into(),
        ("steps" | "schedule_steps", _) => "7000".into(),
        (_, ValueKind::Switch) => (now == false).to_string(),
        (_, ValueKind::Choice(words)) => words.iter().find(|word| now != *word).unwrap().clone(),
        (_, ValueKind::Count | ValueKind::List(_)) => "7".into(),
        _ => "0.0123".into(),
    }
}

/// Free actors repeat no run, so their two settings are left to `actors.rs`. Atari and images of floats need Python, and
/// `device` and `precision` have tests of their own. A range of rewards matters only where a value reaches its bound, as in `signatures/grac.rs`.
/// Own layers are left to `encoders.rs`, goals to `hindsight.rs`, and logs beside an environment to `logs.rs`. Teams, games, wrappers, schedules and `critic_only` have Python's tests.
#[test]
fn every_setting_changes_what_is_learned() {
    let watching = [
        "eval_",
        "stop_at",
        "stop_patience",
        "log_e",
        "log_i",
        "checkpoint_",
        "keep_policy_every",
        "wrappers",
        "schedules",
        "max_s",
        "threads",
        "device",
        "precision",
        "workers",
        "n_actors",
        "queue_size",
        "atari_preprocessing",
        "fire_on_reset",
        "terminal_on_life_loss",
        "info_action_mask",
        "float_images",
        "reward_m",
        "her",
        "n_sampled_goal",
        "unmet_goal_fraction",
        "data_fraction",
        "clone_warmup_steps",
        "critic_only",
        "encoders",
        "share_features_extractor",
        "groups",
        "pool_",
        "opponent",
    ];
    for (name, env, base) in small() {
        let learned = |env, changes: &str| {
            let mut agent = agent(name, env, &format!("{base} {changes}"));
            agent.learn(400).unwrap();
            (agent.parameters(), agent.settings().clone())
        };
        let (mut unchanged, all) = (HashMap::new(), Settings::new(name).unwrap());
        for setting in
            all.described().iter().filter(|s| !watching.iter().any(|w| s.name.starts_with(w)))
        {
            let (key, context) = (&setting.name, context(name, &setting.name));
            // The encoder is the same for all, and what does not combine is refused in `features.rs`.
            let of_images =
                ["augment", "cnn", "features_dim", "layer_norm", "channel_order", "image_scale"]
                    .contains(&key.as_str());
            let of_memory = context.contains("recurrent") || key == "recurrent";
            if if [("option-critic", "dropout"), ("xqc", "weight_decay")].contains(&(name, key)) {
                true
            } else if all.is_offline() {
                let of_rewards = key.contains("reward") || key == "gamma";
                let lacks =
                    ["n_envs", "env_kwargs"].contains(&&**key) || key.starts_with("curiosity");
                of_images
                    || lacks
                    || (name == "bc" && of_rewards)
                    || (name != "td3-bc" && key == "dropout")
            } else if name == "curl" {
                of_memory || key == "cnn" || key == "channel_order"
            } else if name == "maddpg" {
                of_images || of_memory || key.starts_with("curiosity")
            } else {
                of_images && name != "a2c"
            } {
                continue;
            }
            let env = match key.as_str() {
                "discrete_form" | "average_critics" | "target_entropy_ratio" if name == "curl" => {
                    "CatchPixels-v0"
                }
                _ if of_images => "PendulumPixels-v0",
                "log_std_init" | "squash_mean" if name != "mappo" => "Pendulum-v1",
                "discrete_form" | "average_critics" | "target_entropy_ratio" => "CartPole-v1",
                _ => env,
            };
            let (before, settings) =
                unchanged.entry((env, context)).or_insert_with(|| learned(env, context));
            let value = other_value(setting, settings.get(key).unwrap());
            assert!(
                learned(env, &format!("{context} {key}={value}")).0 != *before,
                "{name}: {key}"
            );
        }
    }
}

#[test]
fn settings_in_the_units_of_reward_turn_its_normalizer_off() {
    for pair in ["v_max=100", "v_min=-1", "reward_scale=0.1"] {
        assert_eq!(
            agent("c51", "CartPole-v1", pair).settings().get("normalize_reward").unwrap(),
            false
        );
        let (mut settings, (key, value)) =
            (Settings::new("c51").unwrap(), pair.split_once('=').unwrap());
        settings.set(key, value).unwrap().set("normalize_reward", true).unwrap();
        let refusal = Agent::new(settings, "CartPole-v1").err().unwrap().to_string();
        assert!(refusal.contains(key) && refusal.contains("normalize_reward to false"));
    }
}

#[test]
fn every_preset_applies_and_survives_toml() {
    let file = tempfile::NamedTempFile::new().unwrap();
    for entry in REGISTRY {
        for preset in Settings::new(entry.name).unwrap().preset_names().unwrap() {
            let [mut settings, mut read] = [(); 2].map(|()| Settings::new(entry.name).unwrap());
            settings.apply(Preset::Named(&preset)).unwrap();
            std::fs::write(&file, settings.to_toml(None)).unwrap();
            read.read(&file).unwrap();
            assert!(
                settings.described().iter().all(|s| settings.get(&s.name) == read.get(&s.name))
            );
            if builtin(&preset).is_some_and(|task| task.has_cost || !entry.needs_cost) {
                Agent::new(read, preset.as_str()).unwrap();
            }
        }
    }
}
