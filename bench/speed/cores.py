"""Times each library at its best on all cores, and the ways to step many environments."""

import argparse
import itertools
import os
from collections.abc import Iterator
from dataclasses import replace
from statistics import median

import prepare
import side_kestrel
import side_python
from process import HERE, note, results
from tables import figure, markdown
from workloads import SIDES, WORKLOADS, Workload

CORES = len(os.sched_getaffinity(0))
HOPPER = WORKLOADS["ppo-hopper"]
ROWS = [
    replace(HOPPER, name="ppo-hopper8", steps=65_536, settings=HOPPER.settings | {"n_envs": 8}),
    WORKLOADS["sac-cheetah"],
    WORKLOADS["ppo-pong"],
]
PARTS = ["libraries", "batches"]


def libraries(workload: Workload, args: argparse.Namespace) -> Iterator[str]:
    """A peer runs with and without threads and `SubprocVecEnv`, once each. The best counts."""
    seeds = range(1, args.runs + 1)

    def ours(seed: int, threads: int) -> float:
        (result,) = side_kestrel.train(workload, args.venv, seed, None, threads)
        return float(result["train_seconds"])

    def theirs(side: str, way: tuple[int, bool]) -> float:
        seconds = side_python.train(side, workload, args.venv, 1, None, *way)["train_seconds"]
        note(f"{workload.name}, {side}, threads and subprocesses {way}: {seconds:.1f} s")
        return float(seconds)

    pairs = [(ours(seed, 1), ours(seed, CORES)) for seed in seeds]
    note(f"{workload.name}, Kestrel on one core and on all: {pairs}")
    one, every = map(median, zip(*pairs, strict=True))
    yield from [workload.name, figure(one), f"{figure(every)} ({one / every:.2f}x)"]
    for side in args.peers:
        if not workload.runs_on(side):
            yield ""
            continue
        ways = itertools.product((1, CORES), {False, workload.settings["n_envs"] > 1})
        seconds, best = min((theirs(side, way), way) for way in ways)
        how = f"{best[0]} thread{'s' * (best[0] > 1)}{', subprocesses' * best[1]}"
        yield f"{figure(seconds)} ({seconds / every:.2f}x; {how})"


def batches(args: argparse.Namespace) -> Iterator[list[str]]:
    command = [prepare.python(args.venv), HERE / "workers" / "batches.py", str(args.scale)]
    runs = [results(command) for _ in range(args.runs)]
    for row in zip(*runs, strict=True):
        yield [row[0]["env"], row[0]["way"], figure(median(own["micros"] for own in row))]


def main() -> None:
    parser = prepare.parser(__doc__, pins=False)
    parser.add_argument("--only", choices=PARTS, help="default: both")
    parser.add_argument("--peers", nargs="*", choices=["sb3", "sbx"], default=["sb3", "sbx"])
    args = parser.parse_args()
    if not args.no_build:
        prepare.install_peers(args.venv)
        prepare.install_package(args.venv)
    if args.only != "batches":
        header = ["workload", "Kestrel, one core", "Kestrel", *(SIDES[side] for side in args.peers)]
        print(markdown(header, [list(libraries(row.scaled(args.scale), args)) for row in ROWS]))
    if args.only != "libraries":
        print("\n" + markdown(["environment", "stepped by", "microseconds a step"], batches(args)))
    print(f"\nCPU: {prepare.cpu_model()}; cores: {CORES}")


if __name__ == "__main__":
    main()
