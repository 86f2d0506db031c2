//! `kestrel play`.

mod gif;
mod mp4;
mod paint;
mod video;

use std::path::Path;

use kestrel_rl::host::{EvalPlan, Poll, write_whole};
use kestrel_rl::{Envs, Error, Evaluation, Policy, Result};
use video::Video;

use crate::args::Play;
use crate::envs::envs_of_file;
use crate::host::Host;
use crate::interrupt;
use crate::output::{format_number, has_ending, note, say};

/// How long an episode's last frame stays.
const PAUSE: f64 = 0.6;

fn video_for(out: &Path) -> Result<Box<dyn Video>> {
    Ok(match () {
        () if has_ending(out, "gif") => Box::new(gif::Gif::default()),
        () if has_ending(out, "mp4") => Box::new(mp4::Mp4::default()),
        () => {
            return Err(Error::Invalid(format!(
                "{} names no format; end it in .gif or .mp4",
                out.display()
            )));
        }
    })
}

/// Writes the episodes of a `plan` as a GIF or an MP4, at `fps` or else at the environment's own rate.
pub fn record_video(
    policy: &mut Policy,
    envs: Envs,
    plan: &EvalPlan,
    out: &Path,
    fps: Option<f64>,
    poll: Poll,
) -> Result<Evaluation> {
    let mut video = video_for(out)?;
    let run = policy.run()?;
    let scores = plan.record_video(policy, envs, &run, |frame, is_last| {
        poll()?;
        let rate = fps.unwrap_or(frame.rate);
        video.add(paint::image(frame.view), rate, rate.recip() + if is_last { PAUSE } else { 0.0 })
    })?;
    let bytes = video.finish()?;
    write_whole(out, |file| file.write_all(&bytes)).map(|()| scores)
}

pub(crate) fn play(arguments: &Play, host: &dyn Host) -> Result<()> {
    let Play { path, out, env, episodes, seed, stochastic, max_steps, fps } = arguments;
    video_for(out)?;
    let mut policy = Policy::load(path)?;
    let envs = envs_of_file(env.as_deref(), policy.env_name(), host)?;
    let mut run = policy.run()?;
    run.eval_max_steps = *max_steps;
    let plan = EvalPlan::new(&run, Some(*episodes as usize), *seed)?.deterministic(!stochastic);

    interrupt::listen();
    let scores = record_video(&mut policy, envs, &plan, out, *fps, &mut interrupt::check)?;
    if scores.unfinished > 0 {
        note(format_args!(
            "{} of the episodes were cut at --max-steps {max_steps}",
            scores.unfinished
        ));
    }
    let returns: Vec<_> = scores.returns.iter().copied().map(format_number).collect();
    let steps: u64 = scores.lengths.iter().sum();
    say(format_args!("{}: {steps} steps, return {}", out.display(), returns.join(", ")))
}
