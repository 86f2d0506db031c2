"""Stable-Baselines3's `VecEnv`, as a Gymnasium vector environment."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, ClassVar

from ._errors import InputError

_ADAPTER = "_kestrel_adapter"


def is_vec_env(env: Any) -> bool:
    return hasattr(env, "step_wait") and hasattr(env, "env_method")


def vec_layers(env: Any) -> Iterator[Any]:
    """Its wrappers, and last itself."""
    while env is not None:
        yield env
        env = vars(env).get("venv")


def adapted(env: Any) -> VecEnvAdapter:
    """Always the same one, so that two agents notice that they share it."""
    if any(hasattr(type(layer), "normalize_obs") for layer in vec_layers(env)):
        raise InputError(
            "with VecNormalize the scores would be normalized, and the policy would lack its "
            "statistics; give the environment without it, since Kestrel normalizes by itself. The "
            "statistics of a trained model go in from_sb3's second argument"
        )
    if _ADAPTER not in vars(env):
        setattr(env, _ADAPTER, VecEnvAdapter(env))
    adapter: VecEnvAdapter = vars(env)[_ADAPTER]
    return adapter


class VecEnvAdapter:
    metadata: ClassVar = {"autoreset_mode": "SameStep"}

    def __init__(self, vec_env: Any) -> None:
        from gymnasium.vector.utils import batch_space

        self._vec_env, self.num_envs = vec_env, vec_env.num_envs
        self.single_observation_space = vec_env.observation_space
        self.single_action_space = vec_env.action_space
        self.observation_space = batch_space(vec_env.observation_space, self.num_envs)
        self.action_space = batch_space(vec_env.action_space, self.num_envs)
        self.spec, self.close = vec_env.get_attr("spec")[0], vec_env.close
        self.render_mode = vec_env.render_mode
        if all(self.call("has_wrapper_attr", "action_masks")):
            self.action_masks = lambda: self.call("action_masks")

    @property
    def unwrapped(self) -> VecEnvAdapter:
        return self

    def _reset_infos(self) -> list[dict[str, Any]]:
        *_, innermost = vec_layers(self._vec_env)
        return [dict(info) for info in innermost.reset_infos]

    def reset(self, seed: int | None = None) -> tuple[Any, list[dict[str, Any]]]:
        if seed is not None:
            self._vec_env.seed(seed)
        return self._vec_env.reset(), self._reset_infos()

    def step(self, actions: Any) -> tuple[Any, ...]:
        obs, rewards, ended, infos = self._vec_env.step(actions)
        infos, truncated = list(infos), ended & False
        for row in ended.nonzero()[0]:
            final = dict(infos[row])
            truncated[row] = final.pop("TimeLimit.truncated", False)
            infos[row] = self._reset_infos()[row] | {
                "final_obs": final.pop("terminal_observation"),
                "final_info": final,
            }
        return obs, rewards, ended & ~truncated, truncated, infos

    def render(self) -> Any:
        return self._vec_env.get_images()[0]

    def call(self, name: str, /, *args: Any, **kwargs: Any) -> list[Any]:
        return list(self._vec_env.env_method(name, *args, **kwargs))

    def get_attr(self, name: str) -> list[Any]:
        return list(self._vec_env.get_attr(name))

    def set_attr(self, name: str, values: list[Any]) -> None:
        """The VecEnv's own would set it on the outermost wrapper."""
        for row, value in enumerate(values):
            self._vec_env.env_method("set_wrapper_attr", name, value, indices=row)
