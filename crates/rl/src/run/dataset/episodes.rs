//! The transitions among the rows of a log, and where its episodes end.

use super::columns::{Role, Roles};
use super::table::Table;
use crate::{Result, error::invalid};

pub(super) const GAP: &str =
    "the value is missing or NaN; fill it in, or remove the row and end the episode before it";

/// One transition.
#[derive(Clone, Copy)]
pub(super) struct Rows {
    pub(super) row: u32,
    /// The row that holds its next observation.
    pub(super) next: u32,
    pub(super) terminated: bool,
    pub(super) truncated: bool,
}

#[derive(Clone, Copy)]
struct Log<'a> {
    table: &'a Table,
    roles: &'a Roles,
}

pub(super) fn transitions(table: &Table, roles: &Roles) -> Result<Vec<Rows>> {
    let log = Log { table, roles };
    log.check_columns()?;
    let (has_next, grouped) = (!roles.of(Role::NextObs).is_empty(), log.grouped()?);
    let row_at = |i: usize| grouped.as_ref().map_or(i, |order| order[i] as usize);
    let mut all = Vec::with_capacity(table.rows());
    let (mut is_final_obs, mut times) = (false, [0; 2]);
    for i in 0..table.rows() {
        if std::mem::take(&mut is_final_obs) {
            continue;
        }
        let row = row_at(i);
        let next = (i + 1 < table.rows()).then(|| row_at(i + 1));
        let next = next.filter(|&next| log.get(Role::Episode, next) == log.get(Role::Episode, row));
        let flags = log.flags(row);
        let ([terminated, mut truncated], next) = match next {
            _ if has_next => {
                let [terminated, truncated] = flags?;
                ([terminated, truncated || (next.is_none() && grouped.is_none())], row)
            }
            // The last row of an episode may only show where the one before has led.
            None if !log.has_action(row) => continue,
            None => match flags? {
                [true, _] => ([true, false], row),
                _ => continue,
            },
            Some(next) => {
                let flags = flags?;
                is_final_obs = flags != [false; 2] && !log.has_action(next);
                match flags {
                    [false, false] if log.starts_anew(row, next) => continue,
                    [false, false] => (flags, log.check_step(row, next).map(|()| next)?),
                    _ if is_final_obs => (flags, next),
                    [true, _] => (flags, row),
                    _ => continue,
                }
            }
        };
        let (now, then) = (log.get(Role::Time, row), log.get(Role::Time, next));
        times = [times[0] + usize::from(then > now), times[1] + usize::from(then < now)];
        truncated &= !terminated;
        all.push(Rows { row: row as u32, next: next as u32, terminated, truncated });
    }
    if let Some(time) = roles.one(Role::Time).filter(|_| times[1] > times[0]) {
        let name = &table.fields[time].name;
        return Err(invalid!(
            "{name} falls from row to row; sort the log with the oldest row first"
        ));
    } else if all.is_empty() {
        return Err(invalid!(
            "it has no step whose next observation is known; give at least two rows of an episode, the oldest \
             first, or columns for next_obs or terminated"
        ));
    }
    if !has_next {
        mark_cuts(&mut all);
    }
    Ok(all)
}

/// A transition that no other follows is its episode's last.
fn mark_cuts(all: &mut [Rows]) {
    for i in 0..all.len() {
        let is_followed = all.get(i + 1).is_some_and(|after| after.row == all[i].next);
        all[i].truncated |= !is_followed && !all[i].terminated;
    }
}

impl Log<'_> {
    fn get(self, role: Role, row: usize) -> Option<f64> {
        self.roles.one(role).map(|field| self.table.number(row, field))
    }

    fn check_columns(self) -> Result<()> {
        let Self { table, roles } = self;
        let singles = [
            Role::Rewards,
            Role::Costs,
            Role::Terminated,
            Role::Truncated,
            Role::Done,
            Role::Episode,
        ];
        let mut fields = singles.iter().filter_map(|&role| Some(&table.fields[roles.one(role)?]));
        if let Some(wide) = fields.find(|field| field.size() != 1) {
            return Err(invalid!(
                "{} has the shape {:?} in each row; give one value",
                wide.name,
                wide.shape
            ));
        }
        match [Role::Done, Role::Terminated, Role::Truncated].map(|role| roles.one(role)) {
            [Some(done), None, None] => Err(invalid!(
                "{0} does not say whether an episode terminated or was only cut short, as by a time limit; choose \
                 with --columns terminated={0} or truncated={0}, or in Python with kr.Data(..., terminated=\"{0}\")",
                table.fields[done].name
            )),
            _ => Ok(()),
        }
    }

    /// The rows by episode and step, if episodes take turns or are shuffled. Where they come in stretches, each
    /// stretch is an episode, since logs that were joined may use a number twice.
    fn grouped(self) -> Result<Option<Vec<u32>>> {
        let (table, Some(field)) = (self.table, self.roles.one(Role::Episode)) else {
            return Ok(None);
        };
        let episode = |row: usize| table.number(row, field);
        if let Some(row) = (0..table.rows()).find(|&row| episode(row).is_nan()) {
            return Err(table.error(row, field, "the episode is missing; give it in every row"));
        }
        let changes = (1..table.rows()).filter(|&row| episode(row) != episode(row - 1)).count();
        let key =
            |row: u32| [episode(row as usize), self.get(Role::Step, row as usize).unwrap_or(0.0)];
        Ok((2 * changes > table.rows()).then(|| {
            let mut order: Vec<_> = (0..table.rows() as u32).collect();
            order
                .sort_by(|&a, &b| key(a).partial_cmp(&key(b)).unwrap_or(std::cmp::Ordering::Equal));
            order
        }))
    }

    fn has_action(self, row: usize) -> bool {
        let fields = self.roles.of(Role::Actions).iter();
        fields.flat_map(|&field| self.table.numbers(row, field)).any(|x| !x.is_nan())
    }

    /// Whether the row's step terminated, and whether it was truncated.
    fn flags(self, row: usize) -> Result<[bool; 2]> {
        let flag = |role| {
            let Some(field) = self.roles.one(role) else { return Ok(None) };
            match self.table.number(row, field) {
                x if x == 0.0 || x == 1.0 => Ok(Some(x == 1.0)),
                x if x.is_nan() => Err(self.table.error(row, field, GAP)),
                x => Err(self.table.error(
                    row,
                    field,
                    format_args!("{x} is no flag; give true or false"),
                )),
            }
        };
        let (terminated, truncated) = (flag(Role::Terminated)?, flag(Role::Truncated)?);
        let done = flag(Role::Done)? == Some(true);
        let terminated = terminated.unwrap_or(done && truncated == Some(false));
        Ok([terminated, truncated == Some(true) || done])
    }

    /// Whether steps are counted from the start again.
    fn starts_anew(self, row: usize, next: usize) -> bool {
        let [now, then] = [row, next].map(|row| self.get(Role::Step, row).unwrap_or(f64::NAN));
        self.roles.one(Role::Episode).is_none() && then < now && then <= 1.0
    }

    fn check_step(self, row: usize, next: usize) -> Result<()> {
        let Some(field) = self.roles.one(Role::Step) else { return Ok(()) };
        let [now, then] = [row, next].map(|row| self.table.number(row, field));
        if then == now + 1.0 {
            return Ok(());
        }
        let cause = format_args!(
            "step {then} follows step {now}; sort the rows, and give each unbroken stretch an episode of its own. \
             If this column counts something else, pass --columns step= or kr.Data(..., step=[])"
        );
        Err(self.table.error(next, field, cause))
    }
}
