"""A plant that calls the agent, which first learns from the log of a PD controller.

There is no Gymnasium environment here: the plant owns the loop. Everything is in its own units.

    python examples/plant.py [MINUTES]
"""

import sys
from collections.abc import Callable, Iterator
from typing import Any

import kestrel_rl as kr
import numpy as np
from gymnasium import spaces

BATCH_MINUTES = 60
READINGS = spaces.Box(-np.inf, np.inf, (3,))  # degrees above the setpoint, their rate, the setpoint
HEATER = spaces.Box(0, 100, (1,))  # per cent

Controller = Callable[[Any], Any]
Record = tuple[Any, Any, float, Any, bool, bool]


def run_oven(controller: Controller, minutes: int, seed: int) -> Iterator[Record]:
    """An oven with a sluggish heater, and a new setpoint for each batch."""
    rng = np.random.default_rng(seed)
    for _ in range(minutes // BATCH_MINUTES):
        setpoint = rng.uniform(150, 350)
        degrees = setpoint + rng.uniform(-40, 40)
        heat, readings = (degrees - 20) / 5, np.array([degrees - setpoint, 0, setpoint])
        for minute in range(1, BATCH_MINUTES + 1):
            power = controller(readings)
            heat += 0.5 * (power[0] - heat)
            rate = 0.5 * heat - 0.1 * (degrees - 20) + rng.normal(0, 0.3)
            degrees += rate
            before, readings = readings, np.array([degrees - setpoint, rate, setpoint])
            yield before, power, -abs(readings[0]), readings, False, minute == BATCH_MINUTES


def pd(readings: Any) -> Any:
    """Tuned for one setpoint, so it settles beside the others."""
    return np.clip([46 - readings[0] - 1.5 * readings[1]], 0, 100)


def mean_error(controller: Controller) -> float:
    return -float(np.mean([record[2] for record in run_oven(controller, 3000, seed=0)]))


def main(minutes: int = 6000) -> dict[str, float]:
    agent = kr.SAC(kr.Spaces(READINGS, HEATER), gamma=0.9, net_arch=[64, 64])

    # A log teaches what the actions do only if they vary, so this one was taken with dither.
    rng = np.random.default_rng(1)
    log = run_oven(lambda seen: np.clip(pd(seen) + rng.normal(0, 10), 0, 100), 6000, seed=1)
    agent.add_transitions(*map(np.array, zip(*log, strict=True)))
    for _ in range(minutes):
        agent.update()
    errors = {"PD controller": mean_error(pd)}
    errors["SAC, from the log alone"] = mean_error(lambda seen: agent.predict(seen)[0])

    for record in run_oven(agent.act, minutes, seed=2):
        agent.observe(*record)
        agent.update()
    errors["SAC, after running the oven"] = mean_error(lambda seen: agent.predict(seen)[0])

    for name, error in errors.items():
        print(f"{name}: {error:.1f} degrees off on average")
    return errors


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
