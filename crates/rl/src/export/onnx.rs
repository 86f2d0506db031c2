//! A graph as an ONNX model. The messages hold the fields of `onnx.proto` that are needed here.

use kestrel_env::DType;
use kestrel_nn::{Pooling, Window};
use prost::Message;

use super::graph::{Graph, Op};
use crate::policy::About;
use crate::{Result, error::invalid};

const IR_VERSION: i64 = 8;
const OPSET: i64 = 17;

#[derive(Message)]
struct Model {
    #[prost(int64, tag = "1")]
    ir_version: i64,
    #[prost(string, tag = "2")]
    producer_name: String,
    #[prost(string, tag = "3")]
    producer_version: String,
    #[prost(message, required, tag = "7")]
    graph: Body,
    #[prost(message, required, tag = "8")]
    opset_import: Opset,
    #[prost(message, repeated, tag = "14")]
    metadata_props: Vec<Property>,
}

#[derive(Message)]
struct Opset {
    #[prost(int64, tag = "2")]
    version: i64,
}

#[derive(Message)]
struct Property {
    #[prost(string, tag = "1")]
    key: String,
    #[prost(string, tag = "2")]
    value: String,
}

#[derive(Message)]
struct Body {
    #[prost(message, repeated, tag = "1")]
    node: Vec<Node>,
    #[prost(string, tag = "2")]
    name: String,
    #[prost(message, repeated, tag = "5")]
    initializer: Vec<Tensor>,
    #[prost(message, repeated, tag = "11")]
    input: Vec<Port>,
    #[prost(message, repeated, tag = "12")]
    output: Vec<Port>,
}

#[derive(Message)]
struct Node {
    #[prost(string, repeated, tag = "1")]
    input: Vec<String>,
    #[prost(string, tag = "2")]
    output: String,
    #[prost(string, tag = "4")]
    op_type: String,
    #[prost(message, repeated, tag = "5")]
    attribute: Vec<Attribute>,
}

#[derive(Message)]
struct Attribute {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(int64, optional, tag = "3")]
    int: Option<i64>,
    #[prost(int64, repeated, packed = "false", tag = "8")]
    ints: Vec<i64>,
    #[prost(int32, tag = "20")]
    kind: i32,
}

#[derive(Message)]
struct Tensor {
    #[prost(int64, repeated, packed = "false", tag = "1")]
    dims: Vec<i64>,
    #[prost(int32, tag = "2")]
    data_type: i32,
    #[prost(string, tag = "8")]
    name: String,
    #[prost(bytes = "vec", tag = "9")]
    raw_data: Vec<u8>,
}

#[derive(Message)]
struct Port {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(message, required, tag = "2")]
    kind: Type,
}

#[derive(Message)]
struct Type {
    #[prost(message, required, tag = "1")]
    tensor_type: TensorType,
}

#[derive(Message)]
struct TensorType {
    #[prost(int32, tag = "1")]
    elem_type: i32,
    #[prost(message, required, tag = "2")]
    shape: Shape,
}

#[derive(Message)]
struct Shape {
    #[prost(message, repeated, tag = "1")]
    dim: Vec<Axis>,
}

#[derive(Message)]
struct Axis {
    #[prost(int64, optional, tag = "1")]
    value: Option<i64>,
    #[prost(string, optional, tag = "2")]
    param: Option<String>,
}

fn code(dtype: DType) -> i32 {
    use DType::*;
    let in_order =
        [Float32, Uint8, Int8, Uint16, Int16, Int32, Int64, Bool, Float16, Float64, Uint32, Uint64];
    let place = in_order.iter().position(|&own| own == dtype).expect("ONNX has every dtype") as i32;
    // Strings are number 8.
    place + if place < 7 { 1 } else { 2 }
}

fn signed(numbers: &[usize]) -> Vec<i64> {
    numbers.iter().map(|&number| number as i64).collect()
}

fn int(name: &str, value: i64) -> Attribute {
    Attribute { name: name.into(), int: Some(value), ints: Vec::new(), kind: 2 }
}

fn ints(name: &str, values: &[usize]) -> Attribute {
    Attribute { name: name.into(), int: None, ints: signed(values), kind: 7 }
}

fn of_window(Window { kernel, stride, padding, .. }: &Window, other: Attribute) -> Vec<Attribute> {
    vec![
        ints("kernel_shape", kernel),
        ints("strides", stride),
        ints("pads", &padding.repeat(2)),
        other,
    ]
}

