"""Gymnasium environments with a tuple of spaces and a list of rewards, such as lbforaging's."""

from __future__ import annotations

from typing import Any

import numpy as np

from ._batches import flag
from ._errors import InputError
from ._unwrap import unwrapped


def is_tuple_team(env: Any) -> bool:
    """A single agent may have tuples too, so only `n_agents` tells."""
    parts = [getattr(space, "spaces", None) for space in [env.observation_space, env.action_space]]
    count = getattr(unwrapped(env), "n_agents", None)
    return all(isinstance(own, tuple) and len(own) == count for own in parts)


class TupleTeam:
    """One of them as a PettingZoo parallel environment, whose agents are `agent_0` and so on."""

    def __init__(self, env: Any) -> None:
        self.env, self.spec = env, getattr(env, "spec", None)
        self.possible_agents = [f"agent_{place}" for place in range(len(env.action_space))]
        self.agents: list[str] = []

    def observation_space(self, agent: str) -> Any:
        return self.env.observation_space[self.possible_agents.index(agent)]

    def action_space(self, agent: str) -> Any:
        return self.env.action_space[self.possible_agents.index(agent)]

    def reset(self, seed: int | None = None) -> tuple[dict[str, Any], dict[str, Any]]:
        obs, info = self.env.reset(seed=seed)
        self.agents = list(self.possible_agents)
        return self._by_agent(obs, "observation"), self._infos(info)

    def step(self, actions: dict[str, Any]) -> tuple[dict[str, Any], ...]:
        obs, reward, *flags, info = self.env.step(tuple(actions.values()))
        agents = self.possible_agents
        # The episode continues for all until each has ended.
        terminated, truncated = (
            np.array([flag(own, name) for own in np.full(len(agents), given)])
            for name, given in zip(["terminated", "truncated"], flags, strict=True)
        )
        has_ended = all(terminated | truncated)
        self.agents = [] if has_ended else self.agents
        return (
            self._by_agent(obs, "observation"),
            self._by_agent(reward if np.ndim(reward) else [reward] * len(agents), "reward"),
            self._by_agent(terminated & has_ended, "termination"),
            self._by_agent(truncated & has_ended, "truncation"),
            self._infos(info),
        )

    def _infos(self, info: dict[str, Any]) -> dict[str, Any]:
        """A mask has a row for each agent, and a cost is the whole team's."""
        infos = {agent: {**info, "cost": None} for agent in self.possible_agents}
        infos["agent_0"]["cost"] = info.get("cost")
        if info.get("action_mask") is not None:
            for agent, mask in self._by_agent(info["action_mask"], "action_mask").items():
                infos[agent]["action_mask"] = mask
        return infos

    def _by_agent(self, values: Any, what: str) -> dict[str, Any]:
        if len(values) != len(self.possible_agents):
            raise InputError(f"the environment gave {len(values)} of {what}; give n_agents of them")
        return dict(zip(self.possible_agents, values, strict=True))

    def close(self) -> None:
        self.env.close()
