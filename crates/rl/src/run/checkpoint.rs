//! Saving and loading the whole training state.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use kestrel_env::{Layout, Snapshot};

use super::adapting::adapt;
use super::agent::Driver;
use super::best::BEST;
use super::envs::{Source, check_spaces};
use super::recorder::{CONFIG, METRICS};
use super::records::config::Config;
use super::{Agent, Envs, builtin, memory};
use crate::algo::Algorithm;
use crate::policy::{About, CHECKPOINT, LATEST};
use crate::settings::{Fixed, Settings, unused};
use crate::state::{State, Visitor};
use crate::tensor_file::{self, Format, TensorFile};
use crate::{Error, Result, error::invalid, migration};

/// How far the estimate of small networks may lie above what their file holds.
const SPARE_WEIGHTS: f64 = 1e6;
const NO_PRESET: &str = "none";

/// Where an agent was loaded from.
pub(super) struct Origin {
    /// The file, and when it was written.
    file: (PathBuf, SystemTime),
    /// What the agent's clock said.
    pub(super) time: u64,
    /// What the run's `config.toml` held, as far as the agent has taken it in.
    pub(super) config: Config,
}

impl Origin {
    fn stamp(path: &Path) -> Option<(PathBuf, SystemTime)> {
        Some((path.canonicalize().ok()?, path.metadata().ok()?.modified().ok()?))
    }

    /// Whether `path` is that file, as it was.
    pub(super) fn is(&self, path: &Path) -> bool {
        Self::stamp(path).is_some_and(|other| other == self.file)
    }
}

/// An agent's state, with what is only read back under conditions.
struct Saved<'a> {
    agent: &'a mut Agent,
    settings: serde_json::Map<String, serde_json::Value>,
    snapshots: Option<Vec<Snapshot>>,
    /// Named texts. They are read apart from the rest, since a file may lack them.
    notes: Vec<(&'static str, String)>,
}

impl State for Saved<'_> {
    fn visit(&mut self, visitor: &mut Visitor) {
        visitor.value("settings", &mut self.settings);
        self.notes.iter_mut().for_each(|(name, text)| visitor.value(name, text));
        visitor.value("ledger", &mut self.agent.ledger);
        visitor.value("snapshots", &mut self.snapshots);
        visitor.part("upcoming", &mut self.agent.step.upcoming);
        visitor.column("upcoming.first", &mut self.agent.step.upcoming_first);
        visitor.part("offered", &mut self.agent.offered);
        visitor.part("history", &mut self.agent.history);
        self.agent.core.visit(visitor);
    }
}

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
        let file = migration::open(path, CHECKPOINT)?;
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
        let (trainer, _) = stored.trainer(&layout).map_err(|error| file.error(error))?;
        let unused = unused(&stored.run()?, &*trainer, &layout);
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
                let remedy = "Undo the edit, or delete the file to go on as the run was";
                Error::unreadable(&path, format!("{cause}\n{remedy}"))
            })?;
        }
        Ok(own)
    }

    fn take_edits(&mut self, path: &Path, stored_preset: Option<String>) -> Result<()> {
        let Some(edited) = self.config.under(path)? else { return Ok(()) };
        let preset = edited.remarks.preset.as_deref().unwrap_or(NO_PRESET);
        if let Some(stored) = stored_preset.filter(|stored| stored != preset) {
            return Err(invalid!("the preset was {stored}, and applies only to a new run"));
        }
        self.settings.restore_preset(edited.remarks.preset.clone().filter(|_| preset != NO_PRESET));
        self.edits = edited.changes(&self.config);
        for key in &self.edits {
            self.settings.set(key, edited.settings.values[key].clone())?;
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

    /// The settings that it will go on with. Those that shape its state cannot change.
    pub fn settings(&mut self) -> &mut Settings {
        &mut self.settings
    }

    /// Refuses settings that its state cannot go on with.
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
            Some(Envs(Source::Spaces(spaces))) => {
                check_spaces(&about.spaces, &spaces).map(|()| None)
            }
            envs => envs.map(Envs::into_factory).transpose(),
        }?;
        let name = factory.as_ref().map_or(own_name, |factory| factory.name());
        let name = name.map(str::to_owned);
        if name != about.env && !settings.is_chosen("env_kwargs") {
            settings.resolve("env_kwargs", serde_json::Map::new());
        }
        adapt(&mut settings, factory.as_mut())?;
        let is_same = |key| settings.get(key) == stored.get(key);
        let is_same_env = name == about.env && is_same("env_kwargs");
        let is_own = is_same_env && name.is_some();
        let is_same_step = is_same("n_envs") && is_same("log_info");

        let layout = Layout::new(about.spaces).map_err(|error| file.error(error))?;
        let (_, encoder) = stored.trainer(&layout).map_err(|error| file.error(error))?;
        let misfit =
            || file.error("the file is damaged (its parts do not fit each other); use a backup");
        if memory::weights(&stored, &layout, &encoder) > file.data_len() as f64 + SPARE_WEIGHTS {
            return Err(misfit());
        }
        let mut agent = Agent::assemble(settings.clone(), layout, factory)?;
        let (blank, built) = (agent.step.clone(), agent.core.policy.about.clone());
        let mut saved = Saved {
            agent: &mut agent,
            settings: Default::default(),
            snapshots: None,
            notes: Vec::new(),
        };
        file.restore(&mut saved)?;
        let snapshots = saved.snapshots;
        let snapshots =
            snapshots.filter(|_| is_same_env && is_same_step && agent.cluster().is_none());
        let (policy, rows) =
            (&agent.core.policy, [agent.step.upcoming.rows(), agent.step.upcoming_first.len()]);
        let is_sound = agent.core.is_sound()
            && agent.history.is_sound()
            && agent.offered.is_sound(&policy.layout)
            && policy.about.has_networks_of(&built)
            && (!is_same_step || rows == [blank.rows(); 2]);
        if !is_sound {
            return Err(misfit());
        }
        agent.core.policy.about.env = name;
        agent.core.settings = stored;
        agent.core.check_rollout_shape(&settings)?;
        agent.core.configure(settings)?;
        let time = agent.core.books.clock.time();
        agent.origin = Origin::stamp(file.path()).map(|file| Origin { file, time, config });

        // Its own environment is made only when needed, so that predicting needs none.
        if agent.factory.is_some() && (!is_own || snapshots.is_some()) {
            agent.make_envs()?;
        }
        match (agent.ledger.driver, &mut agent.envs, snapshots) {
            (Driver::Agent, Some(envs), Some(snapshots)) => {
                envs.restore(&snapshots).map_err(|error| file.error(error))?
            }
            (Driver::Caller, ..) if is_same_step => {}
            (driver, ..) => {
                agent.restarts = driver == Driver::Agent;
                (agent.ledger.driver, agent.step) = (Driver::Nobody, blank);
            }
        }
        agent.hire_workers()?;
        Ok(agent)
    }
}

