//! The actor of a policy that was trained on a log, as the start of another algorithm's.

use kestrel_env::ObsNormalizer;

use crate::model::Architecture;
use crate::run::algorithm::{chosen_log_std, configured, follow_clone, needs_own_actor};
use crate::run::train::Training;
use crate::settings::Settings;
use crate::{Parameter, Policy, Result, error::invalid};

/// The least and the most ln std that exploring begins with. A clone of a rule has next to none.
const LOG_STD: [f64; 2] = [-2.0, -1.0];
const LOG_STD_NAME: &str = "actor.log_std";

pub(super) fn is_clone(policy: &Policy) -> bool {
    Settings::new(policy.algorithm()).is_ok_and(|own| own.is_offline())
}

/// Fits the `settings` to the `clone`, unless their algorithm has no actor like its own.
pub(super) fn fit_to_clone(settings: &mut Settings, clone: &Policy) -> Result<()> {
    let (trainer, theirs) = (configured(settings)?, clone.algorithm());
    if clone.spaces().is_team() {
        return Err(invalid!(
            "only one agent's actor can start another algorithm; for this team, continue with {theirs}, or give its log \
             as data to an algorithm with replay"
        ));
    }
    let has_actor = matches!(
        trainer.architecture(&clone.layout),
        Some(
            Architecture::ActorCritic { .. }
                | Architecture::Offline { .. }
                | Architecture::Deterministic(_)
                | Architecture::SoftActorCritic { .. }
        )
    );
    if !has_actor || needs_own_actor(settings) || trainer.needs().contrasts_images {
        let ours = settings.algorithm();
        return Err(invalid!(
            "{ours} has no actor like that of {theirs}; start ppo, sac or td3 from it"
        ));
    }
    follow_clone(settings, &clone.about, &clone.layout)
}

/// Gives `training` the clone's actor, encoder and normalizers of observations.
pub(super) fn take_actor(training: &mut Training, clone: &mut Policy) -> Result<()> {
    let theirs = clone.parameters();
    let find = |name: &str| theirs.iter().find(|own| own.name == name);
    let chosen = chosen_log_std(&training.settings);
    let log_std = |i: usize| {
        let own = find(LOG_STD_NAME).map_or(LOG_STD[0], |own| own.values[i]);
        chosen.unwrap_or(own.clamp(LOG_STD[0], LOG_STD[1]))
    };
    let prefixes = ["actor.", "encoder.", "obs_normalizer.", "image_normalizer."];
    let mut ours = training.policy.parameters();
    ours.retain(|own| prefixes.iter().any(|prefix| own.name.starts_with(prefix)));
    for Parameter { name, shape, values } in &mut ours {
        let width = shape.last().map_or(1, |&width| width.max(1));
        match find(name) {
            _ if name == LOG_STD_NAME => *values = (0..width).map(log_std).collect(),
            Some(same) if same.shape == *shape => values.clone_from(&same.values),
            // A last layer that gives a ln std after the means.
            Some(means) if 2 * means.values.len() == values.len() => {
                for (row, means) in values.chunks_mut(width).zip(means.values.chunks(width / 2)) {
                    let rest = (0..width / 2)
                        .map(|i| if name.ends_with("bias") { log_std(i) } else { 0.0 });
                    row.iter_mut()
                        .zip(means.iter().copied().chain(rest))
                        .for_each(|(x, new)| *x = new);
                }
            }
            _ => {
                return Err(invalid!(
                    "the clone has no weights for {name}; start ppo, sac or td3 from it"
                ));
            }
        }
    }
    training.counters.is_from_clone = !training.trainer().data().is_offline();
    training.set_pretrained(&ours)?;
    if training.counters.is_from_clone {
        // The learner's own steps would soon outweigh a short log, and so change what the actor sees.
        training.policy.networks[0].encoder.normalizer.iter_mut().for_each(ObsNormalizer::hold);
    }
    Ok(())
}
