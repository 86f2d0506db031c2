//! The store, and what is drawn from it.

use kestrel_env::{Layout, Observation, Outcome, Rng, Space, Spaces, Step};
use kestrel_nn::{Gradients, Tape};

use super::*;
use crate::algo::{Cnn, Encoding};
use crate::model::{Encoder, EncoderNetwork, Recurrent};

fn encoder(layout: &Layout, recurrent: Recurrent) -> Encoder {
    let encoding = Encoding { cnn: Cnn::None, recurrent, memory_size: 3, ..Encoding::default() };
    let shape = encoding.shape(layout, |side| side, |_| false).unwrap();
    Encoder::new(layout, false, EncoderNetwork::new(&shape, layout, false, &mut Rng::new(0)))
}

fn push(store: &mut Store, step: &Step, memories: Vec<f32>) {
    let extras = Extras { rewards: step.reward.clone(), memories, ..Extras::default() };
    let [obs, next_obs] = [&step.obs, &step.next_obs]
        .map(|own| own.vector.iter().map(|&x| x as f32).collect::<Vec<_>>());
    store.push(step, [&obs, &next_obs], &extras, 0);
}

fn experience<'a>(
    store: &'a mut Store,
    encoder: &'a Encoder,
    scratch: &'a mut Scratch,
    options: SampleOptions,
) -> Experience<'a> {
    Experience {
        store,
        encoder,
        network: &encoder.network,
        intrinsic_reward: None,
        hindsight: None,
        scratch,
        options,
    }
}

/// Three counters with random episode lengths and idle steps, through a ring that wraps often.
#[test]
fn every_transition_keeps_its_true_successor_and_each_observation_is_stored_once() {
    let layout = Layout::new(Spaces::new(Space::unbounded(1), Space::discrete(2))).unwrap();
    for capacity in [1, 2, 7, 50] {
        let (mut store, mut rng) = (
            Store::replay(
                &layout,
                &encoder(&layout, Recurrent::None).network.shape,
                capacity,
                false,
            ),
            Rng::new(0),
        );
        let (mut step, mut counters) = (Step::new(&layout, 3, &[]), [0.0, 1e5, 2e5]);
        (0..3).for_each(|row| step.start(&layout, row, &[counters[row]].into()).unwrap());
        let mut history = Vec::new();
        for _ in 0..400 {
            step.begin();
            for (row, counter) in counters.iter_mut().enumerate() {
                if rng.below(8) == 0 {
                    continue;
                }
                *counter += 1.0;
                let outcome = Outcome::new(*counter, false).truncated(rng.below(4) == 0);
                step.finish(&layout, row, &[*counter].into(), outcome).unwrap();
                if outcome.ended() {
                    *counter += 100.0;
                    step.start(&layout, row, &[*counter].into()).unwrap();
                }
            }
            push(&mut store, &step, Vec::new());
            history.extend(step.transitions().map(|row| step.reward[row]));

            let value = |row: u32| f64::from(store.pool.plain.vector[row as usize]);
            for t in 0..store.len() {
                assert_eq!(value(store.obs[t]) + 1.0, store.reward[t]);
                assert_eq!(value(store.next_obs[t]), store.reward[t]);
                assert_eq!(history[store.serial(t) as usize], store.reward[t]);
                let next = (0..store.len()).find(|&u| value(store.obs[u]) == store.reward[t]);
                assert_eq!(store.successor(t), next);
            }
            let ends = (0..store.len()).filter(|&t| store.successor(t).is_none()).count();
            assert_eq!(store.pool.rows_in_use(), store.len() + ends);
            assert!(store.is_valid());
        }
        assert_eq!(store.len(), capacity);
    }
}

