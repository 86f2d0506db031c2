"""A value of Gymnasium's `Sequence` as rows: an item's numbers with choices one-hot, and then 1."""

from typing import Any

import numpy as np


def padded(name: str, leaf: Any, value: Any) -> Any:
    """The rows of one sequence, or of each of a batch, with zeros up to the space's limit."""
    one = _rows(leaf["items"], value)
    is_batch = one is None and isinstance(value, (list, tuple))
    each = [_rows(leaf["items"], own) for own in value] if is_batch else [one]
    out = np.zeros((len(each), *leaf["shape"]))
    for rows, own in zip(out, each):  # noqa: B905
        if own is None:
            raise ValueError(f"{name} is {value!r:.80}; give a sequence of its space's items")
        if len(own) > len(rows):
            raise ValueError(
                f"{name} has {len(own)} items, and the limit is {len(rows)}; set max_length on its "
                "Sequence space, and continue with a new agent that has this one as init_from"
            )
        rows[: len(own), :-1], rows[: len(own), -1] = own, 1
    return out if is_batch else out[0]


def _rows(items: Any, value: Any) -> Any:
    """None unless it is one sequence."""
    try:
        if isinstance(value, (list, tuple)) and not value:
            return np.zeros((0, 1))
        return _columns(items["space"], value, items["stack"])
    except (LookupError, TypeError, ValueError):
        return None


def _columns(space: Any, value: Any, is_stacked: bool) -> Any:
    if "leaf" not in space:
        parts = space["dict"] if "dict" in space else enumerate(space["tuple"])
        each = [
            _columns(part, value[key] if is_stacked else [own[key] for own in value], is_stacked)
            for key, part in parts
        ]
        return np.concatenate(each, 1)
    leaf, array = space["leaf"], np.asarray(value)
    size = int(np.prod(leaf["shape"]))
    if array.shape != (0,) and (
        list(array.shape) != [len(array), *leaf["shape"]] or array.dtype.kind not in "biuf"
    ):
        raise ValueError
    flat = array.reshape(len(array), size)
    if "Discrete" not in leaf["kind"]:
        return flat
    hot = [flat[:, i, None] == options for i, options in enumerate(_options(leaf, size))]
    if not all(own.any(1).all() for own in hot):
        raise ValueError
    return np.concatenate(hot, 1)


def _options(leaf: Any, size: int) -> list[Any]:
    low, high = np.resize(leaf["low"], size), np.resize(leaf["high"], size)
    return [np.arange(low[i], high[i] + 1) for i in range(size)]


def unpadded(leaf: Any, rows: Any) -> Any:
    """The sequence that `padded` made some `rows` of."""
    rows, space = rows[rows[:, -1] != 0], leaf["items"]["space"]
    if leaf["items"]["stack"]:
        return _value(space, iter(rows.T), (len(rows),))
    return tuple(_value(space, iter(row), ()) for row in rows)


def _value(space: Any, columns: Any, batch: tuple[int, ...]) -> Any:
    if "dict" in space:
        return {key: _value(part, columns, batch) for key, part in space["dict"]}
    if "tuple" in space:
        return tuple(_value(part, columns, batch) for part in space["tuple"])
    leaf, size = space["leaf"], int(np.prod(space["leaf"]["shape"]))
    if "Discrete" in leaf["kind"]:
        flat = [sum(x * next(columns) for x in options) for options in _options(leaf, size)]
    else:
        flat = [next(columns) for _ in range(size)]
    return np.array(flat).T.reshape((*batch, *leaf["shape"])).astype(leaf["dtype"])[()]
