"""Times Kestrel, Stable-Baselines3, SBX and RLtools on the same work, and prints the table."""

import argparse
from collections.abc import Callable
from datetime import datetime
from functools import partial
from pathlib import Path

import prepare
import records
import side_kestrel
import side_python
import side_rltools
import tables
from process import WORK, Result, note
from workloads import SIDES, WORKLOADS, Workload


def arguments() -> argparse.Namespace:
    parser = prepare.parser(__doc__)
    add = parser.add_argument
    add("workloads", nargs="*", metavar="WORKLOAD", help=f"default: {' '.join(WORKLOADS)}")
    add(
        "--sides",
        type=lambda text: list(dict.fromkeys(text.split(","))),
        default=list(SIDES),
        metavar="A,B",
        help=f"the sides to run; the others keep their stored results (default: {','.join(SIDES)})",
    )
    add("--results", type=Path, metavar="FILE", help="default: target/bench/speed.json")
    add("--reprint", action="store_true", help="print the stored results and run nothing")
    args = parser.parse_args()
    for given, known in [(args.workloads, list(WORKLOADS)), (args.sides, list(SIDES))]:
        if unknown := [name for name in given if name not in known]:
            parser.error(f"{unknown[0]} is not one of {', '.join(known)}")
    if args.results is None:
        args.results = WORK / ("speed.json" if args.scale == 1 else f"speed-x{args.scale:g}.json")
    return args


def ready(
    side: str, workload: Workload, venv: Path, core: int
) -> tuple[str, Callable[[int], Result]]:
    """The side's versions, and a function that trains from a seed."""
    if side == "kestrel":
        version = side_kestrel.version(workload, venv)
        return version, lambda seed: side_kestrel.train(workload, venv, seed, core)[0]
    if side == "rltools":
        program = side_rltools.build(workload, venv, core)
        return program.version(venv), partial(program.train, workload, core=core)
    version = side_python.version(side, venv)
    return version, partial(side_python.train, side, workload, venv, core=core)


def measure(workloads: list[Workload], args: argparse.Namespace) -> None:
    if args.sides != ["kestrel"] or any(workload.is_outside for workload in workloads):
        prepare.install_peers(args.venv)
    if "kestrel" in args.sides and not args.no_build:
        if not all(workload.is_outside for workload in workloads):
            prepare.build_binary()
        if any(workload.is_outside for workload in workloads):
            prepare.install_package(args.venv)

    # Everything is made ready first, so that a missing tool is reported before the long runs.
    sides = {
        w.name: {s: ready(s, w, args.venv, args.core) for s in args.sides if w.runs_on(s)}
        for w in workloads
    }
    started = datetime.now().astimezone().isoformat(sep=" ", timespec="seconds")
    context = {"started": started, "cpu": prepare.cpu_model()}
    for workload in workloads:
        for seed in range(1, args.runs + 1):
            for side, (version, train) in sides[workload.name].items():
                result = train(seed)
                run = {"side": side, "seed": seed, "version": version}
                records.add(args.results, result | records.identity(workload) | run | context)
                note(f"{workload.name} seed {seed} {SIDES[side]}: {result['train_seconds']:.3f} s")


def main() -> None:
    args = arguments()
    names = dict.fromkeys(args.workloads or WORKLOADS)
    workloads = [WORKLOADS[name].scaled(args.scale) for name in names]
    if not args.reprint:
        measure(workloads, args)
    if args.scale != 1:
        print(f"Steps are scaled by {args.scale:g}; the targets are for full runs.\n")
    print(tables.report(workloads, records.load(args.results)))


if __name__ == "__main__":
    main()
