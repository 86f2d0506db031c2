//! One HTML page that needs no other file and runs no script. `maud` escapes all that is spliced in.

use maud::{DOCTYPE, Markup, PreEscaped, html};
use rayon::prelude::*;

use crate::Report;
use crate::chart::{Chart, Line, colour};
use crate::curve::CurvePoint;
use crate::groups::{differences, distinct};
use crate::run::Run;
use crate::section::{Group, Section, title};
use crate::series::Axis;
use crate::statistics::{Estimate, improvement};
use crate::text::{count, number};

const CURVES: [f64; 2] = [540.0, 330.0];
const DIAGNOSTICS: [f64; 2] = [270.0, 160.0];
const DIAGNOSTIC_POINTS: usize = 100;
const MAX_DIAGNOSTICS: usize = 120;
/// The most groups that are held against each other.
const MAX_COMPARED_GROUPS: usize = 12;

impl Report {
    /// The page.
    pub fn page(&self) -> String {
        let groups = || self.sections.iter().flat_map(|section| &section.groups);
        let lines = groups().map(|group| group.runs.len().max(group.number + 1)).max().unwrap_or(0);
        let picking =
            (0..lines).map(|n| format!(".pick:has([value=\"{n}\"]:checked) .line:not(.n{n})"));
        let style = format!(
            "{}{} {{ opacity: 0.08; }}",
            include_str!("page.css"),
            picking.collect::<Vec<_>>().join(",\n")
        );
        let envs: Vec<_> = self.sections.iter().map(|section| section.env.as_str()).collect();
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
                    title { "Kestrel: " (envs.join(", ")) }
                    style { (PreEscaped(style)) }
                }
                body {
                    h1 { (count(groups().map(|group| group.runs.len()).sum(), "run")) " compared" }
                    (notes(&self.omissions))
                    (self.across_environments())
                    @for own in &self.sections { (section(own)) }
                    footer {
                        "IQM is the mean of the middle half of the runs. Bands and brackets are 95% percentile bootstrap "
                        "intervals over runs (Agarwal et al., 2021). A curve is dashed where some runs have yet to arrive. "
                        "Written by Kestrel " (env!("CARGO_PKG_VERSION")) "."
                    }
                }
            }
        };
        page.into_string()
    }

    /// Scores of different environments do not add up, but chances do.
    fn across_environments(&self) -> Markup {
        let in_each = |first: &Group| {
            let alike = self
                .sections
                .iter()
                .map(|own| own.groups.iter().find(|group| group.number == first.number));
            alike.collect::<Option<Vec<_>>>()
        };
        let everywhere: Vec<_> =
            self.sections[0].groups.iter().filter_map(in_each).take(MAX_COMPARED_GROUPS).collect();
        let chance = |ours: usize, theirs: usize| {
            let pairs = everywhere[ours].iter().zip(&everywhere[theirs]);
            improvement(
                &pairs.map(|(a, b)| [a.signed_scores(), b.signed_scores()]).collect::<Vec<_>>(),
            )
        };
        html! {
            @if self.sections.len() > 1 && everywhere.len() > 1 {
                section {
                    h2 { "Over all " (self.sections.len()) " environments" }
                    (improvement_table(&everywhere.iter().map(|each| each[0]).collect::<Vec<_>>(), chance))
                }
            }
        }
    }
}

fn notes(notes: &[String]) -> Markup {
    html! { @if !notes.is_empty() { ul.notes { @for note in notes { li { (note) "." } } } } }
}

fn svg(chart: &Chart, about: &str) -> Markup {
    html! { svg viewBox={ "0 0 " (chart.size[0]) " " (chart.size[1]) } role="img" aria-label=(about) { (chart.draw()) } }
}

fn named(number: usize, name: &str) -> Markup {
    html! { span.swatch style={ "background: " (colour(number)) } {} (name) }
}

/// A selector that dims every other line within the same form.
fn picker(number: usize, name: &str) -> Markup {
    html! { label { input type="radio" name="line" value=(number); (named(number, name)) } }
}

fn all_lines(what: &str) -> Markup {
    html! { label { input type="radio" name="line" value="all" checked; (what) } }
}

fn bracket(estimate: Estimate, shown: impl Fn(f64) -> String) -> Markup {
    html! {
        (shown(estimate.value))
        @if let Some([low, high]) = estimate.interval { " " small { "[" (shown(low)) ", " (shown(high)) "]" } }
    }
}

