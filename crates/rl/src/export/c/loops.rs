//! Each operation of a graph as loops in C, for a batch of one.

use kestrel_env::DType;
use kestrel_nn::{Pooling, Window};

use super::tensor::{Scratch, Tensor, Type};
use crate::export::graph::Op;

/// The statements so far.
#[derive(Default)]
pub(super) struct Body {
    pub(super) text: String,
    pub(super) scratch: Scratch,
}

/// The shape that these broadcast to.
fn broadcast(shapes: &[&[usize]]) -> Vec<usize> {
    let rank = shapes.iter().map(|own| own.len()).max().unwrap_or(0);
    let length =
        |back| shapes.iter().filter_map(|own| own.iter().nth_back(back)).fold(1, |a, &b| b.max(a));
    (0..rank).rev().map(length).collect()
}

fn with(indices: &[String], axis: usize, index: String) -> Vec<String> {
    [&indices[..axis], &[index], &indices[axis + 1..]].concat()
}

/// What an operation on single elements makes of `x`.
fn expression(name: &str, x: &[String]) -> String {
    match (name, x) {
        ("Relu", [a]) => format!("{a} > 0 ? {a} : 0"),
        ("Tanh", [a]) => format!("tanhf({a})"),
        ("Elu", [a]) => format!("{a} > 0 ? {a} : expm1f({a})"),
        ("LeakyRelu", [a]) => format!("{a} > 0 ? {a} : 0.01f * {a}"),
        ("Erf", [a]) => format!("erff({a})"),
        ("Sigmoid", [a]) => format!("(tanhf({a} / 2) + 1) / 2"),
        ("Sqrt", [a]) => format!("sqrtf({a})"),
        ("Sign", [a]) => format!("({a} > 0) - ({a} < 0)"),
        ("Min", [a, b]) => format!("{a} < {b} ? {a} : {b}"),
        ("Max", [a, b]) => format!("{a} > {b} ? {a} : {b}"),
        ("Equal", [a, b]) => format!("{a} == {b}"),
        ("Less", [a, b]) => format!("{a} < {b}"),
        ("Where", [a, b, c]) => format!("{a} ? {b} : {c}"),
        ("Add", [a, b]) => format!("{a} + {b}"),
        ("Sub", [a, b]) => format!("{a} - {b}"),
        ("Mul", [a, b]) => format!("{a} * {b}"),
        ("Div", [a, b]) => format!("{a} / {b}"),
        _ => unreachable!("a graph has no {name} of {} operands", x.len()),
    }
}

fn pooled(pooling: Pooling, total: &str, x: &str) -> String {
    if pooling == Pooling::Max {
        format!("if ({x} > {total}) {total} = {x};")
    } else {
        format!("{total} += {x};")
    }
}

impl Body {
    /// Runs a `statement` for every element of a `shape`, given its indices.
    pub(super) fn each(&mut self, shape: &[usize], statement: impl FnOnce(&[String]) -> String) {
        let (mut indices, mut indent) = (Vec::new(), "    ".to_owned());
        for (axis, &length) in shape.iter().enumerate() {
            let i = if length == 1 { "0".into() } else { format!("i{axis}") };
            if length != 1 {
                self.text += &format!("{indent}for (long {i} = 0; {i} < {length}; {i}++)\n");
                indent += "    ";
            }
            indices.push(i);
        }
        self.text += &format!("{indent}{}\n", statement(&indices));
    }

    pub(super) fn copy(&mut self, from: &Tensor, to: &Tensor) {
        self.each(&to.shape, |i| format!("{} = {};", to.at(i), from.at(i)));
    }

    fn tensor(
        &mut self,
        kind: Type,
        shape: &[usize],
        element: impl FnOnce(&[String]) -> String,
    ) -> Tensor {
        let y = self.scratch.tensor(kind, shape);
        self.each(shape, |i| format!("{} = {};", y.at(i), element(i)));
        y
    }

