"""Writes the tables and the figure of `docs/results.md` from `results.jsonl`."""

import re
from pathlib import Path

import ablation
import matplotlib.pyplot as plt
import numpy as np
from numpy.typing import ArrayLike, NDArray
from run import load
from tasks import EMBEDDED, MUJOCO, PEER_SECONDS, PEERS, PUBLISHED_SAC, SUITE, Task

PAGE = Path(__file__).resolve().parents[2] / "docs" / "results.md"
RESULTS = load()
STEPS, SECONDS, RETURN = range(3)
NAMES = {"kestrel": "Kestrel auto"} | {
    peer: peer.replace("-", " ").upper().replace("CROSSQ", "CrossQ") for peer in PEERS
}

Array = NDArray[np.float64]


def curves(side: str, task: Task, steps: int | None = None) -> list[Array]:
    """One for each seed, with a row of steps, seconds and return for each point."""
    key = side, task.name, steps or (0 if side in PEERS else task.steps)
    return [np.array(own["curve"]) for run, own in sorted(RESULTS.items()) if run[:3] == key]


def at(
    side: str, task: Task, axis: int, x: ArrayLike, column: int = RETURN, steps: int | None = None
) -> Array:
    """The median over the seeds. A run that has ended keeps its last value."""
    each = [np.interp(x, own[:, axis], own[:, column]) for own in curves(side, task, steps)]
    return np.median(each, 0) if each else np.full(np.shape(x), np.nan)


def number(x: float) -> str:
    digits = 0 if abs(x) >= 50 else 1 if abs(x) >= 3 else 2
    return "not run" if np.isnan(x) else f"{x:.{digits}f}"


def against(x: float, target: float) -> str:
    return number(x) + " **missed**" * bool(x < target)


def name(task: Task) -> str:
    return task.name + " \\*" * task.is_tuned_on


def finals(task: Task, steps: int, side: str = "kestrel") -> list[float]:
    return [float(own[-1, RETURN]) for own in curves(side, task, steps)]


def with_seeds(scores: list[float], target: float = -np.inf) -> str:
    each = f" ({', '.join(map(number, scores))})" * (len(scores) > 1)
    return against(float(np.median(scores)), target) + each


def relative(steps: int, after: float = np.inf) -> float:
    """The relative score of the runs of so many `steps`, at their end or `after` fewer."""
    scores = [at("kestrel", task, STEPS, after, steps=steps) for task in MUJOCO]
    return float(np.mean(np.divide(scores, [PUBLISHED_SAC[task.name][2] for task in MUJOCO])))


