"""A task with a set of entities of varying number."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

PLACES = 16
STEPS = 10


class Heaviest(gym.Env[Any, Any]):
    """Go to the heaviest of some things, which shows only by comparing them.

    A row has a thing's offset and weight, and the things are in random rows. The return is the
    share of the distance that is closed, so it is at most 1 with any number of them.
    """

    observation_space = spaces.Dict(
        things=spaces.Box(-np.inf, np.inf, (PLACES, 3)), visible=spaces.MultiBinary(PLACES)
    )
    action_space = spaces.Box(-1, 1, (2,))

    def __init__(self, fewest: int, most: int) -> None:
        self.counts = fewest, most + 1

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        random = self.np_random
        self.rows = random.permutation(PLACES)[: random.integers(*self.counts)]
        self.things, self.steps = np.zeros((PLACES, 3), np.float32), 0
        angles, radii = random.uniform([[0], [0.5]], [[2 * np.pi], [1]], (2, len(self.rows)))
        weights = random.uniform(0.4, 1) - random.uniform(0.15, 0.4, len(self.rows))
        weights[0] = weights.max() + 0.15
        self.things[self.rows] = np.stack(
            [radii * np.cos(angles), radii * np.sin(angles), weights], 1
        )
        self.visible = np.isin(np.arange(PLACES), self.rows).astype(np.int8)
        self.first = self.distance()
        return {"things": self.things.copy(), "visible": self.visible}, {}

    def distance(self) -> float:
        return float(np.hypot(*self.things[self.rows[0], :2]))

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        before, self.steps = self.distance(), self.steps + 1
        self.things[self.rows, :2] -= 0.15 * action
        obs = {"things": self.things.copy(), "visible": self.visible}
        return obs, (before - self.distance()) / self.first, False, self.steps == STEPS, {}
