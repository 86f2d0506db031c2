"""Where batches of environments come from: a name, a function, or an environment itself."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import os
import warnings
import weakref
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, TypeAlias

from . import _atari, _auto_workers, _env_ids, _global_rng, _native, _wrappers
from ._auto_workers import ProbeEnv
from ._batches import Batch, close_all
from ._borrowed import Borrowed
from ._errors import InputError, KestrelWarning
from ._goals import GoalRule
from ._labels import label
from ._make_env import (
    Maker,
    batch_of,
    checked,
    is_of_suite,
    new_env,
    new_envs,
    refuse_running_statistics,
    share_a_simulator,
)
from ._request import Request
from ._shared_simulator import OwnEvalBatch, SharedEvalBatch, TrainingBatch
from ._spaces import Spaces, describe, describe_team
from ._unwrap import is_vector, unwrapped
from ._video import Rendering, require_images, require_rendering
from ._workers import Workers, shares

if TYPE_CHECKING:
    from gymnasium import Env
    from gymnasium.vector import VectorEnv
    from pettingzoo import AECEnv, ParallelEnv  # type: ignore[import-untyped]

_Made: TypeAlias = (
    "Env[Any, Any] | VectorEnv[Any, Any, Any] | ParallelEnv[Any, Any, Any] | AECEnv[Any, Any, Any]"
)
Environment: TypeAlias = "str | _Made | Callable[[], _Made]"


class Source:
    """Makes batches for the native module, whose requests come as JSON."""

    name: str | None = None
    label: str | None = None
    is_shared = False
    is_atari = False
    training: Batch | Workers | None = None
    time_limit: int | None = None
    evaluation_affects_training: bool | None = False
    """Whether an evaluation changes the training environments' state. None is unknown."""

    def probe(self, request: str) -> None:
        """Finds out whether several environments can run side by side."""

    def count(self, request: str) -> int | None:
        """The number of environments in a batch, if that is not free to choose."""
        return None

    def make(self, request: str) -> Batch | Workers:
        parsed = Request.parse(request)
        with _global_rng.released_after():
            batch = self._batch(parsed)
        self.time_limit = batch.time_limit
        if parsed.is_training or self.is_shared:
            self.training = batch
        return batch

    def _batch(self, request: Request) -> Batch | Workers:
        raise NotImplementedError

    def maker(self, kwargs: dict[str, Any], preprocesses: bool, wrappers: list[str]) -> Maker:
        """What makes one environment, in any process."""
        raise NotImplementedError

    def make_rendering(self, request: str) -> Rendering:
        """One environment, which renders frames."""
        raise NotImplementedError

    def goal_rule(self, request: str) -> GoalRule:
        """Its environments' `compute_reward` and `compute_terminated`, for HER."""
        raise NotImplementedError

    def makes(self, env: object) -> bool:
        """Whether `env` is the name or the function that it makes environments of."""
        return False

    def close(self) -> None:
        """Closes any environments that are in no batch."""


