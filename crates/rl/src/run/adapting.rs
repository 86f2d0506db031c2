//! Fitting the settings to the environments that an agent is given.

use serde_json::Value;

use super::{Factory, builtin, machine};
use crate::algo::Run;
use crate::settings::Settings;
use crate::{Result, error::invalid};

/// An interpreter with NumPy and Gymnasium, before any environment.
const BYTES_A_WORKER: f64 = 30e6;

/// Fits `settings` to where the environments come from, and refuses those that have no effect.
pub(super) fn adapt(settings: &mut Settings, factory: Option<&mut Box<dyn Factory>>) -> Result<()> {
    let Some(factory) = factory else {
        let keys =
            ["env_kwargs", "atari_preprocessing", "workers", "log_info", "max_seconds"].into_iter();
        let keys = keys.chain(["stop_at_return", "stop_patience", "n_actors", "queue_size"]);
        let keys = keys.chain(["info_action_mask"]);
        let is_unused = |key: &&str| *key != "atari_preprocessing" || settings.values[*key] == true;
        let keys = keys.filter(is_unused);
        let evaluates = settings.values["eval_every"].as_u64() > Some(0);
        return (keys.chain(evaluates.then_some("eval_every"))).try_for_each(|key| {
            settings.refuse_unused(key, "the agent has no environment to run")
        });
    };
    if let Some(task) =
        factory.name().and_then(builtin).filter(|task| settings.needs_cost() && !task.has_cost)
    {
        let (algorithm, name) = (settings.algorithm(), task.name);
        return Err(invalid!(
            "{algorithm} needs a cost for every step, and {name} has none; use PointHazard-v0, an \
             environment that gives info[\"cost\"], or an algorithm without a constraint"
        ));
    }
    if let Some(id) = factory.name().filter(|_| factory.is_atari()) {
        let preprocesses = settings.run()?.preprocesses(id);
        settings.resolve("atari_preprocessing", preprocesses);
    } else if settings.values["atari_preprocessing"] == true {
        settings
            .refuse_unused("atari_preprocessing", "the environment is not given by an Atari id")?;
        settings.resolve("atari_preprocessing", Value::Null);
    }
    factory.unused().iter().try_for_each(|(key, why)| settings.refuse_unused(key, why))?;
    let run = settings.run()?;
    let wanted = run.n_envs;
    if run.workers > wanted {
        return Err(invalid!("workers is {}, but n_envs only {wanted}; raise n_envs", run.workers));
    }
    if factory.cluster().is_some() {
        return match settings.get("policy_lag").is_some_and(|lag| !lag.is_null()) {
            true => Err(invalid!("on Ray the actors run freely; leave policy_lag out")),
            false => Ok(()),
        };
    }
    machine::fit(run.workers as f64 * BYTES_A_WORKER, "workers")?;
    let count = factory.count(&run)?;
    limit_actors(settings, &run, count.is_some())?;
    let Some(count) = count.filter(|&count| count != wanted) else { return Ok(()) };
    if settings.is_chosen("n_envs")
        && factory.evaluation_disturbs() == Some(true)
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
    // A rollout keeps the size that the other settings were tuned for.
    let n_steps = settings.get("n_steps").and_then(|n_steps| n_steps.as_u64());
    let n_steps = n_steps.filter(|_| settings.get("buffer_size").is_none());
    if let Some(n_steps) = n_steps.filter(|_| count < wanted && !settings.is_chosen("n_steps")) {
        settings.resolve("n_steps", n_steps * wanted as u64 / count as u64);
    }
    settings.resolve("n_envs", count as u64);
    Ok(())
}

/// The batches that the training environments are in.
pub(super) fn actor_count(settings: &Settings) -> usize {
    let count = settings.get("n_actors").filter(|_| settings.values["policy_lag"].is_null());
    count.and_then(Value::as_u64).unwrap_or(1) as usize
}

/// Each actor needs an environment, and a worker if there are any.
fn limit_actors(settings: &mut Settings, run: &Run, is_one_batch: bool) -> Result<()> {
    let (most, remedy) = match run.workers {
        _ if is_one_batch => (1, "pass a name, or a function that makes one environment"),
        0 => (run.n_envs, "raise n_envs"),
        workers => (workers.min(run.n_envs), "raise workers and n_envs"),
    };
    match actor_count(settings) {
        count if count <= most => {}
        count if settings.is_chosen("n_actors") => {
            return Err(invalid!(
                "n_actors is {count}, but there is work for only {most}; {remedy}"
            ));
        }
        _ => settings.resolve("n_actors", most as u64),
    }
    Ok(())
}
