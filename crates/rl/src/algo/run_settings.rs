//! The settings that every algorithm has.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Curiosity, Encoding, Teams};

/// The run around an algorithm: its length, environments, normalizers, evaluation and logs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Run {
    /// The discount factor.
    #[schemars(range(min = 0, max = 1))]
    pub gamma: f64,
    /// Normalize each observed number by its running mean and standard deviation.
    #[schemars(extend("fixed" = "by the weights"))]
    pub normalize_obs: bool,
    /// Learn from rewards divided by the running standard deviation of the discounted return, with
    /// a large offset removed and outliers clipped.
    #[schemars(extend("fixed" = "by the weights"))]
    pub normalize_reward: bool,
    /// The factor on rewards for learning. Without a `reward_transform`, it turns
    /// `normalize_reward` off.
    #[schemars(range(min = 1e-12, max = 1e12), extend("fixed" = "by the weights"))]
    pub reward_scale: f64,
    /// Reward clipping or squashing for learning, after `reward_scale`. Metrics and evaluations
    /// report the environment's own rewards.
    #[schemars(extend("fixed" = "by the weights"))]
    pub reward_transform: RewardTransform,
    /// How images are read, and whether there is a memory.
    #[serde(flatten)]
    pub encoding: Encoding,
    /// A bonus for what is new.
    #[serde(flatten)]
    pub curiosity: Curiosity,
    /// How several agents are trained.
    #[serde(flatten)]
    pub teams: Teams,
    /// The seed of all randomness in training.
    #[schemars(extend("fixed" = true))]
    pub seed: u64,
    /// The total timesteps of a run that is given no other length, summed over environments. On a
    /// log alone, each update counts as a step.
    #[schemars(range(min = 1))]
    pub steps: u64,
    /// The environment steps over which schedules run. Auto is `steps`, also once that is raised.
    #[schemars(range(min = 1), extend("null" = "auto"))]
    pub schedule_steps: Option<u64>,
    /// Piecewise linear schedules for the algorithm's own settings, such as `{ clip_range = [[0,
    /// 0.2], [1, 0.05]] }`. Each point is a fraction of `schedule_steps` and a value.
    #[serde(default)]
    pub schedules: Map<String, Value>,
    /// When starting from a policy that was trained on a log, the number of steps for which the
    /// actor is frozen while the critics learn. Its updates then grow to their full size over ten
    /// times as many steps, while n-step returns shorten to `n_steps`.
    pub clone_warmup_steps: u64,
    /// The number of parallel environments.
    #[schemars(range(min = 1, max = 65536), extend("fixed" = "while running"))]
    pub n_envs: usize,
    /// Keyword arguments for an environment that is given by name.
    #[schemars(extend("fixed" = "while running"))]
    pub env_kwargs: Map<String, Value>,
    /// Wrappers around a Python environment that is given by name, from the inside out, such as
    /// `FrameStackObservation(stack_size=4)`. They are Gymnasium's, or those of the module in the name `MODULE:ID`.
    #[serde(default)]
    #[schemars(extend("fixed" = "while running"))]
    pub wrappers: Vec<String>,
    /// Give an Atari game that is named by its id the standard wrappers: up to 30 no-ops at the
    /// start, a frame skip of 4, and a stack of 4 grayscale frames of 84 by 84. Auto does so unless
    /// the observation is the RAM.
    #[schemars(extend("null" = "auto", "fixed" = true))]
    pub atari_preprocessing: Option<bool>,
    /// Press FIRE at the start of a preprocessed Atari game and after each lost life, in training and
    /// in evaluation.
    #[schemars(extend("fixed" = "while running"))]
    pub fire_on_reset: bool,
    /// Learn from a lost life in a preprocessed Atari game as from a termination. Scores and
    /// evaluations are still those of whole games.
    #[schemars(extend("fixed" = "while running"))]
    pub terminal_on_life_loss: bool,
    /// Take `info["action_mask"]` of a Python environment as its action mask.
    #[schemars(extend("fixed" = "while running"))]
    pub info_action_mask: bool,
    /// The number of worker processes that step Python environments, or 0 for none. Auto divides an
    /// installed environment's copies between this process and others, if that is faster. On Ray,
    /// workers take any environment, and auto or 0 is one per environment, as far as the cluster
    /// has CPUs.
    #[schemars(range(max = 1024), extend("null" = "auto", "fixed" = "while running"))]
    pub workers: Option<usize>,
    /// The most cores for an update, and for automatic `workers`. Auto is every core. Small networks use one.
    #[schemars(range(min = 1, max = 1024), extend("null" = "auto", "fixed" = "while running"))]
    pub threads: Option<usize>,
    /// Where CNNs and wide networks train. The GPU needs a build with the feature `gpu`.
    #[schemars(extend("fixed" = "while running"))]
    pub device: Device,
    /// The precision of the large matrix products in training. Sums, weights and all predictions
    /// stay f32. Auto is f32.
    #[schemars(extend("fixed" = "while running"))]
    pub precision: Precision,
    /// The environment of evaluations, if it is not that of training. A name gets the `wrappers`, but not the `env_kwargs`.
    #[schemars(extend("fixed" = "while running"))]
    pub eval_env: Option<String>,
    /// The environment steps between evaluations, or 0 for none. Auto is a tenth of the run (1,000
    /// to 50,000) if there is an `eval_env`, a stopping rule, or a run directory and a spare
    /// environment, and otherwise none.
    #[schemars(extend("null" = "auto"))]
    pub eval_every: Option<u64>,
    /// The number of episodes in an evaluation. A game has 100 unless this is set.
    #[schemars(range(min = 1, max = 1_000_000))]
    pub eval_episodes: usize,
    /// The number of steps at which an evaluation episode is truncated. With the default, a run's
    /// own evaluations of a task without a time limit are truncated sooner, to take no more steps
    /// than training.
    #[schemars(range(min = 1))]
    pub eval_max_steps: u64,
    /// The probability of a uniformly random action in evaluation.
    #[schemars(range(min = 0, max = 1))]
    pub eval_epsilon: f64,
    /// Stop once an evaluation's mean return reaches this.
    pub stop_at_return: Option<f64>,
    /// Stop after this many evaluations in a row without a new best.
    #[schemars(range(min = 1))]
    pub stop_patience: Option<u64>,
    /// Stop after this many seconds of one command or call.
    #[schemars(extend("exclusiveMinimum" = 0))]
    pub max_seconds: Option<f64>,
    /// The environment steps between checkpoints in a run directory, or 0 for only the last. Slow
    /// runs also get one each minute.
    pub checkpoint_every: u64,
    /// The environment steps between the policies that a run directory keeps as `policy-STEPS.safetensors`, or 0 for none.
    #[serde(default)]
    pub keep_policy_every: u64,
    /// The environment steps that each row of metrics averages over.
    #[schemars(range(min = 1))]
    pub log_every: u64,
    /// The keys of the environment's `info` to log, each as its mean over the steps that give it.
    #[schemars(extend("fixed" = "while running"))]
    pub log_info: Vec<String>,
}

