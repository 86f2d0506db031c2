"""Checks converted modules against PyTorch's own outputs, once their observation is known.

A module does not say how many axes it takes, nor in which order, so it may have been misread.
"""

from __future__ import annotations

import contextlib
import copy
import dataclasses
import itertools
import json
import sys
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from . import _native
from ._arguments import settings_json
from ._errors import InputError
from ._spaces import describe, rebuild
from .nn._layers import Embedding, Mask, Pretrained, held_weights

ROWS = 3


def check_converted(agent: _native.Agent, encoders: object) -> None:
    if not held_weights(encoders):
        return
    from gymnasium.spaces import Discrete

    spaces, order = json.loads(agent.about()[3]), json.loads(agent.settings()[0])["channel_order"]
    whole = spaces["observation"]
    each = [own for _, own in whole["dict"]] if spaces.get("team") else [whole]
    for described in {json.dumps(own): own for own in each}.values():
        for space, chain in _converted(encoders, rebuild(described)):
            own = {"encoders": chain, "net_arch": [], "n_steps": 2, "threads": 1}
            own |= {"channel_order": order} if len(space.shape) > 2 else {}
            given = (describe(space, Discrete(2)),), None
            changes = settings_json(own), held_weights(chain)
            _check(_native.Agent("a2c", given, "none", None, changes, None, None), space, chain)


def _converted(encoders: object, space: Any) -> Iterator[tuple[Any, list[Pretrained]]]:
    """Each array of a `space` whose layers begin with converted modules, and those, frozen."""
    if isinstance(encoders, Mapping):
        for name, layers in encoders.items():
            yield from _converted(layers, _part(space, str(name)))
    elif getattr(space, "shape", None) is not None:
        listed = encoders if isinstance(encoders, list | tuple) else [encoders]
        layers = (own for own in listed if not isinstance(own, Mask))
        first = itertools.takewhile(lambda own: getattr(own, "module", None) is not None, layers)
        if chain := [dataclasses.replace(own, frozen=True) for own in first]:
            yield space, chain


def _part(space: Any, name: str) -> Any:
    parts = getattr(space, "spaces", {})
    for key, part in parts.items() if isinstance(parts, Mapping) else enumerate(parts):
        if name == str(key):
            return part
        if name.startswith(f"{key}."):
            return _part(part, name.removeprefix(f"{key}."))
    return None


def _check(probe: _native.Agent, space: Any, chain: list[Pretrained]) -> None:
    """The `probe` is an agent for that `space` with no other layers than the `chain`."""
    space, first = copy.deepcopy(space), next(iter(chain[0].layers), None)  # type: ignore[arg-type]
    space.seed(0)
    obs = np.array([space.sample() for _ in range(ROWS)])
    if isinstance(first, Embedding):
        obs = obs.astype(np.int64) % (first.count or 1)
    ours = probe.inspect(obs, None, None, (None, None))["features"]
    is_bytes = space.dtype == np.uint8 and obs.ndim > 2
    if not isinstance(first, Embedding):
        is_scaled = is_bytes and space.high.max() == 255 and not chain[0].divisor
        obs = (obs / (255 if is_scaled else 1)).astype(np.float32)
    each = list(_outputs(chain, obs))
    # An image of bytes may come either way round. Other arrays come as they are, if they can.
    for theirs in each if is_bytes else each[:1]:
        if theirs.shape == ours.shape and np.allclose(ours, theirs, 0, 1e-3 * np.abs(theirs).max()):
            return
    if each:
        raise InputError(
            f"from_torch has misread {type(chain[-1].module).__name__}, which gives other outputs "
            f"for {space}; for an array with three axes set channel_order, or else leave out what "
            "works in place or along other axes, or list the layers yourself"
        )


def _outputs(chain: list[Pretrained], obs: Any) -> Iterator[Any]:
    """For each order of axes that the modules take."""
    torch: Any = sys.modules["torch"]
    for given in [obs, np.moveaxis(obs, -1, 1) if obs.ndim == 4 else obs[:, None]]:
        x = torch.tensor(np.ascontiguousarray(given))
        with contextlib.suppress(RuntimeError, ValueError, AssertionError, IndexError):
            with torch.no_grad():
                for layer in chain:
                    x = layer.module(x)
            if len(x) == ROWS:
                yield x.reshape(ROWS, -1).numpy()
