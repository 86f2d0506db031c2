//! What an outside algorithm gets from the library, and that it learns.

/// A user's source as it was written for the first release. It never changes.
mod pqn;

use advantage_learning::AdvantageLearning;
use kestrel_rl::{
    Agent, Checkpoint, EventKind, Observation, Outcome, Policy, Result, Settings, Space, Spaces,
    Transition,
};
use pqn::Pqn;

#[test]
fn both_solve_cart_pole() -> Result<()> {
    for mut settings in [Settings::from(AdvantageLearning::default()), Pqn::default().into()] {
        let score = |seed: u64| {
            let mut agent = Agent::new(settings.set("seed", seed)?.clone(), "CartPole-v1")?;
            agent.learn(settings.run()?.steps)?;
            Ok(agent.evaluate(20, None)?.mean())
        };
        let mut scores = (1..=3).map(score).collect::<Result<Vec<_>>>()?;
        scores.sort_by(f64::total_cmp);
        assert!(scores[1] >= 475.0, "{}: {scores:?}", settings.algorithm());
    }
    Ok(())
}

#[test]
fn the_gap_widens_and_a_saved_agent_goes_on_exactly() -> Result<()> {
    let mut config = AdvantageLearning { alpha: 0.75, ..AdvantageLearning::default() };
    (config.run.normalize_reward, config.replay.learning_starts) = (false, 0);
    let mut agent = Agent::new(config, Spaces::new(Space::discrete(1), Space::discrete(2)))?;
    let (obs, file) = (Observation::from([0.0]), tempfile::NamedTempFile::new().unwrap());
    let arms = [&[0.0], &[1.0]].map(|a| Transition::new(&obs, a, Outcome::new(a[0], true), &obs));
    agent.add_transitions(&arms)?;
    (0..1000).try_for_each(|_| agent.update().map(drop))?;
    let q = agent.policy().inspect(std::slice::from_ref(&obs))?.q;
    assert!((q[0] + 3.0).abs() < 0.1 && (q[1] - 1.0).abs() < 0.1, "{q:?}");

    agent.save(&file)?;
    let mut loaded = Checkpoint::open_as::<AdvantageLearning>(&file)?.load(None)?;
    assert_eq!(agent.update()?, loaded.update()?);
    assert!(agent.parameters() == loaded.parameters());
    Ok(())
}

#[test]
fn a_run_is_logged_evaluated_resumed_and_deployed() -> Result<()> {
    let new = || {
        let mut config = Pqn::default();
        (config.run.steps, config.run.n_envs, config.run.eval_every) = (4000, 4, Some(2000));
        Agent::new(config, "CartPole-v1")
    };
    let (mut whole, mut first, dir) = (new()?, new()?, tempfile::tempdir().unwrap());
    whole.learn(4000)?;
    first.record_to(&dir)?;
    first.learn_with(4000, |_, event| Ok(event.kind != EventKind::Evaluation))?;
    drop(first);

    let mut second = Checkpoint::open_as::<Pqn>(&dir)?.load(None)?;
    assert_eq!(second.steps(), 2000);
    second.record_to(&dir)?;
    second.learn(2000)?;
    assert!(second.parameters() == whole.parameters());
    let metrics = std::fs::read_to_string(dir.path().join("metrics.jsonl")).unwrap();
    assert!(["train/loss", "train/q_mean", "eval/return_mean"].iter().all(|m| metrics.contains(m)));
    assert_eq!(Policy::load(&dir)?.evaluate("CartPole-v1", 3, None)?, whole.evaluate(3, None)?);
    Ok(())
}

/// Its files never change, since users' files do not either.
#[test]
fn a_stored_run_goes_on() -> Result<()> {
    let stored = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/outside/stored");
    let mut agent = Checkpoint::open_as::<Pqn>(stored)?.load(None)?;
    let before = Policy::load(stored)?.parameters();
    assert!(agent.parameters() == before);
    agent.learn(100)?;
    assert!(agent.parameters() != before);
    // The library has an algorithm of that name, which takes the run too.
    let mut built_in = Agent::load(stored)?;
    assert!(built_in.parameters() == before);
    built_in.learn(100)?;
    Ok(())
}
