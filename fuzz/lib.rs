//! A fuzz target for each reader of files. `fuzz/run` runs them.

#[path = "../crates/rl/tests/damage/readers.rs"]
pub mod readers;

use std::fs;
use std::path::Path;

use kestrel_rl::{Agent, Bc, Columns, Dataset};

const STORED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../crates/rl/tests/stored/1/sac");

fn with_file(bytes: &[u8], read: impl FnOnce(&Path) -> kestrel_rl::Result<()>) {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, bytes).unwrap();
    let _ = read(file.path());
}

/// A file as it is, or, if it starts with its description, with the length and the checksum that fit that.
/// A zero byte ends the description.
fn resealed(bytes: &[u8]) -> Vec<u8> {
    match bytes.iter().position(|&byte| byte == 0) {
        Some(end) if bytes[0] == b'{' => readers::sealed(&bytes[..end], &bytes[end + 1..]),
        _ => bytes.to_vec(),
    }
}

pub fn policy(bytes: &[u8]) {
    with_file(&resealed(bytes), readers::policy);
}

pub fn checkpoint(bytes: &[u8]) {
    with_file(&resealed(bytes), readers::checkpoint);
}

pub fn config(bytes: &[u8]) {
    with_file(bytes, readers::config);
}

pub fn events(bytes: &[u8]) {
    let (dir, checkpoint) = (tempfile::tempdir().unwrap(), "checkpoint.safetensors");
    fs::copy(Path::new(STORED).join(checkpoint), dir.path().join(checkpoint)).unwrap();
    fs::write(dir.path().join("events.out.tfevents.1.kestrel"), bytes).unwrap();
    readers::run(dir.path()).unwrap();
}

pub fn data(bytes: &[u8]) {
    let mut config = Bc::default();
    config.offline.network.net_arch.clear();
    with_file(bytes, |path| {
        Agent::new(config, Dataset::open(path, &Columns::default())?).map(drop)
    });
}
