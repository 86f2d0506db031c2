# Written by scripts/generate.py from the Rust configs.
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, TypedDict

from typing_extensions import Unpack

from ._agent import Agent
from ._arguments import Path
from ._data import Log
from ._policy import Actor
from ._sources import Environment
from ._spaces import Spaces
from .nn import Encoders

__all__ = [
    "A2C",
    "BC",
    "C51",
    "CURL",
    "DDPG",
    "DQN",
    "GRAC",
    "HIRO",
    "IMPALA",
    "IQL",
    "IQN",
    "MADDPG",
    "MAPPO",
    "PDDDPG",
    "PPO",
    "PQN",
    "QRDQN",
    "SAC",
    "TD3",
    "TD3BC",
    "TQC",
    "VPG",
    "XQC",
    "AveragedDQN",
    "BootstrappedDQN",
    "CrossQ",
    "DoubleDQN",
    "DuelingDQN",
    "MaxSQN",
    "NStepDQN",
    "OptionCritic",
    "PrioritizedDQN",
    "Rainbow",
    "SoftQ",
]

class _Layers(TypedDict, total=False):
    data: Log | None
    """A log: an .npz or CSV file, a dict of arrays, a DataFrame, a Minari data set, or any of
    those as a Data. An offline algorithm learns from it alone, and others add it to
    replay."""
    init_from: Path | Actor | None
    """An agent, a policy or a file of either, whose weights it starts from. Of one that was
    trained on a log, another algorithm takes the actor."""
    preset: str | None
    """Settings that lie over the defaults: a preset's name, None, or with "auto" the one tuned
    for the environment's name, if there is one."""
    config: Path | None
    """A TOML file of settings, which wins over the preset."""
    out: Path | None
    """A run directory to keep. Without one, nothing is written."""
    ray: str | None
    """The Ray cluster whose workers step the environments: "local", "auto" or "HOST:PORT"."""

