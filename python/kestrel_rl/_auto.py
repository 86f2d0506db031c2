"""An agent whose algorithm and settings are chosen for it."""

from __future__ import annotations

from typing import Any

from ._agent import Agent
from ._arguments import Path
from ._data import Log
from ._registry import CLASSES
from ._sources import Environment
from ._spaces import Spaces


class Auto(Agent):
    """Chooses an algorithm and its settings from the spaces, the time limit and the steps to take.

    The agent that it gives is of the chosen algorithm's class, and prints the choice as it begins
    to learn. The first `learn` gives the budget, unless `steps` does. Any setting overrides.
    With `data`, it learns from that alone.
    """

    _algorithm = "auto"

    def __init__(
        self,
        env: Environment | Spaces | None = None,
        *,
        data: Log | None = None,
        config: Path | None = None,
        out: Path | None = None,
        ray: str | None = None,
        **settings: Any,
    ) -> None:
        super().__init__(env, data=data, config=config, out=out, ray=ray, **settings)
        self.__class__ = CLASSES[self._inner.about()[0]]  # type: ignore[assignment]
        self._has_choice_to_print = True
        if isinstance(env, Spaces):
            self._print_choice(0)
