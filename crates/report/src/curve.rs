//! A group's learning curve: the interquartile mean of its runs along an axis, with its interval.

use crate::run::Run;
use crate::series::Axis;
use crate::statistics::{Estimate, FOR_CURVES, Resamples, sorted};

const MAX_CURVE_POINTS: usize = 150;

pub(crate) struct CurvePoint {
    pub(crate) x: f64,
    pub(crate) estimate: Estimate,
    /// Whether some of the runs have yet to get here.
    pub(crate) is_partial: bool,
}

/// It starts where every run has a value. A finished run keeps its last one, and an unfinished one
/// drops out.
pub(crate) fn curve(runs: &[Run], metric: &str, axis: Axis) -> Vec<CurvePoint> {
    let all = runs.iter().filter_map(|run| Some((run.metrics.get(metric)?, run.is_finished())));
    let all: Vec<_> = all.collect();
    let latest =
        |end: usize| all.iter().map(|(own, _)| own.ends[end].on(axis)).fold(f64::MIN, f64::max);
    let (start, end) = (latest(0), latest(1));

    let own = all.iter().flat_map(|(series, _)| series.points.iter().map(|point| point.on(axis)));
    let mut places = sorted(&own.chain([start, end]).filter(|x| *x >= start).collect::<Vec<_>>());
    places.dedup();
    let mut reach = 0.0;
    if places.len() > MAX_CURVE_POINTS {
        let step = (end - start) / (MAX_CURVE_POINTS - 1) as f64;
        places = (0..MAX_CURVE_POINTS).rev().map(|i| end - step * i as f64).collect();
        reach = step / 2.0;
    }

    let mut resamples = Resamples::new(all.len(), FOR_CURVES, 0);
    let place = |x: f64| {
        let there =
            all.iter().filter(|(own, is_finished)| *is_finished || x <= own.ends[1].on(axis));
        let values: Vec<_> = there.map(|(series, _)| series.at(axis, x, reach)).collect();
        if values.is_empty() {
            return None;
        } else if values.len() != resamples.size() {
            resamples = Resamples::new(values.len(), FOR_CURVES, 0);
        }
        let estimate = resamples.interquartile_mean(&values);
        Some(CurvePoint { x, estimate, is_partial: values.len() < all.len() })
    };
    places.into_iter().filter_map(place).collect()
}
