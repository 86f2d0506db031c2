//! When a bonus on top of the reward is found, and when it learns.

use kestrel_env::Rng;

use super::Experience;

/// The most transitions whose bonus is found in one pass.
const CHUNK: usize = 256;

/// What adds to each step's reward, and learns from the steps as it goes.
pub(crate) trait Bonus {
    /// Writes the bonus of each of `transitions` to its place among `bonuses`, and then `learns` from them.
    fn judge(
        &mut self,
        experience: &mut Experience,
        transitions: &[u32],
        bonuses: Option<&mut [f32]>,
        learns: bool,
    );
}

impl Experience<'_> {
    /// Finds the bonus of every step that the batch stands for.
    pub(super) fn judge_batch(&mut self) {
        self.judge(
            |this, judged| {
                judged.extend(
                    this.scratch
                        .rows
                        .iter()
                        .flat_map(|&t| this.window(t as usize))
                        .map(|t| t as u32),
                )
            },
            true,
            true,
        );
    }

    /// For a rollout's update: finds every step's bonus if it `is_first`, and then lets the bonus learn
    /// from up to `size` of them.
    pub(crate) fn judge_rollout(&mut self, is_first: bool, size: usize, rng: &mut Rng) {
        let count = self.count();
        for start in (0..count).step_by(CHUNK).filter(|_| is_first) {
            self.judge(
                |_, judged| judged.extend(start as u32..count.min(start + CHUNK) as u32),
                true,
                false,
            );
        }
        self.judge(
            |_, judged| judged.extend((0..size.min(count)).map(|_| rng.below(count) as u32)),
            false,
            true,
        );
    }

    pub(super) fn judge(
        &mut self,
        choose: impl FnOnce(&Self, &mut Vec<u32>),
        is_kept: bool,
        learns: bool,
    ) {
        let Some(bonus) = self.bonus.take() else { return };
        let (mut judged, mut bonuses) =
            (std::mem::take(&mut self.scratch.spare), std::mem::take(&mut self.scratch.bonuses));
        judged.clear();
        choose(self, &mut judged);
        bonuses.resize(self.count(), 0.0);
        bonus.judge(self, &judged, is_kept.then_some(&mut bonuses), learns);
        (self.scratch.spare, self.scratch.bonuses, self.bonus) = (judged, bonuses, Some(bonus));
    }
}
