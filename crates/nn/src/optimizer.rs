//! Adam and RMSProp, with clipping by the global gradient norm, and weight decay.

use crate::block::{Block, Gradients};
use crate::buffer::{Buffer, LINE};
use crate::device::{Device, Mirrored};
use crate::kernel::{sum_of, vectorized};
use crate::step::{Rule, Step};
use crate::tape::Var;

/// Parameters that make a thread worth its hand-over.
const WORTH_A_THREAD: usize = 16_384;

/// What a step saw.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Stepped {
    /// The loss before the step.
    pub loss: f32,
    /// The gradient's norm before clipping.
    pub grad_norm: f32,
}

/// A loss or gradient was NaN or infinite. No step was taken.
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("the {}loss is {} and its gradient's norm {}", .1, .0.loss, .0.grad_norm)]
pub struct NonFinite(Stepped, &'static str);

impl NonFinite {
    /// Names whose loss it was, such as `"actor's "`.
    #[doc(hidden)]
    pub fn of(whose: &'static str) -> impl Fn(Self) -> Self {
        move |failure| Self(failure.0, whose)
    }
}

/// Steps some blocks, and no others, down the gradient of a loss.
pub struct Optimizer {
    rule: Rule,
    weight_decay: f32,
    /// All zero between steps.
    gradients: Gradients,
    /// The first and second moment of each block.
    moments: Vec<[Mirrored; 2]>,
    /// The squared norm of each block's latest gradient.
    squares: Vec<f32>,
    steps: u64,
}

impl Optimizer {
    /// An optimizer of `blocks`, with moments of its own.
    #[doc(hidden)]
    pub fn new<'a>(rule: Rule, blocks: impl IntoIterator<Item = &'a Block>) -> Self {
        let gradients = Gradients::new(blocks);
        let moments = gradients.blocks.iter().map(|(b, _)| [b.len(); 2].map(Mirrored::zeros));
        Self {
            rule,
            weight_decay: 0.0,
            moments: moments.collect(),
            squares: vec![0.0; gradients.blocks.len()],
            gradients,
            steps: 0,
        }
    }

    /// Has each step first shrink the weights of dense layers and convolutions by `weight_decay` times the
    /// learning rate, as AdamW does (Loshchilov and Hutter, 2019). Biases and norms are left alone.
    #[doc(hidden)]
    pub fn with_weight_decay(self, weight_decay: f32) -> Self {
        Self { weight_decay, ..self }
    }

    /// Takes one step on `loss`, after scaling its gradient down to `max_grad_norm` if longer.
    pub fn minimize(
        &mut self,
        loss: Var,
        learning_rate: f32,
        max_grad_norm: Option<f32>,
    ) -> Result<Stepped, NonFinite> {
        loss.backward(&mut self.gradients);
        // With a block for each thread, as for twins, each stays with the core that has its gradient.
        let pool = &mut loss.tape().workspace().pool;
        let smallest = self.gradients.blocks.iter().map(|(_, g)| g.len()).min().unwrap_or(0);
        let (device, placed) = (loss.tape().device(), &self.gradients.placed);
        let is_apart = device.is_none()
            && self.squares.len() == 2
            && matches!(pool.share(2 * smallest, WORTH_A_THREAD), 2 | 3);
        let blocks = self.gradients.blocks.iter().zip(&mut self.squares).enumerate();
        let square = |(i, ((_, g), sum)): (usize, (&(Block, Buffer), &mut f32))| {
            *sum = if placed[i].is_some() { 0.0 } else { vectorized!(sum_of(g, |g| g * g)) };
        };
        if is_apart {
            pool.for_each(blocks, square)
        } else {
            blocks.for_each(square)
        }
        let of_placed = device.map_or(0.0, |device| self.placed_square(device));
        let grad_norm = (self.squares.iter().sum::<f32>() + of_placed).sqrt();
        let stepped = Stepped { loss: loss.item(), grad_norm };
        if !(stepped.loss.is_finite() && stepped.grad_norm.is_finite()) {
            self.gradients.update(|_, _, gradient| gradient.fill(0.0));
            return Err(NonFinite(stepped, ""));
        }

        if self.weight_decay > 0.0 {
            let factor = (1.0 - learning_rate * self.weight_decay).max(0.0);
            for ((block, _), placed) in self.gradients.blocks.iter().zip(placed) {
                decay(block, placed.as_ref().map(|(device, _)| device), factor);
            }
        }
        self.steps += 1;
        let step = Step {
            rule: self.rule,
            learning_rate,
            clip: max_grad_norm.map_or(1.0, |max| (max / stepped.grad_norm).min(1.0)),
            corrections: self.rule.corrections(self.steps),
        };
        let blocks = self.gradients.blocks.iter_mut().zip(&mut self.moments);
        if is_apart {
            pool.for_each(blocks, |((block, g), [m, v])| {
                step.apply(block.write().numbers.on_host(), g, m.on_host(), v.on_host())
            });
            return Ok(stepped);
        }
        for (((block, g), [m, v]), placed) in blocks.zip(&mut self.gradients.placed) {
            let mut all = [&mut block.write().numbers, m, v];
            if let Some((device, own)) = placed.take() {
                device.attempt(|backend| {
                    let before = all.each_mut().map(|numbers| numbers.on_device(backend));
                    let after = backend.step(&step, &own, before.each_ref());
                    all.iter_mut()
                        .zip(after)
                        .for_each(|(numbers, new)| numbers.replace(&device, new));
                    Ok(())
                });
                continue;
            }
            let [w, m, v] = all.map(Mirrored::on_host);
            let len = w.len().div_ceil(pool.share(w.len(), WORTH_A_THREAD)).next_multiple_of(LINE);
            let moments = m.chunks_mut(len).zip(v.chunks_mut(len));
            let pieces = w.chunks_mut(len).zip(g.chunks_mut(len)).zip(moments);
            pool.for_each(pieces, |((w, g), (m, v))| step.apply(w, g, m, v));
        }
        Ok(stepped)
    }

    /// The squared norm of the gradients that `device` holds, or NaN if it has failed.
    fn placed_square(&self, device: &Device) -> f32 {
        let placed = self.gradients.placed.iter().flatten();
        if placed.clone().next().is_none() {
            return device.check().map_or(f32::NAN, |()| 0.0);
        }
        let squares = device.attempt(|backend| {
            let squares: Vec<_> = placed.map(|(_, gradient)| backend.squares(gradient)).collect();
            backend.download(&squares.iter().collect::<Vec<_>>())
        });
        squares.map_or(f32::NAN, |squares| squares.iter().flatten().sum())
    }

    /// The number of steps taken, to save or restore.
    #[doc(hidden)]
    pub fn steps_mut(&mut self) -> &mut u64 {
        &mut self.steps
    }

    /// Calls `visit` with the name, shape and values of every moment, to save or restore them.
    #[doc(hidden)]
    pub fn update_moments(&mut self, mut visit: impl FnMut(&str, &[usize], &mut [f32])) {
        for (i, ((block, _), moments)) in
            self.gradients.blocks.iter().zip(&mut self.moments).enumerate()
        {
            for (kind, moment) in ["first", "second"].iter().zip(moments) {
                block.split(moment.on_host(), |name, shape, values| {
                    visit(&format!("{i}.{kind}.{name}"), shape, values);
                });
            }
        }
    }
}

/// Multiplies the weights of `block`, and none of its other tensors, by `factor`.
fn decay(block: &Block, device: Option<&Device>, factor: f32) {
    let numbers = &mut block.write().numbers;
    if let Some(device) = device {
        device.attempt(|backend| {
            let decayed = backend.decay(block.tensors(), &numbers.on_device(backend), factor);
            numbers.replace(device, decayed);
            Ok(())
        });
        return;
    }
    let values = numbers.on_host();
    for weight in block.tensors().iter().filter(|tensor| tensor.is_weight()) {
        vectorized!(values[weight.range.clone()].iter_mut().for_each(|x| *x *= factor));
    }
}
