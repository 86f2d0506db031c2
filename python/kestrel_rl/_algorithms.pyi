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
    """The share of a critic's or Q-network's hidden units that are dropped while it is fitted.
    Actors, targets and acting drop none. Takes a number from 0 to 0.9."""
    learning_rate: float | Callable[[float], float]
    """The optimiser's step size. Takes a number from 0 to 1."""
    lr_schedule: Literal["constant", "linear", "cosine"]
    """Whether learning rates stay as they are, or fall until `schedule_steps`, linearly or along
    half a cosine. A run that goes on past that starts them afresh. Takes constant or
    linear or cosine."""
    lr_final_fraction: float | Callable[[float], float]
    """The share of each learning rate that is left where it has stopped falling. Takes a number
    from 0 to 1."""
    max_grad_norm: float | Callable[[float], float] | None
    """The length to which a longer gradient is scaled down. Takes a number above 0, or none."""
    optimizer: Literal["adam", "rmsprop"]
    """Adam, or RMSProp with decay 0.99. Takes adam or rmsprop."""
    optimizer_eps: float
    """What the optimiser adds to the root of the squared gradient's average. Takes a number from
    1e-12 to 1."""
    adam_beta1: float
    """The decay of Adam's average of the gradient. Takes a number from 0 to 0.999."""
    adam_beta2: float
    """The decay of Adam's average of the squared gradient. It must be at least the square of
    `adam_beta1`. Takes a number from 0 to 0.99999."""
    weight_decay: float
    """Each step first shrinks the weights by this times the learning rate, as AdamW does.
    Biases, norms and temperatures are left alone. Takes a number from 0 to 1000."""
    gamma: float
    """The discount of each later step's reward. Takes a number from 0 to 1."""
    normalize_obs: bool
    """Shift and scale each observed number by its running mean and deviation. Takes true or
    false."""
    normalize_reward: bool
    """Learn from rewards divided by the running deviation of the discounted return, without a
    large offset and with outliers clipped. Takes true or false."""
    reward_scale: float
    """What rewards are multiplied by before they are learned from. Without a `reward_transform`
    it turns `normalize_reward` off. Takes a number from 1e-12 to 1000000000000."""
    reward_transform: Literal["none", "sign", "clip", "tanh", "asymmetric_tanh"]
    """What is then made of each. Logs and evaluations keep to the environment's own rewards.
    Takes none or sign or clip or tanh or asymmetric_tanh."""
    encoders: Encoders
    """Your own layers: a list for the whole observation, or a table with a list for each part
    that is named. Takes a list of layers, or a table of such lists."""
    share_features_extractor: bool
    """The actor and the critics share the layers of `encoders` and `cnn`. Otherwise the actor
    has its own. Takes true or false."""
    cnn: Literal["auto", "nature", "small", "impala", "none"]
    """The convolutions that each image passes through, unless `encoders` names it. Auto is
    nature from 36 pixels a side, and small below. With none, the pixels are the features.
    Takes auto or nature or small or impala or none."""
    features_dim: int
    """The width of the dense layer that follows them. Takes a whole number from 1 to 1000000."""
    layer_norm: bool
    """End that layer with layer norm, in place of ReLU. Takes true or false."""
    channel_order: Literal["auto", "first", "last"]
    """Where an image's channels are among its last three axes. Auto takes the shorter end. Takes
    auto or first or last."""
    image_scale: Literal["auto", "bounds"]
    """What stands for 0 and 1 in an image. Auto is, with `normalize_obs`, the darkest and the
    brightest that each channel has been seen to hold. Otherwise it is the bounds of its
    space. Takes auto or bounds."""
    float_images: bool
    """Read a large `Box` of floats or wide integers as an image, and not as a vector. Takes true
    or false."""
    recurrent: Literal["none", "gru", "lstm"]
    """A memory of the episode so far, for tasks that hide part of their state. Takes none or gru
    or lstm."""
    memory_size: int
    """The units of that memory. Takes a whole number from 1 to 1000000."""
    critic_only: Sequence[str]
    """The parts of the observation that critics see and the actor does not, each by its key, or
    by keys with dots between them. In a team, `team_state` is the environment's
    `state()`, or else all observations. Takes a list of up to 256, each a name."""
    curiosity: bool
    """Add a bonus to the reward of each step whose outcome a learned model fails to predict.
    Takes true or false."""
    curiosity_coef: float
    """What that model's error is multiplied by, to give the bonus in the units that are learned.
    Takes a number from 0 to 1000000000000."""
    curiosity_beta: float
    """The share of its loss that is for predicting the outcome. The rest is for telling the
    action. Takes a number from 0 to 1."""
    curiosity_learning_rate: float
    """Its optimiser's step size. Takes a number from 0 to 1."""
    curiosity_dim: int
    """The number of features that it predicts. Takes a whole number from 1 to 4096."""
    groups: Sequence[str] | Literal["auto"] | None
    """The agents of a team that share weights. Each item is a group: names between `|`, where a
    final `*` stands for any ending. Any other agent has its own, so `[]` shares none.
    Auto groups those whose spaces agree. Takes a list of up to 256, each a name, or auto."""
    pool_size: int
    """The earlier policies that a game is trained against. Takes a whole number from 1 to 100."""
    pool_every: int | Literal["auto"] | None
    """The steps after which the policy joins that pool, in place of the oldest. Auto is a
    twentieth of the run. Takes a whole number from 1, or auto."""
    pool_fraction: float
    """The share of training's games that are against the pool. In the others, the policy plays
    every side. Takes a number from 0 to 1."""
    opponent: str | None
    """The file of a policy that a game's evaluations are played against, as well as against
    random play. Takes a name, or none."""
    seed: int
    """The seed of every random stream in training. Takes a whole number from 0."""
    steps: int
    """The length of a run that is given none, in environment steps summed over environments. On
    a log alone, each update counts as a step. Takes a whole number from 1."""
    schedule_steps: int | Literal["auto"] | None
    """The environment steps over which schedules run. Auto is `steps`, also once that is raised.
    Takes a whole number from 1, or auto."""
    schedules: Mapping[str, Any]
    """Values of the algorithm's own settings along `schedule_steps`, such as `{ clip_range =
    [[0, 0.2], [1, 0.05]] }`. Each point is a share of those steps and a value, with
    straight lines between them. Takes a table of names and values."""
    clone_warmup_steps: int
    """After a start from a policy that was trained on a log, the steps for which the actor is
    held still while the critics learn. Its updates then grow to their full size over ten
    times as many, while replay's returns shorten to `n_steps`. Takes a whole number from
    0."""
    n_envs: int
    """The environments that are stepped together. Takes a whole number from 1 to 65536."""
    env_kwargs: Mapping[str, Any]
    """Keyword arguments for an environment that is given by name. Takes a table of names and
    values."""
    wrappers: Sequence[str]
    """Wrappers around a Python environment that is given by name, from the inside out, such as
    `FrameStackObservation(stack_size=4)`. They are Gymnasium's, or those of the module in
    the name `MODULE:ID`. Takes a list of up to 256, each a name."""
    atari_preprocessing: bool | Literal["auto"] | None
    """Give an Atari game that is named by its id the usual wrappers: up to 30 idle steps at the
    start, each action for 4 frames, and a stack of 4 grey frames of 84 by 84. Auto does
    so unless the game is observed by its RAM. Takes true or false, or auto."""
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
    """The worker processes that step Python environments, or with 0 none. Auto shares an
    installed environment out between this process and others, where that pays. On Ray
    they take any environment, and auto or 0 is one for each, as far as the cluster has
    CPUs. Takes a whole number from 0 to 1024, or auto."""
    threads: int | Literal["auto"] | None
    """The most cores for an update, and for automatic `workers`. Auto is every core. Small
    networks use one. Takes a whole number from 1 to 1024, or auto."""
    device: Literal["cpu", "gpu"]
    """Where CNNs and wide networks train. The GPU needs a build with the feature `gpu`. Takes
    cpu or gpu."""
    precision: Literal["auto", "f32", "bf16"]
    """What the large matrix products of training are rounded to. Sums, weights and every
    prediction stay f32. Auto is f32. Takes auto or f32 or bf16."""
    eval_env: Environment | None
    """The environment of evaluations, if it is not that of training. A name gets the `wrappers`,
    but not the `env_kwargs`. Takes a name, or none."""
    eval_every: int | Literal["auto"] | None
    """The environment steps between evaluations, or 0 for none. Auto is a tenth of the run
    (1,000 to 50,000) if there is an `eval_env`, a rule for stopping, or a run directory
    and an environment to spare, and otherwise none. Takes a whole number from 0, or auto."""
    eval_episodes: int
    """The episodes of an evaluation. A game has 100 unless this is set. Takes a whole number
    from 1 to 1000000."""
    eval_max_steps: int
    """The steps at which an evaluation cuts an episode short. While this has its default, a
    run's own evaluations of a task without a time limit cut sooner, to take no more steps
    than training. Takes a whole number from 1."""
    eval_epsilon: float
    """The share of an evaluation's actions that are uniformly random. Takes a number from 0 to
    1."""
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
    """With a memory, the steps of an episode that are learned from together. Takes a whole
    number from 1."""

