//! Whether some settings fit each other, and the spaces that they are for.

use kestrel_env::{Group, Layout, Member};

use super::{Settings, critic_only, encoders, names};
use crate::algo::{
    Actions, Cnn, Entry, Needs, REGISTRY, RewardTransform, Run, Trainer, Unused, unused_if,
};
use crate::model::{EncoderShape, Origin, Recurrent};
use crate::{Result, error::invalid};

/// What some settings make of some spaces.
pub(crate) struct Fit {
    /// Empty unless the agents of a team are the rows of a batch.
    pub(crate) groups: Vec<Group>,
    /// One for each group, or without any, one for the whole.
    pub(crate) each: Vec<Fitted>,
    pub(crate) unused: Unused,
}

/// An algorithm, which has no learner yet, and the rows that it is for.
pub(crate) struct Fitted {
    pub(crate) trainer: Box<dyn Trainer>,
    pub(crate) layout: Layout,
    pub(crate) encoder: EncoderShape,
    /// The rows that each environment has for it, and for all the groups together.
    pub(crate) rows: [usize; 2],
}

impl Fitted {
    /// Its part of a replay buffer of this `size`.
    pub(crate) fn share_of(&self, size: usize) -> usize {
        (size as u128 * self.rows[0] as u128).div_ceil(self.rows[1] as u128) as usize
    }
}

impl Settings {
    pub(crate) fn needs_cost(&self) -> bool {
        self.entry.needs_cost
    }

    /// Whether the algorithm learns from a log alone.
    #[doc(hidden)]
    pub fn is_offline(&self) -> bool {
        self.entry.is_offline()
    }

    /// Refuses settings that cannot act in `layout`, or that have no effect there.
    pub(crate) fn fit(&self, layout: &Layout) -> Result<Fit> {
        let (name, run, needs) = (self.algorithm(), self.run()?, self.entry.needs());
        if let Some(misfit) = self.misfit_of_team(needs, &run, layout) {
            return Err(invalid!("{name} {misfit}"));
        }
        critic_only::check(&run.encoding, layout)?;
        encoders::check_names(&run.encoding, layout)?;
        let agents = match &run.teams.groups {
            _ if needs.trains_teams || !layout.spaces().is_team() => Vec::new(),
            Some(patterns) => Group::by_names(layout, patterns)?,
            None => Group::by_spaces(layout),
        };
        let groups =
            agents.into_iter().map(|own| Group::new(layout, own, run.encoding.has_team_state()));
        let groups = groups.collect::<kestrel_env::Result<Vec<_>>>()?;
        let each = match &groups[..] {
            [] => vec![self.fitted(&run, layout, None)?],
            groups => groups
                .iter()
                .map(|own| self.fitted(&run, layout, Some(own)))
                .collect::<Result<_>>()?,
        };
        let unused = unused(
            &run,
            &*each[0].trainer,
            layout,
            each.iter().map(|own| (&own.layout, &own.encoder)),
        );
        unused.iter().try_for_each(|(key, why)| self.refuse_unused(key, why))?;
        self.check_schedules(&run, &unused)?;
        Ok(Fit { groups, each, unused })
    }

    /// The algorithm for the `whole` layout, or for a group of its agents.
    fn fitted(&self, run: &Run, whole: &Layout, group: Option<&Group>) -> Result<Fitted> {
        let (name, layout) = (self.algorithm(), group.map_or(whole, |group| &group.layout));
        let mut trainer = (self.entry.trainer)();
        self.configure(&mut *trainer)?;
        let needs = trainer.needs();
        if !needs.trains_teams && !self.entry.actions.fit(layout.action()) {
            let whose = group.map_or("this one".into(), |group| {
                format!("that of {:?}", group.first(whole).name)
            });
            return Err(invalid!(
                "{name} needs the action space {}, but {whose} is {}; use {}",
                self.entry.actions,
                layout.spaces().action,
                self.alternatives(whole)
            ));
        }
        if let Some(lack) =
            lack_for_hindsight(needs, run, whole).filter(|_| trainer.data().has_hindsight())
        {
            return Err(invalid!("her {lack}, or set her to false"));
        }
        trainer.check(layout).map_err(|conflict| invalid!("{conflict}"))?;
        let is_apart = || {
            trainer.architecture(layout).is_some_and(|own| own.takes_critic_only())
                && !needs.contrasts_images
        };
        if !run.encoding.critic_only.is_empty() && !is_apart() {
            return Err(invalid!(
                "critic_only needs critics that are apart from the actor, which {name} lacks; use ppo or sac, or \
                 leave it out"
            ));
        }
        let encoder = encoders::shape(run, needs, whole, group)?;
        // An algorithm outside this crate has no way to train an actor's own layers.
        if encoder.is_unshared && !(is_apart() && REGISTRY.iter().any(|entry| entry.name == name)) {
            return Err(invalid!(
                "share_features_extractor=false needs critics that are apart from the actor, which {name} lacks; use ppo \
                 or sac, or leave it out"
            ));
        }
        if let Some(misfit) = encoders::misfit(name, needs, trainer.data(), &encoder) {
            return Err(invalid!("{misfit}"));
        }
        if let Some(lack) =
            lack_for_contrast(run, &encoder, layout).filter(|_| needs.contrasts_images)
        {
            return Err(invalid!("{name} {lack}"));
        }
        let (length, batch) = trainer.data().sequence_length_and_batch_size();
        if length > batch && self.is_chosen("sequence_length") {
            return Err(invalid!(
                "sequence_length is {length}, but batch_size, which counts steps, only {batch}; raise batch_size"
            ));
        }
        let rows = group.map_or([1; 2], |group| [group.agents.len(), whole.agents()]);
        Ok(Fitted { trainer, layout: layout.clone(), encoder, rows })
    }

