//! Layers, from a policy's parameters by the names that its file gives them.

use std::collections::HashMap;
use std::f64::consts::FRAC_1_SQRT_2;

use kestrel_env::DType;
use kestrel_nn::{Activation, Grid, Layer, Pooling, Stack, Window};

use super::folding::{Folded, fold};
use super::graph::{Graph, Value};
use crate::Parameter;
use crate::model::Recurrent;
use crate::policy::Networks;
use crate::state::stacks;

pub(super) struct Layers<'g> {
    pub(super) graph: &'g Graph,
    parameters: HashMap<String, Parameter>,
    stacks: HashMap<String, Stack>,
}

fn activate(activation: Activation, x: Value<'_>) -> Value<'_> {
    let number = |value| x.graph.number(value);
    match activation {
        Activation::Relu => x.relu(),
        Activation::Tanh => x.tanh(),
        Activation::Silu => x * x.sigmoid(),
        Activation::Gelu => x * number(0.5) * ((x * number(FRAC_1_SQRT_2)).erf() + number(1.0)),
        Activation::Elu => x.elu(),
        Activation::LeakyRelu => x.leaky_relu(),
    }
}

/// The rows of a set, with padding.
#[derive(Clone, Copy)]
pub(super) struct Set<'g> {
    pub(super) rows: usize,
    /// Bools, as `[batch, 1, rows, 1]`.
    pub(super) is_present: Value<'g>,
}

/// Has `work` take and give `[batch, channels, height, width]`.
fn by_planes<'g>(x: Value<'g>, work: impl FnOnce(Value<'g>) -> Value<'g>) -> Value<'g> {
    work(x.transpose(&[0, 3, 1, 2])).transpose(&[0, 2, 3, 1])
}

/// Over the rows of `[batch, 1, rows, features]`.
fn pool_all<'g>(pooling: Pooling, x: Value<'g>, set: Option<Set<'g>>) -> Value<'g> {
    let Some(Set { is_present, .. }) = set else { return x.reduce(pooling, 2) };
    let ([zero, one], count) =
        ([0.0, 1.0].map(|own| x.graph.number(own)), is_present.float().reduce(Pooling::Sum, 2));
    let sum = || is_present.select(x, zero).reduce(Pooling::Sum, 2);
    match pooling {
        Pooling::Max => {
            let max = is_present.select(x, x.graph.number(f32::MIN.into())).reduce(pooling, 2);
            count.is_below(one).select(zero, max)
        }
        Pooling::Mean => sum() / count.max(one),
        Pooling::Sum => sum(),
    }
}

fn attend<'g>(x: Value<'g>, [rows, heads, depth]: Grid, set: Option<Set<'g>>) -> Value<'g> {
    let all = x.reshape(&[rows, 3 * heads, depth]).transpose(&[0, 2, 1, 3]);
    let [q, k, v] = [0, 1, 2].map(|part| all.cols(part * heads..(part + 1) * heads));
    let mut scores =
        q.matmul(k.transpose(&[0, 1, 3, 2])) * x.graph.number((depth as f64).sqrt().recip());
    if let Some(Set { is_present, .. }) = set {
        scores = is_present.reshape(&[1, 1, rows]).select(scores, x.graph.number(-1e30));
    }
    scores.softmax().matmul(v).transpose(&[0, 2, 1, 3]).reshape(&[1, rows, heads * depth])
}

impl<'g> Layers<'g> {
    pub(super) fn new(graph: &'g Graph, networks: &mut Networks) -> Self {
        let parameters = Parameter::all_of(networks).into_iter().map(|own| (own.name.clone(), own));
        Self { graph, parameters: parameters.collect(), stacks: stacks(networks) }
    }

