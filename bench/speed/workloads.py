"""The workloads: every setting once, in Stable-Baselines3's names, for all sides to read."""

from dataclasses import dataclass, replace
from typing import Any

Settings = dict[str, Any]

# Stable-Baselines3's defaults, spelled out because each other side has defaults of its own.
COMMON: Settings = {"gamma": 0.99, "n_envs": 1, "net_arch": [64, 64], "activation": "relu"}
PPO: Settings = COMMON | {
    "activation": "tanh",
    "learning_rate": 3e-4,
    "batch_size": 64,
    "max_grad_norm": 0.5,
    "n_steps": 2048,
    "n_epochs": 10,
    "gae_lambda": 0.95,
    "clip_range": 0.2,
    "ent_coef": 0.0,
    "vf_coef": 0.5,
}
A2C: Settings = COMMON | {
    "activation": "tanh",
    "learning_rate": 7e-4,
    "max_grad_norm": 0.5,
    "n_steps": 5,
    "gae_lambda": 1.0,
    "ent_coef": 0.0,
    "vf_coef": 0.5,
    "normalize_advantage": False,
}
DQN: Settings = COMMON | {
    "learning_rate": 1e-4,
    "batch_size": 32,
    "max_grad_norm": 10.0,
    "buffer_size": 1_000_000,
    "learning_starts": 100,
    "train_freq": 4,
    "gradient_steps": 1,
    "target_update_interval": 10_000,
    "exploration_fraction": 0.1,
    "exploration_final_eps": 0.05,
}
DQN_CARTPOLE: Settings = DQN | {
    "batch_size": 64,
    "learning_rate": 1e-3,
    "learning_starts": 1000,
    "train_freq": 1,
    "target_update_interval": 250,
    "buffer_size": 50_000,
}
SAC: Settings = COMMON | {
    "net_arch": [256, 256],
    "learning_rate": 3e-4,
    "batch_size": 256,
    "max_grad_norm": None,
    "buffer_size": 1_000_000,
    "learning_starts": 100,
    "train_freq": 1,
    "gradient_steps": 1,
    "tau": 0.005,
    "ent_coef": "auto",
}
SAC_PENDULUM: Settings = SAC | {"batch_size": 100, "net_arch": [64, 64], "learning_rate": 1e-3}
# Stable-Baselines3 has no noise unless it is given one.
TD3_PENDULUM: Settings = {key: value for key, value in SAC_PENDULUM.items() if key != "ent_coef"}
TD3_PENDULUM |= {"policy_delay": 2, "target_policy_noise": 0.2, "target_noise_clip": 0.5}
TD3_PENDULUM |= {"noise_std": 0.1}
PPO_PONG: Settings = PPO | {"n_envs": 8, "n_steps": 128, "batch_size": 256, "n_epochs": 4}
PPO_PONG |= {"net_arch": [], "features_dim": 512, "atari_preprocessing": True}

SIDES = {"kestrel": "Kestrel", "sb3": "SB3", "sbx": "SBX", "rltools": "RLtools"}


@dataclass(frozen=True)
class Workload:
    """One row of the table. Kestrel is to be `target` times as fast as the side `rival`."""

    name: str
    env: str
    steps: int
    settings: Settings
    target: float
    rival: str = "sb3"
    is_outside: bool = False
    """Whether Kestrel steps Gymnasium's environment too."""
    precision: str = "f32"

    @property
    def algo(self) -> str:
        return self.name.rpartition("-")[0]

    @property
    def eval_episodes(self) -> int:
        return 2 if "atari_preprocessing" in self.settings else 20

    def runs_on(self, side: str) -> bool:
        if self.algo not in ["ppo", "sac", "dqn"] or "atari_preprocessing" in self.settings:
            return side in ["kestrel", "sb3"]
        return side != "rltools" or self.env == "Pendulum-v1"

    def scaled(self, factor: float) -> "Workload":
        """About `factor` times the steps: whole rollouts, and never too few to update."""
        steps = round(self.steps * factor)
        if "buffer_size" not in self.settings:
            rollout = self.settings["n_envs"] * self.settings["n_steps"]
            return replace(self, steps=max(1, round(steps / rollout)) * rollout)
        return replace(self, steps=max(steps, self.settings["learning_starts"] + 100))


_ROWS = [
    Workload("ppo-cartpole", "CartPole-v1", 102_400, dict(PPO, n_envs=8, n_steps=256), target=45),
    Workload(
        "ppo-pendulum",
        "Pendulum-v1",
        303_104,
        dict(
            PPO,
            n_envs=4,
            n_steps=1024,
            batch_size=256,
            n_epochs=2,
            activation="relu",
            learning_rate=1e-3,
            gamma=0.9,
        ),
        target=1.3,
        rival="rltools",
    ),
    Workload("sac-pendulum", "Pendulum-v1", 10_000, SAC_PENDULUM, target=1.5, rival="rltools"),
    Workload("td3-pendulum", "Pendulum-v1", 10_000, TD3_PENDULUM, target=25),
    Workload("dqn-cartpole", "CartPole-v1", 50_000, DQN_CARTPOLE, target=40),
    Workload(
        "qr-dqn-cartpole",
        "CartPole-v1",
        50_000,
        dict(DQN_CARTPOLE, n_quantiles=20, max_grad_norm=None),
        target=15,
    ),
    Workload("a2c-cartpole", "CartPole-v1", 200_000, dict(A2C, n_envs=8), target=30),
    Workload(
        "sac-cheetah",
        "HalfCheetah-v5",
        4_000,
        dict(SAC, learning_starts=1000),
        target=2,
        is_outside=True,
    ),
    Workload("ppo-hopper", "Hopper-v5", 40_960, PPO, target=5.5, is_outside=True),
    Workload("ppo-pong", "PongNoFrameskip-v4", 4096, PPO_PONG, target=1.5, is_outside=True),
]
WORKLOADS = {workload.name: workload for workload in _ROWS}
