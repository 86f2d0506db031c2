//! Policies and checkpoints on disk: safetensors files, streamed, checksummed and replaced whole.
//!
//! The metadata has one key, so its bytes have one order. The last tensor is the CRC-32C of every
//! byte before it.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, BufReader, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use crc32c::{Crc32cReader, Crc32cWriter};
use safetensors::Dtype;
use safetensors::tensor::{Metadata, TensorInfo};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::state::{Column, Item, State, walk};
use crate::whole_file::write_whole;
use crate::{Error, Result, error::invalid};

const _: () = assert!(cfg!(target_endian = "little"), "tensors are written as they lie in memory");

const KEY: &str = "kestrel";
const CHECKSUM: &str = "crc32c";
const VERSION: u64 = 3;
const MAX_HEADER: u64 = 100_000_000;

/// A checkpoint holds all that a policy does, under the same names.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Format {
    Policy,
    Checkpoint,
}

#[derive(Serialize, Deserialize)]
struct Contents {
    format: Format,
    format_version: u64,
    kestrel_version: String,
    values: Map<String, Value>,
}

pub(crate) fn write(path: &Path, format: Format, state: &mut dyn State) -> Result<()> {
    let ending = path.extension().unwrap_or_default();
    if ["onnx", "py", "c"].iter().any(|own| ending.eq_ignore_ascii_case(own)) {
        return Err(invalid!(
            "{} names an export; use export, or save as .safetensors",
            path.display()
        ));
    }
    write_whole(path, |file| {
        let header = header(format, state)?;
        let mut file = Crc32cWriter::new(file);
        file.write_all(&(header.len() as u64).to_le_bytes())?;
        let mut result = file.write_all(&header);
        walk(state, |_, item| match item {
            _ if result.is_err() => {}
            Item::Tensor(_, mut numbers) => result = file.write_all(numbers.bytes()),
            Item::Column(column) => result = file.write_all(column.bytes()),
            Item::Value(_) => {}
        });
        result?;
        file.write_all(&file.crc32c().to_le_bytes())
    })
}

fn header(format: Format, state: &mut dyn State) -> io::Result<Vec<u8>> {
    let (mut tensors, mut values, mut end) = (Vec::new(), Vec::new(), 0);
    let mut place = |name: &str, dtype: Dtype, shape: Vec<usize>| {
        let start = end;
        end += shape.iter().product::<usize>() * dtype.bitsize() / 8;
        tensors.push((name.to_owned(), TensorInfo { dtype, shape, data_offsets: (start, end) }));
    };
    walk(state, |name, item| match item {
        Item::Tensor(shape, numbers) => place(name, numbers.dtype(), shape.to_vec()),
        Item::Column(column) => {
            let len = column.bytes().len() * 8 / column.dtype().bitsize();
            place(name, column.dtype(), vec![len]);
        }
        Item::Value(value) => values.push(value.get().map(|value| (name.to_owned(), value))),
    });
    place(CHECKSUM, Dtype::U32, vec![1]);

    let contents = Contents {
        format,
        format_version: VERSION,
        kestrel_version: env!("CARGO_PKG_VERSION").to_owned(),
        values: values.into_iter().collect::<serde_json::Result<_>>()?,
    };
    let metadata = HashMap::from([(KEY.to_owned(), serde_json::to_string(&contents)?)]);
    let metadata = Metadata::new(Some(metadata), tensors).map_err(io::Error::other)?;
    let mut header = serde_json::to_vec(&metadata)?;
    header.resize(header.len().next_multiple_of(8), b' ');
    if header.len() as u64 > MAX_HEADER {
        return Err(io::Error::other("its description passes the format's limit of 100 MB"));
    }
    Ok(header)
}

/// An open file whose checksum has been verified.
pub(crate) struct TensorFile {
    path: PathBuf,
    file: File,
    data_start: u64,
    data_len: usize,
    tensors: HashMap<String, TensorInfo>,
    contents: Contents,
    /// Tensors of one axis that stand in for the file's own.
    replaced: HashMap<String, (Dtype, Vec<u8>)>,
}

impl TensorFile {
    /// Opens `path`, or its file `in_run` if it is a run directory.
    pub(crate) fn open(path: &Path, in_run: &str) -> Result<Self> {
        if path.is_dir() && !path.join(in_run).exists() {
            let inner =
                fs::read_dir(path).into_iter().flatten().flatten().map(|entry| entry.path());
            let run = inner.filter(|dir| dir.join(in_run).exists()).min();
            let example = run.map(|run| format!(", such as {}", run.display())).unwrap_or_default();
            let cause = format!("it holds no {in_run}; name the directory of one run{example}");
            return Err(Error::unreadable(path, cause));
        }
        let path = if path.is_dir() { path.join(in_run) } else { path.to_owned() };
        Self::verify(&path).map_err(|cause| Error::unreadable(&path, cause))
    }

