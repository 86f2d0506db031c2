//! What the user is told of an environment that does not fit, or fails.

use kestrel_env::Spaces;

use crate::{Error, Result, error::invalid};

/// Refuses an environment that an agent for `ours` cannot act in.
pub(crate) fn check_spaces(ours: &Spaces, theirs: &Spaces) -> Result<()> {
    if ours.matches(theirs) {
        return Ok(());
    }
    if ours.is_team() != theirs.is_team() {
        let [ours, theirs] =
            [ours, theirs].map(|spaces| if spaces.is_team() { "a team" } else { "one agent" });
        return Err(invalid!(
            "this was trained as {ours}, but the environment has {theirs}; give one like that which it was trained on"
        ));
    }
    let (kind, ours, theirs) = match ours.action == theirs.action {
        true => ("observation", &ours.observation, &theirs.observation),
        false => ("action", &ours.action, &theirs.action),
    };
    Err(invalid!(
        "the agent's {kind} space is {ours}, but the environment's is {theirs}; give an \
         environment like the one that it was trained on, or if it took its spaces from a log, train it \
         with this environment beside the log"
    ))
}

/// [`env_error`], for a failure in training after so many `steps`.
pub(crate) fn error_at_step(steps: u64) -> impl Fn(kestrel_env::Error) -> Error + Copy {
    move |error| env_error(error, format_args!("at step {steps}"))
}

/// [`Error::running`]. A host that breaks into a step that hangs makes it fail with [`Error::Interrupted`].
pub(crate) fn env_error(error: kestrel_env::Error, when: impl std::fmt::Display) -> Error {
    match Error::running(error, when) {
        Error::Env(own) if matches!(own.downcast_ref(), Some(Error::Interrupted)) => {
            Error::Interrupted
        }
        other => other,
    }
}