class _Group2(TypedDict, total=False):
    batch_size: int
    """The transitions of one update. Takes a whole number from 1."""
    augment: bool
    """Shift each image of a batch at random, by up to 4 pixels of 84 (Kostrikov et al., 2021).
    Takes true or false."""
    burn_in: int
    """The steps before them that only bring the memory up to date. Takes a whole number from 0."""

class _Group3(TypedDict, total=False):
    buffer_size: int
    """The transitions that are kept. Takes a whole number from 1 to 2000000000."""
    learning_starts: int
    """The transitions that are gathered, with uniformly random actions, before any update. Takes
    a whole number from 0."""
    train_freq: int
    """The steps of each environment between rounds of updates. Takes a whole number from 1."""
    gradient_steps: int
    """The updates of a round. With -1, they are as many as its steps, summed over environments.
    Takes a whole number from 1 to 1000000000, or -1."""
    overlap: bool
    """Take each round while the environments take the step that makes it due, and so without
    that step's transitions. With a slow simulator it saves up to half of the time. The
    environments get one of the `threads`, and no automatic `workers`. Takes true or
    false."""
    n_steps: int
    """The steps of reward that a target sums before it turns to a value. Takes a whole number
    from 1 to 100000."""
    prioritized: bool
    """Draw transitions more often the larger their last error was (Schaul et al., 2016). Takes
    true or false."""
    priority_alpha: float | Callable[[float], float]
    """The power of the error that a priority is. 0 draws uniformly. Takes a number from 0 to 1."""
    priority_beta: float | Callable[[float], float]
    """How far weights make up for the uneven draw at first. It rises to 1 at `schedule_steps`.
    Takes a number from 0 to 1."""
    priority_eps: float | Callable[[float], float]
    """What is added to each error, so that every transition can be drawn again. Takes a number
    from 1e-12."""
    data_fraction: float
    """The share of each batch that comes from logged data, which is then never replaced. With 0,
    a log is drawn and replaced like any other steps. Takes a number from 0 to 0.99."""
    her: bool
    """Hindsight replay: also learn from each step as if its goal had been one that its episode
    went on to achieve. Takes true or false."""
    n_sampled_goal: int
    """The transitions of a batch that get such a goal, for each that keeps its own. Takes a
    whole number from 1 to 1000."""
    stored_memory: bool
    """Start those from the memory that the policy had when it acted, and not from zeros. Takes
    true or false."""

