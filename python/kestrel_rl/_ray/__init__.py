"""Ray. It is imported only when it is asked for, and only once `connection` has prepared for it."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING

from .._errors import InputError
from .._sources import Resolved, Source, resolve
from . import connection

if TYPE_CHECKING:
    from .runs import Runs
    from .workers import Workers


class Cluster:
    """Where one agent's workers come from. Ray starts when the first are wanted."""

    def __init__(self, address: str, env: Resolved | None) -> None:
        if not isinstance(address, str):
            raise TypeError(f'ray is {address!r}; give "local", "auto" or "HOST:PORT"')
        if env is None:
            raise InputError("Ray has no environment to run; give one, or leave ray out")
        if isinstance(env, Source) and env.is_shared:
            raise InputError(
                "on Ray each worker makes environments of its own; pass a name, or a function that "
                "makes one"
            )
        self._address, self._env = address, env

    def cpus(self) -> int:
        connection.connect(self._address)
        return connection.cpus()

    def start_workers(
        self, specs: list[str], kwargs: str, preprocesses: bool, wrappers: list[str]
    ) -> Workers:
        if len(specs) > self.cpus():
            raise InputError(
                f"{len(specs)} workers need a CPU each, and the cluster has {connection.cpus()}; "
                "lower workers, or add nodes"
            )
        from .workers import Workers

        env = self._env
        made = (
            env.maker(json.loads(kwargs), preprocesses, wrappers)
            if isinstance(env, Source)
            else env
        )
        return Workers(made, specs)


def cluster(address: str | None, env: Resolved | None) -> Cluster | None:
    return None if address is None else Cluster(address, env)


def cluster_for_name(address: str, name: str) -> Cluster:
    return Cluster(address, resolve(name))


def runs(address: str, limit: int | None) -> Runs:
    connection.connect(address)
    from .runs import Runs

    return Runs(connection.capacity(limit))
