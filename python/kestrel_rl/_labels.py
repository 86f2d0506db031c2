"""What tells one environment from others, so that reports and resumed runs keep them apart."""

from __future__ import annotations

import zlib
from typing import Any

import numpy as np

from ._unwrap import is_vector, unwrapped

# These wrappers and arguments leave the task as it is. A time limit is told by its length.
_NEUTRAL_WRAPPERS = {
    "AssertOutOfBoundsWrapper",
    "HumanRendering",
    "Monitor",
    "OrderEnforcing",
    "OrderEnforcingWrapper",
    "PassiveEnvChecker",
    "RecordEpisodeStatistics",
    "RecordVideo",
    "RenderCollection",
    "TimeLimit",
}
_NEUTRAL_ARGUMENTS = {"num_envs", "render_mode", "seed", "vector_kwargs", "vectorization_mode"}
_LONGEST_VALUE = 200


def label(env: Any) -> str:
    """Its Gymnasium id and arguments, or else its class, within the names of its wrappers."""
    wrappers, arguments = [], {}
    while (inner := _inner(env)) is not None:
        if type(env).__name__ == "TimeLimit":
            arguments["max_episode_steps"] = getattr(env, "_max_episode_steps", None)
        if hasattr(env, "env") and type(env).__name__ not in _NEUTRAL_WRAPPERS:
            wrappers.append(type(env).__name__)
        env = inner

    if hasattr(env, "possible_agents"):
        env = unwrapped(env)
    # Gymnasium's EzPickle keeps the arguments of most PettingZoo environments.
    arguments |= getattr(env, "_ezpickle_kwargs", {}) if not hasattr(env, "spec") else {}

    # The sub-environments of a vector environment may be in other processes.
    is_remote = is_vector(env) and hasattr(env, "get_attr")
    spec = env.get_attr("spec")[0] if is_remote else getattr(env, "spec", None)
    name = getattr(spec, "id", None) or _class_name(env)
    if is_vector(env) and (limit := getattr(spec, "max_episode_steps", None)):
        arguments["max_episode_steps"] = limit
    arguments |= getattr(spec, "kwargs", None) or {}
    arguments = {
        key: value.tolist() if isinstance(value, np.generic | np.ndarray) else value
        for key, value in arguments.items()
    }
    shown = [
        f"{key}={_shown(value)}"
        for key, value in sorted(arguments.items())
        if key not in _NEUTRAL_ARGUMENTS and _is_plain(value)
    ]
    text = f"{name}({', '.join(shown)})" if shown else str(name)
    return "".join(f"{wrapper}(" for wrapper in wrappers) + text + ")" * len(wrappers)


def _inner(env: Any) -> Any:
    """What a wrapper wraps, or a vector's first sub-environment if it is in this process."""
    if is_vector(env) and hasattr(env, "envs"):
        return env.envs[0]
    return getattr(env, "env", None) if unwrapped(env) is not env else None


def _class_name(env: Any) -> str:
    module, name = type(env).__module__, type(env).__qualname__.replace("<locals>.", "")
    return name if module == "__main__" else f"{module}.{name}"


def _shown(value: object) -> str:
    """A long one, such as a table of data, is told by its checksum."""
    text = repr(value)
    return text if len(text) <= _LONGEST_VALUE else f"<crc32 {zlib.crc32(text.encode()):08x}>"


def _is_plain(value: object) -> bool:
    """Whether its text is the same in every process."""
    if isinstance(value, list | tuple):
        return all(map(_is_plain, value))
    if isinstance(value, dict):
        return _is_plain(list(value.items()))
    return value is None or isinstance(value, bool | int | float | str)
