//! The stage of hindsight replay (Andrychowicz et al., 2017, arXiv:1707.01495), with the strategy "future".
//!
//! A row's desired goal g becomes g', the goal that was achieved after a step from its own to its episode's end.
//! With the environment's rule R and T for the goal that a step achieved:
//!
//! r' = r + R(g') - R(g), and terminated' = T(g') or (terminated and not T(g))
//!
//! The paper has r' = R(g'), which is the same where r = R(g). This form keeps what does not depend on the goal,
//! such as the cost of an action or a crash.

use std::ops::Range;

use kestrel_env::Rng;

use super::experience::Experience;
use super::future_goals;
use super::hindsight::{Desired, FutureGoal, Hindsight};
use crate::Result;

/// It also gives each row its window of steps, since another goal may end that sooner.
#[inline]
pub(super) fn with_future_goals(experience: &mut Experience, rng: &mut Rng) {
    let Some(hindsight) = experience.hindsight.take() else { return };
    if let Err(error) = relabel(experience, hindsight, rng) {
        hindsight.failure = Some(error);
        experience.scratch.relabeled.clear();
        experience.scratch.clear_windows();
    }
    experience.hindsight = Some(hindsight);
}

/// Asks for two outcomes of each step of a row that gets a goal: with g, and with g'.
fn relabel(experience: &mut Experience, hindsight: &mut Hindsight, rng: &mut Rng) -> Result<()> {
    future_goals::draw(experience, hindsight, rng)?;
    if hindsight.chosen.is_empty() {
        return Ok(());
    }
    let normalizer = experience.encoder.normalizer.as_ref();
    hindsight.clear_pairs();
    for place in 0..hindsight.chosen.len() {
        let FutureGoal { row, step, reached } = hindsight.chosen[place];
        let new = Desired::AchievedIn(experience.next_vector(reached));
        for t in experience.window(step) {
            for desired in [Desired::DesiredIn(experience.vector(t)), new] {
                hindsight.add_pair(experience.next_vector(t), desired, normalizer);
            }
        }
        experience.scratch.goals.extend(hindsight.latest_goal(normalizer));
        experience.scratch.relabeled.push(row);
    }
    hindsight.compute()?;
    sum_windows(experience, hindsight)
}

/// Whether a step's own goal stayed. If not, either may be the one that its reward is for.
fn keeps_goal(experience: &Experience, desired: &Range<usize>, t: usize) -> bool {
    experience.vector(t)[desired.clone()] == experience.next_vector(t)[desired.clone()]
}

fn sum_windows(experience: &mut Experience, hindsight: &mut Hindsight) -> Result<()> {
    let (desired, pairs) = (&hindsight.columns.desired, hindsight.outcomes.as_chunks::<2>().0);
    let (options, mut next_pair, mut next_row) = (experience.options, 0, 0);
    for row in 0..experience.scratch.rows.len() {
        let is_relabeled = experience.scratch.relabeled.get(next_row) == Some(&row);
        next_row += usize::from(is_relabeled);
        let (mut last, mut steps, mut sum, mut discount, mut has_ended) = (0, 0, 0.0, 1.0, false);
        for t in experience.window(experience.scratch.rows[row] as usize) {
            let (mut reward, mut terminated) =
                (experience.store.reward[t], experience.store.terminated[t]);
            if is_relabeled {
                let ([own, new], is_kept) = (pairs[next_pair], keeps_goal(experience, desired, t));
                if is_kept && (own.terminated || !terminated) {
                    hindsight.reward_check.add(t, [own.reward, reward]);
                }
                reward = new.reward + if is_kept { reward - own.reward } else { 0.0 };
                terminated = new.terminated || (terminated && !own.terminated);
                next_pair += 1;
            }
            if !has_ended {
                sum += discount * options.rewards.apply(reward, terminated);
                discount *= if terminated { 0.0 } else { options.gamma };
                (last, steps, has_ended) = (t, steps + 1, terminated);
            }
        }
        experience.scratch.add_window(last, steps, sum, discount);
    }
    hindsight.reward_check.verdict()
}
