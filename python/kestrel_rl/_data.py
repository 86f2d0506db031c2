"""Logs to learn from: files, arrays, DataFrames and Minari's data sets."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _minari, _native
from ._arguments import Path
from ._errors import InputError

# Arrays cross in blocks of about so many bytes, so that no copy of a whole one is made on the way.
BLOCK_BYTES = 4 << 20


class Data:
    """A log, with the names of its columns where those are not the usual ones.

    `source` is an `.npz` or CSV file, `"minari:ID"`, a Minari data set, a dict of arrays or a
    DataFrame. Each keyword names the column or the columns of a role: `obs`, `actions`, `rewards`,
    `next_obs`, `terminated`, `truncated`, `episode`, `episode_starts`, `step`, `time`, `costs`,
    `action_masks` or `next_action_masks`. Without an environment, `action_range` is `(low, high)`
    for all actions, or a list of one such pair for each.
    """

    def __init__(
        self,
        source: Path | Mapping[str, Any] | Any,
        *,
        action_range: ArrayLike | None = None,
        **columns: str | Sequence[str] | None,
    ) -> None:
        self._source = source
        self._columns = [
            (
                role,
                [names] if isinstance(names, str) else [] if names is None else [*map(str, names)],
            )
            for role, names in columns.items()
        ]
        self._ranges = [] if action_range is None else _ranges(action_range)

    def _open(self) -> _native.Dataset:
        source, how = self._source, (self._columns, self._ranges)
        if (name := _minari.dataset_id(source)) is not None:
            return _native.Dataset.read(_minari.Episodes(name), *how)
        if isinstance(source, str | os.PathLike):
            return _native.Dataset.open(source, *how)
        if hasattr(source, "iterate_episodes"):
            return _native.Dataset.read(_minari.Episodes(source), *how)
        return _native.Dataset.read(Arrays(source), *how)


Log: TypeAlias = "Path | Data | Mapping[str, Any] | Any"


def opened(data: Log | None) -> _native.Dataset | None:
    return None if data is None else (data if isinstance(data, Data) else Data(data))._open()


def _ranges(given: ArrayLike) -> list[list[float]]:
    ranges = np.atleast_2d(given)
    are_pairs = ranges.ndim == 2 and ranges.shape[1] == 2 and ranges.dtype.kind in "iuf"
    if not (are_pairs and np.isfinite(ranges).all() and (ranges[:, 0] < ranges[:, 1]).all()):
        raise InputError(f"action_range is {given!r}; give (low, high), or a list of such pairs")
    return list(ranges.astype(float).tolist())


class Arrays:
    """A dict of arrays, which may be nested, or a DataFrame."""

    name = "data"
    spaces = None

    def __init__(self, source: Any) -> None:
        if isinstance(source, Mapping):
            self._columns = [own for key in source for own in _minari.parts(str(key), source[key])]
        elif hasattr(source, "columns"):
            self._columns = [(str(key), source[key]) for key in source.columns]
            self._columns += [own for own in _levels(source) if own[0] not in source.columns]
        else:
            raise TypeError(
                f"data is a {type(source).__name__}; give a file, a dict of arrays, a DataFrame or "
                "a Minari data set"
            )
        self._columns = [own for column in self._columns for own in _by_key(*column)]
        self.names = [name for name, _ in self._columns]

    def blocks(self, names: list[str]) -> Iterator[list[NDArray[Any]]]:
        columns = dict(self._columns)
        arrays = [_array(name, columns[name]) for name in names]
        rows = len(arrays[0])
        for name, array in zip(names, arrays, strict=True):
            if len(array) != rows:
                raise InputError(
                    f"data: {name} has {len(array)} rows, and {names[0]} {rows}; give each a "
                    "row for every step, with NaN for an agent that is absent"
                )
        count = max(1, BLOCK_BYTES * rows // max(1, sum(array.nbytes for array in arrays)))
        for start in range(0, rows, count):
            yield [array[start : start + count] for array in arrays]


def _levels(frame: Any) -> Iterator[tuple[str, Any]]:
    """Those of a DataFrame's index that have a name, or hold times."""
    for level, name in enumerate(getattr(getattr(frame, "index", None), "names", [])):
        values = frame.index.get_level_values(level)
        if name is not None or values.dtype.kind == "M":
            yield "time" if name is None else str(name), values


def _by_key(name: str, column: Any) -> Iterator[tuple[str, Any]]:
    """A column whose rows are dicts, as one for each key. It has None where a row lacks that."""
    if not isinstance(_first(column), Mapping):
        yield name, column
        return
    rows = [row if isinstance(row, Mapping) else {} for row in column]
    for key in dict.fromkeys(key for row in rows for key in row):
        yield from _by_key(f"{name}.{key}", [row.get(key) for row in rows])


def _first(column: Any) -> Any:
    """Of a column of Python's objects, the first that is no gap."""
    is_listed = isinstance(column, list) or getattr(column, "dtype", None) == np.dtype(object)
    rows = column if is_listed and getattr(column, "ndim", 1) == 1 else []
    return next((row for row in rows if not _is_gap(row)), None)


def _stacked(rows: Any, first: NDArray[Any]) -> NDArray[Any]:
    """A gap stands for an array of NaN, shaped like the `first`."""
    gap = np.full(first.shape, np.nan, np.float32)
    return np.stack([gap if _is_gap(row) else row for row in rows])


def _is_gap(value: Any) -> bool:
    return value is None or (isinstance(value, float) and np.isnan(value))


def _array(name: str, given: Any) -> NDArray[Any]:
    """Numbers in the machine's own order of bytes, or one text for each row."""
    try:
        if np.ma.is_masked(given):
            given = given.astype(float).filled(np.nan)
        first = np.asarray(_first(given))
        array = _stacked(given, first) if first.ndim else np.asarray(given)
    except ValueError:
        raise InputError(f"data: the rows of {name} differ in shape; make them alike") from None
    kind = array.dtype.kind
    if array.ndim == 0 or (array.ndim > 1 and kind not in "biuf"):
        raise InputError(f"data: {name} is no array of numbers; give one with a row for each step")
    if kind in "mM":
        return array.view(np.int64)
    if kind == "f" and array.itemsize not in (4, 8):
        return array.astype(np.float32 if array.itemsize == 2 else np.float64)
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))
