//! What a report is asked for, and why it may be refused.

/// Why no report can be made, with the remedy.
#[derive(Debug)]
pub struct Refusal(pub String);

/// How runs are compared.
#[derive(Default)]
pub struct Options {
    /// What makes runs one group. With none, it is whatever differs apart from the seed.
    pub group_by: Vec<String>,
    /// What is compared, if not the return.
    pub metric: Option<String>,
}
