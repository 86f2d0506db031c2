//! What a Q-network's outputs stand for: values, or distributions of the return.

use std::f64::consts::PI;

use kestrel_env::Rng;
use kestrel_nn::{Tape, Var};
use serde::{Deserialize, Serialize};

use crate::model::{Inspection, widened};

/// The most atoms, quantiles, fractions or cosines.
const MAX_COUNT: usize = 4096;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Head {
    /// Q itself.
    #[default]
    Values,
    /// The logits of evenly spaced returns.
    Atoms { count: usize, min: f64, max: f64 },
    /// The quantiles at the middles of `count` equal slices of probability.
    Quantiles { count: usize },
    /// The quantile at any fraction. Q is the mean over `fractions` of them.
    Implicit { cosines: usize, embedding_arch: Vec<usize>, fractions: usize },
}

impl Head {
    pub(in crate::model) fn is_values(&self) -> bool {
        *self == Self::Values
    }

    /// The expected return of each row of one action's `outputs`.
    pub(crate) fn mean<'t>(&self, outputs: Var<'t>) -> Var<'t> {
        match self {
            Self::Atoms { .. } => outputs.softmax_mean(self.atom_row(outputs.tape())),
            _ => outputs.sum_cols() / self.width() as f32,
        }
    }

    /// The mean return under each row of probabilities of the atoms.
    pub(crate) fn mean_under<'t>(&self, probs: Var<'t>) -> Var<'t> {
        (probs * self.atom_row(probs.tape()).repeat_rows(probs.shape()[0])).sum_cols()
    }

    fn atom_row<'t>(&self, tape: &'t Tape) -> Var<'t> {
        tape.constant_with(1, self.width(), |out| {
            out.iter_mut().zip(self.atoms()).for_each(|(out, z)| *out = z as f32);
        })
    }

    /// The outputs for each action.
    pub(crate) fn width(&self) -> usize {
        match *self {
            Self::Values | Self::Implicit { .. } => 1,
            Self::Atoms { count, .. } | Self::Quantiles { count } => count,
        }
    }

    /// The return that each atom stands for.
    pub(crate) fn atoms(&self) -> impl Iterator<Item = f64> {
        let &Self::Atoms { count, min, max } = self else { panic!("the head has no atoms") };
        (0..count).map(move |j| min + (max - min) * j as f64 / (count - 1) as f64)
    }

    pub(in crate::model) fn is_possible(&self) -> bool {
        match *self {
            Self::Values => true,
            Self::Atoms { count, min, max } => (2..=MAX_COUNT).contains(&count) && min < max,
            Self::Quantiles { count } => (1..=MAX_COUNT).contains(&count),
            Self::Implicit { fractions, cosines, .. } => {
                (1..=MAX_COUNT).contains(&fractions) && cosines <= MAX_COUNT
            }
        }
    }
}

/// One pass of a Q-network over a batch.
#[derive(Clone, Copy)]
pub(crate) struct Outputs<'t, 'a> {
    /// `[B, A * width]`, or with N fractions for each row `[B * N, A]`.
    pub(in crate::model) raw: Var<'t>,
    pub(in crate::model) head: &'a Head,
    /// An implicit head's, as `[B, N]`.
    pub(in crate::model) fractions: Option<Var<'t>>,
    /// A dueling network's values and advantages, before they are combined.
    pub(crate) streams: Option<[Var<'t>; 2]>,
}

impl<'t, 'a> Outputs<'t, 'a> {
    /// Those of several actions, or several critics, side by side.
    pub(crate) fn of_head(raw: Var<'t>, head: &'a Head) -> Self {
        Self { raw, head, fractions: None, streams: None }
    }

    /// The same rows of each of its parts.
    pub(crate) fn map(self, rows: impl Fn(Var<'t>) -> Var<'t>) -> Self {
        let (fractions, streams) =
            (self.fractions.map(&rows), self.streams.map(|both| both.map(&rows)));
        Self { raw: rows(self.raw), fractions, streams, ..self }
    }

    /// The expected return of each action, as `[B, A]`.
    pub(crate) fn q(self) -> Var<'t> {
        let (raw, width) = (self.raw, self.head.width());
        let actions = raw.shape()[1] / width;
        match (self.head, self.fractions) {
            (Head::Atoms { .. } | Head::Quantiles { .. }, _) => {
                self.head.mean(raw.reshape(width)).reshape(actions)
            }
            (_, Some(tau)) => raw.reshape(tau.shape()[1] * actions).mean_of_groups(tau.shape()[1]),
            (_, None) => raw,
        }
    }

