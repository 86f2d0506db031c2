//! Which rows of a batch get another goal, and which goals.
//!
//! Where the achieved goal seldom moves, as a block does that an arm has yet to find, nearly every future goal is
//! met before the step is taken. Such rows teach only to touch nothing, so those beyond a share of the batch are
//! drawn again (compare Manela and Biess, 2021, arXiv:1905.05498). Whether a row is kept depends on s and g' alone,
//! which the critics see, so deterministic dynamics keep their values. Where the goal moves by chance, relabeled rows
//! overrate that chance, and this gives them more weight against the rows that keep their goal.

use kestrel_env::Rng;

use super::experience::Experience;
use super::hindsight::{Desired, FutureGoal, Hindsight};
use crate::Result;

/// A goal is taken from at most so many steps ahead, which bounds the time in an episode that never ends.
const MAX_AHEAD: usize = 1000;

/// The most times that a row is drawn again, which bounds the time while nothing moves.
const MAX_TRIES: usize = 16;

/// Fills `hindsight.chosen`. It may put other transitions into those rows.
pub(super) fn draw(
    experience: &mut Experience,
    hindsight: &mut Hindsight,
    rng: &mut Rng,
) -> Result<()> {
    hindsight.chosen.clear();
    for row in 0..experience.scratch.rows.len() {
        if rng.uniform(0.0, 1.0) < experience.options.relabeled_fraction {
            let step = experience.scratch.rows[row] as usize;
            hindsight.chosen.push(future_goal(experience, row, step, rng));
        }
    }
    if experience.options.unmet_goal_fraction == 0.0 || hindsight.chosen.is_empty() {
        return Ok(());
    }
    let mut others = std::mem::take(&mut hindsight.others);
    let result = redraw_met(experience, hindsight, &mut others, rng);
    hindsight.others = others;
    result
}

fn future_goal(experience: &mut Experience, row: usize, step: usize, rng: &mut Rng) -> FutureGoal {
    let future = &mut experience.scratch.spare;
    future.clear();
    future.extend(experience.store.onwards(step).take(MAX_AHEAD).map(|t| t as u32));
    FutureGoal { row, step, reached: future[rng.below(future.len())] as usize }
}

fn redraw_met(
    experience: &mut Experience,
    hindsight: &mut Hindsight,
    others: &mut Vec<FutureGoal>,
    rng: &mut Rng,
) -> Result<()> {
    others.clone_from(&hindsight.chosen);
    let count = others.len();
    compute_rewards(experience, hindsight, others)?;
    let unmet = (0..count).filter(|&place| !is_met(hindsight, place)).count();
    let wanted = (experience.options.unmet_goal_fraction * count as f64) as usize;
    let tries = count.div_ceil(unmet + 1).min(MAX_TRIES);

    others.clear();
    // They are spread evenly, since a log's rows come first.
    let (excess, met) = (wanted.saturating_sub(unmet), count - unmet);
    let places = (0..count).filter(|&place| is_met(hindsight, place)).enumerate();
    for (_, place) in places.filter(|(i, _)| i * excess % met < excess) {
        let own = hindsight.chosen[place];
        for _ in 0..tries {
            let step = experience.store.draw(Some(own.step) < experience.store.log_len(), rng);
            others.push(future_goal(experience, own.row, step, rng));
        }
    }
    if others.is_empty() {
        return Ok(());
    }
    compute_rewards(experience, hindsight, others)?;
    for (i, &other) in others.iter().enumerate() {
        if !is_met(hindsight, i) {
            let place = hindsight.chosen.partition_point(|own| own.row < other.row);
            hindsight.chosen[place] = other;
            experience.scratch.rows[other.row] = other.step as u32;
        }
    }
    Ok(())
}

/// Asks what each goal pays before its step. The first answer is what a goal pays where it is reached exactly.
fn compute_rewards(
    experience: &Experience,
    hindsight: &mut Hindsight,
    goals: &[FutureGoal],
) -> Result<()> {
    hindsight.clear_pairs();
    let (normalizer, exact) = (experience.normalizer(), experience.next_vector(goals[0].reached));
    hindsight.add_pair(exact, Desired::AchievedIn(exact), normalizer);
    for own in goals {
        let desired = Desired::AchievedIn(experience.next_vector(own.reached));
        hindsight.add_pair(experience.vector(own.step), desired, normalizer);
    }
    hindsight.compute()
}

/// Whether the goal at this place in the latest question was met already.
fn is_met(hindsight: &Hindsight, place: usize) -> bool {
    hindsight.outcomes[place + 1].reward == hindsight.outcomes[0].reward
}
