//! The best evaluation so far, and how long it has stood.

use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Agent, Evaluation, Poll, Trial};
use crate::policy::About;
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
    /// What the run directory holds. After a crash it may be from a later step than the rest.
    #[serde(skip)]
    kept: Option<Kept>,
}

struct Kept {
    /// The file's description, with the settings under which it became the best.
    about: About,
    /// Its latest score in this process. The file's own may be of another environment with no name.
    scored: Option<Scored>,
}

struct Scored {
    mean: f64,
    /// The settings that it was measured under.
    settings: Value,
    /// The limits that cut any of its episodes short.
    limits: Option<(u64, usize)>,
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

    /// Notes what `dir` holds.
    pub(super) fn read(&mut self, dir: &Path) {
        let best = Policy::load(dir.join(BEST)).ok();
        self.kept = best.map(|best| Kept { about: best.about, scored: None });
    }

    /// Whether the policy that is kept was trained on another task than this one.
    pub(super) fn is_of_other_task(&self, policy: &Policy) -> bool {
        let task = |about: &About| (about.env.clone(), about.settings.get("env_kwargs").cloned());
        self.kept.as_ref().is_some_and(|kept| task(&kept.about) != task(&policy.about))
    }
}

impl Agent {
    /// Writes the policy to the run directory, unless a better one is there. If that one was scored in
    /// another way, it first takes the same `trial`.
    ///
    /// Of two that score the same, the later has learned more. But one that won under other settings
    /// stays, since these may only be too coarse to show its lead.
    pub(super) fn keep_best(
        &mut self,
        trial: Trial,
        scores: &Evaluation,
        poll: Poll,
    ) -> Result<()> {
        let Some(recorder) = &self.recorder else { return Ok(()) };
        let (path, settings) = (recorder.dir.join(BEST), self.core.policy.about.trial());
        let limits = (trial.max_steps, trial.max_unfinished);
        let scored = |scores: &Evaluation| Scored {
            mean: scores.mean(),
            settings: settings.clone(),
            limits: (scores.unfinished > 0).then_some(limits),
        };
        let compares =
            |own: &Scored| own.settings == settings && own.limits.is_none_or(|own| own == limits);
        let kept = self.ledger.best.kept.as_ref();
        if kept.is_some_and(|kept| !kept.scored.as_ref().is_some_and(compares)) {
            self.ledger.best.kept = match Policy::load(&path).ok().filter(|best| self.fits(best)) {
                Some(mut best) => {
                    let scored = Some(scored(&self.score(Some(&mut best), trial, poll)?));
                    Some(Kept { about: best.about, scored })
                }
                None => None,
            };
        }
        let (best, policy) = (&mut self.ledger.best, &mut self.core.policy);
        if let Some(Kept { about, scored: Some(theirs) }) = &best.kept {
            let wins_ties = about.trial() != settings && !best.is_of_other_task(policy);
            if theirs.mean > scores.mean() || (theirs.mean == scores.mean() && wins_ties) {
                return Ok(());
            }
        }
        policy.about.eval_return = Some(scores.mean());
        let saved = policy.save(path);
        policy.about.eval_return = None;
        let kept = Kept { about: policy.about.clone(), scored: Some(scored(scores)) };
        saved.map(|()| best.kept = Some(kept))
    }

    fn fits(&self, other: &Policy) -> bool {
        let own = &self.core.policy;
        other.about.has_networks_of(&own.about) && other.spaces().matches(own.spaces())
    }
}
