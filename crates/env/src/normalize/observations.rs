//! The running mean and deviation of each continuous feature of the observations.

use std::ops::Range;

use super::samples::{Items, Sample, Span};
use super::{OUTLIER, add};
use crate::layout::shifted;
use crate::{GoalColumns, Layout, Member, Step, append};

/// The observations from which on outliers are told from the rest.
const SETTLED: u64 = 16;
/// Up to this many after a feature first varies, statistics that an outlier has spoiled are replaced. Later
/// on, a policy would suffer more from the change.
const EARLY: f64 = 4096.0;
/// The age of a feature whose statistics stay as they are.
const FROZEN: f64 = 2.0 * EARLY;
/// How far the rounding of 32 bits makes a constant vary, as a share of it.
const ROUNDING: f64 = 1.2e-7;

/// What is taken from each feature, and what it is then divided by, before it is rounded to 32 bits.
/// That is 0 and 1, unless the rounding would hide how the feature varies.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Origin {
    /// What is taken.
    pub offset: Vec<f64>,
    /// What the rest is divided by.
    pub unit: Vec<f64>,
}

/// Maps each feature to `clip((x - mean) / deviation, +-10)`, or to 0 if it has never varied: a
/// network has learned nothing of such a one. Each statistic has an entry for each feature.
///
/// An outlier counts as if it lay 20 deviations from the mean. One that comes before a feature has a
/// scale cannot be told yet, so each time its age doubles, the latest half takes the place of the whole if
/// its deviation is under a tenth.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ObsNormalizer {
    /// How many observations it has seen of each agent, and then of each kind of [`Items`].
    pub count: Vec<f64>,
    /// The mean.
    pub mean: Vec<f64>,
    /// The variance.
    pub variance: Vec<f64>,
    /// How far from the mean a value counts, or 0 for any distance. It is renewed only when the count
    /// has grown by about a tenth, so that a burst of outliers does not widen it for itself.
    pub reach: Vec<f64>,
    /// The share of the mean by which a feature may vary and still be constant: that of rounding while all
    /// its values have had 32 bits, and then 0.
    pub resolution: Vec<f64>,
    /// The observations since it first varied, as long as they are few.
    pub age: Vec<f64>,
    /// The mean since that last doubled.
    pub recent_mean: Vec<f64>,
    /// The variance since then.
    pub recent_variance: Vec<f64>,
    /// What [`ObsNormalizer::narrow`] counts from.
    pub origin: Origin,
    /// Set if achieved goals are learned from as desired ones. They then make up half of those statistics, so that
    /// a desired goal has a scale even if the environment always sets the same.
    pub hindsight: Option<GoalColumns>,
    relabeled: Vec<f64>,
    samples: Vec<Sample>,
    width: usize,
    has_origin: bool,
    shift: Vec<f32>,
    scale: Vec<f32>,
}

impl ObsNormalizer {
    /// The most deviations that a feature counts for.
    pub const CLIP: f32 = 10.0;

    /// One that has seen nothing. It leaves images of numbers out if they are read as `float_images`.
    pub fn new(layout: &Layout, float_images: bool, parts: &[Items]) -> Self {
        let mut len = 0;
        let mut agent = |counter, layout: &Layout, start: usize, presence| {
            let columns = layout.continuous_columns(float_images).map(|own| shifted(&own, start));
            let columns =
                columns.filter(|own| !parts.iter().any(|part| part.columns.contains(&own.start)));
            let span =
                |columns: Range<usize>| Span { places: append(&mut len, columns.len()), columns };
            Sample { spans: columns.map(span).collect(), presence, counter }
        };
        let mut samples: Vec<_> = match layout.members() {
            [] => vec![agent(0, layout, 0, None)],
            team => (team.iter().enumerate())
                .map(|(index, Member { layout, vector, presence, .. })| {
                    agent(index, layout, vector.start, *presence)
                })
                .collect(),
        };
        let mut counters = layout.agents();
        for part in parts.iter().filter(|part| part.count > 0) {
            let agent =
                layout.members().iter().find(|own| own.vector.contains(&part.columns.start));
            samples.extend(part.samples(
                len,
                append(&mut counters, 1).start,
                agent.and_then(|own| own.presence),
            ));
            len = samples[samples.len() - 1].spans.last().map_or(len, |span| span.places.end);
        }
        Self {
            count: vec![0.0; counters],
            mean: vec![0.0; len],
            variance: vec![1.0; len],
            reach: vec![0.0; len],
            resolution: vec![ROUNDING; len],
            age: vec![0.0; len],
            recent_mean: vec![0.0; len],
            recent_variance: vec![0.0; len],
            origin: Origin { offset: vec![0.0; len], unit: vec![1.0; len] },
            hindsight: None,
            relabeled: Vec::new(),
            samples,
            width: layout.shape().vector.max(1),
            has_origin: false,
            shift: vec![0.0; len],
            scale: vec![1.0; len],
        }
    }

