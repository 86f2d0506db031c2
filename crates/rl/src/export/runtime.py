"""A policy that Kestrel has exported. It needs only NumPy.

    action, state = predict(obs, state=None, episode_start=None, action_masks=None)

`obs` is one observation as the environment gives it, a list of those, or a batch with a leading
axis on each array. Pass the `state` on to the next call. `ABOUT` says where the policy comes from.
"""

from __future__ import annotations

import base64
import json
import warnings
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

Array = np.ndarray


def _array(dtype: str, shape: list[int], text: str) -> Any:
    stored = np.frombuffer(base64.b64decode(text), np.dtype(dtype).newbyteorder("<"))
    return stored.astype(dtype).reshape(shape)


def _relu(x: Array) -> Any:
    return np.maximum(x, 0)


def _elu(x: Array) -> Any:
    return np.maximum(x, 0) + np.expm1(np.minimum(x, 0))


def _leaky_relu(x: Array) -> Any:
    return np.maximum(x, x * np.float32(0.01))


def _erf(x: Array) -> Any:
    """Within 1.5e-7, by formula 7.1.26 of Abramowitz and Stegun."""
    size = np.abs(x).astype(np.float64)
    series = [1.061405429, -1.453152027, 1.421413741, -0.284496736, 0.254829592, 0]
    tail = np.polyval(series, 1 / (1 + 0.3275911 * size)) * np.exp(-size * size)
    return np.copysign(1 - tail, x).astype(x.dtype)


def _sigmoid(x: Array) -> Any:
    return (np.tanh(x / 2) + 1) / 2


