//! Values of a space, between Python's nested form and Rust's flat one.
//!
//! A batch has the nesting of one value, with a leading axis on every array.

use std::fmt;

use kestrel_rl::{Key, Kind, Leaf, Observation, Space, Spaces};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyTuple};

use crate::arrays::{Numbers, array, shown};
use crate::errors::input_error;
use crate::sequences;

pub(crate) fn parse_spaces(json: &str) -> PyResult<Spaces> {
    serde_json::from_str(json).map_err(|error| input_error!("these spaces cannot be used: {error}"))
}

/// How many values an object holds.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Rows {
    One,
    Batch(usize),
}

impl Rows {
    pub(crate) fn count(self) -> usize {
        if let Self::Batch(count) = self { count } else { 1 }
    }

    /// The shape of this many values of `shape`.
    pub(crate) fn of(self, shape: &[usize]) -> Vec<usize> {
        let batch = (self != Self::One).then_some(self.count());
        batch.into_iter().chain(shape.iter().copied()).collect()
    }

    /// Finds out how many values of `shape` there are in `given`. Axes of length 1 may be missing
    /// or extra, but no others may move.
    fn within(given: &[usize], shape: &[usize], known: Option<Self>) -> Option<Self> {
        let is_like = |given: &[usize]| {
            given.iter().filter(|&&side| side != 1).eq(shape.iter().filter(|&&side| side != 1))
        };
        let batch = given.split_first().filter(|(_, rest)| is_like(rest));
        let batch = batch.map(|(&count, _)| Self::Batch(count));
        let one = is_like(given).then_some(Self::One);
        match known {
            Some(known) => [one, batch].contains(&Some(known)).then_some(known),
            None if given.len() > shape.len() => batch.or(one),
            None => one.or(batch),
        }
    }
}

/// The name of a part, which is spelled out only for an error.
enum Path<'a> {
    Root(&'a str),
    Part(&'a Path<'a>, &'a dyn fmt::Display),
}

impl fmt::Display for Path<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Root(name) => f.write_str(name),
            Self::Part(parent, key) => write!(f, "{parent}[{key}]"),
        }
    }
}

/// Reads values of spaces, and keeps its buffers. Actions are read as observations without images.
#[derive(Default)]
pub(crate) struct Reader {
    pub(crate) read: Vec<Observation>,
    numbers: Numbers,
    rows: Option<Rows>,
    /// The row that single values go to.
    first: usize,
    has_images: bool,
}

impl Reader {
    /// Fills `read` from `object`, which must hold `rows` if those are known.
    pub(crate) fn observations(
        &mut self,
        name: &str,
        space: &Space,
        object: &Bound<PyAny>,
        rows: Option<Rows>,
    ) -> PyResult<Rows> {
        self.has_images = true;
        self.all(name, space, object, rows)
    }

    /// As [`Reader::observations`].
    pub(crate) fn actions(
        &mut self,
        name: &str,
        space: &Space,
        object: &Bound<PyAny>,
        rows: Option<Rows>,
    ) -> PyResult<Rows> {
        self.has_images = false;
        self.all(name, space, object, rows)
    }

    fn all(
        &mut self,
        name: &str,
        space: &Space,
        object: &Bound<PyAny>,
        rows: Option<Rows>,
    ) -> PyResult<Rows> {
        self.read.iter_mut().for_each(Observation::clear);
        let path = Path::Root(name);
        let found = match list_of_values(space, object).filter(|_| rows != Some(Rows::One)) {
            Some(list) => {
                for (row, object) in list.iter().enumerate() {
                    (self.rows, self.first) = (Some(Rows::One), row);
                    self.part(&Path::Part(&path, &row), space, &object)?;
                }
                Rows::Batch(list.len())
            }
            None => {
                (self.rows, self.first) = (rows, 0);
                self.part(&path, space, object)?;
                self.rows.unwrap_or(Rows::One)
            }
        };
        if let Some(rows) = rows.filter(|&rows| rows != found) {
            return Err(input_error!("{name} has {} rows; give {}", found.count(), rows.count()));
        }
        self.read.resize_with(found.count(), Observation::default);
        Ok(found)
    }

    fn part(&mut self, path: &Path, space: &Space, object: &Bound<PyAny>) -> PyResult<()> {
        let misfit = || input_error!("{path} is {}, but its space is {space}", shown(object));
        match space {
            Space::Leaf(leaf) if leaf.kind() == Kind::Sequence => {
                self.numbers.read(&sequences::padded(&path.to_string(), leaf, object)?);
                self.leaf(path, leaf)
            }
            Space::Leaf(leaf)
                if self.has_images && leaf.is_image() && self.numbers.read_bytes(object) =>
            {
                self.leaf(path, leaf)
            }
            Space::Leaf(leaf) if self.numbers.read(object) => self.leaf(path, leaf),
            Space::Leaf(_) => Err(misfit()),
            Space::Dict(parts) => parts.iter().try_for_each(|(key, space)| {
                let part =
                    object.get_item(python_key(object.py(), key)?).map_err(|_| {
                        match object.is_instance_of::<PyDict>() {
                            true => input_error!("{path} lacks the key {key}, which its space has"),
                            false => misfit(),
                        }
                    })?;
                self.part(&Path::Part(path, key), space, &part)
            }),
            Space::Tuple(parts) if object.len().ok() != Some(parts.len()) => Err(misfit()),
            Space::Tuple(parts) => parts.iter().enumerate().try_for_each(|(index, space)| {
                let part = object.get_item(index).map_err(|_| misfit())?;
                self.part(&Path::Part(path, &index), space, &part)
            }),
        }
    }

