"""The agents of this process that keep a run directory."""

from __future__ import annotations

import os
import weakref
from typing import TYPE_CHECKING

from . import _native
from ._arguments import Path
from ._errors import InputError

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


def refuse_run_in(out: Path | None) -> None:
    """Before a new agent is made, as when a notebook's cell is run again."""
    if out is not None and _native.holds_run(out):
        shown = repr(os.fspath(out))
        raise InputError(
            f"{out} holds a run already, which stays as it is. Go on with it by kr.load({shown}, "
            f"out={shown}), or start anew in another out, or after deleting that directory"
        )


def take_over(out: Path | None, loaded: Path | None = None) -> None:
    """Frees `out` of an idle agent, if its run is being `loaded` from there or has been deleted."""
    agent = None if out is None else _agents.get(real := os.path.realpath(out))
    if out is None or agent is None or agent._learning.locked():
        return
    path = loaded and os.path.realpath(loaded)
    if path and real in (path, os.path.dirname(path)):
        # The checkpoint before the latest must stay what it is.
        if not path.endswith("previous-checkpoint.safetensors"):
            agent._inner.catch_up()
    elif _native.holds_run(out):
        return
    agent._inner.leave_dir()
    agent._closed_out = _agents.pop(real)._out
