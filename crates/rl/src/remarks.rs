//! What a settings file says beside its settings.

#[derive(Clone, Default, PartialEq)]
pub(crate) struct Remarks {
    /// The version of its format, if that is not the present one.
    pub(crate) earlier_format: Option<i64>,
    pub(crate) env: Option<String>,
    /// What an environment without a name is, such as its class.
    pub(crate) env_label: Option<String>,
    /// The log that the run was given.
    pub(crate) data: Option<String>,
    pub(crate) preset: Option<String>,
    /// Each after the key that it stands at.
    pub(crate) comments: Vec<(String, String)>,
}
