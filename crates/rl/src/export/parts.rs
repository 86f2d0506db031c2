//! A part of the observation with layers of its own.

use super::graph::Value;
use super::layers::{Layers, Set};
use crate::model::{Flags, Form, Part};

/// The features of the part of this `name`. `columns` gives the vector's, normalized.
pub(super) fn encode<'g>(
    layers: &Layers<'g>,
    name: &str,
    part: &Part,
    input: Value<'g>,
    columns: impl Fn() -> Value<'g>,
) -> Value<'g> {
    let grid @ [_, rows, _] = part.input.grid();
    let (mut x, number) = (input.reshape(&grid), |x: f32| input.graph.number(x.into()));
    x = part.factor.map_or(x, |factor| x * number(factor));
    let set = part.flags.as_ref().map(|flags| {
        let (flags, absent) = match *flags {
            Flags::Apart(ref own) => (columns().cols(own.clone()).reshape(&[1, rows, 1]), 0.0),
            Flags::Within(column, absent) => (x.slice(3, column..column + 1), absent),
        };
        let is_present = (flags - number(absent)).cast(kestrel_env::DType::Bool);
        // Whatever the padding holds must not overflow.
        x = is_present.select(x.slice(3, 0..part.segments[0].input.len()), number(0.0));
        Set { rows, is_present }
    });
    for (place, segment) in part.segments.iter().enumerate() {
        let set = set.filter(|_| matches!(segment.input, Form::Set(_)));
        let input = if set.is_some() { x } else { x.reshape(&segment.input.grid()) };
        x = layers.grids(&format!("{name}.{place}"), input, set);
    }
    x.reshape(&[part.width])
}
