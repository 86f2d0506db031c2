//! The user's own layers and random shifts, in every algorithm.

use kestrel_rl::config::{Conv, Encoders, Layer, Pool};
use kestrel_rl::extend::Actions;
use kestrel_rl::host::{Entry, REGISTRY};
use kestrel_rl::{
    Agent, Checkpoint, Env, EnvResult, Envs, Observation, Outcome, Policy, Ppo, Rng, Space, Spaces,
};
use kestrel_rl::{DType, Kind, Leaf};

use crate::common::{add_noise, envs_for, settings};
use crate::small;

/// Shows noise in parts of every kind.
struct Scene {
    is_discrete: bool,
}

impl Scene {
    fn show(rng: &mut Rng, obs: &mut Observation) {
        obs.set([rng.normal(), rng.below(50) as f64]);
        obs.extend((0..9 + 8).map(|_| rng.normal()));
        obs.extend((0..4).map(|_| rng.below(2) as f64));
        obs.extend_pixels((0..7 * 9 * 2).map(|_| rng.below(256) as u8));
    }
}

impl Env for Scene {
    fn spaces(&self) -> Spaces {
        let things = Space::Leaf(Leaf::new(Kind::Box, DType::Float32, &[4, 2], &[-9.0], &[9.0]));
        let observation = Space::dict([
            ("speed", Space::unbounded(1)),
            ("room", Space::discrete(50)),
            ("rays", Space::unbounded(9)),
            ("things", things),
            ("visible", Space::multi_binary(4)),
            ("camera", Space::image(&[7, 9, 2])),
        ]);
        Spaces::new(
            observation,
            if self.is_discrete { Space::discrete(3) } else { Space::boxed(&[0.0], &[2.0]) },
        )
    }

    fn reset(&mut self, rng: &mut Rng, obs: &mut Observation) -> EnvResult<()> {
        Self::show(rng, obs);
        Ok(())
    }

    fn step(&mut self, action: &[f64], rng: &mut Rng, obs: &mut Observation) -> EnvResult<Outcome> {
        Self::show(rng, obs);
        Ok(Outcome::new(action[0], rng.below(9) == 0).with_cost(0.5))
    }

    fn snapshot(&self) -> Option<Vec<u8>> {
        Some(Vec::new())
    }

    fn restore(&mut self, _: &[u8]) -> EnvResult<()> {
        Ok(())
    }
}

fn envs(entry: &Entry) -> Envs {
    let is_discrete = entry.actions == Actions::Discrete;
    envs_for(entry, move || Scene { is_discrete })
}

fn encoders(has_training_mode: bool) -> Encoders {
    use Layer::*;
    let (conv, dense) = (Conv2d(Conv::new(4, 3).padding(1)), Dense { units: 4 });
    let block = Layer::residual(vec![Tanh, conv.clone()]);
    let norm =
        if has_training_mode { vec![BatchNorm, Dropout { p: 0.2 }] } else { vec![LayerNorm] };
    let mask = Mask { part: Some("visible".into()), column: None };
    Encoders::of([
        ("room", vec![Embedding { size: 3, count: None }]),
        ("rays", vec![Conv1d(Conv::new(2, 3).dilation(2)), Tanh, AvgPool1d(Pool::new(2))]),
        (
            "things",
            [
                vec![mask, dense.clone(), Tanh],
                norm.clone(),
                vec![Attention { heads: 2 }, GlobalAvgPool],
            ]
            .concat(),
        ),
        (
            "camera",
            [vec![conv, MaxPool2d(Pool::new(2)), block], norm, vec![Flatten, dense]].concat(),
        ),
    ])
}

fn agent(entry: &Entry, pairs: &str, has_training_mode: bool) -> kestrel_rl::Result<Agent> {
    let mut settings = settings(entry.name, &pairs.replace("features_dim=8", ""));
    settings.set("encoders", serde_json::json!(encoders(has_training_mode)))?;
    let mut agent = Agent::new(settings, envs(entry))?;
    if agent.settings().is_offline() {
        add_noise(&mut agent, 400);
    }
    Ok(agent)
}

/// Whether each of the encoder's tensors has moved after some steps, by its name.
fn moves(agent: &mut Agent) -> Vec<(String, bool)> {
    let before = agent.parameters();
    agent.learn(140).unwrap();
    let pairs =
        before.into_iter().zip(agent.parameters()).filter(|(own, _)| own.name.contains("encoder."));
    pairs.map(|(before, after)| (before.name.clone(), before != after)).collect()
}

