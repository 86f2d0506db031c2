//! The tape: values in one reused arena, and the operations that made them.

mod backward;
mod categorical;
mod elementwise;
mod graph;
mod groups;
mod layers;
mod on_device;
mod ops;
mod partial;
mod placed;
mod quantile;
mod rows;
mod twins;

use std::cell::{Ref, RefCell, RefMut};

use crate::block::Block;
use crate::buffer::LINE;
use crate::device::Device;
use crate::precision::Precision;
use crate::workspace::Workspace;
use graph::{Earlier, Graph, Node, Op, Sweep};

/// Records operations on [`Var`]s, so that a loss can be differentiated.
pub struct Tape {
    graph: RefCell<Graph>,
    workspace: RefCell<Workspace>,
    sweep: RefCell<Sweep>,
    /// With the fewest rows that go there.
    device: Option<(Device, usize)>,
}

/// A matrix on a [`Tape`].
#[derive(Clone, Copy)]
pub struct Var<'t> {
    tape: &'t Tape,
    node: usize,
    rows: usize,
    cols: usize,
}

impl Default for Tape {
    fn default() -> Self {
        Self::with_threads(1)
    }
}

impl Tape {
    /// A tape that spreads large layers over up to `threads` threads. Results do not depend on it.
    pub fn with_threads(threads: usize) -> Self {
        let workspace = RefCell::new(Workspace::new(threads));
        Self { graph: RefCell::default(), workspace, sweep: RefCell::default(), device: None }
    }

    /// Sets the precision of later passes on the CPU, which is at first [`Precision::F32`].
    #[inline]
    pub fn set_precision(&mut self, precision: Precision) {
        self.workspace.get_mut().precision = precision;
    }

    /// Whether any layer so far was large enough for [`Precision::bf16`], while that was set.
    pub fn has_used_bf16(&self) -> bool {
        self.workspace.borrow().has_used_bf16()
    }

    /// Forgets every operation, and keeps the memory.
    pub fn cleared(&mut self) -> &Self {
        let graph = self.graph.get_mut();
        graph.nodes.clear();
        graph.used = 0;
        self
    }

    /// Runs `work`, and then forgets its operations, so that a loop needs no more memory than one
    /// of its rounds. No [`Var`] that it made may be used afterwards.
    #[doc(hidden)]
    pub fn scope<R: 'static>(&self, work: impl FnOnce() -> R) -> R {
        let (nodes, used) = (self.graph.borrow().nodes.len(), self.graph.borrow().used);
        let result = work();
        let graph = &mut *self.graph.borrow_mut();
        graph.nodes.truncate(nodes);
        graph.used = used;
        result
    }

    /// A constant: a copy of `values`, which are rows of `cols`.
    pub fn constant(&self, values: &[f32], cols: usize) -> Var<'_> {
        assert!(values.len().is_multiple_of(cols), "{} values in rows of {cols}", values.len());
        self.constant_with(values.len() / cols, cols, |out| out.copy_from_slice(values))
    }

    /// A constant that `fill` writes in place. It must set every value, and not use the tape.
    pub fn constant_with(
        &self,
        rows: usize,
        cols: usize,
        fill: impl FnOnce(&mut [f32]),
    ) -> Var<'_> {
        self.record(rows, cols, Op::Constant, |_, out| fill(out))
    }

    /// A constant that `fill` computes from the values of `inputs`, on the same terms.
    #[track_caller]
    pub fn constant_from<const N: usize>(
        &self,
        inputs: [Var; N],
        [rows, cols]: [usize; 2],
        fill: impl FnOnce([&[f32]; N], &mut [f32]),
    ) -> Var<'_> {
        assert!(inputs.iter().all(|x| std::ptr::eq(x.tape, self)), "an input is on another tape");
        self.record(rows, cols, Op::Constant, |earlier, out| {
            fill(inputs.map(|input| earlier.get(input.node)), out);
        })
    }

    /// The matrix of a block made by [`Block::filled`].
    pub fn parameter(&self, block: &Block) -> Var<'_> {
        let [tensor] = block.tensors() else { panic!("the block holds several tensors") };
        self.record(tensor.shape[0], tensor.shape[1], Op::Parameter(block.clone()), |_, out| {
            out.copy_from_slice(&block.read().data()[tensor.range.clone()]);
        })
    }

    pub(crate) fn workspace(&self) -> RefMut<'_, Workspace> {
        self.workspace.borrow_mut()
    }

    #[inline]
    fn record(
        &self,
        rows: usize,
        cols: usize,
        op: Op,
        compute: impl FnOnce(Earlier, &mut [f32]),
    ) -> Var<'_> {
        self.record_keeping(0, rows, cols, |earlier, _, out| {
            compute(earlier, out);
            op
        })
    }

    /// Adds a node, with room before it for `kept` values that its backward pass needs.
    #[inline]
    fn record_keeping(
        &self,
        kept: usize,
        rows: usize,
        cols: usize,
        compute: impl FnOnce(Earlier, &mut [f32], &mut [f32]) -> Op,
    ) -> Var<'_> {
        assert!(rows > 0 && cols > 0, "a tensor of shape [{rows}, {cols}] is empty");
        let Graph { nodes, values, used } = &mut *self.graph.borrow_mut();
        let range = *used + kept..*used + kept + rows * cols;
        let (values, fresh) = values.first(range.end).split_at_mut(*used);
        let (kept, out) = fresh.split_at_mut(kept);
        let op = compute(Earlier { nodes, values }, kept, out);
        *used = range.end.next_multiple_of(LINE);
        nodes.push(Node { op, cols, range });
        Var { tape: self, node: nodes.len() - 1, rows, cols }
    }
}

impl<'t> Var<'t> {
    /// The tape that it is on.
    pub fn tape(self) -> &'t Tape {
        self.tape
    }

    /// Rows and columns.
    pub fn shape(self) -> [usize; 2] {
        [self.rows, self.cols]
    }

    /// The values, row after row. Drop the guard before the next operation on the tape.
    pub fn values(self) -> Ref<'t, [f32]> {
        Ref::map(self.tape.graph.borrow(), |g| &g.values[g.nodes[self.node].range.clone()])
    }

    /// The one value of a 1 x 1 matrix.
    #[track_caller]
    pub fn item(self) -> f32 {
        self.expect_shape([1, 1]);
        self.values()[0]
    }

    /// The same values, as a constant: no gradient passes through.
    pub fn detach(self) -> Self {
        let nodes = &mut self.tape.graph.borrow_mut().nodes;
        let range = nodes[self.node].range.clone();
        nodes.push(Node { op: Op::Constant, cols: self.cols, range });
        Self { node: nodes.len() - 1, ..self }
    }

    #[track_caller]
    fn expect_shape(self, shape: [usize; 2]) {
        assert!(self.shape() == shape, "shape mismatch: {:?} against {shape:?}", self.shape());
    }

    #[track_caller]
    fn expect_beside(self, other: Self, shape: [usize; 2]) {
        assert!(std::ptr::eq(self.tape, other.tape), "the operands are on different tapes");
        other.expect_shape(shape);
    }
}
