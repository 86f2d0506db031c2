//! Between flat arrays and Burn's tensors, and what dense layers and convolutions share.

use std::sync::Arc;

use burn_tensor::Tensor;

use crate::buffer::LINE;
use crate::device::{Adapter, Array};
use crate::layout;

pub(super) struct Gpu {
    pub(super) device: burn_tensor::Device,
    pub(super) adapter: Adapter,
    /// The most numbers that one tensor can hold.
    pub(super) largest: usize,
}

pub(super) fn array<const D: usize>(tensor: Tensor<D>) -> Array {
    Arc::new(tensor.reshape([-1]) as Tensor<1>)
}

pub(super) fn flat(array: &Array) -> Tensor<1> {
    array.downcast_ref::<Tensor<1>>().expect("the array is this backend's").clone()
}

pub(super) fn matrix(array: &Array, cols: usize) -> Tensor<2> {
    flat(array).reshape([-1, cols as i64])
}

/// Each tensor of a block, as a matrix with its last dimension for columns.
pub(super) fn split(tensors: &[layout::Tensor], parameters: &Array) -> Vec<Tensor<2>> {
    let each = tensors.iter().map(|tensor| {
        let cols = tensor.shape[tensor.shape.len() - 1];
        flat(parameters).slice([tensor.range.clone()]).reshape([tensor.range.len() / cols, cols])
    });
    each.collect()
}

/// The reverse of [`split`], with zeros in the gaps.
pub(super) fn join(tensors: impl Iterator<Item = Tensor<2>>) -> Array {
    let pieces = tensors.flat_map(|tensor| {
        let len = tensor.shape().num_elements();
        let gap = len.next_multiple_of(LINE) - len;
        let zeros = (gap > 0).then(|| Tensor::zeros([gap], &tensor.device()));
        [tensor.reshape([len])].into_iter().chain(zeros)
    });
    array(Tensor::<1>::cat(pieces.collect(), 0))
}

/// What passes back through a ReLU that gave `y`.
pub(super) fn relu_slope(dy: Tensor<2>, y: &Tensor<2>) -> Tensor<2> {
    dy.mask_fill(y.clone().lower_equal_elem(0.0), 0.0)
}

/// The gradients of a layer's weight and bias: `x^T dy`, and the sum of the rows of `dy`.
///
/// With far more rows than results, one sum for each result would leave most of a GPU idle. So the rows
/// are summed in `groups` first.
pub(super) fn layer_gradient(x: Tensor<2>, dy: Tensor<2>, groups: usize) -> [Tensor<2>; 2] {
    let [x, dy]: [Tensor<3>; 2] = [x, dy].map(|all| {
        let [rows, cols] = all.dims();
        all.reshape([groups, rows / groups, cols])
    });
    [x.transpose().matmul(dy.clone()), dy.sum_dim(1)].map(|shares| {
        let [_, rows, cols] = shares.dims();
        if groups > 1 { shares.sum_dim(0) } else { shares }.reshape([rows, cols])
    })
}