class _Group0(TypedDict, total=False):
    net_arch: Sequence[int]
    """The widths of the hidden layers of each network. Takes a list of up to 256, each a whole
    number from 1."""
    activation: Literal["relu", "tanh", "silu", "gelu", "elu", "leaky_relu"]
    """The activation function of each hidden layer. Takes relu or tanh or silu or gelu or elu or
    leaky_relu."""
    norm: Literal["none", "layer", "batch"]
    """Layer norm or batch norm in each hidden layer, before its activation. Takes none or layer
    or batch."""
    residual_blocks: int
    """The residual blocks that follow the first hidden layer. Each is two more layers of that
    width, whose output is added to their input. Takes a whole number from 0 to 64."""
    dropout: float
    """The dropout probability in the hidden layers of critics and Q-networks. Actors, target
    networks and acting use no dropout. Takes a number from 0 to 0.9."""
    learning_rate: float | Callable[[float], float]
    """The optimizer's learning rate. Takes a number from 0 to 1."""
    lr_schedule: Literal["constant", "linear", "cosine"]
    """Whether learning rates are constant, or decay until `schedule_steps`, linearly or along
    half a cosine. They restart if a run continues past that. Takes constant or linear or
    cosine."""
    lr_final_fraction: float | Callable[[float], float]
    """The fraction of each learning rate that remains at the end of its decay. Takes a number
    from 0 to 1."""
    max_grad_norm: float | Callable[[float], float] | None
    """Gradient clipping: the largest norm of the gradient. Takes a number above 0, or none."""
    optimizer: Literal["adam", "rmsprop"]
    """Adam, or RMSProp with decay 0.99. Takes adam or rmsprop."""
    optimizer_eps: float
    """The optimizer's epsilon, which is added to the root of the average squared gradient. Takes
    a number from 1e-12 to 1."""
    adam_beta1: float
    """The decay of Adam's average of the gradient. Takes a number from 0 to 0.999."""
    adam_beta2: float
    """The decay of Adam's average of the squared gradient. It must be at least the square of
    `adam_beta1`. Takes a number from 0 to 0.99999."""
    weight_decay: float
    """Each step first shrinks the weights by this times the learning rate, as AdamW does.
    Biases, norms and temperatures are left alone. Takes a number from 0 to 1000."""
    gamma: float
    """The discount factor. Takes a number from 0 to 1."""
    normalize_obs: bool
    """Normalize each observed number by its running mean and standard deviation. Takes true or
    false."""
    normalize_reward: bool
    """Learn from rewards divided by the running standard deviation of the discounted return,
    with a large offset removed and outliers clipped. Takes true or false."""
    reward_scale: float
    """The factor on rewards for learning. Without a `reward_transform`, it turns
    `normalize_reward` off. Takes a number from 1e-12 to 1000000000000."""
    reward_transform: Literal["none", "sign", "clip", "tanh", "asymmetric_tanh"]
    """Reward clipping or squashing for learning, after `reward_scale`. Metrics and evaluations
    report the environment's own rewards. Takes none or sign or clip or tanh or
    asymmetric_tanh."""
    encoders: Encoders
    """A custom feature extractor: a list of layers for the whole observation, or a table with a
    list for each named part. Takes a list of layers, or a table of such lists."""
    share_features_extractor: bool
    """The actor and the critics share the layers of `encoders` and `cnn`. Otherwise the actor
    has its own. Takes true or false."""
    cnn: Literal["auto", "nature", "small", "impala", "none"]
    """The CNN for each image that `encoders` does not name. Auto is nature from 36 pixels a
    side, and small below that. With none, the pixels are the features. Takes auto or
    nature or small or impala or none."""
    features_dim: int
    """The width of the dense layer at the end of each image's CNN. Takes a whole number from 1
    to 1000000."""
    layer_norm: bool
    """End each image's CNN with layer norm instead of ReLU. Takes true or false."""
    channel_order: Literal["auto", "first", "last"]
    """Whether an image is channels first or last. Auto takes the shorter of those two axes.
    Takes auto or first or last."""
    image_scale: Literal["auto", "bounds"]
    """The pixel values that are scaled to 0 and 1. With `normalize_obs`, auto is the darkest and
    brightest seen in each channel, and otherwise the bounds of the space. Takes auto or
    bounds."""
    float_images: bool
    """Read a large `Box` of floats or wide integers as an image, and not as a vector. Takes true
    or false."""
    recurrent: Literal["none", "gru", "lstm"]
    """A recurrent layer (GRU or LSTM), which gives the policy a memory for partially observable
    tasks. Takes none or gru or lstm."""
    memory_size: int
    """The number of hidden units in the recurrent layer. Takes a whole number from 1 to 1000000."""
    critic_only: Sequence[str]
    """The parts of the observation that critics see and the actor does not, each by its key, or
    by keys with dots between them. In a team, `team_state` is the environment's
    `state()`, or else all observations. Takes a list of up to 256, each a name."""
    curiosity: bool
    """Add an intrinsic reward for each step whose outcome a learned model fails to predict
    (ICM). Takes true or false."""
    curiosity_coef: float
    """The scale of the intrinsic reward: it is this times the forward model's error, in the
    units of the rewards that are learned from (normalized by default). Takes a number
    from 0 to 1000000000000."""
    curiosity_beta: float
    """The weight of the forward model in the curiosity loss. The inverse model has the rest.
    Takes a number from 0 to 1."""
    curiosity_learning_rate: float
    """The learning rate of the curiosity module. Takes a number from 0 to 1."""
    curiosity_dim: int
    """The number of features that the curiosity module predicts. Takes a whole number from 1 to
    4096."""
    groups: Sequence[str] | Literal["auto"] | None
    """The agents of a team that share weights. Each item is a group: names between `|`, where a
    final `*` stands for any ending. Any other agent has its own, so `[]` shares none.
    Auto groups those whose spaces agree. Takes a list of up to 256, each a name, or auto."""
    pool_size: int
    """In self-play, the number of earlier policies in the pool of opponents. Takes a whole
    number from 1 to 100."""
    pool_every: int | Literal["auto"] | None
    """In self-play, the steps between snapshots of the policy for the pool of opponents, each in
    place of the oldest. Auto is a twentieth of the run. Takes a whole number from 1, or
    auto."""
    pool_fraction: float
    """In self-play, the fraction of training games against the pool. In the others, the policy
    plays every side. Takes a number from 0 to 1."""
    opponent: str | None
    """A policy file to play against in a game's evaluations, in addition to random play. Takes a
    name, or none."""
    seed: int
    """The seed of all randomness in training. Takes a whole number from 0."""
    steps: int
    """The total timesteps of a run that is given no other length, summed over environments. On a
    log alone, each update counts as a step. Takes a whole number from 1."""
    schedule_steps: int | Literal["auto"] | None
    """The environment steps over which schedules run. Auto is `steps`, also once that is raised.
    Takes a whole number from 1, or auto."""
    schedules: Mapping[str, Any]
    """Piecewise linear schedules for the algorithm's own settings, such as `{ clip_range = [[0,
    0.2], [1, 0.05]] }`. Each point is a fraction of `schedule_steps` and a value. Takes a
    table of names and values."""
    clone_warmup_steps: int
    """When starting from a policy that was trained on a log, the number of steps for which the
    actor is frozen while the critics learn. Its updates then grow to their full size over
    ten times as many steps, while n-step returns shorten to `n_steps`. Takes a whole
    number from 0."""
    n_envs: int
    """The number of parallel environments. Takes a whole number from 1 to 65536."""
    env_kwargs: Mapping[str, Any]
    """Keyword arguments for an environment that is given by name. Takes a table of names and
    values."""
    wrappers: Sequence[str]
    """Wrappers around a Python environment that is given by name, from the inside out, such as
    `FrameStackObservation(stack_size=4)`. They are Gymnasium's, or those of the module in
    the name `MODULE:ID`. Takes a list of up to 256, each a name."""
    atari_preprocessing: bool | Literal["auto"] | None
    """Give an Atari game that is named by its id the standard wrappers: up to 30 no-ops at the
    start, a frame skip of 4, and a stack of 4 grayscale frames of 84 by 84. Auto does so
    unless the observation is the RAM. Takes true or false, or auto."""
    fire_on_reset: bool
    """Press FIRE at the start of a preprocessed Atari game and after each lost life, in training
    and in evaluation. Takes true or false."""
    terminal_on_life_loss: bool
    """Learn from a lost life in a preprocessed Atari game as from a termination. Scores and
    evaluations are still those of whole games. Takes true or false."""
    info_action_mask: bool
    """Take `info["action_mask"]` of a Python environment as its action mask. Takes true or
    false."""
    workers: int | Literal["auto"] | None
    """The number of worker processes that step Python environments, or 0 for none. Auto divides
    an installed environment's copies between this process and others, if that is faster.
    On Ray, workers take any environment, and auto or 0 is one per environment, as far as
    the cluster has CPUs. Takes a whole number from 0 to 1024, or auto."""
    threads: int | Literal["auto"] | None
    """The most cores for an update, and for automatic `workers`. Auto is every core. Small
    networks use one. Takes a whole number from 1 to 1024, or auto."""
    device: Literal["cpu", "gpu"]
    """Where CNNs and wide networks train. The GPU needs a build with the feature `gpu`. Takes
    cpu or gpu."""
    precision: Literal["auto", "f32", "bf16"]
    """The precision of the large matrix products in training. Sums, weights and all predictions
    stay f32. Auto is f32. Takes auto or f32 or bf16."""
    eval_env: Environment | None
    """The environment of evaluations, if it is not that of training. A name gets the `wrappers`,
    but not the `env_kwargs`. Takes a name, or none."""
    eval_every: int | Literal["auto"] | None
    """The environment steps between evaluations, or 0 for none. Auto is a tenth of the run
    (1,000 to 50,000) if there is an `eval_env`, a stopping rule, or a run directory and a
    spare environment, and otherwise none. Takes a whole number from 0, or auto."""
    eval_episodes: int
    """The number of episodes in an evaluation. A game has 100 unless this is set. Takes a whole
    number from 1 to 1000000."""
    eval_max_steps: int
    """The number of steps at which an evaluation episode is truncated. With the default, a run's
    own evaluations of a task without a time limit are truncated sooner, to take no more
    steps than training. Takes a whole number from 1."""
    eval_epsilon: float
    """The probability of a uniformly random action in evaluation. Takes a number from 0 to 1."""
    stop_at_return: float | None
    """Stop once an evaluation's mean return reaches this. Takes a number, or none."""
    stop_patience: int | None
    """Stop after this many evaluations in a row without a new best. Takes a whole number from 1,
    or none."""
    max_seconds: float | None
    """Stop after this many seconds of one command or call. Takes a number above 0, or none."""
    checkpoint_every: int
    """The environment steps between checkpoints in a run directory, or 0 for only the last. Slow
    runs also get one each minute. Takes a whole number from 0."""
    keep_policy_every: int
    """The environment steps between the policies that a run directory keeps as `policy-
    STEPS.safetensors`, or 0 for none. Takes a whole number from 0."""
    log_every: int
    """The environment steps that each row of metrics averages over. Takes a whole number from 1."""
    log_info: Sequence[str]
    """The keys of the environment's `info` to log, each as its mean over the steps that give it.
    Takes a list of up to 256, each a name."""

class _Group1(TypedDict, total=False):
    sequence_length: int
    """With `recurrent`, the length of the sequences for backpropagation through time. Takes a
    whole number from 1."""

class _Group2(TypedDict, total=False):
    batch_size: int
    """The number of transitions in each gradient step. Takes a whole number from 1."""
    augment: bool
    """Data augmentation: shift each image of a batch at random, by up to 4 pixels in 84
    (Kostrikov et al., 2021). Takes true or false."""
    burn_in: int
    """With `recurrent`, the number of steps before each training sequence that only warm up the
    hidden state. Takes a whole number from 0."""

