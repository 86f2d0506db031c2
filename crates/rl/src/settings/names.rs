//! Names as people type them, and advice when one is unknown.

use crate::algo::{Entry, REGISTRY};
use crate::{Error, error::invalid};

/// What to use in place of keywords that people bring from other libraries.
const ELSEWHERE: &[(&str, &str)] = &[
    (
        "policy_kwargs",
        "set net_arch, actor_arch, critic_arch, activation, n_critics and encoders directly",
    ),
    ("activation_fn", "use activation"),
    ("verbose", "in Python, pass progress=True to learn"),
    ("tensorboard_log", "a run directory (--out, or out= in Python) holds TensorBoard events"),
    ("total_timesteps", "use steps"),
    ("num_envs", "use n_envs"),
    ("num_steps", "use n_steps"),
    ("episodic_life", "use terminal_on_life_loss"),
    (
        "use_sde",
        "for noise that is correlated in time, set action_noise to pink in an off-policy actor-critic",
    ),
    ("use_rms_prop", "set optimizer to rmsprop"),
    ("rms_prop_eps", "use optimizer_eps"),
    ("optimize_memory_usage", "replay always holds each observation once"),
    ("replay_buffer_class", "replay has the settings her, prioritized and n_steps"),
    ("replay_buffer_kwargs", "set her and n_sampled_goal directly"),
    ("goal_selection_strategy", "her always takes the strategy future"),
    ("algo", "name the algorithm in the command, or use its class"),
    ("lr", "use learning_rate"),
    ("optimizer_kwargs", "set optimizer_eps, adam_beta1, adam_beta2 and weight_decay directly"),
    ("optimizer_class", "use optimizer"),
    ("eps", "use optimizer_eps"),
    ("use_layer_norm", "set norm to layer"),
    ("batch_norm", "set norm to batch"),
    ("pi_arch", "use actor_arch"),
    ("qf_arch", "use critic_arch"),
    ("vf_arch", "use critic_arch"),
    ("dropout_rate", "use dropout"),
    (
        "features_extractor_class",
        "list its layers in encoders, or convert it with kestrel_rl.nn.from_torch",
    ),
    ("encoder", "use encoders"),
    ("policy", "leave it out, since the observation's space decides"),
    ("noise_type", "set action_noise to gaussian or ou"),
    ("env_wrapper", "use wrappers"),
    ("frame_stack", "add FrameStackObservation(stack_size=N) to wrappers"),
    ("n_timesteps", "use steps"),
    ("normalize", "normalize_obs and normalize_reward are on by default"),
    ("eval_freq", "use eval_every, which counts the steps of all environments"),
    ("n_eval_episodes", "use eval_episodes"),
    ("save_freq", "use keep_policy_every or checkpoint_every"),
    ("betas", "use adam_beta1 and adam_beta2"),
];

fn folded(name: &str) -> impl Iterator<Item = char> {
    name.trim().chars().map(|c| if c == '-' { '_' } else { c.to_ascii_lowercase() })
}

/// Case, and hyphens for underscores, make no difference.
pub fn same_name(a: &str, b: &str) -> bool {
    folded(a).eq(folded(b))
}

/// `a, b or c`
pub(super) fn one_of(names: &[&str]) -> String {
    match names {
        [first @ .., last] if !first.is_empty() => format!("{} or {last}", first.join(", ")),
        _ => names.concat(),
    }
}

/// Advice on an unknown name: the closest of `valid`, and all of them if they are few.
pub fn nearest<'a>(unknown: &str, valid: impl IntoIterator<Item = &'a str>) -> String {
    let (valid, unknown): (Vec<_>, String) =
        (valid.into_iter().collect(), folded(unknown).collect());
    // One measure favours a shared start, and the other forgives swapped letters in a short name.
    let likeness = |name: &str| {
        let name: String = folded(name).collect();
        strsim::jaro_winkler(&unknown, &name)
            + strsim::normalized_damerau_levenshtein(&unknown, &name)
    };
    let closest = valid.iter().rev().max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
    let all = valid.join(", ");
    match closest {
        Some(name) if valid.len() > 8 => format!("the nearest is {name}"),
        Some(name) if likeness(name) > 1.0 => format!("the nearest is {name} (there are {all})"),
        _ => format!("there are {all}"),
    }
}

/// The error for a `key` that is not among the `valid` ones of an algorithm.
pub(super) fn unknown_setting<'a>(
    algorithm: &str,
    key: &str,
    valid: impl Iterator<Item = &'a str>,
) -> Error {
    let has_it = |entry: &&Entry| entry.defaults().keys().any(|name| same_name(name, key));
    let others: Vec<_> = REGISTRY.iter().filter(has_it).map(|entry| entry.name).collect();
    let advice = match ELSEWHERE.iter().find(|(name, _)| same_name(name, key)) {
        Some((_, advice)) => (*advice).to_owned(),
        None if !others.is_empty() => format!("it belongs to {}", others.join(", ")),
        None => nearest(key, valid),
    };
    invalid!(
        "{algorithm} has no setting {key:?}; {advice}. `kestrel config {algorithm}` lists them all"
    )
}
