"""Checks of plain arguments, on their way to the native module."""

import json
import math
import os
import secrets
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np

from . import _native
from ._errors import InputError
from ._schedules import with_schedules
from .nn import Layer

Path: TypeAlias = str | os.PathLike[str]


def count(name: str, value: object) -> int:
    """A whole number from 0, however it is written: `100_000`, `1e5` or `"100k"`."""
    parsed = _native.parse_count(str(value))
    if parsed is None:
        raise InputError(f"{name} is {value!r}; use a whole number from 0")
    return parsed


def optional_count(name: str, value: object) -> int | None:
    return None if value is None else count(name, value)


def settings_json(settings: Mapping[str, Any]) -> str:
    if settings.get("seed", 0) is None:
        settings = {**settings, "seed": secrets.randbits(31)}
    return json.dumps({key: _plain(key, value) for key, value in with_schedules(settings).items()})


def _plain(name: str, value: Any) -> Any:
    if isinstance(value, Layer):
        value = value.described()
    elif name == "encoders" and isinstance(value, type) and issubclass(value, Layer):
        raise InputError(
            f"encoders holds the class {value.__name__}; call it, as {value.__name__}()"
        )
    elif name == "encoders" and hasattr(value, "state_dict"):
        raise InputError("encoders holds a PyTorch module; convert it with nn.from_torch(module)")
    elif name == "encoders" and isinstance(value, Mapping):
        value = {str(key): item for key, item in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, list | tuple):
        return [_plain(name, item) for item in value]
    if isinstance(value, Mapping) and all(isinstance(key, str) for key in value):
        return {key: _plain(name, item) for key, item in value.items()}
    if isinstance(value, str | int | None) or (isinstance(value, float) and math.isfinite(value)):
        return value
    if name.startswith("env_kwargs"):
        raise InputError(
            f"{name} holds {value!r}, which a run's files cannot store; in place of the "
            "environment's name, pass a function that makes it"
        )
    if name == "wrappers":
        raise InputError(
            f'wrappers holds {value!r}; write it as text, such as "ClipAction", or pass a function '
            "that makes the wrapped environment in place of its name"
        )
    # Every setting refuses this text, and says what it takes.
    return repr(value)
