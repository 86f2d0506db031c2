//! Whether some settings fit each other, and the spaces that they are for.

use kestrel_env::Layout;

use super::{Settings, names};
use crate::algo::{REGISTRY, RewardTransform, Run, Trainer, Unused, unused_if};
use crate::model::{EncoderShape, Recurrent};
use crate::{Result, error::invalid};

impl Settings {
    pub(crate) fn needs_cost(&self) -> bool {
        self.entry.needs_cost
    }

    /// The algorithm with these settings and its encoder, if they can act in `layout`. It has no
    /// learner yet.
    pub(crate) fn trainer(&self, layout: &Layout) -> Result<(Box<dyn Trainer>, EncoderShape)> {
        let (name, action, run) = (self.algorithm(), layout.action(), self.run()?);
        if !self.entry.actions.fit(action) {
            let general =
                REGISTRY.iter().filter(|entry| !entry.needs_cost && !entry.contrasts_images);
            let fitting: Vec<_> =
                general.filter(|entry| entry.actions.fit(action)).map(|entry| entry.name).collect();
            return Err(invalid!(
                "{name} needs the action space {}, but this one is {}; use {}",
                self.entry.actions,
                layout.spaces().action,
                names::one_of(&fitting)
            ));
        }
        let mut trainer = (self.entry.trainer)();
        self.configure(&mut *trainer)?;
        trainer.check(action).map_err(|conflict| invalid!("{conflict}"))?;
        let encoder = run
            .encoding
            .shape(layout, |side| trainer.crop(side))
            .map_err(|cause| invalid!("{cause}"))?;
        if self.entry.contrasts_images
            && (layout.images().is_empty()
                || !encoder.cameras.iter().all(|camera| !camera.filters.is_empty()))
        {
            return Err(invalid!(
                "{name} needs images, each of which passes through a cnn, but the observation is {} \
                 and cnn is {}; use sac",
                layout.spaces().observation,
                self.values["cnn"]
            ));
        } else if self.entry.contrasts_images && run.encoding.recurrent != Recurrent::None {
            return Err(invalid!(
                "{name} has no form with memory; stack frames, or use sac with recurrent"
            ));
        }
        unused(&run, &*trainer, layout)
            .iter()
            .try_for_each(|(key, why)| self.refuse_unused(key, why))?;
        Ok((trainer, encoder))
    }
}

/// Every setting that has no effect, with the reason.
pub(crate) fn unused(run: &Run, trainer: &dyn Trainer, layout: &Layout) -> Unused {
    let of_sequences = ["sequence_length", "burn_in", "stored_memory"];
    [
        trainer.unused(layout.action()),
        run.encoding.unused(layout),
        run.curiosity.unused(),
        unused_if(run.encoding.recurrent == Recurrent::None, &of_sequences, "recurrent is none"),
        unused_if(
            run.reward_transform == RewardTransform::Sign,
            &["reward_scale"],
            "reward_transform is sign",
        ),
    ]
    .concat()
}
