//! What `auto` chooses. It sees the spaces, the budget of steps and what is [`Given`], and nothing else.

use kestrel_env::{Image, Layout};
use serde_json::{Value, json};

use crate::algo::{Actions, RewardTransform, Run};
use crate::model::{Encoders, Recurrent};

/// What stands in an algorithm's place for it.
pub const AUTO: &str = "auto";

/// The length that an episode without a time limit is taken to have.
const USUAL_EPISODE: u64 = 500;

/// The same with goals. Such tasks often charge for every step, and over a long horizon a crash is the cheaper way out.
const GOAL_EPISODE: u64 = 100;

/// The observed numbers from which embeddings of the dynamics are worth twice the time for each update.
const SOME_NUMBERS: usize = 16;

/// The observed numbers from which a task gets wider critics.
const MANY_NUMBERS: usize = 64;

/// The most discrete values in an observation whose states are few enough to be a table.
const TABLE_INDICES: usize = 8;

/// The pixels of each side from which an image of bytes is taken for a camera's.
const CAMERA_SIDE: usize = 64;

/// The agents above which a critic takes only its own observation, so that cost stays in proportion to them.
const MANY_AGENTS: usize = 16;

/// The updates that continuous control needs, of which a shorter run gets more from each step.
const CONTINUOUS_UPDATES: u64 = 300_000;

#[derive(Clone, Copy, Debug)]
enum Kind {
    /// Agents that act at once, and whose critic can take the state of them all.
    SmallTeam,
    /// More agents than that, or with images.
    LargeTeam,
    Game,
    Continuous,
    Discrete,
    /// A discrete action, and an observation of a few discrete values.
    Tabular,
    /// Continuous actions, of which some have no bounds.
    Unbounded,
    /// Mixed, or several discrete actions.
    Other,
    /// A log that has rewards.
    Log,
    Demonstrations,
}

/// What comes with a task's spaces.
#[derive(Clone, Copy, Default)]
pub(crate) struct Given {
    pub(crate) time_limit: Option<u64>,
    /// Whether the environment can say what other goals would have paid.
    pub(crate) has_goal_rule: bool,
    /// If there is a log, whether that has rewards.
    pub(crate) log_has_rewards: Option<bool>,
}

/// All that it knows of a task.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Task {
    kind: Kind,
    episode: u64,
    has_images: bool,
    /// Whether there are images, and all are a camera's, in which a shift changes little of the meaning.
    has_cameras: bool,
    has_goal_rule: bool,
    /// Whether goals can be relabeled.
    has_goals: bool,
    /// Whether the networks take the observed numbers as they are, with no goal among them.
    is_plain_vector: bool,
    observed: usize,
    actions: usize,
}

impl Task {
    pub(crate) fn new(layout: &Layout, given: Given, run: &Run) -> Self {
        let has_images = layout.images(run.encoding.reads_float_images()).next().is_some();
        let (observed, actions) = (layout.shape().vector, layout.action().quantities());
        let is_table = observed <= TABLE_INDICES
            && layout.continuous_columns(false).next().is_none()
            && !has_images
            && !given.has_goal_rule;
        let kind = match layout.action() {
            _ if layout.spaces().is_game() => Kind::Game,
            _ if given.log_has_rewards == Some(true) => Kind::Log,
            _ if given.log_has_rewards == Some(false) => Kind::Demonstrations,
            _ if layout.spaces().is_team() && (layout.agents() > MANY_AGENTS || has_images) => {
                Kind::LargeTeam
            }
            _ if layout.spaces().is_team() => Kind::SmallTeam,
            action if Actions::Continuous.fit(action) => Kind::Continuous,
            action if Actions::Discrete.fit(action) && is_table => Kind::Tabular,
            action if Actions::Discrete.fit(action) => Kind::Discrete,
            action if actions == action.size() => Kind::Unbounded,
            _ => Kind::Other,
        };
        let has_goals = given.has_goal_rule
            && run.encoding.recurrent == Recurrent::None
            && !run.curiosity.curiosity
            && run.reward_transform == RewardTransform::None;
        let episode = given.time_limit.unwrap_or(if given.has_goal_rule {
            GOAL_EPISODE
        } else {
            USUAL_EPISODE
        });
        let is_camera = |image: &Image| {
            let long_sides = image.shape.iter().filter(|&&side| side >= CAMERA_SIDE).count();
            image.is_bytes && image.bounds == [0.0, 255.0] && long_sides >= 2
        };
        let has_cameras = has_images
            && layout.images(run.encoding.reads_float_images()).all(is_camera)
            && run.encoding.encoders == Encoders::default();
        let is_plain_vector = !has_images
            && !given.has_goal_rule
            && run.encoding.recurrent == Recurrent::None
            && run.encoding.encoders == Encoders::default();
        Self {
            kind,
            episode,
            has_images,
            has_cameras,
            has_goal_rule: given.has_goal_rule,
            has_goals,
            is_plain_vector,
            observed,
            actions,
        }
    }

