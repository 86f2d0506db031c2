//! The state visitor. Whatever holds training state shows it once, and files, `parameters` and
//! copies are written once on top.

use std::collections::HashMap;
use std::io::{self, Read};

use kestrel_env::{ObsNormalizer, Observations, RewardNormalizer};
use kestrel_nn::{Block, Optimizer, Stack};
use safetensors::Dtype;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

/// Something that a checkpoint saves and restores.
pub trait State {
    /// Shows each part to `visitor`, which may read or replace it.
    fn visit(&mut self, visitor: &mut Visitor);
}

/// Walks a [`State`], and names each part by its path.
pub struct Visitor<'a> {
    path: String,
    each: &'a mut dyn FnMut(&str, Item),
    /// The networks that it has passed, if they are wanted.
    stacks: Option<HashMap<String, Stack>>,
}

pub(crate) enum Item<'a> {
    /// Numbers whose shape follows from the settings.
    Tensor(&'a [usize], Numbers<'a>),
    /// Numbers that grow with experience.
    Column(&'a mut dyn Column),
    Value(&'a mut dyn Json),
}

pub(crate) enum Numbers<'a> {
    F32(&'a mut [f32]),
    F64(&'a mut [f64]),
}

/// Calls `each` with the path and the content of every part of `state`.
pub(crate) fn walk(state: &mut dyn State, mut each: impl FnMut(&str, Item)) {
    state.visit(&mut Visitor { path: String::new(), each: &mut each, stacks: None });
}

/// Every network of `state`, by its path.
pub(crate) fn stacks(state: &mut dyn State) -> HashMap<String, Stack> {
    let stacks = Some(HashMap::new());
    let mut visitor = Visitor { path: String::new(), each: &mut |_, _| {}, stacks };
    state.visit(&mut visitor);
    visitor.stacks.unwrap_or_default()
}

impl Visitor<'_> {
    /// A part with parts of its own, such as a network or an optimizer.
    pub fn part(&mut self, name: &str, state: &mut dyn State) {
        self.under(name, |visitor| state.visit(visitor));
    }

    /// A small value, such as a counter or a random stream.
    pub fn value(&mut self, name: &str, value: &mut (impl Serialize + DeserializeOwned)) {
        self.item(name, Item::Value(value));
    }

    /// Numbers that come and go with experience, such as a target for each step of a rollout.
    pub fn numbers(&mut self, name: &str, numbers: &mut Vec<f32>) {
        self.column(name, numbers);
    }

    pub(crate) fn column(&mut self, name: &str, column: &mut dyn Column) {
        self.item(name, Item::Column(column));
    }

    pub(crate) fn statistic(&mut self, name: &str, values: &mut [f64]) {
        self.item(name, Item::Tensor(&[values.len()], Numbers::F64(values)));
    }

    fn tensor(&mut self, name: &str, shape: &[usize], values: &mut [f32]) {
        self.item(name, Item::Tensor(shape, Numbers::F32(values)));
    }

    fn item(&mut self, name: &str, item: Item) {
        self.under(name, |visitor| (visitor.each)(&visitor.path, item));
    }

    pub(crate) fn under(&mut self, name: &str, visit: impl FnOnce(&mut Self)) {
        let len = self.path.len();
        self.path.extend([if len == 0 { "" } else { "." }, name]);
        visit(self);
        self.path.truncate(len);
    }
}

impl State for Block {
    fn visit(&mut self, visitor: &mut Visitor) {
        self.update(|name, shape, values| visitor.tensor(name, shape, values));
    }
}

impl State for Stack {
    fn visit(&mut self, visitor: &mut Visitor) {
        if let Some(stacks) = &mut visitor.stacks {
            stacks.insert(visitor.path.clone(), self.clone());
        }
        self.block().clone().visit(visitor);
    }
}

impl State for Optimizer {
    fn visit(&mut self, visitor: &mut Visitor) {
        visitor.value("steps", self.steps_mut());
        self.update_moments(|name, shape, values| visitor.tensor(name, shape, values));
    }
}

/// They have as many rows afterwards as all their parts reach.
impl State for Observations {
    fn visit(&mut self, visitor: &mut Visitor) {
        visitor.column("vector", &mut self.vector);
        visitor.column("pixels", &mut self.pixels);
        visitor.column("mask", &mut self.mask);
        let shape = self.shape();
        let parts = [
            (self.vector.len(), shape.vector),
            (self.pixels.len(), shape.pixels),
            (self.mask.len(), shape.mask),
        ];
        self.resize(
            parts.iter().filter_map(|(len, width)| len.checked_div(*width)).min().unwrap_or(0),
        );
    }
}

impl State for ObsNormalizer {
    fn visit(&mut self, visitor: &mut Visitor) {
        visitor.statistic("count", &mut self.count);
        visitor.statistic("mean", &mut self.mean);
        visitor.statistic("variance", &mut self.variance);
        visitor.statistic("reach", &mut self.reach);
        visitor.statistic("resolution", &mut self.resolution);
        visitor.statistic("age", &mut self.age);
        visitor.statistic("recent_mean", &mut self.recent_mean);
        visitor.statistic("recent_variance", &mut self.recent_variance);
        visitor.statistic("offset", &mut self.origin.offset);
        visitor.statistic("unit", &mut self.origin.unit);
        self.refresh();
    }
}

impl State for RewardNormalizer {
    fn visit(&mut self, visitor: &mut Visitor) {
        let one = std::slice::from_mut;
        visitor.statistic("count", one(&mut self.count));
        visitor.statistic("mean", one(&mut self.mean));
        visitor.statistic("variance", one(&mut self.variance));
        visitor.statistic("peaks", &mut self.peaks);
        visitor.statistic("gamma", one(&mut self.gamma));
        visitor.statistic("reward_mean", one(&mut self.reward_mean));
        visitor.statistic("terminal_share", one(&mut self.terminal_share));
        visitor.statistic("centred", one(&mut self.centred));
        visitor.statistic("centred_squares", &mut self.centred_squares);
        visitor.statistic("centred_peaks", &mut self.centred_peaks);
        self.bound
            .iter_mut()
            .for_each(|own| visitor.statistic("largest_returns", &mut own.largest));
        self.hindsight_peak
            .iter_mut()
            .for_each(|own| visitor.statistic("hindsight_peak", one(own)));
    }
}

impl State for () {
    fn visit(&mut self, _: &mut Visitor) {}
}

impl<T: State> State for [T] {
    fn visit(&mut self, visitor: &mut Visitor) {
        self.iter_mut().enumerate().for_each(|(i, part)| visitor.part(&i.to_string(), part));
    }
}

impl<T: State, const N: usize> State for [T; N] {
    fn visit(&mut self, visitor: &mut Visitor) {
        self[..].visit(visitor);
    }
}

/// The settings decide its length, which a checkpoint does not change.
impl<T: State> State for Vec<T> {
    fn visit(&mut self, visitor: &mut Visitor) {
        self[..].visit(visitor);
    }
}

impl Numbers<'_> {
    pub(crate) fn dtype(&self) -> Dtype {
        if matches!(self, Self::F32(_)) { Dtype::F32 } else { Dtype::F64 }
    }

    pub(crate) fn bytes(&mut self) -> &mut [u8] {
        match self {
            Self::F32(values) => bytemuck::cast_slice_mut(values),
            Self::F64(values) => bytemuck::cast_slice_mut(values),
        }
    }

    pub(crate) fn are_finite(&self) -> bool {
        match self {
            Self::F32(values) => values.iter().all(|x| x.is_finite()),
            Self::F64(values) => values.iter().all(|x| x.is_finite()),
        }
    }

    pub(crate) fn to_vec(&self) -> Vec<f64> {
        match self {
            Self::F32(values) => values.iter().map(|&x| x.into()).collect(),
            Self::F64(values) => values.to_vec(),
        }
    }

    pub(crate) fn set(&mut self, new: &[f64]) {
        match self {
            Self::F32(values) => values.iter_mut().zip(new).for_each(|(x, &new)| *x = new as f32),
            Self::F64(values) => values.copy_from_slice(new),
        }
    }
}

