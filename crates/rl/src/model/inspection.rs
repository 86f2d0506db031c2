//! What a model shows of itself.

use kestrel_nn::Var;

use super::{Distribution, entropy, masked};

/// What the networks make of some observations, in the environment's units. Each field but `atoms`
/// and `fractions` has a row for each observation, and is empty if the algorithm has no such thing.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Inspection {
    /// The value of each action, or minus infinity where it is masked. With continuous actions,
    /// each critic's value of the deterministic or the given action. With options, the value of each.
    pub q: Vec<f64>,
    /// The discounted return that is expected from here. For a team, by each agent.
    pub value: Vec<f64>,
    /// The discounted cost that is expected, as `q` has it for reward. Masked, it is infinite.
    pub cost: Vec<f64>,
    /// The probability of each entry of the action mask. For an ensemble, its share of the votes.
    pub probs: Vec<f64>,
    /// The centre of each continuous action.
    pub mean: Vec<f64>,
    /// The standard deviation of each continuous action, before clipping or squashing.
    pub std: Vec<f64>,
    /// The displacement that would be set as a goal here. `q` and `value` are then about that, and
    /// `mean` or `probs` are the action for it.
    pub goal: Vec<f64>,
    /// The chance that each option ends here. `probs` are then the best option's.
    pub termination: Vec<f64>,
    /// The returns that `atom_probs` are over.
    pub atoms: Vec<f64>,
    /// For each entry of `q`, the probability of each atom.
    pub atom_probs: Vec<f64>,
    /// The shares of probability that lie below the `quantiles`.
    pub fractions: Vec<f64>,
    /// For each entry of `q`, the return at each fraction.
    pub quantiles: Vec<f64>,
    /// What the actor or the Q-network takes, if the policy has `encoders`.
    pub features: Vec<f64>,
}

impl Inspection {
    /// The values of discrete actions, and that of the best.
    pub(super) fn of_q(q: Var, mask: &[bool]) -> Self {
        let value = widened(masked(q, mask).max_cols());
        let q = widened(q).into_iter().zip(mask);
        let q = q.map(|(q, &allowed)| if allowed { q } else { f64::NEG_INFINITY }).collect();
        Self { q, value, ..Self::default() }
    }

    /// The same, and that of a policy whose entropy counts for `alpha`.
    pub(super) fn of_policy(q: Var, log_pi: Var, alpha: f32, mask: &[bool]) -> Self {
        let value = (log_pi.exp() * q).sum_cols() + alpha * entropy(log_pi);
        Self { value: widened(value), probs: widened(log_pi.exp()), ..Self::of_q(q, mask) }
    }

    /// The probabilities, means and deviations of a policy, and the `value` of its states.
    pub(super) fn of_actions(policy: Distribution, value: Vec<f64>) -> Self {
        let [mean, std] = policy.moments().map(|own| own.map(widened)).unwrap_or_default();
        let probs = policy.probs().map(widened).unwrap_or_default();
        Self { value, probs, mean, std, ..Self::default() }
    }

    /// Every number that is in the units of reward.
    pub(crate) fn returns_mut(&mut self) -> impl Iterator<Item = &mut f64> {
        [&mut self.q, &mut self.value, &mut self.atoms, &mut self.quantiles].into_iter().flatten()
    }
}

pub(super) fn widened(values: Var) -> Vec<f64> {
    values.values().iter().map(|&x| x.into()).collect()
}
