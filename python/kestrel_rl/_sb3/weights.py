"""A model's weights and statistics, under the names of an agent's parameters."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._agent import Agent
from .._errors import InputError
from .._loading import make
from .._spaces import Spaces
from ..nn._torch import as_array
from .features import Features

# What an agent clips normalized observations to, and the age from which its statistics only drift.
CLIP_OBS, SETTLED_AGE = 10, 8192


def unconvertible(reason: str) -> InputError:
    return InputError(
        f"{reason}; record the model's episodes with kr.evaluate(..., record=path), and clone it "
        "with kr.BC"
    )


def networks(policy: Any) -> dict[str, list[Any]]:
    """The modules of each, by the agent's name for it. The first acts."""
    if hasattr(policy, "q_net"):
        return {"q": [policy.q_net.q_net]}
    if hasattr(policy, "actor"):
        actor = [getattr(policy.actor, "latent_pi", None), policy.actor.mu]
        critics = enumerate(policy.critic.q_networks)
        return {"actor": list(filter(None, actor))} | {f"critics.{i}": [q] for i, q in critics}
    return {
        "actor": [policy.mlp_extractor.policy_net, policy.action_net],
        "critic": [policy.mlp_extractor.value_net, policy.value_net],
    }


def dense_layers(modules: list[Any]) -> list[Any]:
    each = (own for module in modules for own in module.modules())
    return [own for own in each if type(own).__name__ == "Linear"]


def as_parameters(
    model: Any, agent: Agent, features: Features, vec_normalize: Any
) -> dict[str, Any]:
    order = features.order()
    parameters: dict[str, Any] = {}
    for name, modules in networks(model.policy).items():
        layers = [[as_array(own.weight).T, as_array(own.bias)] for own in dense_layers(modules)]
        if name == "actor":
            layers[-1] = _action_layer(model, *layers[-1])
        first = layers[0][0]
        layers[0][0] = np.concatenate([first[order], first[len(order) :]])
        for place, (weight, bias) in enumerate(layers):
            parameters |= {f"{name}.{place}.weight": weight, f"{name}.{place}.bias": bias}
    shapes = {name: own.shape for name, own in agent.parameters().items()}
    if "actor.log_std" in shapes:
        parameters["actor.log_std"] = _log_std(model)[None]
    if "log_ent_coef" in shapes:
        is_fixed = model.log_ent_coef is None
        log = (
            np.log(max(float(model.ent_coef), 1e-12)) if is_fixed else as_array(model.log_ent_coef)
        )
        parameters["log_ent_coef"] = np.reshape(log, (1, 1))
    if features.are_apart:
        parameters |= _critics_encoders(agent, features)
    if vec_normalize is not None:
        parameters |= _statistics(vec_normalize)
    # A part with layers of its own counts for itself.
    if (count := "obs_normalizer.count") in parameters:
        parameters[count] = np.resize(parameters[count], shapes.get(count, 1))
    if misfit := [name for name, own in parameters.items() if shapes.get(name) != np.shape(own)]:
        raise unconvertible(
            f"{type(model.policy).__name__} has parts of its own, and {misfit[0]} does not fit"
        )
    return parameters


def _centre_and_radius(model: Any) -> tuple[Any, Any]:
    """An agent's continuous actions run from -1 to 1, and so do a model's if it squashes them."""
    low, high = (
        np.ravel(own).astype(float) for own in [model.action_space.low, model.action_space.high]
    )
    if model.policy.squash_output:
        return 0 * low, 0 * low + 1
    return (high + low) / 2, np.where(high > low, (high - low) / 2, 1)


def _action_layer(model: Any, weight: Any, bias: Any) -> list[Any]:
    kind, actor = type(model.action_space).__name__, getattr(model.policy, "actor", None)
    if kind == "MultiBinary":
        # An agent has a logit for off and one for on.
        return [
            np.stack([-own / 2, own / 2], -1).reshape(*own.shape[:-1], -1) for own in (weight, bias)
        ]
    if kind != "Box":
        return [weight, bias]
    if (log_std := getattr(actor, "log_std", None)) is not None:
        return [
            np.hstack([weight, as_array(log_std.weight).T]),
            np.hstack([bias, as_array(log_std.bias)]),
        ]
    centre, radius = _centre_and_radius(model)
    return [weight / radius, (bias - centre) / radius]


def _log_std(model: Any) -> Any:
    """With `use_sde`, that of a usual observation."""
    log_std = as_array(model.policy.log_std)
    if model.use_sde:
        obs = model._last_obs if model._last_obs is not None else model.observation_space.sample()
        distribution = model.policy.get_distribution(model.policy.obs_to_tensor(obs)[0])
        log_std = np.log(as_array(distribution.distribution.stddev).mean(0))
    return log_std - np.log(_centre_and_radius(model)[1])


def _critics_encoders(agent: Agent, features: Features) -> dict[str, Any]:
    """They are laid out as those of an agent that has no others."""
    own = features.settings() | {"encoders": features.encoders(features.critic)}
    own |= {"share_features_extractor": True, "normalize_obs": agent.config["normalize_obs"]}
    with make("a2c", Spaces(agent.observation_space, agent.action_space), **own) as other:
        return {
            name.replace("encoder.", "encoder.critic.", 1): values
            for name, values in other.parameters().items()
            if name.startswith("encoder.")
        }


def has_scaled_rewards(vec_normalize: Any) -> bool:
    """In training. To evaluate, people turn both `training` and `norm_reward` off afterwards."""
    return vec_normalize is not None and (vec_normalize.norm_reward or not vec_normalize.training)


def _statistics(vec_normalize: Any) -> dict[str, Any]:
    own = {}
    if has_scaled_rewards(vec_normalize):
        returns = vec_normalize.ret_rms
        values = [returns.count, returns.mean, returns.var, vec_normalize.gamma]
        names = ["count", "mean", "variance", "gamma"]
        own = {
            f"reward_normalizer.{name}": np.ravel(x) for name, x in zip(names, values, strict=True)
        }
    if not vec_normalize.norm_obs:
        return own
    if vec_normalize.clip_obs != CLIP_OBS:
        raise InputError(
            f"clip_obs is {vec_normalize.clip_obs}, and an agent clips at {CLIP_OBS}; if the model "
            f"acts as well with that, set vec_normalize.clip_obs = {CLIP_OBS}"
        )
    each = vec_normalize.obs_rms
    each = [each[key] for key in sorted(each)] if isinstance(each, dict) else [each]
    mean = np.concatenate([np.ravel(part.mean) for part in each])
    variance = np.concatenate([np.ravel(part.var) for part in each]) + vec_normalize.epsilon
    of_observations = {
        "count": np.ravel(each[0].count),
        "mean": mean,
        "variance": variance,
        "resolution": 0 * mean,
        "age": 0 * mean + SETTLED_AGE,
    }
    return own | {f"obs_normalizer.{name}": values for name, values in of_observations.items()}
