//! One step of Adam or RMSProp.

use crate::kernel::maths::Maths;
use crate::kernel::vectorized;

pub(crate) const RMS_DECAY: f32 = 0.99;

/// How a gradient becomes a step. `epsilon` is added to the root of the second moment.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the fields are described above")]
pub enum Rule {
    /// Kingma and Ba (2015), with the decay of each moment in `betas`.
    Adam { betas: [f32; 2], epsilon: f32 },
    /// Tieleman and Hinton (2012), with decay 0.99 and no momentum.
    RmsProp { epsilon: f32 },
}

impl Rule {
    /// Adam with the betas of its paper.
    pub const fn adam(epsilon: f32) -> Self {
        Self::Adam { betas: [0.9, 0.999], epsilon }
    }

    /// 1 / (1 - beta^t) for each moment, at step `t`.
    pub(crate) fn corrections(self, t: u64) -> [f32; 2] {
        let Self::Adam { betas, .. } = self else { return [1.0; 2] };
        let t = i32::try_from(t).unwrap_or(i32::MAX);
        betas.map(|beta| (1.0 - f64::from(beta).powi(t)).recip() as f32)
    }
}

pub(crate) struct Step {
    pub(crate) rule: Rule,
    pub(crate) learning_rate: f32,
    pub(crate) clip: f32,
    /// 1 / (1 - beta^t), for each moment.
    pub(crate) corrections: [f32; 2],
}

impl Step {
    /// One pass that steps the weights and zeroes their gradient.
    pub(crate) fn apply(&self, w: &mut [f32], g: &mut [f32], m: &mut [f32], v: &mut [f32]) {
        let Self { rule, learning_rate, clip, corrections } = *self;
        vectorized!(|maths| {
            let all = w.iter_mut().zip(g).zip(m.iter_mut().zip(v));
            match rule {
                Rule::Adam { betas, epsilon } => {
                    for ((w, g), (m, v)) in all {
                        let g = clip * std::mem::take(g);
                        *m = average(maths, *m, g, betas[0]);
                        *v = average(maths, *v, g * g, betas[1]);
                        let root = (*v * corrections[1]).sqrt() + epsilon;
                        *w -= learning_rate * corrections[0] * *m / root;
                    }
                }
                Rule::RmsProp { epsilon } => {
                    for ((w, g), (_, v)) in all {
                        let g = clip * std::mem::take(g);
                        *v = average(maths, *v, g * g, RMS_DECAY);
                        *w -= learning_rate * g / (v.sqrt() + epsilon);
                    }
                }
            }
        });
    }
}

/// A moving average that drops to zero before it decays into denormals, which are slow.
#[inline(always)]
fn average(maths: Maths, old: f32, new: f32, decay: f32) -> f32 {
    let average = maths.mul_add(decay, old, (1.0 - decay) * new);
    if average.abs() < 1e-30 { 0.0 } else { average }
}
