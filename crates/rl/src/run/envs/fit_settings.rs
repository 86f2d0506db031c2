//! Fitting the settings to the environments that a run is given.

use serde_json::Value;

use super::factory::Factory;
use super::in_process::builtin;
use crate::algo::{Data, Run};
use crate::run::algorithm::{
    actor_count, configured, keep_rollout_size, limit_actors, refuse_actor_count,
    refuse_actor_queue,
};
use crate::run::resources::machine;
use crate::settings::Settings;
use crate::{Result, error::invalid};

/// An interpreter with NumPy and Gymnasium, before any environment.
const BYTES_PER_WORKER: f64 = 30e6;

/// Fits `settings` to where the environments come from, and refuses those that have no effect.
pub(crate) fn fit_settings(
    settings: &mut Settings,
    factory: Option<&mut Box<dyn Factory>>,
) -> Result<()> {
    let Some(factory) = factory else { return refuse_env_settings(settings) };
    if settings.is_offline() && factory.cluster().is_some() {
        let name = settings.algorithm();
        return Err(invalid!(
            "{name} steps no environments that Ray could spread; give --seeds, or leave ray out"
        ));
    }
    if let Some(task) =
        factory.name().and_then(builtin).filter(|task| settings.needs_cost() && !task.has_cost)
    {
        let (algorithm, name) = (settings.algorithm(), task.name);
        return Err(invalid!(
            "{algorithm} needs a cost for every step, and {name} has none; use PointHazard-v0, an \
             environment that gives info[\"cost\"], or an algorithm without a constraint"
        ));
    }
    fit_atari(settings, &**factory)?;
    let has_workers = settings.run()?.worker_count() > 0;
    let mut unused =
        factory.unused().into_iter().filter(|&(key, _)| has_workers || key != "workers");
    unused.try_for_each(|(key, why)| settings.refuse_unused(key, why))?;
    if factory.cluster().is_some() {
        refuse_actor_count(settings, "on Ray the setting workers says how many actors")?;
    }
    let (run, trainer) = (settings.run()?, configured(settings)?);
    let (workers, n_envs) = (run.worker_count(), run.n_envs);
    if workers > n_envs {
        return Err(invalid!("workers is {workers}, but n_envs only {n_envs}; raise n_envs"));
    }
    if factory.cluster().is_some() {
        return match trainer.needs().actors.and_then(|actors| actors.policy_lag) {
            Some(_) => Err(invalid!("on Ray the actors run freely; leave policy_lag out")),
            None => Ok(()),
        };
    }
    machine::fit(workers as f64 * BYTES_PER_WORKER, "workers")?;
    if settings.is_offline() {
        return Ok(());
    }
    let count = factory.count(&run)?;
    fit_actors(settings, &run, actor_count(&*trainer), count.is_some())?;
    match count.filter(|&count| count != run.n_envs) {
        Some(count) => fit_n_envs(settings, &**factory, trainer.data(), run.n_envs, count),
        None => Ok(()),
    }
}

/// Refuses all that only matters to a run which steps environments itself.
fn refuse_env_settings(settings: &Settings) -> Result<()> {
    let (run, reason) = (settings.run()?, "the agent has no environment to run");
    let keys = [
        ("env_kwargs", true),
        ("wrappers", true),
        ("eval_env", true),
        ("atari_preprocessing", run.atari_preprocessing == Some(true)),
        ("workers", run.worker_count() > 0),
        ("log_info", true),
        ("max_seconds", !settings.is_offline()),
        ("stop_at_return", true),
        ("stop_patience", true),
        ("info_action_mask", true),
        ("eval_every", run.eval_every > Some(0)),
    ];
    let mut keys = keys.into_iter().filter(|&(_, needs_env)| needs_env);
    keys.try_for_each(|(key, _)| settings.refuse_unused(key, reason))?;
    refuse_actor_count(settings, reason).and_then(|()| refuse_actor_queue(settings, reason))
}

fn fit_atari(settings: &mut Settings, factory: &dyn Factory) -> Result<()> {
    let (run, key) = (settings.run()?, "atari_preprocessing");
    if let Some(id) = factory.name().filter(|_| factory.is_atari()) {
        settings.resolve(key, run.preprocesses(id));
    } else if run.atari_preprocessing == Some(true) {
        settings.refuse_unused(key, "the environment is not given by an Atari id")?;
        settings.resolve(key, Value::Null);
    }
    Ok(())
}

/// Each of `count` actors needs an environment, and a worker if there are any.
fn fit_actors(settings: &mut Settings, run: &Run, count: usize, is_one_batch: bool) -> Result<()> {
    let (max, remedy) = match run.worker_count() {
        _ if is_one_batch => (1, "pass a name, or a function that makes one environment"),
        0 => (run.n_envs, "raise n_envs"),
        workers => (workers.min(run.n_envs), "raise workers and n_envs"),
    };
    if count <= max || limit_actors(settings, count, max) {
        return Ok(());
    }
    Err(invalid!("n_actors is {count}, but there is work for only {max}; {remedy}"))
}

/// Takes the `count` of a batch that cannot have the size that is `wanted`.
fn fit_n_envs(
    settings: &mut Settings,
    factory: &dyn Factory,
    data: Data,
    wanted: usize,
    count: usize,
) -> Result<()> {
    if settings.is_chosen("n_envs")
        && factory.evaluation_interferes() == Some(true)
        && !factory.is_shared()
    {
        return Err(invalid!(
            "n_envs is {wanted}, but a second instance of this simulator does not open, or shares its \
             world with the first; set workers to {wanted} to give each a process, or leave n_envs out"
        ));
    } else if settings.is_chosen("n_envs") {
        return Err(invalid!(
            "n_envs is {wanted}, but the environment given holds {count}; pass a name or a \
             function that makes one, or leave n_envs out"
        ));
    }
    keep_rollout_size(settings, data, wanted, count);
    settings.resolve("n_envs", count);
    Ok(())
}
