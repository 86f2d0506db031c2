"""`agent.envs`: `call`, `get_attr` and `set_attr` on each training environment."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from ._errors import InputError
from ._unwrap import is_vector, layers, unwrapped

_ABSENT = object()


@dataclass(frozen=True)
class Access:
    """What is done to an attribute of each environment."""

    kind: Literal["call", "get", "set"]
    name: str
    args: tuple[Any, ...] = ()
    kwargs: Mapping[str, Any] = field(default_factory=dict)

    def on(self, envs: list[Any]) -> list[Any]:
        if not is_vector(envs[0]):
            return [self._on_owner(self._owner(env)) for env in envs]
        vector = unwrapped(envs[0])
        if not hasattr(vector, "call"):
            raise InputError(f"a {type(vector).__name__} gives no access to its environments")
        if not all(vector.call("has_wrapper_attr", self.name)):
            raise self._absent()
        if self.kind == "get":
            return list(vector.get_attr(self.name))
        if self.kind == "call":
            return list(vector.call(self.name, *self.args, **self.kwargs))
        vector.set_attr(self.name, list(self.args) * vector.num_envs)
        return []

    def _owner(self, env: Any) -> Any:
        """The outermost wrapper that has it of its own, or the environment within."""
        for layer in [*layers(env), unwrapped(env)]:
            if inspect.getattr_static(layer, self.name, _ABSENT) is not _ABSENT:
                return layer
        raise self._absent()

    def _absent(self) -> InputError:
        return InputError(f"the environment and its wrappers have no {self.name!r}; define it")

    def _on_owner(self, owner: Any) -> Any:
        if self.kind == "set":
            return setattr(owner, self.name, *self.args)
        value = getattr(owner, self.name)
        return value(*self.args, **self.kwargs) if self.kind == "call" else value


class TrainingEnvs:
    """An agent's training environments, also those in workers. Evaluation's are left alone."""

    def __init__(self, access: Callable[[Access], list[Any]]) -> None:
        self._access = access

    def call(self, name: str, /, *args: Any, **kwargs: Any) -> list[Any]:
        """Calls a method of each, and returns the results."""
        return self._access(Access("call", name, args, kwargs))

    def get_attr(self, name: str) -> list[Any]:
        """An attribute of each."""
        return self._access(Access("get", name))

    def set_attr(self, name: str, value: Any) -> None:
        """Gives an attribute of each this one value."""
        self._access(Access("set", name, (value,)))
