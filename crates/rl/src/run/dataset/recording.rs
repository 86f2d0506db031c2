//! The episodes of an evaluation, kept to be written as a data set.

use std::io::{self, Write};
use std::ops::Range;
use std::path::Path;

use kestrel_env::{DType, Key, Kind, Layout, Leaf, Space, Spaces, Step, append};
use npyz::{AutoSerialize, WriteOptions, WriterBuilder};
use serde::{Deserialize, Serialize};
use zip::ZipWriter;
use zip::write::{SimpleFileOptions, StreamWriter};

use super::npz::SPACES;
use crate::whole_file::write_whole;
use crate::{Result, error::invalid};

/// Whole episodes, in the environment's units.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Recording {
    /// As JSON.
    spaces: String,
    episodes: Vec<Episode>,
}

/// It has one more row of `values`, `pixels` and `masks` than of the others.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Episode {
    values: Vec<f64>,
    pixels: Vec<u8>,
    masks: Vec<bool>,
    actions: Vec<f64>,
    rewards: Vec<f64>,
    costs: Vec<Option<f64>>,
    terminated: bool,
}

impl Recording {
    /// Refuses a place that a recording cannot take, before any episode is run.
    pub fn check_path(path: &Path) -> Result<()> {
        if !path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("npz")) {
            return Err(invalid!(
                "{} is no place for a recording; give FILE.npz or minari:ID",
                path.display()
            ));
        } else if path.symlink_metadata().is_ok() {
            return Err(invalid!(
                "{} exists, and may be a log; record to another file, or delete it",
                path.display()
            ));
        }
        Ok(())
    }

    pub(crate) fn new(layout: &Layout) -> Result<Self> {
        if layout.spaces().is_team() {
            return Err(invalid!(
                "a recording holds one agent's steps, and this is a team; leave record out"
            ));
        }
        Ok(Self { spaces: serde_json::json!(layout.spaces()).to_string(), episodes: Vec::new() })
    }

    /// Adds a `row` of a step with its `action` to an `episode`. `shifts` are [`Layout::shifts`].
    pub(crate) fn add(
        &mut self,
        episode: usize,
        step: &Step,
        row: usize,
        action: &[f64],
        shifts: &[f64],
    ) {
        self.episodes.resize_with(self.episodes.len().max(episode + 1), Episode::default);
        let own = &mut self.episodes[episode];
        for obs in [&step.obs, &step.next_obs].into_iter().skip((!own.rewards.is_empty()).into()) {
            let (vector, pixels, mask) = obs.row(row);
            own.values.extend(vector.iter().zip(shifts).map(|(x, shift)| x + shift));
            own.pixels.extend(pixels);
            own.masks.extend(mask);
        }
        own.actions.extend(action);
        own.rewards.push(step.reward[row]);
        own.costs.push(step.cost[row]);
        own.terminated = step.terminated[row];
    }

    pub(crate) fn append(&mut self, later: Self) {
        self.episodes.extend(later.episodes);
    }

    /// Writes an `.npz` file that [`crate::Dataset`] reads.
    pub fn save(&self, path: &Path) -> Result<()> {
        write_whole(path, |file| {
            let spaces: Spaces = serde_json::from_str(&self.spaces)?;
            let mut out = Arrays { zip: ZipWriter::new_stream(file), episodes: &self.episodes };
            out.observations(&spaces.observation)?;
            let mut end = 0;
            for (name, leaf) in named_leaves("actions".into(), &spaces.action) {
                out.leaf(&name, leaf, &append(&mut end, leaf.size()), None, |own| &own.actions)?;
            }
            out.outcomes()?;
            out.zip.start_file(SPACES, SimpleFileOptions::default())?;
            out.zip.write_all(self.spaces.as_bytes())?;
            Ok(out.zip.finish().map(drop)?)
        })
    }
}

fn named_leaves(name: String, space: &Space) -> Vec<(String, &Leaf)> {
    let within = |key: String, part| named_leaves(format!("{name}.{key}"), part);
    let text = |key: &Key| if let Key::Text(text) = key { text.clone() } else { key.to_string() };
    match space {
        Space::Leaf(leaf) => vec![(name, leaf)],
        Space::Dict(parts) => {
            parts.iter().flat_map(|(key, part)| within(text(key), part)).collect()
        }
        Space::Tuple(parts) => {
            (0..).zip(parts).flat_map(|(i, part)| within(format!("{i}"), part)).collect()
        }
    }
}

