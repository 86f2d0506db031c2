//! What the family shares: sampling, replay weights, the optimizer's step and target copies.

use kestrel_env::{ActionLayout, Layout, Rng};
use kestrel_nn::{NonFinite, Optimizer};
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Exploration, Loss, QSettings, Sample};
use crate::algo::{Actions, Algorithm, Clock, Data, Needs, Unused, Update};
use crate::model::{Architecture, EncoderNetwork, Head, Interface, Model, QNetwork};
use crate::state::{State, Visitor};

/// What a paper changes: its networks and its loss. The rest of an [`Algorithm`] follows.
pub trait QRule: Default + Serialize + DeserializeOwned + JsonSchema + Send + 'static {
    const NAME: &'static str;
    const ABOUT: &'static str;
    const PRESETS: &'static [&'static str];

    /// Any state beside the networks and their optimizer.
    type Own: State + Send;

    fn parts(&self) -> Parts<'_>;

    /// What its Q-networks give.
    fn head(&self) -> Head {
        Head::Values
    }

    /// The description of the model that acts.
    fn model(&self) -> Architecture {
        Architecture::QNetwork(self.parts().0.shape(self.head()))
    }

    /// The rows that go through a network for each transition.
    fn rows_per_transition(&self) -> usize {
        1
    }

    /// The size that its normalized returns must stay within.
    fn return_bound(&self) -> Option<f64> {
        None
    }

    /// The model that acts, and the networks that learn.
    fn networks(&self, interface: &Interface, rng: &mut Rng) -> (impl Model, Networks, Self::Own);

    fn loss<'t>(
        &self,
        networks: &Networks,
        own: &mut Self::Own,
        sample: &mut Sample<'t, '_>,
    ) -> Result<Loss<'t>, NonFinite>;

    /// [`Algorithm::unused`], of the paper's own settings.
    fn own_unused(&self) -> Unused {
        Vec::new()
    }

    /// [`Algorithm::check`]
    fn conflict(&self) -> Option<String> {
        None
    }
}

/// The shared parts of a paper's config.
pub struct Parts<'a>(pub &'a QSettings, pub Data<'a>, pub Option<&'a Exploration>);

pub struct Networks {
    pub(super) online: Vec<QNetwork>,
    /// The newest copy of each online network, and then any older ones.
    pub(super) targets: Vec<QNetwork>,
    /// How many of them the model holds too.
    pub(super) acting_targets: usize,
}

impl Networks {
    /// Each network with one target copy.
    pub(super) fn new(online: &[QNetwork]) -> Self {
        let targets = online.iter().map(QNetwork::duplicate).collect();
        Self { online: online.to_vec(), targets, acting_targets: 0 }
    }

    /// One network, which is also the model.
    pub(super) fn one<Own>(network: QNetwork, own: Own) -> (QNetwork, Self, Own) {
        let networks = Self::new(std::slice::from_ref(&network));
        (network, networks, own)
    }

    /// Older copies make way, and the newest move towards the online networks.
    fn update_targets(&self, tau: f32) {
        let newer = self.targets.iter().rev().skip(self.online.len());
        self.targets.iter().rev().zip(newer).for_each(|(old, newer)| old.move_toward(newer, 1.0));
        self.targets
            .iter()
            .zip(&self.online)
            .for_each(|(copy, online)| copy.move_toward(online, tau));
    }
}

pub struct QLearner<Own> {
    networks: Networks,
    /// The encoder, and its target.
    encoders: [EncoderNetwork; 2],
    optimizer: Optimizer,
    /// The step up to which the target networks have had their updates.
    updated_at: u64,
    own: Own,
}

impl<Own> QLearner<Own> {
    /// Makes every target update that has come due by `now`. The online networks have stood still since the
    /// last gradient step, so all but those which leave a copy behind amount to one.
    fn update_targets(&mut self, settings: &QSettings, now: u64) {
        let interval = settings.target_update_interval;
        let due = (now / interval)
            .saturating_sub(std::mem::replace(&mut self.updated_at, now) / interval);
        if due > 0 {
            let apart = (self.networks.acting_targets as u64).min(due - 1);
            let tau = |count: u64| (1.0 - (1.0 - settings.tau).powf(count as f64)) as f32;
            self.encoders[1].move_toward(&self.encoders[0], tau(due));
            self.networks.update_targets(tau(due - apart));
            (0..apart).for_each(|_| self.networks.update_targets(settings.tau as f32));
        }
    }
}

