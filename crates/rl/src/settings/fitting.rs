//! Whether some settings fit each other, and the spaces that they are for.

use kestrel_env::Layout;

use super::{Settings, names};
use crate::algo::{Cnn, Entry, Needs, REGISTRY, RewardTransform, Run, Trainer, Unused, unused_if};
use crate::model::{EncoderShape, Recurrent};
use crate::{Result, error::invalid};

impl Settings {
    pub(crate) fn needs_cost(&self) -> bool {
        self.entry.needs_cost
    }

    /// Whether the algorithm learns from a log alone.
    #[doc(hidden)]
    pub fn is_offline(&self) -> bool {
        self.entry.is_offline()
    }

    /// The algorithm with these settings and its encoder, if they can act in `layout`. It has no
    /// learner yet.
    pub(crate) fn trainer(&self, layout: &Layout) -> Result<(Box<dyn Trainer>, EncoderShape)> {
        let (name, action, run) = (self.algorithm(), layout.action(), self.run()?);
        let mut trainer = (self.entry.trainer)();
        self.configure(&mut *trainer)?;
        let needs = trainer.needs();
        if let Some(misfit) = self.misfit_of_team(needs, &run, layout) {
            return Err(invalid!("{name} {misfit}"));
        } else if !needs.trains_teams && !self.entry.actions.fit(action) {
            let is_alike = |entry: &&Entry| entry.is_offline() == self.is_offline();
            let general = (REGISTRY.iter().filter(is_alike))
                .filter(|entry| !entry.needs_cost && !entry.needs().contrasts_images);
            let fitting: Vec<_> =
                general.filter(|entry| entry.fits(layout)).map(|entry| entry.name).collect();
            return Err(invalid!(
                "{name} needs the action space {}, but this one is {}; use {}",
                self.entry.actions,
                layout.spaces().action,
                names::one_of(&fitting)
            ));
        }
        if let Some(lack) =
            lack_for_hindsight(needs, &run, layout).filter(|_| trainer.data().has_hindsight())
        {
            return Err(invalid!("her {lack}, or set her to false"));
        }
        trainer.check(layout).map_err(|conflict| invalid!("{conflict}"))?;
        let mut encoder = run
            .encoding
            .shape(layout, |side| needs.crop.map_or(side, |crop| crop.of(side)))
            .map_err(|cause| invalid!("{cause}"))?;
        encoder.scales_images &= run.normalize_obs;
        if let Some(lack) = lack_for_contrast(&run, &encoder).filter(|_| needs.contrasts_images) {
            return Err(invalid!("{name} {lack}"));
        }
        let (length, batch) = trainer.data().sequence_length_and_batch_size();
        if length > batch && self.is_chosen("sequence_length") {
            return Err(invalid!(
                "sequence_length is {length}, but batch_size, which counts steps, only {batch}; raise batch_size"
            ));
        }
        unused(&run, &*trainer, layout)
            .iter()
            .try_for_each(|(key, why)| self.refuse_unused(key, why))?;
        Ok((trainer, encoder))
    }

    /// What keeps the algorithm from this number of agents, with the remedy.
    fn misfit_of_team(&self, needs: Needs, run: &Run, layout: &Layout) -> Option<String> {
        Some(match (needs.trains_teams, layout.members().len()) {
            (false, 0) => return None,
            (false, agents) => {
                format!("trains one agent, but this environment has a team of {agents}; use maddpg")
            }
            (true, 0) => format!(
                "trains a team, but this environment has one agent; use {}, or give a team such as \
                 Navigation-v0 or a PettingZoo ParallelEnv",
                if self.entry.actions.fit(layout.action()) { "ddpg or td3" } else { "ppo" }
            ),
            _ if run.encoding.recurrent != Recurrent::None => {
                "has no form with memory; stack each agent's observations".into()
            }
            _ if run.curiosity.curiosity => "has no form with curiosity; leave it out".into(),
            _ => return None,
        })
    }
}

/// What keeps goals from being relabeled, with the remedy.
fn lack_for_hindsight(needs: Needs, run: &Run, layout: &Layout) -> Option<&'static str> {
    Some(match () {
        () if needs.trains_teams => "relabels the goal of one agent; train one",
        () if needs.sets_goals => {
            "would change the task under goals that a high level has set for it; use td3"
        }
        () if layout.goals().is_none() => {
            "needs a Dict observation whose achieved_goal and desired_goal are arrays of one shape, and no images; give one"
        }
        () if run.encoding.recurrent != Recurrent::None => {
            "has no form with memory, which would hold the old goal; stack observations"
        }
        () if run.curiosity.curiosity => {
            "has no form with curiosity, whose bonus is for the old goal; leave that out"
        }
        () if run.reward_transform != RewardTransform::None => {
            "needs the rewards that the environment gave; leave reward_transform out"
        }
        () => return None,
    })
}

/// What keeps two crops of each image from being compared, with the remedy.
fn lack_for_contrast(run: &Run, encoder: &EncoderShape) -> Option<String> {
    let flat = encoder.cnn_shapes.iter().find(|cnn_shape| cnn_shape.filters.is_empty());
    Some(match flat {
        _ if encoder.cnn_shapes.is_empty() => "needs images, as a Box of uint8 or bools with two or more axes; for other observations use sac".into(),
        _ if run.encoding.recurrent != Recurrent::None => "has no form with memory; stack frames, or use sac with recurrent".into(),
        _ if run.encoding.cnn == Cnn::None => "needs a cnn; leave cnn out".into(),
        Some(cnn_shape) => format!("needs a cnn for each image, but one of {} is too small; give it as a vector", cnn_shape.image_shape),
        None => return None,
    })
}

/// Every setting that has no effect, with the reason.
pub(crate) fn unused(run: &Run, trainer: &dyn Trainer, layout: &Layout) -> Unused {
    let of_sequences = ["sequence_length", "burn_in", "stored_memory"];
    let is_offline = trainer.data().is_offline();
    let of_collecting =
        ["n_envs", "log_info", "curiosity", "terminal_on_life_loss", "clone_warmup_steps"];
    [
        unused_if(
            is_offline,
            &of_collecting,
            "it learns from a log, and takes no steps of its own",
        ),
        trainer.unused(layout),
        run.encoding.unused(layout),
        run.curiosity.unused(),
        unused_if(
            run.atari_preprocessing != Some(true),
            &["fire_on_reset", "terminal_on_life_loss"],
            "the environment is no Atari game with atari_preprocessing",
        ),
        unused_if(run.encoding.recurrent == Recurrent::None, &of_sequences, "recurrent is none"),
        unused_if(
            run.reward_transform == RewardTransform::Sign,
            &["reward_scale"],
            "reward_transform is sign",
        ),
    ]
    .concat()
}