    /// Each column of a vector that it changes, after its place among the statistics.
    pub fn columns(&self) -> impl Iterator<Item = (usize, usize)> {
        self.spans().flat_map(|span| span.places.clone().zip(span.columns.clone()))
    }

    fn spans(&self) -> impl Iterator<Item = &Span> {
        self.samples.iter().flat_map(|sample| &sample.spans)
    }

    /// Counts each observation that is new in `step`, once.
    pub fn update(&mut self, step: &Step) {
        for row in step.transitions() {
            if step.first[row] {
                self.add(step.obs.row(row).0);
            }
            self.add(step.next_obs.row(row).0);
        }
        self.update_shift_and_scale();
    }

    fn add(&mut self, vector: &[f64]) {
        let vector = match self.hindsight.as_ref().filter(|_| self.count[0] % 2.0 == 1.0) {
            Some(goals) => {
                vector.clone_into(&mut self.relabeled);
                self.relabeled.copy_within(goals.achieved.clone(), goals.desired.start);
                &self.relabeled
            }
            None => vector,
        };
        for &Sample { ref spans, presence, counter } in &self.samples {
            let count = &mut self.count[counter];
            if presence.is_some_and(|flag| vector[flag] == 0.0) {
                continue;
            }
            *count += 1.0;
            let n = *count as u64;
            for Span { columns, places } in spans {
                for (i, &x) in places.clone().zip(&vector[columns.clone()]) {
                    if self.age[i] == FROZEN {
                        continue;
                    }
                    let (mean, variance, reach) =
                        (&mut self.mean[i], &mut self.variance[i], self.reach[i]);
                    // In a large number, a step of 32 bits may be a real one.
                    if self.resolution[i] > 0.0 && (f64::from(x as f32) != x || x.abs() > 5e5) {
                        self.resolution[i] = 0.0;
                    }
                    let x = if reach > 0.0 { x.min(*mean + reach).max(*mean - reach) } else { x };
                    add(x, *count, mean, variance);
                    if self.age[i] < EARLY && *variance > 0.0 {
                        let recent = [&mut self.recent_mean[i], &mut self.recent_variance[i]];
                        if let Some(better) = add_early(x, *variance, &mut self.age[i], recent) {
                            ([*mean, *variance], self.reach[i]) =
                                (better, OUTLIER * better[1].sqrt());
                        }
                    }
                }
            }
            // The counts with at most four significant bits lie about a tenth apart.
            if n >> n.trailing_zeros().min(63) >= 16 {
                continue;
            }
            for i in spans.iter().flat_map(|span| span.places.clone()) {
                let deviation = deviation(self.mean[i], self.variance[i], self.resolution[i]);
                self.reach[i] = if n >= SETTLED { OUTLIER * deviation } else { 0.0 };
                // A few values may lie close together by chance.
                let too_far = if n >= SETTLED { 1e5 } else { 1e7 } * deviation;
                let Origin { offset, unit } = &mut self.origin;
                let is_hidden = (self.mean[i] - offset[i]).abs() > too_far
                    || !(1e-30..1e30).contains(&(deviation / unit[i]));
                if deviation > 0.0 && is_hidden {
                    // To divide by a power of two loses nothing.
                    (offset[i], unit[i]) = (self.mean[i], deviation.log2().round().exp2());
                    self.has_origin = true;
                }
            }
        }
    }

    /// Keeps the statistics of each feature that has varied as they are, from now on.
    pub fn hold(&mut self) {
        let varied = self.age.iter_mut().zip(&self.scale).filter(|(_, scale)| **scale != 0.0);
        varied.for_each(|(age, _)| *age = FROZEN);
    }

    /// Makes changes to the public fields take effect.
    pub fn refresh(&mut self) {
        let Origin { offset, unit } = &mut self.origin;
        unit.iter_mut().filter(|unit| **unit <= 0.0).for_each(|unit| *unit = 1.0);
        self.has_origin = offset.iter().zip(&*unit).any(|pair| pair != (&0.0, &1.0));
        self.update_shift_and_scale();
    }

