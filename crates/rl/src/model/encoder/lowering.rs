//! From a user's layers to stacks that can be built, with every shape checked on the way.

use kestrel_nn::{self as nn, Activation, Grid, Pooling, Window};

use super::layer::{Conv, Layer, Pool, Sides};

/// The most values in a layer's output, and the largest of any of its numbers.
const MAX_VALUES: usize = 1 << 26;
const MAX_SIDE: usize = 1 << 12;
const MAX_LAYERS: usize = 1024;

/// What passes from one layer to the next.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Form {
    Vector(usize),
    /// So many rows of so many features.
    Rows([usize; 2]),
    /// Any number of rows, each of which is a row of the batch.
    Set(usize),
    Image(Grid),
}

impl Form {
    pub(crate) fn grid(self) -> Grid {
        match self {
            Self::Vector(len) | Self::Set(len) => [1, 1, len],
            Self::Rows([rows, features]) => [1, rows, features],
            Self::Image(grid) => grid,
        }
    }

    pub(crate) fn len(self) -> usize {
        self.grid().iter().product()
    }

    /// The same kind, with another `grid`.
    fn with(self, grid: Grid) -> Self {
        match self {
            Self::Vector(_) => Self::Vector(grid[2]),
            Self::Rows(_) => Self::Rows([grid[1], grid[2]]),
            Self::Set(_) => Self::Set(grid[2]),
            Self::Image(_) => Self::Image(grid),
        }
    }
}

impl std::fmt::Display for Form {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match *self {
            Self::Vector(len) => write!(f, "a vector of {len}"),
            Self::Rows([rows, features]) => write!(f, "{rows} rows of {features}"),
            Self::Set(features) => write!(f, "a set of rows of {features}"),
            Self::Image([height, width, 1]) => write!(f, "{height}x{width} with 1 channel"),
            Self::Image([height, width, channels]) => {
                write!(f, "{height}x{width} with {channels} channels")
            }
        }
    }
}

/// The layers of one stack.
#[derive(Clone)]
pub(crate) struct Segment {
    pub(crate) input: Form,
    pub(crate) layers: Vec<nn::Layer>,
    /// The file of its first weights, and the place of the layer that names it.
    pub(crate) pretrained: Option<(String, usize)>,
    pub(crate) is_frozen: bool,
}

pub(super) struct Lowering {
    pub(super) segments: Vec<Segment>,
    pub(super) form: Form,
    /// The codes of the input, until an embedding or another layer has taken it.
    codes: Option<usize>,
    /// Whether `Flatten` takes an image pixel by pixel, as it came.
    pub(super) keeps_order: bool,
    /// That which the next layer goes to, and whether it is the last of the `segments` already.
    open: Segment,
    is_open: bool,
    /// The residual blocks that it is within.
    depth: usize,
}

type Lowered = Result<(), String>;

impl Lowering {
    pub(super) fn new(form: Form, codes: Option<usize>) -> Self {
        let open = Segment { input: form, layers: Vec::new(), pretrained: None, is_frozen: false };
        Self {
            segments: Vec::new(),
            form,
            codes,
            keeps_order: false,
            open,
            is_open: false,
            depth: 0,
        }
    }

    /// Adds `layers`, the first of which has this `number` in its list. An error starts with the layer.
    pub(super) fn add_all(&mut self, layers: &[Layer], first: usize) -> Lowered {
        for (number, layer) in (first..).zip(layers) {
            self.add(layer, number).map_err(|cause| {
                let joint = if cause.starts_with("layer ") { ", within it" } else { "" };
                format!("layer {number} ({}){joint} {cause}", layer.name())
            })?;
        }
        Ok(())
    }

    /// Adds a layer that leaves the same kind of form, and returns whether it fits.
    fn push(&mut self, layer: nn::Layer) -> Lowered {
        let (input, same) = (self.form, self.form);
        self.push_as(layer, |grid| same.with(grid)).ok_or_else(|| {
            format!("gives no values, or over {MAX_VALUES} values, of {input}; change its sizes")
        })?;
        match self.segments.iter().map(|own| own.layers.len()).sum() {
            ..=MAX_LAYERS => Ok(()),
            _ => Err(format!("is past the limit of {MAX_LAYERS} layers; use fewer")),
        }
    }

