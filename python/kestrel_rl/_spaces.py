"""Gymnasium's spaces, to and from the JSON that the native module and the files use.

Gymnasium is imported only when it is needed, since that takes longer than all the rest.
"""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ._errors import InputError

if TYPE_CHECKING:
    from gymnasium import Space

# The most items of a Sequence, unless its space has been given a `max_length`.
MAX_LENGTH = 64

OLD_GYM = (
    "Kestrel takes Gymnasium's interface, not the old Gym's: gymnasium.spaces, reset(seed=None, "
    "options=None) -> (obs, info), and step(action) -> (obs, reward, terminated, truncated, info). "
    "Change it so, or wrap an old environment in shimmy.GymV21CompatibilityV0(env=...)"
)


@dataclass(frozen=True)
class Spaces:
    """Stands in for an environment when the caller owns the loop.

    A team has a plain dict of spaces by agent for each.
    """

    observation_space: Space[Any] | dict[Any, Space[Any]]
    action_space: Space[Any] | dict[Any, Space[Any]]


def describe(observation_space: object, action_space: object) -> str:
    """Observations' keys are sorted, so that their order in a `Dict` makes no difference."""
    observation = _describe("observation", observation_space, sort=True)
    return json.dumps({"observation": observation, "action": _describe("action", action_space)})


def describe_team(
    observations: Mapping[Any, object],
    actions: Mapping[Any, object],
    state: object = None,
    takes_turns: bool = False,
) -> str:
    if observations.keys() != actions.keys():
        raise InputError("the two dicts of spaces are of different agents; give both for each")
    team: dict[str, Any] = {"team": True, "turns": takes_turns}
    if state is not None:
        team["state"] = _describe("state", state, sort=True)
    for name, spaces in [("observation", observations), ("action", actions)]:
        sort = name == "observation"
        parts = [(str(a), _describe(f"{name}[{a!r}]", spaces[a], sort)) for a in observations]
        team[name] = {"dict": parts}
    return json.dumps(team)


def _describe(name: str, space: object, sort: bool = False) -> dict[str, Any]:
    from gymnasium import spaces

    low: Any
    high: Any
    match space:
        case spaces.Dict():
            keys = sorted(space.spaces, key=str) if sort else space.spaces
            parts = [(_key(name, k), _describe(f"{name}[{k!r}]", space[k], sort)) for k in keys]
            return {"dict": parts}
        case spaces.Tuple():
            numbered = enumerate(space.spaces)
            return {"tuple": [_describe(f"{name}[{i}]", part, sort) for i, part in numbered]}
        case spaces.Sequence() if sort:
            return {"leaf": _describe_sequence(name, space)}
        case spaces.Box():
            kind, low, high = "Box", space.low, space.high
        case spaces.Discrete():
            kind, low, high = "Discrete", space.start, int(space.start) + int(space.n) - 1
        case spaces.MultiDiscrete():
            kind, low, high = "MultiDiscrete", space.start, space.start + (space.nvec - 1.0)
        case spaces.MultiBinary():
            kind, low, high = "MultiBinary", 0, 1
        case _ if any(kind.__module__.startswith("gym.") for kind in type(space).__mro__):
            raise InputError(f"the {name} space is from the package gym. {OLD_GYM}")
        case _:
            raise InputError(
                f"the {name} space is a {type(space).__name__}, which has no fixed size or is no "
                "Gymnasium space; use Box, Discrete, MultiDiscrete or MultiBinary, in any nesting "
                "of Dict and Tuple, and in an observation a Sequence of those. Gymnasium's "
                "FilterObservation wrapper drops a part of a Dict"
            )
    shape = [int(side) for side in space.shape or ()]
    leaf = {"kind": kind, "dtype": np.dtype(space.dtype).name, "shape": shape}
    return {"leaf": leaf | {"low": _bounds(low), "high": _bounds(high)}}


def _describe_sequence(name: str, space: Any) -> dict[str, Any]:
    """A row for each place: an item's numbers, with discrete values one-hot, and a flag."""
    from gymnasium import spaces

    item, length = space.feature_space, getattr(space, "max_length", MAX_LENGTH)
    items = {"space": _describe(f"{name} item's", item), "stack": bool(space.stack)}
    if not isinstance(length, int | np.integer) or length < 1:
        raise InputError(f"the max_length of {name} is {length!r}; use a whole number from 1")
    flat: Any = spaces.flatten_space(item)
    dtype = "float64" if '"float64"' in json.dumps(items) else "float32"
    leaf = {"kind": "Sequence", "dtype": dtype, "shape": [int(length), int(flat.shape[0]) + 1]}
    return leaf | {"low": [None], "high": [None], "items": items}


def _key(name: str, key: object) -> str | int:
    if isinstance(key, str):
        return key
    if isinstance(key, int | np.integer):
        return int(key)
    raise InputError(f"the {name} space has the key {key!r}; use text or whole numbers as keys")


def _bounds(bounds: Any) -> list[float | None]:
    """One for all values, or one each. None is no bound."""
    flat = np.asarray(bounds, dtype=np.float64).ravel()
    return [float(x) if np.isfinite(x) else None for x in flat[: 1 if _is_flat(flat) else None]]


def _is_flat(values: np.ndarray[Any, Any]) -> bool:
    return bool((values == values[:1]).all())


def rebuild(described: dict[str, Any]) -> Space[Any]:
    from gymnasium import spaces

    if "dict" in described:
        return spaces.Dict([(key, rebuild(part)) for key, part in described["dict"]])
    if "tuple" in described:
        return spaces.Tuple(rebuild(part) for part in described["tuple"])
    leaf = described["leaf"]
    if "items" in leaf:
        sequence = spaces.Sequence(rebuild(leaf["items"]["space"]), stack=leaf["items"]["stack"])
        sequence.max_length = leaf["shape"][0]  # type: ignore[attr-defined]
        return sequence
    shape, dtype = tuple(leaf["shape"]), np.dtype(leaf["dtype"]).type
    low, high = (
        np.resize([none if x is None else x for x in leaf[side]], shape)
        for side, none in [("low", -np.inf), ("high", np.inf)]
    )
    if np.issubdtype(dtype, np.integer):
        # The largest 64-bit integers round up as floats.
        high = np.minimum(high, np.nextafter(float(np.iinfo(dtype).max) + 1, 0))
    match leaf["kind"]:
        case "Box":
            return spaces.Box(low.astype(dtype), high.astype(dtype), shape, dtype)
        case "Discrete":
            space = spaces.Discrete(int(high - low) + 1, start=int(low))
            space.dtype = np.dtype(dtype)
            return space
        case "MultiDiscrete":
            return spaces.MultiDiscrete(high - low + 1, dtype, start=low)
        case _:
            return spaces.MultiBinary(shape[0] if len(shape) == 1 else shape)
