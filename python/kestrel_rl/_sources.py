"""Where batches of environments come from: a name, a function, or an environment itself."""

from __future__ import annotations

import contextlib
import functools
import json
import weakref
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeAlias

from . import _atari, _names, _native
from ._batches import Batch, Serial, Vector, close_all
from ._borrowed import Borrowed, core
from ._errors import InputError
from ._film import Filmed, require_rendering
from ._labels import label
from ._spaces import Spaces, describe, describe_team
from ._teams import Teams, is_team

if TYPE_CHECKING:
    from gymnasium import Env
    from gymnasium.vector import VectorEnv
    from pettingzoo import ParallelEnv  # type: ignore[import-untyped]

_Made: TypeAlias = "Env[Any, Any] | VectorEnv[Any, Any, Any] | ParallelEnv[Any, Any, Any]"
Environment: TypeAlias = "str | _Made | Callable[[], _Made]"
Maker: TypeAlias = Callable[[], Any]


class Source:
    """Makes batches for the native module."""

    name: str | None = None
    label: str | None = None
    is_shared = False
    training: Batch | None = None

    def count(self, workers: int) -> int | None:
        """The number of environments in a batch, if that is not free to choose."""
        return None

    def make(
        self, is_training: bool, n_envs: int, workers: int, kwargs: str, preprocesses: bool
    ) -> Batch:
        count = n_envs if is_training else max(workers, 1)
        batch = self._batch(count, workers, json.loads(kwargs), preprocesses)
        if is_training:
            self.training = batch
        return batch

    def _batch(self, count: int, workers: int, kwargs: dict[str, Any], preprocesses: bool) -> Batch:
        raise NotImplementedError

    def maker(self, kwargs: dict[str, Any], preprocesses: bool) -> Maker:
        """What makes one environment, in any process."""
        raise NotImplementedError


class Named(Source):
    """A Gymnasium id, or `pz:` and a module of PettingZoo's kind."""

    def __init__(self, name: str) -> None:
        self.name = self._id = name

    def maker(self, kwargs: dict[str, Any], preprocesses: bool) -> Maker:
        make: Callable[..., Any]
        if self._id.startswith("pz:"):
            make = functools.partial(_names.make_parallel, _names.find_parallel(self._id), self._id)
        else:
            make = functools.partial(_names.make_by_spec, _names.find_spec(self._id))
        if preprocesses and _native.is_atari(self._id):
            make = functools.partial(_atari.preprocessed, make)
        return functools.partial(make, kwargs)

    def _batch(self, count: int, workers: int, kwargs: dict[str, Any], preprocesses: bool) -> Batch:
        make = self.maker(kwargs, preprocesses)
        return _in_workers(make, count, workers, self._id) if workers else serial(make, count)

    def film(self, kwargs: str, preprocesses: bool) -> Filmed:
        """One environment, which draws itself."""
        own = json.loads(kwargs)
        with contextlib.closing(checked(self.maker(own, preprocesses)())) as plain:
            require_rendering(plain, self._id)
        env = self.maker(own | {"render_mode": "rgb_array"}, preprocesses)()
        is_skipping = preprocesses and _native.is_atari(self._id)
        return Filmed(env, _one_by_one([env]), _atari.STEPS_A_SECOND if is_skipping else None)


