"""Where EnvPool departs from Gymnasium's vector environments."""

from __future__ import annotations

from typing import Any

from ._errors import InputError


def config_of(base: Any) -> dict[str, Any]:
    """The settings of an environment without wrappers, or none unless it is EnvPool's."""
    is_pool = any(kind.__module__.startswith("envpool.") for kind in type(base).__mro__)
    return dict(base.config) if is_pool else {}


def require_whole_steps(config: dict[str, Any]) -> None:
    """Refuses a pool unless each step has a row for each environment, with its true reward."""
    if config.get("reward_clip"):
        fault = 'clips its rewards; leave reward_clip out, and set reward_transform="sign"'
    elif config.get("episodic_life") or config.get("zero_discount_on_life_loss"):
        fault = "ends an episode with each life; leave episodic_life and the like out"
    elif config.get("batch_size", 0) not in (0, config.get("num_envs")):
        fault = "steps only some environments at a time; leave batch_size out"
    elif config.get("max_num_players", 1) > 1:
        fault = "has several players; use a PettingZoo environment"
    else:
        return
    raise InputError(f"this EnvPool {fault}")