fn port(name: &str, dtype: DType, shape: &[usize]) -> Port {
    let batch = Axis { value: None, param: Some("batch".into()) };
    let others = signed(shape).into_iter().map(|side| Axis { value: Some(side), param: None });
    let shape = Shape { dim: [batch].into_iter().chain(others).collect() };
    Port {
        name: name.into(),
        kind: Type { tensor_type: TensorType { elem_type: code(dtype), shape } },
    }
}

pub(super) fn model(graph: &Graph, about: &About) -> Result<Vec<u8>> {
    let (nodes, mut body) = (graph.nodes(), Body { name: "policy".into(), ..Body::default() });
    let given = |place: usize| match &nodes[place].op {
        Op::Input { name, .. } | Op::Output { name, .. } => Some(name),
        _ => None,
    };
    // Inner names start as none of the user's does.
    let mut prefix = String::from("/");
    while (0..nodes.len()).filter_map(given).any(|name| name.starts_with(&prefix)) {
        prefix.push('/');
    }
    let name_of = |place| given(place).cloned().unwrap_or_else(|| format!("{prefix}{place}"));

    for (place, node) in nodes.iter().enumerate() {
        let (output, mut lists) = (name_of(place), Vec::new());
        let (op_type, attribute) = match &node.op {
            Op::Input { name, dtype, shape } => {
                body.input.push(port(name, *dtype, shape));
                continue;
            }
            Op::Constant { dtype, shape, bytes } => {
                let (dims, data_type, raw_data) = (signed(shape), code(*dtype), bytes.clone());
                body.initializer.push(Tensor { dims, data_type, name: output, raw_data });
                continue;
            }
            Op::Optional(_) => unreachable!("ONNX is traced without optional inputs"),
            Op::Output { name, dtype, shape } => {
                body.output.push(port(name, *dtype, shape));
                ("Identity", vec![])
            }
            Op::Plain { onnx, .. } => (*onnx, vec![]),
            Op::Cast(dtype) => ("Cast", vec![int("to", code(*dtype).into())]),
            Op::Reshape(shape) => {
                // A side of 0 stays as it is.
                lists.push([&[0], &shape[..]].concat());
                ("Reshape", vec![])
            }
            Op::Transpose(axes) => ("Transpose", vec![ints("perm", axes)]),
            Op::Slice { axis, range } => {
                lists.extend([range.start, range.end, *axis].map(|only| vec![only]));
                ("Slice", vec![])
            }
            Op::Gather(axis) => ("Gather", vec![int("axis", *axis as i64)]),
            Op::Concat => ("Concat", vec![int("axis", 1)]),
            Op::Reduce(Pooling::Max, axis) => ("ReduceMax", vec![ints("axes", &[*axis])]),
            Op::Reduce(Pooling::Mean, axis) => ("ReduceMean", vec![ints("axes", &[*axis])]),
            Op::Reduce(Pooling::Sum, axis) => {
                lists.push(vec![*axis]);
                ("ReduceSum", vec![])
            }
            Op::ArgMax(axis) => ("ArgMax", vec![int("axis", *axis as i64)]),
            Op::Conv(window) => ("Conv", of_window(window, ints("dilations", &window.dilation))),
            Op::MaxPool(window) => ("MaxPool", of_window(window, int("ceil_mode", 0))),
            Op::AveragePool(window) => {
                ("AveragePool", of_window(window, int("count_include_pad", 1)))
            }
        };
        let mut input: Vec<_> = node.operands.iter().map(|&place| name_of(place)).collect();
        for (index, list) in lists.iter().enumerate() {
            let (name, dims) = (format!("{output}/{index}"), signed(&[list.len()]));
            let raw_data = signed(list).into_iter().flat_map(i64::to_le_bytes).collect();
            input.push(name.clone());
            body.initializer.push(Tensor { dims, data_type: code(DType::Int64), name, raw_data });
        }
        body.node.push(Node { input, output, op_type: op_type.into(), attribute });
    }

    let properties = [
        ("algo", Some(about.algo.clone())),
        ("env", about.env.clone()),
        ("steps", Some(about.steps.to_string())),
        ("spaces", serde_json::to_string(&about.spaces).ok()),
    ];
    let property = |(key, value): (&str, _)| Some(Property { key: key.into(), value: value? });
    let model = Model {
        ir_version: IR_VERSION,
        producer_name: "kestrel".into(),
        producer_version: env!("CARGO_PKG_VERSION").into(),
        graph: body,
        opset_import: Opset { version: OPSET },
        metadata_props: properties.into_iter().filter_map(property).collect(),
    };
    if model.encoded_len() > i32::MAX as usize {
        return Err(invalid!(
            "an ONNX file holds up to 2 GiB, and this policy is larger; export to .py"
        ));
    }
    Ok(model.encode_to_vec())
}
