"""Turns records into the Markdown report."""

from collections.abc import Iterable, Sequence
from statistics import median

import records
from process import Result
from workloads import SIDES, Workload

PEERS = [side for side in SIDES if side != "kestrel"]
Runs = dict[str, list[Result]]
Rows = list[tuple[Workload, Runs]]


def markdown(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def figure(value: float) -> str:
    """Three significant digits, without an exponent."""
    return f"{value:,.0f}" if abs(value) >= 99.95 else f"{value:#.3g}"


def verdict(met: bool) -> str:
    return "met" if met else "**missed**"


def report(workloads: Sequence[Workload], stored: list[Result]) -> str:
    rows: Rows = []
    for workload in workloads:
        if found := records.of(workload, stored):
            rows.append((workload, {s: [r for r in found if r["side"] == s] for s in SIDES}))
    if not rows:
        return "There are no results for these workloads at this scale."
    sections = [_speed(rows), _work(rows), _outside_simulator(rows), _provenance(rows)]
    return "\n\n".join(section for section in sections if section)


def _median(runs: list[Result], key: str = "train_seconds") -> float:
    return float(median(run[key] for run in runs))


def _speed(rows: Rows) -> str:
    body = []
    for workload, runs in rows:
        seconds = {side: _median(runs[side]) for side in SIDES if runs[side]}
        ratios = {side: t / seconds["kestrel"] for side, t in seconds.items() if runs["kestrel"]}
        rival = workload.rival
        if rival not in ratios:
            outcome = "not measured"
        elif len({run["updates"] for run in runs["kestrel"] + runs[rival]}) > 1:
            outcome = "**void: the updates differ**"
        else:
            outcome = verdict(ratios[rival] >= workload.target)
        body.append(
            [
                workload.name,
                *(figure(seconds[side]) if side in seconds else "" for side in SIDES),
                *(f"{figure(ratios[side])}x" if side in ratios else "" for side in PEERS),
                f"{workload.target:g}x {SIDES[rival]}",
                outcome,
            ]
        )
    header = ["workload", *SIDES.values(), *(f"vs {SIDES[s]}" for s in PEERS), "target", "result"]
    caption = "Median seconds of training, one thread on one core. SBX's include its compilation."
    return f"{caption}\n\n{markdown(header, body)}"


def _work(rows: Rows) -> str:
    def cell(runs: list[Result]) -> str:
        if not runs:
            return ""
        updates = " or ".join(f"{n:,}" for n in sorted({run["updates"] for run in runs}))
        return f"{updates} / {_median(runs, 'return_mean'):,.0f} ({len(runs)})"

    body = [[w.name, f"{w.steps:,}", *(cell(runs[side]) for side in SIDES)] for w, runs in rows]
    caption = "Updates / median final return over 20 deterministic episodes, or 2 of Pong (runs)."
    return f"{caption}\n\n{markdown(['workload', 'steps', *SIDES.values()], body)}"


def _outside_simulator(rows: Rows) -> str:
    def cell(runs: list[Result]) -> str:
        outside = [run["train_seconds"] - run["env_seconds"] for run in runs]
        return figure(median(outside)) if outside else ""

    sides = [side for side in SIDES if side != "rltools"]
    body = [[w.name, *(cell(runs[side]) for side in sides)] for w, runs in rows if w.is_outside]
    table = markdown(["workload", *(SIDES[side] for side in sides)], body)
    return f"Median seconds outside the simulator.\n\n{table}" if body else ""


def _provenance(rows: Rows) -> str:
    shown = [run for _, runs in rows for side in SIDES for run in runs[side]]
    lines = [f"- CPU: {'; '.join(sorted({run['cpu'] for run in shown}))}"]
    for side, name in SIDES.items():
        if versions := sorted({run["version"] for run in shown if run["side"] == side}):
            lines.append(f"- {name}: {'; '.join(versions)}")
    for workload, runs in rows:
        sides_at: dict[str, list[str]] = {}
        for side, name in SIDES.items():
            if runs[side]:
                sides_at.setdefault(runs[side][0]["started"], []).append(name)
        if len(sides_at) > 1:
            when = "; ".join(f"{', '.join(names)} at {time}" for time, names in sides_at.items())
            lines.append(f"- The sides of {workload.name} were not run in turn: {when}")
    return "\n".join(lines)
