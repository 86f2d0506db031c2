//! The backward pass, which visits only the nodes between the loss and the blocks asked for.

use super::elementwise::Unary;
use super::graph::{Mark, Sweep};
use super::groups::{add_folded, add_tiled};
use super::rows::{add_picked, add_product};
use super::{Earlier, Node, Op, Var};
use crate::block::Gradients;
use crate::buffer::LINE;
use crate::cell::Unrolled;
use crate::conv::Passed;
use crate::kernel::matrix::Matrix;
use crate::kernel::norm::{self, Normed};
use crate::kernel::{add, sum_of, vectorized, vectorized_rows};
use crate::stack::Stack;
use crate::stack::backward::Backward;
use crate::workspace::Workspace;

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
    #[doc(hidden)]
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
                let workspace = &mut *self.tape.workspace();
                if propagate_twins(
                    index,
                    &values,
                    Inputs { nodes, marks, gradients },
                    wanted,
                    workspace,
                ) {
                    marks[index - 1] = Mark::Skip;
                    continue;
                }
                let (gradients, own) = gradients.split_at_mut(node.range.start);
                let inputs = Inputs { nodes, marks, gradients };
                let dy = &own[..node.range.len()];
                propagate(index, dy, &values, inputs, wanted, workspace);
            }
        }
    }
}

fn depends_on(op: &Op, wanted: &mut Gradients, marked: impl Fn(usize) -> bool) -> bool {
    match *op {
        Op::Constant => false,
        Op::Parameter(ref block) => wanted.of(block).is_some(),
        Op::Stack { input, ref stack, .. } => marked(input) || wanted.of(stack.block()).is_some(),
        Op::Conv { ref conv, .. } => wanted.of(conv.block()).is_some(),
        Op::Placed(ref placed) => placed.input.is_some_and(&marked) || placed.has_any(wanted),
        Op::Cell { input, ref cell, .. } => {
            marked(input) || wanted.of(cell.hidden.block()).is_some()
        }
        Op::LayerNorm { input, gain, bias } => marked(input) || marked(gain) || marked(bias),
        Op::Binary(a, b, _) | Op::Concat(a, b) | Op::DotRows(a, b) => marked(a) || marked(b),
        Op::Unary(input, _)
        | Op::Sum(input)
        | Op::SumCols(input)
        | Op::LogSoftmax(input)
        | Op::AvgL1Norm(input)
        | Op::Pick { input, .. }
        | Op::PickRows { input, .. }
        | Op::Cols { input, .. }
        | Op::Tile(input)
        | Op::SumGroups(input)
        | Op::RowJacobian(input)
        | Op::RepeatRows(input) => marked(input),
    }
}

