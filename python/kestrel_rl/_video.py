"""A Python environment that renders the frames of a video."""

from __future__ import annotations

import ctypes.util
import math
import numbers
import os
import sys
from typing import Any

import numpy as np

from ._batches import Batch
from ._errors import InputError
from ._unwrap import unwrapped
from ._vec_env import VecEnvAdapter


def _metadata(env: Any) -> dict[str, Any]:
    return dict(getattr(env, "metadata", None) or {})


def require_rendering(env: Any, name: str) -> None:
    if "rgb_array" not in (_metadata(env).get("render_modes") or []):
        raise InputError(
            f'{name} renders no images; list "rgb_array" in its metadata["render_modes"], take '
            "render_mode in its constructor, and return an image from render"
        )


def require_images(env: Any) -> None:
    """Of an environment that the user has made."""
    is_one = env.num_envs == 1 if isinstance(env, VecEnvAdapter) else not hasattr(env, "num_envs")
    if getattr(env, "render_mode", None) != "rgb_array" or not is_one:
        raise InputError(
            'a video needs one environment that was made with render_mode="rgb_array"; give such a '
            "one with the same wrappers as env, or a VecEnv with n_envs=1"
        )


def _choose_opengl(env: Any) -> None:
    """Without a display, MuJoCo would try to open a window, and may end the process."""
    is_mujoco = hasattr(unwrapped(env), "mujoco_renderer")
    is_chosen = any(map(os.environ.get, ["MUJOCO_GL", "DISPLAY", "WAYLAND_DISPLAY"]))
    if is_chosen or not is_mujoco or sys.platform != "linux":
        return
    libraries = [name for name in ["OSMesa", "EGL"] if ctypes.util.find_library(name)]
    if not libraries:
        raise InputError(
            "without a display, MuJoCo needs OSMesa or EGL to render; run apt install libosmesa6"
        )
    os.environ["MUJOCO_GL"] = libraries[0].lower()


class Rendering:
    """A batch of the one environment `env`."""

    def __init__(self, env: Any, batch: Batch, rate: float | None) -> None:
        self.count, self.spaces = batch.count, batch.spaces
        self.reset, self.step, self.close = batch.reset, batch.step, batch.close
        self._env = env
        _choose_opengl(env)
        own: Any = rate or _metadata(env).get("render_fps")
        self._rate = (
            float(own) if isinstance(own, numbers.Real) and 0 < float(own) < math.inf else 30
        )

    def draw(self) -> tuple[tuple[int, int], bytes, float]:
        """The width and the height, the pixels, and the frames that a second should have."""
        from gymnasium.error import DependencyNotInstalled

        try:
            drawn = self._env.render()
        except DependencyNotInstalled as error:
            raise InputError(f"the environment cannot render: {error}") from None
        image = np.atleast_3d(drawn) if np.ndim(drawn) == 2 else np.asarray(drawn)
        is_image = image.ndim == 3 and image.shape[2] in (1, 3, 4) and image.size > 0
        if not (is_image and image.dtype.kind in "iu" and 0 <= image.min() <= image.max() < 256):
            given = "None" if drawn is None else f"{image.dtype} of the shape {np.shape(drawn)}"
            raise InputError(
                f"the environment's render gave {given}; return uint8 of the shape "
                "(height, width, 3)"
            )
        height, width, _ = image.shape
        rgb = np.broadcast_to(image[..., :3], (height, width, 3)).astype(np.uint8)
        return (width, height), rgb.tobytes(), self._rate
