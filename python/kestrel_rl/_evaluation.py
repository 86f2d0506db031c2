"""Scores of whole episodes, for agents and for rules of your own."""

from __future__ import annotations

import inspect
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._arguments import count, optional_count, settings_json
from ._errors import InputError, KestrelWarning
from ._sources import Environment, resolve


@dataclass(frozen=True, eq=False)
class Evaluation:
    """The raw return and the length of each episode."""

    returns: NDArray[np.float64]
    lengths: NDArray[np.int64]

    @property
    def mean(self) -> float:
        """The mean return."""
        return float(self.returns.mean())

    @property
    def std(self) -> float:
        """The standard deviation of the returns."""
        return float(self.returns.std())

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Evaluation)
            and np.array_equal(self.returns, other.returns)
            and np.array_equal(self.lengths, other.lengths)
        )

    def __repr__(self) -> str:
        return f"Evaluation(mean={self.mean:.6g}, std={self.std:.6g}, episodes={len(self.returns)})"


def scored(scores: tuple[list[float], list[int], int]) -> Evaluation:
    returns, lengths, unfinished = scores
    if unfinished:
        text = f"{unfinished} episodes were cut short at eval_max_steps ({max(lengths)})"
        warnings.warn(text, KestrelWarning, stacklevel=3)
    return Evaluation(np.array(returns, np.float64), np.array(lengths, np.int64))


def evaluate(
    function: Callable[..., Any],
    env: Environment,
    episodes: int = 20,
    seed: int | None = None,
    *,
    env_kwargs: Mapping[str, Any] | None = None,
) -> Evaluation:
    """Scores `function(obs) -> action` on the episodes that `Agent.evaluate` uses for this seed.

    A function with a parameter `action_masks` is given the flat mask too, or None without one.
    """
    if not callable(function):
        raise TypeError("evaluate takes a function from obs to action; an agent has its own method")
    if env_kwargs and not isinstance(env, str):
        raise InputError("env_kwargs would have no effect, because env is not given by name")
    try:
        wants_masks = "action_masks" in inspect.signature(function).parameters
    except ValueError:
        wants_masks = False

    def rule(obs: Any, mask: list[bool] | None) -> Any:
        if wants_masks:
            return function(obs, action_masks=None if mask is None else np.array(mask))
        return function(obs)

    which = count("episodes", episodes), optional_count("seed", seed)
    kwargs = settings_json({"env_kwargs": env_kwargs or {}})
    return scored(_native.evaluate_rule(rule, resolve(env), *which, kwargs))
