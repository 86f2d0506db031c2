//! The cross-entropy method, as GRAC runs it: two rounds, for every state of a batch at once.

use kestrel_env::Rng;
use kestrel_nn::{Stack, Var};

const ROUNDS: usize = 2;
const CANDIDATES: usize = 25;
const ELITES: usize = 5;

/// The best action that is found for each row of `features`, from `start` on. It never scores below
/// `start`, and no gradient passes through it. A candidate lies within `radius` of its round's centre.
pub(super) fn search<'t>(
    critic: &Stack,
    features: Var<'t>,
    start: Var<'t>,
    radius: f32,
    rng: &mut Rng,
) -> Var<'t> {
    let (tape, [rows, size], begun) = (start.tape(), start.shape(), critic.begin(features));
    let weights: [f32; ELITES] =
        std::array::from_fn(|i| ((ELITES + 1) as f32 / (i + 1) as f32).ln());
    let weights = weights.map(|weight| weight / weights.iter().sum::<f32>());

    // Each row holds the centre, the variance and the best so far.
    let variance = tape.constant_with(rows, size, |variance| variance.fill(0.01));
    let (mut beliefs, mut damping) = (start.concat(variance).concat(start), 0.1);
    for _ in 0..ROUNDS {
        let candidates =
            tape.constant_from([beliefs], [rows * CANDIDATES, size], |[beliefs], out| {
                for (belief, out) in beliefs.chunks(3 * size).zip(out.chunks_mut(CANDIDATES * size))
                {
                    let (drawn, last) = out.split_at_mut((CANDIDATES - 1) * size);
                    for (x, d) in drawn.iter_mut().zip((0..size).cycle()) {
                        let step = belief[size + d].sqrt() * rng.normal() as f32;
                        *x = (belief[d] + step.min(radius).max(-radius)).clamp(-1.0, 1.0);
                    }
                    last.copy_from_slice(&belief[2 * size..]);
                }
            });
        damping = 0.95 * damping + 0.0025;
        let inputs = [beliefs, candidates, critic.complete(begun, candidates)];
        beliefs =
            tape.constant_from(inputs, [rows, 3 * size], |[beliefs, candidates, scores], out| {
                for (row, (belief, out)) in
                    beliefs.chunks(3 * size).zip(out.chunks_mut(3 * size)).enumerate()
                {
                    let ranked = elites(&scores[row * CANDIDATES..][..CANDIDATES]);
                    for d in 0..size {
                        let x = ranked.map(|i| candidates[(row * CANDIDATES + i) * size + d]);
                        let mean = |f: &dyn Fn(f32) -> f32| {
                            x.iter().zip(weights).map(|(&x, k)| k * f(x)).sum::<f32>()
                        };
                        out[d] = mean(&|x| x);
                        out[size + d] =
                            mean(&|x| (x - belief[d]).powi(2)) / ELITES as f32 + damping;
                        out[2 * size + d] = x[0];
                    }
                }
            });
    }
    beliefs.cols(2 * size..3 * size)
}

/// The places of the highest scores, from the best down.
fn elites(scores: &[f32]) -> [usize; ELITES] {
    let mut ranked = [0; ELITES];
    for (i, &score) in scores.iter().enumerate() {
        let beats = |(j, &other): (usize, &f32)| {
            usize::from((other > score) | ((other == score) & (j < i)))
        };
        if let Some(place) = ranked.get_mut(scores.iter().enumerate().map(beats).sum::<usize>()) {
            *place = i;
        }
    }
    ranked
}

#[cfg(test)]
mod tests {
    use kestrel_nn::{Activation, Init, Tape};

    use super::*;

    #[test]
    fn the_search_never_loses_and_crosses_a_dip_that_stops_gradient_ascent() {
        // Q falls from a peak at 0 to -0.1 at +-0.1, and to the right then rises without end.
        let critic = Stack::new(&[2, 3, 1], Activation::Relu, Init::Uniform, &mut Rng::new(0));
        let mut values =
            [&[0., 0., 0., -1., 1., 1.][..], &[0., 0., -0.1], &[-1., -1., 3.], &[0.]].into_iter();
        critic.block().update(|_, _, ours| ours.copy_from_slice(values.next().unwrap()));
        let tape = Tape::default();
        let zeros = tape.constant(&[0.0; 500], 1);
        let scores = |radius| {
            let found = search(&critic, zeros, zeros, radius, &mut Rng::new(1));
            critic.forward(zeros.concat(found)).values().to_vec()
        };
        assert!(scores(0.5).iter().all(|&q| q >= 0.0));
        assert!(scores(0.5).iter().filter(|&&q| q > 0.1).count() > 480);
        assert!(scores(0.05).iter().all(|&q| q == 0.0));
    }
}
