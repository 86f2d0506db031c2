//! The window that a convolution or a pooling moves over a grid.

/// A height, a width and channels. Its values lie pixel by pixel. A vector is `[1, 1, len]`, and a
/// sequence or a set `[1, len, channels]`.
pub type Grid = [usize; 3];

/// Each field has the vertical and then the horizontal value, and means what it does in PyTorch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names say it all")]
pub struct Window {
    pub kernel: [usize; 2],
    pub stride: [usize; 2],
    pub padding: [usize; 2],
    pub dilation: [usize; 2],
}

impl Window {
    /// The height and the width from its first tap to its last.
    pub fn reach(self) -> [usize; 2] {
        [0, 1].map(|axis| self.kernel[axis].saturating_sub(1) * self.dilation[axis] + 1)
    }

    /// The places that it takes on an `input`, down and across. There are none if it does not fit.
    pub fn places(self, input: Grid) -> [usize; 2] {
        [0, 1].map(|axis| {
            let room = (input[axis] + 2 * self.padding[axis]).checked_sub(self.reach()[axis]);
            room.and_then(|room| room.checked_div(self.stride[axis])).map_or(0, |steps| steps + 1)
        })
    }

    /// The pixels that it takes at each place.
    pub(crate) fn taps(self) -> usize {
        self.kernel[0] * self.kernel[1]
    }
}
