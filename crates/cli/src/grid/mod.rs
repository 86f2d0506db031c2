//! Several runs at once: `train` with `--seeds` or `--sweep`, and `resume` on a folder of runs.

mod display;
mod pool;
mod processes;
pub(crate) mod sweep;

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use kestrel_rl::config::Run;
use kestrel_rl::host::holds_run;
use kestrel_rl::{Checkpoint, Error, Result, Settings};
use processes::Processes;

use crate::args::{Resume, Train};
use crate::envs::open_eval_env;
use crate::host::{Host, Runners};
use crate::output::{note, quoted};
use crate::plan::{self, Plan};
use crate::resume::{change, envs_to_resume};
use crate::{folder, interrupt, memory, train};

/// Checks every run, writes their plans, and then does as `resume` would. Returns the exit status.
pub(crate) fn train(arguments: &Train, host: &dyn Host) -> Result<u8> {
    let (base, start) = (train::settings(arguments, host)?.0, arguments.start());
    let (run, points) = (base.run()?, sweep::points(arguments, &base)?);
    let seeds = arguments.seeds.as_ref().map_or(std::slice::from_ref(&run.seed), |seeds| &seeds.0);
    if points.len() * seeds.len() > sweep::MAX_RUNS {
        return Err(sweep::too_many());
    }
    let (mut env, mut gpu, mut needs) = (None, String::new(), Vec::new());
    let mut summary = None;
    for sweep::Point { name, settings } in &points {
        let agent =
            start.agent(settings.clone(), start.data.with_env(arguments.env.as_deref(), host)?);
        let agent = agent.and_then(|agent| agent.check_data(true).map(|()| agent));
        let mut agent = agent.map_err(|error| match error {
            Error::Invalid(cause) if !name.is_empty() => Error::Invalid(format!("{name}: {cause}")),
            other => other,
        })?;
        open_eval_env(&mut agent, arguments.eval_env.as_deref(), host)?;
        env = agent.policy().env_name().map(str::to_owned);
        summary = agent.describe_data().map(str::to_owned);
        gpu = gpu.max(train::with_gpu(&agent));
        needs.extend(std::iter::repeat_n(agent.memory_estimate(agent.settings())?, seeds.len()));
    }

    let mut runners = runners(arguments.ray.as_deref(), &run, || needs, host)?;
    let subject = env.clone().unwrap_or_else(|| start.data.name());
    let new_dir = || folder::new_dir(base.algorithm(), &subject, "");
    let folder = arguments.out.clone().map_or_else(new_dir, Ok)?;
    let mut plans = Vec::new();
    for sweep::Point { name, mut settings } in points {
        for &seed in seeds {
            let plan = Plan::new(settings.set("seed", seed)?, env.as_deref(), &start)?;
            plans.push((folder.join(&name).join(format!("seed-{seed}")), plan));
        }
    }
    let dirs: Vec<_> = plans.iter().map(|(dir, _)| dir.clone()).collect();
    dirs.iter().try_for_each(|dir| folder::refuse_links(&folder, dir))?;
    let is_taken = |dir: &&PathBuf| holds_run(dir) || dir.join(plan::FILE).exists();
    let taken = dirs.iter().find(is_taken);
    if let Some(taken) = taken.or(kestrel_report::is_run(&folder).then_some(&folder)) {
        return Err(Error::Invalid(format!(
            "{} holds a run already; choose another --out, or continue with `kestrel resume {}`",
            taken.display(),
            quoted(&folder)
        )));
    }
    plans.iter().try_for_each(|(dir, plan)| plan.write(dir))?;

    summary.into_iter().chain(base.describe_auto()?).for_each(note);
    let preset = base.preset().map(|name| format!(", preset {name}")).unwrap_or_default();
    let (algo, shown) = (base.algorithm(), folder.display());
    note(format_args!("{algo} on {subject}{preset}{gpu}, {} runs in {shown}", dirs.len()));
    let flags = Resume {
        env: env.clone(),
        eval_env: arguments.eval_env.clone(),
        json: arguments.json,
        ..Resume::default()
    }
    .flags();
    let status = pool::run(&folder, &dirs, &flags, &mut *runners)?;
    if status == interrupt::STATUS {
        train::advise_resuming(&folder, env.as_deref(), &base, arguments.ray.as_deref());
    }
    Ok(status)
}

