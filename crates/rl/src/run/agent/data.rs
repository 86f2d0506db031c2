//! An agent's logs, and the environment's rule for relabeling goals.

use super::parts::Agent;
use crate::algo::{Data, OFFLINE_ALGORITHMS};
use crate::run::collect::{Transition, add_logged};
use crate::run::dataset::{Dataset, DatasetSteps};
use crate::{Result, error::invalid};

impl Agent {
    /// Adds logged transitions to what it learns from: all of them, or none if one is refused. They count
    /// towards `learning_starts` and the normalizers, but are no steps.
    pub fn add_transitions(&mut self, mut transitions: &[Transition]) -> Result<()> {
        add_logged(&mut transitions, &mut self.training).map(drop)
    }

    /// The same for the data set that it begins with. Its spaces `are_taken` from that, or were given.
    pub(super) fn add_data(&mut self, data: Dataset, are_taken: bool) -> Result<()> {
        let training = &mut self.training;
        if !data.has_rewards()
            && training.store().is_replay()
            && !training.trainer().needs().ignores_rewards
        {
            return Err(data.error(format_args!(
                "no column holds rewards, which {} needs; name it with --columns rewards=NAME, or in Python with \
                 kr.Data(..., rewards=\"NAME\"), or use bc",
                training.settings.algorithm()
            )));
        }
        let mut steps = DatasetSteps::new(data, &training.policy.layout)?;
        let added = add_logged(&mut steps, training)?;
        let (data, spaces) = (steps.data, training.policy.spaces());
        let (name, count) = (data.short_name(), data.steps());
        let episodes = if added.episodes == 1 { "episode" } else { "episodes" };
        let mut text = format!("{name}: {count} steps in {} {episodes}", added.episodes);
        text.extend(
            (added.held_out > 0)
                .then(|| format!(", of which {} steps are held out", added.held_out)),
        );
        text += &format!("; columns {}", data.describe_columns());
        text.extend(are_taken.then(|| {
            format!(
                "\nspaces from the data: observations {}, actions {}",
                spaces.observation, spaces.action
            )
        }));
        self.data_summary = Some(text);
        self.collector.state.data = Some(format!("{name} ({count} steps, {:08x})", added.digest));
        Ok(())
    }

    /// What was found in the data set that a new agent was given.
    pub fn describe_data(&self) -> Option<&str> {
        self.data_summary.as_deref()
    }

    /// Refuses to learn without the log that its algorithm or its settings need, or from one that is unsafe alone.
    #[doc(hidden)]
    pub fn check_data(&self, steps_envs: bool) -> Result<()> {
        let (training, has_envs) = (&self.training, self.collector.envs.factory.is_some());
        let (name, has_log) =
            (training.settings.algorithm(), training.counters.logged_transitions > 0);
        let how = "give one with --data, or in Python with data= or add_transitions";
        match training.trainer().data() {
            Data::Offline(_) if !has_log => Err(invalid!("{name} learns from a log; {how}")),
            Data::Offline(_)
                if !has_envs
                    && training
                        .run
                        .stop_at_return
                        .or(training.run.stop_patience.map(|n| n as f64))
                        .is_some() =>
            {
                Err(invalid!("its rule for stopping needs evaluations; give it its environment"))
            }
            Data::Replay(replay) if replay.data_fraction > 0.0 && !has_log => {
                Err(invalid!("data_fraction would have no effect without a log; {how}"))
            }
            Data::Replay(_)
                if steps_envs && has_log && !has_envs && training.policy.env_name().is_none() =>
            {
                Err(invalid!(
                    "{name} has no environment, and on a log alone it would exploit actions that were never tried; \
                     give one, or use {OFFLINE_ALGORITHMS}"
                ))
            }
            _ => Ok(()),
        }
    }

    /// Asks the environment for its rule, if goals are relabeled and that has yet to be done.
    #[inline]
    pub(super) fn open_goal_rule(&mut self) -> Result<()> {
        if self.training.lacks_goal_rule() {
            let factory = self.collector.envs.factory.as_mut().ok_or_else(|| {
                invalid!("her needs an environment, for its compute_reward; give one, also to your own loop")
            })?;
            self.training.set_goal_rule(Some(factory.goal_rule(&self.training.run)?));
        }
        Ok(())
    }
}
