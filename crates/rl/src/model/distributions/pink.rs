//! Pink noise (Eberhard et al., 2023), whose power falls as 1 / f. It jitters as white noise does, and also keeps
//! to one side for long enough to reach far states.
//!
//! It is a sum of autoregressive processes of equal variance, with time constants a factor of 4 apart. So it
//! needs neither the length of an episode nor more than a few numbers of state.

use kestrel_env::Rng;

/// The numbers of state for each action.
pub(crate) const PARTS: usize = 5;

/// exp(-1 / tau), for time constants of 0.5, 2, 8, 32 and 128 steps.
const KEPT: [f64; PARTS] = [0.135_335, 0.606_531, 0.882_497, 0.969_233, 0.992_218];

/// Moves the `state` of some actions on, and gives a standard normal value for each. Zeros start afresh.
pub(crate) fn step(state: &mut [f32], rng: &mut Rng) -> impl Iterator<Item = f32> {
    state.as_chunks_mut::<PARTS>().0.iter_mut().map(|parts| {
        let is_fresh = *parts == [0.0; PARTS];
        for (x, kept) in parts.iter_mut().zip(KEPT) {
            let kept = if is_fresh { 0.0 } else { kept };
            *x = (kept * f64::from(*x) + (1.0 - kept * kept).sqrt() * rng.normal()) as f32;
        }
        parts.iter().sum::<f32>() / (PARTS as f32).sqrt()
    })
}

/// One row of `noise`, which may be empty.
pub(crate) fn row(noise: &[f32], row: usize, width: usize) -> &[f32] {
    noise.get(row * width..(row + 1) * width).unwrap_or_default()
}

/// From a standard normal value to one that is uniform between -1 and 1.
pub(crate) fn uniform(normal: f32) -> f32 {
    libm::erff(normal * std::f32::consts::FRAC_1_SQRT_2)
}

#[cfg(test)]
mod tests {
    use std::f64::consts::TAU;

    use super::*;

    const LENGTH: usize = 1024;

    fn episodes() -> Vec<Vec<f32>> {
        let mut rng = Rng::new(0);
        let episode = |_| {
            let mut state = [0.0; PARTS];
            (0..LENGTH).map(|_| step(&mut state, &mut rng).next().unwrap()).collect()
        };
        (0..600).map(episode).collect()
    }

    #[test]
    fn each_octave_has_the_same_power() {
        let episodes = episodes();
        let powers = [2, 4, 8, 16, 32, 64, 128, 256].map(|cycles| {
            let power = |x: &Vec<f32>| {
                let angle = |t: usize| TAU * (cycles * t) as f64 / LENGTH as f64;
                let sum = |wave: fn(f64) -> f64| -> f64 {
                    x.iter().enumerate().map(|(t, &x)| f64::from(x) * wave(angle(t))).sum()
                };
                sum(f64::sin).powi(2) + sum(f64::cos).powi(2)
            };
            cycles as f64 * episodes.iter().map(power).sum::<f64>()
        });
        let mean = powers.iter().sum::<f64>() / 8.0;
        assert!(powers.iter().all(|power| (power / mean - 1.0).abs() < 0.25), "{powers:?}");
    }

    #[test]
    fn it_is_standard_normal_from_the_first_step_and_can_be_made_uniform() {
        let episodes = episodes();
        for t in [0, 1, 30, LENGTH - 1] {
            let variance = episodes.iter().map(|x| x[t] * x[t]).sum::<f32>() / 600.0;
            assert!((variance - 1.0).abs() < 0.15, "{variance} at step {t}");
        }
        let mut counts = [0.0; 5];
        episodes
            .concat()
            .iter()
            .for_each(|&x| counts[(2.499 * (uniform(x) + 1.0)) as usize] += 1.0);
        assert!(
            counts.iter().all(|n| (n / (120.0 * LENGTH as f32) - 1.0).abs() < 0.05),
            "{counts:?}"
        );
    }
}
