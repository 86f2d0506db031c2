use kestrel_rl::{
    Env, EnvResult, Envs, Observation, Outcome, Rng, Space, Spaces, Team, TeamEnv, TimeLimit,
    Transition,
};

use crate::common::{Alone, agent};
use crate::{RAW, assert_near, latest, lever, play_bandit};

fn lever_spaces() -> Spaces {
    Spaces::new(Space::unbounded(1), Space::boxed(&[-1.0], &[1.0]))
}

#[test]
fn a_critic_of_both_actions_learns_their_product_and_one_of_its_own_cannot() {
    let settings = "net_arch=32,32 learning_rate=3e-3 batch_size=64 noise_std=0.5 learning_starts=2000 \
                    actor_learning_rate=0 log_every=100";
    let (mut rng, mut alone) = (Rng::new(0), lever("ddpg", settings));
    play_bandit(&mut alone, 3000, |own| own * rng.uniform(-1.0, 1.0));

    let spaces = Spaces::team(["a", "b"].map(|name| (name, lever_spaces())));
    let mut team = agent("maddpg", spaces, &format!("{RAW} {settings}"));
    let obs = Observation::team([[1.0].into(), [1.0].into()]);
    for _ in 0..3000 {
        let action = team.act(&obs).unwrap().to_vec();
        let outcomes = [Outcome::new(action[0] * action[1], true); 2];
        team.observe(Transition::of_team(&obs, &action, &outcomes, &obs)).unwrap();
        team.update().unwrap();
    }
    let [joint, own] = [(&team, "/a"), (&alone, "")]
        .map(|(agent, name)| 2.0 * latest(agent, &format!("train/critic_loss{name}")));
    assert!(joint < 0.02 && own > 0.08, "squared errors of {joint} and {own}");
}

#[test]
fn with_one_agent_it_is_ddpg_to_the_last_bit() {
    for (task, own) in [
        ("Pendulum-v1", "action_noise=ou n_steps=3 prioritized=true n_envs=2"),
        ("CartPole-v1", ""),
        ("CartPole-v1", "recurrent=lstm memory_size=4 curiosity=true n_steps=2"),
        ("CatchPixels-v0", "features_dim=8"),
    ] {
        let make = move || kestrel_rl::host::builtin(task).unwrap().make(50);
        let settings = format!("net_arch=16 batch_size=16 learning_starts=100 {own}");
        let runs = [("ddpg", task.into()), ("maddpg", Envs::new(move || Team::new(Alone(make()))))];
        let [single, team] = runs.map(|(algorithm, envs): (_, Envs)| {
            let limit = if algorithm == "ddpg" { "env_kwargs.max_episode_steps=50" } else { "" };
            let mut agent = agent(algorithm, envs, &format!("{settings} {limit}"));
            agent.learn(600).unwrap();
            agent.parameters().into_iter().map(|parameter| parameter.values).collect::<Vec<_>>()
        });
        assert!(single == team, "{task}");
    }
}

/// `early` terminates at step 2 with 5, `late` joins then, and `steady` and `late` earn 1 a step.
struct Relay(f64);

impl TeamEnv for Relay {
    fn agents(&self) -> Vec<(String, Spaces)> {
        ["early", "steady", "late"].map(|name| (name.into(), lever_spaces())).into()
    }

    fn reset(&mut self, _: &mut Rng, obs: &mut [Observation]) -> EnvResult<()> {
        self.0 = 0.0;
        obs[..2].iter_mut().for_each(|obs| obs.set([100.0]));
        Ok(())
    }

    fn step(
        &mut self,
        actions: &[Vec<f64>],
        _: &mut Rng,
        obs: &mut [Observation],
        outcomes: &mut [Outcome],
    ) -> EnvResult<()> {
        self.0 += 1.0;
        let acting: Vec<_> = actions.iter().map(|action| !action.is_empty()).collect();
        assert_eq!(acting, [self.0 <= 2.0, true, self.0 > 2.0]);
        for agent in (0..3).filter(|&agent| acting[agent] || self.0 == 2.0) {
            obs[agent].set([100.0 + self.0.min(2.0)]);
            outcomes[agent].reward = f64::from(agent > 0 && acting[agent]);
        }
        outcomes[0] = Outcome::new(if self.0 == 2.0 { 5.0 } else { 0.0 }, self.0 == 2.0);
        Ok(())
    }

    fn snapshot(&self) -> Option<Vec<u8>> {
        Some(vec![self.0 as u8])
    }

    fn restore(&mut self, snapshot: &[u8]) -> EnvResult<()> {
        self.0 = snapshot[0].into();
        Ok(())
    }
}

fn relay() -> impl Env {
    TimeLimit::new(Team::new(Relay(0.0)), 5)
}

#[test]
fn an_agent_that_leaves_is_credited_and_the_others_go_on_past_the_time_limit() {
    for n_steps in [1, 3] {
        let settings =
            "net_arch=32 gamma=0.8 tau=0.1 learning_rate=3e-3 batch_size=64 lr_schedule=linear";
        let mut team = agent("maddpg", Envs::new(relay), &format!("{settings} n_steps={n_steps}"));
        team.learn(4000).unwrap();
        let scores = team.evaluate(2, None).unwrap();
        let returns: Vec<_> = scores.agent_means().collect();
        assert_eq!(returns, [("early", 5.0), ("steady", 5.0), ("late", 3.0)]);
        assert_near(&[scores.mean(), scores.length_mean()], &[13.0 / 3.0, 5.0], 1e-9);
        assert_eq!(latest(&team, "episode/return/late"), 3.0);

        let mut values = |obs: [Option<f64>; 3]| {
            let each = obs.map(|x| x.map(|x| [x].into()).unwrap_or_default());
            team.policy().inspect(&[Observation::team(each)]).unwrap().value
        };
        assert_near(&values([Some(100.0), Some(100.0), None])[..2], &[4.0, 5.0], 0.25);
        assert_near(&values([None, Some(102.0), Some(102.0)])[1..], &[5.0, 5.0], 0.25);
        let means =
            team.parameters().into_iter().find(|p| p.name == "obs_normalizer.mean").unwrap();
        assert_near(&means.values[..3], &[100.5, 101.5, 102.0], 0.01);
    }
}

#[test]
fn a_run_resumes_exactly_whoever_is_in_the_episode() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let new =
        || agent("maddpg", Envs::new(relay), "net_arch=8 batch_size=8 learning_starts=5 steps=40");
    let (mut whole, mut resumed) = (new(), new());
    whole.learn(40).unwrap();
    for _ in 0..10 {
        resumed.learn(4).unwrap();
        resumed.save(&file).unwrap();
        resumed =
            kestrel_rl::Checkpoint::open(&file).unwrap().load(Some(Envs::new(relay))).unwrap();
    }
    assert!(whole.parameters() == resumed.parameters());
}
