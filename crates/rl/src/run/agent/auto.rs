//! Looking at the environments for `auto`.

use kestrel_env::Layout;

use crate::algo::Run;
use crate::run::envs::{EnvSpec, Envs, Factory, Purpose};
use crate::settings::{Settings, Task};
use crate::{Error, Result};

impl Settings {
    /// An algorithm and its settings for `envs`, from their spaces, their time limit and the budget of `steps`.
    ///
    /// `change` sets whatever is to override the choice. It is called twice, since some settings say how
    /// the environments are made.
    pub fn auto(envs: &mut Envs, change: impl Fn(&mut Self) -> Result<()>) -> Result<Self> {
        let mut early = Self::of_run_alone();
        change(&mut early)?;
        let run = early.run()?;
        let (layout, time_limit) = match &mut envs.0 {
            EnvSpec::Spaces(spaces) => (Layout::new(spaces.clone())?, None),
            EnvSpec::Factory(factory) => inspect(&mut **factory, &run)?,
            EnvSpec::Name(name) => inspect(&mut *Envs::from(name.as_str()).into_factory()?, &run)?,
        };
        let mut settings = Self::for_task(Task::new(&layout, time_limit, &run))?;
        let algorithm = settings.algorithm();
        change(&mut settings).map_err(|error| match error {
            Error::Invalid(cause) => Error::Invalid(format!("auto chose {algorithm}: {cause}")),
            other => other,
        })?;
        settings.follow_auto()?;
        Ok(settings)
    }
}

/// The spaces and the time limit of one environment, which is closed again.
fn inspect(factory: &mut dyn Factory, run: &Run) -> Result<(Layout, Option<u64>)> {
    let envs = factory.make(
        Purpose::Evaluation,
        &Run { workers: Some(run.worker_count().min(1)), ..run.clone() },
    )?;
    Ok((envs.layout().clone(), factory.time_limit(run)))
}
