//! Files that are damaged, foreign or in use are refused, and never cause a panic.

mod altered;
#[path = "../common/mod.rs"]
mod common;
mod readers;

use common::agent;
use kestrel_rl::{Agent, Error, Policy, Rng};

#[test]
fn any_flipped_or_missing_byte_is_noticed() {
    let dir = tempfile::tempdir().unwrap();
    let (path, mut rng) = (dir.path().join("agent"), Rng::new(0));
    let mut dqn = agent("dqn", "CartPole-v1", "net_arch=4");
    dqn.learn(50).unwrap();
    dqn.save(&path).unwrap();
    let whole = std::fs::read(&path).unwrap();
    for case in 0..300 {
        let (mut bytes, at) = (whole.clone(), rng.below(whole.len()));
        if case % 2 == 0 {
            bytes[at] ^= 1 << rng.below(8)
        } else {
            bytes.truncate(at)
        }
        std::fs::write(&path, bytes).unwrap();
        assert!(matches!(Agent::load(&path), Err(Error::Unreadable { .. })), "byte {at}");
        assert!(matches!(Policy::load(&path), Err(Error::Unreadable { .. })), "byte {at}");
    }
}

#[test]
fn a_run_directory_has_one_writer_and_is_never_overwritten() {
    let dir = tempfile::tempdir().unwrap();
    let refusal = |mut agent: Agent| agent.record_to(&dir).unwrap_err().to_string();
    let mut first = agent("ppo", "CartPole-v1", "");
    first.record_to(&dir).unwrap();
    first.learn(100).unwrap();
    assert!(refusal(Agent::load(&dir).unwrap()).contains("in use"));

    let stale = Agent::load(&dir).unwrap();
    first.learn(5000).unwrap();
    first.close().unwrap();
    assert!(refusal(stale).contains("holds a run already"));
    assert!(refusal(agent("ppo", "CartPole-v1", "")).contains("holds a run already"));
    assert!(agent("ppo", "CartPole-v1", "").save(&dir).is_err());
    assert!(agent("ppo", "CartPole-v1", "").save(dir.path().join("best.safetensors")).is_err());
    Agent::load(&dir).unwrap().record_to(&dir).unwrap();
}
