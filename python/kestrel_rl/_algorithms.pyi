# Written by scripts/generate.py from the Rust configs.
from collections.abc import Mapping, Sequence
from typing import Any, Literal

from ._agent import Agent
from ._arguments import Path
from ._sources import Environment
from ._spaces import Spaces

__all__ = ["DQN", "PPO", "SAC"]

class DQN(Agent):
    """Deep Q-network: learns action values from replayed steps.

    Action spaces: Discrete.

    Args:
        env: A name, a Gymnasium Env or VectorEnv, a function that makes one, or Spaces.
        preset: Settings that lie over the defaults: a preset's name, None, or with "auto" the
            one tuned for the environment's name, if there is one.
        config: A TOML file of settings, which wins over the preset.
        out: A run directory to keep. Without one, nothing is written.
        target_update_interval: The environment steps between moves of the target network. Takes
            a whole number from 1; default 250.
        tau: How far each move takes the target network. 1 is a copy. Takes a number above 0, up
            to 1; default 1.0.
        huber_delta: The TD error beyond which the loss is linear. With none it is half the
            square throughout. Takes a number above 0, or none; default "none".
        buffer_size: The transitions that are kept. Takes a whole number from 1 to 2000000000;
            default 1000000.
        batch_size: The transitions of one update. Takes a whole number from 1; default 128.
        learning_starts: The transitions that are gathered, with uniformly random actions,
            before any update. Takes a whole number from 0; default 1000.
        train_freq: The steps of all environments together between rounds of updates. Takes a
            whole number from 1; default 2.
        gradient_steps: The updates of a round. Takes a whole number from 1 to 1000000000;
            default 1.
        net_arch: The widths of the hidden layers of each network. Takes a list of up to 256,
            each a whole number from 1; default [64, 64].
        activation: What follows each hidden layer. Takes relu or tanh; default "relu".
        learning_rate: The optimiser's step size. Takes a number from 0 to 1; default 0.0005.
        lr_schedule: Whether learning rates stay as they are, or fall linearly to 0 at
            `schedule_steps`. Takes constant or linear; default "constant".
        max_grad_norm: The length to which a longer gradient is scaled down. Takes a number
            above 0, or none; default 10.0.
        optimizer: Adam, or RMSProp with decay 0.99. Takes adam or rmsprop; default "adam".
        optimizer_eps: What the optimiser adds to the root of the squared gradient's average.
            Takes a number from 1e-12 to 1; default 1e-8.
        exploration_fraction: The part of `schedule_steps` over which epsilon falls. Takes a
            number from 0 to 1; default 0.2.
        exploration_initial_eps: The share of random actions at first. Takes a number from 0 to
            1; default 1.0.
        exploration_final_eps: The share of random actions at last. Takes a number from 0 to 1;
            default 0.1.
        exploration_mid_eps: A third point on the way: epsilon at `exploration_mid_steps`. Takes
            a number from 0 to 1, or none; default "none".
        exploration_mid_steps: The environment step of that third point. If the fall ends before
            it, the point lies halfway. Takes a whole number from 0; default 1000.
        gamma: The discount of each later step's reward. Takes a number from 0 to 1; default
            0.99.
        normalize_obs: Shift and scale each observed quantity by its running mean and deviation.
            Takes true or false; default true.
        normalize_reward: Learn from rewards divided by the running deviation of the discounted
            return. Takes true or false; default true.
        seed: The seed of every random stream in training. Takes a whole number from 0; default
            0.
        steps: The length of a run that is given none, in environment steps summed over
            environments. Takes a whole number from 1; default 100000.
        schedule_steps: The environment steps over which schedules run. Auto is the length of
            the first run. Takes a whole number from 1, or auto; default "auto".
        n_envs: The environments that are stepped together. Takes a whole number from 1 to
            65536; default 1.
        env_kwargs: Keyword arguments for an environment that is given by name. Takes a table of
            names and values; default {}.
        workers: The processes that share out Python environments. With 0 they run in this one.
            Takes a whole number from 0 to 1024; default 0.
        threads: The most threads for an update. Auto is every core. Small networks use one.
            Takes a whole number from 1 to 1024, or auto; default "auto".
        eval_every: The environment steps between evaluations, or 0 for none. Auto is a tenth of
            the run (1,000 to 50,000) if there is a rule for stopping, or a run directory and an
            environment to spare, and otherwise none. Takes a whole number from 0, or auto;
            default "auto".
        eval_episodes: The episodes of an evaluation. Takes a whole number from 1 to 1000000;
            default 10.
        eval_max_steps: The steps at which an evaluation cuts an episode short. Takes a whole
            number from 1; default 100000.
        stop_at_return: Stop once an evaluation's mean return reaches this. Takes a number, or
            none; default "none".
        stop_patience: Stop after this many evaluations in a row without a new best. Takes a
            whole number from 1, or none; default "none".
        max_seconds: Stop after this many seconds of one command or call. Takes a number above
            0, or none; default "none".
        checkpoint_every: The environment steps between checkpoints in a run directory, or 0 for
            only the last. Slow runs also get one each minute. Takes a whole number from 0;
            default 100000.
        log_every: The environment steps that each row of metrics averages over. Takes a whole
            number from 1; default 1000.
        log_info: The keys of the environment's `info` to log, each as its mean over the steps
            that give it. Takes a list of up to 256, each a name; default [].
    """

    def __init__(
        self,
        env: Environment | Spaces,
        *,
        preset: str | None = "auto",
        config: Path | None = None,
        out: Path | None = None,
        target_update_interval: int = ...,
        tau: float = ...,
        huber_delta: float | None = ...,
        buffer_size: int = ...,
        batch_size: int = ...,
        learning_starts: int = ...,
        train_freq: int = ...,
        gradient_steps: int = ...,
        net_arch: Sequence[int] = ...,
        activation: Literal["relu", "tanh"] = ...,
        learning_rate: float = ...,
        lr_schedule: Literal["constant", "linear"] = ...,
        max_grad_norm: float | None = ...,
        optimizer: Literal["adam", "rmsprop"] = ...,
        optimizer_eps: float = ...,
        exploration_fraction: float = ...,
        exploration_initial_eps: float = ...,
        exploration_final_eps: float = ...,
        exploration_mid_eps: float | None = ...,
        exploration_mid_steps: int = ...,
        gamma: float = ...,
        normalize_obs: bool = ...,
        normalize_reward: bool = ...,
        seed: int = ...,
        steps: int = ...,
        schedule_steps: int | Literal["auto"] | None = ...,
        n_envs: int = ...,
        env_kwargs: Mapping[str, Any] = ...,
        workers: int = ...,
        threads: int | Literal["auto"] | None = ...,
        eval_every: int | Literal["auto"] | None = ...,
        eval_episodes: int = ...,
        eval_max_steps: int = ...,
        stop_at_return: float | None = ...,
        stop_patience: int | None = ...,
        max_seconds: float | None = ...,
        checkpoint_every: int = ...,
        log_every: int = ...,
        log_info: Sequence[str] = ...,
    ) -> None: ...

