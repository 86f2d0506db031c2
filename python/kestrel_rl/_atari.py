"""Atari games, as the papers since Mnih et al. (2015) see them."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from typing import Any

from ._errors import InputError

ADVICE = "Atari games need ale-py and OpenCV; run pip install 'kestrel-rl[atari]'"
# Each step is four of a game's 60 frames.
STEPS_A_SECOND = 15


def register() -> None:
    """Makes the games' ids known."""
    try:
        importlib.import_module("ale_py")
    except ModuleNotFoundError:
        raise InputError(ADVICE) from None


def preprocessed(make: Callable[[dict[str, Any]], Any], kwargs: dict[str, Any]) -> Any:
    """A lost life ends no episode, and rewards stay as they are, so scores are the whole game's."""
    from gymnasium.error import DependencyNotInstalled
    from gymnasium.wrappers import AtariPreprocessing, FrameStackObservation

    for key in {"frameskip", "obs_type"} & set(kwargs):
        raise InputError(f"atari_preprocessing decides {key}; turn it off, or leave {key} out")
    # The wrapper reads the screen itself, so the game is spared a copy of it in each frame.
    game = make(kwargs | {"frameskip": 1, "obs_type": "grayscale"})
    try:
        return FrameStackObservation(AtariPreprocessing(game), 4)
    except DependencyNotInstalled:
        game.close()
        raise InputError(ADVICE) from None
