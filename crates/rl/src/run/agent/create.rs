//! A new agent, with random weights or with those of a file.

use std::path::Path;

use kestrel_env::Layout;

use super::advice;
use super::parts::Agent;
use crate::algo::Data;
use crate::run::algorithm::{
    actor_count, check_has_run, configured, continue_exploration, limit_replay,
};
use crate::run::envs::{EnvSpec, Envs, Purpose, actor_share, check_spaces, fit_settings};
use crate::run::resources::memory;
use crate::settings::Settings;
use crate::{Policy, Result, error::invalid};

impl Agent {
    /// A new agent, from a typed config such as [`crate::Ppo`] or from [`Settings`].
    pub fn new(config: impl Into<Settings>, envs: impl Into<Envs>) -> Result<Self> {
        let (mut settings, envs) = (config.into(), envs.into());
        check_has_run(&settings)?;
        if envs.is_atari() {
            settings.follow_atari_reference()?;
        }
        Self::start(settings, envs)
    }

    /// A new agent that starts from the weights and normalisers of a policy file, checkpoint or
    /// run directory. The file decides the networks' shape, and exploration goes on as it was,
    /// without a random warm-up.
    pub fn from_weights(
        path: impl AsRef<Path>,
        config: impl Into<Settings>,
        envs: impl Into<Envs>,
    ) -> Result<Self> {
        let (mut policy, mut settings) = (Policy::load(path)?, config.into());
        if settings.algorithm() != policy.algorithm() {
            let (theirs, ours) = (policy.algorithm(), settings.algorithm());
            return Err(invalid!("the weights are from {theirs}, not {ours}; use {theirs}"));
        }
        check_has_run(&settings)?;
        let envs = envs.into();
        if envs.is_atari() {
            settings.follow_atari_reference()?;
        }
        for key in &settings.fixed_by_weights() {
            let Some(stored) = policy.about.settings.get(key) else { continue };
            if settings.is_chosen(key) && settings.get(key) != Some(stored) {
                let stored = settings.setting(key)?.to_toml(stored);
                return Err(invalid!("{key} is {stored} for these weights; leave it out"));
            }
            settings.inherit(key, stored)?;
        }
        continue_exploration(&mut settings, &policy.about)?;
        let is_same_env = envs.name().is_some() && envs.name() == policy.env_name();
        let stored = |key| policy.about.settings.get(key).filter(|_| is_same_env);
        if let Some(kwargs) = stored("env_kwargs").filter(|_| !settings.is_chosen("env_kwargs")) {
            settings.set("env_kwargs", kwargs.clone())?;
        }
        let key = "atari_preprocessing";
        if let Some(preprocesses) = stored(key).filter(|_| !settings.is_chosen(key)) {
            settings.inherit(key, preprocesses)?;
        }
        let mut agent = Self::start(settings, envs)?;
        check_spaces(policy.spaces(), agent.training.policy.spaces())?;
        agent.training.set_pretrained(&policy.parameters())?;
        Ok(agent)
    }

    fn start(mut settings: Settings, envs: Envs) -> Result<Self> {
        settings.follow_reward_units()?;
        let (factory, envs, layout) = match envs {
            Envs(EnvSpec::Spaces(spaces)) => {
                fit_settings(&mut settings, None)?;
                (None, None, Layout::new(spaces)?)
            }
            envs => {
                let mut factory = envs.into_factory()?;
                factory.probe(&settings.run()?)?;
                fit_settings(&mut settings, Some(&mut factory))?;
                let first = actor_share(&settings.run()?, 0, actor_count(&*configured(&settings)?));
                let envs = factory.make(Purpose::Training, &first)?;
                let layout = envs.layout().clone();
                (Some(factory), Some(envs), layout)
            }
        };
        settings.follow_auto()?;
        let warning = fit_replay_to_memory(&mut settings, &layout)?;
        let mut agent = Self::assemble(settings, layout, factory, envs)?;
        advice::about_images(&mut agent.training);
        agent.training.warnings.extend(warning);
        agent.collector.start_workers(&mut agent.training)?;
        Ok(agent)
    }
}

/// Lowers a `buffer_size` that the user has not chosen, if it is too large, and returns a warning of that.
fn fit_replay_to_memory(settings: &mut Settings, layout: &Layout) -> Result<Option<String>> {
    let (trainer, encoder) = settings.trainer(layout)?;
    let Data::Replay(replay) = trainer.data() else { return Ok(None) };
    let smaller = memory::smaller_buffer(replay.buffer_size as u64, layout, &encoder);
    let smaller = smaller.filter(|&size| limit_replay(settings, replay, size));
    Ok(smaller.map(|size| format!("buffer_size is cut to {size}, to fit in memory")))
}
