//! A distribution over any action space: a categorical for each discrete action, a Bernoulli (two
//! logits) for each binary one, and a diagonal Gaussian over the continuous ones.

use kestrel_env::{ActionLayout, Rng};
use kestrel_nn::Var;

/// ln sqrt(2 pi)
pub(in crate::model) const LN_SQRT_TAU: f32 = 0.918_938_5;
/// Low enough to have probability 0, yet finite, so that 0 times it is 0.
pub(crate) const FORBIDDEN: f32 = -1e30;

/// `scores`, with those that `mask` forbids lowered so far that no softmax or argmax takes them.
pub fn masked<'t>(scores: Var<'t>, mask: &[bool]) -> Var<'t> {
    assert!(
        mask.is_empty() || mask.len() == scores.values().len(),
        "the mask does not cover the scores"
    );
    masked_from(scores, mask, 0, 1)
}

/// The same with each row's entries from `first` on, where a row of the mask serves `times` rows.
pub(in crate::model) fn masked_from<'t>(
    scores: Var<'t>,
    mask: &[bool],
    first: usize,
    times: usize,
) -> Var<'t> {
    if !mask.contains(&false) {
        return scores;
    }
    let [rows, cols] = scores.shape();
    scores.min(scores.tape().constant_with(rows, cols, |caps| {
        for (caps, mask) in
            caps.chunks_exact_mut(times * cols).zip(mask.chunks_exact(mask.len() * times / rows))
        {
            for (cap, &allowed) in caps.iter_mut().zip(mask[first..][..cols].iter().cycle()) {
                *cap = if allowed { f32::INFINITY } else { FORBIDDEN };
            }
        }
    }))
}

/// The entropy of each row of log-probabilities, as `[B, 1]`.
pub(crate) fn entropy(log_probs: Var<'_>) -> Var<'_> {
    -(log_probs.exp() * log_probs).sum_cols()
}

/// For each row of `index`, `width` zeros with a one in that place.
pub(crate) fn one_hot(index: Var<'_>, width: usize) -> Var<'_> {
    index.tape().constant_from([index], [index.shape()[0], width], |[index], out| {
        out.fill(0.0);
        out.chunks_exact_mut(width).zip(index).for_each(|(row, &i)| row[i as usize] = 1.0);
    })
}

/// Standard normal draws, in the shape of `x`.
pub(in crate::model) fn normal_like<'t>(x: Var<'t>, rng: &mut Rng) -> Var<'t> {
    let [rows, cols] = x.shape();
    x.tape().constant_with(rows, cols, |noise| noise.fill_with(|| rng.normal() as f32))
}

/// The actions of a policy, for each of some observations.
#[derive(Clone, Copy)]
pub struct Distribution<'t, 'a> {
    layout: &'a ActionLayout,
    /// `[B, mask entries]`, masked.
    logits: Option<Var<'t>>,
    /// The mean `[B, D]` and ln std `[1, D]`.
    gaussian: Option<(Var<'t>, Var<'t>)>,
}

impl<'t, 'a> Distribution<'t, 'a> {
    /// `outputs` holds the logits and then the means.
    pub(crate) fn new(
        layout: &'a ActionLayout,
        outputs: Var<'t>,
        log_std: Option<Var<'t>>,
        mask: &[bool],
    ) -> Self {
        let (split, end) = (layout.mask_size(), outputs.shape()[1]);
        Self {
            layout,
            logits: (split > 0).then(|| masked(outputs.cols(0..split), mask)),
            gaussian: log_std.map(|log_std| (outputs.cols(split..end), log_std)),
        }
    }

    /// The same, with tanh of each mean.
    pub(crate) fn squashed(self) -> Self {
        Self { gaussian: self.gaussian.map(|(mean, log_std)| (mean.tanh(), log_std)), ..self }
    }

    /// ln pi(action), as `[B, 1]`.
    pub fn log_prob(self, action: Var<'t>) -> Var<'t> {
        let [rows, size] = action.shape();
        let discrete = self.log_softmaxes().enumerate().map(|(i, l)| l.pick(action.cols(i..i + 1)));
        let continuous = self.gaussian.map(|(mean, log_std)| {
            let sample = action.cols(size - self.layout.quantities()..size);
            let z = (sample - mean) * (-log_std).exp().repeat_rows(rows);
            (z.square() * -0.5 - (log_std + LN_SQRT_TAU).repeat_rows(rows)).sum_cols()
        });
        total(discrete.chain(continuous))
    }

    /// The mean entropy over the rows, as `[1, 1]`.
    pub fn mean_entropy(self) -> Var<'t> {
        let discrete = self.log_softmaxes().map(|l| (l.exp() * l).sum() / -(l.shape()[0] as f32));
        let continuous = self.gaussian.map(|(_, log_std)| (log_std + (0.5 + LN_SQRT_TAU)).sum());
        total(discrete.chain(continuous))
    }