def mujoco() -> list[list[str]]:
    published = "published SAC at 100k; 300k; 1M"
    rows = [["task", "a run of 100k", "a run of 300k", "that run at 100k", published]]
    for task in MUJOCO:
        short, long = finals(task, task.steps // 3), finals(task, task.steps)
        early, sac = float(at("kestrel", task, STEPS, 100_000)), PUBLISHED_SAC[task.name]
        figures = [with_seeds(short), with_seeds(long, task.target), number(early)]
        rows.append([name(task), *figures, "; ".join(map(str, sac))])
    scores = [relative(100_000), relative(300_000), relative(300_000, after=100_000)]
    return [*rows, ["relative", *map(against, scores, [0.6, 1, 0.6]), "0.27; 0.66; 1"]]


def after_five_minutes(side: str, task: Task) -> float:
    """A peer's run ends there."""
    return float(at(side, task, SECONDS, PEER_SECONDS if side == "kestrel" else np.inf))


def equal_time() -> list[list[str]]:
    peers = np.array([[after_five_minutes(peer, task) for task in MUJOCO] for peer in PEERS])
    ours = map(against, [after_five_minutes("kestrel", t) for t in MUJOCO], np.nanmax(peers, 0))
    rows = [["", *(task.name for task in MUJOCO)], [NAMES["kestrel"], *ours]]
    return rows + [[NAMES[peer], *map(number, own)] for peer, own in zip(PEERS, peers, strict=True)]


def time_to_score() -> list[list[str]]:
    stretches = [[np.diff(own, axis=0) for own in curves("sb3-sac", t)] for t in MUJOCO]
    rates = [[min(own[:, SECONDS] / own[:, STEPS]) for own in each] for each in stretches]
    theirs = [1e6 * float(np.median(own)) for own in rates]
    ours = [float(at("kestrel", task, STEPS, task.steps, SECONDS)) for task in MUJOCO]
    ratios = [number(a / b) for a, b in zip(theirs, ours, strict=True)]
    needed = 20 if relative(300_000) >= 1 else np.inf
    return [
        ["", *(task.name for task in MUJOCO), "all five"],
        ["Kestrel auto, seconds for 300k steps", *map(number, [*ours, sum(ours)])],
        ["SB3 SAC, seconds for 1M steps", *map(number, [*theirs, sum(theirs)])],
        ["ratio", *ratios, against(sum(theirs) / sum(ours), needed)],
    ]


def ablated(title: str) -> list[list[str]]:
    study, results = ablation.STUDIES[title], ablation.results()

    def cell(variant: str, task: str) -> str:
        names = [ablation.name(title, variant, task, seed) for seed in range(1, study.seeds + 1)]
        figures = ["return", "mean of the curve"]
        return "{} ({})".format(*(number(np.mean([results[n][f] for n in names])) for f in figures))

    head = [study.algorithm, *(f"{task}, {n // 1000}k" for task, n in study.steps.items())]
    return [head, *([own, *(cell(own, task) for task in study.steps)] for own in study.variants)]


def suite() -> list[list[str]]:
    rows = [["task", "steps", "median", "each seed", "target", "seconds", "a third; three times"]]
    for task in SUITE:
        each = ", ".join(map(number, finals(task, task.steps)))
        score, seconds = (at("kestrel", task, STEPS, task.steps, c) for c in [RETURN, SECONDS])
        others = (finals(task, steps) for steps in [task.steps // 3, task.steps * 3])
        budgets = "; ".join(number(own[0] if own else np.nan) for own in others)
        figures = [against(score, task.target), each, f"{task.target:g}", number(seconds), budgets]
        rows.append([name(task), f"{task.steps // 1000}k", *figures])
    return rows


def embeddings() -> list[list[str]]:
    rows = [["task", "steps", "without", "seconds", "with, after as many seconds", "with"]]
    for task in EMBEDDED:
        seconds = float(at("no-sale", task, STEPS, task.steps, SECONDS))
        by_then, last = (float(at("kestrel", task, SECONDS, x)) for x in [seconds, np.inf])
        without = with_seeds(finals(task, task.steps, "no-sale"))
        figures = map(number, [seconds, by_then, last])
        rows.append([name(task), f"{task.steps // 1000}k", without, *figures])
    return rows


def draw(path: Path) -> None:
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "0", "font.size": 9})
    figure, axes = plt.subplots(1, len(MUJOCO), figsize=(10, 3), layout="constrained")
    lines = {}
    for task, panel in zip(MUJOCO, axes, strict=True):
        for colour, (side, shown) in enumerate(NAMES.items()):
            if own := curves(side, task):
                seconds = np.median([curve[:, SECONDS] for curve in own], 0)
                style = {"color": f"C{colour}", "linewidth": 1 if colour else 2}
                (lines[shown],) = panel.plot(
                    seconds / 60, at(side, task, SECONDS, seconds), **style
                )
        level = panel.axhline(PUBLISHED_SAC[task.name][2], color="grey", linewidth=1, linestyle=":")
        panel.set(title=task.name, xlim=0)
        panel.spines[["top", "right"]].set_visible(False)
    lines["published SAC after 1M steps"] = level
    figure.legend(lines.values(), lines, loc="outside upper center", ncols=4, frameon=False)
    figure.supxlabel("minutes of training on one core", size=9)
    figure.supylabel("return", size=9)
    figure.savefig(path, metadata={"Date": None})


def main() -> None:
    text = PAGE.read_text()
    tables = {
        "MuJoCo": mujoco(),
        "Time to score": time_to_score(),
        "After five minutes": equal_time(),
        "Other tasks": suite(),
        "Learned embeddings": embeddings(),
        "The discrete recipe": ablated("discrete"),
        "Defaults of Q-learning": ablated("dqn"),
        "Defaults of SAC": ablated("sac"),
    }
    for heading, rows in tables.items():
        head, *body = ("| " + " | ".join(cells) + " |\n" for cells in rows)
        old = re.search(rf"^### {heading}\n(?:.*\n)*?((?:\|.*\n)+)", text, re.MULTILINE)
        assert old, f"{PAGE} has no table under {heading!r}"
        new = "".join([head, "|---" * len(rows[0]) + "|\n", *body])
        text = text[: old.start(1)] + new + text[old.end(1) :]
    PAGE.write_text(text)
    draw(PAGE.with_name("auto.svg"))


if __name__ == "__main__":
    main()
