//! Batch norm in inference is a factor and a shift for each column, which a dense layer beside it can take over.

use std::collections::HashMap;

use kestrel_nn::{Grid, Layer, Stack};

use crate::Parameter;

/// The linear map that is left in a layer's place.
pub(super) enum Folded {
    /// The layer is not linear, or its neighbour does its work.
    Nothing,
    Dense {
        weight: Vec<f64>,
        bias: Vec<f64>,
    },
    Affine {
        factor: Vec<f64>,
        shift: Vec<f64>,
    },
}

/// Each layer of the stack of this `name`, with what its parameters' names start with, and its input.
pub(super) fn fold(
    name: &str,
    stack: &Stack,
    parameters: &HashMap<String, Parameter>,
) -> Vec<(Layer, String, Grid, Folded)> {
    let describe = |(layer, own, input)| {
        let own = format!("{name}.{own}");
        let tensor = |kind: &str| parameters[&format!("{own}.{kind}")].values.clone();
        let folded = match layer {
            Layer::Dense(_) => Folded::Dense { weight: tensor("weight"), bias: tensor("bias") },
            Layer::BatchNorm { epsilon, .. } => {
                let [mut factor, mut shift, mean, variance] =
                    ["gain", "bias", "running_mean", "running_variance"].map(tensor);
                for i in 0..factor.len() {
                    factor[i] /= (variance[i] + f64::from(epsilon)).sqrt();
                    shift[i] -= factor[i] * mean[i];
                }
                Folded::Affine { factor, shift }
            }
            _ => Folded::Nothing,
        };
        (layer, own, input, folded)
    };
    let mut layers: Vec<_> = stack.layers().map(describe).collect();
    for second in 1..layers.len() {
        // A residual block needs what lies between the two.
        let starts_block =
            (second..layers.len()).any(|end| layers[end].0.reaches_back() == Some(end - second));
        if let ([.., (.., first)], [(.., second), ..]) = layers.split_at_mut(second)
            && !starts_block
        {
            merge(first, second);
        }
    }
    layers
}

/// Leaves the work of two neighbours to the one that is dense, if the other is affine.
fn merge(first: &mut Folded, second: &mut Folded) {
    match (&mut *first, &mut *second) {
        (Folded::Dense { weight, bias }, Folded::Affine { factor, shift }) => {
            weight.iter_mut().zip(factor.iter().cycle()).for_each(|(w, factor)| *w *= factor);
            (0..bias.len()).for_each(|j| bias[j] = bias[j] * factor[j] + shift[j]);
            *second = Folded::Nothing;
        }
        (Folded::Affine { factor, shift }, Folded::Dense { weight, bias }) => {
            for (i, row) in weight.chunks_exact_mut(bias.len()).enumerate() {
                for (w, bias) in row.iter_mut().zip(&mut *bias) {
                    *bias += shift[i] * *w;
                    *w *= factor[i];
                }
            }
            *first = Folded::Nothing;
        }
        _ => {}
    }
}