impl Agent {
    /// Reads what [`Agent::save`] wrote, or a run directory. See [`Checkpoint`] to give it
    /// environments or change its settings.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Checkpoint::open(path)?.load(None)
    }

    /// Writes the whole training state to one file, or into `path` if that is a directory.
    pub fn save(&mut self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        if path.is_dir() {
            self.save_checkpoint(&path.join(CHECKPOINT))?;
            return self.core.policy.save(path.join(LATEST));
        }
        self.save_checkpoint(path)
    }

    fn save_checkpoint(&mut self, path: &Path) -> Result<()> {
        self.spare_other_runs(path)?;
        self.core.fetch_from_gpu()?;
        // Were it older than the checkpoint after a crash, it would look edited.
        if path.ends_with(CHECKPOINT) && path.with_file_name(CONFIG).exists() {
            self.write_config()?;
        }
        let snapshots = self.envs.as_ref().and_then(|envs| envs.snapshot());
        let settings = self.core.settings.values.clone();
        let preset = self.core.settings.preset().unwrap_or(NO_PRESET).into();
        let notes = vec![("preset", preset), ("config", self.config()?.bare_toml())];
        let mut saved = Saved { agent: self, settings, snapshots, notes };
        tensor_file::write(path, Format::Checkpoint, &mut saved)
    }

    /// Writes only what is needed to act, for [`crate::Policy::load`].
    pub fn save_policy(&mut self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        self.spare_other_runs(path).and_then(|()| self.core.policy.save(path))
    }

    fn spare_other_runs(&self, path: &Path) -> Result<()> {
        let dir = std::path::absolute(path.with_file_name(".")).unwrap_or_default();
        let own = self.recorder.as_ref().map(|recorder| recorder.dir.canonicalize().ok());
        let is_run_file =
            [CHECKPOINT, LATEST, BEST, CONFIG].iter().any(|file| path.ends_with(file));
        let is_run = dir.join(CONFIG).exists() && dir.join(METRICS).exists();
        if is_run_file && is_run && own != Some(dir.canonicalize().ok()) {
            return Err(invalid!(
                "{} belongs to a run that this agent is not recording; save to another file",
                path.display()
            ));
        }
        Ok(())
    }
}
