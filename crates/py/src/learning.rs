//! `learn`: the training loop in slices, between which callbacks and signal handlers run.

use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use kestrel_cli::progress::Meter;
use kestrel_rl::host::{Progress, Turn};
use kestrel_rl::{Agent, EventKind, StopReason};
use pyo3::prelude::*;

use crate::errors::{check_signals, raised, wrapped};
use crate::exit::{self, Working};
use crate::shared::Shared;

/// As long as Python lets one thread run.
const SLICE: Duration = Duration::from_millis(5);
const REDRAW: Duration = Duration::from_millis(200);
/// Taking the interpreter back from a busy thread costs a whole slice. So while the work between
/// two steps of a Python environment is shorter than this, the interpreter is kept, and other
/// threads get their turns during the environment's code.
const NOT_WORTH_A_RELEASE: f64 = 250e-6;

pub(crate) struct Hooks<'a, 'py> {
    /// `(kind, steps, env, metrics) -> whether to continue`
    pub(crate) on_event: Option<&'a Bound<'py, PyAny>>,
    /// `(fraction, text)`
    pub(crate) on_progress: Option<&'a Bound<'py, PyAny>>,
    /// `()`, a few times a second
    pub(crate) on_moment: Option<&'a Bound<'py, PyAny>>,
    pub(crate) has_python_envs: bool,
}

pub(crate) fn learn(
    py: Python,
    shared: &Shared<Agent>,
    steps: u64,
    hooks: Hooks,
) -> PyResult<StopReason> {
    let _working = Working::new();
    let (mut learning, mut progress, steps_python) = {
        let agent = &mut *shared.hold(py)?;
        shared.has_actors.store(agent.has_actors(), SeqCst);
        // Actors need the interpreter for themselves.
        let steps_python = hooks.has_python_envs && !agent.has_actors();
        (agent.begin(steps).map_err(raised)?, agent.progress(), steps_python)
    };
    learning.events = hooks.on_event.is_some();
    if steps_python {
        learning.tick = SLICE;
    }
    let meter = Meter::new(progress.steps, progress.steps + steps);
    let draw = |progress: Progress| match hooks.on_progress {
        Some(draw) => draw.call1((meter.fraction(progress), meter.describe(progress))).map(drop),
        None => Ok(()),
    };
    let (mut drawn, mut keeps_interpreter) = (Instant::now(), false);
    let mut turns = || loop {
        let turn = {
            let agent = &mut *shared.hold(py).map_err(wrapped)?;
            let mut advance = || agent.advance(&mut learning, &mut check_signals);
            let turn = if keeps_interpreter { advance() } else { py.detach(advance) }?;
            let before = std::mem::replace(&mut progress, agent.progress());
            let ours = |at: Progress| at.train_seconds - at.env_seconds;
            let limit = NOT_WORTH_A_RELEASE * (progress.steps - before.steps) as f64;
            keeps_interpreter = steps_python && ours(progress) - ours(before) < limit;
            turn
        };
        match (turn, hooks.on_event) {
            (Turn::Done(reason), _) => return Ok(reason),
            (Turn::Event(event), Some(callback)) => {
                let kind = match event.kind {
                    EventKind::Episode => "episode",
                    EventKind::Update => "update",
                    EventKind::Evaluation => "evaluation",
                    _ => "metrics",
                };
                let answer = callback.call1((kind, event.steps, event.env, event.metrics));
                if !answer.and_then(|answer| answer.is_truthy()).map_err(wrapped)? {
                    return Ok(StopReason::Callback);
                }
            }
            _ => {}
        }
        exit::check(py).map_err(wrapped)?;
        if drawn.elapsed() >= REDRAW {
            drawn = Instant::now();
            draw(progress).map_err(wrapped)?;
            hooks.on_moment.map(|hook| hook.call0()).transpose().map_err(wrapped)?;
        }
    };
    let outcome = turns();
    let reason = {
        let agent = &mut *shared.hold(py)?;
        let outcome = py.detach(|| agent.finish(outcome));
        shared.has_actors.store(false, SeqCst);
        outcome.map_err(raised)?
    };
    draw(progress).map(|()| reason)
}
