"""Clones of simple rules, from 20 episodes."""

import tempfile
from pathlib import Path

import gymnasium as gym
import kestrel_rl as kr

RULES = {
    "CartPole-v1": lambda obs: int(obs[2] + 0.5 * obs[3] > 0),
    "MountainCar-v0": lambda obs: 2 if obs[1] >= 0 else 0,
    "MountainCarContinuous-v0": lambda obs: [1.0 if obs[1] >= 0 else -1.0],
}


def clone(env: str, seed: int) -> dict[str, float]:
    """Its score is 0 for random play, and 100 for the rule."""
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "demonstrations.npz")
        kr.evaluate(RULES[env], env, episodes=20, seed=100 + seed, record=log)
        agent = kr.BC(env, data=log, seed=seed, threads=1)
    cloned = agent.learn(agent.config["steps"]).evaluate(100).mean
    space = gym.make(env).action_space
    space.seed(0)
    random, rule = (
        kr.evaluate(own, env, 100).mean for own in [lambda _: space.sample(), RULES[env]]
    )
    return {"score": 100 * (cloned - random) / (rule - random), "return": cloned, "rule": rule}
