//! A log's transitions as values of an agent's spaces.

use kestrel_env::{Layout, Observation, Outcome, Step};

use super::agents::OUTCOMES;
use super::columns::Roles;
use super::data::Dataset;
use super::episodes::Rows;
use super::parts::{Part, of_next, parts};
use super::role::Role;
use super::table::Table;
use super::team_steps::TeamSteps;
use super::values::{check_flat, finite, misfit, read, values};
use crate::{Result, error::invalid};

pub(crate) struct DatasetSteps {
    pub(crate) data: Dataset,
    /// Those of the observation, and of the next.
    observed: [Vec<Part>; 2],
    acted: Vec<Part>,
    team: Option<TeamSteps>,
    /// Whether each transition's rows come after those of the one before.
    is_in_order: bool,
    /// The latest values.
    obs: Observation,
    action: Vec<f64>,
}

impl DatasetSteps {
    pub(crate) fn new(mut data: Dataset, layout: &Layout) -> Result<Self> {
        let (Dataset { table, roles, .. }, spaces) = (&mut data, layout.spaces());
        let mut bind = || {
            if spaces.is_game() {
                return Err(invalid!("a game takes no steps from a log; leave data out"));
            } else if !spaces.is_team() {
                check_one_agent(table, roles)?;
                roles.agents.clear();
                for role in [Role::Masks, Role::NextMasks] {
                    check_flat(table, roles.of(role), layout.action())?;
                }
            }
            let (fields, next) = (roles.of(Role::Obs), roles.of(Role::NextObs));
            let obs = parts(table, Role::Obs, fields, &spaces.observation).map_err(|error| match spaces.is_team() {
                true => invalid!(
                    "{error}. A team's log has a row for each step of the whole team, and goes by names alone: rename \
                     its columns to obs.AGENT, or obs.AGENT.0 and so on, and likewise actions and rewards"
                ),
                false => error,
            })?;
            let next = of_next(table, &obs, fields, if next.is_empty() { fields } else { next })?;
            let (observed, acted) = (
                [obs, next],
                parts(table, Role::Actions, roles.of(Role::Actions), &spaces.action)?,
            );
            let team =
                spaces.is_team().then(|| TeamSteps::new(table, roles, layout, &observed, &acted));
            Ok((team.transpose()?, observed, acted))
        };
        let (team, observed, acted) = bind().map_err(|error| data.error(error))?;
        let is_in_order = data.transitions.is_sorted_by_key(|own| own.row)
            && data.transitions.iter().all(|own| own.next >= own.row);
        Ok(Self {
            data,
            observed,
            acted,
            team,
            is_in_order,
            obs: Observation::default(),
            action: Vec::new(),
        })
    }

    /// Checks a transition, and writes it to the one row of a `step` that has begun.
    pub(crate) fn write(&mut self, index: usize, layout: &Layout, step: &mut Step) -> Result<()> {
        let written = match &mut self.team {
            Some(team) => team.write(&self.data, index, layout, step),
            None => self.encode(index, layout, step),
        };
        written.map_err(|error| self.data.error(error))
    }

    fn encode(&mut self, index: usize, layout: &Layout, step: &mut Step) -> Result<()> {
        let Self {
            data: Dataset { table, roles, transitions, .. },
            observed,
            acted,
            obs,
            action,
            ..
        } = self;
        let Rows { row, next, terminated, truncated } = transitions[index];
        let (row, next) = (row as usize, next as usize);
        let blame = |row, parts, error: kestrel_env::Error| {
            misfit(table, row, parts, false)
                .unwrap_or_else(|| invalid!("{}: {error}", table.place(row)))
        };

        read(table, row, &observed[0], roles.of(Role::Masks), obs)?;
        layout
            .encode(obs, false, &mut step.obs, 0)
            .map_err(|error| blame(row, &observed[0], error))?;
        action.clear();
        action.extend(values(table, row, acted));
        if let Err(error) = layout.action().encode(action, &mut step.action) {
            return Err(misfit(table, row, acted, true).unwrap_or_else(|| blame(row, acted, error)));
        } else if !layout.action().allows(&step.obs.mask, &step.action) {
            let cause = format_args!("the action {action:?} is one that its mask forbids");
            return Err(table.error(row, acted[0].fields[0], cause));
        }

        let number = |role| finite(table, row, roles.one(role));
        let mut outcome =
            Outcome::new(number(Role::Rewards)?.unwrap_or(0.0), terminated).truncated(truncated);
        outcome.cost = number(Role::Costs)?;
        let masks = roles.of(if next == row { Role::NextMasks } else { Role::Masks });
        read(table, next, &observed[1], masks, obs)?;
        step.finish(layout, 0, obs, outcome).map_err(|error| blame(next, &observed[1], error))
    }

    /// Frees what it can of the transitions before this one, which are never asked for again.
    pub(crate) fn release_before(&mut self, index: usize) {
        if self.is_in_order {
            self.data.table.release_before(self.data.transitions[index].row as usize);
        }
    }
}

/// Refuses columns that are each for one of several agents, unless they are only parts of a total reward.
fn check_one_agent(table: &Table, roles: &Roles) -> Result<()> {
    for role in
        OUTCOMES.into_iter().filter(|&role| role != Role::Rewards || roles.one(role).is_none())
    {
        if let Some(field) = roles.agents.values().find_map(|own| own.of(role)) {
            return Err(invalid!(
                "{} looks like the column of one agent in a team; give the team's environment or spaces. For a \
                 single agent, name its column with --columns {1}=NAME or kr.Data(..., {1}=\"NAME\")",
                table.fields[field].name,
                role.name()
            ));
        }
    }
    Ok(())
}
