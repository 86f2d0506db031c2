//! Optimizers, clipping and target averaging against their equations in double precision.

use kestrel_nn::{Block, Optimizer, Rule, Tape};

fn value(block: &Block) -> f64 {
    let mut first = 0.0;
    block.update(|_, _, values| first = values[0]);
    first.into()
}

/// Ten steps on (w - 1)^2 from w = 3, against `step`, which maps (t, gradient) to a direction.
fn follows(rule: Rule, max_grad_norm: Option<f32>, mut step: impl FnMut(i32, f64) -> f64) {
    let block = Block::filled("w", 1, 1, 3.0);
    let mut optimizer = Optimizer::new(rule, [&block]);
    let (mut tape, mut w) = (Tape::default(), 3.0);
    for t in 1..=10 {
        let loss = (tape.cleared().parameter(&block) - 1.0).square();
        let stepped = optimizer.minimize(loss, 0.1, max_grad_norm).unwrap();
        let gradient: f64 = 2.0 * (w - 1.0);
        assert!((f64::from(stepped.grad_norm) - gradient.abs()).abs() < 1e-4);
        w -= 0.1 * step(t, gradient);
        assert!((value(&block) - w).abs() < 1e-4, "step {t}: {} for {w}", value(&block));
    }
}

#[test]
fn adam_with_and_without_clipping() {
    for limit in [None, Some(3.0)] {
        let (mut m, mut v) = (0.0, 0.0);
        follows(Rule::adam(0.5), limit, |t, g| {
            let g = limit.map_or(g, |limit| g.min(limit.into()));
            (m, v) = (0.9 * m + 0.1 * g, 0.999 * v + 0.001 * g * g);
            m / (1.0 - 0.9_f64.powi(t)) / ((v / (1.0 - 0.999_f64.powi(t))).sqrt() + 0.5)
        });
    }
}

#[test]
fn rmsprop() {
    let mut v = 0.0;
    follows(Rule::RmsProp { epsilon: 0.5 }, None, |_, g| {
        v = 0.99 * v + 0.01 * g * g;
        g / (v.sqrt() + 0.5)
    });
}

#[test]
fn the_norm_spans_the_optimizers_blocks_and_no_others() {
    let [a, b, frozen] = [1.0, 1.0, 1.0].map(|value| Block::filled("w", 1, 1, value));
    let mut optimizer = Optimizer::new(Rule::adam(1e-8), [&a, &b]);
    let tape = Tape::default();
    let loss = 3.0 * tape.parameter(&a) + 4.0 * tape.parameter(&b) + tape.parameter(&frozen);
    assert_eq!(optimizer.minimize(loss, 0.5, None).unwrap().grad_norm, 5.0);
    assert!(value(&a) < 1.0 && value(&b) < 1.0 && value(&frozen) == 1.0);
}

#[test]
fn a_non_finite_loss_changes_nothing() {
    let block = Block::filled("w", 1, 1, 2.0);
    let mut optimizer = Optimizer::new(Rule::adam(1e-8), [&block]);
    let tape = Tape::default();
    assert!(optimizer.minimize(tape.parameter(&block) * f32::NAN, 0.1, None).is_err());
    assert_eq!(value(&block), 2.0);
    assert_eq!(optimizer.minimize(tape.parameter(&block), 0.1, None).unwrap().grad_norm, 1.0);
}

#[test]
fn idle_moments_reach_zero_without_passing_through_denormals() {
    let block = Block::filled("w", 1, 1, 1.0);
    let mut optimizer = Optimizer::new(Rule::adam(1e-8), [&block]);
    let mut tape = Tape::default();
    for step in 0..1000 {
        let loss = tape.cleared().parameter(&block) * if step == 0 { 1.0 } else { 0.0 };
        optimizer.minimize(loss, 0.1, None).unwrap();
        optimizer.update_moments(|_, _, moment| assert!(!moment[0].is_subnormal()));
    }
    optimizer.update_moments(|name, _, moment| assert!(name.contains("second") || moment == [0.0]));
}

#[test]
fn a_target_moves_by_tau() {
    let (target, online) = (Block::filled("w", 3, 7, 1.0), Block::filled("w", 3, 7, 5.0));
    target.move_toward(&online, 0.25);
    target.update(|_, _, values| assert_eq!(values, [2.0; 21]));
    assert_eq!(value(&online), 5.0);
}
