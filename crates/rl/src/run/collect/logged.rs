//! Transitions from a log, on their way into the store.

use std::ops::Range;

use kestrel_env::{Layout, Step};

use super::episode_order::{Link, in_episodes, is_shuffled};
use super::holdout::Holdout;
use super::transition::Transition;
use crate::algo::Data;
use crate::data::Store;
use crate::run::dataset::DatasetSteps;
use crate::run::resources::memory;
use crate::run::train::Training;
use crate::{Result, error::invalid};

/// Transitions that can be read in any order, and more than once.
pub(crate) trait Logged {
    fn count(&self) -> usize;

    /// Checks one, and writes it to the one row of a `step` that has begun.
    fn write(&mut self, index: usize, layout: &Layout, step: &mut Step) -> Result<()>;

    /// Those before this one are not read again.
    fn release_before(&mut self, _index: usize) {}
}

impl Logged for &[Transition<'_>] {
    fn count(&self) -> usize {
        self.len()
    }

    fn write(&mut self, index: usize, layout: &Layout, step: &mut Step) -> Result<()> {
        self[index].write(layout, step, 0).map_err(|error| invalid!("transition {index}: {error}"))
    }
}

impl Logged for DatasetSteps {
    fn count(&self) -> usize {
        self.data.steps()
    }

    fn write(&mut self, index: usize, layout: &Layout, step: &mut Step) -> Result<()> {
        self.write(index, layout, step)
    }

    fn release_before(&mut self, index: usize) {
        self.release_before(index);
    }
}

/// What a log has turned out to hold.
pub(crate) struct Added {
    pub(crate) episodes: usize,
    pub(crate) held_out: usize,
    /// Tells it from other logs.
    pub(crate) digest: u32,
}

/// Adds all of them, or none if one is refused.
pub(crate) fn add_logged(log: &mut dyn Logged, training: &mut Training) -> Result<Added> {
    let count = log.count();
    check_room(count, training)?;
    let mut step = Step::new(&training.policy.layout, 1, &[]);
    // Each stretch of rows that follow each other, and where it starts.
    let (mut links, mut starts, mut digest) = (Vec::<Link>::new(), Vec::new(), 0_u64);
    for index in 0..count {
        log.write(index, &training.policy.layout, &mut step)?;
        training.check_cost(&step).map_err(|need| invalid!("{need}; give the costs too"))?;
        let link = Link::new(links.len(), &step);
        digest = digest.wrapping_add(link.digest());
        match links.last_mut().filter(|last| last.leads_to(&link)) {
            Some(last) => last.extend(&link),
            None => {
                links.push(link);
                starts.push(index);
            }
        }
    }
    starts.push(count);
    let rows = |link: usize| -> Range<usize> { starts[link]..starts[link + 1] };

    let found = in_episodes(&links);
    for &(link, is_first) in &found {
        for index in rows(link) {
            step.begin();
            step.first[0] = is_first && index == starts[link];
            log.write(index, &training.policy.layout, &mut step)?;
            training.fit_logged(&step);
        }
    }

    // Where observations repeat, only the order given says which row really came next.
    let is_shuffled = is_shuffled(count, &links, &found);
    let order =
        found.iter().enumerate().map(|(given, own)| if is_shuffled { own.0 } else { given });
    let fraction = match training.trainer().data() {
        Data::Offline(offline) => offline.holdout_fraction,
        _ => 0.0,
    };
    let mut holdout = Holdout::new(fraction, count);
    let mut added = Added { episodes: 0, held_out: 0, digest: digest as u32 };
    for episode in order.collect::<Vec<_>>().chunk_by(|&a, &b| links[a].leads_to(&links[b])) {
        let (steps, mut before) =
            (episode.iter().map(|&link| rows(link).len()).sum::<usize>(), None);
        for (done, index) in episode.iter().flat_map(|&link| rows(link)).enumerate() {
            let is_held_out = holdout.takes(steps - done);
            step.begin();
            step.first[0] = before.replace(is_held_out) != Some(is_held_out);
            log.write(index, &training.policy.layout, &mut step)?;
            training.add_logged(&step, is_held_out);
            added.held_out += usize::from(is_held_out);
            if !is_shuffled {
                log.release_before(index);
            }
        }
        added.episodes += 1;
    }
    training.finish_log();
    Ok(added)
}

/// Refuses an algorithm that cannot learn from a log, and a store that has no room for this one.
fn check_room(count: usize, training: &Training) -> Result<()> {
    let (name, store) = (training.settings.algorithm(), training.store());
    let agents = training.policy.groups().iter().map(|group| group.agents.len()).chain([1]);
    let room = |(own, agents): (&Store, usize)| {
        (own.capacity() - own.log_len().map_or(0, |kept| kept + 1)) / agents
    };
    let room = training.stores().zip(agents).map(room).min().unwrap_or(0);
    Err(match store.log_len() {
        _ if !store.is_replay() => invalid!(
            "{name} learns only from its own latest steps; logged transitions need an algorithm with replay, such as \
             sac or dqn. Or train bc on them, and start {name} from that with --init-from or init_from="
        ),
        _ if training.trainer().needs().sets_goals => invalid!(
            "{name} learns from steps under its own goals, which a log lacks; pass whole episodes to observe, in order"
        ),
        Some(_) if training.stores().any(|own| own.log_len() < Some(own.len())) => {
            invalid!(
                "with data_fraction, a log must come before the agent's own steps; add it to a new agent"
            )
        }
        _ if training.trainer().data().is_offline() => {
            return memory::check_log(store.len() + count, &training.policy);
        }
        _ if count > room => {
            invalid!(
                "{} transitions do not fit in buffer_size ({}); raise it",
                count * training.policy.agent_states.len(),
                training.stores().map(Store::capacity).sum::<usize>()
            )
        }
        _ => return Ok(()),
    })
}
