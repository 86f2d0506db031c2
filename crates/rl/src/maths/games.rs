//! Who has won a game, and Elo's ratings.

/// 1 if this `player` has the highest of the `returns` alone, 0 if it shares that, and otherwise -1.
pub(crate) fn result(returns: &[f64], player: usize) -> i8 {
    let others = returns.iter().enumerate().filter(|&(other, _)| other != player);
    let best = others.map(|(_, &own)| own).fold(f64::NEG_INFINITY, f64::max);
    i8::from(returns[player] > best) - i8::from(returns[player] < best)
}

/// A `rating` after a `result` against an `opponent`'s. 400 points stand for odds of ten to one, and a game moves
/// it by `k` at most.
pub(crate) fn rated(rating: f64, opponent: f64, result: i8, k: f64) -> f64 {
    let expected = 1.0 / (1.0 + 10_f64.powf((opponent - rating) / 400.0));
    rating + k * ((f64::from(result) + 1.0) / 2.0 - expected)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_highest_return_wins() {
        assert_eq!([0, 1, 2].map(|player| result(&[1.0, 3.0, -2.0], player)), [-1, 1, -1]);
        assert_eq!([0, 1, 2].map(|player| result(&[3.0, 3.0, 0.0], player)), [0, 0, -1]);
    }

    #[test]
    fn a_lead_of_400_expects_ten_points_of_eleven() {
        let after = [1, 0, -1].map(|result| rated(500.0, 100.0, result, 22.0));
        assert!(
            after.iter().zip([502.0, 491.0, 480.0]).all(|(a, b)| (a - b).abs() < 1e-9),
            "{after:?}"
        );
    }
}
