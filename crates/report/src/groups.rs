//! Which runs are repeats of one another, and what to call each such group.

use std::collections::HashSet;

use crate::options::Refusal;
use crate::run::Run;

/// These make no score more likely than another.
pub(crate) const INCIDENTAL: [&str; 12] = [
    "seed",
    "folder",
    "threads",
    "device",
    "workers",
    "max_seconds",
    "checkpoint_every",
    "keep_policy_every",
    "log_every",
    "log_info",
    "eval_every",
    "eval_episodes",
];

/// Every key that one of `runs` has, once.
fn keys<'a>(runs: &[&'a Run]) -> Vec<&'a str> {
    let (all, mut seen) = (runs.iter().flat_map(|run| &run.attributes), HashSet::new());
    all.map(|(key, _)| key.as_str()).filter(|key| seen.insert(*key)).collect()
}

fn spelled(key: &str) -> String {
    let (name, within) = key.split_at(key.find('.').unwrap_or(key.len()));
    name.to_lowercase().replace('-', "_") + within
}

pub(crate) fn check_keys(runs: &[Run], group_by: &[String]) -> Result<(), Refusal> {
    let known = keys(&runs.iter().collect::<Vec<_>>());
    match group_by.iter().find(|key| !known.is_empty() && !known.contains(&spelled(key).as_str())) {
        Some(key) => Err(Refusal(format!(
            "no run has {key:?} to be grouped by; use one of {}. Environments are always kept apart",
            known.join(", ")
        ))),
        None => Ok(()),
    }
}

/// The name of each run's group.
pub(crate) fn labels(runs: &[Run], group_by: &[String]) -> Vec<String> {
    let given: Vec<_> = group_by.iter().map(|key| spelled(key)).collect();
    let mut labels = vec![String::new(); runs.len()];
    for algo in distinct(runs.iter().map(|run| run.attribute("algo"))) {
        let alike =
            || runs.iter().enumerate().filter(move |(_, run)| run.attribute("algo") == algo);
        let keys = match &given[..] {
            [] => distinguishing_keys(&alike().map(|(_, run)| run).collect::<Vec<_>>()),
            given => given.iter().map(String::as_str).collect(),
        };
        for (index, run) in alike() {
            let part = |key: &&str| match (*key, run.attribute(key)) {
                ("algo" | "folder", Some(value)) => value.into(),
                (key, Some(value)) => format!("{key}={value}"),
                (key, None) => format!("no {key}"),
            };
            labels[index] = keys.iter().map(part).collect::<Vec<_>>().join(" ");
        }
    }
    labels
}

/// `algo`, and each further key that tells some of its `runs` apart which those before it do not.
fn distinguishing_keys<'a>(runs: &[&'a Run]) -> Vec<&'a str> {
    let kinds = |keys: &[&str]| {
        let kind = |run: &&'a Run| keys.iter().map(|key| run.attribute(key)).collect::<Vec<_>>();
        runs.iter().map(kind).collect::<HashSet<_>>().len()
    };
    let mut distinguishing_keys = vec!["algo"];
    for key in keys(runs).into_iter().filter(|key| !INCIDENTAL.contains(key)) {
        if kinds(&[&distinguishing_keys[..], &[key]].concat()) > kinds(&distinguishing_keys) {
            distinguishing_keys.push(key);
        }
    }
    distinguishing_keys
}

/// In the order in which they first come.
pub(crate) fn distinct<T: PartialEq>(all: impl IntoIterator<Item = T>) -> Vec<T> {
    all.into_iter().fold(Vec::new(), |mut seen, item| {
        if !seen.contains(&item) {
            seen.push(item);
        }
        seen
    })
}

/// Each key in which some runs differ, with its values in each group. That an algorithm lacks
/// another's setting is no difference.
pub(crate) fn differences<'a>(groups: &[&'a [Run]]) -> Vec<(&'a str, Vec<Vec<&'a str>>)> {
    let runs: Vec<_> = groups.iter().copied().flatten().collect();
    let values =
        |run: &'a Run, key: &str| run.attribute(key).or(key.contains('.').then_some("not set"));
    let differs = |key: &&str| {
        !["seed", "folder", "threads"].contains(key)
            && distinct(runs.iter().filter_map(|run| values(run, key))).len() > 1
    };
    let row = |key| {
        let of_group = |runs: &&'a [Run]| distinct(runs.iter().filter_map(|run| values(run, key)));
        (key, groups.iter().map(of_group).collect())
    };
    keys(&runs).into_iter().filter(differs).map(row).collect()
}
