//! Forward and backward passes in bf16, against the same in f32.

use kestrel_nn::{Activation, Block, Conv, Filter, Gradients, Init, Precision, Stack, Tape, Var};
use kestrel_rl::Rng;

use crate::machine::seconds;

fn row(name: &str, bf16: Precision, block: &Block, forward: impl Fn(&Tape) -> Var) {
    let (mut tape, mut gradients) = (Tape::default(), Gradients::new([block]));
    // They take turns, so that a change in the machine's speed meets both.
    let mut best = [f64::INFINITY; 2];
    for turn in [0, 1, 0, 1] {
        tape.set_precision([Precision::F32, bf16][turn]);
        let both = seconds(|| forward(tape.cleared()).square().mean().backward(&mut gradients));
        best[turn] = best[turn].min(both);
    }
    println!("| {name} | {:.0} | {:.2} |", best[0] * 1e6, best[0] / best[1]);
}

pub(crate) fn table() {
    let Some(bf16) = Precision::bf16() else { return };
    println!(
        "\n| forward and backward | microseconds in f32 | times as fast in bf16 |\n|---|---|---|"
    );
    let rng = &mut Rng::new(0);
    for (widths, batch) in [
        (&[23, 128, 128, 64][..], 128),
        (&[23, 256, 256, 1], 32),
        (&[23, 256, 256, 1], 256),
        (&[64, 512, 512, 8], 256),
        (&[3136, 512, 6], 256),
    ] {
        for activation in [Activation::Relu, Activation::Tanh] {
            let stack = Stack::new(widths, activation, Init::Uniform, rng);
            let input: Vec<_> = (0..batch * widths[0]).map(|_| rng.normal() as f32).collect();
            let name = widths.iter().map(usize::to_string).collect::<Vec<_>>().join("-");
            let name = format!("{name} {activation:?}, batch {batch}");
            row(&name, bf16, stack.block(), |tape| stack.forward(tape.constant(&input, widths[0])));
        }
    }
    let filters = [[32, 8, 4], [64, 4, 2], [64, 3, 1]].map(|[channels, kernel, stride]| Filter {
        channels,
        kernel,
        stride,
    });
    let conv = Conv::new([84, 84, 4], &filters, Init::Uniform, rng);
    let images: Vec<_> =
        (0..32 * 84 * 84 * 4).map(|_| (rng.normal() * 50.0 + 128.0) as u8).collect();
    row("the Nature CNN's convolutions, batch 32", bf16, conv.block(), |tape| {
        conv.forward(tape, 32, |bytes| bytes.copy_from_slice(&images))
    });
}
