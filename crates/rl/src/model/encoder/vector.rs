//! From the vector part of an observation to features.

use std::ops::Range;

use kestrel_env::Layout;
use kestrel_nn::Var;

use crate::model::chosen;

/// Some columns, as features.
#[derive(Clone)]
pub(crate) enum Piece {
    /// Numbers that stay as they are.
    Numbers(Range<usize>),
    /// A discrete value, which becomes one-hot.
    Discrete { column: usize, options: usize },
}

/// A vector's columns in their order, less those that go to a branch.
#[derive(Clone)]
pub(crate) struct VectorFeatures {
    pieces: Vec<Piece>,
    columns: usize,
    width: usize,
}

impl VectorFeatures {
    pub(crate) fn new(layout: &Layout, float_images: bool) -> Self {
        let choices = layout.choices().into_iter();
        let choices = choices.map(|(column, options)| (column..column + 1, Some(options)));
        let images = layout.images(float_images).filter(|image| !image.is_bytes);
        let mut others: Vec<_> =
            choices.chain(images.map(|own| (own.range.clone(), None))).collect();
        others.sort_by_key(|(columns, _)| columns.start);
        let (columns, mut pieces, mut next) = (layout.shape().vector, Vec::new(), 0);
        for (own, options) in others.into_iter().chain([(columns..columns, None)]) {
            pieces.extend((next < own.start).then_some(Piece::Numbers(next..own.start)));
            pieces.extend(options.map(|options| Piece::Discrete { column: own.start, options }));
            next = own.end;
        }
        let all = Self { pieces, columns, width: 0 };
        Self { width: all.before(columns), ..all }
    }

    /// The same, of some `columns` alone.
    pub(super) fn only(&self, columns: &Range<usize>) -> Self {
        self.within(std::slice::from_ref(columns))
    }

    /// The same, of all but some `columns`.
    pub(super) fn without(&self, columns: &Range<usize>) -> Self {
        self.within(&[0..columns.start, columns.end..self.columns])
    }

    fn within(&self, kept: &[Range<usize>]) -> Self {
        let cut = |kept: &Range<usize>, piece: &Piece| match piece {
            Piece::Numbers(own) => Some(own.start.max(kept.start)..own.end.min(kept.end))
                .filter(|own| !own.is_empty())
                .map(Piece::Numbers),
            Piece::Discrete { column, .. } => kept.contains(column).then(|| piece.clone()),
        };
        let pieces = kept
            .iter()
            .flat_map(|kept| self.pieces.iter().filter_map(move |piece| cut(kept, piece)));
        let some = Self { pieces: pieces.collect(), ..*self };
        Self { width: some.before(self.columns), ..some }
    }

    /// The number of features.
    #[inline]
    pub(crate) fn width(&self) -> usize {
        self.width
    }

    pub(crate) fn pieces(&self) -> &[Piece] {
        &self.pieces
    }

    /// Whether the features are the columns.
    #[inline]
    pub(crate) fn is_plain(&self) -> bool {
        matches!(&self.pieces[..], [Piece::Numbers(all)] if all.len() == self.columns)
    }

    /// How many features the columns before `end` make.
    pub(crate) fn before(&self, end: usize) -> usize {
        let count = |piece: &Piece| match *piece {
            Piece::Numbers(Range { start, end: own }) => own.min(end).saturating_sub(start),
            Piece::Discrete { column, options } => options * usize::from(column < end),
        };
        self.pieces.iter().map(count).sum()
    }

    /// The features of some `columns`.
    pub(crate) fn of(&self, columns: &Range<usize>) -> Range<usize> {
        self.before(columns.start)..self.before(columns.end)
    }

    /// The features of some rows of all the `columns`.
    #[inline]
    pub(super) fn of_columns<'t>(&self, columns: Var<'t>) -> Var<'t> {
        if self.is_plain() {
            return columns;
        }
        columns.tape().constant_from([columns], [columns.shape()[0], self.width], |[all], out| {
            self.spread(all, out)
        })
    }

    /// Writes the features of some rows.
    pub(crate) fn spread(&self, vectors: &[f32], features: &mut [f32]) {
        for (row, mut rest) in vectors.chunks(self.columns).zip(features.chunks_mut(self.width)) {
            let mut next = |len| rest.split_off_mut(..len).expect("the pieces make up the width");
            for piece in &self.pieces {
                match *piece {
                    Piece::Numbers(ref own) => next(own.len()).copy_from_slice(&row[own.clone()]),
                    Piece::Discrete { column, options } => {
                        let out = next(options);
                        out.fill(0.0);
                        chosen(row[column], options).inspect(|&option| out[option] = 1.0);
                    }
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use kestrel_env::{DType, Kind, Leaf, Space, Spaces};

    use super::*;

    #[test]
    fn choices_become_one_hot_and_images_are_left_out() {
        let image = Space::Leaf(Leaf::new(Kind::Box, DType::Float32, &[24, 24], &[0.0], &[1.0]));
        let parts = vec![Space::discrete(3), Space::unbounded(1), image, Space::discrete(2)];
        let layout = Layout::new(Spaces::new(Space::Tuple(parts), Space::discrete(2))).unwrap();
        let (vector, mut out) = (VectorFeatures::new(&layout, true), [f32::NAN; 12]);
        let rows = [[3.0, 7.0, 1.0], [1.0, 8.0, 0.0]];
        let rows = rows.map(|[a, b, c]| [&[a, b][..], &[0.5; 576], &[c]].concat()).concat();
        vector.spread(&rows, &mut out);
        assert_eq!(out, [0., 0., 1., 7., 1., 0., 1., 0., 0., 8., 0., 0.]);
        assert_eq!((vector.width(), vector.of(&(1..579))), (6, 3..6));
        assert_eq!(VectorFeatures::new(&layout, false).width(), 582);
    }
}
