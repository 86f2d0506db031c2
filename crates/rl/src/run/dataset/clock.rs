//! What a log's times say of the order of its rows, where no steps are counted.

use super::columns::Roles;
use super::role::Role;
use super::table::Table;
use crate::{Result, error::invalid};

/// A pause of so many usual intervals is an outage.
const OUTAGE: f64 = 20.0;
const IGNORE: &str =
    "If the rows are right as they are, pass --columns time= or kr.Data(..., time=[])";

pub(super) struct Clock<'a> {
    table: &'a Table,
    field: Option<usize>,
    /// The median time from row to row, unless episodes are named.
    interval: Option<f64>,
}

impl<'a> Clock<'a> {
    pub(super) fn new(table: &'a Table, roles: &Roles) -> Result<Self> {
        let lacks = |role| roles.of(role).is_empty();
        let field = roles.one(Role::Time).filter(|_| lacks(Role::Step) && lacks(Role::NextObs));
        let Some(time) = field.filter(|_| lacks(Role::Episode)) else {
            return Ok(Self { table, field, interval: None });
        };
        let all = (1..table.rows().min(100_000))
            .map(|row| table.number(row, time) - table.number(row - 1, time));
        let ties = all.clone().filter(|&interval| interval == 0.0).count();
        let mut rises: Vec<_> = all.filter(|&interval| interval > 0.0).collect();
        if 2 * ties > rises.len() {
            return Err(invalid!(
                "many rows share their {}, as when several units are logged together; name the column that tells \
                 those apart with --columns episode=NAME or kr.Data(..., episode=\"NAME\"). {IGNORE}",
                table.fields[time].name
            ));
        }
        rises.sort_by(f64::total_cmp);
        Ok(Self { table, field, interval: rises.get(rises.len() / 2).copied() })
    }

    fn time(&self, row: usize) -> f64 {
        self.field.map_or(f64::NAN, |field| self.table.number(row, field))
    }

    /// Whether an outage lies between two rows, or the clock starts again.
    pub(super) fn is_cut(&self, row: usize, next: usize) -> bool {
        self.interval.is_some_and(|usual| {
            let [first, now, then] = [0, row, next].map(|row| self.time(row));
            then - now > OUTAGE * usual || (then < now && then == first)
        })
    }

    pub(super) fn check(&self, row: usize, next: usize) -> Result<()> {
        let Some(field) = self.field.filter(|_| self.time(next) < self.time(row)) else {
            return Ok(());
        };
        let before = self.table.place(row);
        let cause = format_args!(
            "it is earlier than {before}; sort the log with the oldest row first. {IGNORE}"
        );
        Err(self.table.error(next, field, cause))
    }
}
