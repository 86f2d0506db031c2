//! What a tape holds: nodes, the operations that made them, and their values.

use std::ops::Range;

use super::elementwise::{Binary, Unary};
use super::placed::Placed;
use crate::block::Block;
use crate::buffer::Buffer;
use crate::cell::Cell;
use crate::conv::Conv;
use crate::layer::Mode;
use crate::stack::Stack;

/// How a node was made. The `usize`s are earlier nodes.
pub(super) enum Op {
    Constant,
    Parameter(Block),
    /// The hidden activations lie in the arena just before the node's own values. If it
    /// `is_perturbed`, the noise and the parameters that it gave lie before them.
    Stack {
        input: usize,
        /// The sizes of the sets that its rows are members of, if they are.
        counts: Option<usize>,
        stack: Stack,
        version: u64,
        mode: Mode,
        is_perturbed: bool,
    },
    /// The images' bytes lie before the hidden activations, and those before the node's own values.
    Conv {
        conv: Conv,
        version: u64,
    },
    Placed(Box<Placed>),
    /// `input` is what the input adds to each gate. What the cell kept lies before the node's values.
    Cell {
        input: usize,
        counts: usize,
        cell: Cell,
        version: u64,
    },
    /// `index` holds the bits of whole numbers.
    PickRows {
        input: usize,
        index: usize,
    },
    DotRows(usize, usize),
    /// Each row's mean and inverse deviation lie before the node's values.
    LayerNorm {
        input: usize,
        gain: usize,
        bias: usize,
    },
    Unary(usize, Unary),
    Binary(usize, usize, Binary),
    Sum(usize),
    SumCols(usize),
    LogSoftmax(usize),
    AvgL1Norm(usize),
    Pick {
        input: usize,
        index: usize,
    },
    Concat(usize, usize),
    Cols {
        input: usize,
        start: usize,
    },
    RepeatRows(usize),
    Tile(usize),
    SumGroups(usize),
    /// One value for each row, whose slope in each of that row's inputs lies just before it.
    RowJacobian(usize),
}

pub(super) struct Node {
    pub(super) op: Op,
    pub(super) cols: usize,
    /// Where its values lie in the arena, and its gradient in the arena of gradients.
    pub(super) range: Range<usize>,
}

#[derive(Default)]
pub(super) struct Graph {
    pub(super) nodes: Vec<Node>,
    pub(super) values: Buffer,
    pub(super) used: usize,
}

/// The values of the nodes so far, as an operation reads them.
pub(super) struct Earlier<'a> {
    pub(super) nodes: &'a [Node],
    pub(super) values: &'a [f32],
}

impl<'a> Earlier<'a> {
    #[inline]
    pub(super) fn get(&self, node: usize) -> &'a [f32] {
        &self.values[self.nodes[node].range.clone()]
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Mark {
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
    pub(super) marks: Vec<Mark>,
    pub(super) gradients: Buffer,
}