class _Group4(TypedDict, total=False):
    actor_arch: Sequence[int] | Literal["auto"] | None
    """The widths of the actor's hidden layers. Auto is `net_arch`. Takes a list of up to 256,
    each a whole number from 1, or auto."""

class _Group5(TypedDict, total=False):
    target_update_interval: int
    """The environment steps between updates of the target network. Takes a whole number from 1."""

class _Group6(TypedDict, total=False):
    exploration_fraction: float | Callable[[float], float]
    """The part of `schedule_steps` over which epsilon falls. Takes a number from 0 to 1."""
    exploration_initial_eps: float | Callable[[float], float]
    """Epsilon at first: the share of actions, or of option-critic's options, that are random.
    Takes a number from 0 to 1."""
    exploration_final_eps: float | Callable[[float], float]
    """Epsilon at last. Takes a number from 0 to 1."""
    exploration_mid_eps: float | Callable[[float], float] | None
    """A third point on the way: epsilon at `exploration_mid_steps`. Takes a number from 0 to 1,
    or none."""
    exploration_mid_steps: int
    """The environment step of that third point. If the fall ends before it, the point lies
    halfway. Takes a whole number from 0."""

class _Group7(TypedDict, total=False):
    tau: float | Callable[[float], float]
    """The Polyak coefficient of each target update. 1 is a copy. Takes a number above 0, up to
    1."""
    dueling: bool
    """Have the last hidden layer twice: for the state's value, and for each action's advantage.
    Takes true or false."""
    noisy: bool
    """Explore by learned noise on the weights (Fortunato et al., 2018), beside any epsilon.
    Takes true or false."""

