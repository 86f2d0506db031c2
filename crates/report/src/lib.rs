//! Compares runs: statistics, plots and a page. It reads run directories, and knows nothing of
//! training. Nothing here is a stable interface.

mod chart;
mod curve;
mod description;
mod figure;
mod finding;
mod groups;
mod metrics;
mod options;
mod page;
mod run;
mod section;
mod series;
mod statistics;
mod tables;
mod text;
mod unnamed;

use std::collections::HashSet;
use std::path::PathBuf;

pub use finding::{Found, PLAN, find_runs, is_run};
pub use options::{Options, Refusal};
use rayon::prelude::*;
use run::Run;
use section::Section;
pub use text::number;

/// Some runs, compared within each environment.
pub struct Report {
    sections: Vec<Section>,
    /// About the runs that are left out.
    omissions: Vec<String>,
}

impl Report {
    /// Reads every run in and under `dirs`. One that cannot be read is left out, with a note.
    pub fn of(dirs: &[PathBuf], options: &Options) -> Result<Self, Refusal> {
        let (mut found, mut seen, mut omissions) = (Vec::new(), HashSet::new(), Vec::new());
        for dir in dirs {
            let Found { runs, omissions: own } = find_runs(dir, true);
            omissions.extend(own);
            if runs.is_empty() {
                let cause = if dir.is_dir() { "holds no run" } else { "is no directory" };
                let dir = dir.display();
                return Err(Refusal(format!("{dir} {cause}; name runs, or folders of them")));
            }
            found.extend(runs.into_iter().filter(|run| seen.insert(run.canonicalize().ok())));
        }

        let mut runs = Vec::new();
        for (dir, read) in
            found.iter().zip(found.par_iter().map(|dir| Run::read(dir)).collect::<Vec<_>>())
        {
            match read {
                Ok(run) => runs.push(run),
                Err(cause) => {
                    omissions.push(text::clean(&format!("{} is left out: {cause}", dir.display())))
                }
            }
        }
        unnamed::name_all(&mut runs);
        groups::check_keys(&runs, &options.group_by)?;
        let sections = section::all(runs, options, &mut omissions)?;
        Ok(Self { sections, omissions })
    }

    /// What a reader should know before trusting it.
    pub fn notes(&self) -> impl Iterator<Item = String> {
        let own = self.sections.iter().flat_map(|section| {
            section.notes().into_iter().map(|note| match self.sections.len() {
                1 => note,
                _ => format!("{}: {note}", section.env),
            })
        });
        self.omissions.iter().cloned().chain(own)
    }
}
