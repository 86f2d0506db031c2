//! `kestrel eval`.

use kestrel_rl::host::{EvalPlan, Opponent, Recording};
use kestrel_rl::{Policy, Result};
use serde_json::json;

use crate::args::Eval;
use crate::data::minari_id;
use crate::envs::envs_of_file;
use crate::host::Host;
use crate::interrupt;
use crate::output::{extras, format_number, note, say, scored};

pub(crate) fn evaluate(arguments: &Eval, host: &dyn Host) -> Result<()> {
    let mut policy = Policy::load(&arguments.path)?;
    let envs = envs_of_file(arguments.env.as_deref(), policy.env_name(), host)?;
    let run = policy.run()?;
    let plan = EvalPlan::new(&run, arguments.episodes.map(|n| n as usize), arguments.seed)?;
    let plan = plan.deterministic(!arguments.stochastic).recording(arguments.record.is_some());
    let plan = plan.against(arguments.opponent.as_ref().map(Opponent::load).transpose()?);
    let (record, name) = (arguments.record.as_deref(), envs.name().map(str::to_owned));
    match record.map(|path| (path, minari_id(path))) {
        Some((_, Some(id))) => host.write_minari(id, None, None)?,
        Some((path, None)) => Recording::check_path(path)?,
        None => {}
    }
    interrupt::listen();
    let result = plan.evaluate_policy(&mut policy, envs, &run, &mut interrupt::check)?;
    if let Some((path, recording)) = record.zip(result.recording.as_ref()) {
        match minari_id(path) {
            Some(id) => host.write_minari(id, Some(recording), name.as_deref())?,
            None => recording.save(path)?,
        }
        note(format_args!("{}: {} steps", path.display(), result.lengths.iter().sum::<u64>()));
    }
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
        let [mean, std] = [mean, std].map(format_number);
        let extras = extras(&result);
        say(format_args!(
            "return {mean} +- {std} over {episodes} episodes of {length:.0} steps{extras}"
        ))
    }
}
