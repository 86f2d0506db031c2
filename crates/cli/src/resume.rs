//! `kestrel resume`, for one run.

use std::path::Path;

use kestrel_rl::host::{CHECKPOINT, is_other_checkpoint};
use kestrel_rl::{Checkpoint, Envs, Error, Result, Settings};

use crate::args::Resume;
use crate::envs::{envs_of_file, open_eval_env};
use crate::host::Host;
use crate::interrupt;
use crate::output::note;
use crate::plan::{self, Plan};
use crate::train::{RunOptions, run, set_flags, spread};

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
