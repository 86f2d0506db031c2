//! Catch (Mnih et al., 2014), as an image of 10 by 5 pixels.
//!
//! A ball falls a row at each step. The paddle in the last row moves left, stays or moves right. The
//! episode ends when they are level, and pays 1 if they meet and otherwise -1.

use super::task::Dynamics;
use crate::frame::{Frame, Role};
use crate::{Observation, Outcome, Rng, Space, Spaces};

const ROWS: usize = 10;
const COLS: usize = 5;
const BOTTOM: f64 = ROWS as f64 - 1.0;

pub(super) struct Catch;

impl Dynamics for Catch {
    /// The ball's row and column, and the paddle's column.
    type State = [f64; 3];
    const IS_IN_GYMNASIUM: bool = false;

    fn spaces() -> Spaces {
        Spaces::new(Space::image(&[ROWS, COLS]), Space::discrete(3))
    }

    fn start(rng: &mut Rng) -> [f64; 3] {
        [0.0, rng.below(COLS) as f64, (COLS / 2) as f64]
    }

    fn advance([row, col, paddle]: &mut [f64; 3], action: &[f64]) -> Outcome {
        (*row, *paddle) = (*row + 1.0, (*paddle + action[0] - 1.0).clamp(0.0, COLS as f64 - 1.0));
        let paid = if col == paddle { 1.0 } else { -1.0 };
        Outcome::new(if *row < BOTTOM { 0.0 } else { paid }, *row >= BOTTOM)
    }

    fn observe(&[row, col, paddle]: &[f64; 3], obs: &mut Observation) {
        let is_lit = |at: [f64; 2]| at == [row, col] || at == [BOTTOM, paddle];
        obs.clear();
        obs.extend_pixels(
            (0..ROWS * COLS)
                .map(|i| 255 * u8::from(is_lit([i / COLS, i % COLS].map(|x| x as f64)))),
        );
    }

    fn draw(&[row, col, paddle]: &[f64; 3]) -> Frame {
        let floor = (0..ROWS * COLS).map(|i| (Role::Floor, [i / COLS, i % COLS]));
        let things = [(Role::Wall, [BOTTOM, paddle]), (Role::Object, [row, col])];
        let things = things.map(|(role, at)| (role, at.map(|x| x as usize)));
        Frame::of_cells(6.0, [ROWS, COLS], floor.chain(things))
    }
}
