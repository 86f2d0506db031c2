//! `kestrel report`.

use std::path::Path;

use kestrel_report::{Options, Report as Comparison};
use kestrel_rl::host::write_whole;
use kestrel_rl::{Error, Result};

use crate::args::Report;
use crate::output::{has_ending, note, say};

pub(crate) fn report(arguments: &Report) -> Result<()> {
    let Report { dirs, out, group_by, metric, by_time, json } = arguments;
    out.iter().try_for_each(|path| check_format(path))?;
    if *by_time && !out.iter().any(|path| has_ending(path, "svg")) {
        return Err(Error::Invalid("--by-time is for an SVG; a page has both axes anyway".into()));
    }
    let options = Options { group_by: group_by.clone(), metric: metric.clone() };
    let report = Comparison::of(dirs, &options).map_err(|error| Error::Invalid(error.0))?;
    out.iter().try_for_each(|path| write_report(&report, path, *by_time))?;
    report.notes().for_each(|text| note(format_args!("note: {text}")));
    if *json { report.summary().into_iter().try_for_each(say) } else { say(report.table()) }
}

fn check_format(path: &Path) -> Result<()> {
    match ["html", "svg", "csv"].iter().any(|ending| has_ending(path, ending)) {
        true => Ok(()),
        false => Err(Error::Invalid(format!(
            "{} names no format; end it in .html, .svg or .csv",
            path.display()
        ))),
    }
}

/// Writes a page, a figure or the data, as the ending of `path` says.
pub fn write_report(report: &Comparison, path: &Path, by_time: bool) -> Result<()> {
    check_format(path)?;
    write_whole(path, |file| match () {
        () if has_ending(path, "html") => file.write_all(report.page().as_bytes()),
        () if has_ending(path, "svg") => file.write_all(report.figure(by_time).as_bytes()),
        () => report.write_csv(file),
    })
}
