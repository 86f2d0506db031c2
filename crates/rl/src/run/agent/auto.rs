//! Looking at the environments for `auto`.

use kestrel_env::Layout;

use crate::algo::Run;
use crate::run::dataset::Dataset;
use crate::run::envs::{EnvSpec, Envs, Factory, Purpose};
use crate::settings::{Given, Settings, Task};
use crate::{Error, Result};

impl Settings {
    /// An algorithm and its settings for `envs`, from their spaces, their time limit, their data and the budget of `steps`.
    ///
    /// `change` sets whatever is to override the choice. It is called twice, since some settings say how
    /// the environments are made.
    pub fn auto(envs: &mut Envs, change: impl Fn(&mut Self) -> Result<()>) -> Result<Self> {
        let mut early = Self::of_run_alone();
        change(&mut early)?;
        let run = early.run()?;
        let (layout, given) = match (envs.spaces_alone()?, &mut envs.spec) {
            (Some(spaces), _) => (Layout::new(spaces)?, Given::default()),
            (_, EnvSpec::Factory(factory)) => {
                // Or else their absence would be the first error.
                let mut unused = factory.unused().into_iter().filter(|own| own.0 == "env_kwargs");
                unused.try_for_each(|(key, why)| early.refuse_unused(key, why))?;
                inspect(&mut **factory, &run)?
            }
            _ => inspect(&mut *Envs::from(envs.name().unwrap_or_default()).into_factory()?, &run)?,
        };
        let log_has_rewards = envs.data.as_ref().map(Dataset::has_rewards);
        let mut settings =
            Self::for_task(Task::new(&layout, Given { log_has_rewards, ..given }, &run))?;
        let algorithm = settings.algorithm();
        change(&mut settings).and_then(|()| settings.refuse_rollout_length()).map_err(|error| {
            match error {
                Error::Invalid(cause) => Error::Invalid(format!("auto chose {algorithm}: {cause}")),
                other => other,
            }
        })?;
        settings.follow_auto()?;
        Ok(settings)
    }
}

/// What there is to know of one environment, which is closed again.
fn inspect(factory: &mut dyn Factory, run: &Run) -> Result<(Layout, Given)> {
    let envs = factory.make(
        Purpose::Evaluation,
        &Run { workers: Some(run.worker_count().min(1)), ..run.clone() },
    )?;
    let has_goal_rule = match envs.layout().goals().map(|_| factory.goal_rule(run)) {
        None | Some(Err(Error::Invalid(_))) => false,
        Some(rule) => rule.map(|_| true)?,
    };
    let given = Given { time_limit: factory.time_limit(run), has_goal_rule, log_has_rewards: None };
    Ok((envs.layout().clone(), given))
}
