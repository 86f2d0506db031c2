//! What the learner asks of a cluster's workers, and makes of their answers.

#[path = "../common/mod.rs"]
mod common;
mod pretend;

use std::collections::HashSet;
use std::sync::atomic::Ordering::Relaxed;

use common::{agent, task};
use kestrel_rl::host::REGISTRY;
use kestrel_rl::{
    Agent, Env, EnvResult, Envs, EventKind, Observation, Outcome, Rng, Settings, Space, Spaces,
};
use pretend::Pretend;

/// Episodes of 7 steps that pay 1 each. It shows the time, and a `label` of its episode.
struct Clock {
    label: fn(&mut Rng) -> f64,
    obs: [f64; 2],
}

impl Clock {
    fn envs(label: fn(&mut Rng) -> f64) -> Envs {
        Envs::new(move || Self { label, obs: [0.0; 2] })
    }

    fn unique() -> Envs {
        Self::envs(|rng| rng.below(1 << 24) as f64)
    }
}

impl Env for Clock {
    fn spaces(&self) -> Spaces {
        Spaces::new(Space::unbounded(2), Space::boxed(&[-1.0], &[1.0]))
    }

    fn reset(&mut self, rng: &mut Rng, obs: &mut Observation) -> EnvResult<()> {
        self.obs = [0.0, (self.label)(rng)];
        obs.set(self.obs);
        Ok(())
    }

    fn step(&mut self, _: &[f64], _: &mut Rng, obs: &mut Observation) -> EnvResult<Outcome> {
        self.obs[0] += 1000.0;
        obs.set(self.obs);
        Ok(Outcome::new(1.0, self.obs[0] == 7000.0))
    }
}

/// Some columns of its store, as numbers.
fn stored<const N: usize>(agent: &mut Agent, columns: [&str; N]) -> [Vec<f32>; N] {
    let dir = tempfile::tempdir().unwrap();
    agent.save(dir.path().join("agent")).unwrap();
    let bytes = std::fs::read(dir.path().join("agent")).unwrap();
    let file = safetensors::SafeTensors::deserialize(&bytes).unwrap();
    columns.map(|name| {
        let tensor = file.tensor(&format!("store.{name}")).unwrap();
        let number = match tensor.dtype() {
            safetensors::Dtype::F32 => f32::from_le_bytes,
            _ => |bytes| u32::from_le_bytes(bytes) as f32,
        };
        tensor.data().as_chunks().0.iter().map(|&bytes| number(bytes)).collect()
    })
}

/// Each stored transition's observation and next one, of two numbers each.
fn transitions(agent: &mut Agent) -> Vec<[[f32; 2]; 2]> {
    let [pool, obs, next_obs] = stored(agent, ["vector", "obs", "next_obs"]);
    let row = |&index: &f32| pool.as_chunks().0[index as usize];
    obs.iter().zip(&next_obs).map(|(obs, next_obs)| [row(obs), row(next_obs)]).collect()
}

fn logged(agent: &Agent, name: &str) -> Vec<f64> {
    let all = agent.history().into_iter().flat_map(|row| row.metrics);
    all.filter(|(own, _)| own == name).map(|(_, value)| value).collect()
}

#[test]
fn every_algorithm_has_the_updates_and_the_evaluations_that_it_has_alone() {
    for entry in REGISTRY.iter().filter(|entry| !entry.is_offline()) {
        let has = |key| Settings::new(entry.name).unwrap().get(key).is_some();
        let data = match (has("buffer_size"), has("n_epochs")) {
            (true, _) => "learning_starts=200 batch_size=4 train_freq=3 gradient_steps=2",
            (_, true) => "n_steps=20 n_epochs=2 batch_size=40",
            _ => "n_steps=10",
        };
        let pairs = format!("{data} n_envs=4 net_arch=8,8 eval_max_steps=40");
        let (env, _) = task(entry);
        let mut alone = agent(entry.name, env, &pairs);
        let mut cluster = Pretend::new(move || env.into());
        let mut spread = agent(entry.name, cluster.envs(), &format!("{pairs} workers=2"));
        for agent in [&mut alone, &mut spread] {
            agent.learn(400).unwrap();
        }
        let counts = |agent: &Agent| (agent.steps(), agent.updates());
        assert!(alone.updates() > 0 && counts(&spread) == counts(&alone), "{}", entry.name);

        // The episodes of a worker that is lost go to another.
        cluster.losses = vec![2];
        let mut scored = agent(entry.name, cluster.envs(), &pairs);
        scored.set_parameters(&spread.parameters()).unwrap();
        let mut theirs = scored.evaluate(5, Some(3)).unwrap();
        let mut ours = scored.policy().evaluate(env, 5, Some(3)).unwrap();
        let costs = [&mut theirs, &mut ours].map(|own| own.discounted_cost.take().unwrap_or(0.0));
        assert!(theirs == ours && (costs[0] - costs[1]).abs() < 1e-9, "{}", entry.name);
        assert!(scored.take_warnings()[0].contains("is lost (as planned)"));
        let theirs = scored.evaluate_stochastic(3, Some(3)).unwrap();
        let ours = scored.policy().evaluate_stochastic(env, 3, Some(3)).unwrap();
        assert_eq!(theirs.returns, ours.returns, "{}", entry.name);
    }
}

