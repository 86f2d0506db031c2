//! HIRO's off-policy correction. The low level has changed since a segment was stored, so the segment
//! is learned under the goal for which today's low level would most likely have acted the same.

use kestrel_env::Rng;
use kestrel_nn::{Tape, Var};

use crate::data::{Batch, Experience, Segments};
use crate::model::{Actor, Goals};

/// The deviation of drawn candidates, where goals reach from -1 to 1.
const SPREAD: f32 = 0.5;

/// What is left, `from` a raw vector, of the goal that transition `t` followed.
#[inline]
pub(super) fn goal_from(
    goals: &Goals,
    stored: &Experience,
    from: &[f32],
    t: usize,
) -> impl Iterator<Item = f32> {
    goals.between(from, stored.notes(t)[1..].iter().copied(), stored.normalizer())
}

#[inline]
pub(super) fn fill(out: &mut [f32], values: impl Iterator<Item = f32>) {
    out.iter_mut().zip(values).for_each(|(out, x)| *out = x);
}

/// The goal that each segment was given.
pub(super) fn stored<'t>(
    goals: &Goals,
    stored: &Experience,
    segments: &Segments,
    tape: &'t Tape,
) -> Var<'t> {
    let firsts = segments.iter().map(|steps| steps[0] as usize);
    let each = firsts.flat_map(|t| goal_from(goals, stored, stored.vector(t), t));
    tape.constant_with(segments.len(), goals.size(), |out| fill(out, each)).clamp(-1.0, 1.0)
}

/// `count` goals side by side: the `given` one, the displacement that happened, and draws around that.
pub(super) fn candidates<'t>(
    goals: &Goals,
    steps: Batch,
    segments: &Segments,
    given: Var<'t>,
    count: usize,
    rng: &mut Rng,
) -> Var<'t> {
    let (stored, size) = (steps.experience(), goals.size());
    let all =
        given.tape().constant_from([given], [segments.len(), count * size], |[given], out| {
            let rows = out.chunks_exact_mut(count * size).zip(given.chunks(size));
            for ((out, given), steps) in rows.zip(segments.iter()) {
                let (start, end) = (
                    stored.vector(steps[0] as usize),
                    stored.next_vector(steps[steps.len() - 1] as usize),
                );
                let (known, drawn) = out.split_at_mut(2 * size);
                let moved = goals.between(start, goals.place(end), stored.normalizer());
                fill(known, given.iter().copied().chain(moved));
                fill(
                    drawn,
                    known[size..].iter().cycle().map(|moved| moved + SPREAD * rng.normal() as f32),
                );
            }
        });
    all.clamp(-1.0, 1.0)
}

/// For each segment, which of its candidates explains its actions best, the first on a tie.
pub(super) fn likeliest<'t>(
    goals: &Goals,
    low: &Actor,
    steps: Batch,
    segments: &Segments,
    candidates: Var<'t>,
) -> Var<'t> {
    let (tape, stored, size) = (candidates.tape(), steps.experience(), goals.size());
    let (rows, count) = (steps.indices().len(), candidates.shape()[1] / size);
    // A candidate g~ is g~ + x(s_0) - x(s_i) by step i. Rows go by step, and then by candidate.
    let since = tape.constant_from([candidates], [rows * count, size], |[candidates], out| {
        let mut out = out.chunks_exact_mut(count * size);
        for (segment, candidates) in segments.iter().zip(candidates.chunks(count * size)) {
            let start = stored.vector(segment[0] as usize);
            for (&t, out) in segment.iter().zip(&mut out) {
                let back = goals.between(
                    stored.vector(t as usize),
                    goals.place(start),
                    stored.normalizer(),
                );
                for (dim, back) in back.enumerate() {
                    (dim..out.len()).step_by(size).for_each(|i| out[i] = candidates[i] + back);
                }
            }
        }
    });
    let outputs = low.stack.complete(low.stack.begin(steps.features(tape)), since);
    let taken = steps.action(tape).repeat_each(count);
    let likelihood = match low.is_discrete {
        true => low.allowed(outputs, steps.mask(), count).log_softmax().pick(taken),
        false => -(outputs.tanh() - taken).square().sum_cols(),
    };
    let sums = tape.constant_from([likelihood], [segments.len(), count], |[likelihood], out| {
        let mut of_steps = likelihood.chunks(count);
        for (segment, out) in segments.iter().zip(out.chunks_exact_mut(count)) {
            out.fill(0.0);
            for step in of_steps.by_ref().take(segment.len()) {
                out.iter_mut().zip(step).for_each(|(sum, x)| *sum += x);
            }
        }
    });
    sums.argmax()
}