class Factory(Source):
    """A source that can make new environments."""

    def __init__(self, label: str) -> None:
        self._label = label
        self._count: int | None = None
        # The training environments so far, and those that were made early, by what they are for.
        self._made = 0
        self._early: dict[bool, Any] = {}
        self._probe_envs: list[ProbeEnv] = []
        self._latest: Any = None
        self._process = os.getpid()

    def _new(self, request: Request) -> Any:
        raise NotImplementedError

    def _maker_for(self, request: Request) -> Maker:
        return self.maker(request.kwargs, request.preprocesses, request.wrappers)

    def _is_standard(self, request: Request) -> bool:
        return False

    def _is_installed(self) -> bool:
        return False

    def _next(self, request: Request) -> Any:
        self._forget_after_fork()
        if request.is_training in self._early:
            return self._early.pop(request.is_training)
        self._latest = self._new(request)
        self.label = self.label or label(self._latest)
        return self._latest

    def goal_rule(self, request: str) -> GoalRule:
        # Workers may hold them all.
        if self._latest is None:
            with _global_rng.released_after():
                self._early[False] = self._next(Request.parse(request))
        return GoalRule(self._latest)

    def _first(self, request: Request) -> Any:
        """Training's first environment, ahead of its batch."""
        self._early[True] = first = self._next(request)
        return first

    def probe(self, request: str) -> None:
        parsed = Request.parse(request)
        if parsed.count == 1 or parsed.workers or self._is_standard(parsed):
            return
        first = self._first(parsed)
        if is_vector(first) or is_of_suite(first):
            return
        evaluation = dataclasses.replace(parsed, is_training=False, count=1)
        second = self._second(evaluation)
        if second is not None:
            self._early[False] = second
        if second is None or share_a_simulator(first, second, evaluation):
            self._count, self.evaluation_affects_training = 1, True

    def count(self, request: str) -> int | None:
        return self._count

    def _second(self, request: Request) -> Any:
        """An environment beside one that is open, or None if the simulator refuses another."""
        try:
            return self._next(request)
        except InputError:
            raise
        except Exception:
            return None
        except SystemExit as stop:
            # 128 + SIGTERM
            if stop.code == 143:
                raise
            return None

    def _batch(self, request: Request) -> Batch | Workers:
        self._forget_after_fork()
        first = self._made if request.is_training else 0
        self._made += request.count if request.is_training else 0
        request = dataclasses.replace(
            request,
            first=first,
            is_standard=self._is_standard(request),
            is_installed=self._is_installed(),
        )
        if self._count is not None:
            return self._in_process(request)
        if request.workers:
            make = self._maker_for(request)
            workers = Workers(make, request, self._label, shares(request.count, request.workers))
            self.label = self.label or workers.label
            if patched := workers.patched():
                text = (
                    "workers import the environment anew, and so lack this process's change to "
                    f"{patched[0]}; make it in the function that makes environments, or set "
                    "workers=0"
                )
                warnings.warn(text, KestrelWarning, stacklevel=1)
            return workers
        if (
            request.is_installed
            and request.max_processes > 1
            and not request.kwargs.get("render_mode")
        ):
            return self._with_auto_workers(request)
        return self._in_process(request)

    def _with_auto_workers(self, request: Request) -> Batch | Workers:
        make = self._maker_for(request)
        workers = _auto_workers.start_if_faster(make, request, self._label, self._probe_envs.append)
        if workers is None:
            return self._in_process(request)
        try:
            workers.own_share = self._in_process(
                dataclasses.replace(request, count=workers.first_row)
            )
        except BaseException:
            workers.close()
            raise
        return workers

    def _in_process(self, request: Request) -> Batch:
        training = self.training.own_share if isinstance(self.training, Workers) else self.training
        if not request.is_training and isinstance(training, TrainingBatch) and training.envs:
            return self._eval_batch(training, request)
        envs = new_envs(self._next, request)
        try:
            batch = batch_of(envs, request)
        except BaseException:
            close_all(envs)
            raise
        if request.is_standard:
            return batch
        if not is_of_suite(envs[0]):
            self.evaluation_affects_training = self.evaluation_affects_training or None
        return TrainingBatch(envs, batch) if request.is_training else batch

    def _eval_batch(self, training: TrainingBatch, request: Request) -> Batch:
        """Evaluation's batch, while training's is open."""
        env = self._second(request)
        if env is not None and not share_a_simulator(training.envs[0], env, request):
            if training.count > 1 or is_of_suite(env):
                return batch_of([env], request)
            training.spare = OwnEvalBatch(
                batch_of([env], request), lambda: self._borrow(training, request)
            )
            return training.spare
        if env is None:
            return self._borrow(training, request)
        self.evaluation_affects_training = True
        training.lend()
        training.sharing_envs.append(env)
        return SharedEvalBatch(batch_of([env], request), training)

    def _borrow(self, training: TrainingBatch, request: Request) -> Batch:
        self.evaluation_affects_training = True
        training.lend()
        return SharedEvalBatch(batch_of(training.envs, request), training)

    def _forget_after_fork(self) -> None:
        """A fork neither uses nor closes the environments that its parent has made."""
        if self._process != os.getpid():
            self._process, self._early, self._probe_envs, self.training = os.getpid(), {}, [], None

    def close(self) -> None:
        self._forget_after_fork()
        envs, self._early, self._probe_envs = [*self._early.values(), *self._probe_envs], {}, []
        close_all(envs)


