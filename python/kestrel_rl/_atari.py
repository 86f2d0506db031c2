"""Atari games, as the papers since Mnih et al. (2015) see them."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from typing import Any

from ._errors import InputError

ADVICE = "Atari games need ale-py and OpenCV; run pip install 'kestrel-rl[atari]'"
# Each step is four of a game's 60 frames.
STEPS_A_SECOND = 15
# A game is cut after 108,000 frames.
MAX_STEPS = 27_000


def register() -> None:
    """Makes the games' ids known."""
    try:
        importlib.import_module("ale_py")
    except ModuleNotFoundError:
        raise InputError(ADVICE) from None


def is_ale(base: Any) -> bool:
    """Whether an environment without wrappers is one of ale-py's."""
    return any(kind.__module__.startswith("ale_py.") for kind in type(base).__mro__)


def preprocessed(make: Callable[[dict[str, Any]], Any], kwargs: dict[str, Any]) -> Any:
    """Rewards stay as they are, so scores are the game's own."""
    from gymnasium.error import DependencyNotInstalled
    from gymnasium.wrappers import AtariPreprocessing, TimeLimit

    from ._atari_wrappers import FireOnReset, Game

    for key in {"frameskip", "obs_type", "sound_obs"} & set(kwargs):
        raise InputError(f"atari_preprocessing decides {key}; turn it off, or leave {key} out")
    limit = kwargs.get("max_episode_steps")
    if not (limit is None or (type(limit) is int and (limit > 0 or limit == -1))):
        raise InputError(f"max_episode_steps is {limit!r}; use a whole number from 1, or -1")
    # The wrapper reads the screen itself, so the game is spared a copy of it in each frame.
    game = make(kwargs | {"frameskip": 1, "obs_type": "grayscale", "max_episode_steps": -1})
    try:
        # The wrapper's idle steps are discrete actions.
        frames = AtariPreprocessing(game, noop_max=0 if kwargs.get("continuous") else 30)
    except DependencyNotInstalled:
        game.close()
        raise InputError(ADVICE) from None
    fire = FireOnReset(frames)
    # Outside the other wrappers, the limit counts the agent's own steps.
    return Game(fire if limit is None or limit == -1 else TimeLimit(fire, limit), fire)


def require_raw_scores(vector: Any) -> None:
    """Refuses ale-py's vector environment, unless it gives the rewards of whole games."""
    base = vector.unwrapped
    if not is_ale(base):
        return
    # It keeps no record of its arguments, other than the one that make_vec gives it.
    given = getattr(getattr(base, "spec", None), "kwargs", None)
    if given is None:
        fault = "was made without make_vec, and so may clip its rewards"
    elif given.get("reward_clipping", True):
        fault = "clips its rewards"
    elif given.get("episodic_life") or given.get("life_loss_info"):
        fault = "ends an episode with each life"
    elif base.batch_size != base.num_envs:
        fault = "steps only some games at a time"
    else:
        return
    raise InputError(
        f"ale-py's vector environment {fault}, and scores would not be the game's; give the game's "
        "id, or make it with gymnasium.make_vec(ID, N, reward_clipping=False) and without "
        "episodic_life, life_loss_info or batch_size. To learn from clipped rewards, set "
        'reward_transform="sign"'
    )