class _Group8(TypedDict, total=False):
    double: bool
    """Let the online network choose the next action, and the target network only score it. Takes
    true or false."""

class _Group9(TypedDict, total=False):
    tau: float | Callable[[float], float]
    """The Polyak coefficient of each target update. Takes a number above 0, up to 1."""

class _Group10(TypedDict, total=False):
    actor_learning_rate: float | Callable[[float], float] | Literal["auto"] | None
    """The actor's step size. Auto is `learning_rate`. Takes a number from 0 to 1, or auto."""
    critic_learning_rate: float | Callable[[float], float] | Literal["auto"] | None
    """The critics' step size. Auto is `learning_rate`. Takes a number from 0 to 1, or auto."""
    critic_arch: Sequence[int] | Literal["auto"] | None
    """The widths of each critic's hidden layers. Auto is `net_arch`. Takes a list of up to 256,
    each a whole number from 1, or auto."""
    n_critics: int | Literal["auto"] | None
    """The critics, whose minimum a target takes. Auto is one or two, as the algorithm has it.
    Takes a whole number from 1 to 64, or auto."""

class _Group11(TypedDict, total=False):
    huber_delta: float | Callable[[float], float] | None
    """The TD error beyond which the loss is linear. With none it is half the square throughout.
    Takes a number above 0, or none."""

class _Group12(TypedDict, total=False):
    n_steps: int
    """The steps of each environment in a rollout. Takes a whole number from 1."""

class _Group13(TypedDict, total=False):
    ent_coef: float | Callable[[float], float] | Literal["auto"] | None
    """The temperature alpha, which weighs entropy against reward. Auto learns it. Takes a number
    from 0, or auto."""
    ent_coef_init: float
    """Where a learned temperature starts. Takes a number from 1e-12 to 1000000000000."""
    ent_coef_final: float | Callable[[float], float] | None
    """What a temperature that is not learned goes to, linearly over `schedule_steps`. Takes a
    number from 0, or none."""

class _Group14(TypedDict, total=False):
    ent_coef: float | Callable[[float], float]
    """The weight of the entropy bonus. Takes a number from 0."""
    vf_coef: float | Callable[[float], float]
    """The weight of the value's squared error. Takes a number from 0."""

class _Group15(TypedDict, total=False):
    saturation_penalty: float | Callable[[float], float]
    """The weight of the squares of the actor's outputs before tanh or softmax. It keeps them
    where they still have a gradient. Takes a number from 0."""

class _Group16(TypedDict, total=False):
    policy_delay: int
    """The critics' updates for each one of the actor. Takes a whole number from 1."""

class _Group17(TypedDict, total=False):
    action_noise: Literal["gaussian", "pink"]
    """Whether the noise in its exploring actions is drawn anew for each step, or is pink, and so
    correlated in time. Takes gaussian or pink."""

class _Group18(TypedDict, total=False):
    log_std_init: float
    """The first ln std of continuous actions, where the bounds are -1 and 1. Takes a number from
    -20 to 20."""
    squash_mean: bool
    """Take tanh of the actor's outputs as the mean of continuous actions, as a clone does. Takes
    true or false."""
    critic_arch: Sequence[int] | Literal["auto"] | None
    """The widths of the critic's hidden layers. Auto is `net_arch`. Takes a list of up to 256,
    each a whole number from 1, or auto."""

