"""Minari's data sets, read and written through Minari itself."""

from __future__ import annotations

import importlib
import json
import tempfile
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._errors import InputError
from ._spaces import describe, rebuild

# The columns that Minari keeps among its infos, which have a row for each observation.
INFOS = {"action_masks": "action_mask", "costs": "cost"}


def dataset_id(source: object) -> str | None:
    is_minari = isinstance(source, str) and source.startswith("minari:")
    return str(source).removeprefix("minari:") if is_minari else None


def _minari() -> Any:
    try:
        return importlib.import_module("minari")
    except ImportError:
        raise InputError(
            "a Minari data set needs Minari; run pip install 'kestrel-rl[minari]'"
        ) from None


def parts(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """The arrays of a nested value, under names such as `obs.arm.0`."""
    if (
        isinstance(value, tuple)
        and value
        and np.ndim(value[0])
        and name.startswith(("obs", "next_obs", "act"))
    ):
        value = dict(enumerate(value))
    if isinstance(value, Mapping):
        for key, part in value.items():
            yield from parts(f"{name}.{key}", part)
    else:
        yield name, value


class Episodes:
    """A block for each episode, whose last row holds only its final observation."""

    def __init__(self, dataset: Any) -> None:
        if isinstance(dataset, str):
            minari = _minari()
            try:
                dataset = minari.load_dataset(dataset, download=False)
            except FileNotFoundError:
                raise InputError(
                    f"minari:{dataset} is not on this machine; run minari download {dataset}"
                ) from None
            except (OSError, ValueError) as error:
                raise InputError(f"minari:{dataset}: {error}") from None
        self._dataset = dataset
        self.name = f"minari:{dataset.id}"
        self.spaces = describe(dataset.observation_space, dataset.action_space)
        first = next(iter(dataset.iterate_episodes()), None)
        if first is None:
            raise InputError(f"{self.name} has no episodes")
        self.names = list(self._columns(0, first))

    def blocks(self, names: list[str]) -> Iterator[list[NDArray[Any]]]:
        types = None
        for number, episode in enumerate(self._dataset.iterate_episodes()):
            columns = self._columns(number, episode)
            if lacking := set(names) - set(columns):
                raise InputError(
                    f"{self.name}: episode {number} lacks {min(lacking)}, which the first has"
                )
            types = types or [columns[name].dtype for name in names]
            yield [
                columns[name].astype(own, copy=False)
                for name, own in zip(names, types, strict=True)
            ]

    @staticmethod
    def _columns(number: int, episode: Any) -> dict[str, NDArray[Any]]:
        def padded(steps: Any) -> NDArray[Any]:
            steps = np.asarray(steps)
            return np.concatenate([steps, np.full((1, *steps.shape[1:]), np.nan, np.float32)])

        rows = len(episode.rewards) + 1
        outcomes = {"actions": episode.actions, "rewards": episode.rewards}
        outcomes |= {"terminated": episode.terminations, "truncated": episode.truncations}
        columns = {name: np.asarray(own) for name, own in parts("obs", episode.observations)}
        columns |= {
            name: padded(own) for key in outcomes for name, own in parts(key, outcomes[key])
        }
        infos = episode.infos or {}
        if len(infos.get(INFOS["action_masks"], ())) == rows:
            columns["action_masks"] = np.asarray(infos[INFOS["action_masks"]])
        if len(infos.get(INFOS["costs"], ())) >= rows - 1:
            columns["costs"] = padded(infos[INFOS["costs"]][1 - rows :])
        return columns | {"episode": np.full(rows, number)}


class NewDataset:
    """One that is made from a recording, once that has been saved as `draft`."""

    def __init__(self, name: str, env: str | None) -> None:
        minari = _minari()
        try:
            importlib.import_module("minari.dataset.minari_dataset").parse_dataset_id(name)
        except (TypeError, ValueError):
            raise InputError(
                f"minari:{name} is no id of a data set; use one such as plant/history-v0"
            ) from None
        if name in minari.list_local_datasets():
            raise InputError(f"minari:{name} exists; record to another id, or delete it")
        self._name, self._env = name, env
        self._folder = tempfile.TemporaryDirectory(prefix="kestrel-")
        self.draft = Path(self._folder.name, "recording.npz")

    def finish(self) -> None:
        with self._folder, np.load(self.draft) as file:
            arrays = dict(file)
        spaces = json.loads(arrays.pop("spaces.json"))
        if spaces.get("team"):
            raise InputError("a Minari data set holds one agent's steps; record a team to FILE.npz")
        observed, acted = rebuild(spaces["observation"]), rebuild(spaces["action"])
        ends = np.flatnonzero(arrays["terminated"] | arrays["truncated"]) + 1
        episode = importlib.import_module("minari.data_collector").EpisodeBuffer

        def whole(name: str, steps: slice) -> NDArray[Any]:
            return np.concatenate([arrays[name][steps], arrays[f"next_{name}"][steps][-1:]])

        def buffer(steps: slice) -> Any:
            infos = {}
            if "action_masks" in arrays:
                infos[INFOS["action_masks"]] = whole("action_masks", steps)
            if "costs" in arrays:
                infos[INFOS["costs"]] = np.append(0.0, arrays["costs"][steps])
            return episode(
                observations=_nested(observed, "obs", lambda name: whole(name, steps)),
                actions=_nested(acted, "actions", lambda name: arrays[name][steps]),
                rewards=arrays["rewards"][steps],
                terminations=arrays["terminated"][steps],
                truncations=arrays["truncated"][steps],
                infos=infos,
            )

        with warnings.catch_warnings():
            # They ask for an author, a link and the like.
            warnings.simplefilter("ignore", UserWarning)
            _minari().create_dataset_from_buffers(
                self._name,
                [buffer(slice(*own)) for own in zip([0, *ends[:-1]], ends, strict=True)],
                observation_space=observed,
                action_space=acted,
                description="Recorded by Kestrel" + (f" in {self._env}" if self._env else ""),
                jpeg_encoding=False,
            )


def _nested(space: Any, name: str, array: Any) -> Any:
    inner = getattr(space, "spaces", None)
    if inner is None:
        return array(name).astype(space.dtype)
    if isinstance(inner, Mapping):
        return {key: _nested(part, f"{name}.{key}", array) for key, part in inner.items()}
    return tuple(_nested(part, f"{name}.{i}", array) for i, part in enumerate(inner))
