"""The built-in tasks against the installed Gymnasium's, step by step."""

import gymnasium as gym
import kestrel_rl as kr
import numpy as np
import pytest
from kestrel_rl._native import trace

# Pushing along the motion reaches the walls, the speed limits and the goals.
PUMPS = {
    "CartPole-v1": lambda obs: int(obs[2] + obs[3] > 0),
    "Pendulum-v1": lambda obs: np.float32([3 * np.sign(obs[2])]),
    "Acrobot-v1": lambda obs: 2 * int(obs[5] > 0),
    "MountainCar-v0": lambda obs: 2 * int(obs[1] > 0),
    "MountainCarContinuous-v0": lambda obs: np.float32([1.5 * np.sign(obs[1])]),
}


@pytest.mark.parametrize("name", PUMPS)
def test_each_step_agrees(name):
    env, endings = gym.make(name, disable_env_checker=True), set()
    env.action_space.seed(0)
    for episode in range(8):
        obs, _ = env.reset(seed=episode)
        for elapsed in range(1000):
            action = PUMPS[name](obs) if episode % 2 else env.action_space.sample()
            ours = trace(name, list(env.unwrapped.state), elapsed, np.ravel(action).tolist())
            obs, reward, *flags, _ = env.step(action)
            assert ours[0] == pytest.approx(obs, abs=1e-6)
            assert (ours[1], *ours[2:]) == (pytest.approx(reward, abs=1e-6), *flags)
            if any(flags):
                endings.add(tuple(flags))
                break
    assert (False, True) in endings
    assert (True, False) in endings or name == "Pendulum-v1"


@pytest.mark.parametrize("name", PUMPS)
def test_spaces_and_starts_agree(name):
    env, agent = gym.make(name), kr.PPO(name)
    assert (agent.observation_space, agent.action_space) == (
        env.observation_space,
        env.action_space,
    )

    ours, action = [], env.action_space.sample()
    kr.evaluate(
        lambda obs: ours.append(obs) or action, name, 3000, env_kwargs={"max_episode_steps": 1}
    )
    theirs = [env.reset(seed=seed)[0] for seed in range(3000)]
    ours, theirs = (np.quantile(x, [0, 0.25, 0.75, 1], axis=0) for x in [ours, theirs])
    assert (np.abs(ours - theirs) <= 0.05 * (theirs[-1] - theirs[0])).all()
