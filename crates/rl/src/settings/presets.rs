//! Named sets of values that lie over an algorithm's defaults. They are in the crate's folder `presets`.

use super::atari::is_atari;
use super::names::{nearest, same_name};
use super::{Settings, coerce};
use crate::{Result, error::invalid};

/// What lies under every algorithm's own.
const SHARED_PRESETS: &str = include_str!("../../presets/shared.toml");
/// The table of presets with what `reference` adds on an Atari game. It is no preset by itself.
const REFERENCE_ON_ATARI: &str = "reference on atari";

/// By algorithm, the presets that have changed or gone since format 1.
const FORMAT_1_PRESETS: &str = include_str!("../../presets/format-1.toml");
/// Ends their names.
const OF_FORMAT_1: &str = "@1";

/// Which preset to lay over the defaults.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Preset<'a> {
    /// The one tuned for this environment, if there is one.
    For(&'a str),
    /// The one of this name: `reference`, an environment's, or `none`.
    Named(&'a str),
}

impl Settings {
    /// The name of the preset that was applied.
    pub fn preset(&self) -> Option<&str> {
        self.preset.as_deref()
    }

    /// Lays a preset over the settings so far.
    pub fn apply(&mut self, preset: Preset) -> Result<&mut Self> {
        match preset {
            _ if self.task.is_none() && !self.is_run_alone => {}
            Preset::Named(name) if !same_name(name, "none") => {
                return Err(invalid!("auto takes no preset; leave it out, or name an algorithm"));
            }
            _ => return Ok(self),
        }
        let presets = self.presets()?;
        let (Preset::For(wanted) | Preset::Named(wanted)) = preset;
        let wanted = wanted.strip_prefix("gym:").unwrap_or(wanted);
        let wanted = if is_atari(wanted) { "atari" } else { wanted };
        match (presets.iter().find(|(name, _)| same_name(name, wanted)), preset) {
            (Some((name, toml::Value::Table(table))), _) => {
                for (key, value) in table {
                    let (key, value) = self.checked(key, &coerce::to_json(value))?;
                    self.base[&key] = value.clone();
                    self.values[&key] = value;
                }
                self.preset = Some(name.clone());
            }
            (_, Preset::For(_)) => {}
            _ if same_name(wanted, "none") => {}
            (_, Preset::Named(_)) => {
                let names = self.preset_names()?;
                let names = names.iter().map(String::as_str).chain(["none"]);
                let (algorithm, advice) = (self.algorithm(), nearest(wanted, names));
                return Err(invalid!("{algorithm} has no preset {wanted:?}; {advice}"));
            }
        }
        Ok(self)
    }

    /// Under the preset `reference`, takes its paper's conventions for Atari where nothing else is chosen.
    pub(crate) fn follow_atari_reference(&mut self) -> Result<()> {
        if self.preset() != Some("reference") {
            return Ok(());
        }
        if let Some(toml::Value::Table(table)) = self.preset_tables()?.remove(REFERENCE_ON_ATARI) {
            for (key, value) in &table {
                if !self.is_chosen(key) {
                    self.inherit(key, &coerce::to_json(value))?;
                }
            }
        }
        Ok(())
    }

    /// The names of the algorithm's presets.
    #[doc(hidden)]
    pub fn preset_names(&self) -> Result<Vec<String>> {
        let names = self.presets()?.into_iter().map(|(name, _)| name);
        Ok(names.filter(|name| !name.ends_with(OF_FORMAT_1)).collect())
    }

    /// Today's name for the preset that a plan or a study of format 1 names.
    #[doc(hidden)]
    pub fn preset_of_format_1(&self, name: &str) -> Result<String> {
        let earlier = format!("{name}{OF_FORMAT_1}");
        Ok(if self.presets()?.contains_key(&earlier) { earlier } else { name.into() })
    }

    fn presets(&self) -> Result<toml::Table> {
        let mut presets = self.preset_tables()?;
        presets.retain(|name, _| name != REFERENCE_ON_ATARI);
        Ok(presets)
    }

    fn preset_tables(&self) -> Result<toml::Table> {
        let parse = |text: &str| -> Result<toml::Table> {
            text.parse().map_err(|error| invalid!("{}'s presets: {error}", self.algorithm()))
        };
        let mut all = match parse(FORMAT_1_PRESETS)?.remove(self.algorithm()) {
            Some(toml::Value::Table(earlier)) => earlier,
            _ => toml::Table::new(),
        };
        for layer in [SHARED_PRESETS].iter().chain(self.entry.presets) {
            for (name, preset) in parse(layer)? {
                match (all.get_mut(&name), preset) {
                    (Some(toml::Value::Table(under)), toml::Value::Table(over)) => {
                        under.extend(over)
                    }
                    (_, preset) => _ = all.insert(name, preset),
                }
            }
        }
        Ok(all)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_preset_of_format_1_gives_its_own_values_and_none_of_todays() {
        for (algorithm, presets) in FORMAT_1_PRESETS.parse::<toml::Table>().unwrap() {
            for (earlier, values) in presets.as_table().unwrap() {
                let [mut named, mut spelled] = [(); 2].map(|()| Settings::new(&algorithm).unwrap());
                let name = named.preset_of_format_1(earlier.trim_end_matches(OF_FORMAT_1)).unwrap();
                named.apply(Preset::Named(&name)).unwrap();
                for (key, value) in values.as_table().unwrap() {
                    let (key, value) = spelled.checked(key, &coerce::to_json(value)).unwrap();
                    spelled.values[&key] = value;
                }
                assert_eq!(named.values, spelled.values, "{algorithm} {earlier}");
            }
        }
    }
}
