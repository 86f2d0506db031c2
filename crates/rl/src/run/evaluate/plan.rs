//! The episodes of an evaluation, each from a seed of its own.
//!
//! The seeds depend on nothing but the evaluation's, so any two policies meet the same episodes.

use std::time::Instant;

use kestrel_env::frame::Frame;
use kestrel_env::{Observation, Observations, Rng, Spaces, Step, VecEnv};

use super::game::{Game, Opponent, take_action};
use super::scores::Evaluation;
use crate::algo::Run;
use crate::maths::returns::discounted_steps;
use crate::run::dataset::Recording;
use crate::run::envs::{Envs, Purpose, check_spaces, env_error, is_same_env, seeds};
use crate::run::intervals::{Poll, TICK};
use crate::{EnvResult, Error, Policy, Result, error::invalid};

/// Called after each reset and each step, with whether the episodes end there.
type OnFrame<'a> = &'a mut dyn FnMut(&mut dyn VecEnv, bool) -> Result<()>;

/// Which episodes an evaluation runs, and how the policy acts in them.
#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub struct EvalPlan {
    /// Those of its seed that come before them.
    skipped: usize,
    episodes: usize,
    seed: u64,
    pub(crate) max_steps: u64,
    /// No more episodes start once this many have been cut short.
    pub(crate) max_unfinished: usize,
    gamma: f64,
    /// Whether the policy takes its best actions, or draws them as in training.
    deterministic: bool,
    /// The share of its best actions that give way to uniformly random ones.
    epsilon: f64,
    /// Whether every step is kept.
    records: bool,
    /// Whether a game is scored as a team is, with the policy on every side.
    pub(crate) plays_all_sides: bool,
    /// Who plays the other sides of a game, unless that is random play.
    #[serde(skip)]
    pub(crate) opponent: Option<Opponent>,
}

impl EvalPlan {
    /// `episodes` default to the run's `eval_episodes`, and the seed to 0.
    pub fn new(run: &Run, episodes: Option<usize>, seed: Option<u64>) -> Result<Self> {
        let episodes = episodes.unwrap_or(run.eval_episodes);
        if !(1..=1_000_000).contains(&episodes) {
            return Err(invalid!("episodes is {episodes}; use a whole number from 1 to 1000000"));
        }
        Ok(Self {
            skipped: 0,
            episodes,
            seed: seed.unwrap_or(0),
            max_steps: run.eval_max_steps,
            max_unfinished: episodes,
            gamma: run.gamma,
            deterministic: true,
            epsilon: run.eval_epsilon,
            records: false,
            plays_all_sides: false,
            opponent: None,
        })
    }

    /// The same episodes. Unless `deterministic`, actions are drawn as in training.
    pub fn deterministic(self, deterministic: bool) -> Self {
        Self { deterministic, ..self }
    }

    /// The same. If it `records`, its evaluation has a [`Recording`].
    pub fn recording(self, records: bool) -> Self {
        Self { records, ..self }
    }

    /// The same games against an `opponent`, or without one against random play.
    pub fn against(self, opponent: Option<Opponent>) -> Self {
        Self { opponent, ..self }
    }

    /// Its episodes, in at most `count` plans.
    pub(crate) fn split(&self, count: usize) -> impl Iterator<Item = Self> {
        let size = self.episodes.div_ceil(count);
        let max_unfinished = self.max_unfinished.div_ceil(self.episodes.div_ceil(size));
        let part = move |skipped| Self {
            skipped,
            episodes: size.min(self.episodes - skipped),
            max_unfinished,
            ..self.clone()
        };
        (0..self.episodes).step_by(size).map(part)
    }

    /// Scores `policy` on new environments.
    pub fn evaluate_policy(
        &self,
        policy: &mut Policy,
        envs: Envs,
        run: &Run,
        poll: Poll,
    ) -> Result<Evaluation> {
        let mut envs = make_envs(policy, envs, Purpose::Evaluation, run.clone())?;
        self.run_on(policy, &mut *envs, poll)
    }

    /// The same, and passes each frame to `show`, with whether its episode ends there.
    pub fn record_video(
        &self,
        policy: &mut Policy,
        envs: Envs,
        run: &Run,
        mut show: impl FnMut(Frame, bool) -> Result<()>,
    ) -> Result<Evaluation> {
        let mut envs = make_envs(policy, envs, Purpose::Video, run.clone())?;
        let mut on_frame = |envs: &mut dyn VecEnv, is_last| show(envs.draw()?, is_last);
        self.run_policy(policy, &mut *envs, &mut || Ok(()), &mut on_frame)
    }

