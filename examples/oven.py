"""An oven under a PD controller, which stands in for a plant that has a history and no simulator.

python examples/oven.py history oven.csv   # writes the controller's log
python examples/oven.py score policy.py    # holds an exported policy against the controller
"""

import csv
import runpy
import sys
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

BATCH_MINUTES = 60

Controller = Callable[[Any], Any]
Record = tuple[Any, Any, float, Any, bool, bool]


def run_oven(controller: Controller, minutes: int, seed: int) -> Iterator[Record]:
    """The heater is sluggish, and each batch has a new setpoint.

    The readings are the degrees above the setpoint, their rate, and the setpoint.
    """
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
    """The heater's per cent. It is tuned for one setpoint, so it settles beside the others."""
    return np.clip([46 - readings[0] - 1.5 * readings[1]], 0, 100)


def history(minutes: int = 12_000) -> Iterator[Record]:
    """A log teaches what the actions do only if they vary, so this one is taken with dither."""
    rng = np.random.default_rng(1)
    return run_oven(lambda seen: np.clip(pd(seen) + rng.normal(0, 10), 0, 100), minutes, seed=1)


def mean_error(controller: Controller) -> float:
    return -float(np.mean([record[2] for record in run_oven(controller, 3000, seed=0)]))


def write_history(path: str) -> None:
    with open(path, "x", newline="") as file:
        table = csv.writer(file)
        table.writerow(["batch", "error", "rate", "setpoint", "heater", "quality"])
        for minute, (readings, power, reward, *_) in enumerate(history()):
            table.writerow([minute // BATCH_MINUTES, *np.round([*readings, *power, reward], 2)])


def score(path: str) -> None:
    predict = runpy.run_path(path)["predict"]
    for name, controller in [("PD controller", pd), (path, lambda seen: predict(seen)[0])]:
        print(f"{name}: {mean_error(controller):.1f} degrees off on average")


if __name__ == "__main__":
    commands = {"history": write_history, "score": score}
    if len(sys.argv) != 3 or sys.argv[1] not in commands:
        sys.exit(__doc__)
    commands[sys.argv[1]](sys.argv[2])
