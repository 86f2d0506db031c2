//! Which columns of a log hold what.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::agents::{self, AgentColumns, OUTCOMES};
use super::role::{ROLES, Role, SEPARATORS, folded};
use crate::settings::nearest;
use crate::{Result, error::invalid};

pub(super) fn listed(names: &[String]) -> String {
    let shown: Vec<_> = names.iter().take(40).map(|name| format!("{name:.40}")).collect();
    shown.join(", ") + if names.len() > 40 { ", ..." } else { "" }
}

/// The number that a name ends with, and what comes before it.
pub(super) fn numbered(name: &str) -> Option<(&str, u64)> {
    let name = name.trim_end_matches([']', ')']);
    let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
    Some((stem, name[stem.len()..].parse().ok()?))
}

/// The columns of a log that are named for a role, such as `obs` or `rewards`. The other roles go by their usual names.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Columns(BTreeMap<String, Vec<String>>);

impl Columns {
    /// The same, with these columns for a `role`. No column means that the log has nothing of the kind.
    pub fn with(mut self, role: &str, names: &[impl AsRef<str>]) -> Result<Self> {
        let known = ROLES.iter().map(|(role, _)| *role).filter(|&role| role != Role::Done);
        let Some(role) = known.clone().find(|own| own.stems().any(|stem| stem == folded(role)))
        else {
            let all: Vec<_> = known.map(Role::name).collect();
            return Err(invalid!("no column can be named for {role:?}; use {}", all.join(", ")));
        };
        let names: Vec<_> = names.iter().map(|name| name.as_ref().to_owned()).collect();
        if names.len() > 1 && !role.is_wide() {
            return Err(invalid!("{} is one column, but {} are named", role.name(), names.len()));
        } else if self.0.insert(role.name().into(), names).is_some() {
            return Err(invalid!("the columns of {} are named twice; list them once", role.name()));
        }
        Ok(self)
    }

    pub(super) fn is_named(&self, role: Role) -> bool {
        self.0.contains_key(role.name())
    }

    /// The place and the role of each of `names` that is needed, in their order.
    #[doc(hidden)]
    pub fn wanted(&self, names: &[String]) -> Result<Vec<(usize, Role)>> {
        let roles = self.roles(names)?;
        let each = roles.all().flat_map(|(role, own)| own.into_iter().map(move |i| (i, role)));
        let mut wanted: Vec<_> = each.collect();
        wanted.sort_by_key(|&(i, _)| i);
        wanted.dedup_by_key(|&mut (i, _)| i);
        Ok(wanted)
    }

    pub(super) fn roles(&self, names: &[String]) -> Result<Roles> {
        let (keys, mut roles) = (names.iter().map(|name| folded(name)).collect(), Roles::default());
        let header = Header { names, keys };
        for (role, _) in ROLES {
            if let Some(own) = self.0.get(role.name()) {
                roles.shared[role as usize] =
                    own.iter().map(|name| header.find(name)).collect::<Result<_>>()?;
            }
        }
        let named = roles.shared.concat();
        for (role, _) in ROLES.into_iter().filter(|&(role, _)| !self.is_named(role)) {
            let partners = (role == Role::NextObs).then(|| header.next_of(roles.of(Role::Obs)));
            roles.shared[role as usize] = match partners.transpose()?.flatten() {
                Some(partners) => partners,
                None => header.usual(role, &named)?,
            };
        }
        if let Some(role) =
            [Role::Obs, Role::Actions].into_iter().find(|&own| roles.of(own).is_empty())
        {
            let (role, all) = (role.name(), listed(names));
            return Err(invalid!(
                "no column holds {role}; name them with --columns {role}=A,B, or in Python with \
                 kr.Data(..., {role}=[...]). There are: {all}"
            ));
        }
        let (taken, unnamed) =
            (roles.shared.concat(), OUTCOMES.into_iter().filter(|&own| !self.is_named(own)));
        let taken: std::collections::HashSet<_> = taken.into_iter().collect();
        let free = (0..names.len()).filter(|own| !taken.contains(own));
        roles.agents = agents::find(names, roles.of(Role::Actions), unnamed, free);
        Ok(roles)
    }
}

/// The columns of each role.
#[derive(Default)]
pub(super) struct Roles {
    shared: [Vec<usize>; ROLES.len()],
    /// Those that have outcomes of their own, by [`super::role::path_key`].
    pub(super) agents: BTreeMap<String, AgentColumns>,
}

impl Roles {
    pub(super) fn of(&self, role: Role) -> &[usize] {
        &self.shared[role as usize]
    }

    pub(super) fn one(&self, role: Role) -> Option<usize> {
        self.of(role).first().copied()
    }

