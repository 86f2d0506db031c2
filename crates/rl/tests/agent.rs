//! What only Rust's `Agent` and `Policy` let a caller do.

mod common;

use common::agent;
use kestrel_rl::{Agent, Observation, Policy, Result, Settings};

#[test]
fn what_was_learned_between_loading_and_recording_is_saved() -> Result<()> {
    let (dir, mut first) = (tempfile::tempdir().unwrap(), agent("a2c", "CartPole-v1", "n_envs=1"));
    first.record_to(&dir)?;
    first.learn(100)?;
    drop(first);
    let mut second = Agent::load(&dir)?;
    second.learn(50)?;
    second.record_to(&dir)?;
    assert_eq!(Agent::load(&dir)?.steps(), 150);
    Ok(())
}

#[test]
fn a_policy_does_not_replace_a_checkpoint() -> Result<()> {
    let dir = tempfile::tempdir().unwrap();
    agent("a2c", "CartPole-v1", "").record_to(&dir)?;
    assert!(Policy::load(&dir)?.save(dir.path().join("checkpoint.safetensors")).is_err());
    Agent::load(&dir).map(drop)
}

#[test]
fn inspecting_a_batch_leaves_the_memory_of_an_episode_alone() -> Result<()> {
    let mut agent = agent("ppo", "Pendulum-v1", "recurrent=gru");
    let (policy, obs) = (agent.policy(), [(); 2].map(|()| Observation::from([1.0, 0.0, 2.0])));
    let first = policy.predict(&obs[0])?.to_vec();
    let second = policy.predict(&obs[0])?.to_vec();
    policy.reset();
    policy.predict(&obs[0])?;
    policy.inspect(&obs)?;
    assert!(policy.predict(&obs[0])? == second && second != first);
    Ok(())
}

#[test]
fn a_seed_that_no_file_could_hold_is_refused_with_the_limit() -> Result<()> {
    let error = Settings::new("ppo")?.set("seed", u64::MAX).map(drop).unwrap_err();
    assert!(error.to_string().contains("below 2^53"), "{error}");
    Ok(())
}

#[test]
fn a_checkpoint_that_short_calls_put_off_is_written_when_the_agent_is_dropped() -> Result<()> {
    let settings = "steps=1M net_arch=8 train_freq=500 eval_every=0";
    let (dir, mut agent) = (tempfile::tempdir().unwrap(), agent("dqn", "CartPole-v1", settings));
    agent.record_to(&dir)?;
    for _ in 0..40 {
        agent.learn(2000)?;
        assert_eq!(Policy::load(&dir)?.steps(), agent.steps());
    }
    assert!((50_000..80_000).contains(&Agent::load(&dir)?.steps()));
    drop(agent);
    assert_eq!(Agent::load(&dir)?.steps(), 80_000);
    Ok(())
}