impl Default for Run {
    fn default() -> Self {
        Self {
            gamma: 0.99,
            normalize_obs: true,
            normalize_reward: true,
            reward_scale: 1.0,
            reward_transform: RewardTransform::None,
            encoding: Encoding::default(),
            curiosity: Curiosity::default(),
            teams: Teams::default(),
            atari_preprocessing: None,
            fire_on_reset: true,
            terminal_on_life_loss: false,
            info_action_mask: true,
            seed: 0,
            steps: 100_000,
            schedule_steps: None,
            schedules: Map::new(),
            clone_warmup_steps: 10_000,
            n_envs: 1,
            env_kwargs: Map::new(),
            wrappers: Vec::new(),
            workers: None,
            threads: None,
            device: Device::Cpu,
            precision: Precision::Auto,
            eval_env: None,
            eval_every: None,
            eval_episodes: 10,
            eval_max_steps: Self::EVAL_MAX_STEPS,
            eval_epsilon: 0.0,
            stop_at_return: None,
            stop_patience: None,
            max_seconds: None,
            checkpoint_every: 100_000,
            keep_policy_every: 0,
            log_every: 1000,
            log_info: Vec::new(),
        }
    }
}

/// Where large networks train.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Device {
    /// The processor's cores.
    Cpu,
    /// The most capable adapter for Vulkan, Metal or DirectX 12.
    Gpu,
}

