//! The list of algorithms, and the one type behind which a run holds any of them.

use kestrel_env::{ActionLayout, Layout, Rng, Step};
use kestrel_nn::NonFinite;
use schemars::generate::SchemaSettings;
use serde::Deserialize;
use serde_json::Value;

use super::{Actions, Actors, Algorithm, Clock, Data, Unused, Update};
use crate::model::{Interface, Manner, Model};
use crate::state::{State, Visitor};

/// Every built-in algorithm.
pub static REGISTRY: &[Entry] = &[
    Entry::of::<super::Dqn>(),
    Entry::of::<super::DoubleDqn>(),
    Entry::of::<super::DuelingDqn>(),
    Entry::of::<super::PrioritizedDqn>(),
    Entry::of::<super::NStepDqn>(),
    Entry::of::<super::AveragedDqn>(),
    Entry::of::<super::BootstrappedDqn>(),
    Entry::of::<super::C51>(),
    Entry::of::<super::Rainbow>(),
    Entry::of::<super::QrDqn>(),
    Entry::of::<super::Iqn>(),
    Entry::of::<super::SoftQ>(),
    Entry::of::<super::MaxSqn>(),
    Entry::of::<super::Vpg>(),
    Entry::of::<super::A2c>(),
    Entry::of::<super::Ppo>(),
    Entry::of::<super::Impala>(),
    Entry::of::<super::OptionCritic>(),
    Entry::of::<super::Ddpg>(),
    Entry::of::<super::Td3>(),
    Entry::of::<super::Sac>(),
    Entry::of::<super::Grac>(),
    Entry::of::<super::PdDdpg>(),
    Entry::of::<super::Curl>(),
    Entry::of::<super::Hiro>(),
    Entry::of::<super::Maddpg>(),
];

/// An algorithm, apart from its types.
#[derive(Clone, Copy, Debug)]
pub struct Entry {
    /// [`Algorithm::NAME`]
    pub name: &'static str,
    /// [`Algorithm::ABOUT`]
    pub about: &'static str,
    /// [`Algorithm::ACTIONS`]
    pub actions: Actions,
    /// [`Algorithm::NEEDS_COST`]
    pub needs_cost: bool,
    /// [`Algorithm::CONTRASTS_IMAGES`]
    pub contrasts_images: bool,
    /// [`Algorithm::TRAINS_TEAMS`]
    pub trains_teams: bool,
    /// [`Algorithm::SETS_GOALS`]
    pub sets_goals: bool,
    pub(crate) presets: &'static [&'static str],
    pub(crate) schema: fn() -> Value,
    /// The default config, with no learner yet.
    pub(crate) trainer: fn() -> Box<dyn Trainer>,
}

impl Entry {
    pub(crate) const fn of<A: Algorithm>() -> Self {
        Self {
            name: A::NAME,
            about: A::ABOUT,
            actions: A::ACTIONS,
            needs_cost: A::NEEDS_COST,
            contrasts_images: A::CONTRASTS_IMAGES,
            trains_teams: A::TRAINS_TEAMS,
            sets_goals: A::SETS_GOALS,
            presets: A::PRESETS,
            schema: || {
                let settings = SchemaSettings::default().with(|s| s.inline_subschemas = true);
                settings.into_generator().into_root_schema_for::<A>().to_value()
            },
            trainer: || Box::new(Bound { config: A::default(), learner: None }),
        }
    }

