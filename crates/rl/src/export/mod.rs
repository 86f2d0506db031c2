//! A policy for other programs: an ONNX file, or a Python file that needs only NumPy.
//!
//! Its deterministic step is laid out once as a [`graph::Graph`], from raw observations to actions in
//! the environment's units, and each format is a way to write that down.

mod features;
mod folding;
mod graph;
mod layers;
mod models;
mod numpy;
mod onnx;
mod ports;

use std::path::Path;

use graph::Graph;
use layers::Layers;
use ports::Ports;

use crate::tensor_file::write_whole;
use crate::{Policy, Result, error::invalid};

impl Policy {
    /// Writes its deterministic actions as an ONNX model (`.onnx`), or as a Python module that needs
    /// only NumPy (`.py`).
    pub fn export(&mut self, path: impl AsRef<Path>) -> Result<()> {
        self.fetch()?;
        let (path, graph) = (path.as_ref(), Graph::default());
        let bytes = match path.extension().map(|ending| ending.to_ascii_lowercase()) {
            Some(ending) if ending == "onnx" => {
                self.trace(&graph, false);
                onnx::model(&graph, &self.about)?
            }
            Some(ending) if ending == "py" => {
                let ports = self.trace(&graph, true);
                numpy::module(&graph, &ports, &self.about).into_bytes()
            }
            _ => {
                return Err(invalid!("{} names no format; end it in .onnx or .py", path.display()));
            }
        };
        write_whole(path, |file| file.write_all(&bytes))
    }

    fn trace(&mut self, graph: &Graph, has_optional_inputs: bool) -> Ports {
        let layers = Layers::new(graph, self.parameters(), self.stacks());
        let state_size = if self.needs_state(true) { self.state_size() } else { 0 };
        let ports = Ports::new(&self.layout, state_size);
        let observed = ports.observe(graph, self.expects_masks(), has_optional_inputs);
        let (seen, memory) = features::encode(self, &layers, &observed);
        let (decision, own) = models::decide(self, &layers, &seen);
        ports.give(graph, &decision, memory.into_iter().chain(own));
        ports
    }
}
