//! Numbers and users' text, as they are shown.

/// Without the characters that XML forbids, that a terminal obeys, or that turn the text around.
pub(crate) fn clean(text: &str) -> String {
    let is_odd = |c: char| {
        c.is_control()
            || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
    };
    text.replace(is_odd, "\u{fffd}")
}

/// At most `most` characters, of which the last says that there were more.
pub(crate) fn shortened(text: &str, most: usize) -> String {
    match text.chars().count() > most {
        true => text.chars().take(most - 1).chain(['…']).collect(),
        false => text.into(),
    }
}

/// With about four digits.
pub fn number(x: f64) -> String {
    match x.abs() {
        0.0 => "0".into(),
        1e7.. => format!("{x:.2e}"),
        1000.0.. => format!("{x:.0}"),
        100.0.. => format!("{x:.1}"),
        1.0.. => format!("{x:.2}"),
        0.001.. => format!("{x:.4}"),
        _ => format!("{x:.2e}"),
    }
}

/// A place on an axis whose marks are `step` apart and reach `largest`, such as `0.25`, `50k` or `2e-5`.
pub(crate) fn mark(x: f64, step: f64, largest: f64) -> String {
    let (power, unit) = match largest {
        _ if x == 0.0 => return "0".into(),
        1e9.. | ..0.001 => (largest.log10().floor(), format!("e{}", largest.log10().floor())),
        1e6.. => (6.0, "M".into()),
        1e4.. => (3.0, "k".into()),
        _ => (0.0, String::new()),
    };
    let decimals = (power - (step.log10() + 1e-9).floor()).max(0.0) as usize;
    format!("{:.decimals$}{unit}", x / 10_f64.powf(power))
}

/// Such as `1 run` or `5 runs`.
pub(crate) fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn marks_are_short_and_tell_neighbours_apart() {
        for (x, step, largest, expected) in [
            (0.30000000000000004, 0.1, 0.5, "0.3"),
            (50_000.0, 25_000.0, 1e5, "50k"),
            (1.5e6, 5e5, 2e6, "1.5M"),
            (-4e-5, 2e-5, 6e-5, "-4e-5"),
            (499.98, 0.02, 500.0, "499.98"),
        ] {
            assert_eq!(mark(x, step, largest), expected);
        }
    }
}
