//! A policy's layers as a table, with their shapes and the numbers of their parameters.

use kestrel_nn::{Grid, Layer, Pooling, Size, Stack, Window};

use super::{Networks, Parameter, Policy};
use crate::model::{Branch, Form};
use crate::state::stacks;

/// A heading, or a layer with the shape of its output and its parameters.
enum Line {
    Heading(String),
    Layer(String, String, usize),
}

impl Policy {
    /// Each network's layers, with the shape of each one's output and the number of its parameters. An image's shape
    /// is its height, width and channels. Running statistics and target networks are not counted.
    pub fn summary(&mut self) -> String {
        let (mut lines, mut frozen) = (Vec::new(), 0);
        for index in 0..self.networks.len() {
            let start = self.name_of_networks(index);
            frozen += describe(&mut self.networks[index], &start, &mut lines);
        }
        let layers = || {
            lines.iter().filter_map(|line| {
                if let Line::Layer(a, b, c) = line { Some((a, b, c)) } else { None }
            })
        };
        let (names, shapes) = layers()
            .fold((0, 0), |(names, shapes), own| (own.0.len().max(names), own.1.len().max(shapes)));
        let text: String = (lines.iter())
            .map(|line| match line {
                Line::Heading(text) => format!("{text}\n"),
                Line::Layer(name, shape, 0) => format!("  {name:names$}  {shape}\n"),
                Line::Layer(name, shape, count) => {
                    format!("  {name:names$}  {shape:shapes$}  {:>11}\n", grouped(*count))
                }
            })
            .collect();
        let of_which = if frozen > 0 {
            format!(", of which {} are frozen", grouped(frozen))
        } else {
            String::new()
        };
        format!("{text}{} parameters{of_which}", grouped(layers().map(|own| own.2).sum()))
    }
}

/// Adds the lines of some `networks`, whose names have this `start`, and returns how many parameters are frozen.
fn describe(networks: &mut Networks, start: &str, lines: &mut Vec<Line>) -> usize {
    let (mut parameters, stacks) = (Parameter::all_of(networks), stacks(networks));
    parameters.retain(|own| !own.name.contains(".running_"));
    let (encoder, mut frozen) = (&networks.encoder.network, 0);
    let mut take = |name: &str| -> usize {
        let is_own = |own: &mut Parameter| {
            own.name.strip_prefix(name).is_some_and(|rest| rest.starts_with('.'))
        };
        parameters.extract_if(.., is_own).map(|own| own.values.len()).sum()
    };
    for (name, branch) in encoder.named_branches() {
        match branch {
            Branch::Pixels(_) => {}
            Branch::Cnn(image, _) => {
                let (own, width) = (&encoder.shape.cnn_shapes[*image], encoder.shape.features_dim);
                lines.push(Line::Heading(format!(
                    "{start}{name} takes {}",
                    Form::Image(own.input())
                )));
                let mut grid = own.input();
                for (index, filter) in own.filters().enumerate() {
                    let layer = Layer::Conv(filter.channels, filter.window());
                    grid = layer.output(grid).unwrap_or(grid);
                    lines.push(Line::Layer(
                        title(layer),
                        shown(grid, false),
                        take(&format!("{name}.conv.{index}")),
                    ));
                    lines.push(Line::Layer("relu".into(), shown(grid, false), 0));
                }
                let last = if encoder.shape.layer_norm { "layer_norm" } else { "relu" };
                for (title, own) in [("dense", "dense"), (last, "norm")] {
                    lines.push(Line::Layer(
                        title.into(),
                        width.to_string(),
                        take(&format!("{name}.{own}")),
                    ));
                }
            }
            Branch::Part(index, network) => {
                let (part, first) = (&network.part, network.part.segments.first());
                let input = first
                    .map(|own| own.input)
                    .filter(|own| matches!(own, Form::Set(_)))
                    .unwrap_or(part.input);
                lines.push(Line::Heading(format!(
                    "{start}{name}, for {}, takes {input}",
                    encoder.shape.parts[*index].title()
                )));
                for (place, (segment, stack)) in network.segments().enumerate() {
                    let is_set = matches!(segment.input, Form::Set(_));
                    for mut line in
                        of_stack(stack, is_set, |own| take(&format!("{name}.{place}.{own}")))
                    {
                        if let Line::Layer(title, _, count @ 1..) = &mut line
                            && segment.is_frozen
                        {
                            (*title, frozen) = (format!("{title}, frozen"), frozen + *count);
                        }
                        lines.push(line);
                    }
                }
            }
        }
    }
    let mut rest: Vec<_> = parameters.iter().map(|own| own.name.clone()).collect();
    while let Some(first) = rest.first().cloned() {
        let holds = |name: &str, stack: &Stack| {
            stack.layers().any(|(_, own, _)| first.starts_with(&format!("{name}.{own}.")))
        };
        match stacks
            .iter()
            .filter(|(name, stack)| holds(name, stack))
            .max_by_key(|(name, _)| name.len())
        {
            Some((name, stack)) => {
                lines.push(Line::Heading(format!(
                    "{start}{name} takes {}",
                    Form::Vector(stack.inputs())
                )));
                lines.extend(of_stack(stack, false, |own| {
                    let own = format!("{name}.{own}.");
                    rest.retain(|name| !name.starts_with(&own));
                    parameters
                        .iter()
                        .filter(|each| each.name.starts_with(&own))
                        .map(|each| each.values.len())
                        .sum()
                }));
            }
            None => {
                let count = parameters
                    .iter()
                    .find(|own| own.name == first)
                    .map_or(0, |own| own.values.len());
                lines.extend([
                    Line::Heading(format!("{start}{first}")),
                    Line::Layer("learned".into(), count.to_string(), count),
                ]);
            }
        }
        rest.retain(|name| *name != first);
    }
    frozen
}

