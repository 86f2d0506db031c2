//! An outside algorithm may give a key of a built-in one a meaning of its own, and may lack any.

use std::fs;
use std::path::{Path, PathBuf};

use kestrel_rl::config::{Activation, Network, Replay, Run};
use kestrel_rl::extend::schemars::{self, JsonSchema};
use kestrel_rl::extend::serde::de::DeserializeOwned;
use kestrel_rl::extend::serde::{self, Deserialize, Serialize};
use kestrel_rl::extend::{Actions, Algorithm, Data, Interface, Model, NonFinite, QNetwork, Update};
use kestrel_rl::host::REGISTRY;
use kestrel_rl::{Agent, Checkpoint, Result, Rng, Settings, Space, Spaces};

/// An algorithm that learns nothing, with the keys of `Own` beside those of replay.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(crate = "serde")]
#[schemars(crate = "schemars")]
struct Idle<Own> {
    #[serde(flatten)]
    own: Own,
    #[serde(flatten)]
    replay: Replay,
}

impl<Own> Algorithm for Idle<Own>
where
    Own: Default + Serialize + DeserializeOwned + JsonSchema + Send + 'static,
{
    const NAME: &str = "idle";
    const ABOUT: &str = "Learns nothing";
    const ACTIONS: Actions = Actions::Discrete;
    type Learner = ();

    fn data(&self) -> Data<'_> {
        Data::Replay(&self.replay)
    }

    fn build(&self, interface: &Interface, rng: &mut Rng) -> (impl Model, ()) {
        (QNetwork::new(&Network::new(&[4], Activation::Relu), interface, rng), ())
    }

    fn update(&self, (): &mut (), _: Update) -> std::result::Result<(), NonFinite> {
        Ok(())
    }
}

/// Some of the keys of IMPALA and of DQN, without those that go with them there.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(crate = "serde")]
#[schemars(crate = "schemars")]
struct Borrowed {
    /// The policies of an ensemble.
    n_actors: usize,
    /// The frames of a stack.
    queue_size: usize,
    /// The only epsilon.
    exploration_final_eps: f64,
    /// A rate without `lr_schedule`.
    learning_rate: f64,
    #[serde(flatten)]
    run: Run,
}

#[test]
fn a_learning_rate_of_its_own_takes_a_schedule() -> Result<()> {
    let mut settings = borrowed()?;
    settings.set("schedules.learning_rate", "[[0, 0.1], [1, 0]]")?;
    let mut agent = Agent::new(settings, "CartPole-v1")?;
    agent.learn(20)?;
    assert_eq!(agent.steps(), 20);
    Ok(())
}

fn borrowed() -> Result<Settings> {
    let mut settings = Settings::from(Idle::<Borrowed>::default());
    settings.set("n_actors", 5)?.set("queue_size", 3)?.set("n_envs", 2)?;
    Ok(settings)
}

#[test]
fn n_actors_without_policy_lag_neither_splits_the_environments_nor_is_changed() -> Result<()> {
    let mut agent = Agent::new(borrowed()?, "CartPole-v1")?;
    agent.learn(100)?;
    let file = tempfile::NamedTempFile::new().unwrap();
    agent.save(&file)?;

    let mut agent = Checkpoint::open_as::<Idle<Borrowed>>(&file)?.load(None)?;
    agent.set([("n_actors", 7)])?;
    agent.learn(1)?;
    assert_eq!(agent.steps(), 102);
    assert_eq!(agent.settings().get("n_actors"), Some(&7.into()));
    Ok(())
}

#[test]
fn its_own_keys_need_no_environment() -> Result<()> {
    Agent::new(borrowed()?, Spaces::new(Space::discrete(1), Space::discrete(2))).map(drop)
}

#[test]
fn it_starts_from_weights_with_a_final_epsilon_and_no_initial_one() -> Result<()> {
    let file = tempfile::NamedTempFile::new().unwrap();
    Agent::new(borrowed()?, "CartPole-v1")?.save_policy(&file)?;
    Agent::from_weights(&file, borrowed()?, "CartPole-v1").map(drop)
}

