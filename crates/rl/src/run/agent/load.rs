//! An agent from a checkpoint.

use std::path::Path;

use kestrel_env::Layout;

use super::parts::Agent;
use crate::algo::Algorithm;
use crate::policy::{About, CHECKPOINT};
use crate::run::envs::{
    EnvSpec, Envs, builtin, check_same_variant, check_spaces, fit_settings, is_same_env,
};
use crate::run::record::file_names::{CONFIG, METRICS, PREVIOUS};
use crate::run::record::{Config, NO_PRESET};
use crate::run::resources::memory;
use crate::settings::{Fixed, Settings};
use crate::tensor_file::{Format, TensorFile};
use crate::{Error, Result, error::invalid, migration};

/// How far the estimate of small networks may lie above what their file holds.
const SPARE_WEIGHTS: f64 = 1e6;

/// A saved agent, whose settings and environments can be chosen before it is loaded.
pub struct Checkpoint {
    file: TensorFile,
    about: About,
    stored: Settings,
    settings: Settings,
    config: Config,
    /// The settings that were edited in the run's `config.toml`.
    edits: Vec<String>,
}

impl Checkpoint {
    /// Opens a saved agent or a run directory. Edits of a run's `config.toml` apply to its settings.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::read(path.as_ref(), Settings::new)
    }

    /// The same, for an algorithm that is not built in.
    pub fn open_as<A: Algorithm>(path: impl AsRef<Path>) -> Result<Self> {
        Self::read(path.as_ref(), |name| match name == A::NAME {
            true => Ok(A::default().into()),
            false => Err(invalid!("it was trained with {name}, not {}", A::NAME)),
        })
    }

    fn read(path: &Path, defaults: impl Fn(&str) -> Result<Settings>) -> Result<Self> {
        let file = migration::open(path, CHECKPOINT).map_err(|error| with_previous(error, path))?;
        if file.format() == Format::Policy {
            return Err(file.error(
                "this is a policy, without the rest of training; load it as a Policy, keep only \
                 its weights, or name its run directory",
            ));
        }
        let about: About = file.value("policy")?;
        let mut stored = defaults(&about.algo).map_err(|error| file.error(error))?;
        stored.restore(&file.value("settings")?).map_err(|error| file.error(error))?;
        let preset: Option<String> = file.value("preset")?;
        stored.restore_preset(preset.clone().filter(|name| name != NO_PRESET));

        let layout = Layout::new(about.spaces.clone()).map_err(|error| file.error(error))?;
        let unused = stored.fit(&layout).map_err(|error| file.error(error))?.unused;
        let config = Config::of(&stored, &unused, about.env.as_deref())?;
        let mut own =
            Self { file, about, settings: stored.clone(), stored, config, edits: Vec::new() };
        if path.join(METRICS).exists() {
            let path = path.join(CONFIG);
            own.take_edits(&path, preset).map_err(|error| {
                let cause = match error {
                    Error::Unreadable { cause, .. } => cause,
                    other => other.to_string(),
                };
                let remedy = "Undo the edit, or delete the file to continue as the run was";
                Error::unreadable(&path, format!("{cause}\n{remedy}"))
            })?;
        }
        Ok(own)
    }

    fn take_edits(&mut self, path: &Path, stored_preset: Option<String>) -> Result<()> {
        let Some(edited) = self.config.with_edits(path)? else { return Ok(()) };
        let preset = edited.remarks.preset.as_deref().unwrap_or(NO_PRESET);
        if let Some(stored) = stored_preset.filter(|stored| stored != preset) {
            return Err(invalid!("the preset was {stored}, and applies only to a new run"));
        }
        self.settings.restore_preset(edited.remarks.preset.clone().filter(|_| preset != NO_PRESET));
        for (key, value) in edited.changes(&self.config) {
            self.settings.set(key, value.clone())?;
            self.edits.push(key.to_owned());
        }
        self.config = edited;
        self.check_changes()
    }

    /// The settings that were edited in the run's `config.toml`.
    #[doc(hidden)]
    pub fn edits(&self) -> &[String] {
        &self.edits
    }

    /// About how many bytes the agent will take, with its settings as they stand.
    #[doc(hidden)]
    pub fn memory_estimate(&self) -> Result<f64> {
        memory::estimate(&self.settings, &Layout::new(self.about.spaces.clone())?)
    }

    /// The name of the environment that it was trained on, if that had one.
    pub fn env_name(&self) -> Option<&str> {
        self.config.remarks.env.as_deref()
    }

    /// The environment steps that it has had.
    pub fn steps(&self) -> u64 {
        self.about.steps
    }

    /// The settings that it will continue with. Those that shape its state cannot change.
    pub fn settings(&mut self) -> &mut Settings {
        &mut self.settings
    }

    /// Refuses settings that its state cannot continue with.
    #[doc(hidden)]
    pub fn check_changes(&self) -> Result<()> {
        if self.settings.algorithm() != self.about.algo {
            return Err(invalid!("this was trained with {}; keep its settings", self.about.algo));
        }
        self.settings.refuse_changes(&self.stored, Fixed::Always)
    }

    /// The agent, with these environments, or else its own if that is built in.
    pub fn load(self, envs: Option<Envs>) -> Result<Agent> {
        let edits = self.edits.clone();
        self.restore(envs).map_err(|error| match error {
            Error::Invalid(cause) if edits.iter().any(|key| cause.contains(key)) => {
                invalid!("{cause} (edited in the run's {CONFIG}: {})", edits.join(", "))
            }
            other => other,
        })
    }

    fn restore(self, envs: Option<Envs>) -> Result<Agent> {
        self.check_changes()?;
        let Self { file, about, stored, mut settings, config, .. } = self;
        let own_name = config.remarks.env.as_deref();
        let own = || own_name.filter(|name| builtin(name).is_some()).map(Envs::from);
        let mut factory = match envs.or_else(own) {
            Some(Envs { data: Some(_), .. }) => Err(invalid!(
                "a checkpoint holds its own data; keep only its weights to give it other data"
            )),
            Some(Envs { spec: EnvSpec::Spaces(spaces), .. }) => {
                check_spaces(&about.spaces, &spaces).map(|()| None)
            }
            envs => envs.map(Envs::into_factory).transpose(),
        }?;
        let name = factory.as_ref().map_or(own_name, |factory| factory.name());
        let name = name.map(str::to_owned);
        // A name alone does not bring back the arguments and wrappers that an object had.
        let is_bare_name = name.is_some()
            && about.env.is_none()
            && !settings.is_chosen("env_kwargs")
            && !settings.is_chosen("wrappers");
        let label: Option<String> = file.value("env_label")?;
        if !is_same_env(name.as_deref(), about.env.as_deref()) && !settings.is_chosen("env_kwargs")
        {
            settings.resolve("env_kwargs", serde_json::Map::new());
        }
        if name.is_none() && !settings.is_chosen("wrappers") {
            settings.resolve("wrappers", Vec::<String>::new());
        }
        fit_settings(&mut settings, factory.as_mut())?;
        let is_same = |key| settings.get(key) == stored.get(key);
        let is_unchanged = name == about.env && is_same("env_kwargs") && is_same("wrappers");
        let is_own = is_unchanged && name.is_some();
        let keeps_step = is_same("n_envs") && is_same("log_info");

        let layout = Layout::new(about.spaces).map_err(|error| file.error(error))?;
        let fit = stored.fit(&layout).map_err(|error| file.error(error))?;
        let damaged =
            || file.error("the file is damaged (its parts do not fit each other); use a backup");
        if memory::weights(&fit) > file.data_len() as f64 + SPARE_WEIGHTS {
            return Err(damaged());
        }
        let mut agent = Agent::assemble(settings.clone(), layout, factory, None)?;
        agent.collector.envs.stored_label.clone_from(&label);
        let built = agent.training.policy.about.clone();
        let snapshots = agent.record(|recorder, parts| recorder.restore(&file, config, parts))?;
        let Agent { training, collector, recorder, .. } = &mut agent;
        let is_valid = training.is_valid()
            && training.policy.about.has_networks_of(&built)
            && collector.is_valid(training, keeps_step)
            && recorder.is_valid();
        if !is_valid {
            return Err(damaged());
        }
        training.policy.about.env = name;
        training.check_minibatches(&stored, &settings)?;
        training.configure(settings)?;

        let snapshots =
            snapshots.filter(|_| is_unchanged && keeps_step && collector.envs.cluster().is_none());
        // Its own environment is made only when needed, so that predicting needs none.
        let steps_envs =
            collector.envs.factory.is_some() && !training.trainer().data().is_offline();
        if steps_envs && (!is_own || snapshots.is_some()) {
            collector.open_envs(training)?;
        }
        if let Some(label) = label.filter(|_| is_bare_name && collector.envs.factory.is_some()) {
            if !steps_envs {
                collector.envs.open_eval_envs(&training.run, &training.policy)?;
            }
            collector.envs.label().map_or(Ok(()), |made| check_same_variant(&label, &made))?;
        }
        let resumed = collector.resume_episodes(snapshots, keeps_step, training);
        resumed.map_err(|error| file.error(error))?;
        collector.start_workers(training)?;
        Ok(agent)
    }
}

/// Adds to an `error` of the checkpoint at `path` that its run has one before it, if it does.
fn with_previous(error: Error, path: &Path) -> Error {
    let dir = if path.ends_with(CHECKPOINT) { path.with_file_name("") } else { path.into() };
    let previous = dir.join(PREVIOUS);
    match error {
        Error::Unreadable { path, cause, .. } if previous.is_file() => Error::unreadable(
            &path,
            format!(
                "{cause}\nThe checkpoint before it is {}; resume or load that file",
                previous.display()
            ),
        ),
        other => other,
    }
}

impl Agent {
    /// Reads what [`Agent::save`] wrote, or a run directory. See [`Checkpoint`] to give it
    /// environments or change its settings.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Checkpoint::open(path)?.load(None)
    }
}
