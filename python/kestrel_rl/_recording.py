"""The agents of this process that keep a run directory."""

from __future__ import annotations

import os
import weakref
from typing import TYPE_CHECKING

from ._arguments import Path

if TYPE_CHECKING:
    from ._agent import Agent

_agents: weakref.WeakValueDictionary[str, Agent] = weakref.WeakValueDictionary()


def register(agent: Agent, out: Path) -> None:
    _agents[os.path.realpath(out)] = agent


def bring_up_to_date(path: Path) -> None:
    """Before a run or its checkpoint is read: a short call of `learn` may have put that off."""
    real = os.path.realpath(path)
    agent = _agents.get(real) or _agents.get(os.path.dirname(real))
    if agent is not None and not agent._learning.locked():
        agent._inner.write_owed_checkpoint()
