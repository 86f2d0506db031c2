"""Scores of whole episodes, for agents and for hand-written policies."""

from __future__ import annotations

import contextlib
import inspect
import json
import os
import warnings
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from . import _global_rng, _minari, _native
from ._arguments import Path, count, optional_count, settings_json
from ._errors import InputError, KestrelWarning
from ._sources import Environment, resolve
from ._temp_files import temporary_path


class _HasPolicy(Protocol):
    def save_policy(self, path: Path) -> object: ...


Opponent: TypeAlias = "_HasPolicy | Path | Callable[..., Any]"


@dataclass(frozen=True, eq=False, kw_only=True)
class Evaluation:
    """The raw return and the length of each episode."""

    returns: NDArray[np.float64]
    lengths: NDArray[np.int64]
    costs: NDArray[np.float64] | None = None
    """The sum of each episode's costs, if the environment gave any."""
    discounted_cost: float | None = None
    """The discounted cost from a step on, averaged over all steps, as `cost_limit` bounds it."""
    multiplier: float | None = None
    """The Lagrange multiplier of the cost, if the policy keeps that within a limit."""
    agent_returns: dict[str, NDArray[np.float64]] | None = None
    """For a team, each agent's returns by its name. `returns` are their mean."""
    successes: NDArray[np.bool_] | None = None
    """Whether each episode ended with `info["is_success"]` or `info["success"]`, if any had one."""
    results: NDArray[np.int8] | None = None
    """In a game, 1 for each win, 0 for a draw and -1 for a loss."""
    players: list[str] | None = None
    """The side that was played in each game."""

    def _rate(self, result: int) -> float | None:
        return None if self.results is None else float((self.results == result).mean())

    @property
    def win_rate(self) -> float | None:
        """The share of games that were won."""
        return self._rate(1)

    @property
    def draw_rate(self) -> float | None:
        """The share of games that were drawn."""
        return self._rate(0)

    @property
    def loss_rate(self) -> float | None:
        """The share of games that were lost."""
        return self._rate(-1)

    @property
    def success_rate(self) -> float | None:
        """The share of `successes`."""
        return None if self.successes is None else float(self.successes.mean())

    @property
    def mean(self) -> float:
        """The mean return."""
        return float(self.returns.mean())

    @property
    def std(self) -> float:
        """The standard deviation of the returns."""
        return float(self.returns.std())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Evaluation) and _plain(vars(self)) == _plain(vars(other))

    def __repr__(self) -> str:
        figures = {"mean": self.mean, "std": self.std}
        for name in ["success_rate", "win_rate", "draw_rate", "loss_rate"]:
            if (rate := getattr(self, name)) is not None:
                figures[name] = rate
        if self.costs is not None:
            figures["cost"] = float(self.costs.mean())
        if self.multiplier is not None:
            figures["multiplier"] = self.multiplier
        shown = "".join(f"{name}={value:.6g}, " for name, value in figures.items())
        return f"Evaluation({shown}episodes={len(self.returns)})"


def _plain(value: object) -> object:
    if isinstance(value, dict):
        return {key: _plain(part) for key, part in value.items()}
    return value.tolist() if isinstance(value, np.ndarray) else value


def parse_evaluation(scores: str, stacklevel: int = 3) -> Evaluation:
    given = json.loads(scores)
    returns, lengths = np.array(given["returns"], np.float64), np.array(given["lengths"], np.int64)
    if given["unfinished"]:
        text = f"{given['unfinished']} episodes were cut short at eval_max_steps ({max(lengths)})"
        warnings.warn(text, KestrelWarning, stacklevel=stacklevel)
    costs = np.array(given["costs"], np.float64) if given["costs"] else None
    of_agents = {name: np.array(own, np.float64) for name, own in given["agent_returns"]} or None
    return Evaluation(
        returns=returns,
        lengths=lengths,
        costs=costs,
        discounted_cost=given["discounted_cost"],
        multiplier=given["multiplier"],
        agent_returns=of_agents,
        successes=np.array(given["successes"]) if given["successes"] else None,
        results=np.array(given["results"], np.int8) if given["results"] else None,
        players=given["players"] or None,
    )


@contextlib.contextmanager
def recording(record: Path | None, env: object) -> Iterator[Path | None]:
    """The file that an evaluation in `env` is to be recorded in."""
    if (name := _minari.dataset_id(record)) is not None:
        dataset = _minari.NewDataset(name, env if isinstance(env, str) else None)
        yield dataset.draft
        dataset.finish()
        return
    if record is not None:
        _native.check_recording_path(record)
    yield record


def _as_rule(function: Callable[..., Any]) -> Callable[[Any, Any], Any]:
    """What the native module calls, with an observation and any mask."""
    try:
        wants_masks = "action_masks" in inspect.signature(function).parameters
    except ValueError:
        wants_masks = False

    def rule(obs: Any, mask: list[bool] | dict[str, list[bool]] | None) -> Any:
        _global_rng.release()
        if not wants_masks:
            return function(obs)
        if isinstance(mask, dict):
            return function(obs, action_masks={name: np.array(own) for name, own in mask.items()})
        return function(obs, action_masks=None if mask is None else np.array(mask))

    return rule


@contextlib.contextmanager
def native_opponent(opponent: Opponent | None) -> Iterator[Path | Callable[[Any, Any], Any] | None]:
    """The opponent as the native module takes it. An agent is copied, so it may play itself."""
    if opponent is None or isinstance(opponent, str | os.PathLike):
        yield opponent
    elif callable(opponent):
        yield _as_rule(opponent)
    elif hasattr(opponent, "save_policy"):
        with temporary_path("opponent.safetensors") as path:
            opponent.save_policy(path)
            yield path
    else:
        kind = type(opponent).__name__
        raise TypeError(f"the opponent is a {kind}; give an agent, a policy, a path or a function")


def evaluate(
    function: Callable[..., Any],
    env: Environment,
    episodes: int = 20,
    seed: int | None = None,
    *,
    env_kwargs: Mapping[str, Any] | None = None,
    info_action_mask: bool = True,
    record: Path | None = None,
    opponent: Opponent | None = None,
) -> Evaluation:
    """Scores `function(obs) -> action` on the episodes that `Agent.evaluate` uses for this seed.

    A function with a parameter `action_masks` is given the flat mask too, or None without one.
    For a team, all three are dicts by the agents' names. `record` keeps the episodes as a data set.
    In a game it takes each side in turn, against random play or an `opponent`.
    """
    if not callable(function):
        raise TypeError("evaluate takes a function from obs to action; an agent has its own method")
    if env_kwargs and not isinstance(env, str):
        raise InputError("env_kwargs would have no effect, because env is not given by name")
    rule = _as_rule(function)
    which = count("episodes", episodes), optional_count("seed", seed)
    settings = settings_json({"env_kwargs": env_kwargs or {}, "info_action_mask": info_action_mask})
    with (
        _global_rng.released_after(),
        recording(record, env) as file,
        native_opponent(opponent) as against,
    ):
        scores = _native.evaluate_rule(rule, resolve(env), *which, settings, file, against)
    return parse_evaluation(scores)
