//! Scaled dot-product attention within each set (Vaswani et al., 2017).
//!
//! P = softmax(Q K^T / sqrt(d)), and y = P V
//! dV = P^T dy, dS = P (dP - sum(P dP)) / sqrt(d) with dP = dy V^T, dQ = dS K, and dK = dS^T Q
//!
//! The backward pass finds P again, so that a pass keeps nothing that grows with the square of a set.

use crate::buffer::Buffer;
use crate::kernel::finish::Then;
use crate::kernel::matrix::{Matrix, Onto};
use crate::kernel::product::product;
use crate::kernel::softmax::softmax;
use crate::kernel::transpose::transpose;
use crate::kernel::vectorized;

/// One set, with the room to work on it.
struct Set<'a> {
    /// A row of q, k and v for each member.
    x: &'a [f32],
    transposed: &'a [f32],
    members: usize,
    width: usize,
    /// d, the width of one head.
    depth: usize,
}

/// Two matrices of a value for each pair of members, one of a head's columns, and one column.
type Room<'a> = [&'a mut [f32]; 4];

const Q: usize = 0;
const K: usize = 1;
const V: usize = 2;

impl<'a> Set<'a> {
    fn new([width, heads]: [usize; 2], x: &'a [f32], scratch: &'a mut Buffer) -> (Self, Room<'a>) {
        let (members, depth) = (x.len() / (3 * width), width / heads);
        let lens = [members * members, members * members, members * depth, members];
        let (transposed, mut rest) =
            scratch.first(x.len() + lens.iter().sum::<usize>()).split_at_mut(x.len());
        transpose(transposed, x, members, 3 * width);
        let room = lens.map(|len| rest.split_off_mut(..len).expect("it was taken"));
        (Self { x, transposed, members, width, depth }, room)
    }

    fn scale(&self) -> f32 {
        (self.depth as f32).sqrt().recip()
    }

    /// Q, K or V of the head whose columns begin at `start`.
    fn part(&self, part: usize, start: usize) -> Matrix<'a> {
        Matrix::strided(
            &self.x[part * self.width + start..],
            self.members,
            self.depth,
            3 * self.width,
        )
    }

    fn transposed_part(&self, part: usize, start: usize) -> Matrix<'a> {
        let rows = &self.transposed[(part * self.width + start) * self.members..];
        Matrix::new(&rows[..self.depth * self.members], self.depth, self.members)
    }

    fn square<'b>(&self, values: &'b [f32]) -> Matrix<'b> {
        Matrix::new(values, self.members, self.members)
    }

    /// Writes that head's P to the first matrix of the room.
    fn attend(&self, start: usize, [probs, scores, _, sums]: &mut Room) {
        product(
            scores,
            Onto::Zero,
            self.part(Q, start),
            self.transposed_part(K, start),
            Then::Nothing,
        );
        let scale = self.scale();
        vectorized!(scores.iter_mut().for_each(|score| *score *= scale));
        softmax(probs, sums, scores);
    }

    /// Writes `a b` to a head's columns of `out`, which has a row for each member.
    fn put_product(&self, out: &mut [f32], start: usize, a: Matrix, b: Matrix, room: &mut [f32]) {
        product(room, Onto::Zero, a, b, Then::Nothing);
        for (out, own) in
            out.chunks_exact_mut(out.len() / self.members).zip(room.chunks_exact(self.depth))
        {
            out[start..][..self.depth].copy_from_slice(own);
        }
    }
}

/// `shape` is the width of the output and the number of heads. Rows after the last set get zeros.
pub(super) fn forward(
    shape @ [width, _]: [usize; 2],
    sets: impl Iterator<Item = usize>,
    mut x: &[f32],
    mut y: &mut [f32],
    scratch: &mut Buffer,
) {
    for members in sets.filter(|&members| members > 0) {
        let (set, mut room) =
            Set::new(shape, x.split_off(..members * 3 * width).expect("it has the rows"), scratch);
        let y = y.split_off_mut(..members * width).expect("it has the rows");
        for start in (0..width).step_by(set.depth) {
            set.attend(start, &mut room);
            let [probs, _, own, _] = &mut room;
            set.put_product(y, start, set.square(probs), set.part(V, start), own);
        }
    }
    y.fill(0.0);
}

pub(super) fn backward(
    shape @ [width, _]: [usize; 2],
    sets: impl Iterator<Item = usize>,
    [mut x, mut dy]: [&[f32]; 2],
    mut dx: &mut [f32],
    scratch: &mut Buffer,
) {
    for members in sets.filter(|&members| members > 0) {
        let (set, mut room) =
            Set::new(shape, x.split_off(..members * 3 * width).expect("it has the rows"), scratch);
        let dy = dy.split_off(..members * width).expect("it has the rows");
        let dx = dx.split_off_mut(..members * 3 * width).expect("it has the rows");
        for start in (0..width).step_by(set.depth) {
            set.attend(start, &mut room);
            let ([probs, slopes, own, _], scale) = (&mut room, set.scale());
            let dy = Matrix::strided(&dy[start..], members, set.depth, width);
            set.put_product(dx, V * width + start, set.square(probs).transposed(), dy, own);
            product(slopes, Onto::Zero, dy, set.transposed_part(V, start), Then::Nothing);
            vectorized!(for (slopes, probs) in
                slopes.chunks_exact_mut(members).zip(probs.chunks_exact(members))
            {
                let mean: f32 = slopes.iter().zip(probs).map(|(slope, p)| slope * p).sum();
                slopes
                    .iter_mut()
                    .zip(probs)
                    .for_each(|(slope, p)| *slope = (*slope - mean) * p * scale);
            });
            let slopes = set.square(slopes);
            set.put_product(dx, Q * width + start, slopes, set.part(K, start), own);
            set.put_product(dx, K * width + start, slopes.transposed(), set.part(Q, start), own);
        }
    }
    dx.fill(0.0);
}
