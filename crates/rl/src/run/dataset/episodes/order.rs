//! The order of a log's rows: grouping episodes that take turns, and refusing an order that is doubtful.

use std::collections::HashMap;
use std::ops::Range;

use super::{Log, Role};
use crate::Result;

impl Log<'_> {
    /// The rows by episode and step, if episodes take turns or are shuffled. Where they come in stretches, each
    /// stretch is an episode, since logs that were joined may use a number twice.
    pub(super) fn grouped(self) -> Result<Option<Vec<u32>>> {
        let (table, Some(field)) = (self.table, self.roles.one(Role::Episode)) else {
            return Ok(None);
        };
        let episode = |row: usize| table.number(row, field);
        if let Some(row) = (0..table.rows()).find(|&row| episode(row).is_nan()) {
            return Err(table.error(row, field, "the episode is missing; give it in every row"));
        }
        let step = |row: usize| self.get(Role::Step, row);
        let stretches = self.stretches();
        let takes_turns = self.takes_turns(&stretches);
        if !takes_turns {
            self.check_no_stray_row(field, &stretches)?;
            self.check_no_episode_resumes(field, &stretches)?;
        }
        drop(stretches);
        let key = |row: usize| (episode(row), self.episode(row), step(row).unwrap_or(0.0));
        Ok(takes_turns.then(|| {
            let mut order: Vec<_> = (0..table.rows() as u32).collect();
            order.sort_by(|&a, &b| {
                let (a, b) = (key(a as usize), key(b as usize));
                a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)).then(a.2.total_cmp(&b.2))
            });
            order
        }))
    }

    /// Each run of consecutive rows of one episode.
    fn stretches(self) -> Vec<Range<usize>> {
        let rows = self.table.rows();
        (1..=rows)
            .filter(move |&end| end == rows || self.episode(end) != self.episode(end - 1))
            .scan(0, |first, end| Some(std::mem::replace(first, end)..end))
            .collect()
    }

    /// For each stretch whose episode was seen before, that episode's last row and the stretch's first.
    fn comebacks(self, stretches: &[Range<usize>]) -> impl Iterator<Item = [usize; 2]> {
        let mut last_rows = HashMap::new();
        stretches.iter().filter_map(move |rows| {
            Some([last_rows.insert(self.episode(rows.start), rows.end - 1)?, rows.start])
        })
    }

    /// Whether an episode comes back, either at its next step or in a log whose stretches are mostly single rows.
    fn takes_turns(self, stretches: &[Range<usize>]) -> bool {
        let single_rows = stretches.iter().filter(|rows| rows.len() == 1).count();
        let step = |row: usize| self.get(Role::Step, row);
        self.comebacks(stretches).any(|[last, first]| {
            2 * single_rows >= stretches.len()
                || step(last).is_some_and(|last| step(first) == Some(last + 1.0))
        })
    }

    /// Refuses a row whose episode seems mistyped. That shows only where each episode counts its steps anew.
    fn check_no_stray_row(self, field: usize, stretches: &[Range<usize>]) -> Result<()> {
        let (step, mut rises_and_falls) = (|row: usize| self.get(Role::Step, row), [0; 2]);
        for first in stretches.iter().skip(1).map(|rows| rows.start) {
            rises_and_falls[usize::from(step(first) < step(first - 1))] += 1;
        }
        match stretches.iter().find(|rows| rows.len() == 1 && self.fits_a_neighbor(rows.start)) {
            Some(stray) if rises_and_falls[1] >= rises_and_falls[0] => {
                let cause = "this episode has one row, whose step fits the episode next to it; correct its \
                             name, or remove the row";
                Err(self.table.error(stray.start, field, cause))
            }
            _ => Ok(()),
        }
    }

    /// Refuses an episode that may go on after the rows of another.
    fn check_no_episode_resumes(self, field: usize, stretches: &[Range<usize>]) -> Result<()> {
        let Some([last, first]) =
            self.comebacks(stretches).find(|&[last, first]| self.may_go_on(last, first))
        else {
            return Ok(());
        };
        let remedy = match self.roles.one(Role::Step) {
            Some(_) => "correct the episode of the rows between",
            None => {
                "correct the episode of the rows between, add a step column or sort the rows by episode"
            }
        };
        let cause = format_args!(
            "this episode was last seen at {}, where it had not ended. If it goes on here, {remedy}; if this is \
             another, give it a name of its own",
            self.table.place(last)
        );
        Err(self.table.error(first, field, cause))
    }

    /// Whether the `last` row lacks its next observation, and nothing says that its episode is over before `next`.
    fn may_go_on(self, last: usize, next: usize) -> bool {
        self.roles.of(Role::NextObs).is_empty()
            && self.get(Role::Step, last).is_none_or(|step| Some(step) < self.get(Role::Step, next))
            && self.has_action(last)
            && !self.has_ended(last)
            && !self.starts_anew(last, next)
    }

    /// Whether by its step a row goes on from the one before it, or leads to the one after it.
    fn fits_a_neighbor(self, row: usize) -> bool {
        let leads_on = |row: usize| {
            let step = self.get(Role::Step, row);
            step.is_some_and(|step| self.get(Role::Step, row + 1) == Some(step + 1.0))
                && self.may_go_on(row, row + 1)
        };
        (row > 0 && leads_on(row - 1)) || (row + 1 < self.table.rows() && leads_on(row))
    }

    /// Refuses episodes that end in their first row, and never in their last.
    pub(super) fn check_oldest_first(self, row_at: impl Fn(usize) -> usize) -> Result<()> {
        let (Self { table, roles }, mut ended_at_once) = (self, Vec::new());
        let Some(field) = roles.one(Role::Episode) else { return Ok(()) };
        let is_same = |a: usize, b: usize| self.episode(row_at(a)) == self.episode(row_at(b));
        for i in (0..table.rows()).filter(|&i| self.has_ended(row_at(i))) {
            match (i > 0 && is_same(i - 1, i), i + 1 < table.rows() && is_same(i, i + 1)) {
                (true, _) => return Ok(()),
                (false, true) => ended_at_once.push(row_at(i)),
                (false, false) => {}
            }
        }
        let cause =
            "episodes end in their first row and then go on; sort the rows with the oldest first";
        match ended_at_once[..] {
            [first, _, ..] => Err(table.error(first, field, cause)),
            _ => Ok(()),
        }
    }
}
