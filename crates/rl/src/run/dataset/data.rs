//! A log that has been read, and has yet to meet an agent's spaces.

use std::fs::File;
use std::io::{Read, Seek};
use std::path::Path;

use kestrel_env::Spaces;

use super::columns::{Columns, Roles, listed};
use super::episodes::{Rows, transitions};
use super::role::Role;
use super::table::Table;
use super::{csv, inferred, npz};
use crate::{Error, Result, error::invalid};

/// Logged steps, for [`crate::Envs::with_data`]. It converts into [`crate::Envs`] too, which then has its spaces.
pub struct Dataset {
    pub(super) name: String,
    pub(super) table: Table,
    pub(super) roles: Roles,
    pub(super) transitions: Vec<Rows>,
    /// Those that it was recorded in, if it says.
    spaces: Option<Spaces>,
    action_ranges: Vec<[f64; 2]>,
}

impl Dataset {
    /// Reads NumPy's `.npz` with an array for each column, or a CSV file.
    pub fn open(path: impl AsRef<Path>, columns: &Columns) -> Result<Self> {
        let path = path.as_ref();
        let read = || {
            let (mut file, mut start) = (File::open(path)?, Vec::new());
            (&file).take(4).read_to_end(&mut start)?;
            file.rewind().map(|()| (file, start))
        };
        let (file, start) = read().map_err(|error| Error::unreadable(path, error))?;
        let ending = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        let read = match (&*ending, &start[..]) {
            (
                "xlsx" | "xls" | "ods" | "parquet" | "h5" | "hdf5" | "pkl" | "npy" | "json"
                | "jsonl" | "gz",
                _,
            ) => Err(invalid!(
                "a .{ending} file is not read; save it as .csv or .npz, or in Python give a DataFrame or a dict of arrays"
            )),
            ("npz", _) | (_, b"PK\x03\x04") => npz::read(file, columns),
            _ => csv::read(path, columns).map(|table| (table, None)),
        };
        let name = path.display().to_string();
        let (table, spaces) = read.map_err(|error| Error::unreadable(path, error))?;
        Self::new(&name, table, columns, spaces)
    }

    /// The log in a `table` of the [`Columns::wanted`] fields.
    #[doc(hidden)]
    pub fn new(
        name: &str,
        table: Table,
        columns: &Columns,
        spaces: Option<Spaces>,
    ) -> Result<Self> {
        let names: Vec<_> = table.fields.iter().map(|field| field.name.clone()).collect();
        let read = || {
            let roles = table.check_commas().and_then(|()| columns.roles(&names))?;
            transitions(&table, &roles).map(|transitions| (roles, transitions))
        };
        let (roles, transitions) =
            read().map_err(|error| Error::unreadable(name.as_ref(), error))?;
        Ok(Self { name: name.into(), table, roles, transitions, spaces, action_ranges: Vec::new() })
    }

    /// The same, whose actions count as continuous, from the low to the high end of one range for all, or of one each.
    pub fn with_action_ranges(self, action_ranges: &[[f64; 2]]) -> Self {
        Self { action_ranges: action_ranges.to_vec(), ..self }
    }

    /// The spaces that it was recorded in, or else some that its values fit.
    pub fn spaces(&self) -> Result<Spaces> {
        match &self.spaces {
            Some(spaces) if self.action_ranges.is_empty() => Ok(spaces.clone()),
            _ => inferred::spaces(&self.table, &self.roles, &self.action_ranges)
                .map_err(|error| self.error(error)),
        }
    }

    pub(crate) fn steps(&self) -> usize {
        self.transitions.len()
    }

    pub(crate) fn has_rewards(&self) -> bool {
        self.roles.with_agents(Role::Rewards).next().is_some()
    }

    pub(crate) fn has_action_ranges(&self) -> bool {
        !self.action_ranges.is_empty()
    }

    /// The last part of its name.
    pub(crate) fn short_name(&self) -> &str {
        match self.name.starts_with("minari:") {
            true => &self.name,
            false => self.name.rsplit(['/', '\\']).next().unwrap_or_default(),
        }
    }

    /// The columns of each role, and those of none.
    pub(crate) fn describe_columns(&self) -> String {
        let each = self.roles.all().map(|(role, fields)| match self.table.names(&fields) {
            names if names == role.name() => names,
            names => format!("{}={}", role.name(), names.replace(", ", ",")),
        });
        let used = each.collect::<Vec<_>>().join(" ");
        match &self.table.passed_over[..] {
            [] => used,
            others => format!("{used}; ignored {}", listed(others)),
        }
    }

    pub(crate) fn error(&self, cause: impl ToString) -> Error {
        Error::unreadable(self.name.as_ref(), cause)
    }
}
