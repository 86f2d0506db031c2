"""The conventions for Atari that Gymnasium has no wrappers for."""

from __future__ import annotations

from typing import Any, SupportsFloat

import gymnasium
import numpy as np
from gymnasium.wrappers import FrameStackObservation

from ._request import Request

StepResult = tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]


class FireOnReset(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Presses FIRE as a game starts and after each lost life, where the game has that action."""

    def __init__(self, env: gymnasium.Env[Any, Any]) -> None:
        super().__init__(env)
        game: Any = env.unwrapped
        meanings = game.get_action_meanings()
        self._fire: Any = meanings.index("FIRE") if "FIRE" in meanings else None
        if not isinstance(env.action_space, gymnasium.spaces.Discrete):
            self._fire = np.array([0, 0, 1], np.float32)
        self.is_on = False
        self._lives, self._pending_reward = 0, 0.0

    def reset(self, **arguments: Any) -> tuple[Any, dict[str, Any]]:
        obs, info = self.env.reset(**arguments)
        obs, self._pending_reward, terminated, truncated, later = self._press(
            (obs, 0, False, False, info)
        )
        if terminated or truncated:
            (obs, later), self._pending_reward = self.env.reset(), 0.0
        self._lives = later["lives"]
        return obs, info | later

    def step(self, action: Any) -> StepResult:
        stepped = self.env.step(action)
        if stepped[4]["lives"] < self._lives:
            stepped = self._press(stepped)
        obs, reward, terminated, truncated, info = stepped
        reward, self._pending_reward, self._lives = (
            float(reward) + self._pending_reward,
            0.0,
            info["lives"],
        )
        return obs, reward, terminated, truncated, info

    def _press(self, stepped: StepResult) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """For two steps, since a sticky action may swallow one."""
        obs, reward, terminated, truncated, info = stepped
        total = float(reward)
        for _ in range(2 if self.is_on and self._fire is not None else 0):
            if not (terminated or truncated):
                obs, reward, terminated, truncated, info = self.env.step(self._fire)
                total += float(reward)
        return obs, total, terminated, truncated, info


class Game(gymnasium.Wrapper[Any, Any, Any, Any]):
    """A stack of four frames, whose conventions are chosen once it is known what it is for.

    With `terminal_on_life_loss` a lost life terminates, and the reset that follows continues the
    same game. The step that ends the whole game is then always truncated, whether or not it
    terminates, by which the run's statistics tell the two apart.
    """

    def __init__(self, env: gymnasium.Env[Any, Any], fire: FireOnReset) -> None:
        super().__init__(FrameStackObservation(env, 4))
        self._fire = fire
        self._ends_with_life, self._lives = False, 0
        self._next_life: tuple[Any, dict[str, Any]] | None = None

    def configure(self, request: Request) -> None:
        self._fire.is_on = request.fire_on_reset
        self._ends_with_life = request.terminal_on_life_loss

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        start, self._next_life = self._next_life, None
        if start is None or seed is not None:
            start = self.env.reset(seed=seed, options=options)
        self._lives = start[1]["lives"]
        return start

    def step(self, action: Any) -> StepResult:
        obs, reward, terminated, truncated, info = self.env.step(action)
        if self._ends_with_life:
            # Some games show no lives for a few frames before they are over.
            has_lost_life, self._lives = 0 < info["lives"] < self._lives, info["lives"]
            truncated = terminated or truncated
            terminated = terminated or has_lost_life
            self._next_life = (obs, info) if has_lost_life and not truncated else None
        return obs, reward, terminated, truncated, info
