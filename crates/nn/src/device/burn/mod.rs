//! The GPU, through Burn's tensors on wgpu: Vulkan, Metal or DirectX 12.
//!
//! Backward passes are written out, so Burn keeps no graph. Its autotuning is off, since kernels that
//! are chosen by a stopwatch would round differently from run to run.

mod conv;
mod dense;

use std::sync::{Arc, OnceLock};

use burn_tensor::wgpu::wgpu::DeviceType;
use burn_tensor::wgpu::{WgpuBackend, WgpuInitError};
use burn_tensor::{Tensor, TensorData, Transaction};

use super::{Adapter, Array, Backend, DeviceError, Pass, Slopes};
use crate::block::Block;
use crate::buffer::LINE;
use crate::conv::Conv;
use crate::optimizer::{BETA_1, BETA_2, RMS_DECAY, Rule, Step};
use crate::stack::Stack;

struct Gpu {
    device: burn_tensor::Device,
    adapter: Adapter,
    /// The most numbers that one tensor can hold.
    largest: usize,
}

pub(super) fn open() -> Result<&'static dyn Backend, DeviceError> {
    static GPU: OnceLock<Result<Gpu, DeviceError>> = OnceLock::new();
    let open = || {
        // Left to itself, wgpu takes OpenGL where Vulkan is missing.
        let api = match std::env::consts::OS {
            "macos" => WgpuBackend::Metal,
            "windows" => WgpuBackend::Dx12,
            _ => WgpuBackend::Vulkan,
        };
        let opened = burn_tensor::Device::wgpu_options().graphics_api(api).init_with_setup();
        let (device, setup) = opened.map_err(|error| match error {
            WgpuInitError::AdapterUnavailable { message, .. } => {
                DeviceError::NoAdapter(format!("{api:?}: {message}"))
            }
            other => DeviceError::NoAdapter(other.to_string()),
        })?;
        let (info, limits) = (setup.adapter.get_info(), setup.device.limits());
        let is_software = info.device_type == DeviceType::Cpu;
        let adapter = Adapter { name: info.name, api: format!("{:?}", info.backend), is_software };
        let largest = limits.max_storage_buffer_binding_size as usize / size_of::<f32>();
        Ok(Gpu { device, adapter, largest })
    };
    GPU.get_or_init(open).as_ref().map(|gpu| gpu as _).map_err(Clone::clone)
}

fn array<const D: usize>(tensor: Tensor<D>) -> Array {
    Arc::new(tensor.reshape([-1]) as Tensor<1>)
}

fn flat(array: &Array) -> Tensor<1> {
    array.downcast_ref::<Tensor<1>>().expect("the array is this backend's").clone()
}

fn matrix(array: &Array, cols: usize) -> Tensor<2> {
    flat(array).reshape([-1, cols as i64])
}

/// Each tensor of a block, as a matrix with its last dimension for columns.
fn split(block: &Block, parameters: &Array) -> Vec<Tensor<2>> {
    let each = block.tensors().iter().map(|tensor| {
        let cols = tensor.shape[tensor.shape.len() - 1];
        flat(parameters).slice([tensor.range.clone()]).reshape([tensor.range.len() / cols, cols])
    });
    each.collect()
}

/// The reverse of [`split`], with zeros in the gaps.
fn join(tensors: impl Iterator<Item = Tensor<2>>) -> Array {
    let pieces = tensors.flat_map(|tensor| {
        let len = tensor.shape().num_elements();
        let gap = len.next_multiple_of(LINE) - len;
        let zeros = (gap > 0).then(|| Tensor::zeros([gap], &tensor.device()));
        [tensor.reshape([len])].into_iter().chain(zeros)
    });
    array(Tensor::<1>::cat(pieces.collect(), 0))
}

/// What passes back through a ReLU that gave `y`.
fn relu_slope(dy: Tensor<2>, y: &Tensor<2>) -> Tensor<2> {
    dy.mask_fill(y.clone().lower_equal_elem(0.0), 0.0)
}

/// The gradients of a layer's weight and bias: `x^T dy`, and the sum of the rows of `dy`.
///
/// With far more rows than results, one sum for each result would leave most of a GPU idle. So the rows
/// are summed in `groups` first.
fn layer_gradient(x: Tensor<2>, dy: Tensor<2>, groups: usize) -> [Tensor<2>; 2] {
    let [x, dy]: [Tensor<3>; 2] = [x, dy].map(|all| {
        let [rows, cols] = all.dims();
        all.reshape([groups, rows / groups, cols])
    });
    [x.transpose().matmul(dy.clone()), dy.sum_dim(1)].map(|shares| {
        let [_, rows, cols] = shares.dims();
        if groups > 1 { shares.sum_dim(0) } else { shares }.reshape([rows, cols])
    })
}

impl Backend for Gpu {
    fn adapter(&self) -> &Adapter {
        &self.adapter
    }

    fn upload(&self, values: &[f32]) -> Array {
        array(Tensor::<1>::from_data(
            TensorData::new(values.to_vec(), [values.len()]),
            &self.device,
        ))
    }

    fn download(&self, arrays: &[&Array]) -> Result<Vec<Vec<f32>>, String> {
        let all = arrays.iter().fold(Transaction::default(), |all, one| all.register(flat(one)));
        let read = all.try_execute().map_err(|error| error.to_string())?;
        Ok(read.iter().map(|data| bytemuck::pod_collect_to_vec(data.as_bytes())).collect())
    }

    fn convolve(&self, conv: &Conv, parameters: &Array, images: &[u8]) -> Pass {
        conv::forward(self, conv, parameters, images)
    }

    fn convolve_backward(&self, conv: &Conv, pass: &Pass, dy: &Array) -> Array {
        conv::backward(conv, pass, dy)
    }

    fn forward(&self, stack: &Stack, parameters: &Array, input: &Array) -> Pass {
        dense::forward(stack, parameters, input)
    }

    fn backward(&self, pass: &Pass, dy: &Array, wanted: Slopes<bool>) -> Slopes<Option<Array>> {
        dense::backward(pass, dy, wanted)
    }

    fn add(&self, a: &Array, b: &Array) -> Array {
        array(flat(a) + flat(b))
    }

    fn blend(&self, from: &Array, to: &Array, tau: f32) -> Array {
        array((flat(to) - flat(from)) * tau + flat(from))
    }

    fn squares(&self, values: &Array) -> Array {
        array(flat(values).square().reshape([LINE as i64, -1]).sum_dim(1))
    }

    fn step(&self, step: &Step, gradient: &Array, before: [&Array; 3]) -> [Array; 3] {
        let Step { rule, learning_rate, clip, corrections } = *step;
        let (g, [w, m, v]) = (flat(gradient) * clip, before.map(flat));
        let average =
            |old: Tensor<1>, new: Tensor<1>, decay: f32| old * decay + new * (1.0 - decay);
        let after = match rule {
            Rule::Adam { epsilon } => {
                let (m, v) = (average(m, g.clone(), BETA_1), average(v, g.square(), BETA_2));
                let root = (v.clone() * corrections[1]).sqrt() + epsilon;
                [w - m.clone() * (learning_rate * corrections[0]) / root, m, v]
            }
            Rule::RmsProp { epsilon } => {
                let v = average(v, g.clone().square(), RMS_DECAY);
                [w - g * learning_rate / (v.clone().sqrt() + epsilon), m, v]
            }
        };
        after.map(array)
    }
}
