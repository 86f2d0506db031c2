//! Where a C file's values lie, and which of them share memory.

use std::fmt;
use std::ops::Range;
use std::rc::{Rc, Weak};

use kestrel_env::DType;

/// The types that C has without a header.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Type {
    Float,
    Double,
    Byte,
    Integer,
}

impl Type {
    pub(super) const ALL: [Self; 4] = [Self::Double, Self::Integer, Self::Float, Self::Byte];

    pub(super) fn of(dtype: DType) -> Self {
        match dtype {
            DType::Float64 => Self::Double,
            DType::Bool | DType::Uint8 => Self::Byte,
            other if other.is_float() => Self::Float,
            _ => Self::Integer,
        }
    }

    /// The array that holds its values between operations.
    pub(super) fn array(self) -> &'static str {
        ["floats", "doubles", "bytes", "integers"][self as usize]
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(["float", "double", "unsigned char", "long long"][*self as usize])
    }
}

/// A view of a C array.
#[derive(Clone)]
pub(super) struct Tensor {
    pub(super) kind: Type,
    pub(super) shape: Vec<usize>,
    strides: Vec<usize>,
    array: String,
    offset: usize,
    /// Keeps its part of the [`Scratch`] taken.
    _room: Option<Rc<Range<usize>>>,
}

fn strides_of(shape: &[usize]) -> Vec<usize> {
    (1..=shape.len()).map(|next| shape[next..].iter().product()).collect()
}

impl Tensor {
    pub(super) fn whole(array: String, kind: Type, shape: &[usize]) -> Self {
        Self {
            kind,
            shape: shape.into(),
            strides: strides_of(shape),
            array,
            offset: 0,
            _room: None,
        }
    }

    /// The element at the last of these `indices`. An axis of length 1 broadcasts.
    pub(super) fn at(&self, indices: &[String]) -> String {
        let own = &indices[indices.len() - self.shape.len()..];
        let axes = (0..own.len()).filter(|&axis| self.shape[axis] > 1);
        let terms = axes.map(|axis| match self.strides[axis] {
            1 => own[axis].clone(),
            stride => format!("{} * {stride}", own[axis]),
        });
        let terms: Vec<_> =
            terms.chain((self.offset > 0).then(|| self.offset.to_string())).collect();
        format!("{}[{}]", self.array, if terms.is_empty() { "0".into() } else { terms.join(" + ") })
    }

    /// `None` if its elements do not lie in order.
    pub(super) fn reshaped(&self, shape: &[usize]) -> Option<Self> {
        let in_order = strides_of(&self.shape);
        let is_in_order =
            |axis: usize| self.shape[axis] == 1 || self.strides[axis] == in_order[axis];
        let (shape, strides) = (shape.into(), strides_of(shape));
        (0..self.shape.len()).all(is_in_order).then(|| Self { shape, strides, ..self.clone() })
    }

    pub(super) fn transposed(&self, axes: &[usize]) -> Self {
        let [shape, strides] =
            [&self.shape, &self.strides].map(|own| axes.iter().map(|&axis| own[axis]).collect());
        Self { shape, strides, ..self.clone() }
    }

    pub(super) fn sliced(&self, axis: usize, range: Range<usize>) -> Self {
        let mut part = self.clone();
        part.offset += range.start * self.strides[axis];
        part.shape[axis] = range.len();
        part
    }
}

/// An array of each type, whose parts are used again once no tensor lies there.
#[derive(Default)]
pub(super) struct Scratch {
    taken: [Vec<Weak<Range<usize>>>; 4],
    pub(super) lengths: [usize; 4],
}

impl Scratch {
    /// In the first gap that is wide enough.
    pub(super) fn tensor(&mut self, kind: Type, shape: &[usize]) -> Tensor {
        let (taken, size) = (&mut self.taken[kind as usize], shape.iter().product::<usize>());
        taken.retain(|room| room.strong_count() > 0);
        let mut rooms: Vec<_> = taken.iter().filter_map(Weak::upgrade).collect();
        rooms.sort_by_key(|room| room.start);
        let offset = rooms.iter().fold(0, |start, room| {
            if start + size > room.start { room.end.max(start) } else { start }
        });
        let room = Rc::new(offset..offset + size);
        taken.push(Rc::downgrade(&room));
        self.lengths[kind as usize] = self.lengths[kind as usize].max(room.end);
        let array = format!("memory->{}", kind.array());
        Tensor { offset, _room: Some(room), ..Tensor::whole(array, kind, shape) }
    }
}
