//! `kestrel train` and `kestrel resume`.

use std::path::{Path, PathBuf};

use indicatif::HumanCount;
use kestrel_rl::host::{CHECKPOINT, Turn, is_other_checkpoint};
use kestrel_rl::{Agent, Checkpoint, Envs, Error, Evaluation, Result, Settings, StopReason};
use serde_json::json;

use crate::args::{Resume, Train};
use crate::host::{Host, envs_of_file, eval_env, imports_module, open_eval_env};
use crate::output::{extras, figure, note, quoted, say, scored};
use crate::plan::{self, Plan};
use crate::progress::{Display, Meter, unit};
use crate::{folder, interrupt, tell_parent};

/// How a run reports, and whether it has more to do.
#[derive(Clone, Copy, Default)]
struct RunOptions<'a> {
    ray: Option<&'a str>,
    json: bool,
    is_child: bool,
    is_over: bool,
}

pub(crate) fn train(arguments: &Train, host: &dyn Host) -> Result<()> {
    let ((settings, envs), ray) = (settings(arguments, host)?, arguments.ray.as_deref());
    arguments.out.as_deref().map(folder::refuse_runs_under).transpose()?;
    let envs = envs.map_or_else(|| arguments.data.with_env(arguments.env.as_deref(), host), Ok)?;
    let mut agent = arguments.start().agent(settings, spread(envs, ray, host)?)?;
    agent.check_data(true)?;
    open_eval_env(&mut agent, arguments.eval_env.as_deref(), host)?;
    let (algo, seed) = (agent.settings().algorithm(), agent.settings().run()?.seed);
    let env = &agent.policy().env_name().map_or_else(|| arguments.data.name(), Into::into);
    let dir =
        arguments.out.clone().map_or_else(|| new_dir(algo, env, &format!("-seed{seed}")), Ok)?;
    agent.record_to(&dir)?;
    agent.describe_data().into_iter().for_each(note);
    agent.settings().describe_auto()?.into_iter().for_each(note);
    run(agent, &dir, RunOptions { ray, json: arguments.json, ..RunOptions::default() })
}

fn spread(envs: Envs, ray: Option<&str>, host: &dyn Host) -> Result<Envs> {
    match ray {
        Some(address) => host.on_ray(envs, address),
        None => Ok(envs),
    }
}

/// And the environments, if `auto` has made them.
pub(crate) fn settings(arguments: &Train, host: &dyn Host) -> Result<(Settings, Option<Envs>)> {
    let Train { algo, env, data, layers, .. } = arguments;
    let (mut settings, envs) =
        layers.settings(algo, env.as_deref(), || data.with_env(env.as_deref(), host))?;
    arguments.eval_env.as_deref().map(|name| settings.set("eval_env", name)).transpose()?;
    arguments.seed.map(|seed| settings.set("seed", seed)).transpose()?;
    set_flags(&mut settings, arguments.steps, arguments.threads, &arguments.device)?;
    Ok((settings, envs))
}

pub(crate) fn dir_name(algo: &str, env: &str) -> String {
    let is_odd = |c: char| !c.is_alphanumeric() && !"._-".contains(c);
    format!("{algo}-{}", env.replace(is_odd, "_"))
}

