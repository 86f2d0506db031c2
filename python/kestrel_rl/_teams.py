"""PettingZoo's parallel environments, as a batch. A record holds dicts by agent."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ._batches import Info, Record, close_all, same_spaces
from ._errors import InputError
from ._spaces import describe_team


def is_team(env: Any) -> bool:
    return callable(getattr(env, "observation_space", None))


class Teams:
    """Environments with several agents each, stepped one after another."""

    def __init__(self, envs: Sequence[Any]) -> None:
        self._envs = envs
        self._acting: list[list[Any]] = [[] for _ in envs]
        self._finished: list[set[Any]] = [set() for _ in envs]
        self.count = len(envs)
        self.infos: list[Info] = [{} for _ in envs]
        self.spaces = same_spaces(map(_describe, envs))
        self._names = {name for name, _ in json.loads(self.spaces)["action"]["dict"]}

    def reset(self, seeds: Sequence[int | None]) -> Iterator[Record]:
        return (self._start(row, seed) for row, seed in enumerate(seeds))

    def _start(self, row: int, seed: int | None) -> Record:
        env = self._envs[row]
        obs, infos = _dicts(env.reset() if seed is None else env.reset(seed=seed), "reset")
        self._acting[row], self._finished[row] = [], set()
        self._acting[row] = agents = self._newcomers(row)
        return row, _of(agents, obs, "observation"), _masks(agents, infos)

    def _newcomers(self, row: int) -> list[Any]:
        known = self._finished[row].union(self._acting[row])
        new = [agent for agent in self._envs[row].agents if agent not in known]
        for agent in new:
            if str(agent) not in self._names:
                raise InputError(f"the agent {agent!r} is not among possible_agents; list it there")
        return new

    def step(self, actions: Sequence[Any], restarts: bool) -> Iterator[Record]:
        for row, by_name in enumerate(actions):
            env, acted = self._envs[row], self._acting[row]
            result = env.step({agent: by_name[str(agent)] for agent in env.agents})
            obs, rewards, terminations, truncations, infos = _dicts(result, "step")
            terminated = _of(acted, terminations, "termination")
            # One that leaves without either flag may well have had more to earn.
            truncated = {a: truncations.get(a, False) or a not in env.agents for a in acted}
            new = self._newcomers(row)
            self._finished[row].update(a for a in acted if terminated[a] or truncated[a])
            self._acting[row] = [a for a in acted + new if a not in self._finished[row]]
            choosing = [a for a in acted + new if not terminated.get(a)]
            seen = {a: obs[a] for a in acted if a in obs} | _of(choosing, obs, "observation")
            paid = _of(acted, rewards, "reward") | {a: rewards.get(a, 0.0) for a in new}
            self.infos[row] = info = dict(infos)
            yield row, seen, _masks(choosing, infos), paid, terminated, truncated, info
            if restarts and not self._acting[row]:
                yield self._start(row, None)

    def close(self) -> None:
        close_all(self._envs)


def _describe(env: Any) -> str:
    agents = getattr(env, "possible_agents", None)
    if agents is None:
        env.reset(seed=0)
        agents = env.agents
    return describe_team(
        {agent: env.observation_space(agent) for agent in agents},
        {agent: env.action_space(agent) for agent in agents},
    )


_RESULTS = {
    "reset": ["observations", "infos"],
    "step": ["observations", "rewards", "terminations", "truncations", "infos"],
}


def _dicts(result: Any, method: str) -> Sequence[Mapping[Any, Any]]:
    names = _RESULTS[method]
    is_whole = isinstance(result, tuple | list) and len(result) == len(names)
    if not (is_whole and all(isinstance(part, dict | Mapping) for part in result)):
        raise InputError(
            f"the environment's {method} must return ({', '.join(names)}), each a dict by agent, "
            "as PettingZoo's parallel ones do"
        )
    return list(result)


def _of(agents: list[Any], given: Mapping[Any, Any], what: str) -> dict[Any, Any]:
    for agent in agents:
        if agent not in given:
            raise InputError(f"the environment gave no {what} for the agent {agent!r}; give one")
    return {agent: given[agent] for agent in agents}


def _masks(agents: list[Any], infos: Mapping[Any, Any]) -> dict[Any, Any]:
    own = ((agent, infos.get(agent)) for agent in agents)
    return {agent: info.get("action_mask") for agent, info in own if isinstance(info, Mapping)}
