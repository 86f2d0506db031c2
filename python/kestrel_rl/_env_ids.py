"""Looks up environments by name: a Gymnasium id, or an id or a module of PettingZoo's."""

import contextlib
import dataclasses
import functools
import importlib
import re
import sys
from collections.abc import Callable, Iterator
from typing import Any

from . import _atari, _native
from ._errors import InputError
from ._import_path import without_run_directories

_SUITES = {"ale_py", "gymnasium", "minatar", "minigrid", "mpe2", "pettingzoo"}


def is_of_suite(entry_point: object) -> bool:
    """Whether it belongs to a well-known package, as opposed to being the user's own."""
    module = entry_point if isinstance(entry_point, str) else getattr(entry_point, "__module__", "")
    return re.split("[.:]", str(module))[0] in _SUITES


def is_installed(module: str | None) -> bool:
    """Whether one that has been imported is Python's own or a package's. An editable one is not."""
    folders = re.split(r"[/\\]", getattr(sys.modules.get(str(module)), "__file__", None) or "")
    is_pythons = str(module).partition(".")[0] in sys.stdlib_module_names
    return is_pythons or not {"site-packages", "dist-packages"}.isdisjoint(folders)


def is_users_own(name: str) -> bool:
    """Whether `name` has a module, or is an id that the user has registered. It imports nothing."""
    registry = getattr(sys.modules.get("gymnasium"), "registry", {})
    spec = registry.get(name.removeprefix("gym:"))
    return _native.imports_module(name) or not (spec is None or is_of_suite(spec.entry_point))


def is_atari(name: str) -> bool:
    """A task of the user's own may have a plain id such as `Pong-v0`."""
    is_plain = not re.search("[/:]|noframeskip", name.removeprefix("gym:"), re.IGNORECASE)
    return _native.is_atari(name) and not (is_plain and is_users_own(name))


def importing_for(name: str) -> contextlib.AbstractContextManager[None]:
    """Around whatever may import the packages that the environment of `name` needs."""
    return contextlib.nullcontext() if is_users_own(name) else without_run_directories()


def _register(name: str) -> None:
    """Makes the ids of the suite known that `name` belongs to."""
    import gymnasium

    if is_atari(name):
        _atari.register()
    elif name.removeprefix("gym:").lower().startswith("minatar/"):
        try:
            suite = importlib.import_module("minatar.gym")
        except ModuleNotFoundError:
            raise InputError(f"{name} needs MinAtar; run pip install minatar") from None
        if not any(known.startswith("MinAtar/") for known in gymnasium.registry):
            suite.register_envs()


def as_registered(name: str) -> str:
    """A Gymnasium id in its own case, if just one differs from `name` by nothing else."""
    import gymnasium

    if _native.imports_module(name):
        return name
    with contextlib.suppress(InputError):
        _register(name)
    typed = name.removeprefix("gym:")
    alike = [known for known in gymnasium.registry if known.lower() == typed.lower()]
    return name.removesuffix(typed) + alike[0] if len(alike) == 1 else name


def find_spec(name: str) -> Any:
    """With its entry point loaded, so that it can be made in a process that never registered it."""
    import gymnasium
    from gymnasium.envs import registration

    _register(name)
    module, _, env_id = name.removeprefix("gym:").rpartition(":")
    found = _import(module, name, "MODULE:ID") if ":" in name.removeprefix("gym:") else None
    try:
        space, base, version = registration.parse_env_id(env_id)
        if version is None:
            version = registration.find_highest_version(space, base)
        spec = gymnasium.spec(registration.get_env_id(space, base, version))
        if isinstance(spec.entry_point, str):
            creator: Any = registration.load_env_creator(spec.entry_point)
            spec = dataclasses.replace(spec, entry_point=creator)
    except gymnasium.error.DependencyNotInstalled as error:
        raise InputError(f"{name} cannot be made: {error}") from None
    except gymnasium.error.Error as error:
        if found and callable(getattr(found, env_id, None)):
            raise InputError(
                f'{name} is not registered; add gymnasium.register("{env_id}-v0", {env_id}) to '
                f"its module, with any max_episode_steps, and write {module}:{env_id}-v0"
            ) from None
        raise InputError(
            f"there is no environment {name!r}. Gymnasium says: {error} Among the built-in ones, "
            f"{_native.nearest_builtin(name)}. For an id that a module registers, write MODULE:ID, "
            "as in shimmy:dm_control/cheetah-run-v0 or minigrid:MiniGrid-Empty-5x5-v0, "
            "and for PettingZoo's, pz:ID or pz:MODULE; with a stored run, that goes after --env. "
            "A log goes after --data, or in data="
        ) from None
    return spec


