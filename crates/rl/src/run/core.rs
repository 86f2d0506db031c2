//! The state of training and its updates, apart from environments, files and clocks.

use kestrel_env::{Layout, Origin, Rng};
use kestrel_nn::Tape;
use serde::{Deserialize, Serialize};

use super::actors::Lagging;
use super::carried::Carried;
use super::{memory, placement};
use crate::algo::{Actors, Clock, Data, Icm, Log, Run, Trainer, Update};
use crate::data::{Drawing, Experience, Extras, Scratch, Store};
use crate::model::{EncoderNetwork, Interface};
use crate::policy::About;
use crate::settings::Settings;
use crate::state::{State, Visitor};
use crate::{Error, Parameter, Policy, Result, error::invalid};

/// One update in this many logs the diagnostics that take time. It is prime, so that it falls on
/// every minibatch of an epoch in turn.
const DETAIL_EVERY: u64 = 13;
/// Settings that leave the weights as they are, and so stay out of a policy's file.
const NOT_LEARNING: &[&str] = &[
    "steps",
    "threads",
    "device",
    "workers",
    "eval_every",
    "max_seconds",
    "checkpoint_every",
    "log_every",
    "log_info",
];

#[derive(Serialize, Deserialize)]
pub(super) struct Books {
    pub(super) clock: Clock,
    pub(super) vector_steps: u64,
    /// Transitions that came from a log, and count as no steps.
    pub(super) logged: u64,
    /// Updates that are owed.
    pub(super) due: u64,
    /// Updates that the rollout has had.
    pub(super) index: usize,
    /// Whether the weights came from elsewhere, and so act better than chance during warm-up.
    pub(super) is_pretrained: bool,
    pub(super) carried: Carried,
    /// ln mu of the latest action in each row, where stale weights chose it.
    pub(super) log_probs: Vec<Option<f32>>,
    pub(super) acting: Rng,
    learning: Rng,
}

pub(super) struct Core {
    pub(super) settings: Settings,
    pub(super) run: Run,
    pub(super) policy: Policy,
    pub(super) trainer: Box<dyn Trainer>,
    pub(super) store: Store,
    pub(super) log: Log,
    pub(super) books: Books,
    /// Whether an update or an environment has given bad numbers, so that those before may have been bad too,
    /// and the last checkpoint is worth more than a new one.
    pub(super) is_suspect: bool,
    /// Whether actors have yet to be sent the weights as they stand.
    pub(super) has_new_weights: bool,
    /// What acts in place of `policy`, if there is a `policy_lag`.
    pub(super) lagging: Option<Lagging>,
    /// Whether an update in this process has shown what use the GPU is.
    pub(super) has_tried_gpu: bool,
    scratch: Scratch,
    curiosity: Option<Icm>,
    /// The vectors of a step's `obs` and `next_obs`, as the store takes them.
    pub(super) seen: [Vec<f32>; 2],
    /// What the vectors in replay are counted from.
    pub(super) origin: Origin,
    pub(super) extras: Extras,
}

impl Core {
    pub(super) fn new(settings: Settings, layout: Layout, env: Option<String>) -> Result<Self> {
        let (run, (mut trainer, shape)) = (settings.run()?, settings.trainer(&layout)?);
        memory::check(&settings, &run, trainer.data(), &layout, &shape)?;
        let gpu = placement::open(&run)?;
        let is_orthogonal = matches!(trainer.data(), Data::Rollout { .. });
        let encoder = EncoderNetwork::new(
            &shape,
            &layout,
            is_orthogonal,
            &mut Rng::stream(run.seed, "encoder"),
        );
        let interface = Interface::new(&encoder, &layout);
        let model = trainer.build(&interface, &mut Rng::stream(run.seed, "weights"));
        let name = settings.algorithm();
        if !interface.is_encoder_trained() {
            return Err(invalid!(
                "{name} does not train Interface::encoder; set cnn and recurrent to none"
            ));
        } else if model.architecture().weights(&interface).is_none() {
            let space = &layout.spaces().action;
            return Err(invalid!(
                "{name}'s model cannot act in {space}; narrow its Algorithm::ACTIONS"
            ));
        }
        let curiosity = run.curiosity.curiosity.then(|| {
            let mut tape = Tape::with_threads(run.thread_count());
            tape.place_on(gpu.as_ref(), 1);
            Icm::new(&run.curiosity, &shape, &layout, tape, &mut Rng::stream(run.seed, "curiosity"))
        });
        let store = match trainer.data() {
            Data::Replay(replay) => {
                let notes = if settings.entry.sets_goals { model.state_size() } else { 0 };
                Store::replay(&layout, &shape, replay.buffer_size, replay.prioritized)
                    .with_notes(notes)
            }
            Data::Rollout { n_steps, .. } => {
                let notes = if trainer.actors().is_some() { 1 } else { 2 * model.state_size() };
                Store::rollout(&layout, &shape, (n_steps + 1) * run.n_envs).with_notes(notes)
            }
        };
        let store = store.with_costs(settings.needs_cost());
        let about = About {
            algo: settings.algorithm().to_owned(),
            env,
            steps: 0,
            spaces: layout.spaces().clone(),
            encoder: shape,
            architecture: model.architecture(),
            normalize_obs: run.normalize_obs,
            normalize_reward: run.normalize_reward,
            normalize_cost: settings
                .get("normalize_cost")
                .is_some_and(|on| on.as_bool().unwrap_or(run.normalize_reward)),
            reward_scale: run.reward_scale,
            epsilon: 0.0,
            manner: Default::default(),
            masked: false,
            eval_return: None,
            settings: Default::default(),
        };
        let books = Books {
            clock: Clock::default(),
            vector_steps: 0,
            logged: 0,
            due: 0,
            index: 0,
            is_pretrained: false,
            carried: Carried::default(),
            log_probs: Vec::new(),
            acting: Rng::stream(run.seed, "acting"),
            learning: Rng::stream(run.seed, "learning"),
        };
        let mut policy = Policy::new(about, layout, encoder, model);
        (policy.tape, policy.gpu) = (Tape::with_threads(run.thread_count()), gpu);
        let mut core = Self {
            curiosity,
            policy,
            has_tried_gpu: false,
            log: Log::default(),
            is_suspect: false,
            scratch: Scratch::default(),
            seen: Default::default(),
            origin: Origin::default(),
            extras: Extras::default(),
            has_new_weights: false,
            lagging: None,
            settings,
            run,
            trainer,
            store,
            books,
        };
        core.policy.seed(core.run.seed);
        let lag = core.trainer.actors().and_then(|actors| actors.policy_lag);
        core.lagging = lag.map(|lag| Lagging::new(&mut core.policy, lag));
        core.follow_origin();
        core.follow_settings();
        Ok(core)
    }

