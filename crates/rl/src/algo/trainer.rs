//! The one type behind which a run holds any algorithm.

use kestrel_env::{Layout, Rng, Step};
use kestrel_nn::NonFinite;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Algorithm, Clock, Data, Encoding, Needs, Optimization, Unused, Update, unused_if};
use crate::model::{
    ActorCriticShape, Architecture, ExplorationMode, Interface, Model, Network, Norm, Recurrent,
};
use crate::state::{State, Visitor};

const MIN_SEQUENCES: usize = 4;

/// An [`Algorithm`] together with its learner. Its checks include those of the shared parts of its config.
pub(crate) trait Trainer: State + Send {
    fn config(&self) -> serde_json::Result<Value>;
    fn configure(&mut self, config: &Value) -> serde_json::Result<()>;
    fn unused(&self, layout: &Layout) -> Unused;
    fn check(&self, layout: &Layout) -> Result<(), String>;
    fn data(&self) -> Data<'_>;
    fn needs(&self) -> Needs;
    /// The model that it would build, or for an algorithm that does not say, an actor and a critic.
    fn architecture(&self, layout: &Layout) -> Option<Architecture>;
    fn epsilon(&self, clock: &Clock) -> Option<f64>;
    fn exploration_mode(&self, clock: &Clock) -> ExplorationMode;
    fn observe(&mut self, step: &Step, rewards: &[f64], first_env: usize);
    fn build(&mut self, interface: &Interface, rng: &mut Rng) -> Box<dyn Model>;
    fn update(&mut self, update: Update) -> Result<(), NonFinite>;
    fn has_begun(&self, count: usize) -> bool;
    fn weights_replaced(&mut self);
}

pub(super) struct WithLearner<A: Algorithm> {
    config: A,
    learner: Option<A::Learner>,
}

impl<A: Algorithm> Default for WithLearner<A> {
    fn default() -> Self {
        Self { config: A::default(), learner: None }
    }
}

/// A shared part of a config, if it has all of that part's keys.
fn part<T: DeserializeOwned>(trainer: &dyn Trainer) -> Option<T> {
    serde_json::from_value(trainer.config().ok()?).ok()
}

/// Whether any network that has hidden layers passes `test`.
fn any_network(trainer: &dyn Trainer, layout: &Layout, test: fn(&Network) -> bool) -> bool {
    let passes = |network: &Network| !network.net_arch.is_empty() && test(network);
    trainer.architecture(layout).is_some_and(|own| own.networks().into_iter().any(passes))
}

fn unused_of_shared_parts(trainer: &dyn Trainer, layout: &Layout) -> Unused {
    let mut all = part(trainer).as_ref().map(Optimization::unused).unwrap_or_default();
    if let Data::Replay(replay) = trainer.data() {
        all.extend(replay.unused());
    }
    if let Some(Network { dropout, .. }) = part(trainer) {
        let is_linear = !any_network(trainer, layout, |_| true);
        let drops_none = dropout > 0.0 && !any_network(trainer, layout, |own| own.dropout > 0.0);
        all.extend(unused_if(is_linear, &["norm", "residual_blocks"], "there is no hidden layer"));
        all.extend(unused_if(
            drops_none,
            &["dropout"],
            "no critic or Q-network has a hidden layer",
        ));
    }
    all
}

