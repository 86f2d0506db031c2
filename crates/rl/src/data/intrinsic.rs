//! The stage of intrinsic reward: for which steps it is computed, and from which its model learns.

use kestrel_env::Rng;

use super::experience::Experience;

/// The most transitions of a rollout that go through the model in one pass.
const CHUNK: usize = 256;

/// What is done with some transitions.
#[derive(Clone, Copy, PartialEq)]
enum Pass {
    Reward,
    Learn,
    RewardAndLearn,
}

/// Computes that of every step that the batch stands for, and learns from those.
#[inline]
pub(super) fn for_batch(experience: &mut Experience) {
    run(experience, Pass::RewardAndLearn, |experience, steps| {
        let windows = experience.scratch.rows.iter().flat_map(|&t| experience.window(t as usize));
        steps.extend(windows.map(|t| t as u32));
    });
}

/// Computes that of every step before a rollout's first update, and before each learns from a minibatch.
pub(super) fn for_rollout(experience: &mut Experience, rng: &mut Rng) {
    let (count, options) = (experience.count(), experience.options);
    for start in (0..count).step_by(CHUNK).filter(|_| options.index == 0) {
        for_steps(experience, start as u32..count.min(start + CHUNK) as u32);
    }
    run(experience, Pass::Learn, |_, steps| {
        steps.extend((0..options.batch_size.min(count)).map(|_| rng.below(count) as u32))
    });
}

/// Computes that of these `transitions`.
pub(super) fn for_steps(experience: &mut Experience, transitions: impl IntoIterator<Item = u32>) {
    run(experience, Pass::Reward, |_, steps| steps.extend(transitions));
}

fn run(experience: &mut Experience, pass: Pass, list: impl FnOnce(&Experience, &mut Vec<u32>)) {
    let Some(model) = experience.intrinsic_reward.take() else { return };
    let mut steps = std::mem::take(&mut experience.scratch.spare);
    let mut rewards = std::mem::take(&mut experience.scratch.intrinsic_rewards);
    steps.clear();
    list(experience, &mut steps);
    rewards.resize(experience.count(), 0.0);
    let out = (pass != Pass::Learn).then_some(&mut rewards[..]);
    model.compute(experience, &steps, out, pass != Pass::Reward);
    (experience.scratch.spare, experience.scratch.intrinsic_rewards) = (steps, rewards);
    experience.intrinsic_reward = Some(model);
}