    /// The algorithms of its kind that can act in `layout`, and need nothing else.
    fn alternatives(&self, layout: &Layout) -> String {
        let is_alike = |entry: &&Entry| entry.is_offline() == self.is_offline();
        let general = (REGISTRY.iter().filter(is_alike))
            .filter(|entry| !entry.needs_cost && !entry.needs().contrasts_images);
        let fitting: Vec<_> =
            general.filter(|entry| entry.fits(layout)).map(|entry| entry.name).collect();
        names::one_of(&fitting)
    }

    /// What keeps the algorithm from this number of agents, with the remedy.
    fn misfit_of_team(&self, needs: Needs, run: &Run, layout: &Layout) -> Option<String> {
        let odd = layout
            .members()
            .iter()
            .find(|own| !Actions::DiscreteOrContinuous.fit(own.layout.action()));
        Some(match (needs.trains_teams, layout.members().len()) {
            (false, 0) if run.encoding.has_team_state() => {
                "has a critic of a team's state, but this environment has one agent; use ppo, without team_state in \
                 critic_only".into()
            }
            (false, _) if self.entry.needs_team() && !run.encoding.has_team_state() => {
                "has a critic of the team's state; add team_state to critic_only, or use ppo".into()
            }
            (false, _) => return None,
            (true, 0) => format!(
                "trains a team, but this environment has one agent; use {}, or give a team such as \
                 Navigation-v0 or a PettingZoo ParallelEnv",
                if self.entry.actions.fit(layout.action()) { "ddpg or td3" } else { "ppo" }
            ),
            _ if layout.spaces().is_game() => "needs agents that act at once, but these take turns; use ppo".into(),
            _ => odd.map(|Member { name, layout, .. }| {
                let (wanted, space) = (Actions::DiscreteOrContinuous, &layout.spaces().action);
                format!("needs the action space {wanted}, but that of {name:?} is {space}; use mappo")
            })?,
        })
    }
}

/// What keeps goals from being relabeled, with the remedy.
fn lack_for_hindsight(needs: Needs, run: &Run, layout: &Layout) -> Option<&'static str> {
    Some(match () {
        () if layout.spaces().is_team() => "relabels the goal of one agent; train one",
        () if needs.sets_goals => {
            "would change the task under goals that a high level has set for it; use td3"
        }
        () if layout.goals().is_none() => {
            "needs a Dict observation whose achieved_goal and desired_goal are arrays of one shape, and no images; give one"
        }
        () if run.encoding.recurrent != Recurrent::None => {
            "does not support recurrent, which would hold the old goal; stack observations"
        }
        () if run.curiosity.curiosity => {
            "does not support curiosity, whose bonus is for the old goal; leave that out"
        }
        () if run.reward_transform != RewardTransform::None => {
            "needs the rewards that the environment gave; leave reward_transform out"
        }
        () => return None,
    })
}

/// What keeps two crops of each image from being compared, with the remedy.
fn lack_for_contrast(run: &Run, encoder: &EncoderShape, layout: &Layout) -> Option<String> {
    let flat = encoder.branches(layout).into_iter().find_map(|own| match own.origin {
        Origin::Image(image) => {
            Some(&encoder.cnn_shapes[image]).filter(|own| own.filters.is_empty())
        }
        Origin::Part(_) => None,
    });
    Some(match flat {
        _ if encoder.cnn_shapes.is_empty() => "needs images, as a Box of uint8 or bools with two or more axes; for other observations use sac".into(),
        _ if run.encoding.recurrent != Recurrent::None => "does not support recurrent; stack frames, or use sac with recurrent".into(),
        _ if run.encoding.cnn == Cnn::None => "needs a cnn; leave cnn out".into(),
        Some(cnn_shape) => format!("needs a cnn for each image, but one of {} is too small; give it as a vector", cnn_shape.image_shape),
        None => return None,
    })
}

/// Every setting that has no effect in the `layout`, with the reason. `rows` has the layout and the encoder of each
/// of its groups, or else its own.
pub(crate) fn unused<'a>(
    run: &Run,
    trainer: &dyn Trainer,
    layout: &Layout,
    rows: impl Iterator<Item = (&'a Layout, &'a EncoderShape)>,
) -> Unused {
    let mut each = rows.map(|(layout, encoder)| {
        [trainer.unused(layout), run.encoding.unused(layout, encoder)].concat()
    });
    let mut in_all = each.next().unwrap_or_default();
    for own in each {
        in_all.retain(|(key, _)| own.iter().any(|(other, _)| key == other));
    }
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
        in_all,
        run.teams.unused(layout, layout.spaces().is_team() && !trainer.needs().trains_teams),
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
