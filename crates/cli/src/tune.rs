//! `kestrel tune`: the arguments are checked here, and the Python package does the search.

use kestrel_rl::host::read_toml;
use kestrel_rl::{Agent, Error, Result};
use serde_json::{Value, json};

use crate::args::{Seeds, Tune};
use crate::host::Host;
use crate::output::say;
use crate::plan::{Plan, Start};
use crate::{memory, train};

pub(crate) fn tune(arguments: &Tune, host: &dyn Host) -> Result<()> {
    let Tune { algo, env, layers, seeds: Seeds(seeds), check_seeds: Seeds(fresh), .. } = arguments;
    if let Some(seed) = fresh.iter().find(|seed| seeds.contains(seed)) {
        return Err(Error::Invalid(format!(
            "seed {seed} is among both --seeds and --check-seeds; check the winner on others"
        )));
    }
    let (env, start) = (env.as_deref(), Start { init_from: None, data: arguments.data.clone() });
    let make = || start.data.with_env(env, host);
    let (mut settings, envs) = layers.settings(algo, env, make)?;
    train::set_flags(&mut settings, arguments.steps, arguments.threads, &arguments.device)?;
    if layers.set.iter().any(|(key, _)| settings.setting(key).is_ok_and(|own| own.name == "seed")) {
        return Err(Error::Invalid("seed would have no effect; give --seeds".into()));
    }
    let mut agent = start.agent(settings.clone(), envs.map_or_else(make, Ok)?)?;
    agent.check_data(true)?;
    agent.describe_data().into_iter().for_each(crate::note);
    if let Some(gpu) = agent.gpu_name() {
        crate::note(format_args!("trials share {gpu}"));
    }
    let space = arguments.space.as_deref().map(read_toml).transpose()?;
    let (run, mut cores) = (settings.run()?, settings.run()?.thread_count());
    if let Some(trials) = arguments.trials.filter(|_| arguments.ray.is_none()) {
        let need = memory_of_trial(&agent, space.as_ref(), seeds.len())?;
        // The check of the winner trains two agents on each fresh seed, but one at a time in a process.
        let trials = vec![need; cores.min(trials as usize)];
        let checks = vec![need / seeds.len() as f64; cores.min(2 * fresh.len())];
        for (jobs, needs) in [("trials", trials), ("runs", checks)] {
            let count = needs.len().min(cores);
            let most = memory::at_once(jobs, needs, cores, run.threads.is_some())?;
            cores = if most < count { most } else { cores };
        }
    }
    let fixed = layers.set.iter().map(|(key, _)| crate::grid::sweep::spelled(&settings, key));
    let env = agent.policy().env_name();
    let subject = env.map_or_else(|| start.data.name(), Into::into);
    let name = format!("runs/tune-{}", crate::folder::dir_name(settings.algorithm(), &subject));
    let request = json!({
        "plan": Plan::new(&settings, env, &start)?,
        "cores": cores,
        "threads": run.threads,
        "ray": arguments.ray,
        "space": space,
        "fixed": fixed.collect::<Result<Vec<_>>>()?,
        "trials": arguments.trials,
        "seeds": seeds,
        "check_seeds": fresh,
        "objective": arguments.objective,
        "prunes": !arguments.no_prune,
        "prints_space": arguments.print_space,
        "json": arguments.json,
    });
    agent.settings().describe_auto()?.into_iter().for_each(crate::note);
    drop(agent);
    say(host.tune(&request.to_string(), &arguments.out.clone().unwrap_or(name.into()))?)
}

/// The bytes of the largest trial in `space`, whose `seeds` are all in memory together. Values that an
/// agent does not take are ignored here, and refused by the search.
fn memory_of_trial(agent: &Agent, space: Option<&Value>, seeds: usize) -> Result<f64> {
    let mut largest = (agent.memory_estimate(agent.settings())?, agent.settings().clone());
    for (key, own) in space.and_then(Value::as_object).into_iter().flatten() {
        // The search refuses the first unknown key, and those after it would only cost time.
        if agent.settings().setting(key.split('.').next().unwrap_or(key)).is_err() {
            break;
        }
        let ends = [own["low"].clone(), own["high"].clone()];
        let sized = own.as_array().map_or(&ends[..], Vec::as_slice).iter().filter_map(|value| {
            let mut settings = largest.1.clone();
            settings.set(key, value.clone()).ok()?;
            Some((agent.memory_estimate(&settings).ok()?, settings))
        });
        largest = sized.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or(largest);
    }
    let (need, limit) = (largest.0 * seeds as f64, Agent::memory_limit());
    if need > limit && largest.0 <= limit {
        let [need, limit] = [need, limit].map(memory::gib);
        return Err(Error::Invalid(format!(
            "the {seeds} seeds of a trial need about {need} of memory together, and {limit} are \
             available; give fewer --seeds, or lower buffer_size or net_arch"
        )));
    }
    Ok(need.min(limit))
}