/// Passes on the gradients of a node and the one before it at once, if they are twins that are
/// worth a thread each.
#[inline]
fn propagate_twins(
    index: usize,
    values: &Earlier,
    Inputs { nodes, marks, gradients }: Inputs,
    wanted: &mut Gradients,
    workspace: &mut Workspace,
) -> bool {
    let twin = |index: usize| match nodes[index].op {
        Op::Stack { input, counts: None, ref stack, version, mode, is_perturbed: false }
            if marks[index] == Mark::Reached =>
        {
            Some((&nodes[index], input, stack, (version, mode)))
        }
        _ => None,
    };
    let Some(second @ (node, input, stack, _)) = twin(index) else { return false };
    let rows = node.range.len() / node.cols;
    let is_twin =
        |other: &(_, usize, &Stack, _)| other.1 == input && !other.2.block().is(stack.block());
    let Some(first) =
        twin(index - 1).filter(|other| is_twin(other) && stack.suits_twins(rows, workspace))
    else {
        return false;
    };

    let (gradients, own) = gradients.split_at_mut(first.0.range.start);
    let mut parameter_gradients = wanted.of_both([first.2.block(), stack.block()]).into_iter();
    let passes = [first, second].map(|(node, _, stack, (version, mode))| {
        let hidden = stack.plan().hidden_len(rows);
        let pass = Backward {
            mode,
            input: values.get(input),
            counts: &[],
            hidden: &values.values[node.range.start - hidden..node.range.start],
            output_gradient: &own[node.range.start - first.0.range.start..][..node.range.len()],
            input_gradient: None,
            parameter_gradient: parameter_gradients.next().flatten(),
        };
        (stack, version, pass)
    });
    super::twins::run_backward(passes, Inputs { nodes, marks, gradients }.get(input), workspace);
    true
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
    let mut to =
        |input: usize, pass: &mut dyn FnMut(&mut [f32])| inputs.get(input).map_or((), pass);
    match node.op {
        Op::Constant => {}
        Op::Parameter(ref block) => {
            if let Some(dw) = wanted.of(block) {
                add_cols(dw, cols, dy, cols, cols);
            }
        }
        Op::Stack { input, counts, ref stack, version, mode, is_perturbed } => {
            let hidden = stack.plan().hidden_len(values.get(input).len() / stack.inputs());
            let (before, hidden) =
                values.values[..node.range.start].split_at(node.range.start - hidden);
            let pass = Backward {
                mode,
                input: values.get(input),
                counts: counts.map_or(&[], |counts| values.get(counts)),
                hidden,
                output_gradient: dy,
                input_gradient: inputs.get(input),
                parameter_gradient: wanted.of(stack.block()),
            };
            let noise = is_perturbed.then_some(stack.plan().means);
            let noise = noise.map(|len| before[before.len() - 2 * len..].split_at(len));
            stack.run_backward(version, noise, pass, workspace);
        }
        Op::Conv { ref conv, version } => {
            let (before, rows) = (&values.values[..node.range.start], y.len() / cols);
            let (before, hidden) = before.split_at(before.len() - rows * conv.hidden());
            let images = bytemuck::cast_slice(&before[before.len() - conv.words(rows)..]);
            if let Some(gradient) = wanted.of(conv.block()) {
                conv.run_backward(
                    version,
                    Passed { images, hidden, outputs: y },
                    dy,
                    gradient,
                    workspace,
                );
            }
        }
        Op::Placed(ref placed) => {
            placed.backward(dy, placed.input.and_then(|input| inputs.get(input)), wanted);
        }
        Op::Cell { input, counts, ref cell, version } => {
            let kept = &values.values
                [node.range.start - cell.kept(y.len() / cols).next_multiple_of(LINE)..];
            let unrolled = Unrolled { counts: values.get(counts), kept, states: y };
            cell.run_backward(
                version,
                unrolled,
                dy,
                inputs.get(input),
                wanted.of(cell.hidden.block()),
                workspace,
            );
        }
        Op::PickRows { input, index } => to(input, &mut |dx| add_picked(dx, dy, values.get(index))),
        Op::DotRows(a, b) => {
            let dy = Matrix::new(dy, y.len() / cols, cols);
            to(a, &mut |da| add_product(da, dy, values.get(b)));
            to(b, &mut |db| add_product(db, dy.transposed(), values.get(a)));
        }
        Op::LayerNorm { input, gain, bias } => {
            let kept = (2 * y.len() / cols).next_multiple_of(LINE);
            let (x, kept) = (values.get(input), &values.values[node.range.start - kept..]);
            let (own, sums) = workspace.scratch.first(y.len() + 2 * cols).split_at_mut(y.len());
            norm::layer_norm_backward(own, sums, Normed { x, dy, gain: values.get(gain), kept });
            for (node, own) in [(input, &*own), (gain, &sums[..cols]), (bias, &sums[cols..])] {
                to(node, &mut |gradient| add(gradient, own));
            }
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
        Op::AvgL1Norm(x) => {
            to(x, &mut |dx| norm::avg_l1_norm_backward(dx, dy, values.get(x), cols))
        }
        Op::Pick { input, index } => to(input, &mut |dx| {
            let rows = dx.chunks_exact_mut(cols_of(input));
            vectorized_rows!(cols, {
                for ((dx, dy), &index) in rows.zip(dy.chunks_exact(cols)).zip(values.get(index)) {
                    let dx = &mut dx[index as u32 as usize * cols..][..cols];
                    dx.iter_mut().zip(dy).for_each(|(dx, dy)| *dx += dy);
                }
            });
        }),
        Op::Tile(x) => to(x, &mut |dx| add_folded(dx, dy, cols_of(x))),
        Op::SumGroups(x) => to(x, &mut |dx| add_tiled(dx, dy, cols)),
        Op::RowJacobian(x) => to(x, &mut |dx| {
            let slopes = &values.values[node.range.start - dx.len().next_multiple_of(LINE)..];
            let rows = dx.chunks_exact_mut(cols_of(x)).zip(slopes.chunks_exact(cols_of(x)));
            vectorized!(for ((dx, slopes), dy) in rows.zip(dy) {
                dx.iter_mut().zip(slopes).for_each(|(dx, slope)| *dx += dy * slope);
            });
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
            add_folded(dx, dy, cols);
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