class _Group3(TypedDict, total=False):
    buffer_size: int
    """The capacity of the replay buffer, in transitions. Takes a whole number from 1 to
    2000000000."""
    learning_starts: int
    """The number of warm-up transitions, with uniformly random actions, before the first update.
    Takes a whole number from 0."""
    train_freq: int
    """The number of steps of each environment between rounds of `gradient_steps` updates. Takes
    a whole number from 1."""
    gradient_steps: int
    """The number of gradient steps after every `train_freq` steps. With -1, it is as many as
    there were steps, summed over environments. Takes a whole number from 1 to 1000000000,
    or -1."""
    overlap: bool
    """Run each round of updates on another thread while the environments take their next step,
    and so without that step's transitions. With a slow simulator it saves up to half of
    the time. The environments get one of the `threads`, and no automatic `workers`. Takes
    true or false."""
    n_steps: int
    """N-step returns: the number of rewards that a target sums before it bootstraps. Takes a
    whole number from 1 to 100000."""
    prioritized: bool
    """Prioritized experience replay: sample transitions more often the larger their last error
    was (Schaul et al., 2016). Takes true or false."""
    priority_alpha: float | Callable[[float], float]
    """The exponent that turns an error into a priority. 0 samples uniformly. Takes a number from
    0 to 1."""
    priority_beta: float | Callable[[float], float]
    """The initial exponent of prioritized replay's importance weights. It rises to 1 at
    `schedule_steps`. Takes a number from 0 to 1."""
    priority_eps: float | Callable[[float], float]
    """A constant that is added to each error, so that every transition can be sampled again.
    Takes a number from 1e-12."""
    data_fraction: float
    """The fraction of each batch that comes from logged data, which is then never overwritten.
    With 0, logged transitions are sampled and overwritten like any others. Takes a number
    from 0 to 0.99."""
    her: bool
    """Hindsight experience replay: also learn from each step as if its goal had been one that
    was achieved later in its episode. Takes true or false."""
    n_sampled_goal: int
    """With `her`, the number of relabeled transitions in a batch for each one that keeps its
    goal. Takes a whole number from 1 to 1000."""
    unmet_goal_fraction: float | Callable[[float], float]
    """With `her`, relabeled transitions whose goal was met before their step are sampled again,
    so that up to this fraction have one that was not. That helps where the achieved goal
    seldom moves, and makes values more optimistic where it moves by chance. Takes a
    number from 0 to 0.9."""
    stored_memory: bool
    """With `recurrent`, start replayed sequences from the hidden state that the policy had when
    it acted, instead of zeros. Takes true or false."""

class _Group4(TypedDict, total=False):
    actor_arch: Sequence[int] | Literal["auto"] | None
    """The widths of the actor's hidden layers. Auto is `net_arch`. Takes a list of up to 256,
    each a whole number from 1, or auto."""

class _Group5(TypedDict, total=False):
    target_update_interval: int
    """The environment steps between updates of the target network. Takes a whole number from 1."""

class _Group6(TypedDict, total=False):
    exploration_fraction: float | Callable[[float], float]
    """The fraction of `schedule_steps` over which epsilon decays. Takes a number from 0 to 1."""
    exploration_initial_eps: float | Callable[[float], float]
    """The initial epsilon: the probability of a random action, or in option-critic of a random
    option. Takes a number from 0 to 1."""
    exploration_final_eps: float | Callable[[float], float]
    """The final epsilon of epsilon-greedy exploration. Takes a number from 0 to 1."""
    exploration_mid_eps: float | Callable[[float], float] | None
    """An intermediate point of the decay: epsilon at `exploration_mid_steps`. Takes a number
    from 0 to 1, or none."""
    exploration_mid_steps: int
    """The environment step at which epsilon is `exploration_mid_eps`. If the decay ends before
    it, the point lies halfway. Takes a whole number from 0."""

class _Group7(TypedDict, total=False):
    tau: float | Callable[[float], float]
    """The Polyak coefficient of each target update. 1 is a copy. Takes a number above 0, up to
    1."""
    dueling: bool
    """Dueling architecture: split the last hidden layer into a value stream and an advantage
    stream. Takes true or false."""
    noisy: bool
    """Noisy networks: explore with learned noise on the weights (Fortunato et al., 2018), in
    addition to any epsilon. Takes true or false."""

class _Group8(TypedDict, total=False):
    double: bool
    """Double Q-learning: the online network chooses the next action, and the target network
    evaluates it. Takes true or false."""

class _Group9(TypedDict, total=False):
    tau: float | Callable[[float], float]
    """The Polyak coefficient of each target update. Takes a number above 0, up to 1."""

class _Group10(TypedDict, total=False):
    actor_learning_rate: float | Callable[[float], float] | Literal["auto"] | None
    """The actor's learning rate. Auto is `learning_rate`. Takes a number from 0 to 1, or auto."""
    critic_learning_rate: float | Callable[[float], float] | Literal["auto"] | None
    """The critics' learning rate. Auto is `learning_rate`. Takes a number from 0 to 1, or auto."""
    critic_arch: Sequence[int] | Literal["auto"] | None
    """The widths of each critic's hidden layers. Auto is `net_arch`. Takes a list of up to 256,
    each a whole number from 1, or auto."""
    n_critics: int | Literal["auto"] | None
    """The number of critics. In most algorithms a target takes their minimum. Auto is one or
    two, depending on the algorithm. Takes a whole number from 1 to 64, or auto."""

class _Group11(TypedDict, total=False):
    huber_delta: float | Callable[[float], float] | None
    """The threshold of the Huber loss: the TD error beyond which it is linear. With none, the
    loss is half the squared error. Takes a number above 0, or none."""

class _Group12(TypedDict, total=False):
    n_steps: int
    """The rollout length: the number of steps of each environment per round of updates. Takes a
    whole number from 1."""

class _Group13(TypedDict, total=False):
    ent_coef: float | Callable[[float], float] | Literal["auto"] | None
    """The entropy coefficient (temperature alpha), which weighs entropy against reward. Auto
    learns it. Takes a number from 0, or auto."""
    ent_coef_init: float
    """The initial value of a learned entropy coefficient. Takes a number from 1e-12 to
    1000000000000."""
    ent_coef_final: float | Callable[[float], float] | None
    """The final value of a fixed `ent_coef`, which is annealed linearly over `schedule_steps`.
    Takes a number from 0, or none."""

class _Group14(TypedDict, total=False):
    ent_coef: float | Callable[[float], float]
    """The weight of the entropy bonus. Takes a number from 0."""
    vf_coef: float | Callable[[float], float]
    """The weight of the value loss. Takes a number from 0."""

class _Group15(TypedDict, total=False):
    saturation_penalty: float | Callable[[float], float]
    """The weight of a penalty on the squares of the actor's outputs before tanh or softmax. It
    keeps them from saturating. Takes a number from 0."""

class _Group16(TypedDict, total=False):
    policy_delay: int
    """The number of critic updates per actor update. Takes a whole number from 1."""

class _Group17(TypedDict, total=False):
    action_noise: Literal["gaussian", "pink"]
    """The noise in its sampled actions: independent Gaussian, or temporally correlated pink
    noise. Takes gaussian or pink."""

