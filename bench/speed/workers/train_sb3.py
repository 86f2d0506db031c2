"""One timed Stable-Baselines3 run."""

from typing import Any

import numpy as np
import sb3_contrib
import stable_baselines3
import torch
from peer import benchmark
from stable_baselines3.common.noise import NormalActionNoise

ACTIVATIONS = {"relu": torch.nn.ReLU, "tanh": torch.nn.Tanh}


def make_model(algo: str, envs: Any, settings: dict[str, Any]) -> Any:
    torch.distributions.Distribution.set_default_validate_args(False)
    policy = {
        "net_arch": settings.pop("net_arch"),
        "activation_fn": ACTIVATIONS[settings.pop("activation")],
    }
    # Passing any optimizer argument drops PPO's own epsilon, so it is restated. A2C's RMSProp has
    # no fused form.
    if algo != "a2c":
        policy["optimizer_kwargs"] = {"fused": True, "eps": 1e-5 if algo == "ppo" else 1e-8}
    if algo == "qr-dqn":
        policy["n_quantiles"] = settings.pop("n_quantiles")
    if algo == "td3":
        zeros = np.zeros(envs.action_space.shape)
        settings["action_noise"] = NormalActionNoise(zeros, zeros + settings.pop("noise_std"))
    model_class = (
        sb3_contrib.QRDQN if algo == "qr-dqn" else getattr(stable_baselines3, algo.upper())
    )
    if settings.pop("atari_preprocessing", False):
        policy["features_extractor_kwargs"] = {"features_dim": settings.pop("features_dim")}
        model = model_class("CnnPolicy", envs, policy_kwargs=policy, **settings)
        # PyTorch's convolutions take a quarter less time in this layout.
        model.policy.to(memory_format=torch.channels_last)
        return model
    return model_class("MlpPolicy", envs, policy_kwargs=policy, **settings)


def count_updates(algo: str, model: Any) -> int:
    networks = [model.critic] if algo in ["sac", "td3"] else [model.policy]
    return min(
        int(state["step"]) for network in networks for state in network.optimizer.state.values()
    )


if __name__ == "__main__":
    benchmark(make_model, count_updates)
