//! `play`: a policy's episodes as a video.

use std::path::Path;

use kestrel_rl::Policy;
use kestrel_rl::host::EvalPlan;
use pyo3::prelude::*;

use crate::envs::envs;
use crate::errors::{check_signals, raised};
use crate::scores::{Scores, scores};

/// The episodes, their seed, whether it is deterministic, the most steps of an episode, and the frames of a second.
pub(crate) type Playing = (usize, Option<u64>, bool, u64, Option<f64>);

pub(crate) fn play(
    policy: &mut Policy,
    env: &Bound<PyAny>,
    out: &Path,
    how: Playing,
) -> PyResult<Scores> {
    let (envs, (episodes, seed, deterministic, max_steps, fps)) = (envs(env)?, how);
    let recorded = env.py().detach(|| {
        policy.fetch()?;
        let mut run = policy.run()?;
        run.eval_max_steps = max_steps;
        let plan = EvalPlan::new(&run, Some(episodes), seed)?.deterministic(deterministic);
        scores(plan, None, |plan| {
            kestrel_cli::record_video(policy, envs, &plan, out, fps, &mut check_signals)
        })
    });
    recorded.map_err(raised)
}
