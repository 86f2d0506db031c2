//! The best evaluation so far, and how long it has stood.

use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Policy, Result};

pub(super) const BEST: &str = "best.safetensors";

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Best {
    score: Option<f64>,
    /// What the score was measured on.
    trial: Value,
    /// The evaluations since, leaving out those that followed no update.
    pub(super) unbeaten: u64,
    updates: u64,
    /// The score and the trial of the file. After a crash it may be from a later step than the rest.
    #[serde(skip)]
    kept: Option<(f64, Value)>,
}

impl Best {
    /// Counts the `score` of `policy` after this many `updates`.
    pub(super) fn count(&mut self, score: f64, policy: &Policy, updates: u64) {
        let trial = policy.about.trial();
        if trial != self.trial || self.score.is_none_or(|best| score > best) {
            (self.score, self.trial, self.unbeaten, self.updates) =
                (Some(score), trial, 0, updates);
        }
        self.unbeaten += u64::from(std::mem::replace(&mut self.updates, updates) < updates);
    }

    /// Writes `policy` to `dir`, unless a better one is there. Of two that score the same, the later has
    /// learned more.
    pub(super) fn keep(&mut self, score: f64, policy: &mut Policy, dir: &Path) -> Result<()> {
        let trial = policy.about.trial();
        if self.kept.as_ref().is_some_and(|kept| kept.1 == trial && kept.0 > score) {
            return Ok(());
        }
        policy.about.eval_return = Some(score);
        let saved = policy.save(dir.join(BEST));
        policy.about.eval_return = None;
        saved.map(|()| self.kept = Some((score, trial)))
    }

    /// Notes what `dir` holds.
    pub(super) fn read(&mut self, dir: &Path) {
        let best = Policy::load(dir.join(BEST)).ok();
        self.kept = best.and_then(|best| Some((best.about.eval_return?, best.about.trial())));
    }
}
