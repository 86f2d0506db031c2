//! Algorithms that build on another's config.

/// Lets the settings in the field `base` of `$name` be reached as its own.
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
        $crate::algo::variant::extends!($name, $base);

        const _: () = {
            use kestrel_env::{ActionLayout, Rng};
            use $crate::algo::{Actions, Algorithm, Clock, Data, Unused, Update};
            use $crate::model::{Interface, Model};

            impl Algorithm for $name {
                const NAME: &str = $id;
                const ABOUT: &str = $about;
                const ACTIONS: Actions = <$base as Algorithm>::ACTIONS;
                const PRESETS: &[&str] = $presets;
                type Learner = <$base as Algorithm>::Learner;

                fn data(&self) -> Data<'_> {
                    Algorithm::data(&self.base)
                }

                fn build(
                    &self,
                    interface: &Interface,
                    rng: &mut Rng,
                ) -> (impl Model, Self::Learner) {
                    Algorithm::build(&self.base, interface, rng)
                }

                fn update(
                    &self,
                    learner: &mut Self::Learner,
                    update: Update,
                ) -> Result<(), kestrel_nn::NonFinite> {
                    self.base.update(learner, update)
                }

                fn epsilon(&self, clock: &Clock) -> Option<f64> {
                    self.base.epsilon(clock)
                }

                fn weights_replaced(learner: &mut Self::Learner) {
                    <$base>::weights_replaced(learner);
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
