"""Ant Push of HIRO's paper, with a car that has inertia in place of the ant.

# G #      The reward is minus the distance to G, and the car starts in any cell S. From below,
S B .      driving straight at G pushes the block B into its cell for good. So the car must go
S S #      around, and push B to the right. Success is to end within reach of G.
"""

from math import cos, hypot, sin
from typing import Any

import gymnasium as gym
import numpy as np

FREE = {(-1, 0), (0, 0), (-1, 1), (0, 1), (1, 1), (0, 2)}
STARTS = [(0, 0), (-1, 0), (-1, 1)]
GOAL, REACH = (0.0, 2.375), 0.625
# Half the sides of the car and of the block, in cells.
CAR, BLOCK = 0.1, 0.45
SPEED, TURN, STEPS = 0.05, 0.3, 300


def fits(place: list[float], half: float) -> bool:
    x, y = place
    return all((round(x + i), round(y + j)) in FREE for i in (-half, half) for j in (-half, half))


class CarPush(gym.Env[Any, Any]):
    """It observes its place, its heading, its two speeds and the block's place."""

    observation_space = gym.spaces.Box(-3, 3, (8,))
    action_space = gym.spaces.Box(-1, 1, (2,))

    def observe(self) -> np.ndarray:
        heading = [cos(self.heading), sin(self.heading)]
        return np.array([*self.car, *heading, self.speed, self.turn, *self.block], np.float32)

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        super().reset(seed=seed)
        x, y, turns = self.np_random.uniform(-0.1, 0.1, 3).tolist()
        column, row = STARTS[self.np_random.integers(len(STARTS))]
        self.car, self.block = [column + x, row + y], [0.0, 1.0]
        self.heading, self.speed, self.turn = 10 * np.pi * turns, 0.0, 0.0
        return self.observe(), {}

    def move(self, axis: int, distance: float) -> None:
        car, block = self.car.copy(), self.block.copy()
        car[axis] += distance
        if max(abs(car[0] - block[0]), abs(car[1] - block[1])) < CAR + BLOCK:
            block[axis] += distance
            if not fits(block, BLOCK):
                return
        if fits(car, CAR):
            self.car, self.block = car, block

    def step(self, action: Any) -> Any:
        throttle, steering = action.tolist()
        self.speed += 0.3 * (throttle - self.speed)
        self.turn += 0.3 * (steering - self.turn)
        self.heading += TURN * self.turn
        self.move(0, SPEED * self.speed * cos(self.heading))
        self.move(1, SPEED * self.speed * sin(self.heading))
        distance = hypot(self.car[0] - GOAL[0], self.car[1] - GOAL[1])
        return self.observe(), -distance, False, False, {"is_success": distance < REACH}


gym.register("CarPush", CarPush, max_episode_steps=STEPS)
