"""What the native module asks of a source of environments."""

from __future__ import annotations

import json
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, kw_only=True)
class Request:
    """A batch to make. Fields that are named as settings have their values."""

    is_training: bool
    count: int
    total: int
    """The environments of the whole batch, where this is one process's share."""
    workers: int
    max_processes: int
    """The most, with this one, that it may be shared out between unasked."""
    steps: int
    seed: int
    kwargs: dict[str, Any]
    wrappers: list[str]
    preprocesses: bool
    fire_on_reset: bool
    terminal_on_life_loss: bool
    info_action_mask: bool
    wants_state: bool
    """Whether critics take a team's `state()`, if it has one."""
    first: int = 0
    """The place of its first environment among the run's."""
    is_standard: bool = False
    """Whether they are a known suite's own, which share no state and use no global generator."""
    is_installed: bool = False
    """Whether they are an installed package's, and given by name."""

    @classmethod
    def parse(cls, text: str) -> Request:
        fields = json.loads(text)
        return cls(**fields, total=fields["count"])