class PPO(Agent):
    """Proximal policy optimisation: robust, and the first one to try.

    Action spaces: any.

    Args:
        env: A name, a Gymnasium Env or VectorEnv, a function that makes one, or Spaces.
        preset: Settings that lie over the defaults: a preset's name, None, or with "auto" the
            one tuned for the environment's name, if there is one.
        config: A TOML file of settings, which wins over the preset.
        out: A run directory to keep. Without one, nothing is written.
        n_steps: The steps of each environment in a rollout. Takes a whole number from 1;
            default 2048.
        batch_size: The most transitions in a minibatch. Takes a whole number from 1; default
            64.
        n_epochs: The passes over each rollout. Takes a whole number from 1 to 1000000; default
            10.
        gae_lambda: How far advantages look ahead: 0 for one step, 1 for the whole episode.
            Takes a number from 0 to 1; default 0.95.
        clip_range: How far the ratio of new to old probability is pushed from 1. Takes a number
            above 0, up to 100; default 0.2.
        ent_coef: The weight of the entropy bonus. Takes a number from 0; default 0.0.
        vf_coef: The weight of the value's squared error. Takes a number from 0; default 0.5.
        normalize_advantage: Bring each rollout's advantages to mean 0 and deviation 1. Takes
            true or false; default true.
        value_target: What the value learns: itself plus the advantage, or the plain discounted
            return. Takes gae or return; default "gae".
        log_std_init: The first ln std of continuous actions, where the bounds are -1 and 1.
            Takes a number from -20 to 20; default 0.0.
        net_arch: The widths of the hidden layers of each network. Takes a list of up to 256,
            each a whole number from 1; default [64, 64].
        activation: What follows each hidden layer. Takes relu or tanh; default "tanh".
        learning_rate: The optimiser's step size. Takes a number from 0 to 1; default 0.0003.
        lr_schedule: Whether learning rates stay as they are, or fall linearly to 0 at
            `schedule_steps`. Takes constant or linear; default "constant".
        max_grad_norm: The length to which a longer gradient is scaled down. Takes a number
            above 0, or none; default 0.5.
        optimizer: Adam, or RMSProp with decay 0.99. Takes adam or rmsprop; default "adam".
        optimizer_eps: What the optimiser adds to the root of the squared gradient's average.
            Takes a number from 1e-12 to 1; default 0.00001.
        gamma: The discount of each later step's reward. Takes a number from 0 to 1; default
            0.99.
        normalize_obs: Shift and scale each observed quantity by its running mean and deviation.
            Takes true or false; default true.
        normalize_reward: Learn from rewards divided by the running deviation of the discounted
            return. Takes true or false; default true.
        seed: The seed of every random stream in training. Takes a whole number from 0; default
            0.
        steps: The length of a run that is given none, in environment steps summed over
            environments. Takes a whole number from 1; default 300000.
        schedule_steps: The environment steps over which schedules run. Auto is the length of
            the first run. Takes a whole number from 1, or auto; default "auto".
        n_envs: The environments that are stepped together. Takes a whole number from 1 to
            65536; default 1.
        env_kwargs: Keyword arguments for an environment that is given by name. Takes a table of
            names and values; default {}.
        workers: The processes that share out Python environments. With 0 they run in this one.
            Takes a whole number from 0 to 1024; default 0.
        threads: The most threads for an update. Auto is every core. Small networks use one.
            Takes a whole number from 1 to 1024, or auto; default "auto".
        eval_every: The environment steps between evaluations, or 0 for none. Auto is a tenth of
            the run (1,000 to 50,000) if there is a rule for stopping, or a run directory and an
            environment to spare, and otherwise none. Takes a whole number from 0, or auto;
            default "auto".
        eval_episodes: The episodes of an evaluation. Takes a whole number from 1 to 1000000;
            default 10.
        eval_max_steps: The steps at which an evaluation cuts an episode short. Takes a whole
            number from 1; default 100000.
        stop_at_return: Stop once an evaluation's mean return reaches this. Takes a number, or
            none; default "none".
        stop_patience: Stop after this many evaluations in a row without a new best. Takes a
            whole number from 1, or none; default "none".
        max_seconds: Stop after this many seconds of one command or call. Takes a number above
            0, or none; default "none".
        checkpoint_every: The environment steps between checkpoints in a run directory, or 0 for
            only the last. Slow runs also get one each minute. Takes a whole number from 0;
            default 100000.
        log_every: The environment steps that each row of metrics averages over. Takes a whole
            number from 1; default 1000.
        log_info: The keys of the environment's `info` to log, each as its mean over the steps
            that give it. Takes a list of up to 256, each a name; default [].
    """

    def __init__(
        self,
        env: Environment | Spaces,
        *,
        preset: str | None = "auto",
        config: Path | None = None,
        out: Path | None = None,
        n_steps: int = ...,
        batch_size: int = ...,
        n_epochs: int = ...,
        gae_lambda: float = ...,
        clip_range: float = ...,
        ent_coef: float = ...,
        vf_coef: float = ...,
        normalize_advantage: bool = ...,
        value_target: Literal["gae", "return"] = ...,
        log_std_init: float = ...,
        net_arch: Sequence[int] = ...,
        activation: Literal["relu", "tanh"] = ...,
        learning_rate: float = ...,
        lr_schedule: Literal["constant", "linear"] = ...,
        max_grad_norm: float | None = ...,
        optimizer: Literal["adam", "rmsprop"] = ...,
        optimizer_eps: float = ...,
        gamma: float = ...,
        normalize_obs: bool = ...,
        normalize_reward: bool = ...,
        seed: int = ...,
        steps: int = ...,
        schedule_steps: int | Literal["auto"] | None = ...,
        n_envs: int = ...,
        env_kwargs: Mapping[str, Any] = ...,
        workers: int = ...,
        threads: int | Literal["auto"] | None = ...,
        eval_every: int | Literal["auto"] | None = ...,
        eval_episodes: int = ...,
        eval_max_steps: int = ...,
        stop_at_return: float | None = ...,
        stop_patience: int | None = ...,
        max_seconds: float | None = ...,
        checkpoint_every: int = ...,
        log_every: int = ...,
        log_info: Sequence[str] = ...,
    ) -> None: ...

