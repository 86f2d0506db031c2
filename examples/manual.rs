//! Makes the Rust examples of the manual into tests.
#![doc = include_str!("../docs/rust.md")]
