//! Rooms and corridors, from a plan in which `#` is a wall.

use crate::frame::{Frame, Role};

/// Up, down, left and right.
const MOVES: [[isize; 2]; 4] = [[-1, 0], [1, 0], [0, -1], [0, 1]];

/// Where each move leads from each cell. Cells are counted along the rows, without the walls.
pub(super) fn links<const N: usize>(plan: &[&[u8; N]]) -> Vec<[usize; 4]> {
    let all = (0..plan.len() as isize).flat_map(|row| (0..N as isize).map(move |col| [row, col]));
    let open: Vec<_> = all.filter(|&[row, col]| plan[row as usize][col as usize] != b'#').collect();
    let from = |(cell, &[row, col]): (usize, &[isize; 2])| {
        MOVES.map(|[down, right]| open.binary_search(&[row + down, col + right]).unwrap_or(cell))
    };
    open.iter().enumerate().map(from).collect()
}

/// The walls, and the cells of the goal and the walker.
pub(super) fn draw<const N: usize>(plan: &[&[u8; N]], goal: usize, walker: usize) -> Frame {
    let all = (0..plan.len() * N).map(|i| [i / N, i % N]);
    let (walls, open): (Vec<_>, Vec<_>) = all.partition(|&[row, col]| plan[row][col] == b'#');
    let things = [(Role::Goal, open[goal]), (Role::Agent, open[walker])];
    Frame::of_cells(
        8.0,
        [plan.len(), N],
        walls.into_iter().map(|at| (Role::Wall, at)).chain(things),
    )
}
