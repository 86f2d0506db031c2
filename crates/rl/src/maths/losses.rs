//! Losses, with one value for each sample.

use kestrel_nn::Var;

/// y = r + discount * next_value, which no gradient passes through.
pub(crate) fn td_target<'t>(reward: Var<'t>, discount: Var<'t>, next_value: Var<'t>) -> Var<'t> {
    (reward + discount * next_value).detach()
}

/// error^2 / 2, turning linear beyond `huber_delta` if there is one.
pub(crate) fn td_loss(error: Var, huber_delta: Option<f64>) -> Var {
    error.huber(huber_delta.map_or(f32::INFINITY, |delta| delta as f32))
}

/// min(q A, clip(q, 1 - epsilon, 1 + epsilon) A), to be maximized (Schulman et al., 2017).
pub(crate) fn clipped_surrogate<'t>(ratio: Var<'t>, advantage: Var<'t>, epsilon: f32) -> Var<'t> {
    (ratio * advantage).min(ratio.clamp(1.0 - epsilon, 1.0 + epsilon) * advantage)
}

/// The mean of q - 1 - ln q, which estimates the KL divergence from the policy that acted to the present one.
/// A row with no ln q counts as 0.
pub(crate) fn approx_kl(ratio: Var, log_ratio: Var) -> f32 {
    let (ratio, log_ratio) = (ratio.values(), log_ratio.values());
    let each = ratio.iter().zip(&*log_ratio).map(|(q, ln_q)| (q - 1.0 - ln_q).max(0.0));
    each.sum::<f32>() / ratio.len() as f32
}

/// `loss` + `weight` mean `outputs`^2, which keeps an actor's outputs where tanh has a slope.
pub(crate) fn with_saturation<'t>(loss: Var<'t>, outputs: Var<'t>, weight: f64) -> Var<'t> {
    if weight > 0.0 { loss + weight as f32 * outputs.square().mean() } else { loss }
}

#[cfg(test)]
mod tests {
    use kestrel_nn::{Block, Gradients, Tape};

    use super::*;

    #[test]
    fn the_surrogate_stops_pushing_a_ratio_that_has_moved_far_enough() {
        let slope = |ratio, advantage| {
            let (tape, block) = (Tape::default(), Block::filled("ratio", 1, 1, ratio));
            let (mut gradients, mut slope) = (Gradients::new([&block]), f32::NAN);
            clipped_surrogate(tape.parameter(&block), tape.constant(&[advantage], 1), 0.2)
                .backward(&mut gradients);
            gradients.update(|_, _, gradient| slope = gradient[0]);
            slope
        };
        assert_eq!([slope(1.5, 2.0), slope(0.5, -2.0)], [0.0, 0.0]);
        assert_eq!([slope(1.5, -2.0), slope(0.5, 2.0), slope(1.0, 2.0)], [-2.0, 2.0, 2.0]);
    }
}
