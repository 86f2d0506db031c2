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
}

impl Best {
    /// Counts the `score` of `policy` after this many `updates`, and keeps the best in `dir`.
    pub(super) fn count(
        &mut self,
        score: f64,
        policy: &mut Policy,
        updates: u64,
        dir: Option<&Path>,
    ) -> Result<()> {
        let trial = policy.about.trial();
        if trial != self.trial || self.score.is_none_or(|best| score > best) {
            *self = Self { score: Some(score), trial, unbeaten: 0, updates };
        }
        self.unbeaten += u64::from(std::mem::replace(&mut self.updates, updates) < updates);
        // Of two that score the same, the later has learned more.
        let Some(dir) = dir.filter(|_| self.score == Some(score)) else { return Ok(()) };
        policy.about.eval_return = Some(score);
        let saved = policy.save(dir.join(BEST));
        policy.about.eval_return = None;
        saved
    }

    /// Takes the best from `dir`. After a crash that may be later than the checkpoint's.
    pub(super) fn read(&mut self, dir: &Path) {
        match Policy::load(dir.join(BEST)) {
            Ok(best) => (self.score, self.trial) = (best.about.eval_return, best.about.trial()),
            Err(_) => *self = Self::default(),
        }
    }
}
