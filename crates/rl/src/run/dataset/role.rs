//! What a column may hold, and the names that it goes by.

/// What a column holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Obs,
    NextObs,
    Actions,
    Masks,
    NextMasks,
    Rewards,
    Costs,
    Terminated,
    Truncated,
    Done,
    First,
    Episode,
    Step,
    Time,
}

/// Each role with its own name, and then the other names that are taken for it.
pub(super) const ROLES: [(Role, &str); 14] = [
    (Role::Obs, "obs observations observation states state"),
    (
        Role::NextObs,
        "next_obs next_observations next_observation next_states next_state obs_next new_obs",
    ),
    (Role::Actions, "actions action act"),
    (Role::Masks, "action_masks action_mask"),
    (Role::NextMasks, "next_action_masks next_action_mask"),
    (Role::Rewards, "rewards reward rew"),
    (Role::Costs, "costs cost"),
    (
        Role::Terminated,
        "terminated terminateds terminations termination terminals terminal is_terminal is_terminated",
    ),
    (Role::Truncated, "truncated truncateds truncations truncation timeouts timeout is_truncated"),
    (Role::Done, "done dones is_done"),
    (Role::First, "episode_starts episode_start is_first"),
    (Role::Episode, "episode episodes episode_id episode_index"),
    (Role::Step, "step timestep step_index"),
    (Role::Time, "time timestamp datetime date"),
];
pub(super) const SEPARATORS: [char; 5] = ['_', '.', '[', '(', '/'];

impl Role {
    pub(super) fn stems(self) -> impl Iterator<Item = &'static str> {
        ROLES[self as usize].1.split(' ')
    }

    pub(super) fn name(self) -> &'static str {
        self.stems().next().unwrap_or_default()
    }

    /// Whether it may have several columns.
    pub(super) fn is_wide(self) -> bool {
        matches!(self, Self::Obs | Self::NextObs | Self::Actions | Self::Masks | Self::NextMasks)
    }

    /// What follows one of its names in a column's, such as `.stock` in `obs.stock`.
    pub(super) fn suffix(self, name: &str) -> Option<&str> {
        let is_suffix = |rest: &&str| {
            rest.chars().next().is_none_or(|c| SEPARATORS.contains(&c) || c.is_ascii_digit())
        };
        let after = |stem: &str| name.get(stem.len()..).filter(|_| folded(name).starts_with(stem));
        self.stems()
            .filter_map(after)
            .find(|rest| is_suffix(&rest.replace([' ', '-'], "_").as_str()))
    }
}

/// A name without its case, and without a unit in brackets after it.
pub(super) fn folded(name: &str) -> String {
    let bare = [" (", " ["].iter().fold(name, |name, open| name.split(open).next().unwrap_or(name));
    bare.trim().to_lowercase().replace([' ', '-'], "_")
}

/// The same of a path such as `.arm.angle`, without what it begins with to set it off.
pub(super) fn path_key(path: &str) -> String {
    folded(path).trim_start_matches(SEPARATORS).into()
}
