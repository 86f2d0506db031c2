//! A policy for other programs: an ONNX file, a Python file that needs only NumPy, or a C file.
//!
//! Its deterministic step is laid out once as a [`graph::Graph`], from raw observations to actions in
//! the environment's units, and each format is a way to write that down.

mod c;
mod features;
mod folding;
mod graph;
mod inputs;
mod layers;
mod models;
mod numpy;
mod onnx;
mod parts;
mod ports;

use std::fs::File;
use std::io::Read;
use std::path::Path;

use graph::Graph;
use inputs::Observed;
use layers::Layers;
pub use numpy::SEQUENCES;
use ports::{Decision, Ports};

use crate::whole_file::write_whole;
use crate::{Policy, Result, error::invalid};

/// Refuses to replace source code, such as the environment's own, that lacks an export's `mark` near its top.
fn check_is_export(path: &Path, mark: &str) -> Result<()> {
    let mut top = Vec::new();
    // A file that cannot be read is left for the write to report.
    let _ = File::open(path).and_then(|file| file.take(4096).read_to_end(&mut top));
    if top.is_empty() || String::from_utf8_lossy(&top).contains(mark) {
        return Ok(());
    }
    Err(invalid!("{} exists, and is no exported policy; choose another name", path.display()))
}

impl Policy {
    /// Writes its deterministic actions as an ONNX model (`.onnx`), as a Python module that needs
    /// only NumPy (`.py`), or as C99 that needs only `math.h` (`.c`). Of source files, it replaces only exports.
    pub fn export(&mut self, path: impl AsRef<Path>) -> Result<()> {
        self.fetch()?;
        let (path, graph) = (path.as_ref(), Graph::default());
        let bytes = match path.extension().map(|ending| ending.to_ascii_lowercase()) {
            Some(ending) if ending == "onnx" => {
                self.trace(&graph, false);
                onnx::model(&graph, &self.about)?
            }
            Some(ending) if ending == "py" => {
                check_is_export(path, numpy::MARK)?;
                let ports = self.trace(&graph, true);
                numpy::module(&graph, &ports, &self.about).into_bytes()
            }
            Some(ending) if ending == "c" => {
                check_is_export(path, c::MARK)?;
                let (ports, name) =
                    (self.trace(&graph, false), path.file_stem().unwrap_or_default());
                c::source(&graph, &ports, &self.about, &name.to_string_lossy()).into_bytes()
            }
            _ => {
                return Err(invalid!(
                    "{} names no format; end it in .onnx, .py or .c",
                    path.display()
                ));
            }
        };
        write_whole(path, |file| file.write_all(&bytes))
    }

    fn trace<'g>(&mut self, graph: &'g Graph, has_optional_inputs: bool) -> Ports {
        let ports = Ports::new(self);
        let inputs = ports.observe(graph, has_optional_inputs);
        let layers: Vec<_> = self.networks.iter_mut().map(|own| Layers::new(graph, own)).collect();
        let decide = |index: usize, observed: &Observed<'g>| {
            let (networks, layers) = (&self.networks[index], &layers[index]);
            let (seen, memory) = features::encode(networks, layers, observed);
            let (decision, own) = models::decide(networks, layers, &seen);
            (decision, memory.into_iter().chain(own))
        };
        if self.groups().is_empty() {
            let (decision, state) = decide(0, &inputs.joined());
            ports.give(graph, &decision, state);
            return ports;
        }
        let (mut decisions, mut states, mut parts) =
            (Vec::new(), Vec::new(), self.agent_states.iter());
        for (index, group) in self.groups().iter().enumerate() {
            for (place, part) in (0..group.agents.len()).zip(&mut parts) {
                let (decision, state) =
                    decide(index, &inputs.of_agent(&self.layout, group, place, part));
                decisions.push((group.agents[place], decision));
                states.extend(state);
            }
        }
        decisions.sort_by_key(|&(agent, _)| agent);
        let decision = Decision::joined(decisions.into_iter().map(|(_, own)| own).collect());
        ports.give(graph, &decision, states.into_iter());
        ports
    }
}