class Function(Source):
    """A function that makes an environment, or a vector of them, each time it is called."""

    def __init__(self, function: Maker) -> None:
        self._function = function
        self._cores: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
        self._first: list[Any] = []
        self._count: int | None = None
        self._is_probed = False

    def count(self, workers: int) -> int | None:
        if not (self._is_probed or workers):
            self._first, self._is_probed = [self._next()], True
            self._count = self._first[0].num_envs if _is_vector(self._first[0]) else None
        return self._count

    def maker(self, kwargs: dict[str, Any], preprocesses: bool) -> Maker:
        if self._count is not None:
            raise InputError(
                "Ray's workers run single environments; pass a function that makes one"
            )
        return self._function

    def _next(self) -> Any:
        if self._first:
            return self._first.pop()
        env = checked(self._function())
        if id(core(env)) in self._cores:
            raise InputError(
                "the function returned the same environment twice; make a new one in each call, "
                "or pass the environment itself"
            )
        self._cores[id(core(env))] = core(env)
        self.label = self.label or label(env)
        return env

    def _batch(self, count: int, workers: int, kwargs: dict[str, Any], preprocesses: bool) -> Batch:
        if workers and self._count is None:
            name = getattr(self._function, "__name__", "the environment")
            batch = _in_workers(self._function, count, workers, name)
            self.label = self.label or getattr(batch, "label", None)
            return batch
        return Vector(self._next()) if self.count(0) else serial(self._next, count)


class Existing(Source):
    """An environment, or a vector of them, that the user has made."""

    is_shared = True

    def __init__(self, env: Any) -> None:
        self._env = checked(env)
        self.label = label(env)

    def count(self, workers: int) -> int:
        return int(self._env.num_envs) if _is_vector(self._env) else 1

    def make(
        self, is_training: bool, n_envs: int, workers: int, kwargs: str, preprocesses: bool
    ) -> Batch:
        batch = Vector(self._env) if _is_vector(self._env) else _one_by_one([self._env])
        self.training = Borrowed(self._env, batch)
        return self.training


Resolved: TypeAlias = str | tuple[str] | Source


def resolve(env: object) -> Resolved:
    """A built-in name, spaces as JSON in a tuple, or a source."""
    if isinstance(env, str):
        return env if _native.is_builtin(env) else typed(env)
    if isinstance(env, Spaces):
        if isinstance(env.observation_space, dict) and isinstance(env.action_space, dict):
            return (describe_team(env.observation_space, env.action_space),)
        return (describe(env.observation_space, env.action_space),)
    if isinstance(env, type) or (callable(env) and not hasattr(env, "step")):
        return Function(env)
    return Existing(env)


def typed(name: str) -> Named:
    """The source of a name as somebody typed it."""
    return Named(_names.as_registered(name))


def resolve_stored(name: str | None) -> Resolved | None:
    """The environment that a file names, unless making it would import a module."""
    if name is None or _native.imports_module(name):
        return None
    return name if _native.is_builtin(name) else Named(name)


def checked(env: Any) -> Any:
    kind = type(env).__name__
    if hasattr(env, "step_wait") and not _is_vector(env):
        raise TypeError(
            f"a {kind} is Stable-Baselines3's own kind of vector environment; pass the function "
            "that makes one environment, and set n_envs"
        )
    if hasattr(env, "agent_iter"):
        raise TypeError(
            f"in a {kind}, agents take turns; give the module's parallel_env(), or convert it with "
            "pettingzoo.utils.aec_to_parallel"
        )
    if not all(hasattr(env, name) for name in ["reset", "step"]):
        raise TypeError(
            f"a {kind} is no environment; give a name, a Gymnasium Env or VectorEnv, a PettingZoo "
            "ParallelEnv, or a function that makes one"
        )
    for name in ["observation_space", "action_space"]:
        if getattr(env, name, None) is None:
            raise InputError(f"{kind} has no {name}; set it in __init__")
    return env


def serial(make: Maker, count: int) -> Batch:
    envs: list[Any] = []
    growth = _native.Growth()
    try:
        for _ in range(count):
            envs.append(checked(make()))
            if _is_vector(envs[-1]):
                raise InputError("workers run single environments; leave workers out")
            growth.check(len(envs), count)
        return _one_by_one(envs)
    except BaseException:
        close_all(envs)
        raise


def _one_by_one(envs: list[Any]) -> Batch:
    return Teams(envs) if is_team(envs[0]) else Serial(envs)


def _is_vector(env: Any) -> bool:
    return hasattr(env, "single_observation_space")


def _in_workers(make: Maker, count: int, workers: int, name: str) -> Batch:
    from ._workers import Workers

    return Workers(make, count, workers, name)
