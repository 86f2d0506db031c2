"""A trained model of Stable-Baselines3, as an agent. Only the loaded object is read."""

from __future__ import annotations

import copy
from typing import Any

import numpy as np

from .. import _env_ids
from .._agent import Agent
from .._errors import InputError
from .._loading import make
from .._sources import Environment
from .._spaces import Spaces
from .._vec_env import is_vec_env, vec_layers
from . import settings as hyperparameters
from . import weights
from .features import Features

ALGORITHMS = ["PPO", "A2C", "DQN", "SAC", "TD3", "DDPG"]
TOLERANCE, SAMPLES = 1e-4, 64


def from_sb3(
    model: Any, vec_normalize: Any = None, env: Environment | None = None, **settings: Any
) -> Agent:
    """An agent with the weights and settings of a loaded PPO, A2C, DQN, SAC, TD3 or DDPG.

    It takes raw observations, so give the `VecNormalize` that the model was trained with, unless
    that is part of the model's environment. `env` is by default that environment, if there is one.
    The keywords are those of a new agent.
    """
    algorithm = _algorithm(model)
    vec_normalize = _vec_normalize(model, vec_normalize)
    given = _environment(model, vec_normalize) if env is None else env
    spaces = _spaces(given, settings)
    # Stable-Baselines3's AtariWrapper clips rewards, and ends an episode with each life.
    is_atari = isinstance(env, str) and _env_ids.is_atari(env)
    settings = ({"terminal_on_life_loss": True} if is_atari else {}) | settings
    features = Features(model, vec_normalize, spaces.observation_space)

    shape = features.settings() | hyperparameters.of_networks(model, algorithm, vec_normalize)
    shape |= {"reward_transform": "sign"} if is_atari else {}
    with make(algorithm, spaces, **shape, **hyperparameters.of_exploration(model)) as converted:
        converted.set_parameters(weights.as_parameters(model, converted, features, vec_normalize))
        _check(converted, model, vec_normalize)
        own = hyperparameters.of_training(model, algorithm, given, settings)
        return make(algorithm, given, init_from=converted, **{"preset": None} | own | settings)


def _algorithm(model: Any) -> str:
    bases = type(model).__mro__
    names = [own.__name__ for own in bases if own.__module__.startswith("stable_baselines3.")]
    if not names or names[0] not in ALGORITHMS:
        raise InputError(
            f"from_sb3 takes a loaded {', '.join(ALGORITHMS[:-1])} or DDPG, such as "
            f"PPO.load(path), and not a {type(model).__name__}"
        )
    return names[0].lower()


def _vec_normalize(model: Any, vec_normalize: Any) -> Any:
    """The one that the model was trained with, if there was any."""
    from gymnasium.spaces import flatdim

    if vec_normalize is not None and not hasattr(type(vec_normalize), "normalize_obs"):
        raise InputError(
            f"vec_normalize is a {type(vec_normalize).__name__}; give VecNormalize.load(path, env) "
            "there, and an environment as env="
        )
    vec_normalize = vec_normalize or model.get_vec_normalize_env()
    if vec_normalize is None and _has_seen_normalized(model):
        raise InputError(
            "the model was trained with VecNormalize, without which it acts wrongly; give that "
            "too, as from_sb3(model, VecNormalize.load(path, env))"
        )
    if vec_normalize is not None and vec_normalize.norm_obs:
        sizes = [flatdim(own.observation_space) for own in (vec_normalize, model)]
        if sizes[0] != sizes[1]:
            raise weights.unconvertible(
                "the model takes other observations than VecNormalize gives, as with a "
                "VecFrameStack around it, whose padding a policy cannot repeat"
            )
    if (
        vec_normalize is not None
        and vec_normalize.ret_rms.count < 1 < model.num_timesteps
        and (_is_unfitted(vec_normalize))
    ):
        raise InputError("this VecNormalize is new; give the model's own, by VecNormalize.load")
    return vec_normalize


def _is_unfitted(vec_normalize: Any) -> bool:
    each = getattr(vec_normalize, "obs_rms", {})
    return all(own.count < 1 for own in (each.values() if isinstance(each, dict) else [each]))


def _has_seen_normalized(model: Any) -> bool:
    """As far as its last observations show."""
    raw, seen = model._last_original_obs, model._last_obs

    def parts(obs: Any) -> list[Any]:
        return list(obs.values()) if hasattr(obs, "values") else [obs]

    # With replay a model keeps a raw observation in any case, which is then an earlier one.
    if not hasattr(model, "replay_buffer"):
        return raw is not None and (
            seen is None or not all(map(np.array_equal, parts(raw), parts(seen)))
        )
    if seen is None:
        return False
    space = model.observation_space
    each = [(space[key], seen[key]) for key in seen] if hasattr(seen, "keys") else [(space, seen)]

    def is_outside(own: Any, obs: Any) -> bool:
        return hasattr(own, "low") and bool(((obs < own.low) | (obs > own.high)).any())

    return any(is_outside(*own) for own in each) and not any(
        is_outside(own, obs) for (own, _), obs in zip(each, parts(raw), strict=True)
    )


def _environment(model: Any, vec_normalize: Any) -> Any:
    """The model's, without the wrappers whose work an agent does itself, or else its spaces."""
    outer = model.get_env() or (vec_normalize and vars(vec_normalize).get("venv"))
    for layer in vec_layers(outer):
        if type(layer).__name__ not in ("VecTransposeImage", "VecNormalize", "VecMonitor"):
            is_within = any(own is vec_normalize for own in vec_layers(layer))
            return Spaces(layer.observation_space, layer.action_space) if is_within else layer
    return Spaces(model.observation_space, model.action_space)


def _spaces(env: Any, settings: dict[str, Any]) -> Spaces:
    if is_vec_env(env) or isinstance(env, Spaces):
        return Spaces(env.observation_space, env.action_space)
    keys = ["env_kwargs", "wrappers", "atari_preprocessing"]
    own = {key: settings[key] for key in keys if key in settings}
    with make("a2c", env, preset=None, n_envs=getattr(env, "num_envs", 1), **own) as probe:
        return Spaces(probe.observation_space, probe.action_space)


def _check(agent: Agent, model: Any, vec_normalize: Any) -> None:
    """A subclass or a wrapper may do anything, so the actions are compared."""
    from gymnasium.vector.utils import batch_space

    space = batch_space(copy.deepcopy(agent.observation_space), SAMPLES)
    space.seed(0)
    obs = seen = space.sample()
    if vec_normalize is not None and vec_normalize.norm_obs:
        random, statistics = np.random.default_rng(0), vec_normalize.obs_rms

        def usual(own: Any, like: Any) -> Any:
            return random.normal(own.mean, np.sqrt(own.var), like.shape).astype(like.dtype)

        if isinstance(statistics, dict):
            obs = obs | {key: usual(own, obs[key]) for key, own in statistics.items()}
        else:
            obs = usual(statistics, obs)
        seen = vec_normalize.normalize_obs(obs)
    ours, theirs = agent.predict(obs)[0], model.predict(seen, deterministic=True)[0]
    tolerance = 10 * TOLERANCE * max(1, np.abs(theirs).max())
    # Rounding may tip a choice between two that all but tie.
    if (np.abs(ours - theirs) > tolerance).reshape(SAMPLES, -1).any(1).sum() > 1:
        raise weights.unconvertible(
            f"the converted {type(model.policy).__name__} gives other actions than the model, "
            "which must have parts of its own"
        )