    /// Takes new settings, whose fixed ones the caller has found unchanged.
    pub(super) fn configure(&mut self, settings: Settings) -> Result<()> {
        let (run, (trainer, shape)) = (settings.run()?, settings.trainer(&self.policy.layout)?);
        memory::check(&settings, &run, trainer.data(), &self.policy.layout, &shape)?;
        self.curiosity.iter_mut().for_each(|icm| icm.settings = run.curiosity.clone());
        settings.configure(&mut *self.trainer)?;
        (self.settings, self.run) = (settings, run);
        self.follow_settings();
        Ok(())
    }

    /// Refuses to cut a rollout into other minibatches once its updates are counted out.
    pub(super) fn check_rollout_shape(&self, new: &Settings) -> Result<()> {
        let is_changed = |key: &&str| new.get(key) != self.settings.get(key);
        match ["batch_size", "n_epochs"].into_iter().find(is_changed) {
            Some(key) if self.books.due > 0 && !self.store.is_replay() => Err(invalid!(
                "{key} cannot change while a rollout's updates are under way; let them finish first"
            )),
            _ => Ok(()),
        }
    }

    pub(super) fn follow_settings(&mut self) {
        let mut stored = self.settings.values.clone();
        let given = self.run.schedule_steps;
        self.books.clock.plan(given.unwrap_or(self.run.steps), given.is_some());
        stored["schedule_steps"] = self.books.clock.schedule_steps.into();
        stored.retain(|key, _| !NOT_LEARNING.contains(&key.as_str()));
        self.policy.about.settings = stored;
        self.follow_clock();
    }

    #[inline]
    pub(super) fn follow_clock(&mut self) {
        let Books { clock, logged, is_pretrained, .. } = self.books;
        let is_warming_up = matches!(
            self.trainer.data(),
            Data::Replay(replay) if clock.steps + logged < replay.learning_starts && !is_pretrained
        );
        let epsilon = self.trainer.epsilon(&clock).unwrap_or(0.0);
        self.policy.about.epsilon = if is_warming_up { 1.0 } else { epsilon };
        self.policy.about.manner = self.trainer.manner(&clock);
        self.policy.about.steps = clock.steps;
    }

    #[inline]
    pub(super) fn steps(&self) -> u64 {
        self.books.clock.steps
    }

    /// The length of an unroll, and the actors, if they run beside the learner.
    #[inline]
    pub(super) fn free_actors(&self) -> Option<(usize, &Actors)> {
        let actors = self.trainer.actors().filter(|actors| actors.policy_lag.is_none())?;
        let Data::Rollout { n_steps, .. } = self.trainer.data() else { return None };
        Some((n_steps, actors))
    }

    /// Takes one of the updates that are due.
    pub(super) fn update(&mut self) -> Result<()> {
        self.policy.place(Some(1));
        let result = self.train();
        self.policy.place(None);
        self.warn_if_gpu_is_idle();
        self.check_gpu().and(result)
    }

