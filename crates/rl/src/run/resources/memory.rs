//! Refuses settings that cannot fit in memory, before any of it is taken.

use kestrel_env::Layout;
use kestrel_nn::Size;

use super::machine::{self, TOTAL, gib};
use crate::algo::{Actors, Data, Run, Trainer};
use crate::data::Store;
use crate::model::EncoderShape;
use crate::settings::{Fit, Fitted, Settings};
use crate::{Policy, Result, error::invalid};

/// The weight itself, its gradient, two moments, a target copy, and those that kernels and noise make.
const COPIES_OF_A_WEIGHT: f64 = 8.0;
/// Those of the step record, and those that the policy sees.
const COPIES_OF_AN_OBSERVATION: f64 = 5.0;
/// Passes over a batch that stay on the tape, and their gradients.
const COPIES_OF_AN_ACTIVATION: f64 = 8.0;

/// That of all the networks behind the encoder.
fn size(trainer: &dyn Trainer, layout: &Layout, encoder: &EncoderShape) -> Size {
    trainer.architecture(layout).and_then(|own| own.size(layout, encoder)).unwrap_or_default()
}

/// About how many weights an algorithm makes. A checkpoint has several bytes for each.
pub(crate) fn weights(fit: &Fit) -> f64 {
    let of = |Fitted { trainer, layout, encoder, .. }: &Fitted| {
        size(&**trainer, layout, encoder).weights + encoder.size(layout).unwrap_or_default().weights
    };
    fit.each.iter().map(of).sum()
}

/// The setting that decides how many transitions are kept, their number, and that of a batch.
fn transitions(run: &Run, fitted: &Fitted) -> (&'static str, f64, f64) {
    match fitted.trainer.data() {
        Data::Replay(replay) => {
            ("buffer_size", fitted.share_of(replay.buffer_size) as f64, replay.batch_size as f64)
        }
        Data::Offline(offline) => ("batch_size", 0.0, offline.batch_size as f64),
        Data::Rollout { n_steps, batch_size, .. } => {
            let stored = n_steps as f64 * (run.n_envs * fitted.rows[0]) as f64;
            ("n_steps or n_envs", stored, stored.min(batch_size as f64))
        }
    }
}

/// The numbers that a pass over a batch keeps for each transition.
fn activations(trainer: &dyn Trainer, run: &Run, layout: &Layout, encoder: &EncoderShape) -> f64 {
    let of_images = encoder.size(layout).unwrap_or_default().activations;
    let of_memory = 16.0 * (encoder.units() * layout.agents()) as f64;
    // Each sequence also passes through the steps before it, and those that its returns reach.
    let reach = match trainer.data() {
        Data::Replay(replay) if encoder.units() > 0 => {
            let further = replay.burn_in.saturating_add(replay.n_steps).min(replay.buffer_size);
            2.0 + further as f64 / replay.sequence_length as f64
        }
        Data::Offline(offline) if encoder.units() > 0 => {
            2.0 + offline.burn_in.min(Store::LIMIT) as f64 / offline.sequence_length as f64
        }
        _ => 1.0,
    };
    // Batch norm takes both ends of a transition together.
    let ends = if trainer.architecture(layout).is_some_and(|own| own.has_batch_norm()) {
        2.0
    } else {
        1.0
    };
    let rows = ends * trainer.needs().rows_per_transition.max(1) as f64;
    2.0 * encoder.features(layout) as f64
        + encoders(run, layout) * reach * (of_images + of_memory)
        + rows * size(trainer, layout, encoder).activations
}

/// Curiosity has an encoder of its own, and each agent's critic has moments and a target for one.
fn encoders(run: &Run, layout: &Layout) -> f64 {
    (layout.agents() + usize::from(run.curiosity.curiosity)) as f64
}

/// About how many bytes an agent takes, and the settings behind most of them.
fn need(settings: &Settings, run: &Run, fit: &Fit) -> (f64, String) {
    let each: Vec<_> = fit.each.iter().map(|fitted| need_of_rows(settings, run, fitted)).collect();
    let total = each.iter().map(|(bytes, _)| bytes).sum();
    (total, each.into_iter().max_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or_default().1)
}

