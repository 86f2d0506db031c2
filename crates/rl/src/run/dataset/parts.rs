//! The columns behind each part of a space.

use kestrel_env::{Leaf, Space};

use super::columns::numbered;
use super::role::{Role, SEPARATORS, path_key};
use super::table::Table;
use crate::{Result, error::invalid};

/// One leaf of a space, and the fields that hold its values.
#[derive(Clone)]
pub(super) struct Part {
    pub(super) leaf: Leaf,
    pub(super) fields: Vec<usize>,
}

/// What a field's name says of its place in a space, such as `arm.angle` for `obs.arm.angle`.
pub(super) fn path(table: &Table, role: Role, field: usize) -> &str {
    let name = &table.fields[field].name;
    role.suffix(name).unwrap_or(name).trim_start_matches(SEPARATORS).trim()
}

/// The one of `fields` with this path, or those that add a number to it, in the order of those.
pub(super) fn named(table: &Table, role: Role, fields: &[usize], name: &str) -> Vec<usize> {
    if let Some(&same) = fields.iter().find(|&&field| path(table, role, field) == name) {
        return vec![same];
    }
    let (key, own) = (path_key(name), |field| path_key(path(table, role, field)));
    let number = |field| {
        let own = own(field);
        let (stem, number) = numbered(&own)?;
        (stem.trim_end_matches(SEPARATORS) == key).then_some(number)
    };
    let mut found: Vec<_> =
        fields.iter().copied().filter(|&f| own(f) == key || number(f).is_some()).collect();
    found.sort_by_key(|&field| number(field));
    found
}

/// A space of one leaf takes all `fields` in their order. In a nested one, each leaf takes those of its name.
pub(super) fn parts(
    table: &Table,
    role: Role,
    fields: &[usize],
    space: &Space,
) -> Result<Vec<Part>> {
    let mut all = space.paths("");
    all.retain(|(_, leaf)| leaf.size() > 0);
    let is_single = all.len() == 1;
    let part = |(name, leaf): (String, &Leaf)| {
        let fields = if is_single { fields.to_vec() } else { named(table, role, fields, &name) };
        if fields.is_empty() {
            return Err(invalid!(
                "there is no column {}.{name}, which the space {space} needs",
                role.name()
            ));
        }
        check_shape(table, &fields, leaf).map(|()| Part { leaf: leaf.clone(), fields })
    };
    all.into_iter().map(part).collect()
}

/// The `same` parts, in the `next` fields that stand for each of `fields`. They go by name if the names
/// are the same on both sides, and otherwise by their order.
pub(super) fn of_next(
    table: &Table,
    same: &[Part],
    fields: &[usize],
    next: &[usize],
) -> Result<Vec<Part>> {
    if fields.len() != next.len() {
        let (ours, theirs) = (table.names(fields), table.names(next));
        return Err(invalid!(
            "obs has the columns {ours}, but next_obs {theirs}; name one for each, or none to take them from the next \
             row, with --columns next_obs= or kr.Data(..., next_obs=[])"
        ));
    }
    let by_name = |role, fields: &[usize]| {
        let mut named: Vec<_> = fields.iter().map(|&own| (path(table, role, own), own)).collect();
        named.sort_by_key(|&(name, _)| name);
        named.into_iter().unzip::<_, _, Vec<_>, Vec<_>>()
    };
    let (ours, theirs) = (by_name(Role::Obs, fields), by_name(Role::NextObs, next));
    let are_namesakes = ours.0 == theirs.0 && !fields.iter().any(|own| next.contains(own));
    let (fields, next) = if are_namesakes { (&ours.1[..], &theirs.1[..]) } else { (fields, next) };
    let partner = |field: &usize| next[fields.iter().position(|own| own == field).unwrap_or(0)];
    let part = |Part { leaf, fields }: &Part| {
        let fields: Vec<_> = fields.iter().map(partner).collect();
        check_shape(table, &fields, leaf).map(|()| Part { leaf: leaf.clone(), fields })
    };
    same.iter().map(part).collect()
}

fn check_shape(table: &Table, fields: &[usize], leaf: &Leaf) -> Result<()> {
    let axes =
        |shape: &[usize]| shape.iter().copied().filter(|&side| side != 1).collect::<Vec<_>>();
    let size: usize = fields.iter().map(|&field| table.fields[field].size()).sum();
    let shape = match fields {
        &[one] => axes(&table.fields[one].shape),
        _ => vec![size],
    };
    let wanted = axes(leaf.shape());
    if size == leaf.size() && (shape.len() < 2 || wanted.len() < 2 || shape == wanted) {
        return Ok(());
    }
    Err(invalid!(
        "a row of {} has the shape {shape:?}, but its space is {leaf}; give values of that shape, or name \
         other columns",
        table.names(fields)
    ))
}