class _Group19(TypedDict, total=False):
    action_noise: Literal["gaussian", "ou", "pink"]
    """Gaussian noise, drawn anew for each step, or noise that is correlated in time: pink, or
    Ornstein-Uhlenbeck (OU). Takes gaussian or ou or pink."""
    noise_std: float | Callable[[float], float]
    """Its sigma, where the actions' bounds are -1 and 1. Takes a number from 0 to 1000."""
    noise_clip: float | Callable[[float], float] | None
    """The most that Gaussian or pink noise adds or takes. Takes a number from 0, or none."""
    ou_theta: float | Callable[[float], float]
    """How fast OU noise returns to 0. Takes a number from 0 to 1."""
    ou_dt: float | Callable[[float], float]
    """The time that one step of it stands for. Takes a number above 0, up to 1."""

class _Group20(TypedDict, total=False):
    gae_lambda: float | Callable[[float], float]
    """How far advantages look ahead: 0 for one step, 1 for the whole episode. Takes a number
    from 0 to 1."""
    normalize_advantage: bool
    """Bring each rollout's advantages to mean 0 and deviation 1. Takes true or false."""
    value_target: Literal["gae", "return"]
    """What the value learns: itself plus the advantage, or the plain discounted return. Takes
    gae or return."""

class _Group21(TypedDict, total=False):
    n_atoms: int
    """The returns, evenly spaced, that a distribution is over. Takes a whole number from 2 to
    4096."""

class _Group22(TypedDict, total=False):
    target_entropy_ratio: float | Callable[[float], float]
    """The entropy that a learned temperature aims for, as a share of a uniform distribution's.
    Takes a number from 0 to 1."""

class _Group23(TypedDict, total=False):
    batch_size: int
    """The most transitions in a minibatch. Takes a whole number from 1."""

class _Group24(TypedDict, total=False):
    target_policy_noise: float | Callable[[float], float]
    """The sigma of the noise on a target's action, where the bounds are -1 and 1. Takes a number
    from 0 to 1000."""
    target_noise_clip: float | Callable[[float], float]
    """The most that this noise adds or takes. Takes a number from 0."""

class _Group25(TypedDict, total=False):
    target_entropy: float | Callable[[float], float] | Literal["auto"] | None
    """The entropy that a learned temperature aims for, where the actions' bounds are -1 and 1.
    Auto is minus the number of actions, or in XQC half of that. Takes a number, or auto."""

class _Group26(TypedDict, total=False):
    holdout_fraction: float
    """The share of the log, in whole episodes where it has enough, that is only measured on. A
    log of under 200 steps is all learned from. Takes a number from 0 to 0.5."""

class _Group27(TypedDict, total=False):
    v_min: float | Literal["auto"] | None
    """The lowest of them. A number turns `normalize_reward` off. Auto is -10, which suits
    normalised rewards. Takes a number from -1000000000000 to 1000000000000, or auto."""
    v_max: float | Literal["auto"] | None
    """The highest, on the same terms. Auto is 10. Takes a number from -1000000000000 to
    1000000000000, or auto."""
    return_bound: float | None
    """Normalised rewards are scaled down until every discounted return so far is within this.
    Below the atoms' reach, it leaves room for the distribution's tail. Takes a number
    from 0.01 to 10, or none."""

class _Group28(TypedDict, total=False):
    kappa: float | Callable[[float], float]
    """The error below which the loss is a square. Near the return's spread, it pulls the
    quantiles towards their mean. Takes a number from 1e-12."""

class _Group29(TypedDict, total=False):
    n_epochs: int
    """The passes over each rollout. Takes a whole number from 1 to 1000000."""
    clip_range: float | Callable[[float], float]
    """How far the ratio of new to old probability is pushed from 1. Takes a number above 0, up
    to 100."""
    rollback_margin: float | Callable[[float], float] | None
    """How far the logarithm of that ratio may stray beyond the clip before it is pulled back,
    whatever its advantage. This keeps a policy that has solved its task from collapsing.
    Takes a number above 0, or none."""
    clip_range_vf: float | Callable[[float], float] | None
    """How far a value is pushed from the one that it had when the rollout ended, in the units of
    the rewards that are learned from. Takes a number above 0, or none."""
    target_kl: float | Callable[[float], float] | None
    """A rollout's updates stop when a minibatch shows the policy to have moved by 1.5 times this
    KL divergence. Takes a number above 0, or none."""

