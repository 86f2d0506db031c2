//! Dropout's masks. Each entry is a hash of its place and a seed, so a device gets the same ones.

use super::vectorized;

/// Fills `mask` with 0 with this `probability`, and otherwise with the factor that keeps the mean.
pub(crate) fn draw(mask: &mut [f32], probability: f32, seed: u64) {
    let threshold = (f64::from(probability) * f64::from(u32::MAX)) as u32;
    let (factor, keys) = ((1.0 - probability).recip(), [seed as u32, (seed >> 32) as u32]);
    vectorized!(for (place, out) in mask.iter_mut().enumerate() {
        let hash = mix(mix(place as u32 ^ keys[0]).wrapping_add(keys[1]));
        *out = if hash < threshold { 0.0 } else { factor };
    });
}

/// MurmurHash3's last step, after which each bit depends on all the others.
#[inline(always)]
fn mix(x: u32) -> u32 {
    let x = (x ^ x >> 16).wrapping_mul(0x85EB_CA6B);
    let x = (x ^ x >> 13).wrapping_mul(0xC2B2_AE35);
    x ^ x >> 16
}

/// `y = x mask`
pub(crate) fn apply(y: &mut [f32], x: &[f32], mask: &[f32]) {
    vectorized!(for (y, (x, factor)) in y.iter_mut().zip(x.iter().zip(mask)) {
        *y = x * factor;
    });
}
