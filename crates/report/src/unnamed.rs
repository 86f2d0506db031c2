//! Tells apart environments that have no name, by their labels and their spaces.

use crate::groups::distinct;
use crate::run::Run;

/// Names each kind by its label, and where that is not enough also by its first run.
pub(crate) fn name_all(runs: &mut [Run]) {
    let kinds = distinct(runs.iter().filter_map(|run| run.unnamed.clone()));
    for kind in &kinds {
        let plain = match &kind.label {
            Some(label) => format!("unnamed {label}"),
            None => "an environment without a name".into(),
        };
        let is_enough = kinds.iter().filter(|other| other.label == kind.label).count() == 1;
        let mut name = is_enough.then_some(plain);
        for run in runs.iter_mut().filter(|run| run.unnamed.as_ref() == Some(kind)) {
            let label = kind.label.as_deref().unwrap_or("environment");
            run.env = name.get_or_insert_with(|| format!("{label} of {}", run.name)).clone();
        }
    }
}