class _Group30(TypedDict, total=False):
    target_entropy: float | Callable[[float], float] | Literal["auto"] | None
    """The entropy that a learned temperature aims for, where the actions' bounds are -1 and 1.
    Auto is minus the number of actions, or for a discrete one `target_entropy_ratio`.
    Takes a number, or auto."""
    discrete_form: Literal["exact", "gumbel"]
    """Whether the critics give a value for each discrete action, or take a drawn one as input.
    Takes exact or gumbel."""
    average_critics: bool
    """Whether the exact form takes the critics' mean. Their minimum shuns actions that are
    seldom tried. Takes true or false."""
    target_update_interval: int
    """The gradient steps between updates of the target critics. Takes a whole number from 1."""

class _Group31(TypedDict, total=False):
    n_targets: int
    """The past copies of the network that are averaged. Takes a whole number from 1 to 1024."""

class _Group32(TypedDict, total=False):
    n_heads: int
    """The networks of the ensemble. Each training episode follows one of them. Takes a whole
    number from 1 to 1024."""
    mask_prob: float
    """The chance that a head ever learns from a given transition. Takes a number above 0, up to
    1."""
    prior_scale: float
    """The weight of a frozen random network in each head, which keeps the heads apart where they
    have seen nothing. Takes a number from 0."""

class _Group33(TypedDict, total=False):
    n_quantiles: int
    """The quantiles of each action's return. Takes a whole number from 1 to 4096."""

class _Group34(TypedDict, total=False):
    n_quantiles: int
    """The fractions at which each transition's quantiles are learned. Takes a whole number from
    1 to 4096."""
    n_target_quantiles: int
    """The fractions at which its target's are drawn. Takes a whole number from 1 to 4096."""
    n_acting_quantiles: int
    """The fractions whose quantiles are averaged to choose an action. Takes a whole number from
    1 to 4096."""
    n_cosines: int
    """The cosines that a fraction is turned into. Takes a whole number from 2 to 4096."""
    embedding_arch: Sequence[int]
    """The hidden layers from them to a factor for each input of the last layer of `net_arch`.
    Takes a list of up to 256, each a whole number from 1."""

class _Group35(TypedDict, total=False):
    ent_coef: float | Callable[[float], float]
    """The temperature alpha: actions whose values differ by about this much are both tried.
    Takes a number from 1e-12."""
    ent_coef_final: float | Callable[[float], float] | None
    """What it goes to, linearly over `schedule_steps`. Takes a number from 0, or none."""
    soft_value: Literal["sum", "mean"]
    """Whether a state's value is the logarithm of a sum over actions, so that staying alive
    earns entropy, or of a mean. Takes sum or mean."""

class _Group36(TypedDict, total=False):
    n_critics: int
    """The Q-networks, whose minimum a target takes. Takes a whole number from 1 to 64."""

class _Group37(TypedDict, total=False):
    n_epochs: int
    """The passes over each rollout. Takes a whole number from 1 to 1000."""
    q_lambda: float | Callable[[float], float]
    """How far a target follows the rollout. With 0 it is one-step Q-learning. Takes a number
    from 0 to 1."""

class _Group38(TypedDict, total=False):
    vtrace: bool
    """Correct for the actors' stale weights. Without it, their steps count as the learner's own.
    Takes true or false."""
    rho_bar: float | Callable[[float], float]
    """The largest ratio of probabilities that weighs a TD error in the value's target. Takes a
    number above 0."""
    rho_pg: float | Callable[[float], float]
    """The largest that weighs the policy's gradient. Takes a number above 0."""
    c_bar: float | Callable[[float], float]
    """The largest that carries a later error back. Takes a number from 0."""
    trace_lambda: float | Callable[[float], float]
    """What a later error is multiplied by for each step that it is carried back. Takes a number
    from 0 to 1."""
    center_advantage: bool
    """Take each rollout's mean advantage, under the importance weights, from all of them. Takes
    true or false."""
    max_lag_kl: float | Callable[[float], float] | None
    """The KL divergence between the actors' policy and the learner's above which the learning
    rate is lowered for a while. Further apart, ratios are near 0, and nothing stops a
    policy that has overshot. Takes a number above 0, or none."""
    n_actors: int
    """The threads that share out the environments, each with its own copy of the weights. Takes
    a whole number from 1 to 1024."""
    queue_size: int
    """The unrolls, of `n_steps` from one actor each, that may wait for the learner. On Ray,
    those that each worker may be ahead of it. Takes a whole number from 1 to 1024."""
    policy_lag: int | Literal["auto"] | None
    """Act in turn with the learner, on weights this many updates old, so that a run repeats.
    With auto, the actors run freely. Takes a whole number from 0 to 10000, or auto."""

