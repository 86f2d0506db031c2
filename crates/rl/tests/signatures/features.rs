//! For each family, a task that it cannot learn without pixels, memory or curiosity.

use kestrel_rl::{
    Env, EnvResult, Envs, Observation, Outcome, Rng, Space, Spaces, StopReason, TimeLimit,
    Transition,
};

use crate::common::agent;
use crate::{RAW, latest, update};

#[test]
fn a_cue_is_recalled_three_steps_later_with_either_memory_and_not_without() {
    for (algorithm, steps, own) in [
        ("ppo", 20_000, "n_envs=8 n_steps=32 n_epochs=4 learning_rate=2e-3 ent_coef=0.05"),
        ("impala", 40_000, "n_steps=8 learning_rate=3e-3"),
        ("dqn", 5000, "batch_size=32 learning_rate=2e-3 target_update_interval=100"),
        ("sac", 5000, "batch_size=32 learning_rate=2e-3 tau=0.02 prioritized=true"),
    ] {
        let scores =
            ["recurrent=gru memory_size=16", "recurrent=lstm memory_size=16", ""].map(|memory| {
                let mut agent =
                    agent(algorithm, "CueCorridor-v0", &format!("net_arch=32 {own} {memory}"));
                agent.learn(steps).unwrap();
                agent.evaluate(200, None).unwrap().mean()
            });
        assert!(scores[0] > 0.9 && scores[1] > 0.9 && scores[2] < 0.62, "{algorithm}: {scores:?}");
    }
}

#[test]
fn a_ball_that_is_only_in_pixels_is_caught() {
    let replay = "batch_size=32 learning_starts=500 train_freq=2 n_steps=3 gamma=0.9";
    for (algorithm, steps, own) in [
        ("ppo", 15_000, "n_envs=8 n_steps=32 n_epochs=4".to_owned()),
        ("dqn", 8000, format!("{replay} target_update_interval=100")),
        ("sac", 8000, format!("{replay} tau=0.02")),
    ] {
        let scored = |seed| {
            let settings =
                format!("net_arch=32 features_dim=32 learning_rate=1e-3 seed={seed} {own}");
            let mut agent = agent(algorithm, "CatchPixels-v0", &settings);
            agent.learn(steps).unwrap();
            agent.evaluate(200, None).unwrap().mean()
        };
        // One seed of PPO in four settles for some of the columns.
        let seeds = if algorithm == "ppo" { 4 } else { 1 };
        let score = (0..seeds).map(scored).sum::<f64>() / f64::from(seeds);
        assert!(score > 0.4, "{algorithm} scores {score}; a blind paddle scores -0.6");
    }
}

#[test]
fn the_bonus_of_steps_that_are_often_learned_falls_far_below_that_of_new_ones() {
    let spaces = Spaces::new(Space::discrete(40), Space::discrete(2));
    let settings =
        "curiosity=true learning_starts=0 buffer_size=20 batch_size=32 log_every=1 gamma=0";
    let mut dqn = agent("dqn", spaces, &format!("{RAW} {settings}"));
    let states: Vec<_> = (0..40).map(|state| Observation::from([f64::from(state)])).collect();
    let mut bonus_on = |states: &[Observation], updates| {
        let step = |i: usize| {
            Transition::new(
                &states[i],
                [&[0.0], &[1.0]][i % 2],
                Outcome::new(0.0, false),
                &states[(7 * i + 3) % 20],
            )
        };
        dqn.add_transitions(&(0..20).map(step).collect::<Vec<_>>()).unwrap();
        update(&mut dqn, updates);
        latest(&dqn, "train/curiosity_bonus")
    };
    let (known, new) = (bonus_on(&states[..20], 1000), bonus_on(&states[20..], 1));
    assert!(known < 0.2 * new, "{known} and {new}");
    assert!(latest(&dqn, "train/curiosity_inverse_loss") > 0.1);
}

#[test]
fn the_bonus_is_learned_as_reward_and_stays_out_of_returns() {
    let frozen =
        "curiosity=true curiosity_coef=0.3 curiosity_learning_rate=0 learning_rate=0.01 gamma=0.5";
    for (algorithm, own, steps) in [
        ("dqn", "n_steps=2 learning_starts=10", 3000),
        ("a2c", "n_envs=1", 20_000),
        ("td3", "n_steps=2 learning_starts=10 batch_size=8 tau=0.1", 2000),
    ] {
        let spaces = Spaces::new(Space::discrete(1), Space::discrete(1));
        let mut agent = agent(algorithm, spaces, &format!("{RAW} {frozen} net_arch=[] {own}"));
        let obs = Observation::from([0.0]);
        for t in 1..=steps {
            agent
                .observe(Transition::new(
                    &obs,
                    &[0.0],
                    Outcome::new(1.0, false).truncated(t % 10 == 0),
                    &obs,
                ))
                .unwrap();
            agent.update().unwrap();
        }
        let (bonus, value) = (
            latest(&agent, "train/curiosity_bonus"),
            agent.policy().inspect(&[obs]).unwrap().value[0],
        );
        assert!(
            bonus > 0.3 && (value - 2.0 * (1.0 + bonus)).abs() < 0.1,
            "{algorithm}: {value}, {bonus}"
        );
        assert_eq!(latest(&agent, "episode/return"), 10.0);
    }
}

