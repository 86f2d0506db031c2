//! The networks that `fixtures/grids.py` has drawn.
#![allow(dead_code, reason = "each suite uses some of it")]

use kestrel_nn::{Activation, Grid, Layer, Pooling, Window};
use serde_json::{Value, from_value};

pub struct Case {
    pub grid: Grid,
    pub rows: usize,
    pub counts: Option<Vec<f32>>,
    pub layers: Vec<Layer>,
    pub digests: Value,
}

impl Case {
    pub fn all() -> Vec<Self> {
        let all: Vec<Value> = serde_json::from_str(include_str!("../fixtures/grids.json")).unwrap();
        let case = |own: Value| {
            let mut grids: Vec<Grid> = vec![from_value(own["grid"].clone()).unwrap()];
            let mut layers = Vec::new();
            for words in own["layers"].as_array().unwrap() {
                layers.push(layer(words, &grids));
                grids.push(layers[layers.len() - 1].output(grids[grids.len() - 1]).unwrap());
            }
            let (rows, counts) = (
                from_value(own["rows"].clone()).unwrap(),
                from_value(own["counts"].clone()).unwrap(),
            );
            Self { grid: grids[0], rows, counts, layers, digests: own["digests"].clone() }
        };
        all.into_iter().map(case).collect()
    }
}

/// `grids` are the inputs of it and of those before it.
fn layer(words: &Value, grids: &[Grid]) -> Layer {
    let number = |place: usize| words[place].as_u64().unwrap() as usize;
    let window = || {
        let [kernel, stride, padding, dilation] = from_value(words[2].clone()).unwrap();
        Window { kernel, stride, padding, dilation }
    };
    let pooling = || match words[1].as_str().unwrap() {
        "max" => Pooling::Max,
        "mean" => Pooling::Mean,
        _ => Pooling::Sum,
    };
    match words[0].as_str().unwrap() {
        "dense" => Layer::Dense(number(1)),
        "relu" => Layer::Activation(Activation::Relu),
        "tanh" => Layer::Activation(Activation::Tanh),
        "layer_norm" => Layer::LayerNorm,
        "batch_norm" => Layer::BatchNorm { momentum: 0.1, epsilon: Layer::EPSILON },
        "conv" => Layer::Conv(number(1), window()),
        "pool" => Layer::Pool(pooling(), window()),
        "global_pool" => Layer::GlobalPool(pooling()),
        "embedding" => Layer::Embedding { count: number(1), size: number(2) },
        "attention" => Layer::Attention(number(1)),
        "flatten" => Layer::Reshape([1, 1, grids[grids.len() - 1].iter().product()]),
        "transpose" => Layer::Transpose,
        "residual" => Layer::Residual(number(1)),
        "shortcut" => Layer::Shortcut(number(1), grids[grids.len() - 1 - number(1)]),
        other => panic!("{other} is no layer"),
    }
}
