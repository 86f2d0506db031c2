//! Random shifts of images (Kostrikov et al., 2021, arXiv:2004.13649).

use kestrel_env::Rng;

/// An image moves by up to this part of each side, which is 4 pixels of 84, and by 1 pixel at least.
const PART: usize = 21;

/// Moves all the `planes` of one image alike, as if it were padded with its edge and then cropped. Each pixel has
/// so many `bytes`.
pub(super) fn shift_at_random(
    planes: &mut [u8],
    [height, width]: [usize; 2],
    bytes: usize,
    rng: &mut Rng,
) {
    let [down, across] = [height, width].map(|side| {
        let most = ((side + PART / 2) / PART).max(1).min(side - 1);
        rng.below(2 * most + 1) as isize - most as isize
    });
    for plane in planes.chunks_exact_mut(height * width * bytes) {
        shift(plane, width * bytes, down);
        plane.chunks_exact_mut(width * bytes).for_each(|line| shift(line, bytes, across));
    }
}

/// Moves a run of units of this `size` towards its end `by` so many, and repeats the unit at the edge that it leaves.
#[inline]
fn shift(run: &mut [u8], size: usize, by: isize) {
    let (len, gap) = (run.len(), by.unsigned_abs() * size);
    let (edge, emptied) = if by > 0 {
        run.copy_within(..len - gap, gap);
        (0, 0..gap)
    } else {
        run.copy_within(gap.., 0);
        (len - size, len - gap..len)
    };
    match size {
        1 => {
            let pixel = run[edge];
            run[emptied].fill(pixel);
        }
        _ => emptied.step_by(size).for_each(|at| run.copy_within(edge..edge + size, at)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_crop_of_the_padded_image_comes_up_and_nothing_else() {
        let (rng, [height, width]) = (&mut Rng::new(0), [5_isize, 42]);
        for bytes in [1, 4] {
            let crop = |[down, across]: [isize; 2]| -> Vec<u8> {
                let each = (0..2 * height * width).map(|at| {
                    let (y, x) = (
                        (at / width % height + down).clamp(0, height - 1),
                        (at % width + across).clamp(0, width - 1),
                    );
                    at / (height * width) * 7 + y * width + x
                });
                each.flat_map(|pixel| (0..bytes).map(move |byte| pixel as u8 ^ byte as u8))
                    .collect()
            };
            let mut unseen: Vec<_> =
                (-1..=1).flat_map(|y| (-2..=2).map(move |x| [y, x])).map(crop).collect();
            let all = unseen.clone();
            for _ in 0..200 {
                let mut image = crop([0, 0]);
                shift_at_random(&mut image, [5, 42], bytes, rng);
                assert!(all.contains(&image));
                unseen.retain(|own| *own != image);
            }
            assert!(unseen.is_empty());
        }
    }
}
