//! Times the hot paths on one core, each as a share of what the core can do at best: arithmetic
//! against its multiply-adds, and the rest against a plain copy of as many bytes. A ReLU layer gets no
//! share, since it skips as many operations as it meets zeros.
//!
//!     cargo bench -p kestrel-micro

mod machine;
mod precision;
mod replay;

use std::hint::black_box;

use kestrel_nn::{Activation, Gradients, Init, Layer, Mode, Optimizer, Rule, Stack, Tape};
use kestrel_rl::{Agent, Observation, Ppo, Result, Rng};
use machine::{copy_seconds, peak_flops, seconds};

fn row(name: &str, seconds: f64, limit: f64, of: &str) {
    println!("| {name} | {:.2} | {:.0}% of {of} |", seconds * 1e6, 100.0 * limit / seconds);
}

fn weights(widths: &[usize]) -> f64 {
    widths.windows(2).map(|pair| pair[0] * pair[1]).sum::<usize>() as f64
}

fn layers(widths: &[usize], activation: Activation, batch: usize, peak: f64) {
    let mut rng = Rng::new(0);
    let stack = Stack::new(widths, activation, Init::Uniform, &mut rng);
    let input: Vec<_> = (0..batch * widths[0]).map(|_| rng.normal() as f32).collect();
    let (mut tape, mut gradients) = (Tape::default(), Gradients::new([stack.block()]));
    let name = widths.iter().map(usize::to_string).collect::<Vec<_>>().join("-");
    let name = format!("{name} {activation:?}, batch {batch}");
    let pass = |weights: f64| 2.0 * weights * batch as f64 / peak;

    let forward =
        seconds(|| _ = black_box(stack.forward(tape.cleared().constant(&input, widths[0]))));
    let row = |name: String, seconds: f64, limit| match activation {
        Activation::Relu => println!("| {name} | {:.2} | |", seconds * 1e6),
        _ => row(&name, seconds, limit, "arithmetic"),
    };
    row(format!("{name}: forward"), forward, pass(weights(widths)));
    let both = seconds(|| {
        let output = stack.forward(tape.cleared().constant(&input, widths[0]));
        output.square().mean().backward(&mut gradients);
    });
    // The input needs no gradient.
    let limit = pass(2.0 * weights(widths) + weights(&widths[1..]));
    row(format!("{name}: forward and backward"), both, limit);
}

/// A forward and a backward pass with a norm before each activation, against those without.
fn norms(widths: &[usize], activation: Activation, batch: usize) {
    let mut rng = Rng::new(0);
    let input: Vec<_> = (0..batch * widths[0]).map(|_| rng.normal() as f32).collect();
    let norms = [
        None,
        Some(Layer::LayerNorm),
        Some(Layer::BatchNorm { momentum: 0.1, epsilon: Layer::EPSILON }),
    ];
    let stacks = norms.map(|norm| {
        let between = norm.into_iter().chain([Layer::Activation(activation)]);
        let layers =
            widths[2..].iter().flat_map(|&width| between.clone().chain([Layer::Dense(width)]));
        let layers: Vec<_> = [Layer::Dense(widths[1])].into_iter().chain(layers).collect();
        Stack::of(widths[0], &layers, Init::Uniform, &mut rng)
    });
    let (mut tape, mut gradients) =
        (Tape::default(), stacks.each_ref().map(|own| Gradients::new([own.block()])));
    // They take turns, so that a change in the machine's speed meets all three.
    let mut best = [f64::INFINITY; 3];
    for turn in (0..3).cycle().take(15) {
        best[turn] = best[turn].min(seconds(|| {
            let input = tape.cleared().constant(&input, widths[0]);
            let output = stacks[turn].forward_in(Mode::Training, input, Some(&mut rng));
            output.square().mean().backward(&mut gradients[turn]);
        }));
    }
    let name = widths.iter().map(usize::to_string).collect::<Vec<_>>().join("-");
    let [plain, layer, batch_norm] = [best[0] * 1e6, best[1] / best[0], best[2] / best[0]];
    println!(
        "| {name} {activation:?}, batch {batch} | {plain:.1} | {layer:.2} | {batch_norm:.2} |"
    );
}

fn optimizer(widths: &[usize]) {
    let stack = Stack::new(widths, Activation::Relu, Init::Uniform, &mut Rng::new(0));
    let mut adam = Optimizer::new(Rule::adam(1e-8), [stack.block()]);
    let mut tape = Tape::default();
    let step = seconds(|| _ = adam.minimize(tape.cleared().constant(&[0.0], 1), 1e-3, Some(1.0)));
    // It reads and writes each weight, its gradient and two moments.
    let limit = copy_seconds(16 * weights(widths) as usize);
    row(&format!("Adam with clipping, {} weights", weights(widths)), step, limit, "a copy");
}

fn acting(peak: f64) -> Result<()> {
    let mut agent = Agent::new(Ppo::default(), "CartPole-v1")?;
    let obs = Observation::from([0.01, -0.02, 0.03, 0.04]);
    let one = seconds(|| _ = black_box(agent.predict(black_box(&obs))));
    row(
        "`predict`, one observation, 4-64-64-2 Tanh",
        one,
        2.0 * weights(&[4, 64, 64, 2]) / peak,
        "arithmetic",
    );
    Ok(())
}

fn main() -> Result<()> {
    let peak = peak_flops();
    println!("Peak arithmetic: {:.0} GFLOP/s\n", peak / 1e9);
    println!("| work | microseconds | share of peak |\n|---|---|---|");
    layers(&[4, 64, 64, 2], Activation::Tanh, 64, peak);
    for widths in [[3, 64, 64, 1], [23, 256, 256, 1], [64, 512, 512, 8]] {
        layers(&widths, Activation::Tanh, 256, peak);
        layers(&widths, Activation::Relu, 256, peak);
    }
    optimizer(&[4, 64, 64, 2]);
    optimizer(&[23, 256, 256, 1]);
    for size in [50_000, 1_000_000] {
        let name = format!("replay, 256 of {size} CartPole transitions");
        row(&name, replay::sampling_seconds(size, 256)?, copy_seconds(256 * 11 * 4), "a copy");
    }
    acting(peak)?;

    println!(
        "\n| forward and backward | microseconds | times that with layer norm | with batch norm |"
    );
    println!("|---|---|---|---|");
    for activation in [Activation::Relu, Activation::Tanh, Activation::Silu] {
        norms(&[4, 64, 64, 1], activation, 256);
        norms(&[23, 128, 128, 1], activation, 256);
        norms(&[23, 256, 256, 1], activation, 256);
    }
    precision::table();
    Ok(())
}
