//! One suite over the registry.

#[path = "../common/mod.rs"]
mod common;
mod encoders;
mod features;
mod hindsight;
mod networks;
mod overlap;
mod settings;

use common::{agent, envs_for, task};
use kestrel_rl::extend::Actions;
use kestrel_rl::host::{REGISTRY, builtin};
use kestrel_rl::{
    Agent, Env, EnvResult, Observation, Outcome, Policy, Rng, Settings, Space, Spaces, Transition,
};

/// Each algorithm with a task that it fits, and settings that update early and often.
fn small() -> impl Iterator<Item = (&'static str, &'static str, String)> {
    REGISTRY.iter().map(|entry| {
        let (env, _) = task(entry);
        let has = |key| Settings::new(entry.name).unwrap().get(key).is_some();
        let data = match (has("buffer_size"), has("n_epochs")) {
            _ if entry.needs().contrasts_images => {
                "learning_starts=100 buffer_size=300 batch_size=4 train_freq=2 features_dim=8"
            }
            _ if entry.is_offline() => "batch_size=64",
            // Batch norm needs four sequences.
            _ if ["xqc", "crossq"].contains(&entry.name) => {
                "learning_starts=100 buffer_size=300 batch_size=32"
            }
            (true, _) => "learning_starts=100 buffer_size=300 batch_size=16",
            (_, true) => "n_steps=64 n_envs=1 n_epochs=2 batch_size=32",
            _ if has("policy_lag") => "n_steps=8 n_envs=1 policy_lag=2",
            _ => "n_steps=8 n_envs=1",
        };
        (entry.name, env, format!("{data} net_arch=16,16 steps=1000 lr_schedule=linear"))
    })
}

/// A cue says which way to go, but the first step only sets out, and the second is paid.
struct Fork {
    is_continuous: bool,
    scale: f64,
    cue: f64,
    score: Option<f64>,
}

impl Env for Fork {
    fn spaces(&self) -> Spaces {
        let action =
            if self.is_continuous { Space::boxed(&[0.0], &[1.0]) } else { Space::discrete(2) };
        Spaces::new(Space::unbounded(2), action)
    }

    fn reset(&mut self, rng: &mut Rng, obs: &mut Observation) -> EnvResult<()> {
        (self.cue, self.score) = (rng.below(2) as f64, None);
        obs.set([self.cue, -1.0].map(|x| (x + 5.0) * self.scale));
        Ok(())
    }

    fn step(&mut self, action: &[f64], _: &mut Rng, obs: &mut Observation) -> EnvResult<Outcome> {
        let paid = self.score.replace(1.0 - (action[0] - self.cue).abs());
        obs.set([0.5, self.score.unwrap()].map(|x| (x + 5.0) * self.scale));
        Ok(Outcome::new(paid.unwrap_or(0.0) * self.scale, paid.is_some()).with_cost(0.0))
    }
}

/// CURL needs images, and HIRO places to reach, so they have tasks of their own.
#[test]
fn the_defaults_learn_a_delayed_reward_in_any_units() {
    let online = REGISTRY.iter().filter(|entry| !entry.is_offline());
    for entry in online.filter(|entry| !entry.needs().contrasts_images && !entry.needs().sets_goals)
    {
        for (scale, seed) in [(1.0, 1), (1000.0, 2), (0.01, 3)] {
            let is_continuous = entry.actions == Actions::Continuous
                || (entry.actions != Actions::Discrete && seed == 2);
            let envs =
                envs_for(entry, move || Fork { is_continuous, scale, cue: 0.0, score: None });
            let mut agent = agent(entry.name, envs, &format!("seed={seed} net_arch=32,32"));
            let has_replay = agent.settings().get("buffer_size").is_some();
            agent.learn(if has_replay { 3000 } else { 30_000 }).unwrap();
            let score = agent.evaluate(50, None).unwrap().mean() / scale;
            assert!(score > 0.8, "{} scores {score} at scale {scale}; chance is 0.5", entry.name);
        }
    }
}