/// Step t leads from t to t + 1 and pays 2^t. Step 2 is truncated, and step 5 terminates.
fn with_eight_steps(is_prioritized: bool, options: SampleOptions, test: impl FnOnce(Experience)) {
    let layout = Layout::new(Spaces::new(Space::unbounded(1), Space::discrete(2))).unwrap();
    let encoder = encoder(&layout, Recurrent::None);
    let mut store = Store::replay(&layout, &encoder.network.shape, 8, is_prioritized);
    let mut step = Step::new(&layout, 1, &[]);
    step.start(&layout, 0, &[0.0].into()).unwrap();
    for t in 0..8 {
        step.begin();
        let outcome = Outcome::new(2_f64.powi(t), t == 5).truncated(t == 2);
        step.finish(&layout, 0, &[f64::from(t + 1)].into(), outcome).unwrap();
        push(&mut store, &step, Vec::new());
    }
    test(experience(&mut store, &encoder, &mut Scratch::default(), options));
}

#[test]
fn n_step_sums_stop_at_either_end_of_an_episode_and_at_the_newest_step() {
    with_eight_steps(
        false,
        SampleOptions { horizon: 2, ..SampleOptions::plain(0.5) },
        |mut all| {
            let (batch, tape) = (all.batch(0..8), &Tape::default());
            assert_eq!(*batch.reward(tape).values(), [2., 4., 4., 16., 32., 32., 128., 128.]);
            assert_eq!(*batch.discount(tape).values(), [0.25, 0.25, 0.5, 0.25, 0., 0., 0.25, 0.5]);
            assert_eq!(*batch.next_features(tape).values(), [2., 3., 3., 5., 6., 6., 8., 8.]);
        },
    );
}

#[test]
fn lambda_returns_bootstrap_at_a_truncation_and_at_the_newest_step_but_not_at_a_termination() {
    with_eight_steps(false, SampleOptions::plain(0.5), |mut all| {
        let (batch, tape) = (all.all(), &Tape::default());
        let returns = batch.returns(tape.constant(&[64.0; 8], 1), 0.25);
        assert_eq!(*returns.values(), [28.8125, 30.5, 36., 37.5, 44., 32., 108., 160.]);
    });
}

#[test]
fn each_epoch_is_in_a_new_order_and_visits_every_transition_once() {
    with_eight_steps(
        false,
        SampleOptions { batch_size: 3, ..SampleOptions::plain(1.0) },
        |mut all| {
            let mut rng = Rng::new(0);
            let minibatches = [0, 1, 2, 3, 4, 5].map(|index| {
                all.options.index = index;
                all.minibatch(&mut rng).indices().collect::<Vec<_>>()
            });
            assert_eq!(minibatches.each_ref().map(Vec::len), [2, 3, 3, 2, 3, 3]);
            let mut epochs = [minibatches[..3].concat(), minibatches[3..].concat()];
            assert_ne!(epochs[0], epochs[1]);
            epochs.iter_mut().for_each(|epoch| epoch.sort());
            assert!(epochs.iter().all(|epoch| epoch.iter().copied().eq(0..8)));
        },
    );
}

#[test]
fn draws_follow_the_priorities_and_weights_undo_them() {
    let options =
        SampleOptions { epsilon: 1.0, alpha: 0.5, beta: 1.0, ..SampleOptions::plain(1.0) };
    with_eight_steps(true, options, |mut all| {
        let (tape, rng) = (&Tape::default(), &mut Rng::new(0));
        all.batch(0..8);
        all.scratch.awaits_priorities = true;
        all.reprioritize(tape.constant(&[0., -3., 8., 15., 0., 3., -8., 15.], 1));
        let batch = all.sample(200, rng);
        let counts = [0, 1, 2, 3].map(|t| batch.indices().filter(|&drawn| drawn == t).count());
        assert_eq!(counts, [10, 20, 30, 40]);
        for (t, weight) in batch.indices().zip(&batch.0.scratch.weights) {
            assert!((weight - 1.0 / (t % 4 + 1) as f32).abs() < 1e-6);
        }
    });
}

