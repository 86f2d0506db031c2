//! What a run reads of an algorithm's config, and what it changes there.
//!
//! An outside algorithm may lack any key but those of [`Run`], or use it for a purpose of its own. So a
//! run asks the typed config, through [`Trainer`]. The few keys that it must name, to change or refuse
//! them, are all in this file, and none has to exist. `tests/outside_settings.rs` keeps it so.

use kestrel_env::Layout;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::algo::{Actors, Data, Replay, Run, Trainer};
use crate::model::Encoders;
use crate::policy::About;
use crate::settings::Settings;
use crate::{Result, error::invalid};

/// Refuses a config that lacks any key of [`Run`]. All other code can rely on those.
pub(crate) fn check_has_run(settings: &Settings) -> Result<()> {
    if Run::keys().iter().all(|key| settings.get(key).is_some()) {
        return Ok(());
    }
    let name = settings.algorithm();
    Err(invalid!("{name}'s config has no Run; add one, with #[serde(flatten)]"))
}

/// The algorithm with these settings, for when the spaces are not known yet. It has no learner.
pub(crate) fn configured(settings: &Settings) -> Result<Box<dyn Trainer>> {
    // This names a bad value and its remedy, which deserialising the config would not.
    settings.run()?;
    let mut trainer = (settings.entry.trainer)();
    settings.configure(&mut *trainer).map(|()| trainer)
}

/// Its actors, if they run beside the learner and not in turn with it.
#[inline]
pub(crate) fn async_actors(trainer: &dyn Trainer) -> Option<Actors> {
    trainer.needs().actors.filter(|actors| actors.policy_lag.is_none())
}

/// The batches that the training environments are split into.
pub(crate) fn actor_count(trainer: &dyn Trainer) -> usize {
    async_actors(trainer).map_or(1, |actors| actors.n_actors)
}

/// Lets exploration continue from where a `pretrained` policy left it, and refuses initial values that its
/// weights replace.
pub(crate) fn continue_exploration(settings: &mut Settings, pretrained: &About) -> Result<()> {
    for key in ["log_std_init", "ent_coef_init"] {
        settings.refuse_unused(key, "the weights come from a file")?;
    }
    let initial = "exploration_initial_eps";
    if let Some(last) = settings.get("exploration_final_eps").and_then(Value::as_f64)
        && settings.get(initial).is_some()
        && !settings.is_chosen(initial)
    {
        settings.resolve(initial, pretrained.epsilon.max(last));
    }
    Ok(())
}

/// Gives an online algorithm the settings under which a `clone`'s actor fits it, and stays good.
pub(crate) fn follow_clone(settings: &mut Settings, clone: &About, layout: &Layout) -> Result<()> {
    let of_rewards =
        ["normalize_reward", "reward_scale", "reward_transform", "net_arch", "dropout"];
    let keys =
        settings.fixed_by_weights().into_iter().filter(|key| !of_rewards.contains(&key.as_str()));
    let mut fixed: Vec<_> =
        keys.filter_map(|key| Some((clone.settings.get(&key)?.clone(), key))).collect();
    let widths = if settings.get("actor_arch").is_some() { "actor_arch" } else { "net_arch" };
    fixed.extend(clone.settings.get("net_arch").map(|own| (own.clone(), widths.into())));
    let is_continuous = layout.action().quantities() > 0;
    fixed.extend(settings.get("squash_mean").map(|_| (is_continuous.into(), "squash_mean".into())));
    fixed.iter().try_for_each(|(value, key)| inherit_fixed(settings, key, value))?;

    // A new agent explores as widely as it can, which would throw the clone's skill away.
    let gentle = [("ent_coef_init", json!(0.005)), ("noise_std", json!(0.1))];
    // A narrow policy reaches that divergence in a few steps of the usual size, which would end each rollout's updates.
    let proximal = [
        ("target_kl", json!(0.02)),
        ("learning_rate", json!(6e-5)),
        ("lr_schedule", json!("linear")),
    ];
    let is_proximal = settings.get("target_kl").is_some();
    for (key, value) in gentle.into_iter().chain(proximal.into_iter().filter(|_| is_proximal)) {
        let is_used = is_continuous || key != "noise_std";
        if is_used && settings.get(key).is_some() && !settings.is_chosen(key) {
            settings.resolve(key, value);
        }
    }
    Ok(())
}

/// Refuses what only a start from a clone has a use for.
pub(crate) fn refuse_clone_settings(settings: &Settings) -> Result<()> {
    settings.refuse_unused("clone_warmup_steps", "the run does not start from bc, td3-bc or iql")
}

/// Whether the algorithm is built around batch norm, which no clone has in the same places.
pub(crate) fn needs_own_actor(settings: &Settings) -> bool {
    settings.setting("norm").is_ok_and(|norm| norm.default == "batch")
}

