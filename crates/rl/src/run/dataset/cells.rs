//! Numbers, flags, episodes and times, as people write them in a table.

use std::collections::HashMap;

use super::role::Role;

const TRUE: [&str; 9] = ["true", "t", "yes", "y", "on", "wahr", "ja", "vrai", "oui"];
const FALSE: [&str; 9] = ["false", "f", "no", "n", "off", "falsch", "nein", "faux", "non"];
const MISSING: [&str; 9] = ["", "nan", "na", "n/a", "#n/a", "null", "none", "<na>", "nat"];

/// What the cells of one table have shown so far.
#[derive(Default)]
pub(super) struct Cells {
    episodes: Numbering,
    days: Numbering,
    /// The row of the first number with a decimal point.
    pub(super) first_point: Option<usize>,
    /// The row, the column and the text of the first number with a comma.
    first_comma: Option<(usize, usize, String)>,
    /// Whether any comma can only be a decimal mark.
    has_decimal_comma: bool,
}

impl Cells {
    /// The number that a cell stands for, and whether it is written as a whole one. A gap is NaN.
    pub(super) fn parse(
        &mut self,
        text: &str,
        role: Role,
        place: [usize; 2],
    ) -> Option<(f64, bool)> {
        let text = text.trim();
        let is_among = |words: &[&str]| words.iter().any(|word| word.eq_ignore_ascii_case(text));
        match (role, text.parse::<f64>()) {
            (Role::Time, _) => Some((self.time(text), false)),
            (Role::Episode, _) if !is_among(&MISSING) => Some((self.episodes.of(text), true)),
            (_, Ok(number)) => {
                self.note_point(text, place[0]);
                Some((number, !text.contains(['.', 'e', 'E'])))
            }
            _ if is_among(&MISSING) => Some((f64::NAN, true)),
            _ if is_among(&TRUE) => Some((1.0, true)),
            _ if is_among(&FALSE) => Some((0.0, true)),
            _ => self.with_comma(text, place),
        }
    }

    /// A number, or a date and a time of day in seconds. Unless a date begins with its year, the day and the
    /// month cannot be told apart, so each new date counts as the day after.
    fn time(&mut self, text: &str) -> f64 {
        let numbers = |text: &str| -> Vec<f64> {
            let words = text.split(|c: char| !c.is_ascii_digit());
            words.filter_map(|word| word.parse().ok()).collect()
        };
        if let Ok(number) = text.replace(',', ".").parse() {
            return number;
        } else if !text.contains(|c: char| c.is_ascii_digit()) {
            return f64::NAN;
        }
        let date =
            text.split_once(':').map_or(text, |(own, _)| own.trim_end_matches(char::is_numeric));
        let clock = text[date.len()..].to_lowercase();
        let day = match numbers(date)[..] {
            [year, month, day] if year > 999.0 => {
                // Counted from March, a year has its leap day last.
                let (year, month) = (year - f64::from(month < 3.0), (month + 9.0) % 12.0);
                let leaps = (year / 4.0).floor() - (year / 100.0).floor() + (year / 400.0).floor();
                365.0 * year + leaps + (30.6 * month + 0.45).floor() + day
            }
            _ => self.days.of(date),
        };
        let digits = clock.split(|c: char| !c.is_ascii_digit() && !":.,".contains(c)).next();
        let mut parts = digits.unwrap_or_default().split(':');
        let [mut hours, minutes, seconds] = [(); 3].map(|()| {
            parts.next().and_then(|own| own.replace(',', ".").parse().ok()).unwrap_or(0.0)
        });
        let has = |word| clock.split(|c: char| !c.is_alphabetic()).any(|own| own == word);
        if has("am") || has("pm") {
            hours = hours % 12.0 + 12.0 * f64::from(has("pm"));
        }
        ((day * 24.0 + hours) * 60.0 + minutes) * 60.0 + seconds
    }

    fn note_point(&mut self, text: &str, row: usize) {
        self.first_point = self.first_point.or(text.contains('.').then_some(row));
    }

    fn with_comma(&mut self, text: &str, [row, column]: [usize; 2]) -> Option<(f64, bool)> {
        let text = text.replace('\u{2212}', "-");
        let number = text.replace(',', ".").parse().ok()?;
        let Some((whole, fraction)) = text.trim_start_matches(['-', '+']).split_once(',') else {
            self.note_point(&text, row);
            return Some((number, !text.contains('.')));
        };
        self.has_decimal_comma |=
            fraction.len() != 3 || !(1..=3).contains(&whole.len()) || whole.starts_with('0');
        self.first_comma.get_or_insert((row, column, text));
        Some((number, false))
    }

    /// The first cell whose comma may set off thousands, if the table leaves that open.
    pub(super) fn doubtful(&self) -> Option<&(usize, usize, String)> {
        self.first_comma.as_ref().filter(|_| self.first_point.is_some() || !self.has_decimal_comma)
    }
}

/// Counts names in the order that they first come in.
#[derive(Default)]
struct Numbering(HashMap<String, f64>);

impl Numbering {
    fn of(&mut self, name: &str) -> f64 {
        let (next, known) = (self.0.len() as f64, self.0.get(name).copied());
        known.unwrap_or_else(|| *self.0.entry(name.to_owned()).or_insert(next))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_lie_as_far_apart_as_the_calendar_says() {
        let mut cells = Cells::default();
        for (before, after, seconds) in [
            ("2024-02-28 23:59", "2024-03-01T00:00:01.5+01:00", 86_461.5),
            ("2023-12-31", "2024/1/1", 86_400.0),
            ("1970-01-01", "2026-08-31 12:00:00", 1_788_177_600.0),
            ("3/1/24 11:59 AM", "3/1/24 12:00 PM", 60.0),
            ("01-Mar-24 23:45", "02-Mar-24 00:00", 900.0),
            ("0,5", "2", 1.5),
        ] {
            assert_eq!(-cells.time(before) + cells.time(after), seconds, "{after}");
        }
    }
}
