//! `kestrel train`, for one run.

use std::path::Path;

use indicatif::HumanCount;
use kestrel_rl::host::Turn;
use kestrel_rl::{Agent, Envs, Error, Evaluation, Result, Settings, StopReason};
use serde_json::json;

use crate::args::Train;
use crate::envs::{eval_env, imports_module, open_eval_env};
use crate::host::Host;
use crate::output::{extras, format_number, note, quoted, say, scored};
use crate::progress::{Display, Meter, unit};
use crate::{folder, interrupt, tell_parent};

/// How a run reports, and whether it has more to do.
#[derive(Clone, Copy, Default)]
pub(crate) struct RunOptions<'a> {
    pub(crate) ray: Option<&'a str>,
    pub(crate) json: bool,
    pub(crate) is_child: bool,
    pub(crate) is_over: bool,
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
    let dir = arguments
        .out
        .clone()
        .map_or_else(|| folder::new_dir(algo, env, &format!("-seed{seed}")), Ok)?;
    agent.record_to(&dir)?;
    agent.describe_data().into_iter().for_each(note);
    agent.settings().describe_auto()?.into_iter().for_each(note);
    run(agent, &dir, RunOptions { ray, json: arguments.json, ..RunOptions::default() })
}

pub(crate) fn spread(envs: Envs, ray: Option<&str>, host: &dyn Host) -> Result<Envs> {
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

pub(crate) fn run(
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
            let [mean, std] = [own.mean(), own.std()].map(format_number);
            format!("return {mean} +- {std} over {} episodes,", own.returns.len())
        }
        (None, Some(loss)) => format!("held-out loss {}", format_number(loss)),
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
