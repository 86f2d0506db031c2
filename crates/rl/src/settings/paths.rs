//! The names by which settings mean parts of an observation.

use kestrel_env::{Layout, Space};

use super::names;
use crate::{Result, error::invalid};

/// The keys on the way to each leaf, with dots between them, and its size.
pub(super) fn paths(space: &Space) -> Vec<(String, usize)> {
    space.paths("").into_iter().map(|(path, leaf)| (path, leaf.size())).collect()
}

pub(super) fn is_under(path: &str, name: &str) -> bool {
    !name.is_empty()
        && path.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

/// Refuses any of the `names` in the setting of this `key` that no agent's observation has. The `remedy` is for one
/// that has no parts.
pub(super) fn check_known<'a>(
    key: &str,
    mut names: impl Iterator<Item = &'a String>,
    layout: &Layout,
    remedy: &str,
) -> Result<()> {
    let all: Vec<_> = match layout.members() {
        [] => paths(&layout.spaces().observation),
        team => team.iter().flat_map(|own| paths(&own.layout.spaces().observation)).collect(),
    };
    let Some(name) = names.find(|name| !all.iter().any(|(path, _)| is_under(path, name))) else {
        return Ok(());
    };
    let mut known: Vec<_> =
        all.iter().map(|(path, _)| &path[..]).filter(|path| !path.is_empty()).collect();
    known.sort_unstable();
    known.dedup();
    Err(match known[..] {
        [] => invalid!("{key} names {name:?}, but the observation is one array; {remedy}"),
        _ => invalid!(
            "{key} names {name:?}, which is no part of the observation; use {}",
            names::one_of(&known)
        ),
    })
}
