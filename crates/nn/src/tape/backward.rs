//! The backward pass, which visits only the nodes between the loss and the blocks asked for.

use super::elementwise::Unary;
use super::{Earlier, Node, Op, Var};
use crate::block::Gradients;
use crate::buffer::Buffer;
use crate::kernel::{sum_of, vectorized_rows};
use crate::stack::{Backward, Workspace};

#[derive(Clone, Copy, PartialEq)]
enum Mark {
    /// Depends on none of the blocks.
    Skip,
    /// Depends on a block, but no gradient has come to it yet.
    Wanted,
    /// Its gradient has been zeroed and added to.
    Reached,
}

/// What backward passes reuse.
#[derive(Default)]
pub(super) struct Sweep {
    marks: Vec<Mark>,
    gradients: Buffer,
}

/// The gradients of the nodes before the one being visited.
struct Inputs<'a> {
    nodes: &'a [Node],
    marks: &'a mut [Mark],
    gradients: &'a mut [f32],
}

impl Inputs<'_> {
    /// The gradient to add to, unless nobody would read it.
    #[inline]
    fn get(&mut self, node: usize) -> Option<&mut [f32]> {
        let gradient = &mut self.gradients[self.nodes[node].range.clone()];
        match self.marks[node] {
            Mark::Skip => return None,
            Mark::Wanted => gradient.fill(0.0),
            Mark::Reached => {}
        }
        self.marks[node] = Mark::Reached;
        Some(gradient)
    }
}

impl Var<'_> {
    /// Adds the gradient of this `[1, 1]` loss to `wanted`.
    #[track_caller]
    pub fn backward(self, wanted: &mut Gradients) {
        self.expect_shape([1, 1]);
        let graph = self.tape.graph.borrow();
        let nodes = &graph.nodes[..=self.node];
        let Sweep { marks, gradients } = &mut *self.tape.sweep.borrow_mut();
        marks.clear();
        for node in nodes {
            let depends = depends_on(&node.op, wanted, |input| marks[input] != Mark::Skip);
            marks.push(if depends { Mark::Wanted } else { Mark::Skip });
        }

        let gradients = gradients.first(graph.used);
        if let Some(gradient) = (Inputs { nodes, marks, gradients }).get(self.node) {
            gradient[0] = 1.0;
        }
        let values = Earlier { nodes, values: &graph.values };
        for (index, node) in nodes.iter().enumerate().rev() {
            if marks[index] == Mark::Reached {
                let (gradients, own) = gradients.split_at_mut(node.range.start);
                let inputs = Inputs { nodes, marks, gradients };
                let dy = &own[..node.range.len()];
                propagate(index, dy, &values, inputs, wanted, &mut self.tape.workspace());
            }
        }
    }
}

fn depends_on(op: &Op, wanted: &mut Gradients, marked: impl Fn(usize) -> bool) -> bool {
    match *op {
        Op::Constant => false,
        Op::Parameter(ref block) => wanted.of(block).is_some(),
        Op::Stack { input, ref stack, .. } => marked(input) || wanted.of(stack.block()).is_some(),
        Op::Binary(a, b, _) | Op::Concat(a, b) => marked(a) || marked(b),
        Op::Unary(input, _)
        | Op::Sum(input)
        | Op::SumCols(input)
        | Op::LogSoftmax(input)
        | Op::Pick { input, .. }
        | Op::Cols { input, .. }
        | Op::RepeatRows(input) => marked(input),
    }
}

/// Passes the gradient `dy` of one node on to its inputs and parameters.
fn propagate(
    index: usize,
    dy: &[f32],
    values: &Earlier,
    mut inputs: Inputs,
    wanted: &mut Gradients,
    workspace: &mut Workspace,
) {
    let node = &values.nodes[index];
    let (y, cols) = (values.get(index), node.cols);
    let cols_of = |input: usize| values.nodes[input].cols;
    let mut to = |input: usize, add: &mut dyn FnMut(&mut [f32])| inputs.get(input).map_or((), add);
    match node.op {
        Op::Constant => {}
        Op::Parameter(ref block) => {
            if let Some(dw) = wanted.of(block) {
                add_cols(dw, cols, dy, cols, cols);
            }
        }
        Op::Stack { input, ref stack, version } => {
            let hidden = stack.hidden_start(stack.depth() - 1, y.len() / cols);
            let pass = Backward {
                input: values.get(input),
                hidden: &values.values[node.range.start - hidden..node.range.start],
                output_gradient: dy,
                input_gradient: inputs.get(input),
                parameter_gradient: wanted.of(stack.block()),
            };
            stack.run_backward(version, pass, workspace);
        }
        Op::Unary(x, f) => to(x, &mut |dx| f.backward(dx, dy, values.get(x), y)),
        Op::Binary(a, b, f) => {
            to(a, &mut |da| f.backward(true, da, dy, values.get(a), values.get(b)));
            to(b, &mut |db| f.backward(false, db, dy, values.get(a), values.get(b)));
        }
        Op::Sum(x) => to(x, &mut |dx| dx.iter_mut().for_each(|dx| *dx += dy[0])),
        Op::SumCols(x) => to(x, &mut |dx| {
            let cols = cols_of(x);
            vectorized_rows!(cols, {
                for (dx, dy) in dx.chunks_exact_mut(cols).zip(dy) {
                    dx.iter_mut().for_each(|dx| *dx += dy);
                }
            });
        }),
        // dx = dy - softmax * sum(dy)
        Op::LogSoftmax(x) => to(x, &mut |dx| {
            let softmax = workspace.scratch.first(y.len());
            Unary::Exp.forward(softmax, y);
            vectorized_rows!(cols, {
                let rows = dy.chunks_exact(cols).zip(softmax.chunks_exact(cols));
                for (dx, (dy, softmax)) in dx.chunks_exact_mut(cols).zip(rows) {
                    let total = sum_of(dy, |dy| dy);
                    for (dx, (dy, p)) in dx.iter_mut().zip(dy.iter().zip(softmax)) {
                        *dx += dy - p * total;
                    }
                }
            });
        }),
        Op::Pick { input, index } => to(input, &mut |dx| {
            let rows = dx.chunks_exact_mut(cols_of(input));
            for ((dx, dy), &index) in rows.zip(dy).zip(values.get(index)) {
                dx[index as u32 as usize] += dy;
            }
        }),
        Op::Concat(a, b) => {
            let (left, right) = (cols_of(a), cols_of(b));
            to(a, &mut |da| add_cols(da, left, dy, cols, left));
            to(b, &mut |db| add_cols(db, right, &dy[left..], cols, right));
        }
        Op::Cols { input, start } => {
            to(input, &mut |dx| add_cols(&mut dx[start..], cols_of(input), dy, cols, cols));
        }
        Op::RepeatRows(x) => to(x, &mut |dx| {
            for (col, dx) in dx.iter_mut().enumerate() {
                *dx += dy.chunks_exact(cols).map(|row| row[col]).sum::<f32>();
            }
        }),
    }
}

/// Adds the first `cols` values of each row, between matrices of different widths.
fn add_cols(to: &mut [f32], to_stride: usize, from: &[f32], from_stride: usize, cols: usize) {
    vectorized_rows!(cols, {
        for (to, from) in to.chunks_mut(to_stride).zip(from.chunks(from_stride)) {
            to[..cols].iter_mut().zip(&from[..cols]).for_each(|(to, from)| *to += from);
        }
    });
}
