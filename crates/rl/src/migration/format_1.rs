//! From format 1 to format 2.

use kestrel_env::{Layout, ObsNormalizer};
use serde_json::{Map, Value, json};

use crate::Result;
use crate::model::{Piece, VectorFeatures};
use crate::tensor_file::TensorFile;

/// The settings that format 1 lacks, and whose defaults would not suit a run with these `stored` ones.
pub(crate) fn settings_of_format_1(stored: &Map<String, Value>) -> Vec<(&'static str, Value)> {
    let mut all = vec![
        ("image_scale", json!("bounds")),
        ("float_images", json!(false)),
        ("precision", json!("f32")),
    ];
    all.extend(stored.contains_key("cost_limit").then_some(("normalize_cost", json!(false))));
    all.extend(is_preprocessed(stored).then_some(("fire_on_reset", json!(false))));
    all
}

/// In format 1, the time limit of a preprocessed Atari game counts frames, of which a step has 4.
pub(crate) fn frames_to_steps(stored: &mut Map<String, Value>) {
    let is_preprocessed = is_preprocessed(stored);
    let limit = stored.get_mut("env_kwargs").and_then(|all| all.get_mut("max_episode_steps"));
    if let Some(limit) = limit.filter(|_| is_preprocessed)
        && let Some(frames) = limit.as_u64()
    {
        *limit = frames.div_ceil(4).into();
    }
}

fn is_preprocessed(stored: &Map<String, Value>) -> bool {
    stored.get("atari_preprocessing").is_some_and(|on| on == true)
}

pub(super) fn migrate(file: &mut TensorFile) -> Result<()> {
    let about: Value = file.value("policy")?;
    let spaces = serde_json::from_value(about["spaces"].clone()).map_err(|e| file.error(e))?;
    let layout = Layout::new(spaces).map_err(|error| file.error(error))?;
    // Vectors had a column for each feature, and so held their discrete values one-hot.
    let features = VectorFeatures::new(&layout, false);

    let (mut before, mut after) = (0, Vec::new());
    for (name, values) in
        [obs_statistics(file, &layout, &features)?, reward_statistics(file)?].concat()
    {
        before += file.numbers::<f64>(&name)?.map_or(0, |old| size_of_val(&old[..]));
        after.extend_from_slice(bytemuck::cast_slice(&values));
        file.replace(&name, &values);
    }
    // Each copy of a lagging actor's weights begins with the statistics.
    if let Some(history) = file.numbers::<u8>("lagging.history")? {
        let size = file.size_of(&["encoder.", "actor.", "critic."]);
        let copies = history.chunks_exact((before + size).max(1));
        let copies: Vec<u8> =
            copies.flat_map(|copy| after.iter().chain(&copy[before..])).copied().collect();
        file.replace("lagging.history", &copies);
    }

    for name in ["upcoming.vector", "offered.obs.vector"] {
        let Some(rows) = file.numbers::<f32>(name)? else { continue };
        file.replace(name, &with_indices(&rows, &features).map(f64::from).collect::<Vec<_>>());
    }
    if let Some(rows) = if features.is_plain() { None } else { file.numbers("store.vector")? } {
        file.replace("store.vector", &with_indices(&rows, &features).collect::<Vec<_>>());
    }
    for name in ["store.reward", "store.cost"] {
        let Some(values) = file.numbers::<f32>(name)? else { continue };
        file.replace(name, &values.into_iter().map(f64::from).collect::<Vec<_>>());
    }
    if let Some(targets) = file.numbers::<f32>("learner.rollout.value_target")? {
        file.replace("learner.rollout.value", &targets);
    }
    migrate_values(file, &features);
    Ok(())
}

fn migrate_values(file: &mut TensorFile, features: &VectorFeatures) {
    let values = file.values_mut();
    if let Some(Value::Array(returns)) = values.remove("discounted_returns") {
        let returns: Vec<_> = returns.into_iter().map(|sum| json!([sum, 0.0, 0.0])).collect();
        values.insert("running_rewards".into(), json!({"returns": returns}));
    }
    values.insert("learner.rate_share".into(), json!(1.0));

    let complete = |settings: Option<&mut Value>| {
        let Some(Value::Object(settings)) = settings else { return };
        frames_to_steps(settings);
        let added = settings_of_format_1(settings);
        settings.extend(added.into_iter().map(|(key, value)| (key.into(), value)));
    };
    complete(values.get_mut("settings"));
    let Some(about) = values.get_mut("policy") else { return };
    complete(about.get_mut("settings"));
    let goals = about.pointer_mut("/architecture/goals/features").and_then(Value::as_array_mut);
    for goal in goals.into_iter().flatten() {
        let is_it = |&column: &usize| Some(features.before(column) as u64) == goal.as_u64();
        *goal = numbers(features).find(is_it).into();
    }
}

