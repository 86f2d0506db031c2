//! Hierarchical learning with off-policy correction (Nachum et al., 2018, arXiv:1805.08296).
//!
//! Two TD3s. Every c steps the high one sets a goal g, which is a displacement of some observed
//! coordinates x, and in between g' = x(s) + g - x(s'). The low one sees s and g, and acts.
//!
//! low:  r = |g| - |x(s) + g - x(s')| + the environment's reward, for each step; the paper has the second term alone
//! high: R = the sum of the environment's rewards under one goal, which is discounted once
//!
//! Both draw from one store, which notes the goal of each step.

mod config;
mod relabel;

pub use config::{GoalReward, Hiro};
use kestrel_env::{ActionLayout, Layout, Rng};
use kestrel_nn::{NonFinite, Tape};

use self::relabel::{fill, goal_from};
use super::deterministic::{self, Sample};
use crate::algo::{Actions, Algorithm, Clock, Data, Log, Needs, Unused, Update, presets};
use crate::data::{Batch, Experience, Segments};
use crate::model::{Architecture, ExplorationMode, Goals, Hierarchy, Interface, Model};
use crate::state::{State, Visitor};

pub struct Learner {
    goals: Goals,
    high: deterministic::Learner,
    low: deterministic::Learner,
    segments: Segments,
}

impl Algorithm for Hiro {
    const NAME: &str = "hiro";
    const ABOUT: &str = "Two levels of TD3: one sets goals, and the other reaches them";
    const ACTIONS: Actions = Actions::DiscreteOrContinuous;
    const PRESETS: &[&str] = presets!("hiro");
    type Learner = Learner;

    fn data(&self) -> Data<'_> {
        self.base.data()
    }

    fn needs(&self) -> Needs {
        let steps = self.goal_period.min(self.base.off_policy.replay.buffer_size);
        let relabelled = (steps * self.n_candidates, "goal_period or n_candidates");
        Needs {
            sets_goals: true,
            scored_rows: self.relabel.then_some(relabelled),
            ..self.base.needs()
        }
    }

    fn architecture(&self, layout: &Layout) -> Result<Option<Architecture>, String> {
        let (high, low, goals) = (self.high_shape(), self.base.shape(), self.goals(layout)?);
        Ok(Some(Architecture::Hierarchy { high, low, goals }))
    }

    fn build(&self, interface: &Interface, rng: &mut Rng) -> (impl Model, Learner) {
        let goals = self.goals(interface.layout()).expect("the observation was checked");
        let model = Hierarchy::new(&self.high_shape(), &self.base.shape(), &goals, interface, rng);
        let [high, low] = [&model.high, &model.low].map(|level| {
            deterministic::Learner::new(
                level,
                interface.encoder(),
                &self.base.off_policy.optimization,
            )
        });
        (model, Learner { goals, high, low, segments: Segments::default() })
    }

    fn update(&self, learner: &mut Learner, update: Update) -> Result<(), NonFinite> {
        let Update { mut experience, tape, rng, log, clock, .. } = update;
        let Learner { goals, high, low, segments } = learner;
        let (td3, settings) = (&self.base, &self.base.off_policy);
        let (size, interval) = (settings.replay.batch_size, self.high_update_interval);

        let sample = self.low_sample(goals, low, experience.sample(size, rng), tape.cleared(), log);
        let rates = settings.rates(&clock);
        let error =
            log.within("low", |log| td3.step(low, sample, clock.updates, rates, rng, log))?;
        experience.reprioritize(error);

        if !(clock.updates + 1).is_multiple_of(interval) {
            return Ok(());
        }
        experience.draw_segments(size, self.goal_period, rng, segments);
        if segments.len() == 0 {
            return Ok(());
        }
        let tape = tape.cleared();
        let mut action = relabel::stored(goals, &experience, segments, tape);
        if self.relabel {
            let steps = experience.steps_of(segments);
            let candidates =
                relabel::candidates(goals, steps, segments, action, self.n_candidates, rng);
            let chosen = relabel::likeliest(goals, &low.actor, steps, segments, candidates);
            log.add("train/relabelled_fraction", chosen.clamp(0.0, 1.0).mean().item());
            action = candidates.pick_group(chosen, goals.size());
        }
        let sample = Sample::of(experience.across(segments, goals.period), high, tape);
        let sample = Sample { action, reward: goals.reward_scale * sample.reward, ..sample };
        let updates = clock.updates / interval;
        let rates = settings
            .rates_from([self.high_actor_learning_rate, self.high_critic_learning_rate], &clock);
        log.within("high", |log| td3.step(high, sample, updates, rates, rng, log)).map(drop)
    }

    fn exploration_mode(&self, _: &Clock) -> ExplorationMode {
        ExplorationMode::Goals { goal: self.goal_noise(), action: self.base.noise.noise() }
    }

    fn weights_replaced(learner: &mut Learner) {
        [&learner.high, &learner.low].iter().for_each(|level| level.update_targets(1.0));
    }

    fn unused(&self, action: &ActionLayout) -> Unused {
        self.unused_keys(action)
    }

    fn check(&self, _: &ActionLayout) -> Result<(), String> {
        let min = 2 * self.goal_period * self.base.run.n_envs;
        match self.base.off_policy.replay.buffer_size {
            size if size < min => Err(format!(
                "buffer_size is {size}, which may hold no whole segment of a goal; raise it to {min} or more"
            )),
            _ => Ok(()),
        }
    }
}

