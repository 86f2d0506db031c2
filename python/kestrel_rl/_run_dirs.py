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
        agent._inner.catch_up()


def refuse_run_in(out: Path | None) -> None:
    """Before a new agent is made, as when a notebook's cell is run again."""
    if out is not None and _native.holds_run(out):
        shown = repr(os.fspath(out))
        raise InputError(
            f"{out} holds a run already, which stays as it is. Continue it with kr.load({shown}, "
            f"out={shown}) with any env that it needs, or start anew in another out, or after "
            "deleting that directory"
        )


def take_over(out: Path | None, loaded: Path) -> None:
    """Frees `out` of an earlier agent, if its run has been `loaded` from there."""
    path = os.path.realpath(loaded)
    if out is not None and os.path.realpath(out) in (path, os.path.dirname(path)):
        _release(out)


def record(agent: _native.Agent, out: Path) -> None:
    # An earlier agent whose directory was deleted would write into the new one.
    if not _native.holds_run(out):
        _release(out)
    agent.record_to(out)


def _release(out: Path) -> None:
    agent = _agents.get(real := os.path.realpath(out))
    if agent is not None and not agent._learning.locked():
        agent._inner.leave_dir()
        agent._closed_out = _agents.pop(real)._out
