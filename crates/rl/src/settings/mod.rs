//! One flat set of keys for TOML, `--set` and Python, derived from each algorithm's config.

mod atari;
mod auto;
mod auto_rules;
mod coerce;
mod critic_only;
mod encoders;
mod file;
mod fitting;
mod layers;
mod lenient;
mod names;
mod paths;
mod presets;
mod schedules;
mod schema;

use std::sync::Arc;

pub use atari::is_atari;
pub use auto_rules::AUTO;
pub(crate) use auto_rules::{Given, Task};
pub use coerce::parse_count;
pub use file::read_toml;
pub(crate) use fitting::{Fit, Fitted, unused};
pub use names::{nearest, same_name};
pub use presets::Preset;
pub(crate) use schema::Fixed;
pub use schema::{Setting, ValueKind};
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::algo::{Algorithm, Entry, REGISTRY, Run, Trainer};
use crate::{Error, Result, error::invalid};

/// An algorithm and a value for each of its settings, for when they are known only by name.
///
/// Later layers win: the defaults, a preset, a file, single keys. A typed config such as
/// [`crate::Ppo`] converts into one.
#[derive(Clone, Debug)]
pub struct Settings {
    pub(crate) entry: Entry,
    described: Arc<[Setting]>,
    pub(crate) values: Map<String, Value>,
    /// The values after the defaults and the preset, which are nobody's explicit wish.
    base: Map<String, Value>,
    /// The keys that were set by name.
    given: Vec<String>,
    preset: Option<String>,
    /// What `auto` has chosen them for.
    task: Option<Task>,
    /// Whether they stand in for those of an algorithm that is yet to be chosen, and so pass over its own keys.
    is_run_alone: bool,
    /// The contents of files of pretrained weights that were never written, by their names.
    #[doc(hidden)]
    pub held_weights: Vec<(String, Arc<[u8]>)>,
}

impl<A: Algorithm> From<A> for Settings {
    fn from(config: A) -> Self {
        let mut settings = Self::defaults(Entry::of::<A>());
        // By way of TOML, because JSON would turn a NaN into "none" before it could be refused.
        let exact = toml::Table::try_from(&config).unwrap_or_default();
        if let Ok(Value::Object(values)) = serde_json::to_value(&config) {
            settings.values = values;
        }
        for (key, value) in exact {
            if let toml::Value::Float(x) = value
                && !x.is_finite()
            {
                settings.values[&key] = x.to_string().into();
            }
        }
        settings
    }
}

impl Settings {
    /// The defaults of a built-in algorithm.
    pub fn new(algorithm: &str) -> Result<Self> {
        let names = || REGISTRY.iter().map(|entry| entry.name);
        match REGISTRY.iter().find(|entry| same_name(entry.name, algorithm)) {
            Some(entry) => Ok(Self::defaults(*entry)),
            None if same_name(algorithm, AUTO) => {
                Err(invalid!("auto chooses by the environment; name one too"))
            }
            None => Err(invalid!(
                "there is no algorithm {algorithm:?}; {}",
                nearest(algorithm, names().chain([AUTO]))
            )),
        }
    }

    pub(crate) fn defaults(entry: Entry) -> Self {
        let values = entry.defaults();
        let described = schema::describe(&(entry.schema)(), &values).into();
        let (given, preset, task, is_run_alone, held_weights) = Default::default();
        Self {
            entry,
            described,
            base: values.clone(),
            values,
            given,
            preset,
            task,
            is_run_alone,
            held_weights,
        }
    }

    /// For checking the keys of [`Run`], where there is no algorithm.
    #[doc(hidden)]
    pub fn of_run() -> Self {
        crate::Ppo::default().into()
    }

    /// The same, but it passes over every other key.
    pub(crate) fn of_run_alone() -> Self {
        let mut settings = Self { is_run_alone: true, ..Self::of_run() };
        settings.resolve("n_envs", Run::default().n_envs);
        settings
    }

