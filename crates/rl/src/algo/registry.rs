//! The list of algorithms.

use kestrel_env::Layout;
use schemars::generate::SchemaSettings;
use serde_json::{Map, Value};

use super::trainer::{Trainer, WithLearner};
use super::{Actions, Algorithm, Data, Needs, TEAM_STATE};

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
    Entry::of::<super::Pqn>(),
    Entry::of::<super::Vpg>(),
    Entry::of::<super::A2c>(),
    Entry::of::<super::Ppo>(),
    Entry::of::<super::Impala>(),
    Entry::of::<super::OptionCritic>(),
    Entry::of::<super::Ddpg>(),
    Entry::of::<super::Td3>(),
    Entry::of::<super::Sac>(),
    Entry::of::<super::Tqc>(),
    Entry::of::<super::CrossQ>(),
    Entry::of::<super::Xqc>(),
    Entry::of::<super::Grac>(),
    Entry::of::<super::PdDdpg>(),
    Entry::of::<super::Curl>(),
    Entry::of::<super::Hiro>(),
    Entry::of::<super::Maddpg>(),
    Entry::of::<super::Mappo>(),
    Entry::of::<super::Bc>(),
    Entry::of::<super::Td3Bc>(),
    Entry::of::<super::Iql>(),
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
            presets: A::PRESETS,
            schema: || {
                let settings = SchemaSettings::default().with(|s| s.inline_subschemas = true);
                settings.into_generator().into_root_schema_for::<A>().to_value()
            },
            trainer: || Box::new(WithLearner::<A>::default()),
        }
    }

    /// The default of each of its settings.
    pub(crate) fn defaults(&self) -> Map<String, Value> {
        match (self.trainer)().config() {
            Ok(Value::Object(defaults)) => defaults,
            _ => Map::new(),
        }
    }

    /// [`Algorithm::needs`], under its defaults.
    pub fn needs(&self) -> Needs {
        (self.trainer)().needs()
    }

    /// Whether it learns from a log alone.
    pub fn is_offline(&self) -> bool {
        (self.trainer)().data().is_offline()
    }

    /// Which of the features that algorithms share it can be combined with.
    pub fn combines_with(&self) -> [(&'static str, bool); 5] {
        let needs = self.needs();
        [
            ("pixels", true),
            ("memory", !needs.contrasts_images),
            ("curiosity", !self.is_offline()),
            ("priorities", matches!((self.trainer)().data(), Data::Replay(_))),
            ("masks", self.actions != Actions::Continuous),
        ]
    }

    /// Whether it can learn in these spaces, given a cost if it needs one.
    pub fn fits(&self, layout: &Layout) -> bool {
        let needs = self.needs();
        let fits = |own: &Layout| {
            (!needs.contrasts_images || own.images(true).next().is_some())
                && (!needs.sets_goals || own.continuous_columns(true).next().is_some())
                && self.actions.fit(own.action())
        };
        match layout.members() {
            [] => !self.needs_team() && fits(layout),
            _ if needs.trains_teams && layout.spaces().is_game() => false,
            team => team.iter().all(|member| fits(&member.layout)),
        }
    }

    /// Whether, under its defaults, it takes a team and nothing else.
    pub fn needs_team(&self) -> bool {
        let critic_only = self.defaults().remove("critic_only").unwrap_or_default();
        self.needs().trains_teams || critic_only == serde_json::json!([TEAM_STATE])
    }

    /// The name of its config type, which its Python class has too.
    pub fn type_name(&self) -> String {
        (self.schema)()["title"].as_str().unwrap_or(self.name).to_owned()
    }
}

#[cfg(test)]
mod tests {
    use kestrel_env::{Layout, Rng, Space, Spaces};

    use crate::model::{EncoderNetwork, Interface};
    use crate::settings::{Fitted, Settings};
    use crate::state::stacks;

    #[test]
    fn every_algorithm_declares_the_size_that_it_builds() {
        let seen = Space::Tuple(vec![Space::unbounded(3), Space::image(&[8, 8])]);
        for entry in super::REGISTRY {
            let mut built = 0;
            for action in [Space::discrete(4), Space::boxed(&[0.0; 2], &[1.0])] {
                let one = Spaces::new(seen.clone(), action);
                let team = Spaces::team([("a", one.clone()), ("b", one.clone())]);
                let layout = Layout::new(if entry.needs_team() { team } else { one }).unwrap();
                let mut settings = Settings::defaults(*entry);
                let pairs = "net_arch=5,6 norm=layer residual_blocks=2 actor_arch=7 n_critics=3 \
                             high_critic_arch=9 dueling=true prior_scale=1";
                for (key, value) in pairs.split(' ').filter_map(|pair| pair.split_once('=')) {
                    _ = settings.set(key, value);
                }
                let Ok(mut fit) = settings.fit(&layout) else { continue };
                let Fitted { mut trainer, layout, encoder: shape, .. } = fit.each.remove(0);
                let declared =
                    trainer.architecture(&layout).unwrap().size(&layout, &shape).unwrap();
                let encoder = EncoderNetwork::new(&shape, &layout, false, &mut Rng::new(0));
                let mut model = trainer.build(&Interface::new(&encoder, &layout), &mut Rng::new(0));
                let mut weights = 0;
                for stack in stacks(&mut *model).values() {
                    stack.block().update(|_, _, values| weights += values.len());
                }
                assert_eq!(declared.weights, weights as f64, "{}", entry.name);
                built += 1;
            }
            assert!(built > 0, "{}", entry.name);
        }
    }

    #[test]
    fn every_file_of_presets_belongs_to_an_algorithm() {
        let folder = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("presets");
        for path in std::fs::read_dir(folder).unwrap().map(|file| file.unwrap().path()) {
            let text = std::fs::read_to_string(&path).unwrap();
            let is_shared = path.ends_with("shared.toml") || path.ends_with("format-1.toml");
            assert!(
                is_shared || super::REGISTRY.iter().any(|entry| entry.presets.contains(&&*text)),
                "{path:?}"
            );
        }
    }
}