/// The columns that are not discrete.
fn numbers(features: &VectorFeatures) -> impl Iterator<Item = usize> {
    features.pieces().iter().flat_map(|piece| match piece {
        Piece::Numbers(columns) => columns.clone(),
        Piece::Discrete { .. } => 0..0,
    })
}

/// Rows of features, with each one-hot value as its index, counted from 1.
fn with_indices(rows: &[f32], features: &VectorFeatures) -> impl Iterator<Item = f32> {
    rows.chunks_exact(features.width().max(1)).flat_map(|mut rest| {
        let mut row = Vec::new();
        for piece in features.pieces() {
            let mut next = |len| rest.split_off(..len).expect("the pieces make up the width");
            match *piece {
                Piece::Numbers(ref columns) => row.extend_from_slice(next(columns.len())),
                Piece::Discrete { options, .. } => {
                    let option = next(options).iter().position(|&x| x != 0.0);
                    row.push(option.map_or(0.0, |option| option as f32 + 1.0));
                }
            }
        }
        row
    })
}

/// Tensors by name, in the order in which a policy has them.
type Statistics = Vec<(String, Vec<f64>)>;

/// The `count`, `mean` and `variance` of a normalizer.
fn moments(file: &TensorFile, owner: &str) -> Result<Option<[Vec<f64>; 3]>> {
    let read = |name| file.numbers::<f64>(&format!("{owner}.{name}"));
    let all = read("count")?.zip(read("mean")?).zip(read("variance")?);
    Ok(all.map(|((count, mean), variance)| [count, mean, variance]))
}

fn named(owner: &str, all: impl IntoIterator<Item = (&'static str, Vec<f64>)>) -> Statistics {
    all.into_iter().map(|(name, values)| (format!("{owner}.{name}"), values)).collect()
}

/// There was an entry for each feature, and 1e-8 was added to each variance.
fn obs_statistics(
    file: &TensorFile,
    layout: &Layout,
    features: &VectorFeatures,
) -> Result<Statistics> {
    let fits =
        |[_, mean, variance]: &[Vec<f64>; 3]| [mean.len(), variance.len()] == [features.width(); 2];
    let Some([count, mean, variance]) = moments(file, "obs_normalizer")?.filter(fits) else {
        return Ok(Vec::new());
    };
    let normalizer = ObsNormalizer::new(layout, false, &[]);
    let places = normalizer.columns().map(|(_, column)| features.before(column));
    let (mean, variance): (Vec<_>, Vec<_>) = places.map(|i| (mean[i], variance[i] + 1e-8)).unzip();
    let all = [
        ("count", count),
        ("mean", mean.clone()),
        ("variance", variance.clone()),
        ("reach", normalizer.reach),
        ("resolution", vec![0.0; mean.len()]),
        ("age", vec![f64::from(u32::MAX); mean.len()]),
        ("recent_mean", mean),
        ("recent_variance", variance),
        ("offset", normalizer.origin.offset),
        ("unit", normalizer.origin.unit),
    ];
    Ok(named("obs_normalizer", all))
}

/// The largest rewards were not noted. Those that are taken for them leave the scale as it was.
fn reward_statistics(file: &TensorFile) -> Result<Statistics> {
    let fits = |all: &[Vec<f64>; 3]| all.iter().all(|own| own.len() == 1);
    let Some([count, mean, variance]) = moments(file, "reward_normalizer")?.filter(fits) else {
        return Ok(Vec::new());
    };
    let peak = (10.0 * variance[0].sqrt()).max(mean[0].abs());
    let known =
        [("count", count), ("mean", mean), ("variance", variance), ("peaks", vec![peak; 3])];
    let others = [
        ("gamma", 1),
        ("reward_mean", 1),
        ("terminal_share", 1),
        ("centred", 1),
        ("centred_squares", 2),
        ("centred_peaks", 3),
    ];
    let zeros = others.map(|(name, len)| (name, vec![0.0; len]));
    Ok(named("reward_normalizer", known.into_iter().chain(zeros)))
}
