//! Refuses settings that cannot fit in memory, before any of it is taken.

use kestrel_env::Layout;
use serde::Deserialize;

use super::machine::{self, TOTAL, gib};
use crate::algo::{Data, Run};
use crate::data::Store;
use crate::model::{EncoderShape, Network};
use crate::settings::Settings;
use crate::{Result, error::invalid};

/// Up to three networks, each with a gradient, two moments and a target copy.
const COPIES_OF_A_WEIGHT: f64 = 15.0;
/// Those of the step record, and those that the policy sees.
const COPIES_OF_AN_OBSERVATION: f64 = 5.0;
/// Passes over a batch that stay on the tape, and their gradients.
const COPIES_OF_AN_ACTIVATION: f64 = 16.0;

/// The largest of these settings, and at least 1.
fn most(settings: &Settings, keys: &[&str]) -> f64 {
    keys.iter().filter_map(|key| settings.get(key)?.as_f64()).fold(1.0, f64::max)
}

/// A rough count of the networks behind the encoder.
struct Sizes {
    inputs: usize,
    outputs: usize,
    weights: f64,
    units: f64,
    /// How often a row goes through them.
    passes: f64,
}

impl Sizes {
    fn of(settings: &Settings, layout: &Layout, encoder: &EncoderShape) -> Self {
        let most = |keys: &[&str]| most(settings, keys);
        let levels = if settings.entry.sets_goals { 2.0 } else { 1.0 };
        let networks = most(&["n_heads", "n_targets"]) * layout.agents() as f64 * levels;
        let embedding: Vec<usize> = settings
            .get("embedding_arch")
            .map_or(Ok(Vec::new()), Vec::deserialize)
            .unwrap_or_default();
        let (outputs, passes) = match settings.get("n_cosines") {
            Some(_) => (1.0, most(&["n_quantiles", "n_target_quantiles", "n_acting_quantiles"])),
            None => (most(&["n_atoms", "n_quantiles", "n_options"]), 1.0),
        };
        let inputs = encoder.seen(layout) + encoder.units();
        let outputs = layout.action().mask_size().max(1) * outputs as usize;
        let (weights, units) =
            Network::deserialize(&settings.values).map_or((0.0, 0.0), |mut network| {
                network.net_arch.extend(embedding);
                let units =
                    network.net_arch.iter().map(|&n| n as f64).sum::<f64>() + most(&["n_cosines"]);
                (networks * network.weights(inputs, outputs).unwrap_or(0.0), networks * units)
            });
        Self { inputs, outputs, weights, units, passes }
    }
}

/// About how many weights these settings make. A checkpoint has several bytes for each.
pub(crate) fn weights(settings: &Settings, layout: &Layout, encoder: &EncoderShape) -> f64 {
    Sizes::of(settings, layout, encoder).weights + encoder.weights(layout).unwrap_or(0.0)
}

/// The setting that decides how many transitions are kept, their number, and that of a batch.
fn transitions(run: &Run, data: Data) -> (&'static str, f64, f64) {
    match data {
        Data::Replay(replay) => {
            ("buffer_size", replay.buffer_size as f64, replay.batch_size as f64)
        }
        Data::Rollout { n_steps, batch_size, .. } => {
            let stored = n_steps as f64 * run.n_envs as f64;
            ("n_steps or n_envs", stored, stored.min(batch_size as f64))
        }
    }
}

