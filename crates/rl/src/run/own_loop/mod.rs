//! The loop that the caller owns, and transitions from a log. All is in the environment's units.

mod log_order;

use std::time::Instant;

use kestrel_env::{Layout, Observation, Observations, Outcome, Step};

use self::log_order::{Link, in_episodes, is_shuffled};
use super::Agent;
use super::agent::Driver;
use crate::algo::Data;
use crate::state::{State, Visitor};
use crate::{Result, error::invalid};

/// One step that somebody else took.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Transition<'a> {
    /// What was seen.
    pub obs: &'a Observation,
    /// What was done.
    pub action: &'a [f64],
    /// The reward, and whether the episode ended.
    pub outcome: Outcome,
    /// What was seen next: at an episode's end its final observation, not the one after a reset.
    pub next_obs: &'a Observation,
    /// For a team, each agent's outcome. Then `outcome` says only whether all of them are truncated.
    pub agent_outcomes: &'a [Outcome],
}

impl<'a> Transition<'a> {
    /// From `obs` by `action` to `next_obs`.
    pub fn new(
        obs: &'a Observation,
        action: &'a [f64],
        outcome: Outcome,
        next_obs: &'a Observation,
    ) -> Self {
        Self { obs, action, outcome, next_obs, agent_outcomes: &[] }
    }

    /// The same for a team, with an outcome for each agent. `action` has a place for absent ones too.
    pub fn of_team(
        obs: &'a Observation,
        action: &'a [f64],
        agent_outcomes: &'a [Outcome],
        next_obs: &'a Observation,
    ) -> Self {
        Self { agent_outcomes, ..Self::new(obs, action, Outcome::default(), next_obs) }
    }

    /// Checks it, and writes it to a row of a step that has begun.
    fn write(&self, layout: &Layout, step: &mut Step, row: usize) -> Result<()> {
        let size = layout.action().size();
        let action = &mut step.action[row * size..][..size];
        layout.encode(self.obs, false, &mut step.obs, row)?;
        layout.action().encode(self.action, action)?;
        self.check_mask(layout, step, row)?;
        Ok(match (layout.members(), self.agent_outcomes) {
            ([], []) => step.finish(layout, row, self.next_obs, self.outcome),
            (_, each) => step.finish_team(layout, row, self.next_obs, each, self.outcome.truncated),
        }?)
    }

    fn is_finite(&self) -> bool {
        let seen =
            [self.obs, self.next_obs].into_iter().flat_map(|obs| obs.agents().iter().chain([obs]));
        let rewards =
            self.agent_outcomes.iter().chain([&self.outcome]).map(|outcome| &outcome.reward);
        seen.flat_map(Observation::values).chain(rewards).all(|&x| (x as f32).is_finite())
    }

    fn check_mask(&self, layout: &Layout, step: &Step, row: usize) -> Result<()> {
        match layout.action().allows(step.obs.row(row).2, step.action_of(row)) {
            true => Ok(()),
            false => Err(invalid!("the action {:?} is one that its mask forbids", self.action)),
        }
    }
}

/// What the caller has been given, and has given, since the last update.
pub(super) struct Offered {
    obs: Observations,
    /// The samples before clipping and rounding, whose probability a policy gradient needs.
    samples: Vec<f32>,
    has_observed: bool,
    /// Where transitions are checked before they count.
    draft: Option<Step>,
}

impl Offered {
    pub(super) fn new(layout: &Layout) -> Self {
        Self {
            obs: Observations::new(layout.shape(), 0),
            samples: Vec::new(),
            has_observed: false,
            draft: None,
        }
    }

    /// Whether every sample is whole, and has its observation.
    pub(super) fn is_sound(&self, layout: &Layout) -> bool {
        self.samples.is_empty() || self.samples.len() == self.obs.rows() * layout.action().size()
    }
}

impl State for Offered {
    fn visit(&mut self, visitor: &mut Visitor) {
        visitor.part("obs", &mut self.obs);
        visitor.column("samples", &mut self.samples);
        visitor.value("has_observed", &mut self.has_observed);
    }
}

impl Agent {
    /// An action for `obs` that explores, as in training.
    pub fn act(&mut self, obs: &Observation) -> Result<&[f64]> {
        self.act_batch(std::slice::from_ref(obs))
    }

