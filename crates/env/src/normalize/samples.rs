//! Which columns of an observation are counted together, and which share their statistics.

use std::ops::Range;

use crate::append;

/// Some columns of a vector, and their places among the statistics.
#[derive(Clone, Debug)]
pub(super) struct Span {
    pub(super) columns: Range<usize>,
    pub(super) places: Range<usize>,
}

/// Columns that are counted together: an agent's, or those of one of some [`Items`].
#[derive(Clone, Debug)]
pub(super) struct Sample {
    pub(super) spans: Vec<Span>,
    /// The column that says whether it is there.
    pub(super) presence: Option<usize>,
    /// Its place among the counts.
    pub(super) counter: usize,
}

/// A part of the vector that is made of alike things, such as entities or cells. They share their statistics, so
/// that none is told from another by its place.
#[derive(Clone, Debug)]
pub struct Items {
    /// All its columns.
    pub columns: Range<usize>,
    /// The number of things. With none, the part is left as it is.
    pub count: usize,
    /// Whether each one's features lie together, and not each feature's values.
    pub is_by_item: bool,
    /// The column that says whether the first is there, and the step to the next one's.
    pub presence: Option<[usize; 2]>,
}

impl Items {
    /// Gives each thing's features the places from `first` on.
    pub(super) fn samples(
        &self,
        first: usize,
        counter: usize,
        of_agent: Option<usize>,
    ) -> impl Iterator<Item = Sample> {
        (0..self.count).map(move |item| {
            let (features, presence) =
                (self.columns.len() / self.count, self.presence.map(|[at, step]| at + item * step));
            let place = |feature| {
                if self.is_by_item {
                    item * features + feature
                } else {
                    feature * self.count + item
                }
            };
            let columns = (0..features).map(|feature| self.columns.start + place(feature));
            let (columns, mut end): (Vec<_>, _) =
                (columns.filter(|&own| Some(own) != presence).collect(), first);
            let span = |run: &[usize]| Span {
                columns: run[0]..run[0] + run.len(),
                places: append(&mut end, run.len()),
            };
            let spans = columns.chunk_by(|a, b| a + 1 == *b).map(span).collect();
            Sample { spans, presence: presence.or(of_agent), counter }
        })
    }
}