class _Group18(TypedDict, total=False):
    log_std_init: float
    """The initial log standard deviation of continuous actions, where the bounds are -1 and 1.
    Takes a number from -20 to 20."""
    squash_mean: bool
    """Take tanh of the actor's outputs as the mean of continuous actions, as behavior cloning
    does. Takes true or false."""
    critic_arch: Sequence[int] | Literal["auto"] | None
    """The widths of the critic's hidden layers. Auto is `net_arch`. Takes a list of up to 256,
    each a whole number from 1, or auto."""

class _Group19(TypedDict, total=False):
    action_noise: Literal["gaussian", "ou", "pink"]
    """The exploration noise: independent Gaussian, or temporally correlated pink or Ornstein-
    Uhlenbeck (OU) noise. Takes gaussian or ou or pink."""
    noise_std: float | Callable[[float], float]
    """The standard deviation of the exploration noise, where the actions' bounds are -1 and 1.
    Takes a number from 0 to 1000."""
    noise_clip: float | Callable[[float], float] | None
    """The clip on Gaussian or pink exploration noise. Takes a number from 0, or none."""
    ou_theta: float | Callable[[float], float]
    """How fast OU noise returns to 0. Takes a number from 0 to 1."""
    ou_dt: float | Callable[[float], float]
    """The time step of OU noise. Takes a number above 0, up to 1."""

class _Group20(TypedDict, total=False):
    gae_lambda: float | Callable[[float], float]
    """The lambda of generalized advantage estimation (GAE): 0 uses one step, and 1 the whole
    episode. Takes a number from 0 to 1."""
    normalize_advantage: bool
    """Normalize each rollout's advantages to mean 0 and standard deviation 1. Takes true or
    false."""
    value_target: Literal["gae", "return"]
    """The value function's target: the GAE return (value plus advantage), or the plain
    discounted return. Takes gae or return."""

class _Group21(TypedDict, total=False):
    n_atoms: int
    """The number of atoms: the evenly spaced returns that a distribution is over. Takes a whole
    number from 2 to 4096."""

class _Group22(TypedDict, total=False):
    target_entropy_ratio: float | Callable[[float], float]
    """The target entropy of a learned entropy coefficient, as a fraction of a uniform
    distribution's. Takes a number from 0 to 1."""

class _Group23(TypedDict, total=False):
    batch_size: int
    """The largest number of transitions in a minibatch. Takes a whole number from 1."""

class _Group24(TypedDict, total=False):
    target_policy_noise: float | Callable[[float], float]
    """Target policy smoothing: the standard deviation of the noise on a target's action, where
    the bounds are -1 and 1. Takes a number from 0 to 1000."""
    target_noise_clip: float | Callable[[float], float]
    """The clip on the target policy smoothing noise. Takes a number from 0."""

class _Group25(TypedDict, total=False):
    target_entropy: float | Callable[[float], float] | Literal["auto"] | None
    """The target entropy of a learned entropy coefficient, where the actions' bounds are -1 and
    1. Auto is minus the number of actions, or in XQC half of that. Takes a number, or
    auto."""

class _Group26(TypedDict, total=False):
    holdout_fraction: float
    """The fraction of the log that is held out for validation, in whole episodes if there are
    enough. A log of under 200 steps has no validation set. Takes a number from 0 to 0.5."""

class _Group27(TypedDict, total=False):
    v_min: float | Literal["auto"] | None
    """The lowest atom's return. A number turns `normalize_reward` off. Auto is -10, which suits
    normalized rewards. Takes a number from -1000000000000 to 1000000000000, or auto."""
    v_max: float | Literal["auto"] | None
    """The highest atom's return. A number turns `normalize_reward` off. Auto is 10, which suits
    normalized rewards. Takes a number from -1000000000000 to 1000000000000, or auto."""
    return_bound: float | None
    """Normalized rewards are scaled down until every discounted return so far is within this
    bound. A bound below the highest atom leaves room for the distribution's tail. Takes a
    number from 0.01 to 10, or none."""

class _Group28(TypedDict, total=False):
    kappa: float | Callable[[float], float]
    """The threshold of the quantile Huber loss. A value near the return's spread pulls the
    quantiles towards their mean. Takes a number from 1e-12."""

class _Group29(TypedDict, total=False):
    n_epochs: int
    """The number of epochs over each rollout. Takes a whole number from 1 to 1000000."""
    clip_range: float | Callable[[float], float]
    """PPO's clipping parameter: how far from 1 the ratio of new to old probability is pushed.
    Takes a number above 0, up to 100."""
    rollback_margin: float | Callable[[float], float] | None
    """How far the log of the probability ratio may exceed the clip before it is pulled back,
    whatever its advantage. This keeps a policy that has solved its task from collapsing.
    Takes a number above 0, or none."""
    clip_range_vf: float | Callable[[float], float] | None
    """Value clipping: how far a value is pushed from the one it had at the end of the rollout,
    in the units of the rewards that are learned from (normalized by default). Takes a
    number above 0, or none."""
    target_kl: float | Callable[[float], float] | None
    """Early stopping: a rollout's updates end when a minibatch's approximate KL divergence
    exceeds 1.5 times this. Takes a number above 0, or none."""

class _Group30(TypedDict, total=False):
    target_entropy: float | Callable[[float], float] | Literal["auto"] | None
    """The target entropy of a learned entropy coefficient, where the actions' bounds are -1 and
    1. Auto is minus the number of actions, or for a discrete action follows
    `target_entropy_ratio`. Takes a number, or auto."""
    discrete_form: Literal["exact", "gumbel"]
    """For a discrete action: whether the critics output a value for each action, or take a
    Gumbel-softmax sample as input. Takes exact or gumbel."""
    average_critics: bool
    """Whether the exact discrete form takes the mean of the critics instead of their minimum,
    which underestimates rarely tried actions. Takes true or false."""
    target_update_interval: int
    """The gradient steps between updates of the target critics. Takes a whole number from 1."""

class _Group31(TypedDict, total=False):
    n_targets: int
    """The number of past target networks that are averaged. Takes a whole number from 1 to 1024."""

class _Group32(TypedDict, total=False):
    n_heads: int
    """The number of networks in the ensemble. Each training episode follows one of them. Takes a
    whole number from 1 to 1024."""
    mask_prob: float
    """The probability that a given head learns from a given transition. Takes a number above 0,
    up to 1."""
    prior_scale: float
    """The weight of a frozen random network in each head, which keeps the heads apart where they
    have seen nothing. Takes a number from 0."""

class _Group33(TypedDict, total=False):
    n_quantiles: int
    """The number of quantiles of each action's return. Takes a whole number from 1 to 4096."""

