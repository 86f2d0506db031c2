//! From the names in `critic_only` to the leaves of an observation.

use kestrel_env::{Group, Key, Layout, Space};

use super::names;
use crate::algo::{Encoding, TEAM_STATE};
use crate::{Result, error::invalid};

/// The keys on the way to each leaf, with dots between them, and its size.
fn paths(space: &Space) -> Vec<(String, usize)> {
    let under = |key: String, part: &Space| {
        let join = move |(rest, size): (String, usize)| {
            (if rest.is_empty() { key.clone() } else { format!("{key}.{rest}") }, size)
        };
        paths(part).into_iter().map(join)
    };
    let text = |key: &Key| if let Key::Text(text) = key { text.clone() } else { key.to_string() };
    match space {
        Space::Leaf(leaf) => vec![(String::new(), leaf.size())],
        Space::Dict(parts) => parts.iter().flat_map(|(key, part)| under(text(key), part)).collect(),
        Space::Tuple(parts) => {
            (0..).zip(parts).flat_map(|(i, part)| under(format!("{i}"), part)).collect()
        }
    }
}

fn is_under(path: &str, name: &str) -> bool {
    !name.is_empty()
        && path.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

/// Refuses a name that no agent's observation has.
pub(super) fn check(encoding: &Encoding, layout: &Layout) -> Result<()> {
    let mut all: Vec<_> = match layout.members() {
        [] => paths(&layout.spaces().observation),
        team => team.iter().flat_map(|own| paths(&own.layout.spaces().observation)).collect(),
    };
    all.extend(layout.spaces().is_team().then(|| (TEAM_STATE.into(), 1)));
    let is_known = |name: &&String| all.iter().any(|(path, _)| is_under(path, name));
    let Some(name) = encoding.critic_only.iter().find(|name| !is_known(name)) else {
        return Ok(());
    };
    let mut known: Vec<_> =
        all.iter().map(|(path, _)| &path[..]).filter(|path| !path.is_empty()).collect();
    known.sort_unstable();
    known.dedup();
    Err(match known[..] {
        [] => invalid!(
            "critic_only names {name:?}, but the observation is one array; make it a Dict, with that as one of its parts"
        ),
        _ => invalid!(
            "critic_only names {name:?}, which is no part of the observation; use {}",
            names::one_of(&known)
        ),
    })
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
