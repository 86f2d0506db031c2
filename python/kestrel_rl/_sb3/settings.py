"""A model's hyperparameters, as settings."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._errors import InputError
from .weights import dense_layers, has_scaled_rewards, networks, unconvertible

_ACTIVATIONS = {"ReLU", "Tanh", "SiLU", "GELU", "ELU", "LeakyReLU"}
_OF_ROLLOUTS = ["n_steps", "gae_lambda", "ent_coef", "vf_coef", "max_grad_norm"]
_OF_REPLAY = ["buffer_size", "batch_size", "learning_starts", "gradient_steps", "tau", "n_steps"]
# Those that have the same name and meaning in both libraries.
_SAME = {
    "ppo": [*_OF_ROLLOUTS, "normalize_advantage", "batch_size", "n_epochs", "target_kl"],
    "a2c": [*_OF_ROLLOUTS, "normalize_advantage"],
    "dqn": [*_OF_REPLAY, "target_update_interval", "max_grad_norm"],
    "sac": [*_OF_REPLAY, "target_update_interval"],
    "td3": [*_OF_REPLAY, "policy_delay", "target_policy_noise", "target_noise_clip"],
    "ddpg": _OF_REPLAY,
}


def of_networks(model: Any, algorithm: str, vec_normalize: Any) -> dict[str, Any]:
    """Those that the weights depend on."""
    policy, activation = model.policy, model.policy.activation_fn.__name__
    if activation not in _ACTIVATIONS:
        raise InputError(
            f"{activation} is not converted; there are {', '.join(sorted(_ACTIVATIONS))}"
        )
    if algorithm == "sac" and model.use_sde:
        raise unconvertible("SAC with use_sde clips its mean, which Kestrel's does not")
    actor, *critics = (
        [layer.out_features for layer in dense_layers(own)[:-1]]
        for own in networks(policy).values()
    )
    own: dict[str, Any] = {
        "net_arch": actor,
        "activation": activation.lower().replace("leaky", "leaky_"),
        "normalize_obs": bool(vec_normalize and vec_normalize.norm_obs),
        "normalize_reward": has_scaled_rewards(vec_normalize),
        "gamma": model.gamma,
    }
    if critics and critics[0] != actor:
        own["critic_arch"] = critics[0]
    if algorithm in ("sac", "td3", "ddpg"):
        own["n_critics"] = len(critics)
    if algorithm in ("ppo", "a2c") and policy.squash_output:
        own["squash_mean"] = True
    return own


def of_exploration(model: Any) -> dict[str, Any]:
    """Those that a policy's file passes on."""
    if not hasattr(model, "exploration_rate"):
        return {}
    # A model that has never trained has a rate of 0.
    rate = max(model.exploration_rate, model.exploration_final_eps)
    return {"exploration_initial_eps": rate, "learning_starts": 0}


def of_training(model: Any, algorithm: str, env: Any, changes: dict[str, Any]) -> dict[str, Any]:
    """Those that the user's `changes` do not stand against."""
    own = {key: getattr(model, key) for key in ["gamma", *_SAME[algorithm]] if hasattr(model, key)}
    if not {"lr_schedule", "schedules"} & changes.keys():
        own["learning_rate"] = _constant_or_function(model.lr_schedule)
    own |= _of_optimizer(model.policy)
    # An agent that is given one environment takes no other number of them.
    is_made = hasattr(env, "step")
    n_envs = getattr(env, "num_envs", 1) if is_made else changes.get("n_envs", model.n_envs)
    own["n_envs"] = n_envs
    if algorithm in ("ppo", "a2c"):
        own["n_steps"] = max(1, model.n_steps * model.n_envs // n_envs)
    elif model.train_freq.unit.value == "step":
        # The steps of a round, summed over environments, stay as they were.
        steps = model.train_freq.frequency * model.n_envs
        own["train_freq"] = max(1, round(steps / n_envs))
        if model.gradient_steps > 0:
            share = own["train_freq"] * n_envs / steps
            own["gradient_steps"] = max(1, round(model.gradient_steps * share))
    else:
        # By episodes, it is about one update for each step.
        own["gradient_steps"] = -1
    if algorithm == "ppo":
        own["clip_range"] = _constant_or_function(model.clip_range)
        own["clip_range_vf"] = model.clip_range_vf and _constant_or_function(model.clip_range_vf)
    elif algorithm == "dqn":
        own |= {"huber_delta": 1, "exploration_final_eps": model.exploration_final_eps}
        if model.exploration_rate > model.exploration_final_eps + 1e-9:
            own["exploration_fraction"] = model.exploration_fraction
    elif algorithm == "sac" and model.log_ent_coef is None:
        own["ent_coef"] = float(model.ent_coef)
    elif algorithm == "sac":
        own["target_entropy"] = float(model.target_entropy)
    elif algorithm in ("td3", "ddpg"):
        noise = getattr(model.action_noise, "base_noise", model.action_noise)
        own["noise_std"] = float(np.mean(getattr(noise, "_sigma", 0)))
        if hasattr(noise, "_theta"):
            own |= {"action_noise": "ou", "ou_theta": noise._theta, "ou_dt": noise._dt}
    return own


def _constant_or_function(schedule: Any) -> Any:
    values = {float(schedule(remaining)) for remaining in np.linspace(0, 1, 11)}
    return values.pop() if len(values) == 1 else schedule


def _of_optimizer(policy: Any) -> dict[str, Any]:
    optimizer = getattr(policy, "actor", policy).optimizer
    kind = "rmsprop" if "rmsprop" in type(optimizer).__name__.lower() else "adam"
    own = {"optimizer": kind, "optimizer_eps": optimizer.defaults.get("eps", 1e-8)}
    if "betas" in optimizer.defaults:
        own["adam_beta1"], own["adam_beta2"] = optimizer.defaults["betas"]
    if type(optimizer).__name__ == "AdamW":
        own["weight_decay"] = optimizer.defaults["weight_decay"]
    return own
