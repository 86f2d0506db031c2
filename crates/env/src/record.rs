//! The step record: all that one step of a batch of environments brought.

use serde::{Deserialize, Serialize};

use crate::{Layout, ObsShape, Observation, Outcome, Result, invalid};

/// Rows of encoded observations, stored by part.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Observations {
    shape: ObsShape,
    rows: usize,
    /// Quantities, switches and one-hot choices.
    pub vector: Vec<f32>,
    /// The bytes of the images.
    pub pixels: Vec<u8>,
    /// Which actions are allowed.
    pub mask: Vec<bool>,
}

impl Observations {
    /// Rows of zeros that allow every action.
    pub fn new(shape: ObsShape, rows: usize) -> Self {
        let mut observations = Self { shape, ..Self::default() };
        observations.resize(rows);
        observations
    }

    /// The widths of a row.
    #[inline]
    pub fn shape(&self) -> ObsShape {
        self.shape
    }

    /// The number of rows.
    #[inline]
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// Adds or drops rows at the end.
    #[inline(always)]
    pub fn resize(&mut self, rows: usize) {
        self.rows = rows;
        self.vector.resize(rows * self.shape.vector, 0.0);
        self.pixels.resize(rows * self.shape.pixels, 0);
        self.mask.resize(rows * self.shape.mask, true);
    }

    /// Sets aside address space for `rows` more rows. Memory is used only as they are filled.
    pub fn reserve(&mut self, rows: usize) {
        self.vector.reserve_exact(rows * self.shape.vector);
        self.pixels.reserve_exact(rows * self.shape.pixels);
        self.mask.reserve_exact(rows * self.shape.mask);
    }

    /// Whether one more row would outgrow what is reserved.
    #[inline]
    pub fn is_full(&self) -> bool {
        self.vector.capacity() < self.vector.len() + self.shape.vector
            || self.pixels.capacity() < self.pixels.len() + self.shape.pixels
    }

    /// The vector, pixels and mask of a row.
    #[inline(always)]
    pub fn row(&self, row: usize) -> (&[f32], &[u8], &[bool]) {
        let ObsShape { vector, pixels, mask } = self.shape;
        (
            &self.vector[row * vector..][..vector],
            &self.pixels[row * pixels..][..pixels],
            &self.mask[row * mask..][..mask],
        )
    }

    /// The vector, pixels and mask of a row.
    #[inline(always)]
    pub fn row_mut(&mut self, row: usize) -> (&mut [f32], &mut [u8], &mut [bool]) {
        let ObsShape { vector, pixels, mask } = self.shape;
        (
            &mut self.vector[row * vector..][..vector],
            &mut self.pixels[row * pixels..][..pixels],
            &mut self.mask[row * mask..][..mask],
        )
    }

    /// Sets a row to a row of `from`.
    #[inline(always)]
    pub fn copy_row(&mut self, row: usize, from: &Self, from_row: usize) {
        let (to, from) = (self.row_mut(row), from.row(from_row));
        to.0.copy_from_slice(from.0);
        to.1.copy_from_slice(from.1);
        to.2.copy_from_slice(from.2);
    }

    /// Becomes a copy of `from`, without allocating once it is as large.
    #[inline]
    pub fn copy_from(&mut self, from: &Self) {
        (self.shape, self.rows) = (from.shape, from.rows);
        self.vector.clone_from(&from.vector);
        self.pixels.clone_from(&from.pixels);
        self.mask.clone_from(&from.mask);
    }
}

