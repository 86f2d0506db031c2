//! What every source of steps shares, and a checkpoint keeps.

use std::collections::VecDeque;

use kestrel_env::{Rng, Step};
use serde::{Deserialize, Serialize};

use super::episode_stats::EpisodeStats;
use crate::run::event::Event;
use crate::run::train::Training;

/// Who has been stepping the episodes that are under way.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum SteppedBy {
    /// None is under way, or the environments' state is unknown.
    Nobody,
    #[serde(rename = "agent")]
    Collector,
    Caller,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct CollectorState {
    #[serde(rename = "driver")]
    pub(super) stepped_by: SteppedBy,
    pub(super) env_seeds: Rng,
    pub(crate) episodes: EpisodeStats,
    /// The time spent in the environments, or waiting for actors.
    pub(crate) env_seconds: f64,
    /// The name and the size of the data set that the run began with.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) data: Option<String>,
}

impl CollectorState {
    pub(super) fn new(seed: u64) -> Self {
        Self {
            stepped_by: SteppedBy::Nobody,
            env_seeds: Rng::stream(seed, "environments"),
            episodes: EpisodeStats::default(),
            env_seconds: 0.0,
            data: None,
        }
    }

    /// Lets the run's own environments begin new episodes at their next step.
    pub(super) fn abandon_episodes(&mut self) {
        if self.stepped_by == SteppedBy::Collector {
            self.stepped_by = SteppedBy::Nobody;
        }
    }

    /// Counts a step of the run's own environments, and adds an event for each episode that ends with it.
    #[inline]
    pub(super) fn count(
        &mut self,
        step: &Step,
        first_env: usize,
        training: &mut Training,
        events: Option<&mut VecDeque<Event>>,
    ) {
        let (team, steps, run) =
            (training.policy.layout.members(), training.steps(), &training.run);
        self.stepped_by = SteppedBy::Collector;
        let has_lives = run.terminal_on_life_loss && run.atari_preprocessing == Some(true);
        self.episodes.count(step, first_env, team, has_lives, &mut training.log);
        if let Some(events) = events {
            events.extend(self.episodes.events(step, first_env, team, steps));
        }
    }
}