class _Group39(TypedDict, total=False):
    n_options: int
    """The policies among which it chooses, each of which lasts until it ends itself. Takes a
    whole number from 1 to 256."""
    termination_margin: float | Callable[[float], float]
    """The value by which an option may trail the others before it learns to end, in the units
    that are learned. Takes a number."""

class _Group40(TypedDict, total=False):
    n_quantiles: int
    """The quantiles of the return that each critic gives. Takes a whole number from 1 to 4096."""
    top_quantiles_to_drop_per_net: int
    """How many of the highest quantiles a target leaves out, for each critic. More make it more
    cautious. Takes a whole number from 0."""

class _Group41(TypedDict, total=False):
    renorm_warmup_steps: int
    """The steps that each network takes with plain batch norm, before renormalisation corrects
    it towards its running statistics. Takes a whole number from 0."""

class _Group42(TypedDict, total=False):
    v_min: float | Literal["auto"] | None
    """The lowest of them. A number turns `normalize_reward` off. Auto is -5, which suits
    normalised rewards. Takes a number from -1000000000000 to 1000000000000, or auto."""
    v_max: float | Literal["auto"] | None
    """The highest, on the same terms. Auto is 5. Takes a number from -1000000000000 to
    1000000000000, or auto."""
    return_bound: float
    """Normalised rewards are scaled down until every discounted return so far is within this.
    Below the atoms' reach, it leaves room for the distribution's tail. Takes a number
    from 0.01 to 5."""

class _Group43(TypedDict, total=False):
    variant: Literal["paper", "bounded", "single-critic"]
    """The paper's form; one that keeps values within what the rewards allow; or that with one
    critic. Takes paper or bounded or single-critic."""
    extra_critic_steps: int | Literal["auto"] | None
    """The most steps that the critics take on a batch after their first two. Auto is 4 for the
    paper's variant, and otherwise 51. Takes a whole number from 0 to 100000, or auto."""
    stop_ratio: float | Callable[[float], float] | Literal["auto"] | None
    """They stop once their loss is this share of what it was. Auto is 0.7 for the paper's
    variant, and otherwise 0.95. Takes a number from 0 to 1, or auto."""
    stop_ratio_final: float | Callable[[float], float]
    """What that share goes to by the last planned update, in the paper's variant. Takes a number
    from 0 to 1."""
    reward_min: float | Callable[[float], float] | Literal["auto"] | None
    """The lowest reward of a step, in the environment's units, from which the bounded variants
    take the lowest value. Auto is the lowest that has been seen lately, which also holds
    if that is lower still. Takes a number from -1000000000000 to 1000000000000, or auto."""
    reward_max: float | Callable[[float], float] | Literal["auto"] | None
    """The highest, on the same terms. Give it for a sparse reward, so that values are not capped
    before that has been seen. Takes a number from -1000000000000 to 1000000000000, or
    auto."""
    search_coef: float | Callable[[float], float]
    """How strongly the actor is drawn to the actions that the search finds. Takes a number from
    0."""

class _Group44(TypedDict, total=False):
    cost_limit: float | Callable[[float], float]
    """The most that the discounted cost from a state on may be, averaged over the states in
    replay. It is no limit on an episode's sum. Takes a number from
    -1000000000000000000000000000000 to 1000000000000000000000000000000."""
    multiplier_learning_rate: float | Callable[[float], float]
    """The step size of the Lagrange multiplier, which follows the excess of cost over the limit.
    Takes a number from 0 to 1."""
    multiplier_damping: float | Callable[[float], float]
    """What each unit of the present excess adds to that multiplier at once. It damps the swings
    of cost around the limit (Stooke et al., 2020). Takes a number from 0 to
    1000000000000."""
    normalize_cost: bool | Literal["auto"] | None
    """Learn from costs divided by the size that they usually reach. The limit stays in their own
    units. Auto is `normalize_reward`. Takes true or false, or auto."""
    cost_critic_learning_rate: float | Callable[[float], float] | Literal["auto"] | None
    """The cost critic's step size. Auto is that of the other critics. Takes a number from 0 to
    1, or auto."""