/// The same for one of its groups.
fn need_of_rows(settings: &Settings, run: &Run, fitted: &Fitted) -> (f64, String) {
    let (trainer, layout, encoder) = (&*fitted.trainer, &fitted.layout, &fitted.encoder);
    let ((stored_key, stored, batch), needs) = (transitions(run, fitted), trainer.needs());
    let (weights, activations) =
        (size(trainer, layout, encoder).weights, activations(trainer, run, layout, encoder));
    let (shape, action) = (layout.shape(), layout.action());
    let (observation, transition) = (
        (4 * shape.vector + shape.pixels + shape.mask) as f64,
        Store::bytes_a_transition(layout, encoder),
    );
    // A goal is noted for each step.
    let noted = if needs.sets_goals { 4.0 * shape.vector as f64 } else { 0.0 };
    // A contrastive loss scores every image of a batch against every other.
    let pairs = if needs.contrasts_images { batch } else { 0.0 };
    let sizes = settings.chosen_sizes().collect::<Vec<_>>().join(" or ");
    let batch_key = match trainer.data() {
        Data::Rollout { batch_size: usize::MAX, .. } => stored_key,
        _ => "batch_size",
    };
    let of_encoders = encoders(run, layout) * encoder.size(layout).unwrap_or_default().weights;
    let mut parts = vec![
        (stored_key, stored * (transition + noted)),
        (
            if encoder.parts.is_empty() {
                "features_dim or memory_size"
            } else {
                "the sizes in encoders"
            },
            4.0 * COPIES_OF_A_WEIGHT * of_encoders,
        ),
        (if sizes.is_empty() { "net_arch" } else { &sizes }, 4.0 * COPIES_OF_A_WEIGHT * weights),
        (batch_key, 4.0 * COPIES_OF_AN_ACTIVATION * batch * (activations + pairs)),
        (
            "n_envs",
            (run.n_envs * fitted.rows[0]) as f64
                * (COPIES_OF_AN_OBSERVATION * observation + 4.0 * activations),
        ),
    ];
    if let Some((rows, key)) = needs.scored_rows {
        let row = noted + 32.0 * (action.mask_size().max(1) + action.size()) as f64;
        parts.push((key, batch * rows as f64 * row));
    }
    match needs.actors {
        Some(Actors { policy_lag: Some(lag), .. }) => {
            parts.push(("policy_lag", 4.0 * weights * lag as f64))
        }
        Some(Actors { n_actors, queue_size, .. }) => parts.extend([
            ("n_actors", 4.0 * weights * n_actors as f64),
            ("queue_size", 3.0 * stored * transition * (queue_size as f64 - 1.0)),
        ]),
        None => {}
    }
    // Weights come before the batch, since no smaller batch helps if they alone do not fit.
    let largest = parts.iter().fold(parts[0], |a, &b| if b.1 > a.1 { b } else { a });
    let (key, _) = parts.iter().copied().find(|&(_, bytes)| bytes > *TOTAL).unwrap_or(largest);
    (parts.iter().map(|(_, bytes)| bytes).sum(), key.to_owned())
}

pub(crate) fn check(settings: &Settings, run: &Run, fit: &Fit) -> Result<()> {
    let (total, key) = need(settings, run, fit);
    machine::fit(total, &key)?;
    let stored_key = transitions(run, &fit.each[0]).0;
    let stored: f64 = fit.each.iter().map(|fitted| transitions(run, fitted).1).sum();
    if stored > Store::LIMIT as f64 {
        return Err(invalid!(
            "no more than {} transitions can be kept; lower {stored_key}",
            Store::LIMIT
        ));
    }
    Ok(())
}

/// Refuses a log of so many `transitions`, if a store of them cannot fit.
pub(crate) fn check_log(transitions: usize, policy: &Policy) -> Result<()> {
    let each = policy
        .networks
        .iter()
        .map(|own| Store::bytes_a_transition(&own.layout, &own.encoder.network.shape));
    let bytes = each.fold(0.0, f64::max) * policy.agent_states.len() as f64;
    let bytes = if transitions < Store::LIMIT { transitions as f64 * bytes } else { f64::INFINITY };
    machine::fit(bytes, "the number of logged steps")
}

/// About how many bytes a run with these settings takes in a process like this one.
pub(crate) fn estimate(settings: &Settings, layout: &Layout) -> Result<f64> {
    Ok(need(settings, &settings.run()?, &settings.fit(layout)?).0 + machine::resident())
}

/// A `buffer_size` that takes half the memory at most, if `size` takes more.
pub(crate) fn smaller_buffer(size: u64, fit: &Fit) -> Option<u64> {
    let each = fit.each.iter().map(|own| Store::bytes_a_transition(&own.layout, &own.encoder));
    let fits = *TOTAL / 2.0 / each.fold(0.0, f64::max);
    (size as f64 > fits).then(|| 10_u64.pow(fits.max(1.0).log10() as u32))
}

/// The transitions that show how many frames of their images are new.
pub(crate) const SAMPLE: usize = 1000;

/// A warning, if replay's images share too few frames to fit in memory once it is full.
pub(crate) fn outgrown(store: &Store) -> Option<String> {
    let bytes = store.pixel_bytes_when_full();
    (bytes > 0.8 * *TOTAL).then(|| {
        format!(
            "these images share few frames, so replay will grow to about {:.1} GiB, and \
             {:.1} GiB are available; start again with a lower buffer_size",
            gib(bytes),
            gib(*TOTAL)
        )
    })
}
