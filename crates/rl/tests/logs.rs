//! Learning from logs: alone, beside an environment, and as a start for learning in one.

mod common;

use common::{add_noise, agent, settings};
use kestrel_rl::{Agent, Observation, Outcome, Rng, Space, Spaces, Transition};

fn latest(agent: &Agent, name: &str) -> f64 {
    let metrics = agent.history().into_iter().flat_map(|row| row.metrics);
    metrics.rev().find(|(own, _)| own == name).unwrap().1
}

/// Episodes of two steps. The first action is mostly low, and the second step pays for it if it was high.
fn delayed(algorithm: &str, scale: f64, own: &str) -> Agent {
    let spaces = Spaces::new(Space::unbounded(2), Space::boxed(&[0.0], &[10.0]));
    let mut agent =
        Agent::new(settings(algorithm, &format!("net_arch=32,32 batch_size=64 {own}")), spaces)
            .unwrap();
    let (rng, start) = (&mut Rng::new(0), Observation::from([0.0, 0.0]));
    let rows: Vec<_> = (0..1000)
        .map(|_| [rng.uniform(1.0, 6.0)])
        .map(|a| (a, Observation::from([1.0, a[0]])))
        .collect();
    let steps = rows.iter().flat_map(|(action, next)| {
        let paid = Outcome::new(scale * action[0], true);
        [
            Transition::new(&start, action, Outcome::default(), next),
            Transition::new(next, &[5.0], paid, next),
        ]
    });
    agent.add_transitions(&steps.collect::<Vec<_>>()).unwrap();
    agent
}

#[test]
fn bc_copies_the_log_and_the_others_improve_on_it_within_its_actions_in_any_units() {
    for (name, range) in [("bc", 3.3..3.7), ("td3-bc", 4.4..5.0), ("iql", 4.5..6.0)] {
        let chosen = [1.0, 1e-4, 1e5].map(|scale| {
            let mut agent = delayed(name, scale, if name == "td3-bc" { "alpha=0.4" } else { "" });
            agent.learn(1500).unwrap();
            assert_eq!((agent.steps(), agent.updates()), (1500, 1500));
            agent.predict(&[0.0, 0.0].into()).unwrap()[0]
        });
        assert!(
            chosen.iter().all(|x| range.contains(x) && (x - chosen[0]).abs() < 0.2),
            "{name}: {chosen:?}"
        );
    }
}

#[test]
fn what_is_held_out_is_never_learned() {
    let spaces = Spaces::new(Space::unbounded(30), Space::discrete(2));
    let mut bc = agent("bc", spaces, "holdout_fraction=0.25 log_every=500");
    bc.learn(1500).unwrap();
    assert!(latest(&bc, "train/loss") < 0.05, "it has learned its noise by heart");
    assert!(latest(&bc, "holdout/loss") > 0.8 && latest(&bc, "holdout/accuracy") < 0.7);
}

/// Steps pay 1 in the log, and 0 in the agent's own loop. So the learned value is the log's share of a batch.
#[test]
fn a_log_keeps_its_share_of_each_batch_after_replay_has_filled_up() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let (spaces, obs) =
        (Spaces::new(Space::unbounded(1), Space::discrete(1)), Observation::from([0.0]));
    let step = |reward| Transition::new(&obs, &[0.0], Outcome::new(reward, true), &obs);
    for (fraction, value) in [(0.0, 0.0), (0.25, 0.25), (0.7, 0.7)] {
        let base = "buffer_size=50 learning_starts=0 train_freq=1 net_arch=[] learning_rate=0.01 normalize_reward=false";
        let mut dqn =
            agent("dqn", spaces.clone(), &format!("{base} batch_size=10 data_fraction={fraction}"));
        dqn.add_transitions(&[step(1.0); 20]).unwrap();
        for time in 0..1000 {
            dqn.observe(step(0.0)).and_then(|()| dqn.update()).unwrap();
            if time == 77 {
                dqn = dqn.save(&file).and_then(|()| Agent::load(&file)).unwrap();
            }
        }
        let q = dqn.policy().inspect(std::slice::from_ref(&obs)).unwrap().q[0];
        assert!((q - value).abs() < 0.04, "{q} with {fraction}");
        assert_eq!(dqn.add_transitions(&[step(1.0)]).is_err(), fraction > 0.0);
    }
}