class _Group45(TypedDict, total=False):
    crop_size: int | Literal["auto"] | None
    """The side of the square that is cut from each image. Auto keeps 84% of each side. Takes a
    whole number from 3, or auto."""
    contrastive_learning_rate: float | Callable[[float], float] | Literal["auto"] | None
    """The step size of the contrastive loss. Auto is `learning_rate`. Takes a number from 0 to
    1, or auto."""

class _Group46(TypedDict, total=False):
    goal_period: int
    """The steps that a goal lasts. Takes a whole number from 1 to 10000."""
    goal_dims: Sequence[int] | Literal["auto"] | None
    """The coordinates that goals are about, counted from 0 among the observation's continuous
    values. Auto is all of them. Takes a list of up to 256, each a whole number from 0, or
    auto."""
    goal_scale: Sequence[float] | Literal["auto"] | None
    """How far a goal can lie, in the observation's units: one number, or one for each
    coordinate. Auto is three running deviations of each, or 1 without `normalize_obs`.
    Takes a list of up to 256, each a number from 1e-12 to 1000000000000, or auto."""
    goal_noise_std: float | Callable[[float], float]
    """The sigma of the noise on a goal in training, where goals reach from -1 to 1. Takes a
    number from 0 to 1000."""
    goal_reward: Literal["distance", "cosine", "progress"]
    """The intrinsic reward of the low level. Takes distance or cosine or progress."""
    task_reward_weight: float | Callable[[float], float] | Literal["auto"] | None
    """The weight of the environment's reward beside that. Auto is 1 with `progress`, and
    otherwise 0. Takes a number from 0 to 1000000000000, or auto."""
    high_update_interval: int
    """The low level's updates for each one of the high level. Takes a whole number from 1."""
    high_actor_learning_rate: float | Callable[[float], float] | Literal["auto"] | None
    """The step size of the high level's actor. Auto is that of the low level's. Takes a number
    from 0 to 1, or auto."""
    high_critic_learning_rate: float | Callable[[float], float] | Literal["auto"] | None
    """The step size of the high level's critics. Auto is that of the low level's. Takes a number
    from 0 to 1, or auto."""
    high_actor_arch: Sequence[int] | Literal["auto"] | None
    """The widths of the hidden layers of the high level's actor. Auto is those of the low
    level's. Takes a list of up to 256, each a whole number from 1, or auto."""
    high_critic_arch: Sequence[int] | Literal["auto"] | None
    """The widths of the hidden layers of the high level's critics. Auto is those of the low
    level's. Takes a list of up to 256, each a whole number from 1, or auto."""
    high_reward_scale: float
    """What the high level's sums of rewards are multiplied by. Takes a number from 1e-12 to
    1000000000000."""
    relabel: bool
    """Learn from each old segment under the goal that best explains its actions today. Takes
    true or false."""
    n_candidates: int
    """The goals that this is chosen from. Takes a whole number from 2 to 1000."""

class _Group47(TypedDict, total=False):
    alpha: float | Callable[[float], float]
    """The weight of the critic's value against staying close to the log. 0 is behaviour cloning.
    Takes a number from 0 to 1000000."""

class _Group48(TypedDict, total=False):
    expectile: float | Callable[[float], float]
    """Which logged actions a state's value stands for: 0.5 for their mean, and towards 1 for the
    best. Takes a number from 0.5 to 0.999."""
    beta: float | Callable[[float], float]
    """How strongly the policy prefers logged actions with a high advantage. 0 is behaviour
    cloning. Takes a number from 0 to 1000000."""
    max_weight: float | Callable[[float], float]
    """The most that one step counts for in the policy's loss. Takes a number from 1 to 1000000."""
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
    """Proximal policy optimisation: robust, and the first one to try. Action spaces: any."""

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
    """SAC with batch renormalisation in place of target networks. Action spaces: Box with finite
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
    """Behaviour cloning: do as the demonstrations do, with no rewards. Action spaces: any."""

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
