//! The categorical projection (Bellemare et al., 2017).

/// Evenly spaced atoms.
#[derive(Clone, Copy)]
pub(crate) struct Support {
    pub(crate) min: f32,
    pub(crate) max: f32,
}

impl Support {
    /// Moves each atom z of `probs` to `reward + discount z`, and shares its mass between the two
    /// atoms of `out` around it. Returns the mass that lay beyond the ends, and went to them.
    pub(crate) fn project(self, probs: &[f32], reward: f32, discount: f32, out: &mut [f32]) -> f32 {
        let last = (probs.len() - 1) as f32;
        // In atoms from the lowest, z_j lands at start + discount j.
        let start = (reward + (discount - 1.0) * self.min) * last / (self.max - self.min);
        let mut beyond = 0.0;
        out.fill(0.0);
        for (j, &p) in (0_i32..).zip(probs) {
            let free = start + discount * j as f32;
            let place = free.clamp(0.0, last);
            let below = (place as i32).min(last as i32 - 1);
            let share = place - below as f32;
            out[below as usize] += p * (1.0 - share);
            out[below as usize + 1] += p * share;
            beyond += if (free - place).abs() > 1e-3 { p } else { 0.0 };
        }
        beyond
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn projected(reward: f32, discount: f32) -> ([f32; 3], f32) {
        let mut out = [f32::NAN; 3];
        let beyond =
            Support { min: -1.0, max: 1.0 }.project(&[0.2, 0.5, 0.3], reward, discount, &mut out);
        (out.map(|m| (m * 1e4).round() / 1e4), beyond)
    }

    #[test]
    fn mass_is_shared_between_neighbours_and_none_is_lost() {
        assert_eq!(projected(0.5, 0.5), ([0.0, 0.45, 0.55], 0.0));
        assert_eq!(projected(0.0, 1.0), ([0.2, 0.5, 0.3], 0.0), "each lands on an atom");
        assert_eq!(projected(1.0, 0.0), ([0.0, 0.0, 1.0], 0.0), "all land on the last");
        assert_eq!(projected(-1.0, 1.0), ([0.7, 0.3, 0.0], 0.2));
    }
}
