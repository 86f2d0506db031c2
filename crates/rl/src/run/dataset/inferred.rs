//! Spaces that are taken from a log.

use std::collections::BTreeMap;

use kestrel_env::{DType, Kind, Leaf, Space, Spaces};

use super::columns::Roles;
use super::parts::path;
use super::role::Role;
use super::table::Table;
use crate::{Result, error::invalid};

/// An action of whole numbers is discrete up to so many values.
const MAX_DISCRETE: f64 = 32.0;

/// Observations have no bounds. Continuous actions have those that are given in `ranges`, for all or for each, or
/// else the lowest and the highest in the log.
pub(super) fn spaces(table: &Table, roles: &Roles, ranges: &[[f64; 2]]) -> Result<Spaces> {
    let observation = nested(table, Role::Obs, roles.of(Role::Obs), &|own| observed(table, own));
    let size = |role| roles.of(role).iter().map(|&field| table.fields[field].size()).sum::<usize>();
    let (fields, count) = (roles.of(Role::Actions), size(Role::Actions));
    let action = match ranges.len() {
        0 if count == 1 && size(Role::Masks) > 1 => Space::discrete(size(Role::Masks)),
        0 => nested(table, Role::Actions, fields, &|own| acted(table, own)),
        given if given == 1 || given == count => {
            let [low, high] =
                [0, 1].map(|end| ranges.iter().map(|own| own[end]).collect::<Vec<_>>());
            Space::Leaf(Leaf::new(Kind::Box, DType::Float32, &[count], &low, &high))
        }
        given => {
            return Err(invalid!(
                "there are {count} actions and {given} ranges; give one, or one each"
            ));
        }
    };
    if let (Space::Dict(seen), Space::Dict(acted)) = (&observation, &action)
        && seen.len() > 1
        && seen.iter().map(|own| &own.0).eq(acted.iter().map(|own| &own.0))
    {
        return Err(invalid!(
            "obs and actions have the same keys, which may be the agents of a team or the parts of one agent; give \
             the environment or its spaces"
        ));
    }
    Ok(Spaces::new(observation, action))
}

/// A `Dict` if the fields have names such as `obs.stock`, or if an image is among several. Otherwise one array.
fn nested(table: &Table, role: Role, fields: &[usize], leaf: &dyn Fn(&[usize]) -> Leaf) -> Space {
    let is_key = |&field: &usize| {
        let suffix = role.suffix(&table.fields[field].name).and_then(|own| own.strip_prefix('.'));
        suffix.is_some_and(|key| key.parse::<u64>().is_err())
            || (fields.len() > 1 && table.fields[field].shape.len() > 1)
    };
    if !fields.iter().any(is_key) {
        return Space::Leaf(leaf(fields));
    }
    dict(fields.iter().map(|&field| (path(table, role, field), field)).collect(), leaf)
}

fn dict(fields: Vec<(&str, usize)>, leaf: &dyn Fn(&[usize]) -> Leaf) -> Space {
    let mut parts = BTreeMap::<_, Vec<_>>::new();
    for (path, field) in fields {
        let (key, rest) = path.split_once('.').unwrap_or((path, ""));
        parts.entry(key).or_default().push((rest, field));
    }
    Space::dict(parts.into_iter().map(|(key, own)| match own[..] {
        [("", field), ..] => (key, Space::Leaf(leaf(&[field]))),
        _ => (key, dict(own, leaf)),
    }))
}

fn shape(table: &Table, fields: &[usize]) -> Vec<usize> {
    match fields {
        &[one] if !table.fields[one].shape.is_empty() => table.fields[one].shape.clone(),
        _ => vec![fields.iter().map(|&field| table.fields[field].size()).sum()],
    }
}

fn observed(table: &Table, fields: &[usize]) -> Leaf {
    let shape = shape(table, fields);
    match table.fields[fields[0]].dtype {
        DType::Uint8 if shape.len() > 1 => {
            Leaf::new(Kind::Box, DType::Uint8, &shape, &[0.0], &[255.0])
        }
        DType::Bool if shape.len() > 1 => Leaf::new(Kind::Box, DType::Bool, &shape, &[0.0], &[1.0]),
        _ => Leaf::new(Kind::Box, DType::Float32, &shape, &[f64::NEG_INFINITY], &[f64::INFINITY]),
    }
}

fn acted(table: &Table, fields: &[usize]) -> Leaf {
    let shape = shape(table, fields);
    let size = shape.iter().product();
    let (mut low, mut high) = (vec![f64::INFINITY; size], vec![f64::NEG_INFINITY; size]);
    for row in 0..table.rows() {
        let values = fields.iter().flat_map(|&field| table.numbers(row, field));
        for (i, x) in values.enumerate().filter(|(_, x)| x.is_finite()) {
            (low[i], high[i]) = (low[i].min(x), high[i].max(x));
        }
    }
    // A column of nothing but gaps is refused later, with its first row.
    (0..size)
        .filter(|&i| low[i] > high[i])
        .collect::<Vec<_>>()
        .into_iter()
        .for_each(|i| (low[i], high[i]) = (0.0, 0.0));
    let is_few = low.iter().zip(&high).all(|(low, high)| high - low < MAX_DISCRETE);
    if !is_few || fields.iter().any(|&field| !is_whole(table, field)) {
        return Leaf::new(Kind::Box, DType::Float32, &shape, &low, &high);
    }
    match size {
        1 => Leaf::new(Kind::Discrete, DType::Int64, &[], &low, &high),
        _ => Leaf::new(Kind::MultiDiscrete, DType::Int64, &shape, &low, &high),
    }
}

/// A gap, as in an episode's last row, turns a DataFrame's whole numbers into floats.
fn is_whole(table: &Table, field: usize) -> bool {
    let values = || (0..table.rows()).flat_map(|row| table.numbers(row, field));
    table.fields[field].is_whole
        || (values().all(|x| x.is_nan() || x.fract() == 0.0) && values().any(f64::is_nan))
}
