//! The file of the best policy so far.

use std::path::PathBuf;

use serde_json::Value;

use super::plan::EvalPlan;
use super::scores::Evaluation;
use crate::policy::About;
use crate::run::envs::is_same_env;
use crate::{Policy, Result};

pub(crate) struct BestPolicy {
    path: PathBuf,
    /// What the file holds. After a crash it may be from a later step than the checkpoint.
    saved: Option<Saved>,
}

struct Saved {
    /// The file's description, with the settings under which it became the best.
    about: About,
    /// Its latest score in this process. The file's own may be of another environment with no name.
    score: Option<Score>,
}

struct Score {
    mean: f64,
    /// The settings that it was measured under.
    settings: Value,
    /// The limits that cut any of its episodes short.
    limits: Option<(u64, usize)>,
}

impl Score {
    /// The result of `plan` in the run that trains `current`.
    fn new(evaluation: &Evaluation, plan: &EvalPlan, current: &Policy) -> Self {
        Self {
            mean: evaluation.score(),
            settings: current.about.eval_settings(),
            limits: (evaluation.unfinished > 0).then_some((plan.max_steps, plan.max_unfinished)),
        }
    }

    fn is_comparable(&self, plan: &EvalPlan, current: &Policy) -> bool {
        self.settings == current.about.eval_settings()
            && self.limits.is_none_or(|own| own == (plan.max_steps, plan.max_unfinished))
    }
}

impl BestPolicy {
    /// Reads what is at `path`, if anything.
    pub(crate) fn open(path: PathBuf) -> Self {
        let saved = Policy::load(&path).ok().map(|best| Saved { about: best.about, score: None });
        Self { path, saved }
    }

    /// Whether the saved policy was trained on another task than the `current` one.
    pub(crate) fn is_of_other_task(&self, current: &Policy) -> bool {
        self.saved.as_ref().is_some_and(|Saved { about, .. }| {
            !is_same_env(about.env.as_deref(), current.env_name())
                || about.settings.get("env_kwargs") != current.about.settings.get("env_kwargs")
        })
    }

    /// The saved policy, if it was scored in another way than by `plan`, and so needs
    /// [`BestPolicy::set_score`]. One that cannot be compared with `current` at all is forgotten.
    pub(crate) fn load_to_rescore(&mut self, plan: &EvalPlan, current: &Policy) -> Option<Policy> {
        let score = self.saved.as_ref()?.score.as_ref();
        if score.is_some_and(|score| score.is_comparable(plan, current)) {
            return None;
        }
        let fits = |best: &Policy| {
            best.about.has_networks_of(&current.about) && best.spaces().matches(current.spaces())
        };
        let best = Policy::load(&self.path).ok().filter(fits);
        self.saved.take_if(|_| best.is_none());
        best
    }

    /// Takes the new `evaluation` of the saved policy.
    pub(crate) fn set_score(
        &mut self,
        best: Policy,
        evaluation: &Evaluation,
        plan: &EvalPlan,
        current: &Policy,
    ) {
        let score = Some(Score::new(evaluation, plan, current));
        self.saved = Some(Saved { about: best.about, score });
    }

    /// Saves `current`, unless a better policy is there.
    ///
    /// Of two that score the same, the later has learned more. But one that won under other settings
    /// stays, since these may only be too coarse to show its lead.
    pub(crate) fn save_if_best(
        &mut self,
        current: &mut Policy,
        evaluation: &Evaluation,
        plan: &EvalPlan,
    ) -> Result<()> {
        let score = Score::new(evaluation, plan, current);
        if let Some(Saved { about, score: Some(best) }) = &self.saved {
            let wins_ties =
                about.eval_settings() != score.settings && !self.is_of_other_task(current);
            if best.mean > score.mean || (best.mean == score.mean && wins_ties) {
                return Ok(());
            }
        }
        current.about.eval_return = Some(score.mean);
        let written = current.save(&self.path);
        current.about.eval_return = None;
        written
            .map(|()| self.saved = Some(Saved { about: current.about.clone(), score: Some(score) }))
    }
}
