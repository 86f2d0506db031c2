//! IMPALA's actors, on their own threads.

mod common;

use std::cell::OnceCell;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Barrier, Mutex};

use common::agent;
use kestrel_rl::{
    Agent, Env, EnvResult, Envs, Error, EventKind, Observation, Outcome, Rng, Space, Spaces,
    StopReason,
};

#[derive(Default)]
struct Counts {
    made: AtomicU64,
    steps: AtomicU64,
    threads_seen: AtomicU64,
    threads_ended: AtomicU64,
}

/// Lives as long as its thread.
struct Presence(Arc<Counts>);

impl Drop for Presence {
    fn drop(&mut self) {
        self.0.threads_ended.fetch_add(1, SeqCst);
    }
}

thread_local!(static PRESENCE: OnceCell<Presence> = const { OnceCell::new() });

/// Episodes of ten steps, each of which pays the environment's number.
struct Counted {
    counts: Arc<Counts>,
    number: u64,
    steps: u64,
    fails_at: Option<u64>,
}

impl Env for Counted {
    fn spaces(&self) -> Spaces {
        Spaces::new(Space::unbounded(1), Space::discrete(2))
    }

    fn reset(&mut self, _: &mut Rng, obs: &mut Observation) -> EnvResult<()> {
        obs.set([0.0]);
        Ok(())
    }

    fn step(&mut self, _: &[f64], _: &mut Rng, obs: &mut Observation) -> EnvResult<Outcome> {
        let arrive = || {
            self.counts.threads_seen.fetch_add(1, SeqCst);
            Presence(self.counts.clone())
        };
        PRESENCE.with(|presence| _ = presence.get_or_init(arrive));
        self.counts.steps.fetch_add(1, SeqCst);
        self.steps += 1;
        if self.fails_at == Some(self.steps) {
            return Err("the valve is stuck".into());
        }
        obs.set([self.steps as f64]);
        Ok(Outcome::new(self.number as f64, self.steps.is_multiple_of(10)))
    }
}

/// Three actors with five environments, the last of which may fail.
fn impala(fails_at: Option<u64>) -> (Agent, Arc<Counts>) {
    let counts = Arc::new(Counts::default());
    let shared = counts.clone();
    let envs = Envs::new(move || {
        let number = shared.made.fetch_add(1, SeqCst);
        Counted {
            counts: shared.clone(),
            number,
            steps: 0,
            fails_at: fails_at.filter(|_| number == 4),
        }
    });
    (
        agent("impala", envs, "n_envs=5 n_actors=3 queue_size=2 n_steps=8 net_arch=8 log_every=1M"),
        counts,
    )
}

/// What the queue and the actors' hands can hold: five unrolls of two environments, and one in use.
const AHEAD: u64 = 6 * 8 * 2;

#[test]
fn actors_run_a_bounded_way_ahead_on_stale_weights_and_no_step_is_lost() {
    let ((mut agent, counts), mut episodes) = (impala(None), [0; 5]);
    while episodes.contains(&0) || agent.steps() < 20_000 {
        let watch = |agent: &mut Agent, event: &kestrel_rl::Event| {
            assert!(counts.steps.load(SeqCst) <= agent.steps() + AHEAD);
            if let (EventKind::Episode, Some(env)) = (event.kind, event.env) {
                assert_eq!(event.get("episode/return"), Some(10.0 * env as f64));
                episodes[env] += 1;
            }
            Ok(true)
        };
        agent.learn_with(777, watch).unwrap();
        assert_eq!(counts.threads_seen.load(SeqCst), counts.threads_ended.load(SeqCst));
    }
    assert!(counts.threads_seen.load(SeqCst) >= 3 && agent.updates() >= agent.steps() / 41);
    let metrics = agent.history().pop().unwrap().metrics;
    let lag = metrics.iter().find(|(name, _)| name == "train/policy_lag").unwrap().1;
    assert!(lag > 0.0 && lag < 20.0, "{lag}");
}

#[test]
fn a_failing_actor_fails_the_run_with_its_error_and_leaves_no_thread() {
    let (mut agent, counts) = impala(Some(50));
    let error = agent.learn(1 << 40).unwrap_err();
    assert!(matches!(&error, Error::Env(own) if own.to_string() == "the valve is stuck"));
    assert_eq!(counts.threads_seen.load(SeqCst), counts.threads_ended.load(SeqCst));
    assert_eq!(agent.learn(1000).unwrap(), StopReason::Steps);
}

#[test]
fn an_actor_that_is_stuck_does_not_hide_the_error_of_another() {
    /// One waits for the gate. The other fails once that one is waiting.
    struct Gated(Option<Arc<Mutex<()>>>, Arc<Barrier>);

    impl Env for Gated {
        fn spaces(&self) -> Spaces {
            Spaces::new(Space::unbounded(1), Space::discrete(2))
        }

        fn reset(&mut self, _: &mut Rng, obs: &mut Observation) -> EnvResult<()> {
            obs.set([0.0]);
            Ok(())
        }

        fn step(&mut self, _: &[f64], _: &mut Rng, _: &mut Observation) -> EnvResult<Outcome> {
            self.1.wait();
            self.0.iter().for_each(|gate| drop(gate.lock()));
            Err("the valve is stuck".into())
        }
    }

    let (gate, both) = (Arc::new(Mutex::new(())), Arc::new(Barrier::new(2)));
    let (_shut, mut first) = (gate.lock(), Some(gate.clone()));
    let mut agent =
        agent("impala", Envs::new(move || Gated(first.take(), both.clone())), "n_envs=2");
    assert!(agent.learn(100).unwrap_err().to_string().contains("the valve"));
    assert!(agent.take_warnings()[0].contains("still in an environment's step"));
}

#[test]
fn a_new_length_of_unroll_reaches_actors_that_are_running() {
    let mut agent =
        agent("impala", "CartPole-v1", "n_envs=2 n_steps=200 net_arch=8 log_every=4000");
    agent.learn_with(12_000, |agent, _| agent.set([("n_steps", 5)]).map(|()| true)).unwrap();
    let metrics = agent.history().pop().unwrap().metrics;
    assert!(metrics.iter().any(|(name, lag)| name == "train/policy_lag" && *lag < 10.0));
}

#[test]
fn a_callback_may_save_evaluate_and_close_while_actors_run() {
    let (file, mut agent) =
        (tempfile::NamedTempFile::new().unwrap(), agent("impala", "CartPole-v1", ""));
    let meddle = |agent: &mut Agent, event: &kestrel_rl::Event| {
        if event.kind == EventKind::Update {
            agent.save(&file)?;
            agent.evaluate(1, None)?;
            agent.close()?;
        }
        Ok(agent.updates() < 5)
    };
    assert_eq!(agent.learn_with(10_000, meddle).unwrap(), StopReason::Callback);
    let mut resumed = Agent::load(&file).unwrap();
    assert!(resumed.parameters() == agent.parameters());
    resumed.learn(1600).unwrap();
    assert_eq!(resumed.updates(), 15);
    assert!(resumed.take_warnings()[0].contains("new episodes begin"));
}
