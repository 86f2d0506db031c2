//! Norms, residual blocks, dropout, and the sizes of actors and critics, in every algorithm that takes them.

use kestrel_rl::host::REGISTRY;
use kestrel_rl::{Agent, Parameter, Policy, Settings};

use crate::common::{agent, task};
use crate::small;

pub(super) const NO_BATCH_NORM: [&str; 11] = [
    "n-step-dqn",
    "pqn",
    "vpg",
    "a2c",
    "ppo",
    "mappo",
    "impala",
    "option-critic",
    "grac",
    "bc",
    "iql",
];

fn attempt(algorithm: &str, env: &str, pairs: &str) -> kestrel_rl::Result<Agent> {
    let mut settings = Settings::new(algorithm)?;
    for (key, value) in pairs.split_whitespace().map(|pair| pair.split_once('=').unwrap()) {
        settings.set(key, value)?;
    }
    Agent::new(settings, env)
}

fn shape_of(agent: &mut Agent, name: &str) -> Option<Vec<usize>> {
    agent.parameters().into_iter().find(|own| own.name == name).map(|own| own.shape)
}

#[test]
fn every_kind_of_layer_resumes_exactly_and_is_left_alone_by_evaluations() {
    let dir = tempfile::tempdir().unwrap();
    for (name, env, base) in small() {
        let has_critics = Settings::new(name).unwrap().get("n_critics").is_some();
        let own = [
            if NO_BATCH_NORM.contains(&name) { "norm=layer" } else { "norm=batch" },
            if ["option-critic", "bc", "iql"].contains(&name) { "" } else { "dropout=0.1" },
            if has_critics { "n_critics=3" } else { "" },
            if name == "xqc" { "sale_dim=4" } else { "weight_decay=0.1" },
            "residual_blocks=1 activation=gelu adam_beta1=0.5 lr_schedule=cosine",
        ];
        let (settings, path) = (format!("{base} {}", own.join(" ")), dir.path().join(name));
        let mut whole = agent(name, env, &settings);
        whole.learn(300).unwrap();
        let mut first = agent(name, env, &format!("{settings} eval_every=70 eval_episodes=1"));
        first.learn(200).unwrap();
        first.save(&path).unwrap();
        let mut policy = Policy::load(&path).unwrap();
        assert_eq!(policy.evaluate(env, 1, None).unwrap(), first.evaluate(1, None).unwrap());
        let mut resumed = Agent::load(&path).unwrap();
        resumed.learn(100).unwrap();
        assert!(whole.parameters() == resumed.parameters(), "{name}");
    }
}

/// A network that was only ever run in inference mode would keep its first statistics.
#[test]
fn every_network_with_batch_norm_is_fitted_in_training_mode() {
    for (name, env, base) in small().filter(|(name, ..)| !NO_BATCH_NORM.contains(name)) {
        let dueling = if name == "iqn" { "dueling=true" } else { "" };
        let mut agent = agent(name, env, &format!("{base} norm=batch {dueling}"));
        agent.learn(400).unwrap();
        let mut means = agent.parameters();
        means.retain(|own| own.name.ends_with("running_mean"));
        assert!(means.len() >= 2, "{name}");
        // The older copies of an average may date from before the first update.
        let is_copy =
            |own: &Parameter| name == "averaged-dqn" && !own.name.starts_with("members.0");
        for mean in means.iter().filter(|own| !is_copy(own)) {
            assert!(mean.values.iter().any(|&x| x != 0.0), "{name}: {}", mean.name);
        }
    }
}

#[test]
fn actors_and_critics_have_their_own_widths_and_number() {
    let mut sac = agent("sac", "Pendulum-v1", "actor_arch=32 critic_arch=64,48 n_critics=3");
    assert_eq!(shape_of(&mut sac, "actor.1.weight"), Some(vec![32, 2]));
    assert_eq!(shape_of(&mut sac, "critics.2.1.weight"), Some(vec![64, 48]));
    assert_eq!(shape_of(&mut sac, "critics.3.0.weight"), None);
    let q = sac.policy().inspect(&[[1.0, 0.0, 0.5].into()]).unwrap();
    assert_eq!((q.q.len(), q.value[0]), (3, q.q.iter().copied().fold(f64::MAX, f64::min)));

    let mut ppo = agent("ppo", "CartPole-v1", "net_arch=5 critic_arch=7");
    let widths =
        ["actor", "critic"].map(|own| shape_of(&mut ppo, &format!("{own}.0.bias")).unwrap()[0]);
    assert_eq!(widths, [5, 7]);

    for (settings, expected) in [
        ("net_arch=5 actor_arch=6", [6, 5, 6, 5]),
        ("net_arch=5 high_actor_arch=8 high_critic_arch=9", [5, 5, 8, 9]),
    ] {
        let mut hiro = agent("hiro", "Pendulum-v1", settings);
        let names = ["low.actor", "low.critics.1", "high.actor", "high.critics.1"];
        assert_eq!(
            names.map(|own| shape_of(&mut hiro, &format!("{own}.0.bias")).unwrap()[0]),
            expected
        );
    }
}