    /// [`Agent::act`] for up to `n_envs` environments, one action after another.
    pub fn act_batch(&mut self, obs: &[Observation]) -> Result<&[f64]> {
        self.check_rows(obs.len())?;
        if self.ledger.driver != Driver::Caller {
            self.core.books.carried.forget();
        }
        let (layout, offered) = (&self.core.policy.layout, &mut self.offered);
        offered.samples.clear();
        offered.obs.resize(obs.len());
        for (row, obs) in obs.iter().enumerate() {
            layout.encode(obs, false, &mut offered.obs, row)?;
        }
        offered.samples.resize(obs.len() * layout.action().size(), 0.0);
        self.core.act(&offered.obs, &mut offered.samples);
        self.actions.resize(offered.samples.len(), 0.0);
        self.core.policy.layout.action().decode(&offered.samples, &mut self.actions);
        Ok(&self.actions)
    }

    /// Takes in one step. Its action is what was really done, which need not be what `act` gave.
    pub fn observe(&mut self, transition: Transition) -> Result<()> {
        self.observe_batch(&[transition])
    }

    /// [`Agent::observe`] for up to `n_envs` environments, which keep their order from call to call.
    pub fn observe_batch(&mut self, transitions: &[Transition]) -> Result<()> {
        self.check_rows(transitions.len())?;
        // A rollout cannot grow in the middle of its updates.
        while self.core.books.index > 0 {
            self.core.update()?;
        }
        self.keep_records(Instant::now())?;
        let Self { core, ledger, step: latest, offered, actions, .. } = self;
        let layout = &core.policy.layout;
        let step = offered.draft.get_or_insert_with(|| latest.clone());
        step.upcoming_first.copy_from_slice(&latest.upcoming_first);
        if ledger.driver != Driver::Caller {
            step.upcoming_first.fill(true);
        }
        step.begin();
        step.info.fill(None);
        let size = layout.action().size();
        actions.resize(offered.samples.len(), 0.0);
        layout.action().decode(&offered.samples, actions);
        let mut is_out_of_turn = false;
        for (row, transition) in transitions.iter().enumerate() {
            if let Err(error) = transition.write(layout, step, row) {
                core.is_suspect |= !transition.is_finite();
                return Err(invalid!("at step {}: {error}", core.books.clock.steps));
            }
            let range = row * size..(row + 1) * size;
            let log_prob = core.books.log_probs.get_mut(row).and_then(Option::take);
            let Some(ours) = actions.get(range.clone()) else { continue };
            let ((vector, pixels, mask), given) = (offered.obs.row(row), step.obs.row_mut(row));
            if (vector, pixels) != (given.0, given.1) {
                is_out_of_turn |= core.policy.memory_size() > 0 || core.settings.entry.sets_goals;
                continue;
            }
            let own = std::iter::once(transition.obs).chain(transition.obs.agents());
            if own.into_iter().all(|obs| obs.action_mask().is_none()) {
                given.2.copy_from_slice(mask);
                transition.check_mask(layout, step, row)?;
            }
            if ours.iter().zip(transition.action).all(|(a, b)| (a - b).abs() <= 1e-6 * a.abs()) {
                step.action[range.clone()].copy_from_slice(&offered.samples[range]);
                core.books.log_probs.get_mut(row).into_iter().for_each(|kept| *kept = log_prob);
            }
        }
        core.check_cost(step).map_err(|need| invalid!("{need}; give the cost too"))?;
        // The policy's state moves on with every step, also one that it was not asked about.
        let was_asked = offered.samples.len() >= transitions.len() * size && !is_out_of_turn;
        if !was_asked && core.policy.state_size() > 0 {
            if ledger.driver != Driver::Caller {
                core.books.carried.forget();
            }
            offered.samples.resize(step.action.len(), 0.0);
            let log_probs = std::mem::take(&mut core.books.log_probs);
            core.act(&step.obs, &mut offered.samples);
            core.books.log_probs = log_probs;
        }
        offered.samples.clear();
        std::mem::swap(step, latest);
        (ledger.driver, offered.has_observed) = (Driver::Caller, true);
        core.is_suspect &= core.books.due > 0;
        core.record(latest);
        ledger.episodes.count(latest, 0, core.policy.layout.members(), &mut core.log);
        if is_out_of_turn {
            self.warn("a policy with memory or goals acted on another observation than this step's; observe each step before you act on the next".into());
        }
        Ok(())
    }