/// About how many bytes an agent takes, and the setting behind most of them.
fn need(
    settings: &Settings,
    run: &Run,
    data: Data,
    layout: &Layout,
    encoder: &EncoderShape,
) -> (f64, &'static str) {
    let (stored_key, stored, batch) = transitions(run, data);
    let most = |keys: &[&str]| most(settings, keys);
    let Sizes { inputs, outputs, weights, units, passes } = Sizes::of(settings, layout, encoder);
    // Goals are noted for each step, and relabelling scores many at once.
    let noted = if settings.entry.sets_goals { 4 * layout.shape().vector } else { 0 };
    let relabelled = batch * most(&["goal_period"]).min(stored) * (most(&["n_candidates"]) - 1.0);
    // Curiosity has an encoder of its own, and each agent's critic has moments and a target for one.
    let encoders = if run.curiosity.curiosity { 2.0 } else { layout.agents() as f64 };
    let of_images: f64 =
        encoder.cameras.iter().filter_map(|camera| Some(camera.counts()?[1])).sum();
    // Each sequence also passes through the steps before it, and those that its returns reach.
    let of_memory = 16.0 * encoder.units() as f64;
    let reach = if encoder.units() > 0 {
        2.0 + (most(&["burn_in"]) + most(&["n_steps"])).min(stored) / most(&["sequence_length"])
    } else {
        1.0
    };
    let reach = if matches!(data, Data::Replay(_)) { reach } else { 1.0 };
    let encoded = encoders * reach * (of_images + of_memory) / 2.0;
    let activations = batch * (inputs as f64 + encoded + passes * (units + outputs as f64));
    let shape = layout.shape();
    let (row, acting) =
        ((4 * shape.vector + shape.pixels + shape.mask) as f64, 2.0 * activations / batch);
    let batch_key = if settings.get("batch_size").is_some() { "batch_size" } else { stored_key };
    let copies_key = if most(&["policy_lag"]) > 1.0 { "policy_lag" } else { "n_actors" };
    // A contrastive loss scores every image of a batch against every other.
    let pairs = if settings.entry.contrasts_images { batch * batch / 2.0 } else { 0.0 };
    let needs = [
        (stored_key, stored * (Store::bytes_a_transition(layout, encoder) + noted as f64)),
        (
            "goal_period or n_candidates",
            relabelled * (noted + 32 * outputs + 32 * layout.action().size()) as f64,
        ),
        (
            "features_dim or memory_size",
            4.0 * COPIES_OF_A_WEIGHT / 2.0 * encoders * encoder.weights(layout).unwrap_or(0.0),
        ),
        ("net_arch", 4.0 * COPIES_OF_A_WEIGHT * weights),
        (batch_key, 4.0 * COPIES_OF_AN_ACTIVATION * (activations + pairs)),
        ("n_envs", run.n_envs as f64 * (COPIES_OF_AN_OBSERVATION * row + 4.0 * acting)),
        (copies_key, 8.0 * weights * most(&[copies_key])),
        (
            "queue_size",
            3.0 * stored
                * Store::bytes_a_transition(layout, encoder)
                * (most(&["queue_size"]) - 1.0),
        ),
    ];
    let total: f64 = needs.iter().map(|(_, bytes)| bytes).sum();
    let (key, _) = needs.into_iter().fold(needs[0], |a, b| if b.1 > a.1 { b } else { a });
    (total, key)
}

pub(crate) fn check(
    settings: &Settings,
    run: &Run,
    data: Data,
    layout: &Layout,
    encoder: &EncoderShape,
) -> Result<()> {
    let (total, key) = need(settings, run, data, layout, encoder);
    machine::fit(total, key)?;
    let (stored_key, stored, _) = transitions(run, data);
    if stored > Store::LIMIT as f64 {
        return Err(invalid!(
            "no more than {} transitions can be kept; lower {stored_key}",
            Store::LIMIT
        ));
    }
    Ok(())
}

/// About how many bytes a run with these settings takes in a process like this one.
pub(crate) fn estimate(settings: &Settings, layout: &Layout) -> Result<f64> {
    let (run, (trainer, encoder)) = (settings.run()?, settings.trainer(layout)?);
    Ok(need(settings, &run, trainer.data(), layout, &encoder).0 + machine::resident())
}

/// A `buffer_size` that takes half the memory at most, if `size` takes more.
pub(crate) fn smaller_buffer(size: u64, layout: &Layout, encoder: &EncoderShape) -> Option<u64> {
    let fits = *TOTAL / 2.0 / Store::bytes_a_transition(layout, encoder);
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