#[test]
fn each_family_learns_through_workers_that_come_and_go() {
    for (algorithm, pairs, steps) in [
        ("ppo", "n_steps=128", 30_000),
        ("ppo", "n_steps=128 recurrent=gru", 30_000),
        ("impala", "n_steps=10", 60_000),
        ("option-critic", "", 100_000),
        ("dqn", "train_freq=1", 40_000),
    ] {
        let cluster = Pretend { losses: vec![5, 30, 31], ..Pretend::new(|| "CartPole-v1".into()) };
        let mut agent = agent(algorithm, cluster.envs(), &format!("{pairs} n_envs=4"));
        agent.learn(steps).unwrap();
        let best = logged(&agent, "episode/return").into_iter().fold(0.0, f64::max);
        assert!(best > 120.0, "{algorithm} {pairs}: {best}");
    }
}

#[test]
fn no_step_counts_twice_and_no_episode_joins_another_when_workers_are_lost() {
    for (algorithm, pairs, replaces) in [
        ("sac", "learning_starts=5000", true),
        ("sac", "learning_starts=5000", false),
        ("ppo", "n_steps=5000 normalize_obs=false", true),
    ] {
        let cluster = Pretend { losses: vec![4, 9], replaces, ..Pretend::new(Clock::unique) };
        let mut agent = agent(algorithm, cluster.envs(), &format!("{pairs} n_envs=5"));
        let mut returns = Vec::new();
        for _ in 0..20 {
            let keep = |_: &mut Agent, event: &kestrel_rl::Event| {
                returns.extend((event.kind == EventKind::Episode).then(|| event.metrics[0].1));
                Ok(true)
            };
            agent.learn_with(50, keep).unwrap();
        }
        assert!(returns.len() > 120 && returns.iter().all(|&sum| sum == 7.0), "{returns:?}");
        let all = transitions(&mut agent);
        let distinct: HashSet<_> = all.iter().map(|[obs, _]| obs.map(f32::to_bits)).collect();
        assert_eq!([all.len(), distinct.len()], [agent.steps() as usize; 2]);
        assert!(all.iter().all(|&[[time, label], next]| next == [time + 1000.0, label]));
        let told = agent.take_warnings().join("\n");
        assert_eq!(told.matches("is lost").count(), 2, "{told}");
        assert_eq!(told.contains("is replaced"), replaces);
        assert!(replaces || told.contains("continues with 1 of 3"));
    }
}

#[test]
fn a_round_is_on_policy_whole_and_the_same_in_whatever_order_it_comes() {
    let trained = |order_seed, losses| {
        let cluster = Pretend::new(|| "CartPole-v1".into());
        let cluster = Pretend { order_seed, losses, replaces: false, ..cluster };
        let mut agent = agent("a2c", cluster.envs(), "n_envs=5 n_steps=7 log_every=1");
        let mut updated_at = vec![0];
        let note = |_: &mut Agent, event: &kestrel_rl::Event| {
            updated_at.extend((event.kind == EventKind::Update).then_some(event.steps));
            Ok(true)
        };
        agent.learn_with(700, note).unwrap();
        assert!(updated_at.len() > 15);
        assert!(updated_at.windows(2).all(|at| (35..40).contains(&(at[1] - at[0]))));
        assert!(logged(&agent, "train/policy_lag").iter().all(|&lag| lag == 0.0));
        agent.parameters()
    };
    assert_eq!(trained(1, vec![]), trained(2, vec![]));
    assert_ne!(trained(1, vec![8]), trained(1, vec![]));
}