    /// The algorithm's name.
    pub fn algorithm(&self) -> &'static str {
        self.entry.name
    }

    /// Sets one key. Text is read as the key's type, so `"100k"`, `"64,64"` and `"none"` all work,
    /// `env_kwargs.NAME` sets one keyword argument, `encoders.NAME` the layers of one part, and `schedules.NAME` one schedule.
    pub fn set(&mut self, key: &str, value: impl Into<Value>) -> Result<&mut Self> {
        let mut value = value.into();
        let key = match key.split_once('.') {
            Some((table, name))
                if ["env_kwargs", "encoders", "schedules"]
                    .iter()
                    .any(|own| same_name(table, own)) =>
            {
                let mut all = self.values[&self.setting(table)?.name]
                    .as_object()
                    .cloned()
                    .unwrap_or_default();
                all.insert(name.into(), value.as_str().map(coerce::guess).unwrap_or(value));
                value = all.into();
                table
            }
            _ => key,
        };
        if self.is_run_alone && !Run::keys().iter().any(|own| same_name(own, key)) {
            return Ok(self);
        }
        let (key, value) = self.checked(key, &value)?;
        self.values[&key] = value;
        self.given.push(key);
        Ok(self)
    }

    /// The value of a key. `none` and `auto` are null.
    pub fn get(&self, key: &str) -> Option<&Value> {
        self.values.get(key)
    }

    /// Every setting, with its description.
    #[doc(hidden)]
    pub fn described(&self) -> &[Setting] {
        &self.described
    }

    /// The settings that every algorithm has.
    pub fn run(&self) -> Result<Run> {
        self.check_values()?;
        let run = Run::deserialize(&self.values);
        let run = run.map_err(|error| invalid!("{}: {error}", self.algorithm()))?;
        // Updates that overlap the environments take the cores that automatic workers would.
        let overlaps = self.get("overlap").is_some_and(|own| own == true);
        Ok(Run { workers: run.workers.or(overlaps.then_some(0)), ..run })
    }

    /// What somebody asked for, which over the same preset gives these settings again.
    #[doc(hidden)]
    pub fn chosen(&self) -> Map<String, Value> {
        self.values.clone().into_iter().filter(|(key, _)| self.is_chosen(key)).collect()
    }

    /// The setting that `key` names, in any of its spellings.
    #[doc(hidden)]
    pub fn setting(&self, key: &str) -> Result<&Setting> {
        let setting = self.described.iter().find(|setting| same_name(&setting.name, key));
        setting.ok_or_else(|| self.unknown_setting(key))
    }

    fn unknown_setting(&self, key: &str) -> Error {
        names::unknown_setting(self.algorithm(), key, self.values.keys().map(String::as_str))
    }

    /// The numbers and lists that trained weights depend on and that somebody has asked for.
    pub(crate) fn chosen_sizes(&self) -> impl Iterator<Item = &str> {
        let is_size = |own: &&Setting| {
            own.fixed == Fixed::ByWeights
                && matches!(own.kind, ValueKind::Count | ValueKind::List(_))
        };
        let sizes = self.described.iter().filter(is_size).map(|own| own.name.as_str());
        sizes.filter(|key| self.is_chosen(key))
    }

    /// Whether somebody asked for this key's value, as opposed to a default or a preset.
    pub(crate) fn is_chosen(&self, key: &str) -> bool {
        self.given.iter().any(|given| given == key) || self.is_changed(key)
    }

    fn is_changed(&self, key: &str) -> bool {
        self.values.get(key) != self.base.get(key)
    }

    /// Takes stored values as the new base.
    pub(crate) fn restore(&mut self, stored: &Map<String, Value>) -> Result<()> {
        stored.iter().try_for_each(|(key, value)| self.set(key, value.clone()).map(drop))?;
        (self.base, self.given) = (self.values.clone(), Vec::new());
        Ok(())
    }

    /// The same, with the present values as the base that changes are told from.
    pub(crate) fn settled(&self) -> Self {
        let chosen = self.values.keys().filter(|key| self.is_chosen(key));
        Self { base: self.values.clone(), given: chosen.cloned().collect(), ..self.clone() }
    }

    /// Sets a key to a value that follows from others, and is nobody's wish.
    pub(crate) fn resolve(&mut self, key: &str, value: impl Into<Value>) {
        self.values[key] = value.into();
        self.base[key] = self.values[key].clone();
    }

    /// The same, for a value from a file.
    pub(crate) fn inherit(&mut self, key: &str, value: &Value) -> Result<()> {
        self.checked(key, value).map(|(key, value)| self.resolve(&key, value))
    }

    /// The same, for each of some keys.
    #[doc(hidden)]
    pub fn inherit_all(&mut self, values: &Map<String, Value>) -> Result<()> {
        values.iter().try_for_each(|(key, value)| self.inherit(key, value))
    }

    /// Turns `normalize_reward` off where it would undo a setting that is in the units of reward.
    #[doc(hidden)]
    pub fn follow_reward_units(&mut self) -> Result<()> {
        let is_scaled =
            self.values["reward_scale"] != 1.0 && self.values["reward_transform"] == "none";
        let described = self.described.clone();
        let mut in_units = described.iter().filter(|setting| setting.is_in_reward_units);
        let bound = in_units.find(|setting| self.values[&setting.name].is_number());
        let bound = bound.map(|setting| setting.name.as_str());
        match bound.or(is_scaled.then_some("reward_scale")) {
            Some(key)
                if self.values["normalize_reward"] == true
                    && self.is_chosen("normalize_reward") =>
            {
                Err(invalid!(
                    "{key} is in the units of reward, which normalize_reward changes; set \
                     normalize_reward to false, or leave {key} out"
                ))
            }
            Some(_) => {
                self.resolve("normalize_reward", false);
                Ok(())
            }
            None => Ok(()),
        }
    }

    /// The keys whose values trained weights depend on.
    pub(crate) fn fixed_by_weights(&self) -> Vec<String> {
        let fixed = self.described.iter().filter(|setting| setting.fixed == Fixed::ByWeights);
        fixed.map(|setting| setting.name.clone()).collect()
    }

    /// Refuses `key` if it has been changed, although it has no effect for this `reason`.
    pub(crate) fn refuse_unused(&self, key: &str, reason: &str) -> Result<()> {
        let is_default =
            |setting: &Setting| setting.name == key && Some(&setting.default) == self.get(key);
        if self.is_changed(key) && !self.described.iter().any(is_default) {
            return Err(invalid!("{key} would have no effect, because {reason}; leave it out"));
        }
        Ok(())
    }

    /// Refuses a change from `before` to a setting that is at least as fixed as `limit`.
    pub(crate) fn refuse_changes(&self, before: &Self, limit: Fixed) -> Result<()> {
        let changed = |s: &&Setting| s.fixed >= limit && self.get(&s.name) != before.get(&s.name);
        self.described.iter().find(changed).map_or(
            Ok(()),
            |setting @ Setting { name, fixed, .. }| {
                let remedy = match fixed {
                    Fixed::ByWeights => "start a new agent",
                    Fixed::Always => "start a new agent from this one's weights",
                    _ => "save the agent, and give it when loading",
                };
                Err(invalid!(
                    "{name} is {} and cannot change during a run; {remedy}",
                    setting.to_toml(&before.values[name])
                ))
            },
        )
    }

    pub(crate) fn configure(&self, trainer: &mut dyn Trainer) -> Result<()> {
        let config = Value::Object(self.values.clone());
        trainer.configure(&config).map_err(|error| invalid!("{}: {error}", self.algorithm()))
    }

    fn check_values(&self) -> Result<()> {
        if let Some(Setting { name, .. }) =
            self.described.iter().find(|own| own.fixed == Fixed::Invalid)
        {
            return Err(invalid!(
                "{name} has an unknown mark for \"fixed\"; use true, false, \"while running\" or \"by the weights\""
            ));
        }
        self.values.iter().try_for_each(|(key, value)| self.checked(key, value).map(drop))
    }

    /// The key as it is spelled here, and the value as its type.
    fn checked(&self, key: &str, value: &Value) -> Result<(String, Value)> {
        let setting = self.setting(key)?;
        Ok((setting.name.clone(), setting.coerce(value)?))
    }
}