class SAC(Agent):
    """Soft actor-critic: continuous control from few steps.

    Action spaces: Box with finite bounds (within 1e9).

    Args:
        env: A name, a Gymnasium Env or VectorEnv, a function that makes one, or Spaces.
        preset: Settings that lie over the defaults: a preset's name, None, or with "auto" the
            one tuned for the environment's name, if there is one.
        config: A TOML file of settings, which wins over the preset.
        out: A run directory to keep. Without one, nothing is written.
        ent_coef: The temperature alpha, which weighs entropy against reward. Auto learns it.
            Takes a number from 0, or auto; default "auto".
        ent_coef_init: Where a learned temperature starts. Takes a number from 1e-12 to
            1000000000000; default 0.03.
        target_entropy: The entropy that a learned temperature aims for, where the actions'
            bounds are -1 and 1. Auto is minus the number of actions. Takes a number, or auto;
            default "auto".
        tau: How far each move takes the target critics. Takes a number above 0, up to 1;
            default 0.005.
        target_update_interval: The updates between moves of the target critics. Takes a whole
            number from 1; default 1.
        actor_learning_rate: The actor's step size. Auto is `learning_rate`. Takes a number from
            0 to 1, or auto; default "auto".
        critic_learning_rate: The critics' step size. Auto is `learning_rate`. Takes a number
            from 0 to 1, or auto; default "auto".
        buffer_size: The transitions that are kept. Takes a whole number from 1 to 2000000000;
            default 1000000.
        batch_size: The transitions of one update. Takes a whole number from 1; default 256.
        learning_starts: The transitions that are gathered, with uniformly random actions,
            before any update. Takes a whole number from 0; default 1000.
        train_freq: The steps of all environments together between rounds of updates. Takes a
            whole number from 1; default 1.
        gradient_steps: The updates of a round. Takes a whole number from 1 to 1000000000;
            default 1.
        net_arch: The widths of the hidden layers of each network. Takes a list of up to 256,
            each a whole number from 1; default [128, 128].
        activation: What follows each hidden layer. Takes relu or tanh; default "relu".
        learning_rate: The optimiser's step size. Takes a number from 0 to 1; default 0.0005.
        lr_schedule: Whether learning rates stay as they are, or fall linearly to 0 at
            `schedule_steps`. Takes constant or linear; default "constant".
        max_grad_norm: The length to which a longer gradient is scaled down. Takes a number
            above 0, or none; default "none".
        optimizer: Adam, or RMSProp with decay 0.99. Takes adam or rmsprop; default "adam".
        optimizer_eps: What the optimiser adds to the root of the squared gradient's average.
            Takes a number from 1e-12 to 1; default 1e-8.
        gamma: The discount of each later step's reward. Takes a number from 0 to 1; default
            0.99.
        normalize_obs: Shift and scale each observed quantity by its running mean and deviation.
            Takes true or false; default true.
        normalize_reward: Learn from rewards divided by the running deviation of the discounted
            return. Takes true or false; default true.
        seed: The seed of every random stream in training. Takes a whole number from 0; default
            0.
        steps: The length of a run that is given none, in environment steps summed over
            environments. Takes a whole number from 1; default 100000.
        schedule_steps: The environment steps over which schedules run. Auto is the length of
            the first run. Takes a whole number from 1, or auto; default "auto".
        n_envs: The environments that are stepped together. Takes a whole number from 1 to
            65536; default 1.
        env_kwargs: Keyword arguments for an environment that is given by name. Takes a table of
            names and values; default {}.
        workers: The processes that share out Python environments. With 0 they run in this one.
            Takes a whole number from 0 to 1024; default 0.
        threads: The most threads for an update. Auto is every core. Small networks use one.
            Takes a whole number from 1 to 1024, or auto; default "auto".
        eval_every: The environment steps between evaluations, or 0 for none. Auto is a tenth of
            the run (1,000 to 50,000) if there is a rule for stopping, or a run directory and an
            environment to spare, and otherwise none. Takes a whole number from 0, or auto;
            default "auto".
        eval_episodes: The episodes of an evaluation. Takes a whole number from 1 to 1000000;
            default 10.
        eval_max_steps: The steps at which an evaluation cuts an episode short. Takes a whole
            number from 1; default 100000.
        stop_at_return: Stop once an evaluation's mean return reaches this. Takes a number, or
            none; default "none".
        stop_patience: Stop after this many evaluations in a row without a new best. Takes a
            whole number from 1, or none; default "none".
        max_seconds: Stop after this many seconds of one command or call. Takes a number above
            0, or none; default "none".
        checkpoint_every: The environment steps between checkpoints in a run directory, or 0 for
            only the last. Slow runs also get one each minute. Takes a whole number from 0;
            default 100000.
        log_every: The environment steps that each row of metrics averages over. Takes a whole
            number from 1; default 1000.
        log_info: The keys of the environment's `info` to log, each as its mean over the steps
            that give it. Takes a list of up to 256, each a name; default [].
    """

    def __init__(
        self,
        env: Environment | Spaces,
        *,
        preset: str | None = "auto",
        config: Path | None = None,
        out: Path | None = None,
        ent_coef: float | Literal["auto"] | None = ...,
        ent_coef_init: float = ...,
        target_entropy: float | Literal["auto"] | None = ...,
        tau: float = ...,
        target_update_interval: int = ...,
        actor_learning_rate: float | Literal["auto"] | None = ...,
        critic_learning_rate: float | Literal["auto"] | None = ...,
        buffer_size: int = ...,
        batch_size: int = ...,
        learning_starts: int = ...,
        train_freq: int = ...,
        gradient_steps: int = ...,
        net_arch: Sequence[int] = ...,
        activation: Literal["relu", "tanh"] = ...,
        learning_rate: float = ...,
        lr_schedule: Literal["constant", "linear"] = ...,
        max_grad_norm: float | None = ...,
        optimizer: Literal["adam", "rmsprop"] = ...,
        optimizer_eps: float = ...,
        gamma: float = ...,
        normalize_obs: bool = ...,
        normalize_reward: bool = ...,
        seed: int = ...,
        steps: int = ...,
        schedule_steps: int | Literal["auto"] | None = ...,
        n_envs: int = ...,
        env_kwargs: Mapping[str, Any] = ...,
        workers: int = ...,
        threads: int | Literal["auto"] | None = ...,
        eval_every: int | Literal["auto"] | None = ...,
        eval_episodes: int = ...,
        eval_max_steps: int = ...,
        stop_at_return: float | None = ...,
        stop_patience: int | None = ...,
        max_seconds: float | None = ...,
        checkpoint_every: int = ...,
        log_every: int = ...,
        log_info: Sequence[str] = ...,
    ) -> None: ...
