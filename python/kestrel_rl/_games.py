"""PettingZoo's turn-based (AEC) environments, as a batch. Each step is one move.

A record observes the player who moves next and those that have ended, and has all the rewards.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any

from ._batches import Record, reset
from ._errors import InputError
from ._request import Request
from ._teams import MultiAgentBatch


def is_game(env: Any) -> bool:
    return hasattr(env, "agent_iter")


class Games(MultiAgentBatch):
    takes_turns = True

    def __init__(self, envs: list[Any], request: Request) -> None:
        super().__init__(envs, request)
        # What each player has been rewarded since its last move.
        self._earned: list[dict[Any, float]] = [{} for _ in envs]

    def _start(self, row: int, seed: int | None) -> Record:
        self._streams.seed(row, seed)
        env, self._earned[row] = self.envs[row], {}
        reset(env, seed)
        player = env.agent_selection
        self._check_known(player)
        obs, reward, terminated, truncated, info = env.last()
        if terminated or truncated:
            raise InputError(f"after reset, {player!r} is to move but has ended; let it play")
        self._earned[row][player] = float(reward)
        return row, self._with_state(row, {player: obs}), self._masks([player], {player: info})

    def step(self, actions: Sequence[Any], restarts: bool) -> Iterator[Record]:
        for row, by_name in enumerate(actions):
            env, earned = self.envs[row], self._earned[row]
            self._streams.enter(row)
            mover, players = env.agent_selection, list(env.agents)
            earned[mover] = 0.0
            env.step(by_name[str(mover)])
            step_rewards: dict[Any, float] = {}
            seen, terminated, truncated, infos = {}, {}, {}, {}
            # An ended player is selected once more, and leaves by a step without an action.
            while env.agents:
                for player, reward in env.rewards.items():
                    step_rewards[player] = step_rewards.get(player, 0.0) + float(reward)
                    earned[player] = earned.get(player, 0.0) + float(reward)
                player = env.agent_selection
                self._check_known(player)
                if player in seen:
                    raise InputError(
                        f"{player!r} has ended, but step(None) does not remove it; call "
                        "self._was_dead_step(action) in step for a player that has ended"
                    )
                seen[player], gathered, *flags, infos[player] = env.last()
                terminated[player], truncated[player] = map(bool, flags)
                _check_rewards(player, earned.get(player, 0.0), float(gathered))
                if not any(flags):
                    break
                env.step(None)
            if gone := [own for own in players if own not in seen and own not in env.agents]:
                raise InputError(
                    f"{gone[0]!r} has left env.agents without a last turn; set its termination, "
                    "and let it leave by self._was_dead_step(action) when it is next selected"
                )
            masks = self._masks([player for player in seen if not terminated[player]], infos)
            self.infos[row] = infos
            seen = self._with_state(row, seen, is_over=not env.agents)
            yield row, seen, masks, step_rewards, terminated, truncated, infos
            if restarts and not env.agents:
                yield self._start(row, None)


def _check_rewards(player: Any, summed: float, gathered: float) -> None:
    """PettingZoo states rewards twice. Where the two differ, nobody knows which is meant."""
    if math.isfinite(summed) and not math.isclose(summed, gathered, rel_tol=1e-4, abs_tol=1e-4):
        raise InputError(
            f"env.rewards has paid {player!r} {summed:g} since its last move, but last() says "
            f"{gathered:g}; in step, set self._cumulative_rewards[agent] to 0, call "
            "self._clear_rewards(), set the rewards, and then call self._accumulate_rewards()"
        )