class _Group34(TypedDict, total=False):
    n_quantiles: int
    """The number of quantiles that are sampled for each transition. Takes a whole number from 1
    to 4096."""
    n_target_quantiles: int
    """The number of quantiles that are sampled for each transition's target. Takes a whole
    number from 1 to 4096."""
    n_acting_quantiles: int
    """The number of quantiles that are averaged to choose an action. Takes a whole number from 1
    to 4096."""
    n_cosines: int
    """The number of cosine features in the quantile embedding. Takes a whole number from 2 to
    4096."""
    embedding_arch: Sequence[int]
    """The hidden layers of the quantile embedding, whose output multiplies the input of the last
    layer of `net_arch`. Takes a list of up to 256, each a whole number from 1."""

class _Group35(TypedDict, total=False):
    ent_coef: float | Callable[[float], float]
    """The temperature alpha: actions whose values differ by about this much are both tried.
    Takes a number from 1e-12."""
    ent_coef_final: float | Callable[[float], float] | None
    """The final value of `ent_coef`, which is annealed linearly over `schedule_steps`. Takes a
    number from 0, or none."""
    soft_value: Literal["sum", "mean"]
    """Whether a state's value is the log of a sum over actions, which acts as a survival bonus,
    or the log of their mean. Takes sum or mean."""

class _Group36(TypedDict, total=False):
    n_critics: int
    """The number of Q-networks. A target takes their minimum. Takes a whole number from 1 to 64."""

class _Group37(TypedDict, total=False):
    n_epochs: int
    """The number of epochs over each rollout. Takes a whole number from 1 to 1000."""
    q_lambda: float | Callable[[float], float]
    """The lambda of Q(lambda) returns. With 0 it is one-step Q-learning. Takes a number from 0
    to 1."""

class _Group38(TypedDict, total=False):
    vtrace: bool
    """Correct for the actors' policy lag with V-trace. Without it, their steps are treated as
    on-policy. Takes true or false."""
    rho_bar: float | Callable[[float], float]
    """V-trace's clip on the importance ratio that weighs a TD error in the value target. Takes a
    number above 0."""
    rho_pg: float | Callable[[float], float]
    """V-trace's clip on the importance ratio that weighs the policy gradient. Takes a number
    above 0."""
    c_bar: float | Callable[[float], float]
    """V-trace's clip on the importance ratios that carry later TD errors back. Takes a number
    from 0."""
    trace_lambda: float | Callable[[float], float]
    """V-trace's lambda: the factor on a later TD error for each step that it is carried back.
    Takes a number from 0 to 1."""
    center_advantage: bool
    """Subtract the importance-weighted mean from each rollout's advantages. Takes true or false."""
    max_lag_kl: float | Callable[[float], float] | None
    """The KL divergence between the actors' policy and the learner's above which the learning
    rate is lowered for a while. Further apart, ratios are near 0, and nothing stops a
    policy that has overshot. Takes a number above 0, or none."""
    n_actors: int
    """The number of actor threads. Each has its share of the environments and its own copy of
    the weights. Takes a whole number from 1 to 1024."""
    queue_size: int
    """The number of unrolls, of `n_steps` from one actor each, that may wait for the learner. On
    Ray, the number that each worker may be ahead. Takes a whole number from 1 to 1024."""
    policy_lag: int | Literal["auto"] | None
    """Make the actors take turns with the learner, on weights this many updates old, so that a
    run is reproducible. With auto, they run asynchronously. Takes a whole number from 0
    to 10000, or auto."""

class _Group39(TypedDict, total=False):
    n_options: int
    """The number of options: sub-policies that each run until they terminate. Takes a whole
    number from 1 to 256."""
    termination_margin: float | Callable[[float], float]
    """The margin by which an option's value may trail the others' before it learns to terminate,
    in the units of the rewards that are learned from (normalized by default). Takes a
    number."""

class _Group40(TypedDict, total=False):
    n_quantiles: int
    """The number of quantiles that each critic outputs. Takes a whole number from 1 to 4096."""
    top_quantiles_to_drop_per_net: int
    """The number of highest quantiles that a target drops, per critic. More reduce
    overestimation. Takes a whole number from 0."""

class _Group41(TypedDict, total=False):
    renorm_warmup_steps: int
    """The number of gradient steps that each network takes with plain batch norm, before batch
    renormalization starts. Takes a whole number from 0."""

class _Group42(TypedDict, total=False):
    v_min: float | Literal["auto"] | None
    """The lowest atom's return. A number turns `normalize_reward` off. Auto is -5, which suits
    normalized rewards. Takes a number from -1000000000000 to 1000000000000, or auto."""
    v_max: float | Literal["auto"] | None
    """The highest atom's return. A number turns `normalize_reward` off. Auto is 5, which suits
    normalized rewards. Takes a number from -1000000000000 to 1000000000000, or auto."""
    return_bound: float
    """Normalized rewards are scaled down until every discounted return so far is within this
    bound. A bound below the highest atom leaves room for the distribution's tail. Takes a
    number from 0.01 to 5."""
    sale_dim: int
    """The size of TD7's learned state and state-action embeddings (SALE), which the actor and
    the critics take beside the observation. 0 is none. Takes a whole number from 0 to
    4096."""
    sale_arch: Sequence[int]
    """The widths of the hidden layers of each embedding's network. Takes a list of up to 256,
    each a whole number from 1."""
    sale_learning_rate: float | Callable[[float], float] | Literal["auto"] | None
    """The embeddings' learning rate. Auto is 0.3 times `learning_rate`. Takes a number from 0 to
    1, or auto."""

class _Group43(TypedDict, total=False):
    variant: Literal["paper", "bounded", "single-critic"]
    """The form of GRAC: the paper's, one that bounds values by what the rewards allow, or a
    bounded one with a single critic. Takes paper or bounded or single-critic."""
    extra_critic_steps: int | Literal["auto"] | None
    """The most gradient steps that the critics take on a batch after their first two. Auto is 4
    for the paper's variant, and otherwise 51. Takes a whole number from 0 to 100000, or
    auto."""
    stop_ratio: float | Callable[[float], float] | Literal["auto"] | None
    """The critics stop stepping on a batch once their loss has fallen to this fraction of its
    value in the first two steps. Auto is 0.7 for the paper's variant, and otherwise 0.95.
    Takes a number from 0 to 1, or auto."""
    stop_ratio_final: float | Callable[[float], float]
    """In the paper's variant, the value that `stop_ratio` reaches by the last planned update.
    Takes a number from 0 to 1."""
    reward_min: float | Callable[[float], float] | Literal["auto"] | None
    """The lowest reward of a step, in the environment's units, from which the bounded variants
    derive the lowest value. Auto is the lowest seen recently, which also overrides a
    higher setting. Takes a number from -1000000000000 to 1000000000000, or auto."""
    reward_max: float | Callable[[float], float] | Literal["auto"] | None
    """The highest reward of a step, in the environment's units, from which the bounded variants
    derive the highest value. Set it for a sparse reward, so that values are not capped
    before it has been seen. Auto is the highest seen, which also overrides a lower
    setting. Takes a number from -1000000000000 to 1000000000000, or auto."""
    search_coef: float | Callable[[float], float]
    """The weight of the loss that pulls the actor towards the actions that the cross-entropy
    search finds. Takes a number from 0."""