/// Where runs go, on up to the `threads` of `run`. Their `needs` are the bytes of each.
fn runners<'a>(
    ray: Option<&str>,
    run: &Run,
    needs: impl FnOnce() -> Vec<f64>,
    host: &'a dyn Host,
) -> Result<Box<dyn Runners + 'a>> {
    if let Some(address) = ray {
        return host.runners(address, run.threads);
    }
    let at_once = match run.thread_count() {
        1 => 1,
        cores => memory::at_once("runs", needs(), cores, run.threads.is_some())?,
    };
    Ok(Box::new(Processes::new(host, run.thread_count(), at_once)))
}

/// The bytes that each run will take. One that cannot be read takes none, since it fails as it starts.
fn memory_needs(arguments: &Resume, dirs: &[PathBuf], host: &dyn Host) -> Vec<f64> {
    let mut of_plans = HashMap::new();
    let mut need = |dir: &Path| {
        if let Ok(mut checkpoint) = Checkpoint::open(dir) {
            let done = checkpoint.steps();
            change(checkpoint.settings(), done, arguments)?;
            return checkpoint.memory_estimate();
        }
        let plan = Plan::read(dir)?;
        let mut settings = plan.settings()?;
        change(&mut settings, 0, arguments)?;
        // An environment may be slow to make, so all seeds share one estimate.
        let kind = settings.set("seed", 0)?.to_toml(plan.env.as_deref());
        if !of_plans.contains_key(&kind) {
            let envs = envs_to_resume(arguments, plan.env.as_deref(), &settings, host)?;
            let agent = plan.start.agent(settings, plan.start.data.beside(envs, host)?)?;
            of_plans.insert(kind.clone(), agent.memory_estimate(agent.settings())?);
        }
        Ok(of_plans[&kind])
    };
    dirs.iter().map(|dir| need(dir).unwrap_or(0.0)).collect()
}

pub(crate) fn resume(arguments: &Resume, dirs: &[PathBuf], host: &dyn Host) -> Result<u8> {
    // What is refused for one run is refused before any has changed. A file that cannot be read
    // fails its own run alone.
    let is_changed = arguments.steps.is_some() || !arguments.set.is_empty();
    for dir in dirs.iter().filter(|_| is_changed) {
        let checked = match (Checkpoint::open(dir), Plan::read(dir)) {
            (Ok(mut checkpoint), _) => {
                let done = checkpoint.steps();
                change(checkpoint.settings(), done, arguments)
                    .and_then(|()| checkpoint.check_changes())
            }
            (_, Ok(plan)) => plan.settings().and_then(|mut own| change(&mut own, 0, arguments)),
            _ => Ok(()),
        };
        checked.map_err(|error| Error::Invalid(format!("{}: {error}", dir.display())))?;
    }
    let mut settings = Settings::of_run();
    if arguments
        .set
        .iter()
        .any(|(key, _)| settings.setting(key).is_ok_and(|own| own.name == "threads"))
    {
        return Err(Error::Invalid("a folder's runs share the cores; give --threads".into()));
    }
    let run = settings.set("threads", arguments.threads)?.run()?;
    let needs = || memory_needs(arguments, dirs, host);
    let mut runners = runners(arguments.ray.as_deref(), &run, needs, host)?;
    note(format_args!("{} runs in {}", dirs.len(), arguments.dir.display()));
    let status = pool::run(&arguments.dir, dirs, &arguments.flags(), &mut *runners)?;
    if status == interrupt::STATUS {
        note("interrupted; the same command continues from here");
    }
    Ok(status)
}

impl Resume {
    /// Those that each run takes over.
    fn flags(&self) -> Vec<String> {
        let changes = self.set.iter().map(|(key, value)| format!("--set={key}={value}"));
        let others = [
            self.steps.map(|steps| format!("--steps={steps}")),
            self.env.as_ref().map(|env| format!("--env={env}")),
            self.eval_env.as_ref().map(|env| format!("--eval-env={env}")),
            self.device.as_ref().map(|device| format!("--device={device}")),
            self.json.then(|| "--json".into()),
            Some("--as-child".into()),
        ];
        changes.chain(others.into_iter().flatten()).collect()
    }
}