    pub(super) fn push_as(&mut self, layer: nn::Layer, form: impl Fn(Grid) -> Form) -> Option<()> {
        let grid = layer.output(self.form.grid())?;
        grid.iter()
            .try_fold(1_usize, |len, &side| len.checked_mul(side))
            .filter(|&len| len <= MAX_VALUES)?;
        if !std::mem::replace(&mut self.is_open, true) {
            self.segments.push(Segment { input: self.form, ..self.open.clone() });
        }
        self.segments.last_mut()?.layers.push(layer);
        self.form = form(grid);
        Some(())
    }

    /// Reads the same values as another `form`.
    pub(super) fn reshape(&mut self, form: Form) {
        if self.is_open && form.grid() != self.form.grid() {
            self.push_as(nn::Layer::Reshape(form.grid()), |_| form);
        }
        self.form = form;
    }

    fn len(&self) -> usize {
        self.segments.last().filter(|_| self.is_open).map_or(0, |open| open.layers.len())
    }

    fn misfit(&self, wanted: &str, remedy: &str) -> Lowered {
        let remedy = if matches!(self.form, Form::Set(_)) {
            "end the set with a global pooling first"
        } else {
            remedy
        };
        Err(format!("takes {wanted}, but gets {}; {remedy}", self.form))
    }

    fn add(&mut self, layer: &Layer, number: usize) -> Lowered {
        let codes = self.codes.take();
        let activation = nn::Layer::Activation;
        match *layer {
            Layer::Dense { .. } if matches!(self.form, Form::Image(_)) => {
                self.misfit("a vector or rows", "put flatten or a global pooling before it")
            }
            Layer::Dense { units } => self.push(nn::Layer::Dense(units)),
            Layer::Conv1d(conv) => self.convolve(conv, false),
            Layer::Conv2d(conv) => self.convolve(conv, true),
            Layer::MaxPool1d(pool) => self.pool(Pooling::Max, pool, false),
            Layer::MaxPool2d(pool) => self.pool(Pooling::Max, pool, true),
            Layer::AvgPool1d(pool) => self.pool(Pooling::Mean, pool, false),
            Layer::AvgPool2d(pool) => self.pool(Pooling::Mean, pool, true),
            Layer::GlobalMaxPool => self.pool_all(Pooling::Max),
            Layer::GlobalAvgPool => self.pool_all(Pooling::Mean),
            Layer::GlobalSumPool => self.pool_all(Pooling::Sum),
            Layer::Flatten => self.flatten(),
            Layer::Transpose => match self.form {
                Form::Rows(_) => self.push(nn::Layer::Transpose),
                Form::Vector(len) => {
                    self.reshape(Form::Rows([len, 1]));
                    Ok(())
                }
                _ => self.misfit(
                    "rows",
                    "leave it out; channel_order says where an image's channels are",
                ),
            },
            Layer::LayerNorm if self.form.grid()[2] == 1 => self.misfit(
                "several features or channels",
                "leave it out, since it would make a constant of one",
            ),
            Layer::LayerNorm => self.push(nn::Layer::LayerNorm),
            Layer::BatchNorm => {
                self.push(nn::Layer::BatchNorm { momentum: 0.1, epsilon: nn::Layer::EPSILON })
            }
            Layer::Dropout { p: 0.0 } => Ok(()),
            Layer::Dropout { p } if (0.0..=0.9).contains(&p) => {
                self.push(nn::Layer::Dropout(p as f32))
            }
            Layer::Dropout { p } => Err(format!("has a p of {p}; use 0 to 0.9")),
            Layer::Embedding { size, count } => self.embed(size, count, codes),
            Layer::Attention { heads } => self.attend(heads),
            Layer::Residual { ref layers, ref shortcut } => self.residual(layers, shortcut),
            Layer::Mask { .. } => {
                Err("must come first, and once; move it there, or leave it out".into())
            }
            Layer::Pretrained { .. } if self.depth > 0 || self.open.pretrained.is_some() => {
                Err("cannot lie within another layer; make that a part of the module".into())
            }
            Layer::Pretrained { ref layers, ref weights, frozen, .. } => {
                self.codes = codes;
                (self.open.pretrained, self.open.is_frozen, self.is_open) =
                    (Some((weights.clone(), number)), frozen, false);
                self.add_all(layers, 1)?;
                (self.open.pretrained, self.open.is_frozen, self.is_open) = (None, false, false);
                Ok(())
            }
            Layer::Relu => self.push(activation(Activation::Relu)),
            Layer::Tanh => self.push(activation(Activation::Tanh)),
            Layer::Silu => self.push(activation(Activation::Silu)),
            Layer::Gelu => self.push(activation(Activation::Gelu)),
            Layer::Elu => self.push(activation(Activation::Elu)),
            Layer::LeakyRelu => self.push(activation(Activation::LeakyRelu)),
        }
    }