#[test]
fn a_clones_actor_acts_alike_in_each_algorithm_and_is_held_still_at_first() {
    let file = tempfile::NamedTempFile::new().unwrap();
    for (clone, env, own, online) in [
        ("bc", "Pendulum-v1", "", &["ppo", "a2c", "vpg", "sac", "tqc", "td3", "ddpg"][..]),
        ("td3-bc", "Pendulum-v1", "norm=layer", &["ppo", "sac", "td3"]),
        ("iql", "CartPole-v1", "recurrent=gru memory_size=4", &["ppo", "sac", "td3"]),
        ("bc", "CatchPixels-v0", "features_dim=8", &["ppo", "sac"]),
    ] {
        let mut cloned = agent(clone, env, &format!("net_arch=9,7 batch_size=16 {own}"));
        cloned.learn(50).and_then(|_| cloned.save_policy(&file)).unwrap();
        let scores = cloned.evaluate(3, None).unwrap();
        for name in online {
            let has_replay = settings(name, "").get("buffer_size").is_some();
            let pace =
                if has_replay { "learning_starts=50 batch_size=16" } else { "n_steps=25 n_envs=1" };
            let own = settings(name, &format!("clone_warmup_steps=100 {pace}"));
            let mut agent = Agent::from_weights(&file, own, env).unwrap();
            assert!(
                (agent.evaluate(3, None).unwrap().mean() - scores.mean()).abs() < 0.01,
                "{name}"
            );
            let weights = |agent: &mut Agent| {
                let each = agent.parameters().into_iter().filter(|own| !own.is_statistic());
                each.partition::<Vec<_>, _>(|own| {
                    ["actor", "enc", "log_ent_coef"].iter().any(|start| own.name.starts_with(start))
                })
            };
            let before = weights(&mut agent);
            agent.learn(100).unwrap();
            let held = weights(&mut agent);
            assert!(held.0 == before.0 && held.1 != before.1, "{name}");
            agent.learn(100).unwrap();
            assert!(weights(&mut agent).0 != before.0, "{name}");
        }
    }
}

/// It starts from a clone that acts 0. Replay has episodes of `length` steps that each pay 1 + a / 10 and cost 1: a
/// log of poor actions, and the agent's own around 0, which just reach `learning_starts`.
fn after_a_clone(algorithm: &str, length: usize, own: &str) -> Agent {
    let file = tempfile::NamedTempFile::new().unwrap();
    let (spaces, obs) =
        (Spaces::new(Space::unbounded(1), Space::boxed(&[-1.0], &[1.0])), Observation::from([0.0]));
    let [log, steps] = [&[[-0.3]; 2], &[[-0.3], [0.3]]].map(|actions| {
        let each = (1..=1000).map(|t| {
            let outcome = Outcome::new(1.0 + actions[t % 2][0] / 10.0, t % length == 0);
            Transition::new(&obs, &actions[t % 2], outcome.with_cost(1.0), &obs)
        });
        each.collect::<Vec<_>>()
    });
    Agent::new(settings("bc", "net_arch=[]"), spaces.clone()).unwrap().save_policy(&file).unwrap();
    let base = "learning_starts=1999 normalize_reward=false critic_arch=[] lr_schedule=constant";
    let own = settings(algorithm, &format!("{base} {own}"));
    let mut agent = Agent::from_weights(&file, own, spaces).unwrap();
    agent.add_transitions(&log).unwrap();
    steps.into_iter().for_each(|step| agent.observe(step).map(drop).unwrap());
    agent
}

/// Halfway, w is 4 / 2^4, and -Q + w |Q| a^2 with Q = 1 + a / 10 is lowest at a = 0.196. In the end nothing holds it.
#[test]
fn an_actor_from_a_clone_is_drawn_to_its_own_actions_until_it_is_free() {
    for (name, own) in [
        ("td3", "saturation_penalty=0"),
        ("ddpg", "saturation_penalty=0"),
        ("pd-ddpg", "saturation_penalty=0 cost_limit=100"),
        ("sac", "ent_coef=0"),
        ("tqc", "ent_coef=0"),
    ] {
        let own = format!(
            "{own} clone_warmup_steps=300 learning_rate=0.02 critic_learning_rate=0.005 adam_beta2=0.9"
        );
        let mut agent = after_a_clone(name, 1, &own);
        let [halfway, free] = [1800, 4000].map(|updates| {
            (0..updates).try_for_each(|_| agent.update().map(drop)).unwrap();
            agent.predict(&[0.0].into()).unwrap()[0]
        });
        assert!((halfway - 0.196).abs() < 0.02 && free > 0.9, "{name}: {halfway}, {free}");
    }
}