    /// Scores a rule, which is given the environments' spaces and one observation at a time.
    pub fn evaluate_rule(
        &self,
        mut rule: impl FnMut(&Spaces, &Observation) -> EnvResult<Vec<f64>>,
        envs: Envs,
        run: &Run,
        poll: Poll,
    ) -> Result<Evaluation> {
        let mut envs = envs.into_factory()?.make(Purpose::Evaluation, run)?;
        let layout = envs.layout().clone();
        let mut step = Step::new(&layout, envs.count(), &[]);
        step.raw.resize(envs.count(), Observation::default());
        let size = layout.action().size();
        self.run(&mut *envs, step, poll, &mut |_, _| Ok(()), |step, _, waits, actions| {
            for (row, out) in
                actions.chunks_exact_mut(size).enumerate().filter(|&(row, _)| !waits[row])
            {
                let action = rule(layout.spaces(), &step.raw[row]).map_err(Error::Env)?;
                take_action(&layout, &action, step, row)?;
                out.copy_from_slice(&action);
            }
            Ok(())
        })
    }

    /// Scores `policy` on these environments.
    pub(crate) fn run_on(
        &self,
        policy: &mut Policy,
        envs: &mut dyn VecEnv,
        poll: Poll,
    ) -> Result<Evaluation> {
        self.run_policy(policy, envs, poll, &mut |_, _| Ok(()))
    }

    fn run_policy(
        &self,
        policy: &mut Policy,
        envs: &mut dyn VecEnv,
        poll: Poll,
        on_frame: OnFrame,
    ) -> Result<Evaluation> {
        let step = Step::new(&policy.layout, envs.count(), &[]);
        let size = policy.state_size();
        let mut state = vec![0.0; envs.count() * size];
        let (width, mut one) =
            (policy.layout.action().size(), Observations::new(policy.layout.shape(), 1));
        let plays_all_sides = self.plays_all_sides || policy.about.is_cooperative == Some(true);
        let plan = Self { plays_all_sides, ..self.clone() };
        let scores = plan.run(envs, step, poll, on_frame, |step, rngs, _, actions| {
            let starting = (0..step.rows()).filter(|&row| step.upcoming_first[row]);
            starting.for_each(|row| state[row * size..][..size].fill(0.0));
            if self.deterministic {
                policy.act(&step.upcoming, None, &mut state, &mut step.action, &mut []);
            }
            // Each episode draws from a stream of its own, so the number of environments changes nothing.
            for (row, (action, rng)) in step.action.chunks_exact_mut(width).zip(rngs).enumerate() {
                if !self.deterministic {
                    one.copy_row(0, &step.upcoming, row);
                    policy.act(&one, Some(rng), &mut state[row * size..][..size], action, &mut []);
                } else if self.epsilon > 0.0 && rng.uniform(0.0, 1.0) < self.epsilon {
                    policy.layout.action().sample(step.upcoming.row(row).2, rng, action);
                }
            }
            policy.layout.action().decode(&step.action, actions);
            Ok(())
        })?;
        Ok(Evaluation { multiplier: policy.multiplier(), ..scores })
    }

