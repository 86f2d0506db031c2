//! Tells apart environments that have no name, by their labels and their spaces.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use serde_json::Value;

use crate::finding::POLICIES;
use crate::groups::distinct;
use crate::run::Run;

/// That of the safetensors format.
const MAX_HEADER: u64 = 100_000_000;

/// All that a run directory says of such an environment.
#[derive(Clone, PartialEq)]
pub(crate) struct Unnamed {
    /// Such as its class.
    label: Option<String>,
    spaces: Option<Value>,
}

impl Unnamed {
    pub(crate) fn read(dir: &Path, label: Option<String>) -> Self {
        Self { label, spaces: POLICIES.iter().find_map(|file| spaces(&dir.join(file))) }
    }
}

fn spaces(policy: &Path) -> Option<Value> {
    let (mut file, mut len) = (File::open(policy).ok()?, [0; 8]);
    file.read_exact(&mut len).ok()?;
    let mut header = Vec::new();
    file.take(u64::from_le_bytes(len).min(MAX_HEADER)).read_to_end(&mut header).ok()?;
    let header: Value = serde_json::from_slice(&header).ok()?;
    let mut about: Value =
        serde_json::from_str(header["__metadata__"]["kestrel"].as_str()?).ok()?;
    about.pointer_mut("/values/policy/spaces").map(Value::take)
}

/// Names each kind by its label, and where that is not enough also by its first run.
pub(crate) fn name_all(runs: &mut [Run]) {
    let kinds = distinct(runs.iter().filter_map(|run| run.unnamed.clone()));
    for kind in &kinds {
        let plain = match &kind.label {
            Some(label) => format!("unnamed {label}"),
            None => "an environment without a name".into(),
        };
        let is_enough = kinds.iter().filter(|other| other.label == kind.label).count() == 1;
        let mut name = is_enough.then_some(plain);
        for run in runs.iter_mut().filter(|run| run.unnamed.as_ref() == Some(kind)) {
            let label = kind.label.as_deref().unwrap_or("environment");
            run.env = name.get_or_insert_with(|| format!("{label} of {}", run.name)).clone();
        }
    }
}
