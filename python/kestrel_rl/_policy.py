"""`Policy`, and the methods for inference that it shares with `Agent`."""

from __future__ import annotations

import json
import warnings
from typing import Any

from . import _global_rng, _native, _sb3_hints
from ._arguments import Path, count, optional_count
from ._errors import InputError
from ._evaluation import Evaluation, Opponent, native_opponent, parse_evaluation, recording
from ._sources import Environment, Resolved, resolve, resolve_stored
from ._spaces import rebuild
from ._temp_files import file_with, written_by


class Actor:
    _inner: _native.Policy | _native.Agent

    def predict(
        self,
        obs: Any,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = True,
        action_masks: Any = None,
    ) -> tuple[Any, Any]:
        """The action for one observation or a batch, and the state to pass to the next call.

        As in Stable-Baselines3, a batch has a leading axis on every array. Unless `deterministic`,
        actions are drawn as in training. The state has a row for each observation, which starts
        afresh where `episode_start` is true. It is None if the actions depend on none.

        A team takes a dict with any of its agents, and gives one with an action for each of those.
        """
        return self._inner.predict(obs, bool(deterministic), action_masks, (state, episode_start))

    def inspect(
        self, obs: Any, action: Any = None, *, state: Any = None, action_masks: Any = None
    ) -> dict[Any, Any]:
        """What the networks make of one observation or a batch, in the environment's units.

        The keys are whichever apply of `q`, `value`, `cost`, `probs`, `mean`, `std`, `goal`,
        `termination`, `atoms` with `atom_probs`, `fractions` with `quantiles`, and with `encoders`
        the `features` that the actor takes.
        A team gives such a dict for each agent.

        With a continuous `action`, they are what the critics make of that. Give one for each
        observation, or a batch of them for a single observation. A policy with a memory takes
        the `state` that `predict` would be given with `obs`.
        """
        return self._inner.inspect(obs, action, action_masks, (state, None))

    def summary(self) -> str:
        """A table of its layers, with the shape of each one's output and its parameters."""
        return self._inner.summary()

    def export(self, path: Path) -> None:
        """Writes its deterministic actions as ONNX (`.onnx`), for NumPy (`.py`) or as C (`.c`)."""
        self._inner.export(path)

    def play(
        self,
        path: Path,
        env: Environment | None = None,
        episodes: int = 1,
        seed: int | None = None,
        *,
        deterministic: bool = True,
        max_steps: int = 1000,
        fps: float | None = None,
    ) -> Evaluation:
        """Records episodes as a video, `.gif` or `.mp4`, and returns their scores.

        An `env` that is not given by name must have been made with `render_mode="rgb_array"`.
        `fps` is by default the environment's own rate.
        """
        if fps is not None and not 0.1 <= fps <= 10_000:
            raise InputError(f"fps is {fps}; use a number from 0.1 to 10000")
        if not (max_steps := count("max_steps", max_steps)):
            raise InputError("max_steps is 0; use a whole number from 1")
        which = count("episodes", episodes), optional_count("seed", seed), bool(deterministic)
        with _global_rng.released_after():
            scores = self._inner.play(self._resolved(env), path, (*which, max_steps, fps))
        # A video is meant to end at `max_steps`.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".* cut short")
            return parse_evaluation(scores)

    def _resolved(self, env: Environment | None) -> Resolved:
        """By default, the one that it was trained on."""
        source = resolve_stored(self._inner.about()[1]) if env is None else resolve(env)
        if source is None:
            raise InputError("the policy's environment has no name or imports a module; give env")
        return source

    @property
    def algorithm(self) -> str:
        """The algorithm's name, such as `ppo`."""
        return self._inner.about()[0]

    @property
    def observation_space(self) -> Any:
        """Gymnasium's space, or for a team a plain dict of them by agent."""
        return self._space("observation")

    @property
    def action_space(self) -> Any:
        """The same for actions."""
        return self._space("action")

    def _space(self, name: str) -> Any:
        spaces = json.loads(self._inner.about()[3])
        if spaces.get("team"):
            return {agent: rebuild(own) for agent, own in spaces[name]["dict"]}
        return rebuild(spaces[name])


class Policy(Actor):
    """A trained agent's networks, spaces and normalizers, without anything that learns."""

    _inner: _native.Policy

    def __init__(self) -> None:
        raise TypeError("a Policy comes from Policy.load(path)")

    @classmethod
    def load(cls, path: Path) -> Policy:
        """Reads a policy file, a saved agent, or the latest policy of a run directory."""
        policy = cls.__new__(cls)
        policy._inner = _native.Policy(path)
        return policy

    @property
    def steps(self) -> int:
        """The environment steps that it was trained for."""
        return self._inner.about()[2]

    @_sb3_hints.checking_evaluate
    def evaluate(
        self,
        episodes: int = 20,
        env: Environment | None = None,
        seed: int | None = None,
        *,
        deterministic: bool = True,
        record: Path | None = None,
        opponent: Opponent | None = None,
    ) -> Evaluation:
        """As `Agent.evaluate`."""
        source = self._resolved(env)
        which = count("episodes", episodes), optional_count("seed", seed), bool(deterministic)
        name = self._inner.about()[1] if env is None else env
        with (
            _global_rng.released_after(),
            recording(record, name) as file,
            native_opponent(opponent) as against,
        ):
            scores = self._inner.evaluate(source, *which, file, against)
        return parse_evaluation(scores, stacklevel=4)

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, (written_by(self._inner.save_policy),)

    def __repr__(self) -> str:
        return f"<Policy of {self.algorithm}, after {self.steps:,} steps>"


def _unpickled(contents: bytes) -> Policy:
    with file_with(contents) as path:
        return Policy.load(path)
