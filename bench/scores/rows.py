"""What is scored, and what it should reach."""

from dataclasses import dataclass
from math import inf


@dataclass(frozen=True)
class Row:
    """The median of `figure` should lie from `least` to `most`."""

    algo: str
    env: str
    steps: str
    least: float = -inf
    most: float = inf
    settings: str = ""
    figure: str = "return_mean"
    seeds: int = 5


def each(algos: str, env: str, steps: str, least: float) -> list[Row]:
    return [Row(algo, env, steps, least) for algo in algos.split()]


Q_LEARNERS = """dqn double-dqn dueling-dqn prioritized-dqn averaged-dqn bootstrapped-dqn c51 rainbow
    qr-dqn iqn soft-q maxsqn"""
VARIANTS = [f"variant={name}" for name in ["paper", "bounded", "single-critic"]]
LIKE_HIRO = "--preset=Pendulum-v1 train_freq=4"
CONTINUOUS = "env_kwargs.continuous_actions=true"

ROWS = [
    *each(f"ppo {Q_LEARNERS} ddpg td3 sac", "CartPole-v1", "100k", 475),
    Row("sac", "CartPole-v1", "100k", 475, settings="discrete_form=gumbel"),
    Row("pd-ddpg", "variants:CartPole-free", "100k", 475, settings="--preset=CartPole-v1"),
    *each("n-step-dqn vpg a2c impala option-critic", "CartPole-v1", "500k", 475),
    Row("ppo", "Acrobot-v1", "300k", -100),
    Row("dqn", "Acrobot-v1", "200k", -100),
    Row("ppo", "MountainCar-v0", "1M", -115),
    Row("dqn", "MountainCar-v0", "200k", -115),
    Row("ppo", "Pendulum-v1", "300k", -200),
    *each("vpg a2c", "Pendulum-v1", "1M", -200),
    *each("ddpg td3 sac", "Pendulum-v1", "20k", -200),
    *[Row("grac", "Pendulum-v1", "15k", -200, settings=variant) for variant in VARIANTS],
    Row("ppo", "MountainCarContinuous-v0", "200k", 90),
    *each("ddpg td3", "MountainCarContinuous-v0", "100k", 90),
    Row("ppo", "Hopper-v5", "300k", 1000),
    *[Row("grac", "InvertedDoublePendulum-v5", "50k", 9100, settings=v, seeds=3) for v in VARIANTS],
    # 10,000 episodes. The one good path pays 0.99, and every other at most 0.
    Row("bootstrapped-dqn", "DeepSea-v0", "200k", 0.98, settings="env_kwargs.size=20"),
    Row("dqn", "DeepSea-v0", "200k", most=0, settings="env_kwargs.size=20"),
    # The limit is 0.8. A point that never leaves its start scores -20.
    Row("pd-ddpg", "PointHazard-v0", "200k", 0.72, 0.88, figure="discounted_cost"),
    Row("pd-ddpg", "PointHazard-v0", "200k", -2.5),
    Row("ddpg", "PointHazard-v0", "200k", 1.6, figure="discounted_cost"),
    *each("ppo dqn", "CartPoleNoVel-v1", "200k", 400),
    *[
        Row(a, "CartPoleNoVel-v1", "200k", most=100, settings="recurrent=none")
        for a in ["ppo", "dqn"]
    ],
    Row("ppo", "SparseMaze-v0", "500k", 0.8),
    Row("ppo", "SparseMaze-v0", "500k", most=0.2, settings="curiosity=false"),
    # CURL is to be ahead of SAC, which has the same preset.
    *[Row(algo, "PendulumPixels-v0", "100k", -300, seeds=3) for algo in ["curl", "sac"]],
    *[Row(algo, "PendulumPixels-v0", "5k", settings="train_freq=1") for algo in ["curl", "sac"]],
    Row("hiro", "PointMaze-v0", "500k", 0.8),
    Row("hiro", "PointMaze-v0", "500k", settings="relabel=false"),
    Row("td3", "PointMaze-v0", "1M", most=0.2, settings=LIKE_HIRO, seeds=3),
    Row(
        "td3",
        "PointMaze-v0",
        "300k",
        settings=f"{LIKE_HIRO} action_noise=ou noise_std=0.5 ou_dt=0.1",
    ),
    Row("maddpg", "Navigation-v0", "300k"),
    Row("maddpg", "pz:mpe2.simple_spread_v4", "200k", -15, settings=CONTINUOUS, seeds=3),
    Row("maddpg", "pz:mpe2.simple_speaker_listener_v4", "100k", settings=CONTINUOUS, seeds=3),
    *each("ppo dqn", "variants:CartPole-x1000", "200k", 475),
    Row("ppo", "variants:Acrobot-x1000", "300k", -100),
    Row("dqn", "variants:Acrobot-x1000", "200k", -100),
    Row("ppo", "variants:Pendulum-x1000", "300k", -200),
    Row("sac", "variants:Pendulum-x1000", "20k", -200),
]
