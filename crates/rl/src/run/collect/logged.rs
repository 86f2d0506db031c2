//! Transitions from a log, on their way into replay.

use kestrel_env::Step;

use super::episode_order::{Link, in_episodes, is_shuffled};
use super::transition::Transition;
use crate::run::train::Training;
use crate::{Result, error::invalid};

/// Adds all of them, or none if one is refused.
pub(crate) fn add_logged(transitions: &[Transition], training: &mut Training) -> Result<()> {
    let count = transitions.len();
    if !training.store().is_replay() {
        return Err(invalid!(
            "{} learns only from its own latest steps; logged transitions need an algorithm \
                 with replay, such as sac or dqn",
            training.settings.algorithm()
        ));
    } else if training.trainer().needs().sets_goals {
        let name = training.settings.algorithm();
        return Err(invalid!(
            "{name} learns from steps under its own goals, which a log lacks; pass whole episodes to observe, in order"
        ));
    } else if count > training.store().capacity() {
        let size = training.store().capacity();
        return Err(invalid!("{count} transitions do not fit in buffer_size ({size}); raise it"));
    }
    let mut step = Step::new(&training.policy.layout, 1, &[]);
    let mut links = Vec::with_capacity(count);
    for (index, transition) in transitions.iter().enumerate() {
        let checked = transition.write(&training.policy.layout, &mut step, 0);
        checked.map_err(|error| invalid!("transition {index}: {error}"))?;
        training.check_cost(&step).map_err(|need| invalid!("{need}; give the costs too"))?;
        links.push(Link::new(index, &step));
    }
    let order = in_episodes(&links);
    for &(index, is_first) in &order {
        step.begin();
        step.first[0] = is_first;
        transitions[index].write(&training.policy.layout, &mut step, 0)?;
        training.fit_logged(&step);
    }
    // Where observations repeat, only the order given says which row really came next.
    let (is_shuffled, mut last) = (is_shuffled(&links, &order), None);
    for (given, &(found, _)) in order.iter().enumerate() {
        let transition = &transitions[if is_shuffled { found } else { given }];
        step.begin();
        transition.write(&training.policy.layout, &mut step, 0)?;
        // A row that does not follow the last starts afresh.
        step.first[0] |=
            last.replace(transition.next_obs.values()) != Some(transition.obs.values());
        training.add_logged(&step);
    }
    Ok(())
}