    fn verify(path: &Path) -> io::Result<Self> {
        let foreign = || io::Error::other("this is not a Kestrel policy or checkpoint");
        let damaged = |how| io::Error::other(format!("the file is damaged ({how}); use a backup"));
        let file = File::open(path)?;
        let size = file.metadata()?.len();
        let mut reader = Crc32cReader::new(BufReader::with_capacity(1 << 16, &file));
        let mut len = [0; 8];
        reader.read_exact(&mut len).map_err(|_| foreign())?;
        let len = u64::from_le_bytes(len);
        if len > MAX_HEADER {
            return Err(foreign());
        } else if 8 + len > size {
            let mut first = [0];
            let is_json = reader.read_exact(&mut first).is_ok() && first == *b"{";
            return Err(if is_json { damaged("it is cut short") } else { foreign() });
        }
        let mut header = vec![0; len as usize];
        reader.read_exact(&mut header)?;
        let is_ours = header.windows(KEY.len()).any(|word| word == KEY.as_bytes());
        let garbled = |_| if is_ours { damaged("its description is garbled") } else { foreign() };
        let metadata: Metadata = serde_json::from_slice(&header).map_err(garbled)?;
        let contents = metadata.metadata().as_ref().and_then(|map| map.get(KEY));
        let contents: Value =
            serde_json::from_str(contents.ok_or_else(foreign)?).map_err(garbled)?;
        if contents["format_version"].as_u64() > Some(VERSION) {
            let writer = contents["kestrel_version"].as_str().unwrap_or("a newer release");
            return Err(io::Error::other(format!("its format is newer; install Kestrel {writer}")));
        }

        let data = metadata.data_len() as u64;
        if data < 4 || data != size - 8 - len {
            return Err(damaged("it is cut short or too long"));
        }
        io::copy(&mut (&mut reader).take(data - 4), &mut io::sink())?;
        let (actual, mut expected) = (reader.crc32c(), [0; 4]);
        reader.read_exact(&mut expected)?;
        if actual != u32::from_le_bytes(expected) {
            return Err(damaged("its checksum is wrong"));
        }
        let contents = Contents::deserialize(contents).map_err(garbled)?;
        let replaced = HashMap::new();
        let tensors =
            metadata.tensors().into_iter().map(|(name, info)| (name, info.clone())).collect();
        let (path, data_len) = (path.to_owned(), metadata.data_len());
        Ok(Self { path, file, data_start: 8 + len, data_len, tensors, contents, replaced })
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    pub(crate) fn format(&self) -> Format {
        self.contents.format
    }

    pub(crate) fn version(&self) -> u64 {
        self.contents.format_version
    }

    pub(crate) fn values_mut(&mut self) -> &mut Map<String, Value> {
        &mut self.contents.values
    }

    /// The names and shapes under which its tensors are read. The file stays as it is.
    pub(crate) fn tensors_mut(&mut self) -> &mut HashMap<String, TensorInfo> {
        &mut self.tensors
    }

    /// The bytes of all tensors whose names have one of these `starts`.
    pub(crate) fn size_of(&self, starts: &[&str]) -> usize {
        let all = self
            .tensors
            .iter()
            .filter(|(name, _)| starts.iter().any(|start| name.starts_with(start)));
        all.map(|(_, info)| info.data_offsets.1 - info.data_offsets.0).sum()
    }

    /// A tensor of one axis, if it is there with this type.
    pub(crate) fn numbers<T>(&self, name: &str) -> Result<Option<Vec<T>>>
    where
        Vec<T>: Column,
    {
        let mut values = Vec::new();
        match self.read(name, Item::Column(&mut values)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            read => read.map(|()| Some(values)).map_err(|error| self.error(error)),
        }
    }

    /// Lets `values` be read in place of the tensor of this name. The file stays as it is.
    pub(crate) fn replace(&mut self, name: &str, values: &dyn Column) {
        self.replaced.insert(name.to_owned(), (values.dtype(), values.bytes().to_vec()));
    }

    pub(crate) fn data_len(&self) -> usize {
        self.data_len
    }

    pub(crate) fn error(&self, cause: impl ToString) -> Error {
        Error::unreadable(&self.path, cause)
    }

    pub(crate) fn value<T: DeserializeOwned>(&self, name: &str) -> Result<T> {
        let value = self.contents.values.get(name).unwrap_or(&Value::Null);
        T::deserialize(value).map_err(|error| self.error(format!("{name}: {error}")))
    }

    /// Replaces every part of `state` with the file's.
    pub(crate) fn restore(&self, state: &mut dyn State) -> Result<()> {
        let mut result = Ok(());
        walk(state, |name, item| {
            if result.is_ok() {
                result = self.read(name, item).map_err(|e| self.error(format!("{name}: {e}")));
            }
        });
        result
    }

    /// The shape and the bytes of a tensor of this type.
    fn tensor(&self, name: &str, dtype: Dtype) -> io::Result<(Vec<usize>, Box<dyn Read + '_>)> {
        if let Some((_, bytes)) = self.replaced.get(name).filter(|own| own.0 == dtype) {
            return Ok((vec![bytes.len() * 8 / dtype.bitsize()], Box::new(&bytes[..])));
        }
        let info = self.tensors.get(name).filter(|info| info.dtype == dtype).ok_or_else(missing)?;
        (&self.file).seek(SeekFrom::Start(self.data_start + info.data_offsets.0 as u64))?;
        Ok((info.shape.clone(), Box::new(&self.file)))
    }

    fn read(&self, name: &str, item: Item) -> io::Result<()> {
        match item {
            Item::Tensor(shape, mut numbers) => {
                let (stored, mut bytes) = self.tensor(name, numbers.dtype())?;
                (stored == shape).then_some(()).ok_or_else(missing)?;
                bytes.read_exact(numbers.bytes())?;
                numbers
                    .are_finite()
                    .then_some(())
                    .ok_or_else(|| io::Error::other("it is not finite"))
            }
            Item::Column(column) => match self.tensor(name, column.dtype())? {
                (shape, mut bytes) if shape.len() == 1 => column.read(shape[0], &mut bytes),
                _ => Err(missing()),
            },
            Item::Value(value) => {
                Ok(value.set(self.contents.values.get(name).ok_or_else(missing)?)?)
            }
        }
    }
}

fn missing() -> io::Error {
    io::Error::new(io::ErrorKind::NotFound, "it is missing, or has another type or shape")
}