    fn log_softmaxes(self) -> impl Iterator<Item = Var<'t>> {
        let groups = self.layout.mask_groups();
        groups.filter_map(move |group| Some(self.logits?.cols(group).log_softmax()))
    }

    pub(crate) fn probs(self) -> Option<Var<'t>> {
        self.log_softmaxes().map(Var::exp).reduce(Var::concat)
    }

    /// The means and the deviations of the continuous actions, in a row for each observation.
    pub(in crate::model) fn moments(self) -> Option<[Var<'t>; 2]> {
        self.gaussian.map(|(mean, log_std)| [mean, log_std.exp().repeat_rows(mean.shape()[0])])
    }

    /// Writes a sample for each row if there is an `rng`, else the mode. Samples are not clipped.
    pub(crate) fn draw(self, mut rng: Option<&mut Rng>, actions: &mut [f32]) {
        let (size, continuous) = (self.layout.size(), self.layout.quantities());
        if let Some(logits) = self.logits {
            let (values, cols) = (logits.values(), logits.shape()[1]);
            for (action, logits) in actions.chunks_exact_mut(size).zip(values.chunks_exact(cols)) {
                for (index, group) in action.iter_mut().zip(self.layout.mask_groups()) {
                    *index = choose(&logits[group], rng.as_deref_mut()) as f32;
                }
            }
        }
        if let Some((mean, log_std)) = self.gaussian {
            let (mean, log_std) = (mean.values(), log_std.values());
            for (action, mean) in actions.chunks_exact_mut(size).zip(mean.chunks_exact(continuous))
            {
                for (i, out) in action[size - continuous..].iter_mut().enumerate() {
                    let noise = rng.as_mut().map(|rng| log_std[i].exp() * rng.normal() as f32);
                    *out = mean[i] + noise.unwrap_or(0.0);
                }
            }
        }
    }
}

fn total<'t>(parts: impl Iterator<Item = Var<'t>>) -> Var<'t> {
    parts.reduce(|a, b| a + b).expect("an action space is never empty")
}

/// [`choose`], for each row.
pub(in crate::model) fn choose_each(logits: Var, mut rng: Option<&mut Rng>, actions: &mut [f32]) {
    for (action, logits) in actions.iter_mut().zip(logits.values().chunks_exact(logits.shape()[1]))
    {
        *action = choose(logits, rng.as_deref_mut()) as f32;
    }
}

/// An index drawn from the softmax of `logits`, or without an `rng` the first of the largest.
pub(in crate::model) fn choose(logits: &[f32], rng: Option<&mut Rng>) -> usize {
    let best = (1..logits.len()).fold(0, |best, i| if logits[i] > logits[best] { i } else { best });
    let Some(rng) = rng else { return best };
    let weight =
        |i: usize| if i == best { 1.0 } else { f64::from((logits[i] - logits[best]).exp()) };
    let mut rest = rng.uniform(0.0, (0..logits.len()).map(weight).sum());
    let mut reached = |&i: &usize| {
        rest -= weight(i);
        rest < 0.0
    };
    (0..logits.len()).find(&mut reached).unwrap_or(best)
}

#[cfg(test)]
mod tests {
    use kestrel_env::{Layout, Space, Spaces};
    use kestrel_nn::Tape;

    use super::*;

    #[test]
    fn samples_follow_the_masked_softmax_and_the_gaussian() {
        const ROWS: usize = 20_000;
        let parts = vec![Space::discrete(3), Space::multi_binary(1), Space::unbounded(1)];
        let layout = Layout::new(Spaces::new(Space::unbounded(1), Space::Tuple(parts))).unwrap();
        let tape = Tape::default();
        let outputs = tape.constant(&[0.0, 9.0, 3_f32.ln(), 4_f32.ln(), 0.0, 5.0], 6);
        let log_std = tape.constant(&[2_f32.ln()], 1);
        let mask = [true, false, true, true, true].repeat(ROWS);
        let pi =
            Distribution::new(layout.action(), outputs.repeat_rows(ROWS), Some(log_std), &mask);

        let mut actions = vec![0.0; 3 * ROWS];
        pi.draw(Some(&mut Rng::new(0)), &mut actions);
        let mean = |f: fn(&[f32]) -> f32| actions.chunks(3).map(f).sum::<f32>() / ROWS as f32;
        assert_eq!(mean(|a| f32::from(a[0] == 1.0)), 0.0);
        assert!((mean(|a| f32::from(a[0] == 2.0)) - 0.75).abs() < 0.02);
        assert!((mean(|a| a[1]) - 0.2).abs() < 0.02);
        assert!((mean(|a| (a[2] - 5.0).powi(2)) - 4.0).abs() < 0.2);
        let surprise = -pi.log_prob(tape.constant(&actions, 3)).mean().item();
        assert!((surprise - pi.mean_entropy().item()).abs() < 0.04);

        pi.draw(None, &mut actions);
        assert_eq!(actions[..3], [2.0, 0.0, 5.0]);
    }
}