#[test]
fn each_frame_of_a_stack_is_stored_once_in_any_order_of_axes_and_other_images_whole() {
    // The plane of each byte, and whether the planes move on by one in each step.
    type PlaneOf = fn(usize) -> usize;
    let cases: [(&[usize], PlaneOf, bool); 4] = [
        (&[4, 5, 6], |i| i / 30, true),
        (&[5, 6, 4], |i| i % 4, true),
        (&[4, 5, 6, 1], |i| i / 30, true),
        (&[4, 5, 6], |i| i / 30, false),
    ];
    for (shape, plane_of, is_stack) in cases {
        let layout = Layout::new(Spaces::new(Space::image(shape), Space::discrete(2))).unwrap();
        let encoder = encoder(&layout, Recurrent::None);
        let mut store = Store::replay(&layout, &encoder.network.shape, 20, false);
        let shade =
            |t: usize, plane: usize| (if is_stack { t + plane } else { 4 * t + plane }) as u8;
        let seen = |t: usize| {
            let mut obs = Observation::default();
            obs.extend_pixels((0..120).map(|i| shade(t, plane_of(i))));
            obs
        };
        let mut step = Step::new(&layout, 1, &[]);
        step.start(&layout, 0, &seen(0)).unwrap();
        for t in 0..50 {
            step.begin();
            step.finish(&layout, 0, &seen(t + 1), Outcome::new(t as f64, false)).unwrap();
            push(&mut store, &step, Vec::new());
        }
        assert_eq!(store.pool.pixel_bytes() / 30, if is_stack { 24 } else { 84 });
        assert!(store.is_valid());

        let (scratch, tape) = (&mut Scratch::default(), &Tape::default());
        let mut all = experience(&mut store, &encoder, scratch, SampleOptions::plain(1.0));
        let batch = all.all();
        let (times, sides) =
            (batch.reward(tape), [batch.features(tape), batch.next_features(tape)]);
        for (ahead, side) in sides.into_iter().enumerate() {
            for (row, &t) in side.values().chunks(120).zip(&*times.values()) {
                let expected = (0..120)
                    .map(|i| f32::from(shade(t as usize + ahead, i / 30)) * 255_f32.recip());
                assert!(row.iter().copied().eq(expected));
            }
        }
    }
}

/// Two environments with episodes of random lengths, through a ring that has wrapped. A transition's
/// reward is its place among the features that the encoder gave, step by step, to s and to s'.
fn with_memories(options: SampleOptions, test: impl FnOnce(Experience, &[[Vec<f32>; 2]])) {
    let layout = Layout::new(Spaces::new(Space::unbounded(1), Space::discrete(2))).unwrap();
    let (mut encoder, rng, tape) =
        (encoder(&layout, Recurrent::Lstm), &mut Rng::new(0), &Tape::default());
    let mut store = Store::replay(&layout, &encoder.network.shape, 90, true);
    let (mut step, mut memories, mut acted) =
        (Step::new(&layout, 2, &[]), vec![0.0; 12], Vec::new());
    (0..2).for_each(|row| step.start(&layout, row, &[rng.normal()].into()).unwrap());
    for _ in 0..70 {
        step.begin();
        for row in 0..2 {
            let outcome =
                Outcome::new((acted.len() + row) as f64, false).truncated(rng.below(9) == 0);
            step.finish(&layout, row, &[rng.normal()].into(), outcome).unwrap();
        }
        let (now, after) = encoder.step(tape, &step.obs, 0..2, &memories, false);
        let after = after.unwrap().values().to_vec();
        let (next, _) = encoder.step(tape, &step.next_obs, 0..2, &after, false);
        acted.extend(
            (0..2).map(|row| [now, next].map(|side| side.values()[4 * row..][..4].to_vec())),
        );
        push(&mut store, &step, std::mem::replace(&mut memories, after));
        for row in 0..2 {
            if step.ended(row) {
                memories[6 * row..][..6].fill(0.0);
                step.start(&layout, row, &[rng.normal()].into()).unwrap();
            }
        }
    }
    test(experience(&mut store, &encoder, &mut Scratch::default(), options), &acted);
}

/// How far the features of s and of s' are from those that were acted on, at the most.
fn distance(batch: Batch, acted: &[[Vec<f32>; 2]]) -> f32 {
    let (tape, store, mut max) = (&Tape::default(), &*batch.0.store, 0.0_f32);
    let sides = [batch.features(tape), batch.next_features(tape)];
    for (side, transitions) in
        [&batch.0.scratch.rows[..], batch.0.scratch.lasts()].into_iter().enumerate()
    {
        let expected =
            transitions.iter().flat_map(|&t| &acted[store.reward[t as usize] as usize][side]);
        max = expected.zip(&*sides[side].values()).fold(max, |max, (a, b)| max.max((a - b).abs()));
    }
    max
}