    /// The value, the logits or the quantiles of one action in each row.
    pub(crate) fn of(self, action: Var<'t>) -> Var<'t> {
        match self.fractions.map(|tau| tau.shape()[1]) {
            Some(count) => self.raw.pick(action.repeat_each(count)).reshape(count),
            None => self.raw.pick_group(action, self.head.width()),
        }
    }

    /// The fraction that each quantile of [`Outputs::of`] stands for.
    pub(crate) fn fractions(self) -> Var<'t> {
        let shape = [self.raw.shape()[0], self.head.width()];
        self.fractions.unwrap_or_else(|| fractions(self.raw.tape(), shape, None))
    }

    /// Adds the distributions to `seen`.
    pub(in crate::model) fn describe(self, mut seen: Inspection) -> Inspection {
        match self.head {
            Head::Values => {}
            Head::Atoms { .. } => {
                (seen.atoms, seen.atom_probs) = (
                    self.head.atoms().collect(),
                    widened(self.raw.reshape(self.head.width()).probs()),
                );
            }
            Head::Quantiles { .. } | Head::Implicit { .. } => {
                let (tape, [rows, count]) = (self.raw.tape(), self.fractions().shape());
                let action = |a: usize| tape.constant_with(rows, 1, |index| index.fill(a as f32));
                let each = (0..seen.q.len() / rows).map(|a| widened(self.of(action(a))));
                let each: Vec<_> = each.collect();
                let row = |row: usize| each.iter().flat_map(move |z| &z[row * count..][..count]);
                seen.quantiles = (0..rows).flat_map(row).copied().collect();
                seen.fractions = (0..count).map(|i| (i as f64 + 0.5) / count as f64).collect();
            }
        }
        seen
    }
}

/// Uniform draws from 0 to 1, or without an `rng` the middles of equal slices.
pub(in crate::model) fn fractions<'t>(
    tape: &'t Tape,
    [rows, count]: [usize; 2],
    rng: Option<&mut Rng>,
) -> Var<'t> {
    match rng {
        Some(rng) => {
            tape.constant_with(rows, count, |tau| tau.fill_with(|| rng.uniform(0.0, 1.0) as f32))
        }
        None => {
            let middle = |(i, tau): (usize, &mut f32)| *tau = (i as f32 + 0.5) / count as f32;
            tape.constant_with(1, count, |tau| tau.iter_mut().enumerate().for_each(middle))
                .repeat_rows(rows)
        }
    }
}

/// A row of cos(pi i tau), for i from 0 up to `count`, for each fraction.
pub(in crate::model) fn cosines(fractions: Var<'_>, count: usize) -> Var<'_> {
    /// Rows that are taken together, since each cosine has to wait for the one before.
    const ROWS: usize = 8;

    let [rows, cols] = fractions.shape();
    fractions.tape().constant_from([fractions], [rows * cols, count], |[fractions], out| {
        for (fractions, out) in fractions.chunks(ROWS).zip(out.chunks_mut(ROWS * count)) {
            let mut first = [0.0; ROWS];
            first.iter_mut().zip(fractions).for_each(|(c, &tau)| *c = (PI * f64::from(tau)).cos());
            // cos((i + 1) x) = 2 cos x cos(i x) - cos((i - 1) x)
            let (mut before, mut now) = (first, [1.0; ROWS]);
            for i in 0..count {
                (0..fractions.len()).for_each(|row| out[row * count + i] = now[row] as f32);
                (before, now) =
                    (now, std::array::from_fn(|row| 2.0 * first[row] * now[row] - before[row]));
            }
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cosines_are_accurate_at_every_frequency() {
        let tape = Tape::default();
        let tau = fractions(&tape, [3, 7], Some(&mut Rng::new(0)));
        let cosines = widened(cosines(tau, 500));
        for (tau, row) in widened(tau).into_iter().zip(cosines.chunks(500)) {
            assert!(
                (0..).zip(row).all(|(i, c)| (c - (PI * f64::from(i) * tau).cos()).abs() < 1e-6)
            );
        }
    }
}
