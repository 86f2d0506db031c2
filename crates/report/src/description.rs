//! What the header of a policy or a checkpoint says, without its tensors.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use serde_json::Value;

/// That of the safetensors format.
const MAX_HEADER: u64 = 100_000_000;

/// The value at a JSON `pointer`, if the file can be read and has one.
pub(crate) fn value(path: &Path, pointer: &str) -> Option<Value> {
    let (mut file, mut len) = (File::open(path).ok()?, [0; 8]);
    file.read_exact(&mut len).ok()?;
    let mut header = Vec::new();
    file.take(u64::from_le_bytes(len).min(MAX_HEADER)).read_to_end(&mut header).ok()?;
    let header: Value = serde_json::from_slice(&header).ok()?;
    let mut all: Value = serde_json::from_str(header["__metadata__"]["kestrel"].as_str()?).ok()?;
    all.pointer_mut(pointer).map(Value::take)
}