    fn leaf(&mut self, path: &Path, leaf: &Leaf) -> PyResult<()> {
        let Numbers { shape, values, bytes } = &self.numbers;
        let Some(rows) = Rows::within(shape, leaf.shape(), self.rows) else {
            let wanted = self.rows.unwrap_or(Rows::One).of(leaf.shape());
            let or_batch = if self.rows.is_none() { ", or a batch of those" } else { "" };
            return Err(input_error!(
                "{path} has the shape {shape:?}, but its space {leaf} needs {wanted:?}{or_batch}"
            ));
        };
        self.rows = Some(rows);
        self.read.resize_with(self.read.len().max(self.first + rows.count()), Observation::default);
        let is_image = self.has_images && leaf.is_image();
        if let Some(x) = values.iter().find(|&&x| is_image && f64::from(x as u8) != x) {
            return Err(input_error!("{path} holds {x}, but its space {leaf} holds whole bytes"));
        }
        for (obs, bytes) in self.read[self.first..].iter_mut().zip(bytes.chunks(leaf.size().max(1)))
        {
            obs.extend_pixels(bytes.iter().copied());
        }
        for (obs, values) in
            self.read[self.first..].iter_mut().zip(values.chunks(leaf.size().max(1)))
        {
            match is_image {
                true => obs.extend_pixels(values.iter().map(|&x| x as u8)),
                false => obs.extend(values.iter().copied()),
            }
        }
        Ok(())
    }
}

/// A batch that is given as a list of dicts or of tuples.
fn list_of_values<'a, 'py>(
    space: &Space,
    object: &'a Bound<'py, PyAny>,
) -> Option<&'a Bound<'py, PyList>> {
    let list = object.cast::<PyList>().ok()?;
    let is_values = match space {
        Space::Leaf(_) => false,
        Space::Dict(_) => true,
        Space::Tuple(parts) => {
            let is_nested = matches!(parts.first(), Some(Space::Tuple(_)));
            !is_nested && list.get_item(0).is_ok_and(|first| first.is_instance_of::<PyTuple>())
        }
    };
    is_values.then_some(list)
}

pub(crate) fn python_key<'py>(py: Python<'py>, key: &Key) -> PyResult<Bound<'py, PyAny>> {
    match key {
        Key::Text(text) => text.into_bound_py_any(py),
        Key::Number(number) => number.into_bound_py_any(py),
    }
}

/// Rows of flat actions, in the space's own nesting, shapes and types.
pub(crate) fn python_actions<'py>(
    py: Python<'py>,
    space: &Space,
    actions: &[f64],
    rows: Rows,
) -> PyResult<Bound<'py, PyAny>> {
    let (size, mut end) = (actions.len() / rows.count(), 0);
    nest(py, space, &mut |leaf| {
        end += leaf.size();
        let values = actions.chunks(size).flat_map(|row| &row[end - leaf.size()..end]);
        python_leaf(py, leaf, rows, values.copied())
    })
}

pub(crate) fn python_observation<'py>(
    py: Python<'py>,
    space: &Space,
    obs: &Observation,
) -> PyResult<Bound<'py, PyAny>> {
    let (mut values, mut pixels) = (obs.values().iter(), obs.pixels().iter());
    nest(py, space, &mut |leaf| match leaf.is_image() {
        true => {
            python_leaf(py, leaf, Rows::One, pixels.by_ref().take(leaf.size()).map(|&x| x.into()))
        }
        false => python_leaf(py, leaf, Rows::One, values.by_ref().take(leaf.size()).copied()),
    })
}

/// A `Discrete` action is a NumPy integer, as the space's own samples are, so it can be a key or an index.
fn python_leaf<'py>(
    py: Python<'py>,
    leaf: &Leaf,
    rows: Rows,
    values: impl Iterator<Item = f64>,
) -> PyResult<Bound<'py, PyAny>> {
    let array = array(py, leaf.dtype(), &rows.of(leaf.shape()), values)?;
    match (leaf.kind(), rows) {
        (Kind::Discrete, Rows::One) => array.get_item(()),
        (Kind::Sequence, _) => sequences::unpadded(leaf, array),
        _ => Ok(array),
    }
}

fn nest<'py>(
    py: Python<'py>,
    space: &Space,
    value: &mut dyn FnMut(&Leaf) -> PyResult<Bound<'py, PyAny>>,
) -> PyResult<Bound<'py, PyAny>> {
    match space {
        Space::Leaf(leaf) => value(leaf),
        Space::Dict(parts) => {
            let dict = PyDict::new(py);
            for (key, part) in parts {
                dict.set_item(python_key(py, key)?, nest(py, part, value)?)?;
            }
            Ok(dict.into_any())
        }
        Space::Tuple(parts) => {
            let parts: PyResult<Vec<_>> = parts.iter().map(|part| nest(py, part, value)).collect();
            Ok(PyTuple::new(py, parts?)?.into_any())
        }
    }
}

/// A number or a flag for each of `count` rows. One flag may stand for all.
pub(crate) fn column(
    name: &dyn std::fmt::Display,
    object: &Bound<PyAny>,
    is_flag: bool,
    count: usize,
) -> PyResult<Vec<f64>> {
    let mut numbers = Numbers::default();
    let is_read = numbers.read(object);
    if is_read && is_flag && numbers.shape.is_empty() {
        numbers.values.resize(count, numbers.values[0]);
    }
    let are_flags = numbers.values.iter().all(|x| [0.0, 1.0].contains(x));
    if !is_read || numbers.values.len() != count || (is_flag && !are_flags) {
        let each = if is_flag { "true or false" } else { "a number" };
        return Err(input_error!("{name} is {}; give {each} for each of {count}", shown(object)));
    }
    Ok(numbers.values)
}