/// Makes `runs/ALGO-ENV{suffix}`, with a number after it if that is taken.
pub(crate) fn new_dir(algo: &str, env: &str, suffix: &str) -> Result<PathBuf> {
    let name = dir_name(algo, env) + suffix;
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
    let is_other = is_other_checkpoint(&arguments.dir) && arguments.dir.is_file();
    let is_file = is_other || (arguments.dir.ends_with(CHECKPOINT) && arguments.dir.is_file());
    let parent = arguments.dir.parent().filter(|dir| *dir != Path::new("")).unwrap_or(".".as_ref());
    let dir = if is_file { parent } else { &arguments.dir };
    if dir.is_file() {
        return Err(Error::Invalid(format!("{} is a file; name a run directory", dir.display())));
    }
    if arguments.as_child {
        interrupt::follow_parent();
    }
    let (plan, ray) = (dir.join(plan::FILE), arguments.ray.as_deref());
    let envs = |stored: Option<&str>, settings: &Settings| {
        let envs = envs_to_resume(arguments, stored, settings, host)?;
        envs.map(|envs| spread(envs, ray, host)).transpose()
    };
    let mut is_changed = arguments.steps.is_some() || !arguments.set.is_empty();
    let mut agent = if plan.exists() && !dir.join(CHECKPOINT).exists() {
        let plan = Plan::read(dir)?;
        let mut settings = plan.settings()?;
        change(&mut settings, 0, arguments)?;
        let envs = plan.start.data.beside(envs(plan.env.as_deref(), &settings)?, host)?;
        plan.start.agent(settings, envs)?
    } else {
        let mut checkpoint = Checkpoint::open(if is_other { &arguments.dir } else { dir })?;
        let (done, edits) = (checkpoint.steps(), checkpoint.edits().to_vec());
        let threads = checkpoint.settings().run()?.threads.map(|count| count as u64);
        change(checkpoint.settings(), done, arguments)?;
        if arguments.as_child && edits.iter().any(|key| key == "threads") {
            // Its share of the cores is nobody's wish, and so gives way.
            checkpoint.settings().set("threads", threads)?;
        }
        if !edits.is_empty() {
            note(format_args!("edited in config.toml: {}", edits.join(", ")));
            is_changed = true;
        }
        let name = checkpoint.env_name().map(str::to_owned);
        let envs = envs(name.as_deref(), checkpoint.settings())?;
        checkpoint.load(envs)?
    };
    open_eval_env(&mut agent, arguments.eval_env.as_deref(), host)?;
    agent.record_as_planned(dir)?;
    // One that stays is never read again, since the checkpoint comes first.
    let _ = std::fs::remove_file(plan);
    // A job that is queued again must not train past its rule for stopping.
    let is_over = agent.has_stopped_early() && !is_changed;
    let options = RunOptions { ray, json: arguments.json, is_child: arguments.as_child, is_over };
    run(agent, arguments.shown_as.as_deref().unwrap_or(dir), options)
}

/// Those of `--env`, or else the `stored` ones. A run on a log needs none.
pub(crate) fn envs_to_resume(
    arguments: &Resume,
    stored: Option<&str>,
    settings: &Settings,
    host: &dyn Host,
) -> Result<Option<Envs>> {
    let named = arguments.env.as_deref();
    let is_needed = named.or(stored).is_some() || !settings.is_offline();
    is_needed.then(|| envs_of_file(named, stored, host)).transpose()
}

/// Applies the flags to the settings of a run that has `done` some steps.
pub(crate) fn change(settings: &mut Settings, done: u64, arguments: &Resume) -> Result<()> {
    for (key, value) in &arguments.set {
        settings.set(key, value.as_str())?;
    }
    arguments.eval_env.as_deref().map(|name| settings.set("eval_env", name)).transpose()?;
    let run = settings.run()?;
    if arguments.steps.is_some_and(|total| total < done) {
        return Err(Error::Invalid(format!(
            "--steps is the run's new total, and it has had {done} already; give more"
        )));
    } else if arguments.as_child && arguments.steps.is_some() && done == 0 {
        // Its schedules stay those of the runs beside it that have begun.
        settings.set("schedule_steps", run.schedule_steps.unwrap_or(run.steps))?;
    }
    set_flags(settings, arguments.steps, arguments.threads, &arguments.device)
}

/// Applies `--steps`, `--threads` and `--device`.
pub(crate) fn set_flags(
    settings: &mut Settings,
    steps: Option<u64>,
    threads: Option<u64>,
    device: &Option<String>,
) -> Result<()> {
    for (key, flag) in [("steps", steps), ("threads", threads)] {
        flag.map(|value| settings.set(key, value)).transpose()?;
    }
    device.as_deref().map(|device| settings.set("device", device)).transpose().map(drop)
}

