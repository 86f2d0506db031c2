"""The setting `wrappers`.

It may come from a stored file, so it imports nothing but what the environment's name does: a
name with a module is used only when the user gives it.
"""

import ast
import difflib
import importlib
import inspect
from collections.abc import Callable
from typing import Any, NamedTuple

from . import _native
from ._errors import InputError

# These write files or open windows.
_WITH_SIDE_EFFECTS = {"RecordVideo", "HumanRendering"}


class Wrapper(NamedTuple):
    text: str
    function: Callable[..., Any]
    args: list[Any]
    kwargs: dict[str, Any]


def find(text: str, env_name: str) -> Wrapper:
    try:
        node = ast.parse(text.strip(), mode="eval").body
        call = node if isinstance(node, ast.Call) else ast.Call(node, [], [])
        path = ast.unparse(call.func)
        args = [ast.literal_eval(own) for own in call.args]
        kwargs = {str(own.arg): ast.literal_eval(own.value) for own in call.keywords}
        if not all(part.isidentifier() for part in path.split(".")):
            raise ValueError(path)
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        raise InputError(
            f"wrappers holds {text!r:.200}; write a name, with any arguments as plain values, such "
            "as FrameStackObservation(stack_size=4) or minigrid.wrappers.ImgObsWrapper"
        ) from None
    module, _, name = path.rpartition(".")
    if module in ("", "gymnasium.wrappers", "gym.wrappers"):
        return Wrapper(text, _of_gymnasium(name), args, kwargs)
    return Wrapper(text, _of_module(module, name, env_name), args, kwargs)


def _of_gymnasium(name: str) -> Any:
    from gymnasium import wrappers

    known = [own for own in wrappers.__all__ if own[0].isupper() and own not in _WITH_SIDE_EFFECTS]
    if name in _WITH_SIDE_EFFECTS:
        raise InputError(f"wrappers takes no {name}; use play for a video")
    if name not in known:
        [nearest] = difflib.get_close_matches(name, known, 1, 0)
        raise InputError(
            f"Gymnasium has no wrapper {name!r}; the nearest is {nearest}. Write another "
            f"package's as MODULE.{name}"
        )
    return getattr(wrappers, name)


def _of_module(module: str, name: str, env_name: str) -> Any:
    package, own = _package(module), env_name.removeprefix("gym:")
    imported = own.removeprefix("pz:").partition(":")[0] if _native.imports_module(own) else ""
    if package != _package(imported):
        id_ = own.rpartition(":")[2]
        example = f"pz:{package}:ID" if own.startswith("pz:") else f"{package}:{id_}"
        raise InputError(
            f"the wrapper {module}.{name} imports {package}, which only the environment's name "
            f"may do; if you trust that, write the environment as {example}"
        )
    try:
        found = getattr(importlib.import_module(module), name)
    except (ImportError, AttributeError) as error:
        raise InputError(f"the wrapper {module}.{name} cannot be found: {error}") from None
    is_wrapper = isinstance(found, type) and hasattr(found, "step")
    if not (is_wrapper or (inspect.isfunction(found) and _package(found.__module__) == package)):
        raise InputError(
            f"{module}.{name} is neither a wrapper's class nor a function of {package}"
        )
    return found


def _package(module: str) -> str:
    return module.partition(".")[0]


def wrapped(make: Callable[[], Any], wrappers: list[Wrapper]) -> Any:
    env = make()
    for text, function, args, kwargs in wrappers:
        try:
            inspect.signature(function).bind(env, *args, **kwargs)
        except TypeError as error:
            env.close()
            raise InputError(f"the arguments of the wrapper {text} do not fit: {error}") from None
        env = function(env, *args, **kwargs)
    return env
