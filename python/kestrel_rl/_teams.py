"""PettingZoo's parallel environments, as a batch. A record holds dicts by agent."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from ._batches import Record, SerialBatch, flag, reset, same_spaces
from ._errors import InputError
from ._request import Request
from ._spaces import describe_team
from ._unwrap import unwrapped


def is_team(env: Any) -> bool:
    return callable(getattr(env, "observation_space", None))


class WithState(dict[Any, Any]):
    """Observations by agent, and the environment's state beside them."""

    state: Any


class MultiAgentBatch(SerialBatch):
    """What PettingZoo's parallel and turn-based environments have in common."""

    takes_turns = False

    def __init__(self, envs: list[Any], request: Request) -> None:
        super().__init__(envs, request)
        state = _state_space(envs[0]) if request.wants_state else None
        self._has_state = state is not None
        self._states: list[Any] = [None for _ in envs]
        self.spaces = same_spaces(_describe(env, state, self.takes_turns) for env in envs)
        self._names = {name for name, _ in json.loads(self.spaces)["action"]["dict"]}

    def _with_state(self, row: int, seen: dict[Any, Any], is_over: bool = False) -> dict[Any, Any]:
        """Nothing is valued once all have terminated, and `state()` may then fail."""
        if not self._has_state:
            return seen
        both = WithState(seen)
        both.state = self._states[row] = self._states[row] if is_over else _state(self.envs[row])
        return both

    def _check_known(self, agent: Any) -> None:
        if str(agent) not in self._names:
            raise InputError(f"the agent {agent!r} is not among possible_agents; list it there")

    def _masks(self, agents: list[Any], infos: Mapping[Any, Any]) -> dict[Any, Any]:
        own = {agent: infos[agent] for agent in agents if infos.get(agent) is not None}
        for agent, info in own.items():
            if not isinstance(info, dict | Mapping):
                raise InputError(f"the info of the agent {agent!r} is {info!r}; give a dict")
        return {agent: self._info_masks.read(info) for agent, info in own.items()}


class Teams(MultiAgentBatch):
    """Parallel environments, whose agents act at once."""

    def __init__(self, envs: list[Any], request: Request) -> None:
        super().__init__(envs, request)
        self._acting: list[list[Any]] = [[] for _ in envs]
        self._finished: list[set[Any]] = [set() for _ in envs]

    def _start(self, row: int, seed: int | None) -> Record:
        self._streams.seed(row, seed)
        obs, infos = _dicts(reset(self.envs[row], seed), "reset")
        self._acting[row], self._finished[row] = [], set()
        self._acting[row] = agents = self._newcomers(row)
        if not agents:
            names = ", ".join(sorted(self._names))
            raise InputError(f"after reset, env.agents is empty; list those of {names} that act")
        seen = self._with_state(row, _of(agents, obs, "observation"))
        return row, seen, self._masks(agents, infos)

    def _newcomers(self, row: int) -> list[Any]:
        known = self._finished[row].union(self._acting[row])
        new = [agent for agent in _agents(self.envs[row]) if agent not in known]
        for agent in new:
            self._check_known(agent)
        return new

    def step(self, actions: Sequence[Any], restarts: bool) -> Iterator[Record]:
        for row, by_name in enumerate(actions):
            env, acted = self.envs[row], self._acting[row]
            self._streams.enter(row)
            result = env.step({agent: by_name[str(agent)] for agent in env.agents})
            obs, rewards, terminations, truncations, infos = _dicts(result, "step")
            terminated = _flags(_of(acted, terminations, "termination"), "termination")
            # An agent that leaves without either flag counts as truncated.
            left = set(env.agents)
            cut = {a: a not in left or truncations.get(a, False) for a in acted}
            truncated = _flags(cut, "truncation")
            new = self._newcomers(row)
            self._finished[row].update(a for a in acted if terminated[a] or truncated[a])
            self._acting[row] = [a for a in acted + new if a not in self._finished[row]]
            if self._acting[row] and not self._finished[row].isdisjoint(left):
                agent = next(agent for agent in env.agents if agent in self._finished[row])
                raise InputError(
                    f"the agent {agent!r} has finished, but is in env.agents while others "
                    "continue; remove it in the step that ends it, until the next reset"
                )
            choosing = [a for a in acted + new if not terminated.get(a)]
            seen = {a: obs[a] for a in acted if a in obs} | _of(choosing, obs, "observation")
            step_rewards = _of(acted, rewards, "reward") | {a: rewards.get(a, 0.0) for a in new}
            self.infos[row] = info = dict(infos)
            seen = self._with_state(row, seen, is_over=not choosing)
            yield row, seen, self._masks(choosing, infos), step_rewards, terminated, truncated, info
            if restarts and not self._acting[row]:
                yield self._start(row, None)


def _agents(env: Any) -> Any:
    agents = getattr(env, "agents", None)
    if agents is None:
        raise InputError("the environment has no agents; in reset, list those that act as agents")
    return agents


def _state(env: Any) -> Any:
    try:
        return env.state()
    except Exception as error:
        raise InputError(
            f"the environment's state() has failed with {error!r}; fix it, or use ppo, whose "
            "critic does without"
        ) from error


def _state_space(env: Any) -> Any:
    """None unless it has a `state()`. PettingZoo lets that come without a `state_space`."""
    from gymnasium import spaces

    space = getattr(env, "state_space", None)
    if space is None:
        reset(env, 0)
    # Some have an attribute of that name, which hides the method.
    if not all(callable(getattr(own, "state", None)) for own in [env, unwrapped(env)]):
        return None
    if space is not None:
        return space
    try:
        value = env.state()
    except NotImplementedError:
        return None
    except AttributeError as error:
        # PettingZoo's own way of saying that there is none reads this attribute.
        if error.name != "metadata":
            raise
        return None
    if (array := np.asarray(value)).dtype.kind not in "biuf":
        raise InputError("the environment's state() is no array of numbers; give it a state_space")
    if array.dtype == np.uint8:
        return spaces.Box(0, 255, array.shape, np.uint8)
    return spaces.Box(-np.inf, np.inf, array.shape, np.float32)


def _describe(env: Any, state: Any, takes_turns: bool) -> str:
    agents = getattr(env, "possible_agents", None)
    if agents is None:
        reset(env, 0)
        agents = _agents(env)
    return describe_team(
        {agent: _space(env, "observation_space", agent) for agent in agents},
        {agent: _space(env, "action_space", agent) for agent in agents},
        state,
        takes_turns,
    )


def _space(env: Any, method: str, agent: Any) -> Any:
    try:
        return getattr(env, method)(agent)
    except LookupError as error:
        raise InputError(
            f"the environment has no {method} for the agent {agent!r}; give one for each of "
            "possible_agents"
        ) from error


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


def _flags(given: dict[Any, Any], what: str) -> dict[Any, bool]:
    return {
        agent: bool(own)
        if isinstance(own, bool | np.bool_)
        else flag(own, f"the {what} of the agent {agent!r}")
        for agent, own in given.items()
    }
