//! What PQN gets from the library, and that it learns.

use kestrel_pqn::Pqn;
use kestrel_rl::{Agent, Checkpoint, EventKind, Policy, Result};

#[test]
fn it_solves_cart_pole() -> Result<()> {
    let score = |seed| {
        let mut config = Pqn::default();
        config.run.seed = seed;
        let (steps, mut agent) = (config.run.steps, Agent::new(config, "CartPole-v1")?);
        agent.learn(steps)?;
        Ok(agent.evaluate(20, None)?.mean())
    };
    let mut scores = (1..=3).map(score).collect::<Result<Vec<_>>>()?;
    scores.sort_by(f64::total_cmp);
    assert!(scores[1] >= 475.0, "{scores:?}");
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
    let stored = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/stored");
    let mut agent = Checkpoint::open_as::<Pqn>(stored)?.load(None)?;
    let before = Policy::load(stored)?.parameters();
    assert!(agent.parameters() == before);
    agent.learn(100)?;
    assert!(agent.parameters() != before);
    Ok(())
}