#[test]
fn what_cannot_work_is_refused_with_a_remedy_that_does() {
    for (name, settings, cause, remedy) in [
        ("ppo", "norm=batch", "set norm to layer", "norm=layer"),
        ("option-critic", "dropout=0.1", "leave dropout out", ""),
        ("sac", "norm=batch batch_size=1", "raise batch_size", "norm=batch batch_size=2"),
        ("n-step-dqn", "norm=batch", "set norm to layer", "norm=layer"),
        ("dqn", "net_arch=[] norm=layer", "no hidden layer", "net_arch=[]"),
        ("dqn", "net_arch=[] residual_blocks=1", "no hidden layer", "net_arch=[]"),
        (
            "sac",
            "critic_arch=[] dropout=0.1",
            "no critic or Q-network",
            "critic_arch=[] norm=layer",
        ),
        (
            "a2c",
            "net_arch=4 actor_arch=5 critic_arch=6",
            "net_arch would have",
            "actor_arch=5 critic_arch=6",
        ),
        ("td3", "optimizer=rmsprop adam_beta1=0.5", "optimizer is rmsprop", "optimizer=rmsprop"),
        ("td3", "adam_beta2=0.5", "raise it to 0.810", "adam_beta2=0.810"),
        (
            "dqn",
            "norm=batch recurrent=gru batch_size=31",
            "4 sequences",
            "norm=batch recurrent=gru batch_size=32",
        ),
        ("ppo", "dropout=0.1 clip_range_vf=0.2", "leave one of them out", "dropout=0.1"),
        ("sac", "critic_arch=1 norm=layer", "widen it", "critic_arch=2 norm=layer"),
        ("grac", "norm=batch", "set norm to layer", "norm=layer"),
        ("xqc", "weight_decay=0.1", "at length 1", ""),
        ("xqc", "sale_dim=1", "try 64", "sale_dim=64"),
        ("xqc", "v_min=6", "set them below and above", "v_min=6 v_max=7"),
        ("tqc", "n_quantiles=2", "leaves none", "n_quantiles=2 top_quantiles_to_drop_per_net=1"),
        ("crossq", "norm=layer renorm_warmup_steps=5", "norm is not batch", "norm=layer"),
        ("sac", "layer_norm=true", "norm=layer is for hidden layers", "norm=layer"),
        ("td3", "optimizer=AdamW", "with weight_decay, adam is", "optimizer=adam weight_decay=0.1"),
        ("dqn", "activation=swish", "swish is silu", "activation=silu"),
        ("sac", "lr_final_fraction=0.1", "is constant", "lr_final_fraction=0.1 lr_schedule=linear"),
        ("td3", "critic_arch=1e6,1e6", "lower critic_arch", "critic_arch=8,8"),
        (
            "bootstrapped-dqn",
            "net_arch=9000,9000 n_heads=1024",
            "n_heads or net_arch",
            "net_arch=9,9 n_heads=2",
        ),
    ] {
        let (env, _) = task(REGISTRY.iter().find(|entry| entry.name == name).unwrap());
        let said = attempt(name, env, settings).err().unwrap().to_string();
        assert!(said.contains(cause), "{name} {settings}: {said}");
        attempt(name, env, remedy).unwrap();
    }
}

#[test]
fn a_running_variance_cannot_be_set_below_zero() {
    let mut dqn = agent("dqn", "CartPole-v1", "net_arch=1 norm=batch");
    let negative = |own| [Parameter::new(format!("q.norm.0.{own}"), &[1], vec![-1.0])];
    dqn.set_parameters(&negative("running_mean")).unwrap();
    let said = dqn.set_parameters(&negative("running_variance")).unwrap_err().to_string();
    assert!(said.contains("cannot be negative"), "{said}");
}

#[test]
fn sac_with_three_normalized_critics_and_a_small_actor_swings_the_pendulum_up() {
    let settings = "actor_arch=32 critic_arch=64,64 n_critics=3 norm=layer activation=silu";
    let mut sac = agent("sac", "Pendulum-v1", settings);
    sac.learn(12_000).unwrap();
    let score = sac.evaluate(20, None).unwrap().mean();
    assert!(score > -300.0, "it scores {score}, and doing nothing about -1200");
}