fn sequences(horizon: usize, burn_in: usize, stored_memory: bool) -> SampleOptions {
    SampleOptions {
        horizon,
        sequence_length: 5,
        burn_in,
        stored_memory,
        alpha: 1.0,
        ..SampleOptions::plain(1.0)
    }
}

#[test]
fn sequences_give_the_features_that_were_acted_on() {
    for (horizon, burn_in) in [(1, 0), (1, 4), (3, 2)] {
        with_memories(sequences(horizon, burn_in, true), |mut all, acted| {
            let rng = &mut Rng::new(1);
            let batch = all.sample(200, rng);
            assert!((120..200).contains(&batch.indices().len()) && distance(batch, acted) < 1e-6);
            assert!(distance(all.all(), acted) < 1e-6);
            assert!(distance(all.batch((0..70).map(|_| rng.below(90))), acted) < 1e-6);
        });
    }
}

#[test]
fn a_burn_in_makes_up_for_a_memory_that_was_not_stored_and_takes_no_gradient() {
    let [cold, warm] = [0, 50].map(|burn_in| {
        let mut max = 0.0;
        with_memories(sequences(1, burn_in, false), |mut all, acted| {
            // The oldest episodes have lost their starts.
            all.batch(0..90);
            all.scratch.awaits_priorities = true;
            let is_late = |t: usize| if all.store.reward[t] > 110.0 { 1e9 } else { 0.0 };
            let tape = Tape::default();
            all.reprioritize(all.latest().column(&tape, is_late));
            max = distance(all.sample(200, &mut Rng::new(1)), acted);
        });
        max
    });
    assert!(cold > 0.05 && warm < 1e-6, "{cold} and {warm}");

    let [without, with] = [0, 4].map(|burn_in| {
        let mut gradient = Vec::new();
        with_memories(sequences(1, burn_in, true), |mut all, _| {
            let (mut gradients, tape) = (Gradients::new(all.network.blocks()), Tape::default());
            all.sample(50, &mut Rng::new(1)).features(&tape).sum().backward(&mut gradients);
            gradients.update(|_, _, values| gradient.extend_from_slice(values));
        });
        gradient
    });
    assert!(without.iter().zip(with).all(|(a, b)| (a - b).abs() < 1e-4));
}

#[test]
fn a_sequence_has_one_weight_and_a_priority_from_its_largest_and_its_mean_error() {
    with_memories(SampleOptions { beta: 1.0, ..sequences(1, 0, true) }, |mut all, _| {
        let (tape, rng) = (Tape::default(), &mut Rng::new(1));
        let rows = std::iter::repeat_with(|| all.sample(5, rng).indices().collect::<Vec<_>>());
        let first = rows.into_iter().find(|rows| rows.len() == 5).unwrap()[0];
        all.reprioritize(tape.constant(&[0.0, -1000.0, 0.0, 0.0, 0.0], 1));
        assert_eq!(all.store.priorities.as_ref().unwrap().get(first), 921.0);
        let batch = all.sample(20, rng);
        let at = batch.indices().position(|t| t == first).unwrap();
        assert_eq!(batch.0.scratch.weights[at..at + 5], [1.0 / 921.0; 5]);
    });
}

#[test]
fn a_shuffle_keeps_the_steps_of_a_sequence_together() {
    with_memories(
        SampleOptions { sequence_length: 4, ..SampleOptions::plain(1.0) },
        |mut all, _| {
            let mut order: Vec<_> = all.minibatch(&mut Rng::new(0)).indices().collect();
            let runs = order.chunk_by(|&a, &b| all.successor(a) == Some(b));
            assert!((20..40).contains(&runs.count()));
            order.sort_unstable();
            assert!(order.into_iter().eq(0..90));
        },
    );
}
