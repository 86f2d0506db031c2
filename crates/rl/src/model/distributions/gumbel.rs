//! Discrete actions that a gradient can pass through (Jang et al., 2017, arXiv:1611.01144).

use kestrel_env::Rng;
use kestrel_nn::Var;

use super::one_hot;

/// The log-probabilities with Gumbel noise, whose largest is a draw from them.
fn perturbed<'t>(log_pi: Var<'t>, rng: &mut Rng) -> Var<'t> {
    let [rows, cols] = log_pi.shape();
    let mut gumbel = || -(-rng.uniform(0.0, 1.0).max(f64::MIN_POSITIVE).ln()).ln() as f32;
    log_pi + log_pi.tape().constant_with(rows, cols, |noise| noise.fill_with(&mut gumbel))
}

/// A one-hot draw for each row, with the gradient of the softmax that it is the corner of.
pub(in crate::model) fn straight_through<'t>(log_pi: Var<'t>, rng: &mut Rng) -> Var<'t> {
    let scores = perturbed(log_pi, rng);
    let soft = scores.log_softmax().exp();
    one_hot(scores.argmax(), scores.shape()[1]) + (soft - soft.detach())
}

#[cfg(test)]
mod tests {
    use kestrel_nn::Tape;

    use super::*;
    use crate::model::masked;

    #[test]
    fn draws_are_one_hot_and_follow_the_masked_softmax() {
        let tape = Tape::default();
        let logits = tape.constant(&[0.0, 9.0, 3_f32.ln()], 3).repeat_rows(20_000);
        let log_pi = masked(logits, &[true, false, true].repeat(20_000)).log_softmax();
        let drawn = straight_through(log_pi, &mut Rng::new(0));
        assert!(
            drawn.values().chunks(3).all(|row| row == [1.0, 0.0, 0.0] || row == [0.0, 0.0, 1.0])
        );
        assert!((drawn.cols(2..3).mean().item() - 0.75).abs() < 0.015);
    }
}
