//! A graph as a Python module: `runtime.py`, a line for each node, and the weights.

use base64::prelude::{BASE64_STANDARD, Engine};
use kestrel_env::Kind;
use kestrel_nn::Window;
use serde_json::json;

use super::graph::{Graph, Op};
use super::ports::Ports;
use crate::policy::About;

const RUNTIME: &str = include_str!("runtime.py");
/// How `runtime.py` begins, which tells an export from other source files.
pub(super) const MARK: &str = "A policy that Kestrel has exported";
/// What turns a `Sequence` into rows, here and in the Python package.
pub const SEQUENCES: &str = include_str!("sequences.py");

/// Python reads a string of JSON as the same text. Whatever a user has named passes through here.
fn literal(text: &str) -> String {
    json!(text).to_string()
}

pub(super) fn module(graph: &Graph, ports: &Ports, about: &About) -> String {
    let leaves = about.spaces.observation.leaves("").unwrap_or_default();
    let has_sequences = leaves.iter().any(|(_, leaf)| leaf.kind() == Kind::Sequence);
    let (mut lines, mut weights) = (Vec::new(), Vec::new());
    for (place, node) in graph.nodes().iter().enumerate() {
        let operands: Vec<_> = node.operands.iter().map(|place| format!("v{place}")).collect();
        let all = operands.join(", ");
        let value = match &node.op {
            Op::Input { name, .. } => format!("inputs[{}]", literal(name)),
            Op::Optional(name) => format!("inputs.get({}, {all})", literal(name)),
            Op::Output { name, .. } => {
                lines.push(format!("    outputs[{}] = {all}\n", literal(name)));
                continue;
            }
            Op::Constant { dtype, shape, bytes } => {
                let text = BASE64_STANDARD.encode(bytes);
                weights.push(format!("    _array(\"{dtype}\", {shape:?}, \"{text}\"),\n"));
                format!("_WEIGHTS[{}]", weights.len() - 1)
            }
            Op::Plain { numpy, .. } => format!("{numpy}({all})"),
            Op::Cast(dtype) => format!("{all}.astype(\"{dtype}\")"),
            Op::Reshape(shape) => format!("{all}.reshape([len({all})] + {shape:?})"),
            Op::Transpose(axes) => format!("{all}.transpose({axes:?})"),
            Op::Slice { axis, range } => {
                format!("{all}[{}{}:{}]", ":, ".repeat(*axis), range.start, range.end)
            }
            Op::Gather(axis) => format!("np.take({all}, axis={axis})"),
            Op::Concat => format!("np.concatenate([{all}], axis=1)"),
            Op::Reduce(pooling, axis) => {
                format!("{all}.{}({axis}, keepdims=True)", format!("{pooling:?}").to_lowercase())
            }
            Op::ArgMax(axis) => format!("np.expand_dims({all}.argmax({axis}), {axis})"),
            Op::Conv(Window { stride, padding, dilation, .. }) => {
                format!("_conv({all}, {stride:?}, {padding:?}, {dilation:?})")
            }
            Op::MaxPool(Window { kernel, stride, padding, .. }) => {
                format!("_patches({all}, {kernel:?}, {stride:?}, {padding:?}, -np.inf).max((4, 5))")
            }
            Op::AveragePool(Window { kernel, stride, padding, .. }) => {
                format!("_patches({all}, {kernel:?}, {stride:?}, {padding:?}, 0).mean((4, 5))")
            }
        };
        lines.push(format!("    v{place} = {value}\n"));
    }
    let about = json!({
        "algo": about.algo,
        "env": about.env,
        "steps": about.steps,
        "kestrel_version": env!("CARGO_PKG_VERSION"),
    });
    let [about, ports] = [about, json!(ports)].map(|value| literal(&value.to_string()));
    let [lines, weights] = [lines, weights].map(|parts| parts.concat());
    let (sequences, pad) = if has_sequences { (SEQUENCES, ", padded") } else { ("", "") };
    format!(
        "{RUNTIME}\n\n{sequences}\n\n\
         def _forward(inputs: dict[str, Array], outputs: dict[str, Array]) -> None:\n{lines}\n\n\
         ABOUT = json.loads({about})\n\
         predict = _Policy({ports}, _forward{pad}).predict\n\
         _WEIGHTS = [\n{weights}]\n"
    )
}
