//! A built-in task from a chosen state, so that the tests can hold it against Gymnasium's.

use kestrel_rl::host::builtin;
use kestrel_rl::{Error, Observation, Rng};
use pyo3::prelude::*;

use crate::errors::{input_error, raised};

/// The observation, the reward, `terminated` and `truncated`.
type Stepped = (Vec<f64>, f64, bool, bool);

/// One step from `state`, after `elapsed` steps of the episode.
#[pyfunction]
pub(crate) fn trace(
    name: &str,
    state: Vec<f64>,
    elapsed: u64,
    action: Vec<f64>,
) -> PyResult<Stepped> {
    let task = builtin(name).ok_or_else(|| input_error!("{name} is not built in"))?;
    let (mut env, mut obs) = (task.make(task.max_episode_steps), Observation::default());
    let snapshot = state.iter().flat_map(|x| x.to_le_bytes()).chain(elapsed.to_le_bytes());
    let outcome = (env.restore(&snapshot.collect::<Vec<_>>()))
        .and_then(|()| env.step(&action, &mut Rng::new(0), &mut obs))
        .map_err(|error| raised(Error::Env(error)))?;
    Ok((obs.values().to_vec(), outcome.reward, outcome.terminated, outcome.truncated))
}
