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

use kestrel_env::{ObsNormalizer, Rng};

use super::experience::Experience;
use super::hindsight::Hindsight;
use crate::Result;

/// A goal is taken from at most so many steps ahead, which bounds the time in an episode that never ends.
const MAX_AHEAD: usize = 1000;

/// It also gives each row its window of steps, since another goal may end that sooner.
#[inline]
pub(super) fn with_future_goals(experience: &mut Experience, rng: &mut Rng) {
    let Some(hindsight) = experience.hindsight.take() else { return };
    choose(experience, hindsight, rng);
    if !experience.scratch.relabeled.is_empty()
        && let Err(error) = hindsight.compute().and_then(|()| sum_windows(experience, hindsight))
    {
        hindsight.failure = Some(error);
        experience.scratch.relabeled.clear();
        experience.scratch.clear_windows();
    }
    experience.hindsight = Some(hindsight);
}

fn origin(normalizer: Option<&ObsNormalizer>, column: usize) -> [f64; 2] {
    normalizer.map_or([0.0, 1.0], |own| own.origin_of(column))
}

/// Draws the goals, and lists two pairs for each step of a row that gets one: with g', and with g.
fn choose(experience: &mut Experience, hindsight: &mut Hindsight, rng: &mut Rng) {
    let Hindsight { columns, shifts, achieved, desired, .. } = hindsight;
    let normalizer = experience.encoder.normalizer.as_ref();
    let widen = |vector: &[f32], columns: &Range<usize>, out: &mut Vec<f64>| {
        out.extend(columns.clone().map(|column| {
            let [offset, unit] = origin(normalizer, column);
            f64::from(vector[column]) * unit + offset + shifts[column]
        }));
    };
    achieved.clear();
    desired.clear();
    let mut future = std::mem::take(&mut experience.scratch.spare);
    for row in 0..experience.scratch.rows.len() {
        if rng.uniform(0.0, 1.0) >= experience.options.relabeled_fraction {
            continue;
        }
        let (first, start) = (experience.scratch.rows[row] as usize, desired.len());
        future.clear();
        future.extend(experience.store.onwards(first).take(MAX_AHEAD).map(|t| t as u32));
        let reached = experience.next_vector(future[rng.below(future.len())] as usize);
        for t in experience.window(first) {
            widen(experience.next_vector(t), &columns.achieved, achieved);
            widen(reached, &columns.achieved, desired);
            widen(experience.next_vector(t), &columns.achieved, achieved);
            widen(experience.vector(t), &columns.desired, desired);
        }
        let narrowed = columns.desired.clone().zip(&desired[start..]).map(|(column, x)| {
            let [offset, unit] = origin(normalizer, column);
            ((x - shifts[column] - offset) / unit) as f32
        });
        experience.scratch.goals.extend(narrowed);
        experience.scratch.relabeled.push(row);
    }
    experience.scratch.spare = future;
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
                let ([new, own], is_kept) = (pairs[next_pair], keeps_goal(experience, desired, t));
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
