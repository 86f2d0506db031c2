//! Ways to run the binary.
#![allow(dead_code, reason = "each test uses some of them")]

use std::fs;
use std::path::Path;

use assert_cmd::assert::Assert;
use assert_cmd::cargo::cargo_bin_cmd;
use serde_json::Value;

pub fn kestrel(dir: impl AsRef<Path>, line: &str) -> Assert {
    cargo_bin_cmd!("kestrel").current_dir(dir).args(line.split(' ')).assert()
}

pub fn json(dir: impl AsRef<Path>, line: &str) -> Vec<Value> {
    let done = kestrel(dir, &format!("{line} --json")).success();
    let lines = str::from_utf8(&done.get_output().stdout).unwrap().lines();
    lines.map(|line| serde_json::from_str(line).unwrap()).collect()
}

pub fn stderr(done: &Assert) -> &str {
    str::from_utf8(&done.get_output().stderr).unwrap()
}

pub fn policy(dir: impl AsRef<Path>, run: &str) -> Vec<u8> {
    fs::read(dir.as_ref().join(run).join("policy.safetensors")).unwrap()
}