/// `count` gives the parameters of a layer by its name.
fn of_stack(stack: &Stack, mut is_set: bool, mut count: impl FnMut(&str) -> usize) -> Vec<Line> {
    let mut line = |(layer, name, input): (Layer, &str, Grid)| {
        is_set &= !matches!(layer, Layer::GlobalPool(_));
        let has_parameters = Size::on(input, &[layer]).is_some_and(|size| size.weights > 0.0);
        let output = layer
            .output(input)
            .filter(|&output| layer != Layer::Reshape(input) || output != input)?;
        Some(Line::Layer(
            title(layer),
            shown(output, is_set),
            if has_parameters { count(name) } else { 0 },
        ))
    };
    // An image is flattened channel by channel, which is one layer to its user.
    let layers: Vec<_> = stack.layers().collect();
    let flattens =
        |place: usize| matches!(layers.get(place), Some((Layer::Reshape([1, 1, _]), ..)));
    let shown = (0..layers.len())
        .filter(|&place| layers[place].0 != Layer::Transpose || !flattens(place + 1));
    shown.filter_map(|place| line(layers[place])).collect()
}

fn title(layer: Layer) -> String {
    let pool = |pooling| match pooling {
        Pooling::Max => "max_pool",
        Pooling::Mean => "avg_pool",
        Pooling::Sum => "sum_pool",
    };
    let over = |Window { kernel, stride, padding, dilation }| {
        let sides =
            |[down, across]: [usize; 2]| match down == across || kernel[0] == 1 && stride[0] == 1 {
                true => across.to_string(),
                false => format!("{down}x{across}"),
            };
        let others =
            [("stride", stride, 1), ("padding", padding, 0), ("dilation", dilation, 1)].into_iter();
        let others = others
            .filter(|(_, own, usual)| *own != [*usual; 2])
            .map(|(name, own, _)| format!(", {name} {}", sides(own)));
        format!("{}x{}{}", kernel[0], kernel[1], others.collect::<String>())
    };
    match layer {
        Layer::Dense(_) => "dense".into(),
        Layer::Activation(function) => {
            format!("{function:?}").to_lowercase().replace("leaky", "leaky_")
        }
        Layer::LayerNorm => "layer_norm".into(),
        Layer::BatchNorm { .. } => "batch_norm".into(),
        Layer::Dropout(p) => format!("dropout {p}"),
        Layer::Residual(count) => format!("residual, from {count} back"),
        Layer::Shortcut(count, _) => format!("shortcut, from {count} back"),
        Layer::Conv(_, window) => format!("conv {}", over(window)),
        Layer::Pool(pooling, window) => format!("{} {}", pool(pooling), over(window)),
        Layer::GlobalPool(pooling) => format!("global_{}", pool(pooling)),
        Layer::Embedding { count, .. } => format!("embedding of {count} codes"),
        Layer::Attention(heads) => format!("attention, {heads} heads"),
        Layer::Reshape([1, 1, _]) => "flatten".into(),
        Layer::Reshape(_) => "reshape".into(),
        Layer::Transpose => "transpose".into(),
    }
}

fn shown(grid: Grid, is_set: bool) -> String {
    match grid {
        [.., features] if is_set => format!("n x {features}"),
        [1, 1, len] => len.to_string(),
        [1, rows, features] => format!("{rows} x {features}"),
        [height, width, channels] => format!("{height} x {width} x {channels}"),
    }
}

/// With commas between thousands.
fn grouped(count: usize) -> String {
    if count < 1000 {
        count.to_string()
    } else {
        format!("{},{:03}", grouped(count / 1000), count % 1000)
    }
}