    /// Any operation but those that bring values in or out.
    pub(super) fn run(&mut self, op: &Op, operands: &[&Tensor]) -> Tensor {
        let x = operands[0];
        match *op {
            Op::Plain { onnx: "MatMul", .. } => self.product(x, operands[1]),
            Op::Plain { onnx: "Softmax", .. } => self.softmax(x),
            Op::Plain { onnx, .. } => {
                let kind = if matches!(onnx, "Equal" | "Less") {
                    Type::Byte
                } else {
                    operands[operands.len() - 1].kind
                };
                let shape =
                    broadcast(&operands.iter().map(|own| &own.shape[..]).collect::<Vec<_>>());
                let elements =
                    |i: &[String]| operands.iter().map(|own| own.at(i)).collect::<Vec<_>>();
                self.tensor(kind, &shape, |i| expression(onnx, &elements(i)))
            }
            Op::Cast(DType::Bool) => {
                self.tensor(Type::Byte, &x.shape, |i| format!("{} != 0", x.at(i)))
            }
            Op::Cast(dtype) => match Type::of(dtype) {
                kind if kind == x.kind => x.clone(),
                kind => self.tensor(kind, &x.shape, |i| format!("({kind}){}", x.at(i))),
            },
            Op::Reshape(ref shape) => {
                let shape = [&x.shape[..1], shape].concat();
                let copied = || self.tensor(x.kind, &x.shape, |i| x.at(i)).reshaped(&shape);
                x.reshaped(&shape).or_else(copied).expect("a copy lies in order")
            }
            Op::Transpose(ref axes) => x.transposed(axes),
            Op::Slice { axis, ref range } => x.sliced(axis, range.clone()),
            Op::Gather(axis) => {
                let (places, end) = (operands[1], axis + operands[1].shape.len());
                let shape = [&x.shape[..axis], &places.shape, &x.shape[axis + 1..]].concat();
                self.tensor(x.kind, &shape, |i| {
                    x.at(&[&i[..axis], &[places.at(&i[axis..end])], &i[end..]].concat())
                })
            }
            Op::Concat => {
                let mut shape = x.shape.clone();
                shape[1] = operands.iter().map(|own| own.shape[1]).sum();
                let (y, mut next) = (self.scratch.tensor(x.kind, &shape), 0);
                for part in operands {
                    self.copy(part, &y.sliced(1, kestrel_env::append(&mut next, part.shape[1])));
                }
                y
            }
            Op::Reduce(pooling, axis) => self.reduce(pooling, axis, x),
            Op::ArgMax(axis) => {
                let best = self.tensor(Type::Integer, &x.sliced(axis, 0..1).shape, |_| "0".into());
                self.each(&x.shape, |i| {
                    let so_far = x.at(&with(i, axis, best.at(i)));
                    format!("if ({} > {so_far}) {} = {};", x.at(i), best.at(i), i[axis])
                });
                best
            }
            Op::Conv(window) => {
                let (weight, bias) = (operands[1], operands[2]);
                let y = self
                    .tensor(x.kind, &windows(x, weight.shape[0], window), |i| bias.at(&i[1..2]));
                self.slide(x, &y, x.shape[1], window, |[output, input, tap]| {
                    let x = x.at(&[&output[..1], input].concat());
                    format!(
                        "{} += {x} * {};",
                        y.at(output),
                        weight.at(&[&output[1..2], tap].concat())
                    )
                });
                y
            }
            Op::MaxPool(window) => self.pool(Pooling::Max, window, x),
            Op::AveragePool(window) => self.pool(Pooling::Mean, window, x),
            Op::Input { .. } | Op::Optional(_) | Op::Output { .. } | Op::Constant { .. } => {
                unreachable!("the file sees to those")
            }
        }
    }