    /// Runs the episodes in waves, one for each environment, so short ones are not favoured. `act` is told the rows
    /// in which it waits for an opponent.
    fn run(
        &self,
        envs: &mut dyn VecEnv,
        mut step: Step,
        poll: Poll,
        on_frame: OnFrame,
        mut act: impl FnMut(&mut Step, &mut [Rng], &[bool], &mut [f64]) -> Result<()>,
    ) -> Result<Evaluation> {
        let failed = |error| env_error(error, "in an evaluation");
        let (mut rng, mut result) = (Rng::stream(self.seed, "evaluation"), Evaluation::default());
        let (mut actions, mut polled) = (vec![0.0; step.action.len()], Instant::now());
        let (mut costs_to_go, mut tells_success) = (None, false);
        let is_game =
            envs.layout().spaces().is_game() && (!self.plays_all_sides || self.opponent.is_some());
        let mut waits = vec![false; envs.count()];
        if let Some(opponent) = &self.opponent {
            opponent.check(envs.layout().spaces())?;
            step.raw.resize(envs.count(), Observation::default());
        }
        result.recording = self.records.then(|| Recording::new(envs.layout())).transpose()?;
        let width = envs.layout().action().size();
        seeds(&mut rng, self.skipped);
        let team = envs.layout().members().iter();
        result
            .agent_returns
            .extend(team.map(|member| (member.name.clone(), vec![0.0; self.episodes])));
        step.restarts = envs.count() > 1;
        while result.returns.len() < self.episodes && result.unfinished < self.max_unfinished {
            let seeds = seeds(&mut rng, envs.count());
            let mut rngs: Vec<_> = seeds.iter().map(|&seed| Rng::stream(seed, "acting")).collect();
            envs.reset(&seeds, &mut step).map_err(failed)?;
            on_frame(envs, false)?;
            let start = result.returns.len();
            let mut running: Vec<_> = (0..envs.count().min(self.episodes - start)).collect();
            result.returns.resize(start + running.len(), 0.0);
            result.lengths.resize(start + running.len(), 0);
            result.costs.resize(start + running.len(), 0.0);
            result.successes.resize(start + running.len(), false);
            let game = |(row, &seed): (usize, &u64)| {
                Game::new(envs.layout(), self.skipped + start + row, seed)
            };
            let mut games: Vec<_> =
                seeds.iter().enumerate().filter(|_| is_game).map(game).collect();
            while !running.is_empty() {
                for (row, game) in games.iter().enumerate() {
                    waits[row] = game.awaits_opponent(envs.layout(), &step, row);
                }
                act(&mut step, &mut rngs, &waits, &mut actions)?;
                for (row, game) in games.iter_mut().enumerate().filter(|&(row, _)| waits[row]) {
                    game.reply(self.opponent.as_ref(), envs.layout(), &mut step, row)?;
                    envs.layout()
                        .action()
                        .decode(step.action_of(row), &mut actions[row * width..][..width]);
                }
                step.begin();
                envs.step(&actions, &mut step).map_err(failed)?;
                running.retain(|&row| {
                    result.returns[start + row] += step.reward[row];
                    for ((_, returns), agent_step) in
                        result.agent_returns.iter_mut().zip(step.agents_of(row))
                    {
                        returns[start + row] += agent_step.reward;
                    }
                    result.lengths[start + row] += 1;
                    result.successes[start + row] = step.success[row] == Some(true);
                    tells_success |= step.success[row].is_some();
                    if let Some(recording) = &mut result.recording {
                        let action = &actions[row * width..][..width];
                        recording.add(start + row, envs.layout(), &step, row, action);
                    }
                    let is_cut = !step.ended(row) && result.lengths[start + row] >= self.max_steps;
                    if let Some(cost) = step.cost[row] {
                        result.costs[start + row] += cost;
                        let (steps, gamma) = (result.lengths[start + row] as f64, self.gamma);
                        let goes_on =
                            (is_cut || step.truncated[row]) && !step.terminated[row] && gamma < 1.0;
                        let later = if goes_on {
                            result.costs[start + row] / steps / (1.0 - gamma)
                        } else {
                            0.0
                        };
                        // It counts for every step so far, discounted by how long ago that was.
                        *costs_to_go.get_or_insert(0.0) +=
                            discounted_steps(gamma, steps) * (cost + gamma * later);
                    }
                    result.unfinished += usize::from(is_cut);
                    !is_cut && !step.ended(row)
                });
                on_frame(envs, running.is_empty())?;
                if polled.elapsed() >= TICK {
                    poll()?;
                    polled = Instant::now();
                }
            }
        }
        let episodes = result.returns.len();
        result.agent_returns.iter_mut().for_each(|(_, returns)| returns.truncate(episodes));
        if is_game {
            result.score_games(self.skipped);
        }
        result.successes.retain(|_| tells_success);
        result.costs.retain(|_| costs_to_go.is_some());
        let steps = result.lengths.iter().sum::<u64>() as f64;
        Ok(Evaluation { discounted_cost: costs_to_go.map(|sum: f64| sum / steps), ..result })
    }
}

/// Environments that `policy` can act in. The run's `env_kwargs` apply if they are its own.
fn make_envs(
    policy: &Policy,
    envs: Envs,
    purpose: Purpose,
    mut run: Run,
) -> Result<Box<dyn VecEnv>> {
    if !is_same_env(envs.name(), policy.env_name()) {
        run.env_kwargs.clear();
    }
    let envs = envs.into_factory()?.make(purpose, &run)?;
    if !policy.spaces().fits_within(envs.layout().spaces()) {
        check_spaces(policy.spaces(), envs.layout().spaces())?;
    }
    Ok(envs)
}
