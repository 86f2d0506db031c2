//! The queue of warnings for the user.

/// Gives each warning once in a call of `learn`.
#[derive(Default)]
pub(crate) struct Warnings {
    pending: Vec<String>,
    taken: Vec<String>,
}

impl Warnings {
    pub(crate) fn add(&mut self, warning: impl Into<String>) {
        let warning = warning.into();
        if !self.pending.contains(&warning) && !self.taken.contains(&warning) {
            self.pending.push(warning);
        }
    }

    pub(crate) fn extend(&mut self, warnings: impl IntoIterator<Item = String>) {
        warnings.into_iter().for_each(|warning| self.add(warning));
    }

    pub(crate) fn take(&mut self) -> Vec<String> {
        self.taken.extend_from_slice(&self.pending);
        std::mem::take(&mut self.pending)
    }

    /// Lets those that have been taken be given again.
    pub(crate) fn allow_repeats(&mut self) {
        self.taken.clear();
    }
}
