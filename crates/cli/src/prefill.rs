//! `--prefill`: logged transitions from a NumPy `.npz` file, with a row for each.
//!
//! The parts of a nested space are arrays of their own, such as `obs.stock` and `next_obs.stock`.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::Path;

use kestrel_rl::{Agent, Error, Key, Leaf, Observation, Outcome, Result, Space, Transition};
use npyz::{DType, NpyFile, Order, TypeChar};
use zip::ZipArchive;

/// Adds the transitions of a file to the replay of `agent`.
pub fn add(path: &Path, agent: &mut Agent) -> Result<()> {
    let spaces = agent.policy().spaces().clone();
    if spaces.is_team() {
        return Err(Error::Invalid(
            "--prefill reads the steps of one agent; give a team's to add_transitions in Python"
                .into(),
        ));
    }
    let read = || {
        let zip = ZipArchive::new(BufReader::new(File::open(path)?));
        let zip =
            zip.map_err(|_| io::Error::other("it is no .npz file; write it with numpy.savez"))?;
        let mut file = Arrays { zip, rows: None };
        let rewards = file.array("rewards", Some(1))?;
        let flags = [file.array("terminated", Some(1))?, file.array("truncated", Some(1))?];
        if let Some(flag) = flags.iter().flatten().find(|flag| ![0.0, 1.0].contains(flag)) {
            return Err(io::Error::other(format!(
                "terminated or truncated holds {flag}; use 0 or 1"
            )));
        }
        let costs = file.has("costs").then(|| file.array("costs", Some(1))).transpose()?;
        let outcome = |row: usize| {
            let mut outcome = Outcome::new(rewards[row], flags[0][row] == 1.0);
            outcome.cost = costs.as_ref().map(|costs| costs[row]);
            outcome.truncated(flags[1][row] == 1.0)
        };
        let outcomes: Vec<_> = (0..rewards.len()).map(outcome).collect();
        let obs = file.observations("obs", "action_masks", &spaces.observation)?;
        let next_obs = file.observations("next_obs", "next_action_masks", &spaces.observation)?;
        let mut actions = vec![Vec::new(); rewards.len()];
        file.for_leaves("actions", &spaces.action, &mut |row, _, values| {
            actions[row].extend_from_slice(values);
        })?;
        Ok((obs, actions, outcomes, next_obs))
    };
    let unreadable = |cause: String| Error::unreadable(path, cause);
    let (obs, actions, outcomes, next_obs) =
        read().map_err(|error| unreadable(error.to_string()))?;
    let transition =
        |row: usize| Transition::new(&obs[row], &actions[row], outcomes[row], &next_obs[row]);
    let transitions: Vec<_> = (0..obs.len()).map(transition).collect();
    agent.add_transitions(&transitions).map_err(|error| unreadable(error.to_string()))
}

struct Arrays {
    zip: ZipArchive<BufReader<File>>,
    /// As the first array has them.
    rows: Option<usize>,
}

impl Arrays {
    fn has(&self, name: &str) -> bool {
        self.zip.index_for_name(&format!("{name}.npy")).is_some()
    }

    fn observations(
        &mut self,
        name: &str,
        masks: &str,
        space: &Space,
    ) -> io::Result<Vec<Observation>> {
        let mut all = vec![Observation::default(); self.rows.unwrap_or(0)];
        self.for_leaves(name, space, &mut |row, leaf, values| match leaf.is_image() {
            true => all[row].extend_pixels(values.iter().map(|&x| x as u8)),
            false => all[row].extend(values.iter().copied()),
        })?;
        if self.has(masks) {
            let masks = self.array(masks, None)?;
            let width = (masks.len() / all.len()).max(1);
            for (obs, mask) in all.iter_mut().zip(masks.chunks(width)) {
                obs.set_action_mask(mask.iter().map(|&x| x != 0.0));
            }
        }
        Ok(all)
    }

