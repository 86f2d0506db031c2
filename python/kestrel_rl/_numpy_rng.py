"""The state of NumPy's global generator, read in a tenth of the time that `get_state` takes.

That copies the Mersenne Twister's words one by one. They are read here as one block, at the address
that NumPy publishes for use from ctypes.
"""

from __future__ import annotations

import ctypes
import functools
from typing import Any

import numpy as np

# 624 words of key, and the position in them.
WORDS = 625
# NumPy has it from version 1.24.
_get_bit_generator: Any = getattr(np.random, "get_bit_generator", None)


def take() -> Any:
    """The state, for `put` and for comparing. The generator is left in any other."""
    generator = _get_bit_generator() if _is_readable() else None
    if type(generator) is not np.random.MT19937:
        state: Any = np.random.get_state(legacy=False)
        own = state["state"].items()
        return state | {"state": {key: np.asarray(x).tolist() for key, x in own}}
    words = _words(generator)
    # Normal draws come in pairs. One that moves no word was the second, which is part of the state.
    normal = np.random.standard_normal()
    return words, normal if _words(generator) == words else None


def put(state: Any) -> None:
    np.random.set_state(state if isinstance(state, dict) else _as_dict(*state))


@functools.lru_cache(4)
def _as_dict(words: bytes, normal: float | None) -> Any:
    *key, position = np.frombuffer(words, np.uint32).tolist()
    twister = {"bit_generator": "MT19937", "state": {"key": key, "pos": position}}
    return twister | {"has_gauss": int(normal is not None), "gauss": normal or 0.0}


def _words(generator: Any) -> bytes:
    return ctypes.string_at(generator.ctypes.state_address, 4 * WORDS)


@functools.cache
def _is_readable() -> bool:
    """Whether this NumPy lays the words out as expected."""
    generator: Any = np.random.MT19937(0)
    own = generator.state["state"]
    expected = np.append(own["key"], own["pos"]).astype(np.uint32).tobytes()
    return _get_bit_generator is not None and _words(generator) == expected
