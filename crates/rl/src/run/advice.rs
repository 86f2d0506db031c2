//! Warnings about runs that work, but probably not as they were meant to.

use super::Agent;
use crate::algo::Data;

impl Agent {
    /// Advice that has come up since the last call, such as that a run was too short to update.
    pub fn take_warnings(&mut self) -> Vec<String> {
        std::mem::take(&mut self.core.log.warnings).into_iter().for_each(|text| self.warn(text));
        self.told.extend_from_slice(&self.warnings);
        std::mem::take(&mut self.warnings)
    }

    pub(super) fn warn(&mut self, warning: String) {
        if !self.warnings.contains(&warning) && !self.told.contains(&warning) {
            self.warnings.push(warning);
        }
    }

    pub(super) fn warn_about_images(&mut self) {
        let policy = &self.core.policy;
        let is_raw_screen =
            policy.about.encoder.cameras.iter().any(|camera| camera.picture.height >= 210);
        if self.core.settings.preset() == Some("atari")
            && is_raw_screen
            && policy.env_name().is_none()
        {
            self.warn("only a game that is given by its id is preprocessed; give that, or wrap it yourself".into());
        }
    }

    pub(super) fn warn_before(&mut self) {
        self.told.clear();
        let core = &self.core;
        let saves = core.settings.is_chosen("checkpoint_every") && core.run.checkpoint_every > 0;
        if std::mem::take(&mut self.restarts) {
            self.warn("the environments' state was not restored, so new episodes begin".into());
        }
        if saves && self.recorder.is_none() {
            self.warn("checkpoint_every has no effect without a run directory".into());
        }
    }

    pub(super) fn warn_after(&mut self) {
        let (core, steps) = (&self.core, self.steps());
        let mut warnings = Vec::new();
        if self.updates() == 0 && steps > 0 {
            let first = match core.trainer.data() {
                Data::Replay(replay) => format!("learning_starts ({})", replay.learning_starts),
                Data::Rollout { n_steps, .. } => {
                    format!("n_steps x n_envs ({})", n_steps * core.run.n_envs)
                }
            };
            warnings.push(format!("nothing is learned yet: updates begin after {first} steps"));
        }
        for key in core.run.log_info.iter().filter(|_| self.ledger.episodes.finished > 0) {
            if !core.log.names().any(|name| name.strip_prefix("info/") == Some(key)) {
                warnings.push(format!("log_info names {key:?}, but no info gave it a number"));
            }
        }
        warnings.into_iter().for_each(|warning| self.warn(warning));
    }
}