    /// Takes the gradient steps that the settings make due, and returns their number. With replay
    /// and no step since the last call, it takes `gradient_steps` more on what is stored.
    pub fn update(&mut self) -> Result<u64> {
        let (before, mut is_due) = (self.updates(), self.plan_updates()?);
        while is_due {
            is_due = self.update_for_a_moment()?;
        }
        Ok(self.updates() - before)
    }

    /// The start of [`Agent::update`]. Returns whether any is due.
    #[doc(hidden)]
    pub fn plan_updates(&mut self) -> Result<bool> {
        let is_offline = !std::mem::take(&mut self.offered.has_observed);
        if is_offline {
            self.keep_records(Instant::now())?;
        }
        let (is_warm, books) = (self.core.is_warm(), &mut self.core.books);
        match self.core.trainer.data() {
            Data::Replay(replay) if is_offline && is_warm && books.due == 0 => {
                books.due = replay.gradient_steps;
                books.clock.offline_steps += replay.train_freq * self.core.run.n_envs as u64;
            }
            Data::Replay(replay) if is_offline && !is_warm => {
                let needed = replay.learning_starts;
                self.warn(format!(
                    "update does nothing until there are over learning_starts ({needed}) transitions"
                ));
            }
            _ => {}
        }
        Ok(self.core.books.due > 0)
    }

    /// The rest of it, a piece at a time. Returns whether more is due.
    #[doc(hidden)]
    pub fn update_for_a_moment(&mut self) -> Result<bool> {
        let start = Instant::now();
        while self.core.books.due > 0 && start.elapsed() < super::trial::TICK {
            self.core.update()?;
        }
        self.ledger.train_seconds += start.elapsed().as_secs_f64();
        Ok(self.core.books.due > 0)
    }

    /// Adds logged transitions to replay: all of them, or none if one is refused. They count
    /// towards `learning_starts` and the normalisers, but are no steps.
    pub fn add_transitions(&mut self, transitions: &[Transition]) -> Result<()> {
        let (core, count) = (&mut self.core, transitions.len());
        if !core.store.is_replay() {
            return Err(invalid!(
                "{} learns only from its own latest steps; logged transitions need an algorithm \
                 with replay, such as sac or dqn",
                core.settings.algorithm()
            ));
        } else if core.settings.entry.sets_goals {
            let name = core.settings.algorithm();
            return Err(invalid!(
                "{name} learns from steps under its own goals, which a log lacks; pass whole episodes to observe, in order"
            ));
        } else if count > core.store.capacity() {
            let size = core.store.capacity();
            return Err(invalid!(
                "{count} transitions do not fit in buffer_size ({size}); raise it"
            ));
        }
        let mut step = Step::new(&core.policy.layout, 1, &[]);
        let mut links = Vec::with_capacity(count);
        for (index, transition) in transitions.iter().enumerate() {
            let checked = transition.write(&core.policy.layout, &mut step, 0);
            checked.map_err(|error| invalid!("transition {index}: {error}"))?;
            core.check_cost(&step).map_err(|need| invalid!("{need}; give the costs too"))?;
            links.push(Link::new(index, &step));
        }
        let order = in_episodes(&links);
        for &(index, is_first) in &order {
            step.begin();
            step.first[0] = is_first;
            transitions[index].write(&core.policy.layout, &mut step, 0)?;
            core.count_logged(&step);
        }
        // Where observations repeat, only the order given says which row really came next.
        let (is_shuffled, mut last) = (is_shuffled(&links, &order), None);
        for (given, &(found, _)) in order.iter().enumerate() {
            let transition = &transitions[if is_shuffled { found } else { given }];
            step.begin();
            transition.write(&core.policy.layout, &mut step, 0)?;
            // A row that does not follow the last starts afresh.
            step.first[0] |=
                last.replace(transition.next_obs.values()) != Some(transition.obs.values());
            core.store_logged(&step);
        }
        Ok(())
    }

    fn check_rows(&self, rows: usize) -> Result<()> {
        match self.core.run.n_envs {
            _ if rows == 0 => Err(invalid!("the batch is empty")),
            n if rows > n => {
                Err(invalid!("the batch has {rows} rows; set n_envs, which is {n}, to that"))
            }
            _ => Ok(()),
        }
    }
}
