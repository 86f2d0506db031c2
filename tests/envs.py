"""Small environments, and ways to look inside an agent."""

import math
import os
import time

import gymnasium as gym
import kestrel_rl as kr
import numpy as np
from gymnasium import spaces
from kestrel_rl._registry import ALGORITHMS as REGISTRY
from safetensors.numpy import load_file

ACTIONS = {entry["name"]: entry["actions"] for entry in REGISTRY}
KEYS = {entry["name"]: {setting["name"] for setting in entry["settings"]} for entry in REGISTRY}
# These need images, logs, teams or places to reach, and have tests of their own.
SPECIAL = ["needs_images", "needs_data", "trains_teams", "sets_goals"]
ALGORITHMS = [entry["name"] for entry in REGISTRY if not any(entry[key] for key in SPECIAL)]
DISCRETE = [name for name in ALGORITHMS if not ACTIONS[name].startswith("Box")]
CONTINUOUS = [name for name in ALGORITHMS if ACTIONS[name] != "Discrete"]
REPLAY = [name for name in ALGORITHMS if "buffer_size" in KEYS[name]]
# One of each family, for what the loop does alike for all.
FAMILIES = ["dqn", "ppo", "sac"]
RAW = {"normalize_obs": False, "normalize_reward": False}
UNIT = spaces.Box(-1, 1, (1,))


def small(algorithm, env, **settings):
    """An agent that learns a toy task within a few thousand steps."""
    base = {"net_arch": [32, 32], "batch_size": 64, "learning_rate": 2e-3, "learning_starts": 200}
    if "buffer_size" not in KEYS[algorithm]:
        base |= {"n_steps": 128 if algorithm.endswith("ppo") else 8, "target_update_interval": 100}
    base |= {"n_acting_quantiles": 8, "n_cosines": 16, "policy_lag": 1}
    base |= {"batch_size": 32} if algorithm == "grac" else {}
    return kr.make(algorithm, env, **known(algorithm, base) | settings)


def known(algorithm, settings):
    """Those of `settings` that the algorithm has."""
    return {key: value for key, value in settings.items() if key in KEYS[algorithm]}


def action_space(algorithm):
    return spaces.Discrete(2) if algorithm in DISCRETE and algorithm != "sac" else UNIT


def task(algorithm):
    own = {"pd-ddpg": "PointHazard-v0", "hiro": "PointMaze-v0", "maddpg": "Navigation-v0"}
    own |= {"td3-bc": "Pendulum-v1", "mappo": "Navigation-v0"}
    return own.get(algorithm, "Pendulum-v1" if algorithm in CONTINUOUS else "CartPole-v1")


def stored(agent, tmp_path):
    """The (obs, reward, next_obs, terminated) in a buffer of observations of one value."""
    agent.save(tmp_path / "stored")
    t = load_file(tmp_path / "stored")
    obs, next_obs = (t["store.vector"][t[f"store.{name}"]] for name in ["obs", "next_obs"])
    return np.stack([obs, t["store.reward"], next_obs, t["store.terminated"]], 1).tolist()


def same_weights(a, b):
    a, b = a.parameters(), b.parameters()
    return a.keys() == b.keys() and all(np.array_equal(a[name], b[name]) for name in a)


def until(is_so, seconds=90):
    end = time.monotonic() + seconds
    while not is_so():
        assert time.monotonic() < end
        time.sleep(0.05)


def sample(space):
    """As `space.sample()`, which for one bounded number would be most of a toy task's time."""
    if type(space) is spaces.Box and space.shape == (1,) and space.dtype == np.float32:
        low, high = space.low.item(), space.high.item()
        if math.isfinite(high - low):
            return np.array([space.np_random.uniform(low, high)], np.float32)
    return space.sample()


class Bandit(gym.Env):
    """Episodes of one step, which check each action and pay `reward(obs, action)`."""

    def __init__(self, action_space, reward=lambda obs, action: 0.0, observation_space=UNIT):
        self.observation_space, self.action_space = observation_space, action_space
        self.reward, self.actions = reward, []

    def reset(self, *, seed=None, options=None):
        if seed is not None:
            self.observation_space.seed(seed)
        self.obs = sample(self.observation_space)
        return self.obs, {}

    def step(self, action):
        assert self.action_space.contains(action), repr(action)
        self.actions.append(action)
        return self.obs, self.reward(self.obs, action), True, False, {"cost": 0}


class Counter(gym.Env):
    """Counts its steps, and jumps by 100 at each reset. The reward is the new count."""

    observation_space = spaces.Box(0, np.inf, (1,))

    def __init__(self, algorithm="ppo", length=3, start=0, reuses=False):
        self.action_space, self.length, self.reuses = action_space(algorithm), length, reuses
        self.count, self.buffer, self.info = start, np.zeros(1, np.float32), {"cost": 0}
        self.time, self.closed = 0, False

    def show(self):
        self.buffer[0], self.info["count"] = self.count, self.count
        return (self.buffer, self.info) if self.reuses else (self.buffer.copy(), dict(self.info))

    def reset(self, *, seed=None, options=None):
        self.count, self.time = self.count + 100, 0
        return self.show()

    def step(self, action):
        assert self.time < self.length, "stepped after the end"
        self.count, self.time = self.count + 1, self.time + 1
        obs, info = self.show()
        return obs, self.count, False, self.time == self.length, info

    def close(self):
        self.closed = True


class Noise(gym.Env):
    """Observations are draws from its own stream. It may be slow, or fail at its 50th step."""

    observation_space, action_space = UNIT, spaces.Discrete(2)

    def __init__(self, fault=None, seconds=0):
        self.fault, self.seconds, self.steps = fault, seconds, 0

    def draw(self):
        return self.np_random.uniform(-1, 1, 1).astype(np.float32)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0
        return self.draw(), {}

    def step(self, action):
        self.steps, self.time = self.steps + 1, self.time + 1
        if self.seconds:
            time.sleep(self.seconds)
        if self.steps == 50 and self.fault == "raise":
            raise Boom("the valve is stuck")
        if self.steps == 50 and self.fault == "exit":
            os._exit(7)
        obs = self.draw()
        return obs, float(obs[0]) * action, self.time == 10, False, {"pid": os.getpid()}


class Boom(Exception):
    pass


gym.register("Noise-v0", Noise)