    fn tensor(&self, name: &str) -> Value<'g> {
        let Parameter { shape, values, .. } = &self.parameters[name];
        self.graph.constant(DType::Float32, shape, values.iter().copied())
    }

    /// The width of a stack's output.
    pub(super) fn outputs(&self, stack: &str) -> usize {
        self.stacks[stack].outputs()
    }

    /// A stack in inference mode and without noise, on `[batch, inputs]`.
    pub(super) fn stack(&self, name: &str, x: Value<'g>) -> Value<'g> {
        self.stack_along(1, name, x)
    }

    /// The same, where the inputs are along this `axis`, which is the last.
    pub(super) fn stack_along(&self, axis: usize, name: &str, x: Value<'g>) -> Value<'g> {
        self.run(axis, name, x, None)
    }

    /// The same on `[batch, height, width, channels]`. For a `set`, that is `[batch, 1, rows, features]`.
    pub(super) fn grids(&self, name: &str, x: Value<'g>, set: Option<Set<'g>>) -> Value<'g> {
        self.run(3, name, x, set)
    }

    fn run(&self, axis: usize, name: &str, mut x: Value<'g>, set: Option<Set<'g>>) -> Value<'g> {
        let (mut inputs, layers) = (Vec::new(), fold(name, &self.stacks[name], &self.parameters));
        for (layer, own, input @ [height, width, channels], folded) in layers {
            let pixels = set.map_or(height * width, |set| set.rows);
            inputs.push(x);
            x = match (layer, folded) {
                (_, Folded::Dense { weight, bias }) => {
                    let outputs = bias.len();
                    let weight = self.graph.constant(
                        DType::Float32,
                        &[weight.len() / outputs, outputs],
                        weight,
                    );
                    x.matmul(weight) + self.graph.constant(DType::Float32, &[outputs], bias)
                }
                (_, Folded::Affine { factor, shift }) => {
                    x * self.graph.row(DType::Float32, factor)
                        + self.graph.row(DType::Float32, shift)
                }
                (Layer::Activation(activation), _) => activate(activation, x),
                (Layer::LayerNorm, _) => self.layer_norm(axis, &own, x),
                (Layer::Residual(count), _) => x + inputs[inputs.len() - 1 - count],
                (Layer::Shortcut(count, _), _) => inputs[inputs.len() - 1 - count],
                (Layer::Conv(_, window), _) => by_planes(x, |x| self.conv(&own, window, x)),
                (Layer::Pool(pooling, window), _) => by_planes(x, |x| x.pool(pooling, window)),
                (Layer::GlobalPool(pooling), _) => {
                    pool_all(pooling, x.reshape(&[1, pixels, channels]), set)
                }
                (Layer::Embedding { count, size }, _) => {
                    let grid = if set.is_some() { [1, pixels, channels] } else { input };
                    self.embed(&own, [count, size], x).reshape(&[grid[0], grid[1], channels * size])
                }
                (Layer::Attention(heads), _) => {
                    attend(x, [pixels, heads, channels / 3 / heads], set)
                }
                (Layer::Reshape(grid), _) if set.is_none() => x.reshape(&grid),
                (Layer::Transpose, _) => x.reshape(&[1, pixels, channels]).transpose(&[0, 1, 3, 2]),
                (Layer::Reshape(_), _) => x,
                (
                    Layer::Dense(_) | Layer::BatchNorm { .. } | Layer::Dropout(_),
                    Folded::Nothing,
                ) => x,
            };
        }
        x
    }

    /// Hidden layers that several heads share, if there are any.
    pub(super) fn trunk(&self, name: &str, x: Value<'g>) -> Value<'g> {
        if self.stacks.contains_key(name) { self.stack(name, x) } else { x }
    }

    pub(super) fn conv(&self, name: &str, window: Window, x: Value<'g>) -> Value<'g> {
        let Parameter { shape, values, .. } = &self.parameters[&format!("{name}.weight")];
        let [area, inputs, outputs] = [shape[0] * shape[1], shape[2], shape[3]];
        let turned = (0..values.len()).map(|i| {
            let (output, input, tap) = (i / area / inputs, i / area % inputs, i % area);
            values[(tap * inputs + input) * outputs + output]
        });
        let weight =
            self.graph.constant(DType::Float32, &[outputs, inputs, shape[0], shape[1]], turned);
        x.conv(weight, self.tensor(&format!("{name}.bias")), window)
    }

    /// A row for each of the `codes`, and zeros for one that is unknown.
    fn embed(&self, name: &str, [count, size]: [usize; 2], codes: Value<'g>) -> Value<'g> {
        let rows = self.parameters[&format!("{name}.weight")].values.iter().copied();
        let table =
            self.graph.constant(DType::Float32, &[count + 1, size], rows.chain(vec![0.0; size]));
        let unknown = self.graph.number(count as f64);
        table.rows(
            codes
                .is_below(self.graph.number(0.0))
                .select(unknown, codes.min(unknown))
                .cast(DType::Int64),
        )
    }

    pub(super) fn layer_norm(&self, axis: usize, name: &str, x: Value<'g>) -> Value<'g> {
        let centred = x - x.mean(axis);
        let variance = (centred * centred).mean(axis);
        let deviation = (variance + self.graph.number(Layer::EPSILON.into())).sqrt();
        centred / deviation * self.tensor(&format!("{name}.gain"))
            + self.tensor(&format!("{name}.bias"))
    }

    /// One step of a cell. Returns h, and the whole state.
    pub(super) fn cell(
        &self,
        name: &str,
        kind: Recurrent,
        units: usize,
        x: Value<'g>,
        state: Value<'g>,
    ) -> [Value<'g>; 2] {
        let part = |x: Value<'g>, index: usize| x.cols(index * units..(index + 1) * units);
        let of_input = self.stack(&format!("encoder.{name}.input"), x);
        let of_hidden = self.stack(&format!("encoder.{name}.hidden"), part(state, 0));
        let sum = of_input + of_hidden;
        let gate = |index| part(sum, index).sigmoid();
        if kind == Recurrent::Gru {
            let new = (part(of_input, 2) + gate(0) * part(of_hidden, 2)).tanh();
            return [new + gate(1) * (part(state, 0) - new); 2];
        }
        let c = gate(1) * part(state, 1) + gate(0) * part(sum, 2).tanh();
        let h = gate(3) * c.tanh();
        [h, h.beside(c)]
    }
}
