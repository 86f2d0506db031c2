//! The state that `predict` takes and gives.

use kestrel_rl::{DType, Error};
use pyo3::prelude::*;

use crate::arrays::{Numbers, array, shown};
use crate::errors::raised;

/// The arguments `state` and `episode_start`.
pub(crate) type PolicyState<'py> = (Bound<'py, PyAny>, Bound<'py, PyAny>);

/// Sets a policy's `state` for some `rows` to the caller's, or to zeros where there is none.
pub(crate) fn take(state: &mut [f32], rows: usize, (given, starts): PolicyState) -> PyResult<()> {
    let (size, mut numbers) = (state.len() / rows.max(1), Numbers::default());
    let refuse = |text: String| Err(raised(Error::Invalid(text)));
    state.fill(0.0);
    if !given.is_none() {
        let is_read = numbers.read(&given) && numbers.values.len() == state.len();
        if !(is_read && numbers.values.iter().all(|&x| (x as f32).is_finite())) {
            return refuse(format!(
                "state is {}; give None, or what predict returned for as many observations, which \
                 has the shape ({rows}, {size})",
                shown(&given)
            ));
        }
        state.iter_mut().zip(&numbers.values).for_each(|(ours, &x)| *ours = x as f32);
    }
    if !starts.is_none() {
        if !(numbers.read(&starts) && [1, rows].contains(&numbers.values.len())) {
            let given = shown(&starts);
            return refuse(format!(
                "episode_start is {given}; give a bool for each of {rows} rows"
            ));
        }
        let rows = state.chunks_exact_mut(size.max(1)).zip(numbers.values.iter().cycle());
        rows.filter(|(_, starts)| **starts != 0.0).for_each(|(row, _)| row.fill(0.0));
    }
    Ok(())
}

pub(crate) fn give<'py>(
    py: Python<'py>,
    state: &[f32],
    rows: usize,
) -> PyResult<Bound<'py, PyAny>> {
    array(py, DType::Float32, &[rows, state.len() / rows], state.iter().map(|&x| x.into()))
}
