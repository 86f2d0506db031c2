"""What is searched: for each setting a list of values, or a range with `low`, `high` and `log`."""

from __future__ import annotations

import json
from typing import Any, TypeAlias

from .._errors import InputError
from .._registry import ALGORITHMS
from .training import Recipe

Space: TypeAlias = dict[str, Any]


def _log(low: float, high: float) -> dict[str, Any]:
    return {"low": low, "high": high, "log": True}


_ALL: Space = {
    "learning_rate": _log(5e-5, 5e-3),
    "gamma": [0.9, 0.95, 0.98, 0.99, 0.995],
    "net_arch": [[32, 32], [64, 64], [128, 128]],
}
_EPSILON: Space = {
    "exploration_fraction": {"low": 0.05, "high": 0.5},
    "exploration_final_eps": _log(0.005, 0.2),
}
_REPLAY: Space = {"batch_size": [32, 64, 128, 256], "n_steps": [1, 3, 5]}
_TARGET: Space = {"target_update_interval": _log(50, 5000)}
_Q: Space = _REPLAY | _TARGET | {"train_freq": [1, 2, 4, 8]}
_ROLLOUT: Space = {"n_steps": [5, 8, 16, 32, 64]}
_ENTROPY: Space = {"ent_coef": _log(1e-5, 0.05)}
_GRADIENT: Space = _ENTROPY | {"gae_lambda": [0.8, 0.9, 0.95, 0.98, 1.0]}
_CRITICS: Space = _REPLAY | {
    "net_arch": [[64, 64], [128, 128], [256, 256]],
    "tau": _log(0.002, 0.05),
}
_NOISY: Space = _CRITICS | {"noise_std": {"low": 0.05, "high": 0.6}}
_SAC: Space = _CRITICS | {"ent_coef_init": _log(0.003, 1.0)}
_OFFLINE: Space = {"net_arch": _CRITICS["net_arch"], "weight_decay": [0.0, 0.01, 0.1]}

_OWN: dict[str, Space] = {
    **dict.fromkeys(["dqn", "double-dqn", "dueling-dqn", "c51", "qr-dqn", "iqn"], _Q | _EPSILON),
    "prioritized-dqn": _Q | _EPSILON | {"priority_alpha": {"low": 0.3, "high": 0.8}},
    "n-step-dqn": _ROLLOUT | _TARGET | _EPSILON,
    "averaged-dqn": _Q | _EPSILON | {"n_targets": [2, 4, 8]},
    "bootstrapped-dqn": _Q | {"n_heads": [4, 10], "prior_scale": [0.0, 1.0, 3.0, 10.0]},
    "rainbow": _Q | {"priority_alpha": {"low": 0.3, "high": 0.8}},
    "soft-q": _Q | {"ent_coef": _log(0.001, 0.3)},
    "maxsqn": _Q | {"target_entropy_ratio": {"low": 0.1, "high": 0.8}},
    "pqn": _EPSILON | {"n_steps": [16, 32, 64, 128], "q_lambda": [0.5, 0.65, 0.8, 0.95]},
    "vpg": _GRADIENT | {"n_steps": [250, 500, 1000, 2000]},
    "a2c": _GRADIENT | _ROLLOUT,
    "ppo": _GRADIENT
    | {
        "n_steps": [64, 128, 256, 512, 1024, 2048],
        "batch_size": [64, 128, 256],
        "n_epochs": {"low": 3, "high": 15},
        "clip_range": [0.1, 0.2, 0.3],
    },
    "mappo": _GRADIENT
    | {
        "n_steps": [32, 64, 128, 256],
        "batch_size": [256, 512, 1024, 4096],
        "n_epochs": {"low": 3, "high": 15},
    },
    "impala": _ENTROPY | _ROLLOUT,
    "option-critic": _ENTROPY
    | _ROLLOUT
    | {"n_options": [2, 4, 8], "termination_margin": _log(0.001, 0.1)},
    **dict.fromkeys(["ddpg", "td3", "maddpg"], _NOISY),
    **dict.fromkeys(["sac", "curl"], _SAC),
    "tqc": _SAC | {"top_quantiles_to_drop_per_net": [0, 1, 2, 5]},
    "crossq": _REPLAY | {"net_arch": _CRITICS["net_arch"], "policy_delay": [1, 2, 3]},
    "xqc": _CRITICS | {"policy_delay": [1, 2, 3]},
    "grac": _REPLAY | {"search_coef": _log(0.1, 3.0)},
    "pd-ddpg": _NOISY,
    "hiro": _NOISY | {"goal_period": [5, 10, 20], "goal_noise_std": _log(0.1, 3.0)},
    "bc": _OFFLINE,
    "td3-bc": _OFFLINE | {"alpha": _log(0.3, 30.0)},
    "iql": _OFFLINE | {"expectile": [0.5, 0.7, 0.9], "beta": _log(0.5, 10.0)},
}