    fn update_shift_and_scale(&mut self) {
        let moments = self.mean.iter().zip(&self.variance).zip(&self.resolution);
        let origin = self.origin.offset.iter().zip(&self.origin.unit);
        for ((shift, scale), (((&mean, &variance), &resolution), (offset, unit))) in
            self.shift.iter_mut().zip(&mut self.scale).zip(moments.zip(origin))
        {
            let deviation = deviation(mean, variance, resolution);
            *shift = finite(if self.has_origin { (mean - offset) / unit } else { mean });
            *scale = if deviation > 0.0 { finite(unit / deviation) } else { 0.0 };
        }
    }

    /// Whether any feature is counted from elsewhere than 0, or in another unit than 1.
    pub fn has_origin(&self) -> bool {
        self.has_origin
    }

    /// Rounds rows of values to 32 bits, with each feature counted from its [`Origin`].
    #[inline]
    pub fn narrow(&self, vectors: &[f64], out: &mut [f32]) {
        out.iter_mut().zip(vectors).for_each(|(out, &x)| *out = x as f32);
        if self.has_origin {
            let Origin { offset, unit } = &self.origin;
            for (row, out) in vectors.chunks(self.width).zip(out.chunks_mut(self.width)) {
                for (i, column) in self.columns() {
                    out[column] = finite((row[column] - offset[i]) / unit[i]);
                }
            }
        }
    }

    /// Counts rows that were narrowed from an `earlier` origin from the present one.
    pub fn rebase(&self, earlier: &Origin, vectors: &mut [f32]) {
        let Origin { offset, unit } = &self.origin;
        for (i, column) in self.columns() {
            for x in vectors.iter_mut().skip(column).step_by(self.width) {
                let moved = f64::from(*x) * earlier.unit[i] + (earlier.offset[i] - offset[i]);
                *x = finite(moved / unit[i]);
            }
        }
    }

    /// What is taken from each narrowed feature, and what it is then multiplied by.
    pub fn shift_and_scale(&self) -> [&[f32]; 2] {
        [&self.shift, &self.scale]
    }

    /// The place among the statistics of the feature in a `column`.
    #[inline]
    pub fn place(&self, column: usize) -> Option<usize> {
        let span = self.spans().find(|span| span.columns.contains(&column))?;
        Some(span.places.start + column - span.columns.start)
    }

    /// The offset and the unit that the feature in a `column` is narrowed with.
    #[inline]
    pub fn origin_of(&self, column: usize) -> [f64; 2] {
        let place = self.has_origin.then(|| self.place(column)).flatten();
        place.map_or([0.0, 1.0], |i| [self.origin.offset[i], self.origin.unit[i]])
    }

    /// Normalizes narrowed rows in place. The features of an absent agent or item become zeros.
    #[inline]
    pub fn apply(&self, vectors: &mut [f32]) {
        for Sample { spans, presence, .. } in &self.samples {
            for Span { columns, places } in spans {
                let (shift, scale) = (&self.shift[places.clone()], &self.scale[places.clone()]);
                for row in vectors.chunks_exact_mut(self.width) {
                    let is_absent = presence.is_some_and(|flag| row[flag] == 0.0);
                    let values = &mut row[columns.clone()];
                    for (x, (shift, scale)) in values.iter_mut().zip(shift.iter().zip(scale)) {
                        *x = ((*x - shift) * scale).clamp(-Self::CLIP, Self::CLIP);
                    }
                    if is_absent {
                        values.fill(0.0);
                    }
                }
            }
        }
    }
}

/// Adds `x` to the `recent` moments, and returns them if they are to replace those with this `variance`.
fn add_early(x: f64, variance: f64, age: &mut f64, recent: [&mut f64; 2]) -> Option<[f64; 2]> {
    *age += 1.0;
    let (n, [mean, own]) = (*age as u64, recent);
    add(x, (n - n.next_power_of_two() / 2) as f64, mean, own);
    if *age >= EARLY && *own == 0.0 {
        // It has yet to show its scale.
        *age = 0.0;
    }
    let is_spoiled = (f64::MIN_POSITIVE..variance / 100.0).contains(own);
    (is_spoiled && n.is_power_of_two() && n >= SETTLED).then_some([*mean, *own])
}

/// 0 where values differ only by rounding.
#[inline]
fn deviation(mean: f64, variance: f64, resolution: f64) -> f64 {
    let deviation = variance.sqrt();
    if deviation > resolution.max(1e-15) * mean.abs() { deviation } else { 0.0 }
}