fn section(section: &Section) -> Markup {
    let (groups, measure) = (&section.groups, section.measure());
    let mut best: Vec<_> = groups.iter().collect();
    if best.len() > MAX_COMPARED_GROUPS {
        best.sort_by(|a, b| (b.sign * b.iqm.value).total_cmp(&(a.sign * a.iqm.value)));
        best.truncate(MAX_COMPARED_GROUPS);
    }
    let rows = differences(&groups.iter().map(|group| &group.runs[..]).collect::<Vec<_>>());
    html! {
        section {
            h2 { (section.env) }
            (notes(&section.notes()))
            form.pick {
                div.charts { div.curves {
                    @for metric in section.drawn() {
                        @for axis in [Axis::Steps, Axis::Seconds] {
                            @let titles = [section.axis_title(axis), title(metric)];
                            @let chart = Chart { size: CURVES, titles, lines: &section.lines(metric, axis), thickness: 2.0 };
                            (svg(&chart, &format!("{} by {}", titles[1], titles[0])))
                        }
                    }
                }
                ul.legend { @for group in groups { li { (named(group.number, &group.label)) } } } }
                h3 { "Final " (measure) }
                div.wide { table.scores {
                    tr {
                        th { (all_lines("all groups")) }
                        @for name in ["runs", "IQM", "mean", "worst", "median", "best", "over the run", "steps", "seconds"] { th { (name) } }
                    }
                    @for group in groups {
                        tr {
                            th { (picker(group.number, &group.label)) }
                            td { (group.runs.len()) }
                            td { b { (bracket(group.iqm, number)) } }
                            td { (number(group.mean())) }
                            @for score in group.spread() { td { (number(score)) } }
                            td { (bracket(group.over_the_run(&section.metric), number)) }
                            td { (group.median_steps_and_seconds()[0].round()) }
                            td { (format!("{:.2}", group.median_steps_and_seconds()[1])) }
                        }
                    }
                } }
            }
            @if best.len() > 1 { (improvement_table(&best, |ours, theirs| best[ours].probability_of_improvement(best[theirs]))) }
            @if best.len() < groups.len() { p { "These are the " (best.len()) " groups with the best IQM." } }
            @if !rows.is_empty() {
                h3 { "Settings that differ" }
                div.wide { table.settings {
                    tr { th {} @for group in groups { th { (named(group.number, &group.label)) } } }
                    @for (key, cells) in rows {
                        tr { th { (key) } @for values in cells { td { (values.join(" / ")) } } }
                    }
                } }
            }
            h3 { "Each run" }
            @for own in groups.par_iter().map(|group| diagnostics(group, &section.metric)).collect::<Vec<_>>() { (own) }
        }
    }
}

fn improvement_table(groups: &[&Group], chance: impl Fn(usize, usize) -> Estimate) -> Markup {
    html! {
        h3 { "Probability of improvement" }
        p { "The chance that a run of the row scores better than one of the column. It is bold where its interval leaves out 0.5." }
        div.wide { table.chances {
            tr { th {} @for group in groups { th { (named(group.number, &group.label)) } } }
            @for (row, group) in groups.iter().enumerate() {
                tr {
                    th { (named(group.number, &group.label)) }
                    @for col in 0..groups.len() {
                        // One table of draws serves both of a pair, so that they mirror each other.
                        @let own = (row != col).then(|| chance(row.min(col), row.max(col)));
                        @let own = own.map(|own| if row < col { own } else { own.opposite() });
                        @let is_clear = own.and_then(|own| own.interval).is_some_and(|[low, high]| low > 0.5 || high < 0.5);
                        td.clear[is_clear] { @if let Some(own) = own { (bracket(own, |x| format!("{x:.2}"))) } }
                    }
                }
            }
        } }
    }
}

fn diagnostics(group: &Group, metric: &str) -> Markup {
    let logged =
        group.runs.iter().flat_map(|run| run.metrics.series.iter().map(|(name, _)| name.as_str()));
    let mut names = distinct(logged);
    names.sort_by_key(|name| (*name != metric, name.starts_with("train/"), *name));
    let line = |name: &str, (number, run): (usize, &Run)| {
        let points = run.metrics.get(name)?.thinned(DIAGNOSTIC_POINTS).into_iter();
        let place = |x, value| CurvePoint {
            x,
            estimate: Estimate { value, interval: None },
            is_partial: false,
        };
        let places = points.map(|point| place(point.step, point.value)).collect();
        Some(Line { label: run.name.clone(), number, places })
    };
    html! {
        details {
            summary { (named(group.number, &group.label)) }
            form.pick {
                div.wide { table.runs {
                    tr { th { (all_lines("all runs")) } @for name in ["seed", "score", "steps", "seconds", ""] { th { (name) } } }
                    @for (index, (run, score)) in group.runs.iter().zip(&group.scores).enumerate() {
                        tr {
                            th { (picker(index, &run.name)) }
                            td { (run.attribute("seed").unwrap_or_default()) }
                            td { (number(*score)) }
                            td { (run.metrics.steps) }
                            td { (format!("{:.2}", run.metrics.seconds)) }
                            td { @if !run.is_finished() { "unfinished" } }
                        }
                    }
                } }
                div.diagnostics {
                    @for name in names.iter().take(MAX_DIAGNOSTICS) {
                        @let lines: Vec<_> = group.runs.iter().enumerate().filter_map(|run| line(name, run)).collect();
                        figure {
                            figcaption { (name) }
                            (svg(&Chart { size: DIAGNOSTICS, titles: ["", ""], lines: &lines, thickness: 1.2 }, name))
                        }
                    }
                }
                @if names.len() > MAX_DIAGNOSTICS { p { "A CSV has the other " (names.len() - MAX_DIAGNOSTICS) " metrics." } }
            }
        }
    }
}
