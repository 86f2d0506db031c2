//! Numbers, flags, episodes and times, as people write them in a table.

use std::collections::HashMap;

use super::columns::Role;

const TRUE: [&str; 9] = ["true", "t", "yes", "y", "on", "wahr", "ja", "vrai", "oui"];
const FALSE: [&str; 9] = ["false", "f", "no", "n", "off", "falsch", "nein", "faux", "non"];
const MISSING: [&str; 8] = ["", "na", "n/a", "#n/a", "null", "none", "<na>", "nat"];

/// What the cells of one table have shown so far.
#[derive(Default)]
pub(super) struct Cells {
    episodes: HashMap<String, f64>,
    has_point: bool,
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
            (Role::Time, _) => Some((time(text), false)),
            (Role::Episode, _) if !text.is_empty() => Some((self.episode(text), true)),
            (_, Ok(number)) => {
                self.has_point |= text.contains('.');
                Some((number, !text.contains(['.', 'e', 'E'])))
            }
            _ if is_among(&MISSING) => Some((f64::NAN, true)),
            _ if is_among(&TRUE) => Some((1.0, true)),
            _ if is_among(&FALSE) => Some((0.0, true)),
            _ => self.with_comma(text, place),
        }
    }

    fn episode(&mut self, name: &str) -> f64 {
        let next = self.episodes.len() as f64;
        let known = self.episodes.get(name).copied();
        known.unwrap_or_else(|| *self.episodes.entry(name.to_owned()).or_insert(next))
    }

    fn with_comma(&mut self, text: &str, [row, column]: [usize; 2]) -> Option<(f64, bool)> {
        let text = text.replace('\u{2212}', "-");
        let number = text.replace(',', ".").parse().ok()?;
        let Some((whole, fraction)) = text.trim_start_matches(['-', '+']).split_once(',') else {
            self.has_point |= text.contains('.');
            return Some((number, !text.contains('.')));
        };
        self.has_decimal_comma |=
            fraction.len() != 3 || !(1..=3).contains(&whole.len()) || whole.starts_with('0');
        self.first_comma.get_or_insert((row, column, text));
        Some((number, false))
    }

    /// The first cell whose comma may set off thousands, if the table leaves that open.
    pub(super) fn doubtful(&self) -> Option<&(usize, usize, String)> {
        self.first_comma.as_ref().filter(|_| self.has_point || !self.has_decimal_comma)
    }
}

/// Something that rises with a number, or with a date that begins with its year. Any other is NaN.
fn time(text: &str) -> f64 {
    let is_date = text.get(4..5).is_some_and(|mark| "-/".contains(mark));
    let digits = || text.chars().filter(char::is_ascii_digit).chain(['0'; 14]).take(14);
    let number = if is_date { digits().collect() } else { text.replace(',', ".") };
    number.parse().unwrap_or(f64::NAN)
}
