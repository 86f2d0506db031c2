//! The adapter, and the work that it is given.

use std::sync::OnceLock;

use burn_tensor::wgpu::wgpu::DeviceType;
use burn_tensor::wgpu::{WgpuBackend, WgpuInitError};
use burn_tensor::{Tensor, TensorData, Transaction};

use super::tensors::{Gpu, array, flat, join, split};
use super::{conv, stack};
use crate::buffer::LINE;
use crate::device::{Adapter, Array, Backend, Convolutions, DeviceError, Pass, Slopes};
use crate::layout;
use crate::stack::plan::{Context, Plan};
use crate::step::{RMS_DECAY, Rule, Step};

pub(in crate::device) fn open() -> Result<&'static dyn Backend, DeviceError> {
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

    fn convolve(&self, conv: Convolutions, parameters: &Array, images: &[u8]) -> Pass {
        conv::forward(self, conv, parameters, images)
    }

    fn convolve_backward(&self, conv: Convolutions, pass: &Pass, dy: &Array) -> Array {
        conv::backward(conv, pass, dy)
    }

    fn forward(&self, plan: &Plan, parameters: &Array, input: &Array, context: Context) -> Pass {
        stack::forward(plan, parameters, input, context)
    }

    fn backward(&self, pass: &Pass, dy: &Array, wanted: Slopes<bool>) -> Slopes<Option<Array>> {
        stack::backward(pass, dy, wanted)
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

    fn decay(&self, tensors: &[layout::Tensor], parameters: &Array, factor: f32) -> Array {
        let each = split(tensors, parameters).into_iter().zip(tensors);
        join(each.map(|(values, tensor)| if tensor.is_weight() { values * factor } else { values }))
    }

    fn step(&self, step: &Step, gradient: &Array, before: [&Array; 3]) -> [Array; 3] {
        let Step { rule, learning_rate, clip, corrections } = *step;
        let (g, [w, m, v]) = (flat(gradient) * clip, before.map(flat));
        let average =
            |old: Tensor<1>, new: Tensor<1>, decay: f32| old * decay + new * (1.0 - decay);
        let after = match rule {
            Rule::Adam { betas, epsilon } => {
                let (m, v) = (average(m, g.clone(), betas[0]), average(v, g.square(), betas[1]));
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
