//! `kestrel eval`.

use kestrel_rl::host::EvalPlan;
use kestrel_rl::{Policy, Result};
use serde_json::json;

use crate::args::Eval;
use crate::host::{Host, envs_of_file};
use crate::interrupt;
use crate::output::{costs, figure, note, say, scored};

pub(crate) fn evaluate(arguments: &Eval, host: &dyn Host) -> Result<()> {
    let mut policy = Policy::load(&arguments.path)?;
    let envs = envs_of_file(arguments.env.as_deref(), policy.env_name(), host)?;
    let run = policy.run()?;
    let plan = EvalPlan::new(&run, arguments.episodes.map(|n| n as usize), arguments.seed)?;
    let plan = plan.deterministic(!arguments.stochastic);
    interrupt::listen();
    let result = plan.evaluate_policy(&mut policy, envs, &run, &mut interrupt::check)?;
    if result.unfinished > 0 {
        note(format_args!("warning: {} episodes were cut at eval_max_steps", result.unfinished));
    }
    let (episodes, mean, std) = (result.returns.len(), result.mean(), result.std());
    let length = result.length_mean();
    if arguments.json {
        say(scored(
            &result,
            json!({
                "episodes": episodes,
                "return_mean": mean,
                "return_std": std,
                "length_mean": length,
            }),
        ))
    } else {
        let [mean, std] = [mean, std].map(figure);
        let costs = costs(&result);
        say(format_args!(
            "return {mean} +- {std} over {episodes} episodes of {length:.0} steps{costs}"
        ))
    }
}