class _Group44(TypedDict, total=False):
    cost_limit: float | Callable[[float], float]
    """The constraint: the largest allowed discounted cost from a state onwards, averaged over
    the states in the replay buffer. It does not limit an episode's total cost. Takes a
    number from -1000000000000000000000000000000 to 1000000000000000000000000000000."""
    multiplier_learning_rate: float | Callable[[float], float]
    """The learning rate of the Lagrange multiplier, which follows the excess of cost over the
    limit. Takes a number from 0 to 1."""
    multiplier_damping: float | Callable[[float], float]
    """The proportional gain of the Lagrange multiplier: what each unit of cost over the limit
    adds to it at once. It damps oscillation around the limit (Stooke et al., 2020). Takes
    a number from 0 to 1000000000000."""
    normalize_cost: bool | Literal["auto"] | None
    """Learn from costs divided by their usual peak. `cost_limit` stays in the environment's
    units. Auto is `normalize_reward`. Takes true or false, or auto."""
    cost_critic_learning_rate: float | Callable[[float], float] | Literal["auto"] | None
    """The cost critic's learning rate. Auto is that of the other critics. Takes a number from 0
    to 1, or auto."""

class _Group45(TypedDict, total=False):
    crop_size: int | Literal["auto"] | None
    """The side of the random square crop of each image. Auto keeps 84% of each side. Takes a
    whole number from 3, or auto."""
    contrastive_learning_rate: float | Callable[[float], float] | Literal["auto"] | None
    """The learning rate of the contrastive loss. Auto is `learning_rate`. Takes a number from 0
    to 1, or auto."""

class _Group46(TypedDict, total=False):
    goal_period: int
    """The number of steps between new goals from the high level. Takes a whole number from 1 to
    10000."""
    goal_dims: Sequence[int] | Literal["auto"] | None
    """The indices of the goal's coordinates, from 0, among the observation's continuous values.
    Auto is all of them. Takes a list of up to 256, each a whole number from 0, or auto."""
    goal_scale: Sequence[float] | Literal["auto"] | None
    """How far away a goal can be, in the observation's units: one number, or one for each
    coordinate. Auto is three running standard deviations of each, or 1 without
    `normalize_obs`. Takes a list of up to 256, each a number from 1e-12 to 1000000000000,
    or auto."""
    goal_noise_std: float | Callable[[float], float]
    """The standard deviation of the exploration noise on a goal, where goals range from -1 to 1.
    Takes a number from 0 to 1000."""
    goal_reward: Literal["distance", "cosine", "progress"]
    """The intrinsic reward of the low level. Takes distance or cosine or progress."""
    task_reward_weight: float | Callable[[float], float] | Literal["auto"] | None
    """The weight of the environment's reward in the low level's reward. Auto is 1 with
    `goal_reward=progress`, and otherwise 0. Takes a number from 0 to 1000000000000, or
    auto."""
    high_update_interval: int
    """The number of low-level updates per high-level update. Takes a whole number from 1."""
    high_actor_learning_rate: float | Callable[[float], float] | Literal["auto"] | None
    """The learning rate of the high level's actor. Auto is the low level's. Takes a number from
    0 to 1, or auto."""
    high_critic_learning_rate: float | Callable[[float], float] | Literal["auto"] | None
    """The learning rate of the high level's critics. Auto is the low level's. Takes a number
    from 0 to 1, or auto."""
    high_actor_arch: Sequence[int] | Literal["auto"] | None
    """The widths of the hidden layers of the high level's actor. Auto is those of the low
    level's. Takes a list of up to 256, each a whole number from 1, or auto."""
    high_critic_arch: Sequence[int] | Literal["auto"] | None
    """The widths of the hidden layers of the high level's critics. Auto is those of the low
    level's. Takes a list of up to 256, each a whole number from 1, or auto."""
    high_reward_scale: float
    """The factor on the high level's summed rewards. Takes a number from 1e-12 to 1000000000000."""
    relabel: bool
    """HIRO's off-policy correction: learn from each stored segment under the goal that best
    explains its actions to the current low level. Takes true or false."""
    n_candidates: int
    """The number of candidate goals for `relabel`. Takes a whole number from 2 to 1000."""

class _Group47(TypedDict, total=False):
    alpha: float | Callable[[float], float]
    """The weight of the critic's value against staying close to the logged actions. 0 is
    behavior cloning. Takes a number from 0 to 1000000."""

class _Group48(TypedDict, total=False):
    expectile: float | Callable[[float], float]
    """The expectile of the logged actions' Q-values that a state's value learns: 0.5 for their
    mean, and towards 1 for the best. Takes a number from 0.5 to 0.999."""
    beta: float | Callable[[float], float]
    """How strongly the policy prefers logged actions with a high advantage. 0 is behavior
    cloning. Takes a number from 0 to 1000000."""
    max_weight: float | Callable[[float], float]
    """The clip on the advantage weights in the policy's loss. Takes a number from 1 to 1000000."""
    normalize_advantage: bool
    """Divide each batch's advantages by their root mean square. Takes true or false."""

class _DQN(
    _Layers,
    _Group0,
    _Group1,
    _Group2,
    _Group3,
    _Group5,
    _Group6,
    _Group7,
    _Group8,
    _Group11,
    total=False,
): ...

class DQN(Agent):
    """Deep Q-network: learns action values from replayed steps. Action spaces: Discrete."""

    def __init__(
        self, env: Environment | Spaces | None = None, **settings: Unpack[_DQN]
    ) -> None: ...

class _DoubleDQN(
    _Layers,
    _Group0,
    _Group1,
    _Group2,
    _Group3,
    _Group5,
    _Group6,
    _Group7,
    _Group8,
    _Group11,
    total=False,
): ...

class DoubleDQN(Agent):
    """DQN that overestimates less. Action spaces: Discrete."""

    def __init__(
        self, env: Environment | Spaces | None = None, **settings: Unpack[_DoubleDQN]
    ) -> None: ...

class _DuelingDQN(
    _Layers,
    _Group0,
    _Group1,
    _Group2,
    _Group3,
    _Group5,
    _Group6,
    _Group7,
    _Group8,
    _Group11,
    total=False,
): ...

class DuelingDQN(Agent):
    """Double DQN that learns a state's value apart from each action's advantage. Action spaces:
    Discrete."""

    def __init__(
        self, env: Environment | Spaces | None = None, **settings: Unpack[_DuelingDQN]
    ) -> None: ...

class _PrioritizedDQN(
    _Layers,
    _Group0,
    _Group1,
    _Group2,
    _Group3,
    _Group5,
    _Group6,
    _Group7,
    _Group8,
    _Group11,
    total=False,
): ...

class PrioritizedDQN(Agent):
    """DQN that replays surprising steps more often. Action spaces: Discrete."""

    def __init__(
        self, env: Environment | Spaces | None = None, **settings: Unpack[_PrioritizedDQN]
    ) -> None: ...

class _NStepDQN(
    _Layers, _Group0, _Group5, _Group6, _Group7, _Group8, _Group11, _Group12, total=False
): ...

