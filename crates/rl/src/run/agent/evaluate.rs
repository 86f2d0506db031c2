//! An agent's evaluations: those that the user asks for, and those of a run.

use super::parts::Agent;
use crate::run::collect::Collector;
use crate::run::envs::Envs;
use crate::run::evaluate::{EvalPlan, Evaluation, Opponent};
use crate::run::event::StopReason;
use crate::run::intervals::Poll;
use crate::run::train::Training;
use crate::{Policy, Result, error::invalid};

impl Agent {
    /// Scores whole episodes without exploration. The same `seed`, by default 0, gives every agent
    /// the same episodes.
    pub fn evaluate(&mut self, episodes: usize, seed: Option<u64>) -> Result<Evaluation> {
        let plan = self.eval_plan(Some(episodes), seed)?;
        self.evaluate_polling(plan, None, &mut || Ok(()))
    }

    /// [`Agent::evaluate`], with actions that are drawn as in training. The draws follow from `seed`.
    pub fn evaluate_stochastic(
        &mut self,
        episodes: usize,
        seed: Option<u64>,
    ) -> Result<Evaluation> {
        let plan = self.eval_plan(Some(episodes), seed)?.deterministic(false);
        self.evaluate_polling(plan, None, &mut || Ok(()))
    }

    /// Runs all its evaluations on these environments from here on, and names them in the setting `eval_env`.
    pub fn evaluate_on(&mut self, envs: impl Into<Envs>) -> Result<()> {
        let factory = envs.into().into_factory()?;
        if self.collector.envs.factory.is_none() {
            return Err(invalid!(
                "eval_env goes beside an environment; give it as the agent's own"
            ));
        }
        let mut settings = self.training.settings.clone();
        let label =
            || format!("<{}>", factory.label().unwrap_or("a function's environment".into()));
        settings.resolve("eval_env", factory.name().map_or_else(label, str::to_owned));
        self.training.configure(settings)?;
        self.collector.envs.evaluate_on(factory);
        Ok(())
    }

    /// Makes the environments of `eval_env`, if there is one, so that any refusal comes at once.
    #[doc(hidden)]
    pub fn open_eval_env(&mut self) -> Result<()> {
        if self.collector.envs.has_eval_env {
            self.collector.open_eval_envs(&self.training)
        } else {
            Ok(())
        }
    }

    /// So many `episodes`, or else those of the run's own evaluations.
    #[doc(hidden)]
    pub fn eval_plan(&self, episodes: Option<usize>, seed: Option<u64>) -> Result<EvalPlan> {
        let time_limit = self.collector.envs.time_limit(&self.training.run);
        let mut plan = self.eval_schedule().plan(episodes, seed, time_limit)?;
        // Workers, and a best policy from early on, may not know.
        plan.plays_all_sides = self.training.is_cooperative();
        Ok(plan)
    }

    /// Runs a `plan` on its own environments or on `other` ones.
    #[doc(hidden)]
    pub fn evaluate_polling(
        &mut self,
        plan: EvalPlan,
        other: Option<Envs>,
        poll: Poll,
    ) -> Result<Evaluation> {
        let training = &mut self.training;
        training.policy.fetch()?;
        match other {
            Some(other) => plan.evaluate_policy(&mut training.policy, other, &training.run, poll),
            None => self.collector.evaluate(training, None, &plan, poll),
        }
    }

    /// Makes what the run's evaluations will need, so that any refusal comes before training.
    pub(super) fn prepare_evaluations(&mut self) -> Result<()> {
        self.collector.envs.refresh_interference();
        if self.eval_schedule().interval() > 0 {
            self.collector.open_eval_envs(&self.training)?;
        } else if self.training.run.teams.opponent.is_some() {
            self.training
                .warnings
                .add("opponent has no effect without evaluations; set eval_every");
        }
        opponent(&self.training).map(drop)
    }

    /// Runs one of the run's own evaluations, and returns the rule for stopping that it meets. One that
    /// `counts` is logged, and may be the best. Any other is at a pause, and leaves no trace.
    pub(super) fn evaluate_run(
        &mut self,
        counts: bool,
        poll: Poll,
    ) -> Result<(Evaluation, Option<StopReason>)> {
        let plan = self.eval_plan(None, None)?;
        let Self { training, collector, evaluator, recorder, .. } = self;
        training.policy.fetch()?;
        let evaluation = score(collector, training, None, &plan, poll)?;

        // A pause leaves the best policy alone, unless that is not even of this task.
        if let Some(best) = &mut evaluator.best_policy
            && (counts || best.is_of_other_task(&training.policy))
        {
            if let Some(mut saved) = best.load_to_rescore(&plan, &training.policy) {
                let scores = score(collector, training, Some(&mut saved), &plan, poll)?;
                best.set_score(saved, &scores, &plan, &training.policy);
            }
            best.save_if_best(&mut training.policy, &evaluation, &plan)?;
        }
        let rule = if counts {
            recorder.metrics.add_evaluation(&evaluation, training);
            let updates = training.counters.clock.updates;
            evaluator.count(&evaluation, &training.policy, collector.status(training), updates)
        } else {
            recorder.metrics.provisional = evaluation.metrics();
            None
        };
        if evaluation.unfinished > 0 {
            training.warnings.add(match plan.max_steps {
                limit if limit < training.run.eval_max_steps => format!(
                    "evaluation episodes were cut short at {limit} steps, since the task declares no \
                     time limit; set eval_max_steps to choose the length"
                ),
                _ => "evaluation episodes were cut short at eval_max_steps".into(),
            });
        }
        Ok((evaluation, rule))
    }
}

/// The one that the settings name, if they do.
pub(super) fn opponent(training: &Training) -> Result<Option<Opponent>> {
    let opponent = training.run.teams.opponent.as_ref().map(Opponent::load).transpose()?;
    opponent.iter().try_for_each(|own| own.check(training.policy.spaces())).map(|()| opponent)
}

/// Scores the policy in training or an `other` by a run's own `plan`, and again against any opponent.
fn score(
    collector: &mut Collector,
    training: &mut Training,
    mut other: Option<&mut Policy>,
    plan: &EvalPlan,
    poll: Poll,
) -> Result<Evaluation> {
    let mut evaluation = collector.evaluate(training, other.as_deref_mut(), plan, poll)?;
    if let opponent @ Some(_) = opponent(training)? {
        let scores = collector.evaluate(training, other, &plan.clone().against(opponent), poll)?;
        evaluation.against_opponent = Some(Box::new(scores));
    }
    Ok(evaluation)
}
