"""Measures Kestrel alone: threads, seeds side by side, memory, long runs and Python's latency."""

import math
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median

import prepare
import side_kestrel
from process import HERE, WORK, Command, Result, note, results
from tables import figure, markdown, verdict
from workloads import WORKLOADS, Workload

Row = tuple[str, str, str, bool | None]

SMALL = [name for name, workload in WORKLOADS.items() if not workload.is_outside]
# Two threads should be no slower than one on small work; this much is allowed for noise.
NO_SLOWER = 0.97
SEEDS_SECONDS = 4.0


@dataclass(frozen=True)
class Bench:
    venv: Path
    core: int
    runs: int
    scale: float

    def workload(self, name: str) -> Workload:
        return WORKLOADS[name].scaled(self.scale)

    def medians(self, measure: Callable[[int], Result]) -> dict[str, float]:
        """The median over the seeds of each figure that `measure` gives."""
        samples = [measure(seed) for seed in range(1, self.runs + 1)]
        return {key: median(sample[key] for sample in samples) for key in samples[0]}

    def seconds(self, workload: Workload, seed: int, threads: int, wrapper: Command = ()) -> float:
        (result,) = side_kestrel.train(workload, self.venv, seed, None, threads, wrapper)
        return float(result["train_seconds"])

    def wall_seconds(self, workload: Workload, seeds: int | range, threads: int) -> float:
        start = time.perf_counter()
        side_kestrel.train(workload, self.venv, seeds, None, threads)
        return time.perf_counter() - start

    def footprint(self, workload: Workload, seed: int) -> tuple[float, float]:
        """Microseconds a step, and peak resident MB.

        A child's peak starts at its parent's size, so GNU time, which is tiny, is the parent.
        """
        with tempfile.NamedTemporaryFile("r", dir=WORK) as peak:
            wrapper = ["time", "--format=%M", f"--output={peak.name}"]
            (result,) = side_kestrel.train(workload, self.venv, seed, self.core, wrapper=wrapper)
            megabytes = int(peak.read()) * 1024 / 1e6
        return result["train_seconds"] / result["steps"] * 1e6, megabytes


def two_threads(bench: Bench, name: str, target: float) -> Row:
    workload = bench.workload(name)
    t = bench.medians(lambda seed: {str(n): bench.seconds(workload, seed, n) for n in (1, 2)})
    ratio = t["1"] / t["2"]
    measured = f"{ratio:.2f}x ({figure(t['1'])} s to {figure(t['2'])} s)"
    return f"two threads, {name}", measured, f"at least {target:g}x", ratio >= target


def threads(bench: Bench) -> Iterator[Row]:
    yield two_threads(bench, "sac-cheetah", 1.5)
    yield two_threads(bench, "ppo-pong", 1.8)
    for name in SMALL:
        yield two_threads(bench, name, NO_SLOWER)


def overlap(bench: Bench) -> Iterator[Row]:
    """Two threads with `overlap`, against two without."""
    settings = {"buffer_size": 10_000, "learning_starts": 100, "norm": "layer"}
    finds_slow = ["env", f"PYTHONPATH={HERE / 'workers'}"]
    runs = range(1, bench.runs + 1)
    for env in ["slow:SlowPendulum-v0", "HalfCheetah-v5", "Humanoid-v5"]:
        plain = Workload("xqc-overlap", env, 6000, settings, 1, is_outside=True)
        both = [replace(plain, settings=settings | {"overlap": on}) for on in (False, True)]
        without, with_it = (
            median(bench.seconds(own.scaled(bench.scale), seed, 2, finds_slow) for seed in runs)
            for own in both
        )
        measured = f"{without / with_it:.2f}x ({figure(without)} s to {figure(with_it)} s)"
        yield f"`overlap` on two threads, xqc on {env}", measured, "", None


