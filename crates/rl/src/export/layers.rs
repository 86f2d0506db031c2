//! Layers, from a policy's parameters by the names that its file gives them.

use std::collections::HashMap;

use kestrel_env::DType;

use super::graph::{Graph, Value};
use crate::Parameter;
use crate::model::{Activation, Recurrent};

pub(super) struct Layers<'g> {
    pub(super) graph: &'g Graph,
    parameters: HashMap<String, Parameter>,
}

impl Activation {
    pub(super) fn trace(self, x: Value<'_>) -> Value<'_> {
        match self {
            Self::Relu => x.relu(),
            Self::Tanh => x.tanh(),
        }
    }
}

impl<'g> Layers<'g> {
    pub(super) fn new(graph: &'g Graph, parameters: Vec<Parameter>) -> Self {
        let parameters = parameters.into_iter().map(|own| (own.name.clone(), own)).collect();
        Self { graph, parameters }
    }

    fn tensor(&self, name: &str) -> Value<'g> {
        let Parameter { shape, values, .. } = &self.parameters[name];
        self.graph.constant(DType::Float32, shape, values.iter().copied())
    }

    /// The outputs of each layer of a stack.
    pub(super) fn widths(&self, stack: &str) -> Vec<usize> {
        let bias = |layer| self.parameters.get(&format!("{stack}.{layer}.bias"));
        (0..).map_while(bias).map(|bias| bias.values.len()).collect()
    }

    /// Dense layers over the last axis, without their noise. None follows the last.
    pub(super) fn stack(&self, name: &str, activation: Activation, x: Value<'g>) -> Value<'g> {
        let layer = |i: usize, x: Value<'g>| {
            x.matmul(self.tensor(&format!("{name}.{i}.weight")))
                + self.tensor(&format!("{name}.{i}.bias"))
        };
        (1..self.widths(name).len()).fold(layer(0, x), |x, i| layer(i, activation.trace(x)))
    }

    /// Hidden layers that several heads share, if there are any.
    pub(super) fn trunk(&self, name: &str, activation: Activation, x: Value<'g>) -> Value<'g> {
        if self.widths(name).is_empty() {
            x
        } else {
            activation.trace(self.stack(name, activation, x))
        }
    }

    pub(super) fn conv(&self, name: &str, stride: usize, x: Value<'g>) -> Value<'g> {
        let Parameter { shape, values, .. } = &self.parameters[&format!("{name}.weight")];
        let [area, inputs, outputs] = [shape[0] * shape[1], shape[2], shape[3]];
        let turned = (0..values.len()).map(|i| {
            let (output, input, tap) = (i / area / inputs, i / area % inputs, i % area);
            values[(tap * inputs + input) * outputs + output]
        });
        let weight =
            self.graph.constant(DType::Float32, &[outputs, inputs, shape[0], shape[1]], turned);
        x.conv(weight, self.tensor(&format!("{name}.bias")), stride).relu()
    }

    pub(super) fn layer_norm(&self, name: &str, x: Value<'g>) -> Value<'g> {
        let centred = x - x.mean(1);
        let deviation = ((centred * centred).mean(1) + self.graph.number(1e-5)).sqrt();
        centred / deviation * self.tensor(&format!("{name}.gain"))
            + self.tensor(&format!("{name}.bias"))
    }

    /// One step of a cell. Returns h, and the whole state.
    pub(super) fn cell(
        &self,
        kind: Recurrent,
        units: usize,
        x: Value<'g>,
        state: Value<'g>,
    ) -> [Value<'g>; 2] {
        let part = |x: Value<'g>, index: usize| x.cols(index * units..(index + 1) * units);
        let of_input = self.stack("encoder.memory.input", Activation::Tanh, x);
        let of_hidden = self.stack("encoder.memory.hidden", Activation::Tanh, part(state, 0));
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