    fn product(&mut self, a: &Tensor, b: &Tensor) -> Tensor {
        let ([.., rows, inner], [.., cols]) = (&a.shape[..], &b.shape[..]) else {
            unreachable!("they are matrices")
        };
        let stack = broadcast(&[a, b].map(|own| &own.shape[..own.shape.len() - 2]));
        let y = self.tensor(a.kind, &[&stack[..], &[*rows, *cols]].concat(), |_| "0".into());
        self.each(&[&stack[..], &[*rows, *inner, *cols]].concat(), |i| {
            let (outer, own) = i.split_at(stack.len());
            let at = |of: &Tensor, axes: [usize; 2]| {
                of.at(&[outer, &axes.map(|axis| own[axis].clone())].concat())
            };
            format!("{} += {} * {};", at(&y, [0, 2]), at(a, [0, 1]), at(b, [1, 2]))
        });
        y
    }

    fn softmax(&mut self, x: &Tensor) -> Tensor {
        let axis = x.shape.len() - 1;
        let max = self.reduce(Pooling::Max, axis, x);
        let y = self.tensor(x.kind, &x.shape, |i| format!("expf({} - {})", x.at(i), max.at(i)));
        let sum = self.reduce(Pooling::Sum, axis, &y);
        self.each(&y.shape, |i| format!("{} /= {};", y.at(i), sum.at(i)));
        y
    }

    fn reduce(&mut self, pooling: Pooling, axis: usize, x: &Tensor) -> Tensor {
        self.aggregate(pooling, &x.sliced(axis, 0..1).shape, x.shape[axis], |body, y| {
            body.each(&x.shape, |i| pooled(pooling, &y.at(i), &x.at(i)));
        })
    }

    fn pool(&mut self, pooling: Pooling, window: Window, x: &Tensor) -> Tensor {
        self.aggregate(
            pooling,
            &windows(x, x.shape[1], window),
            window.kernel.iter().product(),
            |body, y| {
                body.slide(x, y, 1, window, |[output, input, _]| {
                    pooled(pooling, &y.at(output), &x.at(&[&output[..2], &input[1..]].concat()))
                });
            },
        )
    }

    /// A result of this `shape`, to each element of which `take` brings `count` others.
    fn aggregate(
        &mut self,
        pooling: Pooling,
        shape: &[usize],
        count: usize,
        take: impl FnOnce(&mut Self, &Tensor),
    ) -> Tensor {
        let y = self.tensor(Type::Float, shape, |_| {
            if pooling == Pooling::Max { "-INFINITY" } else { "0" }.into()
        });
        take(self, &y);
        if pooling == Pooling::Mean {
            self.each(shape, |i| format!("{} /= {count}.0f;", y.at(i)));
        }
        y
    }

    /// Runs a `statement` for each element of `y`, each of some `channels`, and each tap of a `window` that lies within `x`. It is
    /// given the indices of the first, the channel and the place in `x`, and the channel and the tap.
    fn slide(
        &mut self,
        x: &Tensor,
        y: &Tensor,
        channels: usize,
        window: Window,
        statement: impl FnOnce([&[String]; 3]) -> String,
    ) {
        let Window { kernel, stride, padding, dilation } = window;
        self.each(&[&y.shape[..2], &[channels], &kernel, &y.shape[2..]].concat(), |i| {
            let (tap, output) = (&i[2..5], [&i[..2], &i[5..]].concat());
            let place = [0, 1].map(|axis| {
                format!(
                    "({} * {} + {} * {} - {})",
                    i[5 + axis],
                    stride[axis],
                    tap[1 + axis],
                    dilation[axis],
                    padding[axis]
                )
            });
            let checks = (0..2).filter(|&axis| padding[axis] > 0);
            let checks = checks
                .map(|axis| format!("if ({0} >= 0 && {0} < {1}) ", place[axis], x.shape[2 + axis]));
            checks.chain([statement([&output, &[&tap[..1], &place].concat(), tap])]).collect()
        });
    }
}

/// The shape of so many `channels` for each place of a `window` on `x`.
fn windows(x: &Tensor, channels: usize, window: Window) -> [usize; 4] {
    let [down, across] = window.places([x.shape[2], x.shape[3], x.shape[1]]);
    [1, channels, down, across]
}