/// The targets never move, so Q is the sum of one return's rewards, and a little of what the targets began with.
#[test]
fn critics_after_a_clone_begin_with_long_returns_and_end_with_their_own() {
    let own = "clone_warmup_steps=500 learning_rate=0.05 actor_learning_rate=0 gamma=0.9 tau=1e-12 n_steps=2";
    let mut ddpg = after_a_clone("ddpg", 1000, own);
    let [held, free] = [500, 5500].map(|updates| {
        (0..updates).try_for_each(|_| ddpg.update().map(drop)).unwrap();
        ddpg.policy().inspect(&[[0.0].into()]).unwrap().q[0]
    });
    let sum = |steps| (1.0 - 0.9_f64.powi(steps)) / 0.1;
    let target = (free - sum(2)) / 0.81;
    assert!(target.abs() < 1.0, "{free}");
    assert!((held - sum(10) - 0.9_f64.powi(10) * target).abs() < 0.2, "{held}");
}

#[test]
fn a_costs_multiplier_does_not_grow_while_the_actor_cannot_answer() {
    let mut agent =
        after_a_clone("pd-ddpg", 1, "clone_warmup_steps=200 learning_rate=0.05 cost_limit=0");
    let [held, later] = [190, 500].map(|updates| {
        (0..updates).try_for_each(|_| agent.update().map(drop)).unwrap();
        agent.parameters().into_iter().find(|own| own.name == "multiplier").unwrap().values[0]
    });
    assert!(held == 0.0 && later > 0.0, "{held}, {later}");
}

#[test]
fn ppo_takes_small_steps_from_a_clone_unless_its_rate_is_given() {
    let file = tempfile::NamedTempFile::new().unwrap();
    agent("bc", "Pendulum-v1", "").save_policy(&file).unwrap();
    for (own, rate) in [("", 6e-5), ("learning_rate=0.001", 1e-3)] {
        let own = settings("ppo", &format!("{own} n_envs=1 n_steps=64 log_every=64"));
        let mut ppo = Agent::from_weights(&file, own, "Pendulum-v1").unwrap();
        ppo.learn(64).unwrap();
        assert!((latest(&ppo, "train/learning_rate") / rate - 1.0).abs() < 1e-3);
    }
}

#[test]
fn each_refusal_names_what_to_do() {
    let file = tempfile::NamedTempFile::new().unwrap();
    agent("bc", "Pendulum-v1", "").save_policy(&file).unwrap();
    let spaces = Spaces::new(Space::unbounded(1), Space::boxed(&[0.0], &[1.0]));
    let mut sac = agent("sac", spaces.clone(), "learning_starts=10");
    add_noise(&mut sac, 40);
    let new = |name, own| Agent::new(settings(name, own), "Pendulum-v1");
    let unbounded = Spaces::new(Space::unbounded(1), Space::unbounded(1));
    for (result, remedy) in [
        (
            Agent::from_weights(&file, settings("xqc", ""), "Pendulum-v1").map(drop),
            "start ppo, sac or td3",
        ),
        (
            Agent::from_weights(&file, settings("ppo", "activation=tanh"), "Pendulum-v1").map(drop),
            "leave it out",
        ),
        (new("ppo", "clone_warmup_steps=5").map(drop), "does not start from"),
        (new("sac", "data_fraction=0.5 prioritized=true").map(drop), "set prioritized to false"),
        (new("sac", "data_fraction=0.5").unwrap().learn(1).map(drop), "--data"),
        (new("iql", "").unwrap().learn(1).map(drop), "--data"),
        (Agent::new(settings("bc", ""), unbounded).map(drop), "finite bounds"),
        (sac.learn(1).map(drop), "use iql, td3-bc or bc"),
    ] {
        let said = result.unwrap_err().to_string();
        assert!(said.contains(remedy), "{said}");
    }
    sac.update().unwrap();
    assert!(sac.take_warnings()[0].contains("use iql, td3-bc or bc"));
}