    pub(super) fn algorithm(self) -> &'static str {
        match self.kind {
            Kind::SmallTeam => "mappo",
            Kind::Continuous => "xqc",
            Kind::Discrete => "rainbow",
            // Here n-step returns are biased toward old exploration, and atoms blur small differences of value.
            Kind::Tabular => "double-dqn",
            Kind::Unbounded | Kind::Other | Kind::LargeTeam | Kind::Game => "ppo",
            Kind::Log => "iql",
            Kind::Demonstrations => "bc",
        }
    }

    /// What would let it choose better.
    pub(super) fn advice(self) -> Option<&'static str> {
        matches!(self.kind, Kind::Unbounded).then_some(
            ", because the actions are unbounded; give them finite bounds, and no ClipAction \
             wrapper, to learn in far fewer steps",
        )
    }

    /// The discount whose horizon is one of so many `parts` of an episode, from `lowest` to 0.99.
    fn gamma(self, parts: f64, lowest: f64) -> (&'static str, Value) {
        let gamma = (1.0 - parts / self.episode as f64).clamp(lowest, 0.99);
        ("gamma", json!((gamma * 1e3).round() / 1e3))
    }

    /// A short horizon suits the search for the quickest way to a goal. Elsewhere it changes the task: it spends a
    /// budget too early, and never buys what pays off late in the episode.
    fn goal_gamma(self, parts: f64, lowest: f64) -> Option<(&'static str, Value)> {
        self.has_goal_rule.then(|| self.gamma(parts, lowest))
    }

    /// A team's horizon is a third longer than an episode. Beyond that, the values that stand in for the rest of
    /// truncated episodes are too poorly known, and it learns far worse.
    fn team_gamma(self) -> (&'static str, Value) {
        self.gamma(0.75, 0.9)
    }

    /// The steps after a relabeled one were taken for another goal, so a longer return undervalues it.
    fn n_steps(self, usual: usize) -> (&'static str, Value) {
        ("n_steps", json!(if self.has_goals { 1 } else { usual }))
    }

    pub(super) fn without_goals(self) -> Self {
        Self { has_goals: false, ..self }
    }

    /// With many inputs, narrow critics stop improving early, and a fast or noisy actor outruns them.
    /// Those rates are low already, so in a short run they fall only as far as a full one's would have.
    fn large_recipe(self, budget: u64) -> [(&'static str, Value); 6] {
        let percent_left = 100 - 90 * budget.min(CONTINUOUS_UPDATES) / CONTINUOUS_UPDATES;
        [
            ("critic_arch", json!([256, 256])),
            ("learning_rate", json!(1e-3)),
            ("actor_learning_rate", json!(3e-4)),
            ("lr_final_fraction", json!(percent_left as f64 / 100.0)),
            ("ent_coef_init", json!(2e-3)),
            ("target_entropy", json!(-(self.actions as f64))),
        ]
    }

    /// The discount, the warm-up, the decaying rate and the share of updates of a Q-learner.
    fn q_learning(self, budget: u64, run: &Run) -> Vec<(&'static str, Value)> {
        let warm_up = ("learning_starts", json!((budget / 10).min(1000)));
        let steps = (budget / 100_000).clamp(if self.has_images { 4 } else { 2 }, 8);
        let rate = [("learning_rate", json!(1e-3)), ("lr_schedule", json!("linear"))];
        let updates = updates_for(1, steps as usize, run);
        self.goal_gamma(2.0, 0.9).into_iter().chain([warm_up]).chain(rate).chain(updates).collect()
    }

    /// In Python the budget is known only once the agent has been built. So what follows from it must be
    /// free to change during a run.
    pub(super) fn choices(self, run: &Run) -> Vec<(&'static str, Value)> {
        let budget = run.schedule_steps.unwrap_or(run.steps);
        let hindsight = self.has_goals.then(|| ("her", json!(true)));
        match self.kind {
            Kind::Continuous => {
                let is_large = self.observed >= MANY_NUMBERS && !self.has_images;
                let most = if is_large { 5000 } else { 10_000 };
                let warm_up = self.episode.saturating_mul(10).clamp(1000, most).min(budget / 10);
                let mut own = Vec::from_iter(self.goal_gamma(5.0, 0.95));
                // Layer norm learns as much from each step as batch norm, in little more than half the time.
                own.extend([("norm", json!("layer")), ("learning_starts", json!(warm_up))]);
                let has_sale = self.is_plain_vector && self.observed >= SOME_NUMBERS && !is_large;
                own.extend(has_sale.then(|| ("sale_dim", json!(64))));
                let are_updates_cheap = !is_large && !has_sale && !self.has_goals;
                own.extend(match self.has_images {
                    true => updates_for(1, 4, run),
                    false if are_updates_cheap && 2 * budget <= CONTINUOUS_UPDATES => {
                        updates_for(2, 1, run)
                    }
                    false => updates_for(1, 1, run),
                });
                own.extend(is_large.then(|| self.large_recipe(budget)).into_iter().flatten());
                own.push(self.n_steps(if is_large { 3 } else { 1 }));
                own.extend(self.has_cameras.then(|| ("augment", json!(true))));
                own.extend(hindsight);
                own.extend(self.has_goals.then(|| ("unmet_goal_fraction", json!(0.5))));
                own
            }
            Kind::Discrete => {
                let own = [self.n_steps(3)].into_iter().chain(hindsight).collect();
                [discrete_recipe(), own, self.q_learning(budget, run)].concat()
            }
            Kind::Tabular => self.q_learning(budget, run),
            Kind::SmallTeam => vec![self.team_gamma()],
            Kind::LargeTeam => vec![
                self.team_gamma(),
                rollout_of(1024, run),
                ("batch_size", json!(512)),
                ("n_epochs", json!(5)),
                ("gae_lambda", json!(0.7)),
                ("learning_rate", json!(2e-3)),
                ("lr_schedule", json!("linear")),
                ("ent_coef", json!(0.01)),
            ],
            Kind::Game => vec![
                rollout_of(2048, run),
                ("net_arch", json!([256, 256])),
                ("activation", json!("relu")),
                ("batch_size", json!(256)),
                ("n_epochs", json!(4)),
                ("learning_rate", json!(1e-3)),
                ("lr_schedule", json!("linear")),
                // With less, self-play keeps to a few lines of play, and loses to others.
                ("ent_coef", json!(0.2)),
            ],
            Kind::Unbounded | Kind::Other | Kind::Log | Kind::Demonstrations => Vec::new(),
        }
    }
}

/// A mixture of this library's own: Rainbow with PQN's layer norm, and without noisy layers.
fn discrete_recipe() -> Vec<(&'static str, Value)> {
    vec![
        ("noisy", json!(false)),
        ("norm", json!("layer")),
        ("batch_size", json!(64)),
        ("exploration_final_eps", json!(0.03)),
    ]
}

/// So many `updates` for so many `steps`, however many environments share them.
fn updates_for(updates: usize, steps: usize, run: &Run) -> [(&'static str, Value); 2] {
    let updates = updates.saturating_mul(run.n_envs);
    let [train_freq, gradient_steps] =
        [(steps, updates), (updates, steps)].map(|(a, b)| json!(((a + b / 2) / b).max(1)));
    [("train_freq", train_freq), ("gradient_steps", gradient_steps)]
}

/// A rollout of so many `steps`, however many environments share them.
fn rollout_of(steps: usize, run: &Run) -> (&'static str, Value) {
    ("n_steps", json!(steps.div_ceil(run.n_envs)))
}
