//! The one error type.

use std::path::{Path, PathBuf};

/// What can go wrong. Each text names the cause and, where there is one, the remedy.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A name, setting or argument is refused.
    #[error("{0}")]
    Invalid(String),
    /// A file to read is missing, damaged or of another kind.
    #[error("{}: {cause}", path.display())]
    #[non_exhaustive]
    Unreadable {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        cause: String,
    },
    /// A file could not be written.
    #[error("cannot write {}: {source}", path.display())]
    #[non_exhaustive]
    Unwritable {
        /// The file.
        path: PathBuf,
        /// The system's reason.
        source: std::io::Error,
    },
    /// An environment gave something that its spaces do not allow.
    #[error("{0}")]
    Contract(String),
    /// An environment's own error.
    #[error("{0}")]
    Env(Box<dyn std::error::Error + Send + Sync>),
    /// A loss or gradient was NaN or infinite, and no step was taken on it.
    #[error(
        "training diverged at step {step}: {cause}; lower learning_rate, or turn on \
         normalize_obs and normalize_reward"
    )]
    #[non_exhaustive]
    Diverged {
        /// The environment step.
        step: u64,
        /// The numbers.
        cause: String,
    },
    /// The GPU ran out of memory or failed. The agent takes no more updates, and writes no more checkpoints.
    #[error("{0}")]
    Device(String),
    /// The user asked for a stop.
    #[error("interrupted")]
    Interrupted,
}

/// A result with this crate's [`Error`].
pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    #[doc(hidden)]
    pub fn unreadable(path: &Path, cause: impl ToString) -> Self {
        Self::Unreadable { path: path.to_owned(), cause: cause.to_string() }
    }

    #[doc(hidden)]
    pub fn unwritable(path: &Path) -> impl Fn(std::io::Error) -> Self {
        move |source| Self::Unwritable { path: path.to_owned(), source }
    }

    /// An error from environments that were running `when` it came.
    pub(crate) fn running(error: kestrel_env::Error, when: impl std::fmt::Display) -> Self {
        match error.into() {
            Self::Invalid(cause) => Self::Contract(format!("{when}: {cause}")),
            other => other,
        }
    }
}

impl From<kestrel_env::Error> for Error {
    fn from(error: kestrel_env::Error) -> Self {
        match error {
            kestrel_env::Error::Failed(own) => Self::Env(own),
            other => Self::Invalid(other.to_string()),
        }
    }
}

macro_rules! invalid {
    ($($text:tt)*) => { $crate::Error::Invalid(format!($($text)*)) };
}
pub(crate) use invalid;
