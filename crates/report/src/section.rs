//! The runs of one environment, in groups, with their scores.

use rayon::prelude::*;

use crate::chart::Line;
use crate::curve::curve;
use crate::groups::{distinct, labels};
use crate::options::{Options, Refusal};
use crate::run::{EVALUATED, Run};
use crate::series::{Axis, mean};
use crate::statistics::{Estimate, FOR_TABLES, Resamples, improvement, quantile, sorted};
use crate::text::count;

const IN_TRAINING: &str = "episode/return";
const HELD_OUT: &str = "holdout/loss";
const SUCCESS: &str = "eval/success_rate";
/// With fewer runs, a bootstrap interval is much too narrow.
const ENOUGH_RUNS: usize = 5;

pub(crate) struct Section {
    pub(crate) env: String,
    pub(crate) metric: String,
    pub(crate) groups: Vec<Group>,
}

pub(crate) struct Group {
    pub(crate) label: String,
    /// Which colour it has, in every section.
    pub(crate) number: usize,
    pub(crate) runs: Vec<Run>,
    pub(crate) scores: Vec<f64>,
    pub(crate) iqm: Estimate,
    /// 1 if a higher score is better, and -1 if a lower one is.
    pub(crate) sign: f64,
}

/// Adds to `omissions` the runs that have nothing to compare.
pub(crate) fn all(
    mut runs: Vec<Run>,
    options: &Options,
    omissions: &mut Vec<String>,
) -> Result<Vec<Section>, Refusal> {
    let has = |run: &Run, metric: &str| run.metrics.get(metric).is_some();
    let mut logged =
        runs.iter().flat_map(|run| run.metrics.series.iter().map(|(name, _)| name.as_str()));
    if let Some(metric) = options
        .metric
        .as_ref()
        .filter(|metric| !runs.is_empty() && !runs.iter().any(|run| has(run, metric)))
    {
        let logged = distinct(logged).join(", ");
        return Err(Refusal(format!("no run has the metric {metric:?}; they have {logged}")));
    }

    let advice = logged
        .find(|own| *own != "train/updates")
        .map(|own| format!("\n--metric names another, such as {own}"));
    let advice = advice.unwrap_or_default();

    let (mut sections, mut names) = (Vec::new(), Vec::new());
    for env in distinct(runs.iter().map(|run| run.env.clone())) {
        let own: Vec<_> = runs.extract_if(.., |run| run.env == env).collect();
        // A run that is too young for its first evaluation does not decide this for the others.
        let is_evaluated = own.iter().any(|run| has(run, EVALUATED))
            && own.iter().all(|run| has(run, EVALUATED) || !run.is_finished());
        let otherwise = if own.iter().all(Run::is_offline) { HELD_OUT } else { IN_TRAINING };
        let metric =
            options.metric.as_deref().unwrap_or(if is_evaluated { EVALUATED } else { otherwise });
        let (own, empty): (Vec<_>, Vec<_>) = own.into_iter().partition(|run| has(run, metric));
        omissions.extend(
            empty.iter().map(|run| format!("{} is left out: it has no {metric}", run.name)),
        );

        let mut labelled: Vec<_> = labels(&own, &options.group_by).into_iter().zip(own).collect();
        let mut groups = Vec::new();
        for label in distinct(labelled.iter().map(|(label, _)| label.clone())) {
            let runs = labelled.extract_if(.., |(own, _)| *own == label).map(|(_, run)| run);
            let runs: Vec<_> = runs.collect();
            let scores: Vec<_> = runs.iter().filter_map(|run| run.score(metric)).collect();
            let iqm = Resamples::new(scores.len(), FOR_TABLES, 0).interquartile_mean(&scores);
            let number = names.iter().position(|name| *name == label).unwrap_or(names.len());
            names.extend((number == names.len()).then(|| label.clone()));
            groups.push(Group { label, number, runs, scores, iqm, sign: sign(metric) });
        }
        sections.extend((!groups.is_empty()).then(|| Section {
            env,
            metric: metric.into(),
            groups,
        }));
    }
    if sections.is_empty() {
        let omissions = omissions.join("\n");
        return Err(Refusal(format!("there is nothing to compare:\n{omissions}{advice}")));
    }
    Ok(sections)
}

/// Losses, errors and costs are better when they are lower.
fn sign(metric: &str) -> f64 {
    let mut words = metric.split(['/', '_']);
    if words.any(|word| ["loss", "error", "cost"].contains(&word)) { -1.0 } else { 1.0 }
}

/// What a metric is called on an axis or above a table.
pub(crate) fn title(metric: &str) -> &str {
    match metric {
        EVALUATED => "return in evaluation",
        IN_TRAINING => "return in training",
        HELD_OUT => "loss on held-out steps (lower is better)",
        SUCCESS => "success rate in evaluation",
        other => other,
    }
}

