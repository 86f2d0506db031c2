"""Agents by name, and from files."""

from typing import Any, Literal

from . import _native, _ray, _run_dirs, _sb3_hints
from ._agent import Agent
from ._arguments import Path, settings_json
from ._auto import Auto
from ._data import opened
from ._errors import InputError
from ._eval_env import give_eval_env, take_eval_env
from ._registry import CLASSES
from ._sources import Environment, closed_on_error, resolve, resolve_stored
from ._spaces import Spaces


def make(algorithm: str, env: "Environment | Spaces | None" = None, **settings: Any) -> Agent:
    """A new agent, by its algorithm's name or `auto`. The keywords are those of that class."""
    name = _native.algorithm_name(algorithm)
    return (Auto if name == "auto" else CLASSES[name])(env, **settings)


def load(
    path: Path,
    env: "Environment | Spaces | None" = None,
    *,
    keep: Literal["all", "weights"] = "all",
    out: Path | None = None,
    ray: str | None = None,
    **settings: Any,
) -> Agent:
    """Reads a saved agent or a run directory.

    `env` defaults to the environment that it was trained on, if that had a name which imports no
    module. `predict` needs none. With `out` the run continues in its own directory or a new one.
    A file holds no cluster's address, so `ray` is given anew.

    `keep="weights"` starts a new agent from the weights and normalizers alone, also those of a
    policy file. It takes the keywords of a new agent, `data`, `preset` and `config` among them.
    """
    _sb3_hints.check_file(path)
    _run_dirs.bring_up_to_date(path)
    eval_env = take_eval_env(settings)
    if keep == "all":
        if "data" in settings:
            raise InputError('a checkpoint holds its own data; for other data, add keep="weights"')
        checkpoint = _native.Checkpoint(path)
        source = resolve_stored(checkpoint.env_name()) if env is None else resolve(env)
        with closed_on_error(source):
            native = checkpoint.load(source, settings_json(settings), _ray.cluster(ray, source))
    elif keep == "weights":
        algorithm, name, _, spaces = _native.Policy(path).about()
        source = (resolve_stored(name) or (spaces,)) if env is None else resolve(env)
        preset, config = settings.pop("preset", "auto") or "none", settings.pop("config", None)
        data = settings.pop("data", None)
        changes, cluster = settings_json(settings), _ray.cluster(ray, source)
        with closed_on_error(source):
            native = _native.Agent(
                algorithm, (source, opened(data)), preset, config, (changes, []), path, cluster
            )
    else:
        raise InputError(f'keep is {keep!r}; use "all" or "weights"')
    agent = Agent.__new__(CLASSES[native.about()[0]])
    with closed_on_error(source):
        give_eval_env(native, eval_env, env)
    if keep == "all":
        _run_dirs.take_over(out, path)
    agent._adopt(native, source, (env, eval_env), out, ray)
    return agent