#[test]
fn a_rollout_holds_what_each_workers_policy_saw_and_did() {
    let same = || Clock::envs(|_| 500.0);
    let pairs = "n_steps=100 log_std_init=-20 recurrent=gru";
    let mut alone = agent("ppo", same(), &format!("{pairs} n_envs=1"));
    let mut spread = agent("ppo", Pretend::new(same).envs(), &format!("{pairs} n_envs=2"));
    alone.learn(30).unwrap();
    spread.learn(60).unwrap();
    assert_eq!(transitions(&mut spread), transitions(&mut alone).repeat(2));
    let columns = ["action", "memories"];
    for (ours, theirs) in stored(&mut alone, columns).iter().zip(stored(&mut spread, columns)) {
        assert!(ours.iter().any(|x| x.abs() > 1e-3) && theirs.len() == 2 * ours.len());
        assert!(ours.iter().cycle().zip(theirs).all(|(a, b)| (a - b).abs() < 1e-6));
    }
}

#[test]
fn workers_note_the_goals_that_the_policy_sets() {
    let same = || Clock::envs(|_| 500.0);
    let pairs = "n_envs=1 normalize_obs=false learning_starts=0 train_freq=1000";
    let pairs = format!("{pairs} goal_noise_std=0 net_arch=8,8");
    let [alone, spread] = [same(), Pretend::new(same).envs()].map(|envs| {
        let mut agent = agent("hiro", envs, &pairs);
        agent.learn(30).unwrap();
        stored(&mut agent, ["notes"])
    });
    assert!(alone == spread && alone[0].iter().any(|&x| x != 0.0));
}

#[test]
fn workers_run_no_further_ahead_than_the_queue_allows() {
    let lags = [1, 4].map(|size| {
        let cluster = Pretend::new(|| "CartPole-v1".into());
        let mut agent = agent("impala", cluster.envs(), &format!("n_envs=3 queue_size={size}"));
        agent.learn(6000).unwrap();
        assert_eq!(cluster.max_pending.load(Relaxed), size);
        let first_ratio = logged(&agent, "train/ratio")[0];
        assert!((first_ratio - 1.0).abs() < 0.1, "{first_ratio}");
        *logged(&agent, "train/policy_lag").last().unwrap()
    });
    assert!(lags[0] < 2.0 && (3.0..5.5).contains(&lags[1]), "{lags:?}");
}

#[test]
fn weights_that_are_set_in_a_round_end_it() {
    let pairs = "n_envs=3 n_steps=50 log_std_init=-20";
    let mut agent = agent("a2c", Pretend::new(Clock::unique).envs(), pairs);
    agent.learn_with(1000, |_, _| Ok(false)).unwrap();
    let mut silent = agent.parameters();
    silent.retain(|own| !own.is_statistic() && !own.name.contains("log_std"));
    silent.iter_mut().for_each(|own| own.values.fill(0.0));
    agent.set_parameters(&silent).unwrap();
    agent.learn(60).unwrap();
    let [actions] = stored(&mut agent, ["action"]);
    assert!(actions.len() == 60 && actions.iter().all(|x| x.abs() < 1e-6));
}

#[test]
fn a_checkpoint_moves_between_one_machine_and_a_cluster() {
    let (dir, cluster) = (tempfile::tempdir().unwrap(), Pretend::new(|| "CartPole-v1".into()));
    let mut agent = agent("ppo", "CartPole-v1", "n_envs=4 n_steps=50 n_epochs=1 batch_size=1000");
    for envs in [cluster.envs(), cluster.envs(), "CartPole-v1".into()] {
        agent.learn(300).unwrap();
        agent.save(dir.path()).unwrap();
        agent = kestrel_rl::Checkpoint::open(dir.path()).unwrap().load(Some(envs)).unwrap();
    }
    agent.learn(300).unwrap();
    assert_eq!((agent.steps(), agent.updates()), (1200, 6));
    assert!(agent.take_warnings()[0].contains("new episodes begin"));
}
