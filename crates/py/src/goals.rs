//! A Python environment's rule for other goals. `_goals.py` is the other end.

use kestrel_rl::host::GoalRule;
use kestrel_rl::{Outcome, Result};
use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;

use crate::errors::in_python;

pub(crate) struct Rule(pub(crate) Py<PyAny>);

impl GoalRule for Rule {
    fn compute(
        &mut self,
        achieved: &[f64],
        desired: &[f64],
        _: usize,
        out: &mut Vec<Outcome>,
    ) -> Result<()> {
        in_python(|py| {
            let [achieved, desired] = [achieved, desired].map(|own| PyArray1::from_slice(py, own));
            let (rewards, terminated): (PyReadonlyArray1<f64>, PyReadonlyArray1<bool>) =
                self.0.bind(py).call1((achieved, desired))?.extract()?;
            let (rewards, terminated) = (rewards.as_array(), terminated.as_array());
            out.extend(
                rewards.iter().zip(terminated).map(|(&reward, &ends)| Outcome::new(reward, ends)),
            );
            Ok(())
        })
    }
}