/// One step of a batch of environments, with a row for each.
///
/// The caller sets `action` and calls [`Step::begin`]. The environments then call [`Step::finish`]
/// for each transition and [`Step::start`] for each new episode.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Step {
    /// What was acted on.
    pub obs: Observations,
    /// Whether `obs` opens an episode.
    pub first: Vec<bool>,
    /// The agent's actions.
    pub action: Vec<f32>,
    /// Whether the row is a transition. It is not if the environment spent the step on a reset.
    pub alive: Vec<bool>,
    /// The raw reward.
    pub reward: Vec<f64>,
    /// The cost, if the environment gave one.
    pub cost: Vec<Option<f64>>,
    /// The episode is over, and nothing more can be earned. This wins over `truncated`.
    pub terminated: Vec<bool>,
    /// The episode was cut short.
    pub truncated: Vec<bool>,
    /// The true successor of `obs`, also when the episode ended.
    pub next_obs: Observations,
    /// The keys asked of each environment's `info`.
    pub info_keys: Vec<String>,
    /// Their values, where given: a row for each environment.
    pub info: Vec<Option<f64>>,
    /// What to act on next: `next_obs`, or the start of a new episode.
    pub upcoming: Observations,
    /// Whether `upcoming` opens an episode.
    pub upcoming_first: Vec<bool>,
    /// Whether the caller goes on after an episode ends. If not, a new one need not start.
    pub restarts: bool,
    /// `upcoming` in the environment's own units. Empty, unless the caller adds a row for each.
    #[serde(skip)]
    pub raw: Vec<Observation>,
}

impl Step {
    /// A record for `rows` environments, none of which has started.
    pub fn new(layout: &Layout, rows: usize, info_keys: &[String]) -> Self {
        let obs = Observations::new(layout.shape(), rows);
        Self {
            first: vec![true; rows],
            action: vec![0.0; rows * layout.action().size()],
            alive: vec![false; rows],
            reward: vec![0.0; rows],
            cost: vec![None; rows],
            terminated: vec![false; rows],
            truncated: vec![false; rows],
            info_keys: info_keys.to_vec(),
            info: vec![None; rows * info_keys.len()],
            upcoming_first: vec![true; rows],
            restarts: true,
            raw: Vec::new(),
            upcoming: obs.clone(),
            next_obs: obs.clone(),
            obs,
        }
    }

    /// The number of environments.
    #[inline]
    pub fn rows(&self) -> usize {
        self.alive.len()
    }

    /// The rows that are transitions.
    #[inline]
    pub fn transitions(&self) -> impl Iterator<Item = usize> {
        (0..self.rows()).filter(|&row| self.alive[row])
    }

    /// Whether a row's episode ended, either way.
    #[inline]
    pub fn ended(&self, row: usize) -> bool {
        self.terminated[row] || self.truncated[row]
    }

    /// The agent's action in a row.
    #[inline]
    pub fn action_of(&self, row: usize) -> &[f32] {
        let size = self.action.len() / self.rows();
        &self.action[row * size..][..size]
    }

    /// The `info` values of a row, in the order of `info_keys`.
    pub fn info_mut(&mut self, row: usize) -> (&[String], &mut [Option<f64>]) {
        let keys = self.info_keys.len();
        (&self.info_keys, &mut self.info[row * keys..][..keys])
    }

    /// Moves on to the next step: what was upcoming is now acted on.
    pub fn begin(&mut self) {
        self.obs.copy_from(&self.upcoming);
        self.first.copy_from_slice(&self.upcoming_first);
        self.alive.fill(false);
    }

    /// Records that a row's episode starts at `obs`.
    pub fn start(&mut self, layout: &Layout, row: usize, obs: &Observation) -> Result<()> {
        self.upcoming_first[row] = true;
        self.keep_raw(row, obs);
        layout.encode(obs, false, &mut self.upcoming, row)
    }

    /// Records a row's transition to `next_obs`.
    pub fn finish(
        &mut self,
        layout: &Layout,
        row: usize,
        next_obs: &Observation,
        outcome: Outcome,
    ) -> Result<()> {
        for (name, value) in [("reward", outcome.reward), ("cost", outcome.cost.unwrap_or(0.0))] {
            if !(value as f32).is_finite() {
                return Err(invalid!("the {name} is {value:e}; it must be a finite 32-bit number"));
            }
        }
        layout.encode(next_obs, outcome.ended(), &mut self.next_obs, row)?;
        self.upcoming.copy_row(row, &self.next_obs, row);
        self.upcoming_first[row] = outcome.ended();
        self.alive[row] = true;
        self.reward[row] = outcome.reward;
        self.cost[row] = outcome.cost;
        self.terminated[row] = outcome.terminated;
        self.truncated[row] = outcome.truncated;
        self.keep_raw(row, next_obs);
        Ok(())
    }

    #[inline]
    fn keep_raw(&mut self, row: usize, obs: &Observation) {
        if let Some(raw) = self.raw.get_mut(row) {
            raw.clone_from(obs);
        }
    }
}
