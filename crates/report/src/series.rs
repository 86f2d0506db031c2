//! One metric of one run, in bounded memory however long the run.

/// The most points that are kept. Beyond it, neighbours are averaged.
pub(crate) const MAX_POINTS: usize = 1000;

/// What runs are laid out along.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Axis {
    Steps,
    Seconds,
}

/// The means of some `rows` of metrics.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Point {
    pub(crate) step: f64,
    pub(crate) seconds: f64,
    pub(crate) value: f64,
    pub(crate) rows: u64,
}

impl Point {
    pub(crate) fn on(self, axis: Axis) -> f64 {
        if axis == Axis::Steps { self.step } else { self.seconds }
    }

    fn merged(self, other: Self) -> Self {
        let rows = self.rows + other.rows;
        let share = other.rows as f64 / rows as f64;
        let mean = |ours: f64, theirs: f64| ours + (share * theirs - share * ours);
        let (step, seconds) = (mean(self.step, other.step), mean(self.seconds, other.seconds));
        Self { step, seconds, value: mean(self.value, other.value), rows }
    }
}

pub(crate) fn mean(points: &[Point]) -> Option<Point> {
    points.iter().copied().reduce(Point::merged)
}

pub(crate) struct Series {
    pub(crate) points: Vec<Point>,
    /// The first row and the last, as they were.
    pub(crate) ends: [Point; 2],
    /// The rows that a point takes.
    stride: u64,
}

impl Series {
    pub(crate) fn new(first: Point) -> Self {
        Self { points: vec![first], ends: [first; 2], stride: 1 }
    }

    pub(crate) fn push(&mut self, point: Point) {
        self.ends[1] = point;
        if let Some(open) = self.points.last_mut().filter(|last| last.rows < self.stride) {
            return *open = open.merged(point);
        }
        if self.points.len() == MAX_POINTS {
            (self.points, self.stride) = (self.thinned(MAX_POINTS / 2), 2 * self.stride);
        }
        self.points.push(point);
    }

    /// At most `count` points.
    pub(crate) fn thinned(&self, count: usize) -> Vec<Point> {
        self.points.chunks(self.points.len().div_ceil(count)).filter_map(mean).collect()
    }

    /// The mean of the points within `reach` of `x`, or else what lies on the line between the nearest.
    pub(crate) fn at(&self, axis: Axis, x: f64, reach: f64) -> f64 {
        let from = self.points.partition_point(|point| point.on(axis) < x - reach);
        let to = from + self.points[from..].partition_point(|point| point.on(axis) <= x + reach);
        let before = self.points[from.saturating_sub(1)];
        let between =
            || match self.points.get(from).filter(|after| after.on(axis) > before.on(axis)) {
                Some(after) => {
                    let share = (x - before.on(axis)) / (after.on(axis) - before.on(axis));
                    (1.0 - share) * before.value + share * after.value
                }
                None => before.value,
            };
        mean(&self.points[from..to]).map_or_else(between, |near| near.value)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn squares(rows: u32) -> Series {
        let point =
            |i: u32| Point { step: i.into(), seconds: 0.0, value: f64::from(i).powi(2), rows: 1 };
        let mut series = Series::new(point(1));
        (2..=rows).for_each(|i| series.push(point(i)));
        series
    }

    #[test]
    fn a_long_one_is_averaged_without_losing_a_row() {
        let series = squares(12_345);
        let all = mean(&series.points).unwrap();
        assert!((MAX_POINTS / 2..=MAX_POINTS).contains(&series.points.len()));
        assert_eq!((all.rows, series.ends[1].step), (12_345, 12_345.0));
        assert!((all.value / (12_346.0 * 24_691.0 / 6.0) - 1.0).abs() < 1e-12);
    }

    #[test]
    fn it_is_read_at_between_around_and_beyond_its_points() {
        let at = |x, reach| squares(4).at(Axis::Steps, x, reach);
        assert_eq!([at(2.0, 0.0), at(2.25, 0.0), at(2.5, 0.5)], [4.0, 5.25, 6.5]);
        assert_eq!([at(0.0, 0.0), at(9.0, 0.0)], [1.0, 16.0]);
    }
}