    fn train(&mut self) -> Result<()> {
        let Self { books, log, policy, .. } = self;
        log.detailed = books.clock.updates.is_multiple_of(DETAIL_EVERY);
        if let Some(epsilon) = self.trainer.epsilon(&books.clock).filter(|_| log.detailed) {
            log.add("train/epsilon", epsilon);
        }
        // A rollout is learned at the rates of its first step, so that the last one counts too.
        let rollout = if self.store.is_replay() { 0 } else { self.store.len() as u64 };
        books.clock.keep_learning(self.run.steps, rollout, self.run.n_envs as u64);
        let clock = Clock { steps: books.clock.steps.saturating_sub(rollout), ..books.clock };
        let (rewards, costs) = (policy.reward_scaling(), policy.cost_scaling());
        let plain = Drawing { rewards, costs, ..Drawing::plain(self.run.gamma as f32) };
        let drawing = match self.trainer.data() {
            Data::Replay(replay) => replay.drawing(plain, &clock),
            Data::Rollout { batch_size, sequence_length, .. } => {
                Drawing { batch_size, sequence_length, index: books.index, ..plain }
            }
        };
        let (encoder, scratch) = (&policy.encoder, &mut self.scratch);
        let bonus = self.curiosity.as_mut().map(|icm| icm as _);
        let mut experience = Experience {
            store: &mut self.store,
            encoder,
            network: &encoder.network,
            bonus,
            scratch,
            drawing,
        };
        if let Data::Rollout { batch_size, .. } = self.trainer.data() {
            experience.judge_rollout(books.index == 0, batch_size, &mut books.learning);
        }
        let (tape, rng, index) = (&mut policy.tape, &mut books.learning, books.index);
        let result = self.trainer.update(Update { experience, tape, rng, log, clock, index });
        let result = self.curiosity.as_mut().map_or(Ok(()), |icm| icm.report(log)).and(result);
        self.is_suspect = result.is_err();
        result.map_err(|cause| Error::Diverged {
            step: books.clock.steps,
            cause: cause.to_string(),
        })?;
        if std::mem::take(&mut self.scratch.awaits_priorities) {
            let name = self.settings.algorithm();
            return Err(invalid!("{name} gives replay no priorities; set prioritized to false"));
        }
        if std::mem::take(&mut self.scratch.stops_early) {
            self.drop_rollout();
            return Ok(());
        }
        let weights = &self.scratch.weights;
        if log.detailed && !weights.is_empty() {
            log.add("train/replay_weight", weights.iter().sum::<f32>() / weights.len() as f32);
        }
        books.clock.updates += 1;
        books.due -= 1;
        self.has_new_weights = true;
        self.lagging.iter_mut().for_each(|lagging| lagging.follow(policy));
        if !self.store.is_replay() {
            books.index += 1;
            if books.due == 0 {
                self.drop_rollout();
            }
        }
        self.follow_clock();
        Ok(())
    }

    /// Whether what was read from a file can be learned from.
    pub(super) fn is_sound(&self) -> bool {
        let (Books { clock, logged, due, index, .. }, stored) = (&self.books, self.store.len());
        let counts = [clock.steps, clock.offline_steps, clock.updates, *logged, *due];
        self.store.is_sound()
            && self.store.has_actions_of(self.policy.layout.action())
            && counts.iter().all(|&count| count < 1 << 53)
            && self.scratch.order.fits(stored)
            && (*due == 0 || stored > 0)
            && (*index == 0
                || (*due > 0 && !self.store.is_replay() && self.trainer.has_begun(stored)))
    }

    fn drop_rollout(&mut self) {
        (self.books.due, self.books.index) = (0, 0);
        self.store.clear();
        self.scratch.order.clear();
    }

    /// Sets weights from outside. A rollout that other weights collected is dropped.
    pub(super) fn set_parameters(&mut self, parameters: &[Parameter]) -> Result<()> {
        self.policy.set_parameters(parameters)?;
        self.follow_origin();
        self.trainer.weights_replaced();
        self.has_new_weights = true;
        self.lagging.iter_mut().for_each(|lagging| lagging.catch_up(&mut self.policy));
        if !self.store.is_replay() {
            self.drop_rollout();
        }
        Ok(())
    }
}

impl State for Core {
    fn visit(&mut self, visitor: &mut Visitor) {
        self.policy.visit(visitor);
        visitor.value("predict_rng", &mut self.policy.rng);
        let Policy { encoder, rewards, costs, .. } = &mut self.policy;
        encoder.normalizer.iter().for_each(|own| self.origin.clone_from(&own.origin));
        rewards.iter_mut().for_each(|own| visitor.value("running_rewards", &mut own.running));
        costs.iter_mut().for_each(|own| visitor.value("running_costs", &mut own.running));
        visitor.value("books", &mut self.books);
        visitor.value("log", &mut self.log);
        visitor.part("learner", &mut *self.trainer);
        self.lagging.iter_mut().for_each(|lagging| visitor.part("lagging", lagging));
        self.curiosity.iter_mut().for_each(|icm| visitor.part("curiosity", icm));
        visitor.part("store", &mut self.store);
        if !self.store.is_replay() {
            visitor.part("minibatches", &mut self.scratch.order);
        }
    }
}
