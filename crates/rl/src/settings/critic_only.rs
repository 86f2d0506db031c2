//! From the names in `critic_only` to the leaves of an observation.

use kestrel_env::{Group, Layout};

use super::paths::{check_known, is_under, paths};
use crate::algo::{Encoding, TEAM_STATE};
use crate::{Result, error::invalid};

/// Refuses a name that no agent's observation has.
pub(super) fn check(encoding: &Encoding, layout: &Layout) -> Result<()> {
    let is_team = layout.spaces().is_team();
    let names = encoding.critic_only.iter().filter(|name| !is_team || *name != TEAM_STATE);
    let key = if is_team { "critic_only, which also takes team_state," } else { "critic_only" };
    check_known(key, names, layout, "make it a Dict, with that as one of its parts")
}

/// The places of those leaves in a row of the `layout`, or of one of its groups.
pub(super) fn leaves(
    encoding: &Encoding,
    layout: &Layout,
    group: Option<&Group>,
) -> Result<Vec<usize>> {
    let own = group.map_or(layout, |group| &group.first(layout).layout);
    let paths = paths(&own.spaces().observation);
    let is_named = |path: &str| encoding.critic_only.iter().any(|name| is_under(path, name));
    if own.holds_mask()
        && paths.iter().any(|(path, _)| is_under(path, "action_mask") && is_named(path))
    {
        return Err(invalid!("the actor needs action_mask; leave it out of critic_only"));
    } else if paths.iter().all(|(path, size)| is_named(path) || *size == 0) {
        return Err(invalid!(
            "critic_only leaves the actor nothing to see; leave a part out of it"
        ));
    }
    let named = (0..paths.len()).filter(|&place| is_named(&paths[place].0));
    let of_state = group.map(|group| {
        let all = group.layout.spaces().observation.leaves("").map_or(0, |leaves| leaves.len());
        group.leaves_before_state(layout)..all
    });
    Ok(named.chain(of_state.into_iter().flatten()).collect())
}