/// The words that name an agent's GPU, if it has one.
pub(crate) fn with_gpu(agent: &Agent) -> String {
    agent.gpu_name().map(|name| format!(", with {name}")).unwrap_or_default()
}

pub(crate) fn advise_resuming(
    dir: &Path,
    env: Option<&str>,
    settings: &Settings,
    ray: Option<&str>,
) {
    let flag = |flag, name: Option<&str>| {
        name.filter(|name| imports_module(name)).map(|name| format!(" --{flag} {name}"))
    };
    let named: String =
        flag("env", env).into_iter().chain(flag("eval-env", eval_env(settings))).collect();
    let (dir, ray) = (quoted(dir), ray.map(|ray| format!(" --ray {ray}")).unwrap_or_default());
    note(format_args!("interrupted; `kestrel resume {dir}{named}{ray}` continues from here"));
}

fn run(
    mut agent: Agent,
    dir: &Path,
    RunOptions { ray, json, is_child, is_over }: RunOptions,
) -> Result<()> {
    interrupt::listen();
    let (settings, shown) = (agent.settings().clone(), dir.display());
    let (run, first) = (settings.run()?, agent.steps());
    let (algo, env) = (settings.algorithm(), agent.policy().env_name().map(str::to_owned));
    let images = agent.policy().describe_images();
    let preset = settings.preset().map(|name| format!(", preset {name}")).unwrap_or_default();
    let from = if first > 0 { format!(", from step {}", HumanCount(first)) } else { String::new() };
    if !is_child {
        let (gpu, env) = (with_gpu(&agent), env.as_deref().unwrap_or("its log"));
        note(format_args!(
            "{algo} on {env}, seed {}{preset}{from}{images}{gpu}, in {shown}",
            run.seed
        ));
    }
    let warn = |agent: &mut Agent| {
        agent.take_warnings().iter().for_each(|text| note(format_args!("warning: {text}")));
    };
    let say = |line: String| if is_child { tell_parent::result(line) } else { say(line) };

    let mut learning = agent.begin(if is_over { 0 } else { run.steps.saturating_sub(first) })?;
    learning.final_evaluation = true;
    warn(&mut agent);
    let mut display = Display::new(Meter::new(first, run.steps.max(first)), is_child);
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
    if matches!(outcome, Err(Error::Interrupted)) && !is_child {
        advise_resuming(dir, env.as_deref(), &settings, ray);
    }

    let (reason, progress) = (outcome?, agent.progress());
    let evaluation = learning.evaluation.as_ref();
    if json {
        let mut result = json!({
            "run_dir": dir.to_string_lossy(),
            "algo": algo,
            "env": env,
            "seed": run.seed,
            "steps": progress.steps,
            "updates": agent.updates(),
            "train_seconds": progress.train_seconds,
            "env_seconds": progress.env_seconds,
            "return_mean": evaluation.map(Evaluation::mean),
            "return_std": evaluation.map(Evaluation::std),
            "stopped_by": reason,
        });
        progress.holdout_loss.inspect(|&loss| result["holdout_loss"] = loss.into());
        return say(evaluation
            .into_iter()
            .fold(result, |result, own| scored(own, result))
            .to_string());
    }
    let early = match json!(reason).as_str() {
        Some(rule) if reason != StopReason::Steps => format!(", stopped by {rule}"),
        _ => String::new(),
    };
    let score = match (evaluation, progress.holdout_loss) {
        (Some(own), _) => {
            let [mean, std] = [own.mean(), own.std()].map(figure);
            format!("return {mean} +- {std} over {} episodes,", own.returns.len())
        }
        (None, Some(loss)) => format!("held-out loss {}", figure(loss)),
        (None, None) => "no score, with nothing held out,".into(),
    };
    say(format!(
        "{shown}: {score} after {} {} in {:.1} s{early}{}",
        HumanCount(progress.steps),
        unit(progress),
        progress.train_seconds,
        evaluation.map(extras).unwrap_or_default()
    ))
}
