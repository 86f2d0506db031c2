//! The areas that a pooling layer makes its outputs of.

use super::plan::Stage;
use crate::kernel::pooling::{self, Area};
use crate::layer::{Layer, Pooling};
use crate::window::Window;

pub(super) fn forward(stage: &Stage, rows: usize, counts: &[f32], x: &[f32], y: &mut [f32]) {
    with_areas(stage, rows, counts, |areas| pooling::forward(y, x, stage.inputs, areas));
}

pub(super) fn backward(
    stage: &Stage,
    rows: usize,
    counts: &[f32],
    [x, dy]: [&[f32]; 2],
    dx: &mut [f32],
) {
    let is_spread = matches!(stage.layer, Layer::GlobalPool(Pooling::Mean | Pooling::Sum));
    with_areas(stage, rows, counts, |areas| match is_spread {
        true => pooling::spread(dx, dy, stage.inputs, areas),
        false => pooling::backward(dx, dy, x, stage.inputs, areas),
    });
}

fn with_areas(
    stage: &Stage,
    rows: usize,
    counts: &[f32],
    take: impl FnOnce(&mut dyn Iterator<Item = Area>),
) {
    let factor = |pooling, count: usize| match pooling {
        Pooling::Max => None,
        Pooling::Mean => Some((count.max(1) as f32).recip()),
        Pooling::Sum => Some(1.0),
    };
    match stage.layer {
        Layer::GlobalPool(pooling) => take(&mut stage.sets(rows, counts).scan(0, |end, count| {
            let first = std::mem::replace(end, *end + count);
            Some(Area { first, sides: [1, count], line: 0, factor: factor(pooling, count) })
        })),
        Layer::Pool(pooling, window @ Window { kernel, stride, padding, .. }) => {
            let ([input, output], factor) = (stage.grids, factor(pooling, window.taps()));
            let inside = |axis: usize, place: usize| {
                let start = place * stride[axis];
                start.saturating_sub(padding[axis])
                    ..input[axis].min(start + kernel[axis] - padding[axis])
            };
            let (mut image, mut place) = (0, [0, 0]);
            take(&mut std::iter::repeat_with(|| {
                let [down, across] = [inside(0, place[0]), inside(1, place[1])];
                let first = (image * input[0] + down.start) * input[1] + across.start;
                (image, place) = match place {
                    [y, x] if x + 1 < output[1] => (image, [y, x + 1]),
                    [y, _] if y + 1 < output[0] => (image, [y + 1, 0]),
                    _ => (image + 1, [0, 0]),
                };
                Area { first, sides: [down.len(), across.len()], line: input[1], factor }
            }));
        }
        other => unreachable!("{other:?} pools nothing"),
    }
}
