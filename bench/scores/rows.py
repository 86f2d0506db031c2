"""What is scored, and what it should reach."""

from dataclasses import dataclass, replace
from math import inf

# Settings are chosen on seeds from 11.
FIRST_SEED = 101


@dataclass(frozen=True)
class Row:
    """The median of `figure` should lie from `low` to `high`.

    Runs of over a minute have 3 `seeds`, and those of over half an hour 1.
    """

    algo: str
    env: str
    steps: str
    low: float = -inf
    high: float = inf
    settings: str = ""
    figure: str = "return_mean"
    seeds: int = 5
    unlisted: str = ""
    """More settings, which the text of the page gives."""

    @property
    def all_settings(self) -> str:
        return f"{self.unlisted} {self.settings}".strip()

    @property
    def name(self) -> str:
        """Rows of one name look at the same runs."""
        return f"{self.algo} {self.env} {self.steps} {self.settings}".strip()

    @property
    def thousands(self) -> int:
        """Its steps."""
        return int(self.steps.replace("M", "000").removesuffix("k"))

    @property
    def other_lengths(self) -> list["Row"]:
        """A third of the steps and three times, if it has a target. Long runs get one seed."""
        if self.low == -inf or self.unit != 1 or self.seeds == 1:
            return []
        return [
            replace(self, steps=f"{round(self.thousands / 3)}k", seeds=5 if self.seeds == 5 else 1),
            replace(self, steps=f"{self.thousands * 3}k", seeds=1),
        ]

    @property
    def episodes(self) -> int:
        is_outside = self.env.endswith(("-v5", "-v3", "v4")) or self.env.startswith("MinAtar")
        return 20 if is_outside else 100

    @property
    def unit(self) -> float:
        """What its returns are divided by."""
        return 1000 if self.env.endswith("x1000") else 1


def each(algos: str, env: str, steps: str, low: float) -> list[Row]:
    return [Row(algo, env, steps, low) for algo in algos.split()]


def discrete(task: str, steps: list[str], low: float) -> list[Row]:
    """Every algorithm that chooses from a vector. `steps` are those with replay and without."""
    env, (few, many) = f"{task}-v1", steps
    q_learners = """dqn double-dqn dueling-dqn prioritized-dqn averaged-dqn bootstrapped-dqn c51
        rainbow qr-dqn iqn soft-q maxsqn"""
    return [
        *each(f"ppo {q_learners} ddpg td3 sac", env, few, low),
        Row("sac", env, few, low, settings="discrete_form=gumbel"),
        Row("pd-ddpg", f"variants:{task}-free", few, low, settings=f"--preset={env}"),
        *each("n-step-dqn pqn vpg a2c impala option-critic", env, many, low),
    ]


VARIANTS = [f"variant={name}" for name in ["paper", "bounded", "single-critic"]]
LIKE_HIRO = "--preset=Pendulum-v1 train_freq=4"
OU_NOISE = "action_noise=ou noise_std=0.5 ou_dt=0.1"
CONTINUOUS = "env_kwargs.continuous_actions=true"
ON_PUSH = "net_arch=64,64 learning_rate=1e-3 batch_size=128 train_freq=4 tau=0.02"
HIRO_ON_PUSH = f"""{ON_PUSH} goal_dims=0,1 goal_scale=1 goal_period=10 high_update_interval=4
    gamma=0.95 goal_noise_std=0.5 task_reward_weight=0"""
PUSHING = [
    ("hiro", "", HIRO_ON_PUSH),
    ("hiro", "relabel=false", HIRO_ON_PUSH),
    ("hiro", "goal_reward=distance", HIRO_ON_PUSH),
    ("hiro", "goal_reward=distance relabel=false", HIRO_ON_PUSH),
    ("td3", "", f"{ON_PUSH} action_noise=pink noise_std=0.5 n_steps=3"),
]
LIKE_GRAC = "--preset=none net_arch=64,64 batch_size=128"
CHEETAH, PONG = "HalfCheetah-v5", "PongNoFrameskip-v4"

