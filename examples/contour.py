"""Draws what a critic makes of every action in one state, around the action that its actor takes.

pip install matplotlib && python examples/contour.py [FILE.png]
"""

import sys

import kestrel_rl as kr
import numpy as np
from matplotlib.figure import Figure

STATE = [-0.9, 0.1]  # where episodes start; the goal is at (1, 0)


def main(path: str = "contour.png", steps: int = 50_000) -> dict[str, list[float]]:
    agent = kr.TD3("PointHazard-v0", seed=1).learn(steps)
    xs, ys = np.meshgrid(*[np.linspace(-1, 1, 61)] * 2)
    actions = np.stack([xs.ravel(), ys.ravel()], axis=1)
    q = agent.inspect(STATE, actions)["value"]
    taken, best = agent.predict(STATE)[0], actions[q.argmax()]

    figure = Figure(figsize=(6, 5), layout="constrained")
    axes = figure.subplots()
    figure.colorbar(axes.contourf(xs, ys, q.reshape(xs.shape), 20), label="Q(s, a)")
    axes.plot(*taken, "o", color="red", clip_on=False, label="the actor's action")
    axes.plot(*best, "x", color="black", clip_on=False, label="the critics' best")
    axes.set(xlabel="step to the right", ylabel="step up", aspect="equal")
    axes.set_title(f"TD3 on PointHazard-v0, at {tuple(STATE)}")
    axes.legend(loc="lower left")
    figure.savefig(path)
    return {"taken": taken.tolist(), "best": best.tolist()}


if __name__ == "__main__":
    print(main(*sys.argv[1:2]))
