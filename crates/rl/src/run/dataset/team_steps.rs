//! A log's transitions as a team's. An agent is in those steps for which it has an action.

use kestrel_env::{Layout, Observation, Outcome, Space, Step};

use super::agents::OUTCOMES;
use super::columns::Roles;
use super::data::Dataset;
use super::episodes::{GAP, Rows, flags};
use super::parts::{Part, named};
use super::role::{Role, path_key};
use super::table::Table;
use super::values::{check_flat, finite, misfit, read, values};
use crate::{Error, Result, error::invalid};

/// The columns of one agent. Pairs are for the observation, and for the next.
struct Agent {
    /// Its name among [`Roles::agents`].
    key: String,
    observed: [Vec<Part>; 2],
    acted: Vec<Part>,
    masks: [Vec<usize>; 2],
}

pub(super) struct TeamSteps {
    agents: Vec<Agent>,
    /// The latest values.
    obs: Observation,
    action: Vec<f64>,
    outcomes: Vec<Outcome>,
}

/// Whether none of these `parts` is all gaps. One of bytes or whole numbers never is.
fn is_given(table: &Table, row: usize, parts: &[Part]) -> bool {
    parts.iter().all(|part| table.has_values(row, &part.fields))
}

/// Whether they hold more than the gaps or the zeros that stand for an absent agent.
fn is_filled_in(table: &Table, row: usize, parts: &[Part]) -> bool {
    is_given(table, row, parts) && values(table, row, parts).any(|x| x != 0.0)
}

impl Agent {
    fn acts(&self, table: &Table, row: usize) -> bool {
        self.acted.iter().any(|part| table.has_values(row, &part.fields))
    }

    /// Whether it joins by the step from a `row` in which it does not act to the `next`.
    fn joins(&self, table: &Table, row: usize, next: usize) -> bool {
        let [now, then] = &self.observed;
        if next != row {
            return self.acts(table, next);
        }
        // Such rows may come in any order, so each must speak for itself.
        let is_new = || values(table, row, now).ne(values(table, row, then));
        !is_given(table, row, now) || (is_filled_in(table, row, then) && is_new())
    }

    fn no_action(&self, table: &Table, row: usize, sign: &str) -> Error {
        let cause = format_args!(
            "the action is missing, though the agent {sign}; fill it in, or flag the agent's last step as \
             terminated or truncated"
        );
        table.error(row, self.acted[0].fields[0], cause)
    }

    fn outcome(&self, table: &Table, roles: &Roles, [row, next]: [usize; 2]) -> Result<Outcome> {
        let (columns, acts) = (roles.agents.get(&self.key), self.acts(table, row));
        let own = columns.and_then(|own| own.of(Role::Rewards));
        let field = own.or(roles.one(Role::Rewards).filter(|_| acts));
        let field = field.filter(|&field| acts || !table.number(row, field).is_nan());
        let reward = finite(table, row, field)?.unwrap_or(0.0);
        if !acts {
            return match reward != 0.0 && is_filled_in(table, row, &self.observed[0]) {
                true => Err(self.no_action(table, row, "has a reward")),
                false => Ok(Outcome::new(reward, false)),
            };
        }
        let mut ends = flags(table, roles, columns, row)?;
        if ends == [false; 2] && !self.acts(table, next) {
            // Its flags may stand beside its final observation.
            ends = flags(table, roles, columns, next).unwrap_or_default();
        }
        Ok(Outcome::new(reward, ends[0]).truncated(ends[1]))
    }
}

impl TeamSteps {
    /// Divides the parts of the whole team's spaces among its agents.
    pub(super) fn new(
        table: &Table,
        roles: &Roles,
        layout: &Layout,
        observed: &[Vec<Part>; 2],
        acted: &[Part],
    ) -> Result<Self> {
        if layout.spaces().state().is_some() {
            return Err(invalid!(
                "a log holds no state() of the environment; leave team_state out of critic_only"
            ));
        }
        let mut rest =
            [&observed[0][..], &observed[1][..], acted].map(|parts| parts.iter().cloned());
        let mut take = |which: usize, space: &Space| -> Result<Vec<_>> {
            let count = space.leaves("")?.iter().filter(|(_, leaf)| leaf.size() > 0).count();
            Ok(rest[which].by_ref().take(count).collect())
        };
        let mut agents = Vec::new();
        for (name, observation, action) in layout.spaces().agents() {
            let key = path_key(name);
            let own = |role| roles.agents.get(&key).and_then(|own| own.of(role));
            let is_by_agent = |role| roles.agents.values().any(|own| own.of(role).is_some());
            if let Some(role) =
                OUTCOMES.into_iter().find(|&role| is_by_agent(role) && own(role).is_none())
            {
                return Err(invalid!(
                    "there is no column {}.{name}, as other agents have; add it",
                    role.name()
                ));
            }
            agents.push(Agent {
                observed: [take(0, observation)?, take(1, observation)?],
                acted: take(2, action)?,
                masks: [Role::Masks, Role::NextMasks]
                    .map(|role| named(table, role, roles.of(role), name)),
                key,
            });
        }
        for (agent, member) in agents.iter().zip(layout.members()) {
            agent
                .masks
                .iter()
                .try_for_each(|own| check_flat(table, own, member.layout.action()))?;
        }
        if let Some(stray) =
            roles.agents.keys().find(|&key| agents.iter().all(|own| own.key != *key))
        {
            return Err(invalid!(
                "it has an agent {stray:?}, which the team lacks; delete its columns, or give its own team"
            ));
        }
        for (side, role) in [Role::Masks, Role::NextMasks].into_iter().enumerate() {
            let is_stray = |field| agents.iter().all(|agent| !agent.masks[side].contains(field));
            if let Some(&stray) = roles.of(role).iter().find(|field| is_stray(field)) {
                let name = &table.fields[stray].name;
                return Err(invalid!("{name} is no agent's mask; name each {}.AGENT", role.name()));
            }
        }
        let (obs, action, outcomes) = Default::default();
        Ok(Self { agents, obs, action, outcomes })
    }