#[test]
fn curiosity_leads_ppo_through_a_maze_that_pays_only_at_its_end() {
    let [curious, plain] = [true, false].map(|curiosity| {
        let mut agent = agent(
            "ppo",
            "SparseMaze-v0",
            &format!(
                "n_envs=8 n_steps=128 n_epochs=4 batch_size=256 learning_rate=1e-3 ent_coef=0.03 \
             lr_schedule=linear {}",
                if curiosity {
                    "curiosity=true curiosity_coef=0.1 curiosity_learning_rate=3e-3"
                } else {
                    ""
                }
            ),
        );
        agent.set([("stop_at_return", 1), ("eval_every", 10_000)]).unwrap();
        agent.learn(600_000).unwrap()
    });
    assert_eq!([curious, plain], [StopReason::StopAtReturn, StopReason::Steps]);
}

/// Thirty doors in a row, each of which one of four actions opens. Only the last pays.
struct Doors(usize);

impl Env for Doors {
    fn spaces(&self) -> Spaces {
        Spaces::new(Space::discrete(31), Space::discrete(4))
    }

    fn reset(&mut self, _: &mut Rng, obs: &mut Observation) -> EnvResult<()> {
        self.0 = 0;
        obs.set([0.0]);
        Ok(())
    }

    fn step(&mut self, action: &[f64], _: &mut Rng, obs: &mut Observation) -> EnvResult<Outcome> {
        self.0 += usize::from(action[0] as usize == self.0 % 4);
        obs.set([self.0 as f64]);
        Ok(Outcome::new(f64::from(self.0 == 30), self.0 == 30))
    }
}

/// DQN gets through with every seed and SAC with three in four, but neither ever without the bonus.
#[test]
fn curiosity_leads_through_doors_that_chance_does_not_open_in_time() {
    let shared = "net_arch=32 learning_rate=2e-3 batch_size=32 n_steps=3 train_freq=2 gamma=0.9 \
                  learning_starts=200 stop_at_return=1 eval_episodes=1 eval_every=1000";
    for (algorithm, seeds, own, bonus) in [
        ("dqn", 1, "target_update_interval=50", "curiosity=true curiosity_coef=1"),
        ("sac", 5, "tau=0.05 target_entropy_ratio=0.15", "curiosity=true curiosity_coef=0.1"),
    ] {
        let gets_through = |bonus| {
            (0..seeds).any(|seed| {
                let envs = Envs::new(|| TimeLimit::new(Doors(0), 40));
                let mut agent =
                    agent(algorithm, envs, &format!("{shared} {own} {bonus} seed={seed}"));
                agent.learn(30_000).unwrap() == StopReason::StopAtReturn
            })
        };
        assert_eq!([bonus, ""].map(gets_through), [true, false], "{algorithm}");
    }
}

/// Thirty-two images in turn, each of a few blots, and no reward.
struct Gallery(u64);

impl Env for Gallery {
    fn spaces(&self) -> Spaces {
        Spaces::new(Space::image(&[14, 14]), Space::boxed(&[-1.0], &[1.0]))
    }

    fn reset(&mut self, _: &mut Rng, obs: &mut Observation) -> EnvResult<()> {
        self.0 = (self.0 + 1) % 32;
        obs.extend_pixels(
            (0..196).map(|i| Rng::new(self.0 << 8 | (i / 56) << 4 | (i % 14 / 4)).below(256) as u8),
        );
        Ok(())
    }

    fn step(&mut self, _: &[f64], rng: &mut Rng, obs: &mut Observation) -> EnvResult<Outcome> {
        self.reset(rng, obs).map(|()| Outcome::new(0.0, false))
    }
}

#[test]
fn curl_learns_to_match_two_crops_without_any_reward() {
    let [taught, untaught] = [2e-3, 0.0].map(|rate| {
        let settings =
            "net_arch=16 features_dim=32 batch_size=32 learning_starts=64 tau=0.05 log_every=200";
        let mut curl = agent(
            "curl",
            Envs::new(|| Gallery(0)),
            &format!("{settings} contrastive_learning_rate={rate}"),
        );
        curl.learn(800).unwrap();
        ["accuracy", "loss"].map(|name| latest(&curl, &format!("train/contrastive_{name}")))
    });
    // A batch holds most images more than once, which no encoder can tell apart.
    assert!(taught[0] > 0.8 && taught[1] < 1.0, "{taught:?}");
    assert!(untaught[0] < 0.2 && untaught[1] > 3.0, "{untaught:?}");
}
