//! How a continuous policy explores, where its networks alone do not say.

use kestrel_env::Rng;
use kestrel_nn::Var;
use serde::{Deserialize, Serialize};

use super::normal_like;

/// All sizes are on actions whose bounds are -1 and 1.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(tag = "by", rename_all = "snake_case")]
pub enum ExplorationMode {
    /// By the networks' own distribution.
    #[default]
    Sampling,
    /// By noise on the action.
    Noise(Noise),
    /// By noise on each goal too.
    Goals { goal: Noise, action: Noise },
    /// With chance `share`, by a search around the networks' sample.
    Search { share: f64, radius: f32 },
}

impl ExplorationMode {
    /// Adds its noise to `actions`, if it has any. Gaussian noise is made of `pink`, unless that is empty.
    pub(crate) fn add_noise(
        self,
        actions: &mut [f32],
        state: &mut [f32],
        pink: &[f32],
        rng: &mut Rng,
    ) {
        if let Self::Noise(action) | Self::Goals { action, .. } = self {
            action.add_from(actions, state, pink, rng);
        }
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Noise {
    /// It goes no further than `clip`.
    Gaussian { std: f64, clip: Option<f64> },
    /// An Ornstein-Uhlenbeck process, whose value is the policy's state.
    Ou { std: f64, theta: f64, dt: f64 },
}

impl Noise {
    /// Adds it to `actions`, which stay within their bounds.
    pub(crate) fn add_to(self, actions: &mut [f32], state: &mut [f32], rng: &mut Rng) {
        self.add_from(actions, state, &[], rng);
    }

    fn add_from(self, actions: &mut [f32], state: &mut [f32], pink: &[f32], rng: &mut Rng) {
        let add =
            |action: &mut f32, noise: f64| *action = (*action + noise as f32).clamp(-1.0, 1.0);
        match self {
            Self::Gaussian { std, clip } => {
                let clip = clip.unwrap_or(f64::INFINITY);
                for (i, action) in actions.iter_mut().enumerate() {
                    let normal = pink.get(i).map_or_else(|| rng.normal(), |&x| x.into());
                    add(action, (std * normal).min(clip).max(-clip));
                }
            }
            Self::Ou { std, theta, dt } => {
                for (action, x) in actions.iter_mut().zip(state) {
                    let next = f64::from(*x) * (1.0 - theta * dt) + std * dt.sqrt() * rng.normal();
                    *x = next as f32;
                    add(action, next);
                }
            }
        }
    }
}

/// Standard normal noise in the shape of `mean`: `pink`, or if that is empty a new draw.
pub(in crate::model) fn exploring_noise<'t>(mean: Var<'t>, pink: &[f32], rng: &mut Rng) -> Var<'t> {
    if pink.is_empty() {
        normal_like(mean, rng)
    } else {
        mean.tape().constant(pink, mean.shape()[1])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The deviation of a run of noise, their correlation from step to step, and their reach.
    fn measured(noise: Noise) -> [f32; 3] {
        let (mut rng, mut state, mut run) = (Rng::new(0), [0.0], vec![0.0; 200_000]);
        run.chunks_mut(1).for_each(|action| noise.add_to(action, &mut state, &mut rng));
        let lagged =
            |lag: usize| run.iter().zip(&run[lag..]).map(|(a, b)| a * b).sum::<f32>() / 2e5;
        [lagged(0).sqrt(), lagged(1) / lagged(0), run.iter().fold(0.0, |most, x| x.abs().max(most))]
    }

    #[test]
    fn each_noise_has_its_size_its_memory_and_its_bounds() {
        let [std, memory, _] = measured(Noise::Gaussian { std: 0.2, clip: None });
        assert!((std - 0.2).abs() < 0.003 && memory.abs() < 0.01);
        assert_eq!(measured(Noise::Gaussian { std: 0.2, clip: Some(0.25) })[2], 0.25);
        assert_eq!(measured(Noise::Gaussian { std: 3.0, clip: None })[2], 1.0);
        // x <- 0.9 x + 0.1 e has the variance 0.01 / (1 - 0.81).
        let [std, memory, _] = measured(Noise::Ou { std: 0.2, theta: 0.4, dt: 0.25 });
        assert!((std - 0.2294).abs() < 0.01 && (memory - 0.9).abs() < 0.01);
    }
}
