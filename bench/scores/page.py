"""Writes the tables and the figure of `docs/results.md` from `results.jsonl`."""

import re
from math import inf
from pathlib import Path
from statistics import median
from typing import Any

import matplotlib.pyplot as plt
import results
from published import published
from rows import LAGGING, LAGS, PLOTTED, SECTIONS, Row

PAGE = Path(__file__).resolve().parents[2] / "docs" / "results.md"
RESULTS = results.load()


def seeds(row: Row) -> list[dict[str, Any]]:
    return list(RESULTS.get(row.name, {}).get("seeds", {}).values())


def figures(row: Row) -> list[float]:
    return [run[row.figure] / row.unit for run in seeds(row)]


def number(x: float) -> str:
    return f"{x:.{0 if abs(x) >= 50 else 1 if abs(x) >= 3 else 2}f}".replace("-0.00", "0.00")


def with_worst(row: Row) -> str:
    own = figures(row)
    if len(own) < row.seeds:
        return "not measured"
    return number(median(own)) + (f" ({number(min(own))})" if row.seeds > 1 else "")


def target(row: Row) -> str:
    if row.low == -inf:
        return "" if row.high == inf else f"up to {row.high:g}"
    return f"{row.low:g}" + ("" if row.high == inf else f" to {row.high:g}")


def line(row: Row) -> list[str]:
    task = re.sub(r"^\w+:", "", row.env) + ("" if row.figure == "return_mean" else ", cost")
    middle, seconds = "not measured", [run["seconds"] for run in seeds(row)]
    if len(figures(row)) == row.seeds:
        score = median(figures(row))
        middle = number(score) + ("" if row.low <= score <= row.high else " **missed**")
    seconds = [own for own in seconds if own is not None]
    return [
        task,
        row.algo + (f" `{row.settings}`" if row.settings else ""),
        row.steps,
        middle,
        ", ".join(map(number, figures(row))),
        "; ".join(map(with_worst, row.other_lengths)),
        target(row),
        published(row) if row.low > -inf else "",
        f"{median(seconds):.0f}" if seconds else "",
    ]


def table(*lines: list[str]) -> str:
    """Without the columns that have only a heading."""
    columns = [column for column in zip(*lines, strict=True) if any(column[1:])]
    head, *body = ("| " + " | ".join(cells) + " |\n" for cells in zip(*columns, strict=True))
    return "".join([head, "|---" * len(columns) + "|\n", *body])


def tables() -> dict[str, str]:
    """By the heading that each stands under."""
    head = ["task", "algorithm", "steps", "median", "each seed", "a third; three times"]
    head += ["target", "published", "seconds"]
    lagging = ([*names, *map(with_worst, rows)] for names, rows in LAGGING.items())
    return {name: table(head, *map(line, rows)) for name, rows in SECTIONS.items()} | {
        "Policy lag": table(
            ["task", "update", "learning rate", *(f"lag {n}" for n in LAGS)], *lagging
        )
    }


def draw(path: Path) -> None:
    rows = [row for row in PLOTTED if seeds(row)]
    envs = list(dict.fromkeys(row.env for row in rows))
    colours = {algo: f"C{i}" for i, algo in enumerate(dict.fromkeys(row.algo for row in PLOTTED))}
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "0", "font.size": 9})
    figure, axes = plt.subplots(2, 3, figsize=(9, 5), layout="constrained")
    panels = dict(zip(envs, axes.flat, strict=False))
    for row in rows:
        panel, millions = panels[row.env], row.thousands / 1000
        for seed, run in enumerate(seeds(row)):
            parts = len(run["curve"])
            steps = [millions * (part + 0.5) / parts for part in range(parts)]
            label = None if seed else row.algo
            panel.plot(steps, run["curve"], color=colours[row.algo], linewidth=1, label=label)
        panel.set_title(row.env)
        panel.legend(frameon=False)
    for panel in axes.flat:
        panel.set_visible(panel in panels.values())
        panel.spines[["top", "right"]].set_visible(False)
    figure.supxlabel("millions of steps", size=9)
    figure.supylabel("return in training", size=9)
    figure.savefig(path, metadata={"Date": None, "Creator": None})


def main() -> None:
    text = PAGE.read_text()
    for heading, new in tables().items():
        old = re.search(rf"^### {heading}\n(?:.*\n)*?((?:\|.*\n)+)", text, re.MULTILINE)
        assert old, f"{PAGE} has no table under {heading!r}"
        text = text[: old.start(1)] + new + text[old.end(1) :]
    PAGE.write_text(text)
    draw(PAGE.with_suffix(".svg"))


if __name__ == "__main__":
    main()
