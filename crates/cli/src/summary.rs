//! `kestrel summary`

use kestrel_rl::host::{AUTO, same_name};
use kestrel_rl::{Agent, Error, Policy, Result, Settings};

use crate::args::Summary;
use crate::envs::envs;
use crate::host::Host;
use crate::output::say;

pub(crate) fn summary(Summary { subject, env, layers }: &Summary, host: &dyn Host) -> Result<()> {
    let algo = subject.to_string_lossy();
    let Some(name) = env else {
        let is_algorithm =
            !subject.exists() && (same_name(&algo, AUTO) || Settings::new(&algo).is_ok());
        if is_algorithm || !layers.is_empty() {
            let text = "an algorithm's layers depend on its environment, and a policy's are fixed; give ALGO ENV with any settings, or a policy alone";
            return Err(Error::Invalid(text.into()));
        }
        return say(Policy::load(subject)?.summary());
    };
    let (settings, made) = layers.settings(&algo, Some(name), || envs(name, host))?;
    say(Agent::new(settings, made.map_or_else(|| envs(name, host), Ok)?)?.policy().summary())
}