def _softmax(x: Array) -> Any:
    weights = np.exp(x - x.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


def _patches(x: Array, reach: list[int], stride: list[int], padding: list[int], fill: float) -> Any:
    x = np.pad(x, [(0, 0), (0, 0), *((side, side) for side in padding)], constant_values=fill)
    patches = np.lib.stride_tricks.sliding_window_view(x, (1, 1, *reach))
    return patches[:, :, :: stride[0], :: stride[1], 0, 0]


def _conv(
    x: Array, weight: Array, bias: Array, stride: list[int], padding: list[int], dilation: list[int]
) -> Any:
    reach = [(weight.shape[2 + axis] - 1) * dilation[axis] + 1 for axis in (0, 1)]
    patches = _patches(x, reach, stride, padding, 0)[..., :: dilation[0], :: dilation[1]]
    return (np.tensordot(patches, weight, ([1, 4, 5], [1, 2, 3])) + bias).transpose(0, 3, 1, 2)


def _parts(space: Any) -> Any:
    return space["dict"] if "dict" in space else enumerate(space["tuple"])


def _is_needed(space: Any) -> bool:
    """What only critics saw need not be given."""
    if "leaf" in space:
        return not space["leaf"]["critic_only"]
    return any(_is_needed(part) for _, part in _parts(space))


def _leaves(space: Any, value: Any) -> Iterator[tuple[Any, Any]]:
    """Each leaf of a space, with its part of a value."""
    if "leaf" in space:
        yield space["leaf"], value
        return
    is_batch = isinstance(value, list) and all(isinstance(own, (tuple, Mapping)) for own in value)
    for key, part in _parts(space):
        if not _is_needed(part):
            continue
        try:
            own = [row[key] for row in value] if is_batch else value[key]
        except (LookupError, TypeError):
            raise ValueError(f"the observation has no part {key!r}") from None
        yield from _leaves(part, own)


def _zeros(space: Any, batch: tuple[int, ...]) -> Any:
    return _built(space, lambda leaf: np.zeros((*batch, *leaf["shape"]), leaf["dtype"]))


def _built(space: Any, of_leaf: Callable[[Any], Any]) -> Any:
    if "dict" in space:
        return {key: _built(part, of_leaf) for key, part in space["dict"]}
    if "tuple" in space:
        return tuple(_built(part, of_leaf) for part in space["tuple"])
    return of_leaf(space["leaf"])


def _checked(leaf: Any, value: Any) -> tuple[Array, tuple[int, ...]]:
    """The value with a leading axis, and the batch's shape as it was given: `(rows,)` or `()`."""
    name, shape, array = leaf["name"], tuple(leaf["shape"]), np.asarray(value)
    batch = array.shape[: max(array.ndim - len(shape), 0)]
    if len(batch) > 1 or array.shape != (*batch, *shape):
        raise ValueError(f"{name} has the shape {array.shape}; give {shape}, or a batch of those")
    if array.dtype.kind not in "biuf" or not (np.abs(array.astype(float)) < 3.4e38).all():
        raise ValueError(f"{name} must hold finite 32-bit numbers")
    if leaf["choices"]:
        low, high = np.transpose(leaf["choices"]).reshape(2, *shape)
        if ((array < low) | (array > high) | (array % 1 != 0)).any():
            raise ValueError(f"{name} must hold whole numbers from {low} to {high}")
    return (array if batch else array[None]), batch


def _mask(given: Any, rows: int, options: list[int]) -> Array:
    mask = np.asarray(given)
    if mask.size != rows * sum(options) or not ((mask == 0) | (mask == 1)).all():
        raise ValueError(f"action_masks must have {sum(options)} bools for each of {rows} rows")
    mask = mask.reshape(rows, sum(options)).astype(bool)
    if not np.logical_or.reduceat(mask, np.cumsum([0, *options[:-1]]), 1).all():
        raise ValueError("action_masks allows nothing for one of the discrete actions")
    return mask


def _state(given: Any, starts: Any, rows: int, size: int) -> Array:
    state = np.zeros((rows, size), np.float32) if given is None else np.array(given, np.float32)
    if state.size != rows * size or not np.isfinite(state).all():
        raise ValueError(f"give None as the state, or what predict returned for {rows} rows")
    if np.size(starts) not in (1, rows):
        raise ValueError(f"episode_start must have a bool for each of {rows} rows")
    return np.where(np.array(starts, bool).reshape(-1, 1), np.float32(0), state.reshape(rows, size))


class _Policy:
    def __init__(self, ports: str, forward: Callable[..., None], pad: Any = None):
        self._ports, self._forward, self._pad = json.loads(ports), forward, pad

    def _by_agent(self, given: Any, what: str) -> dict[Any, tuple[Any, Any]]:
        """The caller's key and value under each agent's name, which is None without a team."""
        names = [agent["name"] for agent in self._ports["agents"]]
        if names == [None]:
            return {None: (None, given)}
        if not isinstance(given, Mapping) or any(str(key) not in names for key in given):
            raise ValueError(f"{what} must be a dict with any of the agents {names}")
        return {str(key): (key, value) for key, value in given.items()}

    def _observe(self, seen: dict[Any, Any], inputs: dict[str, Array]) -> tuple[int, ...]:
        batches = set()
        for agent in self._ports["agents"]:
            if agent["name"] in seen:
                for leaf, value in _leaves(agent["observation"], seen[agent["name"]][1]):
                    if leaf["sequence"]:
                        value = self._pad(leaf["name"], leaf["sequence"], value)
                    inputs[leaf["name"]], batch = _checked(leaf, value)
                    batches.add(batch)
        if len(batches) != 1:
            raise ValueError("give one observation, or a batch with as many rows in every part")
        [batch] = batches
        # An agent acts on its own observation alone, so an absent one's may be anything.
        for space in (agent["observation"] for agent in self._ports["agents"]):
            for leaf, zeros in _leaves(space, _zeros(space, batch or (1,))):
                inputs.setdefault(leaf["name"], zeros)
        return batch

    def predict(
        self,
        obs: Any,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = True,
        action_masks: Any = None,
    ) -> tuple[Any, Any]:
        """The action, and the state to pass to the next call, which is None if there is none."""
        if not deterministic:
            raise ValueError("an export does not explore; use kestrel_rl.Policy for that")
        inputs: dict[str, Array] = {}
        outputs: dict[str, Array] = {}
        seen = self._by_agent(obs, "the observation")
        masks = {} if action_masks is None else self._by_agent(action_masks, "action_masks")
        if action_masks is None and self._ports["expects_masks"]:
            text = (
                "the policy was trained with masks, and without action_masks= may take any action"
            )
            warnings.warn(text, stacklevel=2)
        batch = self._observe(seen, inputs)
        [rows] = batch or (1,)
        for agent in self._ports["agents"]:
            _, mask = masks.get(agent["name"], (None, None))
            if mask is not None and not agent["mask"]:
                raise ValueError("continuous actions take no action_masks")
            if mask is not None:
                inputs[agent["mask"]] = _mask(mask, rows, agent["options"])
        before, after, size = self._ports["state"] or ("", "", 0)
        if size:
            inputs[before] = _state(state, episode_start, rows, size)
        elif state is not None:
            raise ValueError("this policy has no state; give None, and a mask as action_masks=")

        self._forward(inputs, outputs)
        for agent in self._ports["agents"]:
            if size and agent["name"] not in seen:
                own = slice(*agent["state"])
                outputs[after][:, own] = inputs[before][:, own]

        def action(leaf: Any) -> Any:
            values = outputs.get(leaf["name"], np.zeros((rows, *leaf["shape"]), leaf["dtype"]))
            return values if batch else values[0] if leaf["choices"] else values[0, ...]

        acting = (agent for agent in self._ports["agents"] if agent["name"] in seen)
        actions = {seen[agent["name"]][0]: _built(agent["action"], action) for agent in acting}
        return actions.get(None, actions), outputs.get(after)