#[test]
fn a_gamma_of_its_own_does_not_pass_for_a_run() {
    #[derive(Default, Serialize, Deserialize, JsonSchema)]
    #[serde(crate = "serde")]
    #[schemars(crate = "schemars")]
    struct OnlyGamma {
        /// The discount.
        gamma: f64,
    }

    let error = Agent::new(Idle::<OnlyGamma>::default(), "CartPole-v1").err().unwrap();
    assert!(error.to_string().contains("has no Run"), "{error}");
}

#[test]
fn a_mark_of_false_fixes_nothing_and_an_unknown_mark_is_refused() -> Result<()> {
    macro_rules! marked {
        ($mark:expr) => {{
            #[derive(Default, Serialize, Deserialize, JsonSchema)]
            #[serde(crate = "serde")]
            #[schemars(crate = "schemars")]
            struct Marked {
                /// Anything.
                #[schemars(extend("fixed" = $mark))]
                own: usize,
                #[serde(flatten)]
                run: Run,
            }
            Agent::new(Idle::<Marked>::default(), "CartPole-v1")
        }};
    }
    marked!(false)?.set([("own", 1)])?;
    assert!(marked!(true)?.set([("own", 1)]).is_err());
    for error in [marked!("by weights").err(), marked!(1).err()] {
        assert!(error.unwrap().to_string().contains("own has an unknown mark"));
    }
    Ok(())
}

#[test]
fn what_needs_a_pass_in_training_mode_is_refused_and_layer_norm_is_not() -> Result<()> {
    #[derive(Serialize, Deserialize, JsonSchema)]
    #[serde(crate = "serde")]
    #[schemars(crate = "schemars")]
    struct WithNetwork {
        #[serde(flatten)]
        network: Network,
        #[serde(flatten)]
        run: Run,
    }
    impl Default for WithNetwork {
        fn default() -> Self {
            Self { network: Network::new(&[4], Activation::Relu), run: Run::default() }
        }
    }

    let with = |key, value| {
        let mut settings = Settings::from(Idle::<WithNetwork>::default());
        settings.set(key, value)?;
        Agent::new(settings, "CartPole-v1").map(drop)
    };
    assert!(with("norm", "batch").unwrap_err().to_string().contains("set norm to layer"));
    assert!(with("dropout", "0.1").unwrap_err().to_string().contains("leave dropout out"));
    assert!(with("net_arch", "1e6,1e6").unwrap_err().to_string().contains("lower net_arch"));
    with("norm", "layer")
}

fn files_under(path: PathBuf) -> Vec<PathBuf> {
    match fs::read_dir(&path) {
        Ok(entries) => entries.flat_map(|entry| files_under(entry.unwrap().path())).collect(),
        Err(_) => vec![path],
    }
}

/// Indexing panics on a key that an algorithm lacks, and any look-up may find one with another meaning.
#[test]
fn shared_code_neither_indexes_settings_nor_names_the_keys_of_an_algorithm() -> Result<()> {
    let shared = serde_json::to_value(Run::default()).unwrap();
    let mut keys = Vec::new();
    for entry in REGISTRY {
        keys.extend(Settings::new(entry.name)?.described().iter().map(|own| own.name.clone()));
    }
    keys.retain(|key| shared.get(key).is_none());
    assert!(keys.iter().any(|key| key == "policy_lag"));

    for path in files_under(Path::new(env!("CARGO_MANIFEST_DIR")).join("src/run")) {
        let code = fs::read_to_string(&path).unwrap();
        assert!(!code.contains("settings.values["), "{path:?} indexes the settings");
        if path.ends_with("memory.rs") {
            // It names keys only as remedies.
            assert!(!code.contains("settings.get("), "{path:?} looks up a setting");
        } else if !path.ends_with("algorithm.rs") {
            let named = keys.iter().find(|key| code.contains(&format!("{key:?}")));
            assert_eq!(named, None, "in {path:?}; ask the typed config, in run/algorithm.rs");
        }
    }
    Ok(())
}
