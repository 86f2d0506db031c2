//! Which steps of a log are held out of training. No seed has a part in it, so all runs on a log compare.

/// A shorter log is all learned from, since any step may be the only one of its kind.
const MIN_STEPS: usize = 200;

/// Takes every so many episodes. One that is too long for that is cut into pieces.
pub(super) struct Holdout {
    fraction: f64,
    longest_piece: usize,
    seen: usize,
    held: usize,
    /// The steps that the present piece has left, and whether it is held out.
    piece: (usize, bool),
}

impl Holdout {
    pub(super) fn new(fraction: f64, steps: usize) -> Self {
        let fraction = if steps < MIN_STEPS { 0.0 } else { fraction };
        let longest_piece = ((2.0 * fraction).min(0.5) * steps as f64).ceil().max(1.0) as usize;
        Self { fraction, longest_piece, seen: 0, held: 0, piece: (0, false) }
    }

    /// Whether the next step is held out, which has so many `left` in its episode, itself among them.
    pub(super) fn takes(&mut self, left: usize) -> bool {
        if self.piece.0 == 0 {
            let len = left.min(self.longest_piece);
            let is_due = self.held as f64 + len as f64 / 2.0
                <= self.fraction * (self.seen + len) as f64 + 1e-9;
            self.piece = (len, is_due && self.seen > 0);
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
        assert_eq!(held(0.05, &[1000]), [100]);
        assert_eq!([held(0.05, &[199]), held(0.0, &[500]), held(0.5, &[200])], [[0], [0], [100]]);
    }
}
