"""Trains whatever `results.jsonl` lacks, and adds each run to it as it ends.

    pip install . -r bench/scores/requirements.txt && python bench/scores/run.py [PATTERN]

It may be stopped at any time. The same command continues from the checkpoints in `target/scores`.
"""

import argparse
import os
import platform
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import results
from rows import ROWS, Row
from training import digest, directory, train


def processor() -> str:
    info = Path("/proc/cpuinfo")
    text = info.read_text() if info.exists() else ""
    found = re.search(r"cpu family\s*: (\d+)\nmodel\s*: (\d+)\nmodel name\s*: (.*)", text)
    return f"{found[3]} {found[1]}/{found[2]}" if found else platform.processor()


def is_done(row: Row, seed: int) -> bool:
    entry = results.load().get(row.name, {})
    return entry.get("settings") == digest(row) and str(seed) in entry["seeds"]


def complete(row: Row, seed: int, again: bool) -> None:
    if is_done(row, seed) and not again:
        return
    run = train(row, seed) | {"cpu": processor()}
    results.record(row.name, digest(row), seed, run)
    shutil.rmtree(directory(row, seed))
    print(f"{row.name}, seed {seed}: {run['return_mean']:g}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "pattern", nargs="?", default="", help="a regex for ALGO ENV STEPS SETTINGS"
    )
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="the runs side by side")
    parser.add_argument("--again", action="store_true", help="also repeat the runs that are there")
    args = parser.parse_args()
    rows = {row.name: row for row in ROWS if re.search(args.pattern, row.name)}.values()
    if not rows:
        parser.error(f"no row of rows.py matches {args.pattern!r}")
    runs = [(row, seed) for row in rows for seed in range(1, row.seeds + 1)]
    with ThreadPoolExecutor(args.jobs) as pool:
        list(pool.map(lambda run: complete(*run, args.again), runs))


if __name__ == "__main__":
    main()
