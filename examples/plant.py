"""A plant that calls the agent, which starts from what the log of a PD controller teaches.

There is no Gymnasium environment here: the plant owns the loop. Everything is in its own units.

    python examples/plant.py [MINUTES]
"""

import sys

import kestrel_rl as kr
import numpy as np
from gymnasium import spaces
from oven import history, mean_error, pd, run_oven

SPACES = kr.Spaces(spaces.Box(-np.inf, np.inf, (3,)), spaces.Box(0, 100, (1,)))
COLUMNS = ["obs", "actions", "rewards", "next_obs", "terminated", "truncated"]


def main(minutes: int = 6000) -> dict[str, float]:
    log = dict(zip(COLUMNS, map(np.array, zip(*history(), strict=True)), strict=True))
    clone = kr.IQL(SPACES, data=log, gamma=0.9, net_arch=[64, 64]).learn(5000)
    errors = {"PD controller": mean_error(pd)}
    errors["IQL, from the log alone"] = mean_error(lambda seen: clone.predict(seen)[0])

    # The log has all that the critics need, so the actor does not have to wait long for them.
    start = {"init_from": clone, "clone_warmup_steps": 300, "data": log, "data_fraction": 0.5}
    agent = kr.SAC(SPACES, gamma=0.9, **start)
    for record in run_oven(agent.act, minutes, seed=2):
        agent.observe(*record)
        agent.update()
    errors["SAC, after running the oven"] = mean_error(lambda seen: agent.predict(seen)[0])

    for name, error in errors.items():
        print(f"{name}: {error:.1f} degrees off on average")
    return errors


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
