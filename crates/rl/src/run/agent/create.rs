//! A new agent, with random weights or with those of a file.

use std::path::Path;

use kestrel_env::{Layout, Spaces};

use super::parts::Agent;
use super::{advice, clone, evaluate, pretrained};
use crate::algo::Data;
use crate::run::algorithm::{
    actor_count, check_has_run, configured, continue_exploration, fit_to_game, inherit_fixed,
    limit_replay, refuse_clone_settings, widen_replay,
};
use crate::run::envs::{
    EnvSpec, Envs, Purpose, actor_share, check_spaces, fit_settings, is_same_env,
};
use crate::run::resources::memory;
use crate::run::train::Training;
use crate::settings::Settings;
use crate::{Policy, Result, error::invalid};

impl Agent {
    /// A new agent, from a typed config such as [`crate::Ppo`] or from [`Settings`].
    pub fn new(config: impl Into<Settings>, envs: impl Into<Envs>) -> Result<Self> {
        let (mut settings, envs) = (config.into(), envs.into());
        check_has_run(&settings)?;
        refuse_clone_settings(&settings)?;
        if envs.is_atari() {
            settings.follow_atari_reference()?;
        }
        let held = std::mem::take(&mut settings.held_weights);
        Self::start(settings, envs, None, |training| pretrained::load(training, &held))
    }

    /// A new agent that starts from the weights and normalizers of a policy file, checkpoint or
    /// run directory. The file decides the networks' shape, and exploration continues as it was,
    /// without a random warm-up. Of a policy that was trained on a log, another algorithm takes the actor.
    pub fn from_weights(
        path: impl AsRef<Path>,
        config: impl Into<Settings>,
        envs: impl Into<Envs>,
    ) -> Result<Self> {
        let (mut policy, mut settings) = (Policy::load(path)?, config.into());
        let takes_actor = settings.algorithm() != policy.algorithm();
        if takes_actor && !clone::is_clone(&policy) {
            let (theirs, ours) = (policy.algorithm(), settings.algorithm());
            return Err(invalid!("the weights are from {theirs}, not {ours}; use {theirs}"));
        }
        check_has_run(&settings)?;
        let envs = envs.into();
        if envs.is_atari() {
            settings.follow_atari_reference()?;
        }
        if takes_actor {
            clone::fit_to_clone(&mut settings, &policy)?;
        } else {
            refuse_clone_settings(&settings)?;
            for key in &settings.fixed_by_weights() {
                // A file that is older than a setting was trained as under its default.
                let default = settings.setting(key)?.default.clone();
                inherit_fixed(
                    &mut settings,
                    key,
                    policy.about.settings.get(key).unwrap_or(&default),
                )?;
            }
            continue_exploration(&mut settings, &policy.about)?;
        }
        let is_own = envs.name().is_some() && is_same_env(envs.name(), policy.env_name());
        let stored = |key| policy.about.settings.get(key).filter(|_| is_own);
        if let Some(kwargs) = stored("env_kwargs").filter(|_| !settings.is_chosen("env_kwargs")) {
            settings.set("env_kwargs", kwargs.clone())?;
        }
        if let Some(wrappers) = stored("wrappers").filter(|_| !settings.is_chosen("wrappers")) {
            settings.set("wrappers", wrappers.clone())?;
        }
        let key = "atari_preprocessing";
        if let Some(preprocesses) = stored(key).filter(|_| !settings.is_chosen(key)) {
            settings.inherit(key, preprocesses)?;
        }
        let spaces = policy.spaces().clone();
        Self::start(settings, envs, Some(spaces), |training| {
            check_spaces(
                &policy.spaces().without_max_lengths(),
                &training.policy.spaces().without_max_lengths(),
            )?;
            match takes_actor {
                true => clone::take_actor(training, &mut policy),
                false => training.set_pretrained(&policy.parameters()),
            }
        })
    }

    /// Any `known` spaces take the place of those from a data set, and `prepare` sets the weights before that is added.
    fn start(
        mut settings: Settings,
        mut envs: Envs,
        known: Option<Spaces>,
        prepare: impl FnOnce(&mut Training) -> Result<()>,
    ) -> Result<Self> {
        settings.follow_reward_units()?;
        let is_absent = matches!(envs.spec, EnvSpec::Absent);
        let known = known.filter(|_| is_absent);
        let (are_taken, spaces) = (is_absent && known.is_none(), known.or(envs.spaces_alone()?));
        let data = envs.data.take();
        let (factory, envs, layout) = match spaces {
            Some(spaces) => {
                fit_settings(&mut settings, None)?;
                (None, None, Layout::new(spaces)?)
            }
            None if settings.is_offline() => {
                let mut factory = envs.into_factory()?;
                fit_settings(&mut settings, Some(&mut factory))?;
                let layout = factory.make(Purpose::Evaluation, &settings.run()?)?.layout().clone();
                (Some(factory), None, layout)
            }
            None => {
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
        fit_to_game(&mut settings, &layout)?;
        if let (Data::Replay(replay), Some(data)) = (configured(&settings)?.data(), &data) {
            widen_replay(&mut settings, replay, data.steps());
        }
        let warning = fit_replay_to_memory(&mut settings, &layout)?;
        let mut agent = Self::assemble(settings, layout, factory, envs)?;
        evaluate::opponent(&agent.training)?;
        advice::about_images(&mut agent.training);
        advice::about_goals(&mut agent.training);
        agent.training.warnings.extend(warning);
        prepare(&mut agent.training)?;
        agent.open_goal_rule()?;
        data.map(|data| agent.add_data(data, are_taken)).transpose()?;
        agent.collector.start_workers(&mut agent.training)?;
        Ok(agent)
    }
}

/// Lowers a `buffer_size` that the user has not chosen, if it is too large, and returns a warning of that.
fn fit_replay_to_memory(settings: &mut Settings, layout: &Layout) -> Result<Option<String>> {
    let fit = settings.fit(layout)?;
    let Data::Replay(replay) = fit.each[0].trainer.data() else { return Ok(None) };
    let smaller = memory::smaller_buffer(replay.buffer_size as u64, &fit);
    let smaller = smaller.filter(|&size| limit_replay(settings, replay, size));
    Ok(smaller.map(|size| format!("buffer_size is cut to {size}, to fit in memory")))
}