    /// The same, and then each agent's.
    pub(super) fn with_agents(&self, role: Role) -> impl Iterator<Item = usize> {
        let own = self.agents.values().filter_map(move |agent| agent.of(role));
        self.of(role).iter().copied().chain(own)
    }

    /// Each role that has columns.
    pub(super) fn all(&self) -> impl Iterator<Item = (Role, Vec<usize>)> {
        let each =
            ROLES.iter().map(|&(role, _)| (role, self.with_agents(role).collect::<Vec<_>>()));
        each.filter(|(_, own)| !own.is_empty())
    }
}

struct Header<'a> {
    names: &'a [String],
    keys: Vec<String>,
}

impl Header<'_> {
    /// The column of this very name, or else the one that is spelled like it.
    fn position(&self, name: &str) -> Result<Option<usize>> {
        let key = folded(name);
        let alike: Vec<_> = (0..self.keys.len()).filter(|&i| self.keys[i] == key).collect();
        let same: Vec<_> = alike.iter().copied().filter(|&i| self.names[i] == name).collect();
        match (&same[..], &alike[..]) {
            (&[one], _) | ([], &[one]) => Ok(Some(one)),
            (_, []) => Ok(None),
            _ => Err(invalid!("several columns are called {name:?}; give each its own name")),
        }
    }

    fn find(&self, name: &str) -> Result<usize> {
        self.position(name)?.ok_or_else(|| {
            let advice = match self.names.iter().any(|own| own.contains('\u{fffd}')) {
                true => "the header is not in UTF-8, so save the file as CSV UTF-8".into(),
                false => nearest(name, self.names.iter().take(1000).map(String::as_str)),
            };
            invalid!("there is no column {name:?}; {advice}")
        })
    }

    /// The columns such as `next_X` or `X_next` for each of `obs`, if any has one.
    fn next_of(&self, obs: &[usize]) -> Result<Option<Vec<usize>>> {
        let places: std::collections::HashMap<_, _> = self.keys.iter().zip(0..).collect();
        let partner = |&i: &usize| {
            let key = &self.keys[i];
            [format!("next_{key}"), format!("{key}_next")]
                .iter()
                .find_map(|own| places.get(own).copied())
        };
        let partners: Vec<_> = obs.iter().map(partner).collect();
        match partners.iter().position(Option::is_none) {
            Some(i) if partners.iter().any(Option::is_some) => Err(invalid!(
                "some observations have a column for the next step, but {} has none; add it, or name no \
                 columns for next_obs to take them from the next row",
                self.names[obs[i]]
            )),
            _ => Ok(partners.into_iter().collect()),
        }
    }

    /// Those with the first of the role's names that any has, apart from the `taken` ones. Numbered ones are in
    /// the order of their numbers.
    fn usual(&self, role: Role, taken: &[usize]) -> Result<Vec<usize>> {
        let is_free = |i: &usize| !taken.contains(i);
        for stem in role.stems() {
            if let Some(own) = self.position(stem)?.filter(is_free) {
                return Ok(vec![own]);
            }
            let is_part = |&i: &usize| {
                let (name, key) = (&self.names[i], &self.keys[i]);
                role.is_wide()
                    && role.suffix(name).is_some_and(|rest| rest.len() + stem.len() == name.len())
                    && key.starts_with(stem)
                    && !key.ends_with("_next")
                    && (role != Role::Obs || Role::NextObs.suffix(name).is_none())
                    && (role != Role::Actions || Role::Masks.suffix(name).is_none())
            };
            let mut parts: Vec<_> = (0..self.keys.len()).filter(is_free).filter(is_part).collect();
            let mut seen = std::collections::HashSet::new();
            if let Some(&twice) = parts.iter().find(|&&i| !seen.insert(&self.names[i])) {
                self.position(&self.names[twice])?;
            }
            let number = |i: usize| numbered(&self.keys[i]);
            let first = parts.first().and_then(|&i| number(i)).map(|(stem, _)| stem);
            let is_plain = |&i: &usize| {
                number(i).is_some_and(|(own, _)| own.trim_end_matches(SEPARATORS) == stem)
            };
            if let Some(&odd) = parts.iter().find(|i| !is_plain(i))
                && parts.iter().any(|i| is_plain(i) && !self.keys[*i].contains('.'))
            {
                let (odd, role) = (&self.names[odd], role.name());
                return Err(invalid!(
                    "{odd} may or may not belong with the numbered columns of {role}; name those that do with \
                     --columns {role}=A,B, or in Python with kr.Data(..., {role}=[...])"
                ));
            } else if parts.iter().all(|&i| number(i).is_some_and(|(stem, _)| Some(stem) == first))
            {
                parts.sort_by_key(|&i| number(i));
            }
            if !parts.is_empty() {
                return Ok(parts);
            }
        }
        Ok(Vec::new())
    }
}