    /// Calls `each` with every row of each leaf of `space`, leaf after leaf.
    fn for_leaves(
        &mut self,
        name: &str,
        space: &Space,
        each: &mut dyn FnMut(usize, &Leaf, &[f64]),
    ) -> io::Result<()> {
        match space {
            Space::Leaf(leaf) => {
                let values = self.array(name, Some(leaf.size()))?;
                if leaf.is_image() && values.iter().any(|&x| f64::from(x as u8) != x) {
                    return Err(io::Error::other(format!(
                        "{name} is an image; give bytes, 0 to 255"
                    )));
                }
                let rows = values.chunks(leaf.size().max(1)).enumerate();
                rows.for_each(|(row, values)| each(row, leaf, values));
                Ok(())
            }
            Space::Dict(parts) => parts.iter().try_for_each(|(key, part)| match key {
                Key::Text(key) => self.for_leaves(&format!("{name}.{key}"), part, each),
                Key::Number(key) => self.for_leaves(&format!("{name}.{key}"), part, each),
            }),
            Space::Tuple(parts) => (parts.iter().enumerate()).try_for_each(|(index, part)| {
                self.for_leaves(&format!("{name}.{index}"), part, each)
            }),
        }
    }

    /// The values of an array, row after row, if each row has `width` of them.
    fn array(&mut self, name: &str, width: Option<usize>) -> io::Result<Vec<f64>> {
        let Some(index) = self.zip.index_for_name(&format!("{name}.npy")) else {
            let names = self.zip.file_names().map(|name| name.trim_end_matches(".npy"));
            let names = names.collect::<Vec<_>>().join(", ");
            return Err(io::Error::other(format!(
                "it has no array {name}; its arrays are: {names}"
            )));
        };
        let fault = |cause: &dyn std::fmt::Display| io::Error::other(format!("{name}: {cause}"));
        let array =
            NpyFile::new(BufReader::new(self.zip.by_index(index)?)).map_err(|e| fault(&e))?;
        let shape: Vec<_> = array.shape().iter().map(|&side| side as usize).collect();
        let rows = *self.rows.get_or_insert(shape.first().copied().unwrap_or(0));
        let own = shape.iter().skip(1).fold(1_usize, |size, &side| size.saturating_mul(side));
        if rows == 0 {
            return Err(fault(&"it has no rows"));
        } else if shape.first() != Some(&rows) || width.is_some_and(|width| width != own) {
            let width = width.unwrap_or(own);
            return Err(fault(&format!("its shape is {shape:?}; give {rows} rows of {width}")));
        }
        let is_by_columns = array.order() == Order::Fortran;
        let values = numbers(array).map_err(|error| fault(&error))?;
        Ok(if is_by_columns { by_rows(&values, &shape) } else { values })
    }
}

fn numbers(array: NpyFile<impl Read>) -> io::Result<Vec<f64>> {
    macro_rules! by_type {
        ($($kind:ident $size:literal $type:ty: $convert:expr),*) => {
            match array.dtype() {
                $(DType::Plain(plain) if (plain.type_char(), plain.size_field()) == (TypeChar::$kind, $size) => {
                    array.data::<$type>().map_err(io::Error::other)?.map(|x| x.map($convert)).collect()
                })*
                _ => Err(io::Error::other("its type is no float32, float64, integer or bool")),
            }
        };
    }
    by_type!(
        Float 4 f32: f64::from, Float 8 f64: f64::from, Bool 1 bool: f64::from,
        Int 1 i8: f64::from, Int 2 i16: f64::from, Int 4 i32: f64::from, Int 8 i64: |x| x as f64,
        Uint 1 u8: f64::from, Uint 2 u16: f64::from, Uint 4 u32: f64::from, Uint 8 u64: |x| x as f64
    )
}

/// Reorders values whose first index runs fastest, as in arrays that come from pandas.
fn by_rows(values: &[f64], shape: &[usize]) -> Vec<f64> {
    let source = |mut index: usize| {
        shape.iter().rev().fold(0, |source, &side| {
            let own = index % side;
            index /= side;
            source * side + own
        })
    };
    (0..values.len()).map(|index| values[source(index)]).collect()
}
