//! Deep reinforcement learning that trains fast on a CPU.
//!
//! ```
//! use kestrel_rl::{Agent, Ppo};
//!
//! let mut config = Ppo::default();
//! config.run.seed = 1;
//! let mut agent = Agent::new(config, "CartPole-v1")?;
//! agent.learn(20_000)?;
//! println!("return {:.0}", agent.evaluate(10, None)?.mean());
//! # Ok::<(), kestrel_rl::Error>(())
//! ```
//!
//! Your own simulator implements [`Env`]. A trained [`Policy`] loads and acts without the default
//! feature `train`.
#![cfg_attr(
    not(feature = "train"),
    expect(dead_code, unused_imports, reason = "only training uses the rest")
)]

// Outside the macro below, because rustfmt does not follow modules that are declared in one.
#[cfg(feature = "train")]
mod algo;
#[cfg(feature = "train")]
mod data;
#[cfg(feature = "train")]
mod export;
#[cfg(feature = "train")]
mod maths;
#[cfg(feature = "train")]
mod remarks;
#[cfg(feature = "train")]
mod run;
#[cfg(feature = "train")]
mod settings;

mod error;
mod migration;
mod model;
mod policy;
mod state;
mod tensor_file;
mod whole_file;

pub use error::{Error, Result};
pub use kestrel_env::{
    DType, Env, EnvResult, Key, Kind, Leaf, Observation, Outcome, Rng, Space, Spaces, Team,
    TeamEnv, TimeLimit,
};
pub use model::Inspection;
pub use policy::{Parameter, Policy};

macro_rules! for_training {
    ($($item:item)*) => { $(#[cfg(feature = "train")] $item)* };
}

for_training! {
    pub use algo::{
        A2c, AveragedDqn, Bc, BootstrappedDqn, C51, CrossQ, Curl, Ddpg, DoubleDqn, Dqn, DuelingDqn, Grac,
        Hiro, Impala, Iql, Iqn, Maddpg, Mappo, MaxSqn, NStepDqn, OptionCritic, PdDdpg, Ppo, Pqn, PrioritizedDqn, QrDqn,
        Rainbow, Sac, SoftQ, Td3, Td3Bc, Tqc, Vpg, Xqc,
    };
    pub use run::{
        Agent, Checkpoint, Columns, Dataset, Envs, Evaluation, Event, EventKind, Row, StopReason, Transition, evaluate,
    };
    pub use settings::{Preset, Settings};
    /// The type of [`Settings`]' values.
    pub use serde_json::Value;

    /// The parts that the algorithms' configs share.
    pub mod config {
        pub use crate::algo::{
            ActionNoise, Actors, Cnn, Curiosity, Device, Encoding, Exploration, GoalReward, GracVariant, ImageScale,
            LrSchedule, NoiseKind, OffPolicy, Offline, Optimization, OptimizerKind, PolicyGradient, Precision, QSettings,
            QuantileLoss, Replay, RewardTransform, Run, Sale, SampleNoise, SoftActor, TdLoss, Teams, Temperature, ValueTarget,
        };
        pub use crate::model::{
            Activation, ChannelOrder, Conv, DiscreteForm, Encoders, Layer, Network, Norm, Pool, Recurrent, Sides, SoftValue,
        };
    }

    /// What an algorithm outside this crate is written with. Start at [`extend::Algorithm`].
    pub mod extend {
        pub use kestrel_env::ActionLayout;
        pub use kestrel_nn::{Block, Init, NonFinite, Optimizer, Stack, Stepped, Tape, Var};
        pub use {schemars, serde};

        pub use crate::algo::{Actions, Algorithm, Clock, Data, Log, Update};
        pub use crate::data::{Batch, Experience};
        pub use crate::model::{
            ActorCritic, Critics, Distribution, EncoderNetwork, Interface, Model, QNetwork,
            SoftActorCritic, Values, masked,
        };
        pub use crate::state::{State, Visitor};
    }

    /// What the command and the Python package are built on. It may change in any release.
    #[doc(hidden)]
    pub mod host {
        pub use crate::algo::{Entry, REGISTRY};
        pub use crate::data::GoalRule;
        pub use crate::export::SEQUENCES;
        pub use crate::policy::CHECKPOINT;
        pub use crate::run::{
            ACTOR_THREAD, Cluster, EvalPlan, Factory, Field, Growth, Learning, Lock, Opponent, Poll, Progress, Purpose,
            Recording, Table, Turn, Worker, WorkerEvent, Workers, builtin, holds_run, is_other_checkpoint, lock, max_processes, nearest_builtin,
            pack_weights,
        };
        pub use crate::settings::{AUTO, Setting, ValueKind, is_atari, parse_count, read_toml, same_name};
        pub use crate::whole_file::write_whole;
    }
}