impl<R: QRule> Algorithm for R {
    const NAME: &str = <R as QRule>::NAME;
    const ABOUT: &str = <R as QRule>::ABOUT;
    const ACTIONS: Actions = Actions::Discrete;
    const PRESETS: &[&str] = <R as QRule>::PRESETS;
    type Learner = QLearner<R::Own>;

    fn data(&self) -> Data<'_> {
        self.parts().1
    }

    fn needs(&self) -> Needs {
        let (rows_per_transition, takes_batch_norm) =
            (self.rows_per_transition(), matches!(self.data(), Data::Replay(_)));
        let return_bound = self.return_bound();
        Needs { rows_per_transition, takes_batch_norm, return_bound, ..Needs::with_training_mode() }
    }

    fn architecture(&self, _: &Layout) -> Result<Option<Architecture>, String> {
        Ok(Some(self.model()))
    }

    fn build(&self, interface: &Interface, rng: &mut Rng) -> (impl Model, Self::Learner) {
        let (model, networks, own) = self.networks(interface, rng);
        let encoders = [interface.encoder().clone(), interface.encoder().duplicate()];
        let blocks = networks.online.iter().flat_map(QNetwork::blocks).chain(encoders[0].blocks());
        let optimizer = self.parts().0.optimization.optimizer(blocks);
        (model, QLearner { networks, encoders, optimizer, updated_at: 0, own })
    }

    fn update(&self, learner: &mut Self::Learner, update: Update) -> Result<(), NonFinite> {
        let Update { mut experience, tape, rng, log, clock, .. } = update;
        let Parts(settings, data, _) = self.parts();
        learner.update_targets(settings, clock.time());

        let batch = match data {
            Data::Replay(replay) => experience.sample(replay.batch_size, rng),
            _ => experience.all(),
        };
        let mut sample = Sample::new(batch, &learner.encoders[1], tape.cleared(), rng, log, clock);
        let Loss { loss, priority } =
            self.loss(&learner.networks, &mut learner.own, &mut sample)?;

        settings.optimization.step(
            &mut learner.optimizer,
            batch.weighted_mean(loss),
            &clock,
            log,
        )?;
        experience.reprioritize(priority);
        if log.is_detailed() {
            log.add("train/noise_sigma", learner.networks.online[0].mean_sigma());
        }
        Ok(())
    }

    fn epsilon(&self, clock: &Clock) -> Option<f64> {
        self.parts().2.filter(|exploration| !exploration.is_off()).map(|on| on.epsilon(clock))
    }

    /// Copies that act are parameters themselves. The others follow the next newer network.
    fn weights_replaced(QLearner { networks, encoders, .. }: &mut Self::Learner) {
        encoders[1].move_toward(&encoders[0], 1.0);
        let newer = networks.online.iter().chain(&networks.targets);
        let pairs = networks.targets.iter().zip(newer).skip(networks.acting_targets);
        pairs.for_each(|(copy, newer)| copy.move_toward(newer, 1.0));
    }

    fn unused(&self, _: &ActionLayout) -> Unused {
        [self.parts().2.map(Exploration::unused).unwrap_or_default(), self.own_unused()].concat()
    }

    fn check(&self, _: &ActionLayout) -> Result<(), String> {
        self.conflict().map_or(Ok(()), Err)
    }
}

impl<Own: State> State for QLearner<Own> {
    fn visit(&mut self, visitor: &mut Visitor) {
        visitor.part("targets", &mut self.networks.targets);
        visitor.part("target_encoder", &mut self.encoders[1]);
        visitor.part("optimizer", &mut self.optimizer);
        visitor.value("moved_at", &mut self.updated_at);
        self.own.visit(visitor);
    }
}
