//! Which steps of a log are held out of training. No seed has a part in it, so all runs on a log compare.

/// A shorter log is all learned from, since any step may be the only one of its kind.
const MIN_STEPS: usize = 200;

/// Takes every so many episodes. One that is too long for that is cut into short pieces, and keeps its last,
/// where its goal may be.
pub(super) struct Holdout {
    fraction: f64,
    longest_episode: usize,
    is_cutting: bool,
    seen: usize,
    held: usize,
    /// The steps that the present piece has left, and whether it is held out.
    piece: (usize, bool),
}

impl Holdout {
    pub(super) fn new(fraction: f64, steps: usize) -> Self {
        let fraction = if steps < MIN_STEPS { 0.0 } else { fraction };
        let longest_episode = ((2.0 * fraction).min(0.5) * steps as f64).ceil().max(1.0) as usize;
        Self { fraction, longest_episode, is_cutting: false, seen: 0, held: 0, piece: (0, false) }
    }

    /// Whether the next step is held out, which has so many `left` in its episode, itself among them.
    pub(super) fn takes(&mut self, left: usize) -> bool {
        if self.piece.0 == 0 {
            let is_cut = self.is_cutting || left > self.longest_episode;
            let len = if is_cut { left.min(self.longest_episode.div_ceil(8)) } else { left };
            self.is_cutting = len < left;
            let is_due = self.held as f64 + len as f64 / 2.0
                <= self.fraction * (self.seen + len) as f64 + 1e-9;
            self.piece = (len, is_due && self.seen > 0 && is_cut == self.is_cutting);
            (self.seen, self.held) = (self.seen + len, self.held + len * usize::from(self.piece.1));
        }
        self.piece.0 -= 1;
        self.piece.1
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn held(fraction: f64, lengths: &[usize]) -> Vec<usize> {
        let mut holdout = Holdout::new(fraction, lengths.iter().sum());
        lengths
            .iter()
            .map(|&len| (1..=len).rev().filter(|&left| holdout.takes(left)).count())
            .collect()
    }

    #[test]
    fn whole_episodes_are_held_out_unless_there_are_too_few() {
        let many = held(0.05, &[30; 100]);
        assert!(many.iter().all(|count| [0, 30].contains(count)));
        assert_eq!(many.iter().sum::<usize>(), 150);
        assert_eq!([held(0.05, &[199]), held(0.0, &[500])], [[0], [0]]);
        for steps in 200..1000 {
            let mut holdout = Holdout::new(0.05, steps);
            let held: Vec<_> = (1..=steps).rev().filter(|&left| holdout.takes(left)).collect();
            assert!((0.035..0.06).contains(&(held.len() as f64 / steps as f64)), "{steps}");
            assert!(!held.contains(&1) && !held.contains(&steps), "{steps}");
        }
    }
}
