"""A function of the progress that remains, as the points of a schedule."""

import math
import numbers
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ._errors import InputError

# A run takes a schedule's value so many times.
PARTS = 1000
TOLERANCE = 1e-3


def with_schedules(settings: Mapping[str, Any]) -> dict[str, Any]:
    """The same settings, with `schedules.NAME` in the place of each function."""
    plain = dict(settings)
    functions = {
        k: plain.pop(k) for k, v in settings.items() if _is_schedule(v) and k != "wrappers"
    }
    if isinstance(given := plain.get("schedules"), Mapping):
        plain["schedules"] = {k: _points(k, v) if callable(v) else v for k, v in given.items()}
    return plain | {f"schedules.{key}": _points(key, own) for key, own in functions.items()}


def _is_schedule(value: object) -> bool:
    """Classes, PyTorch's modules and noise that is called for a sample are none."""
    is_other = isinstance(value, type) or hasattr(value, "state_dict") or hasattr(value, "reset")
    return callable(value) and not is_other


def _points(name: str, function: Callable[[float], Any]) -> list[list[float]]:
    shares = np.arange(PARTS + 1) / PARTS
    values = np.array([_value(name, function, (PARTS - i) / PARTS) for i in range(PARTS + 1)])
    kept = [0, PARTS]
    while True:
        errors = np.abs(np.interp(shares, shares[kept], values[kept]) - values)
        errors[errors <= TOLERANCE * np.abs(values) + 1e-15] = 0
        if not errors.any():
            return [[float(shares[i]), float(values[i])] for i in kept]
        kept = sorted([*kept, int(errors.argmax())])


def _value(name: str, function: Callable[[float], Any], remaining: float) -> float:
    remedy = "give a number, or a function from the progress that remains, 1 to 0, to a number"
    try:
        value = function(remaining)
    except (TypeError, ArithmeticError, ValueError) as error:
        raise InputError(f"{name}({remaining}) fails with {error!r}; {remedy}") from error
    if not (isinstance(value, numbers.Real) and math.isfinite(value)):
        raise InputError(f"{name}({remaining}) gives {value!r:.80}; {remedy}")
    return float(value)
