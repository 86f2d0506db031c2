//! Factorised Gaussian noise on a stack's parameters (Fortunato et al., 2018, arXiv:1706.10295).
//!
//! weight + weight_sigma f(e_in) f(e_out)^T and bias + bias_sigma f(e_out), with
//! f(x) = sign(x) sqrt|x|. A noisy block is two halves of one layout: the means, then the sigmas.

use rand::{Rng, RngExt};
use rand_distr::StandardNormal;

use crate::block::Tensor;
use crate::kernel::vectorized;

/// Draws the noise of each weight and bias of `layers`, and the parameters that it gives.
pub(crate) fn perturb(
    layers: &[Tensor],
    values: &[f32],
    [noise, perturbed]: [&mut [f32]; 2],
    rng: &mut impl Rng,
) {
    let mut draw = || {
        let x: f32 = rng.sample(StandardNormal);
        x.abs().sqrt().copysign(x)
    };
    noise.fill(0.0);
    for [weight, bias] in layers.as_chunks().0 {
        let (before, after) = noise.split_at_mut(bias.range.start);
        let of_outputs = &mut after[..bias.range.len()];
        of_outputs.fill_with(&mut draw);
        vectorized!(for row in before[weight.range.clone()].chunks_exact_mut(of_outputs.len()) {
            let of_input = draw();
            row.iter_mut().zip(&*of_outputs).for_each(|(e, of_output)| *e = of_input * of_output);
        });
    }
    let (means, sigmas) = values.split_at(noise.len());
    vectorized!(for ((out, e), (mean, sigma)) in
        perturbed.iter_mut().zip(&*noise).zip(means.iter().zip(sigmas))
    {
        *out = sigma.mul_add(*e, *mean);
    });
}

/// Passes the gradient of the perturbed parameters on to the means and the sigmas.
pub(crate) fn add_gradient(gradient: &mut [f32], of_perturbed: &[f32], noise: &[f32]) {
    let (means, sigmas) = gradient.split_at_mut(noise.len());
    vectorized!(for ((mean, sigma), (g, e)) in
        means.iter_mut().zip(sigmas).zip(of_perturbed.iter().zip(noise))
    {
        *mean += g;
        *sigma += g * e;
    });
}
