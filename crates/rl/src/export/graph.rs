//! A list of the few tensor operations that acting takes. They mean what ONNX's of the same names do.
//!
//! Values that depend on an input have the batch as their first axis, and the others broadcast.

use std::cell::{Ref, RefCell};
use std::collections::HashMap;
use std::hash::BuildHasher;
use std::ops::{Add, Div, Mul, Range, Sub};

use kestrel_env::DType;
use kestrel_nn::{Pooling, Window};

pub(super) enum Op {
    /// The shape leaves out the batch.
    Input {
        name: String,
        dtype: DType,
        shape: Vec<usize>,
    },
    /// The input of this name if the caller gives it, and otherwise the operand. ONNX has none.
    Optional(String),
    Output {
        name: String,
        dtype: DType,
        shape: Vec<usize>,
    },
    /// Little-endian, row after row.
    Constant {
        dtype: DType,
        shape: Vec<usize>,
        bytes: Vec<u8>,
    },
    /// One without attributes, by its name in ONNX and in NumPy.
    Plain {
        onnx: &'static str,
        numpy: &'static str,
    },
    Cast(DType),
    /// The shape after the batch.
    Reshape(Vec<usize>),
    Transpose(Vec<usize>),
    Slice {
        axis: usize,
        range: Range<usize>,
    },
    Gather(usize),
    /// Along axis 1.
    Concat,
    /// It keeps its axis, as does `ArgMax`, which takes the first of the largest.
    Reduce(Pooling, usize),
    ArgMax(usize),
    /// Of `[batch, channels, height, width]`, by `[outputs, channels, height, width]`, with a bias.
    Conv(Window),
    /// Of the same axes. A mean counts the padding.
    MaxPool(Window),
    AveragePool(Window),
}

pub(super) struct Node {
    pub(super) op: Op,
    /// Places among the nodes before it.
    pub(super) operands: Vec<usize>,
}

#[derive(Default)]
pub(super) struct Graph {
    nodes: RefCell<Vec<Node>>,
    /// The places of the constants by a hash of their bytes, so that agents which share weights hold them once.
    constants: RefCell<HashMap<u64, usize>>,
}

/// What a node gives.
#[derive(Clone, Copy)]
pub(super) struct Value<'g> {
    pub(super) graph: &'g Graph,
    place: usize,
}

impl Graph {
    pub(super) fn nodes(&self) -> Ref<'_, Vec<Node>> {
        self.nodes.borrow()
    }

    fn push<'g>(&'g self, op: Op, operands: &[Value<'g>]) -> Value<'g> {
        let mut nodes = self.nodes.borrow_mut();
        nodes.push(Node { op, operands: operands.iter().map(|value| value.place).collect() });
        Value { graph: self, place: nodes.len() - 1 }
    }

    pub(super) fn input(&self, name: &str, dtype: DType, shape: &[usize]) -> Value<'_> {
        self.push(Op::Input { name: name.into(), dtype, shape: shape.into() }, &[])
    }

    /// A constant of `Float32`, `Float64` or `Int64`.
    pub(super) fn constant(
        &self,
        dtype: DType,
        shape: &[usize],
        values: impl IntoIterator<Item = f64>,
    ) -> Value<'_> {
        let values = values.into_iter();
        let bytes: Vec<u8> = match dtype {
            DType::Float32 => values.flat_map(|x| (x as f32).to_le_bytes()).collect(),
            DType::Float64 => values.flat_map(f64::to_le_bytes).collect(),
            DType::Int64 => values.flat_map(|x| (x as i64).to_le_bytes()).collect(),
            other => unreachable!("no constant is of {other}"),
        };
        let mut constants = self.constants.borrow_mut();
        let hash = constants.hasher().hash_one((shape, &bytes));
        let is_same = |&&place: &&usize| matches!(&self.nodes()[place].op, Op::Constant { dtype: a, shape: b, bytes: c } if (*a, &b[..], c) == (dtype, shape, &bytes));
        if let Some(&place) = constants.get(&hash).filter(is_same) {
            return Value { graph: self, place };
        }
        let value = self.push(Op::Constant { dtype, shape: shape.into(), bytes }, &[]);
        constants.insert(hash, value.place);
        value
    }

    /// A constant of one axis.
    pub(super) fn row(&self, dtype: DType, values: impl IntoIterator<Item = f64>) -> Value<'_> {
        let values: Vec<_> = values.into_iter().collect();
        self.constant(dtype, &[values.len()], values)
    }

    pub(super) fn number(&self, x: f64) -> Value<'_> {
        self.row(DType::Float32, [x])
    }
}

