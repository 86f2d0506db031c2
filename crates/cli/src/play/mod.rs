//! `kestrel play`.

mod gif;
mod paint;

use kestrel_rl::host::{EvalPlan, write_whole};
use kestrel_rl::{Error, Policy, Result};

use crate::args::Play;
use crate::host::{Host, envs_of_file};
use crate::interrupt;
use crate::output::{figure, has_ending, note, say};

/// How long an episode's last frame stays.
const PAUSE: f64 = 0.6;

pub(crate) fn play(arguments: &Play, host: &dyn Host) -> Result<()> {
    let Play { path, out, env, episodes, seed, stochastic, max_steps, fps } = arguments;
    if !has_ending(out, "gif") {
        return Err(Error::Invalid(format!("{} is no GIF; end it in .gif", out.display())));
    }
    let mut policy = Policy::load(path)?;
    let envs = envs_of_file(env.as_deref(), policy.env_name(), host)?;
    let mut run = policy.run()?;
    run.eval_max_steps = *max_steps;
    let plan = EvalPlan::new(&run, Some(*episodes as usize), *seed)?.deterministic(!stochastic);

    interrupt::listen();
    let mut video = gif::Video::default();
    let scores = plan.record_video(&mut policy, envs, &run, |frame, is_last| {
        interrupt::check()?;
        let seconds = fps.unwrap_or(frame.rate).recip() + if is_last { PAUSE } else { 0.0 };
        video.add(paint::image(frame.view), seconds)
    })?;
    let bytes = video.finish()?;
    write_whole(out, |file| file.write_all(&bytes))?;

    if scores.unfinished > 0 {
        note(format_args!(
            "{} of the episodes were cut at --max-steps {max_steps}",
            scores.unfinished
        ));
    }
    let returns: Vec<_> = scores.returns.iter().copied().map(figure).collect();
    let steps: u64 = scores.lengths.iter().sum();
    say(format_args!("{}: {steps} steps, return {}", out.display(), returns.join(", ")))
}
