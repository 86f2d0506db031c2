"""A model's features extractors as `encoders`, and the order of their outputs."""

from __future__ import annotations

import copy
import sys
from typing import Any

import numpy as np

from .. import nn
from .._errors import InputError


def _extractors(policy: Any) -> tuple[Any, Any]:
    """The actor's and the critics'."""
    if hasattr(policy, "q_net"):
        return policy.q_net.features_extractor, policy.q_net.features_extractor
    if hasattr(policy, "actor"):
        return policy.actor.features_extractor, policy.critic.features_extractor
    return policy.pi_features_extractor, policy.vf_features_extractor


def _only_flattens(module: Any) -> bool:
    return type(module).__name__ in ("Flatten", "FlattenExtractor")


class Features:
    def __init__(self, model: Any, vec_normalize: Any, given: Any) -> None:
        """`given` is the space of the observations before the model has turned its images."""
        self._given = given
        self._space = model.observation_space
        self._is_normalized = vec_normalize is not None and vec_normalize.norm_obs
        self.actor, self.critic = map(self._parts, _extractors(model.policy))
        has_weights = any(list(module.parameters()) for module in self.actor.values())
        self.are_apart = has_weights and self.actor != self.critic

    def _parts(self, extractor: Any) -> dict[str | None, Any]:
        """The module of each part, in the order of their outputs."""
        if not hasattr(self._space, "spaces"):
            return {None: extractor}
        modules = getattr(extractor, "extractors", None)
        if modules is None or set(modules) != set(self._space.spaces):
            raise InputError(
                f"{type(extractor).__name__} is not converted; for a Dict, an extractor must keep "
                "one module for each key in `extractors`, as CombinedExtractor does"
            )
        return dict(modules)

    def encoders(self, parts: dict[str | None, Any]) -> Any:
        # Only a first layer gets its part without normalization.
        def layers(key: str | None) -> list[nn.Layer]:
            is_vector = len(self._part(key).shape) < 2
            first: list[nn.Layer] = [nn.Flatten()] if self._is_normalized and is_vector else []
            return [*first, nn.from_torch(parts[key], frozen=False)]

        own = {key: layers(key) for key in parts if self._has_layers(key)}
        return own.get(None, own)

    def settings(self) -> dict[str, Any]:
        own = {"encoders": self.encoders(self.actor)}
        if images := [
            key for key in self.actor if self._has_layers(key) and self._part(key).shape[2:]
        ]:
            shapes = ((self._given if key is None else self._given[key]).shape for key in images)
            is_turned = list(shapes) != [self._part(key).shape for key in images]
            own["channel_order"] = "last" if is_turned else "first"
        return own | ({"share_features_extractor": False} if self.are_apart else {})

    def _part(self, key: str | None) -> Any:
        return self._space if key is None else self._space[key]

    def _has_layers(self, key: str | None) -> bool:
        """A part with several axes might otherwise get a CNN."""
        space = self._part(key)
        is_image = len(space.shape) > 1 and (space.dtype == np.uint8 or not self._is_normalized)
        return is_image or not _only_flattens(self.actor[key])

    def order(self) -> Any:
        """For each of an agent's features, its place among the model's.

        An agent goes by their names, with those that have no layers first.
        """
        places, start = {}, 0
        for key in self.actor:
            width = self._width(key)
            places[key], start = np.arange(start, start + width), start + width
        keys = sorted(sorted(self.actor, key=str), key=self._has_layers)
        return np.concatenate([places[key] for key in keys])

    def _width(self, key: str | None) -> int:
        from gymnasium.spaces import flatdim

        module, space = self.actor[key], self._part(key)
        if _only_flattens(module):
            return int(flatdim(space))
        like = next(module.parameters(), sys.modules["torch"].zeros(0))
        return int(
            copy.deepcopy(module)
            .eval()(like.new_zeros(1, *(space.shape or [flatdim(space)])))
            .numel()
        )