    fn convolve(
        &mut self,
        Conv { channels, kernel_size, stride, padding, dilation }: Conv,
        is_2d: bool,
    ) -> Lowered {
        let window = self.window([kernel_size, stride, padding, dilation], is_2d)?;
        self.push(nn::Layer::Conv(channels, window))
    }

    fn pool(
        &mut self,
        pooling: Pooling,
        Pool { kernel_size, stride, padding }: Pool,
        is_2d: bool,
    ) -> Lowered {
        let window =
            self.window([kernel_size, stride.unwrap_or(kernel_size), padding, 1.into()], is_2d)?;
        if (0..2).any(|axis| 2 * window.padding[axis] > window.kernel[axis]) {
            return Err("has a padding of over half its kernel; lower it".into());
        }
        self.push(nn::Layer::Pool(pooling, window))
    }

    /// Brings the input into the form that a window moves over, and checks that this one fits it.
    fn window(&mut self, sides: [Sides; 4], is_2d: bool) -> Result<Window, String> {
        match (self.form, is_2d) {
            (Form::Vector(len), false) => self.reshape(Form::Rows([len, 1])),
            (Form::Rows([rows, features]), true) => self.reshape(Form::Image([rows, features, 1])),
            (Form::Rows(_), false) | (Form::Image(_), true) => {}
            (_, false) => self.misfit("a vector or rows", "use its 2d form on an image")?,
            (_, true) => self.misfit("an image or rows", "use its 1d form on a vector")?,
        }
        self.keeps_order = false;
        let mut each = [[1; 2], [1; 2], [0; 2], [1; 2]];
        for ((name, own), given) in
            ["kernel_size", "stride", "padding", "dilation"].iter().zip(&mut each).zip(sides)
        {
            let least = own[0];
            *own = match (given, is_2d) {
                (Sides::All(side), _) => [if is_2d { side } else { least }, side],
                (Sides::Each(sides), true) => sides,
                (Sides::Each(_), false) => {
                    return Err(format!("has a pair as its {name}; give one number"));
                }
            };
            if let Some(side) = own.iter().find(|side| !(least..=MAX_SIDE).contains(side)) {
                return Err(format!("has a {name} of {side}; use {least} to {MAX_SIDE}"));
            }
        }
        let [kernel, stride, padding, dilation] = each;
        let (window, grid) = (Window { kernel, stride, padding, dilation }, self.form.grid());
        if window.places(grid).contains(&0) {
            let [high, wide] = window.reach();
            let reach =
                if is_2d { format!("{high}x{wide} pixels") } else { format!("{wide} rows") };
            self.misfit(
                &format!("{reach} at least"),
                "add padding, or lower its kernel_size or an earlier stride",
            )?;
        }
        if (0..2)
            .map(|axis| grid[axis] + 2 * padding[axis])
            .product::<usize>()
            .saturating_mul(grid[2])
            > MAX_VALUES
        {
            return Err(format!("pads its input to over {MAX_VALUES} values; lower its padding"));
        }
        Ok(window)
    }

