"""One timed SBX run. Its updates are compiled on first use, inside the timed part."""

from typing import Any

import jax
import sbx
from peer import benchmark

ACTIVATIONS = {"relu": jax.nn.relu, "tanh": jax.nn.tanh}
TRAIN_STATES = {
    "ppo": ["actor_state", "vf_state"],
    "sac": ["actor_state", "qf_state"],
    "dqn": ["qf_state"],
}


def make_model(algo: str, envs: Any, settings: dict[str, Any]) -> Any:
    if algo == "dqn":
        # SBX's DQN has no gradient clipping.
        del settings["max_grad_norm"]
    policy = {
        "net_arch": settings.pop("net_arch"),
        "activation_fn": ACTIVATIONS[settings.pop("activation")],
    }
    return getattr(sbx, algo.upper())("MlpPolicy", envs, policy_kwargs=policy, **settings)


def count_updates(algo: str, model: Any) -> int:
    return min(int(getattr(model.policy, name).step) for name in TRAIN_STATES[algo])


if __name__ == "__main__":
    benchmark(make_model, count_updates)