class NStepDQN(Agent):
    """Q-learning from short rollouts of many environments, without replay. Action spaces:
    Discrete."""

    def __init__(
        self, env: Environment | Spaces | None = None, **settings: Unpack[_NStepDQN]
    ) -> None: ...

class _AveragedDQN(
    _Layers,
    _Group0,
    _Group1,
    _Group2,
    _Group3,
    _Group5,
    _Group6,
    _Group7,
    _Group8,
    _Group11,
    _Group31,
    total=False,
): ...

class AveragedDQN(Agent):
    """DQN that steadies its targets by averaging past networks. Action spaces: Discrete."""

    def __init__(
        self, env: Environment | Spaces | None = None, **settings: Unpack[_AveragedDQN]
    ) -> None: ...

class _BootstrappedDQN(
    _Layers,
    _Group0,
    _Group1,
    _Group2,
    _Group3,
    _Group5,
    _Group6,
    _Group7,
    _Group8,
    _Group11,
    _Group32,
    total=False,
): ...

class BootstrappedDQN(Agent):
    """An ensemble of DQNs that explores deeply, by following one for a whole episode. Action
    spaces: Discrete."""

    def __init__(
        self, env: Environment | Spaces | None = None, **settings: Unpack[_BootstrappedDQN]
    ) -> None: ...

class _C51(
    _Layers,
    _Group0,
    _Group1,
    _Group2,
    _Group3,
    _Group5,
    _Group6,
    _Group7,
    _Group8,
    _Group21,
    _Group27,
    total=False,
): ...

class C51(Agent):
    """Categorical DQN: learns the distribution of returns, over fixed atoms. Action spaces:
    Discrete."""

    def __init__(
        self, env: Environment | Spaces | None = None, **settings: Unpack[_C51]
    ) -> None: ...

class _Rainbow(
    _Layers,
    _Group0,
    _Group1,
    _Group2,
    _Group3,
    _Group5,
    _Group6,
    _Group7,
    _Group8,
    _Group21,
    _Group27,
    total=False,
): ...

class Rainbow(Agent):
    """C51 with double targets, dueling and noisy layers, n-step returns and priorities. Action
    spaces: Discrete."""

    def __init__(
        self, env: Environment | Spaces | None = None, **settings: Unpack[_Rainbow]
    ) -> None: ...

class _QRDQN(
    _Layers,
    _Group0,
    _Group1,
    _Group2,
    _Group3,
    _Group5,
    _Group6,
    _Group7,
    _Group8,
    _Group28,
    _Group33,
    total=False,
): ...

class QRDQN(Agent):
    """Quantile regression DQN: learns the distribution of returns, as fixed quantiles. Action
    spaces: Discrete."""

    def __init__(
        self, env: Environment | Spaces | None = None, **settings: Unpack[_QRDQN]
    ) -> None: ...

class _IQN(
    _Layers,
    _Group0,
    _Group1,
    _Group2,
    _Group3,
    _Group5,
    _Group6,
    _Group7,
    _Group8,
    _Group28,
    _Group34,
    total=False,
): ...

class IQN(Agent):
    """Implicit quantile network: learns the return at any quantile. Action spaces: Discrete."""

    def __init__(
        self, env: Environment | Spaces | None = None, **settings: Unpack[_IQN]
    ) -> None: ...

class _SoftQ(
    _Layers, _Group0, _Group1, _Group2, _Group3, _Group5, _Group7, _Group11, _Group35, total=False
): ...

class SoftQ(Agent):
    """Soft Q-learning: tries each action the more often the better it seems. Action spaces:
    Discrete."""

    def __init__(
        self, env: Environment | Spaces | None = None, **settings: Unpack[_SoftQ]
    ) -> None: ...

class _MaxSQN(
    _Layers,
    _Group0,
    _Group1,
    _Group2,
    _Group3,
    _Group5,
    _Group6,
    _Group7,
    _Group11,
    _Group13,
    _Group22,
    _Group36,
    total=False,
): ...

class MaxSQN(Agent):
    """Twin Q-networks with a softmax policy, whose temperature is learned. Action spaces:
    Discrete."""

    def __init__(
        self, env: Environment | Spaces | None = None, **settings: Unpack[_MaxSQN]
    ) -> None: ...

class _PQN(_Layers, _Group0, _Group6, _Group12, _Group23, _Group37, total=False): ...

class PQN(Agent):
    """Q(lambda) with layer norm, without replay or a target network. Action spaces: Discrete."""

    def __init__(
        self, env: Environment | Spaces | None = None, **settings: Unpack[_PQN]
    ) -> None: ...

class _VPG(_Layers, _Group0, _Group4, _Group12, _Group14, _Group18, _Group20, total=False): ...

class VPG(Agent):
    """Vanilla policy gradient: the simplest, from whole returns. Action spaces: any."""

    def __init__(
        self, env: Environment | Spaces | None = None, **settings: Unpack[_VPG]
    ) -> None: ...

class _A2C(_Layers, _Group0, _Group4, _Group12, _Group14, _Group18, _Group20, total=False): ...

class A2C(Agent):
    """Advantage actor-critic: one policy gradient step for each short rollout. Action spaces:
    any."""

    def __init__(
        self, env: Environment | Spaces | None = None, **settings: Unpack[_A2C]
    ) -> None: ...

class _PPO(
    _Layers,
    _Group0,
    _Group1,
    _Group4,
    _Group12,
    _Group14,
    _Group18,
    _Group20,
    _Group23,
    _Group29,
    total=False,
): ...

class PPO(Agent):
    """Proximal policy optimization: robust, and the first one to try. Action spaces: any."""

    def __init__(
        self, env: Environment | Spaces | None = None, **settings: Unpack[_PPO]
    ) -> None: ...

class _IMPALA(_Layers, _Group0, _Group4, _Group12, _Group14, _Group18, _Group38, total=False): ...

class IMPALA(Agent):
    """Asynchronous actors, whose stale steps V-trace corrects for. Action spaces: any."""

    def __init__(
        self, env: Environment | Spaces | None = None, **settings: Unpack[_IMPALA]
    ) -> None: ...

class _OptionCritic(
    _Layers, _Group0, _Group5, _Group6, _Group12, _Group14, _Group39, total=False
): ...

class OptionCritic(Agent):
    """Learns a few options, each lasting several steps, and when to switch. Action spaces:
    Discrete."""

    def __init__(
        self, env: Environment | Spaces | None = None, **settings: Unpack[_OptionCritic]
    ) -> None: ...

class _DDPG(
    _Layers,
    _Group0,
    _Group1,
    _Group2,
    _Group3,
    _Group4,
    _Group9,
    _Group10,
    _Group15,
    _Group19,
    total=False,
): ...

class DDPG(Agent):
    """Deep deterministic policy gradient: an actor that follows its critic's gradient. Action
    spaces: Discrete or Box with finite bounds (within 1e9)."""

    def __init__(
        self, env: Environment | Spaces | None = None, **settings: Unpack[_DDPG]
    ) -> None: ...