impl Hiro {
    /// (s, g), a, the low level's reward, and (s', g'), where g' is the goal that was really used next.
    fn low_sample<'t, 'a>(
        &self,
        goals: &Goals,
        low: &deterministic::Learner,
        batch: Batch<'a>,
        tape: &'t Tape,
        log: &mut Log,
    ) -> Sample<'t, 'a> {
        let (stored, plain) = (batch.experience(), Sample::of(batch, low, tape));
        let rows = |values: &dyn Fn(usize, usize, &mut [f32])| {
            tape.constant_with(batch.indices().len(), goals.size(), |out| {
                let each = out.chunks_exact_mut(goals.size()).zip(batch.spans());
                each.for_each(|(out, [first, last])| values(first, last, out));
            })
        };
        let goal = rows(&|t, _, out| fill(out, goal_from(goals, stored, stored.vector(t), t)));
        let next_goal = rows(&|_, t, out| {
            let next = stored.successor(t).unwrap_or(t);
            fill(out, goal_from(goals, stored, stored.next_vector(t), next));
        });
        let intrinsic = batch.discounted_sum(tape, |t| self.intrinsic_reward(goals, stored, t));
        if log.is_detailed() {
            log.add("train/intrinsic_reward", intrinsic.mean().item());
        }
        let reward = intrinsic + self.task_weight() * plain.reward;
        // A distance is a penalty for each step, and a cosine mostly a bonus. If either stopped where an episode
        // does, the low level would seek that end or shun it, whatever it means for the task.
        let discount = match self.goal_reward {
            GoalReward::Progress => plain.discount,
            GoalReward::Distance | GoalReward::Cosine => batch.discount_past_the_end(tape),
        };
        let (features, next_features) =
            (plain.features.concat(goal), plain.next_features.concat(next_goal));
        Sample { features, reward, discount, next_features, ..plain }
    }

    fn intrinsic_reward(&self, goals: &Goals, stored: &Experience, t: usize) -> f32 {
        let (now, next) = (stored.vector(t), stored.next_vector(t));
        match self.goal_reward {
            GoalReward::Progress => {
                length(goal_from(goals, stored, now, t)) - length(goal_from(goals, stored, next, t))
            }
            GoalReward::Distance => -length(goal_from(goals, stored, next, t)),
            GoalReward::Cosine => {
                let moved = || goals.between(now, goals.place(next), stored.normalizer());
                let goal = || goal_from(goals, stored, now, t);
                let along: f32 = moved().zip(goal()).map(|(a, b)| a * b).sum();
                along / (length(moved()) * length(goal())).max(f32::MIN_POSITIVE)
            }
        }
    }
}

fn length(values: impl Iterator<Item = f32>) -> f32 {
    values.map(|x| x * x).sum::<f32>().sqrt()
}

impl State for Learner {
    fn visit(&mut self, visitor: &mut Visitor) {
        visitor.part("high", &mut self.high);
        visitor.part("low", &mut self.low);
    }
}