/// The `parts` side by side, if there are any.
pub(super) fn concat<'g>(parts: impl IntoIterator<Item = Value<'g>>) -> Option<Value<'g>> {
    match &parts.into_iter().collect::<Vec<_>>()[..] {
        [] => None,
        [only] => Some(*only),
        parts => Some(parts[0].graph.push(Op::Concat, parts)),
    }
}

macro_rules! plain {
    ($($name:ident($($other:ident),*) = $onnx:literal, $numpy:literal;)*) => {
        impl Value<'_> {$(
            pub(super) fn $name(self $(, $other: Self)*) -> Self {
                self.graph.push(Op::Plain { onnx: $onnx, numpy: $numpy }, &[self $(, $other)*])
            }
        )*}
    };
}

plain! {
    relu() = "Relu", "_relu";
    tanh() = "Tanh", "np.tanh";
    elu() = "Elu", "_elu";
    leaky_relu() = "LeakyRelu", "_leaky_relu";
    erf() = "Erf", "_erf";
    sigmoid() = "Sigmoid", "_sigmoid";
    softmax() = "Softmax", "_softmax";
    sqrt() = "Sqrt", "np.sqrt";
    sign() = "Sign", "np.sign";
    matmul(right) = "MatMul", "np.matmul";
    min(other) = "Min", "np.minimum";
    max(other) = "Max", "np.maximum";
    equals(other) = "Equal", "np.equal";
    is_below(other) = "Less", "np.less";
    select(if_true, if_false) = "Where", "np.where";
}

macro_rules! operators {
    ($($trait:ident $method:ident $numpy:literal)*) => {$(
        impl $trait for Value<'_> {
            type Output = Self;

            fn $method(self, other: Self) -> Self {
                let op = Op::Plain { onnx: stringify!($trait), numpy: $numpy };
                self.graph.push(op, &[self, other])
            }
        }
    )*};
}

operators!(Add add "np.add" Sub sub "np.subtract" Mul mul "np.multiply" Div div "np.divide");

impl Value<'_> {
    fn then(self, op: Op) -> Self {
        self.graph.push(op, &[self])
    }

    pub(super) fn unless_given(self, name: &str) -> Self {
        self.then(Op::Optional(name.into()))
    }

    pub(super) fn output(self, name: &str, dtype: DType, shape: &[usize]) {
        self.then(Op::Output { name: name.into(), dtype, shape: shape.into() });
    }

    pub(super) fn cast(self, dtype: DType) -> Self {
        self.then(Op::Cast(dtype))
    }

    pub(super) fn float(self) -> Self {
        self.cast(DType::Float32)
    }

    pub(super) fn reshape(self, shape: &[usize]) -> Self {
        self.then(Op::Reshape(shape.into()))
    }

    pub(super) fn transpose(self, axes: &[usize]) -> Self {
        self.then(Op::Transpose(axes.into()))
    }

    pub(super) fn slice(self, axis: usize, range: Range<usize>) -> Self {
        self.then(Op::Slice { axis, range })
    }

    pub(super) fn cols(self, range: Range<usize>) -> Self {
        self.slice(1, range)
    }

    /// Any columns, any number of times each.
    pub(super) fn gather(self, cols: impl IntoIterator<Item = usize>) -> Self {
        let cols = self.graph.row(DType::Int64, cols.into_iter().map(|col| col as f64));
        self.graph.push(Op::Gather(1), &[self, cols])
    }

    /// The row of this table for each of some `indices`, along a new last axis.
    pub(super) fn rows(self, indices: Self) -> Self {
        self.graph.push(Op::Gather(0), &[self, indices])
    }

    pub(super) fn beside(self, other: Self) -> Self {
        self.graph.push(Op::Concat, &[self, other])
    }

    pub(super) fn mean(self, axis: usize) -> Self {
        self.reduce(Pooling::Mean, axis)
    }

    pub(super) fn reduce(self, pooling: Pooling, axis: usize) -> Self {
        self.then(Op::Reduce(pooling, axis))
    }

    pub(super) fn pool(self, pooling: Pooling, window: Window) -> Self {
        self.then(if pooling == Pooling::Max {
            Op::MaxPool(window)
        } else {
            Op::AveragePool(window)
        })
    }

    pub(super) fn argmax(self, axis: usize) -> Self {
        self.then(Op::ArgMax(axis))
    }

    /// Rows of `width` zeros, each with a one where this has its largest.
    pub(super) fn one_hot_of_best(self, width: usize) -> Self {
        let places = self.graph.row(DType::Int64, (0..width).map(|i| i as f64));
        self.argmax(1).equals(places).float()
    }

    pub(super) fn within(self, bound: f32) -> Self {
        self.max(self.graph.number(-f64::from(bound))).min(self.graph.number(bound.into()))
    }

    pub(super) fn conv(self, weight: Self, bias: Self, window: Window) -> Self {
        self.graph.push(Op::Conv(window), &[self, weight, bias])
    }
}