class _TD3(
    _Layers,
    _Group0,
    _Group1,
    _Group2,
    _Group3,
    _Group4,
    _Group9,
    _Group10,
    _Group15,
    _Group16,
    _Group19,
    _Group24,
    total=False,
): ...

class TD3(Agent):
    """Twin delayed DDPG: DDPG that does not chase its critic's errors. Action spaces: Discrete
    or Box with finite bounds (within 1e9)."""

    def __init__(
        self, env: Environment | Spaces | None = None, **settings: Unpack[_TD3]
    ) -> None: ...

class _SAC(
    _Layers,
    _Group0,
    _Group1,
    _Group2,
    _Group3,
    _Group4,
    _Group9,
    _Group10,
    _Group13,
    _Group17,
    _Group22,
    _Group30,
    total=False,
): ...

class SAC(Agent):
    """Soft actor-critic: continuous control from few steps. Action spaces: Discrete or Box with
    finite bounds (within 1e9)."""

    def __init__(
        self, env: Environment | Spaces | None = None, **settings: Unpack[_SAC]
    ) -> None: ...

class _TQC(
    _Layers,
    _Group0,
    _Group1,
    _Group2,
    _Group3,
    _Group4,
    _Group9,
    _Group10,
    _Group13,
    _Group16,
    _Group17,
    _Group25,
    _Group40,
    total=False,
): ...

class TQC(Agent):
    """Truncated quantile critics: SAC whose targets drop the highest quantiles of the return.
    Action spaces: Box with finite bounds (within 1e9)."""

    def __init__(
        self, env: Environment | Spaces | None = None, **settings: Unpack[_TQC]
    ) -> None: ...

class _CrossQ(
    _Layers,
    _Group0,
    _Group1,
    _Group2,
    _Group3,
    _Group4,
    _Group10,
    _Group13,
    _Group16,
    _Group17,
    _Group25,
    _Group41,
    total=False,
): ...

class CrossQ(Agent):
    """SAC with batch renormalization in place of target networks. Action spaces: Box with finite
    bounds (within 1e9)."""

    def __init__(
        self, env: Environment | Spaces | None = None, **settings: Unpack[_CrossQ]
    ) -> None: ...

class _XQC(
    _Layers,
    _Group0,
    _Group1,
    _Group2,
    _Group3,
    _Group4,
    _Group9,
    _Group10,
    _Group13,
    _Group16,
    _Group17,
    _Group21,
    _Group25,
    _Group42,
    total=False,
): ...

class XQC(Agent):
    """SAC with a well-conditioned critic: continuous control from the fewest steps. Action
    spaces: Box with finite bounds (within 1e9)."""

    def __init__(
        self, env: Environment | Spaces | None = None, **settings: Unpack[_XQC]
    ) -> None: ...

class _GRAC(
    _Layers,
    _Group0,
    _Group1,
    _Group2,
    _Group3,
    _Group4,
    _Group10,
    _Group15,
    _Group17,
    _Group43,
    total=False,
): ...

class GRAC(Agent):
    """Actor-critic without target networks, whose actions a search improves. Action spaces: Box
    with finite bounds (within 1e9)."""

    def __init__(
        self, env: Environment | Spaces | None = None, **settings: Unpack[_GRAC]
    ) -> None: ...

class _PDDDPG(
    _Layers,
    _Group0,
    _Group1,
    _Group2,
    _Group3,
    _Group4,
    _Group9,
    _Group10,
    _Group15,
    _Group19,
    _Group44,
    total=False,
): ...

class PDDDPG(Agent):
    """Primal-dual DDPG: the most reward, with a cost kept within a limit. Action spaces:
    Discrete or Box with finite bounds (within 1e9)."""

    def __init__(
        self, env: Environment | Spaces | None = None, **settings: Unpack[_PDDDPG]
    ) -> None: ...

class _CURL(
    _Layers,
    _Group0,
    _Group1,
    _Group2,
    _Group3,
    _Group4,
    _Group9,
    _Group10,
    _Group13,
    _Group17,
    _Group22,
    _Group30,
    _Group45,
    total=False,
): ...

class CURL(Agent):
    """SAC from pixels, whose encoder also learns to match two crops of an image. Action spaces:
    Discrete or Box with finite bounds (within 1e9)."""

    def __init__(
        self, env: Environment | Spaces | None = None, **settings: Unpack[_CURL]
    ) -> None: ...

class _HIRO(
    _Layers,
    _Group0,
    _Group1,
    _Group2,
    _Group3,
    _Group4,
    _Group9,
    _Group10,
    _Group15,
    _Group16,
    _Group19,
    _Group24,
    _Group46,
    total=False,
): ...

class HIRO(Agent):
    """Two levels of TD3: one sets goals, and the other reaches them. Action spaces: Discrete or
    Box with finite bounds (within 1e9)."""

    def __init__(
        self, env: Environment | Spaces | None = None, **settings: Unpack[_HIRO]
    ) -> None: ...

class _MADDPG(
    _Layers,
    _Group0,
    _Group1,
    _Group2,
    _Group3,
    _Group4,
    _Group9,
    _Group10,
    _Group15,
    _Group19,
    total=False,
): ...

class MADDPG(Agent):
    """Multi-agent DDPG: agents that act alone, and critics that see them all. Action spaces:
    Discrete or Box with finite bounds (within 1e9)."""

    def __init__(
        self, env: Environment | Spaces | None = None, **settings: Unpack[_MADDPG]
    ) -> None: ...

class _MAPPO(
    _Layers,
    _Group0,
    _Group1,
    _Group4,
    _Group12,
    _Group14,
    _Group18,
    _Group20,
    _Group23,
    _Group29,
    total=False,
): ...

class MAPPO(Agent):
    """PPO for a team, whose critic sees the whole state. Action spaces: any."""

    def __init__(
        self, env: Environment | Spaces | None = None, **settings: Unpack[_MAPPO]
    ) -> None: ...

class _BC(_Layers, _Group0, _Group1, _Group2, _Group26, total=False): ...

class BC(Agent):
    """Behavior cloning: do as the demonstrations do, with no rewards. Action spaces: any."""

    def __init__(
        self, env: Environment | Spaces | None = None, **settings: Unpack[_BC]
    ) -> None: ...

class _TD3BC(
    _Layers, _Group0, _Group1, _Group2, _Group9, _Group16, _Group24, _Group26, _Group47, total=False
): ...

class TD3BC(Agent):
    """TD3+BC: TD3 on a log alone, whose actor stays close to the logged actions. Action spaces:
    Box with finite bounds (within 1e9)."""

    def __init__(
        self, env: Environment | Spaces | None = None, **settings: Unpack[_TD3BC]
    ) -> None: ...

class _IQL(_Layers, _Group0, _Group1, _Group2, _Group9, _Group26, _Group48, total=False): ...

class IQL(Agent):
    """Implicit Q-learning: a better policy than the logged one, from its log alone. Action
    spaces: any."""

    def __init__(
        self, env: Environment | Spaces | None = None, **settings: Unpack[_IQL]
    ) -> None: ...