def default(base: Recipe) -> Space:
    """The algorithm's own, without the settings that the user has fixed or that do not apply."""
    space = {}
    for key, own in (_ALL | _OWN[base.algo]).items():
        if key not in base.settings and _refusal(base, key, own) is None:
            space[key] = own
    if not space:
        raise InputError("every setting of the default space is fixed; name others with --space")
    return space


def checked(given: Space, base: Recipe, fixed: list[str]) -> Space:
    """A user's space, with the keys as the settings spell them. Those of `--set` are `fixed`."""
    space = {}
    for typed, own in _flattened(given):
        name, dot, within = typed.partition(".")
        key = name.lower().replace("-", "_") + dot + within
        if key in ("seed", "steps", "threads", "device"):
            raise InputError(f"the space has {key}, which is the same for every trial; remove it")
        if key in space or key in fixed:
            raise InputError(f"the space has {key}, which is set elsewhere too; keep one")
        space[key] = _dimension(key, own, _is_count(base.algo, key, own))
        if cause := _refusal(base, key, space[key]):
            raise InputError(f"in the space, {cause}")
    if not space:
        raise InputError("the space is empty; --print-space shows what one looks like")
    return space


def _flattened(given: Space) -> list[tuple[str, Any]]:
    kwargs = given.get("env_kwargs")
    if not isinstance(kwargs, dict):
        return list(given.items())
    others = [(key, own) for key, own in given.items() if key != "env_kwargs"]
    return others + [(f"env_kwargs.{name}", own) for name, own in kwargs.items()]


def _is_count(algo: str, key: str, own: Any) -> bool:
    [settings] = [entry["settings"] for entry in ALGORITHMS if entry["name"] == algo]
    kinds = [setting["annotation"] for setting in settings if setting["name"] == key]
    if kinds or not isinstance(own, dict):
        return any(kind.startswith("int") for kind in kinds)
    return all(isinstance(own.get(end), int) for end in ("low", "high"))


def _dimension(key: str, own: Any, is_count: bool) -> Any:
    if isinstance(own, list) and own:
        return own
    if isinstance(own, dict) and {"low", "high"} <= own.keys() <= {"low", "high", "log"}:
        low, high, log = own["low"], own["high"], own.get("log", False)
        if all(type(end) in (int, float) for end in (low, high)) and isinstance(log, bool):
            if low >= high or (log and low <= 0):
                raise InputError(f"{key} needs low below high, and with log above 0")
            if is_count and (low % 1 or high % 1):
                raise InputError(f"{key} is a count; give whole numbers as low and high")
            number = int if is_count else float
            return {"low": number(low), "high": number(high), "log": log}
    raise InputError(
        f"in the space, {key} is {json.dumps(own)}; give a list of values, or a range such as "
        "{ low = 1e-4, high = 1e-2, log = true }"
    )


def _extremes(own: Any) -> list[Any]:
    return own if isinstance(own, list) else [own["low"], own["high"]]


def require_updates(space: Space, base: Recipe) -> None:
    """Refuses a search in which not even the quickest trial would reach its first update."""
    quickest = base
    try:
        for key in ["n_envs", "n_steps", "learning_starts", "train_freq"]:
            if key in space:
                tried = [quickest.with_settings({key: value}) for value in _extremes(space[key])]
                quickest = min(tried, key=lambda recipe: _first_update(recipe.config())[0])
        config = quickest.config()
    except InputError:
        # These values do not go together, so only the trials can tell.
        return
    first, cause = _first_update(config)
    # All environments step together, so a run may go a little past its steps.
    if first >= config["steps"] + config["n_envs"]:
        raise InputError(
            f"no trial would make an update in its {config['steps']:,} steps, since the first "
            f"comes at step {first:,}; raise --steps, or lower {cause}"
        )


def _first_update(config: dict[str, Any]) -> tuple[int, str]:
    """Its step, and the settings that decide that."""
    if "holdout_fraction" in config:
        return 1, "nothing"
    if "buffer_size" not in config:
        return config["n_steps"] * config["n_envs"], "n_steps or n_envs"
    period = config["train_freq"] * config["n_envs"]
    return (config["learning_starts"] // period + 1) * period, "learning_starts or train_freq"


def _refusal(base: Recipe, key: str, own: Any) -> str | None:
    """Why an agent does not take one of the values, or one of the range's ends."""
    try:
        for value in _extremes(own):
            base.with_settings({key: value}).config()
    except InputError as error:
        return str(error)
    return None


def as_toml(space: Space) -> str:
    def written(own: Any) -> str:
        if isinstance(own, list):
            return json.dumps(own)
        return "{ " + ", ".join(f"{key} = {json.dumps(x)}" for key, x in own.items()) + " }"

    return "\n".join(f"{key} = {written(own)}" for key, own in space.items())


def shown(settings: dict[str, Any]) -> str:
    def text(value: Any) -> str:
        return f"{value:g}" if isinstance(value, float) else json.dumps(value).replace(" ", "")

    return " ".join(f"{key}={text(value)}" for key, value in settings.items())
