//! Hindsight replay, in every algorithm that has replay.

use kestrel_rl::extend::Actions;
use kestrel_rl::host::REGISTRY;
use kestrel_rl::{
    Agent, Checkpoint, Env, EnvResult, Envs, Observation, Outcome, Rng, Space, Spaces, TimeLimit,
};

use crate::common::{agent, envs_for, settings};
use crate::small;

/// Walks along a line, a place a step. Its own goal is always out of reach.
#[derive(Clone)]
struct Line {
    place: f64,
    is_continuous: bool,
    /// What all places are counted from.
    origin: f64,
    /// What `step` multiplies the goal's reward by, and then adds.
    reward: [f64; 2],
}

const LINE: Line = Line { place: 0.0, is_continuous: false, origin: 0.0, reward: [1.0, 0.0] };

impl Line {
    fn goal(&self) -> f64 {
        self.origin + 50.0
    }

    fn envs(self) -> Envs {
        Envs::new(move || TimeLimit::new(self.clone(), 6))
    }
}

impl Env for Line {
    fn spaces(&self) -> Spaces {
        let seen =
            Space::dict(["achieved_goal", "desired_goal"].map(|key| (key, Space::unbounded(1))));
        Spaces::new(
            seen,
            if self.is_continuous { Space::boxed(&[0.0], &[1.0]) } else { Space::discrete(2) },
        )
    }

    fn reset(&mut self, _: &mut Rng, obs: &mut Observation) -> EnvResult<()> {
        self.place = self.origin;
        obs.set([self.place, self.goal()]);
        Ok(())
    }

    fn step(&mut self, action: &[f64], _: &mut Rng, obs: &mut Observation) -> EnvResult<Outcome> {
        self.place += action[0].round();
        obs.set([self.place, self.goal()]);
        let own = self.compute_outcome(&[self.place], &[self.goal()]).unwrap();
        Ok(Outcome::new(own.reward * self.reward[0] + self.reward[1], own.terminated)
            .with_cost(0.5))
    }

    fn compute_outcome(&self, achieved: &[f64], desired: &[f64]) -> Option<Outcome> {
        let distance = (achieved[0] - desired[0]).abs();
        Some(Outcome::new(-distance, distance < 0.5))
    }

    fn snapshot(&self) -> Option<Vec<u8>> {
        Some(self.place.to_le_bytes().into())
    }

    fn restore(&mut self, snapshot: &[u8]) -> EnvResult<()> {
        self.place = f64::from_le_bytes(snapshot.try_into()?);
        Ok(())
    }
}

#[test]
fn each_relabels_and_resumes_exactly_or_refuses() {
    let file = tempfile::NamedTempFile::new().unwrap();
    for (entry, (name, _, base)) in
        REGISTRY.iter().zip(small()).filter(|(_, own)| own.2.contains("buffer_size"))
    {
        let line = Line { is_continuous: entry.actions == Actions::Continuous, ..LINE };
        let envs = || {
            let line = line.clone();
            envs_for(entry, move || TimeLimit::new(line.clone(), 6))
        };
        let base = base.replace("buffer_size=300", "buffer_size=130").replace("features_dim=8", "");
        let variant = if name == "grac" { "variant=bounded" } else { "" };
        let own = format!("{base} her=true n_steps=3 n_envs=2 {variant}");
        if ["hiro", "maddpg", "curl", "grac"].contains(&name) {
            assert!(Agent::new(settings(name, &own), envs()).is_err(), "{name}");
            if name != "grac" {
                continue;
            }
        }
        let own = own + if name == "grac" { " reward_min=-50 reward_max=0" } else { "" };
        let learned = |more: &str, steps| {
            let mut agent = agent(name, envs(), &format!("{own} {more}"));
            agent.learn(steps).unwrap();
            agent
        };
        learned("", 150).save(&file).unwrap();
        let mut resumed = Checkpoint::open(&file).unwrap().load(Some(envs())).unwrap();
        resumed.learn(50).unwrap();
        assert!(learned("", 200).parameters() == resumed.parameters(), "{name}");
        assert!(learned("n_sampled_goal=1", 200).parameters() != resumed.parameters(), "{name}");
    }
}

/// With a cost of 0.25 for each step and gamma 0.5, going right towards a goal 1, 2 and 3 places away is worth
/// -0.25, -1.25 - 0.125 and -2.25 - 0.6875. Only relabeling shows any such goal, and each ends its episode.
#[test]
fn values_of_goals_that_were_never_set_are_those_worked_by_hand() {
    for (origin, n_steps) in [(0.0, 1), (1e9, 1), (0.0, 3)] {
        let base = "her=true gamma=0.5 net_arch=64,64 learning_rate=3e-3 lr_schedule=linear train_freq=1 \
                    target_update_interval=100 steps=6000 learning_starts=500 exploration_final_eps=0.3";
        let line = Line { origin, reward: [1.0, -0.25], ..LINE };
        let mut dqn =
            agent("dqn", line.envs(), &format!("{base} n_steps={n_steps} normalize_reward=false"));
        dqn.learn(6000).unwrap();
        // Longer returns follow the exploring policy, but one that has reached its goal ends there.
        for (ahead, value) in [(1.0, -0.25), (2.0, -1.375), (3.0, -2.9375)]
            .into_iter()
            .take(if n_steps > 1 { 1 } else { 3 })
        {
            let q = dqn.policy().inspect(&[[origin, origin + ahead].into()]).unwrap().q;
            assert!(
                (q[1] - value).abs() < 0.15,
                "{origin} {n_steps}: {q:?} for a goal {ahead} away"
            );
        }
    }
}

#[test]
fn rewards_that_do_not_follow_the_rule_are_refused() {
    let mut dqn =
        agent("dqn", Line { reward: [10.0, 0.0], ..LINE }.envs(), "her=true batch_size=64");
    let said = dqn.learn(3000).unwrap_err().to_string();
    assert!(said.contains("10.000 times"), "{said}");
}

#[test]
fn what_it_cannot_go_with_is_refused() {
    for (env, own, cause) in [
        ("CartPole-v1", "", "achieved_goal"),
        ("BitFlip-v0", "recurrent=gru", "recurrent"),
        ("BitFlip-v0", "curiosity=true", "curiosity"),
        ("BitFlip-v0", "overlap=true", "overlap"),
        ("BitFlip-v0", "reward_transform=sign", "reward_transform"),
    ] {
        let said =
            Agent::new(settings("dqn", &format!("her=true {own}")), env).err().unwrap().to_string();
        assert!(said.contains(cause), "{said}");
    }
    let said = Agent::new(settings("dqn", "her=true"), LINE.spaces()).err().unwrap().to_string();
    assert!(said.contains("needs an environment"), "{said}");
}

#[test]
fn twelve_bits_are_flipped_only_with_hindsight() {
    let [without, with] = [false, true].map(|her| {
        let own = format!(
            "her={her} env_kwargs.n_bits=12 gamma=0.9 train_freq=2 steps=16000 learning_rate=2e-3"
        );
        let mut dqn =
            agent("dueling-dqn", "BitFlip-v0", &format!("{own} target_update_interval=200"));
        dqn.learn(16_000).unwrap();
        dqn.evaluate(100, None).unwrap().success_rate().unwrap()
    });
    assert!(without < 0.1 && with > 0.8, "{without} and {with}");
}