struct Arrays<'a> {
    zip: ZipWriter<StreamWriter<&'a mut dyn Write>>,
    episodes: &'a [Episode],
}

/// Some `columns` of a row for each step. Of observations, those of one `side`: 0 before the step, and 1 after it.
fn rows<'a, T: Copy + 'a>(
    episodes: &'a [Episode],
    columns: &'a Range<usize>,
    side: Option<usize>,
    matrix: fn(&Episode) -> &Vec<T>,
) -> impl Iterator<Item = T> {
    episodes.iter().flat_map(move |own| {
        let (all, steps) = (matrix(own), own.rewards.len());
        let rows = all.chunks((all.len() / (steps + usize::from(side.is_some()))).max(1));
        rows.skip(side.unwrap_or(0))
            .take(steps)
            .flat_map(|row| row[columns.clone()].iter().copied())
    })
}

impl Arrays<'_> {
    fn array<T: AutoSerialize>(
        &mut self,
        name: &str,
        shape: &[usize],
        values: impl Iterator<Item = T>,
    ) -> io::Result<()> {
        let steps = self.episodes.iter().map(|own| own.rewards.len()).sum();
        let shape: Vec<_> = [steps].iter().chain(shape).map(|&side| side as u64).collect();
        self.zip
            .start_file(format!("{name}.npy"), SimpleFileOptions::default().large_file(true))?;
        let mut file = io::BufWriter::new(&mut self.zip);
        let mut array =
            WriteOptions::new().default_dtype().shape(&shape).writer(&mut file).begin_nd()?;
        array.extend(values).and_then(|()| array.finish()).and_then(|()| file.flush())
    }

    fn leaf(
        &mut self,
        name: &str,
        leaf: &Leaf,
        columns: &Range<usize>,
        side: Option<usize>,
        matrix: fn(&Episode) -> &Vec<f64>,
    ) -> io::Result<()> {
        let values = rows(self.episodes, columns, side, matrix);
        let is_f32 = leaf.dtype() == DType::Float32
            && rows(self.episodes, columns, side, matrix).all(|x| f64::from(x as f32) == x);
        match leaf.kind() {
            Kind::Box if is_f32 => self.array(name, leaf.shape(), values.map(|x| x as f32)),
            Kind::Box => self.array(name, leaf.shape(), values),
            _ => self.array(name, leaf.shape(), values.map(|x| x as i64)),
        }
    }

    fn observations(&mut self, space: &Space) -> io::Result<()> {
        let episodes = self.episodes;
        for (side, prefix) in ["", "next_"].into_iter().enumerate() {
            let (mut values, mut pixels) = (0, 0);
            for (name, leaf) in named_leaves(format!("{prefix}obs"), space) {
                let columns =
                    append(if leaf.is_image() { &mut pixels } else { &mut values }, leaf.size());
                match leaf.is_image() {
                    true => self.array(
                        &name,
                        leaf.shape(),
                        rows(episodes, &columns, Some(side), |own| &own.pixels),
                    ),
                    false => self.leaf(&name, leaf, &columns, Some(side), |own| &own.values),
                }?;
            }
            if let Some(masked) = episodes.iter().find(|own| own.masks.contains(&false)) {
                let all = 0..masked.masks.len() / (masked.rewards.len() + 1);
                let masks = rows(episodes, &all, Some(side), |own| &own.masks);
                self.array(&format!("{prefix}action_masks"), &[all.len()], masks)?;
            }
        }
        Ok(())
    }

    fn outcomes(&mut self) -> io::Result<()> {
        let episodes = self.episodes;
        self.array("rewards", &[], rows(episodes, &(0..1), None, |own| &own.rewards))?;
        let costs = || episodes.iter().flat_map(|own| &own.costs);
        if costs().any(Option::is_some) {
            self.array("costs", &[], costs().map(|cost| cost.unwrap_or(0.0)))?;
        }
        let steps = || {
            let each = episodes.iter().enumerate();
            each.flat_map(|(i, own)| {
                (0..own.rewards.len()).rev().map(move |left| (i, left == 0, own.terminated))
            })
        };
        self.array(
            "terminated",
            &[],
            steps().map(|(_, is_last, terminated)| is_last && terminated),
        )?;
        self.array(
            "truncated",
            &[],
            steps().map(|(_, is_last, terminated)| is_last && !terminated),
        )?;
        self.array("episode", &[], steps().map(|(i, ..)| i as i64))
    }
}
