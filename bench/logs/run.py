"""Scores learning from logs, demonstrations and goals. It runs what `results.jsonl` lacks.

    pip install . -r bench/logs/requirements.txt
    python bench/logs/run.py [PATTERN] [--peer PYTHON]

Each run takes one core. To repeat one, delete its line.
"""

import json
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import demonstrations
import goals
import loading
import locomotion

sys.path.append(str(Path(__file__).parents[1]))
from recorded import Case, Result, arguments, run

RESULTS = Path(__file__).with_name("results.jsonl")


def cases(peer: str) -> Iterator[Case]:
    def d3rlpy(env: str, kind: str, algorithm: str, seed: int) -> Result:
        script, log = Path(__file__).with_name("side_d3rlpy.py"), locomotion.log(env, kind)
        words = [peer, script, algorithm, env, log, locomotion.UPDATES, seed]
        result = json.loads(subprocess.check_output([*map(str, words)]).splitlines()[-1])
        return locomotion.scored(env, result["return"], result["seconds"])

    for suffix in ["npz", "csv"]:
        yield f"loading {suffix}", partial(loading.load, suffix)
    for seed in [1, 2, 3, 4, 5]:
        for env in demonstrations.RULES:
            yield f"clone {env} seed={seed}", partial(demonstrations.clone, env, seed)
        for name in goals.TASKS:
            if seed <= goals.TASKS[name].seeds:
                yield f"goals {name} seed={seed}", partial(goals.train, name, seed)
    for seed in [1, 2, 3]:
        for env in locomotion.ENVS:
            for algorithm in locomotion.ONLINE:
                yield (
                    f"online {env} {algorithm} seed={seed}",
                    partial(locomotion.online, env, algorithm, seed),
                )
            for kind in locomotion.KINDS:
                for algorithm in locomotion.OFFLINE:
                    for side, train in [("kestrel", locomotion.offline), ("d3rlpy", d3rlpy)]:
                        name = f"offline {env} {kind} {algorithm} {side} seed={seed}"
                        yield name, partial(train, env, kind, algorithm, seed)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--peer", default=sys.executable, help="a Python that has d3rlpy")
    args = parser.parse_args()
    run(cases(args.peer), args.pattern, RESULTS)


if __name__ == "__main__":
    main()