    /// Which of the features that algorithms share it can be combined with.
    pub fn combines_with(&self) -> [(&'static str, bool); 5] {
        [
            ("pixels", true),
            ("memory", !self.contrasts_images && !self.trains_teams),
            ("curiosity", !self.trains_teams),
            ("priorities", matches!((self.trainer)().data(), Data::Replay(_))),
            ("masks", self.actions != Actions::Continuous),
        ]
    }

    /// Whether it can learn in these spaces, given a cost if it needs one.
    pub fn fits(&self, layout: &Layout) -> bool {
        let has_needs = (!self.contrasts_images || layout.images(true).next().is_some())
            && (!self.sets_goals || layout.quantities(true).next().is_some());
        self.trains_teams == layout.spaces().is_team()
            && (self.trains_teams || self.actions.fit(layout.action()))
            && has_needs
    }

    /// The name of its config type, which its Python class has too.
    pub fn type_name(&self) -> String {
        (self.schema)()["title"].as_str().unwrap_or(self.name).to_owned()
    }
}

/// An [`Algorithm`] together with its learner.
pub(crate) trait Trainer: State + Send {
    fn config(&self) -> serde_json::Result<Value>;
    fn configure(&mut self, config: &Value) -> serde_json::Result<()>;
    fn unused(&self, action: &ActionLayout) -> Unused;
    fn check(&self, layout: &Layout) -> Result<(), String>;
    fn data(&self) -> Data<'_>;
    fn actors(&self) -> Option<&Actors>;
    fn epsilon(&self, clock: &Clock) -> Option<f64>;
    fn crop(&self, side: usize) -> usize;
    fn manner(&self, clock: &Clock) -> Manner;
    fn observe(&mut self, step: &Step, rewards: &[f64], first_env: usize);
    fn build(&mut self, interface: &Interface, rng: &mut Rng) -> Box<dyn Model>;
    fn update(&mut self, update: Update) -> Result<(), NonFinite>;
    fn has_begun(&self, count: usize) -> bool;
    fn weights_replaced(&mut self);
}

struct Bound<A: Algorithm> {
    config: A,
    learner: Option<A::Learner>,
}

impl<A: Algorithm> Trainer for Bound<A> {
    fn config(&self) -> serde_json::Result<Value> {
        serde_json::to_value(&self.config)
    }

    fn configure(&mut self, config: &Value) -> serde_json::Result<()> {
        <A as Deserialize>::deserialize(config).map(|config| self.config = config)
    }

    fn unused(&self, action: &ActionLayout) -> Unused {
        let shared =
            if let Data::Replay(replay) = self.data() { replay.unused() } else { Vec::new() };
        [self.config.unused(action), shared].concat()
    }

    fn check(&self, layout: &Layout) -> Result<(), String> {
        if let Data::Rollout { n_steps, batch_size, n_epochs, .. } = self.data()
            && [n_steps, batch_size, n_epochs].contains(&0)
        {
            return Err("a rollout's steps, minibatches and epochs cannot be 0; raise them".into());
        }
        self.config.check(layout.action())?;
        self.config.check_observation(layout)
    }

    fn data(&self) -> Data<'_> {
        self.config.data()
    }

    fn actors(&self) -> Option<&Actors> {
        self.config.actors()
    }

    fn epsilon(&self, clock: &Clock) -> Option<f64> {
        self.config.epsilon(clock)
    }

    fn crop(&self, side: usize) -> usize {
        self.config.crop(side)
    }

    fn manner(&self, clock: &Clock) -> Manner {
        self.config.manner(clock)
    }

    fn observe(&mut self, step: &Step, rewards: &[f64], first_env: usize) {
        self.learner.iter_mut().for_each(|learner| A::observe(learner, step, rewards, first_env));
    }

    fn build(&mut self, interface: &Interface, rng: &mut Rng) -> Box<dyn Model> {
        let (model, learner) = self.config.build(interface, rng);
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

impl<A: Algorithm> State for Bound<A> {
    fn visit(&mut self, visitor: &mut Visitor) {
        self.learner.iter_mut().for_each(|learner| learner.visit(visitor));
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_file_of_presets_belongs_to_an_algorithm() {
        for file in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/presets")).unwrap() {
            let path = file.unwrap().path();
            let text = std::fs::read_to_string(&path).unwrap();
            let is_shared = path.ends_with("shared.toml");
            assert!(
                is_shared || super::REGISTRY.iter().any(|entry| entry.presets.contains(&&*text)),
                "{path:?}"
            );
        }
    }
}
