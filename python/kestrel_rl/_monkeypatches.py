"""Finds monkeypatches of an environment's code, which a worker's new interpreter would lack."""

from __future__ import annotations

import inspect
import sys
from types import ModuleType
from typing import Any

import numpy as np

from ._env_ids import is_installed
from ._unwrap import layers, unwrapped

Definitions = dict[str, str]


def is_all_installed(env: Any) -> bool:
    """Whether its wrappers and it have only installed methods."""
    members = (own for kind in _classes(env) for own in vars(kind).values())
    methods = filter(inspect.isfunction, members)
    return all(is_installed(own.__globals__.get("__name__")) for own in methods)


def modules_of(env: Any) -> set[str]:
    """The installed ones that define it and its wrappers, and those of theirs that they use."""
    names = {kind.__module__ for kind in _classes(env)} - sys.stdlib_module_names
    own = {sys.modules[name] for name in names & sys.modules.keys() if is_installed(name)}
    return {module.__name__ for module in own.union(*map(_neighbours, own))}


def definitions(modules: set[str]) -> Definitions:
    """The functions and constants of those that are imported, and of the classes in them."""
    found: Definitions = {}
    for module in modules & sys.modules.keys():
        for name, value in _members(sys.modules[module]):
            found[f"{module}.{name}"] = _describe(value)
            if inspect.isclass(value) and value.__module__ == module:
                for key, member in _members(value):
                    # It is no part of the task, and some environments fill it in as they are made.
                    found[f"{module}.{name}.{key}"] = "" if key == "metadata" else _describe(member)
    return found


def patched(modules: set[str], fresh: Definitions) -> list[str]:
    """The names that mean something else here than in a new interpreter."""
    ours = definitions(modules)
    return sorted(name for name in ours.keys() & fresh.keys() if ours[name] != fresh[name])


def _classes(env: Any) -> set[type]:
    return {kind for layer in [*layers(env), unwrapped(env)] for kind in type(layer).__mro__}


def _members(owner: Any) -> list[tuple[str, Any]]:
    members = vars(owner).items()
    return [(name, own) for name, own in members if not name.startswith("__") or callable(own)]


def _neighbours(module: ModuleType) -> set[ModuleType]:
    package = module.__name__.partition(".")[0]
    code = (own for _, own in _members(module) if inspect.ismodule(own) or callable(own))
    used = filter(None, map(inspect.getmodule, code))
    return {own for own in used if own.__name__.partition(".")[0] == package}


def _describe(value: Any, depth: int = 3) -> str:
    if isinstance(value, staticmethod | classmethod):
        return _describe(value.__func__)
    if isinstance(value, property):
        return _describe(value.fget)
    if inspect.isfunction(value):
        code = value.__code__
        return f"{code.co_filename}:{code.co_firstlineno} {_describe(value.__defaults__, depth)}"
    if isinstance(value, int | float | str | np.generic):
        return repr(value)
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        return value.tobytes().hex()
    if isinstance(value, dict | list | tuple) and depth:
        parts = value.values() if isinstance(value, dict) else value
        described = (_describe(part, depth - 1) for part in parts)
        return " ".join(filter(None, described))
    return value.__module__ if inspect.isclass(value) else ""