#[inline]
fn finite(x: f64) -> f32 {
    (x as f32).clamp(f32::MIN, f32::MAX)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Outcome, Rng, Space, Spaces};

    /// One that has seen `values` of a feature, beside a discrete one, in one episode.
    fn after(values: impl IntoIterator<Item = f64>) -> ObsNormalizer {
        let space = Space::Tuple(vec![Space::unbounded(1), Space::discrete(50)]);
        let layout = Layout::new(Spaces::new(space, Space::discrete(2))).unwrap();
        let (mut normalizer, mut values) =
            (ObsNormalizer::new(&layout, true, &[]), values.into_iter());
        let mut step = Step::new(&layout, 1, &[]);
        step.start(&layout, 0, &[values.next().unwrap(), 0.0].into()).unwrap();
        for x in values {
            step.begin();
            step.finish(&layout, 0, &[x, 0.0].into(), Outcome::default()).unwrap();
            normalizer.update(&step);
        }
        normalizer
    }

    fn seen(normalizer: &ObsNormalizer, x: f64) -> f32 {
        let mut row = [0.0; 2];
        normalizer.narrow(&[x, 42.0], &mut row);
        normalizer.apply(&mut row);
        assert_eq!(row[1], 42.0, "a discrete feature is left alone");
        row[0]
    }

    fn noise(count: usize) -> Vec<f64> {
        let mut rng = Rng::new(0);
        (0..count).map(|_| rng.normal()).collect()
    }

    #[test]
    fn each_observation_counts_once() {
        let normalizer = after([1000.0, 1002.0, 1004.0]);
        assert_eq!((normalizer.count[0], normalizer.mean[0]), (3.0, 1002.0));
        assert!((seen(&normalizer, 1004.0) - 1.5_f32.sqrt()).abs() < 1e-6);
        assert_eq!(seen(&normalizer, -5.0), -10.0);
    }

    #[test]
    fn no_unit_and_no_offset_changes_what_is_seen() {
        let plain = after(noise(500));
        assert!(!plain.has_origin());
        for (unit, offset) in [(1e-9, 0.0), (1e-100, 0.0), (1e35, 0.0), (1.0, 1e12), (1e-9, -1.0)] {
            let moved = after(noise(500).into_iter().map(|x| x * unit + offset));
            for x in [-2.0, 0.1, 1.0] {
                let error = seen(&moved, x * unit + offset) - seen(&plain, x);
                assert!(error.abs() < 0.01, "{unit}, {offset}: {error}");
            }
        }
    }

    #[test]
    fn a_feature_that_never_varied_is_not_seen() {
        for constant in [0.0, 9.81] {
            assert_eq!(seen(&after([constant; 100]), constant + 0.003), 0.0);
        }
        let rounded = [9.81_f32, 9.81_f32.next_up(), 9.81_f32.next_down()].map(f64::from);
        assert_eq!(seen(&after(rounded.repeat(99)), 9.80665), 0.0);
        assert!(seen(&after([1e7, 1e7 + 1.0].repeat(99)), 1e7) < -0.9, "whole numbers are exact");
    }

    #[test]
    fn an_outlier_in_a_feature_that_varies_only_later_is_forgotten() {
        let mut values = [vec![0.0; 12_000], [0.0, 1.0].repeat(2500)].concat();
        values[5000] = 1e6;
        let normalizer = after(values);
        assert!((1.0..20.0).contains(&(seen(&normalizer, 1.0) - seen(&normalizer, 0.0))));
    }

    #[test]
    fn outliers_at_any_time_leave_the_scale_as_it_was() {
        for size in [-9999.0, 3e38] {
            for glitches in [0..1, 0..20, 3..4, 100..101, 500..510, 6000..6001] {
                let mut values = noise(8000);
                values[glitches.clone()].fill(size);
                let normalizer = after(values);
                let step = seen(&normalizer, 1.0) - seen(&normalizer, 0.0);
                assert!((0.6..1.1).contains(&step), "{size} at {glitches:?}: {step}");
            }
        }
    }

    #[test]
    fn a_range_that_really_grows_is_followed() {
        let grown = noise(30_000).into_iter().map(|x| 1e4 * x);
        let normalizer = after(noise(5000).into_iter().chain(grown));
        assert!((0.9..1.3).contains(&seen(&normalizer, 1e4)));
    }

    #[test]
    fn rows_that_were_kept_follow_a_new_origin() {
        let (earlier, normalizer) = (after([0.0, 1.0]).origin, after([1e9, 1e9 + 2.0]));
        let (mut kept, mut new) = ([1e9, 3.0], [0.0; 2]);
        normalizer.rebase(&earlier, &mut kept);
        normalizer.narrow(&[1e9, 3.0], &mut new);
        assert_eq!((kept, new), ([-1.0, 3.0], [-1.0, 3.0]));
    }
}
