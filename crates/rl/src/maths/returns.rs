//! Advantages along trajectories.

/// One transition, as a trace sees it.
#[derive(Clone, Copy)]
pub(crate) struct Link {
    pub(crate) reward: f32,
    /// gamma, or 0 on termination.
    pub(crate) discount: f32,
    pub(crate) value: f32,
    /// V of the true next observation.
    pub(crate) next_value: f32,
    /// The later transition that continues the episode. There is none at its end or the rollout's.
    pub(crate) successor: Option<usize>,
}

/// Generalized advantage estimation (Schulman et al., 2016):
/// A_t = r_t + discount_t V(s'_t) - V(s_t) + discount_t lambda A_{t+1}.
pub(crate) fn gae(advantages: &mut [f32], lambda: f32, link: impl Fn(usize) -> Link) {
    for t in (0..advantages.len()).rev() {
        let Link { reward, discount, value, next_value, successor } = link(t);
        let later = successor.map_or(0.0, |next| advantages[next]);
        advantages[t] = reward + discount * next_value - value + discount * lambda * later;
    }
}

/// V-trace (Espeholt et al., 2018), with its three limits on the ratio q = pi(a | s) / mu(a | s).
#[derive(Clone, Copy)]
pub(crate) struct VTrace {
    pub(crate) rho_bar: f32,
    pub(crate) rho_pg: f32,
    pub(crate) c_bar: f32,
    pub(crate) lambda: f32,
}

impl VTrace {
    /// `errors` get v_t - V(s_t) = min(rho_bar, q_t) delta_t + discount_t c_t (v_{t+1} - V(s_{t+1})),
    /// and `advantages` min(rho_pg, q_t) (r_t + discount_t v_{t+1} - V(s_t)). `step` gives each q.
    pub(crate) fn apply(
        self,
        errors: &mut [f32],
        advantages: &mut [f32],
        step: impl Fn(usize) -> (Link, f32),
    ) {
        for t in (0..errors.len()).rev() {
            let (Link { reward, discount, value, next_value, successor }, ratio) = step(t);
            let delta = reward + discount * next_value - value;
            let later = discount * successor.map_or(0.0, |next| errors[next]);
            errors[t] =
                ratio.min(self.rho_bar) * delta + self.lambda * ratio.min(self.c_bar) * later;
            advantages[t] = ratio.min(self.rho_pg) * (delta + later);
        }
    }
}

/// Turns `advantages` w A into w (A - sum w A / sum w).
///
/// Where V is too high throughout, as when a policy has just got worse, every stale action is pushed away.
/// With clipped or few `weights` that does not cancel: it drives the policy on in the direction that it has
/// been moving in. A single value is left as it is.
pub(crate) fn center(advantages: &mut [f32], weights: impl Iterator<Item = f32> + Clone) {
    let total: f32 = weights.clone().sum();
    if advantages.len() > 1 && total > 0.0 {
        let mean = advantages.iter().sum::<f32>() / total;
        advantages.iter_mut().zip(weights).for_each(|(advantage, w)| *advantage -= w * mean);
    }
}

/// The mean and the population variance.
pub(crate) fn moments(values: impl ExactSizeIterator<Item = f32> + Clone) -> (f64, f64) {
    let (count, values) = (values.len() as f64, values.map(f64::from));
    let mean = values.clone().sum::<f64>() / count;
    (mean, values.map(|x| (x - mean).powi(2)).sum::<f64>() / count)
}

/// Shifts and scales to mean 0 and deviation 1. A single value is left as it is.
pub(crate) fn standardize(values: &mut [f32]) {
    if values.len() > 1 {
        let (mean, variance) = moments(values.iter().copied());
        let scale = (variance.sqrt() + 1e-8).recip();
        values.iter_mut().for_each(|x| *x = ((f64::from(*x) - mean) * scale) as f32);
    }
}

/// 1 + gamma + gamma^2 + ..., with a term for each of `steps`.
pub(crate) fn discounted_steps(gamma: f64, steps: f64) -> f64 {
    if gamma < 1.0 { (1.0 - gamma.powf(steps)) / (1.0 - gamma) } else { steps }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn advantages(lambda: f32, links: &[(f32, f32, Option<usize>)]) -> Vec<f32> {
        let mut out = vec![f32::NAN; links.len()];
        gae(&mut out, lambda, |t| {
            let (reward, discount, successor) = links[t];
            Link { reward, discount, value: 0.5, next_value: 0.5, successor }
        });
        out.iter().map(|x| (x * 1e4).round() / 1e4).collect()
    }

    #[test]
    fn advantages_match_a_hand_calculation() {
        assert_eq!(advantages(0.8, &[(1.0, 0.9, Some(1)), (1.0, 0.9, None)]), [1.634, 0.95]);
    }

    #[test]
    fn vtrace_matches_a_hand_calculation() {
        let (mut errors, mut advantages) = ([f32::NAN; 2], [f32::NAN; 2]);
        let vtrace = VTrace { rho_bar: 1.0, rho_pg: 1.0, c_bar: 1.0, lambda: 1.0 };
        vtrace.apply(&mut errors, &mut advantages, |t| {
            let (value, next_value, successor, ratio) =
                [(0.5, 1.0, Some(1), 0.5), (1.0, 2.0, None, 2.0)][t];
            (Link { reward: 1.0, discount: 0.9, value, next_value, successor }, ratio)
        });
        let rounded = |x: f32| (x * 1e4).round() / 1e4;
        assert_eq!([errors[0] + 0.5, errors[1] + 1.0].map(rounded), [2.01, 2.8]);
        assert_eq!(advantages.map(rounded), [1.51, 1.8]);
    }

    #[test]
    fn centring_takes_out_what_the_weighted_advantages_have_in_common() {
        // Advantages of 1 and 4, less an error of 10 in V.
        let mut advantages = [1.0 * -9.0, 0.5 * -6.0];
        center(&mut advantages, [1.0, 0.5].into_iter());
        assert_eq!(advantages, [-1.0, 1.0]);
    }

    #[test]
    fn a_rollouts_last_reward_reaches_every_step_of_its_episode_and_no_other() {
        // Two interleaved environments. The second is truncated at once, and starts again.
        let links = [(0.0, 1.0, Some(2)), (0.0, 1.0, None), (0.0, 1.0, Some(4)), (7.0, 0.0, None)];
        let links = [&links[..], &[(0.0, 1.0, Some(5)), (8.0, 1.0, None)]].concat();
        assert_eq!(advantages(0.5, &links), [1.0, 0.0, 2.0, 6.5, 4.0, 8.0]);
    }
}