#[test]
fn every_layer_learns_and_resumes_exactly() {
    let file = tempfile::NamedTempFile::new().unwrap();
    for (entry, (name, _, base)) in REGISTRY.iter().zip(small()) {
        let has_training_mode =
            !crate::networks::NO_BATCH_NORM.contains(&name) || entry.is_offline();
        assert_eq!(agent(entry, &base, true).is_ok(), has_training_mode, "{name}");
        let shifts = if settings(name, "").get("augment").is_some() { "augment=true" } else { "" };
        let new = || agent(entry, &format!("{base} {shifts}"), has_training_mode).unwrap();
        let (mut whole, mut resumed) = (new(), new());
        whole.learn(200).unwrap();
        let moves = moves(&mut resumed);
        assert!(
            moves.len() > 15 && moves.iter().all(|(_, has_moved)| *has_moved),
            "{name}: {moves:?}"
        );
        resumed.save(&file).unwrap();
        let scores = Policy::load(&file).unwrap().evaluate(envs(entry), 3, None).unwrap();
        assert_eq!(scores, resumed.evaluate(3, None).unwrap(), "{name}");
        resumed = Checkpoint::open(&file).unwrap().load(Some(envs(entry))).unwrap();
        resumed.learn(60).unwrap();
        assert!(whole.parameters() == resumed.parameters(), "{name}");
    }
}

#[test]
fn random_shifts_change_what_is_learned_from_replay() {
    for (entry, (name, _, base)) in REGISTRY
        .iter()
        .zip(small())
        .filter(|(own, _)| settings(own.name, "").get("augment").is_some())
    {
        let [plain, shifted] = ["", "augment=true"].map(|own| {
            let mut agent = agent(entry, &format!("{base} {own}"), false).unwrap();
            agent.learn(110).unwrap();
            agent.parameters()
        });
        assert!(plain != shifted, "{name}");
    }
}

#[test]
fn an_actor_with_layers_of_its_own_trains_them_and_critics_theirs() {
    let apart = [
        "vpg", "a2c", "ppo", "mappo", "impala", "ddpg", "td3", "pd-ddpg", "sac", "tqc", "crossq",
        "xqc", "td3-bc", "iql",
    ];
    for (entry, (name, _, base)) in REGISTRY.iter().zip(small()) {
        let made = agent(entry, &format!("{base} share_features_extractor=false"), false);
        assert_eq!(made.is_ok(), apart.contains(&name), "{name}");
        let Ok(mut agent) = made else { continue };
        let moves = moves(&mut agent);
        let of_critics = moves.iter().filter(|(name, _)| name.contains("encoder.critic.")).count();
        assert!(2 * of_critics >= moves.len() && of_critics < moves.len(), "{name}");
        assert!(moves.iter().all(|(_, has_moved)| *has_moved), "{name}: {moves:?}");
    }
}

#[test]
fn neither_loss_reaches_the_others_layers() {
    let entry = |name| REGISTRY.iter().find(|entry| entry.name == name).unwrap();
    let replay = "learning_starts=100 batch_size=16 net_arch=8";
    for (name, pairs, has_critic_moved) in [
        ("ppo", "n_steps=64 n_envs=1 vf_coef=0".into(), false),
        ("sac", format!("{replay} actor_learning_rate=0"), true),
        ("td3", format!("{replay} critic_learning_rate=0"), false),
    ] {
        let mut agent =
            agent(entry(name), &format!("{pairs} share_features_extractor=false"), false).unwrap();
        for (tensor, has_moved) in moves(&mut agent) {
            assert_eq!(
                has_moved,
                tensor.contains(".critic.") == has_critic_moved,
                "{name}: {tensor}"
            );
        }
    }
}

#[test]
fn a_typed_config_takes_layers() {
    let mut config = Ppo::default();
    config.run.encoding.encoders = Encoders::Whole(vec![Layer::Dense { units: 5 }, Layer::Relu]);
    let summary = Agent::new(config, "CartPole-v1").unwrap().policy().summary();
    // 4 x 5 + 5, and the actor's and the critic's 5-64-64 with 2 outputs and with 1.
    assert!(summary.ends_with("\n9,308 parameters"), "{summary}");
}
