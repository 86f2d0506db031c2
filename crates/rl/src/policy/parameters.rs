//! A policy's numbers, by name.

use super::Policy;
use super::file::Stored;
use crate::state::{Item, Numbers, State, walk};
use crate::{Result, error::invalid};

/// One tensor of a network, or one statistic of a normalizer.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Parameter {
    /// Its path, such as `actor.0.weight`.
    pub name: String,
    /// Its shape. A weight's is `[inputs, outputs]`.
    pub shape: Vec<usize>,
    /// Its values, row after row.
    pub values: Vec<f64>,
}

impl Parameter {
    /// A tensor to set.
    pub fn new(name: impl Into<String>, shape: &[usize], values: Vec<f64>) -> Self {
        Self { name: name.into(), shape: shape.to_vec(), values }
    }

    pub(crate) fn all_of(state: &mut dyn State) -> Vec<Self> {
        let mut all = Vec::new();
        walk(state, |name, item| {
            if let Item::Tensor(shape, numbers) = item {
                all.push(Self::new(name, shape, numbers.to_vec()));
            }
        });
        all
    }

    /// Whether it belongs to a normalizer.
    pub fn is_statistic(&self) -> bool {
        self.name.contains("_normalizer.")
    }

    fn check(&self, current: &[Self]) -> Result<()> {
        let Self { name, shape, values } = self;
        let Some(ours) = current.iter().find(|ours| ours.name == *name) else {
            let names: Vec<_> = current.iter().map(|ours| ours.name.as_str()).collect();
            return Err(invalid!("there is no parameter {name:?}; there are {}", names.join(", ")));
        };
        if *shape != ours.shape || values.len() != ours.values.len() {
            let (len, wanted) = (values.len(), &ours.shape);
            return Err(invalid!(
                "{name} has the shape {shape:?} and {len} values; give {wanted:?}"
            ));
        }
        let sizes = ["count", "variance", "reach", "resolution", "age", "unit", "peaks", "squares"];
        let is_size = self.is_statistic() && sizes.iter().any(|size| name.ends_with(size));
        let signed = !is_size && !name.ends_with(".running_variance");
        let finite =
            |x: f64| if self.is_statistic() { x.is_finite() } else { (x as f32).is_finite() };
        match values.iter().find(|&&x| !finite(x) || (x < 0.0 && !signed)) {
            Some(x) if finite(*x) => Err(invalid!("{name} holds {x}; it cannot be negative")),
            Some(x) => Err(invalid!("{name} holds {x:e}; give finite numbers")),
            None => Ok(()),
        }
    }
}

impl Policy {
    /// A copy of every weight, and of the normalizers' statistics.
    pub fn parameters(&mut self) -> Vec<Parameter> {
        Parameter::all_of(&mut Stored(self))
    }

    /// A policy of the same shape, whose weights are yet to be set.
    pub(crate) fn blank_copy(&self) -> Self {
        Self::blank(self.about.clone(), self.layout.clone(), u64::MAX).expect("it was built once")
    }

    /// Every parameter's bytes, one after another.
    pub(crate) fn export_bytes(&mut self) -> Vec<u8> {
        let mut all = Vec::new();
        self.each_tensor(|bytes| all.extend_from_slice(bytes));
        all
    }

    /// Takes what a policy of the same shape exported from the start of `all`, and returns the length of that.
    pub(crate) fn import_bytes(&mut self, all: &[u8]) -> usize {
        let mut rest = all;
        self.each_tensor(|bytes| {
            bytes.copy_from_slice(rest.split_off(..bytes.len()).expect("the same shape"))
        });
        all.len() - rest.len()
    }

    /// Shows the weights of the networks that choose actions, and the Lagrange multipliers of the actor's loss. Those
    /// grow for as long as the actor does not answer them.
    pub(crate) fn visit_acting_weights(&mut self, mut visit: impl FnMut(&mut [f32])) {
        let starts = ["actor.", "encoder.", "log_ent_coef", "multiplier"];
        walk(&mut Stored(self), |name, item| {
            if let Item::Tensor(_, Numbers::F32(weights)) = item
                && starts.iter().any(|start| name.starts_with(start))
                && !name.starts_with("encoder.critic.")
            {
                visit(weights);
            }
        });
    }

    fn each_tensor(&mut self, mut visit: impl FnMut(&mut [u8])) {
        walk(&mut Stored(self), |_, item| {
            if let Item::Tensor(_, mut numbers) = item {
                visit(numbers.bytes());
            }
        });
    }

    /// Replaces the parameters named, or none of them if one does not fit.
    pub(crate) fn set_parameters(&mut self, parameters: &[Parameter]) -> Result<()> {
        let current = self.parameters();
        parameters.iter().try_for_each(|parameter| parameter.check(&current))?;
        walk(&mut Stored(self), |name, item| {
            let new = parameters.iter().find(|parameter| parameter.name == name);
            if let (Item::Tensor(_, mut numbers), Some(new)) = (item, new) {
                numbers.set(&new.values);
            }
        });
        Ok(())
    }
}
