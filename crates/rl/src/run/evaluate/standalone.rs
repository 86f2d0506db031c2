//! Evaluations outside of any run: of a loaded policy, or of a rule.

use kestrel_env::Observation;

use super::plan::EvalPlan;
use super::scores::Evaluation;
use crate::algo::Run;
use crate::policy::About;
use crate::run::envs::Envs;
use crate::{Policy, Result, Settings};

/// Scores a rule of your own on the episodes that [`crate::Agent::evaluate`] uses for this `seed`.
pub fn evaluate(
    mut rule: impl FnMut(&Observation) -> Vec<f64>,
    envs: impl Into<Envs>,
    episodes: usize,
    seed: Option<u64>,
) -> Result<Evaluation> {
    let (run, poll) = (Run::default(), &mut || Ok(()));
    EvalPlan::new(&run, Some(episodes), seed)?.evaluate_rule(
        |_, obs| Ok(rule(obs)),
        envs.into(),
        &run,
        poll,
    )
}

impl Policy {
    /// Scores the policy as [`crate::Agent::evaluate`] does.
    pub fn evaluate(
        &mut self,
        envs: impl Into<Envs>,
        episodes: usize,
        seed: Option<u64>,
    ) -> Result<Evaluation> {
        let run = self.run()?;
        EvalPlan::new(&run, Some(episodes), seed)?.evaluate_policy(
            self,
            envs.into(),
            &run,
            &mut || Ok(()),
        )
    }

    /// Scores the policy as [`crate::Agent::evaluate_stochastic`] does.
    pub fn evaluate_stochastic(
        &mut self,
        envs: impl Into<Envs>,
        episodes: usize,
        seed: Option<u64>,
    ) -> Result<Evaluation> {
        let run = self.run()?;
        let plan = EvalPlan::new(&run, Some(episodes), seed)?.deterministic(false);
        plan.evaluate_policy(self, envs.into(), &run, &mut || Ok(()))
    }

    /// The settings of its run that an evaluation needs.
    #[doc(hidden)]
    pub fn run(&self) -> Result<Run> {
        let mut settings = Settings::of_run();
        for key in About::EVAL_SETTINGS.into_iter().chain(["gamma", "critic_only", "wrappers"]) {
            if let Some(value) = self.about.settings.get(key) {
                settings.set(key, value.clone())?;
            }
        }
        settings.run()
    }
}