#[test]
fn a_seed_repeats_a_run_whatever_is_evaluated_on_the_way() {
    for (name, env, settings) in small() {
        let [first, watched, other] = ["seed=1", "seed=1 eval_every=150", "seed=2"].map(|own| {
            let mut agent = agent(name, env, &format!("{settings} n_envs=2 {own}"));
            agent.learn(1000).unwrap();
            agent.parameters()
        });
        assert!(first == watched && first != other, "{name}");
    }
}

#[test]
fn threads_change_no_result() {
    for name in ["sac", "grac"] {
        let [one, two, five] = [1, 2, 5].map(|threads| {
            let settings = format!("net_arch=200,200 learning_starts=50 threads={threads}");
            let mut agent = agent(name, "Pendulum-v1", &settings);
            agent.learn(60).unwrap();
            agent.parameters()
        });
        assert!(one == two && one == five, "{name}");
    }
}

#[test]
fn a_saved_agent_goes_on_exactly() {
    let dir = tempfile::tempdir().unwrap();
    let prioritized = small().filter(|(_, _, settings)| settings.contains("buffer_size"));
    let prioritized =
        prioritized.map(|(name, env, base)| (name, env, base + " prioritized=true n_steps=3"));
    for (name, env, settings) in small().chain(prioritized) {
        let mut whole = agent(name, env, &format!("{settings} n_envs=2"));
        whole.learn(1000).unwrap();
        let mut resumed = agent(name, env, &format!("{settings} n_envs=2"));
        for steps in [50, 420, 530] {
            resumed.learn(steps).unwrap();
            resumed.save(dir.path().join(name)).unwrap();
            let (_, obs) = task(REGISTRY.iter().find(|entry| entry.name == name).unwrap());
            let mut policy = Policy::load(dir.path().join(name)).unwrap();
            let [ours, theirs] = [resumed.policy(), &mut policy].map(|policy| {
                policy.reset();
                let mut seen = policy.inspect_agents(std::slice::from_ref(&obs), None).unwrap();
                if seen.is_empty() {
                    seen.push(policy.inspect(std::slice::from_ref(&obs)).unwrap());
                }
                format!("{:?} {seen:?}", policy.predict(&obs).unwrap())
            });
            assert_eq!(ours, theirs, "{name}");
            resumed = Agent::load(dir.path().join(name)).unwrap();
        }
        assert!(whole.parameters() == resumed.parameters(), "{name}");
        assert_eq!((whole.updates(), Vec::new()), (resumed.updates(), resumed.take_warnings()));
    }
}

#[test]
fn the_callers_loop_learns_exactly_as_the_agents_own() {
    let on_the_other_task = |(name, env, settings)| {
        (name, if env == "CartPole-v1" { "Pendulum-v1" } else { "CartPole-v1" }, settings)
    };
    for (name, env_name, settings) in small().chain(small().map(on_the_other_task)) {
        if Agent::new(Settings::new(name).unwrap(), env_name)
            .map_or(true, |own| own.settings().is_offline())
        {
            continue;
        }
        let mut own = agent(name, env_name, &settings);
        own.learn(1000).unwrap();

        let task = builtin(env_name).unwrap();
        let mut env = task.make(task.max_episode_steps);
        let mut rng = Rng::new(Rng::stream(0, "environments").seed() >> 33);
        let mut called = agent(name, env.spaces(), &settings);
        let (mut obs, mut next_obs) = Default::default();
        env.reset(&mut rng, &mut obs).unwrap();
        for _ in 0..1000 {
            let action = called.act(&obs).unwrap().to_vec();
            let outcome = env.step(&action, &mut rng, &mut next_obs).unwrap();
            let mut transition = Transition::new(&obs, &action, outcome, &next_obs);
            transition.agent_outcomes = env.agent_outcomes();
            called.observe(transition).unwrap();
            called.update().unwrap();
            std::mem::swap(&mut obs, &mut next_obs);
            if outcome.ended() {
                env.reset(&mut rng, &mut obs).unwrap();
            }
        }
        assert!(own.parameters() == called.parameters(), "{name} on {env_name}");
    }
}
