//! The measures of Agarwal et al. (2021, arXiv:2108.13264), with 95% percentile bootstrap intervals.

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

/// Resamples for a figure in a table, and for each point of a curve.
pub(crate) const FOR_TABLES: usize = 10_000;
pub(crate) const FOR_CURVES: usize = 1_000;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Estimate {
    pub(crate) value: f64,
    /// One run gives none.
    pub(crate) interval: Option<[f64; 2]>,
}

impl Estimate {
    /// The complement of a probability.
    pub(crate) fn opposite(self) -> Self {
        Self {
            value: 1.0 - self.value,
            interval: self.interval.map(|[low, high]| [1.0 - high, 1.0 - low]),
        }
    }
}

/// Draws with replacement from some sorted values, each as how often it took every one of them.
/// They are the same for any values of one number, which keeps a band smooth and a report repeatable.
pub(crate) struct Resamples {
    size: usize,
    counts: Vec<u32>,
}

impl Resamples {
    pub(crate) fn new(size: usize, resamples: usize, seed: u64) -> Self {
        let (mut rng, mut counts) =
            (Xoshiro256PlusPlus::seed_from_u64(seed), vec![0; size * resamples]);
        for counts in counts.chunks_mut(size) {
            (0..size).for_each(|_| counts[rng.random_range(0..size)] += 1);
        }
        Self { size, counts }
    }

    pub(crate) fn size(&self) -> usize {
        self.size
    }

    fn each(&self) -> impl Iterator<Item = &[u32]> {
        self.counts.chunks(self.size)
    }

    /// The mean of the middle half of `values`: a quarter, rounded down, is cut from each end.
    pub(crate) fn interquartile_mean(&self, values: &[f64]) -> Estimate {
        let (values, cut) = (sorted(values), self.size as u32 / 4);
        let middle = |counts: &[u32]| {
            let (mut end, mut sum, last) = (0, 0.0, self.size as u32 - cut);
            for (value, count) in values.iter().zip(counts) {
                let start = end;
                end += count;
                sum += value * f64::from(end.clamp(cut, last) - start.clamp(cut, last));
            }
            sum / f64::from(last - cut)
        };
        let interval = (self.size > 1).then(|| interval(self.each().map(middle).collect()));
        Estimate { value: middle(&vec![1; self.size]), interval }
    }
}

pub(crate) fn sorted(values: &[f64]) -> Vec<f64> {
    let mut values = values.to_vec();
    values.sort_by(f64::total_cmp);
    values
}

/// What lies a `share` of the way through some sorted values, between two of them if need be.
pub(crate) fn quantile(sorted: &[f64], share: f64) -> f64 {
    let place = share * (sorted.len() - 1) as f64;
    let [low, high] = [place.floor(), place.ceil()].map(|index| sorted[index as usize]);
    low + place.fract() * (high - low)
}

fn interval(mut estimates: Vec<f64>) -> [f64; 2] {
    estimates.sort_unstable_by(f64::total_cmp);
    [0.025, 0.975].map(|share| quantile(&estimates, share))
}

/// The probability of improvement: that a run of the first of a pair scores above one of the second,
/// where a tie counts half. It is averaged over the `tasks`, within each of which runs are resampled.
pub(crate) fn improvement(tasks: &[[Vec<f64>; 2]]) -> Estimate {
    let (mut value, mut estimates) = (0.0, vec![0.0; FOR_TABLES]);
    for (task, pair) in (0..).zip(tasks) {
        let [ours, theirs] = pair.each_ref().map(|scores| sorted(scores));
        let pairs = (tasks.len() * ours.len() * theirs.len()) as f64;
        let beaten =
            |x: &f64| [theirs.partition_point(|y| y < x), theirs.partition_point(|y| y <= x)];
        let (beaten, mut below): (Vec<_>, _) = (ours.iter().map(beaten).collect(), Vec::new());
        let mut chance = |our_counts: &[u32], their_counts: &[u32]| {
            below.clear();
            below.push(0);
            their_counts.iter().for_each(|count| below.push(below[below.len() - 1] + count));
            let wins = our_counts.iter().zip(&beaten).map(|(&count, &[less, not_more])| {
                f64::from(count) * f64::from(below[less] + below[not_more]) / 2.0
            });
            wins.sum::<f64>() / pairs
        };
        value += chance(&vec![1; ours.len()], &vec![1; theirs.len()]);
        if pair.iter().all(|scores| scores.len() > 1) {
            let [a, b] = [0, 1]
                .map(|side| Resamples::new(pair[side].len(), FOR_TABLES, 2 * task + side as u64));
            let each = estimates.iter_mut().zip(a.each().zip(b.each()));
            each.for_each(|(sum, (a, b))| *sum += chance(a, b));
        } else {
            estimates.clear();
        }
    }
    Estimate { value, interval: (!estimates.is_empty()).then(|| interval(estimates)) }
}

#[cfg(test)]
mod tests {
    use serde::Deserialize;

    use super::*;

    /// Scores are by task, and then by run. An estimate is its value and the ends of its interval.
    #[derive(Deserialize)]
    struct Case {
        ours: Vec<Vec<f64>>,
        theirs: Vec<Vec<f64>>,
        iqm: [f64; 3],
        improvement: [f64; 3],
    }

    /// Intervals come from other draws, and so agree only to a `tolerance`.
    fn assert_agrees(ours: Estimate, [value, low, high]: [f64; 3], tolerance: f64) {
        let ends = ours.interval.unwrap();
        assert!((ours.value - value).abs() < 1e-9, "{ours:?} is not {value}");
        let error = (ends[0] - low).abs().max((ends[1] - high).abs());
        assert!(error <= tolerance * (high - low) + 1e-9, "{ours:?} is not from {low} to {high}");
    }

    #[test]
    fn estimates_and_intervals_agree_with_rliable() {
        let cases: Vec<Case> =
            serde_json::from_str(include_str!("../tests/fixtures/rliable.json")).unwrap();
        assert!(cases.len() > 5);
        for Case { ours, theirs, iqm, improvement: expected } in cases {
            // Few runs give few distinct estimates, and an end may fall on either side of a gap.
            let tolerance = if ours[0].len() < 20 { 0.06 } else { 0.025 };
            let resamples = Resamples::new(ours[0].len(), FOR_TABLES, 0);
            assert_agrees(resamples.interquartile_mean(&ours[0]), iqm, tolerance);
            let tasks: Vec<_> =
                ours.iter().zip(&theirs).map(|(a, b)| [a.clone(), b.clone()]).collect();
            assert_agrees(improvement(&tasks), expected, tolerance);
        }
    }

    #[test]
    fn one_run_has_no_interval() {
        let alone = Resamples::new(1, 10, 0).interquartile_mean(&[3.0]);
        let against = improvement(&[[vec![3.0], vec![1.0, 3.0]]]);
        assert_eq!((alone.value, alone.interval), (3.0, None));
        assert_eq!((against.value, against.interval), (0.75, None));
    }
}
