//! What a settings file says beside its settings.

#[derive(Clone, Default, PartialEq)]
pub(crate) struct Remarks {
    pub(crate) is_of_format_1: bool,
    pub(crate) env: Option<String>,
    /// What an environment without a name is, such as its class.
    pub(crate) env_label: Option<String>,
    pub(crate) preset: Option<String>,
    /// Each after the key that it stands at.
    pub(crate) comments: Vec<(String, String)>,
}