def seeds(bench: Bench) -> Iterator[Row]:
    short = bench.workload("ppo-cartpole")
    workload = short.scaled(math.ceil(SEEDS_SECONDS * bench.scale / bench.seconds(short, 1, 1)))
    t = bench.medians(
        lambda _: {
            "in turn": sum(bench.wall_seconds(workload, seed, 1) for seed in (1, 2)),
            "together": bench.wall_seconds(workload, range(1, 3), 2),
        }
    )
    ratio = t["in turn"] / t["together"]
    measured = f"{ratio:.2f}x ({figure(t['in turn'])} s to {figure(t['together'])} s)"
    label = f"two seeds side by side, ppo-cartpole for {workload.steps:,} steps"
    yield label, measured, "at least 1.8x", ratio >= 1.8


def ten_times(bench: Bench, name: str) -> Iterator[Row]:
    workload = bench.workload(name)

    def measure(seed: int) -> Result:
        time_1, peak_1 = bench.footprint(workload, seed)
        time_10, peak_10 = bench.footprint(workload.scaled(10), seed)
        return {"time 1": time_1, "time 10": time_10, "peak 1": peak_1, "peak 10": peak_10}

    m = bench.medians(measure)
    if name == "ppo-cartpole":
        yield f"peak memory, {name}", f"{figure(m['peak 1'])} MB", "under 30 MB", m["peak 1"] < 30
    for key, label, unit in [("time", "time a step", "µs"), ("peak", "peak memory", "MB")]:
        short, long = m[f"{key} 1"], m[f"{key} 10"]
        growth = long / short - 1
        measured = f"{growth:+.1%} ({figure(short)} {unit} to {figure(long)} {unit})"
        yield f"{label} at ten times the steps, {name}", measured, "at most +10%", growth <= 0.1


def long_runs(bench: Bench) -> Iterator[Row]:
    yield from ten_times(bench, "ppo-cartpole")
    yield from ten_times(bench, "dqn-cartpole")


def latency(bench: Bench) -> Iterator[Row]:
    command = [prepare.python(bench.venv), HERE / "workers" / "latency.py"]
    m = bench.medians(lambda _: results(command, bench.core)[0])
    seconds, micros = m["import_seconds"], m["predict_seconds"] * 1e6
    yield "`import kestrel_rl`", f"{figure(seconds)} s", "under 0.5 s", seconds < 0.5
    yield "`agent.predict(obs)` from Python", f"{figure(micros)} µs", "under 10 µs", micros < 10


PARTS = {
    "threads": threads,
    "overlap": overlap,
    "seeds": seeds,
    "long-runs": long_runs,
    "latency": latency,
}


def main() -> None:
    parser = prepare.parser(__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"default: {' '.join(PARTS)}")
    args = parser.parse_args()
    parts = args.parts or list(PARTS)
    if unknown := [part for part in parts if part not in PARTS]:
        parser.error(f"{unknown[0]} is not one of {', '.join(PARTS)}")
    cores = len(os.sched_getaffinity(0))
    if cores < 2 and {"threads", "overlap", "seeds"} & set(parts):
        sys.exit(
            "`threads`, `overlap` and `seeds` need two cores; name only `long-runs` and `latency`"
        )
    if "long-runs" in parts and not shutil.which("time"):
        sys.exit("`long-runs` needs GNU time: run `sudo apt-get install time`")

    WORK.mkdir(parents=True, exist_ok=True)
    if not args.no_build:
        prepare.build_binary()
    if {"threads", "overlap", "latency"} & set(parts):
        prepare.install_peers(args.venv)
        if not args.no_build:
            prepare.install_package(args.venv)

    bench = Bench(args.venv, args.core, args.runs, args.scale)
    rows = []
    for part in parts:
        for label, measured, target, met in PARTS[part](bench):
            note(f"{label}: {measured}")
            rows.append([label, measured, target, "" if met is None else verdict(met)])
    if args.scale != 1:
        print(f"Steps are scaled by {args.scale:g}; the targets are for full runs.\n")
    print(markdown(["measure", f"median of {args.runs}", "target", "result"], rows))
    print(f"\nCPU: {prepare.cpu_model()}; cores: {cores}")


if __name__ == "__main__":
    main()