SECTIONS = {
    "Classic control": [
        *discrete("CartPole", ["100k", "500k"], 475),
        *discrete("Acrobot", ["200k", "1M"], -100),
        *each("dqn qr-dqn rainbow", "MountainCar-v0", "200k", -115),
        Row("ppo", "MountainCar-v0", "1M", -115),
        Row("ppo", "Pendulum-v1", "300k", -200),
        *each("vpg a2c", "Pendulum-v1", "1M", -200),
        *each("ddpg td3 sac tqc crossq xqc", "Pendulum-v1", "20k", -200),
        *[Row("grac", "Pendulum-v1", "15k", -200, settings=variant) for variant in VARIANTS],
        Row("ppo", "MountainCarContinuous-v0", "200k", 90),
        *each("ddpg td3", "MountainCarContinuous-v0", "100k", 90),
    ],
    "Box2D, MuJoCo and games": [
        Row("ppo", "LunarLander-v3", "1M", 200),
        Row("rainbow", "LunarLander-v3", "300k", 200, seeds=3),
        Row("ppo", "Hopper-v5", "1M", 2200, seeds=3),
        Row("ppo", "Walker2d-v5", "1M", 2200, seeds=3),
        Row("ppo", CHEETAH, "1M", 3000, seeds=3),
        Row("td3", CHEETAH, "1M", 8500, seeds=3),
        Row("sac", CHEETAH, "1M", 8500, seeds=3),
        *[Row("grac", "InvertedDoublePendulum-v5", "50k", 9100, settings=v) for v in VARIANTS],
        Row("dqn", "MinAtar/Breakout-v0", "1M", 9, seeds=3),
        Row("rainbow", "MinAtar/Breakout-v0", "1M", 9, seeds=3),
        Row("ppo", PONG, "1M", -10, settings="schedule_steps=10M", seeds=1),
    ],
    "What each feature is for": [
        *each("ppo dqn", "CartPoleNoVel-v1", "200k", 400),
        *[
            Row(a, "CartPoleNoVel-v1", "200k", high=100, settings="recurrent=none")
            for a in ["ppo", "dqn"]
        ],
        # 10,000 episodes. The one good path pays 0.99, and every other at most 0.
        Row("bootstrapped-dqn", "DeepSea-v0", "200k", 0.98, settings="env_kwargs.size=20"),
        Row("dqn", "DeepSea-v0", "200k", high=0, settings="env_kwargs.size=20"),
        Row("ppo", "SparseMaze-v0", "500k", 0.8),
        Row("ppo", "SparseMaze-v0", "500k", high=0.2, settings="curiosity=false"),
        Row("hiro", "PointMaze-v0", "500k", 0.8),
        Row("hiro", "PointMaze-v0", "500k", settings="relabel=false"),
        Row("td3", "PointMaze-v0", "1M", high=0.2, settings=LIKE_HIRO),
        Row("td3", "PointMaze-v0", "300k", settings=f"{LIKE_HIRO} {OU_NOISE}"),
        *[
            Row(algo, "push:CarPush", steps, settings=own, unlisted=tuned)
            for steps in ["100k", "300k"]
            for algo, own, tuned in PUSHING
        ],
        *[Row(a, CHEETAH, "100k", seeds=3, unlisted=LIKE_GRAC) for a in ["grac", "td3"]],
        # The limit is 0.8. A point that never leaves its start scores -20.
        Row("pd-ddpg", "PointHazard-v0", "200k", 0.72, 0.88, figure="discounted_cost"),
        Row("pd-ddpg", "PointHazard-v0", "200k", -2.5),
        Row("ddpg", "PointHazard-v0", "200k", 1.6, figure="discounted_cost"),
        # CURL is to be ahead of SAC, which has the same preset.
        Row("curl", "PendulumPixels-v0", "100k", -300),
        Row("sac", "PendulumPixels-v0", "100k"),
        *[Row(a, "PendulumPixels-v0", "5k", settings="train_freq=1") for a in ["curl", "sac"]],
        Row("maddpg", "Navigation-v0", "300k"),
        Row("maddpg", "pz:mpe2.simple_spread_v4", "200k", -15, settings=CONTINUOUS, seeds=3),
        Row("maddpg", "pz:mpe2.simple_speaker_listener_v4", "100k", settings=CONTINUOUS),
    ],
    "Without presets, in other units": [
        *each("ppo dqn", "variants:CartPole-x1000", "200k", 475),
        Row("sac", "variants:CartPole-x1000", "200k", 475, seeds=3),
        *each("ppo dqn", "variants:Acrobot-x1000", "200k", -100),
        Row("sac", "variants:Acrobot-x1000", "200k", -100, seeds=3),
        Row("ppo", "variants:Pendulum-x1000", "300k", -200),
        Row("sac", "variants:Pendulum-x1000", "20k", -200),
    ],
}

PLOTTED = [row for row in SECTIONS["Box2D, MuJoCo and games"] if row.algo != "grac"]

LAGS = [0, 100, 300]
PUBLISHED_IMPALA = "center_advantage=false max_lag_kl=none"
UPDATES = {
    "V-trace": PUBLISHED_IMPALA,
    "uncorrected": f"{PUBLISHED_IMPALA} vtrace=false",
    "Kestrel's default": "",
}
# IMPALA with V-trace and without, as its actors are made to lag.
LAGGING = {
    (env, update, rate): [
        Row("impala", env, "500k", settings=f"policy_lag={lag} learning_rate={rate} {settings}")
        for lag in LAGS
    ]
    for env in ["CartPole-v1", "Acrobot-v1"]
    for update, settings in UPDATES.items()
    for rate in (["1e-3", "3e-4", "1e-4"] if settings else ["1e-3"])
}

ROWS = [row for rows in [*SECTIONS.values(), *LAGGING.values()] for row in rows]
ROWS += [other for row in ROWS for other in row.other_lengths]
