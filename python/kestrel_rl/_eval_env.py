"""The keyword `eval_env`, whose setting can hold only a name."""

from typing import Any

from . import _native
from ._errors import InputError
from ._sources import resolve
from ._unwrap import unwrapped


def take_eval_env(settings: dict[str, Any]) -> Any:
    """Removes it from the keywords, unless it is none."""
    given = settings.get("eval_env")
    is_none = given is None or (isinstance(given, str) and given.lower() == "none")
    return None if is_none else settings.pop("eval_env")


def give_eval_env(agent: _native.Agent, given: Any, env: Any) -> None:
    """The one that is `given`, or else any that a file has named. `env` is that of training."""
    is_instance = hasattr(given, "step") and not isinstance(given, type)
    if is_instance and unwrapped(given) is unwrapped(env):
        raise InputError("eval_env is the training environment; make another, or leave it out")
    given = agent.stored_eval_env() if given is None else given
    if given is not None:
        agent.evaluate_on(resolve(given))