impl Group {
    /// The IQM of each run's mean, which tells apart groups that end alike but learn at other rates.
    pub(crate) fn over_the_run(&self, metric: &str) -> Estimate {
        let means = self.runs.iter().filter_map(|run| mean(&run.metrics.get(metric)?.points));
        let means: Vec<_> = means.map(|point| point.value).collect();
        Resamples::new(means.len(), FOR_TABLES, 0).interquartile_mean(&means)
    }

    pub(crate) fn mean(&self) -> f64 {
        self.scores.iter().sum::<f64>() / self.scores.len() as f64
    }

    /// The worst score, the median and the best.
    pub(crate) fn spread(&self) -> [f64; 3] {
        [0.0, 0.5, 1.0].map(|share| self.sign * quantile(&sorted(&self.signed_scores()), share))
    }

    /// Of these, the higher is the better.
    pub(crate) fn signed_scores(&self) -> Vec<f64> {
        self.scores.iter().map(|score| self.sign * score).collect()
    }

    pub(crate) fn median_steps_and_seconds(&self) -> [f64; 2] {
        let (steps, seconds): (Vec<_>, Vec<_>) =
            self.runs.iter().map(|run| (run.metrics.steps, run.metrics.seconds)).unzip();
        [steps, seconds].map(|all| quantile(&sorted(&all), 0.5))
    }

    pub(crate) fn unfinished(&self) -> usize {
        self.runs.iter().filter(|run| !run.is_finished()).count()
    }

    pub(crate) fn probability_of_improvement(&self, other: &Self) -> Estimate {
        improvement(&[[self, other].map(Self::signed_scores)])
    }

    /// Whether two of its runs are the same in their seed, and in every setting that matters.
    fn has_copies(&self) -> bool {
        let matters = |key: &str| key == "seed" || !crate::groups::INCIDENTAL.contains(&key);
        let kinds =
            self.runs.iter().map(|run| run.attributes.iter().filter(|(key, _)| matters(key)));
        let kinds = kinds.map(Vec::from_iter);
        kinds.collect::<std::collections::HashSet<_>>().len() < self.runs.len()
    }
}

impl Section {
    /// What the scores are of.
    pub(crate) fn measure(&self) -> &str {
        title(&self.metric)
    }

    pub(crate) fn axis_title(&self, axis: Axis) -> &'static str {
        let runs = || self.groups.iter().flat_map(|group| &group.runs);
        match axis {
            Axis::Seconds => "seconds of training",
            _ if runs().all(Run::is_offline) => "offline updates",
            _ if runs().all(|run| run.metrics.offline_updates == 0.0 && !run.is_offline()) => {
                "environment steps"
            }
            _ if runs().all(|run| run.metrics.steps == 0.0) => "offline updates",
            _ => "environment steps and offline updates",
        }
    }

    /// What a page draws. Evaluations are few, so the return in training goes with them, and so do successes and
    /// the held-out loss.
    pub(crate) fn drawn(&self) -> Vec<&str> {
        let runs = || self.groups.iter().flat_map(|group| &group.runs);
        let is_drawn = |other: &&str| {
            self.metric == EVALUATED && runs().all(|run| run.metrics.get(other).is_some())
        };
        let others = [IN_TRAINING, SUCCESS, HELD_OUT].into_iter().filter(is_drawn);
        [self.metric.as_str()].into_iter().chain(others).collect()
    }

    pub(crate) fn lines(&self, metric: &str, axis: Axis) -> Vec<Line> {
        let line = |group: &Group| Line {
            label: group.label.clone(),
            number: group.number,
            places: curve(&group.runs, metric, axis),
        };
        self.groups.par_iter().map(line).collect()
    }

    pub(crate) fn notes(&self) -> Vec<String> {
        let those = |is_so: &dyn Fn(&Group) -> bool, note: &str| {
            let labels =
                self.groups.iter().filter(|group| is_so(group)).map(|group| &group.label[..]);
            let labels: Vec<_> = labels.collect();
            let named = if labels.len() == self.groups.len().max(2) {
                "every group".into()
            } else {
                labels.join("; ")
            };
            (!labels.is_empty()).then(|| format!("{note} ({named})"))
        };
        let runs = || self.groups.iter().flat_map(|group| &group.runs);
        let unfinished = count(self.groups.iter().map(Group::unfinished).sum(), "unfinished run");
        let notes = [
            those(
                &|group| group.runs.len() == 1,
                "One seed is too few: it has no interval, and another may score very differently. Train with --seeds 1-5",
            ),
            those(
                &|group| (2..ENOUGH_RUNS).contains(&group.runs.len()),
                "With fewer than 5 seeds, intervals are too narrow to trust",
            ),
            those(
                &|group| group.unfinished() > 0,
                &format!("The latest score stands in for the last in {unfinished}"),
            ),
            those(
                &Group::has_copies,
                "Some runs have the same settings and the same seed, and so are no independent repeats",
            ),
        ];
        let damaged = runs().filter(|run| run.metrics.damaged > 0).map(|run| {
            format!("{} of {} could not be read", count(run.metrics.damaged, "line"), run.name)
        });
        notes.into_iter().flatten().chain(damaged).collect()
    }
}