class Named(Factory):
    """A Gymnasium id, or `pz:` and an id or a module of PettingZoo's."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.name = self._id = name
        self.is_atari = _env_ids.is_atari(name)

    def maker(self, kwargs: dict[str, Any], preprocesses: bool, wrappers: list[str]) -> Maker:
        make: Callable[..., Any]
        with _env_ids.importing_for(self._id):
            if self._id.startswith("pz:"):
                found, _ = _env_ids.find_pettingzoo(self._id)
                make = functools.partial(_env_ids.make_pettingzoo, found, self._id)
            else:
                make = functools.partial(_env_ids.make_by_spec, _env_ids.find_spec(self._id))
            found_wrappers = [_wrappers.find(text, self._id) for text in wrappers]
        if preprocesses and self.is_atari:
            make = functools.partial(_atari.preprocessed, make)
        plain = functools.partial(make, kwargs)
        return functools.partial(_wrappers.wrapped, plain, found_wrappers) if wrappers else plain

    def makes(self, env: object) -> bool:
        return isinstance(env, str) and env == self._id

    def _module(self) -> str:
        """The one whose code makes it."""
        with _env_ids.importing_for(self._id):
            if self._id.startswith("pz:"):
                return _env_ids.find_pettingzoo(self._id)[1]
            return str(getattr(_env_ids.find_spec(self._id).entry_point, "__module__", ""))

    def _is_standard(self, request: Request) -> bool:
        modules = (text.partition("(")[0].rpartition(".")[0] for text in request.wrappers)
        return all(map(_env_ids.is_of_suite, [self._module(), *filter(None, modules)]))

    def _is_installed(self) -> bool:
        return _env_ids.is_installed(self._module())

    def _new(self, request: Request) -> Any:
        with _env_ids.importing_for(self._id):
            return new_env(self._maker_for(request), request)

    def _batch(self, request: Request) -> Batch | Workers:
        # Workers are given the path as it stands.
        with _env_ids.importing_for(self._id):
            return super()._batch(request)

    def make_rendering(self, request: str) -> Rendering:
        plain = Request.parse(request)
        kwargs = plain.kwargs | {"render_mode": "rgb_array"}
        try:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", ".*render_mode")
                env = self._new(dataclasses.replace(plain, kwargs=kwargs))
        except Exception:
            with contextlib.closing(self._new(plain)) as env:
                require_rendering(env, self._id)
            raise
        require_rendering(env, self._id)
        rate = _atari.STEPS_A_SECOND if plain.preprocesses and self.is_atari else None
        return Rendering(env, batch_of([env], plain), rate)


class Function(Factory):
    """A function that makes an environment, or a vector of them, each time it is called."""

    def __init__(self, function: Maker) -> None:
        super().__init__(getattr(function, "__name__", "the environment"))
        self._function = function
        self._returned: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
        self._is_counted = False

    def count(self, request: str) -> int | None:
        parsed = Request.parse(request)
        if not (self._is_counted or parsed.workers):
            first, self._is_counted = self._first(parsed), True
            self._count = first.num_envs if is_vector(first) else self._count
        return self._count

    def maker(self, kwargs: dict[str, Any], preprocesses: bool, wrappers: list[str]) -> Maker:
        if self._count is not None:
            raise InputError(
                "Ray's workers run single environments; pass a function that makes one"
            )
        return self._function

    def makes(self, env: object) -> bool:
        return env is self._function

    def make_rendering(self, request: str) -> Rendering:
        parsed = Request.parse(request)
        with contextlib.ExitStack() as stack:
            stack.callback(close_all, [env := self._new(parsed)])
            require_images(env)
            stack.pop_all()
        return Rendering(env, batch_of([env], parsed), None)

    def _new(self, request: Request) -> Any:
        env = new_env(self._function, request)
        if id(unwrapped(env)) in self._returned:
            raise InputError(
                "the function returned the same environment twice; make a new one in each call, "
                "or pass the environment itself"
            )
        self._returned[id(unwrapped(env))] = unwrapped(env)
        return env


class Existing(Source):
    """An environment, or a vector of them, that the user has made."""

    is_shared = evaluation_affects_training = True

    def __init__(self, env: Any) -> None:
        self._env = checked(env)
        refuse_running_statistics(self._env)
        self.label = label(self._env)

    def count(self, request: str) -> int:
        return int(self._env.num_envs) if is_vector(self._env) else 1

    def goal_rule(self, request: str) -> GoalRule:
        return GoalRule(self._env)

    def _batch(self, request: Request) -> Batch:
        return Borrowed(self._env, batch_of([self._env], request))

    def make_rendering(self, request: str) -> Rendering:
        require_images(self._env)
        return Rendering(self._env, self._batch(Request.parse(request)), None)


Resolved: TypeAlias = str | tuple[str] | Source


def resolve(env: object) -> Resolved:
    """A built-in name, spaces as JSON in a tuple, or a source."""
    if isinstance(env, str):
        return env if _native.is_builtin(env) else named_by_user(env)
    if isinstance(env, Spaces):
        if isinstance(env.observation_space, dict) and isinstance(env.action_space, dict):
            return (describe_team(env.observation_space, env.action_space),)
        return (describe(env.observation_space, env.action_space),)
    if isinstance(env, type) or (callable(env) and not hasattr(env, "step")):
        return Function(env)
    return Existing(env)


@contextlib.contextmanager
def closed_on_error(source: Resolved | None) -> Iterator[None]:
    """A refusal leaves no simulator open, so that the next try can open it."""
    try:
        yield
    except BaseException:
        if isinstance(source, Source):
            source.close()
        raise


def named_by_user(name: str) -> Named:
    """The source of a name as somebody typed it."""
    with _env_ids.importing_for(name):
        return Named(_env_ids.as_registered(name))


def resolve_stored(name: str | None) -> Resolved | None:
    """The environment that a file names, unless making it would import a module."""
    if name is None or _native.imports_module(name):
        return None
    return name if _native.is_builtin(name) else Named(name)
