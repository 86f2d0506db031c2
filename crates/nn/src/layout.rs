//! Where named tensors lie in one flat buffer.

use std::ops::Range;

use crate::buffer::LINE;

#[derive(Clone)]
pub(crate) struct Tensor {
    pub(crate) name: String,
    pub(crate) shape: Vec<usize>,
    pub(crate) range: Range<usize>,
}

impl Tensor {
    /// Whether it is a dense layer's or a convolution's weight, which are all that decays.
    pub(crate) fn is_weight(&self) -> bool {
        self.name.ends_with(".weight")
    }
}

/// Each tensor starts on a cache line. The gaps hold zeros, and their gradient is zero.
#[derive(Clone, Default)]
pub(crate) struct Layout {
    pub(crate) tensors: Vec<Tensor>,
    /// The length of the buffer.
    pub(crate) len: usize,
}

impl Layout {
    /// Adds a tensor, and returns its place.
    pub(crate) fn push(&mut self, name: String, shape: Vec<usize>) -> Range<usize> {
        let range = self.len..self.len + shape.iter().product::<usize>();
        self.len = range.end.next_multiple_of(LINE);
        self.tensors.push(Tensor { name, shape, range: range.clone() });
        range
    }
}

impl FromIterator<(String, Vec<usize>)> for Layout {
    fn from_iter<I: IntoIterator<Item = (String, Vec<usize>)>>(shapes: I) -> Self {
        let mut layout = Self::default();
        shapes.into_iter().for_each(|(name, shape)| _ = layout.push(name, shape));
        layout
    }
}
