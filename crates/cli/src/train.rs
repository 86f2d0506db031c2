//! `kestrel train` and `kestrel resume`.

use std::path::{Path, PathBuf};

use indicatif::HumanCount;
use kestrel_rl::host::Turn;
use kestrel_rl::{Agent, Checkpoint, Error, Result, Settings, StopReason};
use serde_json::json;

use crate::args::{Resume, Train};
use crate::progress::{Display, Meter, costs, figure};
use crate::{Host, envs, envs_of_file, imports_module, interrupt, note, prefill, say, say_scored};

pub(crate) fn train(arguments: &Train, host: &dyn Host) -> Result<()> {
    let (mut settings, mut dir, mut label) =
        (settings(arguments)?, arguments.out.clone(), String::new());
    if let Some([seed, threads, own_dir]) = arguments.as_child.as_deref() {
        settings.set("seed", seed.to_string_lossy())?.set("threads", threads.to_string_lossy())?;
        (dir, label) = (Some(own_dir.into()), format!("seed {}: ", seed.display()));
        interrupt::follow_parent();
    }
    let mut agent = agent(arguments, settings, host)?;
    let seed = agent.settings().run()?.seed;
    let dir = dir.map_or_else(|| new_dir(&mut agent, &format!("-seed{seed}")), Ok)?;
    agent.record_to(&dir)?;
    run(agent, &dir, &label, arguments.json, false)
}

pub(crate) fn settings(arguments: &Train) -> Result<Settings> {
    let mut settings = arguments.layers.settings(&arguments.algo, Some(&arguments.env))?;
    let flags =
        [("steps", arguments.steps), ("seed", arguments.seed), ("threads", arguments.threads)];
    for (key, value) in flags {
        value.map(|value| settings.set(key, value)).transpose()?;
    }
    Ok(settings)
}

/// Checks all the input, and writes nothing.
pub(crate) fn agent(arguments: &Train, settings: Settings, host: &dyn Host) -> Result<Agent> {
    let envs = envs(&arguments.env, host)?;
    let mut agent = match &arguments.init_from {
        Some(path) => Agent::from_weights(path, settings, envs)?,
        None => Agent::new(settings, envs)?,
    };
    if let Some(path) = &arguments.prefill {
        prefill::add(path, &mut agent)?;
    }
    Ok(agent)
}

/// Makes `runs/ALGO-ENV{suffix}`, with a number after it if that is taken.
pub(crate) fn new_dir(agent: &mut Agent, suffix: &str) -> Result<PathBuf> {
    let is_odd = |c: char| !c.is_alphanumeric() && !"._-".contains(c);
    let env = agent.policy().env_name().unwrap_or_default().replace(is_odd, "_");
    let name = format!("{}-{env}{suffix}", agent.settings().algorithm());
    let mut dir = Path::new("runs").join(&name);
    let _ = std::fs::create_dir("runs");
    for number in 2_u64.. {
        match std::fs::create_dir(&dir) {
            Ok(()) => break,
            Err(_) if dir.symlink_metadata().is_ok() => {
                dir.set_file_name(format!("{name}-{number}"))
            }
            Err(error) => {
                let dir = dir.display();
                return Err(Error::Invalid(format!("cannot make {dir}: {error}; choose --out")));
            }
        }
    }
    Ok(dir)
}

pub(crate) fn resume(arguments: &Resume, host: &dyn Host) -> Result<()> {
    let dir = &arguments.dir;
    if dir.is_file() {
        return Err(Error::Invalid(format!("{} is a file; name a run directory", dir.display())));
    }
    let mut checkpoint = Checkpoint::open(dir)?;
    for (key, value) in &arguments.set {
        checkpoint.settings().set(key, value.as_str())?;
    }
    if let Some(total) = arguments.steps {
        let done = checkpoint.steps();
        if total < done {
            return Err(Error::Invalid(format!(
                "--steps is the run's new total, and it has had {done} already; give more"
            )));
        }
        checkpoint.settings().set("steps", total)?;
    }
    let envs = envs_of_file(arguments.env.as_deref(), checkpoint.env_name(), host)?;
    let mut agent = checkpoint.load(Some(envs))?;
    agent.record_to(dir)?;
    // A job that is queued again must not train past its rule for stopping.
    let is_over = agent.has_verdict() && arguments.steps.is_none() && arguments.set.is_empty();
    run(agent, dir, "", arguments.json, is_over)
}

fn run(mut agent: Agent, dir: &Path, label: &str, json: bool, is_over: bool) -> Result<()> {
    interrupt::listen();
    let (settings, shown) = (agent.settings().clone(), dir.display());
    let (run, first) = (settings.run()?, agent.steps());
    let (algo, env) =
        (settings.algorithm(), agent.policy().env_name().unwrap_or_default().to_owned());
    let images = agent.policy().describe_images();
    let preset = settings.preset().map(|name| format!(", preset {name}")).unwrap_or_default();
    let from = if first > 0 { format!(", from step {}", HumanCount(first)) } else { String::new() };
    note(format_args!(
        "{label}{algo} on {env}, seed {}{preset}{from}{images}, in {shown}",
        run.seed
    ));
    let warn = |agent: &mut Agent| {
        agent.take_warnings().iter().for_each(|text| note(format_args!("{label}warning: {text}")));
    };

    let mut learning = agent.begin(if is_over { 0 } else { run.steps.saturating_sub(first) })?;
    learning.final_evaluation = true;
    warn(&mut agent);
    let mut display = Display::new(Meter::new(first, run.steps.max(first)), label);
    let mut turns = || loop {
        if let Turn::Done(reason) = agent.advance(&mut learning, &mut interrupt::check)? {
            return Ok(reason);
        }
        interrupt::check()?;
        warn(&mut agent);
        display.show(agent.progress());
    };
    let outcome = turns();
    display.finish(agent.progress());
    let outcome = agent.finish(outcome);
    warn(&mut agent);
    if matches!(outcome, Err(Error::Interrupted)) {
        let named = if imports_module(&env) { format!(" --env {env}") } else { String::new() };
        let is_plain = |c: char| c.is_alphanumeric() || "/._-".contains(c);
        let shown = Some(shown.to_string())
            .filter(|dir| dir.chars().all(is_plain))
            .unwrap_or_else(|| format!("{dir:?}"));
        note(format_args!("{label}interrupted; `kestrel resume {shown}{named}` goes on from here"));
    }

    let (reason, progress) = (outcome?, agent.progress());
    let evaluation = learning.evaluation.expect("the run ends with an evaluation");
    if json {
        return say_scored(
            &evaluation,
            json!({
                "run_dir": dir.to_string_lossy(),
                "algo": algo,
                "env": env,
                "seed": run.seed,
                "steps": progress.steps,
                "updates": agent.updates(),
                "train_seconds": progress.train_seconds,
                "env_seconds": progress.env_seconds,
                "return_mean": evaluation.mean(),
                "return_std": evaluation.std(),
                "stopped_by": reason,
            }),
        );
    }
    let early = match json!(reason).as_str() {
        Some(rule) if reason != StopReason::Steps => format!(", stopped by {rule}"),
        _ => String::new(),
    };
    say(format_args!(
        "{shown}: return {} +- {} after {} steps in {:.1} s{early}{}",
        figure(evaluation.mean()),
        figure(evaluation.std()),
        HumanCount(progress.steps),
        progress.train_seconds,
        costs(&evaluation)
    ))
}