    fn pool_all(&mut self, pooling: Pooling) -> Lowered {
        let is_set = matches!(self.form, Form::Set(_));
        if matches!(self.form, Form::Vector(_)) {
            return self.misfit("rows or an image", "leave it out");
        } else if is_set && self.depth > 0 {
            return Err("ends a set within a residual block; put it after that".into());
        }
        self.push_as(nn::Layer::GlobalPool(pooling), |grid| Form::Vector(grid[2]));
        // From here on, the batch has other rows.
        self.is_open &= !is_set;
        Ok(())
    }

    pub(super) fn flatten(&mut self) -> Lowered {
        match self.form {
            Form::Set(_) => return self.misfit("a fixed number of values", ""),
            Form::Image([height, width, channels])
                if !self.keeps_order && height * width > 1 && channels > 1 =>
            {
                self.push_as(nn::Layer::Transpose, |grid| Form::Rows([grid[1], grid[2]]));
            }
            _ => {}
        }
        self.reshape(Form::Vector(self.form.len()));
        Ok(())
    }

    fn embed(&mut self, size: usize, count: Option<usize>, codes: Option<usize>) -> Lowered {
        let Some(codes) = codes else {
            return Err("takes whole numbers as they are observed; make it the first layer, of one part that is \
                        discrete or a Box of integers".into());
        };
        let count = count.unwrap_or(codes);
        if !(1..=1 << 24).contains(&count) || !(1..=MAX_SIDE).contains(&size) {
            return Err(format!(
                "takes up to 2^24 codes and a size from 1 to {MAX_SIDE}; give its count, and such a size"
            ));
        }
        match self.form {
            Form::Vector(len @ 2..) => self.reshape(Form::Rows([len, 1])),
            Form::Rows([rows, features @ (2..)]) => self.reshape(Form::Image([rows, features, 1])),
            _ => {}
        }
        self.push(nn::Layer::Embedding { count, size })?;
        // It stays on the CPU, wherever the next layers run.
        (self.is_open, self.keeps_order) = (false, true);
        Ok(())
    }

    fn attend(&mut self, heads: usize) -> Lowered {
        let [height, width, features] = self.form.grid();
        match self.form {
            Form::Vector(_) => {
                return self
                    .misfit("rows or an image", "give it a part with a row for each entity");
            }
            Form::Image(_) => self.reshape(Form::Rows([height * width, features])),
            _ => {}
        }
        if heads == 0 || !features.is_multiple_of(heads) {
            let wanted = format!("features that its {heads} heads divide");
            return self.misfit(&wanted, "change heads, or put a dense layer before it");
        } else if height * width > MAX_SIDE {
            return self.misfit(&format!("up to {MAX_SIDE} rows or pixels"), "pool them first");
        }
        [nn::Layer::Dense(3 * features), nn::Layer::Attention(heads), nn::Layer::Dense(features)]
            .into_iter()
            .try_for_each(|layer| self.push(layer))
    }

    fn residual(&mut self, layers: &[Layer], shortcut: &[Layer]) -> Lowered {
        // So that each change of shape within it is a layer, its stack has begun.
        if !self.is_open {
            self.push(nn::Layer::Reshape(self.form.grid()))?;
        }
        let (input, mut start, kept_order) = (self.form, self.len(), self.keeps_order);
        self.depth += 1;
        self.add_all(layers, 1)?;
        let (output, mut skipped) = (self.form, input);
        if self.len() == start {
            return Err("has no layer that does anything; give it some".into());
        } else if !shortcut.is_empty() {
            let back = self.len() - std::mem::replace(&mut start, self.len());
            self.push_as(nn::Layer::Shortcut(back, input.grid()), |_| input);
            self.keeps_order = kept_order;
            self.add_all(shortcut, layers.len() + 1)?;
            skipped = self.form;
        }
        self.depth -= 1;
        if skipped.len() != output.len()
            || skipped.grid()[2] != output.grid()[2]
            || matches!((skipped, output), (Form::Image(a), Form::Image(b)) if a != b)
        {
            return Err(format!(
                "adds {output} to {skipped}; make its layers keep the shape, as with padding, or give it a shortcut"
            ));
        }
        // Attention has made rows of an image's pixels.
        self.reshape(if shortcut.is_empty() { skipped } else { output });
        self.push(nn::Layer::Residual(self.len() - start))
    }
}
