//! Factorized Gaussian noise on dense layers (Fortunato et al., 2018, arXiv:1706.10295).
//!
//! weight + weight_sigma f(e_in) f(e_out)^T and bias + bias_sigma f(e_out), with
//! f(x) = sign(x) sqrt|x|. The noise, and the parameters that it gives, lie as the means do in the block.

use rand::{Rng, RngExt};
use rand_distr::StandardNormal;

use super::plan::Plan;
use crate::kernel::{add, vectorized};

/// Draws the noise of each weight and bias, and the parameters that it gives.
pub(crate) fn perturb(
    plan: &Plan,
    values: &[f32],
    [noise, perturbed]: [&mut [f32]; 2],
    rng: &mut impl Rng,
) {
    let mut draw = || {
        let x: f32 = rng.sample(StandardNormal);
        x.abs().sqrt().copysign(x)
    };
    for stage in &plan.stages {
        if stage.sigmas.is_empty() {
            for place in &stage.tensors {
                perturbed[place.clone()].copy_from_slice(&values[place.clone()]);
            }
            continue;
        }
        let places = [0, 1].map(|i| stage.tensors[i].clone());
        let [of_weight, of_outputs] = noise.get_disjoint_mut(places).expect("tensors lie apart");
        of_outputs.fill_with(&mut draw);
        vectorized!(for row in of_weight.chunks_exact_mut(of_outputs.len()) {
            let of_input = draw();
            row.iter_mut().zip(&*of_outputs).for_each(|(e, of_output)| *e = of_input * of_output);
        });
        for (place, sigmas) in stage.tensors.iter().zip(&stage.sigmas) {
            let (out, noise) = (&mut perturbed[place.clone()], &noise[place.clone()]);
            let parameters = values[place.clone()].iter().zip(&values[sigmas.clone()]);
            vectorized!(|maths| for ((out, e), (mean, sigma)) in
                out.iter_mut().zip(noise).zip(parameters)
            {
                *out = maths.mul_add(*sigma, *e, *mean);
            });
        }
    }
}

/// Passes the gradient of the perturbed parameters on to the means and the sigmas.
pub(super) fn add_gradient(plan: &Plan, gradient: &mut [f32], of_perturbed: &[f32], noise: &[f32]) {
    add(gradient, of_perturbed);
    let noisy = plan.stages.iter().flat_map(|stage| stage.tensors.iter().zip(&stage.sigmas));
    for (place, sigmas) in noisy {
        let terms = of_perturbed[place.clone()].iter().zip(&noise[place.clone()]);
        vectorized!(for (sum, (g, e)) in gradient[sigmas.clone()].iter_mut().zip(terms) {
            *sum += g * e;
        });
    }
}
