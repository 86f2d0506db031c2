//! Behavior cloning (Pomerleau, 1989).
//!
//! L = -mean ln pi(a | s), over the logged steps

use kestrel_env::{ActionLayout, Layout, Rng};
use kestrel_nn::{NonFinite, Optimizer, Var};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::algo::offline_settings::describe_held_out;
use crate::algo::{
    Actions, Algorithm, Data, Log, Needs, Offline, Run, Unused, Update, presets, unused_if,
};
use crate::data::Batch;
use crate::model::{ActorCriticShape, Architecture, Interface, Model, OfflineActor};
use crate::state::{State, Visitor};

/// The settings of behavior cloning.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(title = "BC")]
#[non_exhaustive]
pub struct Bc {
    /// Its batches, network and optimizer.
    #[serde(flatten)]
    pub offline: Offline,
    /// What every algorithm has.
    #[serde(flatten)]
    pub run: Run,
}

impl Default for Bc {
    fn default() -> Self {
        Self { offline: Offline::default(), run: Offline::run(20_000) }
    }
}

pub struct Learner {
    model: OfflineActor,
    optimizer: Optimizer,
}

impl Bc {
    fn shape(&self) -> ActorCriticShape {
        ActorCriticShape::new(&self.offline.network, [None; 2], 0)
    }
}

impl Algorithm for Bc {
    const NAME: &str = "bc";
    const ABOUT: &str = "Behavior cloning: do as the demonstrations do, with no rewards";
    const ACTIONS: Actions = Actions::Any;
    const PRESETS: &[&str] = presets!("offline");
    type Learner = Learner;

    fn data(&self) -> Data<'_> {
        Data::Offline(&self.offline)
    }

    fn needs(&self) -> Needs {
        Needs { ignores_rewards: true, ..Needs::default() }
    }

    fn architecture(&self, _: &Layout) -> Result<Option<Architecture>, String> {
        Ok(Some(Architecture::Offline { networks: self.shape() }))
    }

    fn build(&self, interface: &Interface, rng: &mut Rng) -> (impl Model, Learner) {
        let model = OfflineActor::new(&self.shape(), interface, rng);
        let blocks = model.blocks().chain(interface.encoder().blocks());
        let optimizer = self.offline.optimization.optimizer(blocks);
        (model.clone(), Learner { model, optimizer })
    }

    fn update(&self, learner: &mut Learner, update: Update) -> Result<(), NonFinite> {
        let Update { mut experience, tape, rng, log, clock, .. } = update;
        let (Learner { model, optimizer }, tape) = (learner, tape.cleared());
        let batch = experience.sample(self.offline.batch_size, rng);
        let pi = model.policy(batch.features(tape), batch.mask());
        let loss = -pi.log_prob(batch.action(tape)).mean();
        self.offline.optimization.step(optimizer, loss, &clock, log)?;

        if let Some(batch) = experience.held_out(self.offline.batch_size, clock.updates) {
            describe_imitation(model, batch, batch.features(tape), log);
        }
        Ok(())
    }

    fn unused(&self, _: &ActionLayout) -> Unused {
        let keys = ["gamma", "normalize_reward", "reward_scale", "reward_transform"];
        unused_if(true, &keys, "bc learns from no reward")
    }
}

/// Logs how well the policy imitates a `batch` that is held out.
pub(super) fn describe_imitation(model: &OfflineActor, batch: Batch, features: Var, log: &mut Log) {
    let (pi, logged) = (model.policy(features, batch.mask()), batch.action(features.tape()));
    let (loss, mut chosen) = (-pi.log_prob(logged).mean(), logged.values().to_vec());
    pi.draw(None, &mut chosen);
    describe_held_out(loss, [&chosen, &logged.values()], model.action(), log);
}

impl State for Learner {
    fn visit(&mut self, visitor: &mut Visitor) {
        visitor.part("optimizer", &mut self.optimizer);
    }
}
