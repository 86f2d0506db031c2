//! `kestrel tune`: the arguments are checked here, and the Python package does the search.

use kestrel_rl::host::read_toml;
use kestrel_rl::{Error, Result};
use serde_json::json;

use crate::args::{Seeds, Tune};
use crate::plan::{Plan, Start};
use crate::{Host, envs, say, train};

pub(crate) fn tune(arguments: &Tune, host: &dyn Host) -> Result<()> {
    let Tune { algo, env, layers, seeds: Seeds(seeds), check_seeds: Seeds(fresh), .. } = arguments;
    if let Some(seed) = fresh.iter().find(|seed| seeds.contains(seed)) {
        return Err(Error::Invalid(format!(
            "seed {seed} is among both --seeds and --check-seeds; check the winner on others"
        )));
    }
    let mut settings = layers.settings(algo, Some(env))?;
    train::set_flags(&mut settings, arguments.steps, arguments.threads, &arguments.device)?;
    if layers.set.iter().any(|(key, _)| settings.setting(key).is_ok_and(|own| own.name == "seed")) {
        return Err(Error::Invalid("seed would have no effect; give --seeds".into()));
    }
    let mut agent = Start::default().agent(settings.clone(), envs(env, host)?)?;
    if let Some(gpu) = agent.gpu_name() {
        crate::note(format_args!("trials share {gpu}"));
    }
    agent.take_warnings().iter().for_each(|text| crate::note(format_args!("warning: {text}")));
    let fixed = layers.set.iter().map(|(key, _)| crate::grid::sweep::spelled(&settings, key));
    let env = agent.policy().env_name().unwrap_or_default();
    let name = format!("runs/tune-{}", train::dir_name(settings.algorithm(), env));
    let request = json!({
        "plan": Plan::new(&settings, env, &Start::default()),
        "cores": settings.run()?.thread_count(),
        "threads": settings.run()?.threads,
        "ray": arguments.ray,
        "space": arguments.space.as_deref().map(read_toml).transpose()?,
        "fixed": fixed.collect::<Result<Vec<_>>>()?,
        "trials": arguments.trials,
        "seeds": seeds,
        "check_seeds": fresh,
        "objective": arguments.objective,
        "prunes": !arguments.no_prune,
        "prints_space": arguments.print_space,
        "json": arguments.json,
    });
    drop(agent);
    say(host.tune(&request.to_string(), &arguments.out.clone().unwrap_or(name.into()))?)
}