pub(crate) trait Json {
    fn get(&self) -> serde_json::Result<Value>;
    fn set(&mut self, value: &Value) -> serde_json::Result<()>;
}

impl<T: Serialize + DeserializeOwned> Json for T {
    fn get(&self) -> serde_json::Result<Value> {
        serde_json::to_value(self)
    }

    fn set(&mut self, value: &Value) -> serde_json::Result<()> {
        T::deserialize(value).map(|value| *self = value)
    }
}

pub(crate) trait Column {
    fn dtype(&self) -> Dtype;
    fn bytes(&self) -> &[u8];
    /// Replaces the contents with `len` values.
    fn read(&mut self, len: usize, from: &mut dyn Read) -> io::Result<()>;
}

macro_rules! column {
    ($($type:ty: $dtype:ident),*) => {$(
        impl Column for Vec<$type> {
            fn dtype(&self) -> Dtype {
                Dtype::$dtype
            }

            fn bytes(&self) -> &[u8] {
                bytemuck::cast_slice(self)
            }

            fn read(&mut self, len: usize, from: &mut dyn Read) -> io::Result<()> {
                self.resize(len, Default::default());
                from.read_exact(bytemuck::cast_slice_mut(self))
            }
        }
    )*};
}
column!(f32: F32, f64: F64, u32: U32, u8: U8);

impl Column for Vec<bool> {
    fn dtype(&self) -> Dtype {
        Dtype::BOOL
    }

    fn bytes(&self) -> &[u8] {
        bytemuck::cast_slice(self)
    }

    fn read(&mut self, len: usize, from: &mut dyn Read) -> io::Result<()> {
        let mut buffer = [0; 1 << 12];
        self.resize(len, false);
        for flags in self.chunks_mut(buffer.len()) {
            from.read_exact(&mut buffer[..flags.len()])?;
            flags.iter_mut().zip(buffer).for_each(|(flag, byte)| *flag = byte != 0);
        }
        Ok(())
    }
}