pub(crate) fn has_chosen_hindsight(settings: &Settings) -> bool {
    settings.is_chosen("her")
}

/// The ln std that the user has asked to start from.
pub(crate) fn chosen_log_std(settings: &Settings) -> Option<f64> {
    settings.get("log_std_init").filter(|_| settings.is_chosen("log_std_init"))?.as_f64()
}

/// Gives a `key` the value that some weights were `stored` with, and refuses any other.
pub(crate) fn inherit_fixed(settings: &mut Settings, key: &str, stored: &Value) -> Result<()> {
    if settings.is_chosen(key) && settings.get(key) != Some(stored) {
        let layers =
            |value: &Value| Encoders::deserialize(value).ok().filter(|_| key == "encoders");
        if settings
            .get(key)
            .and_then(layers)
            .zip(layers(stored))
            .is_some_and(|(ours, theirs)| ours.acts_like(&theirs))
        {
            return Ok(());
        }
        let stored = settings.setting(key)?.to_toml(stored);
        return Err(invalid!("{key} is {stored} for these weights; leave it out"));
    }
    settings.inherit(key, stored)
}

/// Refuses a number of actors, which has no effect for this `reason`.
pub(crate) fn refuse_actor_count(settings: &Settings, reason: &str) -> Result<()> {
    refuse_with_actors(settings, "n_actors", reason)
}

/// The same, for the length of their queue.
pub(crate) fn refuse_actor_queue(settings: &Settings, reason: &str) -> Result<()> {
    refuse_with_actors(settings, "queue_size", reason)
}

fn refuse_with_actors(settings: &Settings, key: &str, reason: &str) -> Result<()> {
    match configured(settings)?.needs().actors {
        Some(_) => settings.refuse_unused(key, reason),
        None => Ok(()),
    }
}

/// Lowers the number of actors from `count` to `max`. Returns whether it could.
pub(crate) fn limit_actors(settings: &mut Settings, count: usize, max: usize) -> bool {
    replace_default(settings, "n_actors", count, max as u64)
}

/// Sets the capacity of `replay` to `size`. Returns whether it could.
pub(crate) fn limit_replay(settings: &mut Settings, replay: &Replay, size: u64) -> bool {
    replace_default(settings, "buffer_size", replay.buffer_size, size)
}

/// Makes room in `replay` for a log of so many `steps`, beside as many of the agent's own as it had.
pub(crate) fn widen_replay(settings: &mut Settings, replay: &Replay, steps: usize) {
    if 2 * steps > replay.buffer_size {
        limit_replay(settings, replay, (replay.buffer_size + steps) as u64);
    }
}

/// Lengthens a rollout that has only `count` of the environments that were `wanted`, so that it keeps the
/// size that the other settings were tuned for.
pub(crate) fn keep_rollout_size(settings: &mut Settings, data: Data, wanted: usize, count: usize) {
    if let Data::Rollout { n_steps, .. } = data
        && count < wanted
    {
        let longer = n_steps as u64 * wanted as u64 / count as u64;
        replace_default(settings, "n_steps", n_steps, longer);
    }
}

/// Sets `key` to `new`, if it holds the `old` value of the typed config and the user has not chosen that.
/// Returns whether it did.
fn replace_default(settings: &mut Settings, key: &str, old: usize, new: u64) -> bool {
    let is_free = settings.get(key).is_some_and(|own| *own == old) && !settings.is_chosen(key);
    if is_free {
        settings.resolve(key, new);
    }
    is_free
}

/// The setting by which a rollout is cut into other minibatches `after` a change, if there is one.
pub(crate) fn minibatch_change(
    before: &Settings,
    after: &Settings,
) -> Result<Option<&'static str>> {
    let (before, after) = (configured(before)?, configured(after)?);
    Ok(match (before.data(), after.data()) {
        (Data::Rollout { batch_size: a, .. }, Data::Rollout { batch_size: b, .. }) if a != b => {
            Some("batch_size")
        }
        (Data::Rollout { n_epochs: a, .. }, Data::Rollout { n_epochs: b, .. }) if a != b => {
            Some("n_epochs")
        }
        _ => None,
    })
}

/// Gives a game more episodes in each evaluation, since it has few outcomes, and keeps its opponent within reach of a
/// run that continues in another directory.
pub(crate) fn fit_to_game(settings: &mut Settings, layout: &Layout) -> Result<()> {
    if layout.spaces().is_game() && !settings.is_chosen("eval_episodes") {
        settings.resolve("eval_episodes", 100);
    }
    let path = settings.run()?.teams.opponent.and_then(|path| std::fs::canonicalize(path).ok());
    let path = path.as_deref().and_then(std::path::Path::to_str);
    path.map_or(Ok(()), |path| settings.set("opponent", path).map(drop))
}