    /// Checks a transition, and writes it to the one row of a `step` that has begun.
    pub(super) fn write(
        &mut self,
        data: &Dataset,
        index: usize,
        layout: &Layout,
        step: &mut Step,
    ) -> Result<()> {
        let (Self { agents, obs, action, outcomes }, Dataset { table, roles, transitions, .. }) =
            (self, data);
        let Rows { row, next, terminated, truncated } = transitions[index];
        let (row, next, goes_on) = (row as usize, next as usize, !terminated && !truncated);
        let blame = |row, side: usize, obs: &Observation, error: kestrel_env::Error| {
            let mut given = agents.iter().zip(obs.agents()).filter(|(_, own)| !own.is_empty());
            let misfit =
                given.find_map(|(agent, _)| misfit(table, row, &agent.observed[side], false));
            misfit.unwrap_or_else(|| invalid!("{}: {error}", table.place(row)))
        };

        obs.clear();
        action.clear();
        outcomes.clear();
        for (agent, own) in agents.iter().zip(obs.agents_mut(agents.len())) {
            outcomes.push(agent.outcome(table, roles, [row, next])?);
            if !agent.acts(table, row) {
                let bounds = agent.acted.iter().flat_map(|part| part.leaf.bounds());
                action.extend(bounds.map(|(low, high)| 0_f64.clamp(low, high)));
                continue;
            } else if let Some(error) = misfit(table, row, &agent.acted, true) {
                return Err(error);
            }
            read(table, row, &agent.observed[0], &agent.masks[0], own)?;
            action.extend(values(table, row, &agent.acted));
        }
        if obs.is_empty() {
            return Err(table.error(row, agents[0].acted[0].fields[0], GAP));
        }
        layout.encode(obs, false, &mut step.obs, 0).map_err(|error| blame(row, 0, obs, error))?;
        layout
            .action()
            .encode(action, &mut step.action)
            .map_err(|error| blame(row, 0, obs, error))?;
        if !layout.action().allows(&step.obs.mask, &step.action) {
            return Err(invalid!(
                "{}: one of the actions {action:?} is forbidden by its mask",
                table.place(row)
            ));
        }

        // With columns for the next observations, rows may come in any order.
        let follows = |&after: &usize| {
            let is_seen = |(agent, outcome): (&Agent, &Outcome)| {
                let [now, then] = &agent.observed;
                !agent.acts(table, row)
                    || outcome.ended()
                    || values(table, row, then).eq(values(table, after, now))
            };
            let is_same = |field| table.bytes(row, field) == table.bytes(after, field);
            roles.one(Role::Episode).is_some_and(is_same)
                && agents.iter().zip(&*outcomes).all(is_seen)
        };
        let after = transitions.get(index + 1).map(|own| own.row as usize).filter(follows);
        let (following, mut is_cut) =
            (if next == row { after } else { Some(next) }.filter(|_| goes_on), false);
        obs.clear();
        for ((agent, own), outcome) in
            agents.iter().zip(obs.agents_mut(agents.len())).zip(&*outcomes)
        {
            let acts = agent.acts(table, row);
            match following
                .filter(|_| acts)
                .map(|row| (row, agent.acts(table, row), outcome.ended()))
            {
                Some((row, false, false)) => {
                    return Err(agent.no_action(table, row, "has not ended"));
                }
                Some((row, true, true)) => {
                    let cause =
                        "the agent has ended, and yet has an action; leave it empty, or give NaN";
                    return Err(table.error(row, agent.acted[0].fields[0], cause));
                }
                _ => {}
            }
            is_cut |= truncated && acts && !outcome.ended();
            let sees = !outcome.terminated && is_given(table, next, &agent.observed[1]);
            if sees && (acts || agent.joins(table, row, next)) {
                read(table, next, &agent.observed[1], &agent.masks[usize::from(next == row)], own)?;
            }
        }
        outcomes[0].cost = finite(table, row, roles.one(Role::Costs))?;
        step.finish_team(layout, 0, obs, outcomes, is_cut)
            .map_err(|error| blame(next, 1, obs, error))
    }
}
