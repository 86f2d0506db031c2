//! A graph as one file of C99: three structs, the weights as constants, and a function of plain loops.

mod loops;
mod tensor;

use std::collections::HashSet;

use kestrel_env::DType;
use loops::Body;
use tensor::{Tensor, Type};

use super::graph::{Graph, Node, Op};
use super::ports::Ports;
use crate::policy::About;

const TEMPLATE: &str = include_str!("template.c");
/// Stands in the first comment, and tells an export from other source files.
pub(super) const MARK: &str = ", by Kestrel ";
const NUMBERS_A_LINE: usize = 8;

/// Whatever a user has named passes through here.
fn identifier(text: &str) -> String {
    text.replace(|c: char| !c.is_ascii_alphanumeric(), "_")
}

/// The members of a struct.
#[derive(Default)]
struct Members {
    text: String,
    taken: HashSet<String>,
}

impl Members {
    /// A member of the struct that `pointer` points to. No keyword or macro starts with `obs` or `action`.
    fn add(&mut self, pointer: &str, name: &str, dtype: DType, shape: &[usize]) -> Tensor {
        let is_plain = name.starts_with("obs") || name.starts_with("action");
        let mut name = identifier(&if is_plain { name.into() } else { format!("obs_{name}") });
        while !self.taken.insert(name.clone()) {
            name.push('_');
        }
        let (kind, size) = (Type::of(dtype), shape.iter().product::<usize>());
        self.text += &format!("    {kind} {name}[{size}]; /* {dtype} of the shape {shape:?} */\n");
        Tensor::whole(format!("{pointer}->{name}"), kind, &[&[1], shape].concat())
    }
}

fn constant(name: &str, dtype: DType, bytes: &[u8]) -> String {
    let float = |text: String, ending| match text.strip_suffix("inf") {
        Some(sign) => format!("{sign}INFINITY"),
        None if text == "NaN" => "NAN".into(),
        None => text + ending,
    };
    let numbers: Vec<String> = match dtype {
        DType::Float32 => bytes
            .as_chunks()
            .0
            .iter()
            .map(|&x| float(format!("{:e}", f32::from_le_bytes(x)), "f"))
            .collect(),
        DType::Float64 => bytes
            .as_chunks()
            .0
            .iter()
            .map(|&x| float(format!("{:e}", f64::from_le_bytes(x)), ""))
            .collect(),
        _ => bytes.as_chunks().0.iter().map(|&x| i64::from_le_bytes(x).to_string()).collect(),
    };
    let lines: Vec<_> = numbers.chunks(NUMBERS_A_LINE).map(|line| line.join(", ")).collect();
    format!(
        "static const {} {name}[{}] = {{\n    {}\n}};\n",
        Type::of(dtype),
        numbers.len(),
        lines.join(",\n    ")
    )
}

/// For each node, the last that needs it on the way to an output.
fn last_uses(nodes: &[Node]) -> Vec<Option<usize>> {
    let mut last = vec![None; nodes.len()];
    for (place, node) in nodes.iter().enumerate().rev() {
        if matches!(node.op, Op::Output { .. } | Op::Input { .. }) {
            last[place].get_or_insert(place);
        }
        if last[place].is_some() {
            node.operands.iter().for_each(|&operand| _ = last[operand].get_or_insert(place));
        }
    }
    last
}

/// Everything that it declares starts with the file's `name`, so that a program can hold several policies.
pub(super) fn source(graph: &Graph, ports: &Ports, about: &About, name: &str) -> String {
    let is_word = name.starts_with(|c: char| c.is_ascii_alphabetic());
    let name = identifier(&if is_word { name.into() } else { format!("policy_{name}") });
    let (nodes, mut body, mut constants) = (graph.nodes(), Body::default(), String::new());
    let [mut inputs, mut outputs] = [(); 2].map(|()| Members::default());
    let state_size = ports.state.as_ref().map_or(1, |&(.., size)| size);
    let state = Tensor::whole("memory->state".into(), Type::Float, &[1, state_size]);
    let is_state = |name: &String| {
        ports.state.iter().any(|(before, after, _)| name == before || name == after)
    };

    let (last_uses, mut values) = (last_uses(&nodes), vec![None::<Tensor>; nodes.len()]);
    for (place, node) in nodes.iter().enumerate().filter(|&(place, _)| last_uses[place].is_some()) {
        let operands: Vec<_> =
            node.operands.iter().filter_map(|&own| values[own].as_ref()).collect();
        values[place] = match &node.op {
            Op::Input { name, .. } if is_state(name) => Some(state.clone()),
            Op::Input { name, dtype, shape } => {
                let input = inputs.add("input", name, *dtype, shape);
                if dtype.is_float() {
                    body.each(&input.shape, |i| {
                        format!("if (!isfinite({})) return 1;", input.at(i))
                    });
                }
                Some(input)
            }
            // The state is the last output, so nothing reads it afterwards.
            Op::Output { name, dtype, shape } => {
                let output = if is_state(name) {
                    state.clone()
                } else {
                    outputs.add("output", name, *dtype, shape)
                };
                body.copy(operands[0], &output);
                None
            }
            Op::Constant { dtype, shape, bytes } => {
                let own = format!("{name}_constant_{place}");
                constants += &constant(&own, *dtype, bytes);
                Some(Tensor::whole(own, Type::of(*dtype), shape))
            }
            op => Some(body.run(op, &operands)),
        };
        node.operands
            .iter()
            .filter(|&&own| last_uses[own] == Some(place))
            .for_each(|&own| values[own] = None);
    }

    let arrays = Type::ALL.map(|kind| match body.scratch.lengths[kind as usize] {
        0 => String::new(),
        length => format!("    {kind} {}[{length}];\n", kind.array()),
    });
    let origin = format!(
        "{} after {} steps{MARK}{}",
        identifier(&about.algo),
        about.steps,
        env!("CARGO_PKG_VERSION")
    );
    [
        ("$policy", &name),
        ("$POLICY", &name.to_ascii_uppercase()),
        ("$origin", &origin),
        ("$state_size", &state_size.to_string()),
        ("$inputs\n", &inputs.text),
        ("$outputs\n", &outputs.text),
        ("$arrays\n", &arrays.concat()),
        ("$body\n", &body.text),
        ("$constants\n", &constants),
    ]
    .iter()
    .fold(TEMPLATE.replace('\r', ""), |text, (mark, own)| text.replace(mark, own))
}
