//! The settings of noise on continuous actions.

use kestrel_env::ActionLayout;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::algo::{Needs, Unused, unused_if};
use crate::model::{ActorCriticShape, DeterministicShape, Noise};

/// What is added to a deterministic action in training.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct ActionNoise {
    /// The exploration noise: independent Gaussian, or temporally correlated pink or
    /// Ornstein-Uhlenbeck (OU) noise.
    #[schemars(extend("fixed" = true))]
    pub action_noise: NoiseKind,
    /// The standard deviation of the exploration noise, where the actions' bounds are -1 and 1.
    #[schemars(range(min = 0, max = 1000))]
    pub noise_std: f64,
    /// The clip on Gaussian or pink exploration noise.
    #[schemars(range(min = 0))]
    pub noise_clip: Option<f64>,
    /// How fast OU noise returns to 0.
    #[schemars(range(min = 0, max = 1))]
    pub ou_theta: f64,
    /// The time step of OU noise.
    #[schemars(range(max = 1), extend("exclusiveMinimum" = 0))]
    pub ou_dt: f64,
}

/// How noise moves from step to step.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum NoiseKind {
    /// N(0, sigma^2)
    Gaussian,
    /// x <- x - theta x dt + sigma sqrt(dt) N(0, 1), from 0 at each episode's start.
    Ou,
    /// N(0, sigma^2) at each step, with a power that falls as 1 / f (Eberhard et al., 2023). It also moves the
    /// random actions before `learning_starts`.
    Pink,
}

/// What a stochastic policy's exploring actions are drawn from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum SampleNoise {
    /// A new draw for each step.
    Gaussian,
    /// Noise with a power that falls as 1 / f (Eberhard et al., 2023). It also moves the random actions
    /// before `learning_starts`.
    Pink,
}

impl SampleNoise {
    /// What an algorithm that explores with it needs.
    pub(super) fn needs(self) -> Needs {
        Needs { has_pink_noise: self == Self::Pink, ..Needs::with_training_mode() }
    }
}

impl Default for ActionNoise {
    fn default() -> Self {
        Self {
            action_noise: NoiseKind::Gaussian,
            noise_std: 0.2,
            noise_clip: None,
            ou_theta: 0.15,
            ou_dt: 0.01,
        }
    }
}

impl ActionNoise {
    /// The shape of deterministic `networks` that explore with it.
    pub(super) fn shape(&self, networks: ActorCriticShape) -> DeterministicShape {
        DeterministicShape {
            networks,
            has_cost: false,
            has_ou_noise: self.action_noise == NoiseKind::Ou,
        }
    }

    /// What an algorithm that explores with it needs.
    pub(super) fn needs(&self) -> Needs {
        Needs {
            has_pink_noise: self.action_noise == NoiseKind::Pink,
            ..Needs::with_training_mode()
        }
    }

    pub(super) fn noise(&self) -> Noise {
        match self.action_noise {
            NoiseKind::Gaussian | NoiseKind::Pink => {
                Noise::Gaussian { std: self.noise_std, clip: self.noise_clip }
            }
            NoiseKind::Ou => {
                Noise::Ou { std: self.noise_std, theta: self.ou_theta, dt: self.ou_dt }
            }
        }
    }

    pub(super) fn unused(&self, action: &ActionLayout) -> Unused {
        let all = ["action_noise", "noise_std", "noise_clip", "ou_theta", "ou_dt"];
        match self.action_noise {
            _ if action.quantities() == 0 => {
                unused_if(true, &all, "a discrete action is drawn from the actor")
            }
            NoiseKind::Gaussian => unused_if(true, &all[3..], "action_noise is gaussian"),
            NoiseKind::Pink => unused_if(true, &all[3..], "action_noise is pink"),
            NoiseKind::Ou => unused_if(true, &["noise_clip"], "action_noise is ou"),
        }
    }
}