/// The format of the operands of large matrix products.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Precision {
    /// The fastest that has been shown to learn as well, which is f32.
    Auto,
    /// 24 significant bits.
    F32,
    /// 8 significant bits. It needs a processor with AVX-512 BF16.
    Bf16,
}

/// A function that keeps rewards within bounds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum RewardTransform {
    /// r
    None,
    /// -1, 0 or 1.
    Sign,
    /// r, kept between -1 and 1.
    Clip,
    /// tanh r
    Tanh,
    /// 5 tanh(r / 5) for gains, and 1.5 tanh(r / 5) for losses (Espeholt et al., 2018).
    AsymmetricTanh,
}

impl Run {
    /// The default of `eval_max_steps`.
    pub(crate) const EVAL_MAX_STEPS: u64 = 100_000;

    pub(crate) fn keys() -> Vec<String> {
        match serde_json::to_value(Self::default()) {
            Ok(Value::Object(defaults)) => defaults.into_iter().map(|(key, _)| key).collect(),
            _ => Vec::new(),
        }
    }

    /// Whether the Atari game of this `id` gets the usual wrappers.
    #[doc(hidden)]
    pub fn preprocesses(&self, id: &str) -> bool {
        let is_ram = id.to_ascii_lowercase().contains("-ram")
            || self.env_kwargs.get("obs_type").is_some_and(|kind| kind == "ram");
        self.atari_preprocessing.unwrap_or(!is_ram)
    }

    /// The `workers` that were asked for.
    #[doc(hidden)]
    pub fn worker_count(&self) -> usize {
        self.workers.unwrap_or(0)
    }

    /// `threads`, or the number of cores.
    #[doc(hidden)]
    pub fn thread_count(&self) -> usize {
        self.threads.unwrap_or_else(|| std::thread::available_parallelism().map_or(1, usize::from))
    }

    /// The environment's reward, as it is learned from.
    #[inline]
    pub(crate) fn transformed(&self, reward: f64) -> f64 {
        let r = reward * self.reward_scale;
        match self.reward_transform {
            RewardTransform::None => r,
            RewardTransform::Sign => f64::from(r > 0.0) - f64::from(r < 0.0),
            RewardTransform::Clip => r.clamp(-1.0, 1.0),
            RewardTransform::Tanh => r.tanh(),
            RewardTransform::AsymmetricTanh => (r / 5.0).tanh() * if r < 0.0 { 1.5 } else { 5.0 },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rewards_are_scaled_and_then_transformed() {
        for (reward_transform, expected) in [
            (RewardTransform::None, [-5.0, 0.0, 0.5, 5.0]),
            (RewardTransform::Sign, [-1.0, 0.0, 1.0, 1.0]),
            (RewardTransform::Clip, [-1.0, 0.0, 0.5, 1.0]),
            (RewardTransform::Tanh, [-1.0, 0.0, 0.462, 1.0]),
            (RewardTransform::AsymmetricTanh, [-1.142, 0.0, 0.498, 3.808]),
        ] {
            let run = Run { reward_scale: 0.5, reward_transform, ..Run::default() };
            let seen = [-10.0, 0.0, 1.0, 10.0].map(|r| (run.transformed(r) * 1e3).round() / 1e3);
            assert_eq!(seen, expected);
        }
    }
}
