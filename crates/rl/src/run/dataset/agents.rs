//! The columns that a team's log has for each agent's outcomes, such as `rewards.scout`.

use std::collections::BTreeMap;

use super::role::{Role, SEPARATORS, path_key};

/// The roles that may have a column for each agent.
pub(super) const OUTCOMES: [Role; 4] =
    [Role::Rewards, Role::Terminated, Role::Truncated, Role::Done];

/// Those of one agent.
#[derive(Default)]
pub(super) struct AgentColumns {
    pub(super) actions: Vec<usize>,
    outcomes: Vec<(Role, usize)>,
}

impl AgentColumns {
    pub(super) fn of(&self, role: Role) -> Option<usize> {
        self.outcomes.iter().find(|own| own.0 == role).map(|own| own.1)
    }
}

/// By [`path_key`], each name that both a `free` column of these `roles` and some of the `actions` end with.
pub(super) fn find(
    names: &[String],
    actions: &[usize],
    roles: impl Iterator<Item = Role>,
    free: impl Iterator<Item = usize> + Clone,
) -> BTreeMap<String, AgentColumns> {
    let path = |role: Role, column: usize| {
        role.suffix(&names[column]).map(path_key).filter(|own| !own.is_empty())
    };
    let mut agents = BTreeMap::<_, AgentColumns>::new();
    for (role, column) in roles.flat_map(|role| free.clone().map(move |own| (role, own))) {
        if let Some(name) = path(role, column) {
            agents.entry(name).or_default().outcomes.push((role, column));
        }
    }
    for (path, column) in actions.iter().filter_map(|&own| Some((path(Role::Actions, own)?, own))) {
        // One agent's name may begin with another's, so the longest counts.
        let mut ends =
            [path.len()].into_iter().chain(path.rmatch_indices(SEPARATORS).map(|own| own.0));
        let end = ends.find(|&end| agents.contains_key(&path[..end]));
        if let Some(agent) = end.and_then(|end| agents.get_mut(&path[..end])) {
            agent.actions.push(column);
        }
    }
    agents.retain(|_, own| !own.actions.is_empty());
    agents
}
