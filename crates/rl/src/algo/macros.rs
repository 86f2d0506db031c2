//! Presets, and algorithms that build on another's config.

/// The files of `presets/` with these names.
macro_rules! presets {
    ($($name:literal),*) => {
        &[$(include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/presets/", $name, ".toml"))),*]
    };
}
pub(super) use presets;

/// Lets users reach the settings in the field `base` of `$name` as its own. Code here names `base`.
macro_rules! extends {
    ($name:ident, $base:ty) => {
        impl std::ops::Deref for $name {
            type Target = $base;

            fn deref(&self) -> &$base {
                &self.base
            }
        }

        impl std::ops::DerefMut for $name {
            fn deref_mut(&mut self) -> &mut $base {
                &mut self.base
            }
        }
    };
}
pub(super) use extends;

/// Makes `$name`, whose one field is `base`, the same algorithm as that field under another name.
macro_rules! variant {
    ($name:ident, $base:ty, $id:literal, $about:literal, $presets:expr) => {
        $crate::algo::extends!($name, $base);

        const _: () = {
            use kestrel_env::{ActionLayout, Layout, Rng, Step};
            use kestrel_nn::NonFinite;
            use $crate::algo::{Actions, Algorithm, Clock, Data, Needs, Unused, Update};
            use $crate::model::{Architecture, ExplorationMode, Interface, Model};

            // With this, a method that is added to the trait cannot be left at its default here.
            #[deny(clippy::missing_trait_methods)]
            impl Algorithm for $name {
                const NAME: &str = $id;
                const ABOUT: &str = $about;
                const ACTIONS: Actions = <$base as Algorithm>::ACTIONS;
                const PRESETS: &[&str] = $presets;
                const NEEDS_COST: bool = <$base as Algorithm>::NEEDS_COST;
                type Learner = <$base as Algorithm>::Learner;

                fn data(&self) -> Data<'_> {
                    Algorithm::data(&self.base)
                }

                fn needs(&self) -> Needs {
                    Algorithm::needs(&self.base)
                }

                fn architecture(&self, layout: &Layout) -> Result<Option<Architecture>, String> {
                    Algorithm::architecture(&self.base, layout)
                }

                fn build(&self, to: &Interface, rng: &mut Rng) -> (impl Model, Self::Learner) {
                    Algorithm::build(&self.base, to, rng)
                }

                fn update(&self, own: &mut Self::Learner, update: Update) -> Result<(), NonFinite> {
                    Algorithm::update(&self.base, own, update)
                }

                fn epsilon(&self, clock: &Clock) -> Option<f64> {
                    Algorithm::epsilon(&self.base, clock)
                }

                fn exploration_mode(&self, clock: &Clock) -> ExplorationMode {
                    Algorithm::exploration_mode(&self.base, clock)
                }

                fn observe(own: &mut Self::Learner, step: &Step, rewards: &[f64], first: usize) {
                    <$base>::observe(own, step, rewards, first);
                }

                fn has_begun(own: &Self::Learner, count: usize) -> bool {
                    <$base>::has_begun(own, count)
                }

                fn weights_replaced(own: &mut Self::Learner) {
                    <$base>::weights_replaced(own);
                }

                fn unused(&self, action: &ActionLayout) -> Unused {
                    Algorithm::unused(&self.base, action)
                }

                fn check(&self, action: &ActionLayout) -> Result<(), String> {
                    Algorithm::check(&self.base, action)
                }
            }
        };
    };
}
pub(super) use variant;

#[cfg(test)]
mod tests {
    use schemars::JsonSchema;
    use serde::{Deserialize, Serialize};

    use crate::algo::{Algorithm, Impala, Needs, PdDdpg, Ppo};
    use crate::model::ExplorationMode;
    use crate::{Agent, Settings};

    macro_rules! renamed {
        ($($name:ident: $base:ty),*) => {$(
            #[derive(Default, Serialize, Deserialize, JsonSchema)]
            struct $name {
                #[serde(flatten)]
                base: $base,
            }
            variant!($name, $base, "renamed", "The same under another name", &[]);
        )*};
    }
    renamed!(Costly: PdDdpg, Lagging: Impala, Clipped: Ppo);

    #[test]
    fn a_variant_learns_exactly_as_its_base() {
        let clock = Default::default();
        assert!(matches!(Costly::default().exploration_mode(&clock), ExplorationMode::Noise(_)));
        assert!(matches!(Lagging::default().needs(), Needs { actors: Some(_), .. }));
        let pairs: [(Settings, Settings, _); 3] = [
            (Costly::default().into(), PdDdpg::default().into(), ("learning_starts", 480)),
            (Lagging::default().into(), Impala::default().into(), ("policy_lag", 1)),
            (Clipped::default().into(), Ppo::default().into(), ("n_steps", 64)),
        ];
        for (variant, base, (key, value)) in pairs {
            let [ours, theirs] = [variant, base].map(|mut settings| {
                settings.set(key, value).unwrap();
                let mut agent = Agent::new(settings, "PointHazard-v0").unwrap();
                agent.learn(500).unwrap();
                agent.parameters()
            });
            assert!(ours == theirs, "{key}");
        }
    }
}
