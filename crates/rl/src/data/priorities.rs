//! The sum tree of prioritized replay (Schaul et al., 2016, arXiv:1511.05952).

use crate::state::{State, Visitor};

/// The children of a node: one cache line of them.
const FAN: usize = 8;

/// A priority for each transition, under a tree of sums and minima.
///
/// A node is always recomputed from its children, never adjusted by a difference. So no error
/// builds up, and the leaves alone decide every draw.
pub(super) struct Priorities {
    /// The leaves, then each level of sums up to the root. Places that are not in use hold 0.
    sums: Vec<Vec<f64>>,
    /// The same levels, with the minimum priority under each node. The leaves' is left empty.
    minima: Vec<Vec<f64>>,
    /// The largest so far, which new transitions get.
    max: f64,
}

impl Priorities {
    pub(super) const BYTES_A_TRANSITION: f64 = 8.0 + 16.0 / 7.0;

    pub(super) fn new(capacity: usize) -> Self {
        let above = |&len: &usize| (len > 1).then(|| len.div_ceil(FAN));
        let lens = std::iter::successors(Some(capacity.max(2)), above);
        let sums: Vec<_> = lens.map(|len| Vec::with_capacity(len + FAN)).collect();
        let inner = sums[1..].iter().map(|level| Vec::with_capacity(level.capacity()));
        let minima = [Vec::new()].into_iter().chain(inner).collect();
        Self { sums, minima, max: 1.0 }
    }

    pub(super) fn get(&self, transition: usize) -> f64 {
        self.sums[0][transition]
    }

    pub(super) fn total(&self) -> f64 {
        self.sums[self.sums.len() - 1][0]
    }

    pub(super) fn min(&self) -> f64 {
        self.minima[self.minima.len() - 1][0]
    }

    /// Gives a new transition the largest priority so far.
    pub(super) fn renew(&mut self, transition: usize) {
        self.make_room(transition + 1);
        self.set(transition, self.max);
    }

    /// `priority` is finite and above 0.
    pub(super) fn set(&mut self, transition: usize, priority: f64) {
        self.sums[0][transition] = priority;
        self.max = self.max.max(priority);
        let mut node = transition;
        for level in 1..self.sums.len() {
            node /= FAN;
            self.recompute(level, node);
        }
    }

    /// The transition at which the running sum of priorities passes `mass`.
    pub(super) fn find(&self, mut mass: f64) -> usize {
        let mut node = 0;
        for level in self.sums.iter().rev().skip(1) {
            let (mut child, mut before, mut sum) = (0, 0.0, 0.0);
            // Rounding can carry `mass` past the last child in use, which then takes it.
            for (i, &priority) in children(level, node).iter().enumerate() {
                (child, before) =
                    if sum <= mass && priority > 0.0 { (i, sum) } else { (child, before) };
                sum += priority;
            }
            (node, mass) = (node * FAN + child, mass - before);
        }
        node
    }

    /// Whether exactly the first `len` transitions have a priority.
    pub(super) fn is_valid(&self, len: usize) -> bool {
        let fits =
            |(i, &p): (usize, &f64)| if i < len { p > 0.0 && p.is_finite() } else { p == 0.0 };
        self.sums[0].len() == len.next_multiple_of(FAN) && self.sums[0].iter().enumerate().all(fits)
    }

    fn make_room(&mut self, mut len: usize) {
        if len <= self.sums[0].len() {
            return;
        }
        for level in 0..self.sums.len() {
            self.sums[level].resize(len.next_multiple_of(FAN), 0.0);
            self.minima[level].resize(if level == 0 { 0 } else { len.next_multiple_of(FAN) }, 0.0);
            len = len.div_ceil(FAN);
        }
    }

    #[inline]
    fn recompute(&mut self, level: usize, node: usize) {
        let below = children(&self.sums[level - 1], node);
        let minima = if level == 1 { below } else { children(&self.minima[level - 1], node) };
        let in_use = minima.map(|p| if p > 0.0 { p } else { f64::INFINITY });
        self.minima[level][node] = pairwise(in_use, |a, b| if a < b { a } else { b });
        self.sums[level][node] = pairwise(below, |a, b| a + b);
    }
}

#[inline]
fn children(level: &[f64], node: usize) -> [f64; FAN] {
    level.as_chunks().0[node]
}

#[inline]
fn pairwise([a, b, c, d, e, f, g, h]: [f64; FAN], join: impl Fn(f64, f64) -> f64) -> f64 {
    join(join(join(a, b), join(c, d)), join(join(e, f), join(g, h)))
}

impl State for Priorities {
    fn visit(&mut self, visitor: &mut Visitor) {
        visitor.value("largest", &mut self.max);
        visitor.column("leaves", &mut self.sums[0]);
        let mut len = self.sums[0].len();
        for level in 1..self.sums.len() {
            len /= FAN;
            self.sums[level].resize(len.next_multiple_of(FAN), 0.0);
            self.minima[level].resize(len.next_multiple_of(FAN), 0.0);
            (0..len).for_each(|node| self.recompute(level, node));
            len = len.next_multiple_of(FAN);
        }
    }
}

#[cfg(test)]
mod tests {
    use kestrel_env::Rng;

    use super::*;

    fn filled(capacity: usize, priorities: &[f64]) -> Priorities {
        let mut tree = Priorities::new(capacity);
        for (transition, &priority) in priorities.iter().enumerate() {
            tree.renew(transition);
            tree.set(transition, priority);
        }
        tree
    }

    #[test]
    fn a_draw_lands_where_the_running_sum_passes_it() {
        let mut rng = Rng::new(0);
        for (capacity, len) in [(1, 1), (8, 8), (9, 9), (1000, 65), (1000, 1000)] {
            let priorities: Vec<_> = (0..len).map(|_| 1.0 + rng.below(9) as f64).collect();
            let (tree, mut before) = (filled(capacity, &priorities), 0.0);
            for (transition, priority) in priorities.iter().enumerate() {
                assert_eq!(
                    [before, before + priority - 0.5].map(|x| tree.find(x)),
                    [transition; 2]
                );
                before += priority;
            }
            assert_eq!((tree.total(), tree.find(before * 1.01)), (before, len - 1));
            assert_eq!(tree.min(), priorities.iter().copied().fold(f64::INFINITY, f64::min));
            assert!(tree.is_valid(len) && !tree.is_valid(len + 1));
        }
    }

    #[test]
    fn a_new_transition_gets_the_largest_priority_so_far() {
        let mut tree = filled(4, &[2.0, 7.0]);
        tree.set(1, 3.0);
        tree.renew(2);
        assert_eq!([tree.get(2), tree.total()], [7.0, 12.0]);
    }

    #[test]
    fn ten_million_updates_leave_no_drift() {
        let (mut rng, mut tree) = (Rng::new(1), filled(500, &[1.0; 500]));
        for _ in 0..10_000_000 {
            tree.set(rng.below(500), rng.uniform(1e-3, 1e3).powi(4));
        }
        (0..500).for_each(|transition| tree.set(transition, 1e-9));
        let fresh = filled(500, &[1e-9; 500]);
        assert_eq!((&tree.sums, tree.min()), (&fresh.sums, 1e-9));
    }
}