fn check_shared_parts(trainer: &dyn Trainer, name: &str, layout: &Layout) -> Result<(), String> {
    part(trainer).as_ref().map_or(Ok(()), Optimization::check)?;
    if any_network(trainer, layout, |own| own.norm == Norm::Layer && own.net_arch.contains(&1)) {
        return Err(
            "layer norm makes a layer of one unit a constant; widen it, or set norm to none".into(),
        );
    }
    let has_batch_norm = trainer.architecture(layout).is_some_and(|own| own.has_batch_norm());
    let has_memory = part(trainer).is_some_and(|own: Encoding| own.recurrent != Recurrent::None);
    let needs = trainer.needs();
    let (sequence_length, batch_size) = trainer.data().sequence_length_and_batch_size();
    Err(match trainer.data() {
        Data::Rollout { n_steps, batch_size, n_epochs, .. } if [n_steps, batch_size, n_epochs].contains(&0) => {
            "a rollout's steps, minibatches and epochs cannot be 0; raise them".into()
        }
        _ if has_batch_norm && !needs.takes_batch_norm => format!(
            "{name} takes no batch norm, which needs a new batch from replay for each step, fitted in training mode; set \
             norm to layer"
        ),
        Data::Offline(_) if !layout.action().is_bounded() => format!(
            "{name} needs finite bounds on continuous actions; give them in the action space, or leave the spaces \
             out to take them from the data"
        ),
        Data::Replay(replay) if replay.prioritized && replay.data_fraction > 0.0 => {
            "prioritized replay cannot be combined with data_fraction; leave that out, or set \
             prioritized to false".into()
        }
        Data::Replay(replay) if replay.her && replay.overlap => {
            "her asks the environment for rewards in each update, which cannot overlap its step; leave overlap out".into()
        }
        _ if has_batch_norm && batch_size == 1 => {
            "batch norm needs several transitions in a batch; raise batch_size, or set norm to layer".into()
        }
        _ if has_batch_norm && has_memory && batch_size / MIN_SEQUENCES < sequence_length => format!(
            "batch norm needs {MIN_SEQUENCES} sequences in a batch, since the statistics of one give away its future; \
             raise batch_size, lower sequence_length, or set norm to layer"
        ),
        _ if !needs.takes_dropout && any_network(trainer, layout, |own| own.dropout > 0.0) => {
            format!("{name} fits no value network in training mode, which dropout needs; leave dropout out")
        }
        _ => return Ok(()),
    })
}

impl<A: Algorithm> Trainer for WithLearner<A> {
    fn config(&self) -> serde_json::Result<Value> {
        serde_json::to_value(&self.config)
    }

    fn configure(&mut self, config: &Value) -> serde_json::Result<()> {
        A::deserialize(config).map(|config| self.config = config)
    }

    fn unused(&self, layout: &Layout) -> Unused {
        [self.config.unused(layout.action()), unused_of_shared_parts(self, layout)].concat()
    }

    fn check(&self, layout: &Layout) -> Result<(), String> {
        check_shared_parts(self, A::NAME, layout)?;
        self.config.check(layout.action())?;
        self.config.architecture(layout).map(drop)
    }

    fn data(&self) -> Data<'_> {
        self.config.data()
    }

    fn needs(&self) -> Needs {
        self.config.needs()
    }

    fn architecture(&self, layout: &Layout) -> Option<Architecture> {
        self.config.architecture(layout).ok()?.or_else(|| {
            let networks = ActorCriticShape::new(&part(self)?, [None; 2], 1);
            Some(Architecture::ActorCritic { networks, squashes_mean: false })
        })
    }

    fn epsilon(&self, clock: &Clock) -> Option<f64> {
        self.config.epsilon(clock)
    }

    fn exploration_mode(&self, clock: &Clock) -> ExplorationMode {
        self.config.exploration_mode(clock)
    }

    fn observe(&mut self, step: &Step, rewards: &[f64], first_env: usize) {
        self.learner.iter_mut().for_each(|learner| A::observe(learner, step, rewards, first_env));
    }

    fn build(&mut self, interface: &Interface, rng: &mut Rng) -> Box<dyn Model> {
        let (model, learner) = self.config.build(interface, rng);
        if let Ok(Some(declared)) = self.config.architecture(interface.layout()) {
            assert_eq!(
                declared,
                model.architecture(),
                "{} builds another model than it declares",
                A::NAME
            );
        }
        self.learner = Some(learner);
        Box::new(model)
    }

    fn update(&mut self, update: Update) -> Result<(), NonFinite> {
        self.config.update(self.learner.as_mut().expect("an agent builds its learner"), update)
    }

    fn has_begun(&self, count: usize) -> bool {
        self.learner.as_ref().is_some_and(|learner| A::has_begun(learner, count))
    }

    fn weights_replaced(&mut self) {
        self.learner.iter_mut().for_each(A::weights_replaced);
    }
}

impl<A: Algorithm> State for WithLearner<A> {
    fn visit(&mut self, visitor: &mut Visitor) {
        self.learner.iter_mut().for_each(|learner| learner.visit(visitor));
    }
}