def _import(module: str, name: str, form: str) -> Any:
    advice = f"{name} names the module {module!r}, which cannot be found; write {form}"
    advice += ", without .py" * module.endswith(".py")
    if not all(part.isidentifier() for part in module.split(".")):
        raise InputError(advice)
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        if not f"{module}.".startswith(f"{error.name}."):
            raise
        raise InputError(f"{advice}, with a module on Python's path") from None


def make_by_spec(spec: Any, kwargs: dict[str, Any]) -> Any:
    import gymnasium

    # The native module checks every value, and refuses where this checker would only warn.
    kwargs = {"disable_env_checker": True} | kwargs
    try:
        with _fitting_kwargs(spec.id, kwargs):
            return gymnasium.make(spec, **kwargs)
    except gymnasium.error.DependencyNotInstalled as error:
        raise InputError(f"{spec.id} cannot be made: {error}") from None


def find_pettingzoo(name: str) -> tuple[Callable[..., Any], str]:
    """What makes `pz:ID`, `pz:MODULE:ID` or `pz:MODULE`, and the module whose code that is."""
    module, _, id_ = name.removeprefix("pz:").rpartition(":")
    form = "pz:ID or pz:MODULE, as in pz:classic/tictactoe-v3 or pz:mpe2.simple_spread_v4"
    try:
        if not module and not re.search("[/-]", id_):
            found = _import(id_, name, form)
            make = getattr(found, "parallel_env", None) or getattr(found, "env", None)
            if not callable(make):
                raise InputError(f"{name} has neither parallel_env nor env; write {form}")
            return make, id_
        if module:
            _import(module, name, "pz:MODULE:ID")
        return _registered(name, id_)
    except ImportError as error:
        raise InputError(f"{name} cannot be imported: {error}") from error


def _registered(name: str, id_: str) -> tuple[Callable[..., Any], str]:
    pettingzoo = importlib.import_module("pettingzoo")
    if not hasattr(pettingzoo, "make"):
        raise InputError(
            f"this PettingZoo has no registry for {name}; upgrade it, or use pz:MODULE"
        )
    for kind in ["parallel", "aec"]:
        try:
            entry = pettingzoo.spec(kind, id_).entry_point
        except Exception as error:
            cause = error
            continue
        module = entry.partition(":")[0] if isinstance(entry, str) else entry.__module__
        importlib.import_module(module)
        return functools.partial(pettingzoo.make, kind, id_), module
    raise InputError(
        f"there is no environment {name!r}. PettingZoo says: {cause} For an id that a module "
        "registers, write pz:MODULE:ID"
    )


def make_pettingzoo(make: Callable[..., Any], name: str, kwargs: dict[str, Any]) -> Any:
    with _fitting_kwargs(name, kwargs):
        return make(**kwargs)


@contextlib.contextmanager
def _fitting_kwargs(name: str, kwargs: dict[str, Any]) -> Iterator[None]:
    try:
        yield
    except TypeError as error:
        text = str(error)
        is_unknown = any(f"argument {key!r}" in text for key in kwargs)
        if not is_unknown and not re.search(r"(__init__|env)\(\) missing \d+ required", text):
            raise
        raise InputError(
            f"env_kwargs do not fit {name}: {error}. Give its arguments as "
            'env_kwargs={"NAME": VALUE}, or --set env_kwargs.NAME=VALUE'
        ) from error
